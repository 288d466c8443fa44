//! One or several yes-or-no outcomes, each with an equation of its own.

use oddsfit_kernels::{Block, Logits, dot};
use serde::{Deserialize, Serialize};

use super::link::Link;
use super::{AnyFamily, Coupling, InformationKind, LikelihoodFamily, Side};
use crate::dataset::information::{Information, RowSummary, pair};
use crate::dataset::workspace::Workspace;
use crate::dataset::{Dataset, RowBlock};

/// The binomial likelihood of shares y: −w (y ln p + (1 − y) ln(1 − p)).
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Binary {
    /// How η becomes p.
    pub link: Link,
    /// The number of outcomes, which share each pass over the data and nothing else.
    pub labels: usize,
}

impl Binary {
    /// One outcome.
    pub const fn new(link: Link) -> Self {
        Self { link, labels: 1 }
    }
}

impl LikelihoodFamily for Binary {
    fn described(&self) -> AnyFamily {
        AnyFamily::Binary(*self)
    }

    fn equations(&self) -> usize {
        self.labels
    }

    fn coupling(&self) -> Option<Coupling> {
        Some(Coupling::Independent)
    }

    fn is_binary_logit(&self) -> bool {
        self.labels == 1 && self.link == Link::Logit
    }

    fn has_one_information(&self) -> bool {
        self.link == Link::Logit
    }

    fn constants(&self, data: &Dataset) -> Vec<f64> {
        let total = data.total_weight();
        let floor = total * f64::EPSILON;
        let eta = |events: f64| self.link.of_odds(events.max(floor), (total - events).max(floor));
        data.class_totals(self.labels).into_iter().map(eta).collect()
    }

    fn differentiate(
        &self,
        rows: &RowBlock,
        _: &[f64],
        information_kind: InformationKind,
        workspace: &mut Workspace,
    ) -> f64 {
        let Workspace {
            eta,
            weights,
            gradients,
            working_weights,
            targets,
            tails,
            spare: [losses, ..],
            ..
        } = workspace;
        let count = rows.count();
        rows.fill_targets(self.labels, targets);
        gradients.resize(eta.len(), 0.0);
        working_weights.resize(eta.len(), 0.0);
        if self.link == Link::Logit {
            let weights = rows.data.weights.map(|_| &weights[..]);
            let label = |first: usize| {
                let own = first..first + count;
                Logits { eta: &eta[own.clone()], targets: &targets[own.clone()], weights }
                    .differentiate(&mut gradients[own.clone()], &mut working_weights[own])
            };
            return (0..eta.len()).step_by(count).map(label).sum();
        }
        self.link.fill(tails, eta);
        losses.resize(count, 0.0);
        let (weights, losses, mut loss) = (&weights[..count], &mut losses[..count], 0.0);
        for first in (0..eta.len()).step_by(count) {
            let [y, log_p, log_q, lower_rate, upper_rate, density_slope] = [
                &*targets,
                &tails.log_lower,
                &tails.log_upper,
                &tails.lower_rate,
                &tails.upper_rate,
                &tails.density_slope,
            ]
            .map(|values| &values[first..][..count]);
            let (gradients, working_weights) =
                (&mut gradients[first..][..count], &mut working_weights[first..][..count]);
            for i in 0..count {
                losses[i] = -(y[i] * log_p[i] + (1.0 - y[i]) * log_q[i]);
                gradients[i] = weights[i] * ((1.0 - y[i]) * upper_rate[i] - y[i] * lower_rate[i]);
                working_weights[i] = weights[i] * lower_rate[i] * upper_rate[i];
            }
            loss += dot(weights, losses);
            if information_kind == InformationKind::Observed {
                for i in 0..count {
                    // For cloglog the sum is exactly 1, but cancels once the hazard is large.
                    let growth = if self.link == Link::Cloglog {
                        1.0
                    } else {
                        upper_rate[i] + density_slope[i]
                    };
                    let observed = y[i] * lower_rate[i] * (lower_rate[i] - density_slope[i])
                        + (1.0 - y[i]) * upper_rate[i] * growth;
                    working_weights[i] = weights[i] * observed.max(0.0);
                }
            }
        }
        loss
    }

    fn add_information(
        &self,
        rows: &RowBlock,
        block: &Block,
        workspace: &mut Workspace,
        information: &mut Information,
    ) {
        if self.labels == 1 {
            let mut least = [f64::INFINITY; 4];
            for (working_weights, weights) in
                workspace.working_weights.chunks(4).zip(workspace.weights.chunks(4))
            {
                for ((least, &own), &weight) in least.iter_mut().zip(working_weights).zip(weights) {
                    *least = if (weight > 0.0) & (own < *least) { own } else { *least };
                }
            }
            let least = least.into_iter().fold(f64::INFINITY, f64::min);
            information.add_rows(RowSummary {
                chi_square: workspace.chi_square(),
                least_working_weight: least,
            });
        }
        for (label, working_weights) in
            workspace.working_weights.chunks_exact(rows.count()).enumerate()
        {
            block.add_gram(
                working_weights,
                1.0,
                &mut information.grams[pair(label, label)],
                &mut workspace.scratch,
            );
        }
    }

    fn comparisons(&self, rows: &RowBlock, visit: &mut dyn FnMut(Side, Side)) {
        for row in rows.block.rows() {
            for label in 0..self.labels {
                let (share, eta) = (
                    rows.data.outcome.share(row, label, self.labels),
                    Side::Eta(row, label as u32),
                );
                if share > 0.0 {
                    visit(eta, Side::Zero);
                }
                if share < 1.0 {
                    visit(Side::Zero, eta);
                }
            }
        }
    }

    fn has_firth(&self) -> bool {
        self.labels == 1
    }

    fn add_jeffreys_gradients(&self, forms: &[Vec<f64>], workspace: &mut Workspace) {
        let (tails, count) = (&workspace.tails, workspace.gradients.len());
        if self.link == Link::Logit {
            let [form, working_weight, weight, y] =
                [&forms[0], &workspace.working_weights, &workspace.weights, &workspace.targets]
                    .map(|values| &values[..count]);
            for (i, derivative) in workspace.gradients.iter_mut().enumerate() {
                // Half the leverage, times 1 − 2p.
                let p = y[i] + *derivative / weight[i].max(f64::MIN_POSITIVE);
                *derivative -= form[i] * working_weight[i] * (0.5 - p);
            }
            return;
        }
        let [form, working_weight, lower_rate, upper_rate, density_slope] = [
            &forms[0],
            &workspace.working_weights,
            &tails.lower_rate,
            &tails.upper_rate,
            &tails.density_slope,
        ]
        .map(|values| &values[..count]);
        for (i, derivative) in workspace.gradients.iter_mut().enumerate() {
            // Half the leverage, times the derivative of ln(f² / (F (1 − F))).
            *derivative -= 0.5
                * form[i]
                * working_weight[i]
                * (2.0 * density_slope[i] - lower_rate[i] + upper_rate[i]);
        }
    }
}
