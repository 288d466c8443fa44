//! A column that is held on its own, and its products with vectors over the rows.

use oddsfit_kernels::{Column, add_scaled, dot, each_entry, sparse_dot, sum, weighted_dot};

/// Nanoseconds of a product with a column: the call, and each dense or sparse value. Rough
/// figures that bear only on speed.
const COLUMN_NS: f64 = 10.0;
const DENSE_NS: f64 = 0.2;
const SPARSE_NS: f64 = 1.2;

pub(super) enum StoredColumn {
    Dense(Vec<f64>),
    Sparse(Vec<u32>, Vec<f64>),
}

impl StoredColumn {
    pub fn new(column: Column) -> Self {
        match column {
            Column::Dense(values, centre) => {
                let mut values = values.into_owned();
                values.iter_mut().for_each(|value| *value -= centre);
                Self::Dense(values)
            }
            Column::Sparse(rows, values) => Self::Sparse(rows, values),
        }
    }

    /// A sparse column that is nearly constant, such as a year, less its mean, and that mean. As it
    /// stands it is so like the intercept that coordinate descent would barely move.
    pub fn centred(&self, count: usize) -> Option<(Self, f64)> {
        let Self::Sparse(rows, values) = self else { return None };
        let mean = (2 * rows.len() > count).then(|| sum(values) / count as f64)?;
        (mean * mean * count as f64 > 0.5 * dot(values, values)).then(|| {
            let mut dense = vec![-mean; count];
            self.add_to(1.0, &mut dense);
            (Self::Dense(dense), mean)
        })
    }

    /// Roughly the nanoseconds of one product.
    pub fn cost(&self) -> f64 {
        COLUMN_NS
            + match self {
                Self::Dense(values) => DENSE_NS * values.len() as f64,
                Self::Sparse(rows, _) => SPARSE_NS * rows.len() as f64,
            }
    }

    pub fn dot(&self, vector: &[f64]) -> f64 {
        match self {
            Self::Dense(values) => dot(values, vector),
            Self::Sparse(rows, values) => sparse_dot(rows, values, |row| vector[row]),
        }
    }

    pub fn weighted_dot(&self, weights: &[f64], vector: &[f64]) -> f64 {
        match self {
            Self::Dense(values) => weighted_dot(weights, values, vector),
            Self::Sparse(rows, values) => {
                sparse_dot(rows, values, |row| weights[row] * vector[row])
            }
        }
    }

    /// Σ wx and Σ wx².
    pub fn moments(&self, weights: &[f64]) -> [f64; 2] {
        match self {
            Self::Dense(values) => [dot(values, weights), weighted_dot(weights, values, values)],
            Self::Sparse(rows, values) => {
                let [mut first, mut second] = [0.0; 2];
                each_entry(rows, values, |row, value| {
                    first += weights[row] * value;
                    second += weights[row] * value * value;
                });
                [first, second]
            }
        }
    }

    pub fn add_to(&self, factor: f64, vector: &mut [f64]) {
        match self {
            Self::Dense(values) => add_scaled(vector, factor, values),
            Self::Sparse(rows, values) => {
                each_entry(rows, values, |row, value| vector[row] += factor * value)
            }
        }
    }

    pub fn add_weighted_to(&self, factor: f64, weights: &[f64], vector: &mut [f64]) {
        match self {
            Self::Dense(values) => vector
                .iter_mut()
                .zip(values)
                .zip(weights)
                .for_each(|((total, value), weight)| *total += factor * value * weight),
            Self::Sparse(rows, values) => {
                each_entry(rows, values, |row, value| vector[row] += factor * value * weights[row])
            }
        }
    }
}
