//! L-BFGS's memory of recent steps (Nocedal and Wright, §7.2).

use std::collections::VecDeque;

use oddsfit_kernels::{add_scaled, dot};

use crate::objective::Point;

/// The memory holds about this many values of s, but at least `LEAST_PAIRS` pairs, and more than
/// `USUAL_PAIRS` only as far as a pass takes `PASS_COST_PER_VALUE` nanoseconds for each value.
/// Rough figures that bear only on speed.
const CACHED_PARAMETERS: usize = 1_000_000;
const LEAST_PAIRS: usize = 4;
const USUAL_PAIRS: usize = 30;
const MOST_PAIRS: usize = 200;
const PASS_COST_PER_VALUE: f64 = 8.0;

/// A pair is dropped unless sᵀy is this share of |sᵀg|, which keeps the update safely positive
/// definite.
const LEAST_CURVATURE: f64 = 1e-6;

/// A pair is made conjugate to the last if a quadratic predicts the value to within this share of
/// sᵀy, the last step missed its minimum by less than `MOST_SHORTFALL` of its length, and
/// `LEAST_KEPT_CURVATURE` of sᵀy survives. Rough figures that bear only on speed.
const QUADRATIC_ERROR: f64 = 0.02;
const MOST_SHORTFALL: f64 = 1.5;
const LEAST_KEPT_CURVATURE: f64 = 0.01;

/// A secant pair: the step s, the change y in the gradient, and sᵀy.
struct Pair {
    step: Vec<f64>,
    change: Vec<f64>,
    curvature: f64,
    /// Whether the objective was nearly quadratic along the step, and the next one begins at its end.
    joins_next: bool,
}

pub(super) struct Lbfgs {
    pairs: VecDeque<Pair>,
    capacity: usize,
}

impl Lbfgs {
    /// A long memory while it stays in cache and is cheap beside a pass of `pass_cost` nanoseconds, and a
    /// short one for millions of parameters.
    pub fn new(dimension: usize, pass_cost: f64) -> Self {
        let affordable = (pass_cost / PASS_COST_PER_VALUE) as usize / dimension.max(1);
        Self {
            pairs: VecDeque::new(),
            capacity: (CACHED_PARAMETERS / dimension.max(1))
                .clamp(LEAST_PAIRS, affordable.clamp(USUAL_PAIRS, MOST_PAIRS)),
        }
    }

    pub fn clear(&mut self) {
        self.pairs.clear();
    }

    pub fn push(&mut self, from: &Point, to: &Point) {
        let spare = (self.pairs.len() == self.capacity).then(|| self.pairs.pop_front()).flatten();
        let (mut step, mut change) = spare.map(|pair| (pair.step, pair.change)).unwrap_or_default();
        for (difference, after, before) in
            [(&mut step, &to.params, &from.params), (&mut change, &to.gradient, &from.gradient)]
        {
            difference.clear();
            difference.extend(after.iter().zip(before).map(|(after, before)| after - before));
        }
        let (mut curvature, slope) = (dot(&step, &change), dot(&step, &from.gradient));
        let is_quadratic =
            (to.value - from.value - slope - 0.5 * curvature).abs() < QUADRATIC_ERROR * curvature;
        let curved = curvature > LEAST_CURVATURE * slope.abs();
        if !curved {
            return self.mark_discontinuity();
        }
        // On a parabola, the last step's own minimum and the gradient there are known without a pass.
        // A pair that is measured from that point is conjugate to the last, as after an exact line search.
        if let Some(last) = self.pairs.back().filter(|last| is_quadratic && last.joins_next) {
            let shortfall = -dot(&from.gradient, &last.step) / last.curvature;
            let overlap = dot(&step, &last.change) + dot(&last.step, &change);
            let corrected = curvature - shortfall * (overlap - shortfall * last.curvature);
            if shortfall.abs() < MOST_SHORTFALL && corrected > LEAST_KEPT_CURVATURE * curvature {
                add_scaled(&mut step, -shortfall, &last.step);
                add_scaled(&mut change, -shortfall, &last.change);
                curvature = corrected;
            }
        }
        self.pairs.push_back(Pair { step, change, curvature, joins_next: is_quadratic });
    }

    /// Notes that the next step will not begin where the last one ended.
    pub fn mark_discontinuity(&mut self) {
        if let Some(last) = self.pairs.back_mut() {
            last.joins_next = false;
        }
    }

    /// The descent step, with `solve` as the inverse Hessian that the pairs correct.
    pub fn step(&self, gradient: &[f64], solve: impl Fn(&[f64]) -> Vec<f64>) -> Vec<f64> {
        let mut rest: Vec<f64> = gradient.iter().map(|derivative| -derivative).collect();
        let mut alphas = Vec::with_capacity(self.pairs.len());
        for pair in self.pairs.iter().rev() {
            let alpha = dot(&pair.step, &rest) / pair.curvature;
            add_scaled(&mut rest, -alpha, &pair.change);
            alphas.push(alpha);
        }
        let mut step = solve(&rest);
        if let Some(latest) = self.pairs.back() {
            let scale = latest.curvature / dot(&latest.change, &solve(&latest.change));
            let scale = if scale.is_normal() { scale.abs() } else { 1.0 };
            step.iter_mut().for_each(|value| *value *= scale);
        }
        for (pair, alpha) in self.pairs.iter().zip(alphas.iter().rev()) {
            let correction = alpha - dot(&pair.change, &step) / pair.curvature;
            add_scaled(&mut step, correction, &pair.step);
        }
        step
    }
}
