//! Dense columns: `f32` or `f64`, by row or by column, borrowed or owned.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use faer::MatMut;

use crate::dense_loops::{Columns, Rows};
use crate::real::Real;
use crate::runtime::{Interrupted, Runtime};
use crate::simd::{prefetch, with_simd};

/// The values that one task copies. A rough figure that bears only on speed.
const VALUES_PER_TASK: usize = 1 << 18;

/// How dense values lie in memory.
#[derive(Clone)]
pub enum Layout<'a, T: Real> {
    /// Row after row.
    Rows {
        /// The values, from the first of the first row.
        values: Cow<'a, [T]>,
        /// The number of columns.
        width: usize,
        /// The distance between the starts of two rows.
        stride: usize,
    },
    /// One slice a column, as in a data frame or a column-major matrix.
    Columns(Vec<Cow<'a, [T]>>),
}

impl<T: Real> fmt::Debug for Layout<'_, T> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Rows { values, width, stride } => {
                write!(out, "Rows({} values, width {width}, stride {stride})", values.len())
            }
            Self::Columns(columns) => write!(out, "Columns({} columns)", columns.len()),
        }
    }
}

/// Dense columns of either precision.
#[derive(Clone, Debug)]
pub enum Dense<'a> {
    /// `f32` values.
    Single(Layout<'a, f32>),
    /// `f64` values.
    Double(Layout<'a, f64>),
}

/// Runs `$body` on the layout, whatever its precision.
macro_rules! each_precision {
    ($dense:expr, $layout:ident => $body:expr) => {
        match $dense {
            $crate::dense::Dense::Single($layout) => $body,
            $crate::dense::Dense::Double($layout) => $body,
        }
    };
}
pub(crate) use each_precision;

impl Dense<'_> {
    /// The number of columns.
    pub fn width(&self) -> usize {
        each_precision!(self, layout => layout.width())
    }

    /// The value in one cell.
    #[inline]
    pub fn get(&self, row: usize, column: usize) -> f64 {
        each_precision!(self, layout => layout.get(row, column))
    }

    /// Whether there are values for so many rows.
    pub fn has_rows(&self, rows: usize) -> bool {
        each_precision!(self, layout => match layout {
            Layout::Rows { values, width, stride } => stride >= width && (rows == 0 || values.len() >= (rows - 1) * stride + width),
            Layout::Columns(columns) => columns.iter().all(|column| column.len() == rows),
        })
    }

    pub(crate) fn by_row(&self) -> bool {
        each_precision!(self, layout => matches!(layout, Layout::Rows { .. }))
    }

    pub(crate) fn row_bytes(&self) -> usize {
        self.width() * if matches!(self, Self::Single(_)) { 4 } else { 8 }
    }

    pub(crate) fn gather(
        &self,
        rows: &[usize],
        runtime: &Runtime,
    ) -> Result<Dense<'static>, Interrupted> {
        Ok(match self {
            Self::Single(layout) => Dense::Single(layout.gather(rows, runtime)?),
            Self::Double(layout) => Dense::Double(layout.gather(rows, runtime)?),
        })
    }
}

/// A loop along a row of no more values than this costs more to start than to run. A rough figure
/// for speed.
const SHORT_ROW: usize = 12;

/// Which rows go into a tile, and what each value is multiplied by once it is centred.
pub(crate) struct Packing<'a> {
    pub rows: Range<usize>,
    /// Positions within `rows`, if not all of them.
    pub picked: Option<&'a [usize]>,
    pub row_factors: &'a [f64],
    pub centres: &'a [f64],
    pub column_factors: Option<&'a [f64]>,
}

impl<T: Real> Layout<'_, T> {
    fn width(&self) -> usize {
        match self {
            Self::Rows { width, .. } => *width,
            Self::Columns(columns) => columns.len(),
        }
    }

    fn get(&self, row: usize, column: usize) -> f64 {
        match self {
            Self::Rows { values, stride, .. } => values[row * stride + column].into(),
            Self::Columns(columns) => columns[column][row].into(),
        }
    }

    fn gather(&self, rows: &[usize], runtime: &Runtime) -> Result<Layout<'static, T>, Interrupted> {
        Ok(match *self {
            Self::Rows { ref values, width, stride } => {
                let mut copy = crate::memory::large_zeros(rows.len() * width);
                let share = VALUES_PER_TASK / width + 1;
                runtime.map(
                    copy.chunks_mut(share * width).zip(rows.chunks(share)),
                    |(copy, rows)| {
                        for (index, line) in copy.chunks_exact_mut(width).enumerate() {
                            let later =
                                &values[rows.get(index + 8).unwrap_or(&0) * stride..][..width];
                            later.iter().step_by(8).take(8).for_each(|value| prefetch(value));
                            line.copy_from_slice(&values[rows[index] * stride..][..width]);
                        }
                    },
                )?;
                Layout::Rows { values: copy.into(), width, stride: width }
            }
            Self::Columns(ref columns) => Layout::Columns(
                runtime.map(columns, |column| rows.iter().map(|&row| column[row]).collect())?,
            ),
        })
    }

    pub(crate) fn add_product(
        &self,
        first_row: usize,
        centres: &[f64],
        visits: usize,
        coefficients: &[f64],
        eta: &mut [f64],
    ) {
        match *self {
            Self::Rows { ref values, stride, .. } => {
                Rows { values: &values[first_row * stride..], stride, centres }.add_product(
                    visits,
                    coefficients,
                    eta,
                );
            }
            Self::Columns(ref columns) => {
                Columns { columns, first_row, centres }.add_product(coefficients, eta)
            }
        }
    }

    pub(crate) fn add_transposed(
        &self,
        first_row: usize,
        centres: &[f64],
        gradients: &[f64],
        totals: &mut [f64],
    ) {
        match *self {
            Self::Rows { ref values, stride, .. } => {
                Rows { values: &values[first_row * stride..], stride, centres }
                    .add_transposed(gradients, totals);
            }
            Self::Columns(ref columns) => {
                Columns { columns, first_row, centres }.add_transposed(gradients, totals)
            }
        }
    }

    /// Copies rows into `buffer` for a matrix product, after a constant first column. The tile
    /// keeps the order of the source, so both are read and written in sequence, unless its rows are short.
    pub(crate) fn pack<'t, U: Real>(
        &self,
        packing: &Packing,
        buffer: &'t mut Vec<U>,
    ) -> MatMut<'t, U> {
        let (count, width) = (packing.row_factors.len(), self.width() + 1);
        if buffer.len() < count * width {
            buffer.resize(count * width, U::default());
        }
        let tile = &mut buffer[..count * width];
        with_simd!(_simd => self.fill(packing, tile));
        match self {
            Self::Rows { width: own, .. } if *own > SHORT_ROW => {
                MatMut::from_row_major_slice_mut(tile, count, width)
            }
            _ => MatMut::from_column_major_slice_mut(tile, count, width),
        }
    }

    #[inline(always)]
    fn fill<U: Real>(&self, packing: &Packing, tile: &mut [U]) {
        let Packing { ref rows, picked, row_factors, centres, column_factors } = *packing;
        match *self {
            Self::Rows { ref values, width, stride } if width <= SHORT_ROW => {
                let mut lines = tile.chunks_exact_mut(row_factors.len().max(1));
                lines
                    .next()
                    .into_iter()
                    .flatten()
                    .zip(row_factors)
                    .for_each(|(cell, &factor)| *cell = U::nearest(factor));
                for (column, line) in lines.enumerate() {
                    let (values, scale) = (
                        &values[rows.start * stride + column..],
                        column_factors.map_or(1.0, |scales| scales[column]),
                    );
                    for (index, (cell, factor)) in line.iter_mut().zip(row_factors).enumerate() {
                        let value = values[picked.map_or(index, |picked| picked[index]) * stride];
                        *cell = U::nearest((value.into() - centres[column]) * scale * factor);
                    }
                }
            }
            Self::Rows { ref values, width, stride } => {
                for (index, (line, &factor)) in
                    tile.chunks_exact_mut(width + 1).zip(row_factors).enumerate()
                {
                    let row = rows.start + picked.map_or(index, |picked| picked[index]);
                    line[0] = U::nearest(factor);
                    let cells =
                        line[1..].iter_mut().zip(&values[row * stride..][..width]).zip(centres);
                    if let Some(scales) = column_factors {
                        for (((cell, &value), centre), scale) in cells.zip(scales) {
                            *cell = U::nearest((value.into() - centre) * scale * factor);
                        }
                    } else {
                        for ((cell, &value), centre) in cells {
                            *cell = U::nearest((value.into() - centre) * factor);
                        }
                    }
                }
            }
            Self::Columns(ref columns) => {
                let (constant, rest) = tile.split_at_mut(row_factors.len());
                for (cell, &factor) in constant.iter_mut().zip(row_factors) {
                    *cell = U::nearest(factor);
                }
                for (index, line) in rest.chunks_exact_mut(row_factors.len().max(1)).enumerate() {
                    let (values, centre) = (&columns[index][rows.clone()], centres[index]);
                    let scale = column_factors.map_or(1.0, |scales| scales[index]);
                    let cells = line.iter_mut().zip(row_factors);
                    if let Some(picked) = picked {
                        for ((cell, factor), &row) in cells.zip(picked) {
                            *cell = U::nearest((values[row].into() - centre) * scale * factor);
                        }
                    } else {
                        for ((cell, factor), &value) in cells.zip(values) {
                            *cell = U::nearest((value.into() - centre) * scale * factor);
                        }
                    }
                }
            }
        }
    }
}
