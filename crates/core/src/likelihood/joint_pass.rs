//! One reading of a design for several models, whose products with it are then matrix products.

use oddsfit_kernels::add_scaled;

use super::Likelihood;
use crate::dataset::RowBlock;
use crate::dataset::totals::Totals;
use crate::dataset::workspace::Workspace;
use crate::error::Result;
use crate::family::InformationKind;

impl Likelihood<'_> {
    /// One pass for some `models`, each at its own parameters. They have this one's rows, columns and
    /// family, and their own weights and outcomes. Each gets its loss, the sum of a `measure` of its
    /// differentiated blocks and, if `with_gradients`, the gradient of its coefficients.
    fn joint_sweep(
        &self,
        models: &[(&Likelihood, &[f64])],
        with_gradients: bool,
        measure: impl Fn(&Workspace) -> f64 + Sync,
    ) -> Result<Vec<Totals<f64>>> {
        let (equations, count, size) = (self.family.equations(), models.len(), self.first_cut());
        let position = |model: usize, index: usize| {
            (index / equations * count + model) * equations + index % equations
        };
        let mut coefficients = vec![0.0; count * size];
        for (model, (_, params)) in models.iter().enumerate() {
            (0..size).for_each(|index| coefficients[position(model, index)] = params[index]);
        }
        // Each model's loss and measure, and then any gradients.
        let length = 2 * count + usize::from(with_gradients) * coefficients.len();
        let absorb = |totals: &mut Vec<f64>, rows: &RowBlock, workspace: &mut Workspace| {
            let (sums, gradients) = totals.split_at_mut(2 * count);
            self.product(rows, &coefficients, workspace);
            let mut all =
                std::mem::replace(&mut workspace.eta, std::mem::take(&mut workspace.stacked));
            let each = models.iter().zip(all.chunks_exact_mut(equations * rows.count()));
            for (((model, params), own), [loss, measured]) in each.zip(sums.as_chunks_mut().0) {
                own.clone_into(&mut workspace.eta);
                let rows = model.data.rows_in(rows.block.rows());
                *loss += model.differentiate_eta(
                    &rows,
                    &params[size..],
                    InformationKind::Observed,
                    workspace,
                );
                *measured += measure(workspace);
                own.copy_from_slice(&workspace.gradients);
            }
            if with_gradients {
                self.add_transposed(rows, &all, gradients, workspace);
            }
            workspace.stacked = std::mem::replace(&mut workspace.eta, all);
        };
        let mut plan = self.plan(usize::from(count > 1));
        (plan.row_cost, plan.totals) = (count as f64 * self.row_cost(), length);
        let merge = |totals: &mut Vec<f64>, more: Vec<f64>| add_scaled(totals, 1.0, &more);
        let totals = self.data.fold(&self.runtime, plan, || vec![0.0; length], absorb, merge)?;
        let (sums, gradients) = totals.split_at(2 * count);
        let of_model = |(model, &[loss, extra]): (usize, &[f64; 2])| {
            let gradient = (0..size)
                .map_while(|index| gradients.get(position(model, index)).copied())
                .collect();
            Totals { loss, gradient, extra }
        };
        Ok(sums.as_chunks().0.iter().enumerate().map(of_model).collect())
    }

    /// What [`Self::chi_square`] gives for each of some `models` without cut points, whose rows are among this one's.
    pub(crate) fn chi_squares(
        &self,
        models: &[(&Likelihood, Vec<f64>)],
    ) -> Result<Vec<Totals<f64>>> {
        let models = Vec::from_iter(models.iter().map(|(model, params)| (*model, &params[..])));
        self.joint_sweep(&models, true, Workspace::chi_square)
    }

    /// For each of some `fits`' parameters, the loss, and the weight of the rows whose likeliest class is their own.
    pub fn assess(&self, fits: &[&[f64]]) -> Result<Vec<[f64; 2]>> {
        let weight_right = |Workspace { eta, targets, weights, .. }: &Workspace| -> f64 {
            if self.family.coupling().is_none() {
                0.0
            } else if targets.len() == weights.len() {
                // No branch, as it would be mispredicted.
                let right = |(eta, target): (&f64, &f64)| (f64::from(*eta <= 0.0) - target).abs();
                eta.iter()
                    .zip(targets)
                    .map(right)
                    .zip(weights)
                    .map(|(right, weight)| right * weight)
                    .sum()
            } else {
                let best = |row: usize| {
                    let classes = (row..eta.len()).step_by(weights.len()).rev();
                    classes.max_by(|&a, &b| eta[a].total_cmp(&eta[b])).unwrap_or(row)
                };
                weights.iter().enumerate().map(|(row, weight)| weight * targets[best(row)]).sum()
            }
        };
        let models = Vec::from_iter(fits.iter().map(|&params| (self, params)));
        let found = self.joint_sweep(&models, false, weight_right)?;
        Ok(found.into_iter().map(|totals| [totals.loss, totals.extra]).collect())
    }
}
