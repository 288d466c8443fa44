//! What is watched of a scorecard: its points, and its variables in its own bins.

use oddsfit_data::{Needs, Table, Unseen};
use oddsfit_kernels::Runtime;

use super::Scorecard;
use super::variable::Characteristic;
use crate::drift::population::{Population, Quantity, Values};
use crate::drift::{Monitored, baseline, shift};
use crate::error::Result;
use crate::predict::Model;
use crate::results::baseline::Baseline;
use crate::results::stability::Stability;

impl Monitored for Scorecard {
    fn baseline(&self) -> Option<&Baseline> {
        self.baseline.as_ref()
    }

    fn quantities(&self, table: &Table, runtime: &Runtime) -> Result<Population> {
        let assign = |variable: &Characteristic| Ok(variable.assign(table, Unseen::Blank)?.0);
        let bins = runtime.unreported().map(&self.variables, assign)?;
        let bins = bins.into_iter().collect::<Result<Vec<_>>>()?;
        let values = Values::Points(self.total(&bins));
        let score = Quantity { name: "score".into(), values, model_bins: None };
        let quantity = |(variable, bins): (&Characteristic, Vec<u32>)| {
            let values = match variable.levels().0 {
                levels if levels.is_empty() => Values::presence(&variable.source, table)?,
                levels => Values::labels(&variable.source, table, levels)?,
            };
            let names = variable.bins.iter().map(|bin| bin.holds.to_string()).collect();
            Ok(Quantity { name: variable.name.clone(), values, model_bins: Some((bins, names)) })
        };
        let columns = self.variables.iter().zip(bins).map(quantity).collect::<Result<_>>()?;
        Ok(Population::new(vec![score], columns))
    }
}

impl Scorecard {
    /// The same scorecard, with the baseline of the `table` that it was made from.
    pub(super) fn with_baseline(self, table: &Table, runtime: &Runtime) -> Result<Self> {
        let baseline = baseline::of_fitted_rows(&self, &self.target(), table, runtime)?;
        Ok(Self { baseline, ..self })
    }

    /// The columns that [`Self::population`] reads.
    pub fn population_needs(&self) -> Needs {
        let mut needs = self.needs();
        needs.add_numbers(self.spec.weights.iter().chain(&self.spec.sampling_weights));
        needs
    }

    /// The bins of the rows of `table`, which needs no outcome and may have unseen labels. The rows have the
    /// scorecard's own weights, if the table has those.
    pub fn population(&self, table: &Table, runtime: &Runtime) -> Result<Population> {
        Population::of(self, &*table.conformed(&self.schema, runtime)?, runtime)
    }

    /// Compares two of its populations. A [`Monitor`](crate::Monitor) also compares one with the
    /// fitted rows, month by month, and measures outcomes.
    pub fn stability(&self, old: &Population, new: &Population) -> Stability {
        shift::compare(&baseline::summarize(old), new)
    }
}
