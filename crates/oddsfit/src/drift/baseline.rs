//! The summary of a population that later ones are compared with.

use oddsfit_data::{Column, Formula, Labels, ModelFrame, Table};
use oddsfit_kernels::{Runtime, dot, sum};

use super::Monitored;
use super::bins::{self, Weighted};
use super::population::{Population, Quantity, Values};
use super::sample::{Sample, sample_size};
use crate::error::{Error, Result};
use crate::predict::target::Target;
use crate::prepare::counts::trials;
use crate::prepare::weighting::class_weights;
use crate::results::baseline::{Baseline, Bins, Distribution};

/// The most levels with a bin of their own. Each further bin adds to the index by chance alone.
const MOST_BINNED_LEVELS: usize = 20;
/// The most levels of one column that a model file's baseline lists. It bounds the file's size.
const MOST_SAVED_LEVELS: usize = 1_000;
/// Fewer values than this are binned on one thread, in less time than another takes to help.
const LEAST_PARALLEL_VALUES: usize = 20_000;

/// The levels that have rows, the commonest first.
pub(super) fn by_share<'a>(
    labels: &'a Labels,
    population: &Population,
) -> Vec<(usize, &'a String, f64)> {
    let shares = population.shares(labels.codes(), labels.levels().len() + 1);
    let levels = labels.levels().iter().zip(shares).enumerate();
    let mut levels = Vec::from_iter(levels.map(|(code, (level, share))| (code, level, share)));
    levels.retain(|level| level.2 > 0.0);
    levels.sort_by(|a, b| b.2.total_cmp(&a.2).then(a.1.cmp(b.1)));
    levels
}

/// A quantity's bins and their shares. If it `is_saved`, it must not name what identifies a row.
fn distribution(population: &Population, quantity: &Quantity, is_saved: bool) -> Distribution {
    let (weights, mut levels) = (&population.weights.each, Vec::new());
    if let Values::Labels(labels, known) = &quantity.values {
        levels.extend(by_share(labels, population).into_iter().map(|level| level.1.clone()));
        let are_identifiers = is_saved && 2 * levels.len() > weights.len().min(MOST_SAVED_LEVELS);
        if known.is_empty() && are_identifiers {
            levels.clear();
        }
    }
    let bins = match &quantity.values {
        _ if quantity.model_bins.is_some() => Bins::Model,
        Values::Numbers(numbers) => Bins::Cuts(Weighted(numbers, weights).cuts()),
        Values::Points(points) => Bins::Cuts(Weighted(points, weights).tenths()),
        _ if levels.is_empty() => Bins::Presence,
        _ => Bins::Commonest(levels.len().min(MOST_BINNED_LEVELS)),
    };
    let shares = bins::shares(population, quantity, &bins, &levels);
    Distribution {
        name: quantity.name.clone(),
        missing: missing_share(population, quantity, &bins, &shares),
        has_all_levels: !levels.is_empty(),
        bins,
        shares,
        levels,
    }
}

/// The share of rows without a value, given the `shares` of the `bins`.
pub(super) fn missing_share(
    population: &Population,
    quantity: &Quantity,
    bins: &Bins,
    shares: &[f64],
) -> f64 {
    match bins {
        Bins::Model => population.shares(&quantity.values.gaps(), 2)[1],
        _ => shares[shares.len() - 1],
    }
}

/// The baseline of every row of a population.
pub(crate) fn summarize(population: &Population) -> Baseline {
    let each = |quantities: &[Quantity]| {
        quantities.iter().map(|quantity| distribution(population, quantity, false)).collect()
    };
    Baseline {
        n: population.weights.size,
        prevalence: None,
        scores: each(&population.scores),
        columns: each(&population.columns),
    }
}

/// The baseline that a `model` keeps of the `table` that it was fitted to. The `target` has the
/// weights and any prevalence.
pub(crate) fn of_fitted_rows(
    model: &dyn Monitored,
    target: &Target,
    table: &Table,
    runtime: &Runtime,
) -> Result<Option<Baseline>> {
    let mut needs = model.needs();
    let size = sample_size(needs.named.len());
    needs.add(target.needs()?);
    let mut sample = Sample::draw(&target.spec, table, &needs.named, size, 0)?;
    let quantities = sample.table.conformed(&model.schema(), runtime).map_err(Error::from);
    let quantities = quantities.and_then(|rows| model.quantities(&rows, runtime));
    unless_unreadable(quantities.and_then(|quantities| {
        weight_to_prevalence(&mut sample, target)?;
        of_sample(quantities, &sample, target, Some(table), runtime)
    }))
}

/// `None` if a row that the fit left out has a value that cannot be scored, which must not cost the
/// fit itself.
pub(crate) fn unless_unreadable<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Table(_)) => Ok(None),
        other => other.map(Some),
    }
}

/// Reweights a sample of cases and controls to the population that later rows will come from.
pub(crate) fn weight_to_prevalence(sample: &mut Sample, target: &Target) -> Result<()> {
    let Some(prevalence) = target.spec.prevalence else { return Ok(()) };
    let (response, frame) =
        (Formula::response(&target.spec.formula)?, ModelFrame::having(&sample.table, [])?);
    let trials = trials(&target.spec, &response, &frame)?;
    let (events, weights) =
        (&target.shares(&response, &frame, trials.as_deref())?[0], &mut sample.weights.each);
    let share = dot(events, weights) / sum(weights);
    if share > 0.0 && share < 1.0 {
        let [other, event] = class_weights(share, prevalence);
        for (weight, share) in weights.iter_mut().zip(events) {
            *weight *= share * event + (1.0 - share) * other;
        }
    }
    Ok(())
}

/// The baseline for a model file, from the `quantities` of a `sample` of the `whole` table, if that
/// is at hand.
pub(crate) fn of_sample(
    quantities: Population,
    sample: &Sample,
    target: &Target,
    whole: Option<&Table>,
    runtime: &Runtime,
) -> Result<Baseline> {
    let population = &Population { weights: sample.weights.clone(), ..quantities };
    let all = Vec::from_iter(population.scores.iter().chain(&population.columns));
    let is_small = all.len() * sample.table.rows() < LEAST_PARALLEL_VALUES;
    let runtime = if is_small { runtime.serial() } else { runtime.clone() }.unreported();
    let mut scores = runtime.map(all, |quantity| {
        let mut own = distribution(population, quantity, true);
        if own.has_all_levels && !sample.is_whole {
            add_unsampled_levels(&mut own, whole);
        }
        own.has_all_levels &= own.levels.len() <= MOST_SAVED_LEVELS;
        if !own.has_all_levels {
            own.levels.truncate(MOST_BINNED_LEVELS);
        }
        own
    })?;
    let columns = scores.split_off(population.scores.len());
    Ok(Baseline { n: sample.weights.size, prevalence: target.spec.prevalence, scores, columns })
}

/// Adds the rare levels that a sample missed, so that they are not taken for new ones later.
fn add_unsampled_levels(own: &mut Distribution, whole: Option<&Table>) {
    match whole.and_then(|table| table.column(&own.name).ok()) {
        Some(Column::Labels(labels)) if labels.levels().len() == own.levels.len() => {}
        Some(Column::Labels(labels)) if labels.levels().len() <= MOST_SAVED_LEVELS => {
            let occurring = labels.occurring().into_iter().map(|code| &labels.levels()[code]);
            let missed =
                Vec::from_iter(occurring.filter(|level| !own.levels.contains(level)).cloned());
            own.levels.extend(missed);
        }
        _ => own.has_all_levels = false,
    }
}
