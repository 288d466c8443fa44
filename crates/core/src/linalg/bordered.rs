//! Symmetric matrices that are tridiagonal but for their first few rows and columns.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, Par};

/// The matrix [C Bᵀ; B T], in which T is tridiagonal.
pub(crate) struct Bordered {
    /// The lower triangle of C.
    pub corner: Mat<f64>,
    pub border: Mat<f64>,
    /// Each row of T: its cell on the diagonal, and the one to the left of that.
    pub band: Vec<[f64; 2]>,
}

/// The last rows of a [`Bordered`] matrix, eliminated. Its factor is [S Eᵀ; 0 L], where L Lᵀ = T,
/// E = L⁻¹B, and S is a factor of C − EᵀE.
pub(super) struct Tail {
    /// The rows of L, as those of T.
    band: Vec<[f64; 2]>,
    eliminated: Mat<f64>,
}

impl Tail {
    /// The tail of a `matrix` and C − EᵀE, unless T is not positive definite.
    pub fn of(matrix: &Bordered) -> Option<(Self, Mat<f64>)> {
        let mut band = Vec::<[f64; 2]>::with_capacity(matrix.band.len());
        for &[own, beside] in &matrix.band {
            let beside = band.last().map_or(0.0, |above| beside / above[0]);
            let pivot =
                Some(own - beside * beside).filter(|pivot| *pivot > 0.0 && pivot.is_finite())?;
            band.push([pivot.sqrt(), beside]);
        }
        let (mut tail, mut eliminated) =
            (Self { band, eliminated: Mat::new() }, matrix.border.clone());
        tail.solve_lower(eliminated.as_mut());
        let rest = &matrix.corner - eliminated.transpose() * &eliminated;
        tail.eliminated = eliminated;
        Some((tail, rest))
    }

    /// The diagonal of L.
    pub fn roots(&self) -> impl Iterator<Item = f64> {
        self.band.iter().map(|row| row[0])
    }

    fn solve_lower(&self, values: MatMut<f64>) {
        for column in values.col_iter_mut() {
            column.iter_mut().zip(&self.band).fold(0.0, |above, (value, [own, beside])| {
                *value = (*value - beside * above) / own;
                *value
            });
        }
    }

    /// The tail's part of a solve with the factor, which comes before that with S.
    pub fn forward(&self, first: MatMut<f64>, mut last: MatMut<f64>) {
        self.solve_lower(last.as_mut());
        matmul(first, Accum::Add, self.eliminated.transpose(), last, -1.0, Par::Seq);
    }

    /// The tail's part of a solve with the factor's transpose, which comes after that with Sᵀ.
    pub fn backward(&self, first: MatMut<f64>, mut last: MatMut<f64>) {
        matmul(last.as_mut(), Accum::Add, &self.eliminated, first, -1.0, Par::Seq);
        for column in last.col_iter_mut() {
            column.iter_mut().zip(&self.band).rev().fold(0.0, |below, (value, [own, beside])| {
                *value = (*value - below) / own;
                *value * beside
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use oddsfit_kernels::Runtime;

    use super::super::cholesky::Cholesky;
    use super::*;

    #[test]
    fn the_factor_does_all_that_the_dense_one_does() {
        let (rng, runtime) = (&mut fastrand::Rng::with_seed(5), Runtime::default());
        for (head, length) in [(0, 7), (3, 400)] {
            let matrix = Bordered {
                corner: Mat::from_fn(head, head, |i, j| if i == j { 90.0 } else { 1.0 }),
                border: Mat::from_fn(length, head, |_, _| rng.f64() - 0.5),
                band: (0..length).map(|_| [2.5 + rng.f64(), -rng.f64()]).collect(),
            };
            let cell = |i: usize, j: usize| match (i.checked_sub(head), j.checked_sub(head)) {
                _ if i < j => 0.0,
                (None, _) => matrix.corner[(i, j)],
                (Some(i), None) => matrix.border[(i, j)],
                (Some(i), Some(j)) => *matrix.band[i].get(i - j).unwrap_or(&0.0),
            };
            let dense = Cholesky::new(|| Mat::from_fn(head + length, head + length, cell)).unwrap();
            let own = Cholesky::of_bordered(&matrix, &runtime).unwrap().unwrap();
            let (want, root) =
                (dense.inverse(&runtime).unwrap(), own.inverse_root(&runtime).unwrap());
            assert!((own.inverse(&runtime).unwrap() - &want).norm_max() < 1e-13);
            assert!((&root * root.transpose() - &want).norm_max() < 1e-13);
            assert!((own.half_log_determinant() - dense.half_log_determinant()).abs() < 1e-11);
            assert_eq!(own.diagonal(), dense.diagonal());
        }
    }
}
