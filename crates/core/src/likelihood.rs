//! A dataset under a family: the passes that return its loss and derivatives.

use std::sync::Arc;

use faer::Mat;
use oddsfit_kernels::{Runtime, add_scaled, check_room};
use serde::{Deserialize, Serialize};

use crate::dataset::{Dataset, Plan, Rows};
use crate::elsewhere::forward;
use crate::error::{Error, Result};
use crate::family::{Curvature, Family, Work};
use crate::frame::{Basis, Frame};
use crate::information::Information;
use crate::information::pair;

/// The most coefficients for which a Hessian is formed: 3.2 GB a copy.
pub const HESSIAN_LIMIT: usize = 20_000;
/// Matrix products need this many rows at once to run near their best speed.
const TILE_ROWS: usize = 256;

/// The negative log-likelihood of a model.
///
/// Its parameters are coefficients of the centred columns, for every column of the design. Those
/// of columns outside the model stay at zero.
#[derive(Clone)]
pub struct Likelihood<'a> {
    /// The rows.
    pub data: Dataset<'a>,
    /// Their distribution.
    pub family: &'a dyn Family,
    /// The threads to use.
    pub runtime: Runtime,
    columns: Arc<[usize]>,
    pub(crate) frame: Arc<Frame>,
    /// Whether a pass forms its two products in `f32`.
    pub(crate) rounded: bool,
    /// Whether rows that are elsewhere are taken without their weights and offsets.
    pub(crate) plain: bool,
}

/// The loss and its gradient, with whatever else a pass totalled.
#[derive(Serialize, Deserialize)]
pub(crate) struct Totals<T> {
    pub loss: f64,
    pub gradient: Vec<f64>,
    pub extra: T,
}

impl<T> Totals<T> {
    pub fn map<U>(self, map: impl FnOnce(T) -> U) -> Totals<U> {
        Totals { loss: self.loss, gradient: self.gradient, extra: map(self.extra) }
    }

    pub fn merge(&mut self, other: Self, merge: impl Fn(&mut T, T)) {
        self.loss += other.loss;
        add_scaled(&mut self.gradient, 1.0, &other.gradient);
        merge(&mut self.extra, other.extra);
    }
}

/// Fails unless there is room for the vectors that a solver keeps of so many `parameters`.
pub fn check_parameters(parameters: f64, runtime: &Runtime) -> Result<()> {
    Ok(check_room(
        (30 + runtime.threads()) as f64 * parameters,
        || format!("a fit of {parameters} coefficients"),
        "use fewer terms, levels or classes, or `oddsfit learn`",
    )?)
}

impl<'a> Likelihood<'a> {
    /// The model with the given design `columns`, in formula order. Column 0 is the intercept.
    pub fn new(
        data: Dataset<'a>,
        family: &'a dyn Family,
        columns: &[usize],
        runtime: Runtime,
    ) -> Self {
        let frame = Arc::new(Frame::new(
            data.design.width(),
            family.scores(),
            family.cuts(),
            columns,
            None,
        ));
        Self { data, family, runtime, columns: columns.into(), frame, rounded: false, plain: false }
    }

    /// The columns of the model, in formula order.
    pub fn columns(&self) -> &[usize] {
        &self.columns
    }

    /// The length of a parameter vector.
    pub fn dimension(&self) -> usize {
        self.first_cut() + self.family.cuts()
    }

    /// The number of parameters that are estimated.
    pub fn free_parameters(&self) -> usize {
        self.columns.len() * self.family.scores() + self.family.cuts()
    }

    pub(crate) fn first_cut(&self) -> usize {
        self.data.design.width() * self.family.scores()
    }

    pub(crate) fn has_intercept(&self) -> bool {
        self.columns.contains(&0)
    }

    pub(crate) fn with_columns(&self, columns: &[usize], basis: Option<Basis>) -> Self {
        let frame = Frame::new(
            self.data.design.width(),
            self.family.scores(),
            self.family.cuts(),
            columns,
            basis,
        );
        Self { columns: columns.into(), frame: Arc::new(frame), ..self.clone() }
    }

    /// The same model on one thread, for work that is itself spread over threads.
    pub fn serial(&self) -> Self {
        Self { runtime: self.runtime.serial(), ..self.clone() }
    }

    /// The same model with its products in `f32`, if those are most of a pass's work and a fit to
    /// `tolerance` has no use for more digits.
    pub(crate) fn rounded_for(&self, tolerance: f64) -> Option<Self> {
        let (design, moderate) = (self.data.design, |size: f64| (1e-8..1e8).contains(&size));
        let suits = self.family.scores() > 2
            && self.data.elsewhere.is_none()
            && tolerance >= 1e-9
            && design.head() == design.width()
            && self.data.rows() * design.width() > 1_000_000;
        let in_range = || {
            moderate(self.data.total_weight() / self.data.rows() as f64)
                && self.rough_sizes().into_iter().all(moderate)
        };
        (suits && in_range()).then(|| Self { rounded: true, ..self.clone() })
    }

    /// The relative error that rounding may leave in the loss.
    pub(crate) fn noise(&self) -> f64 {
        let amplified = self
            .frame
            .basis
            .as_ref()
            .map_or(0.0, |basis| 10.0 * f64::EPSILON * basis.amplification);
        amplified.max(if self.rounded { 1e-7 } else { 1e-10 })
    }

    /// Zero slopes, and constants that fit the outcome's totals.
    pub fn start(&self) -> Vec<f64> {
        let constants = self.family.constants(&self.data);
        let (intercepts, cuts) = constants.split_at(self.family.scores());
        let shift =
            self.data.offset.map_or(0.0, |_| self.data.total_offset() / self.data.total_weight());
        let mut start = vec![0.0; self.first_cut()];
        if self.has_intercept() {
            start
                .iter_mut()
                .zip(intercepts)
                .for_each(|(start, intercept)| *start = intercept - shift);
        }
        start.extend(cuts.iter().map(|cut| cut + shift));
        start
    }

    /// Roughly the nanoseconds that a row takes in a gradient pass.
    pub(crate) fn row_cost(&self) -> f64 {
        let (design, scores) = (self.data.design, self.family.scores() as f64);
        let dense = if scores > 1.0 { 0.7 + 0.12 * scores } else { 0.4 };
        design.head() as f64 * dense
            + scores * (8.0 + 1.5 * design.scattered_per_row())
            + 20.0 * self.family.cuts().min(1) as f64
    }

    /// Roughly the nanoseconds that a row takes in one Gram matrix.
    pub(crate) fn gram_cost(&self) -> f64 {
        let dense = |width: usize| width as f64 * (0.7 + 0.03 * width as f64);
        let (design, entries) = (self.data.design, self.data.design.scattered_per_row());
        match self.frame.basis.is_some() || self.data.strata.is_some() {
            true => 3.0 * dense(design.width()),
            false => {
                dense(design.head()) + entries * (4.0 + 0.4 * design.head() as f64 + 0.7 * entries)
            }
        }
    }

    /// Roughly the nanoseconds of one pass with its information, on one thread.
    pub fn information_cost(&self) -> f64 {
        self.data.rows() as f64 * self.plan(pair(0, self.family.scores())).row_cost
            + (self.dimension() as f64).powi(3) / 50.0
    }

    /// The plan of a pass with `grams` Gram matrices.
    pub(crate) fn plan(&self, grams: usize) -> Plan {
        let least = if grams > 0 || (self.rounded && self.family.scores() > 30) {
            TILE_ROWS
        } else if self.family.scores() > 1 {
            TILE_ROWS / 2
        } else {
            1
        };
        let design = self.data.design;
        // A narrow tile is read many times over, so it should stay near the first cache.
        let most = if grams > 0 && !design.is_sparse() {
            (6_000 / design.head()).next_multiple_of(16)
        } else {
            usize::MAX
        };
        Plan {
            block_rows: design.block_rows().min(most).max(least),
            row_cost: self.row_cost() + grams as f64 * self.gram_cost(),
            totals: self.dimension() + grams * self.frame.width().pow(2),
            every_row: false,
        }
    }

    /// Fills `work` with the weights, scores and derivatives of `rows`, and returns their loss.
    pub(crate) fn differentiate(
        &self,
        rows: &Rows,
        at: &[f64],
        curvature: Curvature,
        work: &mut Work,
    ) -> f64 {
        let (coefficients, cuts) = at.split_at(self.first_cut());
        match self.rounded {
            true => work.rounded.scores(&rows.block, coefficients, &mut work.scores),
            false => rows.block.scores(coefficients, &mut work.scores, &mut work.scratch),
        }
        self.differentiate_scores(rows, cuts, curvature, work)
    }

    /// As [`Self::differentiate`], once `work` has the scores without their offsets.
    pub(crate) fn differentiate_scores(
        &self,
        rows: &Rows,
        cuts: &[f64],
        curvature: Curvature,
        work: &mut Work,
    ) -> f64 {
        rows.fill_weights(&mut work.weights);
        for scores in work.scores.chunks_exact_mut(rows.count()) {
            if let Some(offset) = rows.data.offset {
                add_scaled(scores, 1.0, &offset[rows.block.rows()]);
            }
            if rows.data.weights.is_some() {
                // Wild values in a row that does not count must not overflow.
                scores
                    .iter_mut()
                    .zip(&work.weights)
                    .for_each(|(score, &weight)| *score = if weight > 0.0 { *score } else { 0.0 });
            }
        }
        self.family.differentiate(rows, cuts, curvature, work)
    }

    /// One pass. `absorb` sees each block once it is differentiated, and may change its slopes.
    pub(crate) fn sweep<T: Send>(
        &self,
        at: &[f64],
        curvature: Curvature,
        plan: Plan,
        empty: impl Fn() -> T + Sync,
        absorb: impl Fn(&mut T, &Rows, &mut Work) + Sync,
        merge: impl Fn(&mut T, T),
    ) -> Result<Totals<T>> {
        self.data.fold(
            &self.runtime,
            plan,
            || Totals { loss: 0.0, gradient: vec![0.0; at.len()], extra: empty() },
            |totals, rows, work| {
                totals.loss += self.differentiate(rows, at, curvature, work);
                absorb(&mut totals.extra, rows, work);
                self.add_gradient(rows, work, &mut totals.gradient);
            },
            |totals, other| totals.merge(other, &merge),
        )
    }

    /// Adds the gradient of rows that were just differentiated.
    pub(crate) fn add_gradient(&self, rows: &Rows, work: &mut Work, gradient: &mut [f64]) {
        let (coefficients, cuts) = gradient.split_at_mut(self.first_cut());
        match self.rounded {
            true => work.rounded.add_transposed(&work.slopes, coefficients),
            false => rows.block.add_transposed(&work.slopes, coefficients, &mut work.scratch),
        }
        if !cuts.is_empty() {
            work.cut_slopes.iter().flatten().for_each(|&(cut, slope)| cuts[cut as usize] += slope);
        }
    }

    pub(crate) fn gradient(&self, at: &[f64]) -> Result<Totals<()>> {
        forward!(self, Gradient(at.to_vec()));
        self.sweep(at, Curvature::Observed, self.plan(0), || (), |_, _, _| (), |_, _| ())
    }

    /// The gradient, and Σ slope²/curvature.
    pub(crate) fn chi_square(&self, at: &[f64], curvature: Curvature) -> Result<Totals<f64>> {
        forward!(self, ChiSquare(at.to_vec(), curvature));
        let absorb = |total: &mut f64, _: &Rows, work: &mut Work| *total += work.chi_square();
        self.sweep(at, curvature, self.plan(0), || 0.0, absorb, |total, more| *total += more)
    }

    /// The negative log-likelihood at `at`.
    pub fn loss(&self, at: &[f64]) -> Result<f64> {
        if self.data.elsewhere.is_some() {
            return Ok(self.gradient(at)?.loss);
        }
        let absorb = |loss: &mut f64, rows: &Rows, work: &mut Work| {
            *loss += self.differentiate(rows, at, Curvature::Expected, work)
        };
        self.data.fold(&self.runtime, self.plan(0), || 0.0, absorb, |loss, other| *loss += other)
    }

    /// The loss at `at`, and the weight of the rows whose likeliest class is their own.
    pub fn assess(&self, at: &[f64]) -> Result<[f64; 2]> {
        let absorb = |[loss, right]: &mut [f64; 2], rows: &Rows, work: &mut Work| {
            *loss += self.differentiate(rows, at, Curvature::Expected, work);
            let (count, scores) = (rows.count(), &work.scores);
            for (row, weight) in
                work.weights.iter().enumerate().filter(|_| self.family.coupling().is_some())
            {
                let best = (row..scores.len())
                    .step_by(count)
                    .rev()
                    .max_by(|&a, &b| scores[a].total_cmp(&scores[b]))
                    .unwrap_or(row);
                let lone_and_negative = work.targets.len() == count && scores[row] <= 0.0;
                *right += weight
                    * if lone_and_negative { 1.0 - work.targets[best] } else { work.targets[best] };
            }
        };
        self.data.fold(
            &self.runtime,
            self.plan(0),
            || [0.0; 2],
            absorb,
            |totals, other| add_scaled(totals, 1.0, &other),
        )
    }

    pub(crate) fn empty_information(&self) -> Information {
        Information::new(self.frame.width(), self.family.scores(), self.family.cuts())
    }

    pub(crate) fn add_information(
        &self,
        information: &mut Information,
        rows: &Rows,
        work: &mut Work,
    ) {
        self.frame.with_block(&rows.block, |block| {
            self.family.add_information(rows, block, work, information)
        });
    }

    pub(crate) fn check_hessian_size(&self) -> Result<()> {
        let parameters = self.dimension();
        if parameters > HESSIAN_LIMIT {
            return Err(Error::TooWide {
                parameters,
                gigabytes: 8e-9 * (parameters as f64).powi(2),
                limit: HESSIAN_LIMIT,
            });
        }
        // Each thread has one, beside the factors of the last two.
        let (copies, what) =
            (self.runtime.threads() + 3, || format!("the Hessian of {parameters} coefficients"));
        Ok(check_room(
            copies as f64 * (parameters as f64).powi(2),
            what,
            "add a penalty, or use fewer terms, levels or threads",
        )?)
    }

    pub(crate) fn information(
        &self,
        at: &[f64],
        curvature: Curvature,
    ) -> Result<Totals<Information>> {
        self.check_hessian_size()?;
        forward!(self, Information(at.to_vec(), curvature));
        let absorb = |information: &mut Information, rows: &Rows, work: &mut Work| {
            self.add_information(information, rows, work)
        };
        let plan = self.plan(pair(0, self.family.scores()));
        self.sweep(at, curvature, plan, || self.empty_information(), absorb, Information::merge)
    }

    /// Sets `forms` to each row's quadratic form in each of `matrices`, which are in the frame's columns.
    pub(crate) fn quadratic_forms(
        &self,
        rows: &Rows,
        matrices: &[Mat<f64>],
        forms: &mut Vec<Vec<f64>>,
        work: &mut Work,
    ) {
        forms.resize(matrices.len(), Vec::new());
        self.frame.with_block(&rows.block, |block| {
            matrices.iter().zip(forms).for_each(|(matrix, forms)| {
                block.quadratic_forms(matrix.as_ref(), forms, &mut work.scratch)
            });
        });
    }

    /// Every row's scores without offsets, row after row.
    pub fn scores(&self, at: &[f64]) -> Result<Vec<f64>> {
        let absorb = |all: &mut Vec<f64>, rows: &Rows, work: &mut Work| {
            rows.block.scores(&at[..self.first_cut()], &mut work.scores, &mut work.scratch);
            match self.family.scores() {
                1 => all.extend_from_slice(&work.scores),
                _ => (0..rows.count())
                    .for_each(|row| all.extend(work.scores[row..].iter().step_by(rows.count()))),
            }
        };
        self.data.fold(&self.runtime, self.plan(0).listing(), Vec::new, absorb, Vec::extend)
    }

    /// The most that `step` changes a cut point, or the score of a row that counts.
    pub(crate) fn largest_change(&self, step: &[f64]) -> Result<f64> {
        forward!(self, LargestChange(step.to_vec()));
        let (coefficients, cuts) = step.split_at(self.first_cut());
        let absorb = |largest: &mut f64, rows: &Rows, work: &mut Work| {
            rows.block.scores(coefficients, &mut work.scores, &mut work.scratch);
            for scores in work.scores.chunks_exact(rows.count()) {
                let counted = scores
                    .iter()
                    .zip(rows.block.rows())
                    .filter(|(_, row)| rows.data.weight(*row) > 0.0);
                *largest = counted.fold(*largest, |largest, (score, _)| {
                    if score.abs() <= largest { largest } else { score.abs() }
                });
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
        match self.data.design.first_non_finite().filter(|_| self.data.elsewhere.is_none()) {
            Some((row, column, value)) => Error::NonFinite { row, column, value },
            None => Error::Overflow,
        }
    }
}
