//! A fit repeated on resampled rows. A resample is the same table with a column of weights.

use oddsfit_data::{ModelFrame, Table};
use oddsfit_kernels::Runtime;

use super::fit_estimates;
use super::resampling::{DUPLICATES, Multiplicities, ResamplingUnits};
use super::validation::{Procedure, RESAMPLED};
use crate::error::{Error, Result};
use crate::evaluate::observed::{LabelledPredictions, labelled_predictions};
use crate::predict::Model;
use crate::predict::fit::Fit;
use crate::predict::predictions::Predictions;
use crate::prepare::counts::resampled_counts;
use crate::prepare::imputation::Imputations;
use crate::prepare::weighting::Weighting;
use crate::spec::Spec;

/// Repeats a fit on resamples of the rows that it used.
pub(super) struct Refit<'a> {
    fit: &'a Fit,
    frame: &'a ModelFrame<'a>,
    /// The frame's table, before any imputation.
    table: &'a Table<'a>,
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
    pub fn new(fit: &'a Fit, frame: &'a ModelFrame<'a>, table: &'a Table<'a>) -> Result<Self> {
        Ok(Self { fit, frame, table, weighting: Weighting::of(&fit.spec, frame)? })
    }
}

impl<'a> Procedure for Refit<'a> {
    type Resample = Resample<'a>;
    /// With any imputations that its predictions are averaged over.
    type Model = (Fit, Option<Imputations>);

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
        let (mut table, mut added) = (self.table.view().numbers(RESAMPLED, weights), Vec::new());
        for (name, values) in counts.chain(duplicates.map(|times| (DUPLICATES.into(), times))) {
            table = table.numbers(&name, column(values));
            added.push(name);
        }
        Resample { table, spec: self.fit.spec.reweighted(RESAMPLED, added), rows }
    }

    fn fit(&self, resample: &Resample, runtime: &Runtime) -> Result<Self::Model> {
        let mut fit = fit_estimates(&resample.spec, &resample.table, runtime)?;
        if fit.summary.classes != self.fit.summary.classes {
            return Err(Error::Data(
                "a class has too few rows to be in every resample; merge it with another".into(),
            ));
        }
        fit.summary.threshold = self.fit.summary.threshold;
        Ok((
            fit,
            Imputations::without_outcome(
                &self.fit.spec,
                self.table,
                Some(&resample.rows),
                runtime,
            )?,
        ))
    }

    fn labelled(
        &self,
        (fit, imputations): &Self::Model,
        resample: &Resample,
        runtime: &Runtime,
    ) -> Result<LabelledPredictions> {
        predictions(fit, imputations.as_ref(), &resample.table, &resample.rows, runtime)
    }
}

/// The predictions for some `rows` of `table`, averaged over any `imputations` of their gaps.
fn predictions(
    fit: &Fit,
    imputations: Option<&Imputations>,
    table: &Table,
    rows: &[usize],
    runtime: &Runtime,
) -> Result<LabelledPredictions> {
    let Some(imputations) = imputations else {
        return labelled_predictions(fit, &ModelFrame::of_rows(table, rows.into()), runtime);
    };
    let predict = |copy: usize| {
        let completed = imputations.completed(table, copy)?;
        fit.predict_frame_with_log_odds(&ModelFrame::of_rows(&completed, rows.into()), runtime)
    };
    let mut mean = Predictions { log_odds: Vec::new(), ..predict(0)? };
    for copy in 1..imputations.count() {
        for (own, more) in mean.probabilities.iter_mut().zip(predict(copy)?.probabilities) {
            own.iter_mut()
                .zip(more)
                .for_each(|(own, more)| *own += (more - *own) / (copy + 1) as f64);
        }
    }
    LabelledPredictions::new(&fit.target(), table, &mean)
}

/// What a `fit` predicts for the rows of its `frame`, which `table` has before any imputation. A
/// value that was imputed from its row's outcome would flatter the fit.
pub(super) fn training_predictions(
    fit: &Fit,
    frame: &ModelFrame,
    table: &Table,
    runtime: &Runtime,
) -> Result<LabelledPredictions> {
    let rows = Vec::from_iter((0..frame.count()).map(|position| frame.row(position)));
    let imputations = Imputations::without_outcome(&fit.spec, table, None, runtime)?;
    predictions(fit, imputations.as_ref(), table, &rows, runtime)
}
