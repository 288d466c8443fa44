//! Which options go with the full posterior.

use oddsfit_core::Solver;

use super::Spec;
use super::check::refuse_any;
use super::values::{Covariance, Method};
use crate::error::{Result, refuse};

impl Spec {
    pub(crate) fn is_bayes(&self) -> bool {
        self.method == Some(Method::Bayes)
    }

    pub(super) fn check_bayes(&self) -> Result<()> {
        if !self.is_bayes() {
            let has_prior =
                self.prior.is_some() || self.prior_centre.is_some() || self.prior_scale.is_some();
            return refuse(
                has_prior || self.draws.is_some(),
                "`--draws`, `--prior`, `--prior-centre` and `--prior-scale` go with `--method bayes`",
            );
        }
        refuse(
            self.draws.is_some_and(|draws| !(100..=1_000_000).contains(&draws)),
            "`--draws` must be from 100 to 1,000,000",
        )?;
        refuse(
            self.prior_scale.iter().flatten().any(|own| !(own.1.is_normal() && *own.1 > 0.0))
                || self.prior_centre.iter().flatten().any(|own| !own.1.is_finite()),
            "`--prior-scale` must be above 0, and it and `--prior-centre` finite",
        )?;
        let has_tests =
            [self.lr_tests, self.wald_tests, self.proportional_odds_test].contains(&Some(true));
        refuse_any(
            "`--method bayes` does not go with ",
            [
                (self.sampling_weights.is_some(), "`--sampling-weights`"),
                (
                    self.chosen_covariance() != Covariance::Model,
                    "`--cluster` or `--covariance`, as groups get a random effect such as (1 | site)",
                ),
                (
                    self.ci.is_some() || has_tests,
                    "`--ci` or tests, as the posterior has its own intervals",
                ),
                (self.quadrature.is_some(), "`--quadrature`"),
                (self.is_pooled(), "`--impute` or `--imputation`"),
                (self.prevalence.is_some(), "`--prevalence`"),
                (self.label_smoothing.is_some(), "`--label-smoothing`"),
                (self.absorb.is_some(), "`--absorb`"),
                (self.solver.is_some_and(|solver| solver != Solver::Auto), "`--solver`"),
            ],
        )
    }
}
