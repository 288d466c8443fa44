//! The commands and their arguments.

use std::path::PathBuf;

use clap::{Args, Parser};

use crate::fit_options::FitOptions;
use crate::learn::LearnCommand;
use crate::options::{
    ExplainOptions, MeasureOptions, OutcomeOptions, PeriodOption, Reading, Rule, SqlOptions,
    UnseenOption,
};
use crate::paper::{DoseCommand, MarginsCommand, TableCommand};
use crate::scorecard::{PerformanceCommand, ScorecardCommand};
use crate::values::List;

const EXAMPLES: &str = "\
Examples:
  oddsfit fit study.csv \"low ~ age + race + smoke\" -o model.json --report report.html
  oddsfit evaluate model.json test.csv
  oddsfit predict model.json new.csv --keep id
  oddsfit export model.json --to sql --dialect postgres";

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
        /// Write an HTML report to this file
        #[arg(long, value_name = "FILE")]
        report: Option<PathBuf>,
        #[command(flatten)]
        format: TableFormat,
        #[command(flatten)]
        options: Box<FitOptions>,
        #[command(flatten)]
        reading: Reading,
    },
    /// Learn from a stream of any length in one pass, by FTRL-Proximal on hashed features
    #[command(
        after_help = "Examples:\n  oddsfit learn clicks.vw --cross user:ad -o ctr.model\n  oddsfit learn monday.csv \"clicked ~ C(site) * device\" -o ctr.model\n  oddsfit learn tuesday.csv --resume ctr.model"
    )]
    Learn(Box<LearnCommand>),
    /// Bin each variable, and give each bin whole points
    #[command(
        after_help = "Example:\n  oddsfit scorecard loans.csv \"bad ~ . - id\" --special income=-1 --cuts age=25,40 -o card.json"
    )]
    Scorecard(Box<ScorecardCommand>),
    /// Print a scorecard's Gini, rating bands and cut-off table for rows with outcomes
    #[command(after_help = "Example:\n  oddsfit performance card.json holdout.csv")]
    Performance(PerformanceCommand),
    /// Measure how far new rows have drifted from the fitted ones, or from an old table
    #[command(
        after_help = "Examples:\n  oddsfit stability model.json this-year.csv --by signed_on\n  oddsfit stability model.json last-year.csv this-year.csv"
    )]
    Stability {
        #[command(flatten)]
        inputs: ModelAndData,
        /// A later table, to compare with the first instead of the first with the model's baseline
        new: Option<PathBuf>,
        #[command(flatten)]
        periods: PeriodOption,
    },
    /// Print the rows that a model is least sure of, which are the best to label next
    #[command(
        after_help = "Example:\n  oddsfit next-to-label model.json unlabelled.csv --count 20"
    )]
    NextToLabel {
        #[command(flatten)]
        inputs: ModelAndData,
        /// The number of rows
        #[arg(long, default_value_t = 10)]
        count: usize,
    },
    /// Print a saved model's table again, without the data
    #[command(after_help = "Example:\n  oddsfit summary model.json")]
    Summary {
        /// A saved model
        model: PathBuf,
        /// For a model from learn, lines or a table from which to name the features in --csv
        #[arg(requires = "csv")]
        data: Option<PathBuf>,
        #[command(flatten)]
        format: TableFormat,
        #[command(flatten)]
        reading: Reading,
    },
    /// Print each row's probability and label as CSV
    #[command(
        after_help = "Examples:\n  oddsfit predict model.json new.csv --keep id --interval -o scores.csv\n  oddsfit predict model.json new.csv --explain"
    )]
    Predict {
        #[command(flatten)]
        inputs: ModelAndData,
        /// Add confidence intervals for the probabilities
        #[arg(long)]
        interval: bool,
        #[command(flatten)]
        explanation: ExplainOptions,
        #[command(flatten)]
        levels: UnseenOption,
        /// Copy these columns into the result, separated by commas
        #[arg(long, value_name = "COLUMNS")]
        keep: Vec<List>,
        /// Write to this file instead of standard output
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Measure discrimination, calibration and thresholds, of a model or of stored probabilities
    #[command(
        after_help = "Examples:\n  oddsfit evaluate model.json test.csv --thresholds 0.1,0.5\n  oddsfit evaluate scores.csv \"outcome ~ probability\""
    )]
    Evaluate {
        /// A saved model, or a table with stored probabilities
        #[arg(value_name = "MODEL|DATA")]
        first: PathBuf,
        /// A table with the model's columns and its outcome, or such as "outcome ~ probability"
        #[arg(value_name = "DATA|FORMULA")]
        second: PathBuf,
        #[command(flatten)]
        measures: MeasureOptions,
        #[command(flatten)]
        levels: UnseenOption,
        #[command(flatten)]
        outcome: OutcomeOptions,
        #[command(flatten)]
        format: Format,
        #[command(flatten)]
        reading: Reading,
    },
    /// Give a binary model a threshold, from costs or from a wanted recall or precision
    #[command(
        after_help = "Example:\n  oddsfit threshold model.json held-out.csv --recall 0.9 -o model.json"
    )]
    Threshold {
        /// A saved model
        model: PathBuf,
        /// The rows on which to reach a recall or a precision
        data: Option<PathBuf>,
        /// Save the model with its threshold to this file
        #[arg(short, long, value_name = "FILE", required = true)]
        output: Option<PathBuf>,
        #[command(flatten)]
        format: Format,
        #[command(flatten)]
        rule: Rule,
        #[command(flatten)]
        reading: Reading,
    },
    /// Turn any classifier's scores into calibrated probabilities
    #[command(
        after_help = "Examples:\n  oddsfit recalibrate held-out.csv \"spam ~ margin\" -o platt.json\n  oddsfit recalibrate logits.csv \"animal ~ cat + dog + fox\" -o temperature.json"
    )]
    Recalibrate {
        /// A table of outcomes and scores, for rows that the classifier has not seen
        data: PathBuf,
        /// Such as "outcome ~ score", or with a score for each class
        formula: String,
        /// The kind of scaling [default: platt for one score, else temperature]
        #[arg(long, value_parser = ["platt", "temperature"])]
        method: Option<String>,
        /// Save the result, which predict and evaluate take, to this file
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
        #[command(flatten)]
        outcome: OutcomeOptions,
        #[command(flatten)]
        format: Format,
        #[command(flatten)]
        reading: Reading,
    },
    /// Write a model's report as one HTML file, or its plots as SVG
    #[command(
        after_help = "Example:\n  oddsfit report model.json test.csv -o report.html --plots figures"
    )]
    Report {
        /// A saved model
        model: PathBuf,
        /// The fitted rows or new ones, for the curves, the measures and any drift
        data: Option<PathBuf>,
        /// Write to this file instead of standard output
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
        /// Write each plot to this folder
        #[arg(long, value_name = "FOLDER")]
        plots: Option<PathBuf>,
        #[command(flatten)]
        periods: PeriodOption,
        #[command(flatten)]
        reading: Reading,
    },
    /// Write a model as SQL or ONNX that takes the raw columns
    #[command(
        after_help = "Examples:\n  oddsfit export model.json --to sql --dialect duckdb --table loans --keep id\n  oddsfit export model.json --to onnx -o model.onnx"
    )]
    Export {
        /// A saved model
        model: PathBuf,
        /// The format
        #[arg(long, value_parser = ["sql", "onnx"])]
        to: String,
        #[command(flatten)]
        query: SqlOptions,
        #[command(flatten)]
        explanation: ExplainOptions,
        #[command(flatten)]
        levels: UnseenOption,
        /// Write to this file instead of standard output
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Write a paper's table of crude and adjusted odds ratios, or its forest plot
    #[command(
        after_help = "Examples:\n  oddsfit table model.json study.sav -o table2.docx -o forest.svg\n  oddsfit table small.json large.json study.sav --names \"Model A,Model B\" --to latex"
    )]
    Table(Box<TableCommand>),
    /// Print adjusted risks at chosen values and within subgroups, with their differences and ratios
    #[command(
        after_help = "Examples:\n  oddsfit margins model.json study.csv --at age=20:70:5 --by sex --plot risks.svg\n  oddsfit margins model.json study.csv --at race --pairwise"
    )]
    Margins(Box<MarginsCommand>),
    /// Print the dose at which a response is reached, such as the ED50, with Fieller's interval
    #[command(
        after_help = "Example:\n  oddsfit effective-dose model.json assay.csv dose --risks 0.5,0.9 --by sex"
    )]
    EffectiveDose(Box<DoseCommand>),
    /// Print marginal effects, risk differences and risk ratios, or a choice model's shares and elasticities
    #[command(after_help = "Example:\n  oddsfit effects model.json study.csv")]
    Effects {
        #[command(flatten)]
        inputs: ModelAndData,
    },
    /// Print variance inflation and the most influential rows of the fitted table
    #[command(
        after_help = "Example:\n  oddsfit diagnostics model.json study.csv --rows > residuals.csv"
    )]
    Diagnostics {
        #[command(flatten)]
        inputs: ModelAndData,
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
    /// Print each group's own effects in a model with random effects
    #[command(after_help = "Example:\n  oddsfit group-effects model.json")]
    GroupEffects {
        /// A saved model
        model: PathBuf,
        #[command(flatten)]
        format: Format,
    },
    /// Test two nested models by their likelihood ratio or, in a table's rows, any two by their AUC
    #[command(
        after_help = "Examples:\n  oddsfit compare small.json large.json\n  oddsfit compare old.json new.json held-out.csv"
    )]
    Compare {
        /// A saved model
        model: PathBuf,
        /// Another, which without a table must contain it or be contained in it
        other: PathBuf,
        /// Rows with outcomes, for DeLong's paired test
        data: Option<PathBuf>,
        #[command(flatten)]
        format: Format,
        #[command(flatten)]
        reading: Reading,
    },
    /// Print a Bayesian fit's draws of the coefficients, as CSV
    #[command(after_help = "Example:\n  oddsfit draws model.json > draws.csv")]
    Draws {
        /// A saved model
        model: PathBuf,
    },
    /// Compare Bayesian fits by leave-one-out cross-validation (PSIS-LOO)
    #[command(after_help = "Example:\n  oddsfit loo small.json large.json train.csv")]
    Loo {
        /// One saved model or several
        #[arg(required = true)]
        models: Vec<PathBuf>,
        /// The table that they were fitted to
        data: PathBuf,
        #[command(flatten)]
        format: Format,
        #[command(flatten)]
        reading: Reading,
    },
    /// Print completions for a shell
    #[command(after_help = "Example:\n  source <(oddsfit completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

impl Command {
    /// The limit on threads, for a command that reads a table.
    pub fn threads(&self) -> Option<usize> {
        let reading = match self {
            Self::Fit { reading, .. }
            | Self::Summary { reading, .. }
            | Self::Evaluate { reading, .. }
            | Self::Threshold { reading, .. }
            | Self::Recalibrate { reading, .. }
            | Self::Compare { reading, .. }
            | Self::Loo { reading, .. }
            | Self::Report { reading, .. } => reading,
            Self::Table(command) => &command.reading,
            Self::Margins(command) => &command.inputs.reading,
            Self::EffectiveDose(command) => &command.inputs.reading,
            Self::Stability { inputs, .. }
            | Self::NextToLabel { inputs, .. }
            | Self::Predict { inputs, .. }
            | Self::Effects { inputs }
            | Self::Diagnostics { inputs, .. } => &inputs.reading,
            Self::Learn(command) => &command.reading,
            Self::Scorecard(command) => &command.reading,
            Self::Performance(command) => &command.inputs.reading,
            _ => return None,
        };
        reading.threads.map(usize::from)
    }
}

#[derive(Args, Clone, Copy)]
pub(crate) struct Format {
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args, Clone, Copy)]
pub(crate) struct TableFormat {
    #[command(flatten)]
    pub plain: Format,
    /// Print the coefficients as CSV
    #[arg(long, conflicts_with_all = ["json", "markdown"])]
    pub csv: bool,
    /// Print the coefficients as Markdown
    #[arg(long, conflicts_with = "json")]
    pub markdown: bool,
}

impl From<Format> for TableFormat {
    fn from(plain: Format) -> Self {
        Self { plain, csv: false, markdown: false }
    }
}

/// A saved model and a table to apply it to.
#[derive(Args)]
pub(crate) struct ModelAndData {
    /// A saved model
    pub model: PathBuf,
    /// A table with the model's columns, or - for standard input
    pub data: PathBuf,
    #[command(flatten)]
    pub format: Format,
    #[command(flatten)]
    pub reading: Reading,
}
