//! The logistic loss and probabilities of a run of scores, without the logs of [`crate::Tails`].

use fearless_simd::prelude::*;

use crate::distribution::logistic_pair;
use crate::math::{exp, log1p_given};
use crate::simd::{Lanes, WIDEST, load, splat, store, with_simd};

/// So many factors of at most 2 cannot overflow.
const FACTORS: usize = 512;
/// A score that costs a target of zero nothing.
const CERTAIN: f64 = -1e4;

/// Scores, with the shares that they should predict.
#[derive(Clone, Copy)]
pub struct Logits<'a> {
    /// The log odds.
    pub scores: &'a [f64],
    /// Each row's share of events.
    pub targets: &'a [f64],
    /// Each row's weight, unless all are 1.
    pub weights: Option<&'a [f64]>,
}

impl Logits<'_> {
    /// Returns Σ −w (y ln p + (1 − y) ln(1 − p)), and writes its two derivatives in each score.
    pub fn differentiate(self, slopes: &mut [f64], curvatures: &mut [f64]) -> f64 {
        let (count, mut loss) = (self.scores.len(), 0.0);
        let body = count - count % WIDEST;
        for first in (0..body).step_by(FACTORS) {
            let run = first..body.min(first + FACTORS);
            let part = Logits {
                scores: &self.scores[run.clone()],
                targets: &self.targets[run.clone()],
                weights: self.weights.map(|weights| &weights[run.clone()]),
            };
            loss += part.whole_vectors(&mut slopes[run.clone()], &mut curvatures[run]);
        }
        if body < count {
            let weights = self.weights.map(|weights| padded(&weights[body..count], 0.0));
            let rest = Logits {
                scores: &padded(&self.scores[body..], CERTAIN),
                targets: &padded(&self.targets[body..count], 0.0),
                weights: weights.as_ref().map(|weights| &weights[..]),
            };
            let [mut last_slopes, mut last_curvatures] = [[0.0; WIDEST]; 2];
            loss += rest.whole_vectors(&mut last_slopes, &mut last_curvatures);
            slopes[body..count].copy_from_slice(&last_slopes[..count - body]);
            curvatures[body..count].copy_from_slice(&last_curvatures[..count - body]);
        }
        loss
    }

    fn whole_vectors(self, slopes: &mut [f64], curvatures: &mut [f64]) -> f64 {
        with_simd!(simd => self.whole_vectors_with(simd, slopes, curvatures))
    }

    /// Without weights, Σ ln(1 + e) is the log of one product. That is kept less 1, so that tiny losses count.
    #[inline(always)]
    fn whole_vectors_with<S: Simd>(
        self,
        simd: S,
        slopes: &mut [f64],
        curvatures: &mut [f64],
    ) -> f64 {
        let (count, one) = (self.scores.len(), splat(simd, 1.0));
        let (targets, slopes, curvatures) =
            (&self.targets[..count], &mut slopes[..count], &mut curvatures[..count]);
        // In one loop, the chain of each row's steps would be too long for the processor to overlap.
        for at in (0..count).step_by(Lanes::<S>::LEN) {
            store::<S>(exp(simd, -load(simd, self.scores, at).abs()), curvatures, at);
        }
        let (mut loss, mut excess) = (splat(simd, 0.0), splat(simd, 0.0));
        for at in (0..count).step_by(Lanes::<S>::LEN) {
            let (z, y) = (load(simd, self.scores, at), load(simd, targets, at));
            let odds_against = load(simd, curvatures, at);
            let (p, q, likely) = logistic_pair(simd, z, odds_against);
            let miss = z.simd_ge(0.0).select(one - y, y) * z.abs();
            let (mut slope, mut curvature) = ((one - y) * p - y * q, p * q);
            if let Some(weights) = self.weights {
                let weight = load(simd, weights, at);
                loss = weight.mul_add(miss + log1p_given(simd, odds_against, likely), loss);
                (slope, curvature) = (weight * slope, weight * curvature);
            } else {
                loss += miss;
                excess = excess.mul_add(odds_against, excess + odds_against);
            }
            store::<S>(slope, slopes, at);
            store::<S>(curvature, curvatures, at);
        }
        (loss + log1p_given(simd, excess, one / (excess + 1.0))).reduce_sum()
    }
}

fn padded(values: &[f64], filler: f64) -> [f64; WIDEST] {
    std::array::from_fn(|at| *values.get(at).unwrap_or(&filler))
}

/// Replaces each log odds by its probability p, and sets `complements` to 1 − p.
pub fn logistic_in_place(scores: &mut Vec<f64>, complements: &mut Vec<f64>) {
    let count = scores.len();
    scores.resize(count.next_multiple_of(WIDEST), 0.0);
    complements.resize(scores.len(), 0.0);
    with_simd!(simd => logistic_with(simd, scores, complements));
    scores.truncate(count);
    complements.truncate(count);
}

#[inline(always)]
fn logistic_with<S: Simd>(simd: S, scores: &mut [f64], complements: &mut [f64]) {
    for at in (0..scores.len()).step_by(Lanes::<S>::LEN) {
        let z = load(simd, scores, at);
        let (p, q, _) = logistic_pair(simd, z, exp(simd, -z.abs()));
        store::<S>(p, scores, at);
        store::<S>(q, complements, at);
    }
}
