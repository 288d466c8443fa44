//! Which variables a scorecard keeps, and why it leaves each of the others out.

use oddsfit_kernels::Runtime;

use super::binning::Binned;
use super::options::CardSpec;
use super::outcome::WeightedEvents;
use super::regression::{correlations, fit_coefficients, test_coefficients};
use crate::error::Result;
use crate::output::numbers::p_value;

/// A variable that gets no points.
pub(super) struct LeftOut {
    pub name: String,
    pub information_value: f64,
    /// Why not, worded to follow its name.
    pub reason: String,
}

/// Variables, as they are sorted into those that stay and those that go.
pub(super) struct Selection {
    /// Those that stay so far, the most informative first.
    pub kept: Vec<Binned>,
    pub left_out: Vec<LeftOut>,
    /// The log odds of a row whose weights of evidence are all zero.
    pub intercept: f64,
}

impl Selection {
    /// Selects among the `binned` variables, and fits their coefficients.
    pub fn of(
        spec: &CardSpec,
        mut binned: Vec<Binned>,
        outcomes: &WeightedEvents,
        runtime: &Runtime,
    ) -> Result<Self> {
        binned
            .sort_by(|a, b| b.variable.information_value.total_cmp(&a.variable.information_value));
        let mut selection = Self { kept: binned, left_out: Vec::new(), intercept: 0.0 };
        selection.leave_out(|_, each| {
            let least = spec.min_iv.filter(|&least| each.variable.information_value < least);
            match (each.flaw, least) {
                (_, Some(least)) if each.variable.is_informative() => {
                    Some(format!("has an information value below {least}"))
                }
                (flaw, _) => flaw.map(String::from),
            }
        });
        if let Some(most) = spec.max_correlation {
            selection.drop_correlated(most, outcomes, runtime)?;
        }
        while selection.refit(spec, outcomes, runtime)? || selection.drop_idle(spec.scale().1) {}
        Ok(selection)
    }

    /// Leaves out the variables whose points would all be 0, at so many for a `unit` of log odds.
    /// It returns true if that changes the fit of the others.
    fn drop_idle(&mut self, unit: f64) -> bool {
        let mut is_changed = false;
        self.leave_out(|_, Binned { variable, search_df, is_forced, .. }| {
            let greatest = variable.bins.iter().map(|bin| bin.woe.abs()).fold(0.0, f64::max);
            let reason = match unit * variable.coefficient * greatest {
                0.5.. => return None,
                0.0 if *search_df > 0.0 => {
                    "adds no more to the others than grouping so many labels would by chance"
                }
                0.0 => "adds nothing to the others in the direction of its own bins",
                _ => {
                    is_changed |= !is_forced;
                    "is worth less than half a point"
                }
            };
            Some(reason.into())
        });
        is_changed
    }

    /// Leaves out each variable that is not forced, and that has a `reason` given its index.
    fn leave_out(&mut self, mut reason: impl FnMut(usize, &Binned) -> Option<String>) {
        for (index, each) in std::mem::take(&mut self.kept).into_iter().enumerate() {
            match reason(index, &each).filter(|_| !each.is_forced) {
                None => self.kept.push(each),
                Some(reason) => self.left_out.push(LeftOut {
                    name: each.variable.name,
                    information_value: each.variable.information_value,
                    reason,
                }),
            }
        }
    }

    /// The number of its first variables that can have a coefficient. Only forced ones follow.
    fn informative(&self) -> usize {
        self.kept.partition_point(|each| each.variable.is_informative())
    }

    /// Leaves out each variable whose correlation is beyond `most` with one that is forced, or that
    /// is more informative and stays.
    fn drop_correlated(
        &mut self,
        most: f64,
        outcomes: &WeightedEvents,
        runtime: &Runtime,
    ) -> Result<()> {
        let candidates = &self.kept[..self.informative()];
        let correlations = correlations(candidates, outcomes, runtime)?;
        let names = Vec::from_iter(candidates.iter().map(|each| each.variable.name.clone()));
        let mut staying =
            Vec::from_iter((0..names.len()).filter(|&index| candidates[index].is_forced));
        self.leave_out(|index, each| {
            if each.is_forced {
                return None;
            }
            let rivals = staying.iter().map(|&other| (correlations[(index, other)], other));
            let nearest = rivals
                .filter(|rival| rival.0.abs() > most)
                .max_by(|a, b| a.0.abs().total_cmp(&b.0.abs()));
            staying.extend(nearest.is_none().then_some(index));
            nearest.map(|(correlation, other)| {
                format!("has a correlation of {correlation:.3} with `{}`", names[other])
            })
        });
        Ok(())
    }

    /// Fits the coefficients. If one is not significant, it leaves out the least so and returns true.
    fn refit(
        &mut self,
        spec: &CardSpec,
        outcomes: &WeightedEvents,
        runtime: &Runtime,
    ) -> Result<bool> {
        let count = self.informative();
        self.intercept = fit_coefficients(&mut self.kept[..count], outcomes, runtime)?;
        if spec.max_p_value.is_some() || !outcomes.is_resample {
            test_coefficients(&mut self.kept, self.intercept, outcomes, runtime)?;
        }
        let free = self.kept.iter().enumerate().filter(|(_, each)| !each.is_forced);
        let tested = free.filter_map(|(index, each)| Some((each.variable.p_value?, index)));
        let weakest = tested.max_by(|a, b| a.0.total_cmp(&b.0));
        let Some((p, weakest)) =
            weakest.filter(|own| spec.max_p_value.is_some_and(|most| own.0 > most))
        else {
            return Ok(false);
        };
        self.leave_out(|index, _| {
            (index == weakest)
                .then(|| format!("is not significant beside the others (p = {})", p_value(p)))
        });
        Ok(true)
    }
}
