//! Profile-likelihood intervals of a mixed model's coefficients and deviations.
//!
//! A quadratic penalty draws the quantity towards a target. Wherever it ends, the other parameters
//! are then optimal for it, so each refit is a point of the profile.

use faer::Mat;
use oddsfit_kernels::{add_scaled, dot};

use super::MixedFit;
use crate::distributions::Reference;
use crate::error::{Error, Result};
use crate::linalg::product;
use crate::solver::modified_newton::{Evaluation, Iterate};

/// The penalty's curvature, over the quantity's own: for a point of the profile, and to hold a
/// deviation at zero.
const STIFFNESS: f64 = 100.0;
const STIFFNESS_AT_ZERO: f64 = 1e7;
/// The Newton decrement of a refit, and how near its likelihood root must come to the critical value.
const DECREMENT: f64 = 1e-8;
const ROOT_TOLERANCE: f64 = 1e-3;
/// A round figure, far above what the secant method needs.
const MOST_REFITS: usize = 60;

/// A linear function of the parameters, or the length of several.
struct Quantity {
    functions: Mat<f64>,
    is_length: bool,
}

impl Quantity {
    /// Its value and its gradient. At a length of zero, that is its slope along its first function.
    fn at(&self, params: &[f64]) -> (f64, Vec<f64>) {
        let mut values = product(&self.functions, params);
        let value = if self.is_length { dot(&values, &values).sqrt() } else { values[0] };
        if self.is_length && value > 0.0 {
            values.iter_mut().for_each(|own| *own /= value);
        } else {
            values[0] = 1.0;
        }
        (value, product(&self.functions.transpose().to_owned(), &values))
    }

    /// ½ `stiffness` (value − `target`)².
    fn penalty(&self, params: &[f64], target: f64, stiffness: f64) -> Evaluation {
        let ((value, slope), size) = (self.at(params), params.len());
        let bend = match self.is_length {
            true if target == 0.0 => 1.0,
            true if value > 0.0 => 1.0 - target / value,
            _ => 0.0,
        };
        let gram = self.functions.transpose() * &self.functions;
        Evaluation {
            loss: 0.5 * stiffness * (value - target).powi(2),
            gradient: slope.iter().map(|own| stiffness * (value - target) * own).collect(),
            hessian: Some(Mat::from_fn(size, size, |i, j| {
                stiffness * (bend * gram[(i, j)] + (1.0 - bend) * slope[i] * slope[j])
            })),
        }
    }
}

impl MixedFit {
    /// The profile interval of a linear `function` of the design's parameters.
    pub fn profile_interval(&self, function: &[f64], level: f64) -> Result<[f64; 2]> {
        let data = &self.model.data;
        let inner = product(&data.outward.transpose().to_owned(), function);
        let functions =
            Mat::from_fn(1, data.dimension(), |_, index| *inner.get(index).unwrap_or(&0.0));
        self.interval(&Quantity { functions, is_length: false }, level)
    }

    /// The profile interval of the standard deviation of an `effect`, counted over all groupings.
    pub fn profile_deviation(&self, effect: usize, level: f64) -> Result<[f64; 2]> {
        let data = &self.model.data;
        let mut functions = Mat::zeros(data.effects, data.dimension());
        for (index, &(row, unit)) in (data.fixed..).zip(&data.entries) {
            // The effect's own column of L comes first.
            functions[((unit + data.effects - effect) % data.effects, index)] =
                data.unwhitening[(effect, row)];
        }
        self.interval(&Quantity { functions, is_length: true }, level)
    }

    fn interval(&self, quantity: &Quantity, level: f64) -> Result<[f64; 2]> {
        let critical = Reference { level, df: None }.critical();
        Ok([self.bound(quantity, -1.0, critical)?, self.bound(quantity, 1.0, critical)?])
    }

    /// Where the profile's likelihood root reaches `critical`, on the side of this `sign`.
    fn bound(&self, quantity: &Quantity, sign: f64, critical: f64) -> Result<f64> {
        let (estimate, slope) = quantity.at(&self.params);
        let mut direction = product(&self.inverse, &slope);
        // A flat likelihood has no standard error to scale steps by, but whitened units do.
        let variance = dot(&slope, &direction);
        let error = variance.min(dot(&slope, &slope)).sqrt();
        direction.iter_mut().for_each(|own| *own /= variance);
        if quantity.is_length && estimate == 0.0 && sign < 0.0 {
            return Ok(0.0);
        }
        let (mut params, mut hessian) = (self.params.clone(), self.hessian.clone());
        // Each is a target, the value that its refit reached, and the likelihood root there.
        let (mut inside, mut outside, mut last) =
            ([estimate, estimate, 0.0], None::<[f64; 3]>, [estimate, estimate, 0.0]);
        let mut target = estimate + sign * critical * error;
        for _ in 0..MOST_REFITS {
            let is_zero = quantity.is_length && target <= 0.0;
            target = if is_zero { 0.0 } else { target };
            let mut start = params.clone();
            add_scaled(&mut start, target - last[0], &direction);
            let start =
                if self.model.data.gaps().all(|gap| start[gap] > 0.0) { start } else { params };
            let stiffness = if is_zero { STIFFNESS_AT_ZERO } else { STIFFNESS } / (error * error);
            let mut refit = Iterate::new(&self.model, start, Some(&hessian))?;
            let step = match refit.descend(
                &self.model,
                Some(&|params| quantity.penalty(params, target, stiffness)),
                DECREMENT,
                false,
            ) {
                Err(Error::InfiniteVariance) => return Ok(sign * f64::INFINITY),
                other => other?,
            };
            add_scaled(&mut refit.params, 1.0, &step);
            let loss = refit.found.loss + dot(&step, &refit.found.gradient);
            let found =
                [target, quantity.at(&refit.params).0, (2.0 * (loss - self.loss)).max(0.0).sqrt()];
            (params, hessian) = (refit.params, refit.hessian);
            let secant = |at: usize| {
                found[at] + (critical - found[2]) * (found[at] - last[at]) / (found[2] - last[2])
            };
            if is_zero && found[2] <= critical {
                return Ok(0.0);
            } else if (found[2] - critical).abs() < ROOT_TOLERANCE {
                return Ok(secant(1));
            }
            *(if found[2] < critical { &mut inside } else { outside.insert(found) }) = found;
            // The next target stays within the bracket, or at most doubles the distance to find one.
            let end = outside.map_or(2.0 * inside[0] - estimate, |outside| outside[0]);
            let is_within = sign * (secant(0) - inside[0]) > 0.0 && sign * (end - secant(0)) > 0.0;
            target = if is_within {
                secant(0)
            } else if outside.is_some() {
                0.5 * (inside[0] + end)
            } else {
                end
            };
            last = found;
        }
        Err(Error::NotConverged { what: "a profile interval" })
    }
}
