//! One chain of the No-U-Turn sampler (Hoffman and Gelman, 2014).

use std::collections::HashMap;

use nuts_rs::rand::{Rng as Source, SeedableRng, rngs::ChaCha8Rng};
use nuts_rs::{
    Chain, CpuLogpFunc, CpuMath, CpuMathError, DiagNutsSettings, HasDims, LogpError, Settings,
};
use oddsfit_kernels::{Rng, Runtime};

use super::density::Density;
use super::whitening::Whitening;
use crate::dataset::workspace::Workspace;
use crate::distributions::normal;
use crate::error::{Error, Result};

/// The draws that tune a chain. Few are needed, as it starts in whitened coordinates.
const WARM_UP: u64 = 150;
const HIERARCHICAL_WARM_UP: u64 = 400;

/// An exact orbit turns back after π. Three steps pass that, and a longer one could skip the turn.
const LONGEST_STEP: f64 = 1.2;

struct Target<'a>(&'a Density<'a>, &'a Whitening, Workspace);

#[derive(Debug, thiserror::Error)]
#[error("the density is not finite")]
struct NotFinite;

impl LogpError for NotFinite {
    fn is_recoverable(&self) -> bool {
        true
    }
}

impl HasDims for Target<'_> {
    fn dim_sizes(&self) -> HashMap<String, u64> {
        [("unconstrained_parameter".into(), self.dim() as u64)].into()
    }
}

impl CpuLogpFunc for Target<'_> {
    type LogpError = NotFinite;
    type ExpandedVector = Vec<f64>;
    type FlowParameters = ();

    fn dim(&self) -> usize {
        self.0.dimension
    }

    fn logp(
        &mut self,
        position: &[f64],
        gradient: &mut [f64],
    ) -> std::result::Result<f64, NotFinite> {
        let loss = self.1.differentiate(self.0, position, gradient, &mut self.2);
        gradient.iter_mut().for_each(|own| *own = -*own);
        (loss + oddsfit_kernels::sum(gradient)).is_finite().then_some(-loss).ok_or(NotFinite)
    }

    fn expand_vector<R: Source + ?Sized>(
        &mut self,
        _: &mut R,
        position: &[f64],
    ) -> std::result::Result<Vec<f64>, CpuMathError> {
        Ok(position.to_vec())
    }
}

/// What a chain is asked for.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub length: usize,
    /// The acceptance rate that the step is tuned to. A higher one makes for shorter steps.
    pub acceptance: f64,
    /// Whether steps follow a normal density exactly, and so can be long if the posterior is near one.
    pub is_near_normal: bool,
}

/// Shows `keep` each point after the warm-up. Returns the numbers of divergences and of gradients.
pub(super) fn chain(
    (density, whitening): (&Density, &Whitening),
    run: Run,
    mut rng: Rng,
    runtime: &Runtime,
    mut keep: impl FnMut(&[f64]),
) -> Result<[usize; 2]> {
    let num_tune = if density.hierarchies.is_empty() { WARM_UP } else { HIERARCHICAL_WARM_UP };
    let mut settings = DiagNutsSettings { num_tune, ..Default::default() };
    settings.adapt_options.step_size_settings.target_accept = run.acceptance;
    if run.is_near_normal {
        settings.trajectory_kind = nuts_rs::KineticEnergyKind::ExactNormal;
        settings.adapt_options.step_size_settings.adapt_options.dual_average.max_step_size =
            LONGEST_STEP;
    }
    let math = CpuMath::new(Target(density, whitening, Workspace::default()));
    let failed = |_| Error::NotConverged { what: "the sampler" };
    let mut sampler =
        settings.new_chain(0, math, &mut ChaCha8Rng::seed_from_u64(rng.bits())).map_err(failed)?;
    sampler
        .set_position(&Vec::from_iter((0..density.dimension).map(|_| normal(&mut rng))))
        .map_err(failed)?;
    let (total, [mut divergences, mut gradients]) = (num_tune as usize + run.length, [0, 0]);
    for index in 0..total {
        runtime.poll(index, total)?;
        let (position, progress) = sampler.draw().map_err(failed)?;
        gradients += progress.num_steps as usize;
        if index >= num_tune as usize {
            divergences += usize::from(progress.diverging);
            keep(&whitening.point(&position));
        }
    }
    Ok([divergences, gradients])
}
