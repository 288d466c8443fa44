//! One grouping's random effects, as functions of numbers whose posterior is near a standard normal.
//!
//! A group's effects are u = Λw, where w is standard normal under the prior. Sampling w fails if
//! groups are large, and sampling u fails if they are small. So w = μ + τz, where μ and τ are the
//! mean and deviation that w would have if the group's likelihood were quadratic. Any μ and τ give
//! the same posterior, so the approximation bears only on speed.

use std::ops::Range;

use faer::Mat;
use oddsfit_kernels::{add_scaled, dot, log1p_in_place, sum};

use super::prior::student;
use crate::linalg::product;
use crate::mixed::Grouping;

/// The half-t prior of a standard deviation.
const DEVIATION_DF: f64 = 3.0;
const DEVIATION_SCALE: f64 = 2.5;

/// Whatever has a value for each effect lists all groups' first effects, then their second, and so on.
pub(super) struct Hierarchy<'a> {
    pub grouping: &'a Grouping,
    /// Its log deviations and then its partial correlations, among all parameters.
    pub scales: Range<usize>,
    /// Its z.
    pub effects: Range<usize>,
    /// For each correlation: its row and column, and the power of 1 − ρ² that makes the prior uniform.
    pairs: Vec<(usize, usize, f64)>,
    /// The quadratic: each effect's information, and its score where it and the coefficients are zero.
    pub information: Vec<f64>,
    pub scores: Vec<f64>,
    /// How the scores fall as the coefficients rise, if that is allowed for.
    pub coupling: Option<Mat<f64>>,
}

/// The effects at one point.
pub(super) struct Effects {
    factor: Mat<f64>,
    means: Vec<f64>,
    spreads: Vec<f64>,
    standard: Vec<f64>,
    pub values: Vec<f64>,
    /// The loss's derivatives in those, which the caller adds up.
    pub slopes: Vec<f64>,
}

impl Effects {
    pub fn covariance(&self) -> Mat<f64> {
        &self.factor * self.factor.transpose()
    }
}

impl<'a> Hierarchy<'a> {
    /// Its scales begin at `first`, and its effects are placed later.
    pub fn new(grouping: &'a Grouping, first: usize) -> Self {
        let (mut pairs, mut start) = (Vec::new(), 0);
        for &size in &grouping.blocks {
            // Lewandowski, Kurowicka and Joe (2009), with the Jacobian of tanh.
            let of_row = |row: usize| {
                (0..row)
                    .map(move |column| (start + row, start + column, 0.5 * (size - column) as f64))
            };
            pairs.extend((1..size).flat_map(of_row));
            start += size;
        }
        let zeros = vec![0.0; start * grouping.levels];
        let scales = first..first + start + pairs.len();
        Self {
            grouping,
            scales,
            effects: 0..0,
            pairs,
            information: zeros.clone(),
            scores: zeros,
            coupling: None,
        }
    }

    /// Where all groups have this `effect`.
    pub fn of_effect(&self, effect: usize) -> Range<usize> {
        effect * self.grouping.levels..(effect + 1) * self.grouping.levels
    }

    /// The effects at a `point`, which has these `coefficients` and cut points.
    pub fn at(&self, point: &[f64], coefficients: &[f64]) -> Effects {
        let (size, z) = (self.grouping.columns.len(), &point[self.effects.clone()]);
        let (logs, partials) = point[self.scales.clone()].split_at(size);
        let mut factor = Mat::from_fn(size, size, |i, j| if i == j { logs[i].exp() } else { 0.0 });
        for (&(row, column, _), partial) in self.pairs.iter().zip(partials) {
            factor[(row, column)] = factor[(row, row)] * partial.tanh();
            factor[(row, row)] /= partial.cosh();
        }
        let (mut means, mut spreads) = (self.scores.clone(), self.information.clone());
        self.coupling
            .iter()
            .for_each(|own| add_scaled(&mut means, -1.0, &product(own, coefficients)));
        for (effect, deviation) in logs.iter().map(|log| log.exp()).enumerate() {
            let own = self.of_effect(effect);
            for (mean, spread) in means[own.clone()].iter_mut().zip(&mut spreads[own]) {
                let variance = (1.0 + deviation * deviation * *spread).recip();
                (*mean, *spread) = (*mean * deviation * variance, variance.sqrt());
            }
        }
        let standard = Vec::from_iter(
            means.iter().zip(&spreads).zip(z).map(|((mean, spread), z)| mean + spread * z),
        );
        let mut values = vec![0.0; z.len()];
        for (row, column) in self.grouping.entries() {
            add_scaled(
                &mut values[self.of_effect(row)],
                factor[(row, column)],
                &standard[self.of_effect(column)],
            );
        }
        Effects { factor, means, spreads, standard, values, slopes: vec![0.0; z.len()] }
    }

    /// Carries the `found` slopes back to the `gradient` in the point and to that in the coefficients,
    /// with those of the priors, and returns what the priors and the Jacobian add to the loss.
    pub fn differentiate(
        &self,
        point: &[f64],
        found: &Effects,
        gradient: &mut [f64],
        by_coefficients: &mut [f64],
    ) -> f64 {
        let Effects { factor, means, spreads, standard, slopes, .. } = found;
        let (size, z) = (factor.nrows(), &point[self.effects.clone()]);
        let (logs, partials) = point[self.scales.clone()].split_at(size);
        let (mut by_standard, mut by_factor) = (standard.clone(), Mat::zeros(size, size));
        for (row, column) in self.grouping.entries() {
            let (slopes, own) = (&slopes[self.of_effect(row)], self.of_effect(column));
            add_scaled(&mut by_standard[own.clone()], factor[(row, column)], slopes);
            by_factor[(row, column)] = dot(slopes, &standard[own]);
        }
        // The derivative in a factor on the entries of a row from some column on.
        let along = |row: usize, first: usize| {
            (first..=row).map(|own| by_factor[(row, own)] * factor[(row, own)]).sum::<f64>()
        };
        let (mut loss, mut by_scores, mut ratios) =
            (0.5 * dot(standard, standard), vec![0.0; z.len()], vec![0.0; z.len()]);
        for (effect, log) in logs.iter().enumerate() {
            let (deviation, mut by_log) = (log.exp(), along(effect, 0));
            for own in self.of_effect(effect) {
                let (spread, slope) = (spreads[own], by_standard[own]);
                let shrinkage = 1.0 - spread * spread;
                by_log += slope
                    * (means[own] * (1.0 - 2.0 * shrinkage) - z[own] * spread * shrinkage)
                    + shrinkage;
                gradient[self.effects.start + own] = slope * spread;
                by_scores[own] = slope * spread * spread * deviation;
                ratios[own] = deviation * deviation * self.information[own];
            }
            let (prior, slope) = student(deviation / DEVIATION_SCALE, DEVIATION_DF);
            loss += prior - log;
            gradient[self.scales.start + effect] =
                by_log + slope * deviation / DEVIATION_SCALE - 1.0;
        }
        for (index, (&(row, column, power), partial)) in self.pairs.iter().zip(partials).enumerate()
        {
            let left = (column..=row).map(|own| factor[(row, own)].powi(2)).sum::<f64>().sqrt();
            loss += 2.0 * power * partial.cosh().ln();
            gradient[self.scales.start + size + index] = by_factor[(row, column)] * left
                / partial.cosh().powi(2)
                + partial.tanh() * (2.0 * power - along(row, column + 1));
        }
        if let Some(coupling) = &self.coupling {
            by_coefficients
                .iter_mut()
                .enumerate()
                .for_each(|(index, own)| *own -= dot(coupling.col_as_slice(index), &by_scores));
        }
        log1p_in_place(&mut ratios);
        loss + 0.5 * sum(&ratios)
    }
}
