//! A scorecard made afresh on resampled rows, with its binning and selection.

use oddsfit_data::{ModelFrame, Notice};
use oddsfit_kernels::Runtime;

use super::Scorecard;
use super::build::Development;
use crate::error::{Error, Result};
use crate::evaluate::observed::LabelledPredictions;
use crate::fit::resampling::{Multiplicities, ResamplingUnits};
use crate::fit::validation::{Measures, Procedure, RESAMPLED, Validator};
use crate::predict::Model;
use crate::predict::target::Target;
use crate::prepare::Prepared;
use crate::prepare::weighting::Weighting;
use crate::results::evaluation::Evaluation;
use crate::results::validation::Validation;
use crate::spec::values::{OnMissing, Validate};

/// The outcome as 0 and 1, under a name that no formula has by accident.
const EVENT: &str = "(event)";

struct Redevelopment<'a> {
    development: &'a Development<'a>,
    card: &'a Scorecard,
    /// The rows that the units are made of.
    frame: &'a ModelFrame<'a>,
    weighting: Weighting,
}

impl Procedure for Redevelopment<'_> {
    /// How many times each of the table's rows is taken.
    type Resample = Vec<f64>;
    /// The score of each of the table's rows.
    type Model = Vec<f64>;

    fn resample(
        &self,
        units: &ResamplingUnits,
        taken: &Multiplicities,
        _: Option<Vec<f64>>,
    ) -> Vec<f64> {
        let mut times = vec![0.0; self.frame.table().rows()];
        for position in 0..self.frame.count() {
            times[self.frame.row(position)] = units.factors(taken, position)[0];
        }
        times
    }

    /// A value for which the resample's card has no evidence gets no points. Leaving its row out
    /// would measure the card on the easier rows alone.
    fn fit(&self, times: &Vec<f64>, runtime: &Runtime) -> Result<Vec<f64>> {
        let outcomes = self.development.outcome.outcomes.resampled(times);
        if outcomes.totals[1] == 0.0 || outcomes.totals[1] == outcomes.totals[0] {
            return Err(Error::Data("only one outcome was left to fit".into()));
        }
        let (selection, base) = self.development.points(&outcomes, runtime)?;
        let mut scores = vec![base as f64; times.len()];
        for each in &selection.kept {
            let points = each.rows.iter().map(|&bin| each.variable.points(bin));
            for (score, points) in scores.iter_mut().zip(points).filter(|own| !own.1.is_nan()) {
                *score += points;
            }
        }
        Ok(scores)
    }

    fn labelled(
        &self,
        scores: &Vec<f64>,
        times: &Vec<f64>,
        _: &Runtime,
    ) -> Result<LabelledPredictions> {
        // A row without a weight is left out, as one with a missing value is.
        let weight = |(row, &times): (usize, &f64)| {
            if times > 0.0 { times * self.weighting.weight(row) } else { f64::NAN }
        };
        let weights = Vec::from_iter(times.iter().enumerate().map(weight));
        let Target { spec, classes } = self.card.target();
        LabelledPredictions::new(
            &Target { spec: spec.reweighted(RESAMPLED, Vec::new()), classes },
            &self.development.table.view().numbers(RESAMPLED, weights),
            &self.card.of_scores(scores),
        )
    }

    /// Gini's coefficient comes first.
    fn measures(evaluation: &Evaluation) -> Measures {
        let gini = evaluation.binary.as_ref().map(|binary| 2.0 * binary.discrimination.auc - 1.0);
        [("gini", gini)].into_iter().chain(evaluation.measures()).collect()
    }
}

impl Development<'_> {
    /// Validates the `card`, whose predictions of the fitted rows are `training`. It also returns
    /// the pooled predictions of any folds.
    pub fn validate(
        &self,
        card: &Scorecard,
        training: LabelledPredictions,
        warnings: &mut Vec<Notice>,
        runtime: &Runtime,
    ) -> Result<(Validation, Option<LabelledPredictions>)> {
        // The units are those of a fit without terms, since a scorecard keeps incomplete rows.
        let outcomes = &self.outcome.outcomes;
        let flags =
            outcomes.events.iter().zip(&outcomes.weights).map(|(event, weight)| event / weight);
        let table = self.table.view().numbers(EVENT, Vec::from_iter(flags));
        let mut spec =
            self.spec.as_spec().formula(&format!("`{EVENT}` ~ 1")).on_missing(OnMissing::Drop);
        spec.positive = None;
        let prepared = Prepared::new(&spec, &table, runtime)?;
        let weighting = Weighting::of_table(&spec, self.table, 0.0)?;
        let procedure =
            Redevelopment { development: self, card, frame: &prepared.frame, weighting };
        let validator = Validator::new(procedure, &spec, &prepared, runtime)?;
        let has_folds = spec.validate != Some(Validate::Bootstrap);
        let folds = has_folds.then(|| validator.out_of_fold(warnings)).transpose()?;
        let pooled = folds.as_ref().map(|folds| folds.0.clone());
        Ok((validator.validate(training, folds)?, pooled))
    }
}
