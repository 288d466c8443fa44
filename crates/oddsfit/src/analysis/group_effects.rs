//! Each group's own effects in a mixed model, and each person's in a mixed logit.

use crate::error::{Result, refuse};
use crate::predict::fit::Fit;
use crate::results::inference::Inferred;
use crate::results::random::{GroupEffect, GroupEffects};

pub(crate) fn group_effects(fit: &Fit) -> Result<GroupEffects> {
    let (random, tastes) =
        (fit.random.as_ref().filter(|own| !own.is_absorbed), fit.tastes.as_ref());
    refuse(
        random.is_none() && tastes.is_none(),
        "this model has no random effects; add one to its formula, as in + (1 | site)",
    )?;
    let (wald, mut effects) = (fit.summary.wald(), Vec::new());
    let groupings =
        random.iter().flat_map(|own| &own.groupings).chain(tastes.map(|own| &own.grouping));
    for (index, own) in groupings.enumerate() {
        let (group, terms) = (own.encoding.name(), own.encoding.effect_names());
        let draws = random.and_then(|own| own.draws.as_ref()).map(|own| &own.effects[index]);
        for (effect, term) in terms.iter().enumerate() {
            effects.extend((0..own.encoding.groups()).map(|level| {
                let at = level * terms.len() + effect;
                let (estimate, std_error) = (own.modes[at], own.deviations[at]);
                let inferred = draws.map_or_else(
                    || wald.infer(estimate, std_error),
                    |all| {
                        Inferred::of_draws(
                            all.iter().map(|own| own[at].into()).collect(),
                            wald.reference.level,
                        )
                    },
                );
                GroupEffect {
                    group: group.clone(),
                    level: own.encoding.label(level),
                    term: term.clone(),
                    estimate,
                    std_error,
                    ci: inferred.ci,
                    coefficient: tastes.map(|own| own.tastes[effect].coefficient(estimate)),
                }
            }));
        }
    }
    Ok(GroupEffects { effects, conf_level: fit.summary.level() })
}
