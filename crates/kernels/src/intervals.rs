//! The probability between two points, in log space, as an ordinal level has it.

use fearless_simd::prelude::*;

use crate::distribution::{Distribution, Tails};
use crate::math::{exp, log1p};
use crate::simd::{Lanes, WIDEST, load, splat, store, with_simd};

/// The probabilities P = F(upper) − F(lower) of a run of intervals.
#[derive(Default)]
pub struct Intervals {
    /// The upper and the lower bounds, which the caller sets. One of a pair may be infinite.
    pub bounds: [Vec<f64>; 2],
    /// ln P.
    pub log: Vec<f64>,
    /// The density at each bound, over P.
    pub rates: [Vec<f64>; 2],
    /// The tails at each bound, or at 0 in place of an infinite one.
    pub tails: [Tails; 2],
}

impl Intervals {
    /// Evaluates `distribution` on the intervals. The results may be longer than the bounds.
    pub fn fill(&mut self, distribution: Distribution) {
        let (count, Self { bounds, log, rates, tails }) = (self.bounds[0].len(), self);
        let length = count.next_multiple_of(WIDEST);
        for (side, padding) in [f64::INFINITY, 0.0].into_iter().enumerate() {
            bounds[side].resize(length, padding);
            let points = &mut rates[side];
            points.clear();
            points
                .extend(bounds[side].iter().map(|&own| if own.is_infinite() { 0.0 } else { own }));
            tails[side].fill(distribution, points);
        }
        log.resize(length, 0.0);
        let ([above, below], [upper_rate, lower_rate]) = (&*tails, rates);
        with_simd!(simd => combine(simd, bounds, [above, below], [log, upper_rate, lower_rate]));
        bounds.iter_mut().for_each(|own| own.truncate(count));
    }
}

#[inline(always)]
fn combine<S: Simd>(
    simd: S,
    bounds: &[Vec<f64>; 2],
    [above, below]: [&Tails; 2],
    [log, upper_rate, lower_rate]: [&mut [f64]; 3],
) {
    for index in (0..log.len()).step_by(Lanes::<S>::LEN) {
        let [upper, lower] = [load(simd, &bounds[0], index), load(simd, &bounds[1], index)];
        let (is_top, is_bottom) = (upper.simd_eq(f64::INFINITY), lower.simd_eq(f64::NEG_INFINITY));
        let (under_upper, over_lower) =
            (load(simd, &above.log_lower, index), load(simd, &below.log_upper, index));
        // P is the larger tail times 1 − ratio, on whichever side does not cancel.
        let from_below = is_bottom | (!is_top & under_upper.simd_lt(over_lower));
        let larger = from_below.select(under_upper, over_lower);
        let smaller = from_below
            .select(load(simd, &below.log_lower, index), load(simd, &above.log_upper, index));
        // An open interval's ratio is set to zero, since underflow is slow on some processors.
        let (is_open, zero) = (is_top | is_bottom, splat(simd, 0.0));
        let ratio = is_open.select(zero, exp(simd, is_open.select(zero, smaller - larger)));
        let scale = splat(simd, 1.0) / (splat(simd, 1.0) - ratio);
        let at_upper = from_below.select(
            load(simd, &above.lower_rate, index),
            load(simd, &above.upper_rate, index) * ratio,
        );
        let at_lower = from_below.select(
            load(simd, &below.lower_rate, index) * ratio,
            load(simd, &below.upper_rate, index),
        );
        // Both bounds are infinite only if a linear predictor is, which must not go unnoticed.
        let is_void = upper.abs().simd_eq(f64::INFINITY) & lower.abs().simd_eq(f64::INFINITY);
        let found = is_void.select(splat(simd, f64::NAN), larger + log1p(simd, -ratio));
        store::<S>(found, log, index);
        store::<S>(at_upper * scale, upper_rate, index);
        store::<S>(at_lower * scale, lower_rate, index);
    }
}
