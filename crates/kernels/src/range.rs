//! The extremes, the sum and the upper tail of a column, each in one pass.

use crate::simd::{WIDEST, with_simd};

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
        const LANES: usize = 2 * WIDEST;
        let (mut sums, mut lows, mut highs) =
            ([0.0; LANES], [f64::INFINITY; LANES], [f64::NEG_INFINITY; LANES]);
        // These selections are one instruction each, where `f64::min` is three.
        let mut add = |lane: usize, value: f64| {
            sums[lane] += value;
            lows[lane] = if value < lows[lane] { value } else { lows[lane] };
            highs[lane] = if value > highs[lane] { value } else { highs[lane] };
        };
        let (runs, rest) = values.as_chunks::<LANES>();
        with_simd!(_simd => for run in runs {
            for (lane, &value) in run.iter().enumerate() {
                add(lane, value);
            }
        });
        rest.iter().enumerate().for_each(|(lane, &value)| add(lane, value));
        Self {
            sum: sums.iter().sum(),
            least: lows.into_iter().fold(f64::INFINITY, f64::min),
            greatest: highs.into_iter().fold(f64::NEG_INFINITY, f64::max),
        }
    }
}

/// The sum of the `weights` of the `values` that are at least `bound`. The order of the sum is the
/// same for every bound, so two with no value between them give the same bits.
pub fn weight_from(values: &[f64], weights: &[f64], bound: f64) -> f64 {
    const LANES: usize = 2 * WIDEST;
    let mut sums = [0.0; LANES];
    let mut add = |lane: usize, value: f64, weight: f64| {
        sums[lane] += if value >= bound { weight } else { 0.0 }
    };
    let (values, weights) = (values.as_chunks::<LANES>(), weights.as_chunks::<LANES>());
    with_simd!(_simd => for (values, weights) in values.0.iter().zip(weights.0) {
        for lane in 0..LANES {
            add(lane, values[lane], weights[lane]);
        }
    });
    (0..values.1.len()).for_each(|lane| add(lane, values.1[lane], weights.1[lane]));
    sums.iter().sum()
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
