//! The loss on a working set of columns that are held one by one, as coordinate descent needs them.

use oddsfit_kernels::{add_scaled, sum};

use super::coordinate_descent::{
    EXPLICIT_LIMIT, Hessian, QuadraticModel, affordable_parts, explicit_hessian,
};
use super::implicit_hessian::{Coordinate, ImplicitHessian};
use super::proximal_newton::{RestrictedLoss, StepRequest};
use super::stored_column::StoredColumn;
use crate::dataset::workspace::Workspace;
use crate::error::Result;
use crate::family::{Coupling, InformationKind};
use crate::likelihood::Likelihood;

/// The share of its decrease that a step may leave to the next one. This and the figures below are
/// rough, and bear only on speed.
const INNER_SHARE: f64 = 0.02;
/// The same far from the optimum, where the quadratic model is itself that far off.
const FAR_INNER_SHARE: f64 = 0.2;

/// The least work that is spread over threads, in nanoseconds, and the tasks that each thread then
/// gets.
const PARALLEL_NS: f64 = 5e4;
const TASKS_PER_THREAD: usize = 8;

/// The rows that are differentiated at once, so that their buffers stay in cache.
const BLOCK_ROWS: usize = 512;

/// A floor on a centred sum of squares, relative to the uncentred one: the rounding of that
/// subtraction.
const LEAST_VARIANCE: f64 = 1e-14;

/// Some columns of a model. Its coordinates are each column's coefficients, side by side.
pub(super) struct WorkingSet<'a> {
    likelihood: &'a Likelihood<'a>,
    /// The design's number for each column. The intercept, if there is one, is first.
    pub columns: Vec<usize>,
    stored: Vec<StoredColumn>,
    /// The rows' gradients and working weights at the last point, one equation after another.
    pub gradients: Vec<f64>,
    working_weights: Vec<f64>,
    /// Each class's probability, where the equations are coupled.
    probabilities: Vec<f64>,
    pub chi_square: f64,
    workspace: Workspace,
}

impl<'a> WorkingSet<'a> {
    pub fn new(likelihood: &'a Likelihood<'a>) -> Self {
        let zeros = || vec![0.0; likelihood.data.rows() * likelihood.family.equations()];
        let coupled = likelihood.family.coupling() != Some(Coupling::Independent);
        let probabilities = if coupled { zeros() } else { Vec::new() };
        Self {
            likelihood,
            columns: Vec::new(),
            stored: Vec::new(),
            gradients: zeros(),
            working_weights: zeros(),
            probabilities,
            chi_square: 0.0,
            workspace: Workspace::default(),
        }
    }

    /// Holds exactly the `wanted` columns, which are in rising order.
    pub fn load(&mut self, wanted: Vec<usize>) -> Result<()> {
        let mut old: Vec<_> = self
            .columns
            .drain(..)
            .zip(self.stored.drain(..))
            .filter(|entry| wanted.binary_search(&entry.0).is_ok())
            .collect();
        let missing: Vec<usize> = wanted
            .iter()
            .copied()
            .filter(|column| old.binary_search_by_key(column, |entry| entry.0).is_err())
            .collect();
        let (design, runtime) = (self.likelihood.data.design, &self.likelihood.runtime);
        let loaded = design.columns_on(&missing, runtime)?;
        old.extend(missing.iter().copied().zip(loaded.into_iter().map(StoredColumn::new)));
        old.sort_by_key(|entry| entry.0);
        (self.columns, self.stored) = old.into_iter().unzip();
        Ok(())
    }

    /// Every row's η without its offset, one equation after another.
    fn linear_predictors(&self, params: &[f64]) -> Result<Vec<f64>> {
        let (rows, equations) = (self.likelihood.data.rows(), self.likelihood.family.equations());
        let used = Vec::from_iter((0..params.len()).filter(|&i| params[i] != 0.0));
        let cost: f64 = used.iter().map(|i| self.stored[i / equations].cost()).sum();
        let parts = affordable_parts(cost, rows * equations, &self.likelihood.runtime);
        let sums = self.likelihood.runtime.unreported().map(0..parts, |part| {
            let mut eta = vec![0.0; rows * equations];
            for &i in used.iter().skip(part).step_by(parts) {
                self.stored[i / equations]
                    .add_to(params[i], &mut eta[i % equations * rows..][..rows]);
            }
            eta
        })?;
        let add = |mut eta: Vec<f64>, more: Vec<f64>| {
            add_scaled(&mut eta, 1.0, &more);
            eta
        };
        Ok(sums.into_iter().reduce(add).unwrap_or_default())
    }

    /// `task` of each item, on several threads if reading the whole working set takes long enough.
    fn map_items<I: Sync, T: Send>(
        &self,
        items: &[I],
        task: impl Fn(&I) -> T + Sync,
    ) -> Result<Vec<T>> {
        let runtime = &self.likelihood.runtime;
        if self.stored.iter().map(StoredColumn::cost).sum::<f64>() * (items.len() as f64)
            < PARALLEL_NS * self.stored.len() as f64
        {
            return Ok(items.iter().map(task).collect());
        }
        let parts = runtime.unreported().map(
            items.chunks(items.len().div_ceil(TASKS_PER_THREAD * runtime.threads())),
            |items| items.iter().map(&task).collect::<Vec<T>>(),
        )?;
        Ok(parts.into_iter().flatten().collect())
    }
}

impl RestrictedLoss for WorkingSet<'_> {
    fn evaluate(&mut self, params: &[f64]) -> Result<f64> {
        let eta = self.linear_predictors(params)?;
        let (likelihood, workspace) = (self.likelihood, &mut self.workspace);
        let (rows, mut loss) = (likelihood.data.rows(), 0.0);
        self.chi_square = 0.0;
        for first in (0..rows).step_by(BLOCK_ROWS) {
            let count = BLOCK_ROWS.min(rows - first);
            workspace.eta.clear();
            eta.chunks_exact(rows)
                .for_each(|all| workspace.eta.extend_from_slice(&all[first..][..count]));
            loss += likelihood.differentiate_eta(
                &likelihood.data.rows_in(first..first + count),
                &[],
                InformationKind::Observed,
                workspace,
            );
            self.chi_square += workspace.chi_square();
            for (all, own) in [
                (&mut self.gradients, &workspace.gradients),
                (&mut self.working_weights, &workspace.working_weights),
                (&mut self.probabilities, &workspace.kept),
            ] {
                all.chunks_exact_mut(rows)
                    .zip(own.chunks_exact(count))
                    .for_each(|(all, own)| all[first..][..count].copy_from_slice(own));
            }
        }
        Ok(loss)
    }

    fn gradient(&mut self) -> Result<(Vec<f64>, f64)> {
        let (rows, equations) = (self.likelihood.data.rows(), self.likelihood.family.equations());
        let coordinates = Vec::from_iter(0..self.stored.len() * equations);
        let gradient = self.map_items(&coordinates, |i| {
            self.stored[i / equations].dot(&self.gradients[i % equations * rows..][..rows])
        })?;
        if !sum(&gradient).is_finite() {
            return Err(self.likelihood.explain_non_finite());
        }
        Ok((gradient, self.chi_square))
    }

    fn propose(&mut self, request: &StepRequest) -> Result<(Vec<f64>, f64)> {
        let (data, equations) = (&self.likelihood.data, self.likelihood.family.equations());
        let coupled = !self.probabilities.is_empty();
        // With one equation, the intercept is solved for exactly by centring every column under the
        // working weights.
        let centred = equations == 1 && !coupled && self.likelihood.has_intercept();
        let working = &request.working[usize::from(centred)..];
        let weighted: Vec<f64> = self
            .probabilities
            .iter()
            .enumerate()
            .map(|(index, p)| p * data.weight(index % data.rows()))
            .collect();
        let total = sum(&self.working_weights).max(f64::MIN_POSITIVE);
        let has_intercepts = self.likelihood.has_intercept();
        let copies = Vec::from_iter(
            self.stored.iter().map(|stored| stored.centred(data.rows()).filter(|_| has_intercepts)),
        );
        let centre = |i: usize| copies[i / equations].as_ref().map_or(0.0, |copy| copy.1);
        let coordinates = self.map_items(working, |&i| {
            let column =
                copies[i / equations].as_ref().map_or(&self.stored[i / equations], |copy| &copy.0);
            let first = i % equations * data.rows();
            let working_weights = &self.working_weights[first..][..data.rows()];
            let [sum, square] = column.moments(working_weights);
            let mean = if centred { sum / total } else { 0.0 };
            Coordinate {
                column,
                first,
                mean,
                curvature: (square - total * mean * mean).max(LEAST_VARIANCE * square),
            }
        })?;
        let weights = if coupled { &weighted } else { &self.working_weights };
        let model = ImplicitHessian {
            coordinates,
            rows: data.rows(),
            weights,
            probabilities: &self.probabilities,
            total,
        };

        let intercept_gradient = if centred { request.gradient[0] } else { 0.0 };
        let gradients: Vec<f64> = working
            .iter()
            .zip(&model.coordinates)
            .map(|(&i, own)| {
                request.gradient[i]
                    - centre(i) * request.gradient[i % equations]
                    - own.mean * intercept_gradient
            })
            .collect();
        let (origin, penalties): (Vec<f64>, Vec<_>) =
            working.iter().map(|&i| (request.params[i], request.penalties[i])).unzip();
        // Coordinate descent looks finished in a flat valley, where step after step then gains little.
        let is_slow = working.len() <= request.iterations.pow(2).min(EXPLICIT_LIMIT);
        let explicit = is_slow
            .then(|| explicit_hessian(&model, working.len(), &self.likelihood.runtime))
            .transpose()?;
        let hessian = explicit.as_ref().map_or(&model as &dyn Hessian, |matrix| matrix);
        let (found, decrease) = QuadraticModel {
            hessian,
            origin: &origin,
            gradient: &gradients,
            penalties: &penalties,
        }
        .solve(
            request.last_decrease.sqrt().clamp(INNER_SHARE, FAR_INNER_SHARE),
            request.floor,
            &self.likelihood.runtime,
        )?;
        let mut target = request.params.to_vec();
        working.iter().zip(&found).for_each(|(&i, &value)| target[i] = value);
        for &i in working.iter().filter(|&&i| centre(i) != 0.0) {
            target[i % equations] -= centre(i) * (target[i] - request.params[i]);
        }
        if centred {
            target[0] -= intercept_gradient / total
                + (0..found.len())
                    .map(|i| model.coordinates[i].mean * (found[i] - origin[i]))
                    .sum::<f64>();
        }
        Ok((target, decrease + 0.5 * intercept_gradient * intercept_gradient / total))
    }
}
