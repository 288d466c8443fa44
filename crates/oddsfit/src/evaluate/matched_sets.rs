//! The measures of matched sets and choice sets, whose rows can be compared only within a set.

use super::observed::LabelledPredictions;
use crate::error::{Error, Result};
use crate::output::json::finite;
use crate::predict::predictions::Decision;
use crate::results::evaluation::{Evaluation, WithinSets};

/// For each row that is a case, the controls of its set that it outranks, and all its controls.
fn pairs(sets: &[u32], probabilities: &[f64], cases: &[f64]) -> [Vec<f64>; 2] {
    let mut order = Vec::from_iter(0..sets.len());
    order.sort_unstable_by(|&a, &b| {
        sets[a].cmp(&sets[b]).then(probabilities[a].total_cmp(&probabilities[b]))
    });
    let [mut outranked, mut all] = [(); 2].map(|()| vec![0.0; sets.len()]);
    let controls = |rows: &[usize]| rows.iter().map(|&row| 1.0 - cases[row]).sum::<f64>();
    for set in order.chunk_by(|&a, &b| sets[a] == sets[b]) {
        let (mut below, total) = (0.0, controls(set));
        for tie in set.chunk_by(|&a, &b| probabilities[a] == probabilities[b]) {
            let tied = controls(tie);
            tie.iter().for_each(|&row| {
                (outranked[row], all[row]) = (cases[row] * (below + 0.5 * tied), cases[row] * total)
            });
            below += tied;
        }
    }
    [outranked, all]
}

impl LabelledPredictions {
    /// Takes the rows to be in these `sets`. A prediction is the chance of being a set's one case, so
    /// where there are several it becomes that of being among them, and as many rows are called.
    pub(super) fn compare_within(&mut self, sets: &[u32]) -> Result<()> {
        let (probabilities, cases) = (&mut self.predictions.probabilities[0], &self.shares[0]);
        let [outranked, all] = pairs(sets, probabilities, cases);
        let loss =
            |(probability, &case): (&f64, &f64)| if case > 0.0 { -probability.ln() } else { 0.0 };
        let mut losses = Vec::from_iter(probabilities.iter().zip(cases).map(loss));
        let mut order = Vec::from_iter(0..sets.len());
        order.sort_by_key(|&row| (sets[row], cases[row] == 0.0));
        for set in order.chunk_by(|&a, &b| sets[a] == sets[b]) {
            let count = set.partition_point(|&row| cases[row] > 0.0);
            if count < 2 {
                continue;
            }
            let eta = Vec::from_iter(
                set.iter().map(|&row| probabilities[row].max(f64::MIN_POSITIVE).ln()),
            );
            let (loss, chances) = oddsfit_core::case_probabilities(&eta, count)?;
            set[..count].iter().for_each(|&row| losses[row] = loss / count as f64);
            let mut ranked = set.to_vec();
            ranked.sort_by(|&a, &b| probabilities[b].total_cmp(&probabilities[a]).then(a.cmp(&b)));
            if let Decision::BestInStratum(marks, _) = &mut self.predictions.decision {
                ranked.iter().enumerate().for_each(|(rank, &row)| marks[row] = rank < count);
            }
            set.iter().zip(chances).for_each(|(&row, chance)| probabilities[row] = chance);
        }
        self.in_sets = vec![outranked, all, losses];
        Ok(())
    }

    pub(super) fn measure_sets(&self, evaluation: &mut Evaluation) -> Result<()> {
        let shares = &self.shares[0];
        let [outranked, all, loss] =
            [0, 1, 2].map(|index| self.total(|row| self.in_sets[index][row]));
        let (Decision::BestInStratum(marks, _), true) = (&self.predictions.decision, all > 0.0)
        else {
            return Err(Error::Data(
                "no set has both a case and a control, so nothing can be ranked".into(),
            ));
        };
        // A choice is one observation, however many alternatives it passed over.
        let cases = self.total(|row| shares[row]);
        evaluation.log_loss = finite(loss / cases);
        evaluation.accuracy = self.total(|row| shares[row] * f64::from(marks[row]))
            / self.total(|row| f64::from(marks[row])).max(cases);
        evaluation.brier = self.squared_error(0) / cases;
        evaluation.within_sets = Some(WithinSets {
            n_pairs: self.seen(&self.in_sets[1]),
            auc: outranked / all,
            events: self.seen_events[0],
        });
        Ok(())
    }
}
