//! Elastic nets of few columns, from the ordinary passes. No column is copied.

use faer::Mat;

use super::coordinate_descent::QuadraticModel;
use super::penalty::{CoefficientPenalty, ElasticNetPenalty};
use super::proximal_newton::{RestrictedLoss, StepRequest, proximal_newton};
use super::{PathPoint, Visit};
use crate::dataset::totals::Totals;
use crate::error::Result;
use crate::family::InformationKind;
use crate::likelihood::Likelihood;
use crate::solver::Settings;

/// The share of its decrease that a step may leave to the next one. It is small because here the
/// inner problem costs far less than a pass. A rough figure that bears only on speed.
const INNER_SHARE: f64 = 1e-6;

pub(super) struct Tall<'a> {
    pub likelihood: &'a Likelihood<'a>,
    /// The last point, and what its pass found.
    pub last: Option<(Vec<f64>, Totals<f64>)>,
    /// The lower triangle of the Hessian at some recent point.
    pub hessian: Option<Mat<f64>>,
}

impl RestrictedLoss for Tall<'_> {
    fn evaluate(&mut self, params: &[f64]) -> Result<f64> {
        let likelihood = self.likelihood;
        let last = match self.last.take() {
            Some(last) if last.0 == params => last,
            _ => (
                params.to_vec(),
                likelihood
                    .chi_square(&likelihood.coordinates.lift(params), InformationKind::Observed)?,
            ),
        };
        Ok(self.last.insert(last).1.loss)
    }

    fn gradient(&mut self) -> Result<(Vec<f64>, f64)> {
        let (_, totals) = self.last.as_ref().expect("a point was evaluated");
        if !oddsfit_kernels::sum(&totals.gradient).is_finite() {
            return Err(self.likelihood.explain_non_finite());
        }
        Ok((self.likelihood.coordinates.reduce(&totals.gradient), totals.extra))
    }

    fn propose(&mut self, request: &StepRequest) -> Result<(Vec<f64>, f64)> {
        let (coordinates, working) = (&self.likelihood.coordinates, &request.working);
        let hessian = match self.hessian.take() {
            Some(hessian) if !request.slow => hessian,
            _ => self
                .likelihood
                .information(&coordinates.lift(request.params), InformationKind::Observed)?
                .extra
                .matrix(&coordinates.kept),
        };
        let hessian = self.hessian.insert(hessian);
        let hessian = Mat::from_fn(working.len(), working.len(), |i, j| {
            hessian[(working[i.max(j)], working[i.min(j)])]
        });
        let (origin, gradients, penalties) = (
            request.of_working(request.params),
            request.of_working(request.gradient),
            request.of_working(request.penalties),
        );
        let (found, decrease) = QuadraticModel {
            hessian: &hessian,
            origin: &origin,
            gradient: &gradients,
            penalties: &penalties,
        }
        .solve(INNER_SHARE, request.floor, &self.likelihood.runtime)?;
        let mut target = request.params.to_vec();
        working.iter().zip(found).for_each(|(&i, value)| target[i] = value);
        Ok((target, decrease))
    }
}

/// The penalty of each of the `likelihood`'s coordinates.
pub(super) fn penalties_at(
    likelihood: &Likelihood,
    penalty: &ElasticNetPenalty,
    lambda: f64,
) -> Vec<CoefficientPenalty> {
    let of_parameter =
        |index: &usize| penalty.of_column(index / likelihood.family.equations(), lambda);
    likelihood.coordinates.kept.iter().map(of_parameter).collect()
}

pub(super) fn path(
    likelihood: &Likelihood,
    penalty: &ElasticNetPenalty,
    lambdas: &[f64],
    start: Vec<f64>,
    settings: &Settings,
    visit: &mut Visit,
) -> Result<()> {
    let (coordinates, mut tall) =
        (&likelihood.coordinates, Tall { likelihood, last: None, hessian: None });
    let mut params = coordinates.reduce(&start);
    for &lambda in lambdas {
        let penalties = penalties_at(likelihood, penalty, lambda);
        let optimum = proximal_newton(&mut tall, &mut params, &penalties, settings)?;
        visit(PathPoint {
            params: coordinates.lift(&params),
            loss: optimum.loss,
            value: optimum.value,
            convergence: optimum.convergence,
        })?;
    }
    Ok(())
}
