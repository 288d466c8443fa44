//! Discrimination and calibration of later rows, as far as they have outcomes.

use oddsfit_data::{Formula, ModelFrame, Table};
use oddsfit_kernels::Runtime;

use super::population::has_columns;
use crate::error::{Error, Result};
use crate::evaluate::observed::LabelledPredictions;
use crate::evaluate::{Judge, weighted_as};
use crate::predict::Model;
use crate::results::stability::Backtest;

/// Whether any row of `table` has the model's outcome.
pub(crate) fn has_outcomes(model: &dyn Model, table: &Table) -> Result<bool> {
    let response = Formula::response(&model.target().spec.formula)?;
    Ok(has_columns(table, response.parts())
        && ModelFrame::having(table, response.parts())?.count() > 0)
}

/// `None` where the rows are too few or too alike for a measure, as one month's may be.
fn if_measurable<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Data(_)) => Ok(None),
        other => other.map(Some),
    }
}

/// The measures of the rows of `table` that have an outcome and a prediction, if any has.
pub(super) fn measure(
    model: &dyn Model,
    table: &Table,
    runtime: &Runtime,
) -> Result<Option<Backtest>> {
    if !has_outcomes(model, table)? {
        return Ok(None);
    }
    let judge = &Judge::default();
    let mut target = weighted_as(model.target(), judge, table);
    // Weighting each month to one prevalence would hide the very change that is looked for.
    target.spec.prevalence = None;
    let predictions = model.predict_with_log_odds(table, runtime)?;
    let Some(rows) = if_measurable(LabelledPredictions::new(&target, table, &predictions))? else {
        return Ok(None);
    };
    let mean = |values: &[f64]| {
        rows.family
            .has_one_probability()
            .then(|| rows.total(|row| values[row]) / rows.total(|_| 1.0))
    };
    let mut performance = Backtest {
        n: rows.seen(&vec![1.0; rows.predictions.rows()]),
        observed: mean(&rows.shares[0]),
        predicted: mean(&rows.predictions.probabilities[0]),
        ..Backtest::default()
    };
    if let Some(evaluation) = if_measurable(rows.measure(judge, runtime))? {
        performance.log_loss = evaluation.log_loss;
        performance.auc = evaluation
            .within_sets
            .map(|sets| sets.auc)
            .or(evaluation.several.and_then(|several| several.macro_auc));
        if let Some(binary) = evaluation.binary {
            performance.auc = Some(binary.discrimination.auc);
            performance.auc_ci = binary.discrimination.auc_ci;
            performance.calibration_in_the_large = binary.calibration_in_the_large;
            performance.calibration_slope = binary.calibration_slope;
        }
    }
    Ok(Some(performance))
}
