//! Tail areas and quantiles of the normal, t, χ² and F distributions.

use std::f64::consts::{FRAC_1_SQRT_2, SQRT_2};

/// The normal quantile that leaves 2.5% above it.
pub const Z_95: f64 = 1.959_963_984_540_054;

/// An eigenvalue of a correlation matrix below this is taken as zero, since a covariance keeps
/// about ten digits.
const LEAST_EIGENVALUE: f64 = 1e-10;

/// The distribution that an estimate over its standard error is referred to, and the confidence
/// level of intervals.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reference {
    /// The confidence level.
    pub level: f64,
    /// The degrees of freedom of Student's t, or `None` for the normal distribution.
    pub df: Option<f64>,
}

impl Default for Reference {
    fn default() -> Self {
        Self { level: 0.95, df: None }
    }
}

impl Reference {
    /// The two-sided p-value of `statistic`.
    pub fn p_value(self, statistic: f64) -> f64 {
        self.df.map_or_else(
            || normal_p_value(statistic),
            |df| f_p_value(statistic * statistic, 1.0, df),
        )
    }

    /// The half-width of an interval, in standard errors.
    pub fn critical(self) -> f64 {
        if self == Self::default() {
            return Z_95;
        }
        // Positive doubles are ordered as their bits are, so 64 halvings find the nearest.
        let (mut inside, mut outside) = (0, f64::MAX.to_bits());
        while outside - inside > 1 {
            let middle = inside + (outside - inside) / 2;
            let covered = self.p_value(f64::from_bits(middle)) > 1.0 - self.level;
            *(if covered { &mut inside } else { &mut outside }) = middle;
        }
        f64::from_bits(outside)
    }
}

/// P(X > `statistic`) for an F variable X with these degrees of freedom.
pub fn f_p_value(statistic: f64, numerator: f64, denominator: f64) -> f64 {
    match denominator / (denominator + numerator * statistic) {
        share @ 0.0..=1.0 => {
            statrs::function::beta::beta_reg(0.5 * denominator, 0.5 * numerator, share)
        }
        _ => f64::NAN,
    }
}

/// The probability whose log odds are `eta`.
pub fn logistic(eta: f64) -> f64 {
    let odds_against = (-eta.abs()).exp();
    (if eta >= 0.0 { 1.0 } else { odds_against }) / (1.0 + odds_against)
}

/// The log odds of `probability`.
pub fn logit(probability: f64) -> f64 {
    (probability / (1.0 - probability)).ln()
}

/// P(|Z| > |z|) for a standard normal Z.
pub fn normal_p_value(z: f64) -> f64 {
    libm::erfc(z.abs() * FRAC_1_SQRT_2)
}

/// The z with P(Z < z) = `probability`, to the accuracy of a starting value.
pub fn normal_quantile(probability: f64) -> f64 {
    -SQRT_2 * statrs::function::erf::erfc_inv(2.0 * probability)
}

/// A χ² number, by Marsaglia and Tsang's (2000) method. `df` must be at least 2.
pub(crate) fn chi_square(df: f64, rng: &mut oddsfit_kernels::Rng) -> f64 {
    let shape = 0.5 * df - 1.0 / 3.0;
    loop {
        let normal = normal(rng);
        let cube = (1.0 + normal / (9.0 * shape).sqrt()).powi(3);
        if cube > 0.0
            && rng.uniform().ln() < 0.5 * normal * normal + shape * (1.0 - cube + cube.ln())
        {
            return 2.0 * shape * cube;
        }
    }
}

/// A draw from the standard normal distribution.
pub(crate) fn normal(rng: &mut oddsfit_kernels::Rng) -> f64 {
    normal_quantile(rng.uniform().max(f64::EPSILON))
}

/// P(X > `statistic`) for a χ² variable X with `df` degrees of freedom.
pub fn chi_square_p_value(statistic: f64, df: usize) -> f64 {
    match df {
        _ if statistic.is_nan() => f64::NAN,
        _ if statistic <= 0.0 || df == 0 => 1.0,
        _ if statistic == f64::INFINITY => 0.0,
        1 => normal_p_value(statistic.sqrt()),
        _ => statrs::function::gamma::gamma_ur(df as f64 / 2.0, statistic / 2.0),
    }
}

/// The Wald statistic dᵀV⁻¹d, and its degrees of freedom. Directions in which V is not positive,
/// as when one contrast repeats others, are left out of both.
pub fn wald_statistic(differences: &[f64], covariance: &faer::Mat<f64>) -> (f64, usize) {
    let size = differences.len();
    let scales: Vec<f64> =
        (0..size)
            .map(|i| {
                if covariance[(i, i)] == 0.0 {
                    0.0
                } else {
                    covariance[(i, i)].abs().sqrt().recip()
                }
            })
            .collect();
    let scaled = faer::Mat::from_fn(size, size, |i, j| covariance[(i, j)] * scales[i] * scales[j]);
    let Ok(eigen) = scaled.self_adjoint_eigen(faer::Side::Lower) else { return (f64::NAN, 0) };
    let share = |k: usize| {
        (0..size).map(|i| eigen.U()[(i, k)] * scales[i] * differences[i]).sum::<f64>().powi(2)
            / eigen.S()[k]
    };
    let positive: Vec<usize> = (0..size).filter(|&k| eigen.S()[k] > LEAST_EIGENVALUE).collect();
    (positive.iter().map(|&k| share(k)).sum(), positive.len())
}

/// ln of the number of ways to choose `chosen` of `total`.
pub fn log_choose(total: f64, chosen: f64) -> f64 {
    libm::lgamma(total + 1.0) - libm::lgamma(chosen + 1.0) - libm::lgamma(total - chosen + 1.0)
}
