//! Wald's inference on functions of a fit's estimates.

use faer::Mat;
use oddsfit_core::distributions::wald_statistic;
use oddsfit_kernels::dot;

use super::fit::Fit;
use super::linear_predictor::{LinearFunction, LinearPredictor, value_of};
use crate::error::{Error, Result};
use crate::results::inference::{Inferred, Test, Wald};
use crate::results::pooling::pooled_df;

impl Fit {
    /// If most of the `variance` of a function with this `gradient` comes from coefficients that rest on
    /// few groups: the test of the one with the fewest, and the factor on its error.
    fn few_groups(
        &self,
        predictor: &LinearPredictor,
        variance: f64,
        gradient: &[f64],
    ) -> Option<(Wald, f64)> {
        // With random effects there is one equation, so the table is in the order of the estimates.
        let each = || self.random.iter().flat_map(|_| self.summary.terms.iter().zip(gradient));
        let used = each()
            .filter(|own| *own.1 != 0.0)
            .filter_map(|(own, _)| own.df.zip(own.error_inflation));
        let (df, inflation) = used.min_by(|a, b| a.0.total_cmp(&b.0))?;
        let theirs =
            Vec::from_iter(each().map(|(own, &slope)| own.error_inflation.map_or(0.0, |_| slope)));
        (predictor.variance_along(&theirs) > 0.5 * variance)
            .then(|| (self.summary.wald_on(Some(df)), inflation))
    }

    /// The test and interval of a function of a `predictor`. They are the `usual` ones unless it
    /// rests on few groups, imputation adds to its variance, or it is linear and has a posterior.
    pub(crate) fn infer(
        &self,
        predictor: &LinearPredictor,
        estimate: f64,
        variance: f64,
        gradient: &[f64],
        usual: Wald,
    ) -> Inferred {
        if !predictor.draws.is_empty() {
            let constant = estimate - dot(gradient, &predictor.estimates);
            return Inferred::of_draws(
                predictor.draws.iter().map(|own| constant + dot(gradient, own)).collect(),
                usual.reference.level,
            );
        }
        let std_error = variance.sqrt();
        if let Some((wald, inflation)) = self.few_groups(predictor, variance, gradient) {
            return Inferred {
                std_error,
                z: estimate / std_error,
                ..wald.infer(estimate, inflation * std_error)
            };
        }
        let Some(pooling) = self.summary.pooling.as_ref().filter(|_| variance > 0.0) else {
            return usual.infer(estimate, std_error);
        };
        let added: f64 = predictor.imputations.iter().map(|own| dot(own, gradient).powi(2)).sum();
        let df = pooled_df(added / variance, pooling.imputations as f64 - 1.0, pooling.complete_df);
        self.summary.wald_on(Some(df)).infer(estimate, std_error)
    }

    /// The test that some `functions` of a `predictor` are all zero. `rank` of them are linearly independent.
    pub(crate) fn joint_test(
        &self,
        predictor: &LinearPredictor,
        name: &str,
        functions: &[LinearFunction],
        rank: usize,
    ) -> Result<Test> {
        let values =
            Vec::from_iter(functions.iter().map(|own| value_of(own, &predictor.estimates)));
        let covariance = Mat::from_fn(values.len(), values.len(), |i, j| {
            predictor.covariance_of(&functions[i], &functions[j]).unwrap_or(f64::NAN)
        });
        let of_function = |index: usize| {
            self.few_groups(
                predictor,
                covariance[(index, index)],
                &predictor.gradient(&functions[index]),
            )
        };
        let few = self.random.iter().flat_map(|_| 0..values.len()).filter_map(of_function);
        if let Some((wald, inflation)) = few.max_by(|a, b| a.0.critical.total_cmp(&b.0.critical)) {
            let df = wald.reference.df.unwrap_or(f64::INFINITY);
            let (statistic, found) = wald_statistic(&values, &covariance);
            return Ok(Test::f(
                name,
                statistic / (inflation * inflation * found as f64),
                found,
                df,
            ));
        }
        let Some(pooling) = self.summary.pooling.as_ref().filter(|own| own.imputations > 1) else {
            return self.summary.wald().joint(name, &values, &covariance, rank);
        };
        let changes = Mat::from_fn(values.len(), predictor.imputations.len(), |i, copy| {
            value_of(&functions[i], &predictor.imputations[copy])
        });
        // Functions that repeat others add nothing.
        let mut kept = Vec::new();
        for candidate in 0..values.len() {
            kept.push(candidate);
            let own = Mat::from_fn(kept.len(), kept.len(), |i, j| covariance[(kept[i], kept[j])]);
            if rank < values.len() && wald_statistic(&values[..kept.len()], &own).1 < kept.len() {
                kept.pop();
            }
        }
        let added = Mat::from_fn(kept.len(), kept.len(), |i, j| {
            changes.row(kept[i]) * changes.row(kept[j]).transpose()
        });
        let within = Mat::from_fn(kept.len(), kept.len(), |i, j| {
            covariance[(kept[i], kept[j])] - added[(i, j)]
        });
        let values = Vec::from_iter(kept.iter().map(|&index| values[index]));
        pooling.joint(name, &values, [&within, &added], self.summary.design_df).ok_or_else(|| {
            Error::Data(message!("the degrees of freedom cannot bear a joint test of {rank} terms; test fewer at once"))
        })
    }
}
