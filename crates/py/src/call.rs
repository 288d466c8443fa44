//! Calls into the library: without the GIL, open to Ctrl-C, and with errors in Python's terms.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use oddsfit::{Error, Watcher};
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

/// Respells each option, such as `--l1-ratio` or `--method firth`, as a keyword argument.
pub(crate) fn in_python_terms(message: &str) -> String {
    let mut parts = message.split("`--");
    let respelled = |part: &str| {
        let Some((option, rest)) = part.split_once('`') else { return format!("`--{part}") };
        match option.split_once(' ') {
            _ if option == "json" => format!("`to_dict()`{rest}"),
            _ if option == "output" => format!("`save()`{rest}"),
            Some((name, value)) => format!("`{}='{value}'`{rest}", name.replace('-', "_")),
            None => format!("`{}=`{rest}", option.replace('-', "_")),
        }
    };
    parts.next().unwrap_or_default().to_owned() + &parts.map(respelled).collect::<String>()
}

pub(crate) fn raised(error: Error) -> PyErr {
    match (
        &error,
        std::error::Error::source(&error)
            .and_then(|source| source.downcast_ref::<std::io::Error>()),
    ) {
        (Error::Interrupted, _) => PyKeyboardInterrupt::new_err(()),
        (_, Some(cause)) => std::io::Error::new(cause.kind(), error.to_string()).into(),
        _ => OddsfitError::new_err(in_python_terms(&error.to_string())),
    }
}

/// Options from the JSON of their keyword arguments.
pub(crate) fn options<T: serde::de::DeserializeOwned>(json: &str) -> PyResult<T> {
    serde_json::from_str(json).map_err(|error| {
        let message = error
            .to_string()
            .split(" at line ")
            .next()
            .unwrap_or_default()
            .replacen("unknown field", "unknown option", 1)
            .replacen("unknown variant", "unknown value", 1);
        if message.starts_with("unknown option") {
            PyTypeError::new_err(message)
        } else {
            OddsfitError::new_err(message)
        }
    })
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
        if state.0.elapsed() > SIGNAL_INTERVAL {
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
