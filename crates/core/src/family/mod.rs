//! A family turns a block's scores into loss, slope and curvature.
//!
//! The parameters are each column's coefficients for all scores, side by side, and then any cut
//! points. Whatever is indexed by row holds one score after another.

mod binary;
mod conditional;
mod multinomial;
mod ordinal;

use oddsfit_kernels::{Block, Tails};
use serde::{Deserialize, Serialize};

pub use binary::Binary;
pub use conditional::Conditional;
pub use multinomial::Multinomial;
pub use ordinal::Ordinal;

use crate::dataset::{Dataset, Rows};
use crate::information::Information;
use crate::work::Work;

/// How a score becomes a probability.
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
    /// Sets `tails` to the probabilities at `scores`, in log space, and their derivatives.
    pub fn fill(self, tails: &mut Tails, scores: &[f64]) {
        use oddsfit_kernels::Distribution::{Logistic, MinimumExtreme, Normal};
        let distribution = match self {
            Self::Logit => Logistic,
            Self::Probit => Normal,
            Self::Cloglog => MinimumExtreme,
        };
        tails.fill(distribution, scores);
    }

    /// The score that gives odds of `events` to `others`.
    pub fn score(self, events: f64, others: f64) -> f64 {
        let total = events + others;
        match self {
            Self::Logit => (events / others).ln(),
            Self::Probit => crate::special::normal_quantile(events.min(others) / total)
                .abs()
                .copysign(events - others),
            Self::Cloglog => (events / others).ln_1p().ln(),
        }
    }
}

/// Which second derivative is wanted. They differ only for probit and cloglog.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Curvature {
    /// The Hessian itself, which Newton's method needs.
    Observed,
    /// Its expectation, on which standard errors and Jeffreys's prior are built.
    Expected,
}

/// How the scores of a row bear on one another, where one Gram matrix can stand in for them all.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Coupling {
    /// Not at all.
    Independent,
    /// Only their differences count.
    Symmetric,
    /// They are differences from a class whose score is zero.
    Baseline,
}

/// One side of a comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The number zero.
    Zero,
    /// A row's score, as `(row, score)`.
    Score(usize, u32),
    /// A cut point.
    Cut(u32),
}

/// A family as a value that can be sent to another process.
#[derive(Serialize, Deserialize)]
pub enum AnyFamily {
    Binary(Binary),
    Multinomial(Multinomial),
    Ordinal(Ordinal),
    Conditional,
}

impl AnyFamily {
    pub(crate) fn family(&self) -> &dyn Family {
        match self {
            Self::Binary(family) => family,
            Self::Multinomial(family) => family,
            Self::Ordinal(family) => family,
            Self::Conditional => &Conditional,
        }
    }
}

/// A likelihood for one row, or one stratum, given its scores.
pub trait Family: Sync {
    /// Itself, as a value.
    fn described(&self) -> AnyFamily;

    /// The number of scores in a row.
    fn scores(&self) -> usize {
        1
    }

    /// The number of cut points.
    fn cuts(&self) -> usize {
        0
    }

    /// How the scores are coupled, or `None` if the information is more than Gram matrices.
    fn coupling(&self) -> Option<Coupling> {
        None
    }

    /// Whether it is the logit of one yes-or-no outcome.
    fn is_binary_logit(&self) -> bool {
        false
    }

    /// Whether the observed and the expected curvature are used alike.
    fn has_one_curvature(&self) -> bool {
        true
    }

    /// The intercepts, then the cut points, that fit the outcome's totals.
    fn constants(&self, data: &Dataset) -> Vec<f64>;

    /// Returns the negative log-likelihood, and fills `work`'s slopes and curvatures.
    fn differentiate(
        &self,
        rows: &Rows,
        cuts: &[f64],
        curvature: Curvature,
        work: &mut Work,
    ) -> f64;

    /// Adds the information of rows that were just differentiated, in the columns of `block`.
    fn add_information(
        &self,
        rows: &Rows,
        block: &Block,
        work: &mut Work,
        information: &mut Information,
    );

    /// Names each pair of which the first must exceed the second for a row to be predicted
    /// perfectly. The likelihood rises with every such difference and depends on nothing else.
    fn comparisons(&self, rows: &Rows, visit: &mut dyn FnMut(Side, Side));

    /// Whether [`Self::add_jeffreys_slopes`] is implemented.
    fn has_firth(&self) -> bool {
        false
    }

    /// Adds to the slopes of differentiated rows those of −½ ln det(information). `forms` holds
    /// xᵀ V x for the block V of the inverse information that belongs to each pair of scores.
    fn add_jeffreys_slopes(&self, _forms: &[Vec<f64>], _work: &mut Work) {}
}

#[cfg(test)]
mod tests;
