//! The commands `scorecard` and `performance`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;

use clap::Args;
use oddsfit::{CardSpec, Model, Result, Runtime, Saved};
use serde::{Serialize, Serializer};

use crate::arguments::{Format, ModelAndData, TableFormat};
use crate::commands::{source, translated};
use crate::options::{Reading, UnseenOption};
use crate::output::{check_outputs, save_and_show, show, write_report};
use crate::progress::Bar;
use crate::values::{List, as_lists, as_map, as_one_list, finite, listed};

#[derive(Args)]
pub(crate) struct ScorecardCommand {
    /// A table with a header, or - for standard input
    data: PathBuf,
    #[command(flatten)]
    card: CardOptions,
    /// Save the scorecard to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write an HTML report to this file
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Print the points as CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(Args, Serialize)]
struct CardOptions {
    /// Such as "bad ~ . - id"
    formula: String,
    /// The label that costs points [default: one such as bad, yes or 1, else a much rarer one]
    #[arg(long, value_name = "LABEL", allow_negative_numbers = true)]
    positive: Option<String>,
    /// Frequencies: a weight of 3 is three rows
    #[arg(long, value_name = "COLUMN")]
    weights: Option<String>,
    /// Survey or inverse-probability weights, whose scale does not matter
    #[arg(long, value_name = "COLUMN")]
    sampling_weights: Option<String>,
    /// The population's share of events, for a sample that has more or fewer
    #[arg(long, value_name = "SHARE", value_parser = finite)]
    prevalence: Option<f64>,
    /// The least share of all rows in an ordinary bin [default: 0.05]
    #[arg(long, help_heading = "Bins", value_name = "SHARE", value_parser = finite)]
    min_bin_size: Option<f64>,
    /// Whether a number's bins must rise or fall throughout [default: true]
    #[arg(long, help_heading = "Bins")]
    monotone: Option<bool>,
    /// Values that get bins of their own, as in income=-1,999; repeat for more
    #[arg(long, help_heading = "Bins", value_name = "VARIABLE=VALUES", value_parser = |text: &str| listed(text, |value| Ok(value.to_owned())))]
    #[serde(serialize_with = "as_lists")]
    special: Option<Vec<(String, Vec<String>)>>,
    /// Cut points to use, as in age=25,40,60; each begins a bin; repeat for more
    #[arg(long, help_heading = "Bins", value_name = "VARIABLE=CUTS", value_parser = |text: &str| listed(text, finite))]
    #[serde(serialize_with = "as_lists")]
    cuts: Option<Vec<(String, Vec<f64>)>>,
    /// Labels that make one bin, as in home=owner,parents; repeat for more
    #[arg(long, help_heading = "Bins", value_name = "VARIABLE=LABELS", value_parser = named_labels)]
    #[serde(serialize_with = "as_groups")]
    label_groups: Option<Vec<(String, Vec<String>)>>,
    /// Labels from lowest to highest, as in grade=A,B,C, so that only neighbours merge; repeat for more
    #[arg(long, help_heading = "Bins", value_name = "VARIABLE=LABELS", value_parser = named_labels)]
    #[serde(serialize_with = "as_lists")]
    order: Option<Vec<(String, Vec<String>)>>,
    /// Which way the event rate goes: rising, falling, monotone or free; repeat for more
    #[arg(long, help_heading = "Bins", value_name = "[VARIABLE=]DIRECTION", value_parser = for_one_or_all::<String>)]
    #[serde(serialize_with = "as_map")]
    direction: Option<Vec<(String, String)>>,
    /// The most ordinary bins; repeat for more
    #[arg(long, help_heading = "Bins", value_name = "[VARIABLE=]COUNT", value_parser = for_one_or_all::<usize>)]
    #[serde(serialize_with = "as_map")]
    max_bins: Option<Vec<(String, usize)>>,
    /// Score a missing value as separate, average, worst, best, or a given value; repeat for more [default: separate]
    #[arg(long, help_heading = "Bins", value_name = "[VARIABLE=]BIN", value_parser = for_one_or_all::<String>)]
    #[serde(serialize_with = "as_map")]
    missing_bin: Option<Vec<(String, String)>>,
    /// Score an unseen label as average, worst, best, missing, or a given label; repeat for more [default: no score]
    #[arg(long, help_heading = "Bins", value_name = "[VARIABLE=]BIN", value_parser = for_one_or_all::<String>)]
    #[serde(serialize_with = "as_map")]
    unseen_bin: Option<Vec<(String, String)>>,
    /// Leave out a variable if noise would do as well more often than this; 1 leaves none out [default: 0.01]
    #[arg(long, help_heading = "Selection", value_name = "LEVEL", value_parser = finite)]
    screening_level: Option<f64>,
    /// The least information value of a variable
    #[arg(long, help_heading = "Selection", value_name = "VALUE", value_parser = finite)]
    min_iv: Option<f64>,
    /// The greatest correlation between two variables' weights of evidence
    #[arg(long, help_heading = "Selection", value_name = "CORRELATION", value_parser = finite)]
    max_correlation: Option<f64>,
    /// The greatest p-value of a coefficient, reached by backward elimination
    #[arg(long, help_heading = "Selection", value_name = "P", value_parser = finite)]
    max_p_value: Option<f64>,
    /// Variables that stay whatever the selection finds, separated by commas
    #[arg(long, help_heading = "Selection", value_name = "VARIABLES")]
    #[serde(serialize_with = "as_one_list")]
    force: Option<Vec<List>>,
    /// The score at the base odds [default: 600]
    #[arg(long, help_heading = "Points", value_name = "POINTS", value_parser = finite, allow_negative_numbers = true)]
    base_score: Option<f64>,
    /// The odds against the positive label at that score [default: 50]
    #[arg(long, help_heading = "Points", value_name = "ODDS", value_parser = finite)]
    base_odds: Option<f64>,
    /// The points that double the odds [default: 20]
    #[arg(long, help_heading = "Points", value_name = "POINTS", value_parser = finite)]
    pdo: Option<f64>,
    /// The number of reasons that predict gives each row [default: 3]
    #[arg(long, help_heading = "Points", value_name = "COUNT")]
    reasons: Option<usize>,
    /// The least probability that is labelled positive [default: 0.5]
    #[arg(long, help_heading = "Points", value_name = "PROBABILITY", value_parser = finite)]
    threshold: Option<f64>,
    /// The scores at which rating bands begin, as in 520,560,600; predict then gives each row's band
    #[arg(long, help_heading = "Points", value_name = "SCORES", value_delimiter = ',', value_parser = finite, allow_hyphen_values = true)]
    bands: Option<Vec<f64>>,
    /// Measure the card on resampled rows, with binning and selection repeated in each resample
    #[arg(long, help_heading = "Validation", value_parser = ["cv", "forward", "bootstrap"])]
    validate: Option<String>,
    /// Each row's fold for cross-validation
    #[arg(long, help_heading = "Validation", value_name = "COLUMN")]
    folds: Option<String>,
    /// The dates or numbers that put the rows in order for --validate forward
    #[arg(long, help_heading = "Validation", value_name = "COLUMN")]
    time: Option<String>,
    /// The number of folds to draw [default: 10, or 5 forward in time]
    #[arg(long, help_heading = "Validation", value_name = "COUNT")]
    cv_folds: Option<usize>,
    /// The number of bootstrap samples [default: 200]
    #[arg(long, help_heading = "Validation", value_name = "COUNT")]
    resamples: Option<usize>,
    /// Seeds the folds and the bootstrap samples [default: 0]
    #[arg(long, help_heading = "Validation")]
    seed: Option<u64>,
}

/// `VARIABLE=A,B`. It parts at the first `=`, since labels such as `>= 200` hold one.
fn named_labels(text: &str) -> std::result::Result<(String, Vec<String>), String> {
    let (name, labels) = text.split_once('=').ok_or("write VARIABLE=LABELS")?;
    Ok((name.trim().into(), labels.parse::<List>()?.0))
}

/// `VARIABLE=VALUE`, or a bare value, which the library takes under the name `.` for all others.
fn for_one_or_all<T: FromStr<Err: ToString>>(
    text: &str,
) -> std::result::Result<(String, T), String> {
    let (name, value) = text.split_once('=').unwrap_or((".", text));
    Ok((name.trim().into(), value.trim().parse().map_err(|error: T::Err| error.to_string())?))
}

/// Serializes `NAME=A,B` options as a map, in which a name has all its lists, each apart.
fn as_groups<S: Serializer>(
    pairs: &Option<Vec<(String, Vec<String>)>>,
    serializer: S,
) -> std::result::Result<S::Ok, S::Error> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    pairs.iter().flatten().for_each(|(name, labels)| groups.entry(name).or_default().push(labels));
    pairs.as_ref().map(|_| groups).serialize(serializer)
}

impl ScorecardCommand {
    pub fn run(self, bar: &Bar, runtime: &Runtime) -> Result<()> {
        let Self { data, card, output, report, csv, format, reading } = self;
        check_outputs(&[&output, &report], &[&data])?;
        let spec: CardSpec = translated(&card)?;
        let table = source(&data, &reading)?.read(&spec.needs()?, runtime)?;
        let card = spec.fit(&table, runtime)?;
        let page = report.as_ref().map(|_| card.report(Some(&table), runtime));
        save_and_show(
            bar,
            output.as_ref(),
            TableFormat { csv, ..format.into() },
            &Saved::Scorecard(card.into()),
        )?;
        write_report(bar, report.as_ref(), page)
    }
}

#[derive(Args)]
pub(crate) struct PerformanceCommand {
    #[command(flatten)]
    pub inputs: ModelAndData,
    #[command(flatten)]
    levels: UnseenOption,
}

impl PerformanceCommand {
    pub fn run(self, bar: &Bar, runtime: &Runtime) -> Result<()> {
        let ModelAndData { model, data, format, reading } = self.inputs;
        let saved = self.levels.load(&model)?;
        let card = saved.scorecard()?;
        let table = card.read(&source(&data, &reading)?, &card.report_needs()?, runtime)?;
        show(bar, format, &card.performance(&table, runtime)?)
    }
}
