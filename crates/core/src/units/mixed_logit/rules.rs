//! Points and weights for an integral over a person's tastes, in units in which their posterior is
//! near a standard normal.

use faer::Mat;

use crate::distributions::normal_quantile;
use crate::mixed::rules::hermite;

/// People share so many scrambles, each person with other signs, unless that would take more values than this.
const SCRAMBLES: usize = 32;
const MOST_VALUES: usize = 1 << 21;
/// A normal draw g is stretched to g (1 + 0.03 g²). A logit's tails are heavier than those of its
/// approximation at the mode, and weights would otherwise have no variance.
const STRETCH: f64 = 0.03;

/// Points, one in each row, and the logs of weights w for which Σ w f(t) ≈ ∫ f(t) dt / (2π)^(d/2).
pub(super) struct Points(pub Mat<f64>, pub Vec<f64>);

/// One set of points for everyone, or several.
pub(super) struct Rule(Vec<Points>);

impl Rule {
    /// The product of Gauss–Hermite rules with so many `points` in each of the `dimensions`.
    pub fn quadrature(dimensions: usize, points: usize) -> Self {
        let (line, count) = (hermite(points), points.pow(dimensions as u32));
        let node = |index: usize, axis: usize| line[index / points.pow(axis as u32) % points];
        let log = |index: usize| {
            (0..dimensions).map(|axis| node(index, axis).1 - 0.5 * std::f64::consts::TAU.ln()).sum()
        };
        Self(vec![Points(
            Mat::from_fn(count, dimensions, |index, axis| node(index, axis).0),
            (0..count).map(log).collect(),
        )])
    }

    /// So many `draws` of Owen-scrambled Sobol points, in antithetic pairs.
    pub fn sobol(dimensions: usize, draws: usize, seed: u32) -> Self {
        let pairs = draws.div_ceil(2);
        let scramble = |index: usize| {
            let seed = seed.wrapping_mul(SCRAMBLES as u32).wrapping_add(index as u32);
            // The points are multiples of 2⁻²³, of which 0 has no quantile.
            let uniform = |pair: usize, axis: usize| {
                f64::from(sobol_burley::sample(pair as u32, axis as u32, seed)) + 0.5f64.powi(24)
            };
            let normals =
                Mat::from_fn(pairs, dimensions, |pair, axis| normal_quantile(uniform(pair, axis)));
            let point = |index: usize, axis: usize| {
                let own = normals[(index / 2, axis)];
                own * (1.0 + STRETCH * own * own) * if index.is_multiple_of(2) { 1.0 } else { -1.0 }
            };
            let log = |index: usize| {
                let squares = || normals.row(index / 2).iter().map(|own| own * own);
                0.5 * squares().sum::<f64>()
                    + (squares().map(|own| 1.0 + 3.0 * STRETCH * own).product::<f64>()
                        / (2 * pairs) as f64)
                        .ln()
            };
            Points(Mat::from_fn(2 * pairs, dimensions, point), (0..2 * pairs).map(log).collect())
        };
        Self((0..(MOST_VALUES / (draws * dimensions)).clamp(4, SCRAMBLES)).map(scramble).collect())
    }

    pub fn is_simulated(&self) -> bool {
        self.0.len() > 1
    }

    pub fn size(&self) -> usize {
        self.0[0].1.len()
    }

    /// A person's points, and bits that say which of their axes to reverse.
    pub fn of(&self, person: usize) -> (&Points, u64) {
        (&self.0[person % self.0.len()], oddsfit_kernels::Rng::with_seed(person as u64).bits())
    }
}

/// Points, one in each row, and weights for the average over a normal distribution that has this `covariance`.
pub fn population_rule(covariance: &Mat<f64>) -> (Mat<f64>, Vec<f64>) {
    let dimensions = covariance.nrows();
    // The widest directions come first, where Sobol's points are most even.
    let root = covariance.svd().map_or_else(
        |_| covariance * f64::NAN,
        |own| Mat::from_fn(dimensions, dimensions, |i, j| own.S()[i].sqrt() * own.U()[(j, i)]),
    );
    let rule = match dimensions {
        1 => Rule::quadrature(1, 96),
        2 => Rule::quadrature(2, 40),
        _ => Rule::sobol(dimensions, 2_048, 0),
    };
    let Points(points, logs) = rule.0.into_iter().next().expect("a rule has points");
    let weights = Vec::from_iter(
        points.row_iter().zip(logs).map(|(point, log)| (log - 0.5 * point.squared_norm_l2()).exp()),
    );
    let total = oddsfit_kernels::sum(&weights);
    (points * root, weights.into_iter().map(|own| own / total).collect())
}
