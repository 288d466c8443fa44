//! How far later rows have moved from a baseline, as `stability --json` prints it.

use oddsfit_data::Notices;
use serde::Serialize;

/// By custom, an index from the first of these marks a shift, and from the second a far one.
pub(crate) const SHIFT_LIMITS: [f64; 2] = [0.1, 0.25];

/// How one quantity's rows are spread over its bins, before and now.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Shift {
    /// The column or variable; or `score`; or, of several classes, such as `probability_setosa`.
    pub name: String,
    /// Σ (new share − old share) ln(new share / old share). An empty bin counts as half a row.
    pub psi: f64,
    /// The bins, of which the last has the rows that fit none.
    pub bins: Vec<String>,
    /// For ranges of numbers, where each but the first begins.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cuts: Vec<f64>,
    /// The bins' shares of the old rows.
    pub expected: Vec<f64>,
    /// Their shares of the new ones.
    pub actual: Vec<f64>,
    /// The share of the old rows that have no value.
    pub expected_missing: f64,
    /// The share of the new rows that have none.
    pub actual_missing: f64,
    /// For labels, those that the old rows never had.
    #[serde(flatten)]
    pub new_levels: Option<NewLevels>,
}

impl Shift {
    /// The customary reading of its index.
    pub(crate) fn verdict(&self) -> &'static str {
        ["stable", "shifted", "shifted far"]
            [SHIFT_LIMITS.partition_point(|&limit| limit <= self.psi)]
    }
}

/// The levels of a column that only the new rows have.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct NewLevels {
    /// The commonest ten of them.
    #[serde(rename = "new_levels")]
    pub commonest: Vec<String>,
    /// How many there are.
    #[serde(rename = "n_new_levels")]
    pub count: usize,
    /// Their share of the new rows.
    #[serde(rename = "new_level_share")]
    pub share: f64,
}

/// How well a model predicts the rows that have an outcome. A measure that these rows cannot give
/// is `None`.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Backtest {
    /// The rows with an outcome and a prediction, or the sum of their frequency weights.
    #[serde(serialize_with = "crate::output::json::count")]
    pub n: f64,
    /// The share of events, for a yes-or-no outcome.
    pub observed: Option<f64>,
    /// The mean probability of one.
    pub predicted: Option<f64>,
    /// The AUC: the mean of the classes' where there are several, and within sets where those are matched.
    pub auc: Option<f64>,
    /// DeLong's interval for it.
    pub auc_ci: Option<[f64; 2]>,
    /// The intercept with the slope held at 1. Below 0, the probabilities are too high.
    pub calibration_in_the_large: Option<f64>,
    /// The slope of a logistic fit to the log odds. Below 1, the probabilities are too extreme.
    pub calibration_slope: Option<f64>,
    /// The mean of −ln p(observed).
    pub log_loss: Option<f64>,
}

/// The shift of a model's score and of each of its variables.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Stability {
    /// The month, such as `2024-03`, if this is one of [`Self::periods`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub period: Option<String>,
    /// The new rows, or the sum of their frequency weights.
    #[serde(serialize_with = "crate::output::json::count")]
    pub n: f64,
    /// The score's, in tenths of the old rows. Of several classes, it is the one that moved most.
    pub score: Shift,
    /// Each class's, where there are several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub class_scores: Vec<Shift>,
    /// Each variable's.
    pub variables: Vec<Shift>,
    /// The measures of the new rows, if they have outcomes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub performance: Option<Backtest>,
    /// The same for each month, in order, if a column of dates was named.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub periods: Vec<Stability>,
    /// What a reader must know.
    #[serde(flatten)]
    pub warnings: Notices,
}
