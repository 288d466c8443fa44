//! Elastic nets of few columns, from the ordinary passes. No column is copied.

use faer::Mat;

use super::newton::{Request, Restricted, minimize};
use super::quadratic::Problem;
use super::{Penalty, Shrunk, Visit};
use crate::error::Result;
use crate::family::Curvature;
use crate::likelihood::Likelihood;
use crate::solver::Settings;
use crate::totals::Totals;

struct Tall<'a> {
    likelihood: &'a Likelihood<'a>,
    /// The last point, and what its pass found.
    last: Option<(Vec<f64>, Totals<f64>)>,
    /// The lower triangle of the Hessian at some recent point.
    hessian: Option<Mat<f64>>,
}

impl Restricted for Tall<'_> {
    fn evaluate(&mut self, at: &[f64]) -> Result<f64> {
        let likelihood = self.likelihood;
        let last = match self.last.take() {
            Some(last) if last.0 == at => last,
            _ => (
                at.to_vec(),
                likelihood.chi_square(&likelihood.frame.lift(at), Curvature::Observed)?,
            ),
        };
        Ok(self.last.insert(last).1.loss)
    }

    fn gradient(&mut self) -> Result<(Vec<f64>, f64)> {
        let (_, totals) = self.last.as_ref().expect("a point was evaluated");
        if !oddsfit_kernels::sum(&totals.gradient).is_finite() {
            return Err(self.likelihood.explain_non_finite());
        }
        Ok((self.likelihood.frame.reduce(&totals.gradient), totals.extra))
    }

    fn propose(&mut self, request: &Request) -> Result<(Vec<f64>, f64)> {
        let (frame, working) = (&self.likelihood.frame, &request.working);
        let hessian = match self.hessian.take() {
            Some(hessian) if !request.slow => hessian,
            _ => self
                .likelihood
                .information(&frame.lift(request.at), Curvature::Observed)?
                .extra
                .matrix(&frame.kept),
        };
        let hessian = self.hessian.insert(hessian);
        let hessian = Mat::from_fn(working.len(), working.len(), |i, j| {
            hessian[(working[i.max(j)], working[i.min(j)])]
        });
        let (origin, slopes, terms) = (
            request.of_working(request.at),
            request.of_working(request.gradient),
            request.of_working(request.terms),
        );
        let (found, decrease) =
            Problem { hessian: &hessian, origin: &origin, slopes: &slopes, terms: &terms }.solve(
                1e-6,
                request.floor,
                &self.likelihood.runtime,
            )?;
        let mut target = request.at.to_vec();
        working.iter().zip(found).for_each(|(&i, value)| target[i] = value);
        Ok((target, decrease))
    }
}

pub(super) fn path(
    likelihood: &Likelihood,
    penalty: &Penalty,
    strengths: &[f64],
    start: Vec<f64>,
    settings: &Settings,
    visit: &mut Visit,
) -> Result<()> {
    let (frame, mut tall) = (&likelihood.frame, Tall { likelihood, last: None, hessian: None });
    let mut at = frame.reduce(&start);
    for &strength in strengths {
        let terms: Vec<_> = frame
            .kept
            .iter()
            .map(|parameter| penalty.terms(parameter / likelihood.family.scores(), strength))
            .collect();
        let outcome = minimize(&mut tall, &mut at, &terms, settings)?;
        visit(Shrunk {
            at: frame.lift(&at),
            loss: outcome.loss,
            value: outcome.value,
            convergence: outcome.convergence,
        })?;
    }
    Ok(())
}
