//! A fitted model, and its file.

use std::path::Path;

use oddsfit_data::Encoding;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::options::Family;
use crate::predictor::Predictor;
use crate::spec::Spec;
use crate::summary::{Summary, Term};

const FORMAT: &str = "oddsfit-model";
const VERSION: u64 = 1;

/// A fitted model. It prints as its table, and holds no training rows.
#[derive(Clone, Serialize, Deserialize)]
pub struct Fit {
    pub(crate) spec: Spec,
    pub(crate) encoding: Encoding,
    /// One, or one for each label where those were fitted apart.
    pub(crate) predictors: Vec<Predictor>,
    pub(crate) summary: Summary,
}

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u64,
}

impl Fit {
    /// Everything that the fit reports.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// The coefficient called `name`, or `class/name` in a model with several classes.
    pub fn term(&self, name: &str) -> Option<&Term> {
        self.summary.terms.iter().find(|term| term.full_name() == name)
    }

    /// A coefficient's odds ratio, if it has one.
    pub fn odds_ratio(&self, name: &str) -> Option<f64> {
        self.term(name)?.odds_ratio
    }

    /// The specification that it was fitted from.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// Whether it was fitted to a libsvm file, and so predicts from one.
    pub fn takes_libsvm(&self) -> bool {
        self.encoding.takes_features()
    }

    /// The text of its model file.
    pub fn to_json(&self) -> String {
        #[derive(Serialize)]
        struct File<'a> {
            #[serde(flatten)]
            header: Header,
            #[serde(flatten)]
            fit: &'a Fit,
        }
        serde_json::to_string(&File {
            header: Header { format: FORMAT.into(), version: VERSION },
            fit: self,
        })
        .expect("every key is text")
            + "\n"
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
        let damaged = |cause: &dyn std::fmt::Display| {
            Error::ModelFile(format!(
                "this is not a whole oddsfit model file ({cause}); copy it again, or refit and save it with `--output`"
            ))
        };
        let parse_fault = |error: serde_json::Error| {
            if error.is_eof() { damaged(&"it is truncated") } else { damaged(&error) }
        };
        let text = text.trim_start_matches('\u{feff}');
        let header: Header = serde_json::from_str(text).map_err(parse_fault)?;
        if header.format != FORMAT {
            return Err(damaged(&format!("its format is `{}`", header.format)));
        }
        if header.version > VERSION {
            return Err(Error::ModelFile(format!(
                "this model has format version {}, but this oddsfit reads up to version {VERSION}; upgrade oddsfit",
                header.version
            )));
        }
        let fit: Self = serde_json::from_str(text).map_err(parse_fault)?;
        fit.encoding.check().map_err(|error| damaged(&error))?;
        if fit.is_consistent() { Ok(fit) } else { Err(damaged(&"its parts do not agree")) }
    }

    fn is_consistent(&self) -> bool {
        let (summary, classes) = (&self.summary, self.summary.classes.len());
        let (predictors, scores, cuts) = match summary.family {
            _ if classes < 2
                || summary.family != self.spec.chosen_family()
                || self.spec.check().is_err() =>
            {
                return false;
            }
            Family::Binary | Family::Conditional if classes > 2 => return false,
            Family::Binary | Family::Conditional => (1, 1, 0),
            Family::Ordinal => (1, 1, classes - 1),
            Family::Multinomial
                if summary
                    .baseline
                    .as_ref()
                    .is_some_and(|baseline| !summary.classes.contains(baseline)) =>
            {
                return false;
            }
            Family::Multinomial => (1, classes - usize::from(summary.baseline.is_some()), 0),
            Family::OneVsRest | Family::Multilabel if self.spec.is_shrunk() => (1, classes, 0),
            Family::OneVsRest | Family::Multilabel => (classes, 1, 0),
        };
        let coefficients = self.encoding.coefficients().len();
        self.predictors.len() == predictors
            && self.predictors.iter().all(|predictor| predictor.fits(coefficients, scores, cuts))
    }

    /// Writes the model file. An existing file is replaced whole, or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        write_atomically(path.as_ref(), &mut |file| file.write_all(self.to_json().as_bytes()))
    }

    /// Reads a model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes =
            std::fs::read(path).map_err(|source| Error::Io { path: path.into(), source })?;
        Self::from_json(&String::from_utf8_lossy(&bytes))
            .map_err(|error| Error::ModelFile(format!("{}: {error}", path.display())))
    }
}

/// Writes beside `path` and then renames, so that a failure or a kill leaves any old file whole.
pub fn write_atomically(
    path: &Path,
    write: &mut dyn FnMut(&mut dyn std::io::Write) -> std::io::Result<()>,
) -> Result<()> {
    let mut attempt = || {
        let existing = std::fs::metadata(path).ok();
        if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
            // A device or a pipe must be written to, not replaced.
            return write(&mut std::fs::File::create(path)?);
        }
        let target = std::fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let mut file = tempfile::Builder::new()
            .make_in(target.parent().unwrap_or(&target), |name| std::fs::File::create_new(name))?;
        existing
            .map(|metadata| file.as_file().set_permissions(metadata.permissions()))
            .transpose()?;
        write(&mut file)?;
        file.as_file().sync_all()?;
        file.persist(&target).map(drop).map_err(std::io::Error::from)
    };
    attempt().map_err(|source| Error::io(path, source))
}
