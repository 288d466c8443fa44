//! L-BFGS's memory of recent steps (Nocedal and Wright, §7.2).

use std::collections::VecDeque;

use oddsfit_kernels::{add_scaled, dot};

use crate::objective::Point;

struct Pair {
    step: Vec<f64>,
    change: Vec<f64>,
    curvature: f64,
}

pub(super) struct History {
    pairs: VecDeque<Pair>,
    capacity: usize,
}

impl History {
    /// A long memory while it stays in cache and is cheap beside a pass of so many nanoseconds, and a
    /// short one for millions of parameters.
    pub fn new(dimension: usize, pass: f64) -> Self {
        let affordable = (pass / 40.0) as usize / dimension.max(1);
        Self {
            pairs: VecDeque::new(),
            capacity: (1_000_000 / dimension.max(1)).clamp(6, affordable.clamp(30, 200)),
        }
    }

    pub fn clear(&mut self) {
        self.pairs.clear();
    }

    pub fn push(&mut self, from: &Point, to: &Point) {
        let spare = (self.pairs.len() == self.capacity).then(|| self.pairs.pop_front()).flatten();
        let (mut step, mut change) = spare.map(|pair| (pair.step, pair.change)).unwrap_or_default();
        for (difference, after, before) in
            [(&mut step, &to.at, &from.at), (&mut change, &to.gradient, &from.gradient)]
        {
            difference.clear();
            difference.extend(after.iter().zip(before).map(|(after, before)| after - before));
        }
        let curvature = dot(&step, &change);
        if curvature > 1e-6 * dot(&step, &from.gradient).abs() {
            self.pairs.push_back(Pair { step, change, curvature });
        }
    }

    /// The descent step, with `solve` as the inverse Hessian that the pairs correct.
    pub fn step(&self, gradient: &[f64], solve: impl Fn(&[f64]) -> Vec<f64>) -> Vec<f64> {
        let mut rest: Vec<f64> = gradient.iter().map(|slope| -slope).collect();
        let mut shares = Vec::with_capacity(self.pairs.len());
        for pair in self.pairs.iter().rev() {
            let share = dot(&pair.step, &rest) / pair.curvature;
            add_scaled(&mut rest, -share, &pair.change);
            shares.push(share);
        }
        let mut step = solve(&rest);
        if let Some(latest) = self.pairs.back() {
            let scale = latest.curvature / dot(&latest.change, &solve(&latest.change));
            let scale = if scale.is_normal() { scale.abs() } else { 1.0 };
            step.iter_mut().for_each(|value| *value *= scale);
        }
        for (pair, share) in self.pairs.iter().zip(shares.iter().rev()) {
            let correction = share - dot(&pair.change, &step) / pair.curvature;
            add_scaled(&mut step, correction, &pair.step);
        }
        step
    }
}
