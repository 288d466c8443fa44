//! Splines in the bases of R's `bs` and `ns` and of `rms::rcs`, so that coefficients can be
//! compared.
//!
//! The basis of `ns` is the cubic B-splines less the first, turned by the two Householder
//! reflections that clear the second derivatives at the boundaries. Beyond those it goes on in
//! straight lines.

use oddsfit_kernels::{add_scaled, dot, with_large_capacity};

/// The highest degree of `bs`. Higher ones oscillate and lose digits to cancellation; the cut-off
/// is a rule of thumb.
pub(super) const HIGHEST_DEGREE: usize = 10;

/// A piecewise polynomial basis, indexed by interval, column and power. The first interval lies
/// below the knots and the last above. Powers are of the distance from the interval's lower knot,
/// or for the first interval from the first knot.
pub(super) type Pieces = Vec<Vec<Vec<f64>>>;

struct BSplines {
    /// The knots, with each boundary once more for each degree.
    knots: Vec<f64>,
    degree: usize,
}

impl BSplines {
    fn new(knots: &[f64], degree: usize) -> Self {
        let [low, high] = [knots[0], knots[knots.len() - 1]].map(|end| vec![end; degree]);
        Self { knots: [&low, knots, &high].concat(), degree }
    }

    /// The derivative of order `derivative` of each B-spline but the first, by the Cox–de Boor
    /// recursion. Beyond the boundaries, the outer pieces are extrapolated.
    fn evaluate(&self, x: f64, derivative: usize, values: &mut Vec<f64>) {
        let (knots, count) = (&self.knots, self.knots.len() - self.degree - 1);
        let span = knots.partition_point(|&knot| knot <= x).clamp(self.degree + 1, count) - 1;
        values.clear();
        values.resize(count + 1, 0.0);
        values[span] = 1.0;
        for degree in 1..=self.degree {
            for i in span - degree..=span {
                let inverse = |width: f64| if width > 0.0 { width.recip() } else { 0.0 };
                let (left, right) = (
                    values[i] * inverse(knots[i + degree] - knots[i]),
                    values[i + 1] * inverse(knots[i + degree + 1] - knots[i + 1]),
                );
                values[i] = if degree + derivative > self.degree {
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

/// Applies Householder reflections, each of which acts on one coordinate fewer than the one before.
fn reflect(reflectors: &[Vec<f64>], values: &mut [f64]) {
    for (first, reflector) in reflectors.iter().enumerate() {
        let share = dot(reflector, &values[first..]) / reflector[0];
        add_scaled(&mut values[first..], -share, reflector);
    }
}

/// The B-splines on `knots`, and the reflections that make them natural.
fn natural(knots: &[f64]) -> (BSplines, Vec<Vec<f64>>) {
    let (low, high) = (knots[0], knots[knots.len() - 1]);
    let splines = BSplines::new(knots, 3);
    let (mut reflectors, mut values) = (Vec::new(), Vec::new());
    for (first, boundary) in [low, high].into_iter().enumerate() {
        splines.evaluate(boundary, 2, &mut values);
        reflect(&reflectors, &mut values);
        let second_derivatives = &values[first..];
        let length = dot(second_derivatives, second_derivatives).sqrt()
            * if second_derivatives[0] < 0.0 { -1.0 } else { 1.0 };
        reflectors.push(
            second_derivatives
                .iter()
                .enumerate()
                .map(|(index, value)| value / length + f64::from(index == 0))
                .collect(),
        );
    }
    (splines, reflectors)
}

/// Each interval's Taylor expansion about its knot, up to the order `degree(interval)`.
fn taylor(
    knots: &[f64],
    degree: impl Fn(usize) -> usize,
    derivatives: impl Fn(f64, usize) -> Vec<f64>,
) -> Pieces {
    let piece = |index: usize| {
        let (mut columns, mut factorial) = (Vec::new(), 1.0);
        for order in 0..=degree(index) {
            let values = derivatives(knots[index.max(1) - 1], order);
            factorial *= order.max(1) as f64;
            columns.resize(values.len(), Vec::new());
            columns
                .iter_mut()
                .zip(values)
                .for_each(|(column, value)| column.push(value / factorial));
        }
        columns
    };
    (0..=knots.len()).map(piece).collect()
}

/// Cubic between the knots, and straight beyond them.
fn natural_degree(knots: &[f64]) -> impl Fn(usize) -> usize {
    |index| if index == 0 || index == knots.len() { 1 } else { 3 }
}

pub(super) fn natural_pieces(knots: &[f64]) -> Pieces {
    let (splines, reflectors) = natural(knots);
    taylor(knots, natural_degree(knots), |x, order| {
        let mut values = Vec::new();
        splines.evaluate(x, order, &mut values);
        reflect(&reflectors, &mut values);
        values.split_off(2)
    })
}

pub(super) fn b_pieces(knots: &[f64], degree: usize) -> Pieces {
    let splines = BSplines::new(knots, degree);
    let derivatives = |x, order| {
        let mut values = Vec::new();
        splines.evaluate(x, order, &mut values);
        values
    };
    taylor(knots, |_| degree, derivatives)
}

/// x, and for each knot t but the last two, a and b: ((x − t)₊³ − (x − a)₊³ (b − t)/(b − a) + (x −
/// b)₊³ (a − t)/(b − a)), over the square of the knots' range. The last cube only straightens the
/// piece beyond b, which is written as a line here so that no cubes have to cancel.
pub(super) fn restricted_pieces(knots: &[f64]) -> Pieces {
    let [others @ .., a, b] = knots else { unreachable!("a sound basis has three knots") };
    taylor(knots, natural_degree(knots), |x, order| {
        let cube = |knot: f64| {
            let factor = if x < knot { 0.0 } else { [1.0, 3.0, 6.0, 6.0][order] };
            factor * (x - knot).powi(3 - order as i32)
        };
        let column =
            |&knot: &f64| (cube(knot) - cube(*a) * (b - knot) / (b - a)) / (b - knots[0]).powi(2);
        std::iter::once([x, 1.0, 0.0, 0.0][order]).chain(others.iter().map(column)).collect()
    })
}

/// The coefficients of x less the first knot in the B-splines, which are Greville's means of knots.
pub(super) fn b_line(knots: &[f64], degree: usize) -> Vec<f64> {
    let all = BSplines::new(knots, degree).knots;
    let mean = |run: &[f64]| run.iter().map(|knot| knot - knots[0]).sum::<f64>() / degree as f64;
    all[2..all.len() - 1].windows(degree).map(mean).collect()
}

/// The same in the natural splines.
pub(super) fn natural_line(knots: &[f64]) -> Vec<f64> {
    let mut line = b_line(knots, 3);
    reflect(&natural(knots).1, &mut line);
    line.split_off(2)
}

pub(super) fn piecewise(knots: &[f64], pieces: &Pieces, x: &[f64]) -> Vec<Vec<f64>> {
    match pieces.iter().flatten().all(|powers| powers.len() <= 4) {
        true => polynomials::<4>(knots, pieces, x),
        false => polynomials::<{ HIGHEST_DEGREE + 1 }>(knots, pieces, x),
    }
}

/// [`piecewise`] for pieces of at most so many `POWERS`.
fn polynomials<const POWERS: usize>(knots: &[f64], pieces: &Pieces, x: &[f64]) -> Vec<Vec<f64>> {
    let place = |&x: &f64| {
        let index = knots.partition_point(|&knot| knot <= x);
        (index, x - knots[index.max(1) - 1])
    };
    let places = Vec::from_iter(x.iter().map(place));
    let column = |column: usize| {
        let padded = |piece: &Vec<Vec<f64>>| -> [f64; POWERS] {
            std::array::from_fn(|power| *piece[column].get(power).unwrap_or(&0.0))
        };
        let (table, mut values) =
            (Vec::from_iter(pieces.iter().map(padded)), with_large_capacity(x.len()));
        values.extend(places.iter().map(|&(index, distance)| {
            table[index].iter().rfold(0.0, |higher, next| higher * distance + next)
        }));
        values
    };
    (0..pieces[0].len()).map(column).collect()
}

pub(super) fn b_columns(knots: &[f64], degree: usize, x: &[f64]) -> Vec<Vec<f64>> {
    let (splines, mut values) = (BSplines::new(knots, degree), Vec::new());
    let mut columns = vec![Vec::with_capacity(x.len()); knots.len() - 2 + degree];
    for &x in x {
        splines.evaluate(x, 0, &mut values);
        columns.iter_mut().zip(&values).for_each(|(column, &value)| column.push(value));
    }
    columns
}

pub(super) fn natural_columns(knots: &[f64], x: &[f64]) -> Vec<Vec<f64>> {
    let (low, high, (splines, reflectors)) = (knots[0], knots[knots.len() - 1], natural(knots));
    let (mut values, mut slopes) = (Vec::new(), Vec::new());
    let mut columns = vec![Vec::with_capacity(x.len()); knots.len() - 1];
    for &x in x {
        let nearest = x.clamp(low, high);
        splines.evaluate(nearest, 0, &mut values);
        if nearest != x {
            splines.evaluate(nearest, 1, &mut slopes);
            add_scaled(&mut values, x - nearest, &slopes);
        }
        reflect(&reflectors, &mut values);
        columns.iter_mut().zip(&values[2..]).for_each(|(column, &value)| column.push(value));
    }
    columns
}
