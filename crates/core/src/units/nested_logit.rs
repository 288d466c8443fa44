//! McFadden's (1978) nested logit.
//!
//! Within a nest, shares are the softmax of s = V/λ. Between nests, they are that of W = λ ln Σ eˢ.
//! The parameters are the coefficients and then the dissimilarities λ.

use std::sync::Arc;

use faer::{Mat, MatRef};
use oddsfit_kernels::add_scaled;

use super::choices::Choices;
use super::{UnitFit, UnitLikelihood};
use crate::error::{Error, Result};
use crate::solver::modified_newton::Evaluation;

/// A round number of sets, whose matrices stay in the cache.
const SETS_AT_ONCE: usize = 64;
/// The dissimilarities to start from, as the likelihood need not be concave. It is singular at 0, so a
/// maximum below that is sought from there, if there is none above.
const STARTS: [f64; 3] = [1.0, 0.4, -1.0];

struct NestedLogit {
    choices: Choices,
    /// Each row's nest. The dissimilarities of those below `free` are estimated, and those of the others are `fixed`.
    nests: Vec<u32>,
    free: usize,
    fixed: Vec<f64>,
}

/// Vectors, each with a factor on its outer product.
#[derive(Default)]
struct Outer(Vec<f64>, Vec<f64>);

impl Outer {
    fn add(&mut self, factor: f64, vector: &[f64]) {
        self.0.extend_from_slice(vector);
        self.1.extend(vector.iter().map(|own| factor * own));
    }

    fn total(&self, size: usize) -> Mat<f64> {
        let [plain, scaled] = [&self.0, &self.1]
            .map(|own| MatRef::from_column_major_slice(own, size, own.len() / size));
        plain * scaled.transpose()
    }
}

/// Replaces `values` by their softmax, and returns the log of the sum of their exponentials.
pub fn softmax(values: &mut [f64]) -> f64 {
    let top = values.iter().copied().fold(f64::MIN, f64::max);
    values.iter_mut().for_each(|own| *own = (*own - top).exp());
    let total: f64 = values.iter().sum();
    values.iter_mut().for_each(|own| *own /= total);
    top + total.ln()
}

/// Subtracts from some `vectors` of one `size` their mean under the `shares`, and returns it.
fn centred(vectors: &mut [f64], size: usize, shares: &[f64]) -> Vec<f64> {
    let mut mean = vec![0.0; size];
    vectors.chunks(size).zip(shares).for_each(|(own, &share)| add_scaled(&mut mean, share, own));
    vectors.chunks_mut(size).for_each(|own| add_scaled(own, -1.0, &mean));
    mean
}

impl UnitLikelihood for Arc<NestedLogit> {
    fn dimension(&self) -> usize {
        self.choices.width() + self.free
    }

    fn units(&self) -> usize {
        self.choices.weights.len()
    }

    fn first_row(&self, unit: usize) -> usize {
        self.choices.starts[unit]
    }

    fn units_at_once(&self) -> usize {
        SETS_AT_ONCE
    }

    fn evaluate(&self, sets: &[usize], params: &[f64], with_hessian: bool) -> Evaluation {
        let (choices, width, size) = (&self.choices, self.choices.width(), params.len());
        let (mut loss, mut gradient, mut outer) = (0.0, vec![0.0; size], Outer::default());
        let mut across = Mat::<f64>::zeros(size, size);
        let (mut rows, mut shares, mut slopes) = (Vec::new(), Vec::new(), Vec::new());
        let (mut values, mut value_slopes) = (Vec::new(), Vec::new());
        for &set in sets {
            let (weight, chosen) = (choices.weights[set], choices.starts[set]);
            // The chosen row stays first, and so its nest does.
            rows.clear();
            rows.extend(choices.rows_of(set));
            rows.sort_by_key(|&row| self.nests[row].wrapping_sub(self.nests[chosen]));
            [&mut shares, &mut slopes, &mut values, &mut value_slopes]
                .into_iter()
                .for_each(Vec::clear);
            let nests = || rows.chunk_by(|&a, &b| self.nests[a] == self.nests[b]);
            let place = |nest: &[usize]| {
                Some(width + self.nests[nest[0]] as usize).filter(|&own| own < size)
            };
            let lambda_of = |nest: &[usize]| {
                place(nest).map_or_else(
                    || self.fixed[self.nests[nest[0]] as usize - self.free],
                    |own| params[own],
                )
            };
            for nest in nests() {
                let (lambda, first) = (lambda_of(nest), shares.len());
                for &row in nest {
                    shares.push(choices.utility(row, &params[..width]) / lambda);
                    slopes.extend(choices.row(row).iter().map(|own| own / lambda));
                    slopes.extend((width..size).map(|own| {
                        if Some(own) == place(nest) {
                            -shares[shares.len() - 1] / lambda
                        } else {
                            0.0
                        }
                    }));
                }
                let (leading, inclusive) = (shares[first], softmax(&mut shares[first..]));
                let mean = centred(&mut slopes[first * size..], size, &shares[first..]);
                values.push(lambda * inclusive);
                value_slopes.extend(mean.iter().enumerate().map(|(own, mean)| {
                    lambda * mean + if Some(own) == place(nest) { inclusive } else { 0.0 }
                }));
                if first == 0 {
                    loss += weight * (inclusive - leading - values[0]);
                    add_scaled(&mut gradient, -weight, &slopes[..size]);
                    place(nest).into_iter().for_each(|own| {
                        add_scaled(across.col_as_slice_mut(own), weight / lambda, &slopes[..size])
                    });
                }
            }
            loss += weight * softmax(&mut values);
            centred(&mut value_slopes, size, &values);
            add_scaled(&mut gradient, -weight, &value_slopes[..size]);
            let mut members = shares.iter().zip(slopes.chunks(size));
            for (index, nest) in nests().enumerate().filter(|_| with_hessian) {
                let (lambda, is_chosen) = (lambda_of(nest), f64::from(index == 0));
                let factor = weight * (is_chosen + (values[index] - is_chosen) * lambda);
                members
                    .by_ref()
                    .take(nest.len())
                    .for_each(|(share, own)| outer.add(factor * share, own));
                outer.add(weight * values[index], &value_slopes[index * size..][..size]);
            }
        }
        Evaluation {
            loss,
            gradient,
            hessian: with_hessian.then(|| outer.total(size) + &across + across.transpose()),
        }
    }
}

impl UnitFit {
    /// The nested logit, where each row is in one of the `nests`. Its parameters are those of the
    /// design, and then the dissimilarities of the nests below `free`. Those of the others are `fixed`.
    pub fn nested_logit(
        choices: Choices,
        nests: Vec<u32>,
        free: usize,
        fixed: Vec<f64>,
    ) -> Result<Self> {
        let (root, model) = (
            choices.root_with(&vec![0.5; free]),
            Arc::new(NestedLogit { choices, nests, free, fixed }),
        );
        let (choices, mut best) = (&model.choices, Err(Error::NoMaximum));
        for lambda in STARTS {
            let start = Vec::from_iter(
                choices.start.iter().map(|own| own * lambda).chain(vec![lambda; free]),
            );
            if lambda < 0.0 && best.is_ok() {
                break;
            }
            let least = best.as_ref().map_or(f64::INFINITY, |own: &Self| own.loss);
            match Self::new(
                Box::new(model.clone()),
                &start,
                &root,
                choices.outward(free),
                &choices.runtime,
            ) {
                Ok(found) if found.loss < least - model.tolerance() => best = Ok(found),
                Ok(_) | Err(Error::NoMaximum | Error::Overflow) => (),
                Err(other) => return Err(other),
            }
        }
        best
    }
}
