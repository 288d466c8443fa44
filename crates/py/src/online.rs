//! Online learning.

use std::path::PathBuf;

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadwriteArray2};
use oddsfit::{Learn, Online, Runtime, Saved};
use pyo3::prelude::*;

use crate::call::{detached, options, raised};
use crate::matrix::{Given, borrowed, slice};
use crate::model::Model;
use crate::table::{read, source, with_table};

#[pyfunction]
pub(crate) fn learn(
    data: &Bound<PyAny>,
    settings: &str,
    resume: Option<&Model>,
    checkpoint: Option<PathBuf>,
    news: Option<Py<PyAny>>,
    threads: Option<usize>,
) -> PyResult<Model> {
    let settings: Learn = options(settings)?;
    let mut model = resume
        .map_or_else(
            || Online::new(&settings),
            |model| model.0.clone().online()?.resumed(&settings),
        )
        .map_err(raised)?;
    let tell = |line: &str| {
        news.iter().for_each(|news| {
            Python::attach(|py| {
                news.call1(py, (line,)).map_or_else(|error| error.write_unraisable(py, None), drop)
            })
        })
    };
    match source(data)? {
        Some(source) => detached(data.py(), |watcher| {
            model.learn(
                &source,
                checkpoint.as_deref(),
                &tell,
                &Runtime::new(threads, Some(watcher)),
            )
        }),
        None => with_table(
            data,
            &model.learning_needs().map_err(raised)?,
            read,
            threads,
            |table, runtime| {
                model.learn_table(table, runtime)?;
                checkpoint.map_or(Ok(()), |path| model.save(path))
            },
        ),
    }?;
    Ok(Model(Saved::Online(model.into())))
}

/// Updates `state`, and returns the summed progressive loss with the intercept and coefficients.
#[pyfunction]
pub(crate) fn learn_matrix<'py>(
    py: Python<'py>,
    x: Given<'py>,
    y: PyReadonlyArray1<f64>,
    weights: Option<PyReadonlyArray1<f64>>,
    settings: &str,
    mut state: PyReadwriteArray2<f64>,
) -> PyResult<(f64, Bound<'py, PyArray1<f64>>)> {
    let (matrix, y, weights, settings): (_, _, _, Learn) =
        (borrowed(&x)?, y.as_slice()?, slice(&weights)?, options(settings)?);
    let state = state.as_slice_mut()?.as_chunks_mut().0;
    let (loss, coefficients) = detached(py, |watcher| {
        Ok((
            matrix.learn(y, weights, &settings, state, &Runtime::new(None, Some(watcher)))?,
            settings.coefficients(state)?,
        ))
    })?;
    Ok((loss, coefficients.into_pyarray(py)))
}
