//! The tables and the words of a Bayesian fit.

use std::fmt;

use oddsfit_core::Prior;

use super::common::{table, warnings};
use crate::output::table::{Page, PagePart};
use crate::results::posterior::{Loo, LooModel, Sampled, Sampler};
use crate::results::summary::Summary;

/// The priors, the sampler and its diagnostics, as sentences.
pub(crate) fn sampling_notes(summary: &Summary) -> Vec<String> {
    let Some(Sampled { sampler, chains, draws, divergences, mixing, prior }) = &summary.posterior
    else {
        return Vec::new();
    };
    let shape = match prior {
        Prior::Normal => "normal",
        Prior::Cauchy => "Cauchy",
        _ => "Student's t with 7 degrees of freedom",
    };
    let of_groups = summary
        .random
        .as_ref()
        .map(|_| "; half-t(3, 2.5) for deviations, and uniform for correlations");
    let sampler = match sampler {
        Sampler::Nuts => format!("NUTS, with {divergences} divergences"),
        Sampler::Independence => "an independence sampler".into(),
    };
    vec![
        "Estimates are posterior medians, errors are posterior standard deviations, and intervals are central.".into(),
        format!("The priors are {shape}, on the scales of Gelman et al. (2008) unless given{}.", of_groups.unwrap_or_default()),
        format!("There are {draws} draws in {chains} chains, from {sampler}."),
        format!("R-hat is at most {:.3}, and effective sizes are at least {:.0} in the bulk and {:.0} in the tails.", mixing.r_hat, mixing.ess_bulk, mixing.ess_tail),
    ]
}

impl fmt::Display for Loo {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let row = |own: &LooModel| {
            let figures =
                [own.elpd, own.std_error, own.p_loo, own.difference, own.difference_std_error];
            [own.formula.clone()]
                .into_iter()
                .chain(figures.map(|own| format!("{own:.1}")))
                .chain([format!("{:.2}", own.pareto_k)])
                .collect()
        };
        let header =
            ["Model", "ELPD", "Std. error", "Parameters", "Difference", "Std. error", "Largest k"];
        let note = "ELPD is the log predictive density of each row given the others, summed. Higher is better, and a difference under 4, or under twice its error, is small.";
        Page(vec![
            warnings(&self.warnings),
            table(1, &header, self.models.iter().map(row)),
            PagePart::Text(vec![note.into()]),
        ])
        .fmt(out)
    }
}
