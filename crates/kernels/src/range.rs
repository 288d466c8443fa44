//! The extremes, the sum and the upper tail of a column, each in one pass.

use crate::simd::{WIDEST, with_simd};

const LANES: usize = 2 * WIDEST;

/// The sum and the extremes of some numbers. A NaN is a missing value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    /// Their sum, which is NaN if any is missing.
    pub sum: f64,
    /// The least, or +∞ if there is none.
    pub least: f64,
    /// The greatest, or −∞ if there is none.
    pub greatest: f64,
}

impl Range {
    /// The range of `values`.
    pub fn of(values: &[f64]) -> Self {
        let (runs, rest) = values.as_chunks::<LANES>();
        // Totals that were declared outside would live in memory, and not in vectors.
        let [sums, lows, highs] = with_simd!(_simd => {
            let (mut sums, mut lows, mut highs) = ([0.0; LANES], [f64::INFINITY; LANES], [f64::NEG_INFINITY; LANES]);
            for run in runs {
                // These selections are one instruction each, where `f64::min` is three.
                for (lane, &value) in run.iter().enumerate() {
                    sums[lane] += value;
                    lows[lane] = if value < lows[lane] { value } else { lows[lane] };
                    highs[lane] = if value > highs[lane] { value } else { highs[lane] };
                }
            }
            [sums, lows, highs]
        });
        Self {
            sum: sums.iter().chain(rest).sum(),
            least: lows.iter().chain(rest).copied().fold(f64::INFINITY, f64::min),
            greatest: highs.iter().chain(rest).copied().fold(f64::NEG_INFINITY, f64::max),
        }
    }
}

/// The sum of the `weights` of the `values` that are at least `bound`. The order of the sum is the
/// same for every bound, so two with no value between them give the same bits.
pub fn weight_from(values: &[f64], weights: &[f64], bound: f64) -> f64 {
    let counted = |value: f64, weight: f64| if value >= bound { weight } else { 0.0 };
    let (values, weights) = (values.as_chunks::<LANES>(), weights.as_chunks::<LANES>());
    let sums = with_simd!(_simd => {
        let mut sums = [0.0; LANES];
        for (values, weights) in values.0.iter().zip(weights.0) {
            for lane in 0..LANES {
                sums[lane] += counted(values[lane], weights[lane]);
            }
        }
        sums
    });
    let rest = values.1.iter().zip(weights.1).map(|(&value, &weight)| counted(value, weight));
    sums.into_iter().chain(rest).sum()
}

#[cfg(test)]
mod tests {
    use super::Range;

    #[test]
    fn the_extremes_pass_over_a_missing_value_wherever_it_is() {
        for length in 3..70 {
            let mut values = Vec::from_iter((0..length).map(f64::from));
            assert_eq!(Range::of(&values).sum, f64::from(length * (length - 1) / 2));
            values[0] = f64::NAN;
            values.rotate_left(length as usize / 3);
            let Range { sum, least, greatest } = Range::of(&values);
            assert_eq!((sum.is_nan(), least, greatest), (true, 1.0, f64::from(length - 1)));
        }
    }
}
