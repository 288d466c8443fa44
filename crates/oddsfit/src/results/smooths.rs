//! What a model reports of its penalized curves.

use faer::Mat;
use serde::{Deserialize, Serialize};

/// One curve whose smoothness the data chose.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SmoothTerm {
    /// Such as `s(age)` or, for one level of a factor, `s(age):sex[f]`.
    pub name: String,
    /// Its effective degrees of freedom, which are 1 for a straight line.
    pub edf: f64,
    /// The most that its knots allow.
    pub most_df: usize,
    /// The degrees of freedom of its test.
    pub reference_df: f64,
    /// The statistic of the test that it is flat: a χ², or an F where the other tests are t tests.
    pub statistic: Option<f64>,
    /// That test's p-value, which is approximate.
    pub p_value: Option<f64>,
    /// The information in its columns, while the fit is being made.
    #[serde(skip)]
    pub(crate) information: Option<Mat<f64>>,
}
