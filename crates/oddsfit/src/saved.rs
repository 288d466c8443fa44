//! The model file, which holds one model of any kind.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::files::write_atomically;
use crate::model::{Fit, Model};
use crate::online::Online;
use crate::recalibration::Recalibration;
use crate::scorecard::Scorecard;

const FORMAT: &str = "oddsfit-model";
const VERSION: u64 = 2;

/// Whatever a model file held.
#[derive(Clone)]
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

#[derive(Deserialize)]
struct Header {
    format: String,
    version: u64,
    /// Version 1 has only fits, and does not say so.
    kind: Option<String>,
}

pub(crate) fn file_text(kind: &str, model: &impl Serialize) -> String {
    #[derive(Serialize)]
    struct File<'a, T> {
        format: &'a str,
        version: u64,
        kind: &'a str,
        #[serde(flatten)]
        model: &'a T,
    }
    serde_json::to_string(&File { format: FORMAT, version: VERSION, kind, model })
        .expect("every key is text")
        + "\n"
}

fn damaged(cause: &dyn std::fmt::Display) -> Error {
    Error::ModelFile(format!(
        "this is not a whole oddsfit model file ({cause}); copy it again, or refit and save it with `--output`"
    ))
}

fn wrong_kind(kind: &str, wanted: &str) -> Error {
    Error::ModelFile(format!(
        "this file's kind is `{kind}`, and {wanted} is needed; give another file, or upgrade oddsfit if that kind is new"
    ))
}

/// What a file of a known format and version holds.
fn kind_of(text: &str) -> Result<String> {
    let Header { format, version, kind } = parsed(text, |_| true)?;
    match version {
        _ if format != FORMAT => Err(damaged(&format!("its format is `{format}`"))),
        ..=VERSION => Ok(kind.unwrap_or("fit".into())),
        _ => Err(Error::ModelFile(format!(
            "this model has format version {version}, but this oddsfit reads up to version {VERSION}; upgrade oddsfit"
        ))),
    }
}

/// The contents of a file that must be of one `kind`.
pub(crate) fn parsed_as<T: DeserializeOwned>(
    kind: &str,
    text: &str,
    is_consistent: impl Fn(&T) -> bool,
) -> Result<T> {
    let found = kind_of(text)?;
    if found == kind {
        parsed(text, is_consistent)
    } else {
        Err(wrong_kind(&found, &format!("a `{kind}`")))
    }
}

fn parsed<T: DeserializeOwned>(text: &str, is_consistent: impl Fn(&T) -> bool) -> Result<T> {
    let found = serde_json::from_str(text).map_err(|error| {
        if error.is_eof() { damaged(&"it is truncated") } else { damaged(&error) }
    })?;
    if is_consistent(&found) { Ok(found) } else { Err(damaged(&"its parts do not agree")) }
}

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
            Self::Fit(fit) => fit.to_json(),
            Self::Recalibration(recalibration) => file_text(self.kind(), recalibration),
            Self::Online(online) => file_text(self.kind(), online),
            Self::Scorecard(card) => file_text(self.kind(), card),
        }
        .into_bytes()
    }

    /// Reads a model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = std::fs::read(path).map_err(|source| Error::io(path, source))?;
        Self::from_bytes(&bytes)
            .map_err(|error| Error::ModelFile(format!("{}: {error}", path.display())))
    }

    /// Writes the model file. An existing file is replaced whole, or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        write_atomically(path.as_ref(), &mut |file| file.write_all(&self.to_bytes()))
    }

    /// What it can do whatever its kind.
    pub fn model(&self) -> &dyn Model {
        match self {
            Self::Fit(fit) => &**fit,
            Self::Recalibration(recalibration) => recalibration,
            Self::Online(online) => &**online,
            Self::Scorecard(card) => &**card,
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

    /// A fit's coefficients or a scorecard's points, as CSV.
    pub fn to_csv(&self) -> Result<String> {
        self.scorecard().map(Scorecard::to_csv).or_else(|_| Ok(self.fit()?.summary().to_csv()))
    }

    fn not_from(&self, command: &str) -> Error {
        Error::Usage(format!(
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

impl Fit {
    /// The text of its model file.
    pub fn to_json(&self) -> String {
        file_text("fit", self)
    }

    /// The model in the text of a model file.
    ///
    /// ```
    /// # use oddsfit::{Fit, Spec, Table};
    /// let table = Table::new().numbers("y", vec![0.0, 1.0, 0.0, 1.0]).numbers("x", vec![1.0, 2.0, 3.0, 4.0]);
    /// let fit = Spec::new("y ~ x").fit(&table)?;
    /// let loaded = Fit::from_json(&fit.to_json())?;
    /// assert_eq!(loaded.predict(&table)?.probabilities, fit.predict(&table)?.probabilities);
    /// # Ok::<(), oddsfit::Error>(())
    /// ```
    pub fn from_json(text: &str) -> Result<Self> {
        Saved::from_bytes(text.as_bytes())?.fit().cloned()
    }

    /// Writes the model file. An existing file is replaced whole, or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        write_atomically(path.as_ref(), &mut |file| file.write_all(self.to_json().as_bytes()))
    }

    /// Reads a model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Saved::load(path)?.fit().cloned()
    }
}
