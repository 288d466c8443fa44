//! The loops over the entries of one line.

/// How many entries ahead to prefetch. A rough figure that bears only on speed.
const FETCH_AHEAD: usize = 512;

/// A whole number that is a position along a line.
pub trait Position: Copy {
    /// The same as an index.
    fn index(self) -> usize;
}

impl Position for i32 {
    #[inline(always)]
    fn index(self) -> usize {
        self as usize
    }
}

impl Position for u32 {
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

#[inline(always)]
fn fetch_ahead<I, V>(indices: &[I; 8], values: &[V; 8]) {
    crate::simd::prefetch(indices.as_ptr().wrapping_add(FETCH_AHEAD));
    crate::simd::prefetch(values.as_ptr().wrapping_add(FETCH_AHEAD));
}

/// Σ value · `element(index)`, in several sums so that the loads need not wait for one another.
#[inline(always)]
pub fn product<I: Position, V: Copy + Into<f64>>(
    indices: &[I],
    values: &[V],
    element: impl Fn(usize) -> f64,
) -> f64 {
    let (mut sums, (indices, last_indices), (values, last_values)) =
        ([0.0; 4], indices.as_chunks::<8>(), values.as_chunks::<8>());
    for (indices, values) in indices.iter().zip(values) {
        fetch_ahead(indices, values);
        let term = |position: usize| element(indices[position].index()) * values[position].into();
        (0..4).for_each(|position| sums[position] += term(position) + term(position + 4));
    }
    last_indices
        .iter()
        .zip(last_values)
        .for_each(|(index, &value)| sums[0] += element(index.index()) * value.into());
    (sums[0] + sums[1]) + (sums[2] + sums[3])
}

/// Visits the entries of a line, in a loop that is unrolled because its own upkeep is most of the work.
#[inline(always)]
pub fn each_entry<I: Position, V: Copy + Into<f64>>(
    indices: &[I],
    values: &[V],
    mut visit: impl FnMut(usize, f64),
) {
    let ((indices, last_indices), (values, last_values)) =
        (indices.as_chunks::<8>(), values.as_chunks::<8>());
    for (indices, values) in indices.iter().zip(values) {
        fetch_ahead(indices, values);
        (0..8).for_each(|position| visit(indices[position].index(), values[position].into()));
    }
    last_indices
        .iter()
        .zip(last_values)
        .for_each(|(index, &value)| visit(index.index(), value.into()));
}

#[inline(always)]
pub(super) fn accumulate(total: &mut f64, factor: f64, value: f64) {
    *total += factor * value;
}

#[inline(always)]
pub(crate) fn widen(value: impl Into<f64>) -> f64 {
    value.into()
}
