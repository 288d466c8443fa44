//! Minimizers of smooth objectives, with their settings and what they report.

pub(crate) mod constraints;
pub(crate) mod descent;
mod first_order;
mod hessian_schedule;
mod lbfgs;
pub(crate) mod line_search;
pub(crate) mod modified_newton;
pub(crate) mod multistart;
pub(crate) mod progress;
pub(crate) mod rounded;
pub(crate) mod warm_start;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::descent::Descent;
use crate::error::Result;
use crate::objective::Point;
use crate::objective::penalized_likelihood::{PenalizedLikelihood, Regularizer};
use crate::preconditioner::Preconditioner;

/// The default tolerance. The gap is quadratic in the coefficients' error, so this asks for about
/// 11 digits.
const FULL_PRECISION: f64 = 1e-22;

/// The default limit, a round figure far above what Newton's method needs.
const MOST_ITERATIONS: usize = 500;

/// How the optimum is found. All aim at the same one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Solver {
    /// Whatever suits the shape of the data.
    #[default]
    Auto,
    /// Damped Newton steps, also known as IRLS.
    Newton,
    /// Preconditioned L-BFGS.
    Lbfgs,
    /// Proximal Newton steps by coordinate descent, for penalized fits.
    Cd,
    /// Gradient descent, which may stop short of the optimum.
    Gd,
    /// Averaged mini-batch stochastic gradient descent, which may too.
    Sgd,
}

impl Solver {
    /// Whether it steps by the gradient alone.
    pub fn is_first_order(self) -> bool {
        matches!(self, Self::Gd | Self::Sgd)
    }
}

/// When to stop, and how to get there.
#[derive(Clone, Copy)]
pub struct Settings {
    /// The kind of step.
    pub solver: Solver,
    /// The optimality gap, relative to the objective, that is close enough.
    pub tolerance: f64,
    /// The most iterations.
    pub max_iterations: usize,
    /// Seeds the choice of rows for the warm start and for stochastic solvers.
    pub seed: u64,
}

impl Default for Settings {
    /// Full precision.
    fn default() -> Self {
        Self {
            solver: Solver::Auto,
            tolerance: FULL_PRECISION,
            max_iterations: MOST_ITERATIONS,
            seed: 0,
        }
    }
}

/// How a fit ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Convergence {
    /// The kind of step taken: `newton`, `lbfgs`, `newton+lbfgs`, `cd`, `dual`, `gd` or `sgd`.
    pub solver: String,
    /// Passes over all rows.
    pub passes: usize,
    /// Newton steps, each with the quasi-Newton steps that reused its Hessian.
    pub iterations: usize,
    /// The optimality gap: the distance left to the optimum's value, relative to the objective.
    pub gap: f64,
    /// Whether the gap is within the tolerance, or as small as rounding allows.
    pub converged: bool,
}

impl Convergence {
    /// Counts the work of an earlier stage of the same fit.
    pub(crate) fn follow(&mut self, earlier: &Self) {
        if self.iterations == 0 {
            self.solver.clone_from(&earlier.solver);
        } else if earlier.iterations > 0 && earlier.solver != self.solver {
            self.solver = "newton+lbfgs".into();
        }
        self.passes += earlier.passes;
        self.iterations += earlier.iterations;
    }
}

pub(crate) struct Solution {
    pub point: Point,
    /// The latest preconditioner, which may be from an earlier point.
    pub preconditioner: Arc<Preconditioner>,
    /// The step that would come next, and the decrease that it promises.
    pub step: Vec<f64>,
    pub decrement: f64,
    pub convergence: Convergence,
}

/// Minimizes `objective` from `start`.
pub(crate) fn minimize(
    objective: &PenalizedLikelihood,
    start: Vec<f64>,
    settings: &Settings,
) -> Result<Solution> {
    if settings.solver.is_first_order()
        && matches!(objective.regularizer, Regularizer::None | Regularizer::Ridge(_))
    {
        return first_order::minimize(objective, start, settings);
    }
    let mut descent = Descent::new(objective, settings);
    let point = descent.begin(start)?;
    descent.run(point, None)
}

#[cfg(test)]
mod tests;
