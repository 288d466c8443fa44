//! The pass that adds the slopes of Jeffreys's prior, for Firth's method.

use faer::Mat;

use crate::dataset::Rows;
use crate::elsewhere::forward;
use crate::error::Result;
use crate::family::Curvature;
use crate::likelihood::Likelihood;
use crate::totals::Totals;
use crate::work::Work;

impl Likelihood<'_> {
    /// The gradient under Jeffreys's prior, given the inverse information for each pair of scores.
    pub(crate) fn jeffreys(&self, at: &[f64], inverses: &[Mat<f64>]) -> Result<Totals<()>> {
        forward!(self, Jeffreys(at.to_vec(), inverses.to_vec()));
        let absorb = |forms: &mut Vec<Vec<f64>>, rows: &Rows, work: &mut Work| {
            self.quadratic_forms(rows, inverses, forms, work);
            self.family.add_jeffreys_slopes(forms, work);
        };
        let plan = self.plan(inverses.len());
        Ok(self.sweep(at, Curvature::Expected, plan, Vec::new, absorb, |_, _| ())?.map(drop))
    }
}
