//! Estimation: from a specification and a table to a [`Fit`].
//!
//! An estimator returns [`Findings`], from which `summary.rs` builds the result in one place.

pub(crate) mod absorbed;
mod bayes;
mod choices;
mod findings;
pub(crate) mod fitted_rows;
mod gee;
pub(crate) mod goodness_of_fit;
mod iia_test;
mod large_factor;
mod mixed;
mod notices;
mod odds_ratios;
mod partial_odds;
pub(crate) mod penalized;
mod pooled;
mod prevalence;
mod refit;
pub(crate) mod resampling;
mod sample_size;
mod side_tests;
mod smooths;
pub(crate) mod summary;
mod unit_fits;
pub(crate) mod unpenalized;
pub(crate) mod validation;
pub(crate) mod wald_tests;

use oddsfit_core::Likelihood;
use oddsfit_data::{ModelFrame, Table};
use oddsfit_kernels::Runtime;

use self::fitted_rows::with_fitted_rows;
use self::iia_test::independence_test;
use self::mixed::fit_mixed;
use self::partial_odds::crossing;
use self::penalized::fit_penalized;
use self::refit::{Refit, training_predictions};
use self::side_tests::side_test;
use self::summary::{base_summary, summarize};
use self::unpenalized::fit_unpenalized;
use self::validation::Validator;
use crate::drift::sample::Sample;
use crate::error::{Error, Result};
use crate::evaluate::threshold::reach_threshold;
use crate::predict::fit::Fit;
use crate::predict::predictions::Decision;
use crate::prepare::Prepared;
use crate::prepare::model_data::ModelColumns;
use crate::prepare::separation_evidence::{SeparationEvidence, SeparationQuery};
use crate::results::summary::Summary;
use crate::spec::Spec;

/// Fits the model, and gives the result to `finish` with its rows.
pub(crate) fn with_fit<T>(
    spec: &Spec,
    table: &Table,
    runtime: &Runtime,
    finish: impl FnOnce(Fit, &Prepared) -> Result<T>,
) -> Result<T> {
    spec.check()?;
    if spec.is_pooled() {
        return pooled::with_pooled(spec, table, runtime, finish);
    }
    let prepared = Prepared::new(spec, table, runtime)?;
    finish(estimate(spec, &prepared, runtime)?, &prepared)
}

pub(crate) fn fit_table(spec: &Spec, table: &Table, runtime: &Runtime) -> Result<Fit> {
    with_fit(spec, table, runtime, |fit, prepared| {
        // Of copies that were imputed elsewhere, the first stands for all.
        let table = spec.imputation.as_ref().map_or(table, |_| prepared.frame.table());
        finished(fit, spec, prepared, table, runtime)
    })
}

/// Adds what needs a finished fit: the IIA test, the threshold, the validation, and what it keeps
/// of the rows of `table`.
fn finished(
    mut fit: Fit,
    spec: &Spec,
    prepared: &Prepared,
    table: &Table,
    runtime: &Runtime,
) -> Result<Fit> {
    let mut warnings = Vec::new();
    let independence = spec
        .iia_test
        .as_ref()
        .map(|alternative| independence_test(&fit, table, alternative, runtime));
    let iia_test = independence.transpose()?.and_then(|found| side_test(found, &mut warnings));

    let mut folds = spec
        .validates_by_folds()
        .then(|| validator(&fit, prepared, table, runtime)?.out_of_fold(&mut warnings))
        .transpose()?;
    let rule = spec.rule();
    let threshold = match &folds {
        _ if !rule.is_empirical() => rule.stated(),
        Some(folds) => {
            Some(reach_threshold(&rule, &folds.0, "the out-of-fold predictions", runtime)?)
        }
        None => Some(reach_threshold(
            &rule,
            &training_predictions(&fit, &prepared.frame, table, runtime)?,
            "the training rows",
            runtime,
        )?),
    };
    threshold.into_iter().for_each(|threshold| fit.set_threshold(threshold));
    if let Some(folds) = &mut folds
        && let Decision::Threshold(least, _) = &mut folds.0.predictions.decision
    {
        *least = fit.threshold();
    }
    let validate = |_| {
        let training = training_predictions(&fit, &prepared.frame, table, runtime)?;
        validator(&fit, prepared, table, runtime)?.validate(training, folds)
    };
    let validation = spec.validate.map(validate).transpose()?;
    warnings.extend(
        fit.summary
            .nominal
            .as_ref()
            .map(|_| crossing(&fit, &prepared.frame, runtime))
            .transpose()?
            .flatten(),
    );
    let warnings = fit.summary.warnings.iter().cloned().chain(warnings).collect();
    let fit = Fit {
        summary: Summary { iia_test, validation, warnings, ..fit.summary },
        prediction_form: Default::default(),
        ..fit
    };
    let draw = |names: &[String], size: usize| Sample::draw(spec, table, names, size, 0);
    with_fitted_rows(fit, prepared, draw, runtime)
}

fn validator<'a>(
    fit: &'a Fit,
    prepared: &'a Prepared<'a>,
    table: &'a Table<'a>,
    runtime: &'a Runtime,
) -> Result<Validator<'a, Refit<'a>>> {
    Validator::new(Refit::new(fit, &prepared.frame, table)?, &fit.spec, prepared, runtime)
}

/// The estimates and their table alone, for a fit that is only a step in making another model.
pub(crate) fn fit_estimates(spec: &Spec, table: &Table, runtime: &Runtime) -> Result<Fit> {
    with_fit(spec, table, runtime, |fit, _| Ok(fit))
}

/// The estimates and their table.
pub(crate) fn estimate(spec: &Spec, prepared: &Prepared, runtime: &Runtime) -> Result<Fit> {
    let (model_data, base_summary) =
        (&prepared.model_data, base_summary(spec, &prepared.model_data)?);
    let mut findings = if spec.is_penalized() {
        fit_penalized(spec, prepared, &base_summary, runtime)?
    } else if spec.is_bayes() {
        bayes::fit_bayes(spec, prepared, &base_summary, runtime)?
    } else if spec.absorb.is_some() {
        absorbed::fit_absorbed(spec, prepared, &base_summary, runtime)?
    } else {
        let gather_evidence =
            |query: &SeparationQuery, likelihood: &Likelihood| match prepared.remote_evidence {
                Some(gather_evidence) => gather_evidence(query.clone()),
                None => SeparationEvidence::gather(
                    query,
                    model_data,
                    likelihood,
                    Some((&prepared.encoding, &prepared.frame)),
                ),
            };
        match prepared.groups.groupings.is_empty() {
            _ if spec.nests.is_some() || spec.has_tastes() => {
                choices::fit_choices(spec, prepared, &base_summary, &gather_evidence, runtime)
            }
            true if let Some(structure) = spec.working_correlation() => {
                gee::fit_gee(spec, structure, prepared, &base_summary, &gather_evidence, runtime)
            }
            true if spec.nominal.is_some() => partial_odds::fit_partial_odds(
                spec,
                model_data,
                &base_summary,
                &gather_evidence,
                runtime,
            ),
            true => large_factor::fit_large_factor(spec, model_data, &base_summary, runtime)?
                .map_or_else(
                    || fit_unpenalized(spec, model_data, &base_summary, &gather_evidence, runtime),
                    Ok,
                ),
            false => fit_mixed(spec, prepared, &base_summary, &gather_evidence, runtime),
        }
        .map_err(|error| in_table_terms(error, &prepared.frame))?
    };
    let (random, tastes) =
        (findings.random_effects.take().map(Box::new), findings.tastes.take().map(Box::new));
    let (predictors, summary) =
        summarize(spec, model_data, Some(prepared), base_summary, findings, runtime)?;
    let mut fit = Fit {
        spec: spec.without_watcher(),
        encoding: prepared.encoding.clone(),
        schema: prepared.schema.clone(),
        predictors,
        random,
        tastes,
        summary,
        averages: None,
        term_sizes: Vec::new(),
        baseline: None,
        unseen: Default::default(),
        prediction_form: Default::default(),
    };
    add_tests(&mut fit, &model_data.columns);
    Ok(fit)
}

/// Adds the tests that need only the estimates and their covariance.
fn add_tests(fit: &mut Fit, columns: &ModelColumns) {
    smooths::test_smooths(fit, columns);
    fit.summary.wald_tests = wald_tests::for_summary(fit, columns);
}

/// Restates an error with the table's own numbering of rows.
fn in_table_terms(error: Error, frame: &ModelFrame) -> Error {
    match error {
        Error::Fit(oddsfit_core::Error::FullLeverage { row }) => Error::Data(message!(
            "{} alone determines a coefficient (its leverage is 1), so HC3 errors do not exist; merge its level with another, or use `--covariance hc1`",
            frame.place(row)
        )),
        other => other,
    }
}
