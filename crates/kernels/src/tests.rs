//! Every instruction set and every storage, against plain scalar arithmetic.

use std::borrow::Cow;

use faer::Mat;

use crate::simd::{FORCED, levels};
use crate::*;

pub(crate) fn at_every_level(test: impl Fn(&str)) {
    for (name, level) in levels() {
        FORCED.set(Some(level));
        test(name);
    }
}

fn assert_within_two_ulp(vector: fn(&mut [f64]), oracle: fn(f64) -> f64, points: &[f64]) {
    at_every_level(|level| {
        let mut results = points.to_vec();
        vector(&mut results);
        for (&x, got) in points.iter().zip(results) {
            let want = oracle(x);
            // The oracle is itself up to one ulp from the truth, so one is all that is left.
            let close = (got.is_nan() && want.is_nan())
                || got == want
                || got.to_bits().abs_diff(want.to_bits()) <= 1;
            assert!(close, "{level}: at {x:e}, {got:e} is not {want:e}");
        }
    });
}

fn sizes(rng: &mut fastrand::Rng, exponents: std::ops::Range<i32>) -> Vec<f64> {
    let signed =
        |rng: &mut fastrand::Rng| (2.0 * rng.f64() - 1.0) * 2f64.powi(rng.i32(exponents.clone()));
    (0..100_001).map(|_| signed(rng)).collect()
}

const EDGES: [f64; 9] =
    [0.0, -1.0, 5e-324, f64::MAX, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, 709.782, -745.1];

#[test]
fn exp_is_within_two_ulp_tails_included() {
    let rng = &mut fastrand::Rng::with_seed(1);
    assert_within_two_ulp(
        exp_in_place,
        f64::exp,
        &[sizes(rng, -60..11), sizes(rng, 9..11), EDGES.to_vec()].concat(),
    );
}

#[test]
fn log1p_is_within_two_ulp_tails_included() {
    let rng = &mut fastrand::Rng::with_seed(2);
    let near_minus_one = sizes(rng, -53..0).iter().map(|x| x.abs() - 1.0).collect();
    let points =
        [sizes(rng, -1000..1000), sizes(rng, -3..3), near_minus_one, EDGES.to_vec()].concat();
    assert_within_two_ulp(log1p_in_place, f64::ln_1p, &points);
}

/// F, 1 − F and f.
fn plain_tails(distribution: Distribution, z: f64) -> [f64; 3] {
    match distribution {
        Distribution::Logistic => {
            [1.0 / (1.0 + (-z).exp()), 1.0 / (1.0 + z.exp()), 0.25 / (z / 2.0).cosh().powi(2)]
        }
        Distribution::Normal => {
            let upper = |z: f64| libm::erfc(z / 2f64.sqrt()) / 2.0;
            [upper(-z), upper(z), (-z * z / 2.0).exp() / std::f64::consts::TAU.sqrt()]
        }
        Distribution::MinimumExtreme => {
            [-(-z.exp()).exp_m1(), (-z.exp()).exp(), (z - z.exp()).exp()]
        }
    }
}

#[test]
fn tails_match_the_distribution_functions() {
    for (distribution, top) in [
        (Distribution::Logistic, 360),
        (Distribution::Normal, 360),
        (Distribution::MinimumExtreme, 60),
    ] {
        let points: Vec<f64> = (-360..=top).map(|step| f64::from(step) / 10.0).collect();
        at_every_level(|level| {
            let mut tails = Tails::default();
            tails.fill(distribution, &points);
            for (index, &z) in points.iter().enumerate() {
                let [lower, upper, density] = plain_tails(distribution, z);
                let log = |p: f64, q: f64| if p < 0.5 { p.ln() } else { (-q).ln_1p() };
                let want = [log(lower, upper), log(upper, lower), density / lower, density / upper];
                let got =
                    [&tails.log_lower, &tails.log_upper, &tails.lower_rate, &tails.upper_rate]
                        .map(|field| field[index]);
                for (got, want) in got.iter().zip(want) {
                    assert!(
                        (got / want - 1.0).abs() < 1e-12,
                        "{level} {distribution:?} at {z}: {got:e}, not {want:e}"
                    );
                }
            }
        });
    }
}

#[test]
fn normal_tail_stays_finite_where_the_probability_underflows() {
    let mut tails = Tails::default();
    tails.fill(Distribution::Normal, &[-1000.0]);
    let asymptotic = -500_000.0 - (1000.0 * std::f64::consts::TAU.sqrt()).ln() - 1e-6;
    assert!((tails.log_lower[0] - asymptotic).abs() < 1e-9);
}

#[test]
fn the_logistic_loss_matches_its_formula_however_small_it_is() {
    let rng = &mut fastrand::Rng::with_seed(3);
    for (count, margin) in [(3, 0.0), (1203, 0.0), (1203, 60.0)] {
        let eta: Vec<f64> = (0..count).map(|_| margin + 20.0 * (rng.f64() - 0.5)).collect();
        let target = |row: usize| if margin > 0.0 { 1.0 } else { (row % 3) as f64 / 2.0 };
        let (targets, ramp) = (Vec::from_iter((0..count).map(target)), ramp(count));
        for weights in [None, Some(&ramp[..])] {
            at_every_level(|level| {
                let (mut gradients, mut working_weights) = (vec![0.0; count], vec![0.0; count]);
                let logits = Logits { eta: &eta, targets: &targets, weights };
                let mut left = logits.differentiate(&mut gradients, &mut working_weights);
                let (loss, mut probabilities, mut complements) = (left, eta.clone(), Vec::new());
                logistic_in_place(&mut probabilities, &mut complements);
                for (row, (&z, &y)) in eta.iter().zip(&targets).enumerate() {
                    let [p, q, density] = plain_tails(Distribution::Logistic, z);
                    let weight = weights.map_or(1.0, |weights| weights[row]);
                    left -= weight * (y * (-z).exp().ln_1p() + (1.0 - y) * z.exp().ln_1p());
                    let got = [
                        gradients[row],
                        working_weights[row],
                        probabilities[row],
                        complements[row],
                    ];
                    let want = [weight * ((1.0 - y) * p - y * q), weight * density, p, q];
                    for (got, want) in got.iter().zip(want) {
                        assert!((got - want).abs() <= 1e-12 * want.abs(), "{level} at {z}");
                    }
                }
                assert!(left.abs() < 1e-13 * loss, "{level}: {loss:e} is off by {left:e}");
            });
        }
    }
}

/// The same kinds of column in every storage, each with the full matrix that it stands for.
fn every_storage(rows: usize, width: usize) -> Vec<(Design<'static>, Mat<f64>)> {
    fn layouts<T: Real>(x: &Mat<f64>) -> [Layout<'static, T>; 2] {
        let (width, stride) = (x.ncols(), x.ncols() + 1);
        let cell = |position: usize| {
            T::nearest(if position % stride < width {
                x[(position / stride, position % stride)]
            } else {
                f64::NAN
            })
        };
        let columns =
            x.col_iter().map(|column| column.iter().map(|&value| T::nearest(value)).collect());
        [
            Layout::Rows { values: (0..x.nrows() * stride - 1).map(cell).collect(), width, stride },
            Layout::Columns(columns.collect()),
        ]
    }
    let rng = &mut fastrand::Rng::with_seed((rows * width) as u64);
    let x = Mat::from_fn(rows, width, |_, _| f64::from(rng.f32() + 100.0));
    let codes: Vec<u32> = (0..rows).map(|_| rng.u32(..3)).collect();
    let values: Vec<f64> = (0..rows).map(|_| rng.f64()).collect();
    let mut cells: Vec<(usize, usize, f64)> =
        (0..2 * rows).map(|_| (rng.usize(..rows), rng.usize(..4), rng.f64())).collect();
    let dense = layouts(&x).map(Dense::Single).into_iter().chain(layouts(&x).map(Dense::Double));
    let mut designs = Vec::new();
    for (index, dense) in dense.enumerate() {
        if index == 2 {
            cells.sort_by_key(|cell| (cell.0, cell.1));
            cells.dedup_by_key(|cell| (cell.0, cell.1));
        }
        let (orientation, lines) =
            [(Orientation::Rows, rows), (Orientation::Columns, 4)][index % 2];
        let mut by_line: Vec<_> = cells
            .iter()
            .map(
                |&(row, column, x)| {
                    if index % 2 == 0 { (row, column, x) } else { (column, row, x) }
                },
            )
            .collect();
        by_line.sort_by_key(|cell| cell.0);
        let starts =
            (0..=lines).map(|line| by_line.partition_point(|cell| cell.0 < line)).collect();
        let indices = match index {
            0 | 3 => Indices::Narrow(by_line.iter().map(|cell| cell.1 as i32).collect()),
            _ => Indices::Wide(by_line.iter().map(|cell| cell.1 as i64).collect()),
        };
        let stored = Values::Double(by_line.iter().map(|cell| cell.2).collect());
        let sparse = Sparse::new(orientation, (rows, 4), starts, indices, stored).unwrap();
        let coded = [None, Some(Cow::Owned(values.clone()))].map(|values| Coded {
            codes: codes.clone().into(),
            width: 3,
            values,
        });
        let mut design = Design::new(rows, Some(dense), coded.to_vec(), Some(sparse));
        design.set_centres(&vec![100.5; width]);
        let mut full = Mat::zeros(rows, width + 11);
        for row in 0..rows {
            full[(row, 0)] = 1.0;
            (0..width).for_each(|column| full[(row, 1 + column)] = x[(row, column)] - 100.5);
            full[(row, width + 1 + codes[row] as usize)] = 1.0;
            full[(row, width + 4 + codes[row] as usize)] = values[row];
        }
        // Without sparse columns, factors have loops of their own, which take up to three at once.
        let dense = design.dense().clone();
        let mut factors = Design::new(rows, Some(dense), coded.to_vec(), None);
        factors.set_centres(design.centres());
        let mut expanded = full.subcols(0, width + 7).to_owned();
        for _ in 0..index + 2 {
            let codes = Vec::from_iter((0..rows).map(|_| rng.u32(..2)));
            let first = expanded.ncols();
            expanded.resize_with(rows, first + 2, |row, column| {
                f64::from(column == first + codes[row] as usize)
            });
            factors = factors.with_coded(Coded { codes: codes.into(), width: 2, values: None });
        }
        cells.iter().for_each(|&(row, column, value)| full[(row, width + 7 + column)] += value);
        designs.extend([(design, full), (factors, expanded)]);
    }
    designs
}

fn for_every_block(test: impl Fn(&Block, &Mat<f64>, &dyn Fn(f64, f64))) {
    at_every_level(|level| {
        for width in [1, 3, 4, 8, 9, 15, 21] {
            for (storage, (design, full)) in every_storage(45, width).into_iter().enumerate() {
                for rows in [0..45, 7..30, 5..37, 44..45] {
                    let check = |got: f64, want: f64| {
                        assert!(
                            (got - want).abs() < 1e-11,
                            "{level}, storage {storage}, width {width}: {got} is not {want}"
                        );
                    };
                    test(
                        &design.block(rows.clone()),
                        &full.subrows(rows.start, rows.len()).to_owned(),
                        &check,
                    );
                }
            }
        }
    });
}

fn ramp(length: usize) -> Vec<f64> {
    (0..length).map(|index| (index as f64).sin().abs()).collect()
}

#[test]
fn products_match_the_expanded_matrix() {
    for_every_block(|block, x, check| {
        let (scratch, (rows, width)) = (&mut Scratch::default(), x.shape());
        for vectors in [1, 3] {
            let (coefficients, gradients) = (ramp(width * vectors), ramp(rows * vectors));
            let (mut eta, mut totals) = (Vec::new(), vec![1.0; width * vectors]);
            block.product(&coefficients, &mut eta, scratch);
            block.add_transposed(&gradients, &mut totals, scratch);
            for k in 0..vectors {
                for i in 0..rows {
                    check(
                        eta[k * rows + i],
                        (0..width).map(|j| x[(i, j)] * coefficients[j * vectors + k]).sum(),
                    );
                }
                for j in 0..width {
                    check(
                        totals[j * vectors + k] - 1.0,
                        (0..rows).map(|i| x[(i, j)] * gradients[k * rows + i]).sum(),
                    );
                }
            }
        }
    });
}

#[test]
fn second_moments_match_the_expanded_matrix() {
    for_every_block(|block, x, check| {
        let (scratch, (rows, width)) = (&mut Scratch::default(), x.shape());
        let (weights, mut gram) = (ramp(rows), Mat::zeros(width, width));
        let (mut moments, mut forms) = (vec![[0.0; 2]; width], Vec::new());
        block.add_gram(&weights, -1.0, &mut gram, scratch);
        block.add_moments(&weights, &mut moments, scratch);
        let want =
            |j: usize, k: usize| (0..rows).map(|i| weights[i] * x[(i, j)] * x[(i, k)]).sum::<f64>();
        for k in 0..width {
            (0..=k).for_each(|j| check(-gram[(j, k)], want(j, k)));
            check(moments[k][0], want(0, k));
            check(moments[k][1], want(k, k));
        }
        let matrix = Mat::from_fn(width, width, |j, k| ((j * k) as f64).cos());
        block.quadratic_forms(matrix.as_ref(), &mut forms, scratch);
        let full = x * &matrix * x.transpose();
        (0..rows).for_each(|i| check(forms[i], full[(i, i)]));
        check((block.expanded(&vec![1.0; rows], scratch) - x).norm_max(), 0.0);
    });
}

#[test]
fn products_with_any_number_of_vectors_match_the_matrix() {
    let x = Mat::from_fn(37, 23, |i, j| ((i * i + 7 * j) as f64).cos());
    let columns = x.col_iter().map(|column| column.iter().copied().collect()).collect();
    let design = Design::new(37, Some(Dense::Double(Layout::Columns(columns))), Vec::new(), None);
    let values = ramp(8 * 37);
    at_every_level(|level| {
        for count in 1..=8 {
            let vectors = Vec::from_iter(values.chunks(37).take(count));
            let products = design.transposed_products(&vectors, &Runtime::default()).unwrap();
            for (vector, got) in vectors.into_iter().zip(products) {
                let want = x.transpose() * faer::ColRef::from_slice(vector);
                assert!((want - faer::ColRef::from_slice(&got[1..])).norm_max() < 1e-12, "{level}");
            }
        }
    });
}

#[test]
fn columns_come_out_as_they_went_in() {
    for (design, full) in every_storage(70, 3) {
        let wanted: Vec<usize> = (0..design.width()).rev().collect();
        for (column, &index) in design.columns(&wanted).iter().zip(&wanted) {
            let mut got = vec![0.0; 70];
            match column {
                Column::Dense(values, centre) => {
                    got = values.iter().map(|value| value - centre).collect()
                }
                Column::Sparse(rows, values) => {
                    rows.iter().zip(values).for_each(|(&row, &value)| got[row as usize] = value)
                }
            }
            assert!(
                got.iter().zip(full.col(index).iter()).all(|(a, b)| (a - b).abs() < 1e-14),
                "column {index}"
            );
        }
    }
}

#[test]
fn an_index_outside_a_sparse_matrix_is_refused() {
    for index in [-1, 2] {
        let (indices, values) =
            (Indices::Narrow(vec![index].into()), Values::Double(vec![1.0].into()));
        assert!(Sparse::new(Orientation::Rows, (1, 2), vec![0, 1], indices, values).is_err());
    }
}

#[test]
fn map_keeps_order_and_obeys_the_watcher() {
    assert_eq!(
        Runtime::default().map(0..100, |x| 2 * x).unwrap(),
        (0..100).map(|x| 2 * x).collect::<Vec<_>>()
    );
    let impatient = Runtime::new(None, Some(std::sync::Arc::new(|progress| progress.done < 10)));
    assert!(impatient.map(0..100, |x| x).is_err());
}
