//! Wood's (2013) test that a smooth is zero everywhere.

use faer::{ColRef, Mat, Side};

use crate::distributions::f_p_value;

/// An eigenvalue below this share of the largest is rounding error.
const LEAST_EIGENVALUE: f64 = 1e-13;

/// The upper tail of Σ wᵢχ²₁ for some `weights`, from the χ² that has its first three moments (Pearson, 1959).
fn weighted_chi_square_tail(statistic: f64, weights: &[f64]) -> f64 {
    let [first, second, third] =
        [1, 2, 3].map(|power| weights.iter().map(|own| own.powi(power)).sum::<f64>());
    let df = second.powi(3) / (third * third);
    match df + (statistic - first) * second / third {
        point if point > 0.0 && point.is_finite() => {
            statrs::function::gamma::gamma_ur(0.5 * df, 0.5 * point)
        }
        point => f64::from(point <= 0.0),
    }
}

/// The statistic and the p-value, from a smooth's `coefficients`, their `covariance` and the
/// `information` in its columns. With a design's `df`, the statistic is an F.
///
/// It is Wald's test of the curve's values, in the `rank` directions in which they vary most. The
/// others are all but fixed by the penalty, and would only cost power.
pub fn smooth_test(
    coefficients: &[f64],
    covariance: &Mat<f64>,
    information: &Mat<f64>,
    rank: f64,
    df: Option<f64>,
) -> Option<[f64; 2]> {
    let (size, weights) = (coefficients.len(), information.self_adjoint_eigen(Side::Lower).ok()?);
    let root =
        Mat::from_fn(size, size, |i, j| weights.U()[(j, i)] * weights.S()[i].max(0.0).sqrt());
    let eigen = (&root * covariance * root.transpose()).self_adjoint_eigen(Side::Lower).ok()?;
    let values = eigen.U().transpose() * (&root * ColRef::from_slice(coefficients));
    let varying =
        (0..size).rev().take_while(|&own| eigen.S()[own] > LEAST_EIGENVALUE * eigen.S()[size - 1]);
    let scores = Vec::from_iter(varying.map(|own| values[own] / eigen.S()[own].sqrt()));
    let rank = rank.max(1.0).min(scores.len() as f64);
    let (whole, part) = (rank as usize, rank.fract());
    let (last, next) = (*scores.get(whole.checked_sub(1)?)?, *scores.get(whole).unwrap_or(&0.0));
    let statistic = scores[..whole].iter().map(|own| own * own).sum::<f64>() + part * next * next;
    // The cross term gives the statistic the variance of a χ². Its sign is arbitrary, so both are tried.
    let cross = (2.0 * part * (1.0 - part)).sqrt() * last * next;
    let both =
        |tail: &dyn Fn(f64) -> f64| 0.5 * (tail(statistic + cross) + tail(statistic - cross));
    if let Some(df) = df {
        let (denominator, scale) = (df - rank + 1.0, (df - rank + 1.0) / (df * rank));
        let tail = |own: f64| f_p_value(own * scale, rank, denominator);
        return (denominator > 0.0).then(|| [statistic * scale, both(&tail)]);
    }
    let greater = 0.5 * (1.0 + part + (1.0 - part * part).sqrt());
    let weights = [vec![1.0; whole - 1], vec![greater, 1.0 + part - greater]].concat();
    Some([statistic, both(&|own| weighted_chi_square_tail(own, &weights))])
}
