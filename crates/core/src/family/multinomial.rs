//! One of several unordered classes.

use oddsfit_kernels::{Block, dot, exp_in_place, log1p_in_place};
use serde::{Deserialize, Serialize};

use super::{AnyFamily, Coupling, Curvature, Family, Side};
use crate::dataset::{Dataset, Rows};
use crate::information::Information;
use crate::information::pair;
use crate::work::{Work, reset};

/// The softmax likelihood.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Multinomial {
    /// The number of classes.
    pub classes: usize,
    /// Whether every class has a score. If not, the last one is the baseline, with a score of zero.
    pub symmetric: bool,
    /// The share of each row's target that is spread evenly over all classes.
    pub smoothing: f64,
}

impl Multinomial {
    /// Replaces the scores of `count` rows, one class after another, by their probabilities.
    pub fn probabilities(scores: &mut [f64], count: usize) {
        let (mut top, mut totals) = (Vec::new(), vec![0.0; count]);
        subtract_top(scores, count, &mut top);
        exp_in_place(scores);
        for class in scores.chunks_exact(count) {
            totals.iter_mut().zip(class).for_each(|(total, odds)| *total += odds);
        }
        for class in scores.chunks_exact_mut(count) {
            class.iter_mut().zip(&totals).for_each(|(odds, total)| *odds /= total);
        }
    }

    fn side(&self, row: usize, class: usize) -> Side {
        if class < self.scores() { Side::Score(row, class as u32) } else { Side::Zero }
    }
}

/// Shifts each row by its own largest score, so that no exponential overflows.
fn subtract_top(scores: &mut [f64], count: usize, top: &mut Vec<f64>) {
    top.clear();
    top.extend_from_slice(&scores[..count]);
    for class in scores.chunks_exact(count) {
        top.iter_mut()
            .zip(class)
            .for_each(|(top, &score)| *top = if score > *top { score } else { *top });
    }
    for class in scores.chunks_exact_mut(count) {
        class.iter_mut().zip(&*top).for_each(|(score, top)| *score -= top);
    }
}

impl Family for Multinomial {
    fn described(&self) -> AnyFamily {
        AnyFamily::Multinomial(*self)
    }

    fn scores(&self) -> usize {
        self.classes - usize::from(!self.symmetric)
    }

    fn coupling(&self) -> Option<Coupling> {
        Some(if self.symmetric { Coupling::Symmetric } else { Coupling::Baseline })
    }

    fn constants(&self, data: &Dataset) -> Vec<f64> {
        let even = data.total_weight() / self.classes as f64;
        let smoothed =
            |total: f64| (total + self.smoothing * (even - total)).max(even * f64::EPSILON);
        let logs: Vec<f64> =
            data.class_totals(self.classes).into_iter().map(|total| smoothed(total).ln()).collect();
        let origin = if self.symmetric {
            logs.iter().sum::<f64>() / self.classes as f64
        } else {
            logs[self.classes - 1]
        };
        logs[..self.scores()].iter().map(|log| log - origin).collect()
    }

    fn differentiate(&self, rows: &Rows, _: &[f64], _: Curvature, work: &mut Work) -> f64 {
        let Work {
            scores,
            weights,
            slopes,
            curvatures,
            targets,
            kept: odds,
            spare: [losses, rest, shares],
            ..
        } = work;
        let count = rows.count();
        rows.fill_targets(self.classes, targets);
        if self.smoothing > 0.0 {
            targets
                .iter_mut()
                .for_each(|y| *y += self.smoothing * (1.0 / self.classes as f64 - *y));
        }
        odds.clone_from(scores);
        odds.resize(self.classes * count, 0.0);
        subtract_top(odds, count, losses);
        let losses = reset(losses, count);
        for (shifted, y) in odds.chunks_exact(count).zip(targets.chunks_exact(count)) {
            losses
                .iter_mut()
                .zip(shifted)
                .zip(y)
                .for_each(|((loss, shifted), y)| *loss -= y * shifted);
        }
        exp_in_place(odds);
        // The odds of all classes but the top one, summed without the 1 that would swallow them.
        let (rest, shares) = (reset(rest, count), reset(shares, count));
        for class in odds.chunks_exact(count) {
            for i in 0..count {
                let top = if class[i] == 1.0 { 1.0 } else { 0.0 };
                rest[i] += class[i] - top;
                shares[i] += top;
            }
        }
        for i in 0..count {
            rest[i] += shares[i] - 1.0;
            shares[i] = 1.0 / (1.0 + rest[i]);
        }
        slopes.resize(scores.len(), 0.0);
        curvatures.resize(scores.len(), 0.0);
        let weights = &weights[..count];
        for first in (0..scores.len()).step_by(count) {
            let (class, y) = (&mut odds[first..][..count], &targets[first..][..count]);
            let (slopes, curvatures) =
                (&mut slopes[first..][..count], &mut curvatures[first..][..count]);
            for i in 0..count {
                let (p, q) = (class[i] * shares[i], (rest[i] + (1.0 - class[i])) * shares[i]);
                slopes[i] = weights[i] * (p * (1.0 - y[i]) - q * y[i]);
                curvatures[i] = weights[i] * p * q;
                class[i] = p;
            }
        }
        log1p_in_place(rest);
        dot(weights, losses) + dot(weights, rest)
    }

    fn add_information(
        &self,
        rows: &Rows,
        block: &Block,
        work: &mut Work,
        information: &mut Information,
    ) {
        let Work {
            weights, curvatures, kept: probabilities, spare: [products, ..], scratch, ..
        } = work;
        let count = rows.count();
        for (high, own) in curvatures.chunks_exact(count).enumerate() {
            block.add_gram(own, 1.0, &mut information.grams[pair(high, high)], scratch);
            for low in 0..high {
                products.clear();
                products.extend((0..count).map(|i| {
                    weights[i] * probabilities[low * count + i] * probabilities[high * count + i]
                }));
                block.add_gram(products, -1.0, &mut information.grams[pair(low, high)], scratch);
            }
        }
    }

    fn comparisons(&self, rows: &Rows, visit: &mut dyn FnMut(Side, Side)) {
        for row in rows.block.rows() {
            let observed = |class: &usize| {
                self.smoothing > 0.0 || rows.data.outcome.share(row, *class, self.classes) > 0.0
            };
            for own in (0..self.classes).filter(observed) {
                (0..self.classes)
                    .filter(|&rival| rival != own)
                    .for_each(|rival| visit(self.side(row, own), self.side(row, rival)));
            }
        }
    }

    fn has_firth(&self) -> bool {
        !self.symmetric
    }

    /// With Q the forms, ∂/∂ηₘ of tr(Q (diag p − ppᵀ)) is pₘ (tₘ − Σ pₖtₖ), where tₖ = Qₖₖ − 2 (Qp)ₖ.
    fn add_jeffreys_slopes(&self, forms: &[Vec<f64>], work: &mut Work) {
        let (scores, count) = (self.scores(), work.weights.len());
        let mut terms = vec![0.0; scores];
        for i in 0..count {
            let p = |class: usize| work.kept[class * count + i];
            for k in 0..scores {
                let mixed: f64 =
                    (0..scores).map(|l| forms[pair(k.min(l), k.max(l))][i] * p(l)).sum();
                terms[k] = forms[pair(k, k)][i] - 2.0 * mixed;
            }
            let mean: f64 = (0..scores).map(|k| p(k) * terms[k]).sum();
            for k in 0..scores {
                work.slopes[k * count + i] -= 0.5 * work.weights[i] * p(k) * (terms[k] - mean);
            }
        }
    }
}
