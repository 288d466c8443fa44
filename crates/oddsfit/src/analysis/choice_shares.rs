//! The shares of a discrete-choice model, and their elasticities.

use oddsfit_data::{Column, Expr, Notices, Table, Variable};
use oddsfit_kernels::Runtime;
use serde::Serialize;

use super::marginal_effects::not_estimable;
use super::population::population;
use crate::error::{Error, Result};
use crate::predict::choices::ChoiceSets;
use crate::predict::derivatives::Tangent;
use crate::predict::fit::Fit;
use crate::predict::row_predictor::RowPredictor;
use crate::prepare::strata::check_alternatives;

/// The relative step of a central difference, which keeps about ten digits.
const STEP: f64 = 1e-6;

/// How the shares respond to a change in one column for one alternative.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Elasticity {
    /// The column.
    pub column: String,
    /// The alternative whose values change, or `(all)` for a column that is the same throughout each choice set.
    pub alternative: String,
    /// The percent change in each alternative's share for a change of one percent.
    pub of_shares: Vec<f64>,
}

/// The predicted shares of the alternatives.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Shares {
    /// The alternatives.
    pub alternatives: Vec<String>,
    /// Each one's mean probability over all choice sets.
    pub shares: Vec<f64>,
    /// One for each numeric column and each alternative.
    pub elasticities: Vec<Elasticity>,
    /// Which elasticities are withheld, and why.
    #[serde(flatten)]
    pub warnings: Notices,
}

/// The alternatives' shares in the choice sets of `table`, and their elasticities.
pub(crate) fn choice_shares(fit: &Fit, table: &Table, runtime: &Runtime) -> Result<Shares> {
    let no_alternative = || {
        Error::Data("shares need a conditional model fitted with `--alternative`, the column that names each row's alternative".into())
    };
    let table = &*table.conformed(&fit.schema, runtime)?;
    let (frame, weights) = population(fit, table, runtime)?;
    let labels =
        frame.labels(&Expr::Name(fit.spec.alternative.clone().ok_or_else(no_alternative)?))?;
    let (sets, count) = frame.groups(fit.spec.strata_names())?;
    check_alternatives(&fit.spec, &frame, &sets)?;
    let (present, rows, codes) = (labels.occurring(), 0..frame.count(), labels.codes());
    let by_alternative = |values: &dyn Fn(usize) -> f64| {
        let mut totals = vec![0.0; labels.levels().len()];
        rows.clone().for_each(|row| totals[codes[row] as usize] += weights[row] * values(row));
        Vec::from_iter(present.iter().map(|&level| totals[level]))
    };
    let (choice_sets, tasted) =
        (ChoiceSets::new(fit, &frame)?, fit.taste_columns(&frame, runtime)?);
    let mut found = RowPredictor::each(fit, &frame, runtime, |row_predictor| {
        if row_predictor
            .null_eta(runtime)?
            .map(|eta| fit.determined(&frame, eta))
            .transpose()?
            .flatten()
            .is_some()
        {
            return Err(Error::Data("these shares are not estimable: terms are aliased, and a choice set has a combination of values that never occurs in the fitted rows".into()));
        }
        let eta = row_predictor.by_block(runtime, |block| row_predictor.eta(block))?.concat();
        let probabilities = choice_sets.probabilities(&eta, &tasted, runtime)?;
        let encodings = || std::iter::once(&fit.encoding).chain(fit.taste_encodings());
        let (totals, mut elasticities, mut withheld) =
            (by_alternative(&|row| probabilities[row]), Vec::new(), Vec::new());
        for name in
            oddsfit_data::distinct_names(&Vec::from_iter(encodings().flat_map(|own| own.exprs())))
        {
            let is_factor =
                |variable: &Variable| variable.reads(&name) && variable.levels().is_some();
            let (Column::Numbers(values), false) =
                (table.column(&name)?, encodings().flat_map(|own| &own.variables).any(is_factor))
            else {
                continue;
            };
            let (tangent, value) =
                (Tangent::new(fit, &frame, &name, runtime)?, |row: usize| values[frame.row(row)]);
            let derivatives = row_predictor
                .by_block(runtime, |block| tangent.eta(row_predictor, block.rows()))?
                .concat();
            let null = row_predictor.null_vector().map(|null| {
                row_predictor
                    .by_block(runtime, |block| tangent.product(row_predictor, block.rows(), &null))
            });
            let null = null.transpose()?.map(|blocks| blocks.concat());
            // What describes the chooser, as income does, cannot change for one alternative alone.
            let mut firsts = vec![None; count];
            let shared = rows
                .clone()
                .all(|row| *firsts[sets[row] as usize].get_or_insert(value(row)) == value(row));
            for level in
                if shared { vec![None] } else { present.iter().copied().map(Some).collect() }
            {
                let alternative = level.map_or("(all)", |level| &labels.levels()[level]).to_owned();
                // The derivatives of η with respect to the log of the values that change.
                let changes = |row: usize| {
                    level.is_none_or(|level| codes[row] as usize == level) && value(row).abs() > 0.0
                };
                let logged =
                    |derivatives: &[f64]| {
                        Vec::from_iter(rows.clone().map(|row| {
                            if changes(row) { derivatives[row] * value(row) } else { 0.0 }
                        }))
                    };
                if null
                    .as_ref()
                    .map(|null| fit.determined(&frame, logged(null)))
                    .transpose()?
                    .flatten()
                    .is_some()
                {
                    withheld.push(format!("{name} ({alternative})"));
                    continue;
                }
                let moved_by = |step: f64| {
                    let (mut eta, scaled) = (eta.clone(), |row: usize| {
                        value(row) * (1.0 + step * f64::from(changes(row)))
                    });
                    oddsfit_kernels::add_scaled(&mut eta, step, &logged(&derivatives));
                    let column =
                        Column::Numbers(frame.spread(rows.clone().map(scaled).collect()).into());
                    choice_sets.probabilities(
                        &eta,
                        &fit.taste_columns(&frame.replacing(&name, &column), runtime)?,
                        runtime,
                    )
                };
                let (after, before) = (moved_by(STEP)?, moved_by(-STEP)?);
                let changes = by_alternative(&|row| 0.5 * (after[row] - before[row]) / STEP);
                let of_shares =
                    changes.iter().zip(&totals).map(|(change, total)| change / total).collect();
                elasticities.push(Elasticity { column: name.clone(), alternative, of_shares });
            }
        }
        Ok(Shares {
            alternatives: present.iter().map(|&level| labels.levels()[level].clone()).collect(),
            shares: totals.iter().map(|total| total / oddsfit_kernels::sum(&totals)).collect(),
            elasticities,
            warnings: not_estimable("elasticities", &withheld),
        })
    })?;
    Ok(found.remove(0))
}
