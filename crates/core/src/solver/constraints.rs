//! Steps that leave chosen linear functions of the parameters unchanged.

use oddsfit_kernels::{add_scaled, dot};

use crate::metric::Metric;

/// The constraints, made orthogonal under a metric.
pub(crate) struct Constraints<'a> {
    metric: &'a Metric,
    /// Each function, and the cheapest step that raises it by one and keeps the earlier ones.
    levers: Vec<(&'a [f64], Vec<f64>)>,
}

impl<'a> Constraints<'a> {
    pub fn new(functions: &'a [Vec<f64>], metric: &'a Metric) -> Self {
        let mut constraints = Self { metric, levers: Vec::new() };
        for function in functions {
            let mut lever = constraints.solve(function);
            let reach = dot(function, &lever);
            lever.iter_mut().for_each(|value| *value /= reach);
            constraints.levers.push((function, lever));
        }
        constraints
    }

    /// The metric's step for `gradient`, among those that keep the constraints.
    pub fn solve(&self, gradient: &[f64]) -> Vec<f64> {
        let mut step = self.metric.solve(gradient);
        self.zero(&mut step);
        step
    }

    /// Moves `at` the least that brings every function to zero.
    pub fn zero(&self, at: &mut [f64]) {
        for (function, lever) in &self.levers {
            add_scaled(at, -dot(function, at), lever);
        }
    }

    /// The cheapest step that raises the first function by one.
    pub fn lever(&self) -> &[f64] {
        &self.levers[0].1
    }
}
