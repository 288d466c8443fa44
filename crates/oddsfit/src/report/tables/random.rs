//! The tables of random effects.

use std::fmt;

use super::common::{interval, table, tests};
use crate::output::numbers::{count, number, ratio};
use crate::output::table::{Page, PagePart};
use crate::results::inference::interval_title;
use crate::results::random::{GroupEffect, GroupEffects, Integration, VarianceComponent};
use crate::results::summary::Summary;

pub(crate) fn integration_name(integration: Integration) -> String {
    match integration {
        Integration::Adaptive { .. } => "adaptive quadrature".into(),
        Integration::GaussHermite { points } => {
            format!("adaptive Gauss–Hermite quadrature with {points} points")
        }
        Integration::Simulated(own) => format!("simulation with {} draws a person", own.draws),
        Integration::Laplace => "Laplace's approximation".into(),
    }
}

fn component_row(own: &VarianceComponent, effect: usize) -> Option<Vec<String>> {
    let earlier = own.correlation.get(effect)?.get(..effect)?;
    let correlations = earlier
        .iter()
        .any(|&value| value != 0.0)
        .then(|| Vec::from_iter(earlier.iter().map(|value| format!("{value:.2}"))).join(", "));
    let figures = [
        (effect == 0).then(|| count(own.levels as f64)),
        Some(number(*own.sd.get(effect)?, 4)),
        own.sd_ci.get(effect)?.map(|ci| interval(ci, |bound| number(bound, 3))),
        correlations,
        own.icc.map(|icc| format!("{icc:.3}")),
        own.median_odds_ratio.map(ratio),
    ];
    Some(
        [own.group.clone(), own.terms[effect].clone()]
            .into_iter()
            .chain(figures.map(Option::unwrap_or_default))
            .collect(),
    )
}

/// The deviations of a mixed model, and any tests of them.
pub(crate) fn variance_tables(summary: &Summary) -> Vec<PagePart> {
    let Some(components) = &summary.random else { return Vec::new() };
    let rows = components
        .iter()
        .flat_map(|own| (0..own.terms.len()).filter_map(|effect| component_row(own, effect)));
    let title = interval_title(summary.level());
    let header = [
        "Grouping",
        "Random effect",
        "Groups",
        "Std. dev.",
        &title,
        "Correlation",
        "ICC",
        "Median odds ratio",
    ];
    let tested = summary.variance_tests.as_ref().map(|all| tests("Test of zero variance", all));
    [table(2, &header, rows)].into_iter().chain(tested).collect()
}

impl fmt::Display for GroupEffects {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let row = |own: &GroupEffect| {
            let figures = [
                number(own.estimate, 3),
                number(own.std_error, 3),
                interval(own.ci, |bound| number(bound, 3)),
                own.coefficient.map_or(String::new(), |own| number(own, 3)),
            ];
            [&own.group, &own.term, &own.level].into_iter().cloned().chain(figures).collect()
        };
        let header = [
            "Grouping",
            "Random effect",
            "Group",
            "Estimate",
            "Std. error",
            &interval_title(self.conf_level),
            "Own coefficient",
        ];
        Page(vec![table(3, &header, self.effects.iter().map(row))]).fmt(out)
    }
}
