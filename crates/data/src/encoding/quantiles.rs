//! Order statistics of weighted values, which may lie in many parts of a table.

use super::basis::WeightedColumn;
use super::column_sums::{Query, key_value};

/// The bits of a sort key found in each pass over data in parts. It makes four passes, with at most
/// 65,536 counts for each prefix.
const RADIX_BITS: u32 = 16;

/// One distinct value, and the ranks that it takes up.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub value: f64,
    pub first: f64,
    pub length: f64,
}

impl Run {
    /// The rank of the next value.
    pub fn end(&self) -> f64 {
        self.first + self.length
    }
}

/// The values in rising order, as if each row were repeated by its weight. Ranks count from 0.
pub(super) struct OrderStatistics<'a, E> {
    values: &'a WeightedColumn<'a, E>,
    /// The weight that counts as one row.
    unit: f64,
    /// The bits of a sort key that one round of queries determines.
    step: u32,
    /// The first round's histogram, which all ranks share.
    leading: Vec<(u64, f64)>,
    /// The number of ranks.
    pub count: f64,
}

impl<'a, E> OrderStatistics<'a, E> {
    pub fn new(values: &'a WeightedColumn<'a, E>) -> Result<Self, E> {
        // Weights below 1 cannot be frequencies, so they are rescaled until the least is one row.
        let unit = values.powers(&[], &[])?.least_weight.min(1.0);
        // Radix selection: a rank's key is found some bits at a time, so no answer lists every
        // value.
        let step = if values.in_memory { 64 } else { RADIX_BITS };
        let query = Query::Digits { prefixes: vec![0], known: 0, wanted: step, unit };
        let leading = (values.ask)(query)?.digits;
        Ok(Self { values, unit, step, count: leading.iter().map(|digit| digit.1).sum(), leading })
    }

    /// The run that holds each of `ranks`.
    pub fn runs(&self, ranks: &[f64]) -> Result<Vec<Run>, E> {
        let mut keys = vec![0; ranks.len()];
        let mut runs = vec![Run { value: 0.0, first: 0.0, length: 0.0 }; ranks.len()];
        for known in (0..64).step_by(self.step as usize) {
            let (prefixes, wanted, unit) = (keys.clone(), known + self.step, self.unit);
            let query = Query::Digits { prefixes, known, wanted, unit };
            let asked = (known > 0).then(|| (self.values.ask)(query)).transpose()?;
            let digits = asked.as_ref().map_or(&self.leading, |answer| &answer.digits);
            for ((key, run), rank) in keys.iter_mut().zip(&mut runs).zip(ranks) {
                let prefix = *key;
                run.length = 0.0;
                for &(digit, length) in
                    digits.iter().filter(|digit| digit.0.unbounded_shr(self.step) == prefix)
                {
                    (*key, *run) =
                        (digit, Run { value: key_value(digit), first: run.end(), length });
                    if *rank < run.end() {
                        break;
                    }
                }
            }
        }
        Ok(runs)
    }

    /// Quantiles of R's type 7 among the ranks from `first` to before `end`.
    pub fn quantiles(&self, shares: &[f64], [first, end]: [f64; 2]) -> Result<Vec<f64>, E> {
        let steps: Vec<f64> =
            shares.iter().map(|share| share * (end - first - 1.0).max(0.0)).collect();
        let ranks = steps.iter().flat_map(|step| [first + step.floor(), first + step.ceil()]);
        let between = |(pair, step): (&[Run; 2], &f64)| {
            pair[0].value + step.fract() * (pair[1].value - pair[0].value)
        };
        Ok(self
            .runs(&Vec::from_iter(ranks))?
            .as_chunks::<2>()
            .0
            .iter()
            .zip(&steps)
            .map(between)
            .collect())
    }

    /// At most `count` equally spaced quantiles of the distinct values, which must be in memory.
    pub fn spaced_among_distinct(&self, count: usize) -> Vec<f64> {
        debug_assert!(self.values.in_memory);
        let value = |rank: f64| key_value(self.leading[rank as usize].0);
        let between = |rank: f64| {
            value(rank.floor()) + rank.fract() * (value(rank.ceil()) - value(rank.floor()))
        };
        let distinct = self.leading.len();
        spaced(0.0, distinct as f64 - 1.0, count.min(distinct)).into_iter().map(between).collect()
    }

    /// The least and the greatest value.
    pub fn range(&self) -> Result<[f64; 2], E> {
        let ends = self.runs(&[0.0, self.count])?;
        Ok([ends[0].value, ends[1].value])
    }

    /// The ranks of the values from `low` to `high`, as [`Self::quantiles`] takes them.
    pub fn ranks_within(&self, [low, high]: [f64; 2]) -> Result<[f64; 2], E> {
        Ok((self.values.ask)(Query::Ranks { low, high })?.sums.map(|weight| weight / self.unit))
    }
}

/// The values just below and just above half of the weight, whose mean is the weighted median.
pub(super) fn middle_values<E>(values: &WeightedColumn<E>) -> Result<[f64; 2], E> {
    // The margin is wider than the rounding error of a sum of weights, and narrower than a row.
    const SHARES: [f64; 2] = [0.5 - 1e-12, 0.5 + 1e-12];
    if values.in_memory {
        return Ok((values.ask)(Query::Select { shares: SHARES })?.sums);
    }
    let sorted = OrderStatistics::new(values)?;
    let runs = sorted.runs(&SHARES.map(|share| share * sorted.count))?;
    Ok([runs[0].value, runs[1].value])
}

/// `count` equally spaced numbers from `low` to `high`.
pub(super) fn spaced(low: f64, high: f64, count: usize) -> Vec<f64> {
    (0..count)
        .map(|index| low + (high - low) * (index as f64 / (count - 1).max(1) as f64))
        .collect()
}
