//! A run of rows, and its products with vectors.
//!
//! With k vectors at once, whatever is indexed by column holds a column's k values side by side,
//! and whatever is indexed by row holds one whole vector after another.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par};

use crate::dense::{Packing, each_precision};
use crate::dense_loops::{dot, sum, weighted_dot};
use crate::design::Design;
use crate::real::Real;
use crate::simd::with_simd;

/// The values in a tile for moments (1 MB), and its fewest rows. Rough figures that bear only on
/// speed.
const TILE_VALUES: usize = 1 << 17;
const LEAST_TILE_ROWS: usize = 32;

/// Buffers that one thread reuses from block to block.
#[derive(Default)]
pub struct Scratch {
    pub(crate) tile: Vec<f64>,
    pub(crate) factors: Vec<f64>,
    pub(crate) product: Vec<f64>,
    pub(crate) entries: Entries,
}

/// The coded and sparse entries of a block, by row and then by column, each once.
#[derive(Default)]
pub(crate) struct Entries {
    starts: Vec<usize>,
    cells: Vec<(u32, f64)>,
}

impl Entries {
    pub fn row(&self, row: usize) -> &[(u32, f64)] {
        &self.cells[self.starts[row]..self.starts[row + 1]]
    }

    /// Sorts each row, and folds duplicates into their first copy, leaving zeros in the others.
    fn canonicalize(&mut self) {
        for bounds in self.starts.windows(2) {
            let row = &mut self.cells[bounds[0]..bounds[1]];
            row.sort_unstable_by_key(|cell| cell.0);
            for index in (1..row.len()).rev() {
                if row[index].0 == row[index - 1].0 {
                    row[index - 1].1 += std::mem::take(&mut row[index].1);
                }
            }
        }
    }
}

/// Consecutive rows of a [`Design`].
#[derive(Clone)]
pub struct Block<'a> {
    pub(crate) design: &'a Design<'a>,
    pub(crate) rows: Range<usize>,
    /// How many products will read it.
    visits: usize,
}

impl Block<'_> {
    /// The same block for a pass that takes only the product Xβ, and so must prefetch all of the
    /// next one meanwhile.
    pub fn read_once(self) -> Self {
        Self { visits: 1, ..self }
    }

    /// Which rows of the design these are.
    pub fn rows(&self) -> Range<usize> {
        self.rows.clone()
    }

    /// The number of rows.
    pub fn count(&self) -> usize {
        self.rows.len()
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        self.design.width()
    }

    /// Sets `eta` to X B, for one or several coefficient vectors.
    pub fn product(&self, coefficients: &[f64], eta: &mut Vec<f64>, scratch: &mut Scratch) {
        let (design, count, head) = (self.design, self.count(), self.design.head());
        let vectors = coefficients.len() / self.width();
        eta.clear();
        eta.resize(count * vectors, coefficients[0]);
        if vectors > 1 {
            let tile = self.unweighted_tile(&mut scratch.factors, &mut scratch.tile);
            let leading =
                MatRef::from_row_major_slice(&coefficients[..head * vectors], head, vectors);
            let target = MatMut::from_column_major_slice_mut(eta, count, vectors);
            matmul(target, Accum::Replace, tile, leading, 1.0, Par::Seq);
            self.for_each_scattered(|row, column, value| {
                for (vector, coefficient) in
                    coefficients[column * vectors..][..vectors].iter().enumerate()
                {
                    eta[vector * count + row] += value * coefficient;
                }
            });
            return;
        }
        each_precision!(&design.dense, layout => layout.add_product(self.rows.start, &design.centres, self.visits, &coefficients[1..head], eta));
        self.add_coded_product(coefficients, eta);
        if let Some((first, sparse)) = design.sparse_group() {
            sparse.add_product(&self.rows, &coefficients[first..], eta);
        }
    }

    /// Adds Xᵀ S to `totals`, for one or several vectors S of the rows' `gradients`.
    pub fn add_transposed(&self, gradients: &[f64], totals: &mut [f64], scratch: &mut Scratch) {
        let (design, count, head) = (self.design, self.count(), self.design.head());
        let vectors = totals.len() / self.width();
        if vectors > 1 {
            let tile = self.unweighted_tile(&mut scratch.factors, &mut scratch.tile);
            let target =
                MatMut::from_row_major_slice_mut(&mut totals[..head * vectors], head, vectors);
            let by_row = MatRef::from_column_major_slice(gradients, count, vectors);
            matmul(target, Accum::Add, tile.transpose(), by_row, 1.0, Par::Seq);
            self.for_each_scattered(|row, column, value| {
                for (vector, total) in totals[column * vectors..][..vectors].iter_mut().enumerate()
                {
                    *total += value * gradients[vector * count + row];
                }
            });
            return;
        }
        totals[0] += sum(gradients);
        each_precision!(&design.dense, layout => layout.add_transposed(self.rows.start, &design.centres, gradients, &mut totals[1..head]));
        self.add_coded_transposed(gradients, totals);
        if let Some((first, sparse)) = design.sparse_group() {
            sparse.add_transposed(&self.rows, gradients, &mut totals[first..]);
        }
    }

    /// Adds each column's Σ wᵢxᵢ and Σ wᵢxᵢ², side by side, to `totals`.
    pub fn add_moments(&self, weights: &[f64], totals: &mut [[f64; 2]], scratch: &mut Scratch) {
        let add_to = |[first, second]: &mut [f64; 2], weight: f64, value: f64| {
            *first += weight * value;
            *second += weight * value * value;
        };
        if let Some(sparse) = self.design.only_sparse_rows() {
            totals[0] = totals[0].map(|total| total + sum(weights));
            return sparse.scatter(&self.rows, weights, &mut totals[1..], add_to);
        }
        let mut add =
            |column: usize, weight: f64, value: f64| add_to(&mut totals[column], weight, value);
        if self.design.sparse.as_ref().is_some_and(|sparse| !sparse.distinct()) {
            self.collect_entries(&mut scratch.entries);
            for (row, &weight) in weights.iter().enumerate() {
                scratch
                    .entries
                    .row(row)
                    .iter()
                    .for_each(|&(column, value)| add(column as usize, weight, value));
            }
        } else {
            self.for_each_scattered(|row, column, value| add(column, weights[row], value));
        }
        // A few rows at a time, or the tile of a very wide design would be a copy of it.
        let head = self.design.head();
        let step = (TILE_VALUES / head).max(LEAST_TILE_ROWS);
        for (index, weights) in weights.chunks(step).enumerate() {
            let first = self.rows.start + index * step;
            let part = self.design.block(first..first + weights.len());
            let tile = part.unweighted_tile(&mut scratch.factors, &mut scratch.tile);
            if tile.col_stride() == 1 {
                with_simd!(_simd => for (row, &weight) in scratch.tile.chunks_exact(head).zip(weights) {
                    totals.iter_mut().zip(row).for_each(|(total, &value)| add_to(total, weight, value));
                });
            } else {
                for (total, values) in
                    totals[..head].iter_mut().zip(scratch.tile.chunks_exact(weights.len()))
                {
                    *total = [
                        total[0] + dot(weights, values),
                        total[1] + weighted_dot(weights, values, values),
                    ];
                }
            }
        }
    }

    /// The rows in full, factors expanded, each times its factor.
    pub fn expanded(&self, row_factors: &[f64], scratch: &mut Scratch) -> Mat<f64> {
        let mut full = Mat::zeros(self.count(), self.width());
        full.subcols_mut(0, self.design.head())
            .copy_from(self.tile(row_factors, &mut scratch.tile));
        self.for_each_scattered(|row, column, value| {
            full[(row, column)] += value * row_factors[row]
        });
        full
    }

    /// Calls `visit(row, column, value)` on every value that may be other than zero, counting rows
    /// from the block's first.
    pub fn for_each(&self, mut visit: impl FnMut(usize, usize, f64)) {
        for (index, row) in self.rows().enumerate() {
            visit(index, 0, 1.0);
            for (column, centre) in self.design.centres.iter().enumerate() {
                visit(index, column + 1, self.design.dense.get(row, column) - centre);
            }
        }
        self.for_each_scattered(visit);
    }

    /// As [`Self::for_each`], on the coded and sparse columns alone.
    #[inline(always)]
    pub(crate) fn for_each_scattered(&self, mut visit: impl FnMut(usize, usize, f64)) {
        for (first, group) in self.design.coded_groups() {
            let values = group.values.as_ref().map(|values| &values[self.rows()]);
            for (row, &code) in group.codes[self.rows()].iter().enumerate() {
                visit(row, first + code as usize, values.map_or(1.0, |values| values[row]));
            }
        }
        if let Some((first, sparse)) = self.design.sparse_group() {
            sparse.for_each(&self.rows, |row, column, value| visit(row, first + column, value));
        }
    }

    pub(crate) fn collect_entries(&self, entries: &mut Entries) {
        let Entries { starts, cells } = entries;
        // Two ahead while counting, so that filling moves each start to its right position.
        starts.clear();
        starts.resize(self.count() + 2, self.design.coded.len());
        starts[..2].fill(0);
        if let Some(sparse) = &self.design.sparse {
            sparse.for_each(&self.rows, |row, _, _| starts[row + 2] += 1);
        }
        for index in 1..starts.len() {
            starts[index] += starts[index - 1];
        }
        cells.resize(starts.pop().unwrap_or(0), (0, 0.0));
        self.for_each_scattered(|row, column, value| {
            cells[starts[row + 1]] = (column as u32, value);
            starts[row + 1] += 1;
        });
        if self.design.sparse.as_ref().is_some_and(|sparse| !sparse.canonical()) {
            entries.canonicalize();
        }
    }

    /// The constant and dense columns, each row times its factor.
    pub(crate) fn tile<'t, U: Real>(
        &self,
        row_factors: &[f64],
        buffer: &'t mut Vec<U>,
    ) -> MatRef<'t, U> {
        let centres = &self.design.centres;
        let packing =
            Packing { rows: self.rows(), picked: None, row_factors, centres, column_factors: None };
        faer::reborrow::IntoConst::into_const(
            each_precision!(&self.design.dense, layout => layout.pack(&packing, buffer)),
        )
    }

    pub(crate) fn unweighted_tile<'t>(
        &self,
        ones: &mut Vec<f64>,
        buffer: &'t mut Vec<f64>,
    ) -> MatRef<'t, f64> {
        ones.clear();
        ones.resize(self.count(), 1.0);
        self.tile(ones, buffer)
    }
}

impl Design<'_> {
    /// A run of rows.
    pub fn block(&self, rows: Range<usize>) -> Block<'_> {
        Block { design: self, rows, visits: 2 }
    }
}
