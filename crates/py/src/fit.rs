//! Formula fits: tables in, and results out.

use std::path::PathBuf;

use numpy::{IntoPyArray, PyArray1};
use oddsfit::{Needs, Runtime, Spec, Table};
use pyo3::prelude::*;

use crate::call::{both_ways, in_python_terms, json, options, raised};
use crate::table::with_table;

type Columns<'py> = Vec<(String, Bound<'py, PyArray1<f64>>)>;

#[pyclass(frozen, module = "oddsfit._native")]
pub(crate) struct Fit(oddsfit::Fit);

impl Fit {
    fn on<T: Send>(
        &self,
        data: &Bound<PyAny>,
        needs: &Needs,
        work: impl FnOnce(&Table, &Runtime) -> oddsfit::Result<T> + Send,
    ) -> PyResult<T> {
        with_table(data, needs, self.0.takes_libsvm(), None, |table, watcher| {
            work(table, &Runtime::new(None, Some(watcher)))
        })
    }

    fn on_fitted<T: Send>(
        &self,
        data: &Bound<PyAny>,
        work: impl FnOnce(&Table, &Runtime) -> oddsfit::Result<T> + Send,
    ) -> PyResult<T> {
        self.on(data, &self.0.fitted_needs().map_err(raised)?, work)
    }
}

#[pymethods]
impl Fit {
    #[new]
    fn new(formula: Option<&str>, data: &Bound<PyAny>, spec: &str) -> PyResult<Self> {
        let spec = options::<Spec>(spec)?.formula(formula.unwrap_or(Spec::LIBSVM_FORMULA));
        let (needs, threads) = (spec.needs().map_err(raised)?, spec.runtime().threads());
        with_table(data, &needs, formula.is_none(), Some(threads), |table, watcher| {
            spec.watcher(watcher).fit(table)
        })
        .map(Self)
    }

    #[staticmethod]
    fn load(path: PathBuf) -> PyResult<Self> {
        oddsfit::Fit::load(path).map(Self).map_err(raised)
    }

    #[staticmethod]
    fn from_json(text: &str) -> PyResult<Self> {
        oddsfit::Fit::from_json(text).map(Self).map_err(raised)
    }

    fn to_json(&self) -> String {
        self.0.to_json()
    }

    fn save(&self, path: PathBuf) -> PyResult<()> {
        self.0.save(path).map_err(raised)
    }

    fn summary(&self) -> String {
        json(self.0.summary())
    }

    fn warnings(&self) -> Vec<String> {
        self.0.summary().warnings.iter().map(|warning| in_python_terms(warning)).collect()
    }

    fn text(&self) -> String {
        self.0.to_string()
    }

    fn html(&self) -> String {
        self.0.summary().to_html()
    }

    fn predict<'py>(&self, data: &Bound<'py, PyAny>, intervals: bool) -> PyResult<Columns<'py>> {
        let predictions = self.on(data, &self.0.needs(), |table, runtime| {
            self.0.predict_with(table, intervals, runtime)
        })?;
        Ok(predictions
            .columns()
            .into_iter()
            .map(|(name, values)| (name, values.to_vec().into_pyarray(data.py())))
            .collect())
    }

    fn classify(&self, data: &Bound<PyAny>) -> PyResult<Vec<Option<String>>> {
        self.on(data, &self.0.needs(), |table, runtime| {
            let predictions = self.0.predict_with(table, false, runtime)?;
            Ok((0..table.rows()).map(|row| predictions.label(row).map(String::from)).collect())
        })
    }

    fn effects(&self, data: &Bound<PyAny>) -> PyResult<(String, String)> {
        self.on_fitted(data, |table, runtime| Ok(both_ways(&self.0.effects(table, runtime)?)))
    }

    fn shares(&self, data: &Bound<PyAny>) -> PyResult<(String, String)> {
        self.on_fitted(data, |table, runtime| Ok(both_ways(&self.0.shares(table, runtime)?)))
    }

    fn diagnostics<'py>(
        &self,
        data: &Bound<'py, PyAny>,
    ) -> PyResult<(Columns<'py>, String, String)> {
        let found = self.on_fitted(data, |table, runtime| self.0.diagnostics(table, runtime))?;
        let columns = found
            .columns()
            .into_iter()
            .map(|(name, values)| (name.into(), values.to_vec().into_pyarray(data.py())));
        Ok((columns.collect(), json(&found.variance_inflation), found.to_string()))
    }

    fn contrasts(&self, texts: Vec<String>) -> PyResult<(String, String)> {
        Ok(both_ways(
            &self.0.contrasts(&Vec::from_iter(texts.iter().map(String::as_str))).map_err(raised)?,
        ))
    }

    fn ratio(&self, numerator: &str, denominator: &str) -> PyResult<(String, String)> {
        Ok(both_ways(&self.0.ratio(numerator, denominator).map_err(raised)?))
    }

    fn compare(&self, other: &Self) -> PyResult<(String, String)> {
        Ok(both_ways(&self.0.compare(&other.0).map_err(raised)?))
    }
}
