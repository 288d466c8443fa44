//! The options that bear on one variable, gathered from those that are given by name.

use std::collections::BTreeMap;

use oddsfit_data::find_name;

use super::options::{CardSpec, DEFAULT_MIN_BIN_SIZE, Direction, OTHERS};
use crate::error::{Error, Result};

/// An option's value for one variable.
#[derive(Clone, Copy)]
pub(super) struct Setting<T> {
    pub value: T,
    /// Whether it was given for this variable by name, and not for all. Only then is it an error
    /// if it cannot apply.
    pub is_named: bool,
}

/// How one variable is binned and selected.
pub(super) struct Rules<'a> {
    pub special: &'a [String],
    pub cuts: Option<&'a [f64]>,
    pub label_groups: &'a [Vec<String>],
    pub order: Option<&'a [String]>,
    pub direction: Option<Setting<&'a Direction>>,
    pub monotone: Option<bool>,
    pub max_bins: usize,
    /// The least share of the rows in an ordinary bin.
    pub least_share: f64,
    /// Whether a smaller bin may stay if it clearly differs.
    pub allows_rare_bins: bool,
    pub missing_bin: Option<Setting<&'a String>>,
    pub unseen_bin: Option<Setting<&'a String>>,
    /// The level of the screen for noise, which is 1 for a forced variable.
    pub screening_level: f64,
    pub is_forced: bool,
}

fn position(names: &[String], name: &str, option: &'static str) -> Result<usize> {
    find_name(names, name).map_err(|hint| {
        Error::Data(
            message!("the scorecard has no variable `{name}` for ") + option + message!("; {hint}"),
        )
    })
}

/// Each variable's entry in an `option` that is given by name. `for_others` says whether it may
/// have an entry for all the others.
fn by_variable<'a, T>(
    given: &'a Option<BTreeMap<String, T>>,
    names: &[String],
    option: &'static str,
    for_others: bool,
) -> Result<Vec<Option<Setting<&'a T>>>> {
    let mut found = Vec::from_iter(names.iter().map(|_| None));
    for (name, value) in given.iter().flatten() {
        if for_others && name == OTHERS {
            for own in &mut found {
                own.get_or_insert(Setting { value, is_named: false });
            }
        } else {
            found[position(names, name, option)?] = Some(Setting { value, is_named: true });
        }
    }
    Ok(found)
}

impl<'a> Rules<'a> {
    /// The rules of the variables with these `names`.
    pub fn of(spec: &'a CardSpec, names: &[String]) -> Result<Vec<Self>> {
        let special = by_variable(&spec.special, names, "`--special`", false)?;
        let cuts = by_variable(&spec.cuts, names, "`--cuts`", false)?;
        let label_groups = by_variable(&spec.label_groups, names, "`--label-groups`", false)?;
        let order = by_variable(&spec.order, names, "`--order`", false)?;
        let direction = by_variable(&spec.direction, names, "`--direction`", true)?;
        let max_bins = by_variable(&spec.max_bins, names, "`--max-bins`", true)?;
        let missing_bin = by_variable(&spec.missing_bin, names, "`--missing-bin`", true)?;
        let unseen_bin = by_variable(&spec.unseen_bin, names, "`--unseen-bin`", true)?;
        let mut forced = vec![false; names.len()];
        for name in spec.force.iter().flatten() {
            forced[position(names, name, "`--force`")?] = true;
        }
        let rules = |index: usize| Self {
            special: special[index].map_or(&[], |own| own.value),
            cuts: cuts[index].map(|own| &own.value[..]),
            label_groups: label_groups[index].map_or(&[], |own| own.value),
            order: order[index].map(|own| &own.value[..]),
            direction: direction[index],
            monotone: spec.monotone,
            max_bins: max_bins[index].map_or(usize::MAX, |own| *own.value),
            least_share: spec.min_bin_size.unwrap_or(DEFAULT_MIN_BIN_SIZE),
            allows_rare_bins: spec.min_bin_size.is_none(),
            missing_bin: missing_bin[index],
            unseen_bin: unseen_bin[index],
            screening_level: if forced[index] { 1.0 } else { spec.chosen_screening_level() },
            is_forced: forced[index],
        };
        Ok((0..names.len()).map(rules).collect())
    }

    /// An option that names this variable and applies only to labels, if there is one.
    pub fn option_for_labels(&self) -> Option<&'static str> {
        let given = [
            (!self.label_groups.is_empty(), "`--label-groups`"),
            (self.order.is_some(), "`--order`"),
            (self.unseen_bin.is_some_and(|own| own.is_named), "`--unseen-bin`"),
        ];
        given.into_iter().find_map(|(is_given, option)| is_given.then_some(option))
    }

    /// Whether the user has drawn any of its ordinary bins.
    pub fn is_binned_by_hand(&self) -> bool {
        self.cuts.is_some() || !self.label_groups.is_empty()
    }
}
