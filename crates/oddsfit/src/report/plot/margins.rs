//! The figures of adjusted risks and of odds ratios.

use super::chart::{Chart, Series};
use super::labelled_forest::{LabelledForest, LabelledRow, Mark};
use super::svg::Plot;
use crate::analysis::margins::grid::Setting;
use crate::analysis::margins::{Margins, SubgroupOddsRatio};
use crate::output::numbers::{percent, ratio};
use crate::results::inference::{Interval, interval_title, level_in_percent};

/// A number with fewer values than this is drawn as rows, like a factor.
const LEAST_CURVE_POINTS: usize = 4;

/// Estimates at the values of the compared column, after the name of what they share.
type Curve = (String, Vec<(Setting, f64, Option<Interval>)>);

/// What one kind of figure shows.
struct Measure {
    name: &'static str,
    title: String,
    short: &'static str,
    /// Whether it is a ratio. If not, it is a probability.
    is_ratio: bool,
}

fn label<'a>(margins: &'a Margins, name: &'a String) -> &'a String {
    margins.labels.get(name).unwrap_or(name)
}

/// Adds a `point` to the curve of its other `settings` and its `class`.
fn place(
    margins: &Margins,
    curves: &mut Vec<Curve>,
    settings: &[(String, Setting)],
    class: &Option<String>,
    point: (Setting, f64, Option<Interval>),
) {
    let parts = settings.iter().map(|(name, value)| format!("{}: {value}", label(margins, name)));
    let name = Vec::from_iter(parts.chain(class.clone())).join(", ");
    match curves.iter_mut().find(|own| own.0 == name) {
        Some(curve) if curve.1.contains(&point) => {}
        Some(curve) => curve.1.push(point),
        None => curves.push((name, vec![point])),
    }
}

fn chart(margins: &Margins, curves: &[Curve], measure: &Measure, column: &str) -> Option<Plot> {
    let scale = if measure.is_ratio { 1.0 } else { 100.0 };
    let series = |(name, points): &Curve| {
        let placed = points.iter().map(|(at, value, ci)| match at {
            Setting::Number(at) => Some((
                [*at, scale * value],
                ci.map_or([*value; 2], |own| [own.0, own.1]).map(|own| scale * own),
            )),
            Setting::Level(_) => None,
        });
        let mut placed =
            Option::<Vec<_>>::from_iter(placed).filter(|own| own.len() >= LEAST_CURVE_POINTS)?;
        placed.sort_by(|a, b| a.0[0].total_cmp(&b.0[0]));
        Some(Series {
            intervals: placed.iter().map(|own| own.1).collect(),
            ..Series::new(name, placed.iter().map(|own| own.0))
        })
    };
    let unit = if measure.is_ratio { " (log scale)" } else { " (%)" };
    let mut chart = Chart::new(&measure.title, column, &format!("{}{unit}", measure.short));
    (chart.series, chart.logs[1]) =
        (curves.iter().map(series).collect::<Option<_>>()?, measure.is_ratio);
    chart
        .guides
        .extend(measure.is_ratio.then(|| vec![[f64::NEG_INFINITY, 1.0], [f64::INFINITY, 1.0]]));
    Some(chart.draw(
        measure.name,
        format!("{column}. Each band is a {}.", interval_title(margins.conf_level)),
    ))
}

fn rows(margins: &Margins, curves: Vec<Curve>, measure: &Measure, column: &str) -> Plot {
    let shown = |value: f64| {
        if measure.is_ratio { ratio(value) } else { percent(value).replace('%', "") }
    };
    let scale = if measure.is_ratio { 1.0 } else { 100.0 };
    let mut rows = Vec::new();
    for (name, points) in curves {
        let label = if name.is_empty() { column.into() } else { format!("{column}, where {name}") };
        rows.push(LabelledRow { label, is_indented: false, marks: Vec::new() });
        rows.extend(points.into_iter().map(|(at, value, ci)| {
            let figure = ci.map_or("1 (reference)".into(), |own| {
                format!("{} ({}–{})", shown(value), shown(own.0), shown(own.1))
            });
            let mark = Mark {
                series: 0,
                value: scale * value,
                interval: ci.map(|own| [scale * own.0, scale * own.1]),
                figure,
            };
            LabelledRow { label: at.to_string(), is_indented: true, marks: vec![mark] }
        }));
    }
    let unit = if measure.is_ratio { "" } else { ", %" };
    let forest = LabelledForest {
        title: measure.title.clone(),
        axis: format!("{}{unit}", measure.short),
        figures: format!(
            "{}{unit} ({} CI)",
            if measure.is_ratio { "OR" } else { "Risk" },
            level_in_percent(margins.conf_level)
        ),
        log: measure.is_ratio,
        neutral: measure.is_ratio.then_some(1.0),
        legend: Vec::new(),
        rows,
    };
    forest.draw(
        measure.name,
        format!("{column}. Each line is a {}.", interval_title(margins.conf_level)),
    )
}

fn figure(margins: &Margins, curves: Vec<Curve>, measure: Measure, is_curve: bool) -> Option<Plot> {
    let column = label(margins, margins.compared.as_ref().filter(|_| !curves.is_empty())?);
    Some(
        chart(margins, &curves, &measure, column)
            .filter(|_| is_curve)
            .unwrap_or_else(|| rows(margins, curves, &measure, column)),
    )
}

/// The adjusted risks against the compared column, if there are any.
pub(crate) fn risk_plot(margins: &Margins) -> Option<Plot> {
    let mut curves = Vec::new();
    for risk in &margins.risks {
        let (last, others) = risk.at.split_last()?;
        place(
            margins,
            &mut curves,
            others,
            &risk.class,
            (last.1.clone(), risk.estimate, Some(risk.ci)),
        );
    }
    let title = format!("Risk of {}", margins.outcome);
    figure(
        margins,
        curves,
        Measure { name: "risks", title, short: "Adjusted risk", is_ratio: false },
        true,
    )
}

/// The odds ratios against the compared column, if there are any.
pub(crate) fn odds_ratio_plot(margins: &Margins) -> Option<Plot> {
    let (mut curves, first) = (Vec::new(), &margins.odds_ratios.first()?.pair.reference);
    let has_one_reference = margins.odds_ratios.iter().all(|own| own.pair.reference == *first);
    for SubgroupOddsRatio { pair, odds_ratio } in &margins.odds_ratios {
        let mut value = Setting::Level(format!("{} vs {}", pair.value, pair.reference));
        if has_one_reference {
            place(margins, &mut curves, &pair.within, &pair.class, (first.clone(), 1.0, None));
            value = pair.value.clone();
        }
        place(
            margins,
            &mut curves,
            &pair.within,
            &pair.class,
            (value, odds_ratio.estimate, Some(odds_ratio.ci)),
        );
    }
    let title = format!("Odds of {}, against {first}", margins.outcome);
    figure(
        margins,
        curves,
        Measure { name: "odds-ratios", title, short: "Odds ratio", is_ratio: true },
        has_one_reference,
    )
}
