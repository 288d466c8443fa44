//! The options of multiple imputation.

use oddsfit_core::Correlation;
use oddsfit_data::Formula;

use super::Spec;
use super::check::refuse_any;
use super::values::{Ci, Method};
use crate::error::{Result, refuse};
use crate::family::OutcomeKind;

/// The most imputations. Far fewer make the simulation's error negligible.
const MOST_IMPUTATIONS: usize = 1000;

impl Spec {
    /// Whether the fit pools those of several completed tables.
    pub(crate) fn is_pooled(&self) -> bool {
        self.impute.is_some() || self.imputation.is_some()
    }

    pub(super) fn check_pooling(&self) -> Result<()> {
        refuse(
            self.auxiliary.is_some() && self.impute.is_none(),
            "`--auxiliary` goes with `--impute`",
        )?;
        if !self.is_pooled() {
            return Ok(());
        }
        refuse(
            self.impute.is_some() && self.imputation.is_some(),
            "give `--impute` to make imputations or `--imputation` to pool those made elsewhere, not both",
        )?;
        let tests = [self.lr_tests, self.proportional_odds_test].contains(&Some(true));
        let obstacles = [
            (self.is_penalized(), "a penalty or a bound, for which there is `--on-missing fill`"),
            (self.fills(), "`--on-missing fill`"),
            (
                matches!(self.chosen_method(), Method::Exact | Method::Cauchy),
                "`--method exact` or `--method cauchy`",
            ),
            (self.ci == Some(Ci::Profile), "`--ci profile`"),
            (
                tests || self.iia_test.is_some(),
                "a test by likelihoods; the table has pooled Wald tests",
            ),
            (self.absorb.is_some(), "`--absorb`"),
            (self.settings().solver.is_first_order(), "`--solver gd` or `--solver sgd`"),
            (Formula::has_words(&self.formula), "text()"),
        ];
        refuse_any("pooling imputations does not go with ", obstacles)?;
        let Some(count) = self.impute else {
            return refuse(
                self.validate.is_some(),
                "`--validate` would flatter a model whose held-out rows were imputed from their outcomes; use `--impute`, which repeats the imputation in each resample",
            );
        };
        refuse(
            !(2..=MOST_IMPUTATIONS).contains(&count),
            "`--impute` is the number of imputations, from 2 to 1,000; 20 is usual",
        )?;
        let has_counts = Formula::response(&self.formula)?.parts().len() > 1
            && self.chosen_family().outcome() != OutcomeKind::Labels;
        let is_correlated = self.correlation.is_some_and(|own| own != Correlation::Independence);
        refuse(
            self.is_mixed() || is_correlated || self.strata.is_some(),
            "`--impute` ignores groups, so it would bias random effects, a working correlation or matched sets; impute with a multilevel model elsewhere, and pool the copies with `--imputation`",
        )?;
        refuse(
            (self.weights.is_some() && !self.predictions_only) || has_counts,
            "`--impute` draws one value a row, but a row of counts or with `--weights` stands for several; give each observation a row of its own",
        )
    }
}
