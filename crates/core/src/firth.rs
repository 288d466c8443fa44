//! Firth's (1993) objective: the likelihood under Jeffreys's prior.

use std::sync::Arc;

use crate::dataset::Rows;
use crate::error::Result;
use crate::family::{Curvature, Work};
use crate::metric::Metric;
use crate::objective::{Objective, Point};

/// Two passes: one for the information, and one for the leverages that its inverse gives each block.
pub(crate) fn evaluate(objective: &Objective, at: Vec<f64>) -> Result<Point> {
    let likelihood = &objective.likelihood;
    let first = likelihood.information(&at, Curvature::Expected)?;
    let Some(root) =
        objective.factor(&first.extra, &at, false).filter(|root| root.factor.least_pivot > 1e-13)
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
    let inverses = likelihood.frame.by_pair(&root.factor.inverse());
    let absorb = |forms: &mut Vec<Vec<f64>>, rows: &Rows, work: &mut Work| {
        likelihood.quadratic_forms(rows, &inverses, forms, work);
        likelihood.family.add_jeffreys_slopes(forms, work);
    };
    let second = likelihood.sweep(
        &at,
        Curvature::Expected,
        likelihood.plan(inverses.len()),
        Vec::new,
        absorb,
        |_, _| (),
    )?;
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
