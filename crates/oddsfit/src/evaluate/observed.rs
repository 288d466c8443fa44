//! What happened in each row of a table, beside what was predicted.

use oddsfit_core::metrics::{Cases, Discrimination, Ranking};
use oddsfit_data::{Code, Formula, ModelFrame, Table};
use oddsfit_kernels::{Runtime, add_scaled, dot, sum};

use super::Judge;
use super::clusters::{cluster_numbers, is_grouped};
use crate::error::{Error, Result, refuse};
use crate::family::{Family, Feature, OutcomeKind};
use crate::predict::Model;
use crate::predict::fit::Fit;
use crate::predict::predictions::{Decision, Predictions};
use crate::predict::target::Target;
use crate::prepare::complete_cases::product_of_weights;
use crate::prepare::counts::trials;
use crate::prepare::weighting::{Weighting, class_weights};
use crate::results::evaluation::{Evaluation, Rows};

/// The rows that have both a prediction and an outcome.
#[derive(Clone)]
pub(crate) struct LabelledPredictions {
    pub family: Family,
    pub outcome: String,
    pub predictions: Predictions,
    /// What happened, in the columns of the predictions.
    pub shares: Vec<Vec<f64>>,
    pub weights: Option<Vec<f64>>,
    pub sampled: bool,
    /// Under sampling weights, what each row adds to the sample size.
    seen: Option<Vec<f64>>,
    /// The observations in each class, without sampling weights.
    pub seen_events: Vec<f64>,
    /// For matched sets: the controls that each case outranks, all its controls, and its loss.
    pub in_sets: Vec<Vec<f64>>,
    prevalence: Option<f64>,
    conf_level: Option<f64>,
    /// Whether the model takes rows to be in groups.
    pub is_grouped: bool,
    /// Each row's, if the table has them.
    clusters: Option<Vec<f64>>,
    pub n_dropped: usize,
    observations: f64,
}

impl LabelledPredictions {
    pub fn new(target: &Target, table: &Table, all: &Predictions) -> Result<Self> {
        let (spec, response) = (&target.spec, Formula::response(&target.spec.formula)?);
        refuse(
            spec.prevalence.is_some() && !spec.chosen_family().supports(Feature::Prevalence),
            "`--prevalence` is for a yes-or-no outcome",
        )?;
        let frame =
            ModelFrame::having(table, response.parts().iter().chain(&spec.weight_column()))?;
        let frame = frame.select(
            (0..frame.count())
                .filter(|&position| !all.probabilities[0][frame.row(position)].is_nan()),
        );
        let trials = trials(spec, &response, &frame)?;
        let weighting = Weighting::of(spec, &frame)?;
        let trials_in = |position: usize| trials.as_ref().map_or(1.0, |trials| trials[position]);
        let observations = (0..frame.count())
            .filter(|&position| trials_in(position) > 0.0)
            .map(|position| weighting.seen(position))
            .sum();
        let seen = spec.sampling_weights.as_ref().map(|_| {
            (0..frame.count())
                .map(|position| weighting.seen(position) * trials_in(position))
                .collect()
        });
        let weights = product_of_weights(weighting.into_weights(), trials.as_deref());
        if weights.as_deref().map_or(frame.count() as f64, sum) == 0.0 {
            return Err(Error::Data("no row has both an outcome and everything that a prediction needs, so there is nothing to measure".into()));
        }
        let gather = |columns: &[Vec<f64>]| {
            columns
                .iter()
                .map(|column| {
                    (0..frame.count()).map(|position| column[frame.row(position)]).collect()
                })
                .collect()
        };
        let decision = match &all.decision {
            Decision::BestInStratum(marks, other) => Decision::BestInStratum(
                (0..frame.count()).map(|position| marks[frame.row(position)]).collect(),
                other.clone(),
            ),
            other => other.clone(),
        };
        let mut labelled = Self {
            family: spec.chosen_family(),
            outcome: response.label(),
            predictions: Predictions {
                log_odds: gather(&all.log_odds),
                blanks: all.blanks.clone(),
                ..Predictions::new(all.classes.clone(), gather(&all.probabilities), decision)
            },
            shares: target.shares(&response, &frame, trials.as_deref())?,
            weights,
            sampled: spec.sampling_weights.is_some(),
            seen,
            seen_events: Vec::new(),
            in_sets: Vec::new(),
            prevalence: spec.prevalence,
            conf_level: spec.conf_level,
            is_grouped: is_grouped(spec),
            clusters: is_grouped(spec)
                .then(|| cluster_numbers(spec, table))
                .flatten()
                .map(|all| (0..frame.count()).map(|position| all[frame.row(position)]).collect()),
            n_dropped: table.rows() - frame.count(),
            observations,
        };
        labelled.seen_events = labelled.shares.iter().map(|shares| labelled.seen(shares)).collect();
        if labelled.family.is_stratified() {
            labelled.compare_within(&frame.groups(spec.strata_names())?.0)?;
        }
        Ok(labelled)
    }

    /// The sum of `values` with frequency weights, but without sampling weights.
    pub fn seen(&self, values: &[f64]) -> f64 {
        self.seen
            .as_ref()
            .or(self.weights.as_ref())
            .map_or_else(|| sum(values), |seen| dot(seen, values))
    }

    /// Reweights the rows to any prevalence, and scales sampling weights to sum to the sample size.
    pub fn for_population(mut self) -> Self {
        let (rows, total) = (self.predictions.rows(), self.total(|_| 1.0));
        let share = self.prevalence.map(|_| self.total(|row| self.shares[0][row]) / total);
        if let Some((prevalence, share)) =
            self.prevalence.zip(share).filter(|(_, share)| share.fract() != 0.0)
        {
            let [other, event] = class_weights(share, prevalence);
            let weights = self.weights.get_or_insert_with(|| vec![1.0; rows]);
            for (weight, share) in weights.iter_mut().zip(&mut self.shares[0]) {
                let factor = *share * event + (1.0 - *share) * other;
                (*weight, *share) = (*weight * factor, *share * event / factor);
            }
        }
        if let Some((seen, weights)) = self.seen.as_ref().zip(self.weights.as_mut()) {
            let scale = sum(seen) / total;
            weights.iter_mut().for_each(|weight| *weight *= scale);
        }
        self
    }

    /// These rows and those of `other`. Both must have weights.
    pub fn joined(mut self, mut other: Self) -> Self {
        add_scaled(&mut self.seen_events, 1.0, &other.seen_events);
        let (own, more) = (&mut self.predictions, &mut other.predictions);
        own.blanks.merge(&more.blanks);
        let columns = own
            .probabilities
            .iter_mut()
            .chain(&mut own.log_odds)
            .chain(&mut self.shares)
            .chain(&mut self.weights)
            .chain(&mut self.seen)
            .chain(&mut self.clusters)
            .chain(&mut self.in_sets);
        let others = more
            .probabilities
            .iter_mut()
            .chain(&mut more.log_odds)
            .chain(&mut other.shares)
            .chain(&mut other.weights)
            .chain(&mut other.seen)
            .chain(&mut other.clusters)
            .chain(&mut other.in_sets);
        columns.zip(others).for_each(|(column, more)| column.append(more));
        if let (Decision::BestInStratum(marks, _), Decision::BestInStratum(more, _)) =
            (&mut own.decision, &mut more.decision)
        {
            marks.append(more);
        }
        self
    }

    pub fn cases(&self, column: usize) -> Cases<'_> {
        Cases {
            shares: &self.shares[column],
            weights: self.weights.as_deref(),
            sampled: self.sampled,
        }
    }

    /// The measures of one column's `ranking`, with an interval at this `level` that allows for any clusters.
    pub fn discrimination(&self, column: usize, ranking: &Ranking, level: f64) -> Discrimination {
        let (plain, scores) = (ranking.discrimination(), &self.predictions.probabilities[column]);
        match self.cluster_codes() {
            Some(clusters) => plain.clustered(scores, self.cases(column), &clusters, level),
            None => plain,
        }
    }

    /// Each row's cluster, numbered from 0, if they are known.
    pub fn cluster_codes(&self) -> Option<Vec<u32>> {
        self.clusters.as_ref().map(|own| oddsfit_data::number_codes(own).0)
    }

    /// The weighted sum of `value` over the rows that count.
    pub fn total(&self, value: impl Fn(usize) -> f64) -> f64 {
        match &self.weights {
            None => (0..self.predictions.rows()).map(value).sum(),
            Some(weights) => weights
                .iter()
                .enumerate()
                .filter(|(_, weight)| **weight > 0.0)
                .map(|(row, weight)| weight * value(row))
                .sum(),
        }
    }

    pub fn measure(mut self, judge: &Judge, runtime: &Runtime) -> Result<Evaluation> {
        let n = self.seen.as_deref().map_or_else(|| self.total(|_| 1.0), sum);
        self = self.for_population();
        let (runtime, classes) = (&runtime.stage("evaluating"), &self.predictions.classes);
        let mut evaluation = Evaluation {
            family: self.family,
            outcome: self.outcome.clone(),
            positive: (classes.len() == 1).then(|| classes[0].clone()),
            rows: Rows::Given,
            n,
            n_dropped: self.n_dropped,
            observations: self.observations,
            log_loss: None,
            brier: 0.0,
            accuracy: 0.0,
            conf_level: judge
                .conf_level
                .or(self.conf_level)
                .unwrap_or(crate::results::inference::usual_level()),
            sampling_weights: self.sampled,
            prevalence: self.prevalence,
            within_sets: None,
            binary: None,
            several: None,
            warnings: self.predictions.blanks.notices(0),
        };
        match self.family.outcome() {
            OutcomeKind::YesNo if self.family.is_stratified() => {
                self.measure_sets(&mut evaluation)?
            }
            OutcomeKind::YesNo => self.measure_binary(judge, &mut evaluation, runtime)?,
            _ => self.measure_several(judge, &mut evaluation, runtime)?,
        }
        evaluation.warnings.extend((self.is_grouped && self.clusters.is_none() && evaluation.binary.is_some()).then(|| {
            Code::Approximation.says("The table lacks the columns of the model's groups, so an AUC's interval takes the rows as independent, and may be too narrow.")
        }));
        if evaluation.log_loss.is_none() {
            evaluation.warnings.push(Code::Certainty.says("Some outcome occurred that was given a probability of 0, so the log loss is infinite."));
        }
        Ok(evaluation)
    }
}

/// The predictions for the rows of `frame` beside their outcomes.
pub(crate) fn labelled_predictions(
    fit: &Fit,
    frame: &ModelFrame,
    runtime: &Runtime,
) -> Result<LabelledPredictions> {
    LabelledPredictions::new(
        &fit.target(),
        frame.table(),
        &fit.predict_frame_with_log_odds(frame, runtime)?,
    )
}
