//! The independence sampler, for a posterior that is close to normal.
//!
//! Its proposals do not depend on one another, so many are weighed in one matrix product, and none
//! needs a gradient.

use oddsfit_kernels::{Rng, Runtime, add_scaled, dot, sum};

use super::density::Density;
use super::pareto::smooth_tail;
use super::whitening::Whitening;
use crate::dataset::workspace::Workspace;
use crate::distributions::{chi_square, normal};
use crate::error::Result;

/// The proposals in one product, and the rows of a tile, whose linear predictors then fit the cache.
const BATCH: usize = 64;
const TILE_ROWS: usize = 256;
/// The proposals that try the approximation, and move its centre.
const PILOT: usize = 256;
/// With a smaller share of effective draws than this, NUTS is about as fast.
const LEAST_SHARE: f64 = 0.1;
/// Weights whose Pareto tail is heavier have no variance (Vehtari et al., 2024).
const HEAVIEST_TAIL: f64 = 0.5;

/// Proposals in whitened coordinates, with the logs of their weights.
struct Proposals {
    positions: Vec<Vec<f64>>,
    logs: Vec<f64>,
}

pub(super) struct Independence<'a> {
    density: &'a Density<'a>,
    whitening: Whitening,
    /// The proposals for each draw.
    thinning: usize,
}

impl Proposals {
    fn weights(&self) -> Vec<f64> {
        let top = self.logs.iter().copied().fold(f64::MIN, f64::max);
        let mut weights = Vec::from_iter(self.logs.iter().map(|log| (log - top).exp()));
        let total = sum(&weights);
        weights.iter_mut().for_each(|own| *own /= total);
        weights
    }

    /// Kish's effective size, as a share.
    fn share(&self) -> f64 {
        let weights = self.weights();
        (dot(&weights, &weights) * weights.len() as f64).recip()
    }
}

impl<'a> Independence<'a> {
    /// The sampler, if a pilot shows that it would be quick.
    pub fn new(
        density: &'a Density<'a>,
        whitening: &Whitening,
        rng: &mut Rng,
        runtime: &Runtime,
    ) -> Result<Option<Self>> {
        let mut own = Self { density, whitening: whitening.clone(), thinning: 1 };
        let pilot = own.propose(PILOT, rng, runtime)?;
        // The mean lies off the mode. The slope of the log weights finds it with far less noise than their average would.
        let (mean, mut shift) = (sum(&pilot.logs) / PILOT as f64, vec![0.0; density.globals]);
        pilot
            .positions
            .iter()
            .zip(&pilot.logs)
            .for_each(|(own, log)| add_scaled(&mut shift, (log - mean) / PILOT as f64, own));
        own.whitening.centre = whitening.point(&shift);
        let share = if mean.is_finite() { own.propose(PILOT, rng, runtime)?.share() } else { 0.0 };
        own.thinning = share.recip().round() as usize;
        Ok((share > LEAST_SHARE).then_some(own))
    }

    /// Draws from a multivariate t. Its degrees of freedom grow with the dimension, or else the
    /// spread of its radius would cost many rejections.
    fn propose(&self, count: usize, rng: &mut Rng, runtime: &Runtime) -> Result<Proposals> {
        let size = self.density.globals;
        let df = 8 + 4 * size;
        let batch = |mut rng: Rng| {
            let positions = Vec::from_iter((0..BATCH).map(|_| {
                let radius = (df as f64 / chi_square(df as f64, &mut rng)).sqrt();
                Vec::from_iter((0..size).map(|_| radius * normal(&mut rng)))
            }));
            let points = Vec::from_iter(positions.iter().map(|own| self.whitening.point(own)));
            let log = |(own, loss): (&Vec<f64>, f64)| {
                0.5 * (df + size) as f64 * (dot(own, own) / df as f64).ln_1p() - loss
            };
            let logs = positions
                .iter()
                .zip(self.losses(&points))
                .map(log)
                .map(|own| if own.is_nan() { f64::NEG_INFINITY } else { own })
                .collect();
            Proposals { positions, logs }
        };
        let mut all = Proposals { positions: Vec::new(), logs: Vec::new() };
        for own in
            runtime.map(Vec::from_iter((0..count.div_ceil(BATCH)).map(|_| rng.fork())), batch)?
        {
            all.positions.extend(own.positions);
            all.logs.extend(own.logs);
        }
        Ok(all)
    }

    /// The density's values at several `points`.
    fn losses(&self, points: &[Vec<f64>]) -> Vec<f64> {
        let (Density { likelihood, priors, .. }, workspace) =
            (self.density, &mut Workspace::default());
        let (equations, first_cut, rows) =
            (likelihood.family.equations(), likelihood.first_cut(), likelihood.data.rows());
        let params = Vec::from_iter(points.iter().map(|own| self.density.parameters(own)));
        let unused = &mut vec![0.0; likelihood.dimension()];
        let prior = |(point, params): (&Vec<f64>, &Vec<f64>)| {
            priors.differentiate(likelihood, params, unused) - sum(&point[self.density.gaps()])
        };
        let mut losses = Vec::from_iter(points.iter().zip(&params).map(prior));
        let of_column = |first: usize| {
            params.iter().flat_map(move |own| &own[first..first + equations]).copied()
        };
        let (coefficients, mut eta) =
            (Vec::from_iter((0..first_cut).step_by(equations).flat_map(of_column)), Vec::new());
        let cuts = Vec::from_iter(params.iter().map(|own| &own[first_cut..]));
        for first in (0..rows).step_by(TILE_ROWS) {
            let tile = likelihood.data.rows_in(first..rows.min(first + TILE_ROWS));
            tile.block.product(&coefficients, &mut eta, &mut workspace.scratch);
            likelihood.add_losses(&tile, &eta, &cuts, workspace, &mut losses);
        }
        losses
    }

    /// So many `chains` of points, unless the weights have a heavy tail. Also the number of proposals.
    pub fn chains(
        &self,
        chains: usize,
        length: usize,
        rng: &mut Rng,
        runtime: &Runtime,
    ) -> Result<Option<(Vec<Vec<f64>>, usize)>> {
        // A chain forgets its start within a few accepted proposals.
        let warm_up = 16 * self.thinning;
        let each = warm_up + length * self.thinning;
        let Proposals { positions, logs } = self.propose(chains * each, rng, runtime)?;
        let mut points = Vec::new();
        for first in (0..chains).map(|chain| chain * each) {
            let mut current = first;
            for next in first..first + each {
                if rng.uniform().ln() < logs[next] - logs[current] {
                    current = next;
                }
                if next >= first + warm_up && (next - first) % self.thinning == 0 {
                    points.push(self.whitening.point(&positions[current]));
                }
            }
        }
        Ok((smooth_tail(&mut logs.clone()) < HEAVIEST_TAIL).then_some((points, logs.len())))
    }
}
