//! The rows that effects and shares are averaged over, and their weights.

use oddsfit_data::{Expr, Formula, ModelFrame, Table};
use oddsfit_kernels::{Runtime, sum};

use crate::error::{Error, Result};
use crate::predict::fit::Fit;
use crate::predict::row_predictor::RowPredictor;
use crate::prepare::complete_cases::product_of_weights;
use crate::prepare::weighting::Weighting;

/// The complete rows of `table`, and their weights, which sum to 1.
pub(crate) fn population<'a>(
    fit: &Fit,
    table: &'a Table<'a>,
    runtime: &Runtime,
) -> Result<(ModelFrame<'a>, Vec<f64>)> {
    let (spec, mut exprs) = (&fit.spec, fit.exprs());
    exprs.extend(
        [&spec.weights, &spec.sampling_weights, &spec.alternative]
            .into_iter()
            .flatten()
            .cloned()
            .map(Expr::Name),
    );
    // New rows need no outcome. Where there is one, the rows that count are those that the fit used.
    let response = Formula::expand(&spec.formula, table, &[]).ok().map(|formula| formula.response);
    exprs.extend(response.iter().flat_map(|response| response.parts()).cloned());
    let mut frame = ModelFrame::having(table, &exprs)?;
    if let Some(rows) = fit.subset_rows(table) {
        frame = frame
            .select((0..frame.count()).filter(|&at| rows.binary_search(&frame.row(at)).is_ok()));
    }
    if let Some(absorbed) = fit.random.as_ref().filter(|own| own.is_absorbed) {
        (frame, _) = absorbed.known_rows(frame)?;
    }
    let trials = response
        .map(|response| crate::prepare::counts::trials(spec, &response, &frame))
        .transpose()?
        .flatten();
    let all = product_of_weights(Weighting::of(spec, &frame)?.into_weights(), trials.as_deref())
        .unwrap_or_else(|| vec![1.0; frame.count()]);
    let frame = frame.select((0..all.len()).filter(|&position| all[position] > 0.0));
    let mut weights: Vec<f64> = all.into_iter().filter(|&weight| weight > 0.0).collect();
    if let Some((prevalence, share)) = fit.summary.prevalence.zip(fit.summary.sample_prevalence) {
        // Undoes sampling by outcome: the divisor is how much it over-represents rows like this
        // one.
        let probabilities = RowPredictor::each(fit, &frame, runtime, |row_predictor| {
            row_predictor.by_block(runtime, |block| {
                row_predictor.probabilities(row_predictor.eta(block), block.count())
            })
        })?;
        weights.iter_mut().zip(probabilities[0].concat()).for_each(|(weight, p)| {
            *weight /= p * share / prevalence + (1.0 - p) * (1.0 - share) / (1.0 - prevalence)
        });
    }
    let total = sum(&weights);
    weights.iter_mut().for_each(|weight| *weight /= total);
    if weights.is_empty() {
        Err(Error::Data("the table has no complete row to average over".into()))
    } else {
        Ok((frame, weights))
    }
}
