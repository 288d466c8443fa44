//! What a model reports of its random effects and its absorbed factors.

use serde::{Deserialize, Serialize};

use super::inference::Interval;

/// How the effects of one grouping vary.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct VarianceComponent {
    /// The grouping, such as `school` or `school:class`.
    pub group: String,
    /// The number of groups.
    pub levels: usize,
    /// The effects that vary, such as `(Intercept)`.
    pub terms: Vec<String>,
    /// Their standard deviations.
    pub sd: Vec<f64>,
    /// The interval of each: Wald's on the log scale, which a deviation of 0 lacks, or the profile.
    pub sd_ci: Vec<Option<Interval>>,
    /// Their correlations.
    pub correlation: Vec<Vec<f64>>,
    /// With intercepts alone, the latent correlation of two rows in one group.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub icc: Option<f64>,
    /// For an intercept alone under the logit link, the median odds ratio between like rows of two groups.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub median_odds_ratio: Option<f64>,
}

/// How the random effects were integrated out.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", tag = "method")]
#[non_exhaustive]
pub enum Integration {
    /// By trapezoid rules that were refined until the result stood still.
    Adaptive {
        /// How far the last refinement moved the log-likelihood.
        error: f64,
    },
    /// By adaptive Gauss–Hermite quadrature.
    GaussHermite {
        /// The points in each dimension.
        points: usize,
    },
    /// By Laplace's approximation.
    Laplace,
    /// By quasi-random draws about each person's mode.
    Simulated(oddsfit_core::Simulation),
}

/// One effect of one group.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct GroupEffect {
    /// The grouping.
    pub group: String,
    /// The group's label.
    pub level: String,
    /// The effect, such as `(Intercept)`.
    pub term: String,
    /// The group's departure from the coefficient: its conditional mode or, in a posterior or a mixed logit, its mean.
    pub estimate: f64,
    /// Its conditional standard deviation, given the model's estimates.
    pub std_error: f64,
    /// The interval from that.
    pub ci: Interval,
    /// In a mixed logit, the person's own coefficient at that departure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coefficient: Option<f64>,
}

/// The effects of every group.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct GroupEffects {
    /// Grouping after grouping, effect after effect.
    pub effects: Vec<GroupEffect>,
    /// The confidence level of the intervals.
    pub conf_level: f64,
}

/// A factor whose levels are fitted but not shown.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AbsorbedFactor {
    /// Its column.
    pub name: String,
    /// The levels that were fitted.
    pub levels: usize,
    /// Those that were left out, as their outcome never varies.
    pub dropped_levels: usize,
}
