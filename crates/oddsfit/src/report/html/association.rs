//! What leads the report of a study of association: the paper's table, and adjusted risks.

use oddsfit_data::Table;
use oddsfit_kernels::Runtime;

use super::{Section, optional};
use crate::analysis::margins::margins;
use crate::analysis::margins::options::MarginSpec;
use crate::error::Result;
use crate::predict::fit::Fit;
use crate::report::paper::TableSpec;
use crate::report::plot::margins::{odds_ratio_plot, risk_plot};
use crate::report::plot::svg::Plot;

/// A longer table is no paper's, and more figures are not read. Both are judgements.
const MOST_COEFFICIENTS: usize = 60;
const MOST_FIGURES: usize = 8;
/// A factor with more levels gets no figure, and one with more divides no other's into subgroups.
const MOST_LEVELS: usize = 12;
const MOST_SUBGROUPS: usize = 4;
/// With more rows than this, a fit of each term alone would take much longer than the model did.
const MOST_CRUDE_ROWS: f64 = 1e5;

/// The table, with crude estimates if there are the `fitted` rows and those can be had.
pub(super) fn table_section(
    fit: &Fit,
    fitted: Option<&Table>,
    runtime: &Runtime,
) -> Result<Option<Section>> {
    if fit.summary.listed_terms().count() > MOST_COEFFICIENTS || fit.encoding.terms.is_empty() {
        return Ok(None);
    }
    let make = |spec: TableSpec| optional(spec.table(&[fit], fitted, runtime));
    let with_crude = (fit.summary.n <= MOST_CRUDE_ROWS)
        .then(|| make(TableSpec::default()))
        .transpose()?
        .flatten();
    let found =
        with_crude.map_or_else(|| make(TableSpec::default().crude(false)), |own| Ok(Some(own)))?;
    Ok(found.map(|table| Section {
        title: "The table",
        paragraphs: Vec::new(),
        plots: Vec::new(),
        tables: vec![table.to_html()],
        beside: (!table.variables.iter().all(|own| own.rows.is_empty()))
            .then(|| Plot { name: "table-forest".into(), ..table.forest_plot() }),
    }))
}

/// A factor of few levels that the column `name` interacts with.
fn modifier(fit: &Fit, name: &str) -> Option<String> {
    let encoding = &fit.encoding;
    let terms = encoding
        .terms
        .iter()
        .filter(|term| term.variables.iter().any(|&own| encoding.variables[own].reads(name)));
    let mut others = terms
        .flat_map(|term| &term.variables)
        .map(|&own| &encoding.variables[own])
        .filter(|own| !own.reads(name));
    let found = others.find(|own| {
        own.levels().is_some_and(|levels| levels.len() <= MOST_SUBGROUPS) && !own.is_transformed()
    })?;
    found.source.names().pop()
}

/// A figure for each of the first columns, within the levels of a factor that it interacts with.
pub(super) fn risk_section(fit: &Fit, table: &Table, runtime: &Runtime) -> Result<Option<Section>> {
    let has_many_levels = |name: &String| {
        fit.encoding.variables.iter().any(|own| {
            own.reads(name) && own.levels().is_some_and(|levels| levels.len() > MOST_LEVELS)
        })
    };
    let (mut plots, has_risks) = (Vec::new(), !fit.summary.family.is_stratified());
    let columns = fit.encoding.needs().named.into_iter().filter(|name| !has_many_levels(name));
    for (index, name) in columns.take(MOST_FIGURES).enumerate() {
        let spec = modifier(fit, &name)
            .iter()
            .fold(MarginSpec::default().at(&name), |spec, other| spec.by(other));
        let found = optional(margins(fit, table, &spec, runtime))?;
        let plot = found.and_then(|own| risk_plot(&own).or_else(|| odds_ratio_plot(&own)));
        plots.extend(plot.map(|own| Plot { name: format!("{}-{}", own.name, index + 1), ..own }));
    }
    let (title, text) = match has_risks {
        true => (
            "Adjusted risks",
            "Each figure gives every row the same value of one column, leaves its others as they are, and averages the model's probabilities.",
        ),
        false => (
            "Odds ratios by value",
            "Each figure moves one column, and compares the odds with those at its first value.",
        ),
    };
    Ok((!plots.is_empty()).then(|| Section::new(title, &[text.into()], plots, &[])))
}
