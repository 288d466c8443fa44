//! Which options go with smooths, and with slopes that differ between cut points.

use oddsfit_core::Solver;

use super::Spec;
use super::check::refuse_any;
use super::values::{Ci, Covariance, Method};
use crate::error::{Result, refuse};
use crate::family::Feature;

impl Spec {
    /// The options that need a plain maximum-likelihood fit of one family, each with whether it is given.
    pub(super) fn needing_plain_fit(&self) -> [(bool, &'static str); 8] {
        [
            (self.is_penalized(), "a penalty or a bound"),
            (
                !matches!(self.chosen_method(), Method::Auto | Method::Mle)
                    || self.correction.is_some(),
                "another `--method`, or `--correction`",
            ),
            (self.solver.is_some_and(|solver| solver != Solver::Auto), "`--solver`"),
            (self.absorb.is_some(), "`--absorb`"),
            (self.working_correlation().is_some(), "`--correlation`"),
            (self.replicate_weights.is_some(), "`--replicate-weights`"),
            (
                self.ci == Some(Ci::Profile) || self.lr_tests == Some(true),
                "`--ci profile` or `--lr-tests`",
            ),
            (
                self.proportional_odds_test == Some(true) || self.iia_test.is_some(),
                "`--proportional-odds-test` or `--iia-test`",
            ),
        ]
    }

    pub(super) fn check_smooths(&self) -> Result<()> {
        if !self.has_smooth() {
            return Ok(());
        }
        refuse(
            !self.chosen_family().supports(Feature::Smooths),
            "a smooth goes with `--family binary`, `--family ordinal` or `--family conditional`; here, use a spline such as ns(x, 4)",
        )?;
        refuse_any(
            "a smooth, unlike a spline such as ns(x, 4), does not go with ",
            self.needing_plain_fit(),
        )
    }

    pub(super) fn check_nominal(&self) -> Result<()> {
        let Some(terms) = &self.nominal else { return Ok(()) };
        refuse(terms.names().is_empty(), "`--nominal` needs a term")?;
        let others = [
            (self.is_mixed(), "random effects"),
            (self.has_smooth(), "a smooth"),
            (self.chosen_covariance() == Covariance::Hc3, "`--covariance hc3` without `--cluster`"),
        ];
        refuse_any(
            "`--nominal` does not go with ",
            self.needing_plain_fit().into_iter().chain(others),
        )
    }
}
