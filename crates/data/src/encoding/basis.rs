//! Bases of a number that are learned from the fitted rows: `scale`, `poly` and the splines.

use serde::{Deserialize, Serialize};

use super::column_sums::{ColumnSums, Query};
use super::spline;
use crate::limits::BASIS_COLUMNS;

/// A spread below this share of the mean is taken for rounding error. It is about 45 machine
/// epsilons.
const CONSTANT_TOLERANCE: f64 = 1e-14;

/// A polynomial whose length falls below this share of the linear one's is taken to be zero at
/// every value. It is about the square root of machine epsilon.
const RANK_TOLERANCE: f64 = 1e-8;

/// The columns that one numeric variable expands to.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Basis {
    Scale {
        mean: f64,
        deviation: f64,
    },
    /// Orthonormal polynomials, by the recurrence `lengths[k+1]` pₖ₊₁ = (x − `shifts[k]`) pₖ −
    /// `lengths[k]` pₖ₋₁. There is one more length than shifts.
    Polynomial {
        shifts: Vec<f64>,
        lengths: Vec<f64>,
    },
    /// A natural cubic spline. The first and last knots are its boundaries.
    Spline {
        knots: Vec<f64>,
    },
    /// x, x² and so on.
    Powers {
        degree: usize,
    },
    /// B-splines, without the first. The first and last knots are their boundaries.
    BSpline {
        knots: Vec<f64>,
        degree: usize,
    },
    /// A natural cubic spline as x and truncated powers.
    RestrictedSpline {
        knots: Vec<f64>,
    },
    /// The columns of a penalized smooth.
    Smooth {
        knots: Vec<f64>,
        pieces: spline::Pieces,
    },
}

/// A weighted column that is known only through sums, since it may be spread over many parts.
pub(super) struct WeightedColumn<'a, E> {
    pub ask: &'a dyn Fn(Query) -> Result<ColumnSums, E>,
    pub in_memory: bool,
}

impl<E> WeightedColumn<'_, E> {
    /// The sums of [`Query::Powers`]. With no shifts, they are Σ w and Σ w x.
    pub fn powers(&self, shifts: &[f64], lengths: &[f64]) -> Result<ColumnSums, E> {
        (self.ask)(Query::Powers { shifts: shifts.into(), lengths: lengths.into() })
    }

    /// The mean and the standard deviation, or `None` for a constant column.
    pub fn scale(&self) -> Result<Option<Basis>, E> {
        let [count, total] = self.powers(&[], &[])?.sums;
        let (mean, divisor) = (total / count, if count > 1.0 { count - 1.0 } else { count });
        let deviation = (self.powers(&[mean], &[1.0])?.sums[0] / divisor).sqrt();
        Ok((deviation > CONSTANT_TOLERANCE * mean.abs())
            .then_some(Basis::Scale { mean, deviation }))
    }

    /// Forsythe's (1957) construction, which gives the columns of R's `poly`. It is `None` if there
    /// are too few distinct values.
    pub fn polynomial(&self, degree: usize) -> Result<Option<Basis>, E> {
        let (mut shifts, mut lengths): (Vec<f64>, Vec<f64>) = Default::default();
        for order in 0..=degree {
            let [square, moment] = self.powers(&shifts, &lengths)?.sums;
            let length = square.sqrt();
            if shifts.last().is_some_and(|shift| length <= CONSTANT_TOLERANCE * shift.abs())
                || (order > 1 && length < RANK_TOLERANCE * lengths[1])
            {
                return Ok(None);
            }
            shifts.extend((order < degree).then_some(moment / square));
            lengths.push(length);
        }
        Ok(Some(Basis::Polynomial { shifts, lengths }))
    }
}

impl Basis {
    /// Whether its parts agree, as those of a loaded model must.
    pub fn is_valid(&self) -> bool {
        match self {
            Self::Scale { deviation, .. } => *deviation > 0.0,
            Self::Polynomial { shifts, lengths } => {
                !shifts.is_empty() && lengths.len() == shifts.len() + 1
            }
            Self::Powers { degree } => (1..=BASIS_COLUMNS).contains(degree),
            Self::BSpline { degree, .. } if !(1..=spline::HIGHEST_DEGREE).contains(degree) => false,
            Self::Spline { knots } | Self::BSpline { knots, .. } => {
                let last = knots.len().saturating_sub(1);
                last > 0
                    && knots.is_sorted()
                    && knots[0] < knots[1]
                    && knots[last - 1] < knots[last]
            }
            Self::RestrictedSpline { knots } => {
                knots.len() > 2 && knots.is_sorted_by(|low, high| low < high)
            }
            Self::Smooth { knots, pieces } => {
                let is_cubic = |powers: &Vec<f64>| {
                    (1..=4).contains(&powers.len()) && powers.iter().all(|own| own.is_finite())
                };
                knots.len() > 2
                    && knots.is_sorted_by(|low, high| low < high)
                    && pieces.len() == knots.len() + 1
                    && pieces
                        .iter()
                        .all(|own| own.len() == self.width() && own.iter().all(is_cubic))
            }
        }
    }

    pub fn width(&self) -> usize {
        match self {
            Self::Scale { .. } => 1,
            Self::Polynomial { shifts, .. } => shifts.len(),
            Self::Powers { degree } => *degree,
            Self::Spline { knots }
            | Self::RestrictedSpline { knots }
            | Self::Smooth { knots, .. } => knots.len() - 1,
            Self::BSpline { knots, degree } => knots.len() - 2 + degree,
        }
    }

    /// Coefficients that make a straight line of its columns.
    pub fn straight_line(&self) -> Vec<f64> {
        match self {
            Self::Spline { knots } => spline::natural_line(knots),
            Self::BSpline { knots, degree } => spline::b_line(knots, *degree),
            _ => (0..self.width()).map(|column| f64::from(column == 0)).collect(),
        }
    }

    /// The derivative of each of its columns.
    pub fn derivatives(&self, x: &[f64]) -> Vec<Vec<f64>> {
        let of_pieces = |knots: &[f64], mut pieces: spline::Pieces| {
            for powers in pieces.iter_mut().flatten() {
                *powers = powers
                    .iter()
                    .zip(0..)
                    .skip(1)
                    .map(|(coefficient, power)| coefficient * f64::from(power))
                    .collect();
            }
            spline::piecewise(knots, &pieces, x)
        };
        match self {
            Self::Scale { deviation, .. } => vec![vec![deviation.recip(); x.len()]],
            Self::Polynomial { shifts, lengths } => {
                let values = [vec![vec![lengths[0].recip(); x.len()]], self.columns(x)].concat();
                let mut columns = vec![vec![0.0; x.len()]; 2];
                for (order, shift) in shifts.iter().enumerate() {
                    let next = |row: usize| {
                        (values[order][row] + (x[row] - shift) * columns[order + 1][row]
                            - lengths[order] * columns[order][row])
                            / lengths[order + 1]
                    };
                    columns.push((0..x.len()).map(next).collect());
                }
                columns.split_off(2)
            }
            Self::Powers { degree } => (1..=*degree as i32)
                .map(|power| x.iter().map(|x| f64::from(power) * x.powi(power - 1)).collect())
                .collect(),
            Self::Spline { knots } => of_pieces(knots, spline::natural_pieces(knots)),
            Self::BSpline { knots, degree } => of_pieces(knots, spline::b_pieces(knots, *degree)),
            Self::RestrictedSpline { knots } => of_pieces(knots, spline::restricted_pieces(knots)),
            Self::Smooth { knots, pieces } => of_pieces(knots, pieces.clone()),
        }
    }

    pub fn columns(&self, x: &[f64]) -> Vec<Vec<f64>> {
        match self {
            Self::Scale { mean, deviation } => {
                vec![x.iter().map(|x| (x - mean) / deviation).collect()]
            }
            Self::Polynomial { shifts, lengths } => {
                let mut columns = vec![vec![0.0; x.len()], vec![lengths[0].recip(); x.len()]];
                for (order, shift) in shifts.iter().enumerate() {
                    let next = |row: usize| {
                        ((x[row] - shift) * columns[order + 1][row]
                            - lengths[order] * columns[order][row])
                            / lengths[order + 1]
                    };
                    columns.push((0..x.len()).map(next).collect());
                }
                columns.split_off(2)
            }
            Self::Powers { degree } => (1..=*degree as i32)
                .map(|power| x.iter().map(|x| x.powi(power)).collect())
                .collect(),
            Self::Smooth { knots, pieces } => spline::piecewise(knots, pieces, x),
            Self::Spline { knots } => spline::natural_columns(knots, x),
            Self::BSpline { knots, degree } => spline::b_columns(knots, *degree, x),
            Self::RestrictedSpline { knots } => {
                spline::piecewise(knots, &spline::restricted_pieces(knots), x)
            }
        }
    }
}
