//! The report's comparison of new rows with the fitted ones.

use oddsfit_data::Table;
use oddsfit_kernels::Runtime;

use super::{Report, Section};
use crate::drift::{Monitor, Monitored};
use crate::error::Result;
use crate::output::table::marked_up;
use crate::report::plot::chart::{Chart, Series};
use crate::report::plot::forest::{Forest, ForestRow};
use crate::report::plot::svg::Plot;
use crate::report::tables::stability::{headline, moved_most, stability_tables};
use crate::results::stability::{Backtest, SHIFT_LIMITS, Shift, Stability};

/// The most variables in the plot. A judgement of what can be read.
const MOST_PLOTTED: usize = 20;

fn index_plot(stability: &Stability) -> Plot {
    let mut shifts = moved_most(stability, MOST_PLOTTED);
    shifts.sort_by(|a, b| b.psi.total_cmp(&a.psi));
    let row = |shift: &Shift| ForestRow {
        name: shift.name.clone(),
        value: shift.psi,
        interval: None,
        figure: format!("{:.3}", shift.psi),
        strong: shift.psi >= SHIFT_LIMITS[0],
    };
    let entries = [&stability.score].into_iter().chain(shifts).map(row).collect();
    let (title, axis) = ("What has moved".into(), "Population stability index".into());
    Forest { title, axis, log: false, neutral: 0.0, entries }.draw(
        "stability",
        format!("Grey bars are below {}, which by custom is stable.", SHIFT_LIMITS[0]),
    )
}

/// The number of a month such as `2024-03`, counted from the year 0.
fn month_number(period: &Stability) -> Option<f64> {
    let (year, month) = period.period.as_ref()?.split_once('-')?;
    Some(12.0 * year.parse::<f64>().ok()? + month.parse::<f64>().ok()?)
}

fn monthly_plots(periods: &[Stability]) -> Vec<Plot> {
    let months =
        Vec::from_iter(periods.iter().filter_map(|period| Some((month_number(period)?, period))));
    let [(first, start), _, ..] = months[..] else { return Vec::new() };
    let axis = format!("Months from {}", start.period.as_deref().unwrap_or_default());
    let series = |name: &str, value: &dyn Fn(&Stability) -> Option<f64>| {
        let points =
            months.iter().filter_map(|(month, period)| Some([month - first, value(period)?]));
        Series { dotted: true, ..Series::new(name, points) }
    };
    let measured = |name: &str, value: fn(&Backtest) -> Option<f64>| {
        series(name, &|period| value(period.performance.as_ref()?))
    };
    let chart = |title: &str, quantity: &str, series: Vec<Series>| Chart {
        series,
        ..Chart::new(title, &axis, quantity)
    };
    let mut index = chart(
        "The score's stability by month",
        "Population stability index",
        vec![series("", &|period| Some(period.score.psi))],
    );
    let top = months.iter().fold(SHIFT_LIMITS[1], |top, month| top.max(month.1.score.psi));
    index.ranges[1] = Some([0.0, 1.1 * top]);
    index
        .guides
        .extend(SHIFT_LIMITS.map(|limit| vec![[f64::NEG_INFINITY, limit], [f64::INFINITY, limit]]));
    let auc = chart("AUC by month", "AUC", vec![measured("", |own| own.auc)]);
    let rates =
        vec![measured("Observed", |own| own.observed), measured("Predicted", |own| own.predicted)];
    let charts = [
        (index, "stability-by-month", "The dashed lines mark a shift and a far one."),
        (auc, "auc-by-month", "A falling line means that the model ranks the rows less well."),
        (
            chart("Calibration by month", "Share of events", rates),
            "calibration-by-month",
            "Where the lines part, the probabilities are too high or too low.",
        ),
    ];
    let drawn = charts.into_iter().filter(|(chart, ..)| chart.series[0].points.len() > 1);
    drawn.map(|(chart, name, caption)| chart.draw(name, caption)).collect()
}

/// Adds the drift of `table` to the `report` of a `model`. The fitted rows themselves have none,
/// and a model without a baseline cannot tell, unless months were asked for.
pub(crate) fn add_drift(
    report: &mut Report,
    model: &dyn Monitored,
    (table, is_fitted): (&Table, bool),
    monitor: &Monitor,
    runtime: &Runtime,
) -> Result<()> {
    if monitor.by.is_none() && (is_fitted || model.baseline().is_none()) {
        return Ok(());
    }
    let stability = monitor.stability(model, table, runtime)?;
    let unmeasured = match stability.performance {
        Some(_) => "",
        None => "These rows have no outcomes, so the model's accuracy on them is not known.",
    };
    let text = format!(
        "The old rows are the fitted ones, and the new rows are those given. {} {unmeasured}",
        headline(&stability)
    );
    let plots = [vec![index_plot(&stability)], monthly_plots(&stability.periods)].concat();
    let section = Section::new("Drift", &[text], plots, &stability_tables(&stability));
    let methods = report.sections.iter().position(|section| section.title == "Methods");
    report.sections.insert(methods.unwrap_or(report.sections.len()), section);
    report.warnings.extend(stability.warnings.iter().map(|warning| marked_up(warning)));
    Ok(())
}
