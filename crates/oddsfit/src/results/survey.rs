//! What a fit reports of a survey's design, and of a domain or any other subset.

use serde::{Deserialize, Serialize};

use crate::spec::values::SingleUnit;

/// The rows that a condition chose.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Subset {
    /// The condition.
    pub condition: String,
    /// The table's rows that meet it, complete or not.
    pub inside: usize,
    /// Those that do not, which `n_dropped` leaves out.
    pub outside: usize,
    /// Those among them for which it has no value, as they lack one that it reads.
    pub undecided: usize,
    /// Its comparisons with a label that no row has.
    pub unmatched: Vec<String>,
}

/// Where a survey's errors come from.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", tag = "method")]
#[non_exhaustive]
pub enum SurveyDesign {
    /// Taylor linearization.
    Linearization {
        /// The strata that have rows in the fit.
        strata: usize,
        /// The sampling units that have rows in the fit.
        units: usize,
        /// Whether there is a correction for a finite population.
        finite_population: bool,
        /// The strata with one unit.
        single_units: Vec<String>,
        /// What those add to the variance.
        single_unit: Option<SingleUnit>,
    },
    /// Refits under replicate weights.
    Replicates {
        /// The weights' columns.
        columns: Vec<String>,
        /// The factor on the sum of squares.
        scale: f64,
    },
}
