//! Each column's location and scale.

use super::Likelihood;
use super::remote::forward;
use crate::dataset::RowBlock;
use crate::dataset::centring::{median, pilot_rows};
use crate::dataset::totals::merge_moments;
use crate::dataset::workspace::Workspace;
use crate::error::Result;

/// The weak ridge's λ for a column of unit size: a fifth of the greatest working weight of a logit
/// row, 1/4.
const WEAK_RIDGE: f64 = 0.05;

/// The relative rounding error allowed for in E[x²] − E[x]²: some hundreds of epsilons.
const VARIANCE_NOISE: f64 = 1e-13;

/// The mean and population standard deviation of a column as the design presents it, centred.
#[derive(Clone, Copy)]
pub struct Spread {
    /// The weighted mean, less the design's centre.
    pub mean: f64,
    /// The weighted standard deviation, with the sum of the weights as divisor.
    pub deviation: f64,
}

impl Likelihood<'_> {
    /// The typical size of each centred dense column, which no outlier sways, or 1 where a few rows
    /// show none.
    pub fn typical_sizes(&self) -> Vec<f64> {
        let design = self.data.design;
        let (rows, mut sizes) = (pilot_rows(design, self.data.weights), Vec::new());
        let size = |(column, centre): (usize, &f64)| {
            let all = rows.iter().map(|&row| (design.dense().get(row, column) - centre).abs());
            median(all.filter(|size| size.is_normal()), &mut sizes).unwrap_or(1.0)
        };
        design.centres().iter().enumerate().map(size).collect()
    }

    /// A ridge for each design column that is worth a fraction of one row of this `weight`.
    pub(crate) fn weak_ridge(&self, weight: f64) -> Vec<f64> {
        let sizes = std::iter::once(0.0).chain(self.typical_sizes()).chain(std::iter::repeat(1.0));
        sizes.take(self.data.design.width()).map(|size| WEAK_RIDGE * weight * size * size).collect()
    }

    /// Each column's weighted sum and sum of squares.
    pub(crate) fn moments(&self) -> Result<Vec<[f64; 2]>> {
        forward!(self, Moments());
        let absorb = |moments: &mut Vec<[f64; 2]>, rows: &RowBlock, workspace: &mut Workspace| {
            rows.fill_weights(&mut workspace.weights);
            rows.block.add_moments(&workspace.weights, moments, &mut workspace.scratch);
        };
        let empty = || vec![[0.0; 2]; self.data.design.width()];
        self.data.fold(&self.runtime, self.plan(0), empty, absorb, merge_moments)
    }

    /// Each centred column's greatest size in the local rows that count.
    pub(crate) fn extremes(&self) -> Result<Vec<f64>> {
        let absorb = |extremes: &mut Vec<f64>, rows: &RowBlock, workspace: &mut Workspace| {
            rows.fill_weights(&mut workspace.weights);
            rows.block.for_each(|row, column, value| {
                if value.abs() > extremes[column] && workspace.weights[row] > 0.0 {
                    extremes[column] = value.abs();
                }
            });
        };
        let merge = |own: &mut Vec<f64>, other: Vec<f64>| {
            own.iter_mut().zip(other).for_each(|(own, other)| *own = own.max(other))
        };
        self.data.fold(
            &self.runtime,
            self.plan(0),
            || vec![0.0; self.data.design.width()],
            absorb,
            merge,
        )
    }

    /// Each design column's weighted mean, less its centre.
    pub fn means(&self) -> Result<Vec<f64>> {
        let moments = self.moments()?;
        Ok(moments.iter().map(|[sum, _]| sum / moments[0][0]).collect())
    }

    /// Each design column's spread. That of a column that is constant up to rounding is zero.
    pub fn spreads(&self) -> Result<Vec<Spread>> {
        let (design, moments) = (self.data.design, self.moments()?);
        if !moments.as_flattened().iter().all(|moment| moment.is_finite()) {
            return Err(self.explain_non_finite());
        }
        let total = moments[0][0];
        let spread = |(column, [first, second]): (usize, &[f64; 2])| {
            let (mean, square) = (first / total, second / total);
            let centre = design.centres().get(column.wrapping_sub(1)).unwrap_or(&0.0);
            let (variance, noise) = (
                square - mean * mean,
                VARIANCE_NOISE * square + (crate::likelihood::rank::ROUNDING * centre).powi(2),
            );
            Spread { mean, deviation: if variance > noise { variance.sqrt() } else { 0.0 } }
        };
        Ok(moments.iter().enumerate().map(spread).collect())
    }
}
