//! A start, and a first Hessian, from a sample of the groups.

use faer::Mat;
use oddsfit_kernels::{dot, sum};

use super::marginal::Marginal;
use crate::error::{Error, Result};
use crate::solver::modified_newton::{Evaluation, Iterate};

/// The sample takes one chunk in this many, if that makes at least as many of them.
const STRIDE: usize = 8;
/// The ridge, for each unit of weight, that keeps a coefficient near the start where the sample has
/// none of its rows. It is small beside the information in any other.
const RIDGE: f64 = 2e-4;
/// The sample's own noise makes a Newton decrement of several for each parameter.
const DECREMENT: f64 = 10.0;

/// The first iterate on all rows, which is at `start` unless they are many.
pub(super) fn begin(model: &mut Marginal, start: Vec<f64>) -> Result<Iterate> {
    if model.data.layout.chunks.len() < STRIDE * STRIDE {
        return Iterate::new(model, start, None);
    }
    let (strength, size) = (RIDGE * sum(&model.data.weights), start.len());
    let ridge = |params: &[f64]| {
        let away = Vec::from_iter(params.iter().zip(&start).map(|(a, b)| a - b));
        Evaluation {
            loss: 0.5 * strength * dot(&away, &away),
            gradient: away.iter().map(|own| strength * own).collect(),
            hessian: Some(Mat::<f64>::identity(size, size) * strength),
        }
    };
    model.stride = STRIDE;
    let sampled = Iterate::new(model, start.clone(), None)
        .and_then(|mut own| own.descend(model, Some(&ridge), DECREMENT, true).map(|_| own));
    model.stride = 1;
    match sampled {
        Ok(own) => Iterate::new(model, own.params, Some(&own.hessian)),
        Err(Error::Interrupted) => Err(Error::Interrupted),
        Err(_) => Iterate::new(model, start, None),
    }
}
