//! The totals of a Hessian pass.

use faer::Mat;
use serde::{Deserialize, Serialize};

use crate::linalg::bordered::Bordered;

/// The rows that are transposed at once. A conventional tile size, which bears only on speed.
const STRIP: usize = 32;

/// With more cut points than this, their zeros are worth skipping. A rough figure that bears only on speed.
const MANY_CUTS: usize = 50;

/// Second derivatives of the loss, in pieces that merge by addition. Only upper triangles are kept.
#[derive(Serialize, Deserialize)]
pub struct Information {
    /// A Gram matrix for each pair of equations.
    #[serde(with = "crate::linalg::serde_mat::matrices")]
    pub(crate) grams: Vec<Mat<f64>>,
    /// Each column against every cut point.
    pub(crate) with_cuts: Vec<f64>,
    /// Each cut point against itself and against the one before. No row touches two that are further apart.
    pub(crate) between_cuts: Vec<[f64; 2]>,
    equations: usize,
    /// Known only for one binary outcome.
    pub(crate) row_summary: Option<RowSummary>,
}

/// What a Hessian pass learns of the rows on the way, which may save a later pass.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct RowSummary {
    /// Σ gradient²/working weight.
    pub chi_square: f64,
    /// The least among the rows of positive weight.
    pub least_working_weight: f64,
}

impl Information {
    pub(crate) fn new(width: usize, equations: usize, cuts: usize) -> Self {
        let grams = (0..pair(0, equations)).map(|_| Mat::zeros(width, width)).collect();
        Self {
            grams,
            with_cuts: vec![0.0; width * cuts],
            between_cuts: vec![[0.0; 2]; cuts],
            equations,
            row_summary: None,
        }
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.grams.iter_mut().zip(other.grams).for_each(|(gram, other)| *gram += other);
        oddsfit_kernels::add_scaled(&mut self.with_cuts, 1.0, &other.with_cuts);
        oddsfit_kernels::add_scaled(
            self.between_cuts.as_flattened_mut(),
            1.0,
            other.between_cuts.as_flattened(),
        );
        other.row_summary.into_iter().for_each(|rows| self.add_rows(rows));
    }

    pub(crate) fn add_rows(&mut self, more: RowSummary) {
        let own = self
            .row_summary
            .get_or_insert(RowSummary { chi_square: 0.0, least_working_weight: f64::INFINITY });
        own.chi_square += more.chi_square;
        own.least_working_weight = own.least_working_weight.min(more.least_working_weight);
    }

    /// The lower triangle of the matrix over the parameters `kept`, which are in rising order.
    pub(crate) fn matrix(&self, kept: &[usize]) -> Mat<f64> {
        let (equations, cuts) = (self.equations, self.between_cuts.len());
        let first_cut = self.grams[0].nrows() * equations;
        let positions: Vec<_> =
            kept.iter().map(|parameter| (parameter / equations, parameter % equations)).collect();
        let mut matrix = Mat::zeros(kept.len(), kept.len());
        // In strips, since this transposes, and both matrices may be far larger than the cache.
        for strip in (0..kept.len()).step_by(STRIP) {
            for j in 0..kept.len().min(strip + STRIP) {
                let ((low, first), line) = (positions[j], matrix.col_as_slice_mut(j));
                for i in strip.max(j)..kept.len().min(strip + STRIP) {
                    let (high, second) = positions[i];
                    line[i] = match (kept[j].checked_sub(first_cut), kept[i].checked_sub(first_cut))
                    {
                        (_, None) => {
                            self.grams[pair(first.min(second), first.max(second))][(low, high)]
                        }
                        (None, Some(cut)) => self.with_cuts[low * cuts + cut],
                        (Some(low), Some(high)) => {
                            *self.between_cuts[high].get(high - low).unwrap_or(&0.0)
                        }
                    };
                }
            }
        }
        matrix
    }

    /// The same matrix in blocks, if so many of the parameters are cut points that it is mostly zeros.
    pub(crate) fn bordered(&self, kept: &[usize]) -> Option<Bordered> {
        let (first_cut, count) = (self.grams[0].nrows(), self.between_cuts.len());
        let (columns, cuts) = kept.split_at(kept.partition_point(|&index| index < first_cut));
        let band = |(position, &index): (usize, &usize)| {
            let [own, beside] = self.between_cuts[index - first_cut];
            [own, if position > 0 && cuts[position - 1] + 1 == index { beside } else { 0.0 }]
        };
        (count > 0 && cuts.len() > MANY_CUTS).then(|| Bordered {
            corner: self.matrix(columns),
            border: Mat::from_fn(cuts.len(), columns.len(), |i, j| {
                self.with_cuts[columns[j] * count + cuts[i] - first_cut]
            }),
            band: cuts.iter().enumerate().map(band).collect(),
        })
    }
}

/// The index of the pair `low ≤ high` among all pairs of equations.
pub(crate) fn pair(low: usize, high: usize) -> usize {
    high * (high + 1) / 2 + low
}
