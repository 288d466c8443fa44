//! The sample that a prediction model needs, by the three criteria of Riley et al. (2019).

use oddsfit_core::distributions::Z_95;

use crate::results::summary::Summary;

/// The least factor by which the slopes may be expected to shrink.
const SHRINKAGE: f64 = 0.9;
/// The most optimism in Nagelkerke's R², and the greatest margin of error of the overall risk.
const TOLERATED: f64 = 0.05;
/// Nagelkerke's R² that they advise assuming where nothing better is known.
const ASSUMED_FIT: f64 = 0.15;

/// The observations needed for a plain binary model with as many terms, which explains as much as
/// this one does in its own `trials`, once that is corrected for overfitting.
pub(super) fn needed(summary: &Summary, trials: f64) -> Option<f64> {
    let (explained, share) = (summary.pseudo_r2.as_ref()?, summary.events? / trials);
    let slopes = summary.edf.or(summary.n_parameters.map(|own| own as f64))? - 1.0;
    let (ratio, greatest) =
        (summary.null_deviance - summary.deviance, explained.cox_snell / explained.nagelkerke);
    let corrected = (1.0 - slopes / ratio) * explained.cox_snell;
    let fit = if ratio > slopes { corrected } else { ASSUMED_FIT * greatest };
    let for_shrinkage = |factor: f64| slopes / ((factor - 1.0) * (-fit / factor).ln_1p());
    let criteria = [
        for_shrinkage(SHRINKAGE),
        for_shrinkage(fit / (fit + TOLERATED * greatest)),
        (Z_95 / TOLERATED).powi(2) * share * (1.0 - share),
    ];
    Some(criteria.into_iter().fold(0.0, f64::max).ceil())
        .filter(|own| own.is_finite() && slopes > 0.0 && *own > trials)
}
