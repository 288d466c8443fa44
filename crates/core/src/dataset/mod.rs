//! Rows with outcomes, and the one loop that runs a pass over them and merges its totals.

pub(crate) mod centring;
pub(crate) mod coordinates;
pub(crate) mod information;
pub(crate) mod outcome;
pub(crate) mod outliers;
pub(crate) mod subsample;
pub(crate) mod totals;
pub(crate) mod workspace;

use std::cell::Cell;
use std::ops::Range;

use oddsfit_kernels::{Block, Design, Runtime, add_scaled};
use serde::{Deserialize, Serialize};

use self::outcome::Outcome;
use self::workspace::Workspace;
use crate::error::Result;

/// Below this many nanoseconds, waking a thread costs more than it saves. This and the figures
/// below are rough, and bear on speed and the order of sums.
const PARALLEL_WORK: f64 = 150_000.0;

/// A pass is cut into more parts than threads, to balance their loads, while the parts' totals
/// together hold at most this many numbers (1 MB).
const ALL_PARTS_TOTALS: usize = 1 << 17;
const MOST_PARTS: usize = 32;

/// A thread keeps its workspace only after blocks of at most this many values (2 MB), where a row
/// counts as at least `ROW_BUFFERS` values.
const MOST_KEPT_VALUES: usize = 1 << 18;
const ROW_BUFFERS: usize = 16;

/// Everything that a likelihood reads.
#[derive(Clone, Copy)]
pub struct Dataset<'a> {
    /// The columns.
    pub design: &'a Design<'a>,
    /// What was observed.
    pub outcome: &'a Outcome<'a>,
    /// Each row's weight, finite and not negative. A row of weight zero is no row.
    pub weights: Option<&'a [f64]>,
    /// A known part of each row's linear predictors.
    pub offset: Option<&'a [f64]>,
    /// The first row of each stratum, and then the number of rows.
    pub strata: Option<&'a [usize]>,
    /// What all rows add up to, if those above are only a weighted sample of them.
    pub row_totals: Option<&'a RowTotals>,
}

/// The sums over rows that a fit starts from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RowTotals {
    /// The number of rows.
    pub rows: usize,
    /// The sum of their weights.
    pub weight: f64,
    classes: Vec<f64>,
    offset: f64,
}

impl RowTotals {
    /// The totals of `data`, whose outcome has so many `classes`.
    pub fn of(data: &Dataset, classes: usize) -> Self {
        let (rows, weight) = (data.rows(), data.total_weight());
        Self { rows, weight, classes: data.class_totals(classes), offset: data.total_offset() }
    }

    /// Adds the totals of other rows.
    pub fn merge(&mut self, other: &Self) {
        self.rows += other.rows;
        self.weight += other.weight;
        self.offset += other.offset;
        add_scaled(&mut self.classes, 1.0, &other.classes);
    }
}

/// A block of a dataset, which never splits a stratum.
pub struct RowBlock<'a> {
    /// The block's columns.
    pub block: Block<'a>,
    pub(crate) data: &'a Dataset<'a>,
}

/// How a pass is cut up.
#[derive(Clone, Copy)]
pub(crate) struct PassPlan {
    pub block_rows: usize,
    /// Roughly the nanoseconds that a row takes.
    pub row_cost: f64,
    /// The numbers in one copy of the totals.
    pub totals: usize,
    /// Whether blocks of weight zero must be visited too, as by a pass that lists every row.
    pub every_row: bool,
}

impl PassPlan {
    pub fn listing(self) -> Self {
        Self { every_row: true, ..self }
    }
}

thread_local! {
    /// Small fits would otherwise spend much of their time allocating.
    static SPARE_WORKSPACE: Cell<Option<Box<Workspace>>> = const { Cell::new(None) };
}

impl<'a> Dataset<'a> {
    /// Unweighted rows without offsets or strata.
    pub fn new(design: &'a Design<'a>, outcome: &'a Outcome<'a>) -> Self {
        Self { design, outcome, weights: None, offset: None, strata: None, row_totals: None }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.row_totals.map_or(self.design.rows(), |row_totals| row_totals.rows)
    }

    /// One row's weight.
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row])
    }

    /// The sum of the weights.
    pub fn total_weight(&self) -> f64 {
        let own = || self.weights.map_or(self.rows() as f64, oddsfit_kernels::sum);
        self.row_totals.map_or_else(own, |row_totals| row_totals.weight)
    }

    /// The weighted sum of the offsets.
    pub fn total_offset(&self) -> f64 {
        let own =
            |offset: &[f64]| (0..offset.len()).map(|row| self.weight(row) * offset[row]).sum();
        self.row_totals.map_or_else(|| self.offset.map_or(0.0, own), |row_totals| row_totals.offset)
    }

    /// The weight of each of `classes` classes.
    pub fn class_totals(&self, classes: usize) -> Vec<f64> {
        if let Some(row_totals) = self.row_totals {
            return row_totals.classes.clone();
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

    /// The weights of the events and of the other outcomes in some `rows` of a binary model.
    pub(crate) fn outcome_weights(&self, rows: &[usize]) -> [Vec<f64>; 2] {
        let split = |&row: &usize| {
            let (weight, share) = (self.weight(row), self.outcome.share(row, 0, 1));
            (weight * share, weight * (1.0 - share))
        };
        rows.iter().map(split).unzip::<_, _, Vec<_>, Vec<_>>().into()
    }

    pub(crate) fn rows_in(&self, rows: Range<usize>) -> RowBlock<'_> {
        RowBlock { block: self.design.block(rows), data: self }
    }

    /// Absorbs every block into totals, and merges those in the order of their rows.
    ///
    /// The parts do not depend on timing, so a repeated pass gives the same bits.
    pub(crate) fn fold<T: Send>(
        &self,
        runtime: &Runtime,
        plan: PassPlan,
        empty: impl Fn() -> T + Sync,
        absorb: impl Fn(&mut T, &RowBlock, &mut Workspace) + Sync,
        merge: impl Fn(&mut T, T),
    ) -> Result<T> {
        assert!(self.row_totals.is_none(), "a sample must never pass for all the rows");
        let blocks = self.rows().div_ceil(plan.block_rows).max(1);
        let worthwhile = (self.rows() as f64 * plan.row_cost / (PARALLEL_WORK / 2.0)) as usize;
        let affordable = (ALL_PARTS_TOTALS / plan.totals.max(1)).min(MOST_PARTS);
        let parts = (affordable - affordable % runtime.threads())
            .max(runtime.threads())
            .min(worthwhile)
            .clamp(1, blocks);
        let edge = |part: usize| self.boundary(blocks * part / parts * plan.block_rows);
        let run = |part: usize| -> Result<T> {
            let (mut totals, mut workspace) = (empty(), SPARE_WORKSPACE.take().unwrap_or_default());
            let (mut start, end) = (edge(part), edge(part + 1));
            while start < end {
                runtime.poll(0, 0)?;
                let stop = self.boundary(start + plan.block_rows).min(end);
                if plan.every_row
                    || self.weights.is_none_or(|weights| {
                        weights[start..stop].iter().any(|&weight| weight > 0.0)
                    })
                {
                    absorb(&mut totals, &self.rows_in(start..stop), &mut workspace);
                }
                start = stop;
            }
            if plan.block_rows.min(self.rows()) * self.design.head().max(ROW_BUFFERS)
                <= MOST_KEPT_VALUES
            {
                SPARE_WORKSPACE.set(Some(workspace));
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

impl RowBlock<'_> {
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
