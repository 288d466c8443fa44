//! Each command of the package, as a call of the library.

use std::path::PathBuf;

use oddsfit::front::{
    design_matrix, fitted_rows, keywords, linear_predictors, option_value, r_names,
    reading_options, sequential_tests, term_names,
};
use oddsfit::{
    CardSpec, Column, DoseSpec, Error, Fit, Judge, MarginSpec, Model, Monitor, Needs, Runtime,
    Saved, Spec, Table, TableSpec,
};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::reply::{Failure, Part, Reply};
use crate::table::Data;

type Result<T> = std::result::Result<T, Failure>;

pub(crate) struct Call {
    pub models: Vec<Saved>,
    pub data: Data,
    /// The user's options, which the library declares, and the command's own arguments.
    pub options: Value,
    pub arguments: Value,
}

/// A model's file, and what R shows of it.
fn model(saved: &Saved) -> Reply {
    let reply =
        Reply::of(saved).fields("kind", saved.kind()).with("model", Part::Bytes(saved.to_bytes()));
    match saved.fit() {
        Ok(fit) => reply
            .fields("names", r_names(fit, &Default::default()))
            .with("terms", Part::Columns(fit.summary().term_columns())),
        Err(_) => reply,
    }
}

fn owned(columns: Vec<(String, Column)>) -> Part {
    let copy = |column: Column| match column {
        Column::Labels(own) => Column::Labels(oddsfit::Labels::new(
            own.codes().to_vec(),
            own.levels().into(),
            own.order(),
        )),
        Column::Numbers(own) => Column::Numbers(own.into_owned().into()),
        _ => Column::unread(),
    };
    Part::Columns(columns.into_iter().map(|(name, column)| (name, copy(column))).collect())
}

impl Call {
    fn argument<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        Ok(option_value(name, &self.arguments[name])?)
    }

    fn options<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(keywords(&self.options)?)
    }

    /// Runs `work` on the rows, as the first model reads them.
    fn on<T>(
        &self,
        needs: Needs,
        work: impl FnOnce(&Table, &Runtime) -> oddsfit::Result<T>,
    ) -> Result<T> {
        self.data.with(&needs, self.models.first().map(Saved::model), work)
    }

    pub fn run(mut self, command: &str) -> Result<Reply> {
        if let Some(unseen) = self.argument("unseen")? {
            self.models = self.models.into_iter().map(|own| own.with_unseen(unseen)).collect();
        }
        let made = match command {
            "reading_options" => return Ok(Reply::default().fields("names", reading_options())),
            "load" => return Ok(model(&Saved::load(self.argument::<PathBuf>("path")?)?)),
            "fit" => Saved::Fit(self.fit()?.into()),
            "scorecard" => {
                let spec: CardSpec = self.options()?;
                Saved::Scorecard(
                    self.on(spec.needs()?, |table, runtime| spec.fit(table, runtime))?.into(),
                )
            }
            _ => {
                return self.with_model(
                    command,
                    self.models.first().ok_or_else(|| Error::Usage("give a model".into()))?,
                );
            }
        };
        Ok(model(&made).warning(&made.warnings()))
    }

    fn fit(&self) -> Result<Fit> {
        let formula: String = self.argument("formula")?;
        let spec = self.options::<Spec>()?.formula(&formula);
        match self.data.source()? {
            Some(source) => Ok(spec.fit_source(Some(&formula), &source, &self.data.runtime)?.0),
            None => self.on(spec.needs()?, |table, runtime| spec.fit_on(table, runtime)),
        }
    }

    /// The commands that any kind of model has.
    fn with_model(&self, command: &str, saved: &Saved) -> Result<Reply> {
        let (model, done) = (saved.model(), Reply::default());
        let predicted = |model: &dyn Model, intervals: bool| {
            let found = self.on(model.needs(), |table, runtime| {
                model.predict_with(table, intervals, runtime)
            })?;
            Ok(Reply::default()
                .with("columns", owned(found.table_beside(&[])))
                .warning(&found.warnings()))
        };
        Ok(match command {
            "save" => saved.save(self.argument::<PathBuf>("path")?).map(|()| done)?,
            "predict" => return predicted(model, self.argument("intervals")?),
            "explain" => return predicted(&saved.explainer(self.argument("reasons")?)?, false),
            "evaluate" => {
                let judge: Judge = self.options()?;
                let found = self.on(judge.model_needs(model)?, |table, runtime| {
                    judge.model(model, table, runtime)
                })?;
                Reply::of(&found).warning(&found.warnings)
            }
            "stability" => {
                let (monitor, model): (Monitor, _) = (self.options()?, saved.monitored());
                let found = self.on(monitor.needs(model)?, |table, runtime| {
                    monitor.stability(model, table, runtime)
                })?;
                Reply::of(&found).warning(&found.warnings)
            }
            "performance" => {
                let card = saved.scorecard()?;
                let found = self
                    .on(card.report_needs()?, |table, runtime| card.performance(table, runtime))?;
                Reply::of(&found).warning(&found.warnings)
            }
            "report" => {
                let (monitor, path): (Monitor, PathBuf) = (self.options()?, self.argument("path")?);
                oddsfit::check_output(
                    &path,
                    &Vec::from_iter(self.data.source()?.map(|own| own.path)),
                )?;
                let needs = monitor.report_needs(saved.monitored())?;
                self.data.with_any(&needs, Some(model), |table, runtime| {
                    saved.report_with(table, &monitor, runtime)?.save(path)
                })?;
                done
            }
            "sql" => done.fields("text", saved.export()?.to_sql(&self.options()?)?),
            "onnx" => done.with("bytes", Part::Bytes(saved.export()?.to_onnx()?)),
            _ => {
                return self.with_fits(
                    command,
                    &self.models.iter().map(Saved::fit).collect::<oddsfit::Result<Vec<_>>>()?,
                );
            }
        })
    }

    /// The commands of fitted formulas.
    fn with_fits(&self, command: &str, fits: &[&Fit]) -> Result<Reply> {
        let (fit, empty) = (fits[0], Reply::default());
        let spellings = self.argument::<Option<_>>("spellings")?.unwrap_or_default();
        Ok(match command {
            "vcov" => empty.fields("values", fit.estimates()?.covariance.concat()),
            "draws" => fit.draws().map(|own| {
                empty.numbers("draws", [("values", own.values)]).fields("shape", own.shape)
            })?,
            "wald_tests" => Reply::of(&fit.wald_tests()?),
            "group_effects" => Reply::of(&fit.group_effects()?),
            "ratio" => Reply::of(&fit.ratio(
                &self.argument::<String>("numerator")?,
                &self.argument::<String>("denominator")?,
            )?),
            "contrasts" => Reply::of(&fit.contrasts(&Vec::from_iter(
                self.argument::<Vec<String>>("texts")?.iter().map(String::as_str),
            ))?),
            "compare" => Reply::of(&fit.compare(fits[fits.len() - 1])?),
            "sequential" => empty.numbers(
                "columns",
                self.on(fit.fitted_needs()?, |table, runtime| {
                    sequential_tests(fit, table, runtime)
                })?,
            ),
            "names" => empty.fields("names", r_names(fit, &spellings)),
            "term_names" => empty.fields("names", term_names(fit)),
            "fitted_rows" => {
                let rows = self
                    .on(fit.fitted_needs()?, |table, runtime| fitted_rows(fit, table, runtime))?;
                empty.numbers(
                    "columns",
                    [("rows", rows.into_iter().map(|row| row as f64 + 1.0).collect())],
                )
            }
            "design" => empty.numbers(
                "columns",
                self.on(fit.needs(), |table, runtime| {
                    design_matrix(fit, table, &spellings, runtime)
                })?,
            ),
            "link" => {
                let with_errors = self.argument("errors")?;
                let (columns, warnings) = self.on(fit.needs(), |table, runtime| {
                    linear_predictors(fit, table, with_errors, runtime)
                })?;
                empty.numbers("columns", columns).warning(&warnings)
            }
            "diagnostics" => {
                let found =
                    self.on(fit.fitted_needs()?, |table, runtime| fit.diagnostics(table, runtime))?;
                let columns = found
                    .columns()
                    .into_iter()
                    .chain([("response_residual", &found.response_residual[..])]);
                empty.numbers("columns", columns.map(|(name, values)| (name, values.to_vec())))
            }
            "effects" if fit.summary().family.is_stratified() => {
                let found =
                    self.on(fit.fitted_needs()?, |table, runtime| fit.shares(table, runtime))?;
                Reply::of(&found).warning(&found.warnings)
            }
            "effects" => {
                let found =
                    self.on(fit.fitted_needs()?, |table, runtime| fit.effects(table, runtime))?;
                Reply::of(&found).warning(&found.warnings)
            }
            "margins" => {
                let spec: MarginSpec = self.options()?;
                let found =
                    self.on(spec.needs(fit)?, |table, runtime| fit.margins(table, &spec, runtime))?;
                Reply::of(&found).warning(&found.warnings)
            }
            "effective_doses" => {
                let (spec, column): (DoseSpec, String) =
                    (self.options()?, self.argument("column")?);
                Reply::of(&self.on(spec.needs(fit)?, |table, runtime| {
                    fit.effective_doses(table, &column, &spec, runtime)
                })?)
            }
            "loo" => {
                let found = self.on(fit.loo_needs(&fits[1..])?, |table, runtime| {
                    fit.loo(&fits[1..], table, runtime)
                })?;
                Reply::of(&found).warning(&found.warnings)
            }
            "table" => {
                let spec: TableSpec = self.options()?;
                let found =
                    self.data.with_any(&spec.needs(fits)?, Some(fit), |table, runtime| {
                        spec.table(fits, table, runtime)
                    })?;
                self.argument::<Option<PathBuf>>("path")?
                    .map(|path| found.save(path))
                    .transpose()?;
                Reply::of(&found).warning(&found.warnings)
            }
            _ => unreachable!("the package has no command `{command}`"),
        })
    }
}
