//! Rubin's rules for random effects.

use oddsfit_core::distributions::Reference;

use super::rubin::{added_covariance, mean, means};
use crate::error::{Result, refuse};
use crate::predict::fit::Fit;
use crate::predict::random_effects::{FittedGrouping, RandomEffects};
use crate::results::inference::Interval;
use crate::results::random::VarianceComponent;
use crate::results::summary::Summary;

fn pooled_grouping(copies: &[&FittedGrouping]) -> FittedGrouping {
    let deviation = |index: usize| {
        let modes = Vec::from_iter(copies.iter().map(|own| own.modes[index]));
        (mean(copies.iter().map(|own| own.deviations[index].powi(2)))
            + added_covariance(&modes, &modes))
        .sqrt()
    };
    let line = |row: usize| means(copies.iter().map(|own| &own.covariance[row]));
    FittedGrouping {
        covariance: (0..copies[0].covariance.len()).map(line).collect(),
        modes: means(copies.iter().map(|own| &own.modes)),
        deviations: (0..copies[0].modes.len()).map(deviation).collect(),
        ..copies[0].clone()
    }
}

/// The mean variances and effects of the `fits`, if they have random effects.
pub(super) fn pooled_effects(fits: &[Fit]) -> Result<Option<RandomEffects>> {
    let Some(copies) = Option::<Vec<_>>::from_iter(fits.iter().map(|own| own.random.as_deref()))
    else {
        return Ok(None);
    };
    let shape = |own: &RandomEffects| {
        Vec::from_iter(
            own.groupings
                .iter()
                .map(|own| (own.encoding.name(), own.encoding.effect_names(), own.modes.len())),
        )
    };
    refuse(
        copies.iter().any(|own| shape(own) != shape(copies[0])),
        "the imputations have different groups or random effects, so they cannot be pooled; give every copy the same groups",
    )?;
    // Each copy's coefficients and then its variances, as the lines of a covariance have them.
    let estimates = Vec::from_iter(fits.iter().zip(&copies).map(|(fit, own)| {
        let entries = own
            .groupings
            .iter()
            .flat_map(|own| own.entries().map(|(i, j, _)| own.covariance[i][j]));
        Vec::from_iter(fit.predictors[0].estimates.iter().copied().chain(entries))
    }));
    let across = |index: usize| Vec::from_iter(estimates.iter().map(|own| own[index]));
    let line = |entry: usize| {
        let own = across(fits[0].predictors[0].estimates.len() + entry);
        let within = means(copies.iter().map(|own| &own.covariance[entry])).into_iter().enumerate();
        within.map(|(index, within)| within + added_covariance(&own, &across(index))).collect()
    };
    let grouping = |index: usize| {
        pooled_grouping(&Vec::from_iter(copies.iter().map(|own| &own.groupings[index])))
    };
    Ok(Some(RandomEffects {
        groupings: (0..copies[0].groupings.len()).map(grouping).collect(),
        covariance: (0..copies[0].covariance.len()).map(line).collect(),
        step: copies.iter().map(|own| own.step).fold(1.0, f64::min),
        ..copies[0].clone()
    }))
}

/// The table of the pooled `effects`. A deviation's interval is pooled on the log scale.
pub(super) fn pooled_components(
    summaries: &[&Summary],
    effects: &RandomEffects,
) -> Vec<VarianceComponent> {
    let critical = Reference { level: summaries[0].level(), df: None }.critical();
    let component = |(index, grouping): (usize, &FittedGrouping)| {
        let copies =
            Vec::from_iter(summaries.iter().filter_map(|own| own.random.as_ref()?.get(index)));
        let all = |of: &dyn Fn(&VarianceComponent) -> Option<f64>| {
            Option::<Vec<f64>>::from_iter(copies.iter().map(|own| of(own)))
        };
        let (covariance, each) = (&grouping.covariance, || 0..grouping.covariance.len());
        let sd = Vec::from_iter(each().map(|effect| covariance[effect][effect].sqrt()));
        let interval = |effect: usize| {
            let within = all(&|own| {
                own.sd_ci[effect].map(|ci| (0.5 * (ci.1 / ci.0).ln() / critical).powi(2))
            })?;
            let logs = all(&|own| Some(own.sd[effect].ln()))?;
            let factor = (critical
                * (mean(within.into_iter()) + added_covariance(&logs, &logs)).sqrt())
            .exp();
            Some(Interval(sd[effect] / factor, sd[effect] * factor))
        };
        let correlation = |a: usize, b: usize| match sd[a] * sd[b] {
            _ if a == b => 1.0,
            0.0 => 0.0,
            scale => (covariance[a][b] / scale).clamp(-1.0, 1.0),
        };
        VarianceComponent {
            sd_ci: each().map(interval).collect(),
            correlation: each().map(|a| each().map(|b| correlation(a, b)).collect()).collect(),
            icc: all(&|own| own.icc).map(|own| mean(own.into_iter())),
            // Its logarithm is proportional to the deviation.
            median_odds_ratio: all(&|own| own.median_odds_ratio)
                .map(|own| mean(own.iter().map(|own| own.ln().powi(2))).sqrt().exp()),
            sd,
            ..copies[0].clone()
        }
    };
    effects.groupings.iter().enumerate().map(component).collect()
}
