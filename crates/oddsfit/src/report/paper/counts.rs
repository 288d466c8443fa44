//! The rows and events of each level, and the quantiles at which a curve is read.

use std::collections::HashMap;

use oddsfit_data::{Expr, Table, Unseen, Variable};
use oddsfit_kernels::Runtime;
use serde::Serialize;

use crate::error::{Error, Result};
use crate::family::OutcomeKind;
use crate::output::numbers::{count, number};
use crate::predict::fit::Fit;
use crate::prepare::Prepared;

/// A curve is read at these quantiles of its column, against the middle one.
const QUANTILES: [f64; 5] = [0.1, 0.25, 0.5, 0.75, 0.9];

/// Observations, without any sampling weights.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Counts {
    /// Their number.
    #[serde(serialize_with = "crate::output::json::count")]
    pub n: f64,
    /// The events among them, for a yes-or-no outcome.
    pub events: Option<f64>,
}

/// What the table needs to know of a model's fitted rows.
pub(super) struct Counter {
    /// By a term's name and its level. A number with no levels has all rows.
    counts: HashMap<(String, Option<String>), Counts>,
    /// By a curve's name, its column's quantiles as they are written.
    pub quantiles: HashMap<String, [String; 5]>,
}

/// Whether a variable is a column of zeros and ones, which a table shows as two levels.
pub(super) fn is_flag(fit: &Fit, variable: &Variable) -> bool {
    variable.levels().is_none()
        && (variable.source.is_missingness()
            || fit.schema.get(&variable.name).is_some_and(|own| own.values == [0.0, 1.0]))
}

fn quantiles(values: &[f64], weights: &[f64]) -> [String; 5] {
    let mut order = Vec::from_iter(0..values.len());
    order.sort_unstable_by(|&a, &b| values[a].total_cmp(&values[b]));
    let found = QUANTILES.map(|share| {
        let mut left = share * oddsfit_kernels::sum(weights);
        let reached = order.iter().find(|&&row| {
            left -= weights[row];
            left <= 0.0
        });
        values[*reached.unwrap_or(&order[order.len() - 1])]
    });
    // Three digits of the spread keep years apart, where three of the values would not.
    let size = |value: f64| value.abs().log10().floor();
    let written = |value: f64| {
        number(value, 3 + (size(value) - size(found[4] - found[0])).clamp(0.0, 12.0) as i32)
    };
    found.map(|value| written(value).parse().map_or(written(value), oddsfit_data::format_number))
}

impl Counter {
    /// `table` must have the rows that `fit` was fitted to. Those of a pooled fit are averaged over imputations.
    pub fn new(fit: &Fit, table: &Table, runtime: &Runtime) -> Result<Self> {
        let (summary, completed) = (&fit.summary, fit.completed_rows(table, runtime)?);
        let own = completed.as_ref().unwrap_or(table);
        let Prepared { model_data, frame, strata, .. } =
            Prepared::restricted(&fit.spec, own, runtime, Some((&fit.encoding, &|_| true)))?;
        let (observed, rows) = (&model_data.observed, 0..frame.count());
        let found = strata.map_or(model_data.observations(), |own| own.observations);
        let scale = if completed.is_some() { summary.n / found } else { 1.0 };
        let weight = |row: usize| {
            scale
                * model_data.frequency_of(row)
                * observed.trials.as_ref().map_or(1.0, |own| own[row])
        };
        let (weights, has_events) = (
            Vec::from_iter(rows.clone().map(weight)),
            summary.family.outcome() == OutcomeKind::YesNo,
        );
        let tally = |levels: usize, code: &dyn Fn(usize) -> usize| {
            let mut totals = vec![Counts { n: 0.0, events: has_events.then_some(0.0) }; levels];
            for row in rows.clone() {
                let own = &mut totals[code(row)];
                own.n += weights[row];
                own.events = own
                    .events
                    .map(|events| events + weights[row] * observed.outcome.share(row, 0, 1));
            }
            totals
        };
        let all = tally(1, &|_| 0)[0];
        let differ = |own: f64, other: f64| (own - other).abs() > 1e-9 * other.max(1.0);
        if completed.is_none()
            && (differ(found, summary.n)
                || all.events.zip(summary.events).is_some_and(|(a, b)| differ(a, b)))
        {
            return Err(Error::Data(message!(
                "the model `{}` was fitted to {} rows, and these {} are others; give the table that it was fitted to, or no table",
                summary.formula,
                count(summary.n),
                count(found)
            )));
        }
        let mut counter = Self { counts: HashMap::new(), quantiles: HashMap::new() };
        for variable in &fit.encoding.variables {
            let (name, numbers) = (&variable.name, || frame.numbers(&variable.source));
            let (levels, totals) = match variable.levels() {
                Some(levels) => {
                    let codes = variable.codes(&frame, Unseen::Error)?.0;
                    (
                        levels.iter().cloned().map(Some).collect(),
                        tally(levels.len(), &|row| codes[row] as usize),
                    )
                }
                None if is_flag(fit, variable) => {
                    let values = numbers()?;
                    (
                        vec![Some("0".into()), Some("1".into())],
                        tally(2, &|row| usize::from(values[row] != 0.0)),
                    )
                }
                None => (vec![None], vec![all]),
            };
            counter
                .counts
                .extend(levels.into_iter().map(|level| (name.clone(), level)).zip(totals));
            if variable.is_curve() && matches!(variable.source.unfilled(), Expr::Name(_)) {
                counter.quantiles.insert(name.clone(), quantiles(&numbers()?, &weights));
            }
        }
        Ok(counter)
    }

    pub fn of(&self, term: &str, level: Option<&str>) -> Option<Counts> {
        self.counts.get(&(term.into(), level.map(String::from))).copied()
    }
}
