//! Likelihood-ratio tests in a mixed model: of fixed terms, and of variances.

use oddsfit_core::{Estimate, Grouping, MixedFit};

use crate::error::Result;
use crate::fit::unpenalized::term_tests::{columns_without, type_two_tests};
use crate::prepare::groups::Groups;
use crate::prepare::model_data::ModelData;
use crate::results::inference::Test;
use crate::spec::Spec;

pub(super) struct Tester<'a> {
    pub spec: &'a Spec,
    pub model_data: &'a ModelData<'a>,
    pub groups: &'a Groups,
    /// The fit without random effects.
    pub plain: &'a Estimate<'a>,
    pub fitted: &'a MixedFit,
}

impl Tester<'_> {
    /// The loss of a smaller model. Its integral is found in the same way, so that the errors of
    /// an approximation cancel.
    fn loss(&self, plain: &Estimate, groupings: &[Grouping]) -> Result<f64> {
        if groupings.is_empty() {
            return Ok(plain.loss());
        }
        let points = if self.fitted.is_laplace { Some(1) } else { self.spec.quadrature };
        Ok(MixedFit::new(plain, None, self.spec.chosen_link(), groupings, points)?.loss)
    }

    pub fn of_fixed_terms(&self) -> Result<Vec<Test>> {
        let (columns, likelihood) = (&self.model_data.columns, self.plain.likelihood());
        type_two_tests(columns, |terms| {
            if terms.is_empty() {
                return Ok((2.0 * self.fitted.loss, likelihood.free_parameters()));
            }
            let smaller = likelihood.with_data(
                likelihood.data,
                likelihood.family,
                &columns_without(columns, terms),
            );
            let (smaller, _) = Estimate::maximum_likelihood(&smaller, &self.spec.settings())?;
            Ok((
                2.0 * self.loss(&smaller, &self.groups.groupings)?,
                smaller.likelihood().free_parameters(),
            ))
        })
    }

    /// A test of each effect's variance, with its covariances. An intercept that slopes are
    /// correlated with is not tested, as that would depend on where their columns have their zero.
    pub fn of_variances(&self) -> Result<Vec<Test>> {
        let mut tests = Vec::new();
        for (index, (own, encoding)) in
            self.groups.groupings.iter().zip(&self.groups.encodings).enumerate()
        {
            let blocks = own
                .blocks
                .iter()
                .enumerate()
                .flat_map(|(block, &size)| std::iter::repeat_n(block, size));
            for (effect, (block, name)) in blocks.zip(encoding.effect_names()).enumerate() {
                if own.blocks[block] > 1 && own.columns[effect].iter().all(|&value| value == 1.0) {
                    continue;
                }
                let mut smaller = self.groups.groupings.clone();
                smaller[index].columns.remove(effect);
                smaller[index].blocks[block] -= 1;
                smaller[index].blocks.retain(|&size| size > 0);
                smaller.retain(|own| !own.columns.is_empty());
                smaller.sort_by_key(|own| std::cmp::Reverse(own.levels * own.columns.len()));
                let is_zero = own.blocks[block] == 1
                    && self.fitted.is_singular(
                        super::components::spans(&self.groups.groupings)[index].start + effect,
                    );
                let statistic = if is_zero {
                    0.0
                } else {
                    2.0 * (self.loss(self.plain, &smaller)? - self.fitted.loss)
                };
                tests.push(Test::on_boundary(
                    format!("{name} | {}", encoding.name()),
                    (statistic.max(0.0), own.blocks[block]),
                ));
            }
        }
        Ok(tests)
    }
}
