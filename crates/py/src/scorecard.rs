//! A scorecard's performance, and weights of evidence for scikit-learn.

use numpy::PyArray1;
use oddsfit::{Binning, CardSpec, Model as _};
use pyo3::prelude::*;

use crate::call::{OddsfitError, both_ways, json, options, raised, warn};
use crate::model::Model;
use crate::table::{read, with_table};

#[pyfunction]
pub(crate) fn performance(model: &Model, data: &Bound<PyAny>) -> PyResult<(String, String)> {
    let card = model.0.scorecard().map_err(raised)?;
    let needs = card.report_needs().map_err(raised)?;
    let found =
        with_table(data, &needs, read, None, |table, runtime| card.performance(table, runtime))?;
    warn(data.py(), &found.warnings).map(|()| both_ways(&found))
}

/// The bins of every variable, as JSON.
#[pyfunction]
pub(crate) fn bin(data: &Bound<PyAny>, spec: &str) -> PyResult<String> {
    let spec: CardSpec = options(spec)?;
    let needs = spec.needs().map_err(raised)?;
    let binning = with_table(data, &needs, read, None, |table, runtime| spec.bin(table, runtime))?;
    warn(data.py(), &binning.warnings).map(|()| json(&binning))
}

/// A column of weights of evidence for each variable of a `binning` that [`bin`] returned.
#[pyfunction]
pub(crate) fn weights_of_evidence<'py>(
    binning: &str,
    data: &Bound<'py, PyAny>,
) -> PyResult<Vec<Bound<'py, PyArray1<f64>>>> {
    let binning: Binning = serde_json::from_str(binning)
        .map_err(|error| OddsfitError::new_err(format!("the fitted bins are damaged: {error}")))?;
    let columns = with_table(data, &binning.needs(), read, None, |table, runtime| {
        binning.transform(table, runtime)
    })?;
    Ok(columns.into_iter().map(|column| PyArray1::from_vec(data.py(), column)).collect())
}
