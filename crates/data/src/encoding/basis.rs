//! Bases of a number that are learned from the fitted rows: `scale`, `poly` and `ns`.

use serde::{Deserialize, Serialize};

use super::probe::{Probed, Question, value};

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

/// Weighted values, which are known through the answers to questions.
pub(super) struct Sample<'a, E> {
    pub ask: &'a dyn Fn(Question) -> Result<Probed, E>,
    pub in_memory: bool,
}

impl<E> Sample<'_, E> {
    fn powers(&self, shifts: &[f64], lengths: &[f64]) -> Result<Probed, E> {
        (self.ask)(Question::Powers { shifts: shifts.into(), lengths: lengths.into() })
    }

    pub fn scale(&self) -> Result<Option<Basis>, E> {
        let [count, total] = self.powers(&[], &[])?.sums;
        let (mean, divisor) = (total / count, if count > 1.0 { count - 1.0 } else { count });
        let deviation = (self.powers(&[mean], &[1.0])?.sums[0] / divisor).sqrt();
        Ok((deviation > 1e-14 * mean.abs()).then_some(Basis::Scale { mean, deviation }))
    }

    /// Forsythe's (1957) construction, which gives the columns of R's `poly`.
    pub fn polynomial(&self, degree: usize) -> Result<Option<Basis>, E> {
        let (mut shifts, mut lengths): (Vec<f64>, Vec<f64>) = Default::default();
        for order in 0..=degree {
            let [square, moment] = self.powers(&shifts, &lengths)?.sums;
            let length = square.sqrt();
            if shifts.last().is_some_and(|shift| length <= 1e-14 * shift.abs())
                || (order > 1 && length < 1e-8 * lengths[1])
            {
                return Ok(None);
            }
            shifts.extend((order < degree).then_some(moment / square));
            lengths.push(length);
        }
        Ok(Some(Basis::Polynomial { shifts, lengths }))
    }

    /// Knots at equally spaced quantiles of R's type 7, as if each row were repeated by its weight.
    pub fn spline(&self, df: usize) -> Result<Option<Basis>, E> {
        // Weights below 1 cannot be counts, so they only say how rows compare.
        let unit = self.powers(&[], &[])?.least_weight.min(1.0);
        // A rank's key is found some digits at a time, so no answer has to list every value.
        let step = if self.in_memory { 64 } else { 16 };
        let (mut ranks, mut searches): (Vec<f64>, Vec<(u64, f64)>) = (Vec::new(), vec![(0, 0.0)]);
        for known in (0..64).step_by(step as usize) {
            let prefixes = searches.iter().map(|search| search.0).collect();
            let digits =
                (self.ask)(Question::Digits { prefixes, known, wanted: known + step, unit })?
                    .digits;
            if known == 0 {
                let last = digits.iter().map(|digit| digit.1).sum::<f64>() - 1.0;
                ranks = (0..=df).map(|knot| knot as f64 / df as f64 * last).collect();
                searches =
                    ranks.iter().flat_map(|rank| [(0, rank.floor()), (0, rank.ceil())]).collect();
            }
            for (prefix, left) in &mut searches {
                let (own, mut passed) = (*prefix, 0.0);
                for &(digit, weight) in
                    digits.iter().filter(|digit| digit.0.unbounded_shr(step) == own)
                {
                    (*prefix, *left, passed) = (digit, *left - passed, weight);
                    if *left < weight {
                        break;
                    }
                }
            }
        }
        let between = |(pair, rank): (&[(u64, f64)], f64)| {
            value(pair[0].0) + rank.fract() * (value(pair[1].0) - value(pair[0].0))
        };
        let basis =
            Basis::Spline { knots: searches.chunks_exact(2).zip(ranks).map(between).collect() };
        Ok(basis.is_sound().then_some(basis))
    }
}

impl Basis {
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
