//! Likelihoods that are sums over independent units, but no family of linear predictors.

mod choices;
mod mixed_logit;
mod nested_logit;
mod partial_odds;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use faer::Mat;
use oddsfit_kernels::{Runtime, add_scaled};

pub use self::choices::Choices;
pub use self::mixed_logit::{MixedLogit, Simulation, Tastes, population_rule};
pub use self::nested_logit::softmax;
use crate::error::{Error, Result};
use crate::inference::sandwich::{Clustering, Robust, Sandwich, leave_out_meat, semidefinite_root};
use crate::likelihood::sandwich_passes::frequency_of;
use crate::likelihood::scores::Scores;
use crate::linalg::cholesky::Cholesky;
use crate::linalg::product;
use crate::solver::Convergence;
use crate::solver::modified_newton::{
    Evaluation, FINAL_DECREMENT, Iterate, Surface, positive_inverse,
};

/// With less curvature than this, a parameter's standard error is above 30 in whitened units, and the
/// likelihood has no maximum worth the name.
const FLAT_CURVATURE: f64 = 1e-3;
/// The step of a difference of exact gradients, in whitened units.
const DIFFERENCE_STEP: f64 = 1e-6;

/// A loss that is a sum over rows, choice sets or people.
pub(crate) trait UnitLikelihood: Sync {
    /// The number of parameters.
    fn dimension(&self) -> usize;

    /// The number of units.
    fn units(&self) -> usize;

    /// The first of a unit's rows.
    fn first_row(&self, unit: usize) -> usize;

    /// The units that are worth a task of their own.
    fn units_at_once(&self) -> usize;

    /// The Newton decrement at which its fit ends.
    fn tolerance(&self) -> f64 {
        FINAL_DECREMENT
    }

    /// The weighted loss of some `units` and its gradient, and its Hessian if that is wanted.
    fn evaluate(&self, units: &[usize], params: &[f64], with_hessian: bool) -> Evaluation;
}

/// A likelihood in the parameters φ, where its own are `start` + `root` φ.
struct Whitened<'a> {
    model: &'a dyn UnitLikelihood,
    start: &'a [f64],
    root: &'a Mat<f64>,
    runtime: &'a Runtime,
    passes: AtomicUsize,
}

/// The loss of all units.
fn total(
    model: &dyn UnitLikelihood,
    params: &[f64],
    with_hessian: bool,
    runtime: &Runtime,
) -> Result<Evaluation> {
    let (units, size) = (model.units(), model.units_at_once());
    // Each task merges its own batches, so that few Hessians are held at once.
    let share = size.max(units.div_ceil(8 * runtime.threads()));
    let task = |first: usize| {
        let own = Vec::from_iter(first..units.min(first + share));
        let mut batches = own
            .chunks(size)
            .map(|batch| runtime.poll(0, 0).map(|()| model.evaluate(batch, params, with_hessian)));
        let first = batches.next().expect("a task has units")?;
        batches.try_fold(first, |total, more| more.map(|more| total.merged(more)))
    };
    let parts = runtime.unreported().map((0..units).step_by(share), task)?;
    let parts = parts.into_iter().collect::<std::result::Result<Vec<_>, _>>()?;
    Ok(parts.into_iter().reduce(Evaluation::merged).expect("there are units"))
}

impl Whitened<'_> {
    fn own(&self, params: &[f64]) -> Vec<f64> {
        let mut own = product(self.root, params);
        add_scaled(&mut own, 1.0, self.start);
        own
    }
}

impl Surface for Whitened<'_> {
    fn evaluate(&self, params: &[f64]) -> Result<Option<Evaluation>> {
        self.passes.fetch_add(1, Relaxed);
        let found = total(self.model, &self.own(params), true, self.runtime)?;
        let transposed = self.root.transpose().to_owned();
        Ok(found.is_finite().then(|| Evaluation {
            loss: found.loss,
            gradient: product(&transposed, &found.gradient),
            hessian: found.hessian.map(|own| &transposed * own * self.root),
        }))
    }

    fn difference_step(&self) -> f64 {
        DIFFERENCE_STEP
    }

    fn check_bounded(&self, _: &[f64]) -> Result<()> {
        Ok(())
    }
}

/// Parameters about a standard error from a maximum, or as near as the descent from `start` gets.
fn approach(
    model: &dyn UnitLikelihood,
    start: &[f64],
    root: &Mat<f64>,
    runtime: &Runtime,
) -> Result<Vec<f64>> {
    let surface = Whitened { model, start, root, runtime, passes: 0.into() };
    let mut iterate = Iterate::new(&surface, vec![0.0; start.len()], None)?;
    match iterate.descend(&surface, None, start.len() as f64, false) {
        Ok(step) => add_scaled(
            &mut iterate.params,
            f64::from(step.iter().all(|own| own.abs() < 0.5)),
            &step,
        ),
        Err(Error::NotConverged { .. }) => (),
        Err(other) => return Err(other),
    }
    Ok(surface.own(&iterate.params))
}

/// A matrix R for which Rᵀ `information` R is the identity times a total `weight`.
fn whitening(information: &Mat<f64>, weight: f64, runtime: &Runtime) -> Result<Mat<f64>> {
    let factor = Cholesky::on(runtime, || information / weight)?.ok_or(Error::Overflow)?;
    Ok(factor.inverse_root(runtime)?)
}

/// The maximum of a likelihood that is a sum over units.
pub struct UnitFit {
    model: Box<dyn UnitLikelihood>,
    params: Vec<f64>,
    hessian: Mat<f64>,
    inverse: Mat<f64>,
    /// The parameters that are reported, as linear functions of its own.
    outward: Mat<f64>,
    runtime: Runtime,
    /// The negative log-likelihood.
    pub loss: f64,
    /// How the solver ended.
    pub convergence: Convergence,
}

impl UnitFit {
    /// Descends from `start`. A step of `root` times a unit vector should move each unit's
    /// likelihood by about as much as a step of 1 in a log odds.
    fn new(
        model: Box<dyn UnitLikelihood>,
        start: &[f64],
        root: &Mat<f64>,
        outward: Mat<f64>,
        runtime: &Runtime,
    ) -> Result<Self> {
        let surface = Whitened { model: &*model, start, root, runtime, passes: 0.into() };
        let mut iterate = Iterate::new(&surface, vec![0.0; start.len()], None)?;
        let step = match iterate.descend(&surface, None, model.tolerance(), true) {
            Err(Error::NotConverged { .. }) => return Err(Error::NoMaximum),
            found => found?,
        };
        add_scaled(&mut iterate.params, 1.0, &step);
        let params = surface.own(&iterate.params);
        let last = total(&*model, &params, true, runtime)?;
        let hessian = last.hessian.expect("it was asked for");
        let (inverse, least, _) = positive_inverse(&(root.transpose() * &hessian * root))?;
        if least < FLAT_CURVATURE {
            return Err(Error::NoMaximum);
        }
        let convergence = Convergence {
            solver: "newton".into(),
            passes: surface.passes.into_inner() + 1,
            iterations: iterate.steps + 1,
            gap: 0.5 * iterate.decrement / last.loss,
            converged: true,
        };
        let (inverse, runtime) = (root * inverse * root.transpose(), runtime.clone());
        Ok(Self { model, params, hessian, inverse, outward, runtime, loss: last.loss, convergence })
    }

    /// The estimates.
    pub fn parameters(&self) -> Vec<f64> {
        product(&self.outward, &self.params)
    }

    /// The number of parameters that are estimated.
    pub fn free_parameters(&self) -> usize {
        self.params.len()
    }

    fn reported(&self, covariance: &Mat<f64>) -> Mat<f64> {
        &self.outward * covariance * self.outward.transpose()
    }

    /// The inverse of the observed information.
    pub fn covariance(&self) -> Mat<f64> {
        self.reported(&self.inverse)
    }

    /// A sandwich whose items are rows, of which each unit's first speaks for it.
    pub fn sandwich(&self, kind: Sandwich, frequency_weights: Option<&[f64]>) -> Result<Robust> {
        let rows = || (0..self.model.units()).map(|unit| self.model.first_row(unit));
        let of_units = |codes: &[u32]| Vec::from_iter(rows().map(|row| codes[row]));
        let alone = |factor: &dyn Fn(usize) -> f64| Clustering {
            codes: (0..self.model.units() as u32).collect(),
            factors: rows().map(factor).collect(),
            is_subtracted: false,
        };
        let clusterings = match kind {
            Sandwich::LeaveClusterOut(codes) => {
                let (meat, lone) =
                    leave_out_meat(self, &of_units(codes), &self.hessian, 0, &self.runtime)?;
                return Ok(Robust {
                    covariance: self.reported(&(&self.inverse * meat * &self.inverse)),
                    unreplicated: lone.map(|own| [self.reported(&own), self.covariance()]),
                });
            }
            Sandwich::Clustered(clusterings, row_factors) => {
                let each = clusterings
                    .iter()
                    .map(|own| Clustering { codes: of_units(&own.codes), ..own.clone() });
                each.chain(row_factors.map(|factors| alone(&|row| factors[row]))).collect()
            }
            Sandwich::Plain => vec![alone(&|row| frequency_of(frequency_weights, row).recip())],
            Sandwich::LeaveOneOut => unreachable!("the options of these models rule it out"),
        };
        let empty = Mat::zeros(self.size(), self.size());
        let meat = clusterings
            .iter()
            .try_fold(empty, |sum, own| own.meat(self, &self.runtime).map(|more| sum + more))?;
        let root = semidefinite_root(&whitening(&self.hessian, 1.0, &self.runtime)?, meat)?;
        Ok(Robust { covariance: self.reported(&(&root * root.transpose())), unreplicated: None })
    }
}

impl Scores for UnitFit {
    fn size(&self) -> usize {
        self.model.dimension()
    }

    fn gradient(&self, units: &[usize]) -> Vec<f64> {
        let batches = units.chunks(self.model.units_at_once());
        let each = batches.map(|batch| self.model.evaluate(batch, &self.params, false));
        each.reduce(Evaluation::merged).expect("a group has units").gradient
    }

    fn information(&self, units: &[usize]) -> Result<Mat<f64>> {
        let batches = units.chunks(self.model.units_at_once());
        let each = batches.map(|batch| self.model.evaluate(batch, &self.params, true));
        each.reduce(Evaluation::merged).and_then(|own| own.hessian).ok_or(Error::Overflow)
    }
}
