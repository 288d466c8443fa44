//! The likelihood-ratio test of two fitted models.

use crate::error::{Error, Result};
use crate::predict::fit::Fit;
use crate::results::inference::Test;
use crate::results::random::Integration;
use crate::results::summary::Summary;
use crate::spec::values::{Covariance, Method};

/// The likelihood-ratio test of this model against one that it contains, or that contains it.
pub(crate) fn compare_nested(fit: &Fit, other: &Fit) -> Result<Test> {
    let mut fits = [fit, other];
    fits.sort_by_key(|fit| fit.summary.n_parameters);
    let ([small, large], [inner, outer]) =
        (fits.map(|fit| &fit.summary), fits.map(|fit| &fit.encoding));
    let columns = |encoding: &oddsfit_data::Encoding, term: &oddsfit_data::Term| {
        let mut names = Vec::new();
        term.variables
            .iter()
            .for_each(|&variable| encoding.variables[variable].source.collect_names(&mut names));
        names
    };
    let covered = |term| {
        outer.terms.iter().any(|wider| {
            columns(inner, term).iter().all(|name| columns(outer, wider).contains(name))
        })
    };
    let (statistic, slack) = (
        2.0 * (large.log_likelihood - small.log_likelihood),
        if large.random.is_some() { 1e-6 } else { 1e-9 } * small.log_likelihood.abs(),
    );
    let same_null = inner.intercept != outer.intercept
        || inner.offsets != outer.offsets
        || (small.null_deviance - large.null_deviance).abs() <= 1e-9 * small.null_deviance;
    let effects = |summary: &Summary| {
        let each = summary.random.iter().flatten();
        Vec::from_iter(
            each.flat_map(|own| own.terms.iter().map(|term| (own.group.clone(), term.clone()))),
        )
    };
    let (fewer, more) = (effects(small), effects(large));
    let is_approximated = |summary: &Summary| {
        summary.integration.map(|own| {
            Some(own).filter(|own| {
                !matches!(own, Integration::Adaptive { .. } | Integration::Simulated(_))
            })
        })
    };
    let test = if more.len() > fewer.len() { Test::on_boundary } else { Test::new };
    let reason: oddsfit_data::Message = match () {
        () if small.posterior.is_some() || large.posterior.is_some() => "a posterior has no likelihood ratio; compare Bayesian fits with `loo`".into(),
        () if small.nests.is_some() && (&fits[0].spec.nests, &small.nests) != (&fits[1].spec.nests, &large.nests) => "their nests differ; compare their AIC instead".into(),
        () if small.pooling.is_some() || large.pooling.is_some() => "a pooled fit has no one likelihood; use a joint contrast in the larger model".into(),
        () if small.smooths.is_some() || large.smooths.is_some() => "a smooth's degrees of freedom are chosen by the data; compare their AIC, or read each smooth's own test".into(),
        () if [small, large].iter().any(|summary| summary.method != Method::Mle || summary.covariance != Some(Covariance::Model)) => {
            "both must be maximum-likelihood fits with the model's own errors; refit with `--method mle`, or use `--lr-tests` or a joint contrast".into()
        }
        () if (small.family, small.link, &small.outcome) != (large.family, large.link, &large.outcome) => "they differ in outcome, family or link".into(),
        () if fit.spec.absorbed_names() != other.spec.absorbed_names() => "they absorb different factors, and a test of so many levels is not valid".into(),
        () if (small.n, small.n_dropped) != (large.n, large.n_dropped) || !same_null => message!("they were fitted to different rows ({} and {}); drop the rows that either lacks, and refit both", small.n, large.n),
        () if is_approximated(small).is_some_and(|own| Some(own) != is_approximated(large)) && large.random.is_some() => "their integrals were found in different ways; refit both with `--quadrature 1`".into(),
        () if !fewer.iter().all(|own| more.contains(own)) || small.n_parameters == large.n_parameters || !inner.terms.iter().all(covered) || statistic < -slack => "neither contains the other; compare their AIC instead".into(),
        () => return Ok(test(format!("{} against {}", large.formula, small.formula), (statistic.max(0.0), large.n_parameters.unwrap_or(0) - small.n_parameters.unwrap_or(0)))),
    };
    Err(Error::Data(message!("the models cannot be compared: ") + reason))
}
