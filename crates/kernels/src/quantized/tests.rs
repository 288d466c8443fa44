//! Rounded copies at every instruction set, against the matrix itself.

use faer::{ColRef, Mat};

use super::{Quantized, QuantizedColumns};
use crate::tests::at_every_level;
use crate::{Dense, Design, Layout, Runtime};

fn by_column(x: &Mat<f64>) -> Design<'_> {
    let columns = (0..x.ncols()).map(|column| x.col_as_slice(column).into()).collect();
    Design::new(x.nrows(), Some(Dense::Double(Layout::Columns(columns))), Vec::new(), None)
}

#[test]
fn the_products_of_rounded_rows_keep_four_digits_of_each_columns_size() {
    let (rng, rows, width) = (&mut fastrand::Rng::with_seed(1), 301, 45);
    let sizes = Vec::from_iter((0..width).map(|column| 10f64.powi(column as i32 - 20)));
    let unit = Mat::from_fn(rows, width, |row, _| if row == 280 { 0.0 } else { rng.f64() - 0.5 });
    let x = Mat::from_fn(rows, width, |row, column| (7.0 + unit[(row, column)]) * sizes[column]);
    let values = x.row_iter().flat_map(|row| row.iter().copied()).collect();
    let by_row = Dense::Double(Layout::Rows { values, width, stride: width });
    let (block, weights) = (250..rows, Vec::from_iter((250..rows).map(|_| 1e30 * rng.f64())));
    let (slopes, unit) =
        (Vec::from_iter((0..width).map(|_| rng.f64())), unit.subrows(250, block.len()));
    let coefficients =
        Vec::from_iter([2.0].into_iter().chain((0..width).map(|j| slopes[j] / sizes[j])));
    for mut design in [by_column(&x), Design::new(rows, Some(by_row), Vec::new(), None)] {
        design.set_centres(&Vec::from_iter(sizes.iter().map(|size| 7.0 * size)));
        at_every_level(|level| {
            let copy =
                Quantized::new(&design, sizes.clone(), &Runtime::default().serial()).unwrap();
            let check = |got: f64, want: f64| {
                assert!((got - want).abs() < 1e-4, "{level}: {got} is not {want}")
            };
            let (mut eta, mut totals, mut moments) =
                (Vec::new(), vec![0.0; width + 1], vec![[0.0; 2]; width + 1]);
            copy.product(block.clone(), &coefficients, &mut eta, &mut Vec::new());
            copy.add_transposed(block.clone(), &weights, &mut totals, &mut Vec::new());
            copy.add_moments(block.clone(), &weights, &mut moments, &mut Vec::new());
            let want = unit * ColRef::from_slice(&slopes);
            (0..block.len()).for_each(|row| check(eta[row], 2.0 + want[row]));
            for (j, size) in sizes.iter().enumerate() {
                let moment = |power: i32| {
                    (0..block.len()).map(|i| 1e-30 * weights[i] * unit[(i, j)].powi(power)).sum()
                };
                check(1e-30 * totals[j + 1] / size, moment(1));
                check(1e-30 * moments[j + 1][0] / size, moment(1));
                check(1e-30 * moments[j + 1][1] / (size * size), moment(2));
            }
        });
    }
}

#[test]
fn rounded_columns_give_exactly_every_product_that_reaches_its_floor() {
    let (rng, rows, width) = (&mut fastrand::Rng::with_seed(2), 101, 21_001);
    // Some columns are beyond the range of `f32`, and in some one value dwarfs the others.
    let size = |column: usize| [1.0, 1e-60, 1e60, 1.0][column % 4];
    let x = Mat::from_fn(rows, width, |row, column| {
        size(column) * if (row, column % 4) == (0, 3) { 1e9 } else { rng.f64() - 0.5 }
    });
    let mut vectors = Mat::from_fn(rows, 5, |_, _| rng.f64() - 0.5);
    vectors.row_mut(0).fill(0.0);
    let (design, want, runtime) =
        (by_column(&x), x.transpose() * &vectors, Runtime::default().serial());
    at_every_level(|level| {
        let copy = QuantizedColumns::of(&design, &runtime).unwrap().unwrap();
        for count in [1, 5] {
            let vectors = Vec::from_iter((0..count).map(|vector| vectors.col_as_slice(vector)));
            let got =
                copy.transposed_products(&vectors, |_, column| size(column - 1), &runtime).unwrap();
            let mut rounded = 0;
            for (vector, column) in
                (0..count).flat_map(|vector| (0..width).map(move |column| (vector, column)))
            {
                let [got, want] =
                    [got[vector][column + 1], want[(column, vector)]].map(|own| own / size(column));
                let limit = if want.abs() < 1.0 { 1e-3 } else { 1e-12 };
                assert!(
                    (got - want).abs() < limit,
                    "{level}, column {column}: {got} is not {want}"
                );
                rounded += usize::from((got - want).abs() > 1e-12);
            }
            assert!(rounded > count * width / 8, "{level}: only {rounded} came from the copy");
        }
    });
}
