//! The commands that make a paper's tables and figures.

use std::io::Read;
use std::path::{Path, PathBuf};

use clap::Args;
use oddsfit::{
    DoseSpec, Error, MarginSpec, Model, Plot, Result, Runtime, TableFormat, TableSpec, message,
};
use serde::Serialize;

use crate::arguments::{Format, ModelAndData};
use crate::commands::{load, source, translated};
use crate::options::Reading;
use crate::output::{check_outputs, emit, show};
use crate::progress::Bar;
use crate::values::{List, as_map, as_one_list, finite};

fn label(text: &str) -> std::result::Result<(String, String), String> {
    let (column, label) = text.split_once('=').ok_or("write COLUMN=LABEL")?;
    Ok((column.trim().into(), label.trim().into()))
}

#[derive(Args, Serialize)]
struct TableOptions {
    /// Whether each variable is also fitted alone [default: true for one model with its data]
    #[arg(long, num_args = 0..=1, default_missing_value = "true")]
    crude: Option<bool>,
    /// The decimals of every ratio and its bounds [default: 2]
    #[arg(long, value_name = "COUNT")]
    digits: Option<usize>,
    /// A heading for each model, separated by commas
    #[arg(long, value_name = "HEADINGS")]
    #[serde(serialize_with = "as_one_list")]
    names: Option<Vec<List>>,
    /// What a column is called in the table, as in "lwt=Weight, lb"; repeat for more
    #[arg(long, value_name = "COLUMN=LABEL", value_parser = label)]
    #[serde(serialize_with = "as_map", skip_serializing_if = "Option::is_none")]
    labels: Option<Vec<(String, String)>>,
    /// The table's title
    #[arg(long)]
    title: Option<String>,
}

#[derive(Args)]
pub(crate) struct TableCommand {
    /// One saved model or several, and then the fitted table, for counts and crude odds ratios
    #[arg(required = true, value_name = "MODEL|DATA")]
    files: Vec<PathBuf>,
    /// Write to this file, as its ending says: .docx, .tex, .html, .md, .csv or, for a forest plot, .svg; repeat for more
    #[arg(short, long, value_name = "FILE", conflicts_with = "json")]
    output: Vec<PathBuf>,
    /// The format, where no ending says it [default: text]
    #[arg(long, conflicts_with = "json", value_parser = ["text", "word", "latex", "html", "markdown", "csv", "forest"])]
    to: Option<String>,
    #[command(flatten)]
    options: TableOptions,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    pub reading: Reading,
}

/// Whether a file begins as a model's does, which no table can.
fn is_model(path: &Path) -> bool {
    let mut first = [0];
    path.is_file()
        && std::fs::File::open(path).and_then(|mut own| own.read_exact(&mut first)).is_ok()
        && first == *b"{"
}

impl TableCommand {
    pub fn run(&self, bar: &Bar, runtime: &Runtime) -> Result<()> {
        let (spec, chosen): (TableSpec, Option<TableFormat>) =
            (translated(&self.options)?, translated(&self.to)?);
        let format_of = |path: &PathBuf| {
            oddsfit::check_output(path, &self.files)?;
            chosen.map_or_else(|| TableFormat::of_path(path), Ok)
        };
        let formats = self.output.iter().map(format_of).collect::<Result<Vec<_>>>()?;
        if chosen == Some(TableFormat::Word) && self.output.is_empty() {
            return Err(Error::Usage("`--to word` needs `--output`".into()));
        }
        let (models, data) = match &self.files[..] {
            [models @ .., data] if !models.is_empty() && !is_model(data) => (models, Some(data)),
            all => (all, None),
        };
        let saved = models.iter().map(|path| load(path)).collect::<Result<Vec<_>>>()?;
        let fits = saved.iter().map(|own| own.fit()).collect::<Result<Vec<_>>>()?;
        let needs = spec.needs(&fits)?;
        let rows = data
            .map(|data| fits[0].read(&source(data, &self.reading)?, &needs, runtime))
            .transpose()?;
        let table = spec.table(&fits, rows.as_ref(), runtime)?;
        table.warnings.iter().for_each(|warning| bar.note(&format!("warning: {warning}")));
        let write = |path: Option<&PathBuf>, format: TableFormat| {
            let bytes = table.to_bytes(format)?;
            emit(bar, path, |out| out.write_all(&bytes))
        };
        self.output.iter().zip(formats).try_for_each(|(path, format)| write(Some(path), format))?;
        match chosen {
            _ if self.output.iter().any(|path| path == "-") => Ok(()),
            Some(format) if self.output.is_empty() => write(None, format),
            _ => show(bar, self.format, &table),
        }
    }
}

#[derive(Args, Serialize)]
struct Subgroups {
    /// Columns whose values divide the rows into subgroups, separated by commas
    #[arg(long, value_name = "COLUMNS")]
    #[serde(serialize_with = "as_one_list", skip_serializing_if = "Option::is_none")]
    by: Option<Vec<List>>,
}

#[derive(Args, Serialize)]
pub(crate) struct MarginsCommand {
    #[command(flatten)]
    #[serde(skip)]
    pub inputs: ModelAndData,
    /// Give every row each level of a column (race), or some values (age=30,50 or age=20:70:5); repeat for more, of which the first is compared
    #[arg(long, value_name = "COLUMN[=VALUES]")]
    at: Vec<String>,
    #[command(flatten)]
    #[serde(flatten)]
    subgroups: Subgroups,
    /// The value that the others are compared with [default: the first]
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true)]
    reference: Option<String>,
    /// Compare every pair of values
    #[arg(long)]
    pairwise: bool,
    /// The correction for making many comparisons [default: holm for pairs, else none]
    #[arg(long, value_parser = ["none", "holm", "bonferroni"])]
    adjust: Option<String>,
    /// Draw the risks in this SVG file
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    plot: Option<PathBuf>,
    /// Draw the odds ratios in this SVG file
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    odds_plot: Option<PathBuf>,
}

fn write_plot(bar: &Bar, path: Option<&PathBuf>, plot: Option<Plot>, kind: &str) -> Result<()> {
    match (path, plot) {
        (None, _) => Ok(()),
        (_, Some(plot)) => emit(bar, path, |out| out.write_all(plot.svg.as_bytes())),
        _ => Err(Error::Usage(message!(
            "there are no {kind} along a column to draw; name one in `--at`"
        ))),
    }
}

impl MarginsCommand {
    pub fn run(&self, bar: &Bar, runtime: &Runtime) -> Result<()> {
        check_outputs(&[&self.plot, &self.odds_plot], &[&self.inputs.model, &self.inputs.data])?;
        [&self.plot, &self.odds_plot]
            .into_iter()
            .flatten()
            .try_for_each(|path| Plot::check_path(path))?;
        let (saved, spec): (_, MarginSpec) = (load(&self.inputs.model)?, translated(self)?);
        let fit = saved.fit()?;
        let margins = fit.margins(
            &fit.read(&self.inputs.source()?, &spec.needs(fit)?, runtime)?,
            &spec,
            runtime,
        )?;
        show(bar, self.inputs.format, &margins)?;
        write_plot(bar, self.plot.as_ref(), margins.risk_plot(), "risks")?;
        write_plot(bar, self.odds_plot.as_ref(), margins.odds_ratio_plot(), "odds ratios")
    }
}

#[derive(Args, Serialize)]
pub(crate) struct DoseCommand {
    #[command(flatten)]
    #[serde(skip)]
    pub inputs: ModelAndData,
    /// The column of doses
    #[serde(skip)]
    column: String,
    /// The probabilities to reach, separated by commas [default: 0.5,0.9]
    #[arg(long, value_delimiter = ',', value_parser = finite)]
    risks: Option<Vec<f64>>,
    #[command(flatten)]
    #[serde(flatten)]
    subgroups: Subgroups,
}

impl DoseCommand {
    pub fn run(&self, bar: &Bar, runtime: &Runtime) -> Result<()> {
        let (saved, spec): (_, DoseSpec) = (load(&self.inputs.model)?, translated(self)?);
        let fit = saved.fit()?;
        let table = fit.read(&self.inputs.source()?, &spec.needs(fit)?, runtime)?;
        show(bar, self.inputs.format, &fit.effective_doses(&table, &self.column, &spec, runtime)?)
    }
}
