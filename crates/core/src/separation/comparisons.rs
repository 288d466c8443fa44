//! A model's comparisons, as linear constraints on a direction in its parameters.
//!
//! There may be billions, so they are never listed. A direction picks out a subset, those that it
//! improves, and one pass measures that subset.

use faer::{ColRef, Mat};
use oddsfit_kernels::add_scaled;

use super::STRICT;
use super::cone::{FEASIBLE, Normals};
use crate::dataset::Rows;
use crate::elsewhere::forward;
use crate::error::Result;
use crate::family::Side;
use crate::likelihood::Likelihood;
use crate::margins::{Compared, Query, Subset, thin};
use crate::work::{Work, reset};

type Pair = (Side, Side);

/// The row that a comparison is about.
fn row_of(pair: Pair) -> usize {
    match pair {
        (Side::Score(row, _), _) | (_, Side::Score(row, _)) => row,
        _ => unreachable!("every comparison involves a score"),
    }
}

/// A block's scores, offsets aside, and the cut points.
struct Sides<'a> {
    scores: Vec<f64>,
    cuts: &'a [f64],
    rows: std::ops::Range<usize>,
}

impl Sides<'_> {
    fn margin(&self, (high, low): Pair) -> f64 {
        let value = |side: Side| match side {
            Side::Zero => 0.0,
            Side::Score(row, score) => {
                self.scores[score as usize * self.rows.len() + row - self.rows.start]
            }
            Side::Cut(cut) => self.cuts[cut as usize],
        };
        value(high) - value(low)
    }
}

/// The rows that a separating direction bears on.
pub struct Reach {
    /// Whether some outcome of each row has probability 0 in the limit.
    pub touched: Vec<bool>,
    /// The rows whose own outcome has probability 1 in the limit, in rising order.
    pub perfect: Vec<usize>,
}

impl Likelihood<'_> {
    fn sides<'a>(&self, rows: &Rows, at: &'a [f64], work: &mut Work) -> Sides<'a> {
        let ((coefficients, cuts), mut scores) = (at.split_at(self.first_cut()), Vec::new());
        rows.block.scores(coefficients, &mut scores, &mut work.scratch);
        Sides { scores, cuts, rows: rows.block.rows() }
    }

    fn counted_pairs(&self, rows: &Rows, mut visit: impl FnMut(Pair)) {
        self.family.comparisons(rows, &mut |high, low| {
            if rows.data.weight(row_of((high, low))) > 0.0 {
                visit((high, low));
            }
        });
    }

    pub(crate) fn compare(&self, query: &Query) -> Result<Compared> {
        forward!(self, Compare(query.clone()));
        let empty = || {
            let sum = vec![0.0; if query.at.is_none() { self.dimension() } else { 0 }];
            (
                Compared {
                    count: 0,
                    least: f64::INFINITY,
                    sum,
                    broken: Vec::new(),
                    most: query.most,
                },
                Vec::new(),
            )
        };
        let absorb = |(found, broken): &mut (Compared, Vec<(f64, Pair)>),
                      rows: &Rows,
                      work: &mut Work| {
            let filter = match &query.subset {
                Subset::All => None,
                Subset::Strict(at) => Some((self.sides(rows, at, work), true)),
                Subset::Level(at) => Some((self.sides(rows, at, work), false)),
            };
            let mut sides = query.at.as_ref().map(|at| self.sides(rows, at, work));
            if let (Some(sides), Some(offset), true) =
                (&mut sides, rows.data.offset, query.with_offsets)
            {
                sides
                    .scores
                    .chunks_exact_mut(rows.count())
                    .for_each(|scores| add_scaled(scores, 1.0, &offset[rows.block.rows()]));
            }
            let (counts, first) = (
                reset(&mut work.slopes, rows.count() * self.family.scores()),
                rows.block.rows().start,
            );
            self.counted_pairs(rows, |pair| {
                if filter
                    .as_ref()
                    .is_some_and(|(sides, strict)| (sides.margin(pair) > STRICT) != *strict)
                {
                    return;
                }
                found.count += 1;
                if let Some(margin) = sides.as_ref().map(|sides| sides.margin(pair)) {
                    found.least = found.least.min(margin);
                    broken
                        .extend((query.most > 0 && margin < query.floor).then_some((margin, pair)));
                    return;
                }
                for (side, sign) in [(pair.0, 1.0), (pair.1, -1.0)] {
                    match side {
                        Side::Zero => {}
                        Side::Score(row, score) => {
                            counts[score as usize * rows.count() + row - first] += sign
                        }
                        Side::Cut(cut) => found.sum[self.first_cut() + cut as usize] += sign,
                    }
                }
            });
            if sides.is_none() {
                rows.block.add_transposed(
                    &work.slopes,
                    &mut found.sum[..self.first_cut()],
                    &mut work.scratch,
                );
            }
        };
        let (mut found, mut broken) =
            self.data.fold(&self.runtime, self.plan(0), empty, absorb, |own, other| {
                own.0.merge(other.0);
                own.1.extend(other.1);
            })?;
        thin(&mut broken, query.most);
        found.broken =
            broken.into_iter().map(|(margin, pair)| (margin, self.entries(pair))).collect();
        Ok(found)
    }

    /// The entries of a comparison's vector.
    fn entries(&self, (high, low): Pair) -> Vec<(usize, f64)> {
        let mut entries = Vec::new();
        for (side, sign) in [(high, 1.0), (low, -1.0)] {
            match side {
                Side::Zero => {}
                Side::Score(row, score) => {
                    self.data.design.block(row..row + 1).for_each(|_, column, value| {
                        entries
                            .push((column * self.family.scores() + score as usize, sign * value));
                    })
                }
                Side::Cut(cut) => entries.push((self.first_cut() + cut as usize, sign)),
            }
        }
        entries
    }

    /// What a separation's [`witness`](super::Separation::witness) says of the rows in memory.
    pub fn reach(&self, witness: &[f64]) -> Result<Reach> {
        let empty = || Reach { touched: Vec::new(), perfect: Vec::new() };
        let absorb = |reach: &mut Reach, rows: &Rows, work: &mut Work| {
            let (sides, first) = (self.sides(rows, witness, work), rows.block.rows().start);
            let (mut touched, mut perfect) = (vec![false; rows.count()], vec![None; rows.count()]);
            self.counted_pairs(rows, |pair| {
                let strict = sides.margin(pair) > STRICT;
                touched[row_of(pair) - first] |= strict;
                for side in [pair.0, pair.1] {
                    if let Side::Score(row, _) = side {
                        perfect[row - first] = Some(strict && perfect[row - first] != Some(false));
                    }
                }
            });
            reach.touched.extend(
                touched
                    .iter()
                    .zip(&perfect)
                    .map(|(touched, perfect)| *touched || *perfect == Some(true)),
            );
            reach
                .perfect
                .extend(rows.block.rows().filter(|row| perfect[row - first] == Some(true)));
        };
        self.data.fold(&self.runtime, self.plan(0).listing(), empty, absorb, |own, other| {
            own.touched.extend(other.touched);
            own.perfect.extend(other.perfect);
        })
    }

    /// The number of comparisons in `subset`, and the sum of their vectors.
    pub(super) fn sum_of(&self, subset: Subset) -> Result<(usize, Vec<f64>)> {
        self.compare(&Query { subset, ..Query::default() }).map(|found| (found.count, found.sum))
    }

    /// The least margin in `subset` at `at`.
    pub(super) fn least_margin(
        &self,
        subset: &Subset,
        at: &[f64],
        with_offsets: bool,
    ) -> Result<f64> {
        let query = Query {
            subset: subset.clone(),
            at: Some(at.to_vec()),
            with_offsets,
            ..Query::default()
        };
        Ok(self.compare(&query)?.least)
    }
}

/// Comparisons seen along the columns of `axes`, which are directions in the parameters.
pub(super) struct Comparisons<'a> {
    pub likelihood: &'a Likelihood<'a>,
    pub subset: &'a Subset,
    pub axes: &'a Mat<f64>,
}

impl Comparisons<'_> {
    /// The parameters of a direction.
    pub fn lift(&self, direction: &[f64]) -> Vec<f64> {
        (self.axes * ColRef::from_slice(direction)).iter().copied().collect()
    }

    /// A linear function of the parameters, along the axes.
    pub fn reduce(&self, function: &[f64]) -> Vec<f64> {
        (self.axes.transpose() * ColRef::from_slice(function)).iter().copied().collect()
    }

    fn below(&self, direction: &[f64], floor: f64, most: usize) -> Result<Vec<Vec<f64>>> {
        let (subset, at) = (self.subset.clone(), Some(self.lift(direction)));
        let query = Query { subset, at, with_offsets: false, floor: floor - FEASIBLE, most };
        let normal = |(_, entries): (f64, Vec<(usize, f64)>)| {
            let mut vector = vec![0.0; self.axes.nrows()];
            entries.into_iter().for_each(|(at, value)| vector[at] += value);
            self.reduce(&vector)
        };
        Ok(self.likelihood.compare(&query)?.broken.into_iter().map(normal).collect())
    }
}

impl Normals for Comparisons<'_> {
    fn broken(&self, direction: &[f64], most: usize) -> Result<Vec<Vec<f64>>> {
        self.below(direction, 0.0, most)
    }
}

/// The constraints aᵢ·d ≥ t on (d, t). The projection of (0, 1) onto their cone is a multiple of
/// the shortest d with every aᵢ·d ≥ 1: the direction of maximum margin.
pub(super) struct WithMargin<'a>(pub &'a Comparisons<'a>);

impl Normals for WithMargin<'_> {
    fn broken(&self, direction: &[f64], most: usize) -> Result<Vec<Vec<f64>>> {
        let (direction, margin) = direction.split_at(direction.len() - 1);
        let mut normals = self.0.below(direction, margin[0], most)?;
        normals.iter_mut().for_each(|normal| normal.push(-1.0));
        Ok(normals)
    }
}
