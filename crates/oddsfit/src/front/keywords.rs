//! Keyword arguments of Python or R, where a label may be written as a number and a list as one value.

use oddsfit_data::{ReadOptions, split_list};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::deserializer::{Given, Mismatch};
use super::{OptionError, option, options};
use crate::spec::{Refers, Spec};

/// The reading options that describe the layout of a file, and so mean nothing for a table in memory.
const FILE_OPTIONS: [&str; 6] = ["encoding", "delimiter", "quotes", "skip", "header_rows", "sheet"];

/// The options in an object of keyword arguments. A null stands for the default.
///
/// An option has one meaning wherever it is taken, so its name alone decides how its value is coerced.
pub fn keywords<T: DeserializeOwned>(given: &Value) -> Result<T, OptionError> {
    let Value::Object(entries) = given else { return options(given) };
    let chosen = entries.iter().filter(|(_, value)| !value.is_null());
    let coerced = chosen.map(|(name, value)| Ok((name.clone(), coerced(name, value)?)));
    options(&Value::Object(coerced.collect::<Result<_, OptionError>>()?))
}

/// The names of the fields of [`ReadOptions`].
pub fn reading_options() -> &'static [&'static str] {
    // Serde gives out a struct's field names only when it refuses an unknown one.
    match ReadOptions::deserialize(Given(&json!({ "": null }))) {
        Err(Mismatch::Name(names)) => names,
        _ => unreachable!("`ReadOptions` denies unknown fields"),
    }
}

/// Checks that the reading options `given` for a table in memory include none that is only for a file.
pub fn refuse_file_options(given: &Value) -> Result<(), OptionError> {
    FILE_OPTIONS.into_iter().find(|&name| !given[name].is_null()).map_or(Ok(()), |name| {
        Err(OptionError::Misplaced(
            option(name) + " is for reading a file, and the data are not one",
        ))
    })
}

fn coerced(name: &str, value: &Value) -> Result<Value, OptionError> {
    let refers = Spec::REFERENCES.iter().find(|(own, _)| *own == name).map(|&(_, refers)| refers);
    Ok(match (refers, name, value) {
        (Some(Refers::Labels), _, Value::String(text))
        | (
            _,
            "keep" | "force" | "absorb" | "replicate_weights" | "auxiliary",
            Value::String(text),
        ) => split_list(text)
            .map_err(|problem| {
                OptionError::Invalid(option(name) + " is not a valid list: " + problem)
            })?
            .into(),
        (Some(Refers::Column | Refers::Columns), _, Value::String(_)) => value.clone(),
        (Some(Refers::Columns), _, Value::Array(items)) if are_names(items) => value.clone(),
        (Some(Refers::Column | Refers::Columns), ..) => {
            return Err(OptionError::Misplaced(
                option(name) + " takes the name of a column; add the values to the data",
            ));
        }
        (Some(Refers::Label), ..) | (_, "sheet" | "reference", _) => label(value),
        (Some(Refers::Labels), ..) | (_, "keep", _) => labels(value).into(),
        (_, "special" | "order", Value::Object(by_column)) => {
            let lists = by_column.iter().map(|(column, own)| (column.clone(), labels(own).into()));
            Value::Object(Map::from_iter(lists))
        }
        (_, "label_groups", Value::Object(by_column)) => {
            let groups = |own: &Value| Value::from_iter(labels(own).iter().map(labels));
            by_column.iter().map(|(column, own)| (column.clone(), groups(own))).collect()
        }
        (_, "missing_bin" | "unseen_bin", Value::Object(by_column)) => {
            by_column.iter().map(|(column, own)| (column.clone(), label(own))).collect()
        }
        // One value is for every variable.
        (_, "missing_bin" | "unseen_bin" | "direction" | "max_bins", _) if !value.is_object() => {
            json!({ ".": value })
        }
        (_, "at", Value::Object(by_column)) => by_column.iter().map(setting).collect(),
        (_, "missing", _) => missing_codes(value).into(),
        _ => value.clone(),
    })
}

/// Whether `items` can be the names of columns. A grouping column's own values would repeat.
fn are_names(items: &[Value]) -> bool {
    let mut seen = std::collections::HashSet::new();
    !items.is_empty()
        && items.iter().all(|item| item.as_str().is_some_and(|name| seen.insert(name)))
}

/// A number or a truth value as text. Anything else is left for the deserializer to take or refuse.
fn label(value: &Value) -> Value {
    match value {
        Value::Number(number) => number.to_string().into(),
        // These are the levels of a column of truth values in memory.
        Value::Bool(truth) => if *truth { "True" } else { "False" }.into(),
        other => other.clone(),
    }
}

/// One label or a list of them, as a list.
fn labels(value: &Value) -> Vec<Value> {
    value.as_array().map_or_else(|| vec![label(value)], |items| items.iter().map(label).collect())
}

/// A column and its values as the shell takes them, as in `age=30,50`. Without values it has its usual ones.
fn setting((column, values): (&String, &Value)) -> Value {
    let quoted =
        |value: Value| format!("\"{}\"", value.as_str().unwrap_or_default().replace('"', "\"\""));
    match values {
        Value::Null => column.clone().into(),
        _ => {
            format!("{column}={}", Vec::from_iter(labels(values).into_iter().map(quoted)).join(","))
                .into()
        }
    }
}

/// Codes for a missing value as the shell takes them, with `age=` before those that are for one column.
fn missing_codes(value: &Value) -> Vec<Value> {
    match value {
        Value::Object(by_column) => {
            let own = |(column, codes): (&String, &Value)| {
                Vec::from_iter(missing_codes(codes).into_iter().map(|code| match code {
                    Value::String(code) => format!("{column}={code}").into(),
                    other => other,
                }))
            };
            by_column.iter().flat_map(own).collect()
        }
        // An empty list switches off the usual codes, as an empty code does.
        Value::Array(codes) if codes.is_empty() => vec!["".into()],
        codes => labels(codes),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spec(given: Value) -> Result<Value, OptionError> {
        let mut found = serde_json::to_value(keywords::<Spec>(&given)?).unwrap();
        found.as_object_mut().unwrap().remove("formula");
        Ok(found)
    }

    #[test]
    fn labels_may_be_numbers_and_a_list_may_be_one_value() {
        let given = json!({"positive": 1, "baseline": true, "penalties": 0.5, "ci": null});
        let wanted = json!({"positive": "1", "baseline": "True", "penalties": [0.5]});
        assert_eq!(spec(given).unwrap(), wanted);
        for levels in [json!([1, 2.5, "a, b"]), json!("1, 2.5, \"a, b\"")] {
            assert_eq!(
                spec(json!({ "levels": levels })).unwrap(),
                json!({"levels": ["1", "2.5", "a, b"]})
            );
        }
    }

    #[test]
    fn a_columns_values_are_not_taken_for_its_name() {
        assert!(spec(json!({"cluster": ["firm", "year"], "weights": "w"})).is_ok());
        for given in [
            json!({"weights": [1, 2]}),
            json!({"offset": 3}),
            json!({"cluster": ["a", "b", "a"]}),
            json!({"strata": []}),
        ] {
            assert!(matches!(spec(given.clone()), Err(OptionError::Misplaced(_))), "{given}");
        }
    }

    #[test]
    fn missing_codes_are_for_every_column_or_for_one() {
        let codes = |given: Value| {
            keywords::<ReadOptions>(&json!({ "missing": given })).unwrap().missing.unwrap()
        };
        assert_eq!(codes(json!(-9)), ["-9"]);
        assert_eq!(codes(json!([])), [""]);
        assert_eq!(codes(json!({"age": [98, 99], "job": "?"})), ["age=98", "age=99", "job=?"]);
    }

    #[test]
    fn every_file_option_is_a_reading_option() {
        assert!(FILE_OPTIONS.iter().all(|name| reading_options().contains(name)));
    }
}
