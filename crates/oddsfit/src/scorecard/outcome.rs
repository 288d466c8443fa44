//! A scorecard's outcome: its two labels, and the weight of each row.

use oddsfit_data::{Expr, ModelFrame, Notice, Table, ValueCounts};
use oddsfit_kernels::{dot, sum};

use super::options::CardSpec;
use crate::error::{Error, Result};
use crate::prepare::classes::two_classes;
use crate::prepare::weighting::Weighting;

/// A bin with fewer rows gets a warning, and no rare bin is made smaller. A rule of thumb.
pub(super) const FEW_ROWS: f64 = 10.0;

/// A share of the rows is multiplied by this, so that rounding in their weights does not decide
/// whether a bin has reached it.
pub(super) const ALMOST: f64 = 1.0 - 1e-9;

/// Each row's weight, which is 0 if it has no outcome, and that weight if it is an event.
pub(super) struct WeightedEvents {
    pub weights: Vec<f64>,
    pub events: Vec<f64>,
    pub totals: [f64; 2],
    /// The effective sample size for each unit of weight. It is 1 without sampling weights.
    pub efficiency: f64,
    /// Whether these are a fold or a bootstrap sample, which may lack a value that an option names.
    pub is_resample: bool,
}

impl WeightedEvents {
    /// The same rows, each taken so many times.
    pub fn resampled(&self, times: &[f64]) -> Self {
        let [weights, events] = [&self.weights, &self.events]
            .map(|values| Vec::from_iter(values.iter().zip(times).map(|(a, b)| a * b)));
        Self { totals: [sum(&weights), sum(&events)], weights, events, is_resample: true, ..*self }
    }

    /// The inverse of the design effect on an event rate p: Σw·p(1 − p) / Σw²(y − p)².
    ///
    /// It is Kish's (1965) where weights are unrelated to the outcome. His would overlook the
    /// precision that oversampling the events buys.
    fn sampling_efficiency(&self) -> f64 {
        let (rate, of_events) = (self.totals[1] / self.totals[0], dot(&self.events, &self.events));
        let of_others = dot(&self.weights, &self.weights) - of_events;
        self.totals[1] * (1.0 - rate) / (of_events * (1.0 - rate).powi(2) + of_others * rate * rate)
    }
}

/// The outcome of a table's rows.
pub(super) struct CardOutcome {
    pub classes: Vec<String>,
    /// The rows with all their weights, for bins and points.
    pub outcomes: WeightedEvents,
    /// The rows without sampling weights, for the counts that are reported.
    pub seen: WeightedEvents,
    /// The warning, if the positive label was guessed.
    pub guess: Option<Notice>,
}

impl CardSpec {
    pub(super) fn response(&self, outcome: &Expr, table: &Table) -> Result<CardOutcome> {
        let spec = self.as_spec();
        let frame = ModelFrame::having(table, spec.weight_column().iter().chain([outcome]))?;
        let (value_counts, weighting) =
            (ValueCounts::of(outcome, &frame)?, Weighting::of(&spec, &frame)?);
        let mut classes = two_classes(&spec, &value_counts)?;
        let codes = frame.labels(outcome)?.recoded(&classes, &outcome.label(), &frame)?;
        let tallied = |weight: &dyn Fn(usize) -> f64, positive: u32| {
            let [mut weights, mut events] = [(); 2].map(|()| vec![0.0; table.rows()]);
            for (position, &code) in codes.iter().enumerate() {
                (weights[frame.row(position)], events[frame.row(position)]) =
                    (weight(position), weight(position) * f64::from(code == positive));
            }
            WeightedEvents {
                totals: [sum(&weights), sum(&events)],
                weights,
                events,
                efficiency: 1.0,
                is_resample: false,
            }
        };
        let [total, events] = tallied(&|position| weighting.weight(position), 1).totals;
        if events == 0.0 || events == total {
            return Err(Error::Data(message!(
                "only one label of `{}` has any weight, so there is nothing to fit",
                outcome.label()
            )));
        }
        let (reversed, guess) = match self.positive {
            Some(_) => (false, None),
            None => super::positive::is_first_class_bad(&value_counts, &classes, events / total)?,
        };
        classes.rotate_left(usize::from(reversed));
        let seen = tallied(&|position| weighting.seen(position), u32::from(!reversed));
        let mut outcomes = tallied(
            &|position| weighting.weight(position) * (seen.totals[0] / total),
            u32::from(!reversed),
        );
        if self.sampling_weights.is_some() {
            outcomes.efficiency = outcomes.sampling_efficiency();
        } else if seen.totals[0] < FEW_ROWS && frame.count() as f64 > seen.totals[0] {
            return Err(Error::Data(message!(
                "as frequencies, the weights add up to only {} rows; if they are shares or survey weights, give them as `--sampling-weights`",
                crate::output::numbers::number(seen.totals[0], 3)
            )));
        }
        Ok(CardOutcome { classes, outcomes, seen, guess })
    }
}
