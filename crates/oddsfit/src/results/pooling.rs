//! Rubin's rules, and what a pooled fit reports of its imputations.

use faer::linalg::solvers::DenseSolveCore;
use faer::{ColRef, Mat, Side};
use serde::{Deserialize, Serialize};

use super::inference::Test;

/// How the fits of completed tables were pooled.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pooling {
    /// The number of tables.
    pub imputations: usize,
    /// The degrees of freedom that the tests would have if nothing were missing.
    pub complete_df: f64,
    /// The least of any coefficient, which predictions and ratios use.
    pub least_df: f64,
    /// The cycles of the chained equations, unless the tables were imputed elsewhere.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cycles: Option<usize>,
    /// The columns that the imputation models use.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub predictors: Vec<String>,
    /// Those that had gaps.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub imputed: Vec<ImputedColumn>,
}

/// A column whose gaps were imputed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ImputedColumn {
    /// Its name.
    pub column: String,
    /// The number of gaps.
    pub missing: usize,
    /// The model that filled them, such as `predictive mean matching`.
    pub method: String,
    /// A number's mean and standard deviation, or the shares of a label's commonest levels.
    pub comparisons: Vec<Comparison>,
}

/// A statistic of a column's observed values, and of those imputed in all the tables.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Comparison {
    /// What it is.
    pub statistic: String,
    /// Its value among the observed.
    pub observed: f64,
    /// Its value among the imputed.
    pub imputed: f64,
}

/// The factor on the variance between so many imputations.
pub(crate) fn inflation(imputations: usize) -> f64 {
    1.0 + 1.0 / imputations as f64
}

/// Barnard and Rubin's (1999) degrees of freedom. Imputation adds a `share` of the variance, which
/// is itself estimated on `between_df`.
pub(crate) fn pooled_df(share: f64, between_df: f64, complete_df: f64) -> f64 {
    let observed = (complete_df + 1.0) / (complete_df + 3.0) * complete_df * (1.0 - share);
    (share * share / between_df + observed.recip()).recip()
}

/// Reiter's (2007) degrees of freedom for a relative `increase` in variance, where its expansion holds.
fn reiter_df(increase: f64, between_df: f64, complete_df: f64) -> Option<f64> {
    let (a, adjusted) = (
        increase * between_df / (between_df - 2.0),
        (complete_df + 1.0) / (complete_df + 3.0) * complete_df,
    );
    let (b, first, second) = (1.0 + a, adjusted - 2.0 * (1.0 + a), adjusted - 4.0 * (1.0 + a));
    let series = first / (b * b * second)
        + 8.0 * first / (b * second * second)
        + 4.0 / (b * second)
        + 4.0 / (second * first)
        + 16.0 * first / second.powi(3)
        + 8.0 / (second * second);
    (between_df > 4.0 && second > 0.0)
        .then(|| 4.0 + (second.recip() + a * a * series / (between_df - 4.0)).recip())
}

impl Pooling {
    /// The test D₁ of Li, Raghunathan and Rubin (1991) that all `values` are zero, given their
    /// covariance `within` imputations and what imputation has `added` to it. If the errors are from
    /// a design with `design_df`, it has Hotelling's scaling too.
    pub(crate) fn joint(
        &self,
        name: &str,
        values: &[f64],
        [within, added]: [&Mat<f64>; 2],
        design_df: Option<f64>,
    ) -> Option<Test> {
        let (inverse, size) = (within.llt(Side::Lower).ok()?.inverse(), values.len() as f64);
        let (increase, values) = (
            (added * &inverse).diagonal().column_vector().sum() / size,
            ColRef::from_slice(values),
        );
        let (complete_df, scaling) = design_df
            .map_or((self.complete_df, 1.0), |df| (df - size + 1.0, (df - size + 1.0) / df));
        let statistic =
            scaling * (values.transpose() * (&inverse * values)) / (size * (1.0 + increase));
        let between_df = size * (self.imputations - 1) as f64;
        let denominator = reiter_df(increase, between_df, complete_df)
            .filter(|_| size > 1.0)
            .unwrap_or_else(|| pooled_df(increase / (1.0 + increase), between_df, complete_df));
        (complete_df > 0.0).then(|| Test::f(name, statistic, values.nrows(), denominator))
    }
}
