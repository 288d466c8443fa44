//! The population stability index, and what else differs between a baseline and later rows.

use std::collections::HashMap;

use oddsfit_data::{Labels, Notices};

use super::baseline::{by_share, missing_share};
use super::bins;
use super::population::{Population, Quantity, Values};
use crate::results::baseline::{Baseline, Bins, Distribution};
use crate::results::stability::{NewLevels, Shift, Stability};

/// The new levels of a column that are named. A choice of presentation.
const MOST_NAMED_LEVELS: usize = 10;

/// Σ (new − old) ln(new / old). An empty bin counts as half a row of its side's `sizes`.
fn stability_index(expected: &[f64], actual: &[f64], sizes: [f64; 2]) -> f64 {
    let part = |(&old, &new): (&f64, &f64)| {
        if old + new == 0.0 {
            return 0.0;
        }
        let (old, new) = (old.max(0.5 / sizes[0]), new.max(0.5 / sizes[1]));
        (new - old) * (new / old).ln()
    };
    expected.iter().zip(actual).map(part).sum()
}

/// The levels that `old` never had, if it or the model lists all that it did.
fn new_levels(old: &Distribution, new: &Quantity, population: &Population) -> Option<NewLevels> {
    let Values::Labels(labels, fitted) = &new.values else { return None };
    let fitted =
        if old.has_all_levels { &[][..] } else { Some(fitted).filter(|own| !own.is_empty())? };
    let indices = [&old.levels[..], fitted].map(|known| labels.indices_among(known));
    let mut levels = by_share(labels, population);
    levels.retain(|level| indices.iter().all(|indices| indices[level.0] == Labels::MISSING));
    Some(NewLevels {
        commonest: levels.iter().take(MOST_NAMED_LEVELS).map(|level| level.1.clone()).collect(),
        count: levels.len(),
        share: levels.iter().fold(0.0, |share, level| share + level.2),
    })
}

/// The shift of one quantity. `last` names the bin of the rows that fit no other.
fn shift(
    old: &Distribution,
    old_size: f64,
    new: &Quantity,
    population: &Population,
    last: &str,
) -> Shift {
    let actual = bins::shares(population, new, &old.bins, &old.levels);
    let mut expected = old.shares.clone();
    // Only an edited model file has another number of shares than of bins.
    expected.resize(actual.len(), 0.0);
    let mut bins = bins::names(new, &old.bins, &old.levels);
    bins.push(last.into());
    Shift {
        name: new.name.clone(),
        psi: stability_index(&expected, &actual, [old_size, population.weights.size]),
        bins,
        cuts: if let Bins::Cuts(cuts) = &old.bins { cuts.clone() } else { Vec::new() },
        expected_missing: old.missing,
        actual_missing: missing_share(population, new, &old.bins, &actual),
        new_levels: new_levels(old, new, population),
        expected,
        actual,
    }
}

/// The shifts of a `population` from a `baseline`, in the quantities that both have.
pub(crate) fn compare(baseline: &Baseline, population: &Population) -> Stability {
    let shifts = |old: &[Distribution], new: &[Quantity], are_scores: bool| {
        let old = HashMap::<&String, _>::from_iter(old.iter().map(|own| (&own.name, own)));
        let of_quantity = |new: &Quantity| {
            let last =
                if are_scores || new.model_bins.is_some() { "(no bin)" } else { "(missing)" };
            Some(shift(old.get(&new.name)?, baseline.n, new, population, last))
        };
        Vec::from_iter(new.iter().filter_map(of_quantity))
    };
    let mut class_scores = shifts(&baseline.scores, &population.scores, true);
    let moved_most = class_scores.iter().max_by(|a, b| a.psi.total_cmp(&b.psi));
    let score = moved_most.expect("the baseline was checked to be of this model").clone();
    if class_scores.len() == 1 {
        class_scores.clear();
    }
    Stability {
        period: None,
        n: population.weights.size,
        score,
        class_scores,
        variables: shifts(&baseline.columns, &population.columns, false),
        performance: None,
        periods: Vec::new(),
        warnings: Notices::default(),
    }
}

/// Whether a `baseline` has the scores of a `population`, as [`compare`] needs.
pub(super) fn has_scores_of(baseline: &Baseline, population: &Population) -> bool {
    baseline.scores.iter().map(|own| &own.name).eq(population.scores.iter().map(|own| &own.name))
}
