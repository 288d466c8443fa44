//! The kinds of outcome. All that differs between families is declared here, one file each.
//!
//! Other code asks a [`Family`] about its properties, and names a variant only to ask for that family.
//! The likelihoods themselves are in `oddsfit_core`.

mod binary;
mod conditional;
pub(crate) mod inverse_link;
pub(crate) mod multinomial;
pub(crate) mod ordinal;

use oddsfit_core::Link;
use serde::{Deserialize, Serialize};

use self::inverse_link::InverseLink;

/// The kind of outcome.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Family {
    /// Two labels, or `cbind(successes, failures)`.
    #[default]
    Binary,
    /// One of several classes, or `cbind` of each class's count or share.
    Multinomial,
    /// One of several classes, each against all the others.
    OneVsRest,
    /// `cbind` of several yes-or-no outcomes.
    Multilabel,
    /// One of several ordered levels.
    Ordinal,
    /// Cases within matched sets, or choices within choice sets.
    Conditional,
}

/// What the left side of a formula holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OutcomeKind {
    /// One of two labels.
    YesNo,
    /// One of several classes without an order.
    Class,
    /// One of several ordered levels.
    Level,
    /// Several yes-or-no columns.
    Labels,
}

/// Something that only some families offer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Feature {
    /// `cbind` of counts as the outcome.
    Counts,
    /// A choice of the modelled label.
    Positive,
    /// A choice of the class that others are compared with, and label smoothing.
    Baseline,
    /// A given order of levels, and the test of proportional odds.
    Levels,
    /// Matched sets or choice sets.
    Strata,
    /// The probit and cloglog links.
    OtherLinks,
    Offset,
    Firth,
    Cauchy,
    Bayes,
    Exact,
    Flac,
    /// A correction of the intercept to the population's share of events.
    Prevalence,
    /// A lasso or bounds.
    Lasso,
    RandomEffects,
    Smooths,
    Absorb,
}

/// What a likelihood depends on beside its family.
pub(crate) struct LikelihoodOptions {
    pub link: Link,
    pub classes: usize,
    pub is_penalized: bool,
    pub label_smoothing: f64,
}

/// All that distinguishes one family.
pub(crate) struct Definition {
    /// Its name at the head of a table.
    title: &'static str,
    outcome: OutcomeKind,
    /// Whether each class has a binary model of its own, whose probabilities need not sum to 1.
    is_by_class: bool,
    features: &'static [Feature],
    likelihood: fn(LikelihoodOptions) -> Box<dyn oddsfit_core::LikelihoodFamily>,
    inverse_link: &'static dyn InverseLink,
}

impl Family {
    pub(crate) const ALL: [Self; 6] = [
        Self::Binary,
        Self::Multinomial,
        Self::OneVsRest,
        Self::Multilabel,
        Self::Ordinal,
        Self::Conditional,
    ];

    fn definition(self) -> &'static Definition {
        match self {
            Self::Binary => &binary::BINARY,
            Self::Multinomial => &multinomial::MULTINOMIAL,
            Self::OneVsRest => &binary::ONE_VS_REST,
            Self::Multilabel => &binary::MULTILABEL,
            Self::Ordinal => &ordinal::ORDINAL,
            Self::Conditional => &conditional::CONDITIONAL,
        }
    }

    pub(crate) fn title(self) -> &'static str {
        self.definition().title
    }

    pub(crate) fn outcome(self) -> OutcomeKind {
        self.definition().outcome
    }

    pub(crate) fn supports(self, feature: Feature) -> bool {
        self.definition().features.contains(&feature)
    }

    /// Whether a row's probability depends on the other rows of its stratum.
    pub fn is_stratified(self) -> bool {
        self.supports(Feature::Strata)
    }

    /// Whether each row by itself has one probability, as thresholds and residuals need.
    pub(crate) fn has_one_probability(self) -> bool {
        self.outcome() == OutcomeKind::YesNo && !self.is_stratified()
    }

    /// Whether each class has a binary model of its own.
    pub(crate) fn is_by_class(self) -> bool {
        self.definition().is_by_class
    }

    /// Whether the classes share one distribution, so that only differences of their linear predictors count.
    pub(crate) fn has_softmax(self) -> bool {
        self.outcome() == OutcomeKind::Class && !self.is_by_class()
    }

    /// Whether cut points or strata stand in for the intercept.
    pub(crate) fn implies_intercept(self) -> bool {
        self.outcome() == OutcomeKind::Level || self.is_stratified()
    }

    /// The number of cut points between so many `classes`.
    pub(crate) fn cut_points(self, classes: usize) -> usize {
        if self.outcome() == OutcomeKind::Level { classes - 1 } else { 0 }
    }

    /// Whether slopes are log odds ratios. A penalized softmax has no baseline for odds to be against.
    pub(crate) fn has_odds_ratios(self, link: Link, is_penalized: bool) -> bool {
        link == Link::Logit && !(is_penalized && self.has_softmax())
    }

    /// The likelihood of all of a model's classes at once.
    pub(crate) fn likelihood(
        self,
        options: LikelihoodOptions,
    ) -> Box<dyn oddsfit_core::LikelihoodFamily> {
        (self.definition().likelihood)(options)
    }

    pub(crate) fn inverse_link(self) -> &'static dyn InverseLink {
        self.definition().inverse_link
    }
}
