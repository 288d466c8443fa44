//! Logistic regression that reaches the true optimum without tuning, or says why there is none.
//!
//! ```
//! # std::env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../..")).unwrap();
//! let spec = oddsfit::Spec::new("Status ~ Seniority + Job").positive("bad");
//! let fit = spec.fit_file("examples/data/credit.csv")?;
//! println!("{fit}"); // odds ratios, intervals and any warnings
//! let predictions = fit.predict_from_file("examples/data/credit.csv")?;
//! println!("P(bad) of the first row: {:.3}", predictions.probabilities[0][0]);
//! # assert_eq!((predictions.rows(), &*predictions.classes[0]), (4454, "bad"));
//! # Ok::<(), oddsfit::Error>(())
//! ```
//!
//! A [`Spec`] is a formula with options. Fitted to a file or a [`Table`], it gives a [`Fit`], which
//! prints as an odds-ratio table, predicts, and saves. A table holds columns that are in memory:
//!
//! ```
//! use oddsfit::{Spec, Table};
//!
//! let dose = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0];
//! let table = Table::new()
//!     .numbers("dose", &dose[..])
//!     .labels("cured", ["no", "no", "yes", "no", "yes", "no", "yes", "yes"]);
//! let fit = Spec::new("cured ~ dose").fit(&table)?;
//! println!("{fit}");
//!
//! // The data are symmetric about a dose of 4.5.
//! let halfway = fit.predict(&Table::new().numbers("dose", vec![4.5]))?;
//! assert!((halfway.probabilities[0][0] - 0.5).abs() < 1e-12);
//! # Ok::<(), oddsfit::Error>(())
//! ```
//!
//! | To | Start from |
//! |---|---|
//! | Fit a dense or sparse matrix, with no formula | [`arrays`] |
//! | Measure discrimination and calibration | [`Judge`] |
//! | Get marginal effects, contrasts or a report | [`Fit::effects`], [`Fit::contrasts`], [`Fit::report`] |
//! | Write a paper's table, or get adjusted risks | [`TableSpec`], [`MarginSpec`] |
//! | Say why a row has its prediction | [`Fit::explain`], [`Saved::explainer`] |
//! | Check later rows for drift | [`Monitor`] |
//! | Load a model file of any kind | [`Saved`] |
//! | Write a model as SQL or ONNX | [`Export`] |
//! | Make a scorecard | [`CardSpec`] |
//! | Learn from a stream | [`Online`] |
//! | Calibrate another classifier's scores | [`Recalibration`] |
//! | Fit rows that are spread over machines | [`Workers`] |
//! | Estimate a simulator's probability of failure | [`FailureStudy`] |
//!
//! Where a method takes a [`Runtime`], `&Runtime::default()` uses every core.

#![warn(missing_debug_implementations, unnameable_types)]

#[macro_use]
extern crate oddsfit_data;

mod analysis;
mod any_model;
mod api;
pub mod arrays;
mod builders;
mod distributed;
mod drift;
mod error;
mod evaluate;
mod explainer;
mod export;
mod family;
mod fit;
#[doc(hidden)]
pub mod front;
mod online;
mod output;
mod predict;
mod prepare;
mod recalibration;
mod reliability;
mod report;
mod results;
mod scorecard;
mod source;
mod spec;

pub use analysis::choice_shares::{Elasticity, Shares};
pub use analysis::contrasts::{Contrast, Contrasts, Ratio};
pub use analysis::effective_doses::{DoseSpec, EffectiveDose, EffectiveDoses};
pub use analysis::estimates::Estimates;
pub use analysis::influence::{Diagnostics, Inflation};
pub use analysis::marginal_effects::{Effect, Effects};
pub use analysis::margins::grid::{Setting, Settings};
pub use analysis::margins::options::{Adjustment, MarginSpec};
pub use analysis::margins::{AdjustedRisk, Margins, Pair, RiskComparison, SubgroupOddsRatio};
pub use analysis::posterior::Draws;
pub use any_model::Saved;
pub use distributed::driver::Workers;
pub use distributed::partition::Partition;
pub use distributed::protocol::merge_replies;
pub use drift::population::Population;
pub use drift::{Monitor, Monitored};
pub use error::{Error, Result};
pub use evaluate::Judge;
pub use evaluate::binary::auc;
pub use explainer::Explainer;
pub use export::Export;
pub use export::sql::{Dialect, Query};
pub use family::Family;
pub use oddsfit_core::ftrl::{Rates, Slot};
pub use oddsfit_core::metrics::{Confusion, CurvePoint, Decile, Discrimination, Group};
pub use oddsfit_core::{
    Convergence, Correlation, Error as FitError, Link, Mixing, Prior, Simulation, Solver, Status,
};
pub use oddsfit_data::{
    Code, Column, Contents, DateOrder, DateStyle, Decimal, Error as TableError, Kind, Labels,
    LevelOrder, Meaning, Message, Needs, Notice, Notices, Parts, Place, Portion, Quotes,
    ReadOptions, Request, Schema, SimilarLabels, Source, Table, Unseen, read_libsvm,
};
#[cfg(feature = "arrow")]
pub use oddsfit_data::{arrow_column, read_arrow, read_arrow_with};
#[doc(hidden)]
pub use oddsfit_data::{message, split_list};
pub use oddsfit_kernels::{Interrupted, NoRoom, Progress, Runtime, Watcher};
pub use online::Online;
pub use online::options::Learn;
pub use online::standing::Standing;
#[doc(hidden)]
pub use output::atomic::{check_output, discard_unfinished, write_atomically};
pub use predict::Model;
pub use predict::fit::Fit;
pub use predict::predictions::Predictions;
#[doc(hidden)]
pub use predict::target::Target;
pub use recalibration::{Recalibration, Scaling};
pub use reliability::FailureStudy;
pub use reliability::estimate::{FailureEstimate, FailureStatus};
pub use reliability::input::Input;
pub use report::html::Report;
pub use report::paper::{
    Counts, PaperTable, TableCell, TableFormat, TableRow, TableSpec, TableVariable,
};
pub use report::plot::svg::Plot;
pub use results::baseline::Baseline;
pub use results::evaluation::{
    AucComparison, BinaryMeasures, ClassMeasures, Evaluation, HosmerLemeshow, Rows,
    SeveralMeasures, WithinSets,
};
pub use results::inference::{Inferred, Interval, TermTests, Test};
pub use results::pooling::{Comparison, ImputedColumn, Pooling};
pub use results::posterior::{Loo, LooModel, Sampled, Sampler, TermPosterior};
pub use results::random::{
    AbsorbedFactor, GroupEffect, GroupEffects, Integration, VarianceComponent,
};
pub use results::smooths::SmoothTerm;
pub use results::stability::{Backtest, NewLevels, Shift, Stability};
pub use results::summary::{
    CrossValidation, Dropped, ExactTest, PseudoR2, Separation, Summary, Term,
};
pub use results::survey::{Subset, SurveyDesign};
pub use results::validation::{Validated, ValidatedPeriod, Validation};
pub use scorecard::Scorecard;
pub use scorecard::evidence::Binning;
pub use scorecard::options::{CardSpec, Direction};
pub use scorecard::performance::{Band, Cutoff, Performance};
pub use scorecard::variable::{Bin, BinContents, Characteristic};
pub use source::ToSource;
pub use spec::Spec;
pub use spec::grouping::Grouping;
pub use spec::threshold_rule::Rule;
pub use spec::values::{
    Ci, Correction, Covariance, CvRule, Memory, Method, OnMissing, Penalty, SingleUnit, Study,
    Unit, Validate,
};
