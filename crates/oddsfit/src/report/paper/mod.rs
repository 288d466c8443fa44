//! The table of odds ratios that a paper prints, and the formats that it is written in.

mod counts;
mod entries;
mod forest;
mod latex;
mod layout;
mod notes;
#[cfg(feature = "word")]
mod word;

use std::collections::BTreeMap;
use std::path::Path;

use oddsfit_data::{Needs, Notices, Table};
use oddsfit_kernels::Runtime;
use serde::{Deserialize, Serialize};

use self::counts::Counter;
pub use self::counts::Counts;
use self::entries::{Entries, Source, crude_fit};
use crate::builders::builders;
use crate::error::{Error, Result, refuse};
use crate::output::atomic::write_atomically;
use crate::predict::fit::Fit;
use crate::results::inference::Interval;

/// The most coefficients of a model in a table, which is far more than a journal would print.
const MOST_COEFFICIENTS: usize = 2_000;

/// The options of a paper's table.
///
/// ```
/// # std::env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../..")).unwrap();
/// use oddsfit::{Spec, TableFormat, TableSpec};
///
/// let fit = Spec::new("Status ~ Seniority + Records").positive("bad").fit_file("examples/data/credit.csv")?;
/// let rows = fit.read_file("examples/data/credit.csv")?;
/// let table = TableSpec::default().table(&[&fit], Some(&rows), &Default::default())?;
/// assert_eq!(table.columns, ["Crude", "Adjusted"]);
/// assert!(table.to_bytes(TableFormat::Latex)?.starts_with(b"\\documentclass"));
/// # Ok::<(), oddsfit::Error>(())
/// ```
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TableSpec {
    /// Whether each term is also fitted alone. The default is so for one model with its rows.
    pub crude: Option<bool>,
    /// The decimals of every ratio and its bounds. The default is 2.
    pub digits: Option<usize>,
    /// A heading for each model.
    pub names: Option<Vec<String>>,
    /// What columns are called, in place of their names or their variable labels.
    pub labels: BTreeMap<String, String>,
    /// The title.
    pub title: Option<String>,
}

builders!(TableSpec {
    crude: bool,
    digits: usize,
    names: Vec<String>,
    labels: BTreeMap<String, String>,
    title: &str => String,
});

/// What a table can be written as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum TableFormat {
    /// Aligned text.
    Text,
    /// A Word file.
    Word,
    /// A whole LaTeX document.
    Latex,
    /// A whole web page.
    Html,
    /// Markdown.
    Markdown,
    /// CSV, with each number in a cell of its own.
    Csv,
    /// A forest plot as SVG.
    Forest,
}

impl TableFormat {
    /// The format that the extension of `path` stands for.
    pub fn of_path(path: &Path) -> Result<Self> {
        Ok(match &*path.extension().unwrap_or_default().to_string_lossy().to_lowercase() {
            "txt" => Self::Text,
            "docx" => Self::Word,
            "tex" => Self::Latex,
            "html" | "htm" => Self::Html,
            "md" => Self::Markdown,
            "csv" => Self::Csv,
            "svg" => Self::Forest,
            _ => {
                return Err(Error::Usage(message!(
                    "`{}` does not say what to write; end it in .docx, .tex, .html, .md, .csv, .txt or, for a forest plot, .svg",
                    path.display()
                )));
            }
        })
    }
}

/// What one model has in one row.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum TableCell {
    /// The level that the others are compared with.
    Reference,
    /// An odds ratio or, under another link, a coefficient.
    Estimate {
        /// Its value.
        estimate: f64,
        /// Its interval, if it has one.
        ci: Option<Interval>,
    },
    /// The data give no finite estimate.
    NotEstimable,
}

/// One level of a variable, or the variable itself if it has none.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TableRow {
    /// The level, or the value of a curve's column.
    pub level: Option<String>,
    /// Its rows and events.
    pub counts: Option<Counts>,
    /// One for each of the table's columns, but for those whose model lacks it.
    pub cells: Vec<Option<TableCell>>,
}

/// One term.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TableVariable {
    /// Its name in the model.
    pub term: String,
    /// What it is called in the table.
    pub label: String,
    /// For each of the table's columns, the p-value of the whole term.
    pub p_values: Vec<Option<f64>>,
    /// Its rows.
    pub rows: Vec<TableRow>,
}

/// A table of one model or several. It prints as aligned text.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PaperTable {
    /// The title.
    pub title: String,
    /// The heading of each model, or of each of its classes.
    pub columns: Vec<String>,
    /// Whether the estimates are odds ratios, and not coefficients.
    pub odds_ratios: bool,
    /// The terms.
    pub variables: Vec<TableVariable>,
    /// The footnotes.
    pub notes: Vec<String>,
    /// The confidence level of the intervals.
    pub conf_level: f64,
    /// What its author must know, which is not written in it.
    #[serde(flatten)]
    pub warnings: Notices,
    #[serde(skip)]
    digits: usize,
}

impl PaperTable {
    /// The contents of a file in this `format`.
    pub fn to_bytes(&self, format: TableFormat) -> Result<Vec<u8>> {
        let text = match format {
            TableFormat::Text => format!("{self}\n"),
            #[cfg(feature = "word")]
            TableFormat::Word => return Ok(self.layout().word()),
            #[cfg(not(feature = "word"))]
            TableFormat::Word => {
                return Err(Error::Usage("Word files need the crate's feature `word`".into()));
            }
            TableFormat::Latex => self.layout().latex(),
            TableFormat::Html => self.layout().page(),
            TableFormat::Markdown => self.layout().markdown(),
            TableFormat::Csv => return Ok(self.csv()),
            TableFormat::Forest => self.forest_plot().svg,
        };
        Ok(text.into_bytes())
    }

    /// Writes it in the format that the extension of `path` stands for.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let bytes = self.to_bytes(TableFormat::of_path(path.as_ref())?)?;
        write_atomically(path.as_ref(), &mut |file| file.write_all(&bytes))
    }

    /// Adds the `entries` of one model's terms to its columns, from the `first`.
    fn add(&mut self, first: usize, entries: Vec<Entries>, counter: Option<&Counter>) {
        let width = self.columns.len();
        for Entries { term, label, column, p_value, cells } in entries {
            let index =
                self.variables.iter().position(|own| own.term == term).unwrap_or_else(|| {
                    self.variables.push(TableVariable {
                        term,
                        label,
                        p_values: vec![None; width],
                        rows: Vec::new(),
                    });
                    self.variables.len() - 1
                });
            let variable = &mut self.variables[index];
            variable.p_values[first + column] = p_value;
            for (level, cell) in cells {
                let index =
                    variable.rows.iter().position(|own| own.level == level).unwrap_or_else(|| {
                        let counts =
                            counter.and_then(|own| own.of(&variable.term, level.as_deref()));
                        variable.rows.push(TableRow { level, counts, cells: vec![None; width] });
                        variable.rows.len() - 1
                    });
                variable.rows[index].cells[first + column] = Some(cell);
            }
        }
    }
}

impl TableSpec {
    /// The columns that [`Self::table`] reads.
    pub fn needs(&self, fits: &[&Fit]) -> Result<Needs> {
        let [first, others @ ..] = fits else {
            return Err(Error::Usage("a table needs a model".into()));
        };
        refuse(
            self.digits.is_some_and(|digits| !(1..=9).contains(&digits)),
            "`--digits` must be from 1 to 9",
        )?;
        refuse(
            self.names.as_ref().is_some_and(|own| own.len() != fits.len()),
            "`--names` needs one heading for each model",
        )?;
        let kind = |fit: &Fit| (fit.summary.has_odds_ratios(), fit.summary.level());
        refuse(
            others.iter().any(|own| kind(own) != kind(first)),
            "the models of one table must have one confidence level, and all or none must have odds ratios; make a table for each",
        )?;
        refuse(
            fits.iter().any(|own| {
                own.summary.terms.len() > MOST_COEFFICIENTS
                    || own.encoding.variables.iter().any(|own| own.is_sparse())
            }),
            "a table is for models of at most 2,000 coefficients and no words or sparse features; `summary` lists those",
        )?;
        let mut needs = first.fitted_needs()?;
        others.iter().try_for_each(|own| own.fitted_needs().map(|more| needs.add(more)))?;
        let known = [
            &needs.named[..],
            &Vec::from_iter(
                fits.iter().flat_map(|own| &own.encoding.variables).map(|own| own.name.clone()),
            ),
        ]
        .concat();
        if let Some(name) = self.labels.keys().find(|name| !known.contains(name)) {
            let hint = oddsfit_data::find_name(&needs.named, name)
                .map_or_else(|hint| hint, |at| format!("write `{}`", needs.named[at]));
            return Err(Error::Usage(message!(
                "no model has a column `{name}` for `--labels`; {hint}"
            )));
        }
        Ok(needs)
    }

    /// The table of some `fits`. With the `rows` that they were fitted to, it has counts, crude
    /// estimates, and odds ratios along any curve.
    pub fn table(
        &self,
        fits: &[&Fit],
        rows: Option<&Table>,
        runtime: &Runtime,
    ) -> Result<PaperTable> {
        self.needs(fits)?;
        let last = fits[fits.len() - 1];
        // One term seldom determines nests or a distribution of tastes.
        let is_choice_model = last.spec.nests.is_some() || last.tastes.is_some();
        let suits_crude = fits.len() == 1
            && last.encoding.terms.len() > 1
            && !last.spec.is_penalized()
            && !is_choice_model;
        let has_crude = self.crude.unwrap_or(rows.is_some() && suits_crude);
        refuse(
            has_crude && rows.is_none(),
            "`--crude` fits each term alone, and so needs the data",
        )?;
        refuse(
            has_crude && last.spec.is_penalized(),
            "a penalized fit has no crude estimates; drop `--crude`",
        )?;

        let usual = |index: usize| match fits.len() {
            1 => if has_crude { "Adjusted" } else { "" }.into(),
            _ => format!("Model {}", index + 1),
        };
        let names = self.names.clone().unwrap_or_else(|| (0..fits.len()).map(usual).collect());
        let models = has_crude
            .then_some(("Crude", last))
            .into_iter()
            .chain(names.iter().map(String::as_str).zip(fits.iter().copied()));
        let columns = Vec::from_iter(models.map(|(name, fit)| entries::column_names(name, fit)));
        let mut table = PaperTable {
            title: self.title.clone().unwrap_or_else(|| notes::title(self, fits)),
            columns: columns.concat(),
            odds_ratios: last.summary.has_odds_ratios(),
            variables: Vec::new(),
            notes: Vec::new(),
            conf_level: last.summary.level(),
            warnings: Notices::default(),
            digits: self.digits.unwrap_or(2),
        };
        let (mut first, mut crude_fits) =
            (if has_crude { columns[0].len() } else { 0 }, Vec::new());
        for (index, (&fit, own)) in fits.iter().zip(&columns[usize::from(has_crude)..]).enumerate()
        {
            let rows = rows.map(|own| own.conformed(&fit.schema, runtime)).transpose()?;
            let counter = rows.as_deref().map(|own| Counter::new(fit, own, runtime)).transpose()?;
            let source =
                Source { spec: self, rows: rows.as_deref().zip(counter.as_ref()), runtime };
            table.add(first, source.entries(fit)?, counter.as_ref());
            first += own.len();
            let Some(rows) = rows.as_deref().filter(|_| has_crude && index + 1 == fits.len())
            else {
                continue;
            };
            for term in (0..fit.encoding.terms.len())
                .filter(|&own| fit.encoding.terms[own].variables.len() == 1)
            {
                let alone = crude_fit(fit, term, rows, runtime)?;
                table.add(0, source.entries(&alone)?, None);
                crude_fits.push(alone);
            }
        }
        table.annotate(fits, &names, &crude_fits, rows.is_some());
        Ok(table)
    }
}
