//! What resampling says of a model.

use serde::{Deserialize, Serialize};

use super::evaluation::Evaluation;
use crate::spec::values::Validate;

/// One measure, before and after validation.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Validated {
    /// Its name in an [`Evaluation`].
    pub name: String,
    /// Its value on the rows that were fitted.
    pub training: Option<f64>,
    /// What new rows should give.
    pub validated: Option<f64>,
    /// The interval of that, where there is one.
    pub ci: Option<[f64; 2]>,
}

/// One fold of a validation forward in time.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ValidatedPeriod {
    /// Its first time, as it was written.
    pub from: String,
    /// Its last time.
    pub to: String,
    /// Its observations.
    #[serde(serialize_with = "crate::output::json::count")]
    pub n: f64,
    /// The earlier observations, which were fitted.
    #[serde(serialize_with = "crate::output::json::count")]
    pub n_fitted: f64,
    /// The AUC of its predictions, if it has both outcomes of a yes-or-no model.
    pub auc: Option<f64>,
    /// Their log loss.
    pub log_loss: Option<f64>,
}

/// How a model should do on new rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Validation {
    /// How the rows were resampled.
    pub method: Validate,
    /// The number of folds or of bootstrap samples.
    pub resamples: usize,
    /// Those that could not be fitted, and are left out.
    pub failed: usize,
    /// The headline measures.
    pub measures: Vec<Validated>,
    /// Every measure of the pooled out-of-fold predictions, if there are folds.
    pub out_of_fold: Option<Box<Evaluation>>,
    /// The folds, if they go forward in time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub periods: Vec<ValidatedPeriod>,
}
