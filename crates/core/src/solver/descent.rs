//! The descent that every smooth fit uses.
//!
//! Newton's method and preconditioned L-BFGS are one loop. They differ in when the Hessian is
//! computed afresh, which [`HessianSchedule`] decides; in between, secant pairs correct it.

use std::sync::Arc;

use oddsfit_kernels::dot;

use super::constraints::Constraints;
use super::hessian_schedule::HessianSchedule;
use super::lbfgs::Lbfgs;
use super::progress::Progress;
use super::{Convergence, Settings, Solution, line_search};
use crate::error::{Error, Result};
use crate::objective::{Objective, Point};
use crate::preconditioner::Preconditioner;
use crate::preconditioner::options::HessianKind;

/// Quasi-Newton steps count as one iteration in this many, so that a limit means about the same
/// work and accuracy whichever kind of step is taken. A rough figure.
const STEPS_PER_ITERATION: usize = 25;

/// A fit to a looser tolerance than this is only a warm start, so its optimality is not checked. It
/// lies just below the warm start's own tolerance.
const ROUGH_TOLERANCE: f64 = 1e-5;

/// The greatest optimality gap that is put down to rounding, once steps have stopped gaining: about
/// √ε.
const STALLED_GAP: f64 = 1e-8;

/// A failed line search counts as convergence below this relative decrement, which is a tenth of
/// the rounding error allowed for in the loss.
const FAILED_SEARCH_GAP: f64 = 1e-11;

/// Safety factors on a quasi-Newton estimate of the gap: under a well-conditioned matrix, under any
/// other preconditioner, and the most that a proven bound may add. Rough figures; larger ones cost
/// more steps.
const GAP_MARGIN: f64 = 3.0;
const ROUGH_GAP_MARGIN: f64 = 10.0;
const MOST_GAP_MARGIN: f64 = 1e3;

/// A minimization in progress. It keeps what it has learned of the Hessian between runs.
pub(crate) struct Descent<'a> {
    /// It may be replaced by one that has nearly the same Hessian.
    pub objective: &'a dyn Objective,
    pub settings: Settings,
    /// Linear functions of the parameters that keep their starting values.
    pub fixed: &'a [Vec<f64>],
    schedule: HessianSchedule,
    lbfgs: Lbfgs,
    passes: usize,
}

impl<'a> Descent<'a> {
    pub fn new(objective: &'a dyn Objective, settings: &Settings) -> Self {
        let schedule = HessianSchedule::new(objective.hessian_options(), settings.solver);
        let lbfgs = Lbfgs::new(objective.dimension(), objective.pass_cost());
        Self { objective, settings: *settings, fixed: &[], schedule, lbfgs, passes: 0 }
    }

    /// Evaluates a starting point, with the kind of Hessian that the schedule begins with.
    pub fn begin(&mut self, start: Vec<f64>) -> Result<Point> {
        self.evaluate_finite(start, self.schedule.hessian_kind())
    }

    /// Goes on from the `solution` of a like objective to the optimum of this `objective`, with what
    /// has been learned of the Hessian.
    pub fn go_on_to(
        &mut self,
        objective: &'a dyn Objective,
        solution: Solution,
    ) -> Result<Solution> {
        self.objective = objective;
        let point = self.evaluate_finite(solution.point.params, HessianKind::None)?;
        let mut found = self.run(point, Some(solution.preconditioner))?;
        found.convergence.follow(&solution.convergence);
        Ok(found)
    }

    /// Evaluates a point at which the objective should be finite.
    pub fn evaluate_finite(
        &mut self,
        params: Vec<f64>,
        hessian_kind: HessianKind,
    ) -> Result<Point> {
        self.passes += 1;
        let point = self.objective.evaluate(params, hessian_kind)?;
        if !point.is_finite() {
            return Err(self.objective.explain_non_finite());
        }
        let usable = point
            .preconditioner
            .as_ref()
            .is_some_and(|preconditioner| !preconditioner.is_ill_conditioned());
        if hessian_kind != HessianKind::None
            && !usable
            && self.schedule.upgrade_for_precision(hessian_kind)
        {
            return self.begin(point.params);
        }
        Ok(point)
    }

    /// Descends from `point`, with `inherited` as the preconditioner unless the point has its own.
    pub fn run(
        &mut self,
        mut point: Point,
        inherited: Option<Arc<Preconditioner>>,
    ) -> Result<Solution> {
        let mut preconditioner =
            point.preconditioner.clone().or(inherited).ok_or(Error::Overflow)?;
        self.schedule.restart(&preconditioner);
        self.lbfgs.mark_discontinuity();
        let (mut iterations, mut reused, mut took_newton, mut took_lbfgs) = (0, 0, false, false);
        let mut progress = Progress::from(&point);
        loop {
            let tracks_hessian = matches!(point.preconditioner.as_deref(), Some(Preconditioner::Kronecker(own)) if own.estimates_hessian());
            if point.exact || tracks_hessian {
                self.lbfgs.clear();
            }
            let constraints = Constraints::new(self.fixed, &preconditioner);
            let mut step = self.lbfgs.step(&point.gradient, |gradient| constraints.solve(gradient));
            // Under a nearly singular preconditioner the step is a difference of huge ones, and
            // rounding breaks the constraints.
            constraints.zero(&mut step);
            let decrement = (-0.5 * dot(&step, &point.gradient)).abs();
            let magnitude = point.magnitude().max(f64::MIN_POSITIVE);
            self.schedule.record(decrement / magnitude);
            let gap = self.gap(&point, &preconditioner, decrement) / magnitude;
            let mut converged = gap <= self.settings.tolerance
                || self.schedule.at_rounding_level(point.exact, self.objective.noise());
            progress.record(&point, self.objective.noise(), self.schedule.never_reuses());
            let failed_check = converged
                && !progress.has_ended()
                && !self.is_optimal(&point, &preconditioner, &step)?;
            converged =
                (converged && !failed_check) || (progress.has_ended() && gap <= STALLED_GAP);
            if failed_check || progress.is_slow() {
                self.schedule.stop_reusing();
            }
            // The caller goes on in full precision.
            let needs_double_precision = failed_check && self.objective.is_single_precision();

            if point.preconditioner.is_some() || reused % STEPS_PER_ITERATION == 0 {
                reused = 0;
            }
            let next = if converged
                || needs_double_precision
                || (reused == 0 && iterations >= self.settings.max_iterations)
            {
                None
            } else {
                let hessian_kind =
                    self.schedule.next(self.settings.tolerance * (decrement / magnitude / gap));
                let (objective, passes) = (self.objective, &mut self.passes);
                let mut found =
                    line_search::search(objective, &point, &step, hessian_kind, passes)?;
                if let Some(short) = found.take_if(|_| self.schedule.never_reuses()) {
                    found = Some(line_search::extend(objective, &point, short, passes)?);
                }
                if found.is_none() && !point.exact && self.schedule.upgrade_after_failure() {
                    self.lbfgs.clear();
                    point = self.begin(point.params)?;
                    preconditioner = point.preconditioner.clone().unwrap_or(preconditioner);
                    continue;
                }
                // No step helps, so a small gap is rounding.
                converged = found.is_none() && decrement <= FAILED_SEARCH_GAP * magnitude;
                found.map(|found| (found, hessian_kind))
            };
            let Some((mut next, hessian_kind)) = next else {
                let solver = match (took_newton, took_lbfgs) {
                    (true, true) => "newton+lbfgs",
                    (true, false) => "newton",
                    (false, _) => "lbfgs",
                }
                .into();
                let convergence = Convergence {
                    solver,
                    passes: std::mem::take(&mut self.passes),
                    iterations,
                    gap,
                    converged,
                };
                return Ok(Solution { point, preconditioner, step, decrement, convergence });
            };
            iterations += usize::from(reused == 0);
            reused += 1;
            took_newton |= point.exact;
            took_lbfgs |= !point.exact;
            let usable = next
                .preconditioner
                .as_ref()
                .is_some_and(|preconditioner| !preconditioner.is_ill_conditioned());
            if hessian_kind != HessianKind::None
                && !usable
                && (self.schedule.upgrade_for_precision(hessian_kind)
                    || next.preconditioner.is_none())
            {
                next = self.begin(next.params)?;
            }
            self.lbfgs.push(&point, &next);
            preconditioner = next.preconditioner.clone().unwrap_or(preconditioner);
            point = next;
        }
    }

    /// Whether a `point` that seems to be the optimum passes a check that does not rest on the
    /// solver's estimates.
    fn is_optimal(
        &self,
        point: &Point,
        preconditioner: &Preconditioner,
        step: &[f64],
    ) -> Result<bool> {
        if self.settings.tolerance > ROUGH_TOLERANCE {
            Ok(true)
        } else if point.exact && !preconditioner.is_ill_conditioned() {
            self.objective.is_short(point, step)
        } else {
            Ok(!self.fixed.is_empty()
                || self.objective.is_stationary(point, self.settings.tolerance)?)
        }
    }

    /// The optimality gap, which Newton's decrement estimates directly. A quasi-Newton decrement is
    /// only the next step's gain, and a rough preconditioner can miss flat directions altogether.
    fn gap(&self, point: &Point, preconditioner: &Preconditioner, decrement: f64) -> f64 {
        if point.exact && !preconditioner.is_ill_conditioned() {
            return decrement;
        }
        let estimate = decrement / (1.0 - self.schedule.rate());
        match preconditioner {
            Preconditioner::Full(_) | Preconditioner::Kronecker(_)
                if !preconditioner.is_ill_conditioned() =>
            {
                GAP_MARGIN * estimate
            }
            // The bound costs a loop over the parameters, so it waits until it could end the fit.
            _ if estimate > self.settings.tolerance * point.magnitude() => {
                ROUGH_GAP_MARGIN * estimate
            }
            _ => self.objective.gap_bound(point).clamp(estimate, MOST_GAP_MARGIN * estimate),
        }
    }
}
