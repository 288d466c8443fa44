//! Gram–Schmidt orthogonalization, one vector at a time.

use oddsfit_kernels::{add_scaled, dot};

/// Removes from `vector` its parts along the orthonormal `units`, and returns those parts.
/// Gram–Schmidt keeps full accuracy if it is done again whenever it has removed half of the square (Daniel et al., 1976).
pub(crate) fn orthogonalize(units: &[Vec<f64>], vector: &mut [f64]) -> Vec<f64> {
    let mut along = vec![0.0; units.len()];
    for _ in 0..2 {
        let square = dot(vector, vector);
        for (unit, total) in units.iter().zip(&mut along) {
            let part = dot(unit, vector);
            add_scaled(vector, -part, unit);
            *total += part;
        }
        if dot(vector, vector) > 0.5 * square {
            break;
        }
    }
    along
}

/// Replaces v by R⁻¹v, where column j of R is `upper[j]`.
pub(crate) fn back_substitute(upper: &[Vec<f64>], values: &mut [f64]) {
    for (j, column) in upper.iter().enumerate().rev() {
        let (earlier, own) = values.split_at_mut(j);
        own[0] /= column[j];
        add_scaled(earlier, -own[0], &column[..j]);
    }
}
