//! Compressed sparse rows or columns. Entries may be unsorted, and duplicates add up.

mod copies;
pub(crate) mod line;

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use line::{Position, accumulate, each_entry, product, widen};

/// The entries in a block of rows, and the entries that each visit to a column should find. Rough
/// figures that bear only on speed.
const CACHED_ENTRIES: usize = 5_000;
const ENTRIES_PER_VISIT: f64 = 256.0;

/// Positions within the lines of a sparse matrix.
#[derive(Clone)]
pub enum Indices<'a> {
    /// 32-bit positions.
    Narrow(Cow<'a, [i32]>),
    /// 64-bit positions.
    Wide(Cow<'a, [i64]>),
}

impl fmt::Debug for Indices<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Narrow(indices) => write!(out, "Narrow({} indices)", indices.len()),
            Self::Wide(indices) => write!(out, "Wide({} indices)", indices.len()),
        }
    }
}

/// The stored values of a sparse matrix.
#[derive(Clone)]
pub enum Values<'a> {
    /// `f32` values.
    Single(Cow<'a, [f32]>),
    /// `f64` values.
    Double(Cow<'a, [f64]>),
}

impl fmt::Debug for Values<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Single(values) => write!(out, "Single({} values)", values.len()),
            Self::Double(values) => write!(out, "Double({} values)", values.len()),
        }
    }
}

/// What the lines of a sparse matrix are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Orientation {
    /// Rows, as in CSR.
    Rows,
    /// Columns, as in CSC.
    Columns,
}

/// The parts of a sparse matrix contradict one another or its shape.
#[derive(Debug)]
pub struct Malformed;

/// A compressed sparse matrix.
#[derive(Clone)]
pub struct Sparse<'a> {
    orientation: Orientation,
    rows: usize,
    width: usize,
    starts: Vec<usize>,
    indices: Indices<'a>,
    values: Values<'a>,
    /// Whether every line's positions strictly increase.
    canonical: bool,
    /// Whether no line has a position twice.
    distinct: bool,
}

impl fmt::Debug for Sparse<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Sparse")
            .field("orientation", &self.orientation)
            .field("shape", &(self.rows, self.width))
            .field("indices", &self.indices)
            .field("values", &self.values)
            .finish_non_exhaustive()
    }
}

/// Runs `$body` on the index and value slices, whatever their types.
macro_rules! each_type {
    ($sparse:expr, $indices:ident, $values:ident => $body:expr) => {
        match (&$sparse.indices, &$sparse.values) {
            (Indices::Narrow($indices), Values::Single($values)) => $body,
            (Indices::Narrow($indices), Values::Double($values)) => $body,
            (Indices::Wide($indices), Values::Single($values)) => $body,
            (Indices::Wide($indices), Values::Double($values)) => $body,
        }
    };
}
use each_type;

/// The lines that hold some rows' entries, and the positions within them that are those rows'.
struct Window {
    lines: Range<usize>,
    positions: Range<usize>,
}

impl<'a> Sparse<'a> {
    /// A matrix of `rows` by `width`, whose line i has the entries `starts[i]..starts[i + 1]`.
    pub fn new(
        orientation: Orientation,
        (rows, width): (usize, usize),
        starts: Vec<usize>,
        indices: Indices<'a>,
        values: Values<'a>,
    ) -> Result<Self, Malformed> {
        let mut matrix = Self {
            orientation,
            rows,
            width,
            starts,
            indices,
            values,
            canonical: false,
            distinct: false,
        };
        let whole = matrix.window(&(0..rows));
        let stored = each_type!(matrix, indices, values => indices.len().min(values.len()));
        let starts = &matrix.starts;
        if starts.len() != whole.lines.end + 1
            || !starts.is_sorted()
            || starts[whole.lines.end] > stored
        {
            return Err(Malformed);
        }
        matrix.canonical = match &matrix.indices {
            Indices::Narrow(indices) => inspect(starts, indices, whole.positions.end)?,
            Indices::Wide(indices) => inspect(starts, indices, whole.positions.end)?,
        };
        matrix.distinct = matrix.canonical;
        Ok(matrix)
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        self.width
    }

    pub(crate) fn stored(&self) -> usize {
        self.starts[self.starts.len() - 1] - self.starts[0]
    }

    pub(crate) fn canonical(&self) -> bool {
        self.canonical
    }

    pub(crate) fn distinct(&self) -> bool {
        self.distinct
    }

    pub(crate) fn by_row(&self) -> bool {
        self.orientation == Orientation::Rows
    }

    /// The sum of one line's squares.
    pub fn line_square(&self, line: usize) -> f64 {
        each_type!(self, _indices, values => values[self.starts[line]..self.starts[line + 1]].iter().map(|&value| widen(value).powi(2)).sum())
    }

    /// One step of a method that goes line by line: `step` gets the line's product with `vector`, and
    /// returns the multiple of the line to add to it. The line `next` is fetched meanwhile.
    #[inline(always)]
    pub fn update_line(
        &self,
        line: usize,
        next: usize,
        vector: &mut [f64],
        step: impl FnOnce(f64) -> f64,
    ) {
        let (span, ahead) = (self.starts[line]..self.starts[line + 1], self.starts[next]);
        each_type!(self, indices, values => {
            for position in (ahead..ahead + span.len()).step_by(8) {
                crate::simd::prefetch(indices.as_ptr().wrapping_add(position));
                crate::simd::prefetch(values.as_ptr().wrapping_add(position));
            }
            let (indices, values) = (&indices[span.clone()], &values[span]);
            let multiple = step(product(indices, values, |index| vector[index]));
            each_entry(indices, values, |index, value| vector[index] += multiple * value);
        });
    }

    /// How many rows have entries that stay in the second cache between the two products.
    pub(crate) fn cached_rows(&self) -> usize {
        if self.by_row() {
            (CACHED_ENTRIES * self.rows / self.stored().max(1)).max(8)
        } else {
            usize::MAX
        }
    }

    /// The fewest rows worth visiting at once: by column, each visit costs a look at every line.
    pub(crate) fn least_block(&self) -> usize {
        match self.orientation {
            Orientation::Rows => 1,
            Orientation::Columns if self.canonical => {
                let rows = ENTRIES_PER_VISIT * self.width as f64 * self.rows as f64
                    / self.stored().max(1) as f64;
                (rows as usize).min(self.rows.div_ceil(2))
            }
            Orientation::Columns => self.rows.div_ceil(2),
        }
    }

    fn window(&self, rows: &Range<usize>) -> Window {
        match self.orientation {
            Orientation::Rows => Window { lines: rows.clone(), positions: 0..self.width },
            Orientation::Columns => Window { lines: 0..self.width, positions: rows.clone() },
        }
    }

    /// The entries of `line` that may lie in `window`.
    #[inline(always)]
    fn span<I: Position>(&self, indices: &[I], line: usize, window: &Window) -> Range<usize> {
        let (start, end) = (self.starts[line], self.starts[line + 1]);
        if self.orientation == Orientation::Rows || !self.canonical {
            return start..end;
        }
        let before =
            |limit: usize| start + indices[start..end].partition_point(|i| i.index() < limit);
        let Range { start: low, end: high } = window.positions;
        (if low == 0 { start } else { before(low) })..(if high == self.rows {
            end
        } else {
            before(high)
        })
    }

    /// Adds to each line's total its dot product with `by_position`.
    fn gather(&self, window: &Window, by_position: &[f64], by_line: &mut [f64]) {
        let first = window.positions.start;
        each_type!(self, indices, values => for (line, total) in window.lines.clone().zip(by_line) {
            let span = self.span(indices, line, window);
            let (indices, values) = (&indices[span.clone()], &values[span]);
            *total += match self.orientation {
                Orientation::Rows => product(indices, values, |index| by_position[index]),
                Orientation::Columns => product(indices, values, |index| *by_position.get(index.wrapping_sub(first)).unwrap_or(&0.0)),
            };
        });
    }

    /// Has `add` add each entry, with its line's factor, to its place in `by_position`.
    pub(crate) fn scatter<T>(
        &self,
        rows: &Range<usize>,
        by_line: &[f64],
        by_position: &mut [T],
        add: impl Fn(&mut T, f64, f64),
    ) {
        let window = &self.window(rows);
        each_type!(self, indices, values => for (line, &factor) in window.lines.clone().zip(by_line) {
            let span = self.span(indices, line, window);
            let (indices, values) = (&indices[span.clone()], &values[span]);
            match self.orientation {
                Orientation::Rows => each_entry(indices, values, |index, value| add(&mut by_position[index], factor, value)),
                Orientation::Columns => each_entry(indices, values, |index, value| {
                    by_position.get_mut(index.wrapping_sub(rows.start)).into_iter().for_each(|total| add(total, factor, value))
                }),
            }
        });
    }

    pub(crate) fn add_product(&self, rows: &Range<usize>, coefficients: &[f64], eta: &mut [f64]) {
        match self.orientation {
            Orientation::Rows => self.gather(&self.window(rows), coefficients, eta),
            Orientation::Columns => self.scatter(rows, coefficients, eta, accumulate),
        }
    }

    /// Sets `eta` to each equation's linear predictors for `rows`, one equation after another.
    ///
    /// `coefficients` has each equation's in turn, and only those of stored entries are read. The
    /// sums are those of [`Block::product`](crate::Block::product), bit for bit.
    pub fn linear_predictors(
        &self,
        rows: &Range<usize>,
        intercepts: &[f64],
        coefficients: &[f64],
        eta: &mut Vec<f64>,
    ) {
        eta.clear();
        eta.extend(intercepts.iter().flat_map(|&value| std::iter::repeat_n(value, rows.len())));
        if intercepts.len() == 1 {
            return self.add_product(rows, coefficients, eta);
        }
        self.for_each(rows, |row, column, value| {
            for equation in 0..intercepts.len() {
                eta[equation * rows.len() + row] +=
                    value * coefficients[equation * self.width + column];
            }
        });
    }

    pub(crate) fn add_transposed(
        &self,
        rows: &Range<usize>,
        gradients: &[f64],
        totals: &mut [f64],
    ) {
        match self.orientation {
            Orientation::Rows => self.scatter(rows, gradients, totals, accumulate),
            Orientation::Columns => self.gather(&self.window(rows), gradients, totals),
        }
    }

    /// Calls `visit(row − rows.start, column, value)` on each stored entry of `rows`.
    #[inline(always)]
    pub fn for_each(&self, rows: &Range<usize>, mut visit: impl FnMut(usize, usize, f64)) {
        let window = self.window(rows);
        each_type!(self, indices, values => for line in window.lines.clone() {
            let span = self.span(indices, line, &window);
            for (position, &value) in indices[span.clone()].iter().zip(&values[span]) {
                match self.orientation {
                    Orientation::Rows => visit(line - rows.start, position.index(), widen(value)),
                    Orientation::Columns if rows.contains(&position.index()) => {
                        visit(position.index() - rows.start, line, widen(value));
                    }
                    Orientation::Columns => {}
                }
            }
        });
    }

    /// Calls `visit(row, value)` on the entries of `column`, if the matrix is stored by column.
    pub(crate) fn visit_column(&self, column: usize, mut visit: impl FnMut(usize, f64)) -> bool {
        let by_column = self.orientation == Orientation::Columns;
        if by_column {
            each_type!(self, indices, values => for index in self.starts[column]..self.starts[column + 1] {
                visit(indices[index].index(), widen(values[index]));
            });
        }
        by_column
    }
}

/// Checks that positions lie below `limit`, and tells whether each line's strictly increase.
fn inspect<I: Position + Ord + Default>(
    starts: &[usize],
    indices: &[I],
    limit: usize,
) -> Result<bool, Malformed> {
    let mut canonical = true;
    for bounds in starts.windows(2) {
        let line = &indices[bounds[0]..bounds[1]];
        let (Some(first), Some(last)) = (line.first(), line.last()) else { continue };
        let rising = line.iter().zip(&line[1..]).fold(true, |rising, (a, b)| rising & (a < b));
        let inside = if rising {
            first.index() < limit && last.index() < limit
        } else {
            line.iter().all(|position| position.index() < limit)
        };
        if !inside {
            return Err(Malformed);
        }
        canonical &= rising;
    }
    Ok(canonical)
}
