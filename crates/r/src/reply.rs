//! What a command hands back to R, with messages in R's terms.

use std::fmt::Display;

use oddsfit::front::{OptionError, warning_class};
use oddsfit::{Column, Error, Message, Notice};
use savvy::{NotAvailableValue, OwnedRawSexp, OwnedRealSexp, OwnedStringSexp, Sexp};
use serde::Serialize;
use serde_json::{Value, json};

use crate::values::{named_list, to_r};

pub(crate) enum Part {
    Fields(Value),
    Bytes(Vec<u8>),
    Columns(Vec<(String, Column<'static>)>),
}

/// Named parts, which become a list.
#[derive(Default)]
pub(crate) struct Reply(Vec<(&'static str, Part)>);

pub(crate) enum Failure {
    Own(Error),
    /// R raised a condition in a function that was called back.
    R(savvy::Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Own(error)
    }
}

impl From<OptionError> for Failure {
    fn from(error: OptionError) -> Self {
        Self::Own(error.into())
    }
}

impl From<savvy::Error> for Failure {
    fn from(error: savvy::Error) -> Self {
        Self::R(error)
    }
}

/// `message` with each option, such as `--l1-ratio` or `--method firth`, as an argument.
fn in_r_terms(message: &Message) -> String {
    let literal = |value: &str| match value {
        "true" | "false" => value.to_uppercase(),
        _ if value.parse::<f64>().is_ok() => value.into(),
        _ => format!("\"{value}\""),
    };
    let literals = |values: &str| match values.contains(',') && values != "," {
        true => format!("c({})", Vec::from_iter(values.split(',').map(literal)).join(", ")),
        false => literal(values),
    };
    message.spelled(|name, value| {
        match (name.replace('-', "_"), value.map(|own| own.rsplit_once('=').ok_or(own))) {
            (name, _) if name == "json" => "summary()".into(),
            (name, _) if name == "output" => "save_model()".into(),
            (name, Some(Ok((column, values)))) => {
                format!("{name} = list(\"{column}\" = {})", literals(values))
            }
            (name, Some(Err(values))) => format!("{name} = {}", literals(values)),
            (name, None) => format!("{name} ="),
        }
    })
}

impl Failure {
    pub fn into_reply(self) -> savvy::Result<Reply> {
        let error = match self {
            Self::Own(error) => error,
            Self::R(error) => return Err(error),
        };
        let kind = match error {
            Error::Interrupted => "interrupt",
            Error::Usage(_) => "oddsfit_usage_error",
            _ => "oddsfit_data_error",
        };
        Ok(Reply::default()
            .fields("error", json!({ "class": kind, "message": in_r_terms(&error.message()) })))
    }
}

/// Each column is collected first, since savvy's `try_from_iter` reads past the end of an empty one.
fn column_to_r(column: &Column) -> savvy::Result<Sexp> {
    match column {
        Column::Numbers(own) => OwnedRealSexp::try_from_slice(Vec::from_iter(
            own.iter().map(|&own| if own.is_nan() { f64::na() } else { own }),
        ))?
        .into(),
        Column::Labels(own) => {
            let text =
                |&code: &u32| own.levels().get(code as usize).map_or(<&str>::na(), String::as_str);
            OwnedStringSexp::try_from_slice(Vec::from_iter(own.codes().iter().map(text)))?.into()
        }
        _ => to_r(&Value::Null),
    }
}

impl Reply {
    pub fn with(mut self, name: &'static str, part: Part) -> Self {
        self.0.push((name, part));
        self
    }

    pub fn fields(self, name: &'static str, value: impl Serialize) -> Self {
        self.with(name, Part::Fields(json!(value)))
    }

    /// A result's fields, and the text that it prints as.
    pub fn of(result: &(impl Serialize + Display)) -> Self {
        Self::default().fields("fields", result).fields("text", result.to_string())
    }

    pub fn numbers<S: ToString>(
        self,
        name: &'static str,
        columns: impl IntoIterator<Item = (S, Vec<f64>)>,
    ) -> Self {
        let column =
            |(name, values): (S, Vec<f64>)| (name.to_string(), Column::Numbers(values.into()));
        self.with(name, Part::Columns(columns.into_iter().map(column).collect()))
    }

    pub fn warning(self, notices: &[Notice]) -> Self {
        let parts = |own: &Notice| json!({ "class": warning_class(own.code), "code": own.code, "message": in_r_terms(&own.message) });
        self.fields("warnings", Vec::from_iter(notices.iter().map(parts)))
    }

    pub fn into_r(self) -> savvy::Result<Sexp> {
        named_list(self.0.into_iter(), |part| match part {
            Part::Fields(value) => to_r(&value),
            Part::Bytes(bytes) => OwnedRawSexp::try_from_slice(bytes)?.into(),
            Part::Columns(own) => {
                named_list(own.iter().map(|(name, column)| (name.as_str(), column)), column_to_r)
            }
        })
    }
}
