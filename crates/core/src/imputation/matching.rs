//! Predictive mean matching: a gap takes the value of a row with nearly its prediction.

use std::collections::HashMap;

use faer::{ColRef, Mat, MatRef};
use oddsfit_kernels::{Rng, Runtime, add_scaled, dot};

use super::{Variable, noise};
use crate::distributions::chi_square;
use crate::error::{Error, Result};
use crate::linalg::cholesky::Cholesky;

/// The nearest rows among which a donor is drawn, as is customary.
const NEIGHBOURS: usize = 5;
/// The ridge on standardized columns. It is a prior deviation of two residual deviations, which
/// only collinear columns feel.
const RIDGE: f64 = 0.25;

/// The least-squares coefficients of the `target` column on the `predictors`, and a draw from their
/// posterior, given the `gram` matrix of the rows that have it.
fn coefficients(
    gram: &Mat<f64>,
    target: usize,
    predictors: &[usize],
    rng: &mut Rng,
    runtime: &Runtime,
) -> Result<[Vec<f64>; 2]> {
    let size = predictors.len();
    let ridged = || {
        Mat::from_fn(size, size, |i, j| {
            gram[(predictors[i], predictors[j])] + RIDGE * f64::from(i == j && i > 0)
        })
    };
    let factor = Cholesky::on(runtime, ridged)?.ok_or(Error::Overflow)?;
    let products = Vec::from_iter(predictors.iter().map(|&column| gram[(column, target)]));
    let mut fitted = products.clone();
    factor.solve_in_place(&mut fitted, 1);
    let squares = (gram[(target, target)] - dot(&fitted, &products)).max(0.0);
    let deviation = (squares / chi_square((gram[(0, 0)] - size as f64).max(2.0), rng)).sqrt();
    let mut drawn = fitted.clone();
    add_scaled(&mut drawn, deviation, &noise(&factor, rng, runtime)?);
    Ok([fitted, drawn].map(|own| {
        let mut all = vec![0.0; gram.nrows()];
        predictors.iter().zip(own).for_each(|(&column, own)| all[column] = own);
        all
    }))
}

/// Bits that sort as the numbers do. In `f32`, rows with the same columns tie despite rounding.
fn sortable(value: f32) -> u32 {
    let bits = (value + 0.0).to_bits();
    if bits >> 31 == 1 { !bits } else { bits | 1 << 31 }
}

/// A donor for each gap of a number. Donors are placed by the fitted coefficients and gaps by the
/// drawn ones, so that imputations vary as much as the coefficients might (van Buuren, 2018).
pub(super) fn donors(
    own: &Variable,
    [all, gaps]: [MatRef<f64>; 2],
    gram: &Mat<f64>,
    predictors: &[usize],
    rng: &mut Rng,
    runtime: &Runtime,
) -> Result<Vec<u32>> {
    let [fitted, drawn] = coefficients(gram, own.columns.start, predictors, rng, runtime)?;
    let (means, observed) = (all * ColRef::from_slice(&fitted), &own.members[0]);
    let key = |&row: &u32| u64::from(sortable(means[row as usize] as f32)) << 32 | u64::from(row);
    let mut keys = Vec::from_iter(observed.iter().map(key));
    keys.sort_unstable();
    let sorted = Vec::from_iter(keys.iter().map(|&key| means[key as u32 as usize] as f32));
    let mut urns = HashMap::<usize, Vec<usize>>::new();
    let donor = |&mean: &f64| {
        let (mean, nearest) = (mean as f32, NEIGHBOURS.min(sorted.len()));
        let mut low = sorted.partition_point(|&own| own < mean);
        for size in 0..nearest {
            let next = sorted.get(low + size);
            low -= usize::from(
                low > 0 && next.is_none_or(|next| mean - sorted[low - 1] <= next - mean),
            );
        }
        let mut place = low + rng.below(nearest);
        let tied = sorted[place];
        if [place.wrapping_sub(1), place + 1].iter().any(|&next| sorted.get(next) == Some(&tied)) {
            // Rows that tie are all equally near. Pólya's urn draws them as a Bayesian bootstrap
            // would, since drawn coefficients cannot move the mean of such a cell.
            let (first, end) = (
                sorted.partition_point(|&own| own < tied),
                sorted.partition_point(|&own| own <= tied),
            );
            let urn = urns.entry(first).or_default();
            let ball = first + rng.below(end - first + urn.len());
            place = if ball < end { ball } else { urn[ball - end] };
            urn.push(place);
        }
        keys[place] as u32
    };
    Ok((gaps * ColRef::from_slice(&drawn)).iter().map(donor).collect())
}

#[cfg(test)]
mod tests {
    use super::{Rng, chi_square};

    #[test]
    fn chi_square_numbers_have_their_mean_and_variance() {
        let mut rng = Rng::with_seed(1);
        for df in [2.0, 9.0, 500.0] {
            let draws = Vec::from_iter((0..100_000).map(|_| chi_square(df, &mut rng) - df));
            let moment = |power| draws.iter().map(|own| own.powi(power)).sum::<f64>() / 1e5;
            assert!(
                moment(1).abs() < 0.015 * (2.0 * df).sqrt()
                    && (moment(2) / (2.0 * df) - 1.0).abs() < 0.04
            );
        }
    }
}
