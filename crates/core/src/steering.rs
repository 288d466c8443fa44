//! A starting point from a sample of the rows. A sample only steers: every fit is judged on all rows.

use oddsfit_kernels::add_scaled;

use crate::dataset::Dataset;
use crate::error::{Error, Result};
use crate::likelihood::Likelihood;
use crate::objective::{Criterion, Objective};
use crate::solver::{Settings, minimize};

/// The sample is one row in this many.
const THINNING: usize = 32;
/// A smaller sample than this many rows a column starts no nearer than zero does.
const ROWS_PER_COLUMN: usize = 25;

impl Likelihood<'_> {
    /// The fit to a sample if the data are tall enough for that to pay, else the plain start.
    pub(crate) fn steered_start(&self, ridge: Option<&[f64]>, seed: u64) -> Result<Vec<f64>> {
        let (data, classes) = (&self.data, self.family.scores() + self.family.cuts().min(1));
        let size =
            if self.elsewhere.is_some() { data.design.rows() } else { data.rows() / THINNING };
        if size < (ROWS_PER_COLUMN * self.columns().len() * classes).max(500)
            || data.strata.is_some()
            || data.design.is_sparse()
        {
            return Ok(self.start());
        }
        if self.elsewhere.is_some() {
            return self.fit_sample(Dataset { tally: None, ..*data }, ridge);
        }
        let (rows, weights) = data.sample(size, seed, &self.runtime)?;
        self.on_rows(&rows, &weights, |sample| self.fit_sample(sample, ridge))
    }

    fn fit_sample(&self, sample: Dataset, ridge: Option<&[f64]>) -> Result<Vec<f64>> {
        // A faint ridge keeps the fit finite where the sample is separated.
        let (total, events) = (sample.total_weight(), sample.events());
        let rarity = if events > 0.0 { 2.0 * events.min(total - events) / total } else { 1.0 };
        let mut strengths = self.faint_ridge(rarity * total / sample.rows() as f64);
        add_scaled(&mut strengths, 1.0, ridge.unwrap_or_default());
        let likelihood = self.beside(sample, self.family, self.columns());
        let objective = Objective { likelihood, criterion: Criterion::Ridge(strengths.into()) };
        match minimize(
            &objective,
            self.start(),
            &Settings { tolerance: 1e-4, max_iterations: 20, ..Settings::default() },
        ) {
            Ok(solution) if solution.convergence.converged => Ok(solution.point.at),
            Err(Error::Interrupted) => Err(Error::Interrupted),
            // The full fit meets the same fault, and can name the right row.
            _ => Ok(self.start()),
        }
    }
}
