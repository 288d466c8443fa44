//! Independent priors on the slopes, and on each intercept or cut point at the columns' means.

use oddsfit_kernels::{add_scaled, dot};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::likelihood::Likelihood;
use crate::objective::cauchy::{INTERCEPT_SCALE, slope_scales};

/// Independent priors on cut points in order count as about one more row in each level, whatever its
/// columns, and so stretch every slope. With more cut points than this, their density in the logs of
/// their gaps is raised to the power that makes them count as this many. A round number.
const MOST_CUTS: f64 = 10.0;

/// The shape of the coefficients' priors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Prior {
    /// Student's t with 7 degrees of freedom.
    #[default]
    T,
    /// The normal distribution.
    Normal,
    /// Cauchy's, whose tails are so heavy that a separated term may have no posterior mean.
    Cauchy,
}

/// −ln of the density of Student's t at `x`, less a constant, and its derivative.
pub(super) fn student(x: f64, df: f64) -> (f64, f64) {
    (0.5 * (df + 1.0) * (x * x / df).ln_1p(), (df + 1.0) * x / (df + x * x))
}

/// The centre and the scale of the prior for each of a design's columns.
#[derive(Clone)]
pub struct Priors {
    /// Their shape.
    pub shape: Prior,
    /// The first is for the intercepts or the cut points.
    pub centres: Vec<f64>,
    /// In the same order.
    pub scales: Vec<f64>,
    means: Vec<f64>,
    /// Each column's standard deviation, or 1 if it has none.
    pub(super) units: Vec<f64>,
}

impl Priors {
    /// Priors about zero on the scales of Gelman et al. (2008), for so many `observations`.
    pub fn new(likelihood: &Likelihood, shape: Prior, observations: f64) -> Result<Self> {
        let spreads = likelihood.spreads()?;
        let mut scales = vec![INTERCEPT_SCALE; spreads.len()];
        for (column, scale) in slope_scales(likelihood, &spreads, observations) {
            scales[column] = scale;
        }
        let means = spreads.iter().map(|own| own.mean).collect();
        let units = spreads
            .iter()
            .map(|own| if own.deviation > 0.0 { own.deviation } else { 1.0 })
            .collect();
        Ok(Self { shape, centres: vec![0.0; scales.len()], scales, means, units })
    }

    fn at(&self, column: usize, value: f64) -> (f64, f64) {
        let x = (value - self.centres[column]) / self.scales[column];
        let (loss, slope) = match self.shape {
            Prior::T => student(x, 7.0),
            Prior::Cauchy => student(x, 1.0),
            Prior::Normal => (0.5 * x * x, x),
        };
        (loss, slope / self.scales[column])
    }

    /// Adds the prior's gradient, and returns minus its log density, less a constant.
    pub(super) fn differentiate(
        &self,
        likelihood: &Likelihood,
        params: &[f64],
        gradient: &mut [f64],
    ) -> f64 {
        let (equations, first_cut, mut total) =
            (likelihood.family.equations(), likelihood.first_cut(), 0.0);
        for equation in 0..equations {
            let place = |column: usize| column * equations + equation;
            let at_means: f64 =
                likelihood.columns().iter().map(|&own| self.means[own] * params[place(own)]).sum();
            let by_mean =
                if likelihood.has_intercept() { self.at(0, at_means) } else { (0.0, 0.0) };
            total += by_mean.0;
            for &column in likelihood.columns() {
                let (loss, slope) =
                    if column > 0 { self.at(column, params[place(column)]) } else { (0.0, 0.0) };
                total += loss;
                gradient[place(column)] += slope + by_mean.1 * self.means[column];
            }
        }
        if first_cut < params.len() {
            let (at_means, mut by_mean) = (dot(&self.means, &params[..first_cut]), 0.0);
            let power = (MOST_CUTS / (params.len() - first_cut) as f64).min(1.0);
            for cut in first_cut..params.len() {
                let (loss, slope) = self.at(0, params[cut] - at_means);
                (total, by_mean) = (total + power * loss, by_mean - power * slope);
                gradient[cut] += power * slope;
            }
            for cut in (first_cut + 1..params.len()).filter(|_| power < 1.0) {
                let gap = params[cut] - params[cut - 1];
                total += (1.0 - power) * gap.ln();
                gradient[cut] += (1.0 - power) / gap;
                gradient[cut - 1] -= (1.0 - power) / gap;
            }
            add_scaled(&mut gradient[..first_cut], by_mean, &self.means);
        }
        total
    }
}
