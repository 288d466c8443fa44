//! The posterior of random effects, as a model reports it and predicts with it.

use faer::Mat;
use oddsfit_core::{Draws, GroupDraws, GroupModes};

use crate::error::Result;
use crate::fit::findings::MixedFindings;
use crate::fit::mixed::components::{components, fitted_effects, spans};
use crate::predict::random_effects::{EffectDraws, RandomEffects};
use crate::prepare::groups::Groups;
use crate::results::inference::Inferred;
use crate::results::summary::Summary;

/// `values` group after group, where they were effect after effect.
fn by_group<T: Copy>(values: &[T], groups: usize) -> Vec<T> {
    (0..groups).flat_map(|group| values[group..].iter().step_by(groups).copied()).collect()
}

/// `coefficients` has the predictor's estimates at each of the `draws`.
pub(super) fn fitted(
    draws: &Draws,
    coefficients: &[Vec<f64>],
    groups: &Groups,
    summary: &Summary,
) -> Result<(RandomEffects, MixedFindings)> {
    let each = || draws.groupings.iter().zip(&groups.groupings);
    let posterior = |own: &GroupDraws, of: &dyn Fn(&Mat<f64>) -> f64| {
        Inferred::of_draws(own.covariances.iter().map(of).collect(), summary.level())
    };
    let deviations = Vec::from_iter(each().flat_map(|(own, grouping)| {
        (0..grouping.columns.len())
            .map(move |effect| posterior(own, &|all| all[(effect, effect)].sqrt()))
    }));
    let mut all = Mat::zeros(deviations.len(), deviations.len());
    for ((own, grouping), span) in each().zip(spans(&groups.groupings)) {
        for (a, b) in grouping.entries() {
            let correlation =
                posterior(own, &|all| all[(a, b)] / (all[(a, a)] * all[(b, b)]).sqrt()).estimate;
            let (a, b) = (span.start + a, span.start + b);
            all[(a, b)] = correlation * deviations[a].estimate * deviations[b].estimate;
            all[(b, a)] = all[(a, b)];
        }
    }
    let entries_at = |draw: usize| {
        Vec::from_iter(each().flat_map(|(own, grouping)| {
            grouping.entries().map(move |entry| own.covariances[draw][entry])
        }))
    };
    let entries = Vec::from_iter((0..coefficients.len()).map(entries_at));
    let joint = super::covariance(&Vec::from_iter(
        coefficients.iter().zip(&entries).map(|(own, more)| [&own[..], more].concat()),
    ));
    let lines =
        (coefficients[0].len()..joint.ncols()).map(|entry| joint.col_as_slice(entry).to_vec());
    let modes = each().map(|(own, grouping)| GroupModes {
        effects: by_group(&own.means(), grouping.levels),
        deviations: by_group(&own.deviations(), grouping.levels),
    });
    let effects = each()
        .map(|(own, grouping)| {
            own.effects.iter().map(|own| by_group(own, grouping.levels)).collect()
        })
        .collect();
    let random = RandomEffects {
        draws: Some(EffectDraws { entries, effects, stride: draws.stride }),
        ..fitted_effects(groups, &all, modes.collect(), lines.collect(), summary.link)
    };
    let components = components(groups, &all, &|effect| Ok(Some(deviations[effect].ci)), summary)?;
    Ok((random, MixedFindings { components, integration: None, variance_tests: None }))
}
