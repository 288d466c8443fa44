//! Elastic-net fits along a path of strengths, by proximal Newton steps.
//!
//! A tall problem works from the ordinary passes and their Hessian. A wide one loads a pool of
//! promising columns, solves on those, and then checks all the others.

mod newton;
mod penalty;
mod pool;
mod quadratic;
mod screening;
mod tall;
mod trail;

pub use penalty::Penalty;

use crate::approximate::Order;
use crate::error::Result;
use crate::family::Coupling;
use crate::likelihood::Likelihood;
use crate::solver::{Convergence, Settings, Solver};

/// A problem is tall if its Hessian costs at most this many passes.
const TALL_HESSIAN_COST: f64 = 12.0;
/// A tall problem whose pass takes fewer nanoseconds than this is solved to full precision.
const CHEAP_PASS: f64 = 300_000.0;

/// The optimum at one strength of a penalty.
pub struct Shrunk {
    /// The parameters.
    pub at: Vec<f64>,
    /// The negative log-likelihood.
    pub loss: f64,
    /// The loss plus the penalty.
    pub value: f64,
    /// How the solver ended.
    pub convergence: Convergence,
}

type Visit<'a> = dyn FnMut(Shrunk) -> Result<()> + 'a;

impl Likelihood<'_> {
    /// Whether this family can have a lasso or bounds, and not only a ridge.
    pub fn supports_lasso(&self) -> bool {
        self.family.coupling().is_some()
    }

    /// Hands `visit` the optimum at each of `strengths` times `penalty`. Each fit starts from the
    /// one before, so falling strengths are fastest.
    pub fn shrink(
        &self,
        penalty: &Penalty,
        strengths: &[f64],
        start: Option<Vec<f64>>,
        settings: &Settings,
        visit: &mut Visit,
    ) -> Result<()> {
        let mut finish = |mut fit: Shrunk| {
            self.centre_free_columns(penalty, &mut fit.at);
            visit(fit)
        };
        if penalty.is_smooth() && (settings.solver != Solver::Cd || !self.supports_lasso()) {
            return self.ridge_path(&penalty.ridge, strengths, start, settings, &mut finish);
        }
        let tall = self.elsewhere.is_some()
            || self
                .ladder()
                .iter()
                .any(|&(order, cost)| order == Order::Hessian && cost <= TALL_HESSIAN_COST);
        let mut start = match start {
            None if tall && strengths.len() == 1 => self.steered_start(
                Some(&Vec::from_iter(penalty.ridge.iter().map(|ridge| ridge * strengths[0]))),
                settings.seed,
            )?,
            start => start.unwrap_or_else(|| self.start()),
        };
        start.iter_mut().enumerate().for_each(|(at, value)| {
            *value = penalty.terms(at / self.family.scores(), 0.0).clamp(*value)
        });
        if !tall {
            return screening::path(self, penalty, strengths, start, settings, &mut finish);
        }
        let cheap = self.data.rows() as f64 * self.row_cost() < CHEAP_PASS;
        let settings = Settings {
            tolerance: if cheap {
                settings.tolerance.min(Settings::default().tolerance)
            } else {
                settings.tolerance
            },
            ..*settings
        };
        tall::path(self, penalty, strengths, start, &settings, &mut finish)
    }

    /// The least strength at which the lasso part of `penalty` keeps all its columns at zero.
    pub fn strength_of_empty_model(&self, penalty: &Penalty, settings: &Settings) -> Result<f64> {
        let free: Vec<usize> =
            self.columns().iter().copied().filter(|&column| penalty.lasso[column] == 0.0).collect();
        let at = match free.iter().all(|&column| column == 0) && self.data.offset.is_none() {
            true => self.start(),
            false => {
                self.with_columns(&free, None)
                    .ridge(vec![0.0; penalty.ridge.len()], None, settings)?
                    .point
                    .at
            }
        };
        let (gradient, scores) = (self.gradient(&at)?.gradient, self.family.scores());
        if !oddsfit_kernels::sum(&gradient).is_finite() {
            return Err(self.explain_non_finite());
        }
        let penalized = self.columns().iter().filter(|&&column| penalty.lasso[column] > 0.0);
        let pulls = penalized.flat_map(|&column| {
            gradient[column * scores..][..scores]
                .iter()
                .map(move |&slope| penalty.terms(column, 1.0).pull(slope))
        });
        Ok(pulls.fold(0.0, f64::max))
    }

    /// Where every class has a score, an unpenalized column is known only up to a common shift.
    /// This picks the one at which its coefficients, on the user's scale, sum to zero.
    fn centre_free_columns(&self, penalty: &Penalty, at: &mut [f64]) {
        if self.family.coupling() != Some(Coupling::Symmetric) {
            return;
        }
        let (scores, centres) = (self.family.scores(), self.data.design.centres());
        let mut intercept_mean = 0.0;
        for (column, values) in at.chunks_exact_mut(scores).enumerate().rev() {
            let mean = values.iter().sum::<f64>() / scores as f64;
            if penalty.terms(column, 1.0).is_free() {
                let shift = if column == 0 { mean - intercept_mean } else { mean };
                values.iter_mut().for_each(|value| *value -= shift);
            } else if let Some(centre) = centres.get(column - 1) {
                intercept_mean += centre * mean;
            }
        }
    }
}
