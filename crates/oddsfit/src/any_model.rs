//! A model of any kind, as a file holds it.

use std::path::Path;

use oddsfit_data::{Notices, Table, Unseen, expand_home};
use oddsfit_kernels::Runtime;
use serde::Serialize;

use crate::drift::{Monitor, Monitored};
use crate::error::{Error, Result, refuse};
use crate::evaluate::Judge;
use crate::explainer::{Explained, Explainer};
use crate::export::{Export, export_fit};
use crate::online::Online;
use crate::output::atomic::write_atomically;
use crate::predict::explanation::{DEFAULT_REASONS, Reference, check_reasons};
use crate::predict::fit::Fit;
use crate::predict::model_file::{file_text, kind_of, parsed, wrong_kind};
use crate::predict::predictions::Predictions;
use crate::predict::{Model, predict_from_file};
use crate::recalibration::Recalibration;
use crate::report::html::drift::add_drift;
use crate::report::html::{Report, fit_report, measurable};
use crate::results::baseline::Baseline;
use crate::results::evaluation::Rows;
use crate::scorecard::Scorecard;
use crate::source::ToSource;

/// A model of any kind, as loaded from a model file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Saved {
    /// A fitted formula.
    Fit(Box<Fit>),
    /// A map from another classifier's scores.
    Recalibration(Recalibration),
    /// A model of hashed features, which can go on learning.
    Online(Box<Online>),
    /// A scorecard.
    Scorecard(Box<Scorecard>),
}

/// A model that prints as its own fields, with the baseline that only its file has.
#[derive(Serialize)]
struct WithBaseline<'a, T> {
    #[serde(flatten)]
    model: &'a T,
    #[serde(skip_serializing_if = "Option::is_none")]
    baseline: Option<&'a Baseline>,
}

impl<'a, T: Monitored> WithBaseline<'a, T> {
    fn of(model: &'a T) -> Self {
        Self { model, baseline: model.baseline() }
    }
}

/// It never holds its rows, so it has no baseline of them.
impl Monitored for Online {}

impl Saved {
    /// The model in the bytes of a model file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let text = String::from_utf8_lossy(bytes);
        let text = text.trim_start_matches('\u{feff}');
        Ok(match kind_of(text)?.as_str() {
            "fit" => Self::Fit(parsed(text, Fit::is_consistent)?.into()),
            "recalibration" => Self::Recalibration(parsed(text, Recalibration::is_consistent)?),
            "online" => Self::Online(parsed(text, Online::is_consistent)?.into()),
            "scorecard" => Self::Scorecard(parsed(text, Scorecard::is_consistent)?.into()),
            other => return Err(wrong_kind(other, "a model")),
        })
    }

    /// The bytes of its model file.
    pub fn to_bytes(&self) -> Vec<u8> {
        match self {
            Self::Fit(fit) => file_text(self.kind(), fit),
            Self::Recalibration(recalibration) => {
                file_text(self.kind(), &WithBaseline::of(recalibration))
            }
            Self::Online(online) => file_text(self.kind(), online),
            Self::Scorecard(card) => file_text(self.kind(), &WithBaseline::of(&**card)),
        }
        .into_bytes()
    }

    /// Reads a model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = std::fs::read(expand_home(path)).map_err(|source| Error::io(path, source))?;
        Self::from_bytes(&bytes)
            .map_err(|error| Error::ModelFile(message!("{}: ", path.display()) + error.message()))
    }

    /// Writes the model file. An existing file is replaced whole, or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        write_atomically(path.as_ref(), &mut |file| file.write_all(&self.to_bytes()))
    }

    /// The model, for the methods that every kind has.
    pub fn model(&self) -> &dyn Model {
        self.monitored()
    }

    /// The model, for a [`Monitor`].
    pub fn monitored(&self) -> &dyn Monitored {
        match self {
            Self::Fit(fit) => &**fit,
            Self::Recalibration(recalibration) => recalibration,
            Self::Online(online) => &**online,
            Self::Scorecard(card) => &**card,
        }
    }

    /// The probabilities for each row of a file, which needs no outcome. All rows are held in memory.
    pub fn predict_from_file(&self, file: impl ToSource) -> Result<Predictions> {
        predict_from_file(self.model(), &file.to_source())
    }

    /// The same model, with another treatment of levels that it never saw. Only fits and scorecards know levels.
    pub fn with_unseen(self, unseen: Unseen) -> Self {
        match self {
            Self::Fit(fit) => Self::Fit(fit.with_unseen(unseen).into()),
            Self::Scorecard(card) => Self::Scorecard(card.with_unseen(unseen).into()),
            other => other,
        }
    }

    /// Its warnings.
    pub fn warnings(&self) -> Notices {
        match self {
            Self::Fit(fit) => fit.summary.warnings.clone(),
            Self::Recalibration(_) => Notices::default(),
            Self::Online(online) => online.standing().warnings,
            Self::Scorecard(card) => card.warnings.clone(),
        }
    }

    /// The fitted formula, or an error that says what it is instead.
    pub fn fit(&self) -> Result<&Fit> {
        match self {
            Self::Fit(fit) => Ok(fit),
            _ => Err(self.not_from("fit")),
        }
    }

    /// The online model, or an error that says what it is instead.
    pub fn online(self) -> Result<Online> {
        if let Self::Online(online) = self { Ok(*online) } else { Err(self.not_from("learn")) }
    }

    /// The scorecard, or an error that says what it is instead.
    pub fn scorecard(&self) -> Result<&Scorecard> {
        if let Self::Scorecard(card) = self { Ok(card) } else { Err(self.not_from("scorecard")) }
    }

    /// A fit's coefficients, a scorecard's points or an online model's weights, as CSV.
    pub fn to_csv(&self) -> Result<String> {
        if let Self::Online(online) = self {
            return Ok(online.to_csv());
        }
        self.scorecard().map(Scorecard::to_csv).or_else(|_| Ok(self.fit()?.summary().to_csv()))
    }

    /// The model in a form that can be written as SQL or ONNX.
    pub fn export(&self) -> Result<Export> {
        self.scorecard().map_or_else(|_| export_fit(self.fit()?), Scorecard::export)
    }

    /// The model that predicts and exports with an explanation: a fit's parts of the linear predictor,
    /// or a scorecard's points by variable. A fit gives three `reasons` unless told otherwise.
    pub fn explainer(&self, reasons: Option<usize>) -> Result<Explainer<'_>> {
        if let Self::Scorecard(card) = self {
            refuse(
                reasons.is_some(),
                "a scorecard has the number of reasons that it was made with; drop `--reasons` here",
            )?;
            return Ok(Explainer(Explained::Scorecard(card)));
        }
        let fit = self.fit().map_err(|_| Error::Usage(message!("only a fit or a scorecard has terms to explain, and the kind of this model is `{}`", self.kind())))?;
        let reasons = reasons.unwrap_or(DEFAULT_REASONS);
        check_reasons(reasons)?;
        Reference::of(fit)?;
        Ok(Explainer(Explained::Fit(fit, reasons)))
    }

    /// The report of a model of any kind that has one.
    pub fn report(&self, table: Option<&Table>, runtime: &Runtime) -> Result<Report> {
        self.report_with(table, &Monitor::default(), runtime)
    }

    /// The same, with the drift of `table` as a `monitor` finds it.
    pub fn report_with(
        &self,
        table: Option<&Table>,
        monitor: &Monitor,
        runtime: &Runtime,
    ) -> Result<Report> {
        refuse(
            table.is_none() && monitor.by.is_some(),
            "`--by` names a column of new rows; give those too",
        )?;
        let Self::Scorecard(card) = self else {
            return fit_report(self.fit()?, table, monitor, runtime);
        };
        let measured = measurable(&**card, table)?;
        let mut report = card.report(measured, runtime)?;
        if let Some(table) = table {
            let evaluation = measured
                .map(|table| Judge::default().model(&**card, table, runtime))
                .transpose()?;
            let is_fitted = evaluation.is_some_and(|own| own.rows == Rows::Training);
            add_drift(&mut report, &**card, (table, is_fitted), monitor, runtime)?;
        }
        Ok(report)
    }

    fn not_from(&self, command: &str) -> Error {
        Error::Usage(message!(
            "this needs a model from `{command}`, and the kind of this one is `{}`",
            self.kind()
        ))
    }

    /// Its kind, as its file names it.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Fit(_) => "fit",
            Self::Recalibration(_) => "recalibration",
            Self::Online(_) => "online",
            Self::Scorecard(_) => "scorecard",
        }
    }
}

/// What `summary --json` prints.
impl Serialize for Saved {
    fn serialize<S: serde::Serializer>(
        &self,
        serializer: S,
    ) -> std::result::Result<S::Ok, S::Error> {
        match self {
            Self::Fit(fit) => fit.summary().serialize(serializer),
            Self::Recalibration(recalibration) => recalibration.serialize(serializer),
            Self::Online(online) => online.standing().serialize(serializer),
            Self::Scorecard(card) => card.serialize(serializer),
        }
    }
}

impl std::fmt::Display for Saved {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Fit(fit) => fit.fmt(out),
            Self::Recalibration(recalibration) => recalibration.fmt(out),
            Self::Online(online) => online.fmt(out),
            Self::Scorecard(card) => card.fmt(out),
        }
    }
}
