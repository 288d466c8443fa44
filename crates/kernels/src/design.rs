//! A design matrix that borrows its columns and never expands a factor.

use std::borrow::Cow;

use crate::dense::{Dense, Layout};
use crate::runtime::{Interrupted, Runtime};
use crate::sparse::Sparse;

/// The bytes and the rows in a block: about a first-level cache by row, and more by column, where
/// each column needs a long run. Rough figures that bear on speed and the order of sums.
const ROW_MAJOR_BYTES: usize = 48 << 10;
const COLUMN_MAJOR_BYTES: usize = 192 << 10;
const LEAST_ROW_MAJOR_ROWS: usize = 8;
const MOST_ROW_MAJOR_ROWS: usize = 512;
const LEAST_COLUMN_MAJOR_ROWS: usize = 256;
const MOST_COLUMN_MAJOR_ROWS: usize = 1024;

/// A group of columns of which each row has one: a factor, or a factor times a number.
#[derive(Clone)]
pub struct Coded<'a> {
    /// Each row's column within the group.
    pub codes: Cow<'a, [u32]>,
    /// The number of columns, which is above every code.
    pub width: usize,
    /// Each row's value in its column, if that is not 1.
    pub values: Option<Cow<'a, [f64]>>,
}

/// A constant column, then dense, coded and sparse ones, numbered in that order.
///
/// Every product sees a dense column less its centre.
#[derive(Clone)]
pub struct Design<'a> {
    pub(crate) rows: usize,
    pub(crate) dense: Dense<'a>,
    pub(crate) centres: Vec<f64>,
    pub(crate) coded: Vec<Coded<'a>>,
    pub(crate) sparse: Option<Sparse<'a>>,
    width: usize,
}

impl<'a> Design<'a> {
    /// A design of `rows` rows, with every centre at zero.
    pub fn new(
        rows: usize,
        dense: Option<Dense<'a>>,
        coded: Vec<Coded<'a>>,
        sparse: Option<Sparse<'a>>,
    ) -> Self {
        let dense = dense
            .filter(|dense| dense.width() > 0)
            .unwrap_or(Dense::Double(Layout::Columns(Vec::new())));
        let width = 1
            + dense.width()
            + coded.iter().map(|group| group.width).sum::<usize>()
            + sparse.as_ref().map_or(0, Sparse::width);
        Self { rows, centres: vec![0.0; dense.width()], dense, coded, sparse, width }
    }

    /// The same design with one more coded group, whose columns come before any sparse ones.
    pub fn with_coded(mut self, group: Coded<'a>) -> Self {
        self.width += group.width;
        self.coded.push(group);
        self
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns, the constant one included.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The dense columns, which are numbered from 1.
    pub fn dense(&self) -> &Dense<'a> {
        &self.dense
    }

    /// The coded groups, whose columns follow those.
    pub fn coded(&self) -> &[Coded<'a>] {
        &self.coded
    }

    /// What is subtracted from each dense column.
    pub fn centres(&self) -> &[f64] {
        &self.centres
    }

    /// Sets what is subtracted from each dense column.
    pub fn set_centres(&mut self, centres: &[f64]) {
        self.centres.copy_from_slice(centres);
    }

    /// The number of leading columns that are stored in full: the constant and the dense ones.
    pub fn head(&self) -> usize {
        1 + self.centres.len()
    }

    /// Whether there are sparse columns.
    pub fn is_sparse(&self) -> bool {
        self.sparse.is_some()
    }

    /// The sparse columns, if they are stored by row, each entry once, and are all that there is
    /// beside the constant.
    pub fn only_sparse_rows(&self) -> Option<&Sparse<'a>> {
        self.sparse.as_ref().filter(|sparse| {
            sparse.by_row() && sparse.distinct() && sparse.width() + 1 == self.width
        })
    }

    /// The sparse columns, if they are all that there is beside the constant and have fewer entries
    /// than columns. A pass over such entries costs less than a copy of the coefficients.
    pub fn only_few_entries(&self) -> Option<&Sparse<'a>> {
        self.sparse
            .as_ref()
            .filter(|sparse| sparse.stored() < sparse.width() && sparse.width() + 1 == self.width)
    }

    /// A design of [`Self::only_sparse_rows`] with its commonest columns first, and each column's old
    /// number. Those that are empty in every row that `counts` become one last column, which has none.
    pub fn compacted(
        &self,
        counts: &(dyn Fn(usize) -> bool + Sync),
        runtime: &Runtime,
    ) -> Result<Option<(Design<'_>, Vec<usize>)>, Interrupted> {
        let Some(sparse) = self.only_sparse_rows() else { return Ok(None) };
        let (sparse, origins) = sparse.compacted(counts, &runtime.unreported())?;
        let origins = std::iter::once(0).chain(origins.into_iter().map(|origin| origin + 1));
        Ok(Some((Design::new(self.rows, None, Vec::new(), Some(sparse)), origins.collect())))
    }

    /// The mean number of coded and sparse entries in a row.
    pub fn scattered_per_row(&self) -> f64 {
        self.coded.len() as f64
            + self.sparse.as_ref().map_or(0, Sparse::stored) as f64 / self.rows.max(1) as f64
    }

    /// How many rows stay in cache between the product Xβ and the transposed product.
    pub fn block_rows(&self) -> usize {
        let bytes = self.dense.row_bytes().max(1);
        let cached = if self.dense.by_row() {
            (ROW_MAJOR_BYTES / bytes).clamp(LEAST_ROW_MAJOR_ROWS, MOST_ROW_MAJOR_ROWS)
        } else {
            (COLUMN_MAJOR_BYTES / bytes).clamp(LEAST_COLUMN_MAJOR_ROWS, MOST_COLUMN_MAJOR_ROWS)
        };
        let rows = self
            .sparse
            .as_ref()
            .map_or(cached, |sparse| cached.min(sparse.cached_rows()).max(sparse.least_block()));
        rows.next_multiple_of(if rows > 64 { 16 } else { 8 })
    }

    /// Each coded group, with the number of its first column.
    pub(crate) fn coded_groups(&self) -> impl Iterator<Item = (usize, &Coded<'a>)> {
        self.coded.iter().scan(self.head(), |next, group| {
            Some((std::mem::replace(next, *next + group.width), group))
        })
    }

    /// The sparse columns, with the number of the first.
    pub(crate) fn sparse_group(&self) -> Option<(usize, &Sparse<'a>)> {
        self.sparse.as_ref().map(|sparse| (self.width - sparse.width(), sparse))
    }

    /// A copy of some rows, unless there are sparse columns.
    pub fn gather(
        &self,
        rows: &[usize],
        runtime: &Runtime,
    ) -> Result<Option<Design<'static>>, Interrupted> {
        if self.is_sparse() {
            return Ok(None);
        }
        let coded = self.coded.iter().map(|group| Coded {
            codes: rows.iter().map(|&row| group.codes[row]).collect(),
            width: group.width,
            values: group
                .values
                .as_ref()
                .map(|values| rows.iter().map(|&row| values[row]).collect()),
        });
        let mut copy = Design::new(
            rows.len(),
            Some(self.dense.gather(rows, &runtime.unreported())?),
            coded.collect(),
            None,
        );
        copy.set_centres(&self.centres);
        Ok(Some(copy))
    }

    /// A copy of its centred columns in `f32`, if it has only dense ones in `f64`, all are in
    /// range, and there is room.
    pub fn in_single_precision(
        &self,
        runtime: &Runtime,
    ) -> Result<Option<Design<'static>>, Interrupted> {
        let suits = self.head() == self.width && matches!(self.dense, Dense::Double(_));
        if !suits
            || crate::check_room((self.rows * self.width / 2) as f64, String::new, "").is_err()
        {
            return Ok(None);
        }
        let mut columns =
            Vec::from_iter(self.centres.iter().map(|_| crate::large_zeros::<f32>(self.rows)));
        // A cache line of a row holds eight columns.
        runtime.unreported().map(columns.chunks_mut(8).enumerate(), |(part, columns)| {
            for first in (0..self.rows).step_by(MOST_ROW_MAJOR_ROWS) {
                for (column, values) in (8 * part..).zip(&mut *columns) {
                    for row in first..self.rows.min(first + MOST_ROW_MAJOR_ROWS) {
                        values[row] = (self.dense.get(row, column) - self.centres[column]) as f32;
                    }
                }
            }
        })?;
        if !columns.iter().all(|values| values.iter().fold(true, |all, own| all & own.is_finite()))
        {
            return Ok(None);
        }
        let dense = Dense::Single(Layout::Columns(columns.into_iter().map(Cow::Owned).collect()));
        Ok(Some(Design::new(self.rows, Some(dense), Vec::new(), None)))
    }

    /// The first value that is NaN or infinite, as `(row, column, value)`.
    pub fn first_non_finite(&self) -> Option<(usize, usize, f64)> {
        let cells =
            (0..self.rows).flat_map(|row| (1..self.head()).map(move |column| (row, column)));
        let mut found = cells
            .map(|(row, column)| (row, column, self.dense.get(row, column - 1)))
            .find(|cell| !cell.2.is_finite());
        self.block(0..self.rows).for_each_scattered(|row, column, value| {
            if !value.is_finite() && found.is_none_or(|earlier| row < earlier.0) {
                found = Some((row, column, value));
            }
        });
        found
    }
}
