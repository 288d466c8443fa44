//! The objective of every smooth fit of a [`Likelihood`]: its negative log plus a ridge or a prior.

use std::sync::Arc;

use faer::Mat;

use super::cauchy::CauchyPrior;
use super::optimality::SHORT_STEP;
use super::ridge::add_ridge;
use super::{Objective, ParameterBlock, ParameterKind, Point};
use crate::dataset::information::Information;
use crate::dataset::totals::Totals;
use crate::error::{Error, Result};
use crate::family::{Coupling, InformationKind};
use crate::likelihood::Likelihood;
use crate::likelihood::precision::Precision;
use crate::linalg::cholesky::Cholesky;
use crate::preconditioner::Preconditioner;
use crate::preconditioner::factored_hessian::FactoredHessian;
use crate::preconditioner::options::{CostedHessian, HessianKind};
use crate::preconditioner::passes::approximate;

/// What is added to the negative log-likelihood.
#[derive(Clone)]
pub(crate) enum Regularizer {
    None,
    /// ½ Σ λⱼ βⱼ², with a λ for each design column.
    Ridge(Arc<[f64]>),
    /// −½ ln det(information).
    Firth,
    Cauchy(Arc<CauchyPrior>),
}

#[derive(Clone)]
pub(crate) struct PenalizedLikelihood<'a> {
    pub likelihood: Likelihood<'a>,
    pub regularizer: Regularizer,
}

impl<'a> PenalizedLikelihood<'a> {
    pub fn unpenalized(likelihood: Likelihood<'a>) -> Self {
        Self { likelihood, regularizer: Regularizer::None }
    }

    pub fn serial(&self) -> Self {
        Self { likelihood: self.likelihood.serial(), regularizer: self.regularizer.clone() }
    }

    pub fn ridge(&self) -> Option<&[f64]> {
        match &self.regularizer {
            Regularizer::Ridge(ridge) => Some(ridge),
            _ => None,
        }
    }

    /// Factors the information plus the penalty's Hessian. A penalty that is not convex gives its
    /// true Hessian only `for_covariance`, and a convex bound for steps.
    pub fn factor(
        &self,
        information: &Information,
        params: &[f64],
        for_covariance: bool,
    ) -> Result<Option<FactoredHessian>> {
        let (coordinates, family) = (&self.likelihood.coordinates, self.likelihood.family);
        let dense = || {
            let mut matrix = information.matrix(&coordinates.kept);
            if family.coupling() == Some(Coupling::Symmetric) {
                stiffen_common_shift(&mut matrix, family.equations());
            }
            match &self.regularizer {
                Regularizer::Ridge(ridge) => {
                    let diagonal: Vec<f64> = (0..params.len())
                        .map(|index| *ridge.get(index / family.equations()).unwrap_or(&0.0))
                        .collect();
                    coordinates.add_diagonal(&mut matrix, &diagonal);
                }
                Regularizer::Cauchy(prior) => {
                    prior.add_hessian(params, coordinates, &mut matrix, for_covariance)
                }
                Regularizer::None | Regularizer::Firth => {}
            }
            matrix
        };
        let runtime = &self.likelihood.runtime;
        let bordered = match (&self.regularizer, information.bordered(&coordinates.kept)) {
            (Regularizer::None, Some(matrix)) => Cholesky::of_bordered(&matrix, runtime)?,
            _ => None,
        };
        let factor = if bordered.is_some() { bordered } else { Cholesky::on(runtime, dense)? };
        Ok(factor.map(|factor| FactoredHessian {
            coordinates: coordinates.clone(),
            factor,
            row_summary: information.row_summary,
            is_information: true,
        }))
    }
}

impl Objective for PenalizedLikelihood<'_> {
    fn blocks(&self) -> Vec<ParameterBlock> {
        let (first_cut, end) = (self.likelihood.first_cut(), self.likelihood.dimension());
        vec![
            ParameterBlock { kind: ParameterKind::Coefficients, range: 0..first_cut },
            ParameterBlock { kind: ParameterKind::CutPoints, range: first_cut..end },
        ]
    }

    fn start(&self) -> Vec<f64> {
        self.likelihood.start()
    }

    fn hessian_options(&self) -> Vec<CostedHessian> {
        match self.regularizer {
            // Firth's value needs the information anyway, and the Cauchy prior is for small models.
            Regularizer::Firth | Regularizer::Cauchy(_) => vec![CostedHessian::ALWAYS_EXACT],
            _ => crate::preconditioner::options::hessian_options(&self.likelihood),
        }
    }

    fn evaluate(&self, params: Vec<f64>, hessian_kind: HessianKind) -> Result<Point> {
        let likelihood = &self.likelihood;
        let Totals { loss, mut gradient, extra: preconditioner } =
            match (&self.regularizer, hessian_kind) {
                (Regularizer::Firth, _) => return self.evaluate_firth(params),
                (_, HessianKind::None) => {
                    likelihood.gradient(&params).map(|totals| totals.map(|()| None))?
                }
                (_, HessianKind::Exact) => {
                    let totals = likelihood.information(&params, InformationKind::Observed)?;
                    let mut hessian = self.factor(&totals.extra, &params, false)?;
                    if let Some(hessian) =
                        hessian.as_mut().filter(|hessian| hessian.factor.is_ill_conditioned())
                        && !matches!(self.regularizer, Regularizer::Cauchy(_))
                        && let Some(factor) = self.factor_by_qr(&params)?
                    {
                        hessian.factor = factor;
                    }
                    totals.map(|_| hessian.map(Preconditioner::Full))
                }
                _ => approximate(likelihood, &params, hessian_kind, self.ridge())?,
            };
        let penalty = match &self.regularizer {
            Regularizer::Ridge(ridge) => {
                add_ridge(ridge, likelihood.family.equations(), &params, &mut gradient)
            }
            Regularizer::Cauchy(prior) => prior.differentiate(&params, &mut gradient),
            Regularizer::None | Regularizer::Firth => 0.0,
        };
        let exact = hessian_kind == HessianKind::Exact
            && preconditioner.is_some()
            && !matches!(self.regularizer, Regularizer::Cauchy(_));
        Ok(Point {
            params,
            loss,
            value: loss + penalty,
            gradient,
            preconditioner: preconditioner.map(Arc::new),
            exact,
        })
    }

    /// A proven bound on the optimality gap from the ridge's strong convexity, where every column but the
    /// intercept has one. The intercept's own share is left to the solver's estimate.
    fn gap_bound(&self, point: &Point) -> f64 {
        let (Some(ridge), equations) = (self.ridge(), self.likelihood.family.equations()) else {
            return f64::INFINITY;
        };
        let share = |&column: &usize| {
            let square: f64 = point.gradient[column * equations..][..equations]
                .iter()
                .map(|derivative| derivative * derivative)
                .sum();
            if column == 0 || square == 0.0 { 0.0 } else { 0.5 * square / ridge[column] }
        };
        self.likelihood.columns().iter().map(share).sum()
    }

    fn pass_cost(&self) -> f64 {
        self.likelihood.data.rows() as f64 * self.likelihood.row_cost()
    }

    fn noise(&self) -> f64 {
        self.likelihood.noise()
    }

    fn is_single_precision(&self) -> bool {
        !matches!(self.likelihood.precision, Precision::Double)
    }

    fn explain_non_finite(&self) -> Error {
        self.likelihood.explain_non_finite()
    }

    fn is_short(&self, point: &Point, step: &[f64]) -> Result<bool> {
        self.changes_eta_less_than(point, step, SHORT_STEP)
    }

    fn is_stationary(&self, point: &Point, tolerance: f64) -> Result<bool> {
        self.passes_score_tests(point, tolerance)
    }
}

/// Moving a column's coefficients in all classes alike changes no probability, so the Hessian is
/// singular, or nearly, that way. No gradient points that way either, so any curvature will do.
fn stiffen_common_shift(matrix: &mut Mat<f64>, classes: usize) {
    for first in (0..matrix.nrows()).step_by(classes) {
        let stiffness = (first..first + classes).map(|i| matrix[(i, i)]).sum::<f64>()
            / (classes * classes) as f64;
        for j in first..first + classes {
            (j..first + classes).for_each(|i| matrix[(i, j)] += stiffness);
        }
    }
}
