//! The likeliest way to merge neighbouring bins, by dynamic programming.

use std::ops::{Add, Range};

/// The weight of some rows, and that of the events among them.
#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    pub n: f64,
    pub events: f64,
}

impl Add for Counts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { n: self.n + other.n, events: self.events + other.events }
    }
}

impl Counts {
    pub fn total(bins: &[Self]) -> Self {
        bins.iter().copied().fold(Self::default(), Self::add)
    }

    /// The share of events, which is 0 if there are no rows.
    pub fn rate(self) -> f64 {
        self.events / self.n.max(f64::MIN_POSITIVE)
    }

    /// The binomial log-likelihood at its own rate.
    pub fn log_likelihood(self) -> f64 {
        let shares = [self.rate(), 1.0 - self.rate()].into_iter().filter(|&share| share > 0.0);
        self.n * shares.map(|share| share * share.ln()).sum::<f64>()
    }
}

/// What a merging must satisfy, and what it pays.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    /// The least weight of a run.
    pub least: f64,
    /// The log-likelihood that each run costs.
    pub penalty: f64,
    /// The most runs.
    pub most: usize,
}

/// Neighbouring bins in runs.
pub(super) struct Merging {
    pub runs: Vec<Range<usize>>,
    /// Their log-likelihood, less their penalties.
    pub objective: f64,
}

impl Merging {
    /// The counts of each run of `fine` bins.
    pub fn counts(&self, fine: &[Counts]) -> Vec<Counts> {
        self.runs.iter().map(|run| Counts::total(&fine[run.clone()])).collect()
    }

    /// The best merging of the `fine` bins, of which there is at least one. Event rates rise from
    /// run to run if `sign` is 1, fall if it is −1, and are free if it is 0.
    pub fn best(fine: &[Counts], limits: Limits, sign: f64) -> Self {
        let candidates = Candidates::new(fine, limits, sign);
        let unlimited = candidates.search(None);
        if unlimited.runs.len() <= limits.most {
            unlimited
        } else {
            candidates.search(Some(limits.most))
        }
    }
}

/// Every possible run, by its end and then its start.
struct Candidates {
    /// The event rate times the sign, which must not fall from run to run.
    ranks: Vec<Vec<f64>>,
    /// The log-likelihood less the penalty, or −∞ for a run that is too small.
    gains: Vec<Vec<f64>>,
}

impl Candidates {
    fn new(fine: &[Counts], limits: Limits, sign: f64) -> Self {
        let (mut ranks, mut gains) = (Vec::new(), Vec::new());
        for end in 0..=fine.len() {
            let (mut counts, mut own) = (Counts::default(), [vec![0.0; end], vec![0.0; end]]);
            for start in (0..end).rev() {
                counts = counts + fine[start];
                // One run of everything is always allowed, so there is always an answer.
                let fits =
                    (counts.n >= limits.least && counts.n > 0.0) || end - start == fine.len();
                own[0][start] = sign * counts.rate();
                own[1][start] =
                    if fits { counts.log_likelihood() - limits.penalty } else { f64::NEG_INFINITY };
            }
            let [own_ranks, own_gains] = own;
            ranks.push(own_ranks);
            gains.push(own_gains);
        }
        Self { ranks, gains }
    }

    /// The best merging into at `most` so many runs.
    ///
    /// A state is a last run, with the best objective up to it and the start of the run before. A
    /// limit needs a layer of states for each number of runs. Without one, a layer follows itself.
    fn search(&self, most: Option<usize>) -> Merging {
        let count = self.gains.len() - 1;
        let earlier_layer =
            |layer: usize| if most.is_some() { layer.checked_sub(1) } else { Some(0) };
        let empty = Vec::from_iter((0..=count).map(|end| vec![(f64::NEG_INFINITY, 0); end]));
        let mut best = vec![empty; most.unwrap_or(1)];
        for layer in 0..best.len() {
            for (start, end) in (1..=count).flat_map(|end| (0..end).map(move |start| (start, end)))
            {
                let (gain, rank) = (self.gains[end][start], self.ranks[end][start]);
                let mut found = (if start == 0 { 0.0 } else { f64::NEG_INFINITY }, 0);
                if let Some(earlier) = earlier_layer(layer).filter(|_| gain.is_finite()) {
                    let states = best[earlier][start].iter().zip(&self.ranks[start]);
                    for (before, (state, &earlier_rank)) in states.enumerate() {
                        if earlier_rank <= rank && state.0 >= found.0 {
                            found = (state.0, before);
                        }
                    }
                }
                best[layer][end][start] = (found.0 + gain, found.1);
            }
        }
        // The last layer holds the mergings into fewer runs too, since a first run may be in any.
        let (mut layer, mut end) = (best.len() - 1, count);
        let last = &best[layer][count];
        let mut start =
            (0..count).rev().max_by(|&a, &b| last[a].0.total_cmp(&last[b].0)).unwrap_or(0);
        let (objective, mut runs) = (last[start].0, Vec::new());
        runs.push(start..end);
        while start > 0 {
            (start, end) = (best[layer][end][start].1, start);
            layer = earlier_layer(layer).unwrap_or(0);
            runs.insert(0, start..end);
        }
        Merging { runs, objective }
    }
}
