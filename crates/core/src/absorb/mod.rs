//! A binary model with factors of very many levels, whose coefficients are fitted but not reported.
//!
//! It is Newton's method on all coefficients. By the Frisch–Waugh–Lovell theorem, a step needs only
//! the other columns' residuals on the dummies, which each step starts from the last one's.

mod inference;
mod projection;

use faer::Mat;
use oddsfit_kernels::{Runtime, Tails, add_scaled, check_room, dot, sum, weighted_dot};

use self::projection::{Dummies, Projection, batches};
use crate::error::{Error, Result};
use crate::family::link::Link;
use crate::likelihood::Likelihood;
use crate::linalg::cholesky::Cholesky;
use crate::mixed::Grouping;
use crate::solver::Convergence;

/// The rows of a block, and the blocks of a task. Round numbers that bear on speed and the order of sums.
const BLOCK_ROWS: usize = 1024;
const TASK_ROWS: usize = 32 * BLOCK_ROWS;
/// The Newton decrement, relative to the loss, that is close enough. The step that is left is still taken.
const TOLERANCE: f64 = 1e-15;
/// A looser one is enough if the step moves no linear predictor this far, as its error is then the square of that.
const LOOSE_TOLERANCE: f64 = 1e-10;
const SHORT_STEP: f64 = 1e-4;
/// The tightest and the loosest relative tolerance of a projection.
const PROJECTION_TOLERANCES: [f64; 2] = [1e-8, 1e-2];
/// A column is aliased if the dummies and earlier columns leave less than this share of its squares.
const ALIASED_SHARE: f64 = 1e-11;
/// The least working weight, as a share of a row's weight. It keeps every level's total above zero.
const LEAST_WORKING_WEIGHT: f64 = 1e-30;
/// At convergence, a step that still moves a linear predictor this far is on its way to infinity.
const DIVERGING_STEP: f64 = 1e-2;
/// Round figures, far above what a fit needs.
const MOST_STEPS: usize = 200;
const MOST_HALVINGS: usize = 40;

/// The rows in the order of the dummies.
struct Rows {
    link: Link,
    /// The weights of each row's events and of its other outcomes.
    events: Vec<f64>,
    others: Vec<f64>,
    eta: Vec<f64>,
    /// The loss's first and second derivatives in η.
    gradients: Vec<f64>,
    weights: Vec<f64>,
}

/// The maximum-likelihood fit with absorbed factors.
pub struct AbsorbedFit {
    dummies: Dummies,
    rows: Rows,
    /// The residuals on the dummies of each column that is not aliased.
    residuals: Vec<Vec<f64>>,
    runtime: Runtime,
    /// The design's columns that are not aliased.
    pub columns: Vec<usize>,
    /// Their coefficients.
    pub estimates: Vec<f64>,
    /// The inverse of their expected information, with the levels profiled out.
    pub covariance: Mat<f64>,
    /// Those of the columns whose coefficients grow without bound.
    pub infinite: Vec<usize>,
    /// The rows that are predicted perfectly in the limit.
    pub separated_rows: usize,
    /// The negative log-likelihood.
    pub loss: f64,
    /// How the solver ended.
    pub convergence: Convergence,
}

impl Rows {
    /// Moves the linear predictors by a `factor` times a `step`, and returns the loss there. The
    /// weights are the expected information's if that `is_expected`.
    fn advance(
        &mut self,
        factor: f64,
        step: &[f64],
        is_expected: bool,
        runtime: &Runtime,
    ) -> Result<f64> {
        let outputs = self.gradients.chunks_mut(TASK_ROWS).zip(self.weights.chunks_mut(TASK_ROWS));
        let losses = runtime.map(
            self.eta.chunks_mut(TASK_ROWS).zip(outputs).enumerate(),
            |(task, (eta, (gradients, weights)))| {
                let (mut tails, mut found, mut loss) =
                    (Tails::default(), [(); 3].map(|()| Vec::new()), 0.0);
                for first in (0..eta.len()).step_by(BLOCK_ROWS) {
                    let own = first..eta.len().min(first + BLOCK_ROWS);
                    let rows = task * TASK_ROWS + own.start..task * TASK_ROWS + own.end;
                    let (events, others) = (&self.events[rows.clone()], &self.others[rows.clone()]);
                    add_scaled(&mut eta[own.clone()], factor, &step[rows]);
                    self.link.fill(&mut tails, &eta[own.clone()]);
                    tails.binomial_losses([events, others], found.each_mut());
                    loss += sum(&found[0]);
                    gradients[own.clone()].copy_from_slice(&found[1]);
                    for (i, weight) in weights[own].iter_mut().enumerate() {
                        let total = events[i] + others[i];
                        let second = if is_expected {
                            total * tails.lower_rate[i] * tails.upper_rate[i]
                        } else {
                            found[2][i]
                        };
                        *weight = second.max(LEAST_WORKING_WEIGHT * total);
                    }
                }
                loss
            },
        )?;
        Ok(sum(&losses))
    }
}

/// The lower triangle of XᵀWX.
fn gram(columns: &[Vec<f64>], weights: &[f64], runtime: &Runtime) -> Result<Mat<f64>> {
    let parts = runtime.map((0..weights.len()).step_by(TASK_ROWS), |start| {
        let mut sums = Mat::<f64>::zeros(columns.len(), columns.len());
        for first in (start..weights.len().min(start + TASK_ROWS)).step_by(BLOCK_ROWS) {
            let rows = first..weights.len().min(first + BLOCK_ROWS);
            for (i, j) in (0..columns.len()).flat_map(|i| (0..=i).map(move |j| (i, j))) {
                sums[(i, j)] += weighted_dot(
                    &weights[rows.clone()],
                    &columns[i][rows.clone()],
                    &columns[j][rows.clone()],
                );
            }
        }
        sums
    })?;
    Ok(parts.into_iter().reduce(|total, part| total + part).expect("there are rows"))
}

/// Whether each column adds to the earlier ones more than rounding, given their `gram` matrix and
/// the `squares` that they had at first.
fn independent(mut gram: Mat<f64>, squares: &[f64]) -> Vec<bool> {
    let mut eliminate = |pivot: usize| {
        let is_kept = gram[(pivot, pivot)] > ALIASED_SHARE * squares[pivot] && squares[pivot] > 0.0;
        for (i, j) in (pivot + 1..squares.len())
            .flat_map(|i| (pivot + 1..=i).map(move |j| (i, j)))
            .filter(|_| is_kept)
        {
            gram[(i, j)] -= gram[(i, pivot)] * gram[(j, pivot)] / gram[(pivot, pivot)];
        }
        is_kept
    };
    (0..squares.len()).map(&mut eliminate).collect()
}

impl AbsorbedFit {
    /// Fits the columns of a binary `likelihood` beside the `factors`, of which the largest comes
    /// first. Every level must have both outcomes.
    pub fn new(likelihood: &Likelihood, link: Link, factors: &[Grouping]) -> Result<Self> {
        let (data, runtime, dummies) =
            (&likelihood.data, likelihood.runtime.clone(), Dummies::new(factors));
        let (order, mut columns) = (&dummies.order, likelihood.columns().to_vec());
        let what = || {
            format!("{} rows of {} columns beside the absorbed factors", order.len(), columns.len())
        };
        check_room(
            order.len() as f64 * (columns.len() + 8) as f64,
            what,
            "absorb the largest factor too",
        )?;
        let mut residuals = runtime.map(&columns, |&column| {
            let values = data.design.columns(&[column]).remove(0).into_values(order.len());
            Vec::from_iter(order.iter().map(|&row| values[row] - values[0]))
        })?;
        let [events, others] = data.outcome_weights(order);
        let mut step = data.offset.map_or_else(
            || vec![0.0; order.len()],
            |offset| order.iter().map(|&row| offset[row]).collect(),
        );
        for run in dummies.runs() {
            let [events, others, offset] =
                [&events, &others, &step].map(|own| own[run.clone()].iter().sum::<f64>());
            let start = link.of_odds(events, others) - offset / run.len() as f64;
            step[run].iter_mut().for_each(|own| *own += start);
        }
        let zeros = || vec![0.0; order.len()];
        let mut rows =
            Rows { link, events, others, eta: zeros(), gradients: zeros(), weights: zeros() };
        let mut loss = rows.advance(1.0, &step, false, &runtime)?;
        let mut squares =
            Vec::from_iter(residuals.iter().map(|own| weighted_dot(&rows.weights, own, own)));
        if !(loss + sum(&squares)).is_finite() {
            return Err(Error::Overflow);
        }
        let (mut estimates, mut gap, inner) =
            (Vec::new(), f64::INFINITY, runtime.serial().unreported());
        let [tightest, loosest] = PROJECTION_TOLERANCES;
        for steps in 1..=MOST_STEPS {
            let (projection, tolerance) =
                (Projection::new(&dummies, &rows.weights), gap.sqrt().clamp(tightest, loosest));
            // Only an exact first projection tells an aliased column.
            let exactness = if steps == 1 { tightest } else { tolerance };
            let tasks = Vec::from_iter(
                [None].into_iter().chain(batches(&mut residuals, &squares).map(Some)),
            );
            let found = runtime.map(tasks, |task| match task {
                None => projection.fit(&rows.gradients, tolerance.max(1e-5), &inner).map(Some),
                Some(batch) => projection.residualize(batch, exactness, &inner).map(|()| None),
            })?;
            let effects = found
                .into_iter()
                .collect::<Result<Vec<_>>>()?
                .swap_remove(0)
                .expect("it is the first task");
            let mut information = gram(&residuals, &rows.weights, &runtime)?;
            if steps == 1 {
                let is_kept = independent(information.clone(), &squares);
                let kept = Vec::from_iter((0..is_kept.len()).filter(|&index| is_kept[index]));
                information =
                    Mat::from_fn(kept.len(), kept.len(), |i, j| information[(kept[i], kept[j])]);
                residuals =
                    kept.iter().map(|&index| std::mem::take(&mut residuals[index])).collect();
                (columns, estimates) =
                    (kept.iter().map(|&index| columns[index]).collect(), vec![0.0; kept.len()]);
            }
            squares = information.diagonal().column_vector().iter().copied().collect();
            let factor = Cholesky::on(&runtime, || information.clone())?.ok_or(Error::Overflow)?;
            let mut changes =
                Vec::from_iter(residuals.iter().map(|own| -dot(own, &rows.gradients)));
            factor.solve_in_place(&mut changes, 1);
            step.fill(0.0);
            dummies.add(&mut step, -1.0, &effects);
            residuals
                .iter()
                .zip(&changes)
                .for_each(|(own, &change)| add_scaled(&mut step, change, own));
            gap = -dot(&step, &rows.gradients) / loss.max(1.0);
            let is_short = || step.iter().all(|own| own.abs() < SHORT_STEP);
            if gap < TOLERANCE || (gap < LOOSE_TOLERANCE && is_short()) {
                add_scaled(&mut estimates, 1.0, &changes);
                let separated_rows = step.iter().filter(|own| own.abs() > DIVERGING_STEP).count();
                let diverges = |index: &usize| {
                    separated_rows > 0
                        && residuals[*index]
                            .iter()
                            .any(|own| (own * changes[*index]).abs() > DIVERGING_STEP)
                };
                let infinite =
                    (0..columns.len()).filter(diverges).map(|index| columns[index]).collect();
                let convergence = Convergence {
                    solver: "newton".into(),
                    passes: steps,
                    iterations: steps,
                    gap: 0.5 * gap.abs(),
                    converged: true,
                };
                let mut fit = Self {
                    dummies,
                    rows,
                    residuals,
                    runtime,
                    columns,
                    estimates,
                    covariance: Mat::new(),
                    infinite,
                    separated_rows,
                    loss,
                    convergence,
                };
                fit.settle(&step, &squares)?;
                return Ok(fit);
            }
            let (mut length, mut moved) = (1.0, 1.0);
            for halvings in 0.. {
                let found = rows.advance(moved, &step, false, &runtime)?;
                if found <= loss * (1.0 + 1e-13) {
                    loss = found;
                    break;
                } else if halvings == MOST_HALVINGS {
                    return Err(Error::NotConverged { what: "the fit" });
                }
                (length, moved) = (0.5 * length, -0.5 * length);
            }
            add_scaled(&mut estimates, length, &changes);
        }
        Err(Error::NotConverged { what: "the fit" })
    }

    /// Takes the last `step`, and repeats the projection exactly, under the weights that errors are built on.
    fn settle(&mut self, step: &[f64], squares: &[f64]) -> Result<()> {
        let (runtime, inner) = (&self.runtime, self.runtime.serial().unreported());
        self.loss = self.rows.advance(1.0, step, true, runtime)?;
        let projection = Projection::new(&self.dummies, &self.rows.weights);
        let residualize = |batch| projection.residualize(batch, PROJECTION_TOLERANCES[0], &inner);
        runtime
            .map(batches(&mut self.residuals, squares), residualize)?
            .into_iter()
            .collect::<Result<()>>()?;
        let information = gram(&self.residuals, &self.rows.weights, runtime)?;
        self.covariance = Cholesky::on(runtime, || information.clone())?
            .ok_or(Error::Overflow)?
            .inverse(runtime)?;
        Ok(())
    }
}
