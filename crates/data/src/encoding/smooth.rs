//! The basis of `s(x)`: natural cubic splines, turned so that their penalty is a plain ridge.
//!
//! The first column is x, standardized. The others have mean zero, are orthogonal to it and to one
//! another over the fitted rows, and come smoothest first (Demmler and Reinsch, 1975). The sum of
//! their squared coefficients is proportional to ∫ f″².

use faer::{Mat, Side};

use super::basis::{Basis, WeightedColumn};
use super::column_sums::Query;
use super::spline::Pieces;

/// The powers of a row's place in its interval that a product of two cubics has.
pub(super) const MOMENTS: usize = 7;

/// Cubics on consecutive intervals, each in powers of the share of its interval that is covered.
type Cubics = Vec<[f64; 4]>;

/// The mean of the product of two functions, given each interval's `moments` as shares of all rows.
fn mean_product(moments: &[[f64; MOMENTS]], first: &Cubics, second: &Cubics) -> f64 {
    let of_interval = |(moments, (a, b)): (&[f64; MOMENTS], (&[f64; 4], &[f64; 4]))| {
        (0..16).map(|pair| a[pair / 4] * b[pair % 4] * moments[pair / 4 + pair % 4]).sum::<f64>()
    };
    moments.iter().zip(first.iter().zip(second)).map(of_interval).sum()
}

fn add_scaled(total: &mut Cubics, factor: f64, more: &Cubics) {
    oddsfit_kernels::add_scaled(total.as_flattened_mut(), factor, more.as_flattened());
}

/// The spline with these second derivatives at the knots, which starts flat at zero.
fn integrated(widths: &[f64], second: impl Fn(usize) -> f64) -> Cubics {
    let (mut value, mut slope) = (0.0, 0.0);
    let piece = |(index, &width): (usize, &f64)| {
        let (low, high, square) = (second(index), second(index + 1), width * width);
        let piece = [value, slope * width, 0.5 * low * square, (high - low) * square / 6.0];
        (value, slope) = (piece.iter().sum(), slope + 0.5 * (low + high) * width);
        piece
    };
    widths.iter().enumerate().map(piece).collect()
}

/// Splines whose second derivatives are orthonormal.
fn unit_penalty_splines(widths: &[f64]) -> Option<Vec<Cubics>> {
    let inner = widths.len() - 1;
    // ∫ f″² is a quadratic form in the second derivatives at the inner knots, since f″ is linear between them.
    let form = Mat::from_fn(inner, inner, |i, j| match i.abs_diff(j) {
        0 => (widths[i] + widths[i + 1]) / 3.0,
        1 => widths[i.max(j)] / 6.0,
        _ => 0.0,
    });
    let (factor, mut root) = (form.llt(Side::Lower).ok()?, Mat::<f64>::identity(inner, inner));
    factor.L().transpose().solve_upper_triangular_in_place(&mut root);
    let spline = |column: usize| {
        integrated(widths, |knot| {
            *root.col_as_slice(column).get(knot.wrapping_sub(1)).unwrap_or(&0.0)
        })
    };
    Some((0..inner).map(spline).collect())
}

/// The columns on intervals of these `widths`.
fn columns(widths: &[f64], moments: &[[f64; MOMENTS]]) -> Option<Vec<Cubics>> {
    let product = |first: &Cubics, second: &Cubics| mean_product(moments, first, second);
    let without = |mut function: Cubics, others: &[&Cubics]| {
        for other in others {
            let share = product(&function, other) / product(other, other);
            add_scaled(&mut function, -share, other);
        }
        function
    };
    let constant = vec![[1.0, 0.0, 0.0, 0.0]; widths.len()];
    let line = widths.iter().scan(0.0, |start, &width| {
        Some([std::mem::replace(start, *start + width), width, 0.0, 0.0])
    });
    let line = without(line.collect(), &[&constant]);
    let curves = unit_penalty_splines(widths)?.into_iter();
    let curves = Vec::from_iter(curves.map(|own| without(own, &[&constant, &line])));
    let gram = Mat::from_fn(curves.len(), curves.len(), |i, j| product(&curves[i], &curves[j]));
    let eigen = gram.self_adjoint_eigen(Side::Lower).ok()?;
    let combined = |parts: &mut dyn Iterator<Item = (f64, &Cubics)>, variance: f64| {
        let mut total = vec![[0.0; 4]; widths.len()];
        parts.for_each(|(factor, own)| add_scaled(&mut total, factor / variance.sqrt(), own));
        // An eigenvector's sign is arbitrary, so each column is made to end above zero.
        let sign = total[widths.len() - 1].iter().sum::<f64>().signum();
        total.as_flattened_mut().iter_mut().for_each(|own| *own *= sign);
        total
    };
    let turned = |column: usize| {
        let factors = eigen.U().col(column).iter().copied();
        combined(&mut factors.zip(&curves), eigen.S()[curves.len() - 1])
    };
    let first = combined(&mut [(1.0, &line)].into_iter(), product(&line, &line));
    Some([first].into_iter().chain((0..curves.len()).rev().map(turned)).collect())
}

/// The `columns` in powers of x's own distance from each knot, and straight beyond the last.
fn pieces(knots: &[f64], columns: &[Cubics]) -> Pieces {
    let last = knots.len() - 2;
    let width = |interval: usize| knots[interval + 1] - knots[interval];
    let inside = |own: &Cubics, interval: usize| {
        Vec::from_iter(
            (0..4).map(|power| own[interval][power] / width(interval).powi(power as i32)),
        )
    };
    let piece = |index: usize, own: &Cubics| match index {
        0 => inside(own, 0)[..2].to_vec(),
        _ if index <= last + 1 => inside(own, index - 1),
        _ => {
            let [a, b, c, d] = own[last];
            vec![a + b + c + d, (b + 2.0 * c + 3.0 * d) / width(last)]
        }
    };
    (0..=knots.len()).map(|index| columns.iter().map(|own| piece(index, own)).collect()).collect()
}

/// The basis on these `knots`, unless rounding leaves none.
pub(super) fn basis<E>(knots: Vec<f64>, values: &WeightedColumn<E>) -> Result<Option<Basis>, E> {
    let mut moments = (values.ask)(Query::Moments { knots: knots.clone() })?.moments;
    let total: f64 = moments.iter().map(|own| own[0]).sum();
    moments.as_flattened_mut().iter_mut().for_each(|own| *own /= total);
    let range = knots[knots.len() - 1] - knots[0];
    let widths = Vec::from_iter(knots.array_windows().map(|[low, high]| (high - low) / range));
    let found = columns(&widths, &moments).map(|columns| pieces(&knots, &columns));
    Ok(found.map(|pieces| Basis::Smooth { knots, pieces }).filter(Basis::is_valid))
}
