//! The link functions.

use oddsfit_kernels::{Distribution, Tails};
use serde::{Deserialize, Serialize};

/// How a linear predictor becomes a probability.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Link {
    /// Log odds.
    #[default]
    Logit,
    /// The normal quantile.
    Probit,
    /// The complementary log-log: log cumulative hazard.
    Cloglog,
}

impl Link {
    /// The distribution whose quantile function it is.
    pub(crate) fn distribution(self) -> Distribution {
        match self {
            Self::Logit => Distribution::Logistic,
            Self::Probit => Distribution::Normal,
            Self::Cloglog => Distribution::MinimumExtreme,
        }
    }

    /// Sets `tails` to the probabilities at `eta`, in log space, and their derivatives.
    pub fn fill(self, tails: &mut Tails, eta: &[f64]) {
        tails.fill(self.distribution(), eta);
    }

    /// The linear predictor that gives odds of `events` to `others`.
    pub fn of_odds(self, events: f64, others: f64) -> f64 {
        let total = events + others;
        match self {
            Self::Logit => (events / others).ln(),
            Self::Probit => crate::distributions::normal_quantile(events.min(others) / total)
                .abs()
                .copysign(events - others),
            Self::Cloglog => (events / others).ln_1p().ln(),
        }
    }
}
