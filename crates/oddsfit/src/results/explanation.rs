//! What a fit keeps of its rows in order to explain others.

use serde::{Deserialize, Serialize};

/// The weighted means, over the fitted rows, of what is added up to a linear predictor.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Averages {
    /// For each equation and each term, the coefficients times the means of their centred columns.
    pub terms: Vec<Vec<f64>>,
    /// The mean of the offsets' sum.
    pub offset: f64,
}

/// How much one term moves the predictions of the fitted rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TermSize {
    pub term: String,
    /// The mean absolute value of its part of the linear predictor.
    pub importance: f64,
    /// The standard deviation of its number, if its coefficients are slopes in one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deviation: Option<f64>,
}
