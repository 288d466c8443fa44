//! Cubic work on large matrices, cut into strips of columns so that threads share it and Ctrl-C is heard.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, Mat, MatMut, Par};
use oddsfit_kernels::{Interrupted, Runtime};

/// The columns that are factored at once. Up to this size, a matrix is one strip. Like the sizes
/// below, it is a rough figure for speed.
const PANEL: usize = 384;

/// The multiplications in a strip, and the limits on its columns.
const STRIP_WORK: u64 = 4_000_000_000;
const LEAST_STRIP: u64 = 8;
const MOST_STRIP: u64 = 128;

/// The columns that are transposed at once.
const TILE: usize = 32;

/// Runs `work` on each strip and the index of its first column.
pub(super) fn in_strips(
    mut matrix: MatMut<f64>,
    depth: usize,
    runtime: &Runtime,
    work: impl Fn(usize, MatMut<f64>) + Sync,
) -> Result<(), Interrupted> {
    let (size, mut strips) = (matrix.ncols(), Vec::new());
    if size <= PANEL {
        work(0, matrix);
        return Ok(());
    }
    // A strip is at most a few tenths of a second of work.
    let width =
        (STRIP_WORK / (size as u64 * depth.max(1) as u64)).clamp(LEAST_STRIP, MOST_STRIP) as usize;
    for first in (0..size).step_by(width) {
        let strip;
        (strip, matrix) = matrix.split_at_col_mut(width.min(size - first));
        strips.push((first, strip));
    }
    runtime.unreported().map(strips, |(first, strip)| work(first, strip)).map(drop)
}

/// Replaces the lower triangle of A by L, with L Lᵀ = A. Returns whether A is positive definite.
pub(super) fn factor(mut rest: MatMut<f64>, runtime: &Runtime) -> Result<bool, Interrupted> {
    while rest.ncols() > 0 {
        let width = PANEL.min(rest.ncols());
        let (mut corner, _, mut below, mut trailing) = rest.split_at_mut(width, width);
        let scratch = cholesky_in_place_scratch::<f64>(width, Par::Seq, Default::default());
        let mut memory = MemBuffer::new(scratch);
        let (stack, no_regularization) = (MemStack::new(&mut memory), Default::default());
        if cholesky_in_place(
            corner.rb_mut(),
            no_regularization,
            Par::Seq,
            stack,
            Default::default(),
        )
        .is_err()
        {
            return Ok(false);
        }
        solve_lower_triangular_in_place(corner.rb(), below.rb_mut().transpose_mut(), Par::Seq);
        let below = below.rb();
        in_strips(trailing.rb_mut(), width, runtime, |first, strip| {
            let (left, right) = (below.get(first.., ..), below.subrows(first, strip.ncols()));
            matmul(strip.get_mut(first.., ..), Accum::Add, left, right.transpose(), -1.0, Par::Seq);
        })?;
        rest = trailing;
    }
    Ok(true)
}

/// L⁻ᵀ.
pub(super) fn inverse_transpose(
    lower: &Mat<f64>,
    runtime: &Runtime,
) -> Result<Mat<f64>, Interrupted> {
    let mut inverse = Mat::zeros(lower.nrows(), lower.nrows());
    inverse.diagonal_mut().fill(1.0);
    in_strips(inverse.as_mut(), lower.nrows(), runtime, |first, strip| {
        let end = first + strip.ncols();
        let upper = lower.get(..end, ..end).transpose();
        solve_upper_triangular_in_place(upper, strip.get_mut(..end, ..), Par::Seq);
    })?;
    Ok(inverse)
}

/// W Wᵀ, for an upper triangle W.
pub(super) fn square_upper(root: &Mat<f64>, runtime: &Runtime) -> Result<Mat<f64>, Interrupted> {
    let mut product = Mat::zeros(root.nrows(), root.nrows());
    in_strips(product.as_mut(), root.ncols(), runtime, |first, strip| {
        let left = root.get(first.., first..);
        let right = left.subrows(0, strip.ncols()).transpose();
        let (whole, upper) = (BlockStructure::Rectangular, BlockStructure::TriangularUpper);
        let strip = strip.get_mut(first.., ..);
        triangular::matmul(strip, whole, Accum::Replace, left, upper, right, whole, 1.0, Par::Seq);
    })?;
    in_tiles(root.nrows(), |row, column| product[(column, row)] = product[(row, column)]);
    Ok(product)
}

/// Visits the cells below the diagonal in an order that keeps their mirror images in the cache.
fn in_tiles(size: usize, mut visit: impl FnMut(usize, usize)) {
    for first in (0..size).step_by(TILE) {
        for row in first..size {
            (first..row.min(first + TILE)).for_each(|column| visit(row, column));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_matrix_of_several_panels_times_its_inverse_is_the_identity() {
        let (size, runtime, mut rng) =
            (900, Runtime::default(), oddsfit_kernels::Rng::with_seed(1));
        let root = Mat::from_fn(size, size + 99, |_, _| rng.uniform() - 0.5);
        let matrix = &root * root.transpose();
        let mut lower = matrix.clone();
        assert!(factor(lower.as_mut(), &runtime).unwrap());
        let root = inverse_transpose(&lower, &runtime).unwrap();
        let inverse = square_upper(&root, &runtime).unwrap();
        assert!((inverse * &matrix - Mat::<f64>::identity(size, size)).norm_max() < 1e-10);

        let mut indefinite = matrix;
        indefinite[(size - 1, size - 1)] = 0.0;
        assert!(!factor(indefinite.as_mut(), &runtime).unwrap());
    }
}
