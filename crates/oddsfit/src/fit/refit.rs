//! A fit repeated on resampled rows. A resample is the same table with a column of weights.

use oddsfit_data::{ModelFrame, Table};
use oddsfit_kernels::Runtime;

use super::fit_estimates;
use super::resampling::{DUPLICATES, Multiplicities, ResamplingUnits};
use super::validation::{Procedure, RESAMPLED};
use crate::error::{Error, Result};
use crate::evaluate::observed::{LabelledPredictions, labelled_predictions};
use crate::predict::fit::Fit;
use crate::prepare::counts::resampled_counts;
use crate::prepare::weighting::Weighting;
use crate::spec::Spec;

/// Repeats a fit on resamples of the rows that it used.
pub(super) struct Refit<'a> {
    fit: &'a Fit,
    frame: &'a ModelFrame<'a>,
    weighting: Weighting,
}

/// The table with a resample's weights, and a spec that refits it for predictions only.
pub(super) struct Resample<'a> {
    table: Table<'a>,
    spec: Spec,
    /// The rows that have any weight.
    rows: Vec<usize>,
}

impl<'a> Refit<'a> {
    pub fn new(fit: &'a Fit, frame: &'a ModelFrame<'a>) -> Result<Self> {
        Ok(Self { fit, frame, weighting: Weighting::of(&fit.spec, frame)? })
    }
}

impl<'a> Procedure for Refit<'a> {
    type Resample = Resample<'a>;
    type Model = Fit;

    fn resample(
        &self,
        units: &ResamplingUnits,
        taken: &Multiplicities,
        duplicates: Option<Vec<f64>>,
    ) -> Resample<'a> {
        let (positions, factors) =
            (0..self.frame.count(), |position| units.factors(taken, position));
        let column = |values: Vec<f64>| {
            let mut all = self.frame.spread(values);
            all.iter_mut().filter(|value| value.is_nan()).for_each(|value| *value = 0.0);
            all
        };
        let parts = 0..units.split_counts().unwrap_or(0);
        let whole = |position: usize| match factors(position) {
            [only] => *only,
            several => f64::from(several.iter().any(|&factor| factor > 0.0)),
        };
        let weights = column(
            positions
                .clone()
                .map(|position| self.weighting.weight(position) * whole(position))
                .collect(),
        );
        let rows = (0..weights.len()).filter(|&row| weights[row] > 0.0).collect();
        let counts = parts.map(|part| {
            (
                resampled_counts(part),
                positions.clone().map(|position| factors(position)[part]).collect(),
            )
        });
        let (mut table, mut added) =
            (self.frame.table().view().numbers(RESAMPLED, weights), Vec::new());
        for (name, values) in counts.chain(duplicates.map(|times| (DUPLICATES.into(), times))) {
            table = table.numbers(&name, column(values));
            added.push(name);
        }
        Resample { table, spec: self.fit.spec.reweighted(RESAMPLED, added), rows }
    }

    fn fit(&self, resample: &Resample, runtime: &Runtime) -> Result<Fit> {
        let mut fit = fit_estimates(&resample.spec, &resample.table, runtime)?;
        if fit.summary.classes != self.fit.summary.classes {
            return Err(Error::Data(
                "a class has too few rows to be in every resample; merge it with another".into(),
            ));
        }
        fit.summary.threshold = self.fit.summary.threshold;
        Ok(fit)
    }

    fn labelled(
        &self,
        fit: &Fit,
        resample: &Resample,
        runtime: &Runtime,
    ) -> Result<LabelledPredictions> {
        labelled_predictions(
            fit,
            &ModelFrame::of_rows(&resample.table, resample.rows.clone()),
            runtime,
        )
    }
}
