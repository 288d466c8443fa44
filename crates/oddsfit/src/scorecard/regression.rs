//! The logistic regression on weights of evidence, and their correlations.

use faer::linalg::solvers::DenseSolveCore;
use faer::{Mat, Side};
use oddsfit_core::distributions::{logistic, normal_p_value};
use oddsfit_kernels::{Dense, Layout, Runtime, weighted_dot};

use super::binning::Binned;
use super::outcome::WeightedEvents;
use crate::arrays::{Matrix, Options, Problem, Targets};
use crate::error::{Error, Result};

/// The solver's tolerance, far below what rounding to whole points could show.
const TOLERANCE: f64 = 1e-6;
/// The rows of a block of cross products, few enough for dozens of columns to stay in the cache.
const BLOCK_ROWS: usize = 1024;
/// The share added to the information's diagonal, so that two copies of one variable get huge
/// standard errors and the others keep theirs.
const RIDGE: f64 = 1e-10;

/// Σ w·z·zᵀ, where z is a 1 and then a row's weights of evidence, and w is `weight` of the row's
/// index and of those. Only the lower triangle is filled.
fn cross_products(
    binned: &[&Binned],
    rows: usize,
    weight: impl Fn(usize, &[Vec<f64>], usize) -> f64 + Sync,
    runtime: &Runtime,
) -> Result<Mat<f64>> {
    // A fixed number of parts keeps the sums the same for any number of threads.
    const PARTS: usize = 8;
    let (size, length) = (binned.len() + 1, rows.div_ceil(PARTS).next_multiple_of(BLOCK_ROWS));
    let part = |first: usize| -> Result<Mat<f64>> {
        let mut sums = Mat::<f64>::zeros(size, size);
        for start in (first..rows.min(first + length)).step_by(BLOCK_ROWS) {
            runtime.poll(0, 0)?;
            let block = start..rows.min(start + BLOCK_ROWS);
            let own = binned.iter().map(|each| each.variable.evidence(&each.rows[block.clone()]));
            let columns = Vec::from_iter([vec![1.0; block.len()]].into_iter().chain(own));
            let weights = Vec::from_iter(block.map(|row| weight(row, &columns[1..], row - start)));
            for (i, j) in (0..size).flat_map(|i| (0..=i).map(move |j| (i, j))) {
                sums[(i, j)] += weighted_dot(&weights, &columns[i], &columns[j]);
            }
        }
        Ok(sums)
    };
    let parts = runtime.unreported().map((0..rows).step_by(length), part)?;
    parts.into_iter().try_fold(Mat::zeros(size, size), |total, part| Ok(total + part?))
}

/// The correlations of the variables' weights of evidence.
pub(super) fn correlations(
    binned: &[Binned],
    outcomes: &WeightedEvents,
    runtime: &Runtime,
) -> Result<Mat<f64>> {
    let weights = &outcomes.weights;
    let sums =
        cross_products(&Vec::from_iter(binned), weights.len(), |row, _, _| weights[row], runtime)?;
    let covariance = |i: usize, j: usize| {
        sums[(i.max(j) + 1, i.min(j) + 1)] - sums[(i + 1, 0)] * sums[(j + 1, 0)] / sums[(0, 0)]
    };
    Ok(Mat::from_fn(binned.len(), binned.len(), |i, j| {
        (covariance(i, j) / (covariance(i, i) * covariance(j, j)).sqrt()).clamp(-1.0, 1.0)
    }))
}

/// The lasso penalty that leaves half a row of the absent outcome expected in each bin that has only
/// one, as its weight of evidence assumes. A variable whose bins are all so has none, since it is a
/// copy of the outcome.
fn half_row_penalty(each: &Binned) -> f64 {
    let filled = each.variable.bins.iter().filter(|bin| bin.n > 0.0);
    let (pure, mixed): (Vec<_>, Vec<_>) =
        filled.partition(|bin| bin.events == 0.0 || bin.events >= bin.n);
    if mixed.is_empty() { 0.0 } else { pure.iter().map(|bin| 0.5 * bin.woe.abs()).sum() }
}

/// Sets the coefficients of the variables, the strongest of which is first, and returns the intercept.
///
/// The log odds are the intercept less Σ coefficient × weight of evidence, with no coefficient
/// below 0. Labels that were grouped by their outcomes agree with those outcomes by chance, which
/// adds about one to the coefficient's score for each degree of freedom of the search. A lasso
/// penalty of that size takes it off again, as in the non-negative garrote (Breiman, 1995).
pub(super) fn fit_coefficients(
    binned: &mut [Binned],
    outcomes: &WeightedEvents,
    runtime: &Runtime,
) -> Result<f64> {
    let [total, events] = outcomes.totals;
    let Some(strongest) = binned.first().map(|each| each.variable.name.clone()) else {
        return Ok((events / (total - events)).ln());
    };
    // The other outcome is modelled, since a higher weight of evidence makes that likelier.
    let flags = Vec::from_iter(outcomes.events.iter().map(|&event| u8::from(event == 0.0)));
    let fit = |factor: &dyn Fn(&Binned) -> f64| {
        let columns = runtime
            .unreported()
            .map(binned.iter(), |each| each.variable.evidence(&each.rows).into())?;
        let matrix =
            Matrix::dense(outcomes.weights.len(), Dense::Double(Layout::Columns(columns)))?;
        let factors = Vec::from_iter(binned.iter().map(|each| factor(each) / outcomes.efficiency));
        let (lower, is_penalized) =
            (vec![0.0; binned.len()], factors.iter().any(|&factor| factor > 0.0));
        let options = Options::default()
            .weights(&outcomes.weights)
            .lower(&lower)
            .tol(TOLERANCE)
            .runtime(runtime.clone());
        let options =
            if is_penalized { options.l1_ratio(1.0).penalty_factors(&factors) } else { options };
        Problem::new(matrix, Targets::binary(&flags), options)?
            .fit(if is_penalized { total.recip() } else { 0.0 }, None)
    };
    let model = match fit(&|each| each.search_df) {
        Err(Error::Separated) => fit(&|each| each.search_df + half_row_penalty(each)),
        found => found,
    };
    let model = model.map_err(|error| match error {
        Error::Separated => Error::Data(message!("the bins predict some outcomes perfectly, so their points would be infinite; is `{strongest}` a copy of the outcome? Leave it out, or raise `--min-bin-size`")),
        other => other,
    })?;
    for (each, coefficient) in binned.iter_mut().zip(model.coefficients) {
        each.variable.coefficient = coefficient;
    }
    Ok(-model.intercepts[0])
}

/// Sets the standard error and the p-value of each coefficient above 0, from the information.
pub(super) fn test_coefficients(
    binned: &mut [Binned],
    intercept: f64,
    outcomes: &WeightedEvents,
    runtime: &Runtime,
) -> Result<()> {
    binned
        .iter_mut()
        .for_each(|each| (each.variable.std_error, each.variable.p_value) = (None, None));
    let active = Vec::from_iter(binned.iter().filter(|each| each.variable.coefficient > 0.0));
    let variance = |row: usize, columns: &[Vec<f64>], position: usize| {
        let terms =
            active.iter().zip(columns).map(|(each, woe)| each.variable.coefficient * woe[position]);
        let probability = logistic(intercept - terms.sum::<f64>());
        outcomes.efficiency * outcomes.weights[row] * probability * (1.0 - probability)
    };
    let mut information = cross_products(&active, outcomes.weights.len(), variance, runtime)?;
    (0..information.nrows()).for_each(|index| information[(index, index)] *= 1.0 + RIDGE);
    let Ok(factor) = information.llt(Side::Lower) else { return Ok(()) };
    let covariance = factor.inverse();
    let active =
        binned.iter_mut().map(|each| &mut each.variable).filter(|own| own.coefficient > 0.0);
    for (variable, index) in active.zip(1..) {
        let std_error = covariance[(index, index)].sqrt();
        (variable.std_error, variable.p_value) =
            (Some(std_error), Some(normal_p_value(variable.coefficient / std_error)));
    }
    Ok(())
}
