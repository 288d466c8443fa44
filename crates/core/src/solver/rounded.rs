//! A descent that takes most of its steps on a rounded copy of the design. Convergence is always judged
//! on the design itself.

use oddsfit_kernels::{add_scaled, dot};

use super::descent::Descent;
use super::{Settings, Solution, Solver};
use crate::error::{Error, Result};
use crate::objective::penalized_likelihood::PenalizedLikelihood;
use crate::objective::{Objective, ParameterBlock, Point};
use crate::preconditioner::options::HessianKind;

/// The gap at which the copy's own optimum is no nearer to the true one, and that at which `f32`
/// products get no further. Rough figures that bear only on speed.
const COPY_TOLERANCE: f64 = 1e-5;
const LEAST_TOLERANCE: f64 = 1e-12;

/// The last stage is too short to learn how slowly the steps converge, so the one before goes further.
const TOLERANCE_SHARE: f64 = 0.3;

/// The objective on the copy, plus the linear term that gives it the true gradient at some point near
/// the optimum. Its error then shrinks with the distance from that point.
struct Corrected<'a> {
    rounded: &'a PenalizedLikelihood<'a>,
    origin: Vec<f64>,
    slope: Vec<f64>,
}

impl Objective for Corrected<'_> {
    fn blocks(&self) -> Vec<ParameterBlock> {
        self.rounded.blocks()
    }

    fn start(&self) -> Vec<f64> {
        self.origin.clone()
    }

    fn evaluate(&self, params: Vec<f64>, hessian_kind: HessianKind) -> Result<Point> {
        let mut point = self.rounded.evaluate(params, hessian_kind)?;
        point.value += dot(&self.slope, &point.params) - dot(&self.slope, &self.origin);
        add_scaled(&mut point.gradient, 1.0, &self.slope);
        Ok(point)
    }

    fn gap_bound(&self, point: &Point) -> f64 {
        self.rounded.gap_bound(point)
    }

    fn noise(&self) -> f64 {
        self.rounded.noise()
    }

    /// That is checked later, on the design itself.
    fn is_stationary(&self, _: &Point, _: f64) -> Result<bool> {
        Ok(true)
    }
}

/// The minimum of `objective` from `start`, or `None` if its design does not suit a rounded copy or
/// this way does not get there.
pub(crate) fn by_rounded_copy(
    objective: &PenalizedLikelihood,
    start: &[f64],
    settings: &Settings,
) -> Result<Option<Solution>> {
    if settings.solver == Solver::Newton {
        return Ok(None);
    }
    let Some(likelihood) = objective.likelihood.quantized()? else { return Ok(None) };
    let rounded = &PenalizedLikelihood { likelihood, ..objective.clone() };
    let to = |tolerance: f64, earlier: usize| Settings {
        tolerance: settings.tolerance.max(tolerance),
        max_iterations: settings.max_iterations.saturating_sub(earlier),
        ..*settings
    };
    // Hessians are scheduled as for the design itself, so that a hard fit takes no more steps.
    let mut descent = Descent::new(objective, &to(COPY_TOLERANCE, 0));
    descent.objective = rounded;
    let mut near = match descent.begin(start.to_vec()).and_then(|point| descent.run(point, None)) {
        // Some value is beyond the range of `f32`.
        Err(Error::Overflow) => return Ok(None),
        other => other?,
    };
    let origin = near.point.params.clone();
    let mut slope = objective.evaluate(origin.clone(), HessianKind::None)?.gradient;
    add_scaled(&mut slope, -1.0, &near.point.gradient);
    near.convergence.passes += 1;
    let corrected = Corrected { rounded, origin, slope };
    descent.settings = to(LEAST_TOLERANCE, near.convergence.iterations);
    descent.settings.tolerance *= TOLERANCE_SHARE;
    let nearer = descent.go_on_to(&corrected, near)?;
    descent.settings = to(0.0, nearer.convergence.iterations);
    Ok(Some(descent.go_on_to(objective, nearer)?).filter(|found| found.convergence.converged))
}
