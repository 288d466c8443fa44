//! The error of an AUC whose rows come in clusters.

use super::discrimination::Discrimination;
use super::ranking::Cases;
use crate::distributions::Reference;

impl Discrimination {
    /// Replaces DeLong's error and interval by those that sum each row's influence within its
    /// cluster (Obuchowski, 1997). `clusters` has each row's, numbered from 0.
    pub fn clustered(self, scores: &[f64], cases: Cases, clusters: &[u32], level: f64) -> Self {
        let weights = |row: usize| {
            [1.0 - cases.shares[row], cases.shares[row]].map(|own| own * cases.weight(row))
        };
        let total = |rows: &[usize]| {
            rows.iter()
                .map(|&row| weights(row))
                .fold([0.0; 2], |sum, own| [sum[0] + own[0], sum[1] + own[1]])
        };
        let mut order = Vec::from_iter((0..scores.len()).filter(|&row| cases.weight(row) > 0.0));
        order.sort_unstable_by(|&a, &b| scores[a].total_cmp(&scores[b]));
        let (totals, mut below, mut sums) = (total(&order), [0.0; 2], vec![None; clusters.len()]);
        for tie in order.chunk_by(|&a, &b| scores[a] == scores[b]) {
            let tied = total(tie);
            let [others, events] =
                [0, 1].map(|side| (below[side] + 0.5 * tied[side]) / totals[side]);
            // The shares of its pairs that are in the right order, for another row and for an event.
            let influences =
                [(1.0 - events - self.auc) / totals[0], (others - self.auc) / totals[1]];
            for &row in tie {
                let own = weights(row);
                *sums[clusters[row] as usize].get_or_insert(0.0) +=
                    own[0] * influences[0] + own[1] * influences[1];
            }
            below = [below[0] + tied[0], below[1] + tied[1]];
        }
        let count = sums.iter().flatten().count() as f64;
        let squares: f64 = sums.iter().flatten().map(|own| own * own).sum();
        let auc_se =
            self.auc_se.and((count > 1.0).then(|| (squares * count / (count - 1.0)).sqrt()));
        let interval = |error: f64| {
            let half_width = Reference { level, df: Some(count - 1.0) }.critical() * error;
            [(self.auc - half_width).max(0.0), (self.auc + half_width).min(1.0)]
        };
        Self { auc_se, auc_ci: auc_se.map(interval), ..self }
    }
}
