//! What one model puts in the table: for each term, its label, its rows and its p-value.

use std::collections::HashMap;

use oddsfit_data::{Expr, Table, Variable};
use oddsfit_kernels::Runtime;

use super::counts::{Counter, is_flag};
use super::{TableCell, TableSpec};
use crate::analysis::margins::odds_ratios;
use crate::analysis::margins::options::MarginSpec;
use crate::error::{Error, Result};
use crate::family::OutcomeKind;
use crate::fit::fit_estimates;
use crate::fit::wald_tests::{Hypothesis, TermTester};
use crate::predict::fit::Fit;
use crate::prepare::model_data::ModelColumns;
use crate::report::tables::fit::unit_text;
use crate::results::summary::Term;
use crate::spec::grouping::names;

type Cells = Vec<(Option<String>, TableCell)>;

/// One term in one of a model's columns.
pub(super) struct Entries {
    pub term: String,
    pub label: String,
    pub column: usize,
    pub p_value: Option<f64>,
    pub cells: Cells,
}

/// The classes that have a column each.
fn classes(fit: &Fit) -> Vec<Option<&String>> {
    let summary = &fit.summary;
    if !matches!(summary.family.outcome(), OutcomeKind::Class | OutcomeKind::Labels) {
        return vec![None];
    }
    let equations = summary
        .equation_order()
        .into_iter()
        .take(fit.predictors.len() * fit.predictors[0].equations);
    equations.map(|class| Some(&summary.classes[class])).collect()
}

/// The headings of the columns of a `fit` that has this `name`.
pub(super) fn column_names(name: &str, fit: &Fit) -> Vec<String> {
    let against = fit.summary.baseline.as_ref().map_or(String::new(), |own| format!(" vs {own}"));
    let joint = if name.is_empty() { "" } else { ", " };
    classes(fit)
        .into_iter()
        .map(|class| class.map_or(name.into(), |own| format!("{name}{joint}{own}{against}")))
        .collect()
}

/// The fit of one `term` alone, to the same rows and with the same design.
pub(super) fn crude_fit(fit: &Fit, term: usize, table: &Table, runtime: &Runtime) -> Result<Fit> {
    let (columns, mut spec) = (ModelColumns::of(&fit.encoding), fit.spec.clone());
    let is_own = |name: &String| {
        columns.named(name, "").is_ok_and(|found| {
            found.iter().all(|&own| columns.coefficients[own].term == Some(term))
        })
    };
    spec.per.iter_mut().for_each(|own| own.retain(|name, _| is_own(name)));
    for priors in [&mut spec.prior_centre, &mut spec.prior_scale].into_iter().flatten() {
        priors.retain(|name, _| name == "(Intercept)" || is_own(name));
    }
    let nominal = Vec::from_iter(names(&spec.nominal).iter().filter(|own| is_own(own)).cloned());
    spec.nominal = (!nominal.is_empty()).then(|| nominal.into());
    (spec.term, spec.proportional_odds_test, spec.only_terms) =
        (None, None, Some(vec![columns.terms[term].name.clone()]));
    fit_estimates(&spec, table, runtime).map_err(|error| match error {
        Error::Interrupted => error,
        _ => Error::Data(
            message!(
                "`{}` cannot be fitted alone, so the table needs `--crude false`: ",
                columns.terms[term].name
            ) + error.message(),
        ),
    })
}

/// What entries are made from, beside a model.
pub(super) struct Source<'a> {
    pub spec: &'a TableSpec,
    pub rows: Option<(&'a Table<'a>, &'a Counter)>,
    pub runtime: &'a Runtime,
}

/// What a `column` is called.
pub(super) fn column_label(spec: &TableSpec, fit: &Fit, column: &String) -> String {
    spec.labels.get(column).or(fit.summary.variable_labels.get(column)).unwrap_or(column).clone()
}

fn cell(fit: &Fit, row: &Term) -> TableCell {
    let (estimate, ci) = match fit.summary.has_odds_ratios() {
        true => (row.odds_ratio, row.odds_ratio_ci),
        false => (row.estimate, row.ci),
    };
    estimate.map_or(TableCell::NotEstimable, |estimate| TableCell::Estimate { estimate, ci })
}

/// The p-value of a whole `term` whose coefficients have these `rows`.
fn p_value(
    fit: &Fit,
    tester: Option<&TermTester>,
    term: usize,
    name: &str,
    rows: &[(usize, &Term)],
) -> Option<f64> {
    let summary = &fit.summary;
    let class = rows.first()?.1.class.as_ref().filter(|_| summary.family.is_by_class());
    let full_name = class.map_or(name.into(), |class| format!("{class}/{name}"));
    let is_contained = fit.encoding.terms.iter().any(|own| own.contains(&fit.encoding.terms[term]));
    match (summary.lr_tests.iter().flatten().find(|own| own.name == full_name), rows) {
        _ if summary.posterior.is_some() => None,
        (Some(test), _) => Some(test.p_value),
        (_, [(_, only)]) if !is_contained => only.p_value,
        _ => tester?.test(term, Hypothesis::NoEffect).map(|own| own.p_value),
    }
}

impl Source<'_> {
    fn label(&self, fit: &Fit, variable: &Variable) -> String {
        let is_bare = variable.levels().is_some() || variable.is_curve();
        match (self.spec.labels.get(&variable.name), variable.source.unfilled()) {
            (Some(label), _) => label.clone(),
            (_, Expr::Name(column)) if is_bare || column == variable.name => {
                column_label(self.spec, fit, &column)
            }
            _ if let [column] = &variable.source.names()[..] => {
                variable.name.replacen(column, &column_label(self.spec, fit, column), 1)
            }
            _ => variable.name.clone(),
        }
    }

    /// A curve's odds ratios in one `class`, at its column's quantiles against the median.
    fn along_curve(&self, fit: &Fit, variable: &Variable, class: Option<&String>) -> Result<Cells> {
        let is_plain = fit.summary.has_odds_ratios()
            && fit.require_errors("", true).is_ok()
            && !fit
                .encoding
                .entangled_among(|own| !own.source.is_missingness())
                .contains(&&*variable.name);
        let found = self
            .rows
            .filter(|_| is_plain)
            .and_then(|(table, counter)| Some((table, counter.quantiles.get(&variable.name)?)));
        let Some((table, quantiles)) = found else { return Ok(Cells::new()) };
        let mut values = quantiles.to_vec();
        values.dedup();
        let spec = MarginSpec::default()
            .at(&format!("{}={}", variable.source.names()[0], values.join(",")))
            .reference(&quantiles[2]);
        let ratios = odds_ratios(fit, table, &spec, self.runtime)?;
        let mut cells = Cells::new();
        for value in values {
            let own = ratios.iter().filter(|own| {
                own.pair.value.to_string() == value
                    && (class.is_none() || own.pair.class.as_ref() == class)
            });
            cells.extend(own.map(|own| {
                let cut = own
                    .pair
                    .class
                    .as_ref()
                    .filter(|_| class.is_none())
                    .map_or(String::new(), |cut| format!(", at {cut}"));
                (
                    Some(format!("{value}{cut}")),
                    TableCell::Estimate {
                        estimate: own.odds_ratio.estimate,
                        ci: Some(own.odds_ratio.ci),
                    },
                )
            }));
            cells.extend(
                (value == quantiles[2])
                    .then(|| (Some(format!("{value} (median)")), TableCell::Reference)),
            );
        }
        Ok(cells)
    }

    /// The cells of a `term` that has no curve. `rows` has each coefficient's place in the term.
    fn by_level(fit: &Fit, term: usize, rows: &[(usize, &Term)], class: Option<&String>) -> Cells {
        let (encoding, term) = (&fit.encoding, &fit.encoding.terms[term]);
        let (mut levels, mut cells) = (encoding.cell_levels(term), Cells::new());
        if let [only] = term.variables[..] {
            let variable = &encoding.variables[only];
            let first = variable
                .levels()
                .map(|own| &own[0])
                .filter(|first| levels.first().is_none_or(|own| own[0] != **first));
            cells.extend(first.map(|level| (Some(level.clone()), TableCell::Reference)));
            if is_flag(fit, variable) && rows.iter().all(|own| own.1.unit.is_none()) {
                cells.push((Some("0".into()), TableCell::Reference));
                levels = vec![vec!["1".into()]];
            }
        }
        for (place, row) in rows {
            let cut = row.class.as_ref().filter(|_| class.is_none()).map(|cut| format!("at {cut}"));
            let own = Some(levels[*place].join(" × ")).filter(|own| !own.is_empty());
            let level = own.into_iter().chain(cut).reduce(|level, cut| format!("{level}, {cut}"));
            cells.push((level, cell(fit, row)));
        }
        cells
    }

    pub fn entries(&self, fit: &Fit) -> Result<Vec<Entries>> {
        let (summary, encoding, columns) =
            (&fit.summary, &fit.encoding, &ModelColumns::of(&fit.encoding));
        let (classes, testers, mut entries) =
            (classes(fit), Vec::from_iter(TermTester::each(fit, columns)), Vec::new());
        let places = HashMap::<&String, usize>::from_iter(
            columns.coefficients.iter().map(|own| &own.name).zip(0..),
        );
        for (term, (outline, span)) in columns.terms.iter().zip(encoding.spans()).enumerate() {
            let variables = Vec::from_iter(
                encoding.terms[term].variables.iter().map(|&own| &encoding.variables[own]),
            );
            let place = |row: &Term| {
                Some(places.get(&row.name).filter(|own| span.contains(own))? - span.start)
            };
            let all =
                Vec::from_iter(summary.terms.iter().filter_map(|row| Some((place(row)?, row))));
            let unit = all
                .first()
                .and_then(|own| own.1.unit)
                .map_or(String::new(), |own| format!(" (per {})", unit_text(own)));
            let label = Vec::from_iter(variables.iter().map(|own| self.label(fit, own)))
                .join(" × ")
                + &unit;
            let smooths = Vec::from_iter(
                columns
                    .smooths
                    .iter()
                    .zip(summary.smooths.iter().flatten())
                    .filter(|own| own.0.term == term),
            );
            if smooths.len() > 1 {
                entries.extend(smooths.iter().map(|(smooth, tested)| {
                    let levels = encoding
                        .cell_levels(&encoding.terms[term])
                        .swap_remove(smooth.coefficients[0] - span.start);
                    Entries {
                        term: smooth.name.clone(),
                        label: format!("{label}: {}", levels.join(" × ")),
                        column: 0,
                        p_value: tested.p_value,
                        cells: Cells::new(),
                    }
                }));
                continue;
            }
            for (column, &class) in classes.iter().enumerate() {
                let rows = Vec::from_iter(
                    all.iter()
                        .copied()
                        .filter(|own| class.is_none() || own.1.class.as_ref() == class),
                );
                let cells = match variables[..] {
                    [only] if outline.is_basis => self.along_curve(fit, only, class)?,
                    _ if outline.is_basis => Cells::new(),
                    _ => Self::by_level(fit, term, &rows, class),
                };
                let p_value = match smooths.first() {
                    Some(only) => only.1.p_value,
                    None if summary.family.is_by_class() => {
                        p_value(fit, testers.get(column), term, &outline.name, &rows)
                    }
                    // One test covers all the classes of a multinomial model, and follows the last.
                    None if column + 1 == classes.len() => {
                        p_value(fit, testers.first(), term, &outline.name, &all)
                    }
                    None => None,
                };
                entries.push(Entries {
                    term: outline.name.clone(),
                    label: label.clone(),
                    column,
                    p_value,
                    cells,
                });
            }
        }
        Ok(entries)
    }
}
