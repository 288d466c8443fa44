//! Effects on the scale of probability, averaged over a table's rows.

use oddsfit_core::Status;
use oddsfit_data::{Code, Column, Expr, Notices, Table};
use oddsfit_kernels::{Block, Runtime, dot};
use serde::Serialize;

use super::averager::{Averager, Scale, Total, Totals, with_averager};
use crate::error::{Error, Result};
use crate::predict::derivatives::Tangent;
use crate::predict::fit::Fit;
use crate::predict::row_predictor::RowPredictor;
use crate::results::inference::Inferred;

/// What one column, or one level of it, does to one probability.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Effect {
    /// The column, with the level for a factor.
    pub name: String,
    /// The class or label, if there are several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub class: Option<String>,
    /// The mean derivative for a number, or the mean change for a factor or a number with two values.
    pub marginal_effect: Option<Inferred>,
    /// The mean probabilities before and after a change: from the reference level, from the lower value of
    /// a number with two, and else by one unit.
    pub risks: Option<[f64; 2]>,
    /// The second of those less the first.
    pub risk_difference: Option<Inferred>,
    /// The second over the first. Its test and interval are on the log scale.
    pub risk_ratio: Option<Inferred>,
}

/// Average marginal effects, and adjusted risk differences and ratios.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Effects {
    /// One for each column or level, and each class.
    pub effects: Vec<Effect>,
    /// The confidence level of the intervals.
    pub conf_level: f64,
    /// Which effects are withheld, and why.
    #[serde(flatten)]
    pub warnings: Notices,
}

/// The step of a central difference, as a share of a column's spread. It keeps about nine digits.
const DIFFERENCE_STEP: f64 = 1e-5;

/// The change from `before` to `after`, over the `step` between them.
fn quotients(before: Totals, after: Totals, step: f64) -> Totals {
    let quotient = |(from, to): (f64, f64)| (to - from) / step;
    let of_output = |(from, to): (Total, Total)| Total {
        value: quotient((from.value, to.value)),
        gradient: from.gradient.into_iter().zip(to.gradient).map(quotient).collect(),
        draws: from.draws.into_iter().zip(to.draws).map(quotient).collect(),
        ..from
    };
    before.into_iter().zip(after).map(of_output).collect()
}

impl Averager<'_> {
    fn change(&self, [before, after]: &[Totals; 2], output: usize, scale: Scale) -> Inferred {
        self.compare(&before[output], &after[output], scale)
    }

    fn effects(
        &self,
        name: String,
        slope: Option<&dyn Fn(usize) -> Inferred>,
        change: Option<&[Totals; 2]>,
    ) -> Vec<Effect> {
        let (summary, order) = (&self.fit.summary, self.fit.summary.equation_order());
        let mut outputs: Vec<usize> = (0..order.len()).collect();
        outputs.sort_by_key(|&output| order[output]);
        let effect = |output: usize| Effect {
            name: name.clone(),
            class: (order.len() > 1).then(|| summary.classes[order[output]].clone()),
            marginal_effect: slope.map(|slope| slope(output)),
            risks: change.map(|change| change.each_ref().map(|own| own[output].value)),
            risk_difference: change.map(|change| self.change(change, output, Scale::Difference)),
            risk_ratio: change.map(|change| self.change(change, output, Scale::Ratio)),
        };
        outputs.into_iter().map(effect).collect()
    }

    /// The effect of a change, which is withheld unless both of its ends are determined.
    fn of_change(
        &self,
        name: String,
        ends: [Option<Totals>; 2],
        withheld: &mut Vec<String>,
    ) -> Vec<Effect> {
        let [Some(before), Some(after)] = ends else {
            withheld.push(name.clone());
            return self.effects(name, None, None);
        };
        let change = [before, after];
        self.effects(
            name,
            Some(&|output| self.change(&change, output, Scale::Difference)),
            Some(&change),
        )
    }

    fn of_factor(
        &self,
        name: &str,
        levels: &[String],
        withheld: &mut Vec<String>,
    ) -> Result<Vec<Effect>> {
        let all_at = |level: &String| self.risks(&self.frame.replacing(name, &self.all_at(level)));
        let (reference, mut effects) = (all_at(&levels[0])?, Vec::new());
        for level in &levels[1..] {
            // Predictions are given for an aliased level of missing or pooled values, but it has no effect of its own.
            let title = format!("{name}[{level}]");
            let is_aliased = self
                .fit
                .summary
                .terms
                .iter()
                .any(|term| term.status == Status::Aliased && term.name == title);
            effects.extend(self.of_change(
                title,
                [reference.clone(), all_at(level)?.filter(|_| !is_aliased)],
                withheld,
            ));
        }
        Ok(effects)
    }

    /// The mean derivatives in the column `name`, whose values have about this `size`.
    fn mean_derivative(&self, name: &str, size: f64) -> Result<Option<Totals>> {
        let tangent = Tangent::new(self.fit, &self.frame, name, self.runtime)?;
        let derivatives = |row_predictor: &RowPredictor, block: &Block, null: &[f64]| {
            let moved = tangent.product(row_predictor, block.rows(), null);
            moved.iter().map(|moved| moved * size).collect()
        };
        self.totals(&self.frame, derivatives, |row_predictor, block, weights| {
            row_predictor.weighted_derivatives(block, &tangent, weights)
        })
    }

    /// The effects of a numeric column. It has a derivative only if it is `smooth`: no factor is
    /// cut from it.
    fn of_number(
        &self,
        name: &str,
        smooth: bool,
        withheld: &mut Vec<String>,
    ) -> Result<Vec<Effect>> {
        let values = self.frame.numbers(&Expr::Name(name.into()))?;
        if values.is_empty() {
            return Ok(self.effects(name.into(), None, None));
        }
        let with = |value: &dyn Fn(f64) -> f64| {
            let moved = self.frame.spread(values.iter().map(|&own| value(own)).collect());
            self.risks(&self.frame.replacing(name, &Column::Numbers(moved.into())))
        };
        let known = self.fit.schema.get(name).map(|meaning| meaning.values.clone());
        let is_flag = || values.iter().all(|&value| value == 0.0 || value == 1.0);
        if let Some(&[low, high]) = known.or_else(|| is_flag().then(|| vec![0.0, 1.0])).as_deref() {
            return Ok(self.of_change(name.into(), [with(&|_| low)?, with(&|_| high)?], withheld));
        }
        let mean = dot(&values, &self.weights);
        let spread: f64 = values
            .iter()
            .zip(&self.weights)
            .map(|(value, weight)| weight * (value - mean).abs())
            .sum();
        let size = if spread > 0.0 { spread } else { 1.0 };
        let slope = match self.fit.random {
            None => self.mean_derivative(name, size)?,
            // A random slope moves the spread of the groups too, which a difference takes in.
            Some(_) => {
                match [-0.5, 0.5].map(|side| with(&|value| value + side * DIFFERENCE_STEP * size)) {
                    [Err(Error::Interrupted), _] | [_, Err(Error::Interrupted)] => {
                        return Err(Error::Interrupted);
                    }
                    [Ok(Some(before)), Ok(Some(after))] => {
                        Some(quotients(before, after, DIFFERENCE_STEP * size))
                    }
                    _ => None,
                }
            }
        };
        let change = match (with(&|value| value), with(&|value| value + 1.0)) {
            (Err(Error::Interrupted), _) | (_, Err(Error::Interrupted)) => {
                return Err(Error::Interrupted);
            }
            (Ok(Some(before)), Ok(Some(after))) => Some([before, after]),
            // A change that leaves a function's domain has no effect to report.
            _ => None,
        };
        withheld.extend(slope.is_none().then(|| name.into()));
        let slope =
            slope.filter(|slope| smooth && slope.iter().all(|output| output.value.is_finite()));
        let infer = slope.map(|slope| move |output: usize| self.infer(&slope[output]));
        Ok(self.effects(name.into(), infer.as_ref().map(|infer| infer as _), change.as_ref()))
    }
}

/// Says that some `things` of these `names` are withheld.
pub(crate) fn not_estimable(things: &str, names: &[String]) -> Notices {
    let notice = || {
        Code::NotEstimable.says(message!(
            "The {things} of {} are not estimable, and are withheld: terms are aliased, and they need a combination of values that never occurs in the fitted rows.",
            crate::output::numbers::listed(names)
        ))
    };
    (!names.is_empty()).then(notice).into_iter().collect()
}

/// Each column's average effect over the rows of `table`, through any interactions and transforms.
pub(crate) fn marginal_effects(fit: &Fit, table: &Table, runtime: &Runtime) -> Result<Effects> {
    fit.require_errors("marginal effects", !fit.summary.family.is_stratified())?;
    with_averager(fit, table, true, runtime, effects_of_columns)
}

fn effects_of_columns(averager: &Averager) -> Result<Effects> {
    let (fit, table, mut effects) = (averager.fit, averager.frame.table(), Vec::new());
    let (used, mut withheld) = (fit.prediction_form().encoding.needs().named, Vec::new());
    for name in fit.encoding.needs().named {
        let column = Expr::Name(name.clone());
        let users: Vec<_> = fit
            .encoding
            .variables
            .iter()
            .filter(|variable| {
                variable.reads(&name) && !variable.is_sparse() && !variable.is_indicator()
            })
            .collect();
        match (
            users.iter().find_map(|variable| {
                variable.levels().filter(|_| variable.source.unfilled() == column)
            }),
            table.column(&name)?,
        ) {
            _ if users.is_empty() => {}
            _ if !used.contains(&name) => {
                effects.extend(averager.of_change(name, [None, None], &mut withheld))
            }
            (Some(levels), _) => {
                effects.extend(averager.of_factor(&name, levels, &mut withheld)?)
            }
            // `is.na(x)` is the same at every level, of which a date may have thousands.
            (None, Column::Labels(_)) if users.iter().all(|own| own.source.is_missingness()) => {}
            (None, Column::Labels(labels)) => effects.extend(averager.of_factor(
                &name,
                &Vec::from_iter(
                    labels.occurring().into_iter().map(|level| labels.levels()[level].clone()),
                ),
                &mut withheld,
            )?),
            (None, _) => {
                effects.extend(averager.over(averager.frame.with_value_in(&name)?).of_number(
                    &name,
                    users.iter().all(|variable| {
                        variable.levels().is_none() || variable.source.is_missingness()
                    }),
                    &mut withheld,
                )?)
            }
        }
    }
    let mut warnings = not_estimable("effects", &withheld);
    warnings.extend(averager.scope_warning());
    Ok(Effects { effects, conf_level: fit.summary.level(), warnings })
}
