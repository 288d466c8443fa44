//! The Hessian of a working set, which is never formed.

use oddsfit_kernels::weighted_dot;

use super::coordinate_descent::Hessian;
use super::stored_column::StoredColumn;

pub(super) struct Coordinate<'a> {
    pub column: &'a StoredColumn,
    /// Where its equation's rows begin.
    pub first: usize,
    pub mean: f64,
    pub curvature: f64,
}

/// The Hessian as products with columns.
///
/// The state is the change in every η. Then comes, for coupled equations, each row's change
/// averaged over its classes' probabilities, and last the change's mean under the working weights.
pub(super) struct ImplicitHessian<'a> {
    pub coordinates: Vec<Coordinate<'a>>,
    pub rows: usize,
    /// The working weights or, for coupled equations, the weighted probabilities.
    pub weights: &'a [f64],
    pub probabilities: &'a [f64],
    pub total: f64,
}

impl Hessian for ImplicitHessian<'_> {
    fn state_size(&self) -> usize {
        self.weights.len() + self.rows.min(self.probabilities.len()) + 1
    }

    fn diagonal(&self, i: usize) -> f64 {
        self.coordinates[i].curvature
    }

    fn product(&self, i: usize, state: &[f64]) -> f64 {
        let Coordinate { column, first, mean, .. } = self.coordinates[i];
        let weights = &self.weights[first..][..self.rows];
        let own = column.weighted_dot(weights, &state[first..][..self.rows]);
        match self.probabilities.is_empty() {
            true => own - self.total * mean * state[state.len() - 1],
            false => own - column.weighted_dot(weights, &state[self.weights.len()..][..self.rows]),
        }
    }

    fn shift(&self, i: usize, change: f64, state: &mut [f64]) {
        let Coordinate { column, first, mean, .. } = self.coordinates[i];
        column.add_to(change, &mut state[first..][..self.rows]);
        state[state.len() - 1] += change * mean;
        if !self.probabilities.is_empty() {
            column.add_weighted_to(
                change,
                &self.probabilities[first..][..self.rows],
                &mut state[self.weights.len()..][..self.rows],
            );
        }
    }

    fn form(&self, _: &[f64], state: &[f64]) -> f64 {
        let (changes, rest) = state.split_at(self.weights.len());
        let own = weighted_dot(self.weights, changes, changes)
            - self.total * state[state.len() - 1].powi(2);
        let classes = self
            .weights
            .chunks_exact(self.rows)
            .zip(changes.chunks_exact(self.rows))
            .filter(|_| !self.probabilities.is_empty());
        own - classes.map(|(weights, changes)| weighted_dot(weights, changes, rest)).sum::<f64>()
    }

    fn sweep_cost(&self) -> f64 {
        1.0 + 2.0 * self.coordinates.iter().map(|coordinate| coordinate.column.cost()).sum::<f64>()
    }
}
