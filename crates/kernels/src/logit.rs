//! The logistic loss and probabilities of a run of linear predictors, without the logs of [`crate::Tails`].

use fearless_simd::prelude::*;

use crate::distribution::logistic_pair;
use crate::math::{exp, exp_of_reduced, log1p_given, reduce_for_exp};
use crate::simd::{Lanes, WIDEST, load, splat, store, with_simd};

/// So many factors of at most 2 cannot overflow.
const FACTORS: usize = 512;
/// An η so low that a target of zero has no loss, which pads the last vector.
const PADDING_ETA: f64 = -1e4;

/// Linear predictors, with the shares that they should predict.
#[derive(Clone, Copy)]
pub struct Logits<'a> {
    /// The log odds.
    pub eta: &'a [f64],
    /// Each row's share of events.
    pub targets: &'a [f64],
    /// Each row's weight, unless all are 1.
    pub weights: Option<&'a [f64]>,
}

impl Logits<'_> {
    /// Returns Σ −w (y ln p + (1 − y) ln(1 − p)), and writes its two derivatives in each η.
    pub fn differentiate(self, gradients: &mut [f64], working_weights: &mut [f64]) -> f64 {
        let (count, mut loss) = (self.eta.len(), 0.0);
        let body = count - count % WIDEST;
        for first in (0..body).step_by(FACTORS) {
            let run = first..body.min(first + FACTORS);
            let part = Logits {
                eta: &self.eta[run.clone()],
                targets: &self.targets[run.clone()],
                weights: self.weights.map(|weights| &weights[run.clone()]),
            };
            loss += part.whole_vectors(&mut gradients[run.clone()], &mut working_weights[run]);
        }
        if body < count {
            let weights = self.weights.map(|weights| padded(&weights[body..count], 0.0));
            let rest = Logits {
                eta: &padded(&self.eta[body..], PADDING_ETA),
                targets: &padded(&self.targets[body..count], 0.0),
                weights: weights.as_ref().map(|weights| &weights[..]),
            };
            let [mut last_gradients, mut last_weights] = [[0.0; WIDEST]; 2];
            loss += rest.whole_vectors(&mut last_gradients, &mut last_weights);
            gradients[body..count].copy_from_slice(&last_gradients[..count - body]);
            working_weights[body..count].copy_from_slice(&last_weights[..count - body]);
        }
        loss
    }

    fn whole_vectors(self, gradients: &mut [f64], working_weights: &mut [f64]) -> f64 {
        with_simd!(simd => self.whole_vectors_with(simd, gradients, working_weights))
    }

    /// Where every weight is 0 or 1, Σ w ln(1 + e) is the log of one product. That is kept less 1, so
    /// that tiny losses count.
    #[inline(always)]
    fn whole_vectors_with<S: Simd>(
        self,
        simd: S,
        gradients: &mut [f64],
        working_weights: &mut [f64],
    ) -> f64 {
        let (count, one) = (self.eta.len(), splat(simd, 1.0));
        let (targets, gradients, working_weights) =
            (&self.targets[..count], &mut gradients[..count], &mut working_weights[..count]);
        // In one loop, the chain of each row's steps would be too long for the processor to overlap.
        for index in (0..count).step_by(Lanes::<S>::LEN) {
            let [exponent, reduced] = reduce_for_exp(simd, -load(simd, self.eta, index).abs());
            store::<S>(exponent, gradients, index);
            store::<S>(reduced, working_weights, index);
        }
        for index in (0..count).step_by(Lanes::<S>::LEN) {
            let [exponent, reduced] =
                [load(simd, gradients, index), load(simd, working_weights, index)];
            store::<S>(exp_of_reduced(simd, exponent, reduced), working_weights, index);
        }
        let (mut loss, mut excess) = (splat(simd, 0.0), splat(simd, 0.0));
        let are_flags = |weights: &[f64]| {
            weights.iter().fold(true, |all, &own| all & ((own == 0.0) | (own == 1.0)))
        };
        let is_product = self.weights.is_none_or(are_flags);
        for index in (0..count).step_by(Lanes::<S>::LEN) {
            let (z, y) = (load(simd, self.eta, index), load(simd, targets, index));
            let odds_against = load(simd, working_weights, index);
            let (p, q, likely) = logistic_pair(simd, z, odds_against);
            let hinge = z.simd_ge(0.0).select(one - y, y) * z.abs();
            let (mut derivative, mut working_weight) = ((one - y) * p - y * q, p * q);
            if let Some(weights) = self.weights {
                let weight = load(simd, weights, index);
                if is_product {
                    let counted = weight * odds_against;
                    (loss, excess) =
                        (weight.mul_add(hinge, loss), excess.mul_add(counted, excess + counted));
                } else {
                    loss = weight.mul_add(hinge + log1p_given(simd, odds_against, likely), loss);
                }
                (derivative, working_weight) = (weight * derivative, weight * working_weight);
            } else {
                loss += hinge;
                excess = excess.mul_add(odds_against, excess + odds_against);
            }
            store::<S>(derivative, gradients, index);
            store::<S>(working_weight, working_weights, index);
        }
        (loss + log1p_given(simd, excess, one / (excess + 1.0))).reduce_sum()
    }
}

fn padded(values: &[f64], filler: f64) -> [f64; WIDEST] {
    std::array::from_fn(|index| *values.get(index).unwrap_or(&filler))
}

/// Σ −(y ln p + (1 − y) ln(1 − p)) for log odds `eta` and their `targets` y.
pub fn logistic_loss(eta: &[f64], targets: &[f64]) -> f64 {
    let body = eta.len() - eta.len() % WIDEST;
    let of_run = |eta: &[f64], targets: &[f64]| with_simd!(simd => loss_with(simd, eta, targets));
    let runs = eta[..body].chunks(FACTORS).zip(targets.chunks(FACTORS));
    let rest = (body < eta.len())
        .then(|| of_run(&padded(&eta[body..], PADDING_ETA), &padded(&targets[body..], 0.0)));
    runs.map(|(eta, targets)| of_run(eta, targets)).chain(rest).sum()
}

#[inline(always)]
fn loss_with<S: Simd>(simd: S, eta: &[f64], targets: &[f64]) -> f64 {
    let (one, [mut loss, mut excess]) = (splat(simd, 1.0), [splat(simd, 0.0); 2]);
    for index in (0..eta.len()).step_by(Lanes::<S>::LEN) {
        let (z, y) = (load(simd, eta, index), load(simd, targets, index));
        let odds_against = exp(simd, -z.abs());
        loss = z.simd_ge(0.0).select(one - y, y).mul_add(z.abs(), loss);
        excess = excess.mul_add(odds_against, excess + odds_against);
    }
    (loss + log1p_given(simd, excess, one / (excess + 1.0))).reduce_sum()
}

/// Replaces each log odds by its probability p, and sets `complements` to 1 − p.
pub fn logistic_in_place(eta: &mut Vec<f64>, complements: &mut Vec<f64>) {
    let count = eta.len();
    eta.resize(count.next_multiple_of(WIDEST), 0.0);
    complements.resize(eta.len(), 0.0);
    with_simd!(simd => logistic_with(simd, eta, complements));
    eta.truncate(count);
    complements.truncate(count);
}

#[inline(always)]
fn logistic_with<S: Simd>(simd: S, eta: &mut [f64], complements: &mut [f64]) {
    for index in (0..eta.len()).step_by(Lanes::<S>::LEN) {
        let z = load(simd, eta, index);
        let (p, q, _) = logistic_pair(simd, z, exp(simd, -z.abs()));
        store::<S>(p, eta, index);
        store::<S>(q, complements, index);
    }
}
