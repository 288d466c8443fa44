//! What is watched of a fitted formula: its probabilities, and the raw columns that it reads.

use std::collections::{HashMap, HashSet};

use oddsfit_data::{Column, Expr, Table, distinct_names};
use oddsfit_kernels::Runtime;

use super::Monitored;
use super::population::{Population, Quantity, Values};
use crate::error::Result;
use crate::predict::fit::Fit;
use crate::predict::predictions::Predictions;
use crate::results::baseline::Baseline;

impl Monitored for Fit {
    fn baseline(&self) -> Option<&Baseline> {
        self.baseline.as_deref()
    }

    fn quantities(&self, table: &Table, runtime: &Runtime) -> Result<Population> {
        quantities_with(self, table, self.predict_conformed(table, runtime)?)
    }
}

/// The quantities of a `table` whose `predictions` are at hand.
pub(crate) fn quantities_with(
    fit: &Fit,
    table: &Table,
    predictions: Predictions,
) -> Result<Population> {
    let encoding = &fit.prediction_form_for(table).encoding;
    let (mut factors, mut texts) = (HashMap::new(), HashSet::new());
    for variable in &encoding.variables {
        match (variable.source.as_factor().unwrap_or(&variable.source), variable.levels()) {
            (Expr::Name(name), Some(levels)) => drop(factors.insert(name, levels)),
            _ if variable.is_sparse() => texts.extend(variable.source.names()),
            _ => {}
        }
    }
    let (mut columns, mut exprs) = (Vec::new(), encoding.exprs());
    exprs.extend(fit.random.iter().flat_map(|own| own.encodings()).flat_map(|own| own.exprs()));
    for name in distinct_names(&exprs) {
        if texts.contains(&name) && !matches!(table.column(&name)?, Column::Features(_)) {
            let values = Values::presence(&Expr::Name(name.clone()), table)?;
            columns.push(Quantity { name, values, model_bins: None });
        } else {
            columns.extend(Quantity::of_column(&name, table, factors.get(&name).copied())?);
        }
    }
    Ok(Population::new(Quantity::scores(predictions), columns))
}
