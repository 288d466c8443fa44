//! Tables from paths and data frames, and a runtime that hears R's interrupts.

use std::ffi::{c_int, c_void};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use oddsfit::front::{keywords, option_value, refuse_file_options};
use oddsfit::{Column, Error, Labels, LevelOrder, Needs, Request, Runtime, Source, Table};
use savvy::{FunctionArgs, FunctionSexp, IntegerSexp, ListSexp, RealSexp, Sexp};
use serde_json::Value;

use crate::reply::Failure;
use crate::values::from_r;

unsafe extern "C" {
    fn R_CheckUserInterrupt();
    fn R_ToplevelExec(function: unsafe extern "C" fn(*mut c_void), data: *mut c_void) -> c_int;
}

/// Whether the user has asked R to stop. Only R's own thread may ask.
fn is_interrupted() -> bool {
    unsafe extern "C" fn check(_: *mut c_void) {
        // SAFETY: on an interrupt this jumps to `R_ToplevelExec`, over a frame that owns nothing.
        unsafe { R_CheckUserInterrupt() }
    }
    // SAFETY: this is R's thread, and `check` reads no data.
    unsafe { R_ToplevelExec(check, std::ptr::null_mut()) == 0 }
}

/// The rows of a call, as `describe_data` in the package gives them.
pub(crate) struct Data {
    /// Their `path`, or else the `names` and the number of `rows`; how to read them; any limit on `threads`.
    described: Value,
    /// Converts a data frame's column, given its number.
    column: Option<FunctionSexp>,
    pub runtime: Runtime,
}

/// A column as `describe_column` in the package gives it.
struct Given {
    about: Value,
    numbers: Option<RealSexp>,
    integers: Option<IntegerSexp>,
    /// Keeps those from R's garbage collector.
    _held: savvy::EvalResult,
}

impl Given {
    fn new(convert: &FunctionSexp, index: usize) -> savvy::Result<Self> {
        let mut arguments = FunctionArgs::new();
        arguments.add("", index as f64 + 1.0)?;
        let held = convert.call(arguments)?;
        let parts = ListSexp::try_from(Sexp(held.inner()))?;
        Ok(Self {
            about: parts.get("about").map(from_r).transpose()?.unwrap_or_default(),
            numbers: parts.get("numbers").map(RealSexp::try_from).transpose()?,
            integers: parts.get("integers").map(IntegerSexp::try_from).transpose()?,
            _held: held,
        })
    }

    fn column(&self) -> Column<'_> {
        let integers = self.integers.as_ref().map_or(&[][..], IntegerSexp::as_slice).iter();
        // NA is the least integer, and codes count from 1.
        let codes =
            || Vec::from_iter(integers.clone().map(|&own| own.max(0).wrapping_sub(1) as u32));
        let numbers = self.numbers.as_ref().map(RealSexp::as_slice);
        match (self.about["problem"].as_str(), self.about["levels"].as_array(), numbers) {
            (Some(problem), ..) => Column::Unusable(problem.into()),
            (_, Some(levels), _) => {
                let order = if self.about["is_ranked"] == true {
                    LevelOrder::Ranked
                } else {
                    LevelOrder::Declared
                };
                Column::Labels(Labels::new(
                    codes(),
                    levels.iter().filter_map(Value::as_str).map(String::from).collect(),
                    order,
                ))
            }
            (.., Some(seconds)) if self.integers.is_some() => Column::Labels(Labels::from_times(
                codes(),
                &Vec::from_iter(seconds.iter().map(|own| (own * 1e6).round() as i64)),
            )),
            (.., Some(numbers)) => Column::Numbers(numbers.into()),
            _ => Column::Numbers(
                integers.map(|&own| if own == i32::MIN { f64::NAN } else { own.into() }).collect(),
            ),
        }
    }
}

impl Data {
    pub fn new(given: Sexp) -> Result<Self, Failure> {
        let parts = ListSexp::try_from(given)?;
        let described = parts.get("about").map(from_r).transpose()?.unwrap_or_default();
        let (caller, has_stopped) = (std::thread::current().id(), AtomicBool::new(false));
        // Asking uses the interrupt up, so it is remembered.
        let watcher = Arc::new(move |_| {
            !(has_stopped
                .fetch_or(std::thread::current().id() == caller && is_interrupted(), Relaxed)
                || has_stopped.load(Relaxed))
        });
        let runtime = Runtime::new(option_value("threads", &described["threads"])?, Some(watcher));
        Ok(Self {
            column: parts.get("column").map(FunctionSexp::try_from).transpose()?,
            described,
            runtime,
        })
    }

    pub fn source(&self) -> Result<Option<Source>, Failure> {
        let Some(path) = self.described["path"].as_str() else { return Ok(None) };
        Ok(Some(Source { path: path.into(), options: keywords(&self.described["reading"])? }))
    }

    /// Runs `work` on the columns that it `needs`, or on no table if the call has none. A `model` reads a file in its own way.
    pub fn with_any<T>(
        &self,
        needs: &Needs,
        model: Option<&dyn oddsfit::Model>,
        work: impl FnOnce(Option<&Table>, &Runtime) -> oddsfit::Result<T>,
    ) -> Result<T, Failure> {
        let runtime = &self.runtime;
        let Some(convert) = &self.column else {
            let read = |source: Source| {
                model.map_or_else(
                    || Ok(source.read(needs, runtime)?),
                    |own| own.read(&source, needs, runtime),
                )
            };
            return Ok(work(self.source()?.map(read).transpose()?.as_ref(), runtime)?);
        };
        refuse_file_options(&self.described["reading"])?;
        let (names, request): (Vec<String>, _) = (
            option_value("data", &self.described["names"])?,
            Request::new(needs, &keywords(&self.described["reading"])?),
        );
        let wanted = request.selects(&names).into_iter().enumerate();
        let given = wanted
            .map(|(index, wanted)| wanted.map(|_| Given::new(convert, index)).transpose())
            .collect::<savvy::Result<Vec<_>>>()?;
        let mut table = Table::with_rows(option_value("data", &self.described["rows"])?);
        for (name, given) in names.iter().zip(&given) {
            table = table.with(name, given.as_ref().map_or_else(Column::unread, Given::column));
            let Some(Given { about, .. }) = given else { continue };
            let pairs = about["value_labels"].as_object().into_iter().flatten();
            let pairs = pairs.map(|(label, code)| {
                (code.as_str().map_or_else(|| code.to_string(), String::from), label.clone())
            });
            table = table.labelled(name, about["label"].as_str(), pairs.collect());
        }
        Ok(work(Some(&request.interpret(table, runtime).map_err(Error::from)?), runtime)?)
    }

    /// The same, where there must be a table.
    pub fn with<T>(
        &self,
        needs: &Needs,
        model: Option<&dyn oddsfit::Model>,
        work: impl FnOnce(&Table, &Runtime) -> oddsfit::Result<T>,
    ) -> Result<T, Failure> {
        self.with_any(needs, model, |table, runtime| {
            work(
                table.ok_or_else(|| {
                    Error::Usage("this needs rows; give a data frame or the path of a file".into())
                })?,
                runtime,
            )
        })
    }
}
