//! The table of a likelihood that is a sum over units, with the errors that the options ask for.

use oddsfit_core::{Robust, UnitFit};

use super::findings::{Findings, InferenceFindings};
use super::unpenalized::covariance::chosen_sandwich;
use super::unpenalized::estimates::UnpenalizedFit;
use super::unpenalized::{GatherEvidence, diagnose};
use crate::error::{Error, Result};
use crate::prepare::model_data::ModelData;
use crate::results::summary::{Separation, Summary, blank_terms};
use crate::spec::Spec;
use crate::spec::values::Ci;

/// Refuses to go on from a `plain` fit that is separated. `rest` ends the message.
pub(super) fn refuse_separated(
    model_data: &ModelData,
    base_summary: &Summary,
    plain: &UnpenalizedFit,
    gather_evidence: &GatherEvidence,
    rest: &'static str,
) -> Result<()> {
    let found = diagnose(model_data, base_summary, plain, None, gather_evidence)?;
    found.map_or(Ok(()), |(diagnosis, _)| Err(Error::Data(message!("{diagnosis} ") + rest)))
}

/// The covariance of all that is `fitted`.
fn covariance(spec: &Spec, model_data: &ModelData, fitted: &UnitFit) -> Result<Robust> {
    let Some((kind, factor)) = chosen_sandwich(spec, model_data, fitted.free_parameters())? else {
        return Ok(Robust { covariance: fitted.covariance(), unreplicated: None });
    };
    // A frequency repeats a choice, and not the person who makes it.
    let robust = fitted
        .sandwich(kind, model_data.frequency_weights.as_deref().filter(|_| !spec.has_tastes()))?;
    Ok(Robust { covariance: robust.covariance * factor, ..robust })
}

/// Puts what is `fitted` in place of the estimates of the `plain` fit that it started from, whose
/// parameters and statuses must already be laid out as its own are. Also returns any covariance of all
/// that is fitted.
pub(super) fn tabulate(
    spec: &Spec,
    model_data: &ModelData,
    base_summary: &Summary,
    mut plain: UnpenalizedFit,
    fitted: &UnitFit,
) -> Result<(Findings, Option<faer::Mat<f64>>)> {
    plain.predictor.estimates = plain.parameter_map.gather(&fitted.parameters());
    if spec.predictions_only {
        return Ok((Findings { predictors: vec![plain.predictor], ..Findings::default() }, None));
    }
    let found = covariance(spec, model_data, fitted)?;
    let whole = found.covariance.clone();
    plain.set_covariance(found)?;
    plain.add_null_vector(model_data)?;
    let all = (0..plain.statuses.len()).collect();
    let blanks =
        blank_terms(base_summary, &model_data.columns.coefficients, plain.predictor.equations, all);
    let (terms, warning) = plain.wald_terms(blanks, base_summary.wald());
    let findings = Findings {
        terms,
        loss: fitted.loss,
        null_loss: oddsfit_core::null_loss(plain.estimate.likelihood())?,
        convergence: fitted.convergence.clone(),
        inference: InferenceFindings {
            parameters: Some(fitted.free_parameters()),
            separation: Some(Separation::None),
            ci: Some(Ci::Wald),
            ..InferenceFindings::default()
        },
        warnings: warning.into_iter().collect(),
        predictors: vec![plain.predictor],
        ..Findings::default()
    };
    Ok((findings, Some(whole)))
}
