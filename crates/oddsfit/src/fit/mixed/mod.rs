//! Fits with random effects.

mod between_groups;
pub(super) mod components;
mod diagnosis;
mod tests_of_terms;

use oddsfit_core::distributions::Reference;
use oddsfit_core::{Error as FitError, MixedFit, Status};
use oddsfit_kernels::Runtime;

use self::components::{components, fitted_effects, wald_deviation};
use super::findings::{Findings, InferenceFindings, MixedFindings};
use super::side_tests::{attempt, side_test};
use super::unit_fits::refuse_separated;
use super::unpenalized::GatherEvidence;
use super::unpenalized::estimates::UnpenalizedFit;
use crate::error::{Error, Result};
use crate::prepare::Prepared;
use crate::results::inference::Interval;
use crate::results::random::Integration;
use crate::results::summary::{Separation, Summary, blank_terms};
use crate::spec::Spec;
use crate::spec::values::Ci;

pub(crate) fn fit_mixed(
    spec: &Spec,
    prepared: &Prepared,
    base_summary: &Summary,
    gather_evidence: &GatherEvidence,
    runtime: &Runtime,
) -> Result<Findings> {
    let (model_data, groups) = (&prepared.model_data, &prepared.groups);
    diagnosis::check_groups(model_data, groups)?;
    let family = spec.likelihood_family(base_summary.classes.len());
    let likelihood = model_data.likelihood(&model_data.observed.outcome, &*family, runtime);
    // The fit without random effects finds aliased terms and separation, and gives the start.
    let mut plain = match model_data.columns.smooths.is_empty() {
        true => UnpenalizedFit::maximum(model_data, &likelihood, &spec.settings())?,
        false => super::smooths::fit_smooths(spec, model_data, &likelihood)?,
    };
    let rest = "So there is no estimate with random effects either. Merge or leave out those terms, or fit without random effects, with `--cluster`.";
    refuse_separated(model_data, base_summary, &plain, gather_evidence, rest)?;
    plain.add_null_vector(model_data)?;
    let fitted = MixedFit::new(
        &plain.estimate,
        plain.smoothing.as_mut(),
        spec.chosen_link(),
        &groups.groupings,
        spec.quadrature,
    )
    .map_err(|error| match error {
        FitError::AliasedEffects { grouping } => Error::Data(message!(
            "a random effect of `{}` is a combination of its others, or is always 0; leave it out",
            groups.encodings[grouping].name()
        )),
        other => other.into(),
    })?;

    let (covariance, mut predictor) = (fitted.covariance(), plain.predictor.clone());
    let first_entry = covariance.nrows() - fitted.entries().len();
    predictor.estimates = plain.parameter_map.gather(&fitted.parameters());
    predictor.covariance = Some(plain.parameter_map.gather_triangle(&covariance));
    let line = |entry: usize| {
        let own = covariance.col_as_slice(entry);
        [&plain.parameter_map.gather(own), &own[first_entry..]].concat()
    };
    let effects = fitted_effects(
        groups,
        &fitted.effect_covariance(),
        fitted.modes(&groups.groupings)?,
        (first_entry..covariance.nrows()).map(line).collect(),
        spec.chosen_link(),
    );
    let mut findings = Findings { random_effects: Some(effects), ..Findings::default() };
    if spec.predictions_only {
        return Ok(Findings { predictors: vec![predictor], ..findings });
    }

    let (wald, ci) = (base_summary.wald(), spec.ci.unwrap_or(Ci::Wald));
    let blanks = blank_terms(
        base_summary,
        &model_data.columns.coefficients,
        1,
        (0..plain.statuses.len()).collect(),
    );
    let few = between_groups::few_groups(model_data, groups, &plain.statuses);
    for (index, mut term) in blanks {
        term.status = plain.statuses[index];
        if term.status == Status::Finite {
            term = predictor.inferred(term, index, prepared.encoding.intercept, wald);
            let mut level = wald.reference.level;
            if let Some(few) = few[index] {
                few.retest(&mut term, level);
                level = 1.0 - Reference::default().p_value(few.critical_root(level));
            }
            if ci == Ci::Profile {
                let [low, high] = fitted.profile_interval(&plain.function(index), level)?;
                term.ci = Some(Interval(low, high));
            }
        }
        findings.terms.push(term);
    }
    let (all, level) = (fitted.effect_covariance(), base_summary.level());
    let interval = |effect: usize| {
        if ci == Ci::Profile {
            let [low, high] = fitted.profile_deviation(effect, level)?;
            return Ok(Some(Interval(low, high)));
        }
        let entry = first_entry
            + fitted.entries().iter().take_while(|&&own| own != (effect, effect)).count();
        Ok(wald_deviation(all[(effect, effect)], covariance[(entry, entry)], level))
    };
    let components = components(groups, &all, &interval, base_summary)?;
    findings.warnings = diagnosis::warnings(&fitted, model_data, groups, &components, spec);
    findings.notes = diagnosis::notes(&fitted, groups, &components, base_summary);
    findings.notes.extend(between_groups::note(&findings.terms));

    let tester = tests_of_terms::Tester {
        spec,
        model_data,
        groups,
        plain: &plain.estimate,
        fitted: &fitted,
    };
    let mut lr_tests = None;
    if spec.lr_tests == Some(true) {
        lr_tests = side_test(attempt(tester.of_fixed_terms())?, &mut findings.warnings);
    }
    // The test of a lone variance needs no further fit.
    let wants_tests =
        spec.lr_tests == Some(true) || (fitted.entries().len() == 1 && plain.smoothing.is_none());
    let tests = wants_tests.then(|| attempt(tester.of_variances())).transpose()?;
    let integration = match (fitted.integration_error, spec.quadrature) {
        (Some(error), _) => Integration::Adaptive { error },
        (_, Some(points @ 2..)) => Integration::GaussHermite { points },
        _ => Integration::Laplace,
    };
    let variance_tests = tests.and_then(|found| side_test(found, &mut findings.warnings));
    let inference = InferenceFindings {
        parameters: Some(plain.estimate.likelihood().free_parameters() + fitted.entries().len()),
        separation: Some(Separation::None),
        ci: Some(ci),
        lr_tests,
        smoothing: plain.smoothing.clone(),
        mixed: Some(MixedFindings { components, integration: Some(integration), variance_tests }),
        ..InferenceFindings::default()
    };
    Ok(Findings {
        predictors: vec![predictor],
        loss: fitted.loss,
        null_loss: oddsfit_core::null_loss(plain.estimate.likelihood())?,
        convergence: fitted.convergence.clone(),
        inference,
        ..findings
    })
}
