//! The proximal Newton loop (Lee, Sun and Saunders, 2014).

use super::penalty::{Terms, duality_gap};
use crate::error::Result;
use crate::solver::{Convergence, Settings};

/// The loss on some of the parameters, with the others at zero.
pub(super) trait Restricted {
    /// Moves to `at`, and returns the loss.
    fn evaluate(&mut self, at: &[f64]) -> Result<f64>;
    /// The gradient at the last point, and Σ slope²/curvature over the rows.
    fn gradient(&mut self) -> Result<(Vec<f64>, f64)>;
    /// Minimizes a quadratic model at the last point, and returns the target and the decrease.
    fn propose(&mut self, request: &Request) -> Result<(Vec<f64>, f64)>;
}

/// What a step needs to know.
pub(super) struct Request<'a> {
    pub at: &'a [f64],
    pub gradient: &'a [f64],
    pub terms: &'a [Terms],
    /// The coordinates that are not zero, or that are pulled away from it.
    pub working: Vec<usize>,
    /// A decrease that is too small to look for.
    pub floor: f64,
    /// Whether the last step gained less than an up-to-date Hessian should have.
    pub slow: bool,
}

impl Request<'_> {
    pub fn of_working<T: Copy>(&self, all: &[T]) -> Vec<T> {
        self.working.iter().map(|&i| all[i]).collect()
    }
}

pub(super) struct Outcome {
    pub loss: f64,
    pub value: f64,
    pub convergence: Convergence,
}

/// The duality gap that goes with a tolerance. It is linear in the error of the coefficients,
/// where the true gap is quadratic.
pub(super) fn certified_gap(tolerance: f64) -> f64 {
    tolerance.sqrt().max(1e-8)
}

/// Moves `at` to the minimum. It stops once the Newton decrement is within the tolerance and the
/// duality gap proves that the decrement is not far too small.
pub(super) fn minimize(
    loss: &mut dyn Restricted,
    at: &mut Vec<f64>,
    terms: &[Terms],
    settings: &Settings,
) -> Result<Outcome> {
    let penalty =
        |at: &[f64]| terms.iter().zip(at).map(|(terms, &at)| terms.value(at)).sum::<f64>();
    let mut current = loss.evaluate(at)?;
    let mut convergence = Convergence { solver: "cd".into(), passes: 1, ..Convergence::default() };
    let (mut decreases, mut strictness) = ([f64::INFINITY; 2], 1.0);
    loop {
        let value = current + penalty(at);
        let (gradient, chi_square) = loss.gradient()?;
        convergence.gap =
            duality_gap((0..at.len()).map(|i| (terms[i], at[i], gradient[i])), chi_square) / value;
        // A step leaves a small share of what it gained.
        let settled = decreases[1] <= 10.0 * settings.tolerance * value;
        let stalled = decreases[1] <= 1e-16 * value && decreases[1] >= 0.25 * decreases[0];
        convergence.converged =
            stalled || (settled && convergence.gap <= certified_gap(settings.tolerance));
        if convergence.converged || convergence.iterations >= settings.max_iterations {
            return Ok(Outcome { loss: current, value, convergence });
        }
        strictness *= if settled { 0.1 } else { 1.0 };
        let working = (0..at.len())
            .filter(|&i| at[i] != 0.0 || terms[i].lasso == 0.0 || terms[i].pull(gradient[i]) > 1.0)
            .collect();
        let floor = (0.1 * strictness * settings.tolerance).max(1e-26) * value;
        let slow = decreases[1].is_finite()
            && decreases[1]
                > if decreases[0].is_finite() { 0.01 * decreases[0] } else { 1e-3 * value };
        let (target, decrease) =
            loss.propose(&Request { at, gradient: &gradient, terms, working, floor, slow })?;
        if decrease <= floor && convergence.gap <= certified_gap(settings.tolerance) {
            convergence.converged = true;
            return Ok(Outcome { loss: current, value, convergence });
        }
        decreases = [decreases[1], decrease];
        convergence.iterations += 1;

        let mut length = (4.0 * value / decrease).min(1.0);
        loop {
            let trial: Vec<f64> = if length == 1.0 {
                target.clone()
            } else {
                at.iter().zip(&target).map(|(from, to)| from + length * (to - from)).collect()
            };
            let trial_loss = loss.evaluate(&trial)?;
            convergence.passes += 1;
            if trial_loss + penalty(&trial) <= value - 1e-3 * length * decrease + 1e-13 * value
                || length < 1e-12
            {
                (*at, current) = (trial, trial_loss);
                break;
            }
            length *= 0.4;
        }
    }
}
