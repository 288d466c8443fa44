//! What a Bayesian fit reports of its draws.

use oddsfit_core::{Mixing, Prior, quantile};
use oddsfit_data::Notices;
use serde::{Deserialize, Serialize};

use super::inference::{Inferred, Interval};

/// Where draws come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Sampler {
    /// The No-U-Turn sampler.
    Nuts,
    /// Metropolis–Hastings with independent proposals, for a posterior that is close to normal.
    Independence,
}

/// How a posterior was sampled, and how well.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sampled {
    /// The sampler.
    pub sampler: Sampler,
    /// The number of chains.
    pub chains: usize,
    /// The draws of all together.
    pub draws: usize,
    /// The trajectories that diverged.
    pub divergences: usize,
    /// The worst of each diagnostic, over the coefficients and any variances.
    #[serde(flatten)]
    pub mixing: Mixing,
    /// The shape of the coefficients' priors.
    pub prior: Prior,
}

/// What only a coefficient with a posterior has.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TermPosterior {
    /// The probability that it is above zero.
    pub p_positive: f64,
    /// How well its chains have mixed.
    #[serde(flatten)]
    pub mixing: Mixing,
    /// Its prior's centre. That of an intercept or a cut point is for the columns at their means.
    pub prior_centre: f64,
    /// Its prior's scale.
    pub prior_scale: f64,
}

/// How well one model should predict new rows.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LooModel {
    /// Its formula.
    pub formula: String,
    /// The sum of each row's log predictive density, given the other rows.
    pub elpd: f64,
    /// Its standard error.
    pub std_error: f64,
    /// The effective number of parameters.
    pub p_loo: f64,
    /// Its `elpd` less that of the best model.
    pub difference: f64,
    /// The standard error of that, from the rows' paired differences.
    pub difference_std_error: f64,
    /// The largest Pareto k of any row.
    pub pareto_k: f64,
    /// The rows whose k is too large for their part to be trusted.
    pub n_unreliable: usize,
}

/// Leave-one-out cross-validation by Pareto-smoothed importance sampling.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Loo {
    /// The models, in the order in which they were given.
    pub models: Vec<LooModel>,
    /// Whether any is unreliable.
    #[serde(flatten)]
    pub warnings: Notices,
}

impl Inferred {
    /// The median, the deviation and the central interval of some `draws`. The p-value is twice
    /// the smaller of the probabilities on the two sides of zero.
    pub(crate) fn of_draws(mut draws: Vec<f64>, level: f64) -> Self {
        draws.sort_unstable_by(f64::total_cmp);
        let (count, estimate) = (draws.len() as f64, quantile(&draws, 0.5));
        let mean = oddsfit_kernels::sum(&draws) / count;
        let std_error =
            (draws.iter().map(|own| (own - mean).powi(2)).sum::<f64>() / (count - 1.0)).sqrt();
        let [below, above] = [
            draws.partition_point(|&own| own < 0.0),
            draws.len() - draws.partition_point(|&own| own <= 0.0),
        ]
        .map(|own| own as f64);
        Self {
            estimate,
            std_error,
            z: estimate / std_error,
            df: None,
            // So many draws cannot show a probability below their reciprocal.
            p_value: (2.0 * (count - below.max(above) + 0.5) / count).min(1.0),
            p_positive: Some(above / count),
            ci: Interval(quantile(&draws, 0.5 - 0.5 * level), quantile(&draws, 0.5 + 0.5 * level)),
        }
    }
}
