//! Weighted least squares on the dummies of some factors, which are never formed.
//!
//! The largest factor's block of the normal equations is diagonal, and is eliminated. What is left
//! is solved by conjugate gradients, each step of which is one pass over the rows.

use std::array::from_fn;
use std::ops::Range;

use oddsfit_kernels::Runtime;

use crate::error::{Error, Result};
use crate::mixed::Grouping;
use crate::mixed::layout::sorted_by;

/// A round figure. Factors that few rows link take some hundreds.
const MOST_STEPS: usize = 20_000;

/// The columns that are projected together. They share the work of following a row to its levels,
/// which is most of a pass.
const LANES: usize = 4;

/// Rows, sorted by the first of some factors.
pub(super) struct Dummies {
    /// The row that stands at each place.
    pub order: Vec<usize>,
    /// The first place of each level of the first factor, and then the number of rows.
    starts: Vec<usize>,
    /// For each other factor, each place's level, counted over all of those factors.
    pub others: Vec<Vec<u32>>,
    pub other_levels: usize,
}

/// The dummies under some weights.
pub(super) struct Projection<'a> {
    dummies: &'a Dummies,
    weights: &'a [f64],
    /// The weight of each level of the first factor, and of the others.
    pub totals: [Vec<f64>; 2],
}

/// The coefficients of the first factor's dummies, and of the others'.
pub(super) type Effects = [Vec<f64>; 2];
/// The same for `N` columns, side by side.
type LaneEffects<const N: usize> = [Vec<[f64; N]>; 2];

#[inline(always)]
fn plus<const N: usize>(first: [f64; N], second: [f64; N]) -> [f64; N] {
    from_fn(|lane| first[lane] + second[lane])
}

#[inline(always)]
fn scaled<const N: usize>(values: [f64; N], factor: f64) -> [f64; N] {
    from_fn(|lane| values[lane] * factor)
}

/// Σ a b in each lane.
fn dots<const N: usize>(first: &[[f64; N]], second: &[[f64; N]]) -> [f64; N] {
    from_fn(|lane| first.iter().zip(second).map(|(a, b)| a[lane] * b[lane]).sum())
}

/// Adds to each lane of `totals` its `factors` times that of `values`.
fn add_lanes<const N: usize>(totals: &mut [[f64; N]], factors: [f64; N], values: &[[f64; N]]) {
    for (total, values) in totals.iter_mut().zip(values) {
        *total = from_fn(|lane| total[lane] + factors[lane] * values[lane]);
    }
}

/// Runs `$body` with a function from a place to its levels of the other factors. One such factor is
/// the usual case, and has a loop of its own.
macro_rules! with_other_levels {
    ($dummies:expr, $levels:ident => $body:expr) => {
        match &$dummies.others[..] {
            [only] => {
                let $levels = |place: usize| std::iter::once(only[place] as usize);
                $body
            }
            all => {
                let $levels = |place: usize| all.iter().map(move |codes| codes[place] as usize);
                $body
            }
        }
    };
}

impl Dummies {
    pub fn new(factors: &[Grouping]) -> Self {
        let (first, mut other_levels) = (&factors[0], 0);
        let order = sorted_by(&Vec::from_iter(0..first.codes.len()), &first.codes, first.levels);
        let ends = order.chunk_by(|&a, &b| first.codes[a] == first.codes[b]).scan(0, |end, run| {
            *end += run.len();
            Some(*end)
        });
        let starts = [0].into_iter().chain(ends).collect();
        let numbered = |own: &Grouping| {
            let before = other_levels as u32;
            other_levels += own.levels;
            order.iter().map(|&row| before + own.codes[row]).collect()
        };
        let others = factors[1..].iter().map(numbered).collect();
        Self { order, starts, others, other_levels }
    }

    /// The places of each level of the first factor.
    pub fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        self.starts.array_windows().map(|&[start, end]| start..end)
    }

    /// The sums of `values` in each level.
    pub fn totals(&self, values: &[f64]) -> Effects {
        let mut others = vec![0.0; self.other_levels];
        for codes in &self.others {
            values.iter().zip(codes).for_each(|(value, &code)| others[code as usize] += value);
        }
        [self.runs().map(|run| values[run].iter().sum()).collect(), others]
    }

    /// Adds to `values` a `factor` times what the `effects` add.
    pub fn add(&self, values: &mut [f64], factor: f64, [first, others]: &Effects) {
        with_other_levels!(self, levels => {
            for (run, effect) in self.runs().zip(first) {
                for (place, value) in run.clone().zip(&mut values[run]) {
                    *value += factor * levels(place).fold(*effect, |sum, level| sum + others[level]);
                }
            }
        })
    }
}

impl<'a> Projection<'a> {
    pub fn new(dummies: &'a Dummies, weights: &'a [f64]) -> Self {
        Self { dummies, weights, totals: dummies.totals(weights) }
    }

    /// For values that are already `weighted`: each level's mean in the first factor, and the other
    /// factors' totals of what that leaves.
    fn eliminate<const N: usize>(&self, weighted: impl Fn(usize) -> [f64; N]) -> LaneEffects<N> {
        let (mut means, mut others) = (Vec::new(), vec![[0.0; N]; self.dummies.other_levels]);
        let mut values = Vec::new();
        with_other_levels!(self.dummies, levels => {
            for (run, total) in self.dummies.runs().zip(&self.totals[0]) {
                values.clear();
                values.extend(run.clone().map(&weighted));
                let mean = scaled(values.iter().copied().fold([0.0; N], plus), total.recip());
                for ((place, value), weight) in run.clone().zip(&values).zip(&self.weights[run]) {
                    let left = plus(*value, scaled(mean, -weight));
                    levels(place).for_each(|level| others[level] = plus(others[level], left));
                }
                means.push(mean);
            }
        });
        [means, others]
    }

    /// The effects that best fit some values, which are already `weighted`. It stops when the
    /// gains in squares that are left are below what `enough` makes of the first gains.
    fn solve<const N: usize>(
        &self,
        weighted: impl Fn(usize) -> [f64; N],
        enough: impl Fn([f64; N]) -> [f64; N],
        runtime: &Runtime,
    ) -> Result<LaneEffects<N>> {
        let [mut first, mut residual] = self.eliminate(weighted);
        let times_totals = |values: &[[f64; N]], power: i32| {
            let each = values.iter().zip(&self.totals[1]);
            Vec::from_iter(each.map(|(own, total)| scaled(*own, total.powi(power))))
        };
        let mut others = vec![[0.0; N]; residual.len()];
        let mut direction = times_totals(&residual, -1);
        let mut gains = dots(&residual, &direction);
        let (least, mut is_open) = (enough(gains), [true; N]);
        for _ in 0..MOST_STEPS {
            runtime.poll(0, 0)?;
            is_open = from_fn(|lane| is_open[lane] && gains[lane] > least[lane]);
            if !is_open.contains(&true) {
                return Ok([first, others]);
            }
            let [means, product] = with_other_levels!(self.dummies, levels => self.eliminate(|place| {
                let each = levels(place).map(|level| direction[level]);
                scaled(each.reduce(plus).unwrap_or([0.0; N]), self.weights[place])
            }));
            // The factors share a constant, and once only rounding is left the direction lies along it.
            let sizes = dots(&direction, &times_totals(&direction, 1));
            let curvatures = dots(&direction, &product);
            is_open = from_fn(|lane| is_open[lane] && curvatures[lane] > 1e-13 * sizes[lane]);
            let ratios = |above: [f64; N], below: [f64; N]| -> [f64; N] {
                from_fn(|lane| if is_open[lane] { above[lane] / below[lane] } else { 0.0 })
            };
            let steps = ratios(gains, curvatures);
            add_lanes(&mut others, steps, &direction);
            add_lanes(&mut first, scaled(steps, -1.0), &means);
            add_lanes(&mut residual, scaled(steps, -1.0), &product);
            let mut next = times_totals(&residual, -1);
            let last = std::mem::replace(&mut gains, dots(&residual, &next));
            add_lanes(&mut next, ratios(gains, last), &direction);
            direction = next;
        }
        Err(Error::NotConverged { what: "the fit of the absorbed factors" })
    }

    /// The effects that best fit values which are already `weighted`, to a relative `tolerance`.
    pub fn fit(&self, weighted: &[f64], tolerance: f64, runtime: &Runtime) -> Result<Effects> {
        let enough = |first| scaled(first, tolerance * tolerance);
        Ok(self.solve(|place| [weighted[place]], enough, runtime)?.map(Vec::into_flattened))
    }

    /// Takes from a [batch](batches) of `columns` what the dummies explain, to within a `tolerance`
    /// of their lengths.
    pub fn residualize(
        &self,
        (columns, squares): Batch,
        tolerance: f64,
        runtime: &Runtime,
    ) -> Result<()> {
        // Spare lanes repeat the last column.
        let source = |lane: usize| lane.min(squares.len() - 1);
        let lanes: [&[f64]; LANES] = from_fn(|lane| &columns[source(lane)][..self.weights.len()]);
        let [first, others] = self.solve::<LANES>(
            |place| from_fn(|lane| lanes[lane][place] * self.weights[place]),
            |_| from_fn(|lane| tolerance * tolerance * squares[source(lane)]),
            runtime,
        )?;
        let mut explained = Vec::new();
        with_other_levels!(self.dummies, levels => {
            for (run, effect) in self.dummies.runs().zip(first) {
                explained.clear();
                explained.extend(run.clone().map(|place| levels(place).map(|level| others[level]).fold(effect, plus)));
                for (lane, column) in columns.iter_mut().enumerate().take(LANES) {
                    column[run.clone()].iter_mut().zip(&explained).for_each(|(own, part)| *own -= part[lane]);
                }
            }
        });
        Ok(())
    }
}

/// Columns that are projected together, and their squares.
pub(super) type Batch<'a> = (&'a mut [Vec<f64>], &'a [f64]);

/// Cuts `columns` into as few batches as can be, of about equal sizes.
pub(super) fn batches<'a>(
    columns: &'a mut [Vec<f64>],
    squares: &'a [f64],
) -> impl ExactSizeIterator<Item = Batch<'a>> {
    let size = squares.len().div_ceil(squares.len().div_ceil(LANES).max(1)).max(1);
    columns.chunks_mut(size).zip(squares.chunks(size))
}
