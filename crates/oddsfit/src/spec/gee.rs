//! The options of generalized estimating equations.

use oddsfit_core::{Correlation, Solver};

use super::Spec;
use super::check::refuse_any;
use super::values::Method;
use crate::error::{Result, refuse};
use crate::family::Family;

impl Spec {
    fn gee_obstacles(&self) -> [(bool, &'static str); 8] {
        let is_plain = matches!(self.chosen_method(), Method::Auto | Method::Mle);
        [
            (self.chosen_family() != Family::Binary, "a family other than the binary"),
            (self.is_mixed(), "random effects"),
            (self.absorb.is_some(), "`--absorb`"),
            (self.is_penalized(), "a penalty or a bound"),
            (!is_plain || self.correction.is_some(), "another `--method`, or `--correction`"),
            (self.has_design(), "a survey's strata, population sizes or replicates"),
            (self.second_cluster.is_some(), "`--second-cluster`"),
            (self.solver.is_some_and(|solver| solver != Solver::Auto), "`--solver`"),
        ]
    }

    /// The working correlation, if the fit is by estimating equations. Independence is what any
    /// clustered fit assumes, so it asks for them only where they can be had.
    pub(crate) fn working_correlation(&self) -> Option<Correlation> {
        self.correlation.filter(|_| self.gee_obstacles().iter().all(|own| !own.0))
    }

    /// The column of a working correlation's occasions.
    pub(crate) fn occasions(&self) -> Option<&String> {
        self.time.as_ref().filter(|_| self.correlation.is_some_and(Correlation::has_occasions))
    }

    pub(super) fn check_gee(&self) -> Result<()> {
        let Some(correlation) = self.correlation else { return Ok(()) };
        refuse(
            self.cluster.is_none(),
            "`--correlation` needs `--cluster`, the column that names each row's person or group",
        )?;
        if correlation != Correlation::Independence {
            refuse_any("a working correlation does not go with ", self.gee_obstacles())?;
        }
        refuse(
            correlation.has_occasions() && self.time.is_none(),
            "this `--correlation` needs `--time`, the column that gives each row's occasion",
        )?;
        refuse(
            correlation.has_occasions() && self.weights.is_some() && !self.predictions_only,
            "`--weights` repeat a row within its cluster, but this `--correlation` allows one row an occasion; use `--correlation exchangeable`, or give each person rows of their own",
        )
    }
}
