//! The full posterior: draws until their diagnostics pass, by the cheapest sampler that passes them.

mod density;
mod draws;
mod hierarchy;
mod independence;
mod mixing;
mod nuts;
mod pareto;
mod prior;
mod whitening;

use oddsfit_kernels::{Rng, Runtime};

use self::density::Density;
pub use self::draws::{Draws, GroupDraws};
use self::independence::Independence;
use self::mixing::Diagnostics;
pub use self::mixing::{Mixing, quantile};
use self::nuts::Run;
pub use self::pareto::{LeftOut, leave_out};
pub use self::prior::{Prior, Priors};
use self::whitening::Whitening;
use crate::error::Result;
use crate::likelihood::Likelihood;
use crate::mixed::Grouping;

/// The draws of all chains at first, and at most, unless a number is asked for.
const USUAL_DRAWS: usize = 4_000;
const MOST_DRAWS: usize = 64_000;
/// The acceptance rates that NUTS is tuned to, each tried if the one before left divergences.
const ACCEPTANCES: [f64; 3] = [0.8, 0.95, 0.99];

/// What is asked of a sampler.
pub struct Sampling<'a> {
    /// The coefficients' priors.
    pub priors: &'a Priors,
    /// The groupings of any random effects.
    pub groupings: &'a [Grouping],
    /// The number of draws, if the diagnostics are not to decide it.
    pub draws: Option<usize>,
    /// Whether the data are separated, so that the posterior is far from normal.
    pub is_separated: bool,
    /// The seed of all chains.
    pub seed: u64,
    /// The quantities whose chains are judged, from the likelihood's parameters.
    pub reported: &'a (dyn Fn(&[f64]) -> Vec<f64> + Sync),
}

/// Draws, with their diagnostics.
pub struct Posterior {
    /// The draws.
    pub draws: Draws,
    /// That of each reported quantity, and then of each variance and covariance of random effects.
    pub mixing: Vec<Mixing>,
    /// Whether they are from NUTS, and not from the independence sampler.
    pub is_nuts: bool,
    /// The trajectories that diverged.
    pub divergences: usize,
    /// The evaluations of the density.
    pub passes: usize,
}

impl Posterior {
    /// The number of chains.
    pub const CHAINS: usize = 4;

    /// The worst of each diagnostic.
    pub fn worst(&self) -> Mixing {
        self.mixing.iter().copied().reduce(Mixing::worse).expect("something is estimated")
    }

    /// Samples the posterior of a model of full rank.
    pub fn sample(likelihood: &Likelihood, asked: &Sampling) -> Result<Self> {
        let (runtime, mut rng) =
            (&likelihood.runtime.stage("sampling"), Rng::with_seed(asked.seed));
        let mut density = Density::new(likelihood, asked.priors, asked.groupings);
        let (whitening, density) = (&Whitening::at_mode(&mut density, runtime)?, &density);
        let mut run = Run {
            length: asked.draws.unwrap_or(USUAL_DRAWS).div_ceil(Self::CHAINS),
            acceptance: ACCEPTANCES[0],
            is_near_normal: asked.groupings.is_empty() && !asked.is_separated,
        };
        if run.is_near_normal
            && let Some(sampler) = Independence::new(density, whitening, &mut rng, runtime)?
            && let Some((points, passes)) =
                sampler.chains(Self::CHAINS, run.length, &mut rng, runtime)?
        {
            let mut draws = Draws::new(density, 0, points.len());
            points.iter().for_each(|point| draws.push(density, point));
            let found = Self {
                mixing: judged(&draws, asked, runtime)?,
                draws,
                is_nuts: false,
                divergences: 0,
                passes,
            };
            if found.worst().passes() {
                return Ok(found);
            }
        }
        let (mut higher, mut passes) = (ACCEPTANCES[1..].iter(), 0);
        loop {
            let chain = |(index, rng): (usize, Rng)| {
                let mut draws = Draws::new(density, index * run.length, Self::CHAINS * run.length);
                nuts::chain((density, whitening), run, rng, runtime, |point| {
                    draws.push(density, point)
                })
                .map(|counts| (draws, counts))
            };
            let chains = runtime
                .unreported()
                .map(Vec::from_iter((0..Self::CHAINS).map(|index| (index, rng.fork()))), chain)?;
            let (draws, counts): (Vec<_>, Vec<_>) = chains.into_iter().collect::<Result<_>>()?;
            let draws = draws.into_iter().reduce(Draws::followed_by).expect("there are chains");
            let divergences = counts.iter().map(|own: &[usize; 2]| own[0]).sum();
            passes += counts.iter().map(|own| own[1]).sum::<usize>();
            let found = Self {
                mixing: judged(&draws, asked, runtime)?,
                draws,
                is_nuts: true,
                divergences,
                passes,
            };
            let (worst, longest) = (found.worst(), MOST_DRAWS / Self::CHAINS);
            if run.is_near_normal && (divergences > 0 || !worst.passes()) {
                run.is_near_normal = false;
            } else if divergences > 0
                && let Some(&acceptance) = higher.next()
            {
                run.acceptance = acceptance;
            } else if worst.passes() || asked.draws.is_some() || run.length == longest {
                return Ok(found);
            } else {
                let shortfall = Mixing::LEAST_SIZE / worst.ess_bulk.min(worst.ess_tail);
                run.length =
                    longest.min(run.length * (1.5 * shortfall).ceil().clamp(2.0, 16.0) as usize);
            }
        }
    }

    /// The loss of the rows at some `params`, with the groups' effects at their posterior means.
    pub fn loss_at(&self, likelihood: &Likelihood, asked: &Sampling, params: &[f64]) -> f64 {
        let density = Density::new(likelihood, asked.priors, asked.groupings);
        let mut effects = density.effects(&vec![0.0; density.dimension], params);
        effects
            .iter_mut()
            .zip(&self.draws.groupings)
            .for_each(|(own, draws)| own.values = draws.means());
        density.loss(params, &mut effects)
    }
}

fn judged(draws: &Draws, asked: &Sampling, runtime: &Runtime) -> Result<Vec<Mixing>> {
    let mut rows = Vec::from_iter(draws.parameters.iter().map(|own| (asked.reported)(own)));
    for (grouping, own) in asked.groupings.iter().zip(&draws.groupings) {
        rows.iter_mut()
            .zip(&own.covariances)
            .for_each(|(row, own)| row.extend(grouping.entries().map(|entry| own[entry])));
    }
    let diagnostics = Diagnostics::new(Posterior::CHAINS, rows.len() / Posterior::CHAINS);
    Ok(runtime.unreported().map(0..rows[0].len(), |index| {
        diagnostics.of(&Vec::from_iter(rows.iter().map(|row| row[index])))
    })?)
}

#[cfg(test)]
mod tests;
