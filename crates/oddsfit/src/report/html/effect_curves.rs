//! The report's curves of the numbers that enter through a spline or another transformation.

use oddsfit_data::{Column, Expr, Labels, LevelOrder, ModelFrame, Table};
use oddsfit_kernels::Runtime;

use super::{Section, optional};
use crate::error::Result;
use crate::predict::fit::Fit;
use crate::report::plot::chart::{Chart, Series};
use crate::report::plot::svg::{COLOURS, Plot};

/// The points of a curve. This and the next two limits are choices of presentation.
const GRID_POINTS: usize = 60;
const MOST_CURVES: usize = 12;
/// Quantiles for a plot need no more rows than this.
const MOST_SORTED: usize = 100_000;

fn quantiles<const N: usize>(frame: &ModelFrame, name: &str, shares: [f64; N]) -> Result<[f64; N]> {
    let mut values = frame.with_value_in(name)?.numbers(&Expr::Name(name.into()))?.into_owned();
    values.sort_unstable_by(f64::total_cmp);
    let rank = |share: f64| (share * (values.len() as f64 - 1.0)).round() as usize;
    Ok(shares.map(|share| *values.get(rank(share)).unwrap_or(&f64::NAN)))
}

/// A column's median or its commonest label, in every row of the grid.
fn typical(frame: &ModelFrame, name: &str) -> Result<Column<'static>> {
    if let Column::Numbers(_) = frame.table().column(name)? {
        return Ok(Column::Numbers(vec![quantiles(frame, name, [0.5])?[0]; GRID_POINTS].into()));
    }
    let labels = frame.with_value_in(name)?.labels(&Expr::Name(name.into()))?;
    let commonest =
        labels.counts().into_iter().zip(labels.levels()).max().map(|found| found.1.clone());
    Ok(Column::Labels(Labels::new(
        vec![0; GRID_POINTS],
        commonest.into_iter().collect(),
        LevelOrder::Arbitrary,
    )))
}

fn effect(
    fit: &Fit,
    frame: &ModelFrame,
    others: &[(String, Column<'static>)],
    (index, name): (usize, &String),
    runtime: &Runtime,
) -> Result<Plot> {
    let [low, high] = quantiles(frame, name, [0.01, 0.99])?;
    let x: Vec<f64> = (0..GRID_POINTS)
        .map(|step| low + (high - low) * step as f64 / (GRID_POINTS - 1) as f64)
        .collect();
    let add = |grid: Table<'static>, (other, column): &(String, Column<'static>)| {
        if other == name { grid.numbers(name, x.clone()) } else { grid.with(other, column.clone()) }
    };
    let (grid, conditional) =
        (others.iter().fold(Table::new(), add), fit.summary.family.is_stratified());
    let found = fit.predict_with(&grid, fit.require_errors("", !conditional).is_ok(), runtime)?;
    let axis = match &found.classes[..] {
        _ if conditional => "Odds, relative to the middle".into(),
        [positive] => format!("Probability of {} = {positive}", fit.summary.outcome),
        _ => "Probability".to_owned(),
    };
    let mut chart = Chart {
        logs: [false, conditional],
        ..Chart::new(&format!("Effect of {name}"), name, &axis)
    };
    for (class, probabilities) in found.probabilities.iter().enumerate().take(COLOURS.len()) {
        let (label, unit) = (
            if found.classes.len() > 1 { &found.classes[class] } else { "" },
            if conditional { probabilities[GRID_POINTS / 2] } else { 1.0 },
        );
        let intervals = found.intervals.get(class).map_or(Vec::new(), |[low, high]| {
            low.iter().zip(high).map(|(&low, &high)| [low, high]).collect()
        });
        chart.series.push(Series {
            intervals,
            ..Series::new(
                label,
                x.iter().zip(probabilities).map(|(&x, probability)| [x, probability / unit]),
            )
        });
    }
    let band = if found.intervals.is_empty() {
        String::new()
    } else {
        format!(
            " The band is a {}.",
            crate::results::inference::interval_title(fit.summary.level())
        )
    };
    Ok(chart.draw(
        &format!("effect-{}", index + 1),
        format!("From the 1st to the 99th percentile of {name}.{band}"),
    ))
}

/// A curve for each number that enters through a transformation.
pub(crate) fn section(fit: &Fit, table: &Table, runtime: &Runtime) -> Result<Option<Section>> {
    let fit = &*fit.averaged_over_groups();
    let names = fit.needs().named;
    let bends = |name: &&String| {
        let transformed =
            |variable: &oddsfit_data::Variable| variable.reads(name) && variable.is_transformed();
        matches!(table.column(name), Ok(Column::Numbers(_)))
            && fit.encoding.variables.iter().any(transformed)
    };
    let curved: Vec<&String> = names.iter().filter(bends).take(MOST_CURVES).collect();
    if curved.is_empty() {
        return Ok(None);
    }
    let frame = ModelFrame::having(table, &fit.exprs())?;
    let frame =
        frame.select((0..frame.count()).step_by(frame.count().div_ceil(MOST_SORTED).max(1)));
    let others = names
        .iter()
        .map(|name| Ok((name.clone(), typical(&frame, name)?)))
        .collect::<Result<Vec<_>>>();
    let Some(others) = optional(others)? else { return Ok(None) };
    let plots = curved
        .into_iter()
        .enumerate()
        .filter_map(|named| optional(effect(fit, &frame, &others, named, runtime)).transpose());
    let text =
        "Each curve moves one column, and holds the others at their medians or commonest levels."
            .into();
    Ok(Some(Section::new(
        "Effects that are not straight lines",
        &[text],
        plots.collect::<Result<_>>()?,
        &[],
    )))
}
