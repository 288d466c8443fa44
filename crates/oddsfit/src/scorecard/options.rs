//! The options of a scorecard.

use std::collections::BTreeMap;

use oddsfit_data::Needs;
use serde::{Deserialize, Serialize};

use super::performance::MOST_BANDS;
use super::placement::{MISSING_WORDS, UNSEEN_WORDS};
use crate::builders::builders;
use crate::error::{Result, refuse};
use crate::spec::Spec;
use crate::spec::values::Validate;

/// The customary scale is 600 points at odds of 50 to 1, and 20 more for each doubling.
pub(super) const DEFAULT_BASE_SCORE: f64 = 600.0;
/// The odds at that score.
pub(super) const DEFAULT_BASE_ODDS: f64 = 50.0;
/// The points that double the odds.
pub(super) const DEFAULT_PDO: f64 = 20.0;
/// The customary least share of the rows in a bin.
pub(super) const DEFAULT_MIN_BIN_SIZE: f64 = 0.05;
/// The default share of pure noise that passes the screen. It is stricter than the customary 5%,
/// since a card screens many variables, and one this weak adds little.
pub(super) const DEFAULT_SCREENING_LEVEL: f64 = 0.01;
/// The name that stands for every variable that an option does not name, as it does in a formula.
pub(super) const OTHERS: &str = ".";

/// Which way a variable's event rates go from each bin to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Direction {
    /// Up, so that a higher value costs points.
    Rising,
    /// Down, so that a higher value earns points.
    Falling,
    /// Whichever of those fits better.
    Monotone,
    /// Any way.
    Free,
}

/// How a scorecard is made.
///
/// ```
/// use oddsfit::{CardSpec, Table};
///
/// let table = Table::new()
///     .labels("bad", ["yes", "no", "yes", "no"])
///     .labels("home", ["owner", "owner", "rent", "rent"])
///     .numbers("count", vec![10.0, 500.0, 40.0, 500.0]);
/// let spec = CardSpec::new("bad ~ home").weights("count");
/// let card = spec.fit(&table, &Default::default())?;
/// // Odds of 50 to 1 are 600 points, and each halving of them costs 20.
/// assert_eq!(card.scores(&table)?, [600.0, 600.0, 560.0, 560.0]);
/// # Ok::<(), oddsfit::Error>(())
/// ```
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CardSpec {
    /// The outcome and the variables, such as `bad ~ . - id`.
    pub formula: String,
    /// The label that costs points. The default is one such as `bad`, `yes` or `1`, or else a much rarer one.
    pub positive: Option<String>,
    /// A column of frequency weights.
    pub weights: Option<String>,
    /// A column of survey or inverse-probability weights, whose scale does not matter.
    pub sampling_weights: Option<String>,
    /// The share of events in the population, for a sample that has more or fewer.
    pub prevalence: Option<f64>,
    /// The least share of all rows in an ordinary bin. The default is 0.05, but for a rare bin that clearly differs.
    pub min_bin_size: Option<f64>,
    /// Whether a number's bins must rise or fall throughout, as they must by default.
    pub monotone: Option<bool>,
    /// By variable, values that get bins of their own.
    pub special: Option<BTreeMap<String, Vec<String>>>,
    /// By variable, the cut points to use.
    pub cuts: Option<BTreeMap<String, Vec<f64>>>,
    /// The score at the base odds. The default is 600.
    pub base_score: Option<f64>,
    /// The odds against the positive label at that score. The default is 50.
    pub base_odds: Option<f64>,
    /// The points that double those odds. The default is 20.
    pub pdo: Option<f64>,
    /// The number of reasons that each row gets. The default is 3.
    pub reasons: Option<usize>,
    /// The least probability that is labelled positive. The default is one half.
    pub threshold: Option<f64>,
    /// By variable, which way the event rate goes as it grows: `rising`, `falling`, `monotone` or
    /// `free`. The name `.` stands for all others.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub direction: Option<BTreeMap<String, Direction>>,
    /// By variable, the most ordinary bins. The name `.` stands for all others.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_bins: Option<BTreeMap<String, usize>>,
    /// By variable, groups of labels, each of which is one bin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label_groups: Option<BTreeMap<String, Vec<Vec<String>>>>,
    /// By variable, its labels from lowest to highest. Only neighbours then share a bin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub order: Option<BTreeMap<String, Vec<String>>>,
    /// By variable, how a missing value is scored: `separate`, the default, `average`, `worst`,
    /// `best`, or as a given value. The name `.` stands for all others.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missing_bin: Option<BTreeMap<String, String>>,
    /// By variable, how an unseen label is scored: `average`, `worst`, `best`, `missing`, or as a
    /// given label. The name `.` stands for all others.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unseen_bin: Option<BTreeMap<String, String>>,
    /// A variable is left out if noise would part the outcomes as well more often than this. The
    /// default is 0.01, and 1 leaves none out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub screening_level: Option<f64>,
    /// The least information value of a variable.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_iv: Option<f64>,
    /// The greatest correlation between two variables' weights of evidence. The less informative is
    /// left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_correlation: Option<f64>,
    /// The greatest p-value of a coefficient. Variables are left out one by one, the least
    /// significant first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_p_value: Option<f64>,
    /// Variables that stay whatever the selection finds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub force: Option<Vec<String>>,
    /// The rising scores at which rating bands begin. Each row then gets a `band`, of which A is
    /// the best.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bands: Option<Vec<f64>>,
    /// Measures the scorecard on resampled rows, with binning and selection repeated in each
    /// resample.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub validate: Option<Validate>,
    /// A column that gives each row's fold.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folds: Option<String>,
    /// A column of dates or numbers that puts the rows in order, for validation forward in time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<String>,
    /// The number of folds, if they are drawn. The default is 10, or 5 forward in time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cv_folds: Option<usize>,
    /// The number of bootstrap samples. The default is 200.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resamples: Option<usize>,
    /// Seeds the folds and the bootstrap samples.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
}

builders!(CardSpec {
    formula: &str,
    positive: &str => String,
    weights: &str => String,
    sampling_weights: &str => String,
    prevalence: f64,
    min_bin_size: f64,
    monotone: bool,
    special: BTreeMap<String, Vec<String>>,
    cuts: BTreeMap<String, Vec<f64>>,
    base_score: f64,
    base_odds: f64,
    pdo: f64,
    reasons: usize,
    threshold: f64,
    direction: BTreeMap<String, Direction>,
    max_bins: BTreeMap<String, usize>,
    label_groups: BTreeMap<String, Vec<Vec<String>>>,
    order: BTreeMap<String, Vec<String>>,
    missing_bin: BTreeMap<String, String>,
    unseen_bin: BTreeMap<String, String>,
    screening_level: f64,
    min_iv: f64,
    max_correlation: f64,
    max_p_value: f64,
    force: Vec<String>,
    bands: Vec<f64>,
    validate: Validate,
    folds: &str => String,
    time: &str => String,
    cv_folds: usize,
    resamples: usize,
    seed: u64,
});

impl CardSpec {
    /// A formula, with every option at its default.
    pub fn new(formula: &str) -> Self {
        Self { formula: formula.into(), ..Self::default() }
    }

    /// The outcome, the weights and the validation, as a fit would take them.
    pub(super) fn as_spec(&self) -> Spec {
        let mut spec = Spec::new(&self.formula);
        (spec.positive, spec.weights, spec.threshold) =
            (self.positive.clone(), self.weights.clone(), self.threshold);
        (spec.sampling_weights, spec.prevalence) = (self.sampling_weights.clone(), self.prevalence);
        (spec.validate, spec.folds, spec.cv_folds) =
            (self.validate, self.folds.clone(), self.cv_folds);
        (spec.resamples, spec.seed, spec.time) = (self.resamples, self.seed, self.time.clone());
        spec
    }

    /// The columns that it reads, once the options have been checked.
    pub fn needs(&self) -> Result<Needs> {
        let outside = |value: Option<f64>, low: f64, high: f64| {
            value.is_some_and(|value| !(low..=high).contains(&value))
        };
        refuse(
            outside(self.min_bin_size, 0.0, 0.5),
            "`--min-bin-size` is a share of the rows, from 0 to 0.5",
        )?;
        refuse(
            outside(self.pdo, 1.0, 1e6)
                || outside(self.base_odds, 1e-9, 1e9)
                || outside(self.base_score, -1e9, 1e9),
            "`--pdo` must be from 1 to 1e6, `--base-odds` from 1e-9 to 1e9, and `--base-score` at most 1e9 in size",
        )?;
        refuse(self.reasons.is_some_and(|count| count > 100), "`--reasons` must be at most 100")?;
        let rises = |cuts: &Vec<f64>| {
            cuts.is_sorted_by(|low, high| low < high) && cuts.iter().all(|cut| cut.is_finite())
        };
        refuse(!self.cuts.iter().flat_map(BTreeMap::values).all(rises), "`--cuts` must rise")?;
        refuse(
            self.bands
                .as_ref()
                .is_some_and(|limits| !rises(limits) || !(1..MOST_BANDS).contains(&limits.len())),
            "`--bands` must be from 1 to 25 rising scores",
        )?;
        refuse(
            self.max_bins.iter().flat_map(BTreeMap::values).any(|&most| most < 2),
            "`--max-bins` must be at least 2",
        )?;
        refuse(
            self.label_groups.iter().flat_map(BTreeMap::values).flatten().any(Vec::is_empty),
            "each of `--label-groups` needs a label",
        )?;
        refuse(
            [self.screening_level, self.max_correlation, self.max_p_value]
                .into_iter()
                .any(|share| outside(share, f64::MIN_POSITIVE, 1.0)),
            "`--screening-level`, `--max-correlation` and `--max-p-value` must be above 0, and at most 1",
        )?;
        refuse(outside(self.min_iv, 0.0, f64::MAX), "`--min-iv` must not be negative")?;
        let is_value = |given: &Option<BTreeMap<String, String>>, words: [&str; 4]| {
            let for_others = given.as_ref().and_then(|given| given.get(OTHERS));
            for_others.is_some_and(|word| !words.contains(&word.as_str()))
        };
        refuse(
            is_value(&self.missing_bin, MISSING_WORDS),
            "for all variables, `--missing-bin` must be `separate`, `average`, `worst` or `best`; a value needs its variable, as in `--missing-bin income=0`",
        )?;
        refuse(
            is_value(&self.unseen_bin, UNSEEN_WORDS),
            "for all variables, `--unseen-bin` must be `average`, `worst`, `best` or `missing`; a label needs its variable, as in `--unseen-bin job=other`",
        )?;
        refuse(
            (self.folds.is_some() || self.cv_folds.is_some())
                && !matches!(self.validate, Some(Validate::Cv | Validate::Forward)),
            "`--folds` and `--cv-folds` go with `--validate cv`",
        )?;
        self.as_spec().needs()
    }

    pub(super) fn chosen_screening_level(&self) -> f64 {
        self.screening_level.unwrap_or(DEFAULT_SCREENING_LEVEL)
    }

    /// The score at even odds, and the points for one unit of log odds.
    pub(super) fn scale(&self) -> (f64, f64) {
        let unit = self.pdo.unwrap_or(DEFAULT_PDO) / std::f64::consts::LN_2;
        (
            self.base_score.unwrap_or(DEFAULT_BASE_SCORE)
                - unit * self.base_odds.unwrap_or(DEFAULT_BASE_ODDS).ln(),
            unit,
        )
    }
}
