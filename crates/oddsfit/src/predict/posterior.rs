//! Predictions at each of a posterior's draws.

use oddsfit_data::ModelFrame;
use oddsfit_kernels::Runtime;

use super::fit::Fit;
use super::row_predictor::RowPredictor;
use crate::error::Result;

/// Draws are thinned so that those times the table's rows stay below the first, but not to fewer than the second.
const MOST_PREDICTIONS: usize = 20_000_000;
const LEAST_DRAWS: usize = 1_000;
/// The rows whose predictions at all draws are held at once, by each thread.
const ROWS_AT_ONCE: usize = 256;

impl Fit {
    pub(crate) fn has_draws(&self) -> bool {
        !self.predictors[0].draws.is_empty()
    }

    /// `work` for the rows of `frame` at evenly spaced draws, which are the same for any rows of one table.
    pub(crate) fn at_draws<T>(
        &self,
        frame: &ModelFrame,
        runtime: &Runtime,
        mut work: impl FnMut(&RowPredictor) -> Result<T>,
    ) -> Result<Vec<T>> {
        let (draws, random) = (&self.predictors[0].draws, self.random.as_deref());
        let wanted = (MOST_PREDICTIONS / frame.table().rows().max(1)).max(LEAST_DRAWS);
        let stride = random
            .and_then(|own| own.draws.as_ref())
            .map_or((draws.len() / wanted).max(1), |own| own.stride);
        let mut own = RowPredictor::new(self, frame, runtime)?;
        own.wants_gradients = false;
        let at = |draw: usize| {
            runtime.poll(0, 0)?;
            own.parameters = own.parameter_map.scatter(draws[draw].iter().copied().enumerate());
            random
                .zip(own.random.as_mut())
                .into_iter()
                .for_each(|(random, rows)| random.move_to(draw, rows));
            work(&own)
        };
        (0..draws.len()).step_by(stride).map(at).collect()
    }

    /// `work` for each position in `frame`, which is shown the draws of each of that row's probabilities.
    pub(crate) fn by_row_of_draws<T: Send>(
        &self,
        frame: &ModelFrame,
        runtime: &Runtime,
        work: impl Fn(usize, Vec<Vec<f64>>) -> T + Sync,
    ) -> Result<Vec<T>> {
        let of_rows = |first: usize| -> Result<Vec<T>> {
            let part = frame.select(first..frame.count().min(first + ROWS_AT_ONCE));
            let count = part.count();
            let found = self.at_draws(&part, &runtime.serial(), |own| {
                Ok(own.block_probabilities(&own.design.block(0..count)))
            })?;
            let of_row = |row: usize| {
                (row..found[0].len())
                    .step_by(count)
                    .map(|place| found.iter().map(|own| own[place]).collect())
                    .collect()
            };
            Ok((0..count).map(|row| work(first + row, of_row(row))).collect())
        };
        let parts =
            runtime.stage("predicting").map((0..frame.count()).step_by(ROWS_AT_ONCE), of_rows)?;
        Ok(parts.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    /// Adds the lower and the upper bounds of the central interval to each of the `outputs`.
    pub(super) fn add_posterior_bounds(
        &self,
        frame: &ModelFrame,
        outputs: &mut [Vec<Vec<f64>>],
        runtime: &Runtime,
    ) -> Result<()> {
        let tail = 0.5 - 0.5 * self.summary.level();
        let bounds = |mut draws: Vec<f64>| {
            draws.sort_unstable_by(f64::total_cmp);
            [tail, 1.0 - tail].map(|own| oddsfit_core::quantile(&draws, own))
        };
        let found = self.by_row_of_draws(frame, runtime, |_, outputs| {
            Vec::from_iter(outputs.into_iter().map(bounds))
        })?;
        for (output, columns) in outputs.iter_mut().enumerate() {
            columns.extend([0, 1].map(|side| found.iter().map(|row| row[output][side]).collect()));
        }
        Ok(())
    }
}
