//! Chooses the working set of a wide problem, and checks the KKT conditions outside it.
//!
//! Reading all columns costs far more than solving on a few, so several λ are solved on one working
//! set and checked in one pass (as in Qian et al., 2020). A fit is accepted only once every column
//! has passed that check.

use oddsfit_kernels::QuantizedColumns;

use super::extrapolation::Extrapolation;
use super::penalty::{ElasticNetPenalty, duality_gap};
use super::proximal_newton::{RestrictedLoss, certified_gap, proximal_newton};
use super::working_set::WorkingSet;
use super::{PathPoint, Visit};
use crate::error::Result;
use crate::likelihood::Likelihood;
use crate::solver::{Convergence, Settings};

/// Columns with a lower KKT ratio are left out, as by the strong rule of Tibshirani et al. (2012).
/// This and the sizes below are rough figures that bear only on speed.
const LEAST_KKT_RATIO: f64 = 0.55;
/// The columns that may enter at once for each that is in use. They are fewer along a path whose checks are cheap.
const GROWTH: f64 = 2.0;
const PATH_GROWTH: f64 = 0.5;
/// The columns that may enter besides.
const FIRST_WORKING_SET: usize = 200;
const FIRST_SPARSE_WORKING_SET: usize = 50_000;
/// The most λ that are checked in one pass.
const LONGEST_BATCH: usize = 9;

/// The tolerance while the working set is still growing. A rough figure that bears only on speed.
const ROUGH_TOLERANCE: f64 = 1e-3;

/// A KKT ratio outside the working set may exceed 1 by this share of the allowed duality gap, which
/// leaves most of that to the columns within.
const OUTSIDE_GAP_SHARE: f64 = 0.1;

/// A column whose KKT ratio is below this is not in use, and so adds nothing to the duality gap.
const SURELY_BELOW: f64 = 0.99;

/// A point, with the gradient of each equation over all columns.
struct CheckedPoint {
    params: Vec<f64>,
    gradients: Vec<Vec<f64>>,
}

struct Screen<'a> {
    likelihood: &'a Likelihood<'a>,
    penalty: &'a ElasticNetPenalty,
    working_set: WorkingSet<'a>,
    copy: Option<QuantizedColumns<'a>>,
    growth: f64,
}

impl Screen<'_> {
    fn equations(&self) -> usize {
        self.likelihood.family.equations()
    }

    fn kkt_ratio(&self, point: &CheckedPoint, column: usize, lambda: f64) -> f64 {
        let penalty = self.penalty.of_column(column, lambda);
        point
            .gradients
            .iter()
            .map(|gradient| penalty.kkt_ratio(gradient[column]))
            .fold(0.0, f64::max)
    }

    fn outside_columns(&self) -> impl Iterator<Item = usize> {
        let mut held = vec![false; self.likelihood.data.design.width()];
        self.working_set.columns.iter().for_each(|&column| held[column] = true);
        self.likelihood.columns().iter().copied().filter(move |&column| !held[column])
    }

    /// The columns outside the working set whose gradient exceeds their lasso's weight.
    fn violating_outside(&self, point: &CheckedPoint, lambda: f64) -> impl Iterator<Item = usize> {
        let lasso = &self.penalty.lasso;
        let mut violating = Vec::new();
        for gradient in &point.gradients {
            violating.extend(
                self.likelihood
                    .columns()
                    .iter()
                    .filter(|&&column| gradient[column].abs() > lambda * lasso[column]),
            );
        }
        violating.sort_unstable();
        violating.dedup();
        violating.retain(|column| self.working_set.columns.binary_search(column).is_err());
        violating.into_iter()
    }

    /// The largest KKT ratio of a column outside the working set, if that is above 1.
    fn outside_kkt_ratio(&self, point: &CheckedPoint, lambda: f64) -> f64 {
        let violating = self.violating_outside(point, lambda);
        violating.map(|column| self.kkt_ratio(point, column, lambda)).fold(0.0, f64::max)
    }

    /// Loads the columns in use, and the others with the largest KKT ratios. Unless it is
    /// `growing`, those whose ratio has fallen are dropped.
    fn refill(&mut self, point: &CheckedPoint, lambda: f64, growing: bool) -> Result<()> {
        let equations = self.equations();
        let in_use = |&column: &usize| {
            self.penalty.lasso[column] == 0.0
                || point.params[column * equations..][..equations].iter().any(|&value| value != 0.0)
        };
        let mut wanted: Vec<usize> =
            self.likelihood.columns().iter().copied().filter(in_use).collect();
        // Loading sparse columns may take a sweep of all rows, and holding rare ones costs little.
        let room = (self.growth * wanted.len() as f64) as usize
            + if self.likelihood.data.design.is_sparse() {
                FIRST_SPARSE_WORKING_SET
            } else {
                FIRST_WORKING_SET
            };
        let others: Vec<usize> = if growing {
            self.outside_columns().collect()
        } else {
            self.likelihood.columns().to_vec()
        };
        let kkt_ratios = others
            .into_iter()
            .filter(|column| !in_use(column))
            .map(|column| (self.kkt_ratio(point, column, lambda), column));
        let mut promising: Vec<(f64, usize)> =
            kkt_ratios.filter(|entry| entry.0 > LEAST_KKT_RATIO).collect();
        if promising.len() > room {
            promising.select_nth_unstable_by(room, |a, b| b.0.total_cmp(&a.0));
        }
        wanted.extend(promising.iter().take(room).map(|entry| entry.1));
        wanted.extend(self.working_set.columns.iter().filter(|_| growing));
        wanted.sort_unstable();
        wanted.dedup();
        self.working_set.load(wanted)
    }

    fn coordinates(&self) -> impl Iterator<Item = usize> {
        self.working_set
            .columns
            .iter()
            .flat_map(|column| column * self.equations()..(column + 1) * self.equations())
    }

    /// The gradients over all columns for each vector of `row_gradients`. They are exact at least where
    /// they might break a KKT condition, at each vector's own of the `lambdas`, if it has one.
    fn gradients(&self, row_gradients: &[Vec<f64>], lambdas: &[f64]) -> Result<Vec<Vec<Vec<f64>>>> {
        let data = &self.likelihood.data;
        let vectors: Vec<&[f64]> =
            row_gradients.iter().flat_map(|all| all.chunks_exact(data.rows())).collect();
        let floors =
            Vec::from_iter((0..vectors.len()).map(|vector| lambdas.get(vector / self.equations())));
        let floor = |vector: usize, column: usize| {
            floors[vector]
                .map_or(f64::INFINITY, |lambda| SURELY_BELOW * lambda * self.penalty.lasso[column])
        };
        let products = match &self.copy {
            Some(copy) => copy.transposed_products(&vectors, floor, &self.likelihood.runtime)?,
            None => data.design.transposed_products(&vectors, &self.likelihood.runtime)?,
        };
        if !oddsfit_kernels::sum(&products[0]).is_finite() {
            return Err(self.likelihood.explain_non_finite());
        }
        let mut products = products.into_iter();
        Ok(row_gradients
            .iter()
            .map(|_| products.by_ref().take(self.equations()).collect())
            .collect())
    }

    fn duality_gap(&self, point: &CheckedPoint, lambda: f64, chi_square: f64) -> f64 {
        let equations = self.equations();
        let coefficients = |column: usize| {
            (0..equations).map(move |equation| {
                (
                    self.penalty.of_column(column, lambda),
                    point.params[column * equations + equation],
                    point.gradients[equation][column],
                )
            })
        };
        // The others are zero and meet their KKT conditions, so they add nothing.
        let columns =
            self.working_set.columns.iter().copied().chain(self.violating_outside(point, lambda));
        duality_gap(columns.flat_map(coefficients), chi_square)
    }
}

pub(super) fn path(
    likelihood: &Likelihood,
    penalty: &ElasticNetPenalty,
    lambdas: &[f64],
    start: Vec<f64>,
    settings: &Settings,
    visit: &mut Visit,
) -> Result<()> {
    // A few checks would not repay the copy, and without a lasso every gradient is needed in full.
    let suits = lambdas.len() > LONGEST_BATCH && penalty.lasso.iter().any(|&own| own > 0.0);
    let copy = suits.then(|| QuantizedColumns::of(likelihood.data.design, &likelihood.runtime));
    let copy = copy.transpose()?.flatten();
    let growth = if copy.is_some() { PATH_GROWTH } else { GROWTH };
    let mut screen =
        Screen { likelihood, penalty, working_set: WorkingSet::new(likelihood), copy, growth };
    let mut point = CheckedPoint { params: start, gradients: Vec::new() };
    screen.refill(&point, 1.0, false)?;
    let local: Vec<f64> = screen.coordinates().map(|index| point.params[index]).collect();
    screen.working_set.evaluate(&local)?;
    point.gradients =
        screen.gradients(std::slice::from_ref(&screen.working_set.gradients), &[])?.remove(0);

    let (mut left, mut batch, mut earlier_tries) = (lambdas, 1, Convergence::default());
    let mut extrapolation = Extrapolation::default();
    while let Some(&lambda) = left.first() {
        screen.refill(&point, lambda, earlier_tries.passes > 0)?;
        // While many columns still violate the KKT conditions, an exact fit without them would be wasted.
        let rough =
            screen.outside_kkt_ratio(&point, lambda) > 1.0 && settings.tolerance < ROUGH_TOLERANCE;
        let own = Settings {
            tolerance: if rough { ROUGH_TOLERANCE } else { settings.tolerance },
            ..*settings
        };
        let (mut local, mut solved, mut row_gradients): (Vec<f64>, _, _) = (
            screen.coordinates().map(|index| point.params[index]).collect(),
            Vec::new(),
            Vec::new(),
        );
        let mut local_extrapolation = extrapolation.within(&Vec::from_iter(screen.coordinates()));
        for &lambda in left.iter().take(if rough { 1 } else { batch }) {
            let penalties: Vec<_> = screen
                .coordinates()
                .map(|index| penalty.of_column(index / screen.equations(), lambda))
                .collect();
            // A second try at one λ goes on from the first.
            if earlier_tries.passes == 0 || !solved.is_empty() {
                local = local_extrapolation.guess(lambda, &penalties).unwrap_or(local);
            }
            let optimum = proximal_newton(&mut screen.working_set, &mut local, &penalties, &own)?;
            local_extrapolation.push(lambda, local.clone());
            solved.push((lambda, local.clone(), optimum, screen.working_set.chi_square));
            row_gradients.push(screen.working_set.gradients.clone());
        }
        batch = (batch + 1).min(LONGEST_BATCH);
        for ((lambda, local, mut optimum, chi_square), gradients) in solved
            .into_iter()
            .zip(screen.gradients(&row_gradients, if rough { &[] } else { left })?)
        {
            screen.coordinates().zip(local).for_each(|(index, value)| point.params[index] = value);
            point.gradients = gradients;
            optimum.convergence.passes = earlier_tries.passes + 1;
            optimum.convergence.iterations =
                optimum.convergence.iterations.max(earlier_tries.iterations);
            let optimal = !rough
                && screen.outside_kkt_ratio(&point, lambda)
                    <= 1.0 + OUTSIDE_GAP_SHARE * certified_gap(settings.tolerance);
            if !optimal && optimum.convergence.converged {
                (earlier_tries, batch) = (optimum.convergence, batch.div_ceil(2));
                break;
            }
            optimum.convergence.gap =
                screen.duality_gap(&point, lambda, chi_square) / optimum.value;
            visit(PathPoint {
                params: point.params.clone(),
                loss: optimum.loss,
                value: optimum.value,
                convergence: optimum.convergence,
            })?;
            extrapolation.push(lambda, point.params.clone());
            (left, earlier_tries) = (&left[1..], Convergence::default());
        }
    }
    Ok(())
}
