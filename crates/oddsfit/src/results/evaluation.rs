//! The measures of some predictions.

use oddsfit_core::metrics::{Confusion, CurvePoint, Decile, Discrimination, Group};
use oddsfit_data::Notices;
use serde::{Deserialize, Serialize};

use super::inference::Inferred;
use crate::family::Family;

/// Where the rows of an evaluation come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Rows {
    /// They are the ones that were fitted, so the figures are optimistic.
    Training,
    /// Each was predicted by a model that was fitted without it.
    OutOfFold,
    /// They are not known to have been fitted.
    Given,
}

/// The measures of some predictions.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Evaluation {
    /// The kind of outcome.
    pub family: Family,
    /// The outcome's name.
    pub outcome: String,
    /// The label that is predicted, if there is one.
    pub positive: Option<String>,
    /// Where the rows come from.
    pub rows: Rows,
    /// The rows, or the sum of their frequency weights.
    #[serde(serialize_with = "crate::output::json::count")]
    pub n: f64,
    /// `n` with each row of grouped counts taken once, as a fit counts them.
    #[serde(skip)]
    pub(crate) observations: f64,
    /// The rows without an outcome or a prediction.
    pub n_dropped: usize,
    /// The mean of −ln p(observed). It is `None` if an observed outcome had a probability of 0.
    pub log_loss: Option<f64>,
    /// The mean squared error of the probabilities, summed over classes or averaged over labels.
    pub brier: f64,
    /// The share of rows, or of choice sets, whose label is right.
    pub accuracy: f64,
    /// The confidence level of its intervals.
    #[serde(default = "crate::results::inference::usual_level")]
    pub conf_level: f64,
    /// Whether the rows have sampling weights.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sampling_weights: bool,
    /// The share of events to which they were weighted, if they were.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prevalence: Option<f64>,
    /// The measures of a yes-or-no outcome.
    #[serde(flatten)]
    pub binary: Option<BinaryMeasures>,
    /// The measures of several classes or labels.
    #[serde(flatten)]
    pub several: Option<SeveralMeasures>,
    /// The measures of matched sets or choice sets.
    // It follows `binary`, since reading it uses up the keys `auc` and `events`, which both have.
    #[serde(flatten)]
    pub within_sets: Option<WithinSets>,
    /// What a reader must know.
    #[serde(flatten)]
    pub warnings: Notices,
}

impl Evaluation {
    /// The interval of the headline figure called `name`, if it has one.
    pub(crate) fn interval(&self, name: &str) -> Option<[f64; 2]> {
        let binary = self.binary.as_ref()?;
        match name {
            "auc" => binary.discrimination.auc_ci,
            "calibration_intercept" => binary.calibration_intercept_ci,
            "calibration_slope" => binary.calibration_slope_ci,
            _ => None,
        }
    }

    /// The headline figures, by their names in JSON.
    pub(crate) fn measures(&self) -> Vec<(&'static str, Option<f64>)> {
        let mut measures =
            Vec::from_iter(self.within_sets.as_ref().map(|sets| ("auc", Some(sets.auc))));
        if let Some(binary) = &self.binary {
            measures.extend([
                ("auc", Some(binary.discrimination.auc)),
                ("average_precision", Some(binary.discrimination.average_precision)),
                ("calibration_intercept", binary.calibration_intercept),
                ("calibration_slope", binary.calibration_slope),
            ]);
        }
        if let Some(several) = &self.several {
            measures
                .extend([("macro_auc", several.macro_auc), ("macro_f1", Some(several.macro_f1))]);
        }
        measures.extend([
            ("log_loss", self.log_loss),
            ("brier", Some(self.brier)),
            ("accuracy", Some(self.accuracy)),
        ]);
        measures
    }
}

/// Hosmer and Lemeshow's test of calibration.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HosmerLemeshow {
    /// The χ² statistic.
    pub statistic: f64,
    /// The number of groups, less 2.
    pub df: usize,
    /// The upper tail area.
    pub p_value: f64,
    /// The rows in each group.
    pub group_sizes: Vec<f64>,
}

/// How well one column of probabilities ranks, and how well it is calibrated.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BinaryMeasures {
    /// The number of events.
    #[serde(serialize_with = "crate::output::json::count")]
    pub events: f64,
    /// The measures of ranking.
    #[serde(flatten)]
    pub discrimination: Discrimination,
    /// The intercept of a logistic fit to the log odds. It should be 0.
    pub calibration_intercept: Option<f64>,
    /// Its slope. Below 1, the probabilities are too extreme.
    pub calibration_slope: Option<f64>,
    /// The intercept with the slope held at 1. Below 0, the probabilities are too high.
    pub calibration_in_the_large: Option<f64>,
    /// The interval of the intercept.
    pub calibration_intercept_ci: Option<[f64; 2]>,
    /// That of the slope.
    pub calibration_slope_ci: Option<[f64; 2]>,
    /// That of the intercept with the slope held at 1.
    pub calibration_in_the_large_ci: Option<[f64; 2]>,
    /// The events over the sum of the probabilities. It should be 1.
    pub observed_expected: Option<f64>,
    /// Its interval.
    pub observed_expected_ci: Option<[f64; 2]>,
    /// The integrated calibration index: the mean distance of the smooth curve from the diagonal.
    pub ici: Option<f64>,
    /// The share of events as a smooth curve in the probability, if that takes enough values.
    #[serde(default)]
    pub smooth_calibration_curve: Vec<CurvePoint>,
    /// Predicted and observed shares in groups of rising probability.
    pub calibration_curve: Vec<Group>,
    /// The test of those groups, which needs three of them, and no sampling weights.
    pub hosmer_lemeshow: Option<HosmerLemeshow>,
    /// The counts at the thresholds that were asked for.
    pub thresholds: Vec<Confusion>,
    /// The events in each tenth of the rows.
    pub lift: Vec<Decile>,
    /// The counts at up to a few hundred falling thresholds, which draw every curve.
    pub curve: Vec<Confusion>,
}

/// One class or label against the rest.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ClassMeasures {
    /// Its name.
    pub class: String,
    /// The rows that have it.
    #[serde(serialize_with = "crate::output::json::count")]
    pub n: f64,
    /// The AUC of its probability.
    pub auc: Option<f64>,
    /// The average precision of its probability.
    pub average_precision: Option<f64>,
    /// The share of the rows labelled with it that have it.
    pub precision: Option<f64>,
    /// The share of the rows that have it that are labelled with it.
    pub recall: Option<f64>,
    /// The harmonic mean of those two.
    pub f1: Option<f64>,
    /// Predicted and observed shares in groups of rising probability.
    pub calibration_curve: Vec<Group>,
    /// The counts at falling thresholds.
    pub curve: Vec<Confusion>,
}

/// The measures of a model with several columns of probabilities.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SeveralMeasures {
    /// The mean AUC of the classes that occur.
    pub macro_auc: Option<f64>,
    /// The mean F1 of the classes that occur or are predicted.
    pub macro_f1: f64,
    /// The F1 of all classes' counts together.
    pub micro_f1: f64,
    /// The share of wrong labels, for a multilabel model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hamming_loss: Option<f64>,
    /// The mean number of levels between the label and the outcome, for an ordinal model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mean_absolute_error: Option<f64>,
    /// The mean squared error of its cumulative probabilities.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ranked_probability_score: Option<f64>,
    /// For each class that occurred, the rows that were labelled as each class.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confusion: Option<Vec<Vec<f64>>>,
    /// Each class against the rest.
    pub classes: Vec<ClassMeasures>,
}

/// How well cases are told from the controls of their own sets.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WithinSets {
    /// The number of pairs of a case and a control in one set.
    #[serde(serialize_with = "crate::output::json::count")]
    pub n_pairs: f64,
    /// The share of those in which the case is the likelier. A tie counts as one half.
    pub auc: f64,
    /// The number of cases.
    #[serde(serialize_with = "crate::output::json::count")]
    pub events: f64,
}

/// DeLong's paired comparison of two models in the same rows.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AucComparison {
    /// The AUC of the first model, and of the second.
    pub auc: [f64; 2],
    /// The second less the first.
    pub difference: Inferred,
    /// The rows that both predict, or the sum of their frequency weights.
    #[serde(serialize_with = "crate::output::json::count")]
    pub n: f64,
    /// The confidence level of the interval.
    pub conf_level: f64,
    /// What a reader must know.
    #[serde(flatten)]
    pub warnings: Notices,
}
