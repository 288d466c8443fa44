//! The values that options can take.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// How coefficients are estimated without a penalty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Method {
    /// Maximum likelihood where that exists, and else Firth's fit.
    #[default]
    Auto,
    /// Maximum likelihood, or its limit.
    Mle,
    /// Firth's penalized likelihood.
    Firth,
    /// The posterior mode under Cauchy priors.
    Cauchy,
    /// Exact conditional inference.
    Exact,
    /// Draws from the full posterior.
    Bayes,
}

/// How intervals are found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Ci {
    /// From the standard error.
    Wald,
    /// From the profile likelihood.
    Profile,
}

/// Where standard errors come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Covariance {
    /// The inverse information.
    Model,
    /// The sandwich.
    Hc0,
    /// The sandwich times n/(n − k), or with G clusters times G/(G − 1).
    Hc1,
    /// The sandwich with each row's or cluster's gradient inflated by its leverage.
    Hc3,
    /// A sandwich of cluster sums. As an option, it is that of HC1.
    Cluster,
    /// A survey's design, by linearization or replicate weights. The options of a survey imply it.
    Design,
    /// For grouped counts, the inverse information times Pearson's dispersion.
    Dispersion,
}

/// What a survey's stratum adds to the variance if it has only one sampling unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SingleUnit {
    /// Nothing, as the unit was sure to be chosen.
    Certainty,
    /// The unit's squared distance from the mean of all units, which errs on the large side.
    Centered,
    /// The average of the other strata.
    Scaled,
}

/// How Firth's fit predicts (Puhr et al., 2017).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Correction {
    /// With its own coefficients, which overstate rare events.
    None,
    /// With the intercept refitted by maximum likelihood.
    Flic,
    /// With all coefficients refitted to the data plus Firth's pseudo-rows and their indicator.
    Flac,
}

/// Which penalty cross-validation picks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum CvRule {
    /// The one with the least deviance.
    #[default]
    #[serde(rename = "min")]
    Minimum,
    /// The largest within one standard error of that.
    #[serde(rename = "1se")]
    OneStandardError,
}

/// How rows are resampled to estimate performance on new data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Validate {
    /// Each row is predicted by a fit without its fold.
    Cv,
    /// The training rows' measures, less their optimism in bootstrap samples.
    Bootstrap,
    /// Each period of `time` is predicted by a fit to the earlier ones.
    Forward,
}

/// What a model is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Study {
    /// To estimate how the terms go with the outcome.
    Association,
    /// To predict the outcome of new rows.
    Prediction,
}

/// What is done with rows that lack a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum OnMissing {
    /// They are left out, however many they are.
    Drop,
    /// A number gets its median and an indicator, and a label a level of its own. A row without an outcome is left out.
    Fill,
}

/// A number of bytes, which may be written as `500M` or `2GiB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "serde_json::Value")]
pub struct Memory(pub usize);

impl FromStr for Memory {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bytes = parse_size::parse_size(text).ok().filter(|&bytes| bytes >= 10_000);
        bytes
            .map(|bytes| Self(bytes as usize))
            .ok_or("give a size of at least 10K, such as 500M or 2G".into())
    }
}

impl TryFrom<serde_json::Value> for Memory {
    type Error = String;

    fn try_from(value: serde_json::Value) -> Result<Self, String> {
        word(value)
            .to_string()
            .parse()
            .map_err(|_| "a size of at least 10K, such as 500M or 2G".into())
    }
}

macro_rules! number_or_word {
    ($(#[$doc:meta])* $name:ident, $word:literal, $wanted:literal, $(#[$word_doc:meta])* $variant:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(expecting = $wanted)]
        #[non_exhaustive]
        pub enum $name {
            $(#[$word_doc])*
            #[serde(rename = $word)]
            $variant,
            /// This number.
            #[serde(untagged)]
            Value(f64),
        }

        impl From<f64> for $name {
            fn from(value: f64) -> Self {
                Self::Value(value)
            }
        }

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let number = || text.parse().map(Self::Value).map_err(|_| format!("give a number or `{}`", $word));
                if text == $word { Ok(Self::$variant) } else { number() }
            }
        }
    };
}

number_or_word!(
    /// The strength λ of a penalty.
    Penalty,
    "cv",
    "a number or `cv`",
    /// Chosen by cross-validation.
    Cv
);
number_or_word!(
    /// The change in a term that an odds ratio is for.
    Unit,
    "sd",
    "a number or `sd` for each term",
    /// One sample standard deviation.
    Deviation
);

/// An option's value as users type it.
pub(crate) fn word(value: impl Serialize) -> impl fmt::Display {
    serde_json::to_string(&value).unwrap_or_default().replace('"', "")
}
