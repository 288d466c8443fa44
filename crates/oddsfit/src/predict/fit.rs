//! A fitted formula, the usual kind of model.

use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, OnceLock};

use oddsfit_data::{Encoding, Needs, Schema, Unseen};
use serde::{Deserialize, Serialize};

use super::Model;
use super::choices::FittedTastes;
use super::linear_predictor::LinearPredictor;
use super::random_effects::RandomEffects;
use crate::error::Result;
use crate::family::OutcomeKind;
use crate::results::baseline::Baseline;
use crate::results::explanation::{Averages, TermSize};
use crate::results::summary::{Summary, Term};
use crate::spec::Spec;

/// A fitted model. It prints as its table, and holds no training rows.
#[derive(Clone, Serialize, Deserialize)]
pub struct Fit {
    pub(crate) spec: Spec,
    pub(crate) encoding: Encoding,
    #[serde(default)]
    pub(crate) schema: Schema,
    /// One, or one for each label where those were fitted apart.
    pub(crate) predictors: Vec<LinearPredictor>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) random: Option<Box<RandomEffects>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) tastes: Option<Box<FittedTastes>>,
    pub(crate) summary: Summary,
    /// What explanations compare a row with. Older files have none of these three.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) averages: Option<Averages>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) term_sizes: Vec<TermSize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) baseline: Option<Box<Baseline>>,
    #[serde(skip)]
    pub(crate) unseen: Unseen,
    /// Caches [`Self::prediction_form`]. It holds `None` where that is this model itself.
    #[serde(skip)]
    pub(crate) prediction_form: OnceLock<Option<Arc<Fit>>>,
}

impl fmt::Debug for Fit {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Fit")
            .field("spec", &self.spec)
            .field("n", &self.summary.n)
            .field("coefficients", &self.summary.terms.len())
            .finish_non_exhaustive()
    }
}

impl Fit {
    /// Everything that the fit reports.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// The coefficient called `name`, or `class/name` in a model with several classes.
    pub fn term(&self, name: &str) -> Option<&Term> {
        self.summary.terms.iter().find(|term| term.full_name() == name)
    }

    /// A coefficient's odds ratio, if it has one.
    pub fn odds_ratio(&self, name: &str) -> Option<f64> {
        self.term(name)?.odds_ratio
    }

    /// The specification that it was fitted from.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// The least probability that a binary model labels positive.
    pub fn threshold(&self) -> f64 {
        self.summary.threshold.unwrap_or(0.5)
    }

    pub(crate) fn set_threshold(&mut self, (threshold, reason): (f64, String)) {
        (self.summary.threshold, self.summary.threshold_reason) = (Some(threshold), Some(reason));
        self.prediction_form.take();
    }

    /// The columns that [`Self::effects`], [`Self::shares`] and [`Self::diagnostics`] read: those of the fit.
    pub fn fitted_needs(&self) -> Result<Needs> {
        let mut needs = self.spec.needs()?;
        needs.add(self.needs());
        needs.add(self.target().needs()?);
        Ok(needs)
    }

    /// The same model for rows whose groups are all new, which averages over any random effects.
    pub(crate) fn averaged_over_groups(&self) -> Cow<'_, Self> {
        let Some(random) = self.random.as_ref().filter(|own| !own.is_absorbed) else {
            return Cow::Borrowed(self);
        };
        let random = Some(Box::new(RandomEffects { is_averaged: true, ..(**random).clone() }));
        Cow::Owned(Self { random, prediction_form: OnceLock::new(), ..self.clone() })
    }

    /// The variance of a function of one `predictor`'s estimates, and of any random effects'
    /// variances, that has this `gradient`.
    pub(crate) fn variance_along(&self, predictor: usize, gradient: &[f64]) -> f64 {
        let added = self.random.as_ref().map_or(0.0, |own| own.added_variance(gradient));
        self.predictors[predictor].variance_along(gradient) + added
    }

    /// Whether it was fitted to a libsvm file, and so predicts from one.
    pub(crate) fn takes_libsvm(&self) -> bool {
        self.encoding.takes_features()
    }

    /// Whether its parts agree, so that a damaged model file cannot cause a panic later.
    pub(crate) fn is_consistent(&self) -> bool {
        let (summary, classes) = (&self.summary, self.summary.classes.len());
        let (family, baseline) = (summary.family, summary.baseline.as_ref());
        let is_valid = classes >= 2
            && (classes == 2 || family.outcome() != OutcomeKind::YesNo)
            && baseline.is_none_or(|baseline| summary.classes.contains(baseline))
            && family == self.spec.chosen_family()
            && summary.nominal.is_some() == self.spec.nominal.is_some()
            && self.encoding.check().is_ok()
            && self.spec.check().is_ok();
        if !is_valid {
            return false;
        }
        let (predictors, equations) = match () {
            () if family.has_softmax() => (1, classes - usize::from(baseline.is_some())),
            () if summary.nominal.is_some() => (1, classes - 1),
            () if !family.is_by_class() => (1, 1),
            () if self.spec.is_penalized() => (1, classes),
            () => (classes, 1),
        };
        let (cuts, draws) =
            (summary.trailing_terms(), summary.posterior.as_ref().map_or(0, |own| own.draws));
        let coefficients = self.encoding.coefficients().len();
        let has_every_term = |averages: &Averages| {
            averages.terms.len() == predictors * equations
                && averages.terms.iter().all(|own| own.len() == self.encoding.terms.len())
        };
        self.predictors.len() == predictors
            && self.random.is_some()
                == (self.spec.is_mixed() && !self.spec.has_tastes() || self.spec.absorb.is_some())
            && self.tastes.is_some() == self.spec.has_tastes()
            && self.tastes.as_ref().is_none_or(|own| {
                own.grouping.has_shape(false) && own.tastes.len() == own.grouping.covariance.len()
            })
            && summary.nests.is_some() == self.spec.nests.is_some()
            && summary.posterior.as_ref().is_none_or(|own| {
                own.chains > 0 && draws >= 100 && draws.is_multiple_of(own.chains)
            })
            && self.random.as_ref().is_none_or(|own| own.has_shape(coefficients + cuts, draws))
            && self.averages.as_ref().is_none_or(has_every_term)
            && self.predictors.iter().all(|predictor| {
                predictor.has_shape(coefficients, equations, cuts) && predictor.draws.len() == draws
            })
    }
}
