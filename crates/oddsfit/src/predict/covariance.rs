//! The covariance matrix of a predictor's estimates.

use faer::Mat;
use oddsfit_kernels::{Block, Scratch, add_scaled, dot};
use serde::{Deserialize, Serialize};

use super::linear_predictor::{LinearFunction, ParameterMap, value_of};
use super::row_predictor::product;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum CovarianceMatrix {
    /// The rows of its lower triangle.
    Triangle(Vec<Vec<f64>>),
    /// A diagonal plus Σ f fᵀ over a few vectors f. A factor of many levels has this form, whose
    /// size is linear in the levels.
    LowRank { diagonal: Vec<f64>, vectors: Vec<Vec<f64>> },
}

/// The same matrix for a design's columns.
pub(crate) enum DesignCovariance {
    Dense(Mat<f64>),
    LowRank(Vec<f64>, Vec<Vec<f64>>),
}

impl CovarianceMatrix {
    pub fn get(&self, i: usize, j: usize) -> f64 {
        match self {
            Self::Triangle(rows) => rows[i.max(j)][i.min(j)],
            Self::LowRank { diagonal, vectors } => vectors
                .iter()
                .fold(if i == j { diagonal[i] } else { 0.0 }, |sum, own| sum + own[i] * own[j]),
        }
    }

    /// The covariance of two functions of the estimates.
    pub fn between(&self, first: &LinearFunction, second: &LinearFunction) -> f64 {
        first
            .iter()
            .map(|&(i, a)| a * second.iter().map(|&(j, b)| b * self.get(i, j)).sum::<f64>())
            .sum()
    }

    /// The variance of a function of the estimates that has this `gradient`.
    pub fn variance_along(&self, gradient: &[f64]) -> f64 {
        let share = |(index, line): (usize, &Vec<f64>)| {
            gradient[index] * (2.0 * dot(&line[..index], gradient) + line[index] * gradient[index])
        };
        match self {
            Self::Triangle(rows) => rows.iter().enumerate().map(share).sum::<f64>().max(0.0),
            Self::LowRank { diagonal, vectors } => {
                let own: f64 =
                    diagonal.iter().zip(gradient).map(|(own, slope)| own * slope * slope).sum();
                vectors.iter().fold(own, |sum, own| sum + dot(own, gradient).powi(2))
            }
        }
    }

    /// The covariance of some `functions` of the estimates, for predictions.
    ///
    /// The low-rank form drops what its diagonal adds between functions. Those that share a level are
    /// the level and the average of all levels, and no row has both.
    pub fn of_functions(&self, functions: &[LinearFunction]) -> Self {
        let line = |row: usize| {
            functions[..=row].iter().map(|other| self.between(&functions[row], other)).collect()
        };
        match self {
            Self::Triangle(_) => Self::Triangle((0..functions.len()).map(line).collect()),
            Self::LowRank { diagonal, vectors } => Self::LowRank {
                diagonal: functions
                    .iter()
                    .map(|own| own.iter().map(|&(i, a)| a * a * diagonal[i]).sum())
                    .collect(),
                vectors: vectors
                    .iter()
                    .map(|own| functions.iter().map(|function| value_of(function, own)).collect())
                    .collect(),
            },
        }
    }

    /// Whether it is that of so many estimates, as a loaded one must be.
    pub fn has_size(&self, size: usize) -> bool {
        match self {
            Self::Triangle(rows) => rows.iter().map(Vec::len).eq(1..=size),
            Self::LowRank { diagonal, vectors } => {
                vectors.iter().chain([diagonal]).all(|own| own.len() == size)
            }
        }
    }

    pub fn for_design(&self, map: &ParameterMap) -> DesignCovariance {
        let scattered = |values: &Vec<f64>| map.scatter(values.iter().copied().enumerate());
        match self {
            Self::Triangle(rows) => DesignCovariance::Dense(map.scatter_triangle(rows)),
            Self::LowRank { diagonal, vectors } => DesignCovariance::LowRank(
                scattered(diagonal),
                vectors.iter().map(scattered).collect(),
            ),
        }
    }
}

impl DesignCovariance {
    /// The variance of the one linear predictor of each row of a `block`.
    pub fn variances(&self, block: &Block) -> Vec<f64> {
        let mut variances = Vec::new();
        match self {
            Self::Dense(matrix) => {
                block.quadratic_forms(matrix.as_ref(), &mut variances, &mut Scratch::default())
            }
            Self::LowRank(diagonal, vectors) => {
                // Only a factor's columns have a part of the diagonal, and those equal their squares.
                variances = product(block, diagonal);
                for own in vectors {
                    add_scaled(
                        &mut variances,
                        1.0,
                        &Vec::from_iter(product(block, own).into_iter().map(|own| own * own)),
                    );
                }
            }
        }
        variances
    }
}
