//! Confidence intervals for predicted probabilities.

use oddsfit_kernels::Block;

use super::covariance::DesignCovariance;
use super::fit::Fit;
use super::row_predictor::RowPredictor;

/// A block's probabilities, lower bounds and upper bounds.
///
/// The intervals are Wald's on the linear predictor or, for one class of several or an average over groups, on its log odds.
pub(super) fn with_bounds(
    fit: &Fit,
    row_predictor: &RowPredictor,
    block: &Block,
    covariance: &DesignCovariance,
    critical: f64,
) -> Vec<Vec<f64>> {
    let (eta, count, mut variances) = (row_predictor.eta(block), block.count(), Vec::new());
    let probabilities = row_predictor.block_probabilities(block);
    if row_predictor.outputs() == 1 && fit.random.is_none() {
        variances = covariance.variances(block);
        let bound = |sign: f64| {
            row_predictor.probabilities(
                eta.iter()
                    .zip(&variances)
                    .map(|(row_eta, variance)| row_eta + sign * critical * variance.max(0.0).sqrt())
                    .collect(),
                count,
            )
        };
        return vec![probabilities, bound(-1.0), bound(1.0)];
    }
    variances.resize(probabilities.len(), 0.0);
    for (index, row) in block.rows().enumerate() {
        for (output, (_, gradient)) in row_predictor
            .weighted_totals(&row_predictor.design.block(row..row + 1), &[1.0])
            .into_iter()
            .enumerate()
        {
            variances[output * count + index] = row_predictor.predictor.variance_along(&gradient)
                + fit.random.as_ref().map_or(0.0, |own| own.added_variance(&gradient));
        }
    }
    let bound = |sign: f64| {
        let shifted = |(&p, variance): (&f64, &f64)| {
            if p * (1.0 - p) > 0.0 {
                1.0 / (1.0
                    + (1.0 - p) / p * (-sign * critical * variance.sqrt() / (p * (1.0 - p))).exp())
            } else {
                p
            }
        };
        probabilities.iter().zip(&variances).map(shifted).collect()
    };
    let (lower, upper) = (bound(-1.0), bound(1.0));
    vec![probabilities, lower, upper]
}
