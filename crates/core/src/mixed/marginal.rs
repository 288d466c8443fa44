//! The marginal likelihood of all chunks, by one method of integration.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use oddsfit_kernels::Runtime;

use super::layout::Chunk;
use super::modes::{EXACT, Memory, Modes, ROUGH};
use super::rows::Rows;
use super::rules::Fineness;
use super::{laplace, nested, quadrature};
use crate::error::{Error, Result};
use crate::smooth::reml::Ridges;
use crate::solver::modified_newton::{Evaluation, Surface, moved};

/// The steps of finite differences in whitened parameters: of a gradient that is exact, and of a
/// gradient or a loss that has an error of its own.
const SHORT_STEP: f64 = 2e-5;
const LONG_STEP: f64 = 1e-4;
/// Random effects that spread the linear predictors by more than this are taken to grow without
/// bound. Nine groups in ten would then have probabilities within 2% of 0 or 1.
const GREATEST_SPREAD: f64 = 40.0;

/// How the effects are integrated out.
pub(super) enum Rule {
    Laplace,
    /// One grouping.
    Trapezoids(Fineness),
    Hermite(Vec<(f64, f64)>),
    /// Nested intercepts.
    Nested(Fineness),
}

pub(super) struct Marginal {
    pub data: Rows,
    pub rule: Rule,
    pub runtime: Runtime,
    /// The penalties of any smooths, which are part of the loss.
    pub ridges: Option<Ridges>,
    /// Only every so many chunks are used, and stand for all.
    pub stride: usize,
    memories: Vec<Mutex<Memory>>,
    pub passes: AtomicUsize,
}

impl Marginal {
    pub fn new(data: Rows, rule: Rule, runtime: Runtime) -> Self {
        let memories = data.layout.chunks.iter().map(|_| Mutex::default()).collect();
        Self { data, rule, runtime, ridges: None, stride: 1, memories, passes: 0.into() }
    }

    /// What `work` makes of each chunk at its modes, unless some chunk's loss is not finite.
    pub fn at_modes<T: Send>(
        &self,
        params: &[f64],
        tolerance: f64,
        work: impl Fn(&Chunk, Modes, &Runtime) -> Result<T> + Sync,
    ) -> Result<Option<Vec<T>>> {
        if params[self.data.gaps()].iter().any(|&gap| gap <= 0.0) {
            return Ok(None);
        }
        self.passes.fetch_add(usize::from(self.stride == 1), Relaxed);
        let chunks = &self.data.layout.chunks;
        // Crossed groups are mostly one chunk, whose factorization can then use every thread.
        let is_one = chunks
            .iter()
            .any(|chunk| 2 * chunk.rows.len() > self.data.weights.len() && chunk.dense > 0);
        let (outer, inner) = if is_one {
            (self.runtime.serial(), self.runtime.clone())
        } else {
            (self.runtime.clone(), self.runtime.serial())
        };
        let inner = inner.unreported();
        let found = outer.map(
            chunks.iter().zip(&self.memories).step_by(self.stride),
            |(chunk, memory)| {
                let mut memory = memory.lock().unwrap_or_else(PoisonError::into_inner);
                let modes = memory.modes(&self.data, chunk, params, tolerance, &inner)?;
                modes.map(|modes| work(chunk, modes, &inner)).transpose()
            },
        )?;
        found.into_iter().collect()
    }

    fn total(&self, params: &[f64]) -> Result<Option<Evaluation>> {
        let data = &self.data;
        let tolerance =
            if matches!(self.rule, Rule::Laplace | Rule::Hermite(_)) { EXACT } else { ROUGH };
        let parts = self.at_modes(params, tolerance, |chunk, modes, runtime| match &self.rule {
            Rule::Laplace => laplace::integrate(data, chunk, modes, runtime),
            Rule::Trapezoids(fineness) => {
                quadrature::by_trapezoids(data, chunk, &modes, params, *fineness, runtime)
            }
            Rule::Hermite(rule) => {
                quadrature::by_hermite(data, chunk, &modes, params, rule, runtime)
            }
            Rule::Nested(fineness) => {
                nested::integrate(data, chunk, &modes, params, *fineness, runtime)
            }
        })?;
        let total = parts.into_iter().flatten().reduce(Evaluation::merged);
        let total = total.map(|Evaluation { loss, gradient, hessian }| {
            let factor = self.stride as f64;
            Evaluation {
                loss: loss * factor,
                gradient: gradient.iter().map(|own| own * factor).collect(),
                hessian: hessian.map(|own| own * factor),
            }
        });
        let penalties = self.ridges.iter().map(|own| own.evaluate(params));
        Ok(total.map(|own| penalties.fold(own, Evaluation::merged)).filter(Evaluation::is_finite))
    }
}

impl Surface for Marginal {
    fn evaluate(&self, params: &[f64]) -> Result<Option<Evaluation>> {
        let Some(mut found) = self.total(params)? else { return Ok(None) };
        // With few points, the rule's own movement with the parameters is part of the gradient.
        for index in found.gradient.len()..params.len() {
            let [ahead, behind] =
                [LONG_STEP, -LONG_STEP].map(|step| self.total(&moved(params, index, step)));
            let (Some(ahead), Some(behind)) = (ahead?, behind?) else { return Ok(None) };
            found.gradient.push((ahead.loss - behind.loss) / (2.0 * LONG_STEP));
        }
        Ok(Some(found))
    }

    fn difference_step(&self) -> f64 {
        if matches!(self.rule, Rule::Laplace) { SHORT_STEP } else { LONG_STEP }
    }

    fn check_bounded(&self, params: &[f64]) -> Result<()> {
        if self.data.spread(params) > GREATEST_SPREAD {
            Err(Error::InfiniteVariance)
        } else {
            Ok(())
        }
    }
}
