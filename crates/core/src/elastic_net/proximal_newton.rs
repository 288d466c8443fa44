//! The proximal Newton loop (Lee, Sun and Saunders, 2014).

use super::penalty::{CoefficientPenalty, duality_gap};
use crate::error::Result;
use crate::solver::line_search::{DOUBLINGS, WALL, approach_wall};
use crate::solver::progress::FRUITLESS_STEPS;
use crate::solver::{Convergence, Settings};

/// The duality gap that is accepted once rounding has stopped a fit: ten times
/// [`LEAST_CERTIFIED_GAP`].
const STALLED_GAP: f64 = 1e-7;
/// The relative error that rounding may leave in the objective: some hundreds of epsilons.
const NOISE: f64 = 1e-13;

/// The least duality gap that is asked for: about √ε, which goes with a true gap in the last digit.
const LEAST_CERTIFIED_GAP: f64 = 1e-8;

/// A fit has settled once the last step gained at most this many tolerances, since a step leaves
/// well under a tenth of its gain.
pub(super) const SETTLED_DECREASE: f64 = 10.0;

/// Rounding has stopped a fit whose relative decrease is in the last digit and is still
/// `STALL_RATIO` of the one before, or whose decrease is within `ENDED_DECREASE` after many steps
/// without a gain. Rough figures.
const STALLED_DECREASE: f64 = 1e-16;
const STALL_RATIO: f64 = 0.25;
const ENDED_DECREASE: f64 = 100.0 * NOISE;

/// The inner problem is solved to this share of the tolerance, tightened by `TIGHTENING` whenever a
/// fit settles without proof, down to a decrease of [`NOISE`] squared. Rough figures that bear only
/// on speed.
const INNER_TOLERANCE_SHARE: f64 = 0.1;
const TIGHTENING: f64 = 0.1;
const LEAST_DECREASE: f64 = 1e-26;

/// The Hessian is recomputed after a decrease above this share of the one before or, at first, of
/// the objective. Rough figures that bear only on speed.
const EXPECTED_RATE: f64 = 0.01;
const EXPECTED_FIRST_DECREASE: f64 = 1e-3;

/// Steps are extended when the relative decrease is this small and falls by a ratio near 1/e. Rough
/// figures.
const OUTLIER_DECREASE: f64 = 1e-5;
const OUTLIER_RATES: std::ops::Range<f64> = 0.2..0.6;

/// The loss is not negative, so a step that predicts a fall of more than this many times the
/// objective is cut.
const MOST_PREDICTED_FALL: f64 = 4.0;

/// Armijo's constant. Any small value will do.
const SUFFICIENT_DECREASE: f64 = 1e-3;

/// The search gives up well before the length underflows.
const LEAST_LENGTH: f64 = 1e-200;

/// The backtracking factors: near the conventional half, and far smaller beyond a wall. Rough
/// figures.
const SHRINK: f64 = 0.4;
const WALL_SHRINK: f64 = 0.03;

/// Two values along a line that differ by less than this share, a few epsilons, are tied.
const TIED_VALUE: f64 = 0.01 * NOISE;

/// The loss on some of the parameters, with the others at zero.
pub(super) trait RestrictedLoss {
    /// Moves to `params`, and returns the loss.
    fn evaluate(&mut self, params: &[f64]) -> Result<f64>;
    /// The gradient at the last point, and Σ gradient²/working weight over the rows.
    fn gradient(&mut self) -> Result<(Vec<f64>, f64)>;
    /// Minimizes a quadratic model at the last point, and returns the target and the decrease.
    fn propose(&mut self, request: &StepRequest) -> Result<(Vec<f64>, f64)>;
}

/// What a step needs to know.
pub(super) struct StepRequest<'a> {
    pub params: &'a [f64],
    pub gradient: &'a [f64],
    pub penalties: &'a [CoefficientPenalty],
    /// The coordinates that are not zero, or that violate their KKT condition.
    pub working: Vec<usize>,
    /// A decrease that is too small to look for.
    pub floor: f64,
    /// Whether the last step gained less than an up-to-date Hessian should have.
    pub slow: bool,
    /// The last step's decrease relative to the objective, which is infinite before the first.
    pub last_decrease: f64,
    /// The steps that were taken before.
    pub iterations: usize,
}

impl StepRequest<'_> {
    pub fn of_working<T: Copy>(&self, all: &[T]) -> Vec<T> {
        self.working.iter().map(|&i| all[i]).collect()
    }
}

pub(super) struct Optimum {
    pub loss: f64,
    pub value: f64,
    pub convergence: Convergence,
}

/// The duality gap that goes with a tolerance. It is linear in the error of the coefficients,
/// where the true gap is quadratic.
pub(super) fn certified_gap(tolerance: f64) -> f64 {
    tolerance.sqrt().max(LEAST_CERTIFIED_GAP)
}

/// Moves `params` to the minimum. It stops once the Newton decrement is within the tolerance and the
/// duality gap proves that the decrement is not far too small.
pub(super) fn proximal_newton(
    loss: &mut dyn RestrictedLoss,
    params: &mut Vec<f64>,
    penalties: &[CoefficientPenalty],
    settings: &Settings,
) -> Result<Optimum> {
    let mut current = loss.evaluate(params)?;
    let mut convergence = Convergence { solver: "cd".into(), passes: 1, ..Convergence::default() };
    let (mut decreases, mut strictness) = ([f64::INFINITY; 2], 1.0);
    let (mut best, mut fruitless, mut length) = (f64::INFINITY, 0, 1.0);
    loop {
        let value = current + penalty(penalties, params);
        let (gradient, chi_square) = loss.gradient()?;
        convergence.gap = duality_gap(
            (0..params.len()).map(|i| (penalties[i], params[i], gradient[i])),
            chi_square,
        ) / value;
        // A step leaves a small share of what it gained.
        let settled = decreases[1] <= SETTLED_DECREASE * settings.tolerance * value;
        let stalled =
            decreases[1] <= STALLED_DECREASE * value && decreases[1] >= STALL_RATIO * decreases[0];
        (best, fruitless) =
            if value < best - NOISE * value { (value, 0) } else { (best, fruitless + 1) };
        // Under a very weak penalty, rounding in the gradient alone keeps the duality gap open.
        let has_ended = fruitless >= FRUITLESS_STEPS;
        convergence.converged = ((stalled || has_ended) && convergence.gap <= STALLED_GAP)
            || (has_ended && decreases[1] <= ENDED_DECREASE * value)
            || (settled && convergence.gap <= certified_gap(settings.tolerance));
        if convergence.converged || convergence.iterations >= settings.max_iterations {
            return Ok(Optimum { loss: current, value, convergence });
        }
        strictness *= if settled { TIGHTENING } else { 1.0 };
        let working = (0..params.len())
            .filter(|&i| {
                params[i] != 0.0
                    || penalties[i].lasso == 0.0
                    || penalties[i].kkt_ratio(gradient[i]) > 1.0
            })
            .collect();
        let floor =
            (INNER_TOLERANCE_SHARE * strictness * settings.tolerance).max(LEAST_DECREASE) * value;
        let expected = if decreases[0].is_finite() {
            EXPECTED_RATE * decreases[0]
        } else {
            EXPECTED_FIRST_DECREASE * value
        };
        let slow = length != 1.0 || (decreases[1].is_finite() && decreases[1] > expected);
        let (target, decrease) = loss.propose(&StepRequest {
            params,
            gradient: &gradient,
            penalties,
            working,
            floor,
            slow,
            last_decrease: decreases[1] / value,
            iterations: convergence.iterations,
        })?;
        if decrease <= floor && convergence.gap <= certified_gap(settings.tolerance) {
            convergence.converged = true;
            return Ok(Optimum { loss: current, value, convergence });
        }
        // An outlier's η grows by about 1 a step, which cuts the decrease by a factor of e.
        let follows_outlier = decrease < OUTLIER_DECREASE * value
            && OUTLIER_RATES.contains(&(decrease / decreases[1]));
        decreases = [decreases[1], decrease];
        convergence.iterations += 1;

        let mut line = Line {
            loss,
            penalties,
            from: params,
            target: &target,
            passes: &mut convergence.passes,
            last: None,
        };
        length = line.search(value, decrease, follows_outlier)?;
        (*params, current) = line.finish_at(length)?;
    }
}

pub(super) fn penalty(penalties: &[CoefficientPenalty], params: &[f64]) -> f64 {
    penalties.iter().zip(params).map(|(penalty, &coefficient)| penalty.value(coefficient)).sum()
}

/// The points on the way to a step's target, and beyond it.
struct Line<'a> {
    loss: &'a mut dyn RestrictedLoss,
    penalties: &'a [CoefficientPenalty],
    from: &'a [f64],
    target: &'a [f64],
    passes: &'a mut usize,
    /// The last length that was tried, with its point and its loss.
    last: Option<(f64, Vec<f64>, f64)>,
}

impl Line<'_> {
    fn value(&mut self, length: f64) -> Result<f64> {
        let coefficient_at =
            |((&from, &to), own_penalty): ((&f64, &f64), &CoefficientPenalty)| match length {
                0.0 => from,
                1.0 => to,
                _ if length > 1.0 && to == 0.0 => to,
                _ => own_penalty.clamp(from + length * (to - from)),
            };
        let params = Vec::from_iter(
            self.from.iter().zip(self.target).zip(self.penalties).map(coefficient_at),
        );
        *self.passes += 1;
        let loss = self.loss.evaluate(&params)?;
        Ok(loss + penalty(self.penalties, &self.last.insert((length, params, loss)).1))
    }

    /// A length at which the objective is no worse than its `value` at the start, for a step that
    /// promises a `decrease`.
    fn search(&mut self, value: f64, decrease: f64, follows_outlier: bool) -> Result<f64> {
        let (mut length, mut wall) = ((MOST_PREDICTED_FALL * value / decrease).min(1.0), None);
        let mut best = self.value(length)?;
        while best.is_nan()
            || best > value - SUFFICIENT_DECREASE * length * decrease + NOISE * value
        {
            if length < LEAST_LENGTH {
                return Ok(0.0);
            }
            wall = (best.is_nan() || best - value > WALL * length * decrease).then_some(length);
            length *= if wall.is_some() { WALL_SHRINK } else { SHRINK };
            best = self.value(length)?;
        }
        if let Some(wall) = wall {
            approach_wall([length, wall], |middle| {
                let found = self.value(middle)?;
                let is_before = found <= best + TIED_VALUE * value;
                if is_before {
                    (length, best) = (middle, found.min(best));
                }
                Ok(Some(is_before))
            })?;
        } else if follows_outlier && length == 1.0 {
            for _ in 0..DOUBLINGS {
                let found = self.value(2.0 * length)?;
                if found.is_nan() || found > best + TIED_VALUE * value {
                    break;
                }
                (length, best) = (2.0 * length, found);
            }
        }
        Ok(length)
    }

    /// Leaves the loss at `length`, and returns the point and the loss there.
    fn finish_at(mut self, length: f64) -> Result<(Vec<f64>, f64)> {
        if self.last.as_ref().is_none_or(|last| last.0 != length) {
            self.value(length)?;
        }
        Ok(self.last.map(|(_, params, loss)| (params, loss)).expect("a length was just tried"))
    }
}
