//! Calls into the library: without the GIL, open to Ctrl-C, and with errors in Python's terms.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use oddsfit::front::{self, OptionError};
use oddsfit::{Error, Message, Notice, Watcher};
use pyo3::exceptions::{PyKeyboardInterrupt, PyTypeError, PyValueError};
use pyo3::prelude::*;
use serde::Serialize;

pyo3::create_exception!(
    oddsfit,
    OddsfitError,
    PyValueError,
    "A problem with the data, the options or the fit."
);

const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// A list of the shell as Python writes it.
fn literals(values: &str) -> String {
    let literal = |value: &str| match value {
        "true" => "True".into(),
        "false" => "False".into(),
        _ if value.parse::<f64>().is_ok() => value.into(),
        _ => format!("'{value}'"),
    };
    match values.split(',').map(literal).collect::<Vec<String>>() {
        several if several.len() > 1 && values != "," => format!("[{}]", several.join(", ")),
        _ => literal(values),
    }
}

/// `message` with each option, such as `--l1-ratio` or `--method firth`, as a keyword argument.
pub(crate) fn in_python_terms(message: &Message) -> String {
    message.spelled(|name, value| {
        let value = match (name, value.map(|value| value.rsplit_once('=').ok_or(value))) {
            ("json", _) => return "to_dict()".into(),
            ("output", _) => return "save()".into(),
            (_, Some(Ok((column, values)))) => format!("{{'{column}': {}}}", literals(values)),
            (_, Some(Err(values))) => literals(values),
            (_, None) => String::new(),
        };
        format!("{}={value}", name.replace('-', "_"))
    })
}

/// The name of the warning class, the code and the text of each of `notices`.
pub(crate) fn coded(notices: &[Notice]) -> Vec<(&'static str, String, String)> {
    let parts = |notice: &Notice| {
        let code = json(&notice.code).replace('"', "");
        (front::warning_class(notice.code), code, in_python_terms(&notice.message))
    };
    notices.iter().map(parts).collect()
}

/// Issues `notices` as Python's warnings.
pub(crate) fn warn(py: Python, notices: &[Notice]) -> PyResult<()> {
    if !notices.is_empty() {
        py.import("oddsfit._results")?.call_method1("warn", (coded(notices),))?;
    }
    Ok(())
}

pub(crate) fn raised(error: Error) -> PyErr {
    match (
        &error,
        std::error::Error::source(&error)
            .and_then(|source| source.downcast_ref::<std::io::Error>()),
    ) {
        (Error::Interrupted, _) => PyKeyboardInterrupt::new_err(()),
        (_, Some(cause)) => std::io::Error::new(cause.kind(), error.to_string()).into(),
        _ => OddsfitError::new_err(in_python_terms(&error.message())),
    }
}

/// Options from the JSON of their keyword arguments.
pub(crate) fn options<T: serde::de::DeserializeOwned>(json: &str) -> PyResult<T> {
    front::keywords(&parsed(json)).map_err(refused)
}

/// The same for the one option `name`.
pub(crate) fn option<T: serde::de::DeserializeOwned>(name: &str, json: &str) -> PyResult<T> {
    front::option_value(name, &parsed(json)).map_err(refused)
}

/// Raises the error for a keyword that is not among the `known` ones.
#[pyfunction]
pub(crate) fn refuse_unknown(name: &str, known: Vec<String>) -> PyResult<()> {
    Err(refused(front::unknown_option(name, &known)))
}

/// Raises an error if the reading options of a table in memory include one that is only for a file.
#[pyfunction]
pub(crate) fn refuse_file_options(json: &str) -> PyResult<()> {
    front::refuse_file_options(&parsed(json)).map_err(refused)
}

fn parsed(json: &str) -> serde_json::Value {
    serde_json::from_str(json).unwrap_or_else(|_| json.into())
}

fn refused(error: OptionError) -> PyErr {
    match error {
        OptionError::Unknown(message) | OptionError::Misplaced(message) => {
            PyTypeError::new_err(in_python_terms(&message))
        }
        invalid => raised(invalid.into()),
    }
}

pub(crate) fn json(result: &impl Serialize) -> String {
    serde_json::to_string(result).expect("every key is text")
}

/// A result as JSON and as text.
pub(crate) fn both_ways(result: &(impl Serialize + std::fmt::Display)) -> (String, String) {
    (json(result), result.to_string())
}

/// Runs `work` without the GIL. Its watcher runs Python's signal handlers now and then, and stops
/// the work if one raises.
pub(crate) fn detached<T: Send>(
    py: Python,
    work: impl FnOnce(Watcher) -> oddsfit::Result<T> + Send,
) -> PyResult<T> {
    let (caller, state) =
        (std::thread::current().id(), Arc::new(Mutex::new((Instant::now(), None))));
    let shared = state.clone();
    let watcher: Watcher = Arc::new(move |_| {
        // Handlers run only on the main thread, so helpers need not ask.
        let Some(Ok(mut state)) = (std::thread::current().id() == caller).then(|| shared.lock())
        else {
            return true;
        };
        // Asking uses the signal up, so an interrupt must not be overwritten by a later answer.
        if state.1.is_none() && state.0.elapsed() > SIGNAL_INTERVAL {
            *state = (Instant::now(), Python::attach(|py| py.check_signals().err()));
        }
        state.1.is_none()
    });
    let result = py.detach(|| work(watcher));
    state
        .lock()
        .ok()
        .and_then(|mut state| state.1.take())
        .map_or_else(|| result.map_err(raised), Err)
}
