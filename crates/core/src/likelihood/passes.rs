//! The passes that return the loss and its derivatives.

use faer::Mat;
use oddsfit_kernels::add_scaled;

use super::Likelihood;
use super::remote::forward;
use crate::dataset::information::{Information, pair};
use crate::dataset::totals::{Totals, merge_moments};
use crate::dataset::workspace::Workspace;
use crate::dataset::{PassPlan, RowBlock};
use crate::error::{Error, Result};
use crate::family::InformationKind;

impl Likelihood<'_> {
    /// Fills `workspace` with the weights, linear predictors and derivatives of `rows`, and returns
    /// their loss.
    pub(crate) fn differentiate(
        &self,
        rows: &RowBlock,
        params: &[f64],
        information_kind: InformationKind,
        workspace: &mut Workspace,
    ) -> f64 {
        let (coefficients, cuts) = params.split_at(self.first_cut());
        self.product(rows, coefficients, workspace);
        self.differentiate_eta(rows, cuts, information_kind, workspace)
    }

    /// As [`Self::differentiate`], once `workspace` has the linear predictors without their offsets.
    pub(crate) fn differentiate_eta(
        &self,
        rows: &RowBlock,
        cuts: &[f64],
        information_kind: InformationKind,
        workspace: &mut Workspace,
    ) -> f64 {
        rows.fill_weights(&mut workspace.weights);
        for eta in workspace.eta.chunks_exact_mut(rows.count()) {
            if let Some(offset) = rows.data.offset {
                add_scaled(eta, 1.0, &offset[rows.block.rows()]);
            }
            if rows.data.weights.is_some() {
                // Wild values in a row that does not count must not overflow.
                eta.iter_mut().zip(&workspace.weights).for_each(|(row_eta, &weight)| {
                    *row_eta = if weight > 0.0 { *row_eta } else { 0.0 }
                });
            }
        }
        self.family.differentiate(rows, cuts, information_kind, workspace)
    }

    /// Adds the loss of `rows` under each of several models to its place in `losses`. They have
    /// these `cuts`, and their linear predictors `eta`, without the offsets, follow one another.
    pub(crate) fn add_losses(
        &self,
        rows: &RowBlock,
        eta: &[f64],
        cuts: &[&[f64]],
        workspace: &mut Workspace,
        losses: &mut [f64],
    ) {
        let each = losses.iter_mut().zip(eta.chunks_exact(eta.len() / cuts.len()));
        if self.family.is_binary_logit() && rows.data.offset.or(rows.data.weights).is_none() {
            rows.fill_targets(1, &mut workspace.targets);
            return each.for_each(|(loss, eta)| {
                *loss += oddsfit_kernels::logistic_loss(eta, &workspace.targets)
            });
        }
        for ((loss, eta), cuts) in each.zip(cuts) {
            eta.clone_into(&mut workspace.eta);
            *loss += self.differentiate_eta(rows, cuts, InformationKind::Observed, workspace);
        }
    }

    /// One pass. `absorb` sees each block once it is differentiated, and may change its gradients.
    pub(crate) fn sweep<T: Send>(
        &self,
        params: &[f64],
        information_kind: InformationKind,
        plan: PassPlan,
        empty: impl Fn() -> T + Sync,
        absorb: impl Fn(&mut T, &RowBlock, &mut Workspace) + Sync,
        merge: impl Fn(&mut T, T),
    ) -> Result<Totals<T>> {
        self.data.fold(
            &self.runtime,
            plan,
            || Totals { loss: 0.0, gradient: vec![0.0; params.len()], extra: empty() },
            |totals, rows, workspace| {
                totals.loss += self.differentiate(rows, params, information_kind, workspace);
                absorb(&mut totals.extra, rows, workspace);
                self.add_gradient(rows, workspace, &mut totals.gradient);
            },
            |totals, other| totals.merge(other, &merge),
        )
    }

    /// Adds the gradient of rows that were just differentiated.
    pub(crate) fn add_gradient(
        &self,
        rows: &RowBlock,
        workspace: &mut Workspace,
        gradient: &mut [f64],
    ) {
        let (coefficients, cuts) = gradient.split_at_mut(self.first_cut());
        let gradients = std::mem::take(&mut workspace.gradients);
        self.add_transposed(rows, &gradients, coefficients, workspace);
        workspace.gradients = gradients;
        if !cuts.is_empty() {
            workspace
                .cut_gradients
                .iter()
                .flatten()
                .for_each(|&(cut, derivative)| cuts[cut as usize] += derivative);
        }
    }

    pub(crate) fn gradient(&self, params: &[f64]) -> Result<Totals<()>> {
        forward!(self, Gradient(params.to_vec()));
        self.sweep(params, InformationKind::Observed, self.plan(0), || (), |_, _, _| (), |_, _| ())
    }

    /// The gradient, and Σ gradient²/working weight over the rows.
    pub(crate) fn chi_square(
        &self,
        params: &[f64],
        information_kind: InformationKind,
    ) -> Result<Totals<f64>> {
        forward!(self, ChiSquare(params.to_vec(), information_kind));
        let absorb = |total: &mut f64, _: &RowBlock, workspace: &mut Workspace| {
            *total += workspace.chi_square()
        };
        self.sweep(
            params,
            information_kind,
            self.plan(0),
            || 0.0,
            absorb,
            |total, more| *total += more,
        )
    }

    /// The negative log-likelihood at `params`.
    pub fn loss(&self, params: &[f64]) -> Result<f64> {
        if self.remote.is_some() {
            return Ok(self.gradient(params)?.loss);
        }
        let absorb = |loss: &mut f64, rows: &RowBlock, workspace: &mut Workspace| {
            *loss += self.differentiate(rows, params, InformationKind::Expected, workspace)
        };
        self.data.fold(&self.runtime, self.plan(0), || 0.0, absorb, |loss, other| *loss += other)
    }

    pub(crate) fn empty_information(&self) -> Information {
        Information::new(self.coordinates.width(), self.family.equations(), self.family.cuts())
    }

    pub(crate) fn add_information(
        &self,
        information: &mut Information,
        rows: &RowBlock,
        workspace: &mut Workspace,
    ) {
        self.coordinates.with_block(&rows.block, |block| {
            self.family.add_information(rows, block, workspace, information)
        });
    }

    pub(crate) fn information(
        &self,
        params: &[f64],
        information_kind: InformationKind,
    ) -> Result<Totals<Information>> {
        self.check_hessian_size()?;
        forward!(self, Information(params.to_vec(), information_kind));
        let absorb = |information: &mut Information, rows: &RowBlock, workspace: &mut Workspace| {
            self.add_information(information, rows, workspace)
        };
        let plan = self.plan(pair(0, self.family.equations()));
        self.sweep(
            params,
            information_kind,
            plan,
            || self.empty_information(),
            absorb,
            Information::merge,
        )
    }

    /// Sets `forms` to each row's quadratic form in each of `matrices`, which are in the columns of
    /// the model's coordinates.
    pub(crate) fn quadratic_forms(
        &self,
        rows: &RowBlock,
        matrices: &[Mat<f64>],
        forms: &mut Vec<Vec<f64>>,
        workspace: &mut Workspace,
    ) {
        forms.resize(matrices.len(), Vec::new());
        self.coordinates.with_block(&rows.block, |block| {
            matrices.iter().zip(forms).for_each(|(matrix, forms)| {
                block.quadratic_forms(matrix.as_ref(), forms, &mut workspace.scratch)
            });
        });
    }

    /// Every row's linear predictors without offsets, row after row.
    pub fn linear_predictors(&self, params: &[f64]) -> Result<Vec<f64>> {
        let absorb = |all: &mut Vec<f64>, rows: &RowBlock, workspace: &mut Workspace| {
            rows.block.product(
                &params[..self.first_cut()],
                &mut workspace.eta,
                &mut workspace.scratch,
            );
            match self.family.equations() {
                1 => all.extend_from_slice(&workspace.eta),
                _ => (0..rows.count())
                    .for_each(|row| all.extend(workspace.eta[row..].iter().step_by(rows.count()))),
            }
        };
        self.data.fold(&self.runtime, self.plan(0).listing(), Vec::new, absorb, Vec::extend)
    }

    /// Each column's moments under the squares of the rows' gradients at `params`.
    pub(crate) fn gradient_moments(&self, params: &[f64]) -> Result<Vec<[f64; 2]>> {
        forward!(self, GradientMoments(params.to_vec()));
        let absorb = |moments: &mut Vec<[f64; 2]>, rows: &RowBlock, workspace: &mut Workspace| {
            self.differentiate(rows, params, InformationKind::Observed, workspace);
            for (row, weight) in workspace.weights.iter_mut().enumerate().filter(|row| *row.1 > 0.0)
            {
                let gradients = workspace.gradients[row..].iter().step_by(rows.count());
                *weight = gradients.map(|derivative| derivative * (derivative / *weight)).sum();
            }
            rows.block.add_moments(&workspace.weights, moments, &mut workspace.scratch);
        };
        let empty = || vec![[0.0; 2]; self.data.design.width()];
        self.data.fold(&self.runtime, self.plan(0), empty, absorb, merge_moments)
    }

    /// The most that `step` changes a cut point, or the η of a row that has a gradient at `params`.
    pub(crate) fn largest_change(&self, params: &[f64], step: &[f64]) -> Result<f64> {
        forward!(self, LargestChange(params.to_vec(), step.to_vec()));
        let (coefficients, cuts) = step.split_at(self.first_cut());
        let absorb = |largest: &mut f64, rows: &RowBlock, workspace: &mut Workspace| {
            self.differentiate(rows, params, InformationKind::Observed, workspace);
            rows.block.product(coefficients, &mut workspace.eta, &mut workspace.scratch);
            let count = rows.count();
            for (index, change) in workspace.eta.iter().map(|change| change.abs()).enumerate() {
                let has_gradient = || {
                    workspace.gradients[index % count..]
                        .iter()
                        .step_by(count)
                        .any(|&derivative| derivative != 0.0)
                };
                if (change > *largest || change.is_nan()) && has_gradient() {
                    *largest = if change.is_nan() { f64::INFINITY } else { change };
                }
            }
        };
        let in_cuts = cuts.iter().fold(0.0, |largest: f64, cut| largest.max(cut.abs()));
        self.data.fold(
            &self.runtime,
            self.plan(0),
            || in_cuts,
            absorb,
            |largest, other| *largest = largest.max(other),
        )
    }

    /// Why a pass was not finite. A NaN or an infinity in the design always reaches the gradient,
    /// so the search for one costs nothing until it is there.
    pub(crate) fn explain_non_finite(&self) -> Error {
        match self.data.design.first_non_finite().filter(|_| self.remote.is_none()) {
            Some((row, column, value)) => Error::NonFinite { row, column, value },
            None => Error::Overflow,
        }
    }
}
