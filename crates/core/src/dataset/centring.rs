//! Centring of dense columns, which keeps the digits of those that lie far from zero.

use oddsfit_kernels::Design;

/// The rows that a median is taken of, and those in a design with more columns than both its rows
/// and `WIDE`. Small odd numbers, since any typical value will do.
const PILOT_ROWS: usize = 21;
const WIDE_PILOT_ROWS: usize = 3;
const WIDE: usize = 1000;

/// A few rows of positive weight, from all parts of the data.
pub(crate) fn pilot_rows(design: &Design, weights: Option<&[f64]>) -> Vec<usize> {
    // Each value may be a cache miss, which in a wide design would add up to a whole pass.
    let rows = design.rows();
    let parts = rows.min(if design.head() > rows.max(WIDE) { WIDE_PILOT_ROWS } else { PILOT_ROWS });
    let counts = |row: &usize| weights.is_none_or(|weights| weights[*row] > 0.0);
    (0..parts)
        .filter_map(|part| (rows * part / parts..rows * (part + 1) / parts).find(counts))
        .collect()
}

pub(crate) fn median(values: impl Iterator<Item = f64>, buffer: &mut Vec<f64>) -> Option<f64> {
    buffer.clear();
    buffer.extend(values);
    let middle = buffer.len() / 2;
    (!buffer.is_empty()).then(|| *buffer.select_nth_unstable_by(middle, f64::total_cmp).1)
}

/// Centres each dense column of a model that has an intercept to absorb the shift.
///
/// Any typical value protects the digits, so the median of a few rows saves a pass, and unlike the
/// mean it is not dragged away by an outlier.
pub fn centre(design: &mut Design, weights: Option<&[f64]>) {
    let (rows, mut buffer, width) =
        (pilot_rows(design, weights), Vec::new(), design.centres().len());
    // Read in a loop of their own, many values can be on their way from memory at once.
    let mut values = Vec::with_capacity(rows.len() * width);
    (0..width)
        .for_each(|column| values.extend(rows.iter().map(|&row| design.dense().get(row, column))));
    let typical = |column: usize| {
        let all = values[column * rows.len()..][..rows.len()].iter().copied();
        median(all.filter(|value| value.is_finite()), &mut buffer).unwrap_or(0.0)
    };
    let centres: Vec<f64> = (0..width).map(typical).collect();
    design.set_centres(&centres);
}
