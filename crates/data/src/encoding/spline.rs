//! Natural cubic splines, in the basis that R's `ns` uses, so that coefficients can be compared.
//!
//! That basis is the cubic B-splines less the first, turned by the two Householder reflections
//! that clear the second derivatives at the boundaries. Beyond those it goes on in straight lines.

use oddsfit_kernels::{add_scaled, dot};

struct BSplines {
    /// The knots, with each boundary four times.
    knots: Vec<f64>,
}

impl BSplines {
    /// The `derivative` of each B-spline but the first at `x`, which lies within the boundaries.
    fn at(&self, x: f64, derivative: usize, values: &mut Vec<f64>) {
        let (knots, count) = (&self.knots, self.knots.len() - 4);
        let span = (knots.partition_point(|&knot| knot <= x).max(4) - 1).min(count - 1);
        values.clear();
        values.resize(count + 1, 0.0);
        values[span] = 1.0;
        for degree in 1..=3 {
            for i in span - degree..=span {
                let over = |width: f64| if width > 0.0 { width.recip() } else { 0.0 };
                let (left, right) = (
                    values[i] * over(knots[i + degree] - knots[i]),
                    values[i + 1] * over(knots[i + degree + 1] - knots[i + 1]),
                );
                values[i] = if degree + derivative > 3 {
                    degree as f64 * (left - right)
                } else {
                    (x - knots[i]) * left + (knots[i + degree + 1] - x) * right
                };
            }
        }
        values.pop();
        values.remove(0);
    }
}

/// Applies reflections, each of which acts on one coordinate fewer than the one before.
fn reflect(mirrors: &[Vec<f64>], values: &mut [f64]) {
    for (first, mirror) in mirrors.iter().enumerate() {
        let share = dot(mirror, &values[first..]) / mirror[0];
        add_scaled(&mut values[first..], -share, mirror);
    }
}

/// The B-splines on `knots`, and the reflections that make them natural.
fn natural(knots: &[f64]) -> (BSplines, Vec<Vec<f64>>) {
    let (low, high) = (knots[0], knots[knots.len() - 1]);
    let splines = BSplines { knots: [&[low; 3], knots, &[high; 3]].concat() };
    let (mut mirrors, mut values) = (Vec::new(), Vec::new());
    for (first, boundary) in [low, high].into_iter().enumerate() {
        splines.at(boundary, 2, &mut values);
        reflect(&mirrors, &mut values);
        let bend = &values[first..];
        let length = dot(bend, bend).sqrt() * if bend[0] < 0.0 { -1.0 } else { 1.0 };
        mirrors.push(
            bend.iter()
                .enumerate()
                .map(|(at, value)| value / length + f64::from(at == 0))
                .collect(),
        );
    }
    (splines, mirrors)
}

/// For the line below the knots, each span between them and the line above, every column's
/// coefficients in powers of the distance from the nearest knot at or below, or else the first.
pub(super) fn pieces(knots: &[f64]) -> Vec<Vec<Vec<f64>>> {
    let (splines, mirrors) = natural(knots);
    let piece = |at: usize| {
        let (degree, mut values) = (if at == 0 || at == knots.len() { 1 } else { 3 }, Vec::new());
        let mut columns = vec![Vec::new(); knots.len() - 1];
        for (derivative, factorial) in [1.0, 1.0, 2.0, 6.0].into_iter().enumerate().take(degree + 1)
        {
            splines.at(knots[at.max(1) - 1], derivative, &mut values);
            reflect(&mirrors, &mut values);
            columns
                .iter_mut()
                .zip(&values[2..])
                .for_each(|(column, value)| column.push(value / factorial));
        }
        columns
    };
    (0..=knots.len()).map(piece).collect()
}

pub(super) fn columns(knots: &[f64], x: &[f64]) -> Vec<Vec<f64>> {
    let (low, high, (splines, mirrors)) = (knots[0], knots[knots.len() - 1], natural(knots));
    let (mut values, mut slopes) = (Vec::new(), Vec::new());
    let mut columns = vec![Vec::with_capacity(x.len()); knots.len() - 1];
    for &x in x {
        let nearest = x.clamp(low, high);
        splines.at(nearest, 0, &mut values);
        if nearest != x {
            splines.at(nearest, 1, &mut slopes);
            add_scaled(&mut values, x - nearest, &slopes);
        }
        reflect(&mirrors, &mut values);
        columns.iter_mut().zip(&values[2..]).for_each(|(column, &value)| column.push(value));
    }
    columns
}
