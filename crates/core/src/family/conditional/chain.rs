//! A stratum's likelihood by recursion, in time that grows as its cases times its controls.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};

use super::CaseSelection;

/// The choice of m cases among n rows, as a chain that decides the rows from last to first.
///
/// With B(j, k) the sum over all k-subsets of the first j rows of their odds (Gail, Lubin and
/// Rubinstein, 1981), row j is chosen, when k of the first j are, at odds exp(ηⱼ) B(j−1, k−1) : B(j−1, k).
/// A state is held as the numbers of cases and of controls still to place.
pub(super) struct Chain {
    cases: usize,
    controls: usize,
    /// Each state's probabilities of choosing and of passing over its last row.
    steps: Vec<[f64; 2]>,
    /// Each state's probability of being reached.
    visits: Vec<f64>,
    observed_loss: f64,
}

impl Chain {
    pub fn new(eta: &[f64], cases: usize) -> Self {
        let controls = eta.len() - cases;
        let state_index = |k: usize, c: usize| k * (controls + 1) + c;
        let mut steps = vec![[0.0, 1.0]; state_index(cases, controls) + 1];
        let (mut logs, mut observed_loss) = (vec![0.0; controls + 1], 0.0);
        for k in 1..=cases {
            logs[0] += eta[k - 1];
            steps[state_index(k, 0)] = [1.0, 0.0];
            for c in 1..=controls {
                let (with, without) = (eta[k + c - 1] + logs[c], logs[c - 1]);
                let odds_against = (-(with - without).abs()).exp();
                let (likely, log_normalizer) = (1.0 / (1.0 + odds_against), odds_against.ln_1p());
                steps[state_index(k, c)] = if with > without {
                    [likely, odds_against * likely]
                } else {
                    [odds_against * likely, likely]
                };
                logs[c] = with.max(without) + log_normalizer;
                if k == cases {
                    observed_loss += (with - without).max(0.0) + log_normalizer;
                }
            }
        }
        let mut visits = vec![0.0; steps.len()];
        visits[state_index(cases, controls)] = 1.0;
        for state in (1..steps.len()).rev().filter(|&state| state > controls) {
            visits[state - controls - 1] += visits[state] * steps[state][0];
            visits[state - 1] += visits[state] * steps[state][1];
        }
        (1..=controls).rev().for_each(|c| visits[c - 1] += visits[c]);
        Self { cases, controls, steps, visits, observed_loss }
    }
}

impl CaseSelection for Chain {
    fn loss(&self) -> f64 {
        self.observed_loss
    }

    fn inclusion(&self) -> Vec<[f64; 2]> {
        let mut probabilities = vec![[0.0; 2]; self.cases + self.controls];
        for state in 1..self.steps.len() {
            let row = state / (self.controls + 1) + state % (self.controls + 1) - 1;
            (0..2).for_each(|side| {
                probabilities[row][side] += self.visits[state] * self.steps[state][side]
            });
        }
        probabilities
    }

    /// It sums, over the chain's steps, the variance that each adds to the mean of those sums. No
    /// term is negative, so nothing cancels.
    fn add_variance(&self, x: MatRef<f64>, weight: f64, gram: &mut Mat<f64>) {
        let (width, line) = (x.ncols(), self.controls + 1);
        let (mut means, mut jumps) = (vec![0.0; line * width], vec![0.0; line * width]);
        for k in 1..=self.cases {
            (0..width).for_each(|j| means[j] += x[(k - 1, j)]);
            for c in 1..line {
                let [chosen, passed] = self.steps[k * line + c];
                let root = (weight * self.visits[k * line + c] * chosen * passed).sqrt();
                for j in 0..width {
                    let (with, without) =
                        (x[(k + c - 1, j)] + means[c * width + j], means[(c - 1) * width + j]);
                    jumps[c * width + j] = root * (with - without);
                    means[c * width + j] = chosen * with + passed * without;
                }
            }
            let jumps = MatRef::from_row_major_slice(&jumps, line, width);
            matmul(&mut *gram, Accum::Add, jumps.transpose(), jumps, 1.0, Par::Seq);
        }
    }
}
