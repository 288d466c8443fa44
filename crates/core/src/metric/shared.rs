//! One Gram matrix in place of the Hessian of every score.

use std::collections::BTreeMap;

use faer::Mat;

use super::{Cholesky, class_curvatures, solve_coupled};
use crate::family::Coupling;

/// The Hessian of score k is taken as aₖG plus the ridge. Scores whose aₖ are within a factor of
/// about two share a factorization, so a thousand classes need a handful.
pub(crate) struct Shared {
    groups: Vec<(Cholesky, Vec<usize>)>,
    columns: Vec<usize>,
    coupling: Coupling,
    scores: usize,
    pub strained: bool,
}

impl Shared {
    /// `gram` is an upper triangle, weighted by the mean of the scores' curvatures, whose totals are
    /// `curvatures`. `precision` is its relative rounding error.
    pub fn new(
        gram: &Mat<f64>,
        precision: f64,
        columns: &[usize],
        curvatures: Vec<f64>,
        coupling: Coupling,
        ridge: Option<&[f64]>,
    ) -> Option<Self> {
        let scores = curvatures.len();
        let mean = curvatures.iter().sum::<f64>() / scores as f64;
        let shares: Vec<f64> = class_curvatures(coupling, curvatures)
            .iter()
            .map(|total| (total / mean).max(1e-3))
            .collect();
        let mut members: BTreeMap<i32, Vec<usize>> = BTreeMap::new();
        for (class, share) in shares.iter().enumerate() {
            members.entry((share.log2() / 1.5).round() as i32).or_default().push(class);
        }
        let mut columns = columns.to_vec();
        columns.sort_unstable();
        let factor = |classes: Vec<usize>| {
            let share =
                classes.iter().map(|&class| shares[class]).sum::<f64>() / classes.len() as f64;
            let cell = |i: usize, j: usize| match i.cmp(&j) {
                std::cmp::Ordering::Less => 0.0,
                std::cmp::Ordering::Equal => {
                    share * gram[(columns[i], columns[i])]
                        + ridge.map_or(0.0, |ridge| ridge[columns[i]])
                }
                std::cmp::Ordering::Greater => share * gram[(columns[j], columns[i])],
            };
            Some((Cholesky::new(|| Mat::from_fn(columns.len(), columns.len(), cell))?, classes))
        };
        let groups: Vec<_> = members.into_values().map(factor).collect::<Option<_>>()?;
        let strained = groups.iter().any(|(factor, _)| factor.least_pivot < 100.0 * precision);
        Some(Self { groups, columns, coupling, scores, strained })
    }

    pub fn least_pivot(&self) -> f64 {
        self.groups.iter().map(|group| group.0.least_pivot).fold(1.0, f64::min)
    }

    pub fn solve(&self, gradient: &[f64]) -> Vec<f64> {
        let stride = self.scores + usize::from(self.coupling == Coupling::Baseline);
        solve_coupled(self.coupling, self.scores, gradient, |values| {
            let mut steps = vec![0.0; values.len()];
            for (factor, classes) in &self.groups {
                let places = || {
                    classes.iter().flat_map(|class| {
                        self.columns.iter().map(move |column| column * stride + class)
                    })
                };
                let mut gathered: Vec<f64> = places().map(|at| values[at]).collect();
                factor.solve_in_place(&mut gathered, classes.len());
                places().zip(gathered).for_each(|(at, step)| steps[at] = step);
            }
            steps
        })
    }
}
