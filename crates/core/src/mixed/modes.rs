//! The conditional modes of a chunk's effects, by Newton's method.

use oddsfit_kernels::{Runtime, dot, sum};

use super::elimination::{Elimination, short_dot, with_sizes};
use super::layout::Chunk;
use super::row_losses::RowLosses;
use super::rows::Rows;
use crate::error::Result;

/// The Newton decrements at which modes are found: to rounding, and well enough to centre a rule.
pub(super) const EXACT: f64 = 1e-18;
pub(super) const ROUGH: f64 = 0.05;
/// With more dense effects than this, a factorization costs many steps, and so is reused.
const COSTLY_DENSE: usize = 100;
/// A reused factorization must shrink the decrement to this share of the last.
const LEAST_PROGRESS: f64 = 0.1;
/// Round figures, far above what a convex problem needs.
const MOST_STEPS: usize = 200;
const MOST_HALVINGS: usize = 50;

/// What a chunk keeps from one evaluation to the next, to start from.
#[derive(Default)]
pub(super) struct Memory {
    effects: Vec<f64>,
    elimination: Option<Elimination>,
}

/// A chunk at its modes.
pub(super) struct Modes<'a> {
    pub effects: &'a [f64],
    /// The Hessian there.
    pub elimination: &'a Elimination,
    /// The rows' linear predictors without the effects, and what each effect adds to them.
    pub fixed: Vec<f64>,
    pub loadings: Vec<f64>,
    pub losses: RowLosses,
    /// The rows' loss plus ½|u|², and what is left of its gradient.
    pub value: f64,
    pub gradient: Vec<f64>,
}

/// Aᵀ `values`, added to `totals`. A row has `count` effects.
#[inline(always)]
pub(super) fn add_transposed(
    chunk: &Chunk,
    count: usize,
    loadings: &[f64],
    values: &[f64],
    totals: &mut [f64],
) {
    for ((places, loadings), value) in
        chunk.places.chunks_exact(count).zip(loadings.chunks_exact(count)).zip(values)
    {
        places
            .iter()
            .zip(loadings)
            .for_each(|(&place, loading)| totals[place as usize] += value * loading);
    }
}

/// A row's part of A `vector`.
#[inline(always)]
pub(super) fn along(places: &[u32], loadings: &[f64], vector: &[f64]) -> f64 {
    places
        .iter()
        .zip(loadings)
        .fold(0.0, |sum, (&place, loading)| sum + loading * vector[place as usize])
}

/// A `vector`, added to `totals`.
#[inline(always)]
fn add_product(chunk: &Chunk, count: usize, loadings: &[f64], vector: &[f64], totals: &mut [f64]) {
    for (row, total) in totals.iter_mut().enumerate() {
        *total +=
            along(&chunk.places[row * count..][..count], &loadings[row * count..][..count], vector);
    }
}

impl Memory {
    /// The modes at `params`, to within a Newton decrement of `tolerance`, unless the loss is not finite.
    pub fn modes(
        &mut self,
        data: &Rows,
        chunk: &Chunk,
        params: &[f64],
        tolerance: f64,
        runtime: &Runtime,
    ) -> Result<Option<Modes<'_>>> {
        let (size, count) = (data.layout.eliminated, data.effects);
        let (fixed, loadings) = (
            data.fixed_part(chunk.rows.clone(), params),
            data.loadings(chunk.rows.clone(), params),
        );
        let evaluate = |effects: &[f64], losses: &mut RowLosses| {
            losses.eta.clone_from(&fixed);
            with_sizes!(size, count => add_product(chunk, count, &loadings, effects, &mut losses.eta));
            losses.fill(data, chunk.rows.clone(), params);
            sum(&losses.loss) + 0.5 * dot(effects, effects)
        };
        // A failure leaves nothing behind for the next start.
        let Self { mut effects, elimination: mut kept } = std::mem::take(self);
        effects.resize(chunk.groups.len() * size + chunk.dense, 0.0);
        let mut losses = RowLosses::default();
        let (mut value, mut last) = (evaluate(&effects, &mut losses), f64::INFINITY);
        for _ in 0..MOST_STEPS {
            runtime.poll(0, 0)?;
            let mut gradient = effects.clone();
            with_sizes!(size, count => add_transposed(chunk, count, &loadings, &losses.first, &mut gradient));
            let reused =
                kept.take().filter(|_| chunk.dense > COSTLY_DENSE).and_then(|elimination| {
                    let step = elimination.solve(chunk, &gradient);
                    (tolerance..LEAST_PROGRESS * last)
                        .contains(&dot(&step, &gradient))
                        .then_some((elimination, step))
                });
            let (elimination, mut step) = match reused {
                Some(found) => found,
                None => {
                    let Some(own) =
                        Elimination::new(chunk, size, &loadings, &losses.second, runtime)?
                    else {
                        break;
                    };
                    let step = own.solve(chunk, &gradient);
                    let decrement = dot(&step, &gradient);
                    // With huge counts, rounding in the gradient may exceed the tolerance.
                    if decrement < tolerance
                        || (decrement < f64::EPSILON * value && decrement > 0.25 * last)
                    {
                        let Self { effects: stored, elimination } = self;
                        *stored = effects;
                        let elimination = elimination.insert(own);
                        return Ok(Some(Modes {
                            effects: stored,
                            elimination,
                            fixed,
                            loadings,
                            losses,
                            value,
                            gradient,
                        }));
                    }
                    (own, step)
                }
            };
            (kept, last) = (Some(elimination), short_dot(&step, &gradient));
            let mut tries = (0..MOST_HALVINGS).map(|_| {
                let trial = Vec::from_iter(effects.iter().zip(&step).map(|(own, step)| own - step));
                step.iter_mut().for_each(|own| *own *= 0.5);
                (evaluate(&trial, &mut losses), trial)
            });
            let Some(found) = tries.find(|trial| trial.0 <= value * (1.0 + 1e-13)) else { break };
            (value, effects) = found;
        }
        Ok(None)
    }
}
