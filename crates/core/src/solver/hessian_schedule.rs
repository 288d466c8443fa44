//! When to compute a fresh Hessian, and of which kind.
//!
//! A better approximation is computed once the passes made without it have cost about as much, and
//! only if the present rate of convergence predicts enough further passes to repay it. So a wrong
//! first guess about the data costs a small factor at most.
//!
//! Costs are in gradient passes. Unless it says otherwise, each constant is a rough figure that
//! bears only on speed.

use super::Solver;
use crate::preconditioner::Preconditioner;
use crate::preconditioner::options::{CostedHessian, HessianKind};

/// A Hessian that costs no more than this many passes is taken from the start.
const CHEAP: f64 = 3.0;
/// A costlier approximation than this waits until the diagonal has proved slow.
const AFFORDABLE: f64 = 40.0;

/// An approximation that costs less than this is recomputed after every step whose relative
/// decrement is above both `LONG_STEP` and `FAR_FROM_TARGET` times the target.
const NEARLY_FREE: f64 = 0.7;
const LONG_STEP: f64 = 1e-4;
const FAR_FROM_TARGET: f64 = 1e3;
/// The diagonal is recomputed once the relative decrements since the last time add up to this.
const OUTDATING_DESCENT: f64 = 0.2;

/// The most that an exact Hessian may cost once every step needs one.
const BEARABLE: f64 = 10.0 * AFFORDABLE;

/// The rate of convergence is a geometric mean over this many steps, kept within limits that leave
/// its logarithm and 1/(1 − rate) finite.
const RATE_WINDOW: usize = 4;
const FIRST_RATE: f64 = 0.5;
const FASTEST_RATE: f64 = 1e-9;
const SLOWEST_RATE: f64 = 0.98;

/// Quasi-Newton decrements do not fall steadily, so a stall is judged over this many steps plus a
/// quarter of all so far. They have stalled if the least is still `STALL_RATIO` of the least
/// before.
const STALL_STEPS: usize = 4;
const STALL_RATIO: f64 = 0.25;

/// Limits on the relative decrement that may be put down to rounding, which bear on accuracy: from
/// the last digit of the objective to a tenth of the error allowed for in its sum.
const LEAST_ROUNDING_LEVEL: f64 = 1e-16;
const MOST_ROUNDING_LEVEL: f64 = 1e-11;

/// Keeps the predicted number of steps finite under a tolerance of zero.
const LEAST_TARGET: f64 = 1e-24;

/// An approximation is reused for this share of all steps so far, so that updates thin out
/// geometrically.
const REUSE_SHARE: f64 = 0.75;

/// A fresh Hessian must have the prospect of saving this many times its cost, plus the steps that
/// follow it.
const PAYBACK: f64 = 2.0;
const FINISHING_STEPS: f64 = 3.0;

pub(super) struct HessianSchedule {
    options: Vec<CostedHessian>,
    chosen: usize,
    every_step: bool,
    /// The kind that every step computes, once a check of optimality has failed or progress has
    /// stopped.
    forced: Option<HessianKind>,
    /// Each step's relative decrement.
    decrements: Vec<f64>,
    /// Steps since the Hessian was computed.
    steps_since_update: usize,
    has_retried: bool,
}

impl HessianSchedule {
    pub fn new(mut options: Vec<CostedHessian>, solver: Solver) -> Self {
        if solver == Solver::Newton {
            options = vec![CostedHessian::ALWAYS_EXACT];
        }
        let cheap =
            |option: &CostedHessian| option.kind == HessianKind::Exact && option.cost <= CHEAP;
        let tall = options.iter().any(|option| matches!(option.kind, HessianKind::Sketch(_)));
        let chosen = match options.iter().position(cheap) {
            Some(chosen) if !tall => chosen,
            _ => usize::from(options.get(1).is_some_and(|option| option.cost <= AFFORDABLE)),
        };
        let every_step = solver != Solver::Lbfgs
            && options[chosen].kind == HessianKind::Exact
            && options[chosen].cost < 1.0;
        Self {
            options,
            chosen,
            every_step,
            forced: None,
            decrements: Vec::new(),
            steps_since_update: 0,
            has_retried: false,
        }
    }

    pub fn hessian_kind(&self) -> HessianKind {
        self.forced.unwrap_or(self.options[self.chosen].kind)
    }

    pub fn never_reuses(&self) -> bool {
        self.forced.is_some()
    }

    /// From now on no Hessian is reused, since an outlier's working weight changes with every step.
    pub fn stop_reusing(&mut self) {
        let bearable =
            |option: &CostedHessian| option.kind == HessianKind::Exact && option.cost <= BEARABLE;
        let has_hessian =
            self.hessian_kind() == HessianKind::Exact || self.options.iter().any(bearable);
        self.forced = Some(if has_hessian { HessianKind::Exact } else { HessianKind::Diagonal });
    }

    /// Begins a run. One that is handed a Hessian never falls back on less.
    pub fn restart(&mut self, preconditioner: &Preconditioner) {
        if preconditioner.hessian().is_some() {
            let cost = self
                .options
                .iter()
                .find(|option| option.kind == HessianKind::Exact)
                .map_or(AFFORDABLE, |option| option.cost);
            (self.options, self.chosen) =
                (vec![CostedHessian { kind: HessianKind::Exact, cost }], 0);
        }
        self.decrements.clear();
        (self.steps_since_update, self.has_retried, self.forced) = (0, false, None);
    }

    pub fn record(&mut self, decrement: f64) {
        self.decrements.push(decrement);
    }

    /// The factor by which recent steps have cut the decrement.
    pub fn rate(&self) -> f64 {
        let span = (self.decrements.len() - 1).min(RATE_WINDOW);
        let recent = &self.decrements[self.decrements.len() - 1 - span..];
        if span == 0 {
            FIRST_RATE
        } else {
            (recent[span] / recent[0])
                .powf(1.0 / span as f64)
                .clamp(FASTEST_RATE, SLOWEST_RATE)
                .min(SLOWEST_RATE)
        }
    }

    /// Whether the decrement is below the objective's last digit and has stopped falling.
    pub fn at_rounding_level(&self, exact: bool, noise: f64) -> bool {
        let patience = if exact { 1 } else { STALL_STEPS + self.decrements.len() / 4 };
        let Some(split) = self.decrements.len().checked_sub(patience).filter(|&split| split > 0)
        else {
            return false;
        };
        let least = |values: &[f64]| values.iter().copied().fold(f64::INFINITY, f64::min);
        let (before, lately) = (least(&self.decrements[..split]), least(&self.decrements[split..]));
        lately < (noise * noise).clamp(LEAST_ROUNDING_LEVEL, MOST_ROUNDING_LEVEL)
            && lately >= STALL_RATIO * before
    }

    /// The kind of Hessian for the next pass, given the relative decrement to be reached.
    pub fn next(&mut self, target: f64) -> HessianKind {
        self.steps_since_update += 1;
        if self.every_step || self.forced.is_some() {
            return self.hessian_kind();
        }
        let steps = self.decrements.len();
        // A long step outdates the Hessian in rare columns first, which the rate is slow to show.
        if self.options[self.chosen].cost < NEARLY_FREE
            && self.decrements[steps - 1] > LONG_STEP.max(FAR_FROM_TARGET * target)
        {
            self.steps_since_update = 0;
            return self.hessian_kind();
        }
        let remaining =
            (target.max(LEAST_TARGET) / self.decrements[steps - 1]).ln() / self.rate().ln();
        let budget = self.options[self.chosen].cost.max(steps as f64 / 2.0);
        let chosen = (self.chosen..self.options.len())
            .rfind(|&chosen| self.options[chosen].cost <= budget)
            .unwrap_or(self.chosen);
        let cost = self.options[chosen].cost;
        // Recomputing the same approximation helps only while the Hessian is still changing.
        let patience = match self.options[chosen].kind {
            HessianKind::Exact => cost,
            _ if chosen > self.chosen => cost,
            HessianKind::Diagonal if self.descent_since_update() < OUTDATING_DESCENT => {
                f64::INFINITY
            }
            HessianKind::Diagonal => steps as f64 * REUSE_SHARE,
            _ => (PAYBACK * cost).max(steps as f64 * REUSE_SHARE),
        };
        if steps < 2
            || (self.steps_since_update as f64) < patience.max(2.0)
            || remaining < PAYBACK * cost + FINISHING_STEPS
        {
            return HessianKind::None;
        }
        (self.chosen, self.steps_since_update) = (chosen, 0);
        self.hessian_kind()
    }

    fn descent_since_update(&self) -> f64 {
        self.decrements.iter().rev().take(self.steps_since_update).sum()
    }

    /// Moves on from an approximation that rounding has spoiled, if there is a more precise one.
    pub fn upgrade_for_precision(&mut self, spoiled: HessianKind) -> bool {
        let precise = |option: &CostedHessian| {
            option.kind == HessianKind::Exact
                || (option.kind == HessianKind::Kronecker && spoiled != HessianKind::Kronecker)
        };
        let found = self.options.iter().position(precise).filter(|_| spoiled != HessianKind::Exact);
        self.chosen = found.unwrap_or(self.chosen);
        self.forced = self
            .forced
            .map(|hessian_kind| found.map_or(hessian_kind, |chosen| self.options[chosen].kind));
        found.is_some()
    }

    /// Whether a failed line search earns one more try with a fresh Hessian.
    pub fn upgrade_after_failure(&mut self) -> bool {
        self.chosen = (self.chosen + 1).min(self.options.len() - 1);
        !std::mem::replace(&mut self.has_retried, true)
    }
}
