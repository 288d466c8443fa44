//! One self-contained page that tells a reader what a model found, and how far to trust it.

mod association;
pub(crate) mod drift;
mod effect_curves;
mod estimates;
mod importance;
mod imputation;
mod influence;
mod penalty;
pub(crate) mod performance;
mod posterior;
mod prose;
mod random_effects;

use std::fmt;
use std::path::Path;

use askama::Template;
use oddsfit_data::{Notice, Table, expand_home};
use oddsfit_kernels::Runtime;

use super::plot::svg::Plot;
use crate::drift::{Monitor, Monitored, has_outcomes};
use crate::error::{Error, Result};
use crate::evaluate::Judge;
use crate::output::atomic::write_atomically;
use crate::output::table::{PagePart, marked_up};
use crate::predict::Model;
use crate::predict::fit::Fit;
use crate::results::evaluation::{Evaluation, Rows};
use crate::spec::values::Study;

/// A report. Its size does not grow with the rows.
#[derive(Clone, Template)]
#[template(path = "report.html")]
pub struct Report {
    title: String,
    subtitle: String,
    /// HTML, in which users' text is already escaped.
    warnings: Vec<String>,
    figures: Vec<(String, String)>,
    sections: Vec<Section>,
}

impl fmt::Debug for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Report")
            .field("title", &self.title)
            .field("sections", &Vec::from_iter(self.sections.iter().map(|section| section.title)))
            .finish_non_exhaustive()
    }
}

/// Paragraphs, then plots, then tables. The first and last are HTML, and are only made by escaping.
#[derive(Clone)]
pub(crate) struct Section {
    title: &'static str,
    paragraphs: Vec<String>,
    plots: Vec<Plot>,
    tables: Vec<String>,
    /// A plot that stands beside the tables.
    beside: Option<Plot>,
}

impl Section {
    pub fn new(
        title: &'static str,
        paragraphs: &[String],
        plots: Vec<Plot>,
        tables: &[PagePart],
    ) -> Self {
        let paragraphs =
            paragraphs.iter().filter(|text| !text.is_empty()).map(|text| marked_up(text)).collect();
        Self {
            title,
            paragraphs,
            plots,
            tables: tables.iter().map(PagePart::html).collect(),
            beside: None,
        }
    }
}

impl Report {
    pub(crate) fn new(
        title: String,
        subtitle: String,
        warnings: &[Notice],
        figures: Vec<(String, String)>,
        sections: Vec<Section>,
    ) -> Self {
        Self {
            title,
            subtitle,
            warnings: warnings.iter().map(|warning| marked_up(warning)).collect(),
            figures,
            sections,
        }
    }

    /// The whole page.
    pub fn to_html(&self) -> String {
        self.to_string()
    }

    /// Writes the page. An existing file is replaced whole, or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        write_atomically(path.as_ref(), &mut |file| file.write_all(self.to_html().as_bytes()))
    }

    /// Its plots, in order.
    pub fn plots(&self) -> impl Iterator<Item = &Plot> {
        self.sections.iter().flat_map(|section| section.plots.iter().chain(&section.beside))
    }

    /// Writes each plot as `NAME.svg` in `folder`, which is made if it is not there.
    pub fn save_plots(&self, folder: impl AsRef<Path>) -> Result<()> {
        let folder = &expand_home(folder.as_ref());
        std::fs::create_dir_all(folder).map_err(|source| Error::io(folder, source))?;
        self.plots().try_for_each(|plot| plot.save(folder.join(format!("{}.svg", plot.name))))
    }
}

/// `None` for a section that this model cannot have. Only an interruption ends the report.
fn optional<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Interrupted) => Err(Error::Interrupted),
        other => Ok(other.ok()),
    }
}

/// `table`, unless it has no outcomes and can be checked for drift instead.
pub(crate) fn measurable<'a, 'b>(
    model: &dyn Monitored,
    table: Option<&'a Table<'b>>,
) -> Result<Option<&'a Table<'b>>> {
    match table {
        Some(table) if model.baseline().is_some() && !has_outcomes(model, table)? => Ok(None),
        other => Ok(other),
    }
}

/// The report. With a `table` that has the outcome, it also has the curves and measures of those
/// rows and, if they are the fitted ones, their influence and any path of penalties. Other rows are
/// checked for drift.
pub(crate) fn fit_report(
    fit: &Fit,
    table: Option<&Table>,
    monitor: &Monitor,
    runtime: &Runtime,
) -> Result<Report> {
    let table = table.map(|table| table.conformed(&fit.schema, runtime)).transpose()?;
    let part = table.as_deref().and_then(|table| fit.fitted_part(table));
    let table = part.as_ref().or(table.as_deref());
    let own = measurable(fit, table)?.map(|table| Judge::default().model(fit, table, runtime));
    let (summary, own) = (&fit.summary, own.transpose()?);
    let fitted = table.filter(|_| own.as_ref().is_some_and(|own| own.rows == Rows::Training));
    let out_of_fold =
        summary.validation.as_ref().and_then(|validation| validation.out_of_fold.as_deref());
    let shown: Option<&Evaluation> =
        own.as_ref().filter(|own| own.rows != Rows::Training).or(out_of_fold).or(own.as_ref());

    // Other rows than the fitted ones are a test of predictions, unless the study says otherwise.
    let study = match (fit.spec.study, table, fitted) {
        (None, Some(_), None) => Study::Prediction,
        _ => fit.spec.chosen_study(),
    };
    let mut sections =
        vec![Section::new("Summary", &prose::summary(fit, shown, study), Vec::new(), &[])];
    if study == Study::Association {
        sections.extend(association::table_section(fit, fitted, runtime)?);
        sections.extend(
            table
                .map(|table| association::risk_section(fit, table, runtime))
                .transpose()?
                .flatten(),
        );
    }
    sections.push(estimates::section(fit));
    sections.extend(summary.pooling.as_ref().and_then(imputation::section));
    sections.extend(posterior::section(fit));
    sections.extend(random_effects::section(fit));
    sections.extend(importance::section(fit).filter(|_| study == Study::Prediction));
    sections.extend(
        table.map(|table| effect_curves::section(fit, table, runtime)).transpose()?.flatten(),
    );
    let threshold = (study == Study::Prediction).then(|| fit.threshold());
    sections.extend(
        shown
            .into_iter()
            .flat_map(|own| performance::sections(own, summary.validation.as_ref(), threshold)),
    );
    sections.extend(
        summary.validation.as_ref().filter(|_| shown.is_none()).map(performance::validation_alone),
    );
    sections
        .extend(fitted.map(|table| influence::section(fit, table, runtime)).transpose()?.flatten());
    sections.extend(penalty::section(fit, fitted, runtime)?);
    sections.push(Section::new("Methods", &prose::methods(fit), Vec::new(), &[]));
    sections.extend(estimates::appendix(summary));

    let warnings = summary
        .warnings
        .iter()
        .chain(shown.iter().flat_map(|shown| &shown.warnings))
        .cloned()
        .chain(summary.small_sample().filter(|own| !summary.warnings.contains(own)))
        .collect::<Vec<_>>();
    let [title, subtitle] = prose::heading(summary, study);
    let mut report =
        Report::new(title, subtitle, &warnings, prose::figures(summary, shown), sections);
    if let Some(table) = table {
        drift::add_drift(&mut report, fit, (table, fitted.is_some()), monitor, runtime)?;
    }
    Ok(report)
}
