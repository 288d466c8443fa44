//! A model's comparisons, as linear constraints on a direction in its parameters.

use faer::{ColRef, Mat};
use oddsfit_kernels::Scratch;

use super::cone::Normals;
use crate::dataset::Rows;
use crate::error::Result;
use crate::family::{Side, Work};
use crate::likelihood::Likelihood;

pub(super) type Pair = (Side, Side);

/// The row that a comparison is about.
pub(super) fn row_of(pair: Pair) -> usize {
    match pair {
        (Side::Score(row, _), _) | (_, Side::Score(row, _)) => row,
        _ => unreachable!("every comparison involves a score"),
    }
}

/// The comparisons of all rows that count.
pub(super) fn list(likelihood: &Likelihood) -> Result<Vec<Pair>> {
    let absorb = |pairs: &mut Vec<Pair>, rows: &Rows, _: &mut Work| {
        likelihood.family.comparisons(rows, &mut |high, low| {
            if rows.data.weight(row_of((high, low))) > 0.0 {
                pairs.push((high, low));
            }
        });
    };
    likelihood.data.fold(&likelihood.runtime, likelihood.plan(0), Vec::new, absorb, Vec::extend)
}

/// By how much the first side of each pair exceeds the second at `at`, offsets aside.
pub(super) fn margins(likelihood: &Likelihood, pairs: &[Pair], at: &[f64]) -> Result<Vec<f64>> {
    let (scores, stride, cuts) =
        (likelihood.scores(at)?, likelihood.family.scores(), &at[likelihood.first_cut()..]);
    let value = |side: Side| match side {
        Side::Zero => 0.0,
        Side::Score(row, score) => scores[row * stride + score as usize],
        Side::Cut(cut) => cuts[cut as usize],
    };
    Ok(pairs.iter().map(|&(high, low)| value(high) - value(low)).collect())
}

/// Comparisons seen along the columns of `axes`, which are directions in the parameters.
pub(super) struct Comparisons<'a> {
    pub likelihood: &'a Likelihood<'a>,
    pub pairs: &'a [Pair],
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

    /// The sum of the chosen comparisons' vectors.
    pub fn sum(&self, chosen: impl Fn(usize) -> bool) -> Vec<f64> {
        let (likelihood, rows, scores) =
            (self.likelihood, self.likelihood.data.rows(), self.likelihood.family.scores());
        let (mut counts, mut total) = (vec![0.0; rows * scores], vec![0.0; likelihood.dimension()]);
        let (coefficients, cuts) = total.split_at_mut(likelihood.first_cut());
        for (_, &(high, low)) in self.pairs.iter().enumerate().filter(|(index, _)| chosen(*index)) {
            for (side, sign) in [(high, 1.0), (low, -1.0)] {
                match side {
                    Side::Zero => {}
                    Side::Score(row, score) => counts[score as usize * rows + row] += sign,
                    Side::Cut(cut) => cuts[cut as usize] += sign,
                }
            }
        }
        let (step, scratch) = (likelihood.plan(0).block_rows, &mut Scratch::default());
        for first in (0..rows).step_by(step) {
            let block = likelihood.data.design.block(first..rows.min(first + step));
            let slopes: Vec<f64> = counts
                .chunks_exact(rows)
                .flat_map(|counts| &counts[block.rows()])
                .copied()
                .collect();
            block.add_transposed(&slopes, coefficients, scratch);
        }
        self.reduce(&total)
    }
}

impl Normals for Comparisons<'_> {
    fn values(&self, direction: &[f64]) -> Result<Vec<f64>> {
        margins(self.likelihood, self.pairs, &self.lift(direction))
    }

    fn normal(&self, index: usize) -> Vec<f64> {
        let (likelihood, (high, low)) = (self.likelihood, self.pairs[index]);
        let mut normal = vec![0.0; likelihood.dimension()];
        for (side, sign) in [(high, 1.0), (low, -1.0)] {
            match side {
                Side::Zero => {}
                Side::Score(row, score) => {
                    likelihood.data.design.block(row..row + 1).for_each(|_, column, value| {
                        normal[column * likelihood.family.scores() + score as usize] +=
                            sign * value;
                    })
                }
                Side::Cut(cut) => normal[likelihood.first_cut() + cut as usize] += sign,
            }
        }
        self.reduce(&normal)
    }
}

/// The constraints aᵢ·d ≥ t on (d, t). The projection of (0, 1) onto their cone is a multiple of
/// the shortest d with every aᵢ·d ≥ 1: the direction of maximum margin.
pub(super) struct WithMargin<'a>(pub &'a Comparisons<'a>);

impl Normals for WithMargin<'_> {
    fn values(&self, direction: &[f64]) -> Result<Vec<f64>> {
        let (direction, margin) = direction.split_at(direction.len() - 1);
        Ok(self.0.values(direction)?.into_iter().map(|value| value - margin[0]).collect())
    }

    fn normal(&self, index: usize) -> Vec<f64> {
        let mut normal = self.0.normal(index);
        normal.push(-1.0);
        normal
    }
}
