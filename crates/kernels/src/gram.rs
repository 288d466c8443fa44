//! Weighted Gram matrices of a block.

use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::reborrow::Reborrow;
use faer::{Accum, Mat, MatMut, MatRef, Par};

use fearless_simd::prelude::*;

use crate::block::{Block, Scratch};
use crate::dense::{Packing, each_precision};
use crate::real::Real;
use crate::simd::{Lanes, load, splat, with_simd};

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

/// Up to this many columns, the matrix library spends more on repacking a tile than a plain loop
/// loses. A rough figure that bears only on speed.
pub(crate) const NARROW: usize = 40;

/// [`add_cross_product`] for a tile whose `columns` of `count` rows lie one after another, by three
/// times four products at once.
#[inline(always)]
fn add_narrow_product<S: Simd>(
    simd: S,
    gram: &mut Mat<f64>,
    columns: &[f64],
    count: usize,
    sign: f64,
) {
    let (width, body) = (columns.len() / count, count - count % Lanes::<S>::LEN);
    let column = |index: usize| &columns[index.min(width - 1) * count..][..count];
    for right in (0..width).step_by(3) {
        for left in (0..width.min(right + 3)).step_by(4) {
            let (lefts, rights) = (
                [column(left), column(left + 1), column(left + 2), column(left + 3)],
                [column(right), column(right + 1), column(right + 2)],
            );
            let (mut sums, mut index) = ([[splat(simd, 0.0); 3]; 4], 0);
            while index + Lanes::<S>::LEN <= count {
                let others = [
                    load(simd, rights[0], index),
                    load(simd, rights[1], index),
                    load(simd, rights[2], index),
                ];
                for i in 0..4 {
                    let own = load(simd, lefts[i], index);
                    for j in 0..3 {
                        sums[i][j] = own.mul_add(others[j], sums[i][j]);
                    }
                }
                index += Lanes::<S>::LEN;
            }
            for j in 0..3 {
                for i in 0..4 {
                    if left + i <= right + j && right + j < width {
                        let rest: f64 =
                            (body..count).map(|index| lefts[i][index] * rights[j][index]).sum();
                        gram[(left + i, right + j)] += sign * (sums[i][j].reduce_sum() + rest);
                    }
                }
            }
        }
    }
}

/// Sets the `scratch`'s product to each row's weighted dense values from its tile of `head` columns,
/// side by side, with zeros up to a whole number of vectors.
#[inline(always)]
fn fill_leading(head: usize, by_column: bool, sign: f64, scratch: &mut Scratch) {
    let (count, padded, leading) =
        (scratch.factors.len(), head.next_multiple_of(4), &mut scratch.product);
    leading.resize(count * padded, 0.0);
    // Four columns at once, so that each row's are stored as one vector.
    let (step, stride) = if by_column { (1, count) } else { (head, 1) };
    for first in (0..padded).step_by(4) {
        let signs = [0, 1, 2, 3].map(|lane| if first + lane < head { sign } else { 0.0 });
        let columns = [0, 1, 2, 3].map(|lane| {
            &scratch.tile[if first + lane < head { (first + lane) * stride } else { 0 }..]
        });
        for (row, (cells, root)) in
            leading.chunks_exact_mut(padded).zip(&scratch.factors).enumerate()
        {
            let values = [
                columns[0][row * step],
                columns[1][row * step],
                columns[2][row * step],
                columns[3][row * step],
            ];
            for lane in 0..4 {
                cells[first + lane] = signs[lane] * root * values[lane];
            }
        }
    }
}

/// Adds the products of the entries in `scratch` with its rows of `padded` dense values, and with one another.
#[inline(always)]
fn add_scattered(gram: &mut Mat<f64>, padded: usize, scratch: &Scratch) {
    for (row, leading) in scratch.product.chunks_exact(padded).enumerate() {
        let entries = scratch.entries.row(row);
        for (index, &(column, value)) in entries.iter().enumerate() {
            let totals = gram.col_as_slice_mut(column as usize);
            let (fours, rest) = totals.as_chunks_mut::<4>();
            for (totals, cells) in fours.iter_mut().zip(leading.as_chunks::<4>().0) {
                *totals = [0, 1, 2, 3].map(|lane| totals[lane] + value * cells[lane]);
            }
            rest.iter_mut()
                .zip(leading.iter().skip(4 * fours.len()))
                .for_each(|(total, cell)| *total += value * cell);
            let factor = leading[0] * value;
            for &(earlier, other) in &entries[..=index] {
                totals[earlier as usize] += factor * other;
            }
        }
    }
}

impl Block<'_> {
    /// Adds `sign` · XᵀWX to the upper triangle of `gram`. No weight may be negative.
    pub fn add_gram(&self, weights: &[f64], sign: f64, gram: &mut Mat<f64>, scratch: &mut Scratch) {
        let head = self.design.head();
        scratch.factors.resize(weights.len(), 0.0);
        with_simd!(_simd => scratch.factors.iter_mut().zip(weights).for_each(|(root, weight)| *root = weight.sqrt()));
        let (count, tile) = (weights.len(), self.tile(&scratch.factors, &mut scratch.tile));
        let by_column = tile.row_stride() == 1 && count > 1;
        if by_column && head <= NARROW {
            with_simd!(simd => add_narrow_product(simd, gram, &scratch.tile[..count * head], count, sign));
        } else {
            add_cross_product(gram.submatrix_mut(0, 0, head, head), tile, sign);
        }
        if head == self.width() {
            return;
        }
        let padded = head.next_multiple_of(4);
        with_simd!(_simd => fill_leading(head, by_column, sign, scratch));
        if self.design.is_sparse() || padded > self.width() {
            self.collect_entries(&mut scratch.entries);
            with_simd!(_simd => add_scattered(gram, padded, scratch));
        } else {
            with_simd!(_simd => self.add_coded_gram(&scratch.product, padded, gram));
        }
    }
}

/// An `f32` Gram matrix of the dense columns in chosen rows: cheap, and good enough for a preconditioner.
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
