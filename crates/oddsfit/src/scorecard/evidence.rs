//! Bins and weights of evidence without a scorecard, as features for another model.

use oddsfit_data::{Needs, Notices, Schema, Table, Unseen};
use oddsfit_kernels::Runtime;
use serde::{Deserialize, Serialize};

use super::build::Development;
use super::options::CardSpec;
use super::variable::Characteristic;
use crate::error::Result;

/// The bins of every variable of a formula. None is left out, and none has points.
///
/// ```
/// use oddsfit::{CardSpec, Table};
///
/// let table = Table::new()
///     .labels("bad", ["yes", "no", "yes", "no"])
///     .labels("home", ["owner", "owner", "rent", "rent"])
///     .numbers("count", vec![10.0, 500.0, 40.0, 500.0]);
/// let binning = CardSpec::new("bad ~ home").weights("count").bin(&table, &Default::default())?;
/// // Owners are half of the good rows, and a fifth of the bad ones.
/// let evidence = binning.transform(&table, &Default::default())?;
/// assert!((evidence[0][0] - 2.5f64.ln()).abs() < 1e-12);
/// # Ok::<(), oddsfit::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Binning {
    /// The other label, and the one that a higher weight of evidence makes less likely.
    pub classes: Vec<String>,
    /// The variables, in the formula's order.
    pub variables: Vec<Characteristic>,
    /// Warnings about the data.
    #[serde(flatten)]
    pub warnings: Notices,
    schema: Schema,
}

impl CardSpec {
    /// Bins the variables of `table` as [`Self::fit`] would, and goes no further.
    pub fn bin(&self, table: &Table, runtime: &Runtime) -> Result<Binning> {
        let development = Development::new(self, table, runtime)?;
        let mut binned = development.binned(&development.outcome.outcomes, runtime)?;
        development.recount(&mut binned);
        let variables = Vec::from_iter(binned.into_iter().map(|each| each.variable));
        Ok(Binning {
            warnings: development.data_warnings(&variables).into_iter().collect(),
            variables,
            classes: development.outcome.classes,
            schema: development.inspection.schema,
        })
    }
}

impl Binning {
    /// The columns that [`Self::transform`] reads.
    pub fn needs(&self) -> Needs {
        let mut needs = Needs { schema: self.schema.clone(), ..Needs::default() };
        self.variables.iter().for_each(|variable| variable.add_needs(&mut needs));
        needs
    }

    /// A column of weights of evidence for each variable. A value without any evidence gets 0.
    pub fn transform(&self, table: &Table, runtime: &Runtime) -> Result<Vec<Vec<f64>>> {
        let table = &*table.conformed(&self.schema, runtime)?;
        let column = |variable: &Characteristic| {
            Ok(variable.evidence(&variable.assign(table, Unseen::Blank)?.0))
        };
        runtime.unreported().map(&self.variables, column)?.into_iter().collect()
    }
}
