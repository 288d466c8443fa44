//! Fits of several completed tables, which share one encoding and one method.

mod random;
mod rubin;

use oddsfit_data::{Code, Encoding, Table};
use oddsfit_kernels::Runtime;

use super::odds_ratios::with_odds_ratios;
use super::{add_tests, estimate};
use crate::error::{Error, Result};
use crate::predict::fit::Fit;
use crate::prepare::complete_cases::CompleteCases;
use crate::prepare::copies::Copies;
use crate::prepare::imputation::Imputations;
use crate::prepare::{EncodingPlan, Prepared};
use crate::spec::Spec;
use crate::spec::values::{Ci, Method};

/// Where the completed tables come from.
enum Completions {
    Imputed(Box<Imputations>),
    Given(Copies),
}

impl Completions {
    fn new(spec: &Spec, table: &Table, runtime: &Runtime) -> Result<Self> {
        Ok(match &spec.imputation {
            Some(column) => Self::Given(Copies::new(spec, table, column)?),
            None => Self::Imputed(
                Imputations::new(spec, table, spec.impute.unwrap_or(0), runtime)?.into(),
            ),
        })
    }

    fn count(&self) -> usize {
        match self {
            Self::Imputed(own) => own.count(),
            Self::Given(own) => own.rows.len(),
        }
    }

    fn copy<'a>(&self, table: &'a Table, index: usize) -> Result<Table<'a>> {
        match self {
            Self::Imputed(own) => own.completed(table, index),
            Self::Given(own) => Ok(table.taking(&own.rows[index])),
        }
    }

    /// The `first` copy, in the encoding that all will have. Our own imputations repeat values that
    /// it has already, but a copy made elsewhere may have levels and a range of its own.
    fn prepare_first<'a>(
        &self,
        spec: &Spec,
        table: &Table,
        first: &'a Table<'a>,
        runtime: &Runtime,
    ) -> Result<Prepared<'a>> {
        let Self::Given(copies) = self else { return Prepared::new(spec, first, runtime) };
        let (stacked, mut summed) = (table.taking(&copies.rows.concat()), spec.clone());
        summed.min_level_count =
            spec.min_level_count.map(|count| count.saturating_mul(self.count()));
        let mut cases = CompleteCases::new(&summed, &stacked, None, runtime)?;
        let (plan, first_pass, _) = EncodingPlan::of_cases(&summed, &mut cases, None, runtime)?;
        let warnings = [&plan.coding.warnings[..], &first_pass.warnings(&plan.encoding)].concat();
        Ok(Prepared {
            warnings,
            schema: first_pass.inspection.schema,
            ..encoded(spec, first, &plan.encoding, runtime)?
        })
    }
}

fn encoded<'a>(
    spec: &Spec,
    table: &'a Table<'a>,
    encoding: &Encoding,
    runtime: &Runtime,
) -> Result<Prepared<'a>> {
    Prepared::restricted(spec, table, runtime, Some((encoding, &|_| true)))
}

fn fit_copies(
    spec: &Spec,
    completions: &Completions,
    table: &Table,
    first: &Prepared,
    runtime: &Runtime,
) -> Result<Vec<Fit>> {
    let inner = &runtime.serial().unreported();
    let fit = |index: usize| {
        if index == 0 {
            return estimate(spec, first, inner);
        }
        let copy = completions.copy(table, index)?;
        let mut prepared = encoded(spec, &copy, &first.encoding, inner)?;
        prepared.model_data.design.set_centres(first.model_data.design.centres());
        estimate(spec, &prepared, inner)
    };
    let named = |(index, found): (usize, Result<Fit>)| {
        found.map_err(|error| match error {
            Error::Data(_) | Error::Fit(_) if index > 0 => {
                Error::Data(message!("in imputation {}, ", index + 1) + error.message())
            }
            other => other,
        })
    };
    runtime
        .stage("pooling")
        .map(0..completions.count(), fit)?
        .into_iter()
        .enumerate()
        .map(named)
        .collect()
}

/// Pools the fits of the completions of `table`, and gives the result to `finish` with the first of them.
pub(super) fn with_pooled<T>(
    spec: &Spec,
    table: &Table,
    runtime: &Runtime,
    finish: impl FnOnce(Fit, &Prepared) -> Result<T>,
) -> Result<T> {
    let completions = Completions::new(spec, table, runtime)?;
    let first = completions.copy(table, 0)?;
    let first = completions.prepare_first(spec, table, &first, runtime)?;
    // Only estimates and errors are pooled, so Firth's fits need no profiles.
    let each = spec.clone().ci(Ci::Wald);
    let mut fits = fit_copies(&each, &completions, table, &first, runtime)?;
    let switched = fits
        .iter()
        .filter(|own| own.summary.method == Method::Firth && spec.chosen_method() == Method::Auto)
        .count();
    if switched > 0 && (switched < fits.len() || spec.chosen_family().is_by_class()) {
        fits = fit_copies(&each.forcing_firth(), &completions, table, &first, runtime)?;
    }
    let mut fit = Fit { spec: spec.without_watcher(), ..rubin::pool(&fits)? };
    let summary = &mut fit.summary;
    summary.warnings.extend((switched > 0).then(|| {
        Code::Separation.says(format!("Separation shows in {switched} of the {} imputations. All have Firth's fit, so that one method is pooled.", fits.len()))
    }));
    match (&completions, &mut summary.pooling) {
        (Completions::Imputed(own), Some(pooling)) => {
            (pooling.cycles, pooling.predictors, pooling.imputed) =
                (Some(own.cycles()), own.predictors(), own.imputed());
        }
        (Completions::Given(Copies { original: Some(label), .. }), _) => {
            summary.notes.push(format!(
                "Copy {label} still has gaps, so it is taken for the original and left out."
            ));
        }
        _ => {}
    }
    if spec.predictions_only {
        return finish(fit, &first);
    }
    let terms = std::mem::take(&mut summary.terms);
    summary.terms = with_odds_ratios(spec, &first.model_data, summary, terms, runtime)?;
    add_tests(&mut fit, &first.model_data.columns);
    finish(fit, &first)
}
