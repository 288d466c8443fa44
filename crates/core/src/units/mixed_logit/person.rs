//! One person's likelihood: the integral over their tastes ξ, with its derivatives by Louis's identity.
//!
//! The points follow the mode and the curvature of the person's posterior, and are held still in the
//! derivatives. Whatever has a value at each point is a column, so that the work runs in vectors.

use faer::linalg::solvers::Solve;
use faer::{ColRef, Mat, MatRef, Side};
use oddsfit_kernels::{
    add_scaled, dot, exp_in_place, log1p_in_place, sum, weighted_dot, with_products,
};

use super::Panel;
use super::rules::Points;
use crate::solver::modified_newton::Evaluation;

/// The points that are evaluated at once. A round number.
const POINTS_AT_ONCE: usize = 256;
/// An alternative with a utility so far above the chosen one's leaves a point no weight. It cannot overflow.
const GREATEST_UTILITY: f64 = 600.0;
/// The search for a mode ends at this Newton decrement, or after so many steps.
const MODE_DECREMENT: f64 = 1e-7;
const MOST_STEPS: usize = 60;

/// The model's parameters, as one person's likelihood reads them.
pub(super) struct Parameters<'a> {
    pub coefficients: &'a [f64],
    /// Λ, which makes tastes v = Λξ.
    pub factor: Mat<f64>,
}

/// The alternatives that a person passed over, each less the one that was chosen.
pub(super) struct Person<'a> {
    panel: &'a Panel,
    params: &'a Parameters<'a>,
    /// Each set's number of those alternatives, and its weight within the person.
    sets: Vec<(usize, f64)>,
    utilities: Vec<f64>,
    /// Their features, and those of them that tastes multiply.
    features: Mat<f64>,
    random: Mat<f64>,
}

/// The likelihood at some points.
struct AtPoints {
    /// The derivatives of the coefficients in the tastes v.
    rates: Mat<f64>,
    tastes: Mat<f64>,
    /// Each alternative's probability, times its set's weight.
    shares: Mat<f64>,
    logs: Vec<f64>,
}

/// What a person's posterior is near: ξ = `mode` + `root` t.
pub(super) struct Centre {
    mode: Vec<f64>,
    root: Mat<f64>,
    /// The log of the integrand at the mode.
    peak: f64,
}

impl<'a> Person<'a> {
    pub fn new(panel: &'a Panel, params: &'a Parameters<'a>, person: usize) -> Self {
        let (choices, sets) = (&panel.choices, &panel.people[person]);
        let passed =
            |&set: &usize| choices.rows_of(set).skip(1).map(move |row| (row, choices.starts[set]));
        let rows = Vec::from_iter(sets.iter().flat_map(passed));
        let utility = |row: usize| choices.utility(row, params.coefficients);
        let feature = |row: usize, index: usize| {
            choices
                .row(row)
                .get(index)
                .copied()
                .unwrap_or_else(|| panel.extra[index - choices.width()][row])
        };
        let features = Mat::from_fn(rows.len(), choices.width() + panel.extra.len(), |i, j| {
            feature(rows[i].0, j)
        });
        let within = |set: usize| if panel.weights_people { 1.0 } else { choices.weights[set] };
        Self {
            panel,
            params,
            sets: sets.iter().map(|&set| (choices.rows_of(set).len() - 1, within(set))).collect(),
            utilities: rows.iter().map(|&(row, chosen)| utility(row) - utility(chosen)).collect(),
            random: Mat::from_fn(rows.len(), panel.places.len(), |i, effect| {
                features[(i, panel.places[effect])]
            }),
            features,
        }
    }

    fn at(&self, points: MatRef<f64>) -> AtPoints {
        let (count, tastes) = (points.nrows(), points * self.params.factor.transpose());
        let (mut changes, mut rates) = (tastes.clone(), Mat::ones(count, tastes.ncols()));
        for effect in self.panel.lognormal_effects() {
            let (median, own) = (
                self.params.coefficients[self.panel.places[effect]],
                changes.col_as_slice_mut(effect),
            );
            exp_in_place(own);
            own.iter_mut()
                .zip(rates.col_as_slice_mut(effect))
                .for_each(|(own, rate)| (*rate, *own) = (median * *own, median * (*own - 1.0)));
        }
        let (mut shares, mut logs, mut first) =
            (changes * self.random.transpose(), vec![0.0; count], 0);
        let (mut totals, mut scales) = (vec![0.0; count], vec![0.0; count]);
        for &(size, weight) in &self.sets {
            totals.fill(0.0);
            for row in first..first + size {
                let (own, utility) = (shares.col_as_slice_mut(row), self.utilities[row]);
                own.iter_mut().for_each(|own| {
                    *own = if *own + utility < GREATEST_UTILITY {
                        *own + utility
                    } else {
                        GREATEST_UTILITY
                    }
                });
                exp_in_place(own);
                add_scaled(&mut totals, 1.0, own);
            }
            scales
                .iter_mut()
                .zip(&totals)
                .for_each(|(scale, total)| *scale = weight / (1.0 + total));
            for row in first..first + size {
                shares
                    .col_as_slice_mut(row)
                    .iter_mut()
                    .zip(&scales)
                    .for_each(|(own, scale)| *own *= scale);
            }
            log1p_in_place(&mut totals);
            add_scaled(&mut logs, -weight, &totals);
            first += size;
        }
        AtPoints { rates, tastes, shares, logs }
    }

    /// Each set's rows, and its weight.
    fn spans(&self) -> impl Iterator<Item = (std::ops::Range<usize>, f64)> {
        self.sets.iter().scan(0, |next, &(size, weight)| {
            Some((std::mem::replace(next, *next + size)..*next, weight))
        })
    }

    /// The log integrand at a `point`, its gradient, and the lower triangle of its Gauss–Newton curvature.
    fn local(&self, point: &[f64]) -> (f64, Mat<f64>, Mat<f64>) {
        let (size, factor, rows) = (point.len(), &self.params.factor, self.utilities.len());
        let (mut shares, mut slopes) = (self.utilities.clone(), vec![0.0; rows * size]);
        for effect in 0..size {
            let (taste, column) = (
                (0..=effect).map(|axis| factor[(effect, axis)] * point[axis]).sum::<f64>(),
                self.random.col_as_slice(effect),
            );
            let median = self.panel.is_lognormal[effect]
                .then(|| self.params.coefficients[self.panel.places[effect]]);
            let (change, rate) =
                median.map_or((taste, 1.0), |own| (own * taste.exp_m1(), own * taste.exp()));
            add_scaled(&mut shares, change, column);
            for axis in (0..=effect).filter(|&axis| factor[(effect, axis)] != 0.0) {
                add_scaled(
                    &mut slopes[axis * rows..][..rows],
                    rate * factor[(effect, axis)],
                    column,
                );
            }
        }
        shares.iter_mut().for_each(|own| *own = own.min(GREATEST_UTILITY));
        exp_in_place(&mut shares);
        let (mut log, mut weighted) = (-0.5 * dot(point, point), vec![0.0; rows * size]);
        let mut gradient = Mat::from_fn(size, 1, |axis, _| -point[axis]);
        for (span, weight) in self.spans() {
            let (own, total) =
                (&shares[span.clone()], 1.0 + shares[span.clone()].iter().sum::<f64>());
            log -= weight * total.ln();
            for (axis, (weighted, slopes)) in
                weighted.chunks_mut(rows).zip(slopes.chunks(rows)).enumerate()
            {
                let each = || own.iter().zip(&slopes[span.clone()]);
                let mean = each().map(|(odds, slope)| odds * slope).sum::<f64>() / total;
                gradient[(axis, 0)] -= weight * mean;
                weighted[span.clone()]
                    .iter_mut()
                    .zip(each())
                    .for_each(|(own, (odds, slope))| *own = weight / total * odds * (slope - mean));
            }
        }
        let entry = |i: usize, j: usize| {
            if j <= i {
                f64::from(i == j) + dot(&slopes[i * rows..][..rows], &weighted[j * rows..][..rows])
            } else {
                0.0
            }
        };
        (log, gradient, Mat::from_fn(size, size, entry))
    }

    /// Finds the mode by Newton's method, unless the parameters are too wild for that.
    pub fn centre(&self) -> Option<Centre> {
        let mut mode = vec![0.0; self.panel.places.len()];
        let (mut here, mut length) = (self.local(&mode), 1.0);
        for steps in 1.. {
            let factor = here.2.llt(Side::Lower).ok()?;
            let step = factor.solve(&here.1);
            if dot(step.col_as_slice(0), here.1.col_as_slice(0)) < MODE_DECREMENT
                || steps == MOST_STEPS
            {
                let root = factor.solve(factor.L().to_owned());
                return Some(Centre { mode, root, peak: here.0 });
            }
            let mut trial = mode.clone();
            add_scaled(&mut trial, length, step.col_as_slice(0));
            match self.local(&trial) {
                there if there.0 >= here.0 => (mode, here, length) = (trial, there, 1.0),
                _ => length *= 0.25,
            }
        }
        None
    }

    /// A `centre` from other parameters.
    pub fn kept(&self, centre: &Centre) -> Centre {
        Centre {
            mode: centre.mode.clone(),
            root: centre.root.clone(),
            peak: self.local(&centre.mode).0,
        }
    }

    /// Shows `visit` each batch of ξ, the likelihood there, and the weights. Returns their sum and the log-likelihood.
    fn integrate(
        &self,
        centre: &Centre,
        (points, signs): (&Points, u64),
        mut visit: impl FnMut(&Mat<f64>, &AtPoints, &[f64]),
    ) -> (f64, f64) {
        let (size, mut total) = (centre.mode.len(), 0.0);
        let root = Mat::from_fn(size, size, |i, j| {
            centre.root[(j, i)] * if signs >> i & 1 == 0 { 1.0 } else { -1.0 }
        });
        for (batch, logs) in points.1.chunks(POINTS_AT_ONCE).enumerate() {
            let mut moved = points.0.subrows(batch * POINTS_AT_ONCE, logs.len()) * &root;
            let mut weights = Vec::from_iter(logs.iter().map(|log| log - centre.peak));
            for (axis, mode) in centre.mode.iter().enumerate() {
                for (own, weight) in moved.col_as_slice_mut(axis).iter_mut().zip(&mut weights) {
                    *own += mode;
                    *weight -= 0.5 * *own * *own;
                }
            }
            let found = self.at(moved.as_ref());
            add_scaled(&mut weights, 1.0, &found.logs);
            exp_in_place(&mut weights);
            total += sum(&weights);
            visit(&moved, &found, &weights);
        }
        (
            total,
            centre.peak
                + total.ln()
                + (0..size).map(|axis| centre.root[(axis, axis)].ln()).sum::<f64>(),
        )
    }

    /// The posterior mean and deviation of each of the tastes v.
    pub fn tastes(&self, centre: &Centre, points: (&Points, u64)) -> Vec<[f64; 2]> {
        let mut moments = vec![[0.0; 2]; centre.mode.len()];
        let (total, _) = self.integrate(centre, points, |_, found, weights| {
            for (effect, [first, second]) in moments.iter_mut().enumerate() {
                let own = found.tastes.col_as_slice(effect);
                (*first, *second) =
                    (*first + dot(weights, own), *second + weighted_dot(weights, own, own));
            }
        });
        moments
            .into_iter()
            .map(|[first, second]| {
                [first / total, (second / total - (first / total).powi(2)).max(0.0).sqrt()]
            })
            .collect()
    }

    /// The information about each pair of features at each point, with the pair (i, j ≤ i) in column i (i + 1)/2 + j.
    fn information(&self, shares: &Mat<f64>) -> Mat<f64> {
        let (features, pairs) = (
            &self.features,
            Vec::from_iter((0..self.features.ncols()).flat_map(|i| (0..=i).map(move |j| (i, j)))),
        );
        let mut information = shares
            * Mat::from_fn(features.nrows(), pairs.len(), |row, pair| {
                features[(row, pairs[pair].0)] * features[(row, pairs[pair].1)]
            });
        for (rows, weight) in self.spans().filter(|span| span.1 > 0.0) {
            let means =
                shares.get(.., rows.clone()) * (features.get(rows, ..) * weight.sqrt().recip());
            for (pair, &(i, j)) in pairs.iter().enumerate() {
                with_products(
                    information.col_as_slice_mut(pair),
                    [means.col_as_slice(i), means.col_as_slice(j)],
                    |own, product| own - product,
                );
            }
        }
        information
    }

    pub fn evaluate(
        &self,
        centre: &Centre,
        points: (&Points, u64),
        with_hessian: bool,
    ) -> Evaluation {
        let (panel, width) = (self.panel, self.panel.choices.width());
        let size = width + panel.entries.len();
        // Each parameter acts through one feature's coefficient.
        let feature = |index: usize| {
            index.checked_sub(width).map_or(index, |entry| panel.places[panel.entries[entry].0])
        };
        let (mut gradient, mut hessian) = (vec![0.0; size], Mat::<f64>::zeros(size, size));
        let (total, log) = self.integrate(centre, points, |moved, found, weights| {
            let (by_feature, mut factors) =
                (&found.shares * &self.features, Mat::ones(weights.len(), size));
            for effect in panel.lognormal_effects() {
                let own = factors.col_as_slice_mut(panel.places[effect]);
                own.copy_from_slice(found.tastes.col_as_slice(effect));
                exp_in_place(own);
            }
            for (entry, &(row, column)) in panel.entries.iter().enumerate() {
                multiply(
                    factors.col_as_slice_mut(width + entry),
                    [found.rates.col_as_slice(row), moved.col_as_slice(column)],
                );
            }
            let mut scores = Mat::zeros(weights.len(), size);
            for (index, total) in gradient.iter_mut().enumerate() {
                multiply(
                    scores.col_as_slice_mut(index),
                    [factors.col_as_slice(index), by_feature.col_as_slice(feature(index))],
                );
                *total += dot(weights, scores.col_as_slice(index));
            }
            if !with_hessian {
                return;
            }
            let (information, weighted) =
                (self.information(&found.shares), &mut vec![0.0; weights.len()]);
            for first in 0..size {
                multiply(weighted, [weights, factors.col_as_slice(first)]);
                for second in 0..=first {
                    let (i, j) =
                        (feature(first).max(feature(second)), feature(first).min(feature(second)));
                    let mut own = weighted_dot(
                        weighted,
                        factors.col_as_slice(second),
                        information.col_as_slice(i * (i + 1) / 2 + j),
                    ) - weighted_dot(
                        weights,
                        scores.col_as_slice(first),
                        scores.col_as_slice(second),
                    );
                    if first >= width
                        && i == j
                        && panel.is_lognormal[panel.entries[first - width].0]
                    {
                        own += weighted_dot(
                            weights,
                            moved.col_as_slice(panel.entries[first - width].1),
                            scores.col_as_slice(second),
                        );
                    }
                    hessian[(first, second)] += own;
                }
            }
        });
        gradient.iter_mut().for_each(|own| *own /= total);
        let whole = || {
            crate::linalg::symmetric(&hessian) / total
                + ColRef::from_slice(&gradient) * ColRef::from_slice(&gradient).transpose()
        };
        Evaluation { loss: -log, hessian: with_hessian.then(whole), gradient }
    }
}

fn multiply(products: &mut [f64], factors: [&[f64]; 2]) {
    with_products(products, factors, |_, product| product);
}
