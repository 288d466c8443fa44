//! A starting point from a sample of the rows. A sample only steers: every fit is judged on all rows.

use oddsfit_kernels::Runtime;

use crate::dataset::{Dataset, Outcome};
use crate::error::{Error, Result};
use crate::likelihood::Likelihood;
use crate::objective::{Criterion, Objective};
use crate::solver::{Settings, minimize};

/// The sample is one row in this many.
const THINNING: usize = 32;
/// A smaller sample than this many rows a column starts no nearer than zero does.
const ROWS_PER_COLUMN: usize = 25;
const DRAWN_AT_ONCE: usize = 1 << 16;

/// Draws each row with a chance of `rate` times its importance, and returns the rows drawn with
/// their importance over their chance.
pub(crate) fn draw(
    importances: impl Iterator<Item = f64>,
    rate: f64,
    seed: u64,
) -> (Vec<usize>, Vec<f64>) {
    let (mut rng, mut drawn, mut count) = (fastrand::Rng::with_seed(seed), Vec::new(), 0);
    for (row, importance) in importances.enumerate() {
        if count == drawn.len() {
            drawn.resize(2 * count + 256, (0, 0.0));
        }
        // Every row is written and only some are kept, as a branch on chance would be mispredicted.
        drawn[count] = (row, importance);
        count += usize::from(f64::from(rng.u32(..)) < importance * rate * 2f64.powi(32));
    }
    drawn[..count].iter().map(|&(row, importance)| (row, importance.max(rate.recip()))).unzip()
}

impl Dataset<'_> {
    /// The weight of the events, if the outcome is one yes or no.
    fn events(&self) -> f64 {
        match self.outcome {
            Outcome::Flags(flags) if flags.len() == self.design.rows() => self.class_totals(1)[0],
            _ => 0.0,
        }
    }

    /// About `size` of the rows, with weights by which they stand for all.
    pub fn sample(
        &self,
        size: usize,
        seed: u64,
        runtime: &Runtime,
    ) -> Result<(Vec<usize>, Vec<f64>)> {
        // Events and others get half of the sample each, so that rare events are not lost.
        let (total, events) = (self.total_weight(), self.events());
        let (flags, emphasis) = match self.outcome {
            Outcome::Flags(flags) if events > 0.0 && events < total => {
                (&flags[..], [0.5 / (total - events), 0.5 / events])
            }
            _ => (&[][..], [total.recip(); 2]),
        };
        let emphasis = |row: usize| emphasis[usize::from(flags.get(row) == Some(&1))];
        let drawn = runtime.unreported().map((0..self.rows()).step_by(DRAWN_AT_ONCE), |first| {
            let part = first..self.rows().min(first + DRAWN_AT_ONCE);
            let importances = part.map(|row| self.weight(row) * emphasis(row));
            let (places, weights) = draw(importances, size as f64, seed.wrapping_add(first as u64));
            let restored =
                |(place, weight): (usize, f64)| (first + place, weight / emphasis(first + place));
            Vec::from_iter(places.into_iter().zip(weights).map(restored))
        })?;
        Ok(drawn.into_iter().flatten().unzip())
    }
}

impl Likelihood<'_> {
    /// The fit to a sample if the data are tall enough for that to pay, else the plain start.
    pub(crate) fn steered_start(&self, ridge: Option<&[f64]>, seed: u64) -> Result<Vec<f64>> {
        let (data, classes) = (&self.data, self.family.scores() + self.family.cuts().min(1));
        let size =
            if data.elsewhere.is_some() { data.design.rows() } else { data.rows() / THINNING };
        if size < (ROWS_PER_COLUMN * self.columns().len() * classes).max(500)
            || data.strata.is_some()
            || data.design.is_sparse()
        {
            return Ok(self.start());
        }
        if data.elsewhere.is_some() {
            return self.fit_sample(Dataset { elsewhere: None, ..*data }, ridge);
        }
        let (rows, weights) = data.sample(size, seed, &self.runtime)?;
        self.on_rows(&rows, &weights, |sample| self.fit_sample(sample, ridge))
    }

    /// Runs `work` on a copy of some rows, with new weights. The design must not be sparse.
    fn on_rows<T>(
        &self,
        rows: &[usize],
        weights: &[f64],
        work: impl FnOnce(Dataset) -> Result<T>,
    ) -> Result<T> {
        let data = &self.data;
        let design = data.design.gather(rows, &self.runtime)?.expect("the design is not sparse");
        let outcome = data.outcome.gather(rows, data.rows());
        let offset: Option<Vec<f64>> =
            data.offset.map(|offset| rows.iter().map(|&row| offset[row]).collect());
        work(Dataset {
            weights: Some(weights),
            offset: offset.as_deref(),
            ..Dataset::new(&design, &outcome)
        })
    }

    /// Runs `work` on the same likelihood, but on a copy of the rows that count if those are few.
    pub fn condensed<T>(&self, work: impl FnOnce(&Likelihood) -> Result<T>) -> Result<T> {
        let data = &self.data;
        let (rows, weights): (Vec<_>, Vec<_>) = data
            .weights
            .into_iter()
            .flatten()
            .copied()
            .enumerate()
            .filter(|row| row.1 > 0.0)
            .unzip();
        let copyable =
            data.strata.is_none() && data.elsewhere.is_none() && !data.design.is_sparse();
        if !copyable || !(1..=data.rows() / 4).contains(&rows.len()) {
            return work(self);
        }
        self.on_rows(&rows, &weights, |data| {
            work(&Likelihood::new(data, self.family, self.columns(), self.runtime.clone()))
        })
    }

    fn fit_sample(&self, sample: Dataset, ridge: Option<&[f64]>) -> Result<Vec<f64>> {
        // A ridge worth a fraction of a row keeps the fit finite where the sample is separated.
        let (design, size, total, events) =
            (sample.design, sample.rows(), sample.total_weight(), sample.events());
        let rarity = if events > 0.0 { 2.0 * events.min(total - events) / total } else { 1.0 };
        let sizes = self.rough_sizes();
        let strength = |column: usize| match column {
            0 => 0.0,
            _ => {
                0.05 * rarity * total / size as f64
                    * sizes.get(column - 1).map_or(1.0, |size| size * size)
            }
        };
        let ridge = (0..design.width())
            .map(|column| strength(column) + ridge.map_or(0.0, |ridge| ridge[column]));
        let likelihood = Likelihood::new(sample, self.family, self.columns(), self.runtime.clone());
        let objective = Objective { likelihood, criterion: Criterion::Ridge(ridge.collect()) };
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
