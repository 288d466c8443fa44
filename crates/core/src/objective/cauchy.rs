//! The weakly informative prior of Gelman, Jakulin, Pittau and Su (2008).

use std::f64::consts::PI;

use faer::{ColRef, Mat};
use oddsfit_kernels::{Column, add_scaled, dot};

use crate::dataset::coordinates::Coordinates;
use crate::error::Result;
use crate::likelihood::Likelihood;
use crate::likelihood::spreads::Spread;

/// The default scales that Gelman et al. recommend.
const SLOPE_SCALE: f64 = 2.5;
pub(crate) const INTERCEPT_SCALE: f64 = 10.0;

/// Independent Cauchy priors on the slopes, and one on the linear predictor at the columns' means.
pub(crate) struct CauchyPrior {
    slopes: Vec<(usize, f64)>,
    means: Option<Vec<f64>>,
}

/// −ln of the Cauchy density at `x`, its derivative, and its second derivative or, unless `exact`,
/// a positive bound on that.
fn cauchy(x: f64, scale: f64, exact: bool) -> [f64; 3] {
    let spread = scale * scale + x * x;
    let curvature =
        if exact { 2.0 * (scale * scale - x * x) / (spread * spread) } else { 2.0 / spread };
    [(PI * spread / scale).ln(), 2.0 * x / spread, curvature]
}

/// Each slope's column and the scale of its prior, which goes by the range of a two-valued column and
/// else by two standard deviations. `observations` is the n of the sample deviation's divisor, n − 1.
pub(crate) fn slope_scales(
    likelihood: &Likelihood,
    spreads: &[Spread],
    observations: f64,
) -> Vec<(usize, f64)> {
    let data = &likelihood.data;
    let columns: Vec<usize> =
        likelihood.columns().iter().copied().filter(|&column| column > 0).collect();
    let correction =
        if observations > 1.0 { (observations / (observations - 1.0)).sqrt() } else { 1.0 };
    let scale = |(&column, values): (&usize, Column)| {
        let mut seen: Vec<f64> = Vec::new();
        let mut note = |value: f64| {
            if seen.len() < 3 && !seen.contains(&value) {
                seen.push(value);
            }
        };
        match values {
            Column::Dense(values, _) => (0..data.rows())
                .filter(|&row| data.weight(row) > 0.0)
                .for_each(|row| note(values[row])),
            Column::Sparse(rows, values) => {
                values.into_iter().chain((rows.len() < data.rows()).then_some(0.0)).for_each(note)
            }
        }
        let unit = match seen[..] {
            [_] => 1.0,
            [one, other] => (one - other).abs(),
            _ => 2.0 * spreads[column].deviation * correction,
        };
        (column, SLOPE_SCALE / unit)
    };
    columns.iter().zip(data.design.columns(&columns)).map(scale).collect()
}

impl CauchyPrior {
    pub fn new(likelihood: &Likelihood, observations: f64) -> Result<Self> {
        let spreads = likelihood.spreads()?;
        Ok(Self {
            slopes: slope_scales(likelihood, &spreads, observations),
            means: likelihood
                .has_intercept()
                .then(|| spreads.iter().map(|spread| spread.mean).collect()),
        })
    }

    /// Adds the prior's gradient, and returns minus its log density.
    pub fn differentiate(&self, params: &[f64], gradient: &mut [f64]) -> f64 {
        let mut total = 0.0;
        for &(column, scale) in &self.slopes {
            let [value, derivative, _] = cauchy(params[column], scale, true);
            total += value;
            gradient[column] += derivative;
        }
        if let Some(means) = &self.means {
            let [value, derivative, _] = cauchy(dot(means, params), INTERCEPT_SCALE, true);
            total += value;
            add_scaled(gradient, derivative, means);
        }
        total
    }

    pub fn add_hessian(
        &self,
        params: &[f64],
        coordinates: &Coordinates,
        matrix: &mut Mat<f64>,
        exact: bool,
    ) {
        let mut diagonal = vec![0.0; params.len()];
        self.slopes.iter().for_each(|&(column, scale)| {
            diagonal[column] = cauchy(params[column], scale, exact)[2]
        });
        coordinates.add_diagonal(matrix, &diagonal);
        if let Some(means) = &self.means {
            let reduced = coordinates.reduce(means);
            let reduced = ColRef::from_slice(&reduced);
            *matrix += reduced
                * reduced.transpose()
                * cauchy(dot(means, params), INTERCEPT_SCALE, exact)[2];
        }
    }
}
