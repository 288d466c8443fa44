//! A bounded, seeded sample of the fitted rows, so that a baseline costs the same at any size.

use oddsfit_data::{Column, Formula, ModelFrame, Table};
use oddsfit_kernels::Rng;

use super::population::RowWeights;
use crate::error::Result;
use crate::prepare::subset::{in_subset, restricted};
use crate::spec::Spec;

/// The most rows in a sample. With ten bins, sampling then adds about 9/10,000 to an index.
const MOST_ROWS: usize = 10_000;
/// A wide model's sample has fewer rows, to keep to this many values. It bounds the time.
const MOST_VALUES: usize = 200_000;
/// The fewest rows, at which sampling adds a tenth of the least index that counts as a shift.
const LEAST_ROWS: usize = 1_000;

/// The rows to sample where each has so many `values`.
pub(crate) fn sample_size(values: usize) -> usize {
    (MOST_VALUES / values.max(1)).clamp(LEAST_ROWS, MOST_ROWS)
}

/// Rows that have an outcome, with the weights by which they stand for all such rows.
pub(crate) struct Sample {
    pub table: Table<'static>,
    pub weights: RowWeights,
    /// Whether no row was left out.
    pub is_whole: bool,
}

/// Positions in a frame, each with what its weight must be multiplied by.
type Drawn = Vec<(usize, f64)>;

/// One random position from each of `size` equal runs of `count`, so that a sorted table is
/// covered evenly.
fn evenly(count: usize, size: usize, rng: &mut Rng) -> Drawn {
    let draw = |run: usize| {
        let (start, end) = (run * count / size, (run + 1) * count / size);
        (start + rng.below(end - start), count as f64 / size as f64)
    };
    (0..size).map(draw).collect()
}

/// The same along the running total of `weights`, so that a heavy row is never missed.
fn by_weight(weights: impl Iterator<Item = f64> + Clone, size: usize, rng: &mut Rng) -> Drawn {
    let step = weights.clone().sum::<f64>() / size as f64;
    let (mut drawn, mut passed, mut run, mut point) = (Vec::new(), 0.0, 0, rng.uniform() * step);
    for (position, weight) in weights.enumerate() {
        passed += weight;
        let first = run;
        while point < passed && run < size {
            run += 1;
            point = (run as f64 + rng.uniform()) * step;
        }
        drawn.extend((run > first).then(|| (position, (run - first) as f64 * step / weight)));
    }
    drawn
}

/// Whole strata with about `size` rows in all, since a row's probability depends on its stratum.
fn by_stratum(frame: &ModelFrame, names: &[String], size: usize, rng: &mut Rng) -> Result<Drawn> {
    let (strata, count) = frame.groups(names)?;
    let mut is_drawn = vec![false; count];
    let drawn = evenly(count, (count * size).div_ceil(frame.count()), rng);
    drawn.into_iter().for_each(|(stratum, _)| is_drawn[stratum] = true);
    let positions = (0..strata.len()).filter(|&position| is_drawn[strata[position] as usize]);
    Ok(positions.map(|position| (position, 1.0)).collect())
}

impl Sample {
    /// About `size` rows of the columns `names`, or all if there are no more. It includes rows that
    /// a fit leaves out for a missing value, as later tables will. `part` numbers the parts of a
    /// table that is not in one piece.
    pub fn draw(
        spec: &Spec,
        table: &Table,
        names: &[String],
        size: usize,
        part: u64,
    ) -> Result<Self> {
        let (response, strata) = (Formula::response(&spec.formula)?, spec.strata_names());
        let frame =
            ModelFrame::having(table, response.parts().iter().chain(&spec.weight_column()))?;
        let mut frame = restricted(frame, in_subset(spec, table)?.as_deref());
        for name in strata {
            frame = frame.with_value_in(name)?;
        }
        let given =
            spec.weight_column().map(|column| table.column(&column.names()[0])).transpose()?;
        let given = if let Some(Column::Numbers(weights)) = given { Some(weights) } else { None };
        let weight = |position: usize| given.map_or(1.0, |weights| weights[frame.row(position)]);
        let (count, rng) =
            (frame.count(), &mut Rng::with_seed(spec.settings().seed.wrapping_add(part)));
        let mut drawn = match given {
            _ if count <= size => (0..count).map(|position| (position, 1.0)).collect(),
            _ if !strata.is_empty() => by_stratum(&frame, strata, size, rng)?,
            Some(_) => by_weight((0..count).map(weight), size, rng),
            None => evenly(count, size, rng),
        };
        drawn.retain(|row| weight(row.0) > 0.0);
        let table = table.gather(&Vec::from_iter(drawn.iter().map(|row| frame.row(row.0))), names);
        let mut weights = RowWeights::of(spec, &table)?;
        weights.each.iter_mut().zip(&drawn).for_each(|(weight, row)| *weight *= row.1);
        if count > size {
            weights.size = drawn.len() as f64;
        }
        Ok(Self { table, weights, is_whole: count <= size })
    }
}
