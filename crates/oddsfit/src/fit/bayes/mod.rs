//! Fits by the full posterior.

mod groups;

use faer::Mat;
use oddsfit_core::{Convergence, Mixing, Posterior, Priors, Sampling, Status};
use oddsfit_data::{Code, Notice};
use oddsfit_kernels::Runtime;

use super::findings::{Findings, InferenceFindings};
use super::unpenalized::estimates::UnpenalizedFit;
use crate::error::{Result, refuse};
use crate::predict::covariance::CovarianceMatrix;
use crate::predict::linear_predictor::{LinearPredictor, value_of};
use crate::prepare::Prepared;
use crate::prepare::model_data::ModelColumns;
use crate::results::inference::Inferred;
use crate::results::posterior::{Sampled, Sampler, TermPosterior};
use crate::results::summary::{Summary, blank_terms};
use crate::spec::Spec;
use crate::spec::values::{Method, word};

/// The mode's Hessian is found by differences and factored at each step, which takes minutes at this size.
const MOST_PARAMETERS: usize = 2_000;

/// Puts in the centres and scales that were given by term.
fn with_own_priors(mut priors: Priors, spec: &Spec, columns: &ModelColumns) -> Result<Priors> {
    for (given, option, values) in [
        (&spec.prior_centre, "`--prior-centre`", &mut priors.centres),
        (&spec.prior_scale, "`--prior-scale`", &mut priors.scales),
    ] {
        for (name, &value) in given.iter().flatten() {
            match name.as_str() {
                "(Intercept)" => values[0] = value,
                _ => columns
                    .named(name, option)?
                    .into_iter()
                    .for_each(|own| values[columns.coefficients[own].column] = value),
            }
        }
    }
    Ok(priors)
}

/// The sample covariance of some `draws`.
fn covariance(draws: &[Vec<f64>]) -> Mat<f64> {
    let mut centred = Mat::from_fn(draws.len(), draws[0].len(), |draw, index| draws[draw][index]);
    for index in 0..centred.ncols() {
        let own = centred.col_as_slice_mut(index);
        let mean = oddsfit_kernels::sum(own) / own.len() as f64;
        own.iter_mut().for_each(|own| *own -= mean);
    }
    centred.transpose() * &centred / (draws.len() - 1) as f64
}

fn warnings(sampled: &Sampled) -> impl Iterator<Item = Notice> {
    let Sampled { mixing, draws, divergences, .. } = sampled;
    let unmixed = (!mixing.passes()).then(|| {
        Code::NotConverged.says(message!(
            "The chains have not mixed in {draws} draws: R-hat is up to {:.3}, and should be below {}; an effective size is as low as {:.0}, and should be {} or more. Do not trust these intervals yet. Give more `--draws`, or a tighter `--prior-scale`.",
            mixing.r_hat, Mixing::MOST_R_HAT, mixing.ess_bulk.min(mixing.ess_tail), Mixing::LEAST_SIZE
        ))
    });
    let diverged = (*divergences > 0).then(|| {
        Code::NotConverged.says(message!(
            "{divergences} of {draws} trajectories diverged, even with short steps, so the draws may miss a narrow part of the posterior. Merge rare levels, use fewer of any random effects, or give `--prior normal`."
        ))
    });
    unmixed.into_iter().chain(diverged)
}

pub(super) fn fit_bayes(
    spec: &Spec,
    prepared: &Prepared,
    base_summary: &Summary,
    runtime: &Runtime,
) -> Result<Findings> {
    let (model_data, level) = (&prepared.model_data, base_summary.level());
    let (family, coefficients) =
        (spec.likelihood_family(base_summary.classes.len()), &model_data.columns.coefficients);
    let likelihood = model_data.likelihood(&model_data.observed.outcome, &*family, runtime);
    refuse(
        likelihood.free_parameters() > MOST_PARAMETERS,
        "`--method bayes` takes at most 2,000 coefficients; make a large factor a random effect, as in (1 | site)",
    )?;
    // Maximum likelihood finds aliased terms and separation.
    let mut plain = UnpenalizedFit::maximum(model_data, &likelihood, &spec.settings())?;
    plain.add_null_vector(model_data)?;
    let (likelihood, shape) =
        (&plain.estimate.likelihood().clone(), spec.prior.unwrap_or_default());
    let priors = &with_own_priors(
        Priors::new(likelihood, shape, model_data.observations())?,
        spec,
        &model_data.columns,
    )?;
    let estimated = Vec::from_iter(
        (0..plain.statuses.len()).filter(|&own| plain.statuses[own] != Status::Aliased),
    );
    let functions =
        Vec::from_iter(estimated.iter().map(|&own| plain.predictor.function(own, plain.intercept)));
    let (map, equations) = (&plain.parameter_map, plain.predictor.equations);
    let reported = &|params: &[f64]| {
        let own = map.gather(params);
        functions.iter().map(|function| value_of(function, &own)).collect()
    };
    let (groupings, seed) = (&prepared.groups.groupings, spec.settings().seed);
    let asked = Sampling {
        priors,
        groupings,
        draws: spec.draws,
        is_separated: plain.separation.is_some(),
        seed,
        reported,
    };
    let posterior = Posterior::sample(likelihood, &asked)?;

    let draws = Vec::from_iter(posterior.draws.parameters.iter().map(|own| map.gather(own)));
    let median = |index: usize| {
        Inferred::of_draws(draws.iter().map(|own| own[index]).collect(), level).estimate
    };
    let (estimates, whole) =
        (runtime.unreported().map(0..draws[0].len(), median)?, covariance(&draws));
    let triangle = (0..whole.nrows()).map(|row| whole.col_as_slice(row)[..=row].to_vec()).collect();
    let random = (!groupings.is_empty())
        .then(|| groups::fitted(&posterior.draws, &draws, &prepared.groups, base_summary))
        .transpose()?;
    let (random_effects, mixed) = random.unzip();

    let summarize = |function| {
        Inferred::of_draws(draws.iter().map(|own| value_of(function, own)).collect(), level)
    };
    let found = runtime.unreported().map(&functions, summarize)?;
    let mut terms =
        blank_terms(base_summary, coefficients, equations, (0..estimates.len()).collect());
    for (index, term) in &mut terms {
        term.status = plain.statuses[*index];
        let Ok(place) = estimated.binary_search(index) else { continue };
        let (own, column) =
            (found[place], coefficients.get(*index / equations).map_or(0, |own| own.column));
        (term.estimate, term.std_error, term.ci) =
            (Some(own.estimate), Some(own.std_error), Some(own.ci));
        term.posterior = own.p_positive.map(|p_positive| TermPosterior {
            p_positive,
            mixing: posterior.mixing[place],
            prior_centre: priors.centres[column],
            prior_scale: priors.scales[column],
        });
    }
    let sampled = Sampled {
        sampler: if posterior.is_nuts { Sampler::Nuts } else { Sampler::Independence },
        chains: Posterior::CHAINS,
        draws: draws.len(),
        divergences: posterior.divergences,
        mixing: posterior.worst(),
        prior: shape,
    };
    let separated = plain.separation.as_ref().map(|_| {
        Code::Separation.says(message!(
            "The data are separated, so only the prior bounds the terms that are marked MLE +inf or -inf. Their intervals depend on it; try another `--prior-scale` to see how much."
        ))
    });
    let convergence = Convergence {
        solver: word(sampled.sampler).to_string(),
        passes: posterior.passes,
        iterations: sampled.draws,
        gap: 0.0,
        converged: sampled.mixing.passes() && sampled.divergences == 0,
    };
    let loss =
        posterior.loss_at(likelihood, &asked, &map.scatter(estimates.iter().copied().enumerate()));
    let predictor = LinearPredictor {
        covariance: Some(CovarianceMatrix::Triangle(triangle)),
        null_vector: plain.predictor.null_vector.clone(),
        draws,
        ..LinearPredictor::new(equations, model_data.centres(), estimates)
    };
    Ok(Findings {
        predictors: vec![predictor],
        random_effects,
        terms: terms.into_iter().map(|own| own.1).collect(),
        loss,
        null_loss: oddsfit_core::null_loss(likelihood)?,
        convergence,
        warnings: warnings(&sampled).chain(separated).collect(),
        inference: InferenceFindings {
            method: Some(Method::Bayes),
            separation: Some(plain.separation_kind()),
            mixed,
            posterior: Some(sampled),
            ..InferenceFindings::default()
        },
        ..Findings::default()
    })
}
