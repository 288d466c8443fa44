//! The independent units of a fit's rows, which folds divide and the bootstrap draws.
//!
//! A table of counts has the units of its expanded rows, so a frequency is split among folds and resamples.

use oddsfit_data::{Expr, Formula};
use oddsfit_kernels::Rng;

use crate::error::Result;
use crate::prepare::Prepared;
use crate::prepare::counts::{counts, has_counts};
use crate::prepare::weighting::Weighting;
use crate::spec::Spec;

/// In a bootstrap sample, the column that says how many times each of a row's units was drawn.
pub(crate) const DUPLICATES: &str = "(resampled duplicates)";
/// The most units, beyond one a cell, that are listed and drawn one by one. More are drawn as
/// multinomial counts. A round number, which bounds the list's memory.
const MOST_LISTED: f64 = 1e6;
/// Above this mean, a binomial is drawn from its normal approximation. Textbooks ask for 5 or 10.
const NORMAL_MEAN: f64 = 50.0;
/// The customary number of folds.
const DEFAULT_FOLDS: usize = 10;

/// The units of resampling, in cells of identical ones. A row with a frequency weight of 3 is a
/// cell of 3 units.
pub(crate) struct ResamplingUnits {
    /// Each row's cluster or stratum, or else its own index. Its cells begin at this times `parts`.
    groups: Vec<u32>,
    /// The cells of a row: one for each class if it holds counts, and else one.
    parts: usize,
    sizes: Vec<f64>,
    /// Each cell's class, by which folds are balanced.
    classes: Vec<Option<usize>>,
}

/// For each cell, the number of its units that are taken, over the number that it has.
pub(crate) struct Multiplicities(Vec<f64>);

/// The units in folds.
pub(crate) struct Folds {
    pub count: usize,
    /// A cell, a fold, and the number of the cell's units in that fold.
    members: Vec<(u32, u32, f64)>,
}

/// A binomial variate: by the waits between successes where those are few, and else by the normal approximation.
fn binomial(trials: f64, probability: f64, rng: &mut Rng) -> f64 {
    if probability > 0.5 {
        return trials - binomial(trials, (1.0 - probability).max(0.0), rng);
    }
    let mean = trials * probability;
    if mean > NORMAL_MEAN {
        let normal = oddsfit_core::distributions::normal_quantile(rng.uniform().max(f64::EPSILON));
        return (mean + normal * (mean * (1.0 - probability)).sqrt()).round().clamp(0.0, trials);
    }
    let (mut passed, mut successes) = (0.0, -1.0);
    while passed <= trials {
        passed += ((-rng.uniform()).ln_1p() / (-probability).ln_1p()).floor() + 1.0;
        successes += 1.0;
    }
    successes
}

/// A multinomial draw of so many `trials` among cells in proportion to their `sizes`.
fn multinomial(mut trials: f64, sizes: &[f64], rng: &mut Rng) -> Vec<f64> {
    let mut left = oddsfit_kernels::sum(sizes);
    let draw = |&size: &f64| {
        let drawn = if size > 0.0 { binomial(trials, size / left, rng) } else { 0.0 };
        (trials, left) = (trials - drawn, left - size);
        drawn
    };
    sizes.iter().map(draw).collect()
}

impl ResamplingUnits {
    /// The units of the `prepared` rows. With a column of `folds`, each fold is one unit.
    pub fn new(spec: &Spec, prepared: &Prepared, folds: Option<&String>) -> Result<Self> {
        let (frame, observed) = (&prepared.frame, &prepared.model_data.observed);
        let (weighting, rows) = (Weighting::of(spec, frame)?, frame.count());
        let duplicates = (spec.predictions_only
            && frame.table().names().iter().any(|name| name == DUPLICATES))
        .then(|| frame.numbers(&Expr::Name(DUPLICATES.into())))
        .transpose()?;
        let whole = |row: usize, count: f64| {
            let distinct =
                count * weighting.seen(row) / duplicates.as_ref().map_or(1.0, |times| times[row]);
            (distinct * (1.0 - 1e-12)).ceil()
        };
        if let Some(names) = folds.map(std::slice::from_ref).or(spec.dependent_rows()) {
            let (groups, count) = frame.groups(names)?;
            let mut sizes = vec![1.0; count];
            // A matched set's frequency is so many sets. A cluster's rows are all one unit, however many.
            if folds.is_none() && spec.cluster.is_none() {
                (0..rows).for_each(|row| sizes[groups[row] as usize] = whole(row, 1.0));
            }
            return Ok(Self { groups, parts: 1, classes: vec![None; count], sizes });
        }
        if let Some(own) = prepared.groups.outermost() {
            let (groups, count) = (own.codes.clone(), own.levels);
            return Ok(Self {
                groups,
                parts: 1,
                classes: vec![None; count],
                sizes: vec![1.0; count],
            });
        }
        let (response, groups) = (Formula::response(&spec.formula)?, (0..rows as u32).collect());
        if has_counts(spec, &response) && spec.sampling_weights.is_none() {
            let counts = counts(spec, &response, frame)?;
            // Shares that are not counts describe one observation.
            if counts.iter().flatten().all(|count| (count - count.round()).abs() < 1e-6)
                || duplicates.is_some()
            {
                let cells =
                    (0..rows).flat_map(|row| (0..counts.len()).map(move |part| (row, part)));
                let (sizes, classes) =
                    cells.map(|(row, part)| (whole(row, counts[part][row]), Some(part))).unzip();
                return Ok(Self { groups, parts: counts.len(), sizes, classes });
            }
        }
        let order = Vec::from_iter(0..observed.width(rows));
        let (sizes, classes) =
            (0..rows).map(|row| (whole(row, 1.0), observed.class_of(row, &order))).unzip();
        Ok(Self { groups, parts: 1, sizes, classes })
    }

    /// One unit for each of so many `rows`.
    pub fn whole_rows(rows: usize) -> Self {
        Self {
            groups: (0..rows as u32).collect(),
            parts: 1,
            sizes: vec![1.0; rows],
            classes: vec![None; rows],
        }
    }

    /// The cells whose index `is_taken`.
    pub fn those(&self, is_taken: impl Fn(usize) -> bool) -> Multiplicities {
        Multiplicities((0..self.sizes.len()).map(|cell| f64::from(is_taken(cell))).collect())
    }

    /// Each unit's cell, unless there are too many to list.
    fn listed(&self) -> Option<Vec<u32>> {
        let each = |(&size, cell): (&f64, u32)| std::iter::repeat_n(cell, size as usize);
        let few = oddsfit_kernels::sum(&self.sizes) <= self.sizes.len() as f64 + MOST_LISTED;
        few.then(|| self.sizes.iter().zip(0..).flat_map(each).collect())
    }

    /// The folds that `spec` asks for: as given, or drawn so that each class is spread evenly.
    pub fn folds(&self, spec: &Spec) -> Folds {
        let wanted =
            if spec.folds.is_some() { usize::MAX } else { spec.cv_folds.unwrap_or(DEFAULT_FOLDS) };
        let count = wanted.min(oddsfit_kernels::sum(&self.sizes) as usize);
        let mut rng = Rng::with_seed(spec.seed.unwrap_or(0));
        let members = match self.listed() {
            Some(mut cells) => {
                rng.shuffle(&mut cells);
                cells.sort_by_cached_key(|&cell| self.classes[cell as usize]);
                cells
                    .into_iter()
                    .zip((0..count as u32).cycle())
                    .map(|(cell, fold)| (cell, fold, 1.0))
                    .collect()
            }
            None => {
                let split = |(&size, cell): (&f64, u32)| {
                    let drawn = multinomial(size, &vec![1.0; count], &mut rng).into_iter().zip(0..);
                    drawn.filter(|part| part.0 > 0.0).map(move |(units, fold)| (cell, fold, units))
                };
                self.sizes.iter().zip(0..).flat_map(split).collect()
            }
        };
        Folds { count, members }
    }

    fn taking(&self, counts: Vec<f64>) -> Multiplicities {
        Multiplicities(
            counts.iter().zip(&self.sizes).map(|(count, size)| count / size.max(1.0)).collect(),
        )
    }

    /// Every unit once.
    pub fn all(&self) -> Multiplicities {
        self.taking(self.sizes.clone())
    }

    /// The units outside `fold`, and those in it.
    pub fn split(&self, folds: &Folds, fold: usize) -> [Multiplicities; 2] {
        let mut counts = [(); 2].map(|()| vec![0.0; self.sizes.len()]);
        for &(cell, own, units) in &folds.members {
            counts[usize::from(own as usize == fold)][cell as usize] += units;
        }
        counts.map(|counts| self.taking(counts))
    }

    /// A bootstrap sample, and for each row how many times over its distinct units were drawn.
    pub fn resample(&self, rng: &mut Rng) -> (Multiplicities, Vec<f64>) {
        let [mut drawn, mut distinct] = [(); 2].map(|()| vec![0.0; self.sizes.len()]);
        if let Some(cells) = self.listed() {
            // Only this one table is visited at random.
            let mut times = vec![0u32; cells.len()];
            (0..cells.len()).for_each(|_| times[rng.below(cells.len())] += 1);
            for (&cell, times) in cells.iter().zip(times) {
                drawn[cell as usize] += f64::from(times);
                distinct[cell as usize] += f64::from(times.min(1));
            }
        } else {
            drawn = multinomial(oddsfit_kernels::sum(&self.sizes), &self.sizes, rng);
            let expected = |(drawn, size): (&f64, &f64)| {
                size * (1.0 - (1.0 - size.max(1.0).recip()).powf(*drawn))
            };
            distinct = drawn.iter().zip(&self.sizes).map(expected).collect();
        }
        let of_row = |counts: &[f64], row: usize| counts[self.cells(row)].iter().sum::<f64>();
        let duplicates = (0..self.groups.len())
            .map(|row| (of_row(&drawn, row) / of_row(&distinct, row)).max(1.0))
            .collect();
        (self.taking(drawn), duplicates)
    }

    fn cells(&self, row: usize) -> std::ops::Range<usize> {
        let first = self.groups[row] as usize * self.parts;
        first..first + self.parts
    }

    /// The number of classes whose counts are split apart, if rows are not taken as wholes.
    pub fn split_counts(&self) -> Option<usize> {
        Some(self.parts).filter(|&parts| parts > 1)
    }

    /// What `taken` multiplies a `row` by: the whole of it, or each of its counts.
    pub fn factors<'t>(&self, taken: &'t Multiplicities, row: usize) -> &'t [f64] {
        &taken.0[self.cells(row)]
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_multinomial_draw_has_the_binomials_mean_and_variance() {
        let rng = &mut oddsfit_kernels::Rng::with_seed(0);
        for (trials, probability) in [(7.0, 0.25), (1e9, 1e-8), (4000.0, 0.3), (20.0, 0.9)] {
            let draws = Vec::from_iter((0..20_000).map(|_| {
                let drawn = super::multinomial(trials, &[probability, 0.0, 1.0 - probability], rng);
                assert_eq!(drawn[0] + drawn[2], trials);
                drawn[0] - trials * probability
            }));
            let variance = trials * probability * (1.0 - probability);
            let [first, second] =
                [1, 2].map(|power| draws.iter().map(|draw| draw.powi(power)).sum::<f64>() / 2e4);
            assert!(
                first.abs() < 0.03 * variance.sqrt() && (second / variance - 1.0).abs() < 0.05,
                "{trials}: {first}, {second}"
            );
        }
    }
}
