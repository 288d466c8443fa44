//! Warnings, which are returned with a result and never printed.

use std::fmt;
use std::ops::{Deref, DerefMut};

use serde::{Deserialize, Serialize};

use super::Message;

/// What a [`Notice`] is about. Programs can rely on this, though not on its words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Code {
    /// No finite maximum-likelihood estimate exists.
    Separation,
    /// A solver stopped short of the optimum.
    NotConverged,
    /// Terms were left out, as they add nothing.
    Aliased,
    /// The data do not determine a number, so it is withheld.
    NotEstimable,
    /// Wald's test or interval is unreliable here.
    Wald,
    /// There are few clusters.
    FewClusters,
    /// More imputations would steady the errors.
    FewImputations,
    /// A smooth uses nearly all the freedom that its knots allow.
    FewKnots,
    /// The sample is too small to develop a prediction model with so many terms.
    SmallSample,
    /// Counts vary more than the model allows.
    Overdispersion,
    /// A test that was asked for could not be made.
    TestSkipped,
    /// Rows lack a value.
    MissingValues,
    /// A number looks like a code for a missing value, or such a code matches nothing.
    MissingCode,
    /// A condition may not choose the rows that were meant, or rows do not meet it.
    Subset,
    /// A level was not in the fitted rows.
    UnseenLevel,
    /// A class, a level or a bin has few rows or none.
    FewRows,
    /// A column is in percent.
    Percent,
    /// A term looks like an identifier.
    Identifier,
    /// The modelled label was guessed, or looks like the wrong one.
    Positive,
    /// Frequency weights are not whole numbers.
    Weights,
    /// Probabilities are exactly 0 or 1.
    Certainty,
    /// An online model's settings do not suit its stream.
    Learning,
    /// An approximation that a model with groups rests on may be poor.
    Approximation,
    /// A nest's dissimilarity is outside (0, 1].
    Dissimilarity,
    /// A notice from a model file that has no codes, or a code that this version does not know.
    #[serde(other)]
    Other,
}

/// A warning. It displays as its text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Notice {
    /// What it is about.
    pub code: Code,
    /// What it says.
    pub message: Message,
}

impl Code {
    /// A notice of this kind.
    pub fn says(self, message: impl Into<Message>) -> Notice {
        Notice { code: self, message: message.into() }
    }
}

impl Deref for Notice {
    type Target = str;

    fn deref(&self) -> &str {
        &self.message
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.message.fmt(out)
    }
}

/// A result's warnings. In JSON they are the lists `warnings` and `warning_codes`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "NoticeLists", into = "NoticeLists")]
pub struct Notices(Vec<Notice>);

/// The form that notices take in JSON.
#[derive(Serialize, Deserialize)]
struct NoticeLists {
    warnings: Vec<String>,
    #[serde(default)]
    warning_codes: Vec<Code>,
}

impl From<Notices> for NoticeLists {
    fn from(notices: Notices) -> Self {
        let (warnings, warning_codes) =
            notices.iter().map(|notice| (notice.to_string(), notice.code)).unzip();
        Self { warnings, warning_codes }
    }
}

impl From<NoticeLists> for Notices {
    fn from(NoticeLists { warnings, warning_codes }: NoticeLists) -> Self {
        let codes = warning_codes.into_iter().chain(std::iter::repeat(Code::Other));
        warnings.into_iter().zip(codes).map(|(text, code)| code.says(text)).collect()
    }
}

impl FromIterator<Notice> for Notices {
    fn from_iter<T: IntoIterator<Item = Notice>>(notices: T) -> Self {
        Self(notices.into_iter().collect())
    }
}

impl<'a> IntoIterator for &'a Notices {
    type Item = &'a Notice;
    type IntoIter = std::slice::Iter<'a, Notice>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}

impl Deref for Notices {
    type Target = Vec<Notice>;

    fn deref(&self) -> &Vec<Notice> {
        &self.0
    }
}

impl DerefMut for Notices {
    fn deref_mut(&mut self) -> &mut Vec<Notice> {
        &mut self.0
    }
}
