//! The penalties of smooths, chosen by restricted maximum likelihood for a quadratic loss.
//!
//! With a Hessian H and a penalty matrix S, the criterion is the penalized loss at its optimum, plus
//! ½ ln det(H + S), less ½ ln det S over the penalized coefficients (Wood, 2011). It is minimized in
//! ρ = ln λ by Newton's method, with no pass over the rows.

use std::ops::Range;

use faer::Mat;
use oddsfit_kernels::{Runtime, dot};

use crate::error::{Error, Result};
use crate::linalg::cholesky::Cholesky;
use crate::linalg::product;
use crate::solver::modified_newton::Evaluation;

/// How far ρ may lie below and above the log of its smooth's greatest information. At the top, what
/// is left of a curve has under 1e-6 degrees of freedom.
const LOG_RANGE: Range<f64> = -30.0..14.0;
/// The start is this far below that, where a smooth keeps about half of its columns.
const START_BELOW: f64 = 6.0;
/// The longest step in ρ, which keeps to the nearest optimum.
const LONGEST_STEP: f64 = 3.0;
/// The gradient in ρ at an optimum. It is in degrees of freedom, roughly.
const TOLERANCE: f64 = 1e-7;
/// Round figures, far above what is needed.
const MOST_STEPS: usize = 100;
const MOST_HALVINGS: usize = 12;

/// One ridge for each smooth.
#[derive(Clone)]
pub(crate) struct Ridges {
    /// A row for each penalized coefficient, as a linear function of the parameters.
    pub functions: Mat<f64>,
    /// The rows of each smooth.
    pub blocks: Vec<Range<usize>>,
    /// Each smooth's ρ, and the log of its greatest information.
    pub logs: Vec<f64>,
    pub scales: Vec<f64>,
}

/// A loss near some parameters, without the ridges.
pub(crate) struct Quadratic<'a> {
    pub params: &'a [f64],
    pub gradient: &'a [f64],
    pub hessian: &'a Mat<f64>,
    /// The gradient in the parameters of ½ ln det(H + S), which a quadratic itself lacks.
    pub determinant_gradient: &'a [f64],
}

/// The optimum of a quadratic under some ridges.
pub(crate) struct Optimum {
    criterion: f64,
    /// The step to it from the quadratic's parameters, and twice what that gains.
    pub step: Vec<f64>,
    pub decrement: f64,
    pub factor: Cholesky,
    /// The penalized coefficients there.
    coefficients: Vec<f64>,
    /// (H + S)⁻¹ times each of their functions, and their own covariance.
    solved: Mat<f64>,
    covariance: Mat<f64>,
}

impl Ridges {
    /// Starts the smooths that have these `functions`, in `blocks`, from the `information` in each.
    pub fn new(functions: Mat<f64>, blocks: Vec<Range<usize>>, information: &[f64]) -> Self {
        let greatest = |own: &Range<usize>| {
            information[own.clone()].iter().copied().fold(f64::EPSILON, f64::max)
        };
        let scales = Vec::from_iter(blocks.iter().map(|own| greatest(own).ln()));
        Self {
            functions,
            blocks,
            logs: scales.iter().map(|own| own - START_BELOW).collect(),
            scales,
        }
    }

    /// The λ of each penalized coefficient.
    pub fn lambdas(&self) -> Vec<f64> {
        let each = self.blocks.iter().zip(&self.logs);
        each.flat_map(|(rows, log)| std::iter::repeat_n(log.exp(), rows.len())).collect()
    }

    /// The penalty at `params`, with its derivatives.
    pub fn evaluate(&self, params: &[f64]) -> Evaluation {
        let (functions, lambdas) = (&self.functions, self.lambdas());
        let weighted = Mat::from_fn(functions.ncols(), functions.nrows(), |i, j| {
            functions[(j, i)] * lambdas[j]
        });
        let coefficients = product(functions, params);
        Evaluation {
            loss: 0.5 * oddsfit_kernels::weighted_dot(&lambdas, &coefficients, &coefficients),
            gradient: product(&weighted, &coefficients),
            hessian: Some(weighted * functions),
        }
    }

    pub fn optimum(&self, loss: &Quadratic, runtime: &Runtime) -> Result<Optimum> {
        let penalty = self.evaluate(loss.params);
        let matrix = loss.hessian + penalty.hessian.expect("a ridge has a Hessian");
        let factor = Cholesky::on(runtime, || matrix.clone())?.ok_or(Error::Overflow)?;
        let downhill =
            Vec::from_iter(loss.gradient.iter().zip(&penalty.gradient).map(|(a, b)| -a - b));
        let mut step = downhill.clone();
        factor.solve_in_place(&mut step, 1);
        let mut coefficients = product(&self.functions, loss.params);
        oddsfit_kernels::add_scaled(&mut coefficients, 1.0, &product(&self.functions, &step));
        let solved = factor.solved(self.functions.transpose());
        let lambdas = self.lambdas();
        let criterion = dot(loss.gradient, &step)
            + dot(loss.determinant_gradient, &step)
            + 0.5 * dot(&step, &product(loss.hessian, &step))
            + 0.5 * oddsfit_kernels::weighted_dot(&lambdas, &coefficients, &coefficients)
            + factor.half_log_determinant()
            - 0.5 * lambdas.iter().map(|own| own.ln()).sum::<f64>();
        let (decrement, covariance) = (dot(&step, &downhill), &self.functions * &solved);
        Ok(Optimum { criterion, step, decrement, factor, coefficients, solved, covariance })
    }

    /// The derivative of the `optimum`'s parameters in the ρ of one `smooth`.
    pub fn direction(&self, optimum: &Optimum, smooth: usize) -> Vec<f64> {
        let rows = self.blocks[smooth].clone();
        let own = optimum.solved.subcols(rows.start, rows.len())
            * faer::ColRef::from_slice(&optimum.coefficients[rows]);
        own.iter().map(|value| -self.logs[smooth].exp() * value).collect()
    }

    /// The degrees of freedom that each ridge takes away: its part of the trace of (H + S)⁻¹S.
    pub fn shrinkage(&self, optimum: &Optimum) -> Vec<f64> {
        let trace = |rows: &Range<usize>| {
            rows.clone().map(|row| optimum.covariance[(row, row)]).sum::<f64>()
        };
        self.blocks.iter().zip(&self.logs).map(|(rows, log)| log.exp() * trace(rows)).collect()
    }

    /// What a pair of smooths adds to the trace of the square of that matrix.
    pub fn overlap(&self, optimum: &Optimum, first: usize, second: usize) -> f64 {
        let block = optimum.covariance.get(self.blocks[first].clone(), self.blocks[second].clone());
        (self.logs[first] + self.logs[second]).exp() * block.squared_norm_l2()
    }

    /// The criterion's gradient in ρ, and its Hessian but for the determinant's own gradient.
    fn derivatives(&self, loss: &Quadratic, optimum: &Optimum) -> (Vec<f64>, Mat<f64>) {
        let (count, shrinkage) = (self.blocks.len(), self.shrinkage(optimum));
        let directions = Vec::from_iter((0..count).map(|own| self.direction(optimum, own)));
        let changes = Vec::from_iter(directions.iter().map(|own| product(&self.functions, own)));
        let pull = |smooth: usize, values: &[f64]| {
            let rows = self.blocks[smooth].clone();
            self.logs[smooth].exp() * dot(&optimum.coefficients[rows.clone()], &values[rows])
        };
        let own = |smooth: usize| 0.5 * (pull(smooth, &optimum.coefficients) + shrinkage[smooth]);
        let slope = |smooth: usize| {
            own(smooth) - 0.5 * self.blocks[smooth].len() as f64
                + dot(loss.determinant_gradient, &directions[smooth])
        };
        let curvature = |i: usize, j: usize| {
            f64::from(i == j) * own(i) + pull(i, &changes[j]) - 0.5 * self.overlap(optimum, i, j)
        };
        ((0..count).map(slope).collect(), Mat::from_fn(count, count, curvature))
    }

    fn bounds(&self, smooth: usize) -> [f64; 2] {
        [LOG_RANGE.start, LOG_RANGE.end].map(|own| own + self.scales[smooth])
    }

    /// Newton's step in the ρ that can still gain, or `None` at the optimum.
    fn step(&self, loss: &Quadratic, optimum: &Optimum) -> Result<Option<Vec<f64>>> {
        let (gradient, hessian) = self.derivatives(loss, optimum);
        let can_gain = |&own: &usize| {
            let bound = self.bounds(own)[usize::from(gradient[own] < 0.0)];
            gradient[own].abs() > TOLERANCE && self.logs[own] != bound
        };
        let free = Vec::from_iter((0..gradient.len()).filter(can_gain));
        if free.is_empty() {
            return Ok(None);
        }
        let own = Mat::from_fn(free.len(), free.len(), |i, j| hessian[(free[i], free[j])]);
        let eigen = own.self_adjoint_eigen(faer::Side::Lower).map_err(|_| Error::Overflow)?;
        let mut step = vec![0.0; gradient.len()];
        for (vector, value) in eigen.U().col_iter().zip(eigen.S().column_vector().iter()) {
            let slope: f64 =
                free.iter().zip(vector.iter()).map(|(&at, own)| gradient[at] * own).sum();
            let length =
                (-slope / value.abs().max(f64::EPSILON)).clamp(-LONGEST_STEP, LONGEST_STEP);
            free.iter().zip(vector.iter()).for_each(|(&at, own)| step[at] += length * own);
        }
        Ok(Some(step))
    }

    /// Moves every ρ to where the criterion is least for this `loss`.
    pub fn choose(&mut self, loss: &Quadratic, runtime: &Runtime) -> Result<Optimum> {
        let mut best = self.optimum(loss, runtime)?;
        'steps: for _ in 0..MOST_STEPS {
            let Some(step) = self.step(loss, &best)? else { break };
            let before = self.logs.clone();
            for halvings in 0..MOST_HALVINGS {
                for own in 0..step.len() {
                    let [low, high] = self.bounds(own);
                    self.logs[own] =
                        (before[own] + step[own] / f64::from(1 << halvings)).clamp(low, high);
                }
                let trial = self.optimum(loss, runtime)?;
                if trial.criterion < best.criterion {
                    best = trial;
                    continue 'steps;
                }
            }
            // What is left to gain is below the criterion's rounding error.
            self.logs = before;
            break;
        }
        Ok(best)
    }
}
