//! The Hessian of a chunk's effects, H = I + AᵀWA, factored by eliminating the largest grouping.
//!
//! H is [D B; Bᵀ C], where D has one small block for each group. What remains is the Schur
//! complement S = C − BᵀD⁻¹B, which is dense.

use std::cell::Cell;

use faer::Mat;
use oddsfit_kernels::Runtime;

use super::layout::Chunk;
use crate::error::Result;
use crate::linalg::cholesky::Cholesky;

/// Runs `$body` with the effects of a group of the first grouping, and of a row, as constants where
/// they have a usual value. Its loops over so few are then unrolled, which halves their time.
macro_rules! with_sizes {
    ($size:ident, $effects:ident => $body:expr) => {
        with_sizes!(@ $size, $effects => $body; (1, 1), (2, 2), (1, 2))
    };
    (@ $size:ident, $effects:ident => $body:expr; $($usual:tt),*) => {
        match ($size, $effects) {
            $($usual => {
                #[allow(unused_variables, reason = "a body may need only one")]
                let ($size, $effects): (usize, usize) = $usual;
                $body
            })*
            _ => $body,
        }
    };
}
pub(super) use with_sizes;

/// A dot product of a few numbers, for which a call to a vector loop would cost more than it saves.
#[inline(always)]
pub(super) fn short_dot(first: &[f64], second: &[f64]) -> f64 {
    first.iter().zip(second).fold(0.0, |sum, (a, b)| sum + a * b)
}

/// Inverts a small positive definite `matrix` by Gauss–Jordan elimination, and returns its determinant.
#[inline(always)]
fn invert(matrix: &mut [f64], size: usize) -> f64 {
    let mut determinant = 1.0;
    for pivot in 0..size {
        let value = std::mem::replace(&mut matrix[pivot * size + pivot], 1.0);
        determinant *= value;
        matrix[pivot * size..][..size].iter_mut().for_each(|own| *own /= value);
        for row in (0..size).filter(|&row| row != pivot) {
            let factor = std::mem::take(&mut matrix[row * size + pivot]);
            (0..size)
                .for_each(|own| matrix[row * size + own] -= factor * matrix[pivot * size + own]);
        }
    }
    determinant
}

pub(super) struct Elimination {
    /// The effects of a group.
    size: usize,
    /// Each group's block of D⁻¹.
    pub inverses: Vec<f64>,
    /// E = D⁻¹B: for each of the chunk's `touched`, its column.
    reduced: Vec<f64>,
    schur: Option<Cholesky>,
    /// ½ ln det H.
    pub half_log_determinant: f64,
}

impl Elimination {
    /// Factors H for the rows' `loadings` A and `weights` W, unless it is not finite.
    pub fn new(
        chunk: &Chunk,
        size: usize,
        loadings: &[f64],
        weights: &[f64],
        runtime: &Runtime,
    ) -> Result<Option<Self>> {
        let effects = loadings.len() / weights.len();
        with_sizes!(size, effects => Self::factor(chunk, [size, effects], loadings, weights, runtime))
    }

    #[inline(always)]
    fn factor(
        chunk: &Chunk,
        [size, effects]: [usize; 2],
        loadings: &[f64],
        weights: &[f64],
        runtime: &Runtime,
    ) -> Result<Option<Self>> {
        let (first_dense, others) = (chunk.groups.len() * size, effects - size);
        let mut inverses = vec![0.0; first_dense * size];
        let (mut border, mut reduced) = (Vec::new(), vec![0.0; chunk.touched.len() * size]);
        let (mut schur, mut log_determinant) = (Mat::<f64>::zeros(chunk.dense, chunk.dense), 0.0);
        schur.diagonal_mut().fill(1.0);
        for (group, block) in chunk.groups.iter().zip(inverses.chunks_exact_mut(size * size)) {
            border.clear();
            border.resize(group.touched.len() * size, 0.0);
            block.iter_mut().step_by(size + 1).for_each(|diagonal| *diagonal = 1.0);
            for row in group.rows.clone() {
                let (own, rest) = loadings[row * effects..][..effects].split_at(size);
                for (line, loading) in block.chunks_exact_mut(size).zip(own) {
                    line.iter_mut()
                        .zip(own)
                        .for_each(|(sum, other)| *sum += weights[row] * loading * other);
                }
                let (slots, touched) =
                    (&chunk.slots[row * others..][..others], &chunk.touched[group.touched.clone()]);
                for (&slot, loading) in slots.iter().zip(rest) {
                    let (weighted, column) =
                        (weights[row] * loading, touched[slot as usize] as usize);
                    border[slot as usize * size..]
                        .iter_mut()
                        .zip(own)
                        .for_each(|(sum, other)| *sum += weighted * other);
                    slots.iter().zip(rest).for_each(|(&slot, other)| {
                        schur[(touched[slot as usize] as usize, column)] += weighted * other
                    });
                }
            }
            log_determinant += invert(block, size).ln();
            let (touched, reduced) =
                (&chunk.touched[group.touched.clone()], &mut reduced[group.touched.start * size..]);
            for (slot, &column) in touched.iter().enumerate() {
                let (own, column) =
                    (&mut reduced[slot * size..][..size], schur.col_as_slice_mut(column as usize));
                for (effect, (own, line)) in
                    own.iter_mut().zip(block.chunks_exact(size)).enumerate()
                {
                    *own = short_dot(line, &border[slot * size..]);
                    for (&row, other) in
                        touched[slot..].iter().zip(border[slot * size..].chunks_exact(size))
                    {
                        column[row as usize] -= *own * other[effect];
                    }
                }
            }
        }
        let mut half_log_determinant = 0.5 * log_determinant;
        // H is at least I, so a second try with damping would mean that it is not finite.
        let (once, mut factor) = (Cell::new(Some(schur)), None);
        if chunk.dense > 0 {
            factor =
                Cholesky::on(runtime, || once.take().unwrap_or_else(|| Mat::full(1, 1, f64::NAN)))?;
            half_log_determinant +=
                factor.as_ref().map_or(f64::NAN, Cholesky::half_log_determinant);
        }
        Ok(half_log_determinant.is_finite().then_some(Self {
            size,
            inverses,
            reduced,
            schur: factor,
            half_log_determinant,
        }))
    }

    /// H⁻¹ `vector`.
    pub fn solve(&self, chunk: &Chunk, vector: &[f64]) -> Vec<f64> {
        match self.size {
            1 => self.sized_solve(chunk, 1, vector),
            size => self.sized_solve(chunk, size, vector),
        }
    }

    #[inline(always)]
    fn sized_solve(&self, chunk: &Chunk, size: usize, vector: &[f64]) -> Vec<f64> {
        let mut solution = vector.to_vec();
        let (own, dense) = solution.split_at_mut(chunk.groups.len() * size);
        let columns = |group: usize| {
            let touched = chunk.groups[group].touched.clone();
            self.reduced[touched.start * size..].chunks_exact(size).zip(&chunk.touched[touched])
        };
        if let Some(schur) = &self.schur {
            for (group, given) in own.chunks_exact(size).enumerate() {
                columns(group).for_each(|(column, &effect)| {
                    dense[effect as usize] -= short_dot(column, given)
                });
            }
            schur.solve_in_place(dense, 1);
        }
        for (group, own) in own.chunks_exact_mut(size).enumerate() {
            for (effect, own) in own.iter_mut().enumerate() {
                let through: f64 = columns(group)
                    .map(|(column, &other)| column[effect] * dense[other as usize])
                    .sum();
                *own = short_dot(
                    &self.inverses[(group * size + effect) * size..][..size],
                    &vector[group * size..],
                ) - through;
            }
        }
        solution
    }

    /// S⁻¹.
    pub fn dense_inverse(&self, runtime: &Runtime) -> Result<Mat<f64>> {
        Ok(self.schur.as_ref().map_or(Ok(Mat::new()), |schur| schur.inverse(runtime))?)
    }

    /// For each row, H⁻¹ times its part of `vectors`, at its own effects. That needs only the
    /// entries of H⁻¹ that the data touch, which follow from the [`inverse`](Self::dense_inverse).
    pub fn row_products(&self, chunk: &Chunk, vectors: &[f64], inverse: &Mat<f64>) -> Vec<f64> {
        let (size, effects) = (self.size, vectors.len() / chunk.rows.len());
        with_sizes!(size, effects => self.sized_products(chunk, [size, effects], vectors, inverse))
    }

    #[inline(always)]
    fn sized_products(
        &self,
        chunk: &Chunk,
        [size, effects]: [usize; 2],
        vectors: &[f64],
        inverse: &Mat<f64>,
    ) -> Vec<f64> {
        let (mut products, mut across, mut within) =
            (vec![0.0; vectors.len()], Vec::new(), Vec::new());
        for (group, block) in chunk.groups.iter().zip(self.inverses.chunks_exact(size * size)) {
            // The group's blocks of H⁻¹ are −E S⁻¹ across, and D⁻¹ + E S⁻¹Eᵀ within.
            let (touched, reduced) = (
                &chunk.touched[group.touched.clone()],
                &self.reduced[group.touched.start * size..],
            );
            across.clear();
            across.resize(touched.len() * size, 0.0);
            // Each pair is read once, from the lower triangle, since most reads miss the cache.
            for (slot, &column) in touched.iter().enumerate() {
                let column = inverse.col_as_slice(column as usize);
                for effect in 0..size {
                    let own = reduced[slot * size + effect];
                    let later = reduced[(slot + 1) * size..]
                        .chunks_exact(size)
                        .zip(across[(slot + 1) * size..].chunks_exact_mut(size));
                    let mut sum = own * column[touched[slot] as usize];
                    for (&row, (other, found)) in touched[slot + 1..].iter().zip(later) {
                        sum += other[effect] * column[row as usize];
                        found[effect] -= own * column[row as usize];
                    }
                    across[slot * size + effect] -= sum;
                }
            }
            block.clone_into(&mut within);
            for (across, reduced) in across.chunks_exact(size).zip(reduced.chunks_exact(size)) {
                (0..size * size)
                    .for_each(|at| within[at] -= across[at / size] * reduced[at % size]);
            }
            for row in group.rows.clone() {
                let (own, rest) = vectors[row * effects..][..effects].split_at(size);
                let (found, found_rest) = products[row * effects..][..effects].split_at_mut(size);
                found
                    .iter_mut()
                    .zip(within.chunks_exact(size))
                    .for_each(|(found, line)| *found = short_dot(line, own));
                let slots = &chunk.slots[row * rest.len()..][..rest.len()];
                for ((&slot, value), product) in slots.iter().zip(rest).zip(found_rest) {
                    let (across, column) =
                        (&across[slot as usize * size..][..size], touched[slot as usize] as usize);
                    found.iter_mut().zip(across).for_each(|(found, entry)| *found += entry * value);
                    let dense = slots.iter().zip(rest).map(|(&slot, value)| {
                        inverse[(touched[slot as usize] as usize, column)] * value
                    });
                    *product = short_dot(across, own) + dense.sum::<f64>();
                }
            }
        }
        products
    }
}
