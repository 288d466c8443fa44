//! How much each row of a binary model pulls on its own fit.

use crate::dataset::Rows;
use crate::error::Result;
use crate::estimate::Estimate;
use crate::family::Curvature;
use crate::work::Work;

impl Estimate<'_> {
    /// Σ slope²/curvature, which for a binary model is Pearson's χ².
    pub fn pearson_chi_square(&self) -> Result<f64> {
        let known = self
            .point
            .root()
            .filter(|_| self.point.exact && self.likelihood().family.has_one_curvature())
            .and_then(|root| root.of_rows);
        known.map_or_else(
            || Ok(self.likelihood().chi_square(self.parameters(), Curvature::Expected)?.extra),
            |rows| Ok(rows.0),
        )
    }

    /// The diagonal of the hat matrix, a block at a time, for a model with one score.
    pub fn leverages(&self) -> Result<Vec<f64>> {
        let likelihood = self.likelihood();
        self.with_information(|root| {
            let inverse = likelihood.frame.by_pair(&root.factor.inverse(&likelihood.runtime)?);
            let absorb = |all: &mut Vec<f64>, rows: &Rows, work: &mut Work| {
                let mut forms = Vec::new();
                likelihood.quadratic_forms(rows, &inverse, &mut forms, work);
                all.extend(
                    forms[0].iter().zip(&work.curvatures).map(|(form, curvature)| form * curvature),
                );
            };
            Ok(likelihood
                .sweep(
                    self.parameters(),
                    Curvature::Expected,
                    likelihood.plan(1).listing(),
                    Vec::new,
                    absorb,
                    Vec::extend,
                )?
                .extra)
        })
    }
}
