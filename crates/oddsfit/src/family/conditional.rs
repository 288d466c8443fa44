//! Cases within matched sets, or choices within choice sets.

use oddsfit_core::Conditional;

use super::binary::Sigmoids;
use super::{Definition, Feature, OutcomeKind};

pub(super) static CONDITIONAL: Definition = Definition {
    title: "Conditional",
    outcome: OutcomeKind::YesNo,
    is_by_class: false,
    features: &[Feature::Positive, Feature::Strata, Feature::Offset, Feature::Smooths],
    likelihood: |_| Box::new(Conditional),
    // A row has no probability by itself. Prediction normalizes the linear predictors within each stratum.
    inverse_link: &Sigmoids,
};
