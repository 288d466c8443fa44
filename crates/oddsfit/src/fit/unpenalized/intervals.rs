//! Each coefficient's test and interval: Wald's, or from the profile likelihood.

use oddsfit_core::Status;
use oddsfit_core::distributions::Z_95;
use oddsfit_data::{Coefficient, Notice};

use super::estimates::UnpenalizedFit;
use crate::error::Result;
use crate::predict::linear_predictor::value_of;
use crate::prepare::model_data::ModelData;
use crate::results::inference::{Interval, Wald};
use crate::results::summary::Term;
use crate::spec::Spec;
use crate::spec::values::{Ci, Covariance, Method};

/// Up to this many rows times parameters squared, refits are cheap enough to check every slope for
/// the Hauck–Donner effect. A round number.
const SMALL_TABLE: usize = 500_000;

/// After an automatic switch to Firth's fit, the most terms to profile times the problem's size.
/// A profile takes many passes for each term, and this round number is meant to keep the wait to
/// seconds.
const PROFILE_BUDGET: f64 = 3e6;
/// A larger Wald statistic is significant at 1% already, so it is not checked for being too small.
const SUSPECT_Z: f64 = 2.6;

impl UnpenalizedFit<'_> {
    /// The parameters that get profile intervals.
    ///
    /// Someone who did not ask for Firth's fit should not wait minutes to hear of the separation.
    /// So in a large table only the infinite terms, whose Wald intervals are worst, get them.
    pub fn profiled(&self, spec: &Spec) -> Vec<usize> {
        let (all, is_model_based) =
            (self.estimated(), spec.chosen_covariance() == Covariance::Model);
        let affordable = (PROFILE_BUDGET / self.estimate.likelihood().size()) as usize;
        match (spec.ci, spec.chosen_method()) {
            (Some(Ci::Profile), _) => all,
            (None, Method::Firth) if is_model_based => all,
            (None, Method::Auto)
                if is_model_based && self.method == Method::Firth && all.len() <= affordable =>
            {
                all
            }
            (None, Method::Auto) if is_model_based && self.method == Method::Firth => {
                let infinite = |index: &usize| {
                    matches!(self.statuses[*index], Status::PlusInfinity | Status::MinusInfinity)
                };
                all.into_iter().rev().filter(infinite).take(affordable).collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn chosen_ci(&self, spec: &Spec) -> Ci {
        let every_term =
            self.method == Method::Firth && self.profiled(spec).len() == self.estimated().len();
        spec.ci.unwrap_or(if every_term { Ci::Profile } else { Ci::Wald })
    }

    /// Wald's inference for the `blanks` of a table, and a warning of any that rest on one cluster.
    pub fn wald_terms(
        &self,
        blanks: Vec<(usize, Term)>,
        wald: Wald,
    ) -> (Vec<Term>, Option<Notice>) {
        let mut on_one_cluster = Vec::new();
        let filled = |(index, mut term): (usize, Term)| {
            term.status = self.statuses[index];
            let inferred = self.predictor.inferred(term.clone(), index, self.intercept, wald);
            if self.unreplicated.contains(&index) {
                on_one_cluster.push(term.full_name());
                return Term { estimate: inferred.estimate, ..term };
            }
            if term.status == Status::Finite { inferred } else { term }
        };
        let terms = blanks.into_iter().map(filled).collect();
        (terms, super::notices::unreplicated(&on_one_cluster))
    }

    /// Fills in `terms`, one for each parameter, and returns the names of those whose Wald test misleads.
    pub fn infer(
        &self,
        spec: &Spec,
        model_data: &ModelData,
        wald: Wald,
        terms: &mut [Term],
    ) -> Result<Vec<String>> {
        let (predictor, estimated) = (&self.predictor, self.estimated());
        terms.iter_mut().zip(&self.statuses).for_each(|(term, &status)| term.status = status);
        for &index in &estimated {
            let function = predictor.function(index, self.intercept);
            let estimate = value_of(&function, &predictor.estimates);
            terms[index].estimate = Some(estimate);
            terms[index].corrected_estimate =
                predictor.corrected.as_ref().map(|corrected| value_of(&function, corrected));
            if self.unreplicated.binary_search(&index).is_err() {
                let variance = predictor.covariance_of(&function, &function);
                terms[index].set_wald(estimate, variance.map_or(f64::NAN, f64::sqrt), wald);
            }
        }
        let ratios = |chosen: &[usize]| {
            oddsfit_core::likelihood_ratios(
                &self.estimate,
                &Vec::from_iter(chosen.iter().map(|&index| vec![self.function(index)])),
            )
        };
        let profiled = self.profiled(spec);
        let functions: Vec<Vec<f64>> = profiled.iter().map(|&index| self.function(index)).collect();
        for (&index, [low, high]) in profiled.iter().zip(oddsfit_core::profile_intervals(
            &self.estimate,
            &functions,
            wald.reference.level,
        )?) {
            terms[index].ci = Some(Interval(low, high));
        }
        if self.method == Method::Firth {
            profiled
                .iter()
                .zip(ratios(&profiled)?)
                .for_each(|(&index, statistic)| terms[index].set_likelihood_ratio(statistic));
        }
        if self.method != Method::Mle
            || self.smoothing.is_some()
            || spec.chosen_covariance() != Covariance::Model
            || spec.chosen_method() == Method::Exact
        {
            return Ok(Vec::new());
        }
        let mut misleading = Vec::new();
        let sizes = self.estimate.likelihood().typical_sizes();
        for index in estimated {
            let (Some(z), Some(Interval(low, high))) = (terms[index].z, terms[index].ci) else {
                continue;
            };
            let contradicted = (low > 0.0 || high < 0.0) != (z.abs() > wald.critical);
            // Hauck and Donner (1977): a very large effect inflates its own standard error. In a
            // large table, only a slope that moves η a long way is worth a refit to find out.
            let slope = model_data
                .columns
                .coefficients
                .get(index / predictor.equations)
                .filter(|coefficient| coefficient.term.is_some());
            let far = |slope: &Coefficient| {
                sizes.get(slope.column - 1).map_or(1.0, |size| 2.0 * size)
                    * predictor.estimates[index].abs()
                    > 1.0
            };
            let small = self.estimate.likelihood().data.rows() * predictor.estimates.len().pow(2)
                <= SMALL_TABLE;
            let suspect = z.abs() < SUSPECT_Z && slope.is_some_and(|slope| small || far(slope));
            if !contradicted && !suspect {
                continue;
            }
            match ratios(&[index]).map(|statistics| statistics[0]) {
                Ok(statistic) if contradicted || statistic > (2.0 * z * z).max(Z_95 * Z_95) => {
                    terms[index].set_likelihood_ratio(statistic);
                    misleading.push(terms[index].full_name());
                }
                // Nobody asked for this test, so it must not end the fit.
                Ok(_) | Err(oddsfit_core::Error::NotConverged { .. }) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(misleading)
    }
}
