//! What each command does.

use std::fmt::Display;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use oddsfit::{Error, Family, Fit, Needs, Predictions, Result, Runtime, Source, Spec, Table};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::arguments::{Applied, Command, Format, Reading};
use crate::progress::Bar;

/// The library's options of the same names.
fn translated<T: DeserializeOwned>(options: &impl Serialize) -> Result<T> {
    serde_json::to_value(options)
        .and_then(serde_json::from_value)
        .map_err(|error| Error::Usage(error.to_string()))
}

fn source(path: &Path, reading: &Reading) -> Result<Source> {
    Ok(Source { path: path.into(), options: translated(reading)? })
}

fn load(path: &Path) -> Result<Fit> {
    if path != "-" {
        return Fit::load(path);
    }
    Fit::from_json(
        &std::io::read_to_string(std::io::stdin())
            .map_err(|source| Error::Io { path: "standard input".into(), source })?,
    )
}

/// Refuses, before any work is done, an output that is an input or that has no folder to go to.
fn check_output(output: Option<&PathBuf>, inputs: &[&PathBuf]) -> Result<()> {
    let Some(output) = output else { return Ok(()) };
    if output.is_file()
        && inputs
            .iter()
            .any(|input| input.is_file() && same_file::is_same_file(input, output).unwrap_or(false))
    {
        return Err(Error::Usage(format!(
            "{} is also an input, and would be overwritten; give `--output` another name",
            output.display()
        )));
    }
    let folder = output.parent().filter(|folder| !folder.as_os_str().is_empty());
    folder
        .map(|folder| folder.metadata().map_err(|source| Error::Io { path: folder.into(), source }))
        .transpose()
        .map(drop)
}

/// Writes to a file, whole or not at all, or else to standard output.
fn emit(
    bar: &Bar,
    output: Option<&PathBuf>,
    write: impl Fn(&mut dyn Write) -> std::io::Result<()>,
) -> Result<()> {
    bar.clear();
    let mut buffered = |out: &mut dyn Write| {
        let mut out = BufWriter::new(out);
        write(&mut out).and_then(|()| out.flush())
    };
    match output.filter(|path| path.as_os_str() != "-") {
        Some(path) => oddsfit::write_atomically(path, &mut buffered),
        None => buffered(&mut std::io::stdout().lock())
            .map_err(|source| Error::io("standard output", source)),
    }
}

fn write_json(out: &mut dyn Write, result: &impl Serialize) -> std::io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, result)?;
    writeln!(out)
}

fn show(bar: &Bar, format: Format, result: &(impl Display + Serialize)) -> Result<()> {
    emit(
        bar,
        None,
        |out| if format.json { write_json(out, result) } else { writeln!(out, "{result}") },
    )
}

fn read(applied: &Applied, fit: &Fit, needs: &Needs, runtime: &Runtime) -> Result<Table<'static>> {
    let source = source(&applied.data, &applied.reading)?;
    Ok(if fit.takes_libsvm() {
        oddsfit::read_libsvm(&source, runtime)?
    } else {
        source.read(needs, runtime)?
    })
}

/// One list for each column of the CSV form.
fn as_json(predictions: &Predictions, table: &Table, keep: &[String]) -> Result<serde_json::Value> {
    let mut columns = serde_json::Map::new();
    for name in keep {
        let column = table.column(name)?;
        columns.insert(name.clone(), (0..table.rows()).map(|row| column.text(row)).collect());
    }
    columns.extend(predictions.columns().into_iter().map(|(name, values)| (name, json!(values))));
    columns.insert("label".into(), (0..table.rows()).map(|row| predictions.label(row)).collect());
    Ok(columns.into())
}

pub(crate) fn run(command: Command) -> Result<()> {
    let bar = &Bar::new();
    let runtime = &Runtime::new(None, bar.watcher());
    match command {
        Command::Fit { data, formula, output, format, options, reading } => {
            check_output(output.as_ref(), &[&data])?;
            let (spec, source): (Spec, _) = (translated(&options)?, source(&data, &reading)?);
            let spec = bar.watcher().into_iter().fold(spec, Spec::watcher);
            let fit = match formula {
                Some(formula) => spec.formula(&formula).fit_file(&source)?,
                None if data.extension().is_some_and(|kind| kind == "csv" || kind == "tsv") => {
                    return Err(Error::Usage(format!(
                        "a table needs a formula, as in: oddsfit fit {} \"outcome ~ .\"",
                        data.display()
                    )));
                }
                None => spec.fit_libsvm(&source)?,
            };
            if output.is_some() {
                emit(bar, output.as_ref(), |out| out.write_all(fit.to_json().as_bytes()))?;
            }
            if output.is_some_and(|path| path.as_os_str() == "-") {
                Ok(())
            } else {
                show(bar, format, fit.summary())
            }
        }
        Command::Summary { model, format } => show(bar, format, load(&model)?.summary()),
        Command::Predict { applied, interval, keep, output } => {
            check_output(output.as_ref(), &[&applied.model, &applied.data])?;
            let fit = load(&applied.model)?;
            if applied.format.json {
                let table = read(&applied, &fit, &fit.needs().keeping(&keep), runtime)?;
                let columns =
                    as_json(&fit.predict_with(&table, interval, runtime)?, &table, &keep)?;
                return emit(bar, output.as_ref(), |out| write_json(out, &columns));
            }
            let source = source(&applied.data, &applied.reading)?;
            emit(bar, output.as_ref(), |out| {
                fit.predict_file(&source, &keep, interval, runtime, out)
            })
        }
        Command::Effects { applied } => {
            let fit = load(&applied.model)?;
            let table = read(&applied, &fit, &fit.fitted_needs()?, runtime)?;
            match fit.summary().family {
                Family::Conditional => show(bar, applied.format, &fit.shares(&table, runtime)?),
                _ => show(bar, applied.format, &fit.effects(&table, runtime)?),
            }
        }
        Command::Diagnostics { applied, rows } => {
            let fit = load(&applied.model)?;
            let diagnostics =
                fit.diagnostics(&read(&applied, &fit, &fit.fitted_needs()?, runtime)?, runtime)?;
            if rows {
                emit(bar, None, |out| diagnostics.write_csv(out))
            } else {
                show(bar, applied.format, &diagnostics)
            }
        }
        Command::Contrasts { model, contrasts, format } => show(
            bar,
            format,
            &load(&model)?.contrasts(&Vec::from_iter(contrasts.iter().map(String::as_str)))?,
        ),
        Command::Ratio { model, numerator, denominator, format } => {
            show(bar, format, &load(&model)?.ratio(&numerator, &denominator)?)
        }
        Command::Compare { model, other, format } => {
            show(bar, format, &load(&model)?.compare(&load(&other)?)?)
        }
    }
}
