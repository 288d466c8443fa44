//! The model without slopes.

use oddsfit_kernels::Design;

use crate::dataset::{Dataset, Outcome};
use crate::error::Result;
use crate::family::AnyFamily;
use crate::likelihood::Likelihood;
use crate::solver::Settings;

impl Likelihood<'_> {
    /// The least loss of the intercepts or cut points alone, with any offset.
    pub fn null_loss(&self) -> Result<f64> {
        let (data, total) = (self.data, self.data.total_weight());
        let loss = |data: Dataset| {
            let null = self.beside(data, self.family, &[0][..usize::from(self.has_intercept())]);
            match data.offset {
                None => null.loss(&null.start()),
                Some(_) => Ok(null
                    .ridge(vec![0.0; data.design.width()], None, &Settings::default())?
                    .converged()?
                    .loss()),
            }
        };
        // Rows that differ in nothing but their outcomes need no pass: their totals are as good.
        let pooled = |classes: usize| {
            (
                Outcome::Shares(data.class_totals(classes).iter().map(|own| own / total).collect()),
                vec![total],
            )
        };
        let (outcome, weights) = match (self.family.described(), data.offset) {
            (AnyFamily::Binary(family), None) => pooled(family.labels),
            (AnyFamily::Multinomial(family), None) => pooled(family.classes),
            (AnyFamily::Ordinal(family), None) => (
                Outcome::Classes((0..family.levels as u32).collect()),
                data.class_totals(family.levels),
            ),
            _ if self.elsewhere.is_some() => return loss(data),
            _ => {
                return loss(Dataset {
                    design: &Design::new(data.rows(), None, Vec::new(), None),
                    ..data
                });
            }
        };
        loss(Dataset {
            weights: Some(&weights),
            ..Dataset::new(&Design::new(weights.len(), None, Vec::new(), None), &outcome)
        })
    }
}
