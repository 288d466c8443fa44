//! Penalized smooths, whose penalties are chosen by Laplace's approximation to REML.
//!
//! Each Newton step on the coefficients first chooses the penalties anew for the loss's quadratic
//! model. That model is told how the Hessian's determinant moves with the coefficients, so the
//! steps come to rest where the true criterion is least.

pub(crate) mod reml;
mod significance;

use std::sync::Arc;

use faer::Mat;
use oddsfit_kernels::{add_scaled, dot};

use self::reml::{Optimum, Quadratic, Ridges};
pub use self::significance::smooth_test;
use crate::dataset::information::Information;
use crate::dataset::totals::Totals;
use crate::error::{Error, Result};
use crate::estimate::Estimate;
use crate::family::InformationKind;
use crate::likelihood::Likelihood;
use crate::likelihood::rank::WELL_CONDITIONED;
use crate::linalg::{product, symmetric};
use crate::objective::penalized_likelihood::{PenalizedLikelihood, Regularizer};
use crate::objective::{Objective, Point};
use crate::preconditioner::Preconditioner;
use crate::solver::warm_start::warm_start;
use crate::solver::{Convergence, Settings, Solution};

/// The Newton decrement, over the loss, at which the fit ends. The step that is left is still taken,
/// and moves η by a few millionths.
const TOLERANCE: f64 = 1e-11;
/// Within this many squared standard errors of the optimum, the determinant's gradient is worth its passes.
const NEAR: f64 = 1.0;
/// That gradient is found again once it may have changed the criterion's own by this much.
const STALE_GRADIENT: f64 = 1e-5;
/// The step of a difference of Hessians, in standard errors.
const DIFFERENCE_STEP: f64 = 1e-4;
/// After so many steps the penalties may be going to and fro, and move only part of the way.
const UNDAMPED_STEPS: usize = 20;
/// Round figures, far above what a fit needs.
const MOST_STEPS: usize = 300;
const MOST_HALVINGS: usize = 30;

/// What is left of one smooth under its penalty.
#[derive(Clone, Debug)]
pub struct SmoothSize {
    /// Its effective degrees of freedom.
    pub edf: f64,
    /// The larger number that its test refers to, which allows for the bias of smoothing.
    pub reference_df: f64,
    /// The information in its columns, about their weighted means.
    pub information: Mat<f64>,
}

/// The chosen penalties.
#[derive(Clone)]
pub struct Smoothing {
    /// Each smooth's columns in the design. The first is its straight line, and has no penalty.
    pub(crate) columns: Vec<Vec<usize>>,
    pub(crate) ridges: Ridges,
    /// What is left of each smooth.
    pub sizes: Vec<SmoothSize>,
    /// The degrees of freedom that all penalties take away.
    pub shrinkage: f64,
    /// Whether the fit itself shows that no column is aliased, and that none separates the outcomes.
    pub is_plainly_sound: bool,
}

impl Smoothing {
    /// The design's columns that have a penalty.
    pub(crate) fn penalized(&self) -> impl Iterator<Item = usize> {
        self.columns.iter().flat_map(|own| own[1..].iter().copied())
    }

    /// Sets the degrees of freedom from an `optimum` under its ridges.
    pub(crate) fn measure(&mut self, optimum: &Optimum, kept: &[usize]) {
        let shrinkage = self.ridges.shrinkage(optimum);
        for (index, (size, columns)) in self.sizes.iter_mut().zip(&self.columns).enumerate() {
            let width = columns.iter().filter(|own| kept.contains(own)).count() as f64;
            let overlaps =
                (0..shrinkage.len()).map(|other| self.ridges.overlap(optimum, index, other));
            size.edf = (width - shrinkage[index]).max(0.0);
            size.reference_df = (width - overlaps.sum::<f64>()).max(size.edf);
        }
        self.shrinkage = shrinkage.iter().sum();
    }

    /// What smoothing adds to the `covariance` of a sandwich, in which it is the estimates' squared bias.
    pub fn squared_bias(&self, covariance: &Mat<f64>) -> Mat<f64> {
        let (columns, lambdas) = (Vec::from_iter(self.penalized()), self.ridges.lambdas());
        let root = Mat::from_fn(covariance.nrows(), columns.len(), |i, j| {
            covariance[(i, columns[j])] * lambdas[j].sqrt()
        });
        &root * root.transpose()
    }
}

/// The loss and its derivatives at some of the design's parameters.
struct Pass {
    params: Vec<f64>,
    totals: Totals<Information>,
    /// The parameters that are estimated, with the gradient and the Hessian in them.
    free: Vec<f64>,
    gradient: Vec<f64>,
    hessian: Mat<f64>,
}

impl Pass {
    fn new(likelihood: &Likelihood, params: Vec<f64>, kind: InformationKind) -> Result<Self> {
        let (totals, coordinates) =
            (likelihood.information(&params, kind)?, &likelihood.coordinates);
        Ok(Self {
            free: coordinates.reduce(&params),
            gradient: coordinates.reduce(&totals.gradient),
            hessian: symmetric(&totals.extra.matrix(&coordinates.kept)),
            params,
            totals,
        })
    }

    /// The pass so far along a `step` in the estimated parameters.
    fn along(&self, likelihood: &Likelihood, length: f64, step: &[f64]) -> Result<Self> {
        let mut params = self.params.clone();
        add_scaled(&mut params, length, &likelihood.coordinates.lift(step));
        Self::new(likelihood, params, InformationKind::Observed)
    }

    fn quadratic<'a>(&'a self, determinant_gradient: &'a [f64]) -> Quadratic<'a> {
        Quadratic {
            params: &self.free,
            gradient: &self.gradient,
            hessian: &self.hessian,
            determinant_gradient,
        }
    }

    fn value(&self, ridges: &Ridges) -> f64 {
        self.totals.loss + ridges.evaluate(&self.free).loss
    }

    /// The information in some `columns`, about their weighted means unless the rows are in strata.
    fn information_in(&self, columns: &[usize]) -> Mat<f64> {
        let entry = |i: usize, j: usize| self.totals.extra.grams[0][(i.min(j), i.max(j))];
        let mean = |own: usize| if entry(0, 0) > 0.0 { entry(0, own) / entry(0, 0) } else { 0.0 };
        Mat::from_fn(columns.len(), columns.len(), |i, j| {
            entry(columns[i], columns[j]) - mean(columns[i]) * entry(0, columns[j])
        })
    }
}

/// The gradient of ½ ln det(H + S) within the directions in which the penalties move the `optimum`,
/// and its greatest size for one standard error. Under the logit it is that of Jeffreys's prior, which
/// takes one pass. Otherwise each direction takes a difference of Hessians.
fn determinant_gradient(
    likelihood: &Likelihood,
    pass: &Pass,
    ridges: &Ridges,
    optimum: &Optimum,
) -> Result<(Vec<f64>, f64)> {
    let inverse = optimum.factor.inverse(&likelihood.runtime)?;
    let penalized =
        &pass.hessian + ridges.evaluate(&pass.free).hessian.expect("a ridge has a Hessian");
    let jeffreys = likelihood
        .family
        .is_binary_logit()
        .then(|| likelihood.jeffreys(&pass.params, &likelihood.coordinates.by_pair(&inverse)));
    let with_prior = jeffreys.transpose()?.map(|own| likelihood.coordinates.reduce(&own.gradient));
    let (mut gradient, mut greatest) = (vec![0.0; pass.free.len()], 0f64);
    // Each direction so far and its product with H + S, in which they are orthonormal.
    let mut earlier = Vec::<[Vec<f64>; 2]>::new();
    for smooth in 0..ridges.blocks.len() {
        let mut direction = ridges.direction(optimum, smooth);
        for [other, weighted] in &earlier {
            let share = dot(&direction, weighted);
            add_scaled(&mut direction, -share, other);
        }
        let mut weighted = product(&penalized, &direction);
        let length = dot(&direction, &weighted).sqrt();
        if !length.is_normal() {
            continue;
        }
        direction.iter_mut().chain(&mut weighted).for_each(|own| *own /= length);
        let slope = match &with_prior {
            Some(own) => dot(&pass.gradient, &direction) - dot(own, &direction),
            None => {
                let change =
                    pass.along(likelihood, DIFFERENCE_STEP, &direction)?.hessian - &pass.hessian;
                let trace = (0..change.ncols())
                    .map(|j| dot(change.col_as_slice(j), inverse.col_as_slice(j)));
                0.5 * trace.sum::<f64>() / DIFFERENCE_STEP
            }
        };
        add_scaled(&mut gradient, slope, &weighted);
        greatest = greatest.max(slope.abs());
        earlier.push([direction, weighted]);
    }
    Ok((gradient, greatest))
}

/// Alternates between the penalties and the coefficients until neither moves.
fn descend(
    likelihood: &Likelihood,
    mut pass: Pass,
    ridges: &mut Ridges,
) -> Result<(Pass, Optimum, Convergence)> {
    let (runtime, mut passes) = (&likelihood.runtime, 1);
    let (mut slope, mut found_at) = (vec![0.0; pass.free.len()], None::<(Vec<f64>, f64)>);
    for steps in 0..MOST_STEPS {
        let before = ridges.logs.clone();
        let mut optimum = ridges.choose(&pass.quadratic(&slope), runtime)?;
        let shrinkage = ridges.shrinkage(&optimum);
        let is_stale = found_at.as_ref().is_none_or(|(then, size)| {
            then.iter().zip(&shrinkage).any(|(a, b)| (a - b).abs() * size > STALE_GRADIENT)
        });
        if is_stale && (optimum.decrement < NEAR || steps > UNDAMPED_STEPS) {
            let size;
            (slope, size) = determinant_gradient(likelihood, &pass, ridges, &optimum)?;
            found_at = Some((shrinkage, size));
            passes += if likelihood.family.is_binary_logit() { 1 } else { ridges.blocks.len() };
            optimum = ridges.choose(&pass.quadratic(&slope), runtime)?;
        }
        let gap = optimum.decrement / pass.totals.loss;
        if gap < TOLERANCE {
            let solver = "newton".into();
            return Ok((
                pass,
                optimum,
                Convergence { solver, passes, iterations: steps, gap: 0.5 * gap, converged: true },
            ));
        }
        if steps > UNDAMPED_STEPS {
            let pace = (0.5 * UNDAMPED_STEPS as f64 / steps as f64).max(0.1);
            ridges
                .logs
                .iter_mut()
                .zip(before)
                .for_each(|(own, then)| *own = then + pace * (*own - then));
            optimum = ridges.optimum(&pass.quadratic(&slope), runtime)?;
        }
        let allowed = pass.value(ridges) * (1.0 + likelihood.noise());
        for halvings in 0..=MOST_HALVINGS {
            let trial = pass.along(likelihood, f64::from(1 << halvings).recip(), &optimum.step)?;
            passes += 1;
            if trial.value(ridges) <= allowed {
                pass = trial;
                break;
            } else if halvings == MOST_HALVINGS {
                return Err(Error::NotConverged { what: "the fit" });
            }
        }
    }
    Err(Error::NotConverged { what: "the choice of smoothness" })
}

impl Smoothing {
    /// The fit of a model of one equation in which some `smooths`, each a list of the design's
    /// columns, have a penalty on all of those but the first.
    pub fn fit<'a>(
        likelihood: &Likelihood<'a>,
        smooths: &[Vec<usize>],
        settings: &Settings,
    ) -> Result<(Estimate<'a>, Self)> {
        let (kept, coordinates) = (&likelihood.coordinates.kept, &likelihood.coordinates);
        let start = Pass::new(
            likelihood,
            warm_start(likelihood, None, settings.seed)?,
            InformationKind::Observed,
        )?;
        if !(start.totals.loss + oddsfit_kernels::sum(&start.gradient)).is_finite() {
            return Err(likelihood.explain_non_finite());
        }
        let penalized = Vec::from_iter(smooths.iter().flat_map(|own| own[1..].iter().copied()));
        let blocks = smooths
            .iter()
            .scan(0, |next, own| Some(std::mem::replace(next, *next + own.len() - 1)..*next));
        let mut ridges = Ridges::new(
            Mat::from_fn(penalized.len(), kept.len(), |i, j| f64::from(penalized[i] == kept[j])),
            blocks.collect(),
            &Vec::from_iter(penalized.iter().map(|&own| start.information_in(&[own])[(0, 0)])),
        );
        let (pass, optimum, convergence) = descend(likelihood, start, &mut ridges)?;

        let mut lambdas = vec![0.0; likelihood.data.design.width()];
        penalized.iter().zip(ridges.lambdas()).for_each(|(&column, own)| lambdas[column] = own);
        let objective = PenalizedLikelihood {
            likelihood: likelihood.clone(),
            regularizer: Regularizer::Ridge(lambdas.into()),
        };
        let hessian =
            objective.factor(&pass.totals.extra, &pass.params, false)?.ok_or(Error::Overflow)?;
        let is_regular = hessian.factor.least_eigenvalue() > WELL_CONDITIONED;
        let (preconditioner, step) =
            (Arc::new(Preconditioner::Full(hessian)), coordinates.lift(&optimum.step));
        let mut gradient = pass.totals.gradient.clone();
        add_scaled(&mut gradient, 1.0, &coordinates.lift(&ridges.evaluate(&pass.free).gradient));
        let point = Point {
            params: pass.params.clone(),
            loss: pass.totals.loss + dot(&pass.gradient, &optimum.step),
            value: pass.value(&ridges),
            gradient,
            preconditioner: Some(preconditioner.clone()),
            exact: true,
        };
        let is_plainly_sound = is_regular && objective.is_short(&point, &step)?;

        // Like the errors, degrees of freedom come from the expected information.
        let pass = match likelihood.family.has_one_information() {
            true => pass,
            false => Pass::new(likelihood, pass.params, InformationKind::Expected)?,
        };
        let size = |own: &Vec<usize>| SmoothSize {
            edf: 0.0,
            reference_df: 0.0,
            information: pass.information_in(own),
        };
        let last = ridges.optimum(&pass.quadratic(&pass.gradient), &likelihood.runtime)?;
        let sizes = smooths.iter().map(size).collect();
        let mut smoothing =
            Self { columns: smooths.into(), ridges, sizes, shrinkage: 0.0, is_plainly_sound };
        smoothing.measure(&last, likelihood.columns());
        let solution =
            Solution { point, preconditioner, step, decrement: optimum.decrement, convergence };
        Ok((Estimate::new(objective, solution), smoothing))
    }
}
