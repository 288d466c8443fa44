//! Cholesky factors that say how far they can be trusted.

use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::{Mat, MatMut, MatRef, Par};
use oddsfit_kernels::{Interrupted, Rng, Runtime, dot};

use super::blocked;
use super::bordered::{Bordered, Tail};

/// The shares by which the diagonal is raised until the matrix factors, as in Marquardt's method.
/// They are far apart because each try costs a factorization.
const DAMPINGS: [f64; 6] = [0.0, 1e-12, 1e-9, 1e-6, 1e-3, 1.0];

/// A diagonal entry below this is so near underflow that damping replaces it by 1.
const LEAST_DIAGONAL: f64 = 1e-290;

/// The least trusted pivot from QR, which never squares the matrix: a diagonal entry of R then
/// keeps two digits.
const TRUSTED_QR_PIVOT: f64 = 0.01 * (TRUSTED_PIVOT * TRUSTED_PIVOT);

/// A few are enough, since only the eigenvalue's order of magnitude is used.
const INVERSE_ITERATIONS: usize = 3;

/// L with L Lᵀ = A. Its accuracy does not depend on the units of the columns.
pub(crate) struct Cholesky {
    lower: Mat<f64>,
    /// Any last rows that were eliminated first, in which case `lower` is for the others alone.
    tail: Option<Tail>,
    diagonal: Vec<f64>,
    /// The least share of a column's square that earlier columns leave unexplained, or zero if the
    /// matrix had to be damped.
    pub least_pivot: f64,
    /// The pivot below which rounding may have hidden a flat direction.
    trusted_pivot: f64,
}

/// The least trusted pivot of a matrix that was formed explicitly. Its entries have about 16
/// digits, so such a pivot keeps three.
const TRUSTED_PIVOT: f64 = 1e-13;

impl Cholesky {
    /// Factors the matrix whose lower triangle `build` returns, damping it if it is singular.
    /// Returns `None` if it is not finite.
    pub fn on(
        runtime: &Runtime,
        build: impl Fn() -> Mat<f64>,
    ) -> Result<Option<Self>, Interrupted> {
        for damping in DAMPINGS {
            let mut lower = build();
            let size = lower.nrows();
            let diagonal: Vec<f64> = lower.diagonal().column_vector().iter().copied().collect();
            if !diagonal.iter().all(|value| value.is_finite()) {
                return Ok(None);
            }
            for (i, &value) in diagonal.iter().enumerate().filter(|_| damping > 0.0) {
                lower[(i, i)] = if value > LEAST_DIAGONAL { value * (1.0 + damping) } else { 1.0 };
            }
            if blocked::factor(lower.as_mut(), runtime)? {
                let pivots = (0..size).map(|i| lower[(i, i)].powi(2) / diagonal[i]);
                let least_pivot = if damping > 0.0 { 0.0 } else { pivots.fold(1.0, f64::min) };
                return Ok(Some(Self {
                    lower,
                    tail: None,
                    diagonal,
                    least_pivot,
                    trusted_pivot: TRUSTED_PIVOT,
                }));
            }
        }
        Ok(None)
    }

    /// The same on the calling thread, for a small matrix.
    pub fn new(build: impl Fn() -> Mat<f64>) -> Option<Self> {
        Self::on(&Runtime::default().serial(), build).ok().flatten()
    }

    /// The factor of a bordered `matrix`, unless it would have to be damped.
    pub fn of_bordered(matrix: &Bordered, runtime: &Runtime) -> Result<Option<Self>, Interrupted> {
        let Some((tail, mut lower)) = Tail::of(matrix) else { return Ok(None) };
        if !lower.is_all_finite() || !blocked::factor(lower.as_mut(), runtime)? {
            return Ok(None);
        }
        let corner = matrix.corner.diagonal().column_vector().iter().copied();
        let diagonal = corner.chain(matrix.band.iter().map(|row| row[0])).collect();
        let mut factor = Self {
            lower,
            tail: Some(tail),
            diagonal,
            least_pivot: 1.0,
            trusted_pivot: TRUSTED_PIVOT,
        };
        let pivots = factor.roots().zip(&factor.diagonal).map(|(root, own)| root * root / own);
        factor.least_pivot = pivots.fold(1.0, f64::min);
        Ok(Some(factor))
    }

    /// The diagonal of L.
    fn roots(&self) -> impl Iterator<Item = f64> {
        let own = self.lower.diagonal().column_vector().iter().copied();
        own.chain(self.tail.iter().flat_map(Tail::roots))
    }

    /// The factor of RᵀR, given the `upper` triangle R, unless that is singular. It has twice the digits.
    pub fn from_qr(upper: &Mat<f64>) -> Option<Self> {
        let size = Some(upper.ncols()).filter(|&size| size == upper.nrows())?;
        let lower = Mat::from_fn(size, size, |i, j| upper[(j, i)] * upper[(j, j)].signum());
        let diagonal = Vec::from_iter(upper.col_iter().map(|column| column.squared_norm_l2()));
        let pivots = (0..size).map(|i| lower[(i, i)].powi(2) / diagonal[i]);
        let least_pivot = pivots
            .fold(1.0, |least: f64, pivot| if pivot.is_nan() { 0.0 } else { least.min(pivot) });
        let factor =
            Self { lower, tail: None, diagonal, least_pivot, trusted_pivot: TRUSTED_QR_PIVOT };
        (!factor.is_ill_conditioned()).then_some(factor)
    }

    /// Whether rounding may have hidden a flat direction.
    pub fn is_ill_conditioned(&self) -> bool {
        self.least_pivot < self.trusted_pivot
    }

    pub fn diagonal(&self) -> &[f64] {
        &self.diagonal
    }

    /// Replaces each of `vectors` consecutive vectors v by A⁻¹v.
    pub fn solve_in_place(&self, values: &mut [f64], vectors: usize) {
        self.solve_columns(MatMut::from_column_major_slice_mut(
            values,
            self.diagonal.len(),
            vectors,
        ));
    }

    /// A⁻¹ times a `matrix`.
    pub fn solved(&self, matrix: MatRef<f64>) -> Mat<f64> {
        let mut values = matrix.to_owned();
        self.solve_columns(values.as_mut());
        values
    }

    fn solve_columns(&self, mut values: MatMut<f64>) {
        let (mut first, last) = values.as_mut().split_at_row_mut(self.lower.nrows());
        if let Some(tail) = &self.tail {
            tail.forward(first.as_mut(), last);
        }
        solve_lower_triangular_in_place(self.lower.as_ref(), first, Par::Seq);
        self.solve_transposed(values);
    }

    fn solve_transposed(&self, values: MatMut<f64>) {
        let (mut first, last) = values.split_at_row_mut(self.lower.nrows());
        solve_upper_triangular_in_place(self.lower.transpose(), first.as_mut(), Par::Seq);
        if let Some(tail) = &self.tail {
            tail.backward(first, last);
        }
    }

    /// What `solve` makes of the identity.
    fn of_identity(
        &self,
        runtime: &Runtime,
        solve: fn(&Self, MatMut<f64>),
    ) -> Result<Mat<f64>, Interrupted> {
        let mut matrix = Mat::identity(self.diagonal.len(), self.diagonal.len());
        blocked::in_strips(matrix.as_mut(), self.lower.nrows(), runtime, |_, strip| {
            solve(self, strip)
        })?;
        Ok(matrix)
    }

    /// L⁻ᵀ, which is an upper triangle unless the matrix was bordered.
    pub fn inverse_root(&self, runtime: &Runtime) -> Result<Mat<f64>, Interrupted> {
        match self.tail {
            None => blocked::inverse_transpose(&self.lower, runtime),
            Some(_) => self.of_identity(runtime, Self::solve_transposed),
        }
    }

    pub fn inverse(&self, runtime: &Runtime) -> Result<Mat<f64>, Interrupted> {
        match self.tail {
            None => blocked::square_upper(&self.inverse_root(runtime)?, runtime),
            Some(_) => self.of_identity(runtime, Self::solve_columns),
        }
    }

    /// ½ ln det A.
    pub fn half_log_determinant(&self) -> f64 {
        self.roots().map(f64::ln).sum()
    }

    /// An estimate, by inverse iteration, of the least eigenvalue of A scaled to a unit diagonal.
    pub fn least_eigenvalue(&self) -> f64 {
        let roots: Vec<f64> = self.diagonal.iter().map(|value| value.sqrt()).collect();
        let mut rng = Rng::with_seed(0);
        let mut vector: Vec<f64> = roots.iter().map(|_| rng.uniform() - 0.5).collect();
        let mut estimate = self.least_pivot;
        for _ in 0..INVERSE_ITERATIONS {
            let length = dot(&vector, &vector).sqrt();
            vector.iter_mut().zip(&roots).for_each(|(value, root)| *value *= root / length);
            self.solve_in_place(&mut vector, 1);
            vector.iter_mut().zip(&roots).for_each(|(value, root)| *value *= root);
            estimate = estimate.min(dot(&vector, &vector).sqrt().recip());
        }
        estimate
    }
}
