//! A large stratum's likelihood by Fourier inversion, in time that grows as its rows.
//!
//! Let the rows be cases independently, at odds exp(η + α). Given their number of cases, the choice
//! is the same for every α, so α is set to make the observed number the expected one. The chance of
//! that number is the mean of a characteristic function over points on the unit circle. About fifteen
//! of them matter, however many rows there are, and the sum is exact to rounding.

use std::f64::consts::TAU;

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par, c64};
use oddsfit_kernels::{logistic_in_place, logistic_loss, sum};

use super::CaseSelection;
use crate::distributions::logit;

/// With fewer cases or controls than this, recursion is as fast. A rough figure.
const LEAST_COUNT: usize = 20;

/// Where the number of cases varies less than this, as near separation, a row's small probabilities
/// would lose their digits.
const LEAST_VARIANCE: f64 = 4.0;

/// What is left out is below e to the minus this, which is beyond the last digit.
const NEGLIGIBLE: f64 = 45.0;

/// How far the expected number of cases may be from the observed one, and a round limit on the
/// steps to get there.
const MOST_EXCESS: f64 = 0.5;
const MOST_STEPS: usize = 100;

pub(super) struct Inversion {
    /// Each row's probabilities of being a case and a control, were the rows independent.
    rows: Vec<[f64; 2]>,
    /// Points on the upper half of the unit circle, each with its share of the sum.
    nodes: Vec<(c64, c64)>,
    loss: f64,
}

/// The log odds η + α that expect so many `cases`, and their probabilities either way.
fn tilted(eta: &[f64], cases: usize) -> Option<(Vec<f64>, Vec<[f64; 2]>)> {
    let (range, even) = (oddsfit_kernels::Range::of(eta), logit(cases as f64 / eta.len() as f64));
    let (mut low, mut high) = (even - range.greatest, even - range.least);
    let (mut shift, mut complements) = (even - range.sum / eta.len() as f64, Vec::new());
    for _ in 0..MOST_STEPS {
        let shifted = Vec::from_iter(eta.iter().map(|own| own + shift));
        let mut probabilities = shifted.clone();
        logistic_in_place(&mut probabilities, &mut complements);
        let excess = sum(&probabilities) - cases as f64;
        if excess.abs() <= MOST_EXCESS {
            let rows = probabilities.into_iter().zip(complements).map(<[f64; 2]>::from);
            return Some((shifted, rows.collect()));
        }
        *(if excess > 0.0 { &mut high } else { &mut low }) = shift;
        let newton = shift - excess / oddsfit_kernels::dot(&probabilities, &complements);
        shift = if low < newton && newton < high { newton } else { low.midpoint(high) };
    }
    None
}

impl Inversion {
    /// `None` where recursion is the better way.
    pub fn new(eta: &[f64], cases: usize) -> Option<Self> {
        if cases.min(eta.len() - cases) < LEAST_COUNT {
            return None;
        }
        let (shifted, rows) = tilted(eta, cases)?;
        let variance = Some(rows.iter().map(|[p, q]| p * q).sum::<f64>())
            .filter(|&variance| variance >= LEAST_VARIANCE)?;
        // The sum also counts numbers of cases that are off by a multiple of the count of points.
        // Bernstein's inequality bounds those, with three to spare for the excess and for two given rows.
        let third = NEGLIGIBLE / 3.0;
        let reach = third + (third * third + 2.0 * NEGLIGIBLE * variance).sqrt();
        // With an odd count no point is −1, where a row's factor can vanish.
        let count = (reach as usize + 4) | 1;
        let angles = (0..=count / 2).map(|node| TAU * node as f64 / count as f64);
        let matters = |angle: &f64| (variance - 0.5) * (1.0 - angle.cos()) < NEGLIGIBLE;
        let mut nodes = Vec::from_iter(angles.take_while(matters).map(|angle| {
            // Every point but the first stands for its conjugate too.
            (c64::cis(angle), c64::from(if angle > 0.0 { 2.0 } else { 1.0 }))
        }));
        for (row, &[p, q]) in rows.iter().enumerate() {
            for (point, share) in &mut nodes {
                *share *= if row < cases { point.conj() * q + p } else { *point * p + q };
            }
        }
        let total: f64 = nodes.iter().map(|node| node.1.re).sum();
        nodes.iter_mut().for_each(|node| node.1 /= total);
        let targets = Vec::from_iter((0..eta.len()).map(|row| f64::from(row < cases)));
        let loss = logistic_loss(&shifted, &targets) + (total / count as f64).ln();
        Some(Self { rows, nodes, loss })
    }
}

/// A row's complex probabilities of being a case and a control, at a `point` of the circle.
fn chances([p, q]: [f64; 2], point: c64) -> [c64; 2] {
    let inverse = (point * p + q).inv();
    [point * p * inverse, inverse * q]
}

impl CaseSelection for Inversion {
    fn loss(&self) -> f64 {
        self.loss
    }

    fn inclusion(&self) -> Vec<[f64; 2]> {
        let of_row = |&row: &[f64; 2]| {
            self.nodes.iter().fold([0.0; 2], |[chosen, passed], &(point, share)| {
                let [case, control] = chances(row, point);
                [chosen + (share * case).re, passed + (share * control).re]
            })
        };
        self.rows.iter().map(of_row).collect()
    }

    /// It is the mean of the points' own variances, plus the variance of their means.
    fn add_variance(&self, x: MatRef<f64>, weight: f64, gram: &mut Mat<f64>) {
        // With the number of cases given, a shift of a column changes nothing. This one keeps the
        // points' means small.
        let spreads = faer::Col::from_fn(x.nrows(), |row| self.rows[row][0] * self.rows[row][1]);
        let centres = x.transpose() * &spreads / spreads.sum();
        let x =
            Mat::from_fn(x.nrows(), x.ncols(), |row, column| x[(row, column)] - centres[column]);

        // For each point, the real and imaginary parts of how far a row's chance is from p.
        let mut departures = Mat::zeros(2 * self.nodes.len(), x.nrows());
        let mut variances = vec![0.0; x.nrows()];
        for (index, &row) in self.rows.iter().enumerate() {
            let parts = departures.col_as_slice_mut(index).as_chunks_mut().0;
            for (&(point, share), parts) in self.nodes.iter().zip(parts) {
                let [case, control] = chances(row, point);
                variances[index] += (share * case * control).re;
                let departure = (point - 1.0) * row[0] * control;
                *parts = [departure.re, departure.im];
            }
        }
        let weighted = Mat::from_fn(x.nrows(), x.ncols(), |i, j| variances[i] * x[(i, j)]);
        matmul(&mut *gram, Accum::Add, x.transpose(), weighted, weight, Par::Seq);

        let means = departures * &x;
        let mut shared = Mat::zeros(means.nrows(), means.ncols());
        for column in 0..means.ncols() {
            let parts = means.col_as_slice(column).as_chunks().0.iter().zip(&self.nodes);
            let terms = parts.map(|(&[re, im], node)| (c64::new(re, im), node.1));
            let overall: f64 = terms.clone().map(|(mean, share)| (share * mean).re).sum();
            let products = terms.map(|(mean, share)| (share * (mean - overall)).conj());
            for (parts, own) in
                shared.col_as_slice_mut(column).as_chunks_mut().0.iter_mut().zip(products)
            {
                *parts = [own.re, own.im];
            }
        }
        matmul(gram, Accum::Add, means.transpose(), shared, weight, Par::Seq);
    }
}

#[cfg(test)]
mod tests {
    use super::super::chain::Chain;
    use super::*;

    #[test]
    fn it_agrees_with_the_recursion_down_to_the_least_probabilities() {
        let rng = &mut fastrand::Rng::with_seed(3);
        for (rows, cases, spread) in
            [(45, 20, 1.0), (300, 150, 0.0), (400, 31, 8.0), (700, 500, 60.0)]
        {
            let eta = Vec::from_iter((0..rows).map(|_| 1e3 + spread * rng.f64()));
            let x = Mat::from_fn(rows, 3, |_, column| 10.0 * column as f64 + rng.f64());
            let ways: [&dyn CaseSelection; 2] =
                [&Inversion::new(&eta, cases).unwrap(), &Chain::new(&eta, cases)];
            let [got, want] = ways.map(|way| {
                let mut gram = Mat::zeros(3, 3);
                way.add_variance(x.as_ref(), 2.0, &mut gram);
                ([vec![way.loss()], way.inclusion().concat()].concat(), gram)
            });
            for (got, want) in got.0.iter().zip(&want.0) {
                assert!((got / want - 1.0).abs() < 1e-8, "{rows} rows: {got:e}, not {want:e}");
            }
            assert!((got.1 - &want.1).norm_max() < 1e-9 * want.1.norm_max());
        }
    }
}
