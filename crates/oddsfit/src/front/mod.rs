//! What the shell and other languages share: options from JSON, with errors in users' terms, and the
//! classes of warnings.

mod deserializer;
mod keywords;
mod like_glm;

use oddsfit_data::{Code, Message};
use serde::de::DeserializeOwned;
use serde_json::Value;

use self::deserializer::{Given, Mismatch};
pub use self::keywords::{keywords, reading_options, refuse_file_options};
pub use self::like_glm::{
    design_matrix, fitted_rows, linear_predictors, r_names, sequential_tests, term_names,
};
use crate::error::Error;

/// Why some options cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum OptionError {
    /// One has a name that is unknown.
    #[error("{0}")]
    Unknown(Message),
    /// One does not belong in this call, or holds data where it should name a column.
    #[error("{0}")]
    Misplaced(Message),
    /// One has a value that it cannot take.
    #[error("{0}")]
    Invalid(Message),
}

impl From<OptionError> for Error {
    fn from(error: OptionError) -> Self {
        use OptionError::{Invalid, Misplaced, Unknown};
        let (Unknown(message) | Misplaced(message) | Invalid(message)) = error;
        Self::Usage(message)
    }
}

/// The name of the class under which a language with classes of warnings raises a notice.
pub fn warning_class(code: Code) -> &'static str {
    match code {
        Code::Separation => "SeparationWarning",
        _ => "OddsfitWarning",
    }
}

fn option(name: &str) -> Message {
    message!("`--{}`", name.replace('_', "-"))
}

/// The error for a `name` that is not among the `known` options, with the nearest of them as a hint.
pub fn unknown_option(name: &str, known: &[impl AsRef<str>]) -> OptionError {
    let known = Vec::from_iter(known.iter().map(|name| name.as_ref().to_owned()));
    let hint = oddsfit_data::find_name(&known, name)
        .map_or_else(|hint| hint, |index| format!("write `{}`", known[index]));
    OptionError::Unknown(message!("unknown option `{name}`; {hint}"))
}

/// The options in an object of names and values, each of which may be left out.
pub fn options<T: DeserializeOwned>(given: &Value) -> Result<T, OptionError> {
    T::deserialize(Given(given)).map_err(|_| {
        let alone = |(name, value): (&String, &Value)| {
            let mismatch =
                T::deserialize(Given(&Value::from_iter([(name, value.clone())]))).err()?;
            Some(match mismatch {
                Mismatch::Value(wanted) => OptionError::Invalid(
                    option(name) + message!(" is {value}, but must be {wanted}"),
                ),
                Mismatch::Name(known) => unknown_option(name, known),
            })
        };
        let culprit = given.as_object().into_iter().flatten().find_map(alone);
        culprit
            .unwrap_or_else(|| OptionError::Invalid(message!("{given} is not a valid choice here")))
    })
}

/// The value of the one option `name`.
pub fn option_value<T: DeserializeOwned>(name: &str, given: &Value) -> Result<T, OptionError> {
    T::deserialize(Given(given)).map_err(|mismatch| {
        let wanted =
            if let Mismatch::Value(wanted) = mismatch { wanted } else { "something else".into() };
        OptionError::Invalid(option(name) + message!(" is {given}, but must be {wanted}"))
    })
}
