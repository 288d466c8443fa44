//! The optimum under a ridge.

use super::polish::{refine, with_hessian};
use super::{CHEAP_HESSIAN, Estimate};
use crate::error::{Error, Result};
use crate::likelihood::Likelihood;
use crate::objective::penalized_likelihood::{PenalizedLikelihood, Regularizer};
use crate::solver::rounded::by_rounded_copy;
use crate::solver::warm_start::warm_start;
use crate::solver::{Settings, minimize};

impl<'a> Estimate<'a> {
    /// Minimizes the loss plus ½ Σ λⱼβⱼ², given a λ for each design column.
    pub fn ridge(
        likelihood: &Likelihood<'a>,
        lambdas: Vec<f64>,
        start: Option<Vec<f64>>,
        settings: &Settings,
    ) -> Result<Self> {
        if settings.solver.is_first_order() {
            let objective = PenalizedLikelihood {
                likelihood: likelihood.clone(),
                regularizer: Regularizer::Ridge(lambdas.into()),
            };
            let solution =
                minimize(&objective, start.unwrap_or_else(|| likelihood.start()), settings)?;
            return Ok(Self::new(objective, solution));
        }
        let start =
            start.map_or_else(|| warm_start(likelihood, Some(&lambdas), settings.seed), Ok)?;
        let (mut start, objective) = (
            start,
            PenalizedLikelihood {
                likelihood: likelihood.clone(),
                regularizer: Regularizer::Ridge(lambdas.into()),
            },
        );
        if let Some(single) = likelihood.in_single_precision(1, settings.tolerance) {
            // The `f32` fit is accepted only if the columns are so well conditioned that rounding
            // them cannot move the optimum.
            match minimize(
                &PenalizedLikelihood { likelihood: single, ..objective.clone() },
                start.clone(),
                settings,
            ) {
                Ok(solution)
                    if solution.convergence.converged
                        && solution.convergence.gap <= settings.tolerance
                        && solution.preconditioner.is_well_conditioned() =>
                {
                    return Ok(Self::new(objective, solution));
                }
                Ok(solution) => start = solution.point.params,
                Err(Error::Overflow) => {}
                Err(error) => return Err(error),
            }
        }
        let mut solution = match by_rounded_copy(&objective, &start, settings)? {
            Some(solution) => solution,
            None => minimize(&objective, start, settings)?,
        };
        if likelihood.information_cost() < CHEAP_HESSIAN {
            solution = with_hessian(&objective, solution, settings)?;
        }
        if solution.preconditioner.hessian().is_some()
            && solution.preconditioner.is_ill_conditioned()
        {
            return refine(objective, solution, settings);
        }
        Ok(Self::new(objective, solution))
    }
}
