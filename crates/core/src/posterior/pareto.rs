//! Pareto-smoothed importance sampling (Vehtari, Simpson, Gelman, Yao and Gabry, 2024).

use oddsfit_kernels::{exp_in_place, log1p_in_place, sum};

/// The shape and scale of a generalized Pareto distribution for sorted `excesses`, by the method of
/// Zhang and Stephens (2009), with the shape drawn toward one half by ten observations' worth.
fn fit(excesses: &[f64]) -> (f64, f64) {
    let count = excesses.len() as f64;
    let (points, quartile) =
        (30 + count.sqrt() as usize, excesses[(count / 4.0 + 0.5) as usize - 1]);
    let shape_at = |theta: f64| {
        let mut terms = Vec::from_iter(excesses.iter().map(|own| -theta * own));
        log1p_in_place(&mut terms);
        sum(&terms) / count
    };
    let theta = |point: usize| {
        excesses[excesses.len() - 1].recip()
            + (1.0 - (points as f64 / (point as f64 + 0.5)).sqrt()) / (3.0 * quartile)
    };
    let profile = |theta: f64| {
        let shape = shape_at(theta);
        count * ((-theta / shape).ln() - shape - 1.0)
    };
    let logs = Vec::from_iter((0..points).map(theta).map(profile));
    let total = log_sum_exp(&logs);
    let mean: f64 =
        logs.iter().enumerate().map(|(point, log)| theta(point) * (log - total).exp()).sum();
    let shape = shape_at(mean);
    ((count * shape + 5.0) / (count + 10.0), -shape / mean)
}

fn log_sum_exp(logs: &[f64]) -> f64 {
    let top = logs.iter().copied().fold(f64::MIN, f64::max);
    let mut terms = Vec::from_iter(logs.iter().map(|log| log - top));
    exp_in_place(&mut terms);
    top + sum(&terms).ln()
}

/// Replaces the largest of some weights' `logs` by the quantiles of a Pareto tail, and returns its
/// shape k. Weights that hardly differ are left alone, with a k of 0.
pub(super) fn smooth_tail(logs: &mut [f64]) -> f64 {
    let draws = logs.len() as f64;
    let (length, mut order) =
        ((0.2 * draws).min(3.0 * draws.sqrt()).ceil() as usize, Vec::from_iter(0..logs.len()));
    let (_, &mut cutoff, tail) =
        order.select_nth_unstable_by(logs.len() - length - 1, |&a, &b| logs[a].total_cmp(&logs[b]));
    tail.sort_unstable_by(|&a, &b| logs[a].total_cmp(&logs[b]));
    let top = logs[tail[length - 1]];
    let floor = (logs[cutoff] - top).exp();
    let (shape, scale) =
        fit(&Vec::from_iter(tail.iter().map(|&own| (logs[own] - top).exp() - floor)));
    if !(shape + scale).is_finite() {
        return if floor > 0.5 { 0.0 } else { f64::INFINITY };
    }
    for (rank, &own) in tail.iter().enumerate() {
        let excess =
            scale * (-shape * (-(rank as f64 + 0.5) / length as f64).ln_1p()).exp_m1() / shape;
        logs[own] = top + (floor + excess).ln().min(0.0);
    }
    shape
}

/// How well one observation is predicted from the others.
#[derive(Clone, Copy)]
pub struct LeftOut {
    /// Its log predictive density without itself.
    pub held_out: f64,
    /// The same with itself.
    pub fitted: f64,
    /// The shape of the weights' tail. Above 0.7, `held_out` is not to be trusted.
    pub pareto_k: f64,
}

/// Leaves out the observation that has these log-likelihoods at the posterior's draws.
pub fn leave_out(log_likelihoods: &[f64]) -> LeftOut {
    let mut logs = Vec::from_iter(log_likelihoods.iter().map(|own| -own));
    let pareto_k = smooth_tail(&mut logs);
    let weighted = Vec::from_iter(logs.iter().zip(log_likelihoods).map(|(a, b)| a + b));
    let fitted = log_sum_exp(log_likelihoods) - (logs.len() as f64).ln();
    LeftOut { held_out: log_sum_exp(&weighted) - log_sum_exp(&logs), fitted, pareto_k }
}
