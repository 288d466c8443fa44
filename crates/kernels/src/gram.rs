//! Weighted Gram matrices and quadratic forms of a block.

use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::reborrow::Reborrow;
use faer::{Accum, Mat, MatMut, MatRef, Par};

use crate::block::{Block, Scratch};
use crate::dense::{Packing, Real, each_precision};

/// Adds `sign` · TᵀT to the upper triangle of `gram`.
fn add_cross_product<T: Real>(gram: MatMut<T>, tile: MatRef<T>, sign: f64) {
    let (upper, full) = (BlockStructure::TriangularUpper, BlockStructure::Rectangular);
    triangular::matmul(
        gram,
        upper,
        Accum::Add,
        tile.transpose(),
        full,
        tile,
        full,
        T::nearest(sign),
        Par::Seq,
    );
}

impl Block<'_> {
    /// Adds `sign` · XᵀWX to the upper triangle of `gram`. No weight may be negative.
    pub fn add_gram(&self, weights: &[f64], sign: f64, gram: &mut Mat<f64>, scratch: &mut Scratch) {
        let head = self.design.head();
        scratch.factors.clear();
        scratch.factors.extend(weights.iter().map(|weight| weight.sqrt()));
        let tile = self.tile(&scratch.factors, &mut scratch.tile);
        add_cross_product(gram.submatrix_mut(0, 0, head, head), tile, sign);
        if head == self.width() {
            return;
        }
        self.collect_entries(&mut scratch.entries);
        let leading = &mut scratch.product;
        leading.resize(head, 0.0);
        for (row, (&weight, root)) in weights.iter().zip(&scratch.factors).enumerate() {
            leading
                .iter_mut()
                .zip(tile.row(row).iter())
                .for_each(|(cell, value)| *cell = sign * root * value);
            let entries = scratch.entries.row(row);
            for (at, &(column, value)) in entries.iter().enumerate() {
                let totals = gram.col_as_slice_mut(column as usize);
                totals
                    .iter_mut()
                    .zip(leading.iter())
                    .for_each(|(total, cell)| *total += value * cell);
                let factor = sign * weight * value;
                for &(earlier, other) in &entries[..=at] {
                    totals[earlier as usize] += factor * other;
                }
            }
        }
    }

    /// Sets `forms` to xᵢᵀ M xᵢ for each row, where M is symmetric.
    pub fn quadratic_forms(
        &self,
        matrix: MatRef<f64>,
        forms: &mut Vec<f64>,
        scratch: &mut Scratch,
    ) {
        let (count, head) = (self.count(), self.design.head());
        let tile = self.unweighted_tile(&mut scratch.factors, &mut scratch.tile);
        scratch.product.resize(count * head, 0.0);
        let target = MatMut::from_column_major_slice_mut(&mut scratch.product, count, head);
        matmul(target, Accum::Replace, tile, matrix.submatrix(0, 0, head, head), 1.0, Par::Seq);
        forms.clear();
        forms.resize(count, 0.0);
        for (column, products) in tile.col_iter().zip(scratch.product.chunks_exact(count.max(1))) {
            let terms = forms.iter_mut().zip(products);
            match column.try_as_col_major() {
                Some(values) => {
                    terms.zip(values.as_slice()).for_each(|((form, a), b)| *form += a * b)
                }
                None => terms.zip(column.iter()).for_each(|((form, a), b)| *form += a * b),
            }
        }
        if head == self.width() {
            return;
        }
        self.collect_entries(&mut scratch.entries);
        for (row, form) in forms.iter_mut().enumerate() {
            let entries = scratch.entries.row(row);
            for &(column, value) in entries {
                let line = matrix.col(column as usize);
                let with_dense: f64 =
                    tile.row(row).iter().zip(line.iter()).map(|(a, b)| a * b).sum();
                let with_rest: f64 =
                    entries.iter().map(|&(other, x)| line[other as usize] * x).sum();
                *form += value * (2.0 * with_dense + with_rest);
            }
        }
    }
}

/// An `f32` Gram matrix of the dense columns in chosen rows: cheap, and good enough to steer by.
pub struct Sketch {
    gram: Mat<f32>,
    tile: Vec<f32>,
}

impl Sketch {
    /// An empty sketch of `head` columns, the constant one included.
    pub fn new(head: usize) -> Self {
        Self { gram: Mat::zeros(head, head), tile: Vec::new() }
    }

    /// Adds the `picked` rows of `block`, each times its factor. `column_factors` should bring the
    /// dense columns to a size near 1, which keeps their products within the range of `f32`.
    pub fn add(
        &mut self,
        block: &Block,
        picked: &[usize],
        row_factors: &[f64],
        column_factors: &[f64],
    ) {
        let (rows, centres) = (block.rows(), &block.design.centres);
        let packing = Packing {
            rows,
            picked: Some(picked),
            row_factors,
            centres,
            column_factors: Some(column_factors),
        };
        let tile =
            each_precision!(&block.design.dense, layout => layout.pack(&packing, &mut self.tile));
        add_cross_product(self.gram.as_mut(), tile.rb(), 1.0);
    }

    /// Adds another sketch's rows.
    pub fn merge(&mut self, other: Self) {
        self.gram += other.gram;
    }

    /// The upper triangle of `factor` times the Gram matrix, with `column_factors` undone.
    pub fn finish(self, factor: f64, column_factors: &[f64]) -> Mat<f64> {
        drop(self.tile);
        let undo: Vec<f64> =
            std::iter::once(1.0).chain(column_factors.iter().map(|f| f.recip())).collect();
        Mat::from_fn(undo.len(), undo.len(), |i, j| {
            f64::from(self.gram[(i, j)]) * factor * undo[i] * undo[j]
        })
    }
}
