//! Firth's (1993) objective: the likelihood under Jeffreys's prior.

use std::sync::Arc;

use faer::Mat;

use crate::dataset::Rows;
use crate::elsewhere::forward;
use crate::error::Result;
use crate::family::{Curvature, Work};
use crate::likelihood::{Likelihood, Totals};
use crate::metric::Metric;
use crate::objective::{Objective, Point};

impl Likelihood<'_> {
    /// The gradient under Jeffreys's prior, given the inverse information for each pair of scores.
    pub(crate) fn jeffreys(&self, at: &[f64], inverses: &[Mat<f64>]) -> Result<Totals<()>> {
        forward!(self, Jeffreys(at.to_vec(), inverses.to_vec()));
        let absorb = |forms: &mut Vec<Vec<f64>>, rows: &Rows, work: &mut Work| {
            self.quadratic_forms(rows, inverses, forms, work);
            self.family.add_jeffreys_slopes(forms, work);
        };
        let plan = self.plan(inverses.len());
        Ok(self.sweep(at, Curvature::Expected, plan, Vec::new, absorb, |_, _| ())?.map(drop))
    }
}

/// Two passes: one for the information, and one for the leverages that its inverse gives each block.
pub(crate) fn evaluate(objective: &Objective, at: Vec<f64>) -> Result<Point> {
    let likelihood = &objective.likelihood;
    let first = likelihood.information(&at, Curvature::Expected)?;
    let Some(root) =
        objective.factor(&first.extra, &at, false)?.filter(|root| root.factor.least_pivot > 1e-13)
    else {
        // The prior has no mass where the information is singular, and a pivot of rounding errors would hide that.
        return Ok(Point {
            at,
            loss: first.loss,
            value: f64::INFINITY,
            gradient: first.gradient,
            metric: None,
            exact: false,
        });
    };
    let second = likelihood
        .jeffreys(&at, &likelihood.frame.by_pair(&root.factor.inverse(&likelihood.runtime)?))?;
    let rescaling = likelihood
        .frame
        .basis
        .as_ref()
        .map_or(0.0, |basis| basis.log_volume * likelihood.family.scores() as f64);
    let value = first.loss - root.factor.half_log_determinant() - rescaling;
    Ok(Point {
        at,
        loss: first.loss,
        value,
        gradient: second.gradient,
        metric: Some(Arc::new(Metric::Full(root))),
        exact: false,
    })
}
