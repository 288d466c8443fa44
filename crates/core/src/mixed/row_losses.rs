//! The weighted loss of rows at several linear predictors each, and its derivatives.

use std::ops::Range;

use oddsfit_kernels::{Intervals, Tails};

use super::rows::{Response, Rows};
use crate::family::link::Link;

/// Values for each row in turn, at each of its points.
#[derive(Default)]
pub(super) struct RowLosses {
    /// The linear predictors η, which the caller sets.
    pub eta: Vec<f64>,
    pub loss: Vec<f64>,
    /// The loss's first, second and third derivatives in η.
    pub first: Vec<f64>,
    pub second: Vec<f64>,
    pub third: Vec<f64>,
    /// For an ordinal model, the derivatives in the level's width of the loss, of `first`, of
    /// `second`, and of the first of these.
    pub by_gap: [Vec<f64>; 4],
    /// The weights of the two outcomes at each point.
    repeated: [Vec<f64>; 2],
    tails: Tails,
    intervals: Intervals,
}

/// The derivative of f′/f at a point of the `tails`.
#[inline]
fn slope_change(link: Link, tails: &Tails, point: usize) -> f64 {
    match link {
        Link::Logit => -2.0 * tails.lower_rate[point] * tails.upper_rate[point],
        Link::Probit => -1.0,
        Link::Cloglog => -tails.upper_rate[point],
    }
}

fn sized(values: &mut Vec<f64>, length: usize) -> &mut [f64] {
    values.resize(length, 0.0);
    &mut values[..length]
}

impl RowLosses {
    /// Evaluates some rows of `data`, which have equally many of the linear predictors.
    pub fn fill(&mut self, data: &Rows, rows: Range<usize>, params: &[f64]) {
        let (length, points) = (self.eta.len(), self.eta.len() / rows.len());
        match &data.response {
            Response::Binomial(weights) => {
                data.link.fill(&mut self.tails, &self.eta);
                let mut weights = weights.each_ref().map(|own| &own[rows.clone()]);
                if points > 1 {
                    for (repeated, own) in self.repeated.iter_mut().zip(weights) {
                        repeated.clear();
                        own.iter().for_each(|&weight| {
                            repeated.extend(std::iter::repeat_n(weight, points))
                        });
                    }
                    weights = self.repeated.each_ref().map(|own| &own[..]);
                }
                self.tails
                    .binomial_losses(weights, [&mut self.loss, &mut self.first, &mut self.second]);
            }
            Response::Levels(levels, _) => {
                let [loss, first, second] = [&mut self.loss, &mut self.first, &mut self.second]
                    .map(|own| sized(own, length));
                let weights = &data.weights[rows.clone()];
                let [uppers, lowers] = &mut self.intervals.bounds;
                uppers.clear();
                lowers.clear();
                for (row, eta) in rows.zip(self.eta.chunks_exact(points)) {
                    let (upper, lower) = match levels[row] {
                        0 => (0.0, f64::NEG_INFINITY),
                        _ => (data.gap_of(row).map_or(f64::INFINITY, |gap| params[gap]), 0.0),
                    };
                    uppers.extend(eta.iter().map(|eta| upper - eta));
                    lowers.extend(eta.iter().map(|eta| lower - eta));
                }
                self.intervals.fill(data.link.distribution());
                let Intervals { log, rates: [uppers, lowers], tails: [above, below], .. } =
                    &self.intervals;
                let [log, uppers, lowers, above, below] =
                    [log, uppers, lowers, &above.density_slope, &below.density_slope]
                        .map(|own| &own[..length]);
                let [by_gap, mixed, _, twice] =
                    self.by_gap.each_mut().map(|own| sized(own, length));
                for (row, &weight) in weights.iter().enumerate() {
                    for i in row * points..length.min((row + 1) * points) {
                        let (upper, lower) = (weight * uppers[i], weight * lowers[i]);
                        let (at_upper, across) =
                            (upper * (uppers[i] - above[i]), upper * lowers[i]);
                        (loss[i], first[i]) = (-weight * log[i], upper - lower);
                        second[i] = at_upper - 2.0 * across + lower * (lowers[i] + below[i]);
                        (by_gap[i], mixed[i], twice[i]) = (-upper, across - at_upper, at_upper);
                    }
                }
            }
        }
    }

    /// Adds the third derivatives of the `rows` that were last evaluated, at one point each.
    pub fn fill_third(&mut self, data: &Rows, rows: Range<usize>) {
        // Those of −ln(F(a) − F(b)) in a alone and in b alone, given f/P and f′/f there.
        let at_upper = |rate: f64, tails: &Tails, i: usize| {
            let slope = tails.density_slope[i];
            -rate * ((rate - slope) * (2.0 * rate - slope) + slope_change(data.link, tails, i))
        };
        let at_lower = |rate: f64, tails: &Tails, i: usize| {
            let slope = tails.density_slope[i];
            rate * ((rate + slope) * (2.0 * rate + slope) + slope_change(data.link, tails, i))
        };
        let third = sized(&mut self.third, rows.len());
        if let (Link::Logit, Response::Binomial(_)) = (data.link, &data.response) {
            let factors = self.second.iter().zip(&self.tails.density_slope);
            return third.iter_mut().zip(factors).for_each(|(third, (a, b))| *third = a * b);
        }
        for (i, row) in rows.enumerate() {
            third[i] = match &data.response {
                Response::Binomial([events, others]) => {
                    let tails = &self.tails;
                    // An outcome that did not occur may have a rate too large to cube.
                    let rate = if data.link == Link::Cloglog && others[row] == 0.0 {
                        0.0
                    } else {
                        tails.upper_rate[i]
                    };
                    events[row] * at_upper(tails.lower_rate[i], tails, i)
                        + others[row] * at_lower(rate, tails, i)
                }
                Response::Levels(..) => {
                    let Intervals { rates, tails: [above, below], .. } = &self.intervals;
                    let (upper, lower) = (rates[0][i], rates[1][i]);
                    let aab = upper * lower * (2.0 * upper - above.density_slope[i]);
                    let abb = -upper * lower * (2.0 * lower + below.density_slope[i]);
                    let (aaa, bbb) = (at_upper(upper, above, i), at_lower(lower, below, i));
                    self.by_gap[2][i] = data.weights[row] * (aaa + 2.0 * aab + abb);
                    -data.weights[row] * (aaa + 3.0 * (aab + abb) + bbb)
                }
            };
        }
    }
}
