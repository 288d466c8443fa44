//! Platt and temperature scaling of any classifier's scores.

use std::fmt;

use oddsfit_core::distributions::logit;
use oddsfit_core::{Multinomial, Status};
use oddsfit_data::{Error as TableError, Expr, Formula, Needs, Schema, Table, distinct_names};
use oddsfit_kernels::Runtime;
use serde::{Deserialize, Serialize};

use crate::drift::{Monitored, baseline};
use crate::error::{Error, Result, refuse};
use crate::evaluate::Judge;
use crate::evaluate::external_scores::{ExternalScores, SUM_TOLERANCE, score_columns};
use crate::evaluate::observed::LabelledPredictions;
use crate::family::{Family, OutcomeKind};
use crate::fit::fit_estimates;
use crate::output::numbers::number;
use crate::output::table::{Page, PagePart};
use crate::predict::Model;
use crate::predict::predictions::{Decision, Predictions};
use crate::predict::target::Target;
use crate::results::baseline::Baseline;
use crate::spec::Spec;
use crate::spec::values::Method;

/// The map from scores to probabilities.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Scaling {
    /// A line in one score, fitted to Platt's (1999) smoothed targets, so that it always exists.
    Platt,
    /// One divisor of all logits (Guo et al., 2017), which changes no row's likeliest class.
    Temperature,
}

/// Scores turned into calibrated probabilities: log odds are `intercept + slope × score`.
///
/// ```
/// use oddsfit::{Judge, Model, Recalibration, Table};
///
/// let table = Table::new().numbers("y", vec![0.0, 0.0, 1.0, 1.0]).numbers("margin", vec![-2.0, -2.0, 2.0, 2.0]);
/// let runtime = &Default::default();
/// let scaled = Recalibration::fit("y ~ margin", &table, None, &Judge::default(), runtime)?;
/// // Platt's target for each of two events is 3/4.
/// assert!((scaled.predict_with(&table, false, runtime)?.probabilities[0][3] - 0.75).abs() < 1e-9);
/// # Ok::<(), oddsfit::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Recalibration {
    /// The kind of map.
    pub method: Scaling,
    /// The outcome and the scores, as they were given.
    pub formula: String,
    /// The classes. Of two with one score, the second is the one scored.
    pub classes: Vec<String>,
    /// What is added to the log odds.
    pub intercept: f64,
    /// What the scores are multiplied by.
    pub slope: f64,
    /// One over that, for temperature scaling.
    pub temperature: Option<f64>,
    /// Whether the scores are probabilities, so that their logs are what is scaled.
    pub from_probabilities: bool,
    columns: Vec<Expr>,
    #[serde(default)]
    schema: Schema,
    /// Only the model file has it.
    #[serde(default, skip_serializing)]
    baseline: Option<Box<Baseline>>,
}

impl Recalibration {
    /// Fits `outcome ~ score`, or `outcome ~ a + b + c` with a score for each class, on rows that the
    /// classifier has not seen. The default is Platt's method for one score, and else a temperature.
    pub fn fit(
        formula: &str,
        table: &Table,
        method: Option<Scaling>,
        judge: &Judge,
        runtime: &Runtime,
    ) -> Result<Self> {
        let ExternalScores { target, columns } = judge.external_scores(formula, table)?;
        let method = method.unwrap_or(if columns.len() == 1 {
            Scaling::Platt
        } else {
            Scaling::Temperature
        });
        refuse(
            target.spec.chosen_family().outcome() == OutcomeKind::Labels,
            "recalibrate each label's score by itself",
        )?;
        refuse(
            method == Scaling::Platt && columns.len() > 1,
            "Platt scaling takes one score; for several classes, use `--method temperature`",
        )?;
        let given = score_columns(&columns, table)?;
        let sums_to_one = |row: usize| {
            given.len() == 1
                || (given.iter().map(|column| column[row]).sum::<f64>() - 1.0).abs().max(0.0)
                    < SUM_TOLERANCE
        };
        // Platt's line cannot take the infinite logit of an exact 0 or 1.
        let has_logit = |value: f64| {
            (0.0..=1.0).contains(&value) && (method == Scaling::Temperature || value.fract() != 0.0)
        };
        let from_probabilities =
            given.iter().flatten().all(|value| value.is_nan() || has_logit(*value))
                && (0..table.rows()).all(sums_to_one);
        let classes = target.classes.clone();
        let mut fitted = Self {
            method,
            formula: formula.into(),
            classes,
            intercept: 0.0,
            slope: 1.0,
            temperature: None,
            from_probabilities,
            schema: table.schema_of(&distinct_names(
                &[&columns, Formula::response(formula)?.parts()].concat(),
            )),
            columns,
            baseline: None,
        };
        let scores = Predictions::new(Vec::new(), fitted.logits(table)?, Decision::Likeliest);
        let labelled = LabelledPredictions::new(&target, table, &scores)?.for_population();
        let (spec, rows) =
            if method == Scaling::Platt { platt(&labelled) } else { temperature(&labelled)? };
        let fit = fit_estimates(&spec.method(Method::Mle), &rows, runtime)?;
        let estimate = |name: &str| {
            fit.term(name)
                .filter(|term| term.status == Status::Finite)
                .and_then(|term| term.estimate)
        };
        (fitted.intercept, fitted.slope) = match (method, estimate("score")) {
            (Scaling::Platt, slope) => (estimate("(Intercept)").unwrap_or(0.0), slope.unwrap_or(0.0)),
            (_, Some(slope)) if slope > 0.0 => (0.0, slope),
            (_, Some(_)) => return Err(Error::Data("the scores point away from the outcomes, so no temperature fits; check the order of the columns, and `--positive`".into())),
            (_, None) => return Err(Error::Data("the scores label every row rightly, or do not vary, so no temperature is best; use rows that the classifier has not seen".into())),
        };
        fitted.temperature = (method == Scaling::Temperature).then(|| fitted.slope.recip());
        fitted.baseline = baseline::of_fitted_rows(&fitted, &target, table, runtime)?.map(Box::new);
        Ok(fitted)
    }

    fn logits(&self, table: &Table) -> Result<Vec<Vec<f64>>> {
        let mut columns = score_columns(&self.columns, table)?;
        let log = if columns.len() == 1 { logit } else { f64::ln };
        for (expr, column) in
            self.columns.iter().zip(&mut columns).filter(|_| self.from_probabilities)
        {
            if let Some(row) =
                column.iter().position(|&value| !value.is_nan() && !(0.0..=1.0).contains(&value))
            {
                let problem = "but this recalibration was fitted to probabilities; give it the same kind of score";
                return Err(
                    TableError::cell(table.place(row), expr.label(), column[row], problem).into()
                );
            }
            column.iter_mut().for_each(|value| *value = log(*value));
        }
        Ok(columns)
    }

    pub(crate) fn is_consistent(&self) -> bool {
        self.classes.len() == self.columns.len().max(2) && !self.columns.is_empty()
    }
}

fn platt(labelled: &LabelledPredictions) -> (Spec, Table<'_>) {
    let (cases, all) = (labelled.cases(0), labelled.total(|_| 1.0));
    let events = labelled.total(|row| cases.shares[row]);
    let (low, high) = ((all - events + 2.0).recip(), (events + 1.0) / (events + 2.0));
    let counts = |of: fn(f64) -> f64| {
        Vec::from_iter(
            cases
                .shares
                .iter()
                .enumerate()
                .map(|(row, share)| cases.weight(row) * of(low + share * (high - low))),
        )
    };
    let table = Table::new().numbers("score", &labelled.predictions.probabilities[0][..]);
    (
        Spec::new("cbind(yes, no) ~ score"),
        table.numbers("yes", counts(|share| share)).numbers("no", counts(|share| 1.0 - share)),
    )
}

/// A softmax with one coefficient is a choice among the classes, each row being a choice set.
fn temperature(labelled: &LabelledPredictions) -> Result<(Spec, Table<'static>)> {
    let (logits, mut columns) = (&labelled.predictions.probabilities, [const { Vec::new() }; 4]);
    for row in (0..logits[0].len()).filter(|&row| labelled.cases(0).weight(row) > 0.0) {
        let mut options: Vec<[f64; 2]> = logits
            .iter()
            .zip(&labelled.shares)
            .map(|(logits, shares)| [logits[row], shares[row]])
            .collect();
        if let [[score, share]] = options[..] {
            options = vec![[score.min(0.0), share], [-score.max(0.0), 1.0 - share]];
        }
        refuse(
            options.iter().any(|option| option[1].fract() != 0.0),
            "temperature scaling needs one outcome a row, not counts; use `--method platt`",
        )?;
        if options.iter().any(|[score, share]| score.is_infinite() && *share > 0.0) {
            return Err(Error::Data("an outcome occurred that was given a probability of 0, which no temperature changes; recalibrate the logits, or use `--method platt`".into()));
        }
        for [score, share] in options.into_iter().filter(|option| option[0].is_finite()) {
            columns
                .iter_mut()
                .zip([score, share, row as f64, labelled.cases(0).weight(row)])
                .for_each(|(column, value)| column.push(value));
        }
    }
    let table = ["score", "chosen", "row", "weight"]
        .into_iter()
        .zip(columns)
        .fold(Table::new(), |table, (name, values)| table.numbers(name, values));
    Ok((
        Spec::new("chosen ~ score").family(Family::Conditional).strata("row").weights("weight"),
        table,
    ))
}

impl Model for Recalibration {
    fn needs(&self) -> Needs {
        let mut needs = Needs { schema: self.schema(), ..Needs::default() };
        self.columns.iter().for_each(|column| needs.add_expr(column));
        needs
    }

    fn schema(&self) -> Schema {
        self.schema.clone()
    }

    fn predict_with(
        &self,
        table: &Table,
        intervals: bool,
        runtime: &Runtime,
    ) -> Result<Predictions> {
        refuse(intervals, "a recalibration has no intervals; drop `--interval`")?;
        let table = &*table.conformed(&self.schema, runtime)?;
        let mut scores = self.logits(table)?.concat();
        scores.iter_mut().for_each(|score| *score = self.intercept + self.slope * *score);
        if self.columns.len() == 1 {
            return Ok(Predictions::from_log_odds(&self.classes, scores, 0.5));
        }
        let (rows, is_missing) =
            (table.rows(), Vec::from_iter(scores.iter().map(|score| score.is_nan())));
        // Far below any other score, which is all that a probability of zero needs to be.
        scores.iter_mut().for_each(|score| *score = score.max(-1e300));
        Multinomial::probabilities(&mut scores, rows.max(1));
        let probability = |index: usize| if is_missing[index] { f64::NAN } else { scores[index] };
        let columns = (0..self.classes.len())
            .map(|class| (class * rows..(class + 1) * rows).map(probability).collect());
        Ok(Predictions::new(self.classes.clone(), columns.collect(), Decision::Likeliest))
    }

    fn target(&self) -> Target {
        let family = if self.columns.len() == 1 { Family::Binary } else { Family::Multinomial };
        Target { spec: Spec::new(&self.formula).family(family), classes: self.classes.clone() }
    }
}

impl Monitored for Recalibration {
    fn baseline(&self) -> Option<&Baseline> {
        self.baseline.as_deref()
    }
}

impl fmt::Display for Recalibration {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let scores = if self.from_probabilities {
            "The scores are probabilities, so their logs are"
        } else {
            "The scores are"
        };
        let lines = match self.temperature {
            Some(temperature) => [
                format!("Temperature scaling: {}", self.formula),
                format!("{scores} divided by {}.", number(temperature, 5)),
            ],
            None => [
                format!("Platt scaling: {}", self.formula),
                format!(
                    "The log odds of {} are {} + {} × score.",
                    self.classes[1],
                    number(self.intercept, 5),
                    number(self.slope, 5)
                ),
            ],
        };
        Page(vec![PagePart::Text(lines.into())]).fmt(out)
    }
}
