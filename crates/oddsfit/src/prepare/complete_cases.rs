//! The rows and columns of a table that a fit uses.

use oddsfit_data::{
    ColumnQuery, ColumnSums, Expr, FillSurvey, Formula, MissingRows, ModelFrame, RowWeights, Table,
    distinct_names,
};
use oddsfit_kernels::Runtime;
use serde::{Deserialize, Serialize};

use super::counts::trials;
use super::subset::{in_subset, restricted};
use super::weighting::{Weighting, scaled_weights};
use crate::error::Result;
use crate::spec::Spec;

/// The rows that have a value in every column that a fit uses and does not fill.
pub(crate) struct CompleteCases<'a> {
    pub formula: Formula,
    /// The columns, the outcome first.
    pub used: Vec<String>,
    /// For each column, the rows in which it is missing.
    pub missing: MissingRows,
    /// Whether each row of the table is in any subset. The other fields know only of those that are.
    pub inside: Option<Vec<bool>>,
    /// The number of rows with no missing value.
    pub complete: usize,
    /// The complete rows with a positive weight.
    pub frame: ModelFrame<'a>,
    /// The complete rows of weight zero, if there are any.
    pub uncounted: Option<ModelFrame<'a>>,
}

/// What the sums over a column are for, which decides how its rows are weighted.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum QueryPurpose {
    /// A spline or a polynomial. As in R, a row of counts is one row.
    Basis {
        mean_weight: f64,
    },
    Median,
}

/// The product of two sets of weights, either of which may be all ones.
pub(crate) fn product_of_weights(
    first: Option<Vec<f64>>,
    second: Option<&[f64]>,
) -> Option<Vec<f64>> {
    match (first, second) {
        (Some(first), Some(second)) => Some(first.iter().zip(second).map(|(a, b)| a * b).collect()),
        (first, second) => first.or(second.map(<[f64]>::to_vec)),
    }
}

impl<'a> CompleteCases<'a> {
    /// The complete rows, or those of them that `keep` passes.
    pub fn new(
        spec: &Spec,
        table: &'a Table<'a>,
        keep: Option<&dyn Fn(usize) -> bool>,
        runtime: &Runtime,
    ) -> Result<Self> {
        let formula = spec.expand(table)?;
        let mut named = Vec::new();
        for name in spec.reserved().iter().chain(&spec.alternative) {
            named.push(Expr::Name(table.names()[table.position(name)?].clone()));
        }
        let mut exprs = [&formula.exprs()[..], &named].concat();
        let used = distinct_names(&exprs);
        if spec.fills() {
            exprs = [formula.response.parts(), &formula.offsets, &named].concat();
            exprs.extend(formula.random.iter().flat_map(|own| own.exprs()));
        }
        table.survey(&used, runtime)?;
        let ((frame, mut missing), inside) =
            (ModelFrame::complete(table, &exprs)?, in_subset(spec, table)?);
        let mut frame = restricted(frame, inside.as_deref());
        if let Some(inside) = &inside {
            missing.iter_mut().for_each(|column| column.1.retain(|&row| inside[row]));
        }
        let (complete, mut uncounted) = (frame.count(), None);
        if let Some(keep) = keep {
            frame = frame.select((0..complete).filter(|&position| keep(frame.row(position))));
        }
        let weights = product_of_weights(
            Weighting::of(spec, &frame)?.into_weights(),
            trials(spec, &formula.response, &frame)?.as_deref(),
        );
        if let Some(weights) = weights.filter(|weights| weights.contains(&0.0)) {
            let with = |counted: bool| {
                frame.select(
                    (0..weights.len()).filter(|&position| (weights[position] > 0.0) == counted),
                )
            };
            (uncounted, frame) = (Some(with(false)), with(true));
        }
        Ok(Self { formula, used, missing, inside, complete, frame, uncounted })
    }

    /// The observations that each row of the table holds, unless that is one for all.
    pub fn observations(&self, spec: &Spec) -> Result<Option<Vec<f64>>> {
        let frequencies =
            Weighting::of(spec, &self.frame)?.into_weights().filter(|_| spec.weights.is_some());
        let trials = trials(spec, &self.formula.response, &self.frame)?;
        Ok(product_of_weights(frequencies, trials.as_deref()).map(|own| self.frame.spread(own)))
    }

    /// The weights of the rows of `frame` in a fill. A row of counts weighs as much as the rows that
    /// it stands for.
    fn median_weights(&self, spec: &Spec, frame: &ModelFrame) -> Result<Option<Vec<f64>>> {
        let trials = trials(spec, &self.formula.response, frame)?;
        Ok(product_of_weights(Weighting::of(spec, frame)?.into_weights(), trials.as_deref()))
    }

    /// What fills are learned from.
    pub fn fill_survey(&self, spec: &Spec, runtime: &Runtime) -> Result<FillSurvey> {
        let weights = self.median_weights(spec, &self.frame)?;
        let weights = RowWeights {
            weights: weights.map(|own| self.frame.spread(own)),
            observations: self.observations(spec)?,
        };
        Ok(FillSurvey::of(&self.formula, &self.frame, &weights, runtime)?)
    }

    /// The sums that a median or a basis asks for, over the rows that have a value of `source`.
    pub fn answer(
        &self,
        spec: &Spec,
        source: &Expr,
        query: &ColumnQuery,
        purpose: QueryPurpose,
    ) -> Result<ColumnSums> {
        let present = spec.fills().then(|| self.frame.with_value_of(source)).transpose()?;
        let frame = present.as_ref().unwrap_or(&self.frame);
        let weights = match purpose {
            QueryPurpose::Basis { mean_weight } => scaled_weights(spec, frame, mean_weight)?,
            QueryPurpose::Median => self.median_weights(spec, frame)?,
        };
        Ok(query.answer(&frame.numbers(source)?, weights.as_deref()))
    }
}
