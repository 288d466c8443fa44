//! Dense factorizations, which know nothing of models.

pub(crate) mod blocked;
pub(crate) mod bordered;
pub(crate) mod cholesky;
pub(crate) mod gram_schmidt;
pub(crate) mod serde_mat;
pub(crate) mod tsqr;

/// A `matrix` times a `vector`.
pub(crate) fn product(matrix: &faer::Mat<f64>, vector: &[f64]) -> Vec<f64> {
    (matrix * faer::ColRef::from_slice(vector)).iter().copied().collect()
}

/// The symmetric matrix that has this `lower` triangle.
pub(crate) fn symmetric(lower: &faer::Mat<f64>) -> faer::Mat<f64> {
    faer::Mat::from_fn(lower.nrows(), lower.ncols(), |i, j| lower[(i.max(j), i.min(j))])
}
