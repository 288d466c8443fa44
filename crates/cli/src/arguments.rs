//! The commands and their arguments.

use std::path::PathBuf;

use clap::{Args, Parser};
use serde::Serialize;

use crate::fit_options::FitOptions;

const EXAMPLES: &str = "\
Examples:
  oddsfit fit study.csv \"low ~ age + race + smoke\" -o model.json
  oddsfit summary model.json
  oddsfit predict model.json new.csv --keep id";

const FIT_EXAMPLES: &str = "\
Examples:
  oddsfit fit loans.csv \"Status ~ .\" --positive bad -o model.json
  oddsfit fit study.csv \"low ~ age * smoke + C(visits)\" --ci profile --per age=10
  oddsfit fit doses.csv \"cbind(killed, alive) ~ log(dose)\" --link probit
  oddsfit fit survey.csv \"rating ~ .\" --family ordinal --levels poor,fair,good
  oddsfit fit train.svm --penalty cv --l1-ratio 1";

/// Logistic regression: the true optimum with no tuning, or a plain statement of why there is none.
#[derive(Parser)]
#[command(name = "oddsfit", bin_name = "oddsfit", version, after_help = EXAMPLES, max_term_width = 110)]
pub(crate) enum Command {
    /// Fit a model and print its table
    #[command(after_help = FIT_EXAMPLES)]
    Fit {
        /// A table with a header, or - for standard input
        data: PathBuf,
        /// Such as "low ~ age + race"; leave it out for a libsvm file
        formula: Option<String>,
        /// Save the model to this file
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
        #[command(flatten)]
        format: Format,
        #[command(flatten)]
        options: Box<FitOptions>,
        #[command(flatten)]
        reading: Reading,
    },
    /// Print a saved model's table again, without the data
    #[command(after_help = "Example:\n  oddsfit summary model.json")]
    Summary {
        /// A saved model
        model: PathBuf,
        #[command(flatten)]
        format: Format,
    },
    /// Print each row's probability and label as CSV
    #[command(
        after_help = "Example:\n  oddsfit predict model.json new.csv --keep id --interval -o scores.csv"
    )]
    Predict {
        #[command(flatten)]
        applied: Applied,
        /// Add 95% intervals for the probabilities
        #[arg(long)]
        interval: bool,
        /// Copy these columns into the result, separated by commas
        #[arg(long, value_delimiter = ',', value_name = "COLUMNS")]
        keep: Vec<String>,
        /// Write to this file instead of standard output
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Print marginal effects, risk differences and risk ratios, or a choice model's shares and elasticities
    #[command(after_help = "Example:\n  oddsfit effects model.json study.csv")]
    Effects {
        #[command(flatten)]
        applied: Applied,
    },
    /// Print variance inflation and the most influential rows of the fitted table
    #[command(
        after_help = "Example:\n  oddsfit diagnostics model.json study.csv --rows > residuals.csv"
    )]
    Diagnostics {
        #[command(flatten)]
        applied: Applied,
        /// Print every row's residuals, leverage and Cook's distance as CSV
        #[arg(long, conflicts_with = "json")]
        rows: bool,
    },
    /// Estimate sums of coefficients, and test them together
    #[command(
        after_help = "Example:\n  oddsfit contrasts model.json \"race[white] - race[other]\" \"10*age\""
    )]
    Contrasts {
        /// A saved model
        model: PathBuf,
        /// Sums of coefficients
        #[arg(required = true)]
        contrasts: Vec<String>,
        #[command(flatten)]
        format: Format,
    },
    /// Estimate a ratio of coefficients, such as a willingness to pay, with Fieller's interval
    #[command(after_help = "Example:\n  oddsfit ratio model.json wait cost")]
    Ratio {
        /// A saved model
        model: PathBuf,
        /// A coefficient, or a sum of them
        numerator: String,
        /// Another
        denominator: String,
        #[command(flatten)]
        format: Format,
    },
    /// Test two nested models by their likelihood ratio
    #[command(after_help = "Example:\n  oddsfit compare small.json large.json")]
    Compare {
        /// A saved model
        model: PathBuf,
        /// One that contains it, or that it contains
        other: PathBuf,
        #[command(flatten)]
        format: Format,
    },
}

#[derive(Args, Clone, Copy)]
pub(crate) struct Format {
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
}

/// A saved model and a table to apply it to.
#[derive(Args)]
pub(crate) struct Applied {
    /// A saved model
    pub model: PathBuf,
    /// A table with the model's columns, or - for standard input
    pub data: PathBuf,
    #[command(flatten)]
    pub format: Format,
    #[command(flatten)]
    pub reading: Reading,
}

/// These serialize to the fields of `ReadOptions`.
#[derive(Args, Serialize)]
pub(crate) struct Reading {
    /// The text encoding, such as cp949, shift_jis or windows-1252 [default: UTF-8, or as a byte-order mark says]
    #[arg(long, help_heading = "Reading")]
    encoding: Option<String>,
    /// What separates cells: one character, or tab [default: guessed]
    #[arg(long, help_heading = "Reading")]
    delimiter: Option<String>,
    /// The decimal mark [default: guessed]
    #[arg(long, help_heading = "Reading", value_parser = [".", ","])]
    decimal: Option<String>,
    /// The number of lines above the header [default: guessed]
    #[arg(long, help_heading = "Reading", value_name = "LINES")]
    skip: Option<usize>,
    /// The spellings of a missing value, separated by commas [default: NA, NaN, NULL, #N/A and the like]
    #[arg(long, help_heading = "Reading", value_delimiter = ',', allow_hyphen_values = true)]
    missing: Option<Vec<String>>,
    /// What to do with labels that differ only by case or width [default: stop and ask]
    #[arg(long, help_heading = "Reading", value_parser = ["merge", "keep"])]
    similar_labels: Option<String>,
    /// A workbook's sheet, by name or number [default: the one that has the columns]
    #[arg(long, help_heading = "Reading")]
    sheet: Option<String>,
}
