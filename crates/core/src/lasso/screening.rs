//! Chooses the columns of a wide problem that are worth holding, and checks the choice.
//!
//! Reading all columns costs far more than solving on a few, so several strengths are solved on
//! one pool and checked in one reading (as in Qian et al., 2020). A fit stands only once that
//! check of every column has passed.

use super::newton::{Restricted, certified_gap, minimize};
use super::penalty::duality_gap;
use super::pool::Pool;
use super::trail::Trail;
use super::{Penalty, Shrunk, Visit};
use crate::error::Result;
use crate::likelihood::Likelihood;
use crate::solver::{Convergence, Settings};

/// Columns that are pulled less than this share of the way off zero are left out, as by the strong
/// rule of Tibshirani et al. (2012).
const LEAST_PULL: f64 = 0.55;
const FIRST_POOL: usize = 200;
const FIRST_SPARSE_POOL: usize = 50_000;
const LONGEST_BATCH: usize = 9;

/// A point, with the gradient of each score over all columns.
struct Checked {
    at: Vec<f64>,
    gradients: Vec<Vec<f64>>,
}

struct Screen<'a> {
    likelihood: &'a Likelihood<'a>,
    penalty: &'a Penalty,
    pool: Pool<'a>,
}

impl Screen<'_> {
    fn scores(&self) -> usize {
        self.likelihood.family.scores()
    }

    fn pull(&self, point: &Checked, column: usize, strength: f64) -> f64 {
        let terms = self.penalty.terms(column, strength);
        point.gradients.iter().map(|gradient| terms.pull(gradient[column])).fold(0.0, f64::max)
    }

    fn outsiders(&self) -> impl Iterator<Item = usize> {
        let mut held = vec![false; self.likelihood.data.design.width()];
        self.pool.columns.iter().for_each(|&column| held[column] = true);
        self.likelihood.columns().iter().copied().filter(move |&column| !held[column])
    }

    /// The hardest pull on a column outside the pool.
    fn outside_pull(&self, point: &Checked, strength: f64) -> f64 {
        self.outsiders().map(|column| self.pull(point, column, strength)).fold(0.0, f64::max)
    }

    /// Holds the columns in use and the most promising others. Unless it is `growing`, those that
    /// have lost their promise go.
    fn refill(&mut self, point: &Checked, strength: f64, growing: bool) -> Result<()> {
        let scores = self.scores();
        let in_use = |&column: &usize| {
            self.penalty.lasso[column] == 0.0
                || point.at[column * scores..][..scores].iter().any(|&value| value != 0.0)
        };
        let mut wanted: Vec<usize> =
            self.likelihood.columns().iter().copied().filter(in_use).collect();
        // Loading sparse columns may take a sweep of all rows, and holding rare ones costs little.
        let room = 2 * wanted.len()
            + if self.likelihood.data.design.is_sparse() { FIRST_SPARSE_POOL } else { FIRST_POOL };
        let others: Vec<usize> =
            if growing { self.outsiders().collect() } else { self.likelihood.columns().to_vec() };
        let pulls = others
            .into_iter()
            .filter(|column| !in_use(column))
            .map(|column| (self.pull(point, column, strength), column));
        let mut promising: Vec<(f64, usize)> = pulls.filter(|entry| entry.0 > LEAST_PULL).collect();
        if promising.len() > room {
            promising.select_nth_unstable_by(room, |a, b| b.0.total_cmp(&a.0));
        }
        wanted.extend(promising.iter().take(room).map(|entry| entry.1));
        wanted.extend(self.pool.columns.iter().filter(|_| growing));
        wanted.sort_unstable();
        wanted.dedup();
        self.pool.load(wanted)
    }

    fn coordinates(&self) -> impl Iterator<Item = usize> {
        self.pool
            .columns
            .iter()
            .flat_map(|column| column * self.scores()..(column + 1) * self.scores())
    }

    /// The gradients over all columns at each set of `slopes`.
    fn gradients(&self, slopes: &[Vec<f64>]) -> Result<Vec<Vec<Vec<f64>>>> {
        let data = &self.likelihood.data;
        let vectors: Vec<&[f64]> =
            slopes.iter().flat_map(|slopes| slopes.chunks_exact(data.rows())).collect();
        let products = data.design.transposed_products(&vectors, &self.likelihood.runtime)?;
        if !oddsfit_kernels::sum(&products[0]).is_finite() {
            return Err(self.likelihood.explain_non_finite());
        }
        let mut products = products.into_iter();
        Ok(slopes.iter().map(|_| products.by_ref().take(self.scores()).collect()).collect())
    }

    fn duality_gap(&self, point: &Checked, strength: f64, chi_square: f64) -> f64 {
        let scores = self.scores();
        let coefficients = |&column: &usize| {
            (0..scores).map(move |score| {
                (
                    self.penalty.terms(column, strength),
                    point.at[column * scores + score],
                    point.gradients[score][column],
                )
            })
        };
        duality_gap(self.likelihood.columns().iter().flat_map(coefficients), chi_square)
    }
}

pub(super) fn path(
    likelihood: &Likelihood,
    penalty: &Penalty,
    strengths: &[f64],
    start: Vec<f64>,
    settings: &Settings,
    visit: &mut Visit,
) -> Result<()> {
    let mut screen = Screen { likelihood, penalty, pool: Pool::new(likelihood) };
    let mut point = Checked { at: start, gradients: Vec::new() };
    screen.refill(&point, 1.0, false)?;
    let local: Vec<f64> = screen.coordinates().map(|at| point.at[at]).collect();
    screen.pool.evaluate(&local)?;
    point.gradients = screen.gradients(std::slice::from_ref(&screen.pool.slopes))?.remove(0);

    let (mut left, mut batch, mut spent) = (strengths, 1, Convergence::default());
    let mut trail = Trail::default();
    while let Some(&strength) = left.first() {
        screen.refill(&point, strength, spent.passes > 0)?;
        // While many columns still want in, an exact fit without them would be wasted.
        let rough = screen.outside_pull(&point, strength) > 1.0 && settings.tolerance < 1e-3;
        let own =
            Settings { tolerance: if rough { 1e-3 } else { settings.tolerance }, ..*settings };
        let (mut local, mut solved, mut slopes): (Vec<f64>, _, _) =
            (screen.coordinates().map(|at| point.at[at]).collect(), Vec::new(), Vec::new());
        let mut ahead = trail.within(&Vec::from_iter(screen.coordinates()));
        for &strength in left.iter().take(if rough { 1 } else { batch }) {
            let terms: Vec<_> = screen
                .coordinates()
                .map(|at| penalty.terms(at / screen.scores(), strength))
                .collect();
            // A second try at one strength goes on from the first.
            if spent.passes == 0 || !solved.is_empty() {
                local = ahead.guess(strength, &terms).unwrap_or(local);
            }
            let outcome = minimize(&mut screen.pool, &mut local, &terms, &own)?;
            ahead.push(strength, local.clone());
            solved.push((strength, local.clone(), outcome, screen.pool.chi_square));
            slopes.push(screen.pool.slopes.clone());
        }
        batch = (batch + 1).min(LONGEST_BATCH);
        for ((strength, local, mut outcome, chi_square), gradients) in
            solved.into_iter().zip(screen.gradients(&slopes)?)
        {
            screen.coordinates().zip(local).for_each(|(at, value)| point.at[at] = value);
            point.gradients = gradients;
            outcome.convergence.passes = spent.passes + 1;
            outcome.convergence.iterations = outcome.convergence.iterations.max(spent.iterations);
            let optimal = !rough
                && screen.outside_pull(&point, strength)
                    <= 1.0 + 0.1 * certified_gap(settings.tolerance);
            if !optimal && outcome.convergence.converged {
                (spent, batch) = (outcome.convergence, batch.div_ceil(2));
                break;
            }
            outcome.convergence.gap =
                screen.duality_gap(&point, strength, chi_square) / outcome.value;
            visit(Shrunk {
                at: point.at.clone(),
                loss: outcome.loss,
                value: outcome.value,
                convergence: outcome.convergence,
            })?;
            trail.push(strength, point.at.clone());
            (left, spent) = (&left[1..], Convergence::default());
        }
    }
    Ok(())
}
