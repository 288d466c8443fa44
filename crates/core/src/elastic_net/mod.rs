//! Elastic-net fits along a path of λ, by proximal Newton steps.
//!
//! A tall problem works from the ordinary passes and their Hessian. A wide one loads a working set
//! of promising columns, solves on those, and then checks all the others.

mod coordinate_descent;
mod dual_ascent;
mod extrapolation;
mod implicit_hessian;
pub(crate) mod lockstep;
pub(crate) mod penalty;
mod proximal_newton;
mod screening;
mod sparse_ridge;
mod stored_column;
mod tall;
mod working_set;

use self::penalty::ElasticNetPenalty;
use self::sparse_ridge::ridge_path;
use crate::error::Result;
use crate::estimate::Estimate;
use crate::family::Coupling;
use crate::likelihood::Likelihood;
use crate::preconditioner::options::{HessianKind, hessian_options};
use crate::solver::warm_start::warm_start;
use crate::solver::{Convergence, Settings, Solver};

/// A problem is tall if its Hessian costs at most this many passes. A rough figure that chooses
/// between two routes to the same optimum.
const TALL_HESSIAN_COST: f64 = 12.0;
/// A problem up to this [size](Likelihood::size) is solved to full precision. A rough figure, at which the
/// extra passes go unnoticed.
const SMALL_PROBLEM: f64 = 3e5;

/// The optimum at one λ of a penalty.
pub struct PathPoint {
    /// The parameters.
    pub params: Vec<f64>,
    /// The negative log-likelihood.
    pub loss: f64,
    /// The loss plus the penalty.
    pub value: f64,
    /// How the solver ended.
    pub convergence: Convergence,
}

type Visit<'a> = dyn FnMut(PathPoint) -> Result<()> + 'a;

/// Hands `visit` the optimum at each of `lambdas` times `penalty`. Each fit starts from the
/// one before, so a falling λ is fastest.
pub fn elastic_net_path(
    likelihood: &Likelihood,
    penalty: &ElasticNetPenalty,
    lambdas: &[f64],
    start: Option<Vec<f64>>,
    settings: &Settings,
    visit: &mut Visit,
) -> Result<()> {
    let mut visited = lambdas.iter();
    let mut finish = |mut fit: PathPoint| {
        let lambda = *visited.next().expect("there is one fit for each λ");
        centre_free_columns(likelihood, penalty, lambda, &mut fit.params);
        visit(fit)
    };
    if penalty.is_smooth()
        && (settings.solver != Solver::Cd || likelihood.family.coupling().is_none())
    {
        return ridge_path(likelihood, &penalty.ridge, lambdas, start, settings, &mut finish);
    }
    let tall = likelihood.remote.is_some() || has_hessian_within(likelihood, TALL_HESSIAN_COST);
    let start = match start {
        None if tall && lambdas.len() == 1 => warm_start(
            likelihood,
            Some(&Vec::from_iter(penalty.ridge.iter().map(|ridge| ridge * lambdas[0]))),
            settings.seed,
        )?,
        start => start.unwrap_or_else(|| likelihood.start()),
    };
    let start = feasible(likelihood, penalty, start);
    let mut settings = *settings;
    if likelihood.size() <= SMALL_PROBLEM {
        settings.tolerance = settings.tolerance.min(Settings::default().tolerance);
    }
    let path = if tall { tall::path } else { screening::path };
    path(likelihood, penalty, lambdas, start, &settings, &mut finish)
}

/// Whether the Hessian costs at most so many `passes`.
fn has_hessian_within(likelihood: &Likelihood, passes: f64) -> bool {
    hessian_options(likelihood)
        .iter()
        .any(|option| option.kind == HessianKind::Exact && option.cost <= passes)
}

/// The nearest parameters that are within their bounds.
fn feasible(
    likelihood: &Likelihood,
    penalty: &ElasticNetPenalty,
    mut params: Vec<f64>,
) -> Vec<f64> {
    params.iter_mut().enumerate().for_each(|(index, value)| {
        *value = penalty.of_column(index / likelihood.family.equations(), 0.0).clamp(*value)
    });
    params
}

/// The least λ at which the lasso part of `penalty` keeps all its columns at zero.
pub fn lambda_max(
    likelihood: &Likelihood,
    penalty: &ElasticNetPenalty,
    settings: &Settings,
) -> Result<f64> {
    let free: Vec<usize> = likelihood
        .columns()
        .iter()
        .copied()
        .filter(|&column| penalty.lasso[column] == 0.0)
        .collect();
    let params = match free.iter().all(|&column| column == 0) && likelihood.data.offset.is_none() {
        true => likelihood.start(),
        false => {
            Estimate::ridge(
                &likelihood.with_columns(&free, None),
                vec![0.0; penalty.ridge.len()],
                None,
                settings,
            )?
            .point
            .params
        }
    };
    let (gradient, equations) =
        (likelihood.gradient(&params)?.gradient, likelihood.family.equations());
    if !oddsfit_kernels::sum(&gradient).is_finite() {
        return Err(likelihood.explain_non_finite());
    }
    let penalized = likelihood.columns().iter().filter(|&&column| penalty.lasso[column] > 0.0);
    let kkt_ratios = penalized.flat_map(|&column| {
        gradient[column * equations..][..equations]
            .iter()
            .map(move |&derivative| penalty.of_column(column, 1.0).kkt_ratio(derivative))
    });
    Ok(kkt_ratios.fold(0.0, f64::max))
}

/// Where every class has an equation, an unpenalized column is known only up to a common shift.
/// This picks the one at which its coefficients, on the user's scale, sum to zero, or come as near
/// as its bounds allow.
fn centre_free_columns(
    likelihood: &Likelihood,
    penalty: &ElasticNetPenalty,
    lambda: f64,
    params: &mut [f64],
) {
    if likelihood.family.coupling() != Some(Coupling::Symmetric) {
        return;
    }
    let (equations, centres) = (likelihood.family.equations(), likelihood.data.design.centres());
    let mut intercept_mean = 0.0;
    for (column, values) in params.chunks_exact_mut(equations).enumerate().rev() {
        let mean = values.iter().sum::<f64>() / equations as f64;
        let (own, mut shift) = (penalty.of_column(column, lambda), 0.0);
        if own.is_free() {
            let wanted = if column == 0 { mean - intercept_mean } else { mean };
            shift = values
                .iter()
                .fold(wanted, |shift, value| shift.max(value - own.high).min(value - own.low));
            values.iter_mut().for_each(|value| *value = own.clamp(*value - shift));
        }
        intercept_mean +=
            centres.get(column.wrapping_sub(1)).map_or(0.0, |centre| centre * (mean - shift));
    }
}

#[cfg(test)]
mod tests;
