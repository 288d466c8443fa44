//! Rows with outcomes, and the one loop that runs a pass over them and merges its totals.

use std::borrow::Cow;
use std::cell::Cell;
use std::ops::Range;

use oddsfit_kernels::{Block, Design, Runtime, add_scaled};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::work::Work;

/// Below this many nanoseconds, waking a thread costs more than it saves.
const PARALLEL_WORK: f64 = 150_000.0;

/// What was observed in each row.
#[derive(Clone, Serialize, Deserialize)]
pub enum Outcome<'a> {
    /// A 0 or 1 for each score, row after row.
    Flags(Cow<'a, [u8]>),
    /// The number of each row's class.
    Classes(Cow<'a, [u32]>),
    /// A share between 0 and 1 for each score or class, row after row.
    Shares(Cow<'a, [f64]>),
}

impl Outcome<'_> {
    /// The share of `class`, one of `classes`, in `row`.
    pub fn share(&self, row: usize, class: usize, classes: usize) -> f64 {
        match self {
            Self::Flags(flags) => f64::from(flags[row * classes + class]),
            Self::Classes(labels) => f64::from(labels[row] as usize == class),
            Self::Shares(shares) => shares[row * classes + class],
        }
    }

    /// Sets `targets` to the shares of `rows`, one class after another.
    fn fill(&self, rows: Range<usize>, classes: usize, targets: &mut Vec<f64>) {
        targets.clear();
        match self {
            Self::Flags(flags) if classes == 1 => {
                targets.extend(flags[rows].iter().map(|&flag| f64::from(flag)))
            }
            Self::Classes(labels) => {
                targets.resize(rows.len() * classes, 0.0);
                for (at, &label) in labels[rows.clone()].iter().enumerate() {
                    targets[label as usize * rows.len() + at] = 1.0;
                }
            }
            _ => (0..classes).for_each(|class| {
                targets.extend(rows.clone().map(|row| self.share(row, class, classes)))
            }),
        }
    }

    /// Adds the outcomes of more rows, which are of the same kind.
    pub fn append(&mut self, other: &Outcome) {
        match (self, other) {
            (Self::Flags(own), Outcome::Flags(more)) => own.to_mut().extend_from_slice(more),
            (Self::Classes(own), Outcome::Classes(more)) => own.to_mut().extend_from_slice(more),
            (Self::Shares(own), Outcome::Shares(more)) => own.to_mut().extend_from_slice(more),
            _ => unreachable!("one model has one kind of outcome"),
        }
    }

    /// A copy of some of the `total` rows.
    pub fn gather(&self, rows: &[usize], total: usize) -> Outcome<'static> {
        fn copy<T: Copy>(values: &[T], rows: &[usize], total: usize) -> Cow<'static, [T]> {
            let width = values.len() / total;
            rows.iter().flat_map(|row| &values[row * width..][..width]).copied().collect()
        }
        match self {
            Self::Flags(flags) => Outcome::Flags(copy(flags, rows, total)),
            Self::Classes(labels) => Outcome::Classes(copy(labels, rows, total)),
            Self::Shares(shares) => Outcome::Shares(copy(shares, rows, total)),
        }
    }
}

/// Everything that a likelihood reads.
#[derive(Clone, Copy)]
pub struct Dataset<'a> {
    /// The columns.
    pub design: &'a Design<'a>,
    /// What was observed.
    pub outcome: &'a Outcome<'a>,
    /// Each row's weight, finite and not negative. A row of weight zero is no row.
    pub weights: Option<&'a [f64]>,
    /// A known part of each row's scores.
    pub offset: Option<&'a [f64]>,
    /// The first row of each stratum, and then the number of rows.
    pub strata: Option<&'a [usize]>,
    /// What all rows add up to, if those above are only a weighted sample of them.
    pub tally: Option<&'a Tally>,
}

/// The sums over rows that a fit starts from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tally {
    /// The number of rows.
    pub rows: usize,
    /// The sum of their weights.
    pub weight: f64,
    classes: Vec<f64>,
    offset: f64,
}

impl Tally {
    /// That of rows with a share for each of `classes`.
    pub fn of(data: &Dataset, classes: usize) -> Self {
        let (rows, weight) = (data.rows(), data.total_weight());
        Self { rows, weight, classes: data.class_totals(classes), offset: data.total_offset() }
    }

    /// Adds that of other rows.
    pub fn merge(&mut self, other: &Self) {
        self.rows += other.rows;
        self.weight += other.weight;
        self.offset += other.offset;
        add_scaled(&mut self.classes, 1.0, &other.classes);
    }
}

/// A block of a dataset, which never splits a stratum.
pub struct Rows<'a> {
    /// The block's columns.
    pub block: Block<'a>,
    pub(crate) data: &'a Dataset<'a>,
}

/// How a pass is cut up.
#[derive(Clone, Copy)]
pub(crate) struct Plan {
    pub block_rows: usize,
    /// Roughly the nanoseconds that a row takes.
    pub row_cost: f64,
    /// The numbers in one copy of the totals.
    pub totals: usize,
    /// Whether blocks of weight zero must be visited too, as by a pass that lists every row.
    pub every_row: bool,
}

impl Plan {
    pub fn listing(self) -> Self {
        Self { every_row: true, ..self }
    }
}

thread_local! {
    /// Small fits would otherwise spend much of their time allocating.
    static SPARE: Cell<Option<Box<Work>>> = const { Cell::new(None) };
}

impl<'a> Dataset<'a> {
    /// Unweighted rows without offsets or strata.
    pub fn new(design: &'a Design<'a>, outcome: &'a Outcome<'a>) -> Self {
        Self { design, outcome, weights: None, offset: None, strata: None, tally: None }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.tally.map_or(self.design.rows(), |tally| tally.rows)
    }

    /// One row's weight.
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row])
    }

    /// The sum of the weights.
    pub fn total_weight(&self) -> f64 {
        let own = || self.weights.map_or(self.rows() as f64, oddsfit_kernels::sum);
        self.tally.map_or_else(own, |tally| tally.weight)
    }

    /// The weighted sum of the offsets.
    pub(crate) fn total_offset(&self) -> f64 {
        let own =
            |offset: &[f64]| (0..offset.len()).map(|row| self.weight(row) * offset[row]).sum();
        self.tally.map_or_else(|| self.offset.map_or(0.0, own), |tally| tally.offset)
    }

    /// The weight of each of `classes` classes.
    pub fn class_totals(&self, classes: usize) -> Vec<f64> {
        if let Some(tally) = self.tally {
            return tally.classes.clone();
        }
        let mut totals = vec![0.0; classes];
        match self.outcome {
            Outcome::Flags(flags) if classes == 1 => {
                totals[0] = match self.weights {
                    None => flags.iter().map(|&flag| usize::from(flag)).sum::<usize>() as f64,
                    Some(weights) => flags
                        .iter()
                        .zip(weights)
                        .map(|(&flag, weight)| f64::from(flag) * weight)
                        .sum(),
                };
            }
            Outcome::Classes(labels) => {
                labels
                    .iter()
                    .enumerate()
                    .for_each(|(row, &label)| totals[label as usize] += self.weight(row));
            }
            outcome => (0..self.rows()).for_each(|row| {
                (0..classes).for_each(|class| {
                    totals[class] += self.weight(row) * outcome.share(row, class, classes)
                });
            }),
        }
        totals
    }

    /// The first row at or after `row` where a block may begin.
    pub(crate) fn boundary(&self, row: usize) -> usize {
        let row = row.min(self.rows());
        self.strata.map_or(row, |starts| starts[starts.partition_point(|&start| start < row)])
    }

    pub(crate) fn rows_in(&self, rows: Range<usize>) -> Rows<'_> {
        Rows { block: self.design.block(rows), data: self }
    }

    /// Absorbs every block into totals, and merges those in the order of their rows.
    ///
    /// The cuts do not depend on timing, so a repeated pass gives the same bits.
    pub(crate) fn fold<T: Send>(
        &self,
        runtime: &Runtime,
        plan: Plan,
        empty: impl Fn() -> T + Sync,
        absorb: impl Fn(&mut T, &Rows, &mut Work) + Sync,
        merge: impl Fn(&mut T, T),
    ) -> Result<T> {
        assert!(self.tally.is_none(), "a sample must never pass for all the rows");
        let blocks = self.rows().div_ceil(plan.block_rows).max(1);
        let worthwhile = (self.rows() as f64 * plan.row_cost / (PARALLEL_WORK / 2.0)) as usize;
        let affordable = ((1 << 17) / plan.totals.max(1)).min(32);
        let parts = (affordable - affordable % runtime.threads())
            .max(runtime.threads())
            .min(worthwhile)
            .clamp(1, blocks);
        let edge = |part: usize| self.boundary(blocks * part / parts * plan.block_rows);
        let run = |part: usize| -> Result<T> {
            let (mut totals, mut work) = (empty(), SPARE.take().unwrap_or_default());
            let (mut start, end) = (edge(part), edge(part + 1));
            while start < end {
                runtime.poll(0, 0)?;
                let stop = self.boundary(start + plan.block_rows).min(end);
                if plan.every_row
                    || self.weights.is_none_or(|weights| {
                        weights[start..stop].iter().any(|&weight| weight > 0.0)
                    })
                {
                    absorb(&mut totals, &self.rows_in(start..stop), &mut work);
                }
                start = stop;
            }
            if plan.block_rows.min(self.rows()) * self.design.head().max(16) <= 1 << 18 {
                SPARE.set(Some(work));
            }
            Ok(totals)
        };
        if parts == 1 {
            return run(0);
        }
        let mut results = runtime.unreported().map(0..parts, run)?.into_iter();
        let mut totals = results.next().expect("there is at least one part")?;
        for part in results {
            merge(&mut totals, part?);
        }
        Ok(totals)
    }
}

impl Rows<'_> {
    /// The number of rows.
    pub fn count(&self) -> usize {
        self.block.count()
    }

    pub(crate) fn fill_weights(&self, weights: &mut Vec<f64>) {
        weights.clear();
        match self.data.weights {
            Some(all) => weights.extend_from_slice(&all[self.block.rows()]),
            None => weights.resize(self.count(), 1.0),
        }
    }

    pub(crate) fn fill_targets(&self, classes: usize, targets: &mut Vec<f64>) {
        self.data.outcome.fill(self.block.rows(), classes, targets);
    }

    /// The independent units, as rows of the dataset: strata if there are any, else single rows.
    pub(crate) fn units(&self) -> impl Iterator<Item = Range<usize>> {
        let Range { start, end } = self.block.rows();
        let mut later = self
            .data
            .strata
            .map(|starts| starts[starts.partition_point(|&first| first <= start)..].iter());
        let mut next = start;
        std::iter::from_fn(move || {
            let stop = later.as_mut().map_or(Some(next + 1), |starts| starts.next().copied())?;
            (stop <= end).then(|| std::mem::replace(&mut next, stop)..stop)
        })
    }
}
