//! What a model keeps of its fitted rows, to compare later ones with.

use serde::{Deserialize, Serialize};

/// How some rows were spread over bins of a model's score and of its columns. It holds no rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Baseline {
    /// The observations behind the shares, without sampling weights.
    #[serde(serialize_with = "crate::output::json::count")]
    pub(crate) n: f64,
    /// The share of events to which the rows were weighted, if they were.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) prevalence: Option<f64>,
    /// One, or one for each class.
    pub(crate) scores: Vec<Distribution>,
    pub(crate) columns: Vec<Distribution>,
}

/// One quantity's shares of the rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Distribution {
    pub name: String,
    pub bins: Bins,
    /// Each bin's share. The last bin has the rows without a value.
    pub shares: Vec<f64>,
    /// The share of rows without a value.
    pub missing: f64,
    /// The levels that occurred, the commonest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub levels: Vec<String>,
    /// Whether those are all that occurred.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_all_levels: bool,
}

/// How values are put into bins.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Bins {
    /// Ranges of numbers, each but the first beginning at one of these.
    Cuts(Vec<f64>),
    /// One for each of this many levels, and one for all others.
    Commonest(usize),
    /// One for any value, where values are free text or dates and would all be new.
    Presence,
    /// Those of the model itself, as a scorecard has.
    Model,
}
