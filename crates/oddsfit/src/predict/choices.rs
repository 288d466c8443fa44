//! The probabilities within choice sets, under the plain, the nested and the mixed logit.

use faer::Mat;
use oddsfit_core::Multinomial;
use oddsfit_data::{Expr, ModelFrame};
use oddsfit_kernels::{Runtime, add_scaled, dot};
use serde::{Deserialize, Serialize};

use super::fit::Fit;
use super::random_effects::FittedGrouping;
use crate::error::Result;
use crate::prepare::strata::cell_error;

/// The sets that one task averages over tastes. A round number.
const SETS_AT_ONCE: usize = 64;

/// One coefficient that varies between people.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Taste {
    pub median: f64,
    pub is_lognormal: bool,
}

/// A mixed logit's random coefficients. Predictions average over them, whoever chooses.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FittedTastes {
    pub grouping: FittedGrouping,
    pub tastes: Vec<Taste>,
}

/// The choice sets of a frame, with all that their probabilities depend on beside the utilities.
pub(crate) struct ChoiceSets {
    /// The rows, set after set, and within a set nest after nest.
    order: Vec<usize>,
    pub sets: Vec<u32>,
    /// Each row's nest and its dissimilarity.
    nests: Vec<(u32, f64)>,
    /// For a mixed logit: how far the coefficients are from their medians at some points, and the points' weights.
    population: Option<(Mat<f64>, Vec<f64>)>,
}

impl Taste {
    /// The coefficient of a person who has this normal `effect`.
    pub fn coefficient(self, effect: f64) -> f64 {
        if self.is_lognormal { self.median * effect.exp() } else { self.median + effect }
    }
}

impl FittedTastes {
    fn population(&self) -> (Mat<f64>, Vec<f64>) {
        let size = self.tastes.len();
        let (effects, weights) =
            oddsfit_core::population_rule(&Mat::from_fn(size, size, |i, j| {
                self.grouping.covariance[i][j]
            }));
        (
            Mat::from_fn(weights.len(), size, |point, own| {
                self.tastes[own].coefficient(effects[(point, own)]) - self.tastes[own].median
            }),
            weights,
        )
    }
}

impl ChoiceSets {
    pub fn new(fit: &Fit, frame: &ModelFrame) -> Result<Self> {
        let (sets, mut order) =
            (frame.groups(fit.spec.strata_names())?.0, Vec::from_iter(0..frame.count()));
        let (mut nests, population) =
            (vec![(0, 1.0); sets.len()], fit.tastes.as_ref().map(|own| own.population()));
        let Some((column, names)) = fit.spec.nests.as_ref().zip(fit.summary.nests.as_ref()) else {
            order.sort_by_key(|&row| sets[row]);
            return Ok(Self { order, sets, nests, population });
        };
        let (labels, predictor) = (frame.labels(&Expr::Name(column.clone()))?, &fit.predictors[0]);
        let dissimilarity = |level: &String| {
            let estimated = names
                .iter()
                .position(|own| own == level)
                .map(|own| predictor.estimates[predictor.first_cut() + own]);
            estimated.or_else(|| fit.spec.dissimilarity.as_ref()?.get(level).copied())
        };
        let known = Vec::from_iter(labels.levels().iter().map(dissimilarity));
        for (own, &nest) in nests.iter_mut().zip(labels.codes()) {
            *own = (nest, known[nest as usize].unwrap_or(1.0));
        }
        order.sort_by_key(|&row| (sets[row], nests[row].0));
        let is_unknown = |&&[a, b]: &&[usize; 2]| {
            (sets[a], nests[a].0) == (sets[b], nests[b].0) && known[nests[a].0 as usize].is_none()
        };
        if let Some(&[first, row]) = order.array_windows().find(is_unknown) {
            let problem = message!(
                "as in {} of the same choice set, but that nest never held two alternatives in the fitted rows, so how alike these are is unknown; give one a nest of its own, or refit with `--dissimilarity`",
                frame.place(first)
            );
            return Err(cell_error(frame, row, column, problem));
        }
        Ok(Self { order, sets, nests, population })
    }

    fn each(&self) -> impl Iterator<Item = &[usize]> {
        self.order.chunk_by(|&a, &b| self.sets[a] == self.sets[b])
    }

    /// Adds the probabilities of one set's `rows` to those `found`.
    fn add_nested(&self, rows: &[usize], eta: &[f64], found: &mut Vec<f64>) {
        let (first, nests) =
            (found.len(), || rows.chunk_by(|&a, &b| self.nests[a].0 == self.nests[b].0));
        let value = |nest: &[usize]| {
            let (start, lambda) = (found.len(), self.nests[nest[0]].1);
            found.extend(nest.iter().map(|&row| eta[row] / lambda));
            lambda * oddsfit_core::softmax(&mut found[start..])
        };
        let mut shares = Vec::from_iter(nests().map(value));
        oddsfit_core::softmax(&mut shares);
        let by_row = nests().zip(shares).flat_map(|(nest, share)| nest.iter().map(move |_| share));
        found[first..].iter_mut().zip(by_row).for_each(|(own, share)| *own *= share);
    }

    /// Each row's probability, given the utilities `eta` and the `columns` that any tastes multiply.
    pub fn probabilities(
        &self,
        eta: &[f64],
        columns: &[Vec<f64>],
        runtime: &Runtime,
    ) -> Result<Vec<f64>> {
        let of_sets = |sets: &[&[usize]]| {
            let (mut found, mut utilities) = (Vec::new(), Vec::new());
            for rows in sets {
                let Some((changes, weights)) = &self.population else {
                    self.add_nested(rows, eta, &mut found);
                    continue;
                };
                utilities.resize(rows.len() * weights.len(), 0.0);
                for (&row, own) in rows.iter().zip(utilities.chunks_mut(weights.len())) {
                    own.fill(eta[row]);
                    columns.iter().enumerate().for_each(|(taste, z)| {
                        add_scaled(own, z[row], changes.col_as_slice(taste))
                    });
                }
                Multinomial::probabilities(&mut utilities, weights.len());
                found.extend(utilities.chunks(weights.len()).map(|own| dot(own, weights).min(1.0)));
            }
            found
        };
        let (sets, mut probabilities) = (Vec::from_iter(self.each()), vec![0.0; eta.len()]);
        let found = runtime.unreported().map(sets.chunks(SETS_AT_ONCE), of_sets)?;
        self.order
            .iter()
            .zip(found.into_iter().flatten())
            .for_each(|(&row, own)| probabilities[row] = own);
        Ok(probabilities)
    }

    /// For each row of the `frame`'s table, whether it is the likeliest in its set.
    pub fn best(&self, frame: &ModelFrame, probabilities: &[f64]) -> Vec<bool> {
        let mut is_best = vec![false; frame.table().rows()];
        for rows in self.each() {
            let top = rows.iter().map(|&row| probabilities[row]).fold(0.0, f64::max);
            rows.iter().for_each(|&row| is_best[frame.row(row)] = probabilities[row] == top);
        }
        is_best
    }
}

impl Fit {
    /// The columns of `frame` that any tastes multiply.
    pub(crate) fn taste_columns(
        &self,
        frame: &ModelFrame,
        runtime: &Runtime,
    ) -> Result<Vec<Vec<f64>>> {
        Ok(self
            .tastes
            .as_ref()
            .map(|own| own.grouping.encoding.values(frame, runtime))
            .transpose()?
            .unwrap_or_default())
    }

    /// The encodings of those columns.
    pub(crate) fn taste_encodings(&self) -> impl Iterator<Item = &oddsfit_data::Encoding> {
        self.tastes.iter().flat_map(|own| own.grouping.encoding.effects())
    }
}
