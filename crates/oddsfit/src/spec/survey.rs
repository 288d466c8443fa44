//! The options that describe a survey's design, or other dependence among rows.

use oddsfit_data::{Formula, Table, matches_pattern};

use super::Spec;
use super::grouping::names;
use super::values::{Covariance, Method};
use crate::error::{Result, refuse};

impl Spec {
    /// Whether errors come from more of a design than weights and clusters.
    pub(super) fn has_design(&self) -> bool {
        let is_domain = self.subset.is_some()
            && self.sampling_weights.is_some()
            && (self.cluster.is_none() && self.strata.is_none() && self.covariance.is_none());
        self.names_design() || is_domain
    }

    fn names_design(&self) -> bool {
        self.survey_strata.is_some() || self.fpc.is_some() || self.replicate_weights.is_some()
    }

    /// Whether rows that the fit leaves out still count in the design.
    pub(crate) fn is_survey(&self) -> bool {
        self.has_design() || (self.sampling_weights.is_some() && self.cluster.is_some())
    }

    /// Whether errors come from the rows' own gradients, and not from the model's variance.
    pub(crate) fn is_robust(&self) -> bool {
        !matches!(self.chosen_covariance(), Covariance::Model | Covariance::Dispersion)
    }

    /// Whether the fit's errors rest on groups of rows, or on replicates.
    pub(crate) fn has_dependence(&self) -> bool {
        matches!(self.chosen_covariance(), Covariance::Cluster | Covariance::Design)
            && !self.is_penalized()
            && !self.predictions_only
    }

    /// The columns of a survey's strata and of any clusters.
    pub(crate) fn design_groups(&self) -> Vec<String> {
        [&self.survey_strata, &self.cluster, &self.second_cluster].map(names).concat()
    }

    /// Those, and the column of population sizes.
    pub(crate) fn design_columns(&self) -> Vec<String> {
        let mut columns = self.design_groups();
        columns.extend(self.fpc.clone());
        columns
    }

    /// The columns of `table` that are replicate weights. A pattern skips those that have another
    /// use, as `pwgtp*` must skip the main weight `pwgtp`.
    pub(crate) fn replicate_columns(&self, table: &Table) -> Result<Vec<String>> {
        let Some(given) = &self.replicate_weights else { return Ok(Vec::new()) };
        let mut others = Formula::needs(&self.formula)?;
        others.named.extend(self.reserved());
        let is_replicate = |(name, is_used): &(&String, bool)| {
            given.names().iter().any(|own| own == *name || (!is_used && matches_pattern(own, name)))
        };
        let columns = table.names().iter().zip(others.mentions(table.names()));
        Ok(columns.filter(is_replicate).map(|column| column.0.clone()).collect())
    }

    pub(super) fn check_survey(&self) -> Result<()> {
        let (has_replicates, method) = (self.replicate_weights.is_some(), self.chosen_method());
        refuse(
            has_replicates && self.replicate_scale.is_none(),
            "`--replicate-weights` need `--replicate-scale`, the factor on their sum of squares. With R replicates it is (R − 1)/R for the jackknife, 1/R for balanced half-samples, 1/(R (1 − ρ)²) for Fay's method and 4/R for successive differences",
        )?;
        refuse(
            self.replicate_scale
                .is_some_and(|scale| !(has_replicates && scale > 0.0 && scale.is_finite())),
            "`--replicate-scale` is a positive number that goes with `--replicate-weights`",
        )?;
        refuse(
            has_replicates && self.sampling_weights.is_none(),
            "`--replicate-weights` need `--sampling-weights`, the weights of the full sample",
        )?;
        refuse(
            has_replicates && !self.design_columns().is_empty(),
            "`--replicate-weights` already hold the design; drop `--cluster`, `--survey-strata` and `--fpc`",
        )?;
        refuse(
            self.single_unit.is_some() && self.survey_strata.is_none(),
            "`--single-unit` goes with `--survey-strata`",
        )?;
        refuse(
            self.covariance == Some(Covariance::Design) && !self.names_design(),
            "design-based errors need `--survey-strata`, `--fpc` or `--replicate-weights`",
        )?;
        refuse(
            self.second_cluster.is_some() && self.cluster.is_none(),
            "`--second-cluster` goes with `--cluster`",
        )?;
        refuse(
            self.second_cluster.is_some() && self.covariance == Some(Covariance::Hc3),
            "two-way clustered errors have no `--covariance hc3`; drop it",
        )?;
        if !self.names_design() {
            return Ok(());
        }
        let is_linearized =
            matches!(self.covariance, None | Some(Covariance::Design | Covariance::Hc1));
        let obstacles = [
            (
                self.weights.is_some(),
                "`--weights`, which are frequencies and not `--sampling-weights`",
            ),
            (!is_linearized, "another `--covariance`"),
            (self.second_cluster.is_some(), "`--second-cluster`"),
            (self.is_penalized(), "a penalty or a bound, which has no errors"),
            (
                self.strata.is_some() && self.cluster.is_none(),
                "matched sets, unless `--cluster` names the sampling units",
            ),
            (has_replicates && self.absorb.is_some(), "`--absorb`"),
            (
                has_replicates && self.settings().solver.is_first_order(),
                "`--solver gd` or `--solver sgd`",
            ),
            (
                matches!(method, Method::Exact | Method::Cauchy),
                "`--method exact` or `--method cauchy`",
            ),
            (self.is_mixed(), "random effects"),
        ];
        super::check::refuse_any("a survey's design does not go with ", obstacles)
    }

    pub(super) fn check_dispersion(&self) -> Result<()> {
        if self.covariance != Some(Covariance::Dispersion) {
            return Ok(());
        }
        let is_grouped = self.chosen_family().has_one_probability()
            && self.strata.is_none()
            && Formula::response(&self.formula)?.parts().len() == 2;
        refuse(
            !is_grouped,
            "`--covariance dispersion` is for grouped counts, as in cbind(ill, well) ~ dose, since single rows say nothing of it; use `--cluster` for rows in groups",
        )?;
        let obstacles = [
            (self.cluster.is_some(), "`--cluster`"),
            (self.sampling_weights.is_some(), "`--sampling-weights`"),
        ];
        super::check::refuse_any("`--covariance dispersion` does not go with ", obstacles)
    }
}
