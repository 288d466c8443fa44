//! Working correlations: their estimates from residuals, and the transforms that undo them.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;

use faer::{Mat, Side};
use oddsfit_kernels::add_scaled;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// An autocorrelation is sought within this of zero, and to within this tolerance.
const GREATEST_AUTOCORRELATION: f64 = 0.9999;
const ROOT_TOLERANCE: f64 = 1e-11;
/// Enough for bisection alone.
const MOST_ROOT_STEPS: usize = 100;

/// How the rows of a cluster are taken to be correlated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Correlation {
    /// Not at all.
    Independence,
    /// All pairs alike.
    Exchangeable,
    /// By one correlation to the power of the occasions between them.
    Ar1,
    /// By a correlation for each pair of occasions.
    Unstructured,
}

impl Correlation {
    /// Whether it depends on the rows' occasions.
    pub fn has_occasions(self) -> bool {
        matches!(self, Self::Ar1 | Self::Unstructured)
    }
}

/// Rows that are sorted by cluster and then by occasion.
pub(super) struct Clusters {
    pub structure: Correlation,
    /// Each cluster's rows, and its weight.
    pub runs: Vec<(Range<usize>, f64)>,
    /// How many of its cluster's rows each row stands for.
    pub frequencies: Vec<f64>,
    pub occasions: Vec<u32>,
    pub occasion_count: usize,
}

/// The lower Cholesky factor of the correlations of each set of occasions that has been met.
pub(super) type Factors<'a> = HashMap<&'a [u32], Mat<f64>>;

impl Clusters {
    /// The place of a pair of occasions in the order (1,2), (1,3), …, (2,3), ….
    fn pair(&self, earlier: u32, later: u32) -> usize {
        let (earlier, later) = (earlier as usize, later as usize);
        earlier * self.occasion_count - earlier * (earlier + 1) / 2 + later - earlier - 1
    }

    /// The least-squares fit of the correlations to the products of Pearson's `residuals` over their
    /// mean square. One that no pair of rows bears on is NaN.
    pub fn estimate(&self, residuals: &[f64], last: &[f64]) -> Result<Vec<f64>> {
        let (mut squares, mut size, mut products, mut pairs) = (0.0, 0.0, 0.0, 0.0);
        for (rows, weight) in &self.runs {
            let (mut count, mut total) = (0.0, 0.0);
            for (frequency, own) in
                self.frequencies[rows.clone()].iter().zip(&residuals[rows.clone()])
            {
                (count, total) = (count + frequency, total + frequency * own);
                squares += frequency * own * own;
            }
            (size, products) = (size + weight * count, products + total * total);
            pairs += weight * count * (count - 1.0);
        }
        let dispersion = squares / size;
        Ok(match self.structure {
            Correlation::Independence => Vec::new(),
            Correlation::Exchangeable | Correlation::Ar1 if pairs <= 0.0 => vec![f64::NAN],
            Correlation::Exchangeable => vec![(products - squares) / (dispersion * pairs)],
            Correlation::Ar1 => {
                vec![self.autocorrelation(residuals, dispersion, last.first().copied())?]
            }
            Correlation::Unstructured => {
                let mut sums = vec![[0.0; 2]; self.occasion_count * (self.occasion_count - 1) / 2];
                for (rows, weight) in &self.runs {
                    for (j, k) in rows.clone().flat_map(|k| (rows.start..k).map(move |j| (j, k))) {
                        let own = &mut sums[self.pair(self.occasions[j], self.occasions[k])];
                        *own = [own[0] + residuals[j] * residuals[k], own[1] + weight];
                    }
                }
                sums.iter().map(|[products, pairs]| products / (dispersion * pairs)).collect()
            }
        })
    }

    /// Minus half the derivative in α of the squared error over all pairs. The sums over a row's
    /// earlier ones follow from the last row's, so the time is linear.
    fn descent(&self, alpha: f64, residuals: &[f64], dispersion: f64) -> f64 {
        let (mut observed, mut fitted) = (0.0, 0.0);
        for (rows, weight) in &self.runs {
            // Σ r αᵈ and Σ α²ᵈ over the earlier rows, with the derivative of the first and half that of the second.
            let [mut sum, mut slope, mut squares, mut half_slope] = [0.0; 4];
            for row in rows.start + 1..rows.end {
                let gap = self.occasions[row] - self.occasions[row - 1];
                let lower = if gap == 1 { 1.0 } else { alpha.powi(gap as i32 - 1) };
                let (power, rate) = (lower * alpha, f64::from(gap) * lower);
                (sum, squares) = (sum + residuals[row - 1], squares + 1.0);
                (sum, slope) = (sum * power, slope * power + sum * rate);
                (squares, half_slope) =
                    (squares * power * power, (half_slope * power + squares * rate) * power);
                (observed, fitted) =
                    (observed + residuals[row] * slope, fitted + weight * half_slope);
            }
        }
        observed / dispersion - fitted
    }

    /// The root of that, by the secant method within a shrinking bracket.
    fn autocorrelation(
        &self,
        residuals: &[f64],
        dispersion: f64,
        last: Option<f64>,
    ) -> Result<f64> {
        let [mut low, mut high] = [-GREATEST_AUTOCORRELATION, GREATEST_AUTOCORRELATION];
        let (mut alpha, mut earlier) = (last.unwrap_or(0.3), None);
        for _ in 0..MOST_ROOT_STEPS {
            let value = self.descent(alpha, residuals, dispersion);
            *(if value > 0.0 { &mut low } else { &mut high }) = alpha;
            let step = match earlier.replace((alpha, value)) {
                Some((at, other)) => value * (alpha - at) / (other - value),
                None => 1e-3_f64.copysign(value),
            };
            if step.abs() < ROOT_TOLERANCE {
                return Ok(alpha + step);
            }
            alpha = if low < alpha + step && alpha + step < high {
                alpha + step
            } else {
                0.5 * (low + high)
            };
        }
        Err(Error::InvalidCorrelation)
    }

    /// Multiplies the `values` of a cluster's `rows`, row after row, by a root of the inverse of their
    /// correlation matrix. Least squares on the result is then the estimating equation.
    pub fn decorrelate<'a>(
        &'a self,
        alpha: &[f64],
        rows: Range<usize>,
        values: &mut [f64],
        factors: &mut Factors<'a>,
    ) -> Result<()> {
        let (width, frequencies) = (values.len() / rows.len(), &self.frequencies[rows.clone()]);
        let single = alpha.first().copied().filter(|own| !own.is_nan()).unwrap_or(0.0);
        let scale = |row: &mut [f64], factor: f64| row.iter_mut().for_each(|own| *own *= factor);
        match self.structure {
            Correlation::Independence | Correlation::Exchangeable => {
                let count: f64 = frequencies.iter().sum();
                let (within, between) = (1.0 - single, 1.0 + (count - 1.0) * single);
                if !(within > 0.0 && between > 0.0) {
                    return Err(Error::InvalidCorrelation);
                }
                let share = (1.0 - (within / between).sqrt()) / count;
                let (mut totals, plain) = (vec![0.0; width], within.sqrt().recip());
                for (row, frequency) in values.chunks_exact(width).zip(frequencies) {
                    totals.iter_mut().zip(row).for_each(|(total, own)| *total += frequency * own);
                }
                for (row, &frequency) in values.chunks_exact_mut(width).zip(frequencies) {
                    let factor = if frequency == 1.0 { plain } else { plain * frequency.sqrt() };
                    row.iter_mut()
                        .zip(&totals)
                        .for_each(|(own, total)| *own = factor * (*own - share * total));
                }
            }
            Correlation::Ar1 => {
                for (place, [earlier, later]) in
                    self.occasions[rows].array_windows().enumerate().rev()
                {
                    let power = single.powi((later - earlier) as i32);
                    let (last, own) = values[place * width..][..2 * width].split_at_mut(width);
                    add_scaled(own, -power, last);
                    scale(own, (1.0 - power * power).sqrt().recip());
                }
            }
            Correlation::Unstructured => {
                let occasions = &self.occasions[rows];
                let lower = match factors.entry(occasions) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => {
                        let matrix = Mat::from_fn(occasions.len(), occasions.len(), |i, j| {
                            if i > j { alpha[self.pair(occasions[j], occasions[i])] } else { 1.0 }
                        });
                        new.insert(
                            matrix
                                .llt(Side::Lower)
                                .map_err(|_| Error::InvalidCorrelation)?
                                .L()
                                .to_owned(),
                        )
                    }
                };
                for place in 0..occasions.len() {
                    let (earlier, own) = values[..(place + 1) * width].split_at_mut(place * width);
                    earlier
                        .chunks_exact(width)
                        .enumerate()
                        .for_each(|(other, row)| add_scaled(own, -lower[(place, other)], row));
                    scale(own, lower[(place, place)].recip());
                }
            }
        }
        Ok(())
    }
}
