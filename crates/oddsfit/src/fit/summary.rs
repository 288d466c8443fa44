//! The one place where a [`Summary`] is built.

use oddsfit_kernels::Runtime;

use super::findings::Findings;
use super::goodness_of_fit::GoodnessOfFit;
use super::notices;
use super::odds_ratios::with_odds_ratios;
use super::partial_odds::nominal_coefficients;
use super::prevalence::PrevalenceCorrection;
use super::smooths::smooth_terms;
use crate::error::Result;
use crate::family::OutcomeKind;
use crate::predict::linear_predictor::LinearPredictor;
use crate::prepare::Prepared;
use crate::prepare::classes::baseline;
use crate::prepare::model_data::ModelData;
use crate::results::summary::Summary;
use crate::spec::Spec;
use crate::spec::values::{Covariance, Method, Study};

/// The part of the summary that is known before the fit.
pub(crate) fn base_summary(spec: &Spec, model_data: &ModelData) -> Result<Summary> {
    let (observed, family) = (&model_data.observed, spec.chosen_family());
    let events = || {
        model_data
            .sums()
            .events
            .unwrap_or_else(|| model_data.dataset(&observed.outcome).class_totals(1)[0])
    };
    Ok(Summary {
        family,
        link: spec.chosen_link(),
        method: Method::Mle,
        formula: spec.formula.clone(),
        outcome: observed.name.clone(),
        positive: (family.outcome() == OutcomeKind::YesNo).then(|| observed.classes[1].clone()),
        classes: observed.classes.clone(),
        baseline: baseline(spec, &observed.name, &observed.classes)?
            .map(|class| observed.classes[class].clone()),
        nominal: nominal_coefficients(spec, &model_data.columns)?,
        conf_level: spec.conf_level,
        design_df: model_data.dependence.as_ref().map(|own| own.df as f64),
        n: model_data.observations(),
        events: family.has_one_probability().then(events),
        ..Summary::default()
    })
}

/// The coefficients to predict with, and the summary. Arrays have no `prepared` table.
pub(crate) fn summarize(
    spec: &Spec,
    model_data: &ModelData,
    prepared: Option<&Prepared>,
    base_summary: Summary,
    findings: Findings,
    runtime: &Runtime,
) -> Result<(Vec<LinearPredictor>, Summary)> {
    let Findings {
        mut predictors,
        mut terms,
        loss,
        null_loss,
        convergence,
        inference,
        penalty,
        mut warnings,
        mut notes,
        ..
    } = findings;
    let base_summary = Summary {
        design_df: inference.df.or(base_summary.design_df),
        nests: inference.nests,
        ..base_summary
    };
    let prevalence = PrevalenceCorrection::new(spec, model_data)?;
    prevalence.iter().for_each(|correction| {
        correction.apply(model_data, &mut predictors[0], &mut terms, base_summary.wald())
    });
    let base_summary = Summary {
        prevalence: spec.prevalence,
        sample_prevalence: prevalence.as_ref().map(|own| own.sample),
        ..base_summary
    };
    if spec.predictions_only {
        let method = inference.method.unwrap_or(Method::Mle);
        return Ok((predictors, Summary { method, ..base_summary }));
    }
    let terms = with_odds_ratios(spec, model_data, &base_summary, terms, runtime)?;
    let shrinkage = inference.smoothing.as_ref().map(|own| own.shrinkage);
    let effective = inference.parameters.map(|count| count as f64 - shrinkage.unwrap_or(0.0));
    let goodness = GoodnessOfFit::new(model_data, loss, null_loss, effective);
    // These count observations, and a pseudo-likelihood or a quasi-likelihood has none.
    let is_likelihood = spec.sampling_weights.is_none() && inference.gee.is_none();
    let if_likelihood = |value: Option<f64>| value.filter(|_| is_likelihood);
    let df_residual = inference.pearson_chi2.and(effective).map(|count| base_summary.n - count);
    let pearson_chi2 = if_likelihood(inference.pearson_chi2.and_then(crate::output::json::finite));
    let covariance = inference.ci.map(|_| spec.chosen_covariance());
    let occasions = inference.gee.as_ref().and_then(|own| own.occasions.clone());
    let dependence = model_data.dependence.as_ref();
    let clusters = |grouping: usize| dependence?.cluster_counts.get(grouping).copied();
    let with_prior = |method| {
        inference
            .log_prior
            .filter(|_| inference.method == Some(method))
            .map(|prior| goodness.log_likelihood + prior)
    };
    let (strata, positive) =
        (prepared.and_then(|own| own.strata.as_ref()), &base_summary.classes[1]);
    let absorption = prepared.map(|own| &own.absorption).filter(|_| spec.absorb.is_some());
    let (n_separated_rows, separated_rows) = inference.separated_rows.unzip();

    warnings.extend(notices::not_converged(&convergence).filter(|_| inference.posterior.is_none()));
    warnings.extend(prepared.into_iter().flat_map(notices::of_columns));
    warnings.extend(notices::aliased(&terms, spec));
    warnings.extend(
        prepared.into_iter().flat_map(|own| notices::dropped_rows(spec, &own.dropped, positive)),
    );
    warnings.extend(dependence.and_then(notices::few_clusters));
    warnings
        .extend(dependence.and_then(|own| notices::combined_clusters(spec, own, base_summary.n)));
    let has_model_counts =
        covariance == Some(Covariance::Model) && model_data.sums().grouped.is_some();
    warnings.extend(
        pearson_chi2
            .zip(df_residual)
            .filter(|_| has_model_counts)
            .and_then(notices::overdispersion),
    );
    notes.extend(prepared.into_iter().flat_map(notices::encoding_notes));
    notes.extend(
        prevalence.iter().map(PrevalenceCorrection::note).chain(notices::weights_note(spec)),
    );

    let mut summary = Summary {
        method: if spec.chosen_method() == Method::Exact {
            Method::Exact
        } else {
            inference.method.unwrap_or(Method::Mle)
        },
        n: strata.map_or(base_summary.n, |strata| strata.observations),
        n_dropped: prepared.map_or(0, |own| own.n_dropped),
        dropped: prepared.map(|own| own.dropped.clone()).unwrap_or_default(),
        reference_levels: prepared.map(reference_levels).unwrap_or_default(),
        variable_labels: prepared.map(|own| own.schema.labels()).unwrap_or_default(),
        absorbed: absorption.map(|own| own.factors.clone()),
        n_uninformative: absorption.map(|own| own.uninformative),
        n_strata: strata.map(|strata| strata.counts[0]),
        n_informative_strata: strata.map(|strata| strata.counts[1]),
        terms,
        log_likelihood: goodness.log_likelihood,
        null_log_likelihood: goodness.null_log_likelihood,
        deviance: goodness.deviance,
        null_deviance: goodness.null_deviance,
        aic: if_likelihood(goodness.aic),
        bic: if_likelihood(goodness.bic),
        penalized_log_likelihood: with_prior(Method::Firth),
        log_posterior: with_prior(Method::Cauchy),
        // These would credit the terms with what the groups explain.
        pseudo_r2: goodness
            .pseudo_r2
            .filter(|_| inference.mixed.is_none() && inference.gee.is_none()),
        correlation: inference.gee.as_ref().map(|own| own.structure),
        n_occasions: occasions.as_ref().map(Vec::len),
        occasions: occasions
            .filter(|_| spec.correlation == Some(oddsfit_core::Correlation::Unstructured)),
        qic: inference.gee.as_ref().map(|own| own.qic),
        working_correlation: inference.gee.map(|own| own.correlations),
        integration: inference.mixed.as_ref().and_then(|own| own.integration),
        posterior: inference.posterior,
        plain_logit_test: inference.plain_logit_test,
        variance_tests: inference.mixed.as_ref().and_then(|own| own.variance_tests.clone()),
        random: inference.mixed.map(|own| own.components),
        n_parameters: inference.parameters,
        edf: shrinkage.and(effective),
        smooths: inference.smoothing.map(|own| smooth_terms(&model_data.columns, own)),
        df_residual,
        pearson_chi2,
        pearson_dispersion: pearson_chi2
            .zip(df_residual)
            .filter(|(_, df)| *df > 0.0)
            .map(|(chi2, df)| chi2 / df),
        separation: inference.separation,
        n_separated_rows,
        separated_rows: separated_rows.flatten(),
        ci: inference.ci,
        covariance,
        n_clusters: clusters(0),
        n_second_clusters: clusters(1),
        cluster_covariance: dependence.and_then(|own| own.cluster_covariance),
        survey: dependence.and_then(|own| own.survey.clone()),
        subset: prepared.and_then(|own| own.subset.clone()),
        correction: inference.correction,
        lr_tests: inference.lr_tests,
        proportional_odds_test: inference.proportional_odds_test,
        penalty: penalty.as_ref().map(|own| own.lambda),
        l1_ratio: penalty.as_ref().map(|own| own.l1_ratio),
        objective: penalty.as_ref().map(|own| own.objective),
        n_nonzero: penalty.as_ref().map(|own| own.n_nonzero),
        cv: penalty.and_then(|own| own.cv),
        convergence,
        warnings: warnings.into_iter().collect(),
        notes,
        ..base_summary
    };
    if spec.chosen_study() == Study::Prediction && is_likelihood && summary.absorbed.is_none() {
        let trials = model_data.sums().grouped.map_or(summary.n, |own| own[0]);
        summary.n_needed = super::sample_size::needed(&summary, trials);
    }
    // Where only the formula suggests a prediction model, this waits for the report.
    let warning =
        summary.small_sample().filter(|_| spec.study.is_some() || spec.validate.is_some());
    summary.warnings.extend(warning);
    Ok((predictors, summary))
}

/// Each factor's name and first level, if that level has no coefficient.
fn reference_levels(prepared: &Prepared) -> Vec<(String, String)> {
    let reference = |variable: &oddsfit_data::Variable| {
        Some((variable.name.clone(), variable.levels()?[0].clone()))
    };
    let is_contrasted = |(name, level): &(String, String)| {
        !prepared.model_data.columns.coefficients.iter().any(|coefficient| {
            coefficient.name.strip_prefix(name).is_some_and(|rest| rest == format!("[{level}]"))
        })
    };
    prepared.encoding.variables.iter().filter_map(reference).filter(is_contrasted).collect()
}
