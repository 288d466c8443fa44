//! The coordinates in which Hessians are formed and factored.
//!
//! Usually these are the parameters themselves, less those that are held fixed. Where squaring
//! the design would lose its digits, they are the coefficients of the orthonormal columns of a QR
//! factorization instead, and Cholesky's method then has the accuracy of QR.

use faer::{Mat, MatRef};
use oddsfit_kernels::{Block, Dense, Design, Layout, Scratch};
use serde::{Deserialize, Serialize};

/// Orthonormal combinations of the design's columns.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Basis {
    /// R⁻¹: a row for each column of the design, and a column for each combination.
    #[serde(with = "crate::linalg::serde_mat::matrix")]
    pub combinations: Mat<f64>,
    /// ln |det R|.
    pub log_determinant: f64,
    /// How many times over the columns' rounding errors show in their combinations.
    pub amplification: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Coordinates {
    pub basis: Option<Basis>,
    /// The coordinates that may move, in rising order, numbered like parameters over
    /// [`Self::width`] columns. With a basis, column 0 is unused and the combinations follow it.
    pub kept: Vec<usize>,
    design_width: usize,
    equations: usize,
    cuts: usize,
}

impl Coordinates {
    pub fn new(
        design_width: usize,
        equations: usize,
        cuts: usize,
        columns: &[usize],
        basis: Option<Basis>,
    ) -> Self {
        let mut coordinates = Self { basis, kept: Vec::new(), design_width, equations, cuts };
        let mut columns = if coordinates.basis.is_some() {
            (1..coordinates.width()).collect()
        } else {
            columns.to_vec()
        };
        columns.sort_unstable();
        let coefficients =
            columns.iter().flat_map(|column| column * equations..(column + 1) * equations);
        coordinates.kept = coefficients
            .chain((0..cuts).map(|cut| coordinates.width() * equations + cut))
            .collect();
        coordinates
    }

    /// The number of columns: the design's, or one more than the basis has.
    pub fn width(&self) -> usize {
        self.basis.as_ref().map_or(self.design_width, |basis| basis.combinations.ncols() + 1)
    }

    /// Runs `work` on the block in these coordinates.
    pub fn with_block<T>(&self, block: &Block, work: impl FnOnce(&Block) -> T) -> T {
        let Some(basis) = &self.basis else { return work(block) };
        let transformed = block.expanded(&vec![1.0; block.count()], &mut Scratch::default())
            * &basis.combinations;
        let columns = (0..transformed.ncols())
            .map(|column| transformed.col_as_slice(column).into())
            .collect();
        let design = Design::new(
            block.count(),
            Some(Dense::Double(Layout::Columns(columns))),
            Vec::new(),
            None,
        );
        work(&design.block(0..block.count()))
    }

    /// A gradient in the kept coordinates.
    pub fn reduce(&self, gradient: &[f64]) -> Vec<f64> {
        let Some(basis) = &self.basis else {
            return self.kept.iter().map(|&index| gradient[index]).collect();
        };
        let (coefficients, cuts) = gradient.split_at(self.design_width * self.equations);
        let transformed = basis.combinations.transpose()
            * MatRef::from_row_major_slice(coefficients, self.design_width, self.equations);
        let value = |index: usize| match index.checked_sub(self.width() * self.equations) {
            None => transformed[(index / self.equations - 1, index % self.equations)],
            Some(cut) => cuts[cut],
        };
        self.kept.iter().map(|&index| value(index)).collect()
    }

    /// A step in the kept coordinates, as a step in the parameters.
    pub fn lift(&self, step: &[f64]) -> Vec<f64> {
        let mut full = vec![0.0; self.width() * self.equations + self.cuts];
        self.kept.iter().zip(step).for_each(|(&index, &value)| full[index] = value);
        let Some(basis) = &self.basis else { return full };
        let (coefficients, cuts) =
            full[self.equations..].split_at((self.width() - 1) * self.equations);
        let transformed = &basis.combinations
            * MatRef::from_row_major_slice(coefficients, self.width() - 1, self.equations);
        transformed.row_iter().flat_map(|row| row.iter()).chain(cuts).copied().collect()
    }

    /// Lifts each column of `steps`.
    pub fn lift_columns(&self, steps: &Mat<f64>) -> Mat<f64> {
        let mut lifted = Mat::zeros(self.design_width * self.equations + self.cuts, steps.ncols());
        for column in 0..steps.ncols() {
            lifted.col_as_slice_mut(column).copy_from_slice(&self.lift(steps.col_as_slice(column)));
        }
        lifted
    }

    /// A symmetric `matrix` in the kept coordinates, such as a covariance, as one in the parameters.
    pub fn lift_symmetric(&self, matrix: Mat<f64>) -> Mat<f64> {
        let size = self.design_width * self.equations + self.cuts;
        if self.basis.is_none() && self.kept.len() == size {
            return matrix;
        }
        let (half, mut lifted) = (self.lift_columns(&matrix), matrix);
        // Cut points are lifted as they are, so their columns are already whole.
        let first_cut = self.kept.partition_point(|&index| index < self.width() * self.equations);
        lifted.resize_with(size, size, |_, _| 0.0);
        lifted.fill(0.0);
        for (position, index) in self.kept.iter().enumerate().skip(first_cut) {
            let column = index - self.width() * self.equations + size - self.cuts;
            lifted.col_mut(column).copy_from(half.col(position));
        }
        for column in 0..size - self.cuts {
            let row = Vec::from_iter(half.row(column).iter().copied());
            lifted.col_as_slice_mut(column).copy_from_slice(&self.lift(&row));
        }
        lifted
    }

    /// Adds a Hessian that is diagonal in the parameters to the lower triangle of `matrix`.
    pub fn add_diagonal(&self, matrix: &mut Mat<f64>, diagonal: &[f64]) {
        if self.basis.is_none() {
            self.kept.iter().enumerate().for_each(|(i, &index)| matrix[(i, i)] += diagonal[index]);
            return;
        }
        let lifted = self.lift_columns(&Mat::identity(self.kept.len(), self.kept.len()));
        *matrix += lifted.transpose()
            * Mat::from_fn(lifted.nrows(), lifted.ncols(), |i, j| diagonal[i] * lifted[(i, j)]);
    }

    /// For each pair of equations, the symmetric part of their block of `matrix`, over
    /// [`Self::width`] columns.
    pub fn by_pair(&self, matrix: &Mat<f64>) -> Vec<Mat<f64>> {
        let mut blocks = vec![
            Mat::zeros(self.width(), self.width());
            crate::dataset::information::pair(0, self.equations)
        ];
        let positions: Vec<_> = self
            .kept
            .iter()
            .map(|index| (index / self.equations, index % self.equations))
            .collect();
        for (j, &(right, l)) in positions.iter().enumerate() {
            for (i, &(left, k)) in positions.iter().enumerate() {
                let share = if k == l { 1.0 } else { 0.5 };
                blocks[crate::dataset::information::pair(k.min(l), k.max(l))][(left, right)] +=
                    share * matrix[(i, j)];
            }
        }
        blocks
    }
}
