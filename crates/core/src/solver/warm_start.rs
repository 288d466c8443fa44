//! A warm start from a subsample of the rows. Convergence is always judged on all rows.

use oddsfit_kernels::add_scaled;

use super::{Settings, minimize};
use crate::dataset::Dataset;
use crate::error::{Error, Result};
use crate::likelihood::Likelihood;
use crate::objective::penalized_likelihood::{PenalizedLikelihood, Regularizer};

/// The sample is one row in this many. This and the figures below are rough, and bear only on speed.
const THINNING: usize = 32;
/// A smaller sample than this many rows a column, or a cut point, starts no nearer than zero does.
const ROWS_PER_COLUMN: usize = 25;

/// The fewest rows in a useful sample, however few the columns.
const LEAST_ROWS: usize = 500;

/// A start need be no more exact than its sampling error, and is abandoned if it is slow to find.
const TOLERANCE: f64 = 1e-4;
const MOST_ITERATIONS: usize = 20;

/// The fit to a sample if the data are tall enough for that to pay, else the plain start.
pub(crate) fn warm_start(
    likelihood: &Likelihood,
    ridge: Option<&[f64]>,
    seed: u64,
) -> Result<Vec<f64>> {
    let (data, classes) =
        (&likelihood.data, likelihood.family.equations() + likelihood.family.cuts().min(1));
    let size =
        if likelihood.remote.is_some() { data.design.rows() } else { data.rows() / THINNING };
    if size
        < (ROWS_PER_COLUMN * (likelihood.columns().len() * classes).max(likelihood.family.cuts()))
            .max(LEAST_ROWS)
        || data.strata.is_some()
        || data.design.is_sparse()
    {
        return Ok(likelihood.start());
    }
    if likelihood.remote.is_some() {
        return fit_sample(likelihood, Dataset { row_totals: None, ..*data }, ridge);
    }
    let (rows, weights) = data.sample(size, seed, &likelihood.runtime)?;
    likelihood.on_rows(&rows, &weights, |sample| fit_sample(likelihood, sample, ridge))
}

fn fit_sample(likelihood: &Likelihood, sample: Dataset, ridge: Option<&[f64]>) -> Result<Vec<f64>> {
    // A weak ridge keeps the fit finite where the sample is separated.
    let (total, events) = (sample.total_weight(), sample.events());
    let rarity = if events > 0.0 { 2.0 * events.min(total - events) / total } else { 1.0 };
    let mut lambdas = likelihood.weak_ridge(rarity * total / sample.rows() as f64);
    add_scaled(&mut lambdas, 1.0, ridge.unwrap_or_default());
    let on_sample = likelihood.with_data(sample, likelihood.family, likelihood.columns());
    let objective = PenalizedLikelihood {
        likelihood: on_sample,
        regularizer: Regularizer::Ridge(lambdas.into()),
    };
    match minimize(
        &objective,
        likelihood.start(),
        &Settings { tolerance: TOLERANCE, max_iterations: MOST_ITERATIONS, ..Settings::default() },
    ) {
        Ok(solution) if solution.convergence.converged => Ok(solution.point.params),
        Err(Error::Interrupted) => Err(Error::Interrupted),
        // The full fit meets the same fault, and can name the right row.
        _ => Ok(likelihood.start()),
    }
}
