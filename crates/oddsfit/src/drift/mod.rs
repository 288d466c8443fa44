//! Drift: how far later rows have moved from those that a model was fitted to.
//!
//! A model turns a table into a [`Population`] of scores and columns. One population is summarized
//! as a [`Baseline`], and another is counted in its bins.

pub(crate) mod baseline;
mod bins;
pub(crate) mod fits;
mod performance;
mod periods;
pub(crate) mod population;
pub(crate) mod sample;
pub(crate) mod shift;

use oddsfit_data::{Code, Needs, Notice, Table};
use oddsfit_kernels::Runtime;
use serde::Deserialize;

pub(crate) use self::performance::has_outcomes;
use self::population::{Population, Quantity};
use crate::builders::builders;
use crate::error::{Error, Result};
use crate::output::numbers::number;
use crate::predict::Model;
use crate::results::baseline::Baseline;
use crate::results::stability::{SHIFT_LIMITS, Stability};

/// Below this many rows, chance alone gives ten bins an index of 9/n, which is nearly half of the
/// least that counts as a shift.
const FEW_ROWS: f64 = 200.0;

/// A model whose rows a [`Monitor`] can watch. Every kind of model is one.
pub trait Monitored: Model {
    /// The shares of its fitted rows. An online model has none, nor has one from an older file.
    fn baseline(&self) -> Option<&Baseline> {
        None
    }

    /// The scores and the columns of a `table` that has been read by its schema, without weights.
    #[doc(hidden)]
    fn quantities(&self, table: &Table, runtime: &Runtime) -> Result<Population> {
        let scores = Quantity::scores(self.predict_with(table, false, runtime)?);
        let columns = self.needs().named;
        let mut seen = std::collections::HashSet::new();
        let columns = columns.iter().filter(|name| seen.insert(*name));
        let columns = columns.filter_map(|name| Quantity::of_column(name, table, None).transpose());
        Ok(Population::new(scores, columns.collect::<Result<_>>()?))
    }
}

/// The options of a check for drift.
///
/// ```
/// use oddsfit::{Monitor, Runtime, Spec, Table};
///
/// let old = Table::new().labels("y", ["no", "yes", "no", "yes"]).labels("shop", ["a", "a", "b", "b"]);
/// let fit = Spec::new("y ~ shop").fit(&old)?;
/// let new = Table::new().labels("shop", ["a", "a", "a", "b"]);
/// let found = Monitor::default().stability(&fit, &new, &Runtime::default())?;
/// // The shares moved from a half each to 3/4 and 1/4.
/// assert!((found.variables[0].psi - 0.25 * 3f64.ln()).abs() < 1e-12);
/// # Ok::<(), oddsfit::Error>(())
/// ```
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Monitor {
    /// A column of dates in the new rows, to measure each month as well as the whole.
    pub by: Option<String>,
}

builders!(Monitor {
    by: &str => String,
});

impl Monitor {
    /// The columns that it reads. A table may lack the outcome and the weights.
    pub fn needs(&self, model: &dyn Monitored) -> Result<Needs> {
        let mut needs = model.needs();
        needs.add(model.target().needs()?);
        needs.add_groups(self.by.as_slice());
        Ok(needs)
    }

    /// The columns that [`Saved::report_with`](crate::Saved::report_with) reads.
    pub fn report_needs(&self, model: &dyn Monitored) -> Result<Needs> {
        let mut needs = model.report_needs()?;
        needs.add_groups(self.by.as_slice());
        Ok(needs)
    }

    /// Compares the rows of `new` with the baseline that `model` keeps.
    pub fn stability(
        &self,
        model: &dyn Monitored,
        new: &Table,
        runtime: &Runtime,
    ) -> Result<Stability> {
        let baseline = model.baseline().ok_or_else(|| {
            Error::Data("this model keeps no baseline, as it is an online model or was saved by an earlier oddsfit; give `stability` the old table before the new one, or refit".into())
        })?;
        self.stability_from(model, baseline, new, runtime)
    }

    /// The baseline of all rows of `old`, for [`Self::stability_from`].
    pub fn baseline(
        &self,
        model: &dyn Monitored,
        old: &Table,
        runtime: &Runtime,
    ) -> Result<Baseline> {
        let old = &*old.conformed(&model.schema(), runtime)?;
        let part = model.fitted_part(old);
        Ok(baseline::summarize(&Population::of(model, part.as_ref().unwrap_or(old), runtime)?))
    }

    /// Compares the rows of `new` with a `baseline` of the same model.
    pub fn stability_from(
        &self,
        model: &dyn Monitored,
        baseline: &Baseline,
        new: &Table,
        runtime: &Runtime,
    ) -> Result<Stability> {
        let new = &*new.conformed(&model.schema(), runtime)?;
        let part = model.fitted_part(new);
        let new = part.as_ref().unwrap_or(new);
        let population = Population::of(model, new, runtime)?;
        if !shift::has_scores_of(baseline, &population) {
            return Err(Error::Data("the baseline is of another model's scores; make one from the old table with this model".into()));
        }
        let mut stability = shift::compare(baseline, &population);
        drop(population);
        match performance::measure(model, new, runtime) {
            Ok(performance) => stability.performance = performance,
            // The shifts need no outcome, so one that cannot be read does not cost them.
            Err(error @ (Error::Table(_) | Error::Data(_))) => stability.warnings.push(
                Code::TestSkipped
                    .says(message!("The outcomes were not measured: ") + error.message()),
            ),
            Err(error) => return Err(error),
        }
        let names = self.needs(model)?.named;
        let months = self.by.as_ref().map(|by| periods::rows_by_month(new, by)).transpose()?;
        for (month, rows) in months.into_iter().flatten() {
            let (table, runtime) = (new.gather(&rows, &names), &runtime.unreported());
            let Some(population) = Population::if_any(model, &table, runtime)? else { continue };
            let performance = stability
                .performance
                .as_ref()
                .map(|_| performance::measure(model, &table, runtime));
            stability.periods.push(Stability {
                period: Some(month),
                performance: performance.transpose()?.flatten(),
                ..shift::compare(baseline, &population)
            });
        }
        let warnings =
            [few_rows(&stability), reweighted(baseline, &stability), model.scope_warning(new)];
        stability.warnings.extend(warnings.into_iter().flatten());
        Ok(stability)
    }
}

/// The warning where an index that counts as a shift may be chance.
fn few_rows(stability: &Stability) -> Option<Notice> {
    let is_doubtful = |own: &&Stability| {
        own.n < FEW_ROWS
            && own.variables.iter().chain([&own.score]).any(|shift| shift.psi >= SHIFT_LIMITS[0])
    };
    let mut doubtful = std::iter::once(stability).chain(&stability.periods).filter(is_doubtful);
    let subject = match (&doubtful.next()?.period, doubtful.count()) {
        (None, _) => "The new table has".to_owned(),
        (Some(period), 0) => format!("The period {period} has"),
        (Some(period), others) => format!("{} periods, from {period} on, have", others + 1),
    };
    Some(Code::FewRows.says(format!(
        "{subject} fewer than {FEW_ROWS} rows. With n rows in ten bins, chance alone gives an index of about 9/n."
    )))
}

/// The warning where rows that are no sample of the population may be taken for drift.
fn reweighted(baseline: &Baseline, stability: &Stability) -> Option<Notice> {
    let (prevalence, observed) = (baseline.prevalence?, stability.performance.as_ref()?.observed?);
    // Twice or half the odds is more than drift usually does, and less than oversampling does.
    let odds_ratio = observed * (1.0 - prevalence) / (prevalence * (1.0 - observed));
    (!(0.5..=2.0).contains(&odds_ratio)).then(|| {
        Code::Weights.says(format!(
            "The baseline is weighted to the model's prevalence of {prevalence}, and the new rows' share of events is {}. If they were sampled by outcome, that alone shifts them and their calibration.",
            number(observed, 2)
        ))
    })
}
