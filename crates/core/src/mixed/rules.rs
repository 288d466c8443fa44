//! Quadrature rules: the fineness of a trapezoid rule, and Gauss–Hermite nodes.

use std::f64::consts::TAU;

use faer::{Mat, Side};

use crate::family::link::Link;

/// How fine a trapezoid rule is. On a smooth integrand that vanishes at both ends its error falls
/// exponentially with the step, and unlike Gauss–Hermite's it does not need a normal shape.
#[derive(Clone, Copy)]
pub(super) struct Fineness {
    /// The longest step, in posterior standard deviations.
    pub step: f64,
    /// The most that a step may move a linear predictor.
    pub eta_step: f64,
    /// The rule ends where the integrand's logarithm has fallen by this.
    pub depth: f64,
    /// The most points of one group. Beyond it the steps grow.
    pub most_points: f64,
}

impl Fineness {
    /// The rule after so many `refinements`, each of which cuts the error some fifty times.
    pub fn new(link: Link, refinements: usize) -> Self {
        let shrinkage = 0.8f64.powi(refinements as i32);
        // The nearer a link's singularities lie to the real line, the shorter its step must be.
        let reach = match link {
            Link::Logit => 1.2,
            Link::Probit => 0.9,
            Link::Cloglog => 0.6,
        };
        Self {
            step: 0.9 * shrinkage,
            eta_step: reach * shrinkage,
            depth: 12.0 + 4.0 * refinements as f64,
            most_points: 20_000.0 / shrinkage.powi(3),
        }
    }
}

/// The nodes t of the Gauss–Hermite rule for a standard normal density φ, each with the logarithm
/// of its weight over φ(t).
pub(crate) fn hermite(points: usize) -> Vec<(f64, f64)> {
    // Golub and Welsch (1969): the nodes are the eigenvalues of the recurrence's matrix.
    let jacobi =
        Mat::from_fn(points, points, |i, j| if i == j + 1 { (i as f64).sqrt() } else { 0.0 });
    let nodes = jacobi.self_adjoint_eigenvalues(Side::Lower).expect("the matrix is finite");
    let weighted = |node: f64| {
        let (mut last, mut own, mut squares) = (0.0, (-0.25 * node * node).exp(), 0.0);
        for degree in (0..points).map(|degree| degree as f64) {
            squares += own * own;
            (last, own) = (own, (node * own - degree.sqrt() * last) / (degree + 1.0).sqrt());
        }
        (node, 0.5 * TAU.ln() - f64::ln(squares))
    };
    nodes.into_iter().map(weighted).collect()
}

#[cfg(test)]
mod tests {
    use super::{TAU, hermite};

    #[test]
    fn a_hermite_rule_has_the_normal_moments() {
        for points in [3, 4, 25, 100] {
            let moment = |power: i32| -> f64 {
                let term =
                    |(t, log): (f64, f64)| t.powi(power) * (log - 0.5 * t * t).exp() / TAU.sqrt();
                hermite(points).into_iter().map(term).sum()
            };
            for (power, want) in [(0, 1.0), (1, 0.0), (2, 1.0), (4, 3.0)] {
                assert!((moment(power) - want).abs() < 1e-11, "{points} points, power {power}");
            }
        }
    }
}
