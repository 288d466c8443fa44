//! Each group's own effects in a mixed model.

use crate::error::{Error, Result};
use crate::predict::fit::Fit;
use crate::results::random::{GroupEffect, GroupEffects};

pub(crate) fn group_effects(fit: &Fit) -> Result<GroupEffects> {
    let random = fit.random.as_ref().filter(|own| !own.is_absorbed).ok_or_else(|| {
        Error::Data(
            "this model has no random effects; add one to its formula, as in + (1 | site)".into(),
        )
    })?;
    let (wald, mut effects) = (fit.summary.wald(), Vec::new());
    for own in &random.groupings {
        let (group, terms) = (own.encoding.name(), own.encoding.effect_names());
        for (effect, term) in terms.iter().enumerate() {
            effects.extend((0..own.encoding.groups()).map(|level| {
                let at = level * terms.len() + effect;
                let (estimate, std_error) = (own.modes[at], own.deviations[at]);
                let ci = wald.infer(estimate, std_error).ci;
                GroupEffect {
                    group: group.clone(),
                    level: own.encoding.label(level),
                    term: term.clone(),
                    estimate,
                    std_error,
                    ci,
                }
            }));
        }
    }
    Ok(GroupEffects { effects, conf_level: fit.summary.level() })
}
