//! The normal approximation at the mode, in whose coordinates both samplers move.

use faer::{Mat, Side};
use oddsfit_kernels::{Runtime, add_scaled};

use super::density::Density;
use crate::dataset::workspace::Workspace;
use crate::error::{Error, Result};
use crate::linalg::product;
use crate::solver::modified_newton::{
    Evaluation, Iterate, ROUGH_DECREMENT, Surface, positive_inverse,
};

/// How often the mode is sought, and how often the groups' quadratics are taken before each time.
const ROUNDS: usize = 4;
const SWEEPS: usize = 3;
/// The step of a difference of exact gradients.
const DIFFERENCE_STEP: f64 = 1e-6;

/// Global parameters as `centre` + `root` φ.
#[derive(Clone)]
pub(super) struct Whitening {
    pub centre: Vec<f64>,
    pub root: Mat<f64>,
}

/// The density in φ with every z at zero, which is Laplace's approximation of the globals' posterior.
struct Globals<'a>(&'a Density<'a>, &'a Whitening, &'a Runtime);

impl Surface for Globals<'_> {
    fn evaluate(&self, params: &[f64]) -> Result<Option<Evaluation>> {
        let Self(density, whitening, runtime) = self;
        runtime.poll(0, 0)?;
        let (mut position, mut gradient) = (params.to_vec(), vec![0.0; density.dimension]);
        position.resize(density.dimension, 0.0);
        let loss =
            whitening.differentiate(density, &position, &mut gradient, &mut Workspace::default());
        gradient.truncate(params.len());
        Ok(Some(Evaluation { loss, gradient, hessian: None }).filter(Evaluation::is_finite))
    }

    fn difference_step(&self) -> f64 {
        DIFFERENCE_STEP
    }

    fn check_bounded(&self, _: &[f64]) -> Result<()> {
        Ok(())
    }
}

impl Whitening {
    pub fn at_mode(density: &mut Density, runtime: &Runtime) -> Result<Self> {
        let (centre, steps) = density.start();
        let mut own = Self {
            centre,
            root: Mat::from_fn(
                steps.len(),
                steps.len(),
                |i, j| if i == j { steps[i] } else { 0.0 },
            ),
        };
        let (mut params, mut hessian) = (vec![0.0; steps.len()], None);
        let rounds = if density.hierarchies.is_empty() { 1 } else { ROUNDS };
        for round in 1..=rounds {
            (0..SWEEPS).try_for_each(|_| density.approximate(&own.point(&params)))?;
            let surface = Globals(density, &own, runtime);
            let mut iterate = Iterate::new(&surface, params, hessian.as_ref())?;
            match iterate.descend(&surface, None, ROUGH_DECREMENT, round == rounds) {
                // A point short of the mode costs only speed.
                Ok(_) | Err(Error::NotConverged { .. }) => {
                    (params, hessian) = (iterate.params, Some(iterate.hessian))
                }
                Err(other) => return Err(other),
            }
        }
        let inverse = positive_inverse(&hessian.expect("there was a round"))?.0;
        own.centre = own.point(&params);
        own.root = &own.root * inverse.llt(Side::Lower).map_err(|_| Error::Overflow)?.L();
        Ok(own)
    }

    /// The point at a `position`, which is φ and then any effects' z.
    pub fn point(&self, position: &[f64]) -> Vec<f64> {
        let (globals, effects) = position.split_at(self.centre.len());
        let mut point = product(&self.root, globals);
        add_scaled(&mut point, 1.0, &self.centre);
        point.extend_from_slice(effects);
        point
    }

    /// The `density` at a `position`, and its `gradient` in that.
    pub fn differentiate(
        &self,
        density: &Density,
        position: &[f64],
        gradient: &mut [f64],
        workspace: &mut Workspace,
    ) -> f64 {
        let loss = density.differentiate(&self.point(position), gradient, workspace);
        let globals = &mut gradient[..self.centre.len()];
        let whitened = self.root.transpose() * faer::ColRef::from_slice(globals);
        globals.iter_mut().zip(whitened.iter()).for_each(|(own, whitened)| *own = *whitened);
        loss
    }
}
