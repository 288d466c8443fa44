//! A paper's table.

use std::path::PathBuf;

use oddsfit::TableSpec;
use pyo3::prelude::*;

use crate::call::{both_ways, option, options, raised, warn};
use crate::model::{Model, figure};

#[pyclass(frozen, module = "oddsfit._native")]
pub(crate) struct PaperTable(oddsfit::PaperTable);

#[pymethods]
impl PaperTable {
    #[new]
    fn new(
        py: Python,
        models: Vec<PyRef<Model>>,
        data: Option<&Bound<PyAny>>,
        spec: &str,
    ) -> PyResult<Self> {
        let fits = models.iter().map(|own| own.fit()).collect::<PyResult<Vec<_>>>()?;
        let spec: TableSpec = options(spec)?;
        let needs = spec.needs(&fits).map_err(raised)?;
        let table =
            models[0].on_any(data, Ok(needs), |rows, runtime| spec.table(&fits, rows, runtime))?;
        warn(py, &table.warnings).map(|()| Self(table))
    }

    fn fields(&self) -> (String, String) {
        both_ways(&self.0)
    }

    fn to_bytes(&self, format: &str) -> PyResult<Vec<u8>> {
        self.0.to_bytes(option("format", format)?).map_err(raised)
    }

    fn html(&self) -> String {
        self.0.to_html()
    }

    fn plot(&self) -> (String, String) {
        figure(self.0.forest_plot())
    }

    fn save(&self, path: PathBuf) -> PyResult<()> {
        self.0.save(path).map_err(raised)
    }
}

/// Writes the text of a plot.
#[pyfunction]
pub(crate) fn save_plot(svg: &str, path: PathBuf) -> PyResult<()> {
    oddsfit::Plot::check_path(&path).map_err(raised)?;
    oddsfit::write_atomically(&path, &mut |file| file.write_all(svg.as_bytes())).map_err(raised)
}
