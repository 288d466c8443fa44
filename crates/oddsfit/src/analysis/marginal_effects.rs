//! Effects on the scale of probability, averaged over a table's rows.

use oddsfit_core::Status;
use oddsfit_data::{
    Code, Column, Expr, Labels, LevelOrder, MISSING_LEVEL, ModelFrame, Notices, Table,
};
use oddsfit_kernels::{Block, Runtime, add_scaled, dot, sum};
use serde::Serialize;

use super::absorbed_variance::AbsorbedVariance;
use super::population::population;
use crate::error::{Error, Result};
use crate::predict::Model;
use crate::predict::derivatives::Tangent;
use crate::predict::fit::Fit;
use crate::predict::linear_predictor::NullVector;
use crate::predict::row_predictor::{RowPredictor, product};
use crate::results::inference::{Inferred, Interval, Wald};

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

/// For each output: its predictor's index, a weighted sum of its probabilities, and that sum's
/// gradient.
type Totals = Vec<(usize, f64, Vec<f64>)>;

/// The step of a central difference, as a share of a column's spread. It keeps about nine digits.
const DIFFERENCE_STEP: f64 = 1e-5;

/// The change from `before` to `after`, over the `step` between them.
fn quotients(before: Totals, after: Totals, step: f64) -> Totals {
    let quotient = |(from, to): (f64, f64)| (to - from) / step;
    let pairs = before.into_iter().zip(after);
    pairs
        .map(|(from, to)| {
            (from.0, quotient((from.1, to.1)), from.2.into_iter().zip(to.2).map(quotient).collect())
        })
        .collect()
}

struct Averager<'a> {
    fit: &'a Fit,
    frame: ModelFrame<'a>,
    /// The rows' weights, which sum to 1.
    weights: Vec<f64>,
    wald: Wald,
    absorbed: Option<&'a AbsorbedVariance<'a>>,
    runtime: &'a Runtime,
}

impl Averager<'_> {
    /// An averager over the rows where `name` is not missing. With `is.na` in the formula, those
    /// may be fewer.
    fn over_values_of(&self, name: &str) -> Result<Self> {
        let (frame, by_row) =
            (self.frame.with_value_in(name)?, self.frame.spread(self.weights.clone()));
        let mut weights =
            Vec::from_iter((0..frame.count()).map(|position| by_row[frame.row(position)]));
        if frame.count() < self.frame.count() {
            let total = sum(&weights);
            weights.iter_mut().for_each(|weight| *weight /= total);
        }
        Ok(Self { frame, weights, ..*self })
    }

    /// The sum of `work` over the blocks of `frame`, or `None` if it is not estimable: that is, if
    /// any row's product with the null vector, or any of that product's `derivatives`, is not zero.
    fn totals(
        &self,
        frame: &ModelFrame,
        derivatives: impl Fn(&RowPredictor, &Block, &[f64]) -> Vec<f64> + Sync,
        work: impl Fn(&RowPredictor, &Block, &[f64]) -> Vec<(f64, Vec<f64>)> + Sync,
    ) -> Result<Option<Totals>> {
        let by_predictor = RowPredictor::each(self.fit, frame, self.runtime, |row_predictor| {
            let (null, mut totals) = (row_predictor.null_vector(), Vec::<(f64, Vec<f64>)>::new());
            let blocks = row_predictor.by_block(self.runtime, |block| {
                let mut eta = null
                    .iter()
                    .flat_map(|null| {
                        [product(block, null), derivatives(row_predictor, block, null)]
                    })
                    .flatten();
                eta.all(|row_eta| row_eta.abs() <= NullVector::TOLERANCE)
                    .then(|| work(row_predictor, block, &self.weights[block.rows()]))
            })?;
            for block in blocks {
                let Some(block) = block else { return Ok(None) };
                // The derivatives in the rows' linear predictors follow one another, and do not add.
                let shared = self
                    .absorbed
                    .map_or(block[0].1.len(), |_| row_predictor.predictor.estimates.len());
                totals.resize(block.len(), (0.0, vec![0.0; shared]));
                for (total, more) in totals.iter_mut().zip(block) {
                    total.0 += more.0;
                    add_scaled(&mut total.1[..shared], 1.0, &more.1[..shared]);
                    total.1.extend(&more.1[shared..]);
                }
            }
            Ok(Some(totals))
        })?;
        let numbered = |(index, totals): (usize, Vec<(f64, Vec<f64>)>)| {
            totals.into_iter().map(move |(total, gradient)| (index, total, gradient))
        };
        Ok(Option::<Vec<_>>::from_iter(by_predictor)
            .map(|all| all.into_iter().enumerate().flat_map(numbered).collect()))
    }

    /// The mean probabilities with other values in the column `name`.
    fn risks(&self, name: &str, column: &Column) -> Result<Option<Totals>> {
        let work = |row_predictor: &RowPredictor, block: &Block, weights: &[f64]| {
            row_predictor.weighted_totals(block, weights)
        };
        self.totals(&self.frame.replacing(name, column), |_, _, _| Vec::new(), work)
    }

    fn infer(&self, predictor: usize, estimate: f64, gradient: &[f64]) -> Inferred {
        let variance = match self.absorbed {
            Some(absorbed) => absorbed.along(&self.frame, gradient).unwrap_or(f64::NAN),
            None => self.fit.variance_along(predictor, gradient),
        };
        let predictor = &self.fit.predictors[predictor];
        self.fit.infer(
            predictor,
            estimate,
            variance,
            &gradient[..predictor.estimates.len()],
            self.wald,
        )
    }

    /// The difference of two totals, or their ratio with inference on the log scale.
    fn compare(&self, [before, after]: &[Totals; 2], output: usize, logs: bool) -> Inferred {
        let ((predictor, first, from), (_, second, to)) = (&before[output], &after[output]);
        let gradient = Vec::from_iter(
            to.iter()
                .zip(from)
                .map(|(to, from)| if logs { to / second - from / first } else { to - from }),
        );
        if !logs {
            return self.infer(*predictor, second - first, &gradient);
        }
        let result = self.infer(*predictor, (second / first).ln(), &gradient);
        Inferred {
            estimate: second / first,
            std_error: result.std_error * second / first,
            ci: Interval::map(result.ci, f64::exp),
            ..result
        }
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
            risks: change.map(|change| [change[0][output].1, change[1][output].1]),
            risk_difference: change.map(|change| self.compare(change, output, false)),
            risk_ratio: change.map(|change| self.compare(change, output, true)),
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
        self.effects(name, Some(&|output| self.compare(&change, output, false)), Some(&change))
    }

    fn of_factor(
        &self,
        name: &str,
        levels: &[String],
        withheld: &mut Vec<String>,
    ) -> Result<Vec<Effect>> {
        let all_at = |level: &String| {
            let is_missing = level == MISSING_LEVEL && self.fit.spec.fills();
            let codes =
                vec![if is_missing { Labels::MISSING } else { 0 }; self.frame.table().rows()];
            self.risks(
                name,
                &Column::Labels(Labels::new(codes, vec![level.clone()], LevelOrder::Declared)),
            )
        };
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
            self.risks(
                name,
                &Column::Numbers(
                    self.frame.spread(values.iter().map(|&own| value(own)).collect()).into(),
                ),
            )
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
        let slope = slope.filter(|slope| smooth && slope.iter().all(|output| output.1.is_finite()));
        let infer = slope.map(|slope| {
            move |output: usize| self.infer(slope[output].0, slope[output].1, &slope[output].2)
        });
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
    let (table, fit) = (&*table.conformed(&fit.schema, runtime)?, &*fit.averaged_over_groups());
    let completed = fit.completed_rows(table, runtime)?;
    let table = completed.as_ref().unwrap_or(table);
    let absorbed =
        fit.spec.absorb.as_ref().map(|_| AbsorbedVariance::new(fit, table, runtime)).transpose()?;
    // A part of a date, such as its month, has effects of its own.
    match fit.encoding.with_plain_dates(table)? {
        Some((encoding, plain)) => {
            let fit = Fit { encoding, prediction_form: Default::default(), ..fit.clone() };
            effects_of_columns(&fit, &plain, absorbed.as_ref(), runtime)
        }
        None => effects_of_columns(fit, table, absorbed.as_ref(), runtime),
    }
}

fn effects_of_columns<'a>(
    fit: &'a Fit,
    table: &'a Table<'a>,
    absorbed: Option<&'a AbsorbedVariance<'a>>,
    runtime: &'a Runtime,
) -> Result<Effects> {
    let (frame, weights) = population(fit, table, runtime)?;
    let (averager, mut effects) =
        (Averager { fit, frame, weights, wald: fit.summary.wald(), absorbed, runtime }, Vec::new());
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
            (None, _) => effects.extend(averager.over_values_of(&name)?.of_number(
                &name,
                users.iter().all(|variable| {
                    variable.levels().is_none() || variable.source.is_missingness()
                }),
                &mut withheld,
            )?),
        }
    }
    let mut warnings = not_estimable("effects", &withheld);
    warnings.extend(fit.subset_rows(table).map_or_else(|| fit.scope_warning(table), |_| None));
    Ok(Effects { effects, conf_level: fit.summary.level(), warnings })
}
