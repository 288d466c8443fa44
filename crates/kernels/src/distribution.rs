//! Both tails of three distributions, in log space, so that no probability is ever clipped.

use fearless_simd::prelude::*;

use crate::math::{exp, log, log1p_given, mills_ratio};
use crate::simd::{Lanes, WIDEST, load, splat, store, with_simd};

const LOG_SQRT_TAU: f64 = 0.918_938_533_204_672_8;

/// A distribution on the real line with a log-concave density f and distribution function F.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    /// F(z) = 1/(1 + e⁻ᶻ).
    Logistic,
    /// The standard normal.
    Normal,
    /// F(z) = 1 − exp(−eᶻ).
    MinimumExtreme,
}

/// The tails at a run of points.
#[derive(Default)]
pub struct Tails {
    /// ln F.
    pub log_lower: Vec<f64>,
    /// ln(1 − F).
    pub log_upper: Vec<f64>,
    /// f/F, the derivative of ln F.
    pub lower_rate: Vec<f64>,
    /// f/(1 − F), minus the derivative of ln(1 − F).
    pub upper_rate: Vec<f64>,
    /// f′/f.
    pub density_slope: Vec<f64>,
}

impl Tails {
    /// Evaluates `distribution` at `points`. A point's result does not depend on its position.
    pub fn fill(&mut self, distribution: Distribution, points: &[f64]) {
        self.resize(points.len().next_multiple_of(WIDEST));
        self.density_slope[..points.len()].copy_from_slice(points);
        self.density_slope[points.len()..].fill(0.0);
        with_simd!(simd => match distribution {
            Distribution::Logistic => self.map(simd, |z| -z.abs(), logistic),
            Distribution::Normal => self.map(simd, |z| log_density(simd, z), normal),
            // The cap keeps the square of the hazard finite.
            Distribution::MinimumExtreme => self.map(simd, |z| z.simd_gt(345.0).select(splat(simd, 345.0), z), minimum_extreme),
        });
        self.resize(points.len());
    }

    /// Sets the loss −a ln F − b ln(1 − F) at each point, and its first and second derivatives,
    /// for the weights a and b of the two outcomes.
    pub fn binomial_losses(&self, [events, others]: [&[f64]; 2], found: [&mut Vec<f64>; 3]) {
        let [loss, first, second] = found.map(|own| {
            own.resize(events.len(), 0.0);
            &mut own[..]
        });
        with_simd!(_simd => binomial_losses(self, [events, others], loss, first, second));
    }

    fn fields(&mut self) -> [&mut Vec<f64>; 5] {
        let Self { log_lower, log_upper, lower_rate, upper_rate, density_slope } = self;
        [log_lower, log_upper, lower_rate, upper_rate, density_slope]
    }

    fn resize(&mut self, length: usize) {
        for field in self.fields() {
            field.resize(length, 0.0);
        }
    }

    /// Reads the points from the last field, and overwrites all five. `tails` also gets e to the `power`.
    #[inline(always)]
    fn map<S: Simd>(
        &mut self,
        simd: S,
        power: impl Fn(Lanes<S>) -> Lanes<S>,
        tails: impl Fn(S, Lanes<S>, Lanes<S>) -> [Lanes<S>; 5],
    ) {
        let length = self.density_slope.len();
        let fields = self.fields().map(|field| &mut field[..length]);
        // In one loop, the chain of each point's steps would be too long for the processor to overlap.
        for index in (0..length).step_by(Lanes::<S>::LEN) {
            store::<S>(exp(simd, power(load(simd, fields[4], index))), fields[3], index);
        }
        for index in (0..length).step_by(Lanes::<S>::LEN) {
            let values = tails(simd, load(simd, fields[4], index), load(simd, fields[3], index));
            for field in 0..5 {
                store::<S>(values[field], fields[field], index);
            }
        }
    }
}

/// The outputs are arguments of their own, so that the compiler knows that they overlap nothing.
#[inline(always)]
fn binomial_losses(
    tails: &Tails,
    [events, others]: [&[f64]; 2],
    loss: &mut [f64],
    first: &mut [f64],
    second: &mut [f64],
) {
    let count = events.len();
    let (log_lower, log_upper) = (&tails.log_lower[..count], &tails.log_upper[..count]);
    let (lower, upper, slope) =
        (&tails.lower_rate[..count], &tails.upper_rate[..count], &tails.density_slope[..count]);
    let (others, loss, first, second) =
        (&others[..count], &mut loss[..count], &mut first[..count], &mut second[..count]);
    for i in 0..count {
        let (of_events, of_others) = (events[i] * lower[i], others[i] * upper[i]);
        loss[i] = -events[i] * log_lower[i] - others[i] * log_upper[i];
        first[i] = of_others - of_events;
        second[i] = of_events * (lower[i] - slope[i]) + of_others * (upper[i] + slope[i]);
    }
}

/// F, 1 − F and the greater of them, given e^−|z|. None comes from a subtraction, which would give
/// 0 beyond about 37.
#[inline(always)]
pub(crate) fn logistic_pair<S: Simd>(
    simd: S,
    z: Lanes<S>,
    odds_against: Lanes<S>,
) -> (Lanes<S>, Lanes<S>, Lanes<S>) {
    let likely = splat(simd, 1.0) / (odds_against + 1.0);
    let (unlikely, positive) = (odds_against * likely, z.simd_ge(0.0));
    (positive.select(likely, unlikely), positive.select(unlikely, likely), likely)
}

#[inline(always)]
fn logistic<S: Simd>(simd: S, z: Lanes<S>, odds_against: Lanes<S>) -> [Lanes<S>; 5] {
    let (lower, upper, likely) = logistic_pair(simd, z, odds_against);
    let log_normalizer = log1p_given(simd, odds_against, likely);
    [z.min(0.0) - log_normalizer, (-z).min(0.0) - log_normalizer, upper, lower, upper - lower]
}

/// The cap keeps z² finite; a NaN passes through it.
#[inline(always)]
fn capped_size<S: Simd>(simd: S, z: Lanes<S>) -> Lanes<S> {
    z.abs().simd_gt(1e150).select(splat(simd, 1e150), z.abs())
}

#[inline(always)]
fn log_density<S: Simd>(simd: S, z: Lanes<S>) -> Lanes<S> {
    (capped_size(simd, z) * capped_size(simd, z)).mul_add(-0.5, -LOG_SQRT_TAU)
}

#[inline(always)]
fn normal<S: Simd>(simd: S, z: Lanes<S>, density: Lanes<S>) -> [Lanes<S>; 5] {
    let (size, log_density) = (capped_size(simd, z), log_density(simd, z));
    let ratio = mills_ratio(simd, size);
    let (one, far) = (splat(simd, 1.0), density * ratio);
    let per_near = one / (one - far);
    let (log_far, log_near) = (log_density + log(simd, ratio), log1p_given(simd, -far, per_near));
    let (far_rate, near_rate) = (one / ratio, density * per_near);
    let positive = z.simd_ge(0.0);
    [
        positive.select(log_near, log_far),
        positive.select(log_far, log_near),
        positive.select(near_rate, far_rate),
        positive.select(far_rate, near_rate),
        -size.copysign(z),
    ]
}

#[inline(always)]
fn minimum_extreme<S: Simd>(simd: S, z: Lanes<S>, hazard: Lanes<S>) -> [Lanes<S>; 5] {
    let one = splat(simd, 1.0);
    let upper = exp(simd, -hazard);
    // For a small hazard t, F/t − 1 comes from its series, as 1 − e⁻ᵗ would cancel.
    let mut shortfall = splat(simd, 0.0);
    for order in (2..=16).rev() {
        shortfall = (shortfall + 1.0) * hazard * (-1.0 / f64::from(order));
    }
    let small = hazard.simd_lt(0.5);
    let excess = small.select(shortfall, -upper);
    let reciprocal = one / (excess + 1.0);
    let log_lower = log1p_given(simd, excess, reciprocal) + small.select(z, splat(simd, 0.0));
    let lower_rate = upper * reciprocal * small.select(one, hazard);
    [log_lower, -hazard, lower_rate, hazard, one - hazard]
}
