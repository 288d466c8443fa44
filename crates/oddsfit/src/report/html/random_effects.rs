//! The report's account of how groups differ.

use super::Section;
use crate::analysis::group_effects::group_effects;
use crate::predict::fit::Fit;
use crate::report::plot::chart::{Chart, Series};
use crate::report::plot::svg::Plot;
use crate::report::tables::random::variance_tables;
use crate::results::inference::interval_title;
use crate::results::random::GroupEffect;

/// The most groups in a caterpillar plot, and the most plots. Judgements of what can be read.
const MOST_PLOTTED: usize = 100;
const MOST_PLOTS: usize = 6;

/// One effect of every group, in rising order.
fn caterpillar(effects: &[GroupEffect], index: usize, level: f64) -> Plot {
    let mut sorted = Vec::from_iter(effects);
    sorted.sort_by(|a, b| a.estimate.total_cmp(&b.estimate));
    let (count, last) = (sorted.len().min(MOST_PLOTTED), sorted.len() - 1);
    let ranks = (0..count).map(|place| place * last / (count - 1).max(1));
    let series = Series {
        dotted: true,
        intervals: ranks.clone().map(|rank| [sorted[rank].ci.0, sorted[rank].ci.1]).collect(),
        ..Series::new("", ranks.map(|rank| [rank as f64 + 1.0, sorted[rank].estimate]))
    };
    let GroupEffect { group, term, .. } = sorted[0];
    let mut chart = Chart {
        series: vec![series],
        ..Chart::new(
            &format!("{term} by {group}"),
            "Rank of the group",
            "Departure from the average group",
        )
    };
    chart.guides.push(vec![[f64::NEG_INFINITY, 0.0], [f64::INFINITY, 0.0]]);
    let shown = if count < sorted.len() {
        format!(" It shows {count} of {}, evenly by rank.", sorted.len())
    } else {
        String::new()
    };
    let caption = format!(
        "Each group's effect with its {}, from {} to {}.{shown}",
        interval_title(level),
        sorted[0].level,
        sorted[last].level
    );
    chart.draw(&format!("groups-{index}"), caption)
}

pub(super) fn section(fit: &Fit) -> Option<Section> {
    let found = group_effects(fit).ok()?;
    let runs = found.effects.chunk_by(|a, b| (&a.group, &a.term) == (&b.group, &b.term));
    let varying = runs.filter(|run| run.iter().any(|own| own.std_error > 0.0)).take(MOST_PLOTS);
    let plots = varying.zip(1..).map(|(run, index)| caterpillar(run, index, found.conf_level));
    let text = "Each group has effects of its own, drawn from a normal distribution with these standard deviations. A group with few rows is drawn towards the average. The coefficients above are conditional on the group.";
    Some(Section::new(
        "How the groups differ",
        &[text.into()],
        plots.collect(),
        &variance_tables(&fit.summary),
    ))
}
