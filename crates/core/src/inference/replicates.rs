//! The same fit under other weights, as a survey's replicates need.

use oddsfit_kernels::{add_scaled, dot};

use crate::error::Result;
use crate::estimate::Estimate;
use crate::family::InformationKind;
use crate::likelihood::Likelihood;
use crate::linalg::cholesky::Cholesky;
use crate::objective::penalized_likelihood::Regularizer;
use crate::solver::Settings;

/// The squared standard errors within which a refit must end.
const TOLERANCE: f64 = 1e-14;
/// A Hessian is kept while each step cuts the Newton decrement to this share.
const LEAST_PROGRESS: f64 = 0.01;
/// Under separation a step cuts the decrement only by a factor of e, so this many cannot converge.
const MOST_STEPS: usize = 10;
/// Below this pivot, a column may be aliased.
const LEAST_PIVOT: f64 = 1e-9;

/// What a refit came to.
pub enum Replicate {
    /// These parameters.
    Finite(Vec<f64>),
    /// No maximum-likelihood estimate exists.
    Separated,
    /// The rows that have weight do not determine this column's coefficient.
    Aliased(usize),
}

/// The optimum, if a few Newton steps from `start` reach it.
fn nearby_optimum(likelihood: &Likelihood, start: &[f64]) -> Result<Option<Vec<f64>>> {
    let (coordinates, mut params) = (&likelihood.coordinates, start.to_vec());
    let (mut kept, mut last) = (None, f64::NAN);
    for _ in 0..MOST_STEPS {
        let (gradient, factor) = match kept.take() {
            Some(factor) => (likelihood.gradient(&params)?.gradient, factor),
            None => {
                let totals = likelihood.information(&params, InformationKind::Observed)?;
                match Cholesky::new(|| totals.extra.matrix(&coordinates.kept)) {
                    Some(factor) if factor.least_pivot > LEAST_PIVOT => (totals.gradient, factor),
                    _ => break,
                }
            }
        };
        let gradient = coordinates.reduce(&gradient);
        let mut step = gradient.clone();
        factor.solve_in_place(&mut step, 1);
        add_scaled(&mut params, -1.0, &coordinates.lift(&step));
        let decrement = dot(&step, &gradient);
        // The next decrement would be smaller by about the same factor again.
        let progress = decrement / std::mem::replace(&mut last, decrement);
        if decrement == 0.0 || (progress < LEAST_PROGRESS && decrement * progress < TOLERANCE) {
            return Ok(Some(params));
        }
        kept = (progress.is_nan() || progress < LEAST_PROGRESS).then_some(factor);
    }
    Ok(None)
}

/// Repeats a finite `estimate`, by maximum likelihood or Firth's method, under other `weights`.
pub fn replicate(estimate: &Estimate, weights: &[f64], settings: &Settings) -> Result<Replicate> {
    let mut likelihood = estimate.likelihood().serial();
    (likelihood.data.weights, likelihood.runtime) =
        (Some(weights), likelihood.runtime.unreported());
    let is_firth = matches!(estimate.objective.regularizer, Regularizer::Firth);
    if !is_firth && let Some(found) = nearby_optimum(&likelihood, estimate.parameters())? {
        return Ok(Replicate::Finite(found));
    }
    let columns = likelihood.columns();
    let own =
        likelihood.with_data(likelihood.data, likelihood.family, columns).without_aliased()?;
    if let Some(&lost) = columns.iter().find(|column| !own.columns().contains(column)) {
        return Ok(Replicate::Aliased(lost));
    }
    let (found, separation) = match is_firth {
        true => (Estimate::firth(&own, settings)?, None),
        false => Estimate::maximum_likelihood(&own, settings)?,
    };
    Ok(match separation {
        Some(_) => Replicate::Separated,
        None => Replicate::Finite(found.converged()?.parameters().to_vec()),
    })
}
