//! What each command does.

use std::io::Read;
use std::path::{Path, PathBuf};

use oddsfit::{
    Error, Explainer, Judge, Model, Monitor, Notices, Query, Recalibration, Result, Runtime, Saved,
    Source, Spec, Table, message,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::arguments::{Command, ModelAndData};
use crate::options::{ExplainOptions, Reading, UnseenOption};
use crate::output::{
    as_json, check_outputs, emit, save_and_show, show, show_model, write_json, write_report,
};
use crate::progress::Bar;
use crate::values::joined;

/// Two groups of options as one.
#[derive(Serialize)]
struct Joined<A, B> {
    #[serde(flatten)]
    first: A,
    #[serde(flatten)]
    second: B,
}

/// Converts the shell's options, through JSON, to the library's struct with the same field names.
pub(crate) fn translated<T: DeserializeOwned>(options: &impl Serialize) -> Result<T> {
    Ok(oddsfit::front::options(&serde_json::to_value(options).expect("every key is text"))?)
}

pub(crate) fn source(path: &Path, reading: &Reading) -> Result<Source> {
    Ok(Source { path: path.into(), options: translated(reading)? })
}

pub(crate) fn load(path: &Path) -> Result<Saved> {
    if path != "-" {
        return Saved::load(path);
    }
    let mut bytes = Vec::new();
    std::io::stdin()
        .read_to_end(&mut bytes)
        .map_err(|source| Error::io("standard input", source))?;
    Saved::from_bytes(&bytes)
}

/// A model's columns and its outcome, from `data` if there are any.
fn with_outcome(
    model: &dyn Model,
    data: Option<&PathBuf>,
    reading: &Reading,
    runtime: &Runtime,
) -> Result<Option<Table<'static>>> {
    data.map(|data| model.read(&source(data, reading)?, &model.report_needs()?, runtime))
        .transpose()
}

impl UnseenOption {
    pub fn load(&self, path: &Path) -> Result<Saved> {
        let unseen: Option<_> = translated(&self.unseen)?;
        Ok(unseen.into_iter().fold(load(path)?, Saved::with_unseen))
    }
}

impl ExplainOptions {
    fn explainer<'a>(&self, saved: &'a Saved) -> Result<Option<Explainer<'a>>> {
        self.explain.then(|| saved.explainer(self.reasons)).transpose()
    }
}

impl ModelAndData {
    pub fn source(&self) -> Result<Source> {
        source(&self.data, &self.reading)
    }
}

pub(crate) fn run(command: Command) -> Result<()> {
    let bar = &Bar::new();
    let threads = command.threads();
    let runtime = &Runtime::new(threads, bar.watcher());
    match command {
        Command::Fit { data, formula, output, report, format, options, reading } => {
            check_outputs(&[&output, &report], &[&data])?;
            let (spec, source): (Spec, _) = (translated(&options)?, source(&data, &reading)?);
            let spec = bar
                .watcher()
                .into_iter()
                .fold(threads.into_iter().fold(spec, Spec::threads), Spec::watcher);
            if formula.is_none()
                && data.extension().is_some_and(|kind| {
                    [
                        "csv", "tsv", "xlsx", "parquet", "feather", "arrow", "dta", "sav",
                        "sas7bdat", "xpt",
                    ]
                    .iter()
                    .any(|table| kind == *table)
                })
            {
                return Err(Error::Usage(message!(
                    "a table needs a formula, as in: oddsfit fit {} \"outcome ~ .\"",
                    data.display()
                )));
            }
            let runtime = &spec.runtime();
            let (fit, table) = spec.fit_source(formula.as_deref(), &source, runtime)?;
            let page = report.as_ref().map(|_| fit.report(table.as_ref(), runtime));
            save_and_show(bar, output.as_ref(), format, &Saved::Fit(fit.into()))?;
            write_report(bar, report.as_ref(), page)
        }
        Command::Learn(command) => command.run(bar, runtime),
        Command::Performance(command) => command.run(bar, runtime),
        Command::Scorecard(command) => command.run(bar, runtime),
        Command::Table(command) => command.run(bar, runtime),
        Command::Margins(command) => command.run(bar, runtime),
        Command::EffectiveDose(command) => command.run(bar, runtime),
        Command::Stability { inputs, new, periods } => {
            let (saved, monitor): (_, Monitor) = (load(&inputs.model)?, translated(&periods)?);
            let model = saved.monitored();
            let read = |path: &Path| {
                model.read(&source(path, &inputs.reading)?, &monitor.needs(model)?, runtime)
            };
            let stability = match new {
                None => monitor.stability(model, &read(&inputs.data)?, runtime)?,
                Some(new) => {
                    let baseline = monitor.baseline(model, &read(&inputs.data)?, runtime)?;
                    monitor.stability_from(model, &baseline, &read(&new)?, runtime)?
                }
            };
            show(bar, inputs.format, &stability)
        }
        Command::NextToLabel { inputs, count } => {
            let saved = load(&inputs.model)?;
            let table = saved.model().read(&inputs.source()?, &saved.model().needs(), runtime)?;
            let rows = saved.model().predict_with(&table, false, runtime)?.next_to_label(count);
            let numbers = Vec::from_iter(rows.iter().map(|row| row + 1));
            emit(bar, None, |out| match inputs.format.json {
                true => write_json(out, &numbers),
                false => writeln!(out, "row")
                    .and_then(|()| numbers.iter().try_for_each(|row| writeln!(out, "{row}"))),
            })
        }
        Command::Summary { model, data: Some(data), reading, .. } => {
            crate::learn::show_named_weights(bar, &model, &data, &reading, runtime)
        }
        Command::Summary { model, format, .. } => show_model(bar, format, &load(&model)?),
        Command::Predict { inputs, interval, explanation, levels, keep, output } => {
            check_outputs(&[&output], &[&inputs.model, &inputs.data])?;
            let (saved, source) = (levels.load(&inputs.model)?, inputs.source()?);
            let (explainer, keep) = (explanation.explainer(&saved)?, joined(&keep));
            let model = explainer.as_ref().map_or(saved.model(), |explainer| explainer);
            let mut warnings = Notices::default();
            if inputs.format.json {
                let table = model.read(&source, &model.needs().keeping(&keep), runtime)?;
                let found = model.predict_with(&table, interval, runtime)?;
                let columns = as_json(&found, &table, &keep)?;
                emit(bar, output.as_ref(), |out| write_json(out, &columns))?;
                warnings = found.warnings();
            } else {
                emit(bar, output.as_ref(), |out| {
                    model
                        .predict_file(&source, &keep, interval, runtime, out)
                        .map(|found| warnings = found)
                })?;
            }
            warnings.iter().for_each(|warning| bar.note(&format!("warning: {warning}")));
            Ok(())
        }
        Command::Evaluate { first, second, measures, levels, outcome, format, reading } => {
            let judge: Judge = translated(&Joined { first: measures, second: outcome })?;
            let evaluation = match second.to_str().filter(|text| {
                text.contains('~')
                    && !second.exists()
                    && second.extension().is_none_or(|kind| kind != "csv")
            }) {
                Some(formula) => judge.stored(
                    formula,
                    &source(&first, &reading)?.read(&judge.stored_needs(formula)?, runtime)?,
                    runtime,
                ),
                None => {
                    let saved = levels.load(&first)?;
                    let table = saved.model().read(
                        &source(&second, &reading)?,
                        &judge.model_needs(saved.model())?,
                        runtime,
                    )?;
                    judge.model(saved.model(), &table, runtime)
                }
            };
            show(bar, format, &evaluation?)
        }
        Command::Threshold { model, data, rule, output, format, reading } => {
            // Replacing the model by itself with a new threshold loses nothing.
            check_outputs(&[&output], &Vec::from_iter(&data))?;
            let saved = load(&model)?;
            let table = with_outcome(saved.model(), data.as_ref(), &reading, runtime)?;
            let fit = saved.fit()?.with_threshold(translated(&rule)?, table.as_ref(), runtime)?;
            save_and_show(bar, output.as_ref(), format, &Saved::Fit(fit.into()))
        }
        Command::Recalibrate { data, formula, method, outcome, output, format, reading } => {
            check_outputs(&[&output], &[&data])?;
            let judge: Judge = translated(&outcome)?;
            let table = source(&data, &reading)?.read(&judge.stored_needs(&formula)?, runtime)?;
            let fitted =
                Recalibration::fit(&formula, &table, translated(&method)?, &judge, runtime)?;
            save_and_show(bar, output.as_ref(), format, &Saved::Recalibration(fitted))
        }
        Command::Report { model, data, output, plots, periods, reading } => {
            check_outputs(&[&output], &Vec::from_iter(data.iter().chain([&model])))?;
            let (saved, monitor): (_, Monitor) = (load(&model)?, translated(&periods)?);
            let needs = monitor.report_needs(saved.monitored())?;
            let table =
                data.map(|data| saved.model().read(&source(&data, &reading)?, &needs, runtime));
            let page = saved.report_with(table.transpose()?.as_ref(), &monitor, runtime)?;
            plots.iter().try_for_each(|folder| page.save_plots(folder))?;
            if plots.is_some() && output.is_none() {
                Ok(())
            } else {
                emit(bar, output.as_ref(), |out| write!(out, "{page}"))
            }
        }
        Command::Export { model, to, query, explanation, levels, output } => {
            check_outputs(&[&output], &[&model])?;
            let query: Query = translated(&query)?;
            if to == "onnx"
                && (output.is_none()
                    || query.dialect.is_some()
                    || query.table.is_some()
                    || query.keep.is_some())
            {
                return Err(Error::Usage(
                    "`--to onnx` needs `--output`, and takes no `--dialect`, `--table` or `--keep`"
                        .into(),
                ));
            }
            let saved = levels.load(&model)?;
            let export = explanation
                .explainer(&saved)?
                .map_or_else(|| saved.export(), |own| own.export())?;
            let bytes =
                if to == "onnx" { export.to_onnx()? } else { export.to_sql(&query)?.into_bytes() };
            emit(bar, output.as_ref(), |out| out.write_all(&bytes))
        }
        Command::Effects { inputs } => {
            let saved = load(&inputs.model)?;
            let fit = saved.fit()?;
            let table = fit.read(&inputs.source()?, &fit.fitted_needs()?, runtime)?;
            if fit.summary().family.is_stratified() {
                show(bar, inputs.format, &fit.shares(&table, runtime)?)
            } else {
                show(bar, inputs.format, &fit.effects(&table, runtime)?)
            }
        }
        Command::Diagnostics { inputs, rows } => {
            let saved = load(&inputs.model)?;
            let fit = saved.fit()?;
            let found = fit.diagnostics(
                &fit.read(&inputs.source()?, &fit.fitted_needs()?, runtime)?,
                runtime,
            )?;
            if rows {
                emit(bar, None, |out| found.write_csv(out))
            } else {
                show(bar, inputs.format, &found)
            }
        }
        Command::Contrasts { model, contrasts, format } => show(
            bar,
            format,
            &load(&model)?
                .fit()?
                .contrasts(&Vec::from_iter(contrasts.iter().map(String::as_str)))?,
        ),
        Command::Ratio { model, numerator, denominator, format } => {
            show(bar, format, &load(&model)?.fit()?.ratio(&numerator, &denominator)?)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(
                shell,
                &mut <Command as clap::CommandFactory>::command(),
                "oddsfit",
                &mut script,
            );
            emit(bar, None, |out| out.write_all(&script))
        }
        Command::Draws { model } => {
            let text = load(&model)?.fit()?.draws()?.to_csv();
            emit(bar, None, |out| out.write_all(text.as_bytes()))
        }
        Command::Loo { models, data, format, reading } => {
            let saved = models.iter().map(|own| load(own)).collect::<Result<Vec<_>>>()?;
            let fits = saved.iter().map(Saved::fit).collect::<Result<Vec<_>>>()?;
            let table = fits[0].read(
                &source(&data, &reading)?,
                &fits[0].loo_needs(&fits[1..])?,
                runtime,
            )?;
            show(bar, format, &fits[0].loo(&fits[1..], &table, runtime)?)
        }
        Command::GroupEffects { model, format } => {
            show(bar, format, &load(&model)?.fit()?.group_effects()?)
        }
        Command::Compare { model, other, data: Some(data), format, reading } => {
            let (saved, judge) = ([load(&model)?, load(&other)?], Judge::default());
            let models = saved.each_ref().map(Saved::model);
            let table = models[0].read(
                &source(&data, &reading)?,
                &judge.comparison_needs(models)?,
                runtime,
            )?;
            show(bar, format, &judge.compare(models, &table, runtime)?)
        }
        Command::Compare { model, other, format, .. } => {
            show(bar, format, &load(&model)?.fit()?.compare(load(&other)?.fit()?)?)
        }
    }
}
