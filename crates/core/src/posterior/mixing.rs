//! Rank-normalized split R-hat and effective sizes (Vehtari, Gelman, Simpson, Carpenter and Bürkner, 2021).

use oddsfit_kernels::{dot, sum};
use serde::{Deserialize, Serialize};

use crate::distributions::normal_quantile;

/// How well the chains of one quantity have mixed.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Mixing {
    /// Split R-hat, which is near 1 if the chains agree.
    pub r_hat: f64,
    /// How many independent draws would give its median as well.
    pub ess_bulk: f64,
    /// The same for its 5% and 95% quantiles.
    pub ess_tail: f64,
}

impl Mixing {
    /// The thresholds that the paper recommends for four chains.
    pub const MOST_R_HAT: f64 = 1.01;
    /// The least effective size.
    pub const LEAST_SIZE: f64 = 400.0;

    /// Whether it meets both.
    pub fn passes(&self) -> bool {
        self.r_hat < Self::MOST_R_HAT && self.ess_bulk.min(self.ess_tail) >= Self::LEAST_SIZE
    }

    pub(super) fn worse(self, other: Self) -> Self {
        Self {
            r_hat: self.r_hat.max(other.r_hat),
            ess_bulk: self.ess_bulk.min(other.ess_bulk),
            ess_tail: self.ess_tail.min(other.ess_tail),
        }
    }
}

/// The quantile of `sorted` values, interpolated as R's default is.
pub fn quantile(sorted: &[f64], probability: f64) -> f64 {
    let place = probability * (sorted.len() - 1) as f64;
    let (below, above) = (sorted[place as usize], sorted[place.ceil() as usize]);
    if below == above { below } else { below + place.fract() * (above - below) }
}

/// Judges chains of one length, which follow one another.
pub(super) struct Diagnostics {
    length: usize,
    /// The normal score of each rank and half rank.
    scores: Vec<f64>,
}

/// The halves of all chains, each less its mean, with their mean variance and that of all together.
struct Halves(Vec<Vec<f64>>, f64, f64);

impl Halves {
    fn new(values: &[f64], length: usize) -> Self {
        let means = Vec::from_iter(values.chunks(length).map(|own| sum(own) / length as f64));
        let centred =
            |(own, mean): (&[f64], &f64)| Vec::from_iter(own.iter().map(|value| value - mean));
        let (halves, count) =
            (Vec::from_iter(values.chunks(length).zip(&means).map(centred)), means.len() as f64);
        let squares = halves.iter().map(|own| dot(own, own)).sum::<f64>() / count;
        let overall = sum(&means) / count;
        let between =
            means.iter().map(|mean| (mean - overall).powi(2)).sum::<f64>() / (count - 1.0);
        Self(halves, squares / (length - 1) as f64, squares / length as f64 + between)
    }

    fn r_hat(&self) -> f64 {
        // Chains that never moved have no variance, and fail.
        (self.2 / self.1).sqrt().min(f64::MAX)
    }

    /// Sums the autocorrelations over Geyer's (1992) initial monotone sequence.
    fn effective_size(&self) -> f64 {
        let Self(halves, within, total) = self;
        let (length, draws) = (halves[0].len(), (halves.len() * halves[0].len()) as f64);
        let correlation = |lag: usize| match lag {
            0 => 1.0,
            _ => {
                1.0 - (within
                    - halves.iter().map(|own| dot(&own[lag..], &own[..length - lag])).sum::<f64>()
                        / draws)
                    / total
            }
        };
        let (mut time, mut last) = (-1.0, f64::INFINITY);
        for lag in (0..length - 2).step_by(2) {
            let even = correlation(lag);
            let pair = even + correlation(lag + 1);
            if pair.is_nan() || pair <= 0.0 {
                time += even.max(0.0);
                break;
            }
            last = pair.min(last);
            time += 2.0 * last;
        }
        if *total > 0.0 { draws / f64::max(time, draws.log10().recip()) } else { 0.0 }
    }
}

impl Diagnostics {
    pub fn new(chains: usize, length: usize) -> Self {
        let draws = chains * (length - length % 2);
        let score =
            |twice: usize| normal_quantile((0.5 * twice as f64 + 0.625) / (draws as f64 + 0.25));
        Self { length, scores: (0..2 * draws - 1).map(score).collect() }
    }

    /// The normal scores of `values`, and the values in order.
    fn normalized(&self, values: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let mut order = Vec::from_iter(values.iter().copied().zip(0..));
        order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let (mut scores, mut rank) = (vec![0.0; values.len()], 0);
        for ties in order.chunk_by(|a, b| a.0 == b.0) {
            ties.iter().for_each(|&(_, place): &(f64, usize)| {
                scores[place] = self.scores[2 * rank + ties.len() - 1]
            });
            rank += ties.len();
        }
        (scores, order.into_iter().map(|own| own.0).collect())
    }

    pub fn of(&self, values: &[f64]) -> Mixing {
        let half = self.length / 2;
        let values = Vec::from_iter(
            values
                .chunks(self.length)
                .flat_map(|own| [&own[..half], &own[self.length - half..]])
                .flatten()
                .copied(),
        );
        let (scores, sorted) = self.normalized(&values);
        let (bulk, median) = (Halves::new(&scores, half), quantile(&sorted, 0.5));
        let folded =
            self.normalized(&Vec::from_iter(values.iter().map(|own| (own - median).abs()))).0;
        let tail = |probability: f64| {
            let edge = quantile(&sorted, probability);
            Halves::new(&Vec::from_iter(values.iter().map(|&own| f64::from(own <= edge))), half)
                .effective_size()
        };
        Mixing {
            r_hat: bulk.r_hat().max(Halves::new(&folded, half).r_hat()),
            ess_bulk: bulk.effective_size(),
            ess_tail: tail(0.05).min(tail(0.95)),
        }
    }
}
