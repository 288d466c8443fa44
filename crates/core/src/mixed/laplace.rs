//! Laplace's approximation to a chunk's integral, and its exact gradient.
//!
//! It is the rows' loss at the modes u, plus ½|u|² + ½ ln det H. The determinant depends on the
//! parameters directly, and through the modes, which one solve with H accounts for.

use oddsfit_kernels::{Runtime, dot};

use super::elimination::{short_dot, with_sizes};
use super::layout::Chunk;
use super::modes::{Modes, add_transposed, along};
use super::rows::Rows;
use crate::error::Result;
use crate::solver::modified_newton::Evaluation;

pub(super) fn integrate(
    data: &Rows,
    chunk: &Chunk,
    modes: Modes,
    runtime: &Runtime,
) -> Result<Evaluation> {
    let (size, count) = (data.layout.eliminated, data.effects);
    with_sizes!(size, count => sized(data, chunk, count, modes, runtime))
}

#[inline(always)]
fn sized(
    data: &Rows,
    chunk: &Chunk,
    count: usize,
    modes: Modes,
    runtime: &Runtime,
) -> Result<Evaluation> {
    let Modes { effects, elimination, loadings, mut losses, value, gradient: residual, .. } = modes;
    let (mut gradient, mut by_entry) = (vec![0.0; data.dimension()], vec![0.0; count * count]);
    let by_entry = &mut by_entry[..count * count];
    losses.fill_third(data, chunk.rows.clone());
    let products = elimination.row_products(chunk, &loadings, &elimination.dense_inverse(runtime)?);
    let mut half_variances = vec![0.0; chunk.rows.len()];
    for (i, own) in half_variances.iter_mut().enumerate() {
        *own = 0.5 * short_dot(&products[i * count..][..count], &loadings[i * count..][..count]);
    }
    let mut slopes = Vec::from_iter(half_variances.iter().zip(&losses.third).map(|(a, b)| a * b));
    // Starting from the residual also corrects, to first order, for modes that are not exact.
    let mut by_modes = residual.clone();
    add_transposed(chunk, count, &loadings, &slopes, &mut by_modes);
    let adjoint = elimination.solve(chunk, &by_modes);
    for (i, row) in chunk.rows.clone().enumerate() {
        let (places, z) = (&chunk.places[i * count..][..count], &data.z(row)[..count]);
        let (first, second, shift) = (
            losses.first[i],
            losses.second[i],
            along(places, &loadings[i * count..][..count], &adjoint),
        );
        slopes[i] += first - second * shift;
        for unit in 0..count {
            let place = places[unit] as usize;
            let factor = slopes[i] * effects[place] + second * products[i * count + unit]
                - first * adjoint[place];
            (unit..count).for_each(|effect| by_entry[effect * count + unit] += z[effect] * factor);
        }
        if let Some(gap) = data.gap_of(row) {
            let [of_loss, of_first, of_second, _] = &losses.by_gap;
            gradient[gap] += of_loss[i] + half_variances[i] * of_second[i] - shift * of_first[i];
        }
    }
    for (own, (effect, unit)) in gradient[data.fixed..].iter_mut().zip(&data.entries) {
        *own = by_entry[effect * count + unit];
    }
    data.add_transposed(chunk.rows.clone(), &slopes, &mut gradient);
    let loss = value + elimination.half_log_determinant - dot(&adjoint, &residual);
    Ok(Evaluation { loss, gradient, hessian: None })
}
