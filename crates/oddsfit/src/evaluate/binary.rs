//! The measures of a yes-or-no outcome.

use std::borrow::Cow;

use oddsfit_core::distributions::{chi_square_p_value, logit};
use oddsfit_core::metrics::{
    Bounded, Cases, Discrimination, Ranking, Recalibrator, Sampling, hosmer_lemeshow,
};
use oddsfit_data::Code;
use oddsfit_kernels::Runtime;

use super::observed::LabelledPredictions;
use super::{DEFAULT_GROUPS, Judge};
use crate::error::{Error, Result, check_each};
use crate::output::json::finite;
use crate::predict::predictions::Decision;
use crate::results::evaluation::{BinaryMeasures, Evaluation, HosmerLemeshow};

pub(super) fn one_outcome(outcome: &str) -> Error {
    Error::Data(message!(
        "`{outcome}` has only one value in the rows that count, so nothing can be ranked; use rows with both outcomes"
    ))
}

/// The AUC and the other measures of ranking, for any `scores` and for `events` of 0 or 1.
///
/// ```
/// let found = oddsfit::auc(&[0.1, 0.4, 0.4, 0.8], &[0.0, 0.0, 1.0, 1.0], None, &Default::default())?;
/// assert_eq!(found.auc, 3.5 / 4.0);
/// # Ok::<(), oddsfit::Error>(())
/// ```
pub fn auc(
    scores: &[f64],
    events: &[f64],
    weights: Option<&[f64]>,
    runtime: &Runtime,
) -> Result<Discrimination> {
    check_each("the score", Some(scores), scores.len(), "a number", |score| !score.is_nan())?;
    check_each("the outcome", Some(events), scores.len(), "0 or 1", |event| {
        (event == 0.0) | (event == 1.0)
    })?;
    check_each("the weight", weights, scores.len(), "finite and not negative", |weight| {
        (0.0..f64::INFINITY).contains(&weight)
    })?;
    let ranking = Ranking::new(scores, Cases { shares: events, weights, sampled: false }, runtime)?;
    if ranking.totals().contains(&0.0) {
        Err(one_outcome("y"))
    } else {
        Ok(ranking.discrimination())
    }
}

impl LabelledPredictions {
    /// The ranking of one column, if both of its outcomes occur.
    pub fn ranking(&self, column: usize, runtime: &Runtime) -> Result<Ranking> {
        let ranking =
            Ranking::new(&self.predictions.probabilities[column], self.cases(column), runtime)?;
        if ranking.totals().contains(&0.0) { Err(one_outcome(&self.outcome)) } else { Ok(ranking) }
    }

    fn log_odds(&self, column: usize) -> Cow<'_, [f64]> {
        let derived = || {
            self.predictions.probabilities[column]
                .iter()
                .map(|&probability| logit(probability))
                .collect()
        };
        self.predictions.log_odds.get(column).map_or_else(derived, |given| given.into())
    }

    /// The summed log loss of one column, taken as a yes-or-no outcome.
    pub(super) fn sigmoid_loss(&self, column: usize) -> f64 {
        let (log_odds, shares) = (self.log_odds(column), &self.shares[column]);
        let mut tails = Vec::from_iter(log_odds.iter().map(|own| -own.abs()));
        oddsfit_kernels::exp_in_place(&mut tails);
        oddsfit_kernels::log1p_in_place(&mut tails);
        self.total(|row| {
            let against = if log_odds[row] > 0.0 { 1.0 - shares[row] } else { shares[row] };
            tails[row] + if against > 0.0 { against * log_odds[row].abs() } else { 0.0 }
        })
    }

    pub(super) fn squared_error(&self, column: usize) -> f64 {
        let (probabilities, shares) =
            (&self.predictions.probabilities[column], &self.shares[column]);
        self.total(|row| {
            shares[row] * (1.0 - probabilities[row]).powi(2)
                + (1.0 - shares[row]) * probabilities[row].powi(2)
        })
    }

    fn measures(
        &self,
        judge: &Judge,
        threshold: f64,
        evaluation: &mut Evaluation,
        runtime: &Runtime,
    ) -> Result<BinaryMeasures> {
        let (ranking, mut log_odds, mut cases) =
            (self.ranking(0, runtime)?, self.log_odds(0), self.cases(0));
        let ranking = ranking.at_level(evaluation.conf_level);
        let (certain, mut weights) =
            (log_odds.iter().filter(|log_odds| log_odds.is_infinite()).count(), Vec::new());
        if certain > 0 {
            evaluation.warnings.push(Code::Certainty.says(format!("{certain} probabilities are exactly 0 or 1. They have no log odds, so the calibration intercept and slope leave them out.")));
            weights.extend(
                log_odds
                    .iter()
                    .enumerate()
                    .map(|(row, log_odds)| f64::from(log_odds.is_finite()) * cases.weight(row)),
            );
            log_odds
                .to_mut()
                .iter_mut()
                .filter(|log_odds| log_odds.is_infinite())
                .for_each(|log_odds| *log_odds = 0.0);
            cases.weights = Some(&weights);
        }
        // Weights for a prevalence are neither frequencies nor a sample's, so they allow no interval.
        let (clusters, is_whole) = (self.cluster_codes(), !judge.is_brief);
        let sampling = Sampling { level: evaluation.conf_level, clusters: clusters.as_deref() };
        let sampling = (is_whole && evaluation.prevalence.is_none()).then_some(sampling);
        let recalibrator = Recalibrator::new(&log_odds, cases, sampling, runtime);
        let line = recalibrator.line()?;
        let in_the_large = is_whole.then(|| recalibrator.shift()).transpose()?.flatten();
        let (smooth, ici) = (is_whole && line.is_some())
            .then(|| recalibrator.curve(&ranking))
            .transpose()?
            .flatten()
            .unzip();
        let ratio =
            recalibrator.observed_over_expected(&self.predictions.probabilities[0], self.cases(0));
        let (value, interval) =
            (|own: Option<Bounded>| own.map(|own| own.0), |own: Option<Bounded>| own?.1);
        let [intercept, slope] = [0, 1].map(|index| line.map(|own| own[index]));
        let groups = if is_whole {
            ranking.groups(judge.groups.unwrap_or(DEFAULT_GROUPS))
        } else {
            Vec::new()
        };
        let statistic = finite(hosmer_lemeshow(&groups)).filter(|_| {
            groups.len() > 2 && !self.sampled && !self.is_grouped && evaluation.prevalence.is_none()
        });
        Ok(BinaryMeasures {
            events: self.seen_events[0],
            discrimination: self.discrimination(0, &ranking, evaluation.conf_level),
            calibration_intercept: value(intercept),
            calibration_slope: value(slope),
            calibration_in_the_large: value(in_the_large),
            calibration_intercept_ci: interval(intercept),
            calibration_slope_ci: interval(slope),
            calibration_in_the_large_ci: interval(in_the_large),
            observed_expected: value(ratio),
            observed_expected_ci: interval(ratio),
            ici,
            smooth_calibration_curve: smooth.unwrap_or_default(),
            hosmer_lemeshow: statistic.map(|statistic| HosmerLemeshow {
                statistic,
                df: groups.len() - 2,
                p_value: chi_square_p_value(statistic, groups.len() - 2),
                group_sizes: groups.iter().map(|group| group.n).collect(),
            }),
            calibration_curve: groups,
            thresholds: ranking.confusions(judge.thresholds.as_deref().unwrap_or(&[threshold])),
            lift: if is_whole { ranking.deciles() } else { Vec::new() },
            curve: if is_whole { ranking.curve() } else { Vec::new() },
        })
    }

    pub(super) fn measure_binary(
        &self,
        judge: &Judge,
        evaluation: &mut Evaluation,
        runtime: &Runtime,
    ) -> Result<()> {
        let (probabilities, shares) = (&self.predictions.probabilities[0], &self.shares[0]);
        let threshold =
            if let Decision::Threshold(least, _) = self.predictions.decision { least } else { 0.5 };
        let measures = self.measures(judge, threshold, evaluation, runtime)?;
        let (loss, count) = (self.sigmoid_loss(0), evaluation.n);
        let right = self.total(|row| {
            if probabilities[row] >= threshold { shares[row] } else { 1.0 - shares[row] }
        });
        (evaluation.log_loss, evaluation.accuracy) = (finite(loss / count), right / count);
        (evaluation.brier, evaluation.binary) = (self.squared_error(0) / count, Some(measures));
        Ok(())
    }
}
