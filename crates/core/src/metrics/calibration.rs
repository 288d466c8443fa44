//! Whether probabilities match the frequencies of events.

use serde::{Deserialize, Serialize};

use super::ranking::Ranking;

/// Rows with similar probabilities.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Group {
    /// Their number, or their weight.
    pub n: f64,
    /// Their mean probability.
    pub predicted: f64,
    /// Their share of events.
    pub observed: f64,
    /// Wilson's interval for that share.
    pub ci: [f64; 2],
}

impl Ranking {
    /// About `count` groups from the lowest probabilities, cut at distinct quantiles. Each includes
    /// its upper cut, and tied rows stay together.
    pub fn groups(&self, count: usize) -> Vec<Group> {
        let mut cuts =
            self.quantiles(&Vec::from_iter((0..=count).map(|cut| cut as f64 / count as f64)));
        cuts.dedup();
        let mut group = cuts.len().max(2) - 2;
        let mut sums = vec![[0.0; 4]; group + 1];
        self.for_each_tie(|tie| {
            while group > 0 && tie.score <= cuts[group] {
                group -= 1;
            }
            let ([size, expected, events, squares], own) =
                (sums[group], tie.weights[0] + tie.weights[1]);
            sums[group] = [
                size + own,
                expected + own * tie.score,
                events + tie.weights[1],
                squares + tie.squares[0] + tie.squares[1],
            ];
        });
        let z = self.reference.critical();
        let finish = |[n, expected, events, squares]: [f64; 4]| {
            let (observed, z_squared_over_n) = (events / n, z * z * squares / (n * n));
            let half =
                (z_squared_over_n * (observed * (1.0 - observed) + 0.25 * z_squared_over_n)).sqrt();
            let ci = [-half, half].map(|half| {
                ((observed + 0.5 * z_squared_over_n + half) / (1.0 + z_squared_over_n))
                    .clamp(0.0, 1.0)
            });
            Group { n, predicted: expected / n, observed, ci }
        };
        sums.into_iter().filter(|sums| sums[0] > 0.0).map(finish).collect()
    }
}

/// Hosmer and Lemeshow's (1980) statistic.
pub fn hosmer_lemeshow(groups: &[Group]) -> f64 {
    let misfit = groups.iter().filter(|group| group.observed != group.predicted);
    misfit
        .map(|group| {
            group.n * (group.observed - group.predicted).powi(2)
                / (group.predicted * (1.0 - group.predicted))
        })
        .sum()
}
