//! Where each column lies and how far it spreads.

use oddsfit_kernels::Design;

use crate::dataset::Rows;
use crate::elsewhere::forward;
use crate::error::Result;
use crate::likelihood::Likelihood;
use crate::totals::merge_moments;
use crate::work::Work;

/// A few rows that count, from all parts of the data.
fn pilot(design: &Design, weights: Option<&[f64]>) -> Vec<usize> {
    // Each value may be a cache miss, which in a wide design would add up to a whole pass.
    let rows = design.rows();
    let parts = rows.min(if design.head() > rows.max(1000) { 3 } else { 21 });
    let counts = |row: &usize| weights.is_none_or(|weights| weights[*row] > 0.0);
    (0..parts)
        .filter_map(|part| (rows * part / parts..rows * (part + 1) / parts).find(counts))
        .collect()
}

fn median(values: impl Iterator<Item = f64>, buffer: &mut Vec<f64>) -> Option<f64> {
    buffer.clear();
    buffer.extend(values);
    let middle = buffer.len() / 2;
    (!buffer.is_empty()).then(|| *buffer.select_nth_unstable_by(middle, f64::total_cmp).1)
}

/// Centres each dense column of a model that has an intercept to absorb the shift.
///
/// Any typical value protects the digits, so the median of a few rows saves a pass, and unlike the
/// mean it is not dragged away by an outlier.
pub fn centre(design: &mut Design, weights: Option<&[f64]>) {
    let (rows, mut values) = (pilot(design, weights), Vec::new());
    let typical = |column: usize| {
        let all = rows.iter().map(|&row| design.dense().get(row, column));
        median(all.filter(|value| value.is_finite()), &mut values).unwrap_or(0.0)
    };
    let centres: Vec<f64> = (0..design.centres().len()).map(typical).collect();
    design.set_centres(&centres);
}

/// The mean and population standard deviation of a column as the design presents it, centred.
#[derive(Clone, Copy)]
pub struct Spread {
    /// The weighted mean, less the design's centre.
    pub mean: f64,
    /// The weighted standard deviation, with the sum of the weights as divisor.
    pub deviation: f64,
}

impl Likelihood<'_> {
    /// The typical size of each centred dense column, which no outlier sways, or 1 where a few rows show none.
    pub fn rough_sizes(&self) -> Vec<f64> {
        let design = self.data.design;
        let (rows, mut sizes) = (pilot(design, self.data.weights), Vec::new());
        let size = |(column, centre): (usize, &f64)| {
            let all = rows.iter().map(|&row| (design.dense().get(row, column) - centre).abs());
            median(all.filter(|size| size.is_normal()), &mut sizes).unwrap_or(1.0)
        };
        design.centres().iter().enumerate().map(size).collect()
    }

    /// A ridge for each design column that is worth a fraction of one row of this `weight`.
    pub(crate) fn faint_ridge(&self, weight: f64) -> Vec<f64> {
        let sizes = std::iter::once(0.0).chain(self.rough_sizes()).chain(std::iter::repeat(1.0));
        sizes.take(self.data.design.width()).map(|size| 0.05 * weight * size * size).collect()
    }

    /// Each column's weighted sum and sum of squares.
    pub(crate) fn moments(&self) -> Result<Vec<[f64; 2]>> {
        forward!(self, Moments());
        let absorb = |moments: &mut Vec<[f64; 2]>, rows: &Rows, work: &mut Work| {
            rows.fill_weights(&mut work.weights);
            rows.block.add_moments(&work.weights, moments, &mut work.scratch);
        };
        let empty = || vec![[0.0; 2]; self.data.design.width()];
        self.data.fold(&self.runtime, self.plan(0), empty, absorb, merge_moments)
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
            let (variance, noise) =
                (square - mean * mean, 1e-13 * square + (crate::rank::ROUNDING * centre).powi(2));
            Spread { mean, deviation: if variance > noise { variance.sqrt() } else { 0.0 } }
        };
        Ok(moments.iter().enumerate().map(spread).collect())
    }
}
