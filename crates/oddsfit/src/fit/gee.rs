//! Fits by generalized estimating equations.

use oddsfit_core::{Binary, Correlation, Error as FitError, GeeFit, Panel};
use oddsfit_data::{Code, Error as TableError, Message};
use oddsfit_kernels::Runtime;

use super::findings::{Findings, GeeFindings, InferenceFindings};
use super::unpenalized::estimates::UnpenalizedFit;
use super::unpenalized::{GatherEvidence, fit_unpenalized};
use crate::error::{Error, Result};
use crate::output::json::finite;
use crate::prepare::Prepared;
use crate::prepare::occasions::occasions;
use crate::prepare::strata::first_uneven;
use crate::prepare::weighting::Weighting;
use crate::results::summary::{Separation, Summary, blank_terms};
use crate::spec::Spec;
use crate::spec::values::{Ci, word};

fn solve(
    spec: &Spec,
    prepared: &Prepared,
    plain: &UnpenalizedFit,
    structure: Correlation,
    occasions: Option<(Vec<u32>, usize)>,
) -> Result<GeeFit> {
    let (frame, (clusters, _)) = (&prepared.frame, prepared.frame.groups(spec.cluster_names())?);
    let mut weights = Weighting::of(spec, frame)?.into_weights();
    let uneven = weights.as_ref().and_then(|own| first_uneven(&clusters, own)).map(|[_, row]| row);
    if let (Some(column), Some(weights)) = (&spec.sampling_weights, &mut weights) {
        if let Some(row) = uneven.filter(|_| structure != Correlation::Independence) {
            return Err(TableError::cell(frame.place(row), column, weights[row], "but an earlier row of its cluster has another weight, and a working correlation would then bias the estimates; use `--correlation independence`").into());
        }
        let mean = oddsfit_kernels::sum(weights) / weights.len() as f64;
        weights.iter_mut().for_each(|own| *own /= mean);
    }
    // A resample's weights count whole clusters.
    let are_frequencies = spec.weights.is_some() && !(spec.predictions_only && uneven.is_none());
    let panel = Panel {
        structure,
        clusters: &clusters,
        occasions,
        frequencies: weights.as_deref().filter(|_| are_frequencies),
        cluster_weights: weights.as_deref().filter(|_| !are_frequencies),
    };
    GeeFit::new(&plain.estimate, spec.chosen_link(), &panel).map_err(|error| match error {
        FitError::RepeatedOccasion { rows: [first, second] } => Error::Data(message!(
            "{} and {} have the same `{}` in one cluster; this `--correlation` allows one row an occasion, so remove a repeat, name all of the cluster's columns in `--cluster`, or use `--correlation exchangeable`",
            frame.place(first),
            frame.place(second),
            spec.time.as_deref().unwrap_or_default()
        )),
        other => other.into(),
    })
}

pub(super) fn fit_gee(
    spec: &Spec,
    structure: Correlation,
    prepared: &Prepared,
    base_summary: &Summary,
    gather_evidence: &GatherEvidence,
    runtime: &Runtime,
) -> Result<Findings> {
    let (model_data, family) = (&prepared.model_data, Binary::new(spec.chosen_link()));
    // Estimates under independence are consistent too, and clustered errors hold for them.
    let independent = |reason: Message| {
        let mut findings =
            fit_unpenalized(spec, model_data, base_summary, gather_evidence, runtime)?;
        findings.warnings.extend((structure != Correlation::Independence).then(|| {
            Code::NotEstimable.says(reason + " The fit takes rows as independent instead, and its clustered errors still allow for their dependence.")
        }));
        Ok(findings)
    };
    let likelihood = model_data.likelihood(&model_data.observed.outcome, &family, runtime);
    let mut plain = UnpenalizedFit::maximum(model_data, &likelihood, &spec.settings())?;
    if plain.separation.is_some() || spec.forces_firth {
        return independent("Under separation, the estimating equations have no solution.".into());
    }
    let found = spec.occasions().map(|column| occasions(&prepared.frame, column, structure));
    let (ranks, names) = found.transpose()?.unzip();
    let fitted =
        match solve(spec, prepared, &plain, structure, ranks.zip(names.as_ref().map(Vec::len))) {
            Err(Error::Fit(FitError::InvalidCorrelation)) => {
                return independent(message!(
                    "The residuals give no valid estimate for `--correlation {}`.",
                    word(structure)
                ));
            }
            found => found?,
        };
    plain.predictor.estimates = plain.parameter_map.gather(&fitted.parameters);
    let Some(dependence) = &model_data.dependence else {
        return Ok(Findings { predictors: vec![plain.predictor], ..Findings::default() });
    };
    let (robust, effective_parameters) = fitted.sandwich(dependence.sandwich())?;
    plain.set_covariance(robust)?;
    plain.add_null_vector(model_data)?;

    let blanks = blank_terms(
        base_summary,
        &model_data.columns.coefficients,
        1,
        (0..plain.statuses.len()).collect(),
    );
    let (terms, warning) = plain.wald_terms(blanks, base_summary.wald());
    Ok(Findings {
        terms,
        loss: fitted.loss,
        null_loss: oddsfit_core::null_loss(plain.estimate.likelihood())?,
        convergence: fitted.convergence.clone(),
        inference: InferenceFindings {
            parameters: Some(plain.estimate.likelihood().free_parameters()),
            separation: Some(Separation::None),
            ci: Some(Ci::Wald),
            gee: Some(GeeFindings {
                structure,
                occasions: names,
                correlations: fitted.correlations.iter().map(|&own| finite(own)).collect(),
                qic: 2.0 * (fitted.loss + effective_parameters),
            }),
            ..InferenceFindings::default()
        },
        warnings: warning.into_iter().collect(),
        notes: vec![
            "The coefficients describe the population's average, and not one cluster.".into(),
        ],
        predictors: vec![plain.predictor],
        ..Findings::default()
    })
}
