//! A model's comparisons, as linear constraints on a direction in its parameters.

use faer::{ColRef, Mat};

use super::cone::{FEASIBLE, Normals};
use crate::dataset::outliers::OutlierLimits;
use crate::error::Result;
use crate::likelihood::Likelihood;
use crate::likelihood::comparison_totals::{ComparisonQuery, Subset};

/// Comparisons seen along the columns of `axes`, which are directions in the parameters.
pub(super) struct Comparisons<'a> {
    pub likelihood: &'a Likelihood<'a>,
    pub subset: &'a Subset,
    pub limits: &'a OutlierLimits,
    pub axes: &'a Mat<f64>,
}

impl Comparisons<'_> {
    /// The parameters of a direction.
    pub fn lift(&self, direction: &[f64]) -> Vec<f64> {
        (self.axes * ColRef::from_slice(direction)).iter().copied().collect()
    }

    /// A linear function of the parameters, along the axes.
    pub fn reduce(&self, function: &[f64]) -> Vec<f64> {
        (self.axes.transpose() * ColRef::from_slice(function)).iter().copied().collect()
    }

    fn below(&self, direction: &[f64], floor: f64, most: usize) -> Result<Vec<Vec<f64>>> {
        let (subset, params) = (self.subset.clone(), Some(self.lift(direction)));
        let (limits, floor) = (self.limits.clone(), floor - FEASIBLE);
        let query = ComparisonQuery { subset, limits, params, with_offsets: false, floor, most };
        let normal = |(_, entries): (f64, Vec<(usize, f64)>)| {
            let mut vector = vec![0.0; self.axes.ncols()];
            for (index, value) in entries {
                vector
                    .iter_mut()
                    .zip(self.axes.row(index).iter())
                    .for_each(|(own, axis)| *own += value * axis);
            }
            vector
        };
        Ok(self.likelihood.compare(&query)?.violated.into_iter().map(normal).collect())
    }
}

impl Normals for Comparisons<'_> {
    fn violated(&self, direction: &[f64], most: usize) -> Result<Vec<Vec<f64>>> {
        self.below(direction, 0.0, most)
    }
}

/// The constraints aᵢ·d ≥ t on (d, t). The projection of (0, 1) onto their cone is a multiple of
/// the shortest d with every aᵢ·d ≥ 1: the direction of maximum margin.
pub(super) struct WithMargin<'a>(pub &'a Comparisons<'a>);

impl Normals for WithMargin<'_> {
    fn violated(&self, direction: &[f64], most: usize) -> Result<Vec<Vec<f64>>> {
        let (direction, margin) = direction.split_at(direction.len() - 1);
        let mut normals = self.0.below(direction, margin[0], most)?;
        normals.iter_mut().for_each(|normal| normal.push(-1.0));
        Ok(normals)
    }
}
