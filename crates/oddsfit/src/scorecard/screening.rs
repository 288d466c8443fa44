//! Tests of whether bins differ by more than the search for them would find in noise.

use oddsfit_core::distributions::chi_square_p_value;

use super::merging::Counts;

/// A shape that is free is tested on this many runs of neighbours, as more would cost power.
const TESTED_RUNS: usize = 10;

/// The χ² statistic for equal event rates in `bins`, at an `efficiency` of their weights.
///
/// It is the lesser of Pearson's and the likelihood ratio's. The first overstates a few events in
/// a small bin, and the second overstates many bins with none.
fn statistic(bins: &[Counts], efficiency: f64) -> f64 {
    let (total, rate) = (Counts::total(bins), Counts::total(bins).rate());
    let squares: f64 = bins.iter().map(|bin| bin.n * (bin.rate() - rate).powi(2)).sum();
    let gain = bins.iter().map(|bin| bin.log_likelihood()).sum::<f64>() - total.log_likelihood();
    if rate > 0.0 && rate < 1.0 {
        efficiency * (squares / (rate * (1.0 - rate))).min(2.0 * gain)
    } else {
        0.0
    }
}

/// The p-value for equal event rates in `bins` that were not chosen by their outcomes.
///
/// No grouping of them has a greater statistic, so it covers any search among groupings (Scheffé,
/// 1953).
pub(super) fn homogeneity(bins: &[Counts], efficiency: f64) -> f64 {
    let filled = bins.iter().filter(|bin| bin.n > 0.0).count();
    chi_square_p_value(statistic(bins, efficiency), filled.saturating_sub(1))
}

/// [`homogeneity`] for ordered `fine` bins, against any smooth shape.
pub(super) fn any_shape(fine: &[Counts], efficiency: f64) -> f64 {
    let runs = fine.chunks(fine.len().div_ceil(TESTED_RUNS)).map(Counts::total);
    homogeneity(&Vec::from_iter(runs), efficiency)
}

/// The p-value of `merged` bins, which are the best that go one way among so many `candidates`.
///
/// The statistic follows Bartholomew's (1959) χ̄²: a mixture of χ² with l − 1 degrees of freedom,
/// where l is the number of levels in an isotonic regression of noise. The mixture's weights are
/// those for candidates of equal size.
pub(super) fn trend(merged: &[Counts], candidates: usize, efficiency: f64) -> f64 {
    let mut chances = vec![1.0];
    for size in (2..=candidates.max(merged.len())).map(|size| size as f64) {
        chances.push(0.0);
        for df in (0..chances.len()).rev() {
            let fewer = df.checked_sub(1).map_or(0.0, |df| chances[df]);
            chances[df] = (fewer + (size - 1.0) * chances[df]) / size;
        }
    }
    let found = statistic(merged, efficiency);
    let tails = chances.iter().enumerate().map(|(df, chance)| match df {
        0 if found > 0.0 => 0.0,
        _ => chance * chi_square_p_value(found, df),
    });
    tails.sum()
}

/// Fisher's combination of independent `p_values`.
pub(super) fn combined(p_values: &[f64]) -> f64 {
    chi_square_p_value(-2.0 * p_values.iter().map(|p| p.ln()).sum::<f64>(), 2 * p_values.len())
}
