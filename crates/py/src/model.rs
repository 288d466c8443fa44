//! Models of every kind: tables in, and results out.

use std::path::PathBuf;

use numpy::{IntoPyArray, PyArray1, PyArray2};
use oddsfit::{
    Column, DoseSpec, Export, Fit, Judge, MarginSpec, Monitor, Needs, Predictions, Runtime, Saved,
    Table,
};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::call::{OddsfitError, both_ways, json, option, options, raised, warn};
use crate::table::with_table;

type Columns<'py> = Vec<(String, Bound<'py, PyArray1<f64>>)>;

#[pyclass(module = "oddsfit._native")]
pub(crate) struct Model(pub Saved);

impl From<Fit> for Model {
    fn from(fit: Fit) -> Self {
        Self(Saved::Fit(fit.into()))
    }
}

#[pyclass(frozen, module = "oddsfit._native")]
pub(crate) struct Report(pub oddsfit::Report);

#[pymethods]
impl Report {
    fn html(&self) -> String {
        self.0.to_html()
    }

    fn plots(&self) -> Vec<(&str, &str, &str)> {
        self.0.plots().map(|plot| (&*plot.name, &*plot.caption, &*plot.svg)).collect()
    }

    fn save(&self, path: PathBuf) -> PyResult<()> {
        self.0.save(path).map_err(raised)
    }

    fn save_plots(&self, folder: PathBuf) -> PyResult<()> {
        self.0.save_plots(folder).map_err(raised)
    }
}

/// A plot's caption and its SVG.
type Figure = (String, String);
type Figures = [Option<Figure>; 2];

pub(crate) fn figure(plot: oddsfit::Plot) -> Figure {
    (plot.caption, plot.svg)
}

/// Numbers as arrays, and labels as lists with `None` for a missing value.
fn translated<'py>(
    py: Python<'py>,
    columns: Vec<(String, Column)>,
) -> PyResult<Vec<(String, Bound<'py, PyAny>)>> {
    let values = |column: Column| match column {
        Column::Labels(labels) => {
            Vec::from_iter(labels.codes().iter().map(|&code| labels.levels().get(code as usize)))
                .into_bound_py_any(py)
        }
        Column::Numbers(numbers) => numbers.into_owned().into_pyarray(py).into_bound_py_any(py),
        _ => ().into_bound_py_any(py),
    };
    columns.into_iter().map(|(name, column)| Ok((name, values(column)?))).collect()
}

impl Model {
    pub fn fit(&self) -> PyResult<&Fit> {
        self.0.fit().map_err(raised)
    }

    fn on<T: Send>(
        &self,
        data: &Bound<PyAny>,
        needs: oddsfit::Result<Needs>,
        work: impl FnOnce(&Table, &Runtime) -> oddsfit::Result<T> + Send,
    ) -> PyResult<T> {
        if let (Saved::Online(online), Some(lines)) = (&self.0, crate::online::lines(data)?) {
            return lines.run(data.py(), |lines, runtime| {
                work(&online.read_lines(lines, runtime)?, runtime)
            });
        }
        with_table(
            data,
            &needs.map_err(raised)?,
            |source, needs, runtime| self.0.model().read(source, needs, runtime),
            None,
            work,
        )
    }

    pub fn on_any<T: Send>(
        &self,
        data: Option<&Bound<PyAny>>,
        needs: oddsfit::Result<Needs>,
        work: impl FnOnce(Option<&Table>, &Runtime) -> oddsfit::Result<T> + Send,
    ) -> PyResult<T> {
        match data {
            Some(data) => self.on(data, needs, |table, runtime| work(Some(table), runtime)),
            None => work(None, &Runtime::default()).map_err(raised),
        }
    }

    fn predictions(&self, data: &Bound<PyAny>, intervals: bool) -> PyResult<Predictions> {
        self.predictions_of(self.0.model(), data, intervals)
    }

    fn predictions_of(
        &self,
        model: &dyn oddsfit::Model,
        data: &Bound<PyAny>,
        intervals: bool,
    ) -> PyResult<Predictions> {
        let found = self.on(data, Ok(model.needs()), |table, runtime| {
            model.predict_with(table, intervals, runtime)
        })?;
        warn(data.py(), &found.warnings()).map(|()| found)
    }

    fn export(&self, explain: bool, reasons: &str) -> PyResult<Export> {
        match (explain, option("reasons", reasons)?) {
            (true, reasons) => self.0.explainer(reasons).and_then(|explainer| explainer.export()),
            (false, None) => self.0.export(),
            (false, Some(_)) => {
                return Err(OddsfitError::new_err("`reasons=` needs `explain=True`"));
            }
        }
        .map_err(raised)
    }
}

#[pymethods]
impl Model {
    #[staticmethod]
    fn load(path: PathBuf) -> PyResult<Self> {
        Saved::load(path).map(Self).map_err(raised)
    }

    #[staticmethod]
    fn from_bytes(bytes: &[u8]) -> PyResult<Self> {
        Saved::from_bytes(bytes).map(Self).map_err(raised)
    }

    fn to_bytes(&self) -> Vec<u8> {
        self.0.to_bytes()
    }

    fn save(&self, path: PathBuf) -> PyResult<()> {
        self.0.save(path).map_err(raised)
    }

    fn with_unseen(&self, unseen: &str) -> PyResult<Self> {
        Ok(Self(self.0.clone().with_unseen(option("unseen", unseen)?)))
    }

    fn kind(&self) -> &str {
        self.0.kind()
    }

    fn summary(&self) -> String {
        json(&self.0)
    }

    fn text(&self) -> String {
        self.0.to_string()
    }

    fn needs(&self) -> Vec<String> {
        self.0.model().needs().named
    }

    fn predict<'py>(&self, data: &Bound<'py, PyAny>, intervals: bool) -> PyResult<Columns<'py>> {
        let found = self.predictions(data, intervals)?;
        Ok(found
            .columns()
            .into_iter()
            .map(|(name, values)| (name, PyArray1::from_slice(data.py(), values)))
            .collect())
    }

    /// Every column that the shell's `predict` writes.
    fn predict_table<'py>(
        &self,
        data: &Bound<'py, PyAny>,
        taken: Vec<String>,
    ) -> PyResult<Vec<(String, Bound<'py, PyAny>)>> {
        translated(data.py(), self.predictions(data, false)?.table_beside(&taken))
    }

    /// Whether a row's prediction depends on other rows.
    fn needs_strata(&self) -> bool {
        self.0.fit().is_ok_and(|fit| fit.summary().family == oddsfit::Family::Conditional)
    }

    fn next_to_label(&self, data: &Bound<PyAny>, count: usize) -> PyResult<Vec<usize>> {
        Ok(self.predictions(data, false)?.next_to_label(count))
    }

    /// Every column that the shell's `predict --explain` writes.
    fn explain<'py>(
        &self,
        data: &Bound<'py, PyAny>,
        reasons: &str,
    ) -> PyResult<Vec<(String, Bound<'py, PyAny>)>> {
        let explainer = self.0.explainer(option("reasons", reasons)?).map_err(raised)?;
        translated(data.py(), self.predictions_of(&explainer, data, false)?.table_beside(&[]))
    }

    /// Compares `new` with `old`, or else with the model's baseline.
    fn stability(
        &self,
        old: Option<&Bound<PyAny>>,
        new: &Bound<PyAny>,
        monitor: &str,
    ) -> PyResult<(String, String)> {
        let (monitor, model): (Monitor, _) = (options(monitor)?, self.0.monitored());
        let summarize = |old| {
            self.on(old, monitor.needs(model), |table, runtime| {
                monitor.baseline(model, table, runtime)
            })
        };
        let baseline = old.map(summarize).transpose()?;
        let found = self.on(new, monitor.needs(model), |table, runtime| match &baseline {
            Some(baseline) => monitor.stability_from(model, baseline, table, runtime),
            None => monitor.stability(model, table, runtime),
        })?;
        warn(new.py(), &found.warnings).map(|()| both_ways(&found))
    }

    fn classify(&self, data: &Bound<PyAny>) -> PyResult<Vec<Option<String>>> {
        let found = self.predictions(data, false)?;
        Ok((0..found.rows()).map(|row| found.label(row).map(String::from)).collect())
    }

    fn evaluate(&self, data: &Bound<PyAny>, judge: &str) -> PyResult<(String, String)> {
        let (judge, model): (Judge, _) = (options(judge)?, self.0.model());
        let found = self.on(data, judge.model_needs(model), |table, runtime| {
            judge.model(model, table, runtime)
        })?;
        warn(data.py(), &found.warnings).map(|()| both_ways(&found))
    }

    fn report(&self, data: Option<&Bound<PyAny>>, monitor: &str) -> PyResult<Report> {
        let monitor: Monitor = options(monitor)?;
        let needs = monitor.report_needs(self.0.monitored());
        self.on_any(data, needs, |table, runtime| self.0.report_with(table, &monitor, runtime))
            .map(Report)
    }

    fn to_sql(&self, query: &str, explain: bool, reasons: &str) -> PyResult<String> {
        self.export(explain, reasons)?.to_sql(&options(query)?).map_err(raised)
    }

    fn to_onnx(&self, explain: bool, reasons: &str) -> PyResult<Vec<u8>> {
        self.export(explain, reasons)?.to_onnx().map_err(raised)
    }

    fn with_threshold(&self, data: Option<&Bound<PyAny>>, rule: &str) -> PyResult<Self> {
        let (fit, rule) = (self.fit()?, options(rule)?);
        self.on_any(data, fit.fitted_needs(), |table, runtime| {
            fit.with_threshold(rule, table, runtime)
        })
        .map(Self::from)
    }

    /// Issues its warnings.
    fn warn(&self, py: Python) -> PyResult<()> {
        warn(py, &self.0.warnings())
    }

    /// The table as `"html"`, `"csv"` or `"markdown"`.
    fn table(&self, form: &str) -> PyResult<String> {
        Ok(match form {
            "csv" => self.0.to_csv().map_err(raised)?,
            "markdown" => self.fit()?.summary().to_markdown(),
            _ => self.fit()?.summary().to_html(),
        })
    }

    fn term_columns<'py>(&self, py: Python<'py>) -> PyResult<Vec<(String, Bound<'py, PyAny>)>> {
        translated(py, self.fit()?.summary().term_columns())
    }

    fn term_names(&self) -> PyResult<Vec<String>> {
        Ok(self.fit()?.summary().terms.iter().map(|term| term.full_name()).collect())
    }

    fn covariance<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let fit = self.fit()?;
        let estimates = py.detach(|| fit.estimates()).map_err(raised)?;
        Ok(PyArray2::from_vec2(py, &estimates.covariance)?)
    }

    fn effects(&self, data: &Bound<PyAny>) -> PyResult<(String, String)> {
        let fit = self.fit()?;
        let found =
            self.on(data, fit.fitted_needs(), |table, runtime| fit.effects(table, runtime))?;
        warn(data.py(), &found.warnings).map(|()| both_ways(&found))
    }

    /// The fields and the text, and any plots of the risks and of the odds ratios.
    fn margins(&self, data: &Bound<PyAny>, spec: &str) -> PyResult<((String, String), Figures)> {
        let (fit, spec): (_, MarginSpec) = (self.fit()?, options(spec)?);
        let found =
            self.on(data, spec.needs(fit), |table, runtime| fit.margins(table, &spec, runtime))?;
        warn(data.py(), &found.warnings)?;
        Ok((
            both_ways(&found),
            [found.risk_plot(), found.odds_ratio_plot()].map(|own| own.map(figure)),
        ))
    }

    fn effective_doses(
        &self,
        data: &Bound<PyAny>,
        column: &str,
        spec: &str,
    ) -> PyResult<(String, String)> {
        let (fit, spec): (_, DoseSpec) = (self.fit()?, options(spec)?);
        let found = self.on(data, spec.needs(fit), |table, runtime| {
            fit.effective_doses(table, column, &spec, runtime)
        });
        found.map(|own| both_ways(&own))
    }

    fn wald_tests(&self) -> PyResult<(String, String)> {
        Ok(both_ways(&self.fit()?.wald_tests().map_err(raised)?))
    }

    fn compare_auc(
        &self,
        other: &Self,
        data: &Bound<PyAny>,
        judge: &str,
    ) -> PyResult<(String, String)> {
        let (judge, models): (Judge, _) = (options(judge)?, [self.0.model(), other.0.model()]);
        let found = self.on(data, judge.comparison_needs(models), |table, runtime| {
            judge.compare(models, table, runtime)
        })?;
        warn(data.py(), &found.warnings).map(|()| both_ways(&found))
    }

    fn shares(&self, data: &Bound<PyAny>) -> PyResult<(String, String)> {
        let fit = self.fit()?;
        let found =
            self.on(data, fit.fitted_needs(), |table, runtime| fit.shares(table, runtime))?;
        warn(data.py(), &found.warnings).map(|()| both_ways(&found))
    }

    fn diagnostics<'py>(
        &self,
        data: &Bound<'py, PyAny>,
    ) -> PyResult<(Columns<'py>, String, String)> {
        let fit = self.fit()?;
        let found =
            self.on(data, fit.fitted_needs(), |table, runtime| fit.diagnostics(table, runtime))?;
        let columns = found
            .columns()
            .into_iter()
            .map(|(name, values)| (name.into(), PyArray1::from_slice(data.py(), values)));
        Ok((columns.collect(), json(&found.variance_inflation), found.to_string()))
    }

    fn contrasts(&self, texts: Vec<String>) -> PyResult<(String, String)> {
        Ok(both_ways(
            &self
                .fit()?
                .contrasts(&Vec::from_iter(texts.iter().map(String::as_str)))
                .map_err(raised)?,
        ))
    }

    fn ratio(&self, numerator: &str, denominator: &str) -> PyResult<(String, String)> {
        Ok(both_ways(&self.fit()?.ratio(numerator, denominator).map_err(raised)?))
    }

    /// The values, and their shape.
    fn draws<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyArray1<f64>>, [usize; 3])> {
        let found = self.fit()?.draws().map_err(raised)?;
        Ok((found.values.into_pyarray(py), found.shape))
    }

    fn loo(&self, data: &Bound<PyAny>, others: Vec<PyRef<Self>>) -> PyResult<(String, String)> {
        let (fit, others) =
            (self.fit()?, others.iter().map(|own| own.fit()).collect::<PyResult<Vec<_>>>()?);
        let found = self
            .on(data, fit.loo_needs(&others), |table, runtime| fit.loo(&others, table, runtime))?;
        warn(data.py(), &found.warnings).map(|()| both_ways(&found))
    }

    fn group_effects(&self) -> PyResult<(String, String)> {
        Ok(both_ways(&self.fit()?.group_effects().map_err(raised)?))
    }

    fn compare(&self, other: &Self) -> PyResult<(String, String)> {
        Ok(both_ways(&self.fit()?.compare(other.fit()?).map_err(raised)?))
    }
}
