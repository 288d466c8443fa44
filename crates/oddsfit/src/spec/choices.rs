//! Which options go with the nested and the mixed logit.

use super::Spec;
use super::check::refuse_any;
use super::values::Covariance;
use crate::error::{Result, refuse};

impl Spec {
    /// Whether it is a mixed logit: a conditional model with random coefficients.
    pub(crate) fn has_tastes(&self) -> bool {
        self.chosen_family().is_stratified() && self.is_mixed()
    }

    pub(super) fn check_choices(&self) -> Result<()> {
        refuse(
            !self.has_tastes() && (self.simulation_draws.is_some() || self.lognormal.is_some()),
            "`--simulation-draws` and `--lognormal` are for a mixed logit, which is `--family conditional` with a term such as (0 + price | person)",
        )?;
        refuse(
            self.simulation_draws.is_some_and(|draws| !(16..=32_768).contains(&draws)),
            "`--simulation-draws` must be from 16 to 32,768",
        )?;
        refuse(
            self.dissimilarity
                .iter()
                .flatten()
                .any(|own| self.nests.is_none() || !(0.001..=1.0).contains(own.1)),
            "`--dissimilarity` goes with `--nests`, and must be from 0.001 to 1",
        )?;
        let opening = match () {
            () if self.has_tastes() => "a mixed logit does not go with ",
            () if self.nests.is_some() => "`--nests` does not go with ",
            () => return Ok(()),
        };
        let others = [
            (self.has_tastes() && self.nests.is_some(), "`--nests`"),
            (self.quadrature.is_some(), "`--quadrature`"),
            (self.has_smooth(), "a smooth"),
            (self.is_pooled(), "`--impute` or `--imputation`"),
            (self.chosen_covariance() == Covariance::Hc3, "`--covariance hc3` without `--cluster`"),
            (
                self.has_tastes() && self.validate == Some(super::Validate::Bootstrap),
                "`--validate bootstrap`",
            ),
        ];
        refuse_any(opening, self.needing_plain_fit().into_iter().chain(others))
    }
}
