//! The variances of a mixed model, as it reports them and as it predicts with them.

use std::f64::consts::{PI, SQRT_2};

use faer::Mat;
use oddsfit_core::distributions::Reference;
use oddsfit_core::{GroupModes, Grouping, Link};

use crate::error::Result;
use crate::predict::random_effects::{FittedGrouping, RandomEffects, runs};
use crate::prepare::groups::Groups;
use crate::results::inference::Interval;
use crate::results::random::VarianceComponent;
use crate::results::summary::Summary;

/// The standard normal's upper quartile.
const QUARTILE: f64 = 0.674_489_750_196_081_7;

/// Each grouping's effects among those of all.
pub(crate) fn spans(groupings: &[Grouping]) -> Vec<std::ops::Range<usize>> {
    runs(groupings.iter().map(|own| own.columns.len())).collect()
}

/// The effects that have the covariance `all` and these `modes`. `covariance` has a line for each
/// estimated variance or covariance.
pub(crate) fn fitted_effects(
    groups: &Groups,
    all: &Mat<f64>,
    modes: Vec<GroupModes>,
    covariance: Vec<Vec<f64>>,
    link: Link,
) -> RandomEffects {
    let columns = Vec::from_iter(groups.groupings.iter().flat_map(|own| &own.columns));
    let variance = |row: usize| -> f64 {
        let line = |a: usize| {
            (0..columns.len())
                .map(move |b| all[(a, b)])
                .zip(&columns)
                .map(|(own, z)| own * z[row])
                .sum::<f64>()
        };
        (0..columns.len()).map(|a| columns[a][row] * line(a)).sum()
    };
    let spread = (0..columns[0].len()).map(variance).fold(0.0, f64::max).sqrt();
    let each = groups.encodings.iter().zip(spans(&groups.groupings)).zip(modes);
    let groupings =
        each.map(|((encoding, span), GroupModes { effects, deviations })| FittedGrouping {
            encoding: encoding.clone(),
            covariance: span.clone().map(|a| span.clone().map(|b| all[(a, b)]).collect()).collect(),
            modes: effects,
            mean: 0.0,
            deviations,
        });
    RandomEffects::new(groupings.collect(), covariance, link, spread)
}

/// The variance of the latent error that a link implies.
fn latent_variance(link: Link) -> f64 {
    match link {
        Link::Logit => PI * PI / 3.0,
        Link::Probit => 1.0,
        Link::Cloglog => PI * PI / 6.0,
    }
}

/// Wald's interval for a deviation, on the log scale, from its `variance` and the `squared_error` of that.
pub(crate) fn wald_deviation(variance: f64, squared_error: f64, level: f64) -> Option<Interval> {
    let factor =
        (0.5 * Reference { level, df: None }.critical() * squared_error.sqrt() / variance).exp();
    (variance > 0.0).then(|| Interval(variance.sqrt() / factor, variance.sqrt() * factor))
}

/// What is reported of effects that have the covariance `all`, and this `interval` for each deviation.
pub(crate) fn components(
    groups: &Groups,
    all: &Mat<f64>,
    interval: &dyn Fn(usize) -> Result<Option<Interval>>,
    summary: &Summary,
) -> Result<Vec<VarianceComponent>> {
    let (groupings, sd) = (&groups.groupings, |effect: usize| all[(effect, effect)].sqrt());
    let correlation = |a: usize, b: usize| match sd(a) * sd(b) {
        _ if a == b => 1.0,
        0.0 => 0.0,
        scale => (all[(a, b)] / scale).clamp(-1.0, 1.0),
    };
    let icc = |own: &Grouping| {
        let variances =
            || groupings.iter().enumerate().map(|(index, other)| (other, all[(index, index)]));
        let shared: f64 =
            variances().filter(|other| own.lies_within(other.0)).map(|other| other.1).sum();
        shared / (variances().map(|other| other.1).sum::<f64>() + latent_variance(summary.link))
    };
    let are_intercepts = groupings.iter().all(Grouping::is_intercept);
    let each = groups.encodings.iter().zip(groupings).zip(spans(groupings));
    each.map(|((encoding, own), span)| {
        Ok(VarianceComponent {
            group: encoding.name(),
            levels: own.levels,
            terms: encoding.effect_names(),
            sd: span.clone().map(sd).collect(),
            sd_ci: span.clone().map(interval).collect::<Result<_>>()?,
            correlation: span
                .clone()
                .map(|a| span.clone().map(|b| correlation(a, b)).collect())
                .collect(),
            icc: are_intercepts.then(|| icc(own)),
            median_odds_ratio: (summary.link == Link::Logit && own.is_intercept())
                .then(|| (SQRT_2 * QUARTILE * sd(span.start)).exp()),
        })
    })
    .collect()
}
