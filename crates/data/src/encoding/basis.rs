//! Bases of a number that are learned from the fitted rows: `scale`, `poly` and `ns`.

use serde::{Deserialize, Serialize};

/// Functions of one number.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Basis {
    Scale {
        mean: f64,
        deviation: f64,
    },
    /// Orthonormal polynomials, by their three-term recurrence. There is one more length than shifts.
    Polynomial {
        shifts: Vec<f64>,
        lengths: Vec<f64>,
    },
    /// A natural cubic spline. The first and last knots are its boundaries.
    Spline {
        knots: Vec<f64>,
    },
}

/// Values, each standing for `weight(row)` rows.
pub(super) struct Sample<'a> {
    pub values: &'a [f64],
    pub weights: Option<&'a [f64]>,
}

impl Sample<'_> {
    fn total(&self, term: impl Fn(usize) -> f64) -> f64 {
        (0..self.values.len())
            .map(|row| self.weights.map_or(1.0, |weights| weights[row]) * term(row))
            .sum()
    }

    /// The quantiles of R's type 7, as if each row were repeated by its weight.
    fn quantiles(&self, shares: impl Iterator<Item = f64>) -> Vec<f64> {
        // Weights below 1 cannot be counts, so they only say how rows compare.
        let unit = self.weights.map_or(1.0, |weights| {
            weights.iter().fold(1.0, |least: f64, &weight| least.min(weight))
        });
        let mut sorted: Vec<(f64, f64)> = (0..self.values.len())
            .map(|row| (self.values[row], self.weights.map_or(1.0, |weights| weights[row] / unit)))
            .collect();
        sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        (1..sorted.len()).for_each(|at| sorted[at].1 += sorted[at - 1].1);
        let last = sorted.len() - 1;
        let at_rank =
            |rank: f64| sorted[sorted.partition_point(|entry| entry.1 <= rank).min(last)].0;
        let between = |rank: f64| {
            at_rank(rank.floor()) + rank.fract() * (at_rank(rank.ceil()) - at_rank(rank.floor()))
        };
        shares.map(|share| between(share * (sorted[last].1 - 1.0))).collect()
    }
}

impl Basis {
    pub fn scale(sample: &Sample) -> Option<Self> {
        let count = sample.total(|_| 1.0);
        let mean = sample.total(|row| sample.values[row]) / count;
        let divisor = if count > 1.0 { count - 1.0 } else { count };
        let deviation = (sample.total(|row| (sample.values[row] - mean).powi(2)) / divisor).sqrt();
        (deviation > 1e-14 * mean.abs()).then_some(Self::Scale { mean, deviation })
    }

    /// Forsythe's (1957) construction, which gives the columns of R's `poly`.
    pub fn polynomial(sample: &Sample, degree: usize) -> Option<Self> {
        let x = sample.values;
        let (mut shifts, mut lengths) = (Vec::new(), vec![sample.total(|_| 1.0).sqrt()]);
        let (mut previous, mut current) = (vec![0.0; x.len()], vec![lengths[0].recip(); x.len()]);
        for order in 0..degree {
            let shift = sample.total(|row| x[row] * current[row] * current[row]);
            (0..x.len()).for_each(|row| {
                previous[row] = (x[row] - shift) * current[row] - lengths[order] * previous[row]
            });
            let length = sample.total(|row| previous[row] * previous[row]).sqrt();
            if length <= 1e-14 * shift.abs() || (order > 0 && length < 1e-8 * lengths[1]) {
                return None;
            }
            previous.iter_mut().for_each(|value| *value /= length);
            std::mem::swap(&mut previous, &mut current);
            shifts.push(shift);
            lengths.push(length);
        }
        Some(Self::Polynomial { shifts, lengths })
    }

    /// Knots at equally spaced quantiles, as in R's `ns`.
    pub fn spline(sample: &Sample, df: usize) -> Option<Self> {
        let basis =
            Self::Spline { knots: sample.quantiles((0..=df).map(|knot| knot as f64 / df as f64)) };
        basis.is_sound().then_some(basis)
    }

    pub fn is_sound(&self) -> bool {
        match self {
            Self::Scale { deviation, .. } => *deviation > 0.0,
            Self::Polynomial { shifts, lengths } => {
                !shifts.is_empty() && lengths.len() == shifts.len() + 1
            }
            Self::Spline { knots } => knots.len() > 1 && knots.is_sorted_by(|low, high| low < high),
        }
    }

    pub fn width(&self) -> usize {
        match self {
            Self::Scale { .. } => 1,
            Self::Polynomial { shifts, .. } => shifts.len(),
            Self::Spline { knots } => knots.len() - 1,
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
            Self::Spline { knots } => super::spline::columns(knots, x),
        }
    }
}
