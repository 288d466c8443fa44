//! An optimum of a likelihood. Each way to find one is a constructor in a file of its own.

pub(crate) mod mle;
pub(crate) mod null_model;
mod polish;
mod posterior_mode;
mod ridge;

use std::sync::Arc;

use faer::Mat;
use oddsfit_kernels::add_scaled;

use crate::error::{Error, Result};
use crate::family::InformationKind;
use crate::likelihood::Likelihood;
use crate::objective::Point;
use crate::objective::penalized_likelihood::{PenalizedLikelihood, Regularizer};
use crate::preconditioner::Preconditioner;
use crate::preconditioner::factored_hessian::FactoredHessian;
use crate::solver::multistart::Multistart;
use crate::solver::{Convergence, Solution};

/// A Hessian of fewer nanoseconds than this is worth a last Newton step, whatever the tolerance. A
/// millisecond is a round figure for a delay that nobody notices.
pub(crate) const CHEAP_HESSIAN: f64 = 1e6;

/// An optimum, with what inference needs to work from it.
pub struct Estimate<'a> {
    pub(crate) objective: PenalizedLikelihood<'a>,
    pub(crate) point: Point,
    pub(crate) preconditioner: Arc<Preconditioner>,
    /// Where its profile refits look for better optima than the nearest.
    pub(crate) profile_multistart: Multistart,
    /// How the solver ended.
    pub convergence: Convergence,
}

impl<'a> Estimate<'a> {
    pub(crate) fn new(objective: PenalizedLikelihood<'a>, solution: Solution) -> Self {
        let Solution { mut point, preconditioner, step, convergence, .. } = solution;
        // The last Newton step is too small to change the value, and doubles the right digits.
        if point.exact && convergence.converged && !preconditioner.is_ill_conditioned() {
            add_scaled(&mut point.params, 1.0, &step);
        }
        Self {
            objective,
            point,
            preconditioner,
            profile_multistart: Multistart::default(),
            convergence,
        }
    }

    /// The model, without any aliased columns.
    pub fn likelihood(&self) -> &Likelihood<'a> {
        &self.objective.likelihood
    }

    /// The parameters. Under separation, they are a point whose loss is within rounding of the limit.
    pub fn parameters(&self) -> &[f64] {
        &self.point.params
    }

    /// The negative log-likelihood.
    pub fn loss(&self) -> f64 {
        self.point.loss
    }

    /// The loss plus the penalty.
    pub fn value(&self) -> f64 {
        self.point.value
    }

    /// The same estimate, or an error if the solver stopped short.
    pub fn converged(self) -> Result<Self> {
        if self.convergence.converged {
            Ok(self)
        } else {
            Err(Error::NotConverged { what: "the fit" })
        }
    }

    /// Runs `work` on the factored information that standard errors come from.
    pub(crate) fn with_information<T>(
        &self,
        work: impl FnOnce(&FactoredHessian) -> Result<T>,
    ) -> Result<T> {
        let firth = matches!(self.objective.regularizer, Regularizer::Firth);
        match self.point.hessian() {
            Some(hessian)
                if firth
                    || (self.point.exact && self.likelihood().family.has_one_information()) =>
            {
                work(hessian)
            }
            _ => {
                let information = self
                    .likelihood()
                    .information(&self.point.params, InformationKind::Expected)?
                    .extra;
                work(
                    &self
                        .objective
                        .factor(&information, &self.point.params, true)?
                        .ok_or(Error::Overflow)?,
                )
            }
        }
    }

    /// The inverse information. Under separation it holds for finite terms only.
    pub fn covariance(&self) -> Result<Mat<f64>> {
        let runtime = &self.likelihood().runtime;
        self.with_information(|hessian| {
            Ok(hessian.coordinates.lift_symmetric(hessian.factor.inverse(runtime)?))
        })
    }
}
