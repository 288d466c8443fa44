//! Tests of the coefficients that only a few groups bear on.
//!
//! A coefficient that varies only between G groups, as one of p, is in effect a regression on G
//! points. Maximum likelihood divides their squares by G and not by G − p, so its error is too small
//! by √(G / (G − p)), and the corrected statistic is Student's t with G − p degrees of freedom. That
//! is exact for large groups of one size, and cautious for small ones.

use oddsfit_core::distributions::Reference;
use oddsfit_core::{Grouping, Status};

use crate::prepare::groups::Groups;
use crate::prepare::model_data::ModelData;
use crate::results::inference::Wald;
use crate::results::summary::Term;

/// With this many groups, the correction moves a critical value by about 5%. It is the number from
/// which clustered errors need none.
const MANY_GROUPS: usize = 50;
/// Ratios that agree to this are the same.
const TOLERANCE: f64 = 1e-9;

#[derive(Clone, Copy)]
pub(super) struct FewGroups {
    groups: f64,
    df: f64,
}

impl FewGroups {
    /// Replaces the test and the interval of a `term` that has Wald's.
    pub fn retest(self, term: &mut Term, level: f64) {
        term.widen(
            (self.groups / self.df).sqrt(),
            Wald::new(Reference { level, df: Some(self.df) }),
        );
    }

    /// The root of the likelihood ratio at which that t is critical.
    pub fn critical_root(self, level: f64) -> f64 {
        let t = Reference { level, df: Some(self.df) }.critical();
        (self.groups * (t * t / self.df).ln_1p()).sqrt()
    }
}

/// Whether, within each group, the column `x` is a multiple of `z`.
fn varies_between(grouping: &Grouping, x: &[f64], z: &[f64]) -> bool {
    let mut ratios = vec![None; grouping.levels];
    (0..x.len()).all(|row| match z[row] {
        0.0 => x[row] == 0.0,
        z => {
            (*ratios[grouping.codes[row] as usize].get_or_insert(x[row] / z) * z - x[row]).abs()
                <= TOLERANCE * x[row].abs()
        }
    })
}

/// For each parameter, the few groups that it rests on, if it does. Cut points are like an intercept.
pub(super) fn few_groups(
    model_data: &ModelData,
    groups: &Groups,
    statuses: &[Status],
) -> Vec<Option<FewGroups>> {
    let (mut found, coefficients) =
        (vec![None::<FewGroups>; statuses.len()], &model_data.columns.coefficients);
    let few = Vec::from_iter(groups.groupings.iter().filter(|own| own.levels < MANY_GROUPS));
    let effects =
        Vec::from_iter(few.iter().flat_map(|&own| own.columns.iter().map(move |z| (own, z))));
    let mut members = vec![Vec::new(); effects.len()];
    let sets = (0..coefficients.len())
        .map(|index| (coefficients[index].column, index..index + 1))
        .chain([(0, coefficients.len()..statuses.len())]);
    for (column, indices) in
        sets.filter(|own| !effects.is_empty() && statuses[own.1.clone()].contains(&Status::Finite))
    {
        let x =
            model_data.design.columns(&[column]).remove(0).into_values(model_data.design.rows());
        for ((grouping, z), members) in effects.iter().zip(&mut members) {
            members.extend(varies_between(grouping, &x, z).then(|| indices.clone()));
        }
    }
    for ((grouping, _), members) in effects.iter().zip(members) {
        let own = FewGroups {
            groups: grouping.levels as f64,
            df: grouping.levels.saturating_sub(members.len()).max(1) as f64,
        };
        for index in members.into_iter().flatten() {
            found[index] = Some(found[index].filter(|other| other.df < own.df).unwrap_or(own));
        }
    }
    found
}

/// The note that some of the `terms` were tested in this way.
pub(super) fn note(terms: &[Term]) -> Option<String> {
    let named = terms.iter().filter_map(|term| Some(format!("{} ({})", term.name, term.df?)));
    let named = Vec::from_iter(named);
    (!named.is_empty()).then(|| {
        format!(
            "These terms rest on differences between few groups, so their p-values and intervals allow for the uncertain variance, by t with the degrees of freedom given: {}.",
            crate::output::numbers::listed(&named)
        )
    })
}
