//! Compressed sparse rows or columns. Entries may be unsorted, and duplicates add up.

use std::borrow::Cow;
use std::ops::Range;

/// Positions within the lines of a sparse matrix.
#[derive(Clone)]
pub enum Indices<'a> {
    /// 32-bit positions.
    Narrow(Cow<'a, [i32]>),
    /// 64-bit positions.
    Wide(Cow<'a, [i64]>),
}

/// The stored values of a sparse matrix.
#[derive(Clone)]
pub enum Values<'a> {
    /// `f32` values.
    Single(Cow<'a, [f32]>),
    /// `f64` values.
    Double(Cow<'a, [f64]>),
}

/// What the lines of a sparse matrix are.
#[derive(Clone, Copy, PartialEq, Eq)]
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
}

trait Position: Copy {
    fn index(self) -> usize;
}

impl Position for i32 {
    #[inline(always)]
    fn index(self) -> usize {
        self as usize
    }
}

impl Position for i64 {
    #[inline(always)]
    fn index(self) -> usize {
        self as usize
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
        let mut matrix =
            Self { orientation, rows, width, starts, indices, values, canonical: false };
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

    /// The fewest rows worth visiting at once: by column, each visit costs a look at every line.
    pub(crate) fn least_block(&self) -> usize {
        match self.orientation {
            Orientation::Rows => 1,
            Orientation::Columns if self.canonical => {
                let rows =
                    256.0 * self.width as f64 * self.rows as f64 / self.stored().max(1) as f64;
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
            let (ahead, indices, values) = (&indices[span.start..], &indices[span.clone()], &values[span]);
            let product = |at: usize| {
                fetch_ahead(ahead, at, first, by_position);
                by_position.get(indices[at].index().wrapping_sub(first)).map_or(0.0, |x| x * widen(values[at]))
            };
            let mut sums = [0.0; 2];
            for pair in 0..indices.len() / 2 {
                sums[0] += product(2 * pair);
                sums[1] += product(2 * pair + 1);
            }
            *total += sums[0] + sums[1] + if indices.len() % 2 == 1 { product(indices.len() - 1) } else { 0.0 };
        });
    }

    /// Adds each line, times its factor, to `by_position`.
    fn scatter(&self, window: &Window, by_line: &[f64], by_position: &mut [f64]) {
        let first = window.positions.start;
        each_type!(self, indices, values => for (line, factor) in window.lines.clone().zip(by_line) {
            let span = self.span(indices, line, window);
            let ahead = &indices[span.start..];
            for (at, (position, &value)) in indices[span.clone()].iter().zip(&values[span]).enumerate() {
                fetch_ahead(ahead, at, first, by_position);
                if let Some(total) = by_position.get_mut(position.index().wrapping_sub(first)) {
                    *total += factor * widen(value);
                }
            }
        });
    }

    pub(crate) fn add_scores(&self, rows: &Range<usize>, coefficients: &[f64], scores: &mut [f64]) {
        match self.orientation {
            Orientation::Rows => self.gather(&self.window(rows), coefficients, scores),
            Orientation::Columns => self.scatter(&self.window(rows), coefficients, scores),
        }
    }

    pub(crate) fn add_transposed(&self, rows: &Range<usize>, slopes: &[f64], totals: &mut [f64]) {
        match self.orientation {
            Orientation::Rows => self.scatter(&self.window(rows), slopes, totals),
            Orientation::Columns => self.gather(&self.window(rows), slopes, totals),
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
            each_type!(self, indices, values => for at in self.starts[column]..self.starts[column + 1] {
                visit(indices[at].index(), widen(values[at]));
            });
        }
        by_column
    }
}

/// Asks for the element that a later entry will need. Positions are as good as random, and the
/// vector is often too large for the nearer caches.
#[inline(always)]
fn fetch_ahead<I: Position>(indices: &[I], at: usize, first: usize, vector: &[f64]) {
    if let Some(position) = indices.get(at + 32) {
        crate::simd::prefetch(vector.as_ptr().wrapping_add(position.index().wrapping_sub(first)));
    }
}

#[inline(always)]
fn widen(value: impl Into<f64>) -> f64 {
    value.into()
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
