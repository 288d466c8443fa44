//! Passes that weight each row by the mean of its working weights, for approximate Hessians.

use oddsfit_kernels::{add_scaled, sum};

use super::Likelihood;
use super::remote::forward;
use crate::dataset::totals::{Totals, merge_moments};
use crate::dataset::workspace::{Workspace, reset};
use crate::dataset::{PassPlan, RowBlock};
use crate::error::Result;
use crate::family::InformationKind;

/// Totals, and each equation's total working weight. With several equations, every other column's
/// sums under their working weights follow.
pub(crate) type Pooled<T> = Totals<(T, Vec<f64>)>;

impl Likelihood<'_> {
    /// Each column's sum and sum of squares under the rows' working weights.
    pub(crate) fn weighted_moments(&self, params: &[f64]) -> Result<Pooled<Vec<[f64; 2]>>> {
        forward!(self, WeightedMoments(params.to_vec()));
        let absorb = |moments: &mut Vec<[f64; 2]>,
                      rows: &RowBlock,
                      weights: &[f64],
                      workspace: &mut Workspace| {
            self.add_moments(rows, weights, moments, workspace)
        };
        self.pooled(
            params,
            self.plan(0),
            || vec![[0.0; 2]; self.data.design.width()],
            absorb,
            merge_moments,
        )
    }

    /// A pass whose `absorb` gets each row's mean working weight.
    pub(crate) fn pooled<T: Send>(
        &self,
        params: &[f64],
        plan: PassPlan,
        empty: impl Fn() -> T + Sync,
        absorb: impl Fn(&mut T, &RowBlock, &[f64], &mut Workspace) + Sync,
        merge: impl Fn(&mut T, T),
    ) -> Result<Pooled<T>> {
        let equations = self.family.equations();
        let columns = if equations > 1 { self.data.design.width() } else { 1 };
        self.sweep(
            params,
            InformationKind::Observed,
            plan,
            || (empty(), vec![0.0; equations * columns]),
            |(pooled, totals), rows, workspace| {
                let mut means = std::mem::take(&mut workspace.spare[0]);
                reset(&mut means, rows.count());
                for working_weights in workspace.working_weights.chunks_exact(rows.count()) {
                    add_scaled(&mut means, 1.0 / equations as f64, working_weights);
                }
                if equations == 1 {
                    totals[0] += sum(&means);
                } else {
                    let working_weights = std::mem::take(&mut workspace.working_weights);
                    self.add_transposed(rows, &working_weights, totals, workspace);
                    workspace.working_weights = working_weights;
                }
                absorb(pooled, rows, &means, workspace);
                workspace.spare[0] = means;
            },
            |(pooled, totals), (other, other_totals)| {
                merge(pooled, other);
                add_scaled(totals, 1.0, &other_totals);
            },
        )
    }
}
