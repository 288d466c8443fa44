//! Groups of options that serialize to the library's structs, whose fields have the same names.

use clap::Args;
use serde::Serialize;

use crate::values::{List, as_codes, as_one_list, finite};

#[derive(Args, Serialize)]
pub(crate) struct Reading {
    /// The text encoding, such as cp949, shift_jis or windows-1252 [default: UTF-8, or as a byte-order mark says]
    #[arg(long, help_heading = "Reading")]
    encoding: Option<String>,
    /// What separates cells: one character, or tab [default: guessed]
    #[arg(long, help_heading = "Reading")]
    delimiter: Option<String>,
    /// Whether a double quote opens a cell, or is text [default: standard, unless that swallows rows]
    #[arg(long, help_heading = "Reading", value_parser = ["standard", "none"])]
    quotes: Option<String>,
    /// The decimal mark [default: guessed]
    #[arg(long, help_heading = "Reading", value_parser = [".", ","])]
    decimal: Option<String>,
    /// The order of day, month and year in dates such as 01/02/2024 or 01/02/24 [default: as each column shows]
    #[arg(long, help_heading = "Reading", value_parser = ["dmy", "mdy", "ymd"])]
    date_order: Option<String>,
    /// The number of lines above the header [default: guessed]
    #[arg(long, help_heading = "Reading", value_name = "LINES")]
    skip: Option<usize>,
    /// The number of rows in the header, of which the first has the names [default: 1]
    #[arg(long, help_heading = "Reading", value_name = "ROWS")]
    header_rows: Option<usize>,
    /// More codes for a missing value, for all columns (-99,refused) or one (age=998,999); "" switches off NA, NULL and the like
    #[arg(long, help_heading = "Reading", value_name = "CODES", allow_hyphen_values = true)]
    #[serde(serialize_with = "as_codes")]
    missing: Option<Vec<List>>,
    /// Fit a row that holds the sums of the others [default: stop and ask]
    #[arg(long, help_heading = "Reading")]
    keep_totals: bool,
    /// What to do with labels that differ only by case or width [default: stop and ask]
    #[arg(long, help_heading = "Reading", value_parser = ["merge", "keep"])]
    similar_labels: Option<String>,
    /// A workbook's sheet, by name or number [default: the one that has the columns]
    #[arg(long, help_heading = "Reading")]
    sheet: Option<String>,
    /// The most threads to use [default: one a core]
    #[arg(long, help_heading = "Computation", value_name = "COUNT", value_parser = clap::value_parser!(u16).range(1..))]
    #[serde(skip)]
    pub threads: Option<u16>,
}

#[derive(Args, Serialize)]
pub(crate) struct Rule {
    /// The least probability that is labelled positive [default: 0.5]
    #[arg(long, help_heading = "Threshold", value_name = "PROBABILITY", value_parser = finite)]
    threshold: Option<f64>,
    /// What a false alarm costs; with the cost of a miss, it sets the threshold [default: 1]
    #[arg(long, help_heading = "Threshold", value_name = "COST", value_parser = finite)]
    cost_false_alarm: Option<f64>,
    /// What a miss costs [default: 1]
    #[arg(long, help_heading = "Threshold", value_name = "COST", value_parser = finite)]
    cost_miss: Option<f64>,
    /// Take the highest threshold that finds this share of the events
    #[arg(long, help_heading = "Threshold", value_name = "SHARE", value_parser = finite)]
    recall: Option<f64>,
    /// Take the threshold that finds the most events while this share of its calls is right
    #[arg(long, help_heading = "Threshold", value_name = "SHARE", value_parser = finite)]
    precision: Option<f64>,
}

#[derive(Args, Serialize)]
pub(crate) struct MeasureOptions {
    /// Count at these thresholds, separated by commas [default: the model's own]
    #[arg(long, value_delimiter = ',', value_parser = finite, visible_alias = "threshold")]
    thresholds: Option<Vec<f64>>,
    /// The number of groups for the calibration curve and its test [default: 10]
    #[arg(long, value_name = "COUNT")]
    groups: Option<usize>,
    /// The confidence level of intervals [default: the model's own, or 0.95]
    #[arg(long, value_name = "LEVEL", value_parser = finite)]
    conf_level: Option<f64>,
}

#[derive(Args, Serialize)]
pub(crate) struct OutcomeOptions {
    /// The label that a stored column is for [default: true or yes, else the last in declared, numeric or byte order]
    #[arg(long, value_name = "LABEL", allow_negative_numbers = true)]
    positive: Option<String>,
    /// Frequencies: a weight of 3 is three rows
    #[arg(long, value_name = "COLUMN")]
    weights: Option<String>,
    /// Survey or inverse-probability weights
    #[arg(long, value_name = "COLUMN")]
    sampling_weights: Option<String>,
    /// Weight the rows to this share of events [default: any that the model has]
    #[arg(long, value_name = "SHARE", value_parser = finite)]
    prevalence: Option<f64>,
}

#[derive(Args, Serialize)]
pub(crate) struct SqlOptions {
    /// The engine that will run the SQL [default: sqlite]
    #[arg(long, value_parser = ["sqlite", "postgres", "duckdb"])]
    dialect: Option<String>,
    /// The table that the SQL reads, after any schema and a point [default: data]
    #[arg(long, value_name = "NAME")]
    table: Option<String>,
    /// Copy these columns into the SQL's result, separated by commas
    #[arg(long, value_name = "COLUMNS")]
    #[serde(serialize_with = "as_one_list")]
    keep: Option<Vec<List>>,
}

#[derive(Args)]
pub(crate) struct UnseenOption {
    /// What a level that the fit never saw gets [default: (other) if the model has it, else blank]
    #[arg(long, value_parser = ["blank", "average", "error"])]
    pub unseen: Option<String>,
}

#[derive(Args)]
pub(crate) struct ExplainOptions {
    /// Add each term's part of the log odds, or a scorecard's points by variable, and the top reasons
    #[arg(long)]
    pub explain: bool,
    /// The number of reasons that a fit gives each row [default: 3]
    #[arg(long, value_name = "COUNT", requires = "explain")]
    pub reasons: Option<usize>,
}

#[derive(Args, Serialize)]
pub(crate) struct PeriodOption {
    /// A column of dates in the new rows, to measure each month's drift too
    #[arg(long, value_name = "COLUMN")]
    by: Option<String>,
}
