//! Tables from paths, data frames and Arrow streams.

use std::path::PathBuf;

use arrow_array::ffi_stream::RecordBatchStreamReader;
use numpy::PyReadonlyArray1;
use oddsfit::{Column, Labels, LevelOrder, Needs, Runtime, Source, Table};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::call::{OddsfitError, detached, options};

/// A column as `oddsfit._frames` hands it over.
#[derive(FromPyObject)]
enum Given<'py> {
    Numbers(PyReadonlyArray1<'py, f64>),
    Labels(PyReadonlyArray1<'py, u32>, Vec<String>, String),
    Unusable(String),
}

impl Given<'_> {
    fn column(&self) -> PyResult<Column<'_>> {
        Ok(match self {
            Self::Numbers(values) => Column::Numbers(values.as_slice()?.into()),
            Self::Labels(codes, levels, order) => {
                let order = match order.as_str() {
                    "ranked" => LevelOrder::Ranked,
                    "declared" => LevelOrder::Declared,
                    _ => LevelOrder::Arbitrary,
                };
                Column::Labels(Labels::new(codes.as_slice()?, levels.clone(), order))
            }
            Self::Unusable(problem) => Column::Unusable(problem.clone()),
        })
    }
}

/// The file in `data`, if that is a path with reading options.
pub(crate) fn source(data: &Bound<PyAny>) -> PyResult<Option<Source>> {
    let Ok((path, reading)) = data.extract::<(PathBuf, String)>() else { return Ok(None) };
    Ok(Some(Source { path, options: options(&reading)? }))
}

pub(crate) fn stream(capsule: &Bound<PyCapsule>) -> PyResult<RecordBatchStreamReader> {
    let pointer = capsule.pointer_checked(Some(c"arrow_array_stream"))?;
    // SAFETY: by Arrow's PyCapsule interface, a capsule of this name holds an `ArrowArrayStream`.
    // `from_raw` moves it out and marks it released, so the capsule will not free it again.
    let reader = unsafe { RecordBatchStreamReader::from_raw(pointer.as_ptr().cast()) };
    reader
        .map_err(|error| OddsfitError::new_err(format!("the Arrow stream cannot be read: {error}")))
}

/// Reads a file of any tabular format.
pub(crate) fn read(
    source: &Source,
    needs: &Needs,
    runtime: &Runtime,
) -> oddsfit::Result<Table<'static>> {
    Ok(source.read(needs, runtime)?)
}

/// Runs `work` on the table in `data`: a path with reading options, an Arrow stream's capsule, or
/// a frame that converts the columns it is asked for.
pub(crate) fn with_table<T: Send>(
    data: &Bound<PyAny>,
    needs: &Needs,
    read: impl FnOnce(&Source, &Needs, &Runtime) -> oddsfit::Result<Table<'static>> + Send,
    threads: Option<usize>,
    work: impl FnOnce(&Table, &Runtime) -> oddsfit::Result<T> + Send,
) -> PyResult<T> {
    let runtime = |watcher| Runtime::new(threads, Some(watcher));
    if let Some(source) = source(data)? {
        return detached(data.py(), |watcher| {
            let runtime = runtime(watcher);
            work(&read(&source, needs, &runtime)?, &runtime)
        });
    }
    if let Ok(capsule) = data.cast::<PyCapsule>() {
        let stream = stream(capsule)?;
        return detached(data.py(), |watcher| {
            work(&oddsfit::read_arrow(stream, needs)?, &runtime(watcher))
        });
    }
    let names: Vec<String> = data.getattr("names")?.extract()?;
    let convert = |(at, needed): (usize, bool)| {
        needed.then(|| data.call_method1("column", (at,))?.extract()).transpose()
    };
    let given: Vec<Option<Given>> =
        needs.selects(&names).into_iter().enumerate().map(convert).collect::<PyResult<_>>()?;
    let mut table = Table::with_rows(data.getattr("rows")?.extract()?);
    for (name, given) in names.iter().zip(&given) {
        table =
            table.with(name, given.as_ref().map_or_else(|| Ok(Column::unread()), Given::column)?);
    }
    detached(data.py(), |watcher| work(&table, &runtime(watcher)))
}
