//! Each row's influence on an AUC, from which follow its error in clustered rows and DeLong's
//! comparison of two.

use super::discrimination::Discrimination;
use super::ranking::Cases;
use crate::distributions::Reference;

/// An AUC, or a difference of two in the same rows, with what each row does to it.
pub struct Placements<'a> {
    /// Its value.
    pub auc: f64,
    cases: Cases<'a>,
    /// For each row as another row and as an event, its share of pairs in the right order, less the AUC.
    deviations: Vec<[f64; 2]>,
    /// The weights of the other rows and of the events.
    totals: [f64; 2],
}

fn outcome_weights(cases: Cases, row: usize) -> [f64; 2] {
    [1.0 - cases.shares[row], cases.shares[row]].map(|own| own * cases.weight(row))
}

impl<'a> Placements<'a> {
    /// Those of some `scores`. Both outcomes must occur.
    pub fn new(scores: &[f64], cases: Cases<'a>) -> Self {
        let total = |rows: &[usize]| {
            rows.iter()
                .map(|&row| outcome_weights(cases, row))
                .fold([0.0; 2], |sum, own| [sum[0] + own[0], sum[1] + own[1]])
        };
        let mut order = Vec::from_iter((0..scores.len()).filter(|&row| cases.weight(row) > 0.0));
        order.sort_unstable_by(|&a, &b| scores[a].total_cmp(&scores[b]));
        let (totals, mut below, mut auc) = (total(&order), [0.0; 2], 0.0);
        let mut deviations = vec![[0.0; 2]; scores.len()];
        for tie in order.chunk_by(|&a, &b| scores[a] == scores[b]) {
            let tied = total(tie);
            let [others, events] =
                [0, 1].map(|side| (below[side] + 0.5 * tied[side]) / totals[side]);
            tie.iter().for_each(|&row| deviations[row] = [1.0 - events, others]);
            (auc, below) =
                (auc + others * tied[1] / totals[1], [below[0] + tied[0], below[1] + tied[1]]);
        }
        deviations.as_flattened_mut().iter_mut().for_each(|own| *own -= auc);
        Self { auc, cases, deviations, totals }
    }

    /// Its difference from those of `other` scores for the same rows.
    pub fn less(mut self, other: &Self) -> Self {
        oddsfit_kernels::add_scaled(
            self.deviations.as_flattened_mut(),
            -1.0,
            other.deviations.as_flattened(),
        );
        Self { auc: self.auc - other.auc, ..self }
    }

    /// The standard error by DeLong, DeLong and Clarke-Pearson (1988), for independent rows.
    pub fn error(&self) -> Option<f64> {
        let variance = |side: usize| {
            let (mut squares, mut count) = (0.0, 0.0);
            for (row, deviation) in self.deviations.iter().enumerate() {
                let own = outcome_weights(self.cases, row)[side];
                let own = if self.cases.sampled { own * self.cases.weight(row) } else { own };
                (squares, count) = (squares + own * deviation[side].powi(2), count + own);
            }
            let divisor = self.totals[side].powi(2) - count;
            (divisor > 0.0).then(|| squares / divisor)
        };
        Some((variance(0)? + variance(1)?).sqrt())
    }

    /// The standard error from sums within `clusters`, which are numbered from 0 (Obuchowski, 1997),
    /// and its degrees of freedom.
    pub fn clustered_error(&self, clusters: &[u32]) -> Option<(f64, f64)> {
        let mut sums = vec![None; clusters.len()];
        for (row, deviation) in
            self.deviations.iter().enumerate().filter(|own| self.cases.weight(own.0) > 0.0)
        {
            let own = outcome_weights(self.cases, row);
            *sums[clusters[row] as usize].get_or_insert(0.0) +=
                own[0] * deviation[0] / self.totals[0] + own[1] * deviation[1] / self.totals[1];
        }
        let count = sums.iter().flatten().count() as f64;
        let squares: f64 = sums.iter().flatten().map(|own| own * own).sum();
        (count > 1.0).then(|| ((squares * count / (count - 1.0)).sqrt(), count - 1.0))
    }
}

impl Discrimination {
    /// Replaces DeLong's error and interval by those for rows in `clusters`.
    pub fn clustered(self, scores: &[f64], cases: Cases, clusters: &[u32], level: f64) -> Self {
        let found =
            self.auc_se.and_then(|_| Placements::new(scores, cases).clustered_error(clusters));
        let interval = |(error, df): (f64, f64)| {
            let half_width = Reference { level, df: Some(df) }.critical() * error;
            [(self.auc - half_width).max(0.0), (self.auc + half_width).min(1.0)]
        };
        Self { auc_se: found.map(|own| own.0), auc_ci: found.map(interval), ..self }
    }
}
