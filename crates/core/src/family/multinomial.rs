//! One of several unordered classes.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};
use oddsfit_kernels::{Block, dot, exp_in_place, log1p_in_place, with_products};
use serde::{Deserialize, Serialize};

use super::{AnyFamily, Coupling, InformationKind, LikelihoodFamily, Side};
use crate::dataset::information::{Information, pair};
use crate::dataset::workspace::{Workspace, reset};
use crate::dataset::{Dataset, RowBlock};

/// With no more equations than this, each pair of them has its own Gram product. A rough figure for speed.
const FEW_CLASSES: usize = 8;

/// The softmax likelihood.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Multinomial {
    /// The number of classes.
    pub classes: usize,
    /// Whether every class has an equation. If not, the last one is the baseline, with η = 0.
    pub symmetric: bool,
    /// The share of each row's target that is spread evenly over all classes.
    pub smoothing: f64,
}

impl Multinomial {
    /// Replaces the linear predictors of `count` rows, one class after another, by their probabilities.
    pub fn probabilities(eta: &mut [f64], count: usize) {
        let (mut top, mut totals) = (Vec::new(), vec![0.0; count]);
        subtract_top(eta, count, &mut top);
        exp_in_place(eta);
        for class in eta.chunks_exact(count) {
            totals.iter_mut().zip(class).for_each(|(total, odds)| *total += odds);
        }
        for class in eta.chunks_exact_mut(count) {
            class.iter_mut().zip(&totals).for_each(|(odds, total)| *odds /= total);
        }
    }

    fn side(&self, row: usize, class: usize) -> Side {
        if class < self.equations() { Side::Eta(row, class as u32) } else { Side::Zero }
    }
}

/// Shifts each row by its own largest η, so that no exponential overflows.
fn subtract_top(eta: &mut [f64], count: usize, top: &mut Vec<f64>) {
    top.clear();
    top.extend_from_slice(&eta[..count]);
    for class in eta.chunks_exact(count) {
        top.iter_mut()
            .zip(class)
            .for_each(|(top, &row_eta)| *top = if row_eta > *top { row_eta } else { *top });
    }
    for class in eta.chunks_exact_mut(count) {
        class.iter_mut().zip(&*top).for_each(|(row_eta, top)| *row_eta -= top);
    }
}

/// Subtracts Σ w pₖ pₗ xxᵀ from the Gram matrix of every two classes. With more classes than columns, those
/// matrices are too small to form one by one, so a matrix product forms a class's with all earlier ones.
fn subtract_pairs(
    x: &Mat<f64>,
    weights: &[f64],
    probabilities: MatRef<f64>,
    information: &mut Information,
) {
    let cells = Vec::from_iter((0..x.ncols()).flat_map(|j| (0..=j).map(move |i| (i, j))));
    let squares = Mat::from_fn(x.nrows(), cells.len(), |row, cell| {
        weights[row] * x[(row, cells[cell].0)] * x[(row, cells[cell].1)]
    });
    let (mut scaled, mut sums) = (squares.clone(), Mat::zeros(cells.len(), probabilities.ncols()));
    for high in 1..probabilities.ncols() {
        let own = probabilities
            .col(high)
            .try_as_col_major()
            .expect("a class's rows are adjacent")
            .as_slice();
        for cell in 0..cells.len() {
            with_products(
                scaled.col_as_slice_mut(cell),
                [squares.col_as_slice(cell), own],
                |_, product| product,
            );
        }
        let (sums_before, before) = (sums.subcols_mut(0, high), probabilities.subcols(0, high));
        matmul(
            sums_before.transpose_mut(),
            Accum::Replace,
            before.transpose(),
            &scaled,
            1.0,
            Par::Seq,
        );
        for low in 0..high {
            let gram = &mut information.grams[pair(low, high)];
            cells.iter().zip(sums.col_as_slice(low)).for_each(|(&cell, sum)| gram[cell] -= sum);
        }
    }
}

impl LikelihoodFamily for Multinomial {
    fn described(&self) -> AnyFamily {
        AnyFamily::Multinomial(*self)
    }

    fn equations(&self) -> usize {
        self.classes - usize::from(!self.symmetric)
    }

    fn coupling(&self) -> Option<Coupling> {
        Some(if self.symmetric { Coupling::Symmetric } else { Coupling::Baseline })
    }

    fn constants(&self, data: &Dataset) -> Vec<f64> {
        let even = data.total_weight() / self.classes as f64;
        let smoothed =
            |total: f64| (total + self.smoothing * (even - total)).max(even * f64::EPSILON);
        let logs: Vec<f64> =
            data.class_totals(self.classes).into_iter().map(|total| smoothed(total).ln()).collect();
        let origin = if self.symmetric {
            logs.iter().sum::<f64>() / self.classes as f64
        } else {
            logs[self.classes - 1]
        };
        logs[..self.equations()].iter().map(|log| log - origin).collect()
    }

    fn differentiate(
        &self,
        rows: &RowBlock,
        _: &[f64],
        _: InformationKind,
        workspace: &mut Workspace,
    ) -> f64 {
        let Workspace {
            eta,
            weights,
            gradients,
            working_weights,
            targets,
            kept: odds,
            spare: [losses, rest, shares],
            ..
        } = workspace;
        let count = rows.count();
        rows.fill_targets(self.classes, targets);
        if self.smoothing > 0.0 {
            targets
                .iter_mut()
                .for_each(|y| *y += self.smoothing * (1.0 / self.classes as f64 - *y));
        }
        odds.clone_from(eta);
        odds.resize(self.classes * count, 0.0);
        subtract_top(odds, count, losses);
        let losses = reset(losses, count);
        for (shifted, y) in odds.chunks_exact(count).zip(targets.chunks_exact(count)) {
            losses
                .iter_mut()
                .zip(shifted)
                .zip(y)
                .for_each(|((loss, shifted), y)| *loss -= y * shifted);
        }
        exp_in_place(odds);
        // The odds of all classes but the top one, summed without the 1 that would swallow them.
        let (rest, shares) = (reset(rest, count), reset(shares, count));
        for class in odds.chunks_exact(count) {
            for i in 0..count {
                let top = if class[i] == 1.0 { 1.0 } else { 0.0 };
                rest[i] += class[i] - top;
                shares[i] += top;
            }
        }
        for i in 0..count {
            rest[i] += shares[i] - 1.0;
            shares[i] = 1.0 / (1.0 + rest[i]);
        }
        gradients.resize(eta.len(), 0.0);
        working_weights.resize(eta.len(), 0.0);
        let weights = &weights[..count];
        for first in (0..eta.len()).step_by(count) {
            let (class, y) = (&mut odds[first..][..count], &targets[first..][..count]);
            let (gradients, working_weights) =
                (&mut gradients[first..][..count], &mut working_weights[first..][..count]);
            for i in 0..count {
                let (p, q) = (class[i] * shares[i], (rest[i] + (1.0 - class[i])) * shares[i]);
                gradients[i] = weights[i] * (p * (1.0 - y[i]) - q * y[i]);
                working_weights[i] = weights[i] * p * q;
                class[i] = p;
            }
        }
        log1p_in_place(rest);
        dot(weights, losses) + dot(weights, rest)
    }

    fn add_information(
        &self,
        rows: &RowBlock,
        block: &Block,
        workspace: &mut Workspace,
        information: &mut Information,
    ) {
        let Workspace {
            weights,
            working_weights,
            kept: probabilities,
            spare: [products, ..],
            scratch,
            ..
        } = workspace;
        let count = rows.count();
        for (class, own) in working_weights.chunks_exact(count).enumerate() {
            block.add_gram(own, 1.0, &mut information.grams[pair(class, class)], scratch);
        }
        if self.equations() > block.width().max(FEW_CLASSES) {
            let probabilities = MatRef::from_column_major_slice(
                &probabilities[..count * self.equations()],
                count,
                self.equations(),
            );
            return subtract_pairs(
                &block.expanded(&vec![1.0; count], scratch),
                weights,
                probabilities,
                information,
            );
        }
        for high in 1..self.equations() {
            for low in 0..high {
                products.clear();
                products.extend((0..count).map(|i| {
                    weights[i] * probabilities[low * count + i] * probabilities[high * count + i]
                }));
                block.add_gram(products, -1.0, &mut information.grams[pair(low, high)], scratch);
            }
        }
    }

    fn comparisons(&self, rows: &RowBlock, visit: &mut dyn FnMut(Side, Side)) {
        for row in rows.block.rows() {
            let observed = |class: &usize| {
                self.smoothing > 0.0 || rows.data.outcome.share(row, *class, self.classes) > 0.0
            };
            for own in (0..self.classes).filter(observed) {
                (0..self.classes)
                    .filter(|&rival| rival != own)
                    .for_each(|rival| visit(self.side(row, own), self.side(row, rival)));
            }
        }
    }

    fn has_firth(&self) -> bool {
        !self.symmetric
    }

    /// With Q the forms, ∂/∂ηₘ of tr(Q (diag p − ppᵀ)) is pₘ (tₘ − Σ pₖtₖ), where tₖ = Qₖₖ − 2 (Qp)ₖ.
    fn add_jeffreys_gradients(&self, forms: &[Vec<f64>], workspace: &mut Workspace) {
        let (equations, count) = (self.equations(), workspace.weights.len());
        let mut terms = vec![0.0; equations];
        for i in 0..count {
            let p = |class: usize| workspace.kept[class * count + i];
            for k in 0..equations {
                let mixed: f64 =
                    (0..equations).map(|l| forms[pair(k.min(l), k.max(l))][i] * p(l)).sum();
                terms[k] = forms[pair(k, k)][i] - 2.0 * mixed;
            }
            let mean: f64 = (0..equations).map(|k| p(k) * terms[k]).sum();
            for k in 0..equations {
                workspace.gradients[k * count + i] -=
                    0.5 * workspace.weights[i] * p(k) * (terms[k] - mean);
            }
        }
    }
}
