//! Smooths beside random effects. Their penalties are chosen on the marginal likelihood's quadratic
//! model, without the change of its Hessian with the coefficients.

use faer::Mat;
use oddsfit_kernels::add_scaled;

use super::marginal::Marginal;
use super::rows::Rows;
use crate::error::{Error, Result};
use crate::smooth::Smoothing;
use crate::smooth::reml::{Quadratic, Ridges};
use crate::solver::modified_newton::{Iterate, ROUGH_DECREMENT};

/// The change in any smooth's degrees of freedom at which the penalties have settled.
const TOLERANCE: f64 = 1e-4;
/// A round figure, far above what a fit needs.
const MOST_ROUNDS: usize = 60;

/// The ridges of a fit without random effects, in the parameters of `data`.
pub(super) fn ridges(plain: &Smoothing, data: &Rows) -> Ridges {
    let columns = Vec::from_iter(plain.penalized());
    let factor =
        |i: usize, j: usize| if j < data.fixed { data.outward[(columns[i], j)] } else { 0.0 };
    Ridges {
        functions: Mat::from_fn(columns.len(), data.dimension(), factor),
        ..plain.ridges.clone()
    }
}

/// Chooses the `model`'s ridges anew and refits, until they settle. `kept` lists the design's columns.
pub(super) fn settle(
    model: &mut Marginal,
    mut iterate: Iterate,
    smoothing: &mut Smoothing,
    kept: &[usize],
) -> Result<Iterate> {
    for round in 0..MOST_ROUNDS {
        iterate.descend(model, None, ROUGH_DECREMENT, true)?;
        let ridges = model.ridges.as_mut().expect("the model has smooths");
        let (penalty, mut gradient) =
            (ridges.evaluate(&iterate.params), iterate.found.gradient.clone());
        add_scaled(&mut gradient, -1.0, &penalty.gradient);
        let hessian = &iterate.hessian - penalty.hessian.expect("a ridge has a Hessian");
        let level = vec![0.0; gradient.len()];
        let loss = Quadratic {
            params: &iterate.params,
            gradient: &gradient,
            hessian: &hessian,
            determinant_gradient: &level,
        };
        let (before, logs) =
            (ridges.shrinkage(&ridges.optimum(&loss, &model.runtime)?), ridges.logs.clone());
        let mut optimum = ridges.choose(&loss, &model.runtime)?;
        let is_settled =
            before.iter().zip(ridges.shrinkage(&optimum)).all(|(a, b)| (a - b).abs() < TOLERANCE);
        // Penalties that have not settled by now are going to and fro.
        if round > MOST_ROUNDS / 6 {
            ridges
                .logs
                .iter_mut()
                .zip(logs)
                .for_each(|(own, then)| *own = then + 0.3 * (*own - then));
            optimum = ridges.optimum(&loss, &model.runtime)?;
        }
        smoothing.ridges = ridges.clone();
        smoothing.measure(&optimum, kept);
        let hessian =
            hessian + ridges.evaluate(&iterate.params).hessian.expect("a ridge has a Hessian");
        add_scaled(&mut iterate.params, 1.0, &optimum.step);
        iterate = Iterate::new(model, iterate.params, Some(&hessian))?;
        if is_settled {
            return Ok(iterate);
        }
    }
    Err(Error::NotConverged { what: "the choice of smoothness" })
}
