//! One of several ordered levels (McCullagh, 1980).

use oddsfit_kernels::{Block, dot};
use serde::{Deserialize, Serialize};

use super::link::Link;
use super::{AnyFamily, InformationKind, LikelihoodFamily, Side};
use crate::dataset::information::Information;
use crate::dataset::outcome::Outcome;
use crate::dataset::workspace::{Workspace, reset};
use crate::dataset::{Dataset, RowBlock};

/// Up to this many cut points, a matrix product with all of them is faster than a loop over the two
/// that a row touches. A rough figure.
const FEW_CUTS: usize = 32;

/// The cumulative-link likelihood: P(y ≤ j) = F(cutⱼ − η). Every level must occur.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Ordinal {
    /// The distribution F.
    pub link: Link,
    /// The number of levels.
    pub levels: usize,
}

fn labels<'a>(rows: &RowBlock<'a>) -> &'a [u32] {
    match rows.data.outcome {
        Outcome::Classes(labels) => &labels[rows.block.rows()],
        _ => unreachable!("an ordinal outcome is a class"),
    }
}

impl Ordinal {
    /// The cut points above and below `level`. An end level names its one cut point twice.
    fn bounds(&self, level: u32) -> [u32; 2] {
        [level.min(self.levels as u32 - 2), level.saturating_sub(1)]
    }
}

impl LikelihoodFamily for Ordinal {
    fn described(&self) -> AnyFamily {
        AnyFamily::Ordinal(*self)
    }

    fn cuts(&self) -> usize {
        self.levels - 1
    }

    fn constants(&self, data: &Dataset) -> Vec<f64> {
        let totals = data.class_totals(self.levels);
        let cut = |level: usize| {
            self.link.of_odds(totals[..level].iter().sum(), totals[level..].iter().sum())
        };
        std::iter::once(0.0).chain((1..self.levels).map(cut)).collect()
    }

    fn differentiate(
        &self,
        rows: &RowBlock,
        cuts: &[f64],
        _: InformationKind,
        workspace: &mut Workspace,
    ) -> f64 {
        let Workspace {
            eta,
            weights,
            gradients,
            working_weights,
            cut_gradients,
            intervals,
            kept,
            ..
        } = workspace;
        let (labels, count) = (labels(rows), rows.count());
        let edges = [&[f64::NEG_INFINITY], cuts, &[f64::INFINITY]].concat();
        for (bounds, edges) in intervals.bounds.iter_mut().zip([&edges[1..], &edges]) {
            bounds.clear();
            bounds
                .extend(labels.iter().zip(&*eta).map(|(&level, own)| edges[level as usize] - own));
        }
        intervals.fill(self.link.distribution());
        // Slices of one length let this loop run in vectors.
        let [uppers, lowers] = intervals.rates.each_ref().map(|own| &own[..count]);
        let [above, below] = intervals.tails.each_ref().map(|own| &own.density_slope[..count]);
        let (gradients, working_weights) =
            (&mut reset(gradients, count)[..count], &mut reset(working_weights, count)[..count]);
        let (seconds, weights) =
            (&mut reset(kept, 3 * count).as_chunks_mut().0[..count], &weights[..count]);
        for i in 0..count {
            let (upper, lower) = (weights[i] * uppers[i], weights[i] * lowers[i]);
            let second = [
                upper * (uppers[i] - above[i]),
                lower * (lowers[i] + below[i]),
                -upper * lowers[i],
            ];
            seconds[i] = second;
            gradients[i] = upper - lower;
            working_weights[i] = (second[0] + second[1] + 2.0 * second[2]).max(0.0);
        }
        cut_gradients.clear();
        let rates = uppers.iter().zip(lowers);
        cut_gradients.extend(labels.iter().zip(weights).zip(rates).map(
            |((&level, weight), (upper, lower))| {
                let [high, low] = self.bounds(level);
                [(high, -weight * upper), (low, weight * lower)]
            },
        ));
        // An infinite loss makes the line search back away from cut points that cross.
        if cuts.is_sorted_by(|low, high| low < high) {
            -dot(weights, &intervals.log[..count])
        } else {
            f64::INFINITY
        }
    }

    fn add_information(
        &self,
        rows: &RowBlock,
        block: &Block,
        workspace: &mut Workspace,
        information: &mut Information,
    ) {
        let Workspace { working_weights, kept, spare: [mixed, ..], scratch, .. } = workspace;
        let count = rows.count();
        block.add_gram(working_weights, 1.0, &mut information.grams[0], scratch);
        let (labels, seconds, cuts) = (labels(rows), kept.as_chunks::<3>().0, self.cuts());
        for (&level, second) in labels.iter().zip(seconds) {
            let [high, low] = self.bounds(level).map(|cut| cut as usize);
            information.between_cuts[high][0] += second[0];
            information.between_cuts[low][0] += second[1];
            information.between_cuts[high][1] += second[2];
        }
        let with_eta = |row: usize| {
            let ([high, low], second) = (self.bounds(labels[row]), seconds[row]);
            [(high as usize, second[0] + second[2]), (low as usize, second[1] + second[2])]
        };
        if cuts > FEW_CUTS {
            return block.for_each(|row, column, value| {
                for (cut, second) in with_eta(row) {
                    information.with_cuts[column * cuts + cut] -= value * second;
                }
            });
        }
        let mixed = reset(mixed, count * cuts);
        for row in 0..count {
            with_eta(row).into_iter().for_each(|(cut, second)| mixed[cut * count + row] -= second);
        }
        block.add_transposed(mixed, &mut information.with_cuts, scratch);
    }

    fn comparisons(&self, rows: &RowBlock, visit: &mut dyn FnMut(Side, Side)) {
        for (row, &level) in rows.block.rows().zip(labels(rows)) {
            if (level as usize) < self.cuts() {
                visit(Side::Cut(level), Side::Eta(row, 0));
            }
            if level > 0 {
                visit(Side::Eta(row, 0), Side::Cut(level - 1));
            }
        }
    }
}
