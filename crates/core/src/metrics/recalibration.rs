//! Calibration by logistic fits to the predicted log odds: a line, a shift, and a smooth curve.

use std::borrow::Cow;

use faer::Mat;
use oddsfit_kernels::{Dense, Design, Layout, Runtime, dot};
use serde::{Deserialize, Serialize};

use super::ranking::{Cases, Ranking};
use crate::dataset::Dataset;
use crate::dataset::outcome::Outcome;
use crate::distributions::{Reference, logistic, logit};
use crate::error::{Error, Result};
use crate::estimate::Estimate;
use crate::family::binary::Binary;
use crate::family::link::Link;
use crate::inference::sandwich::{Clustering, Sandwich, sandwich};
use crate::likelihood::Likelihood;
use crate::linalg::product;
use crate::solver::{Settings, Solver};

/// Beyond this a row's working weight is below 1e-13, which makes the identity a poor start. A
/// rough figure.
const MODERATE_LOG_ODDS: f64 = 30.0;
/// The quantiles at which a curve is first and last drawn and, between them, Harrell's for four knots.
const QUANTILES: [f64; 6] = [0.01, 0.05, 0.35, 0.65, 0.95, 0.99];
/// The points of a curve, which is then smooth to the eye.
const CURVE_POINTS: usize = 50;
/// A curve whose log odds have a greater variance at a knot is not determined, as under separation.
const GREATEST_VARIANCE: f64 = 1e4;

/// One point of a smooth calibration curve.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct CurvePoint {
    /// A predicted probability.
    pub predicted: f64,
    /// The share of events that rows with it have.
    pub observed: f64,
    /// The interval of that.
    pub ci: Option<[f64; 2]>,
}

/// An estimate, with an interval if one is wanted.
pub type Bounded = (f64, Option<[f64; 2]>);

/// How rows vary from sample to sample.
pub struct Sampling<'a> {
    /// The confidence level.
    pub level: f64,
    /// Each row's cluster, numbered from 0, if they have any.
    pub clusters: Option<&'a [u32]>,
}

/// Fits of outcomes to the finite log odds that were predicted for them.
pub struct Recalibrator<'a> {
    log_odds: &'a [f64],
    cases: Cases<'a>,
    /// The least and the greatest log odds of the other rows, and of the events.
    ranges: [[f64; 2]; 2],
    clustering: Option<Clustering>,
    /// The half-width of an interval in standard errors, if intervals are wanted.
    critical: Option<f64>,
    runtime: &'a Runtime,
}

/// The coefficients of a fit, with any covariance.
struct Fitted(Vec<f64>, Option<Mat<f64>>);

/// The two curved columns of the natural cubic spline that has these `knots`, at `x`.
fn curved(knots: &[f64], x: f64) -> [f64; 2] {
    let cube = |knot: usize| (x - knots[knot]).max(0.0).powi(3);
    let secant = |knot: usize| (cube(knot) - cube(3)) / (knots[3] - knots[knot]);
    [0, 1].map(|knot| (secant(knot) - secant(2)) / (knots[3] - knots[0]))
}

impl<'a> Recalibrator<'a> {
    /// Intervals are found only if their `sampling` is given.
    pub fn new(
        log_odds: &'a [f64],
        cases: Cases<'a>,
        sampling: Option<Sampling>,
        runtime: &'a Runtime,
    ) -> Self {
        let mut ranges = [[f64::INFINITY, f64::NEG_INFINITY]; 2];
        for (row, (&score, &share)) in log_odds.iter().zip(cases.shares).enumerate() {
            for ([low, high], present) in ranges.iter_mut().zip([share < 1.0, share > 0.0]) {
                let own = if present && cases.weight(row) > 0.0 { score } else { f64::NAN };
                (*low, *high) = (low.min(own), high.max(own));
            }
        }
        let clustering = sampling.as_ref().and_then(|own| own.clusters).map(|codes| {
            let count = codes.iter().max().map_or(0, |&last| last as usize + 1);
            Clustering {
                codes: codes.into(),
                factors: vec![count as f64 / (count as f64 - 1.0); count],
                is_subtracted: false,
            }
        });
        let df = clustering.as_ref().map(|own| own.factors.len() as f64 - 1.0);
        let critical = sampling
            .filter(|_| df != Some(0.0))
            .map(|own| Reference { level: own.level, df }.critical());
        Self { log_odds, cases, ranges, clustering, critical, runtime }
    }

    /// The fit to an intercept and some `columns`, of which the first is the log odds. Without any,
    /// those are an offset.
    fn fit(&self, columns: Vec<Cow<[f64]>>) -> Result<Option<Fitted>> {
        let (outcome, family) =
            (Outcome::Shares(self.cases.shares.into()), Binary::new(Link::Logit));
        let (size, offset) = (columns.len() + 1, columns.is_empty().then_some(self.log_odds));
        let design = Design::new(
            self.log_odds.len(),
            Some(Dense::Double(Layout::Columns(columns))),
            Vec::new(),
            None,
        );
        let data =
            Dataset { weights: self.cases.weights, offset, ..Dataset::new(&design, &outcome) };
        let likelihood =
            Likelihood::new(data, &family, &Vec::from_iter(0..size), self.runtime.clone());
        // Nearly calibrated log odds start near their optimum, and extreme ones start from the null model.
        let is_near =
            self.ranges.as_flattened().iter().all(|score| score.abs() < MODERATE_LOG_ODDS);
        let start = is_near.then(|| (0..size).map(|own| f64::from(own == 1)).collect());
        let covariance = |estimate: &Estimate| match &self.clustering {
            Some(own) => {
                sandwich(estimate, Sandwich::Clustered(std::slice::from_ref(own), None), None)
                    .map(|own| own.covariance)
            }
            None if self.cases.sampled => {
                sandwich(estimate, Sandwich::Plain, None).map(|own| own.covariance)
            }
            None => estimate.covariance(),
        };
        let settings = Settings { solver: Solver::Newton, ..Settings::default() };
        let found = Estimate::ridge(&likelihood, vec![0.0; size], start, &settings)
            .and_then(Estimate::converged)
            .and_then(|own| {
                Ok(Fitted(
                    own.parameters().into(),
                    self.critical.map(|_| covariance(&own)).transpose()?,
                ))
            });
        match found {
            Err(Error::Interrupted) => Err(Error::Interrupted),
            other => Ok(other.ok()),
        }
    }

    /// A linear function of some coefficients.
    fn bounded(&self, Fitted(values, covariance): &Fitted, factors: &[f64]) -> Bounded {
        let (value, variance) = (
            dot(values, factors),
            covariance.as_ref().map(|own| dot(&product(own, factors), factors)),
        );
        let half =
            self.critical.zip(variance).map(|(critical, variance)| critical * variance.sqrt());
        (value, half.filter(|own| own.is_finite()).map(|half| [value - half, value + half]))
    }

    /// The intercept and the slope, unless the log odds separate the outcomes or do not vary.
    pub fn line(&self) -> Result<Option<[Bounded; 2]>> {
        // With one column, the outcomes overlap exactly when their ranges do.
        let [others, events] = self.ranges;
        let found = (others[1] > events[0] && events[1] > others[0])
            .then(|| self.fit(vec![self.log_odds.into()]));
        Ok(found
            .transpose()?
            .flatten()
            .map(|fit| [[1.0, 0.0], [0.0, 1.0]].map(|own| self.bounded(&fit, &own))))
    }

    /// The intercept when the slope is held at 1.
    pub fn shift(&self) -> Result<Option<Bounded>> {
        let found = self.ranges.iter().all(|[low, high]| low <= high).then(|| self.fit(Vec::new()));
        Ok(found.transpose()?.flatten().map(|fit| self.bounded(&fit, &[1.0])))
    }

    /// The events over the sum of the `probabilities`, in rows that have these `cases`.
    pub fn observed_over_expected(&self, probabilities: &[f64], cases: Cases) -> Option<Bounded> {
        let rows = || {
            (0..probabilities.len())
                .map(|row| (cases.weight(row), cases.shares[row], probabilities[row]))
        };
        let (observed, expected) =
            rows().fold((0.0, 0.0), |sums, (w, y, p)| (sums.0 + w * y, sums.1 + w * p));
        let ratio = Some(observed / expected).filter(|own| own.is_finite())?;
        let squares: f64 = match &self.clustering {
            Some(Clustering { codes, factors, .. }) => {
                let mut sums = vec![0.0; factors.len()];
                codes
                    .iter()
                    .zip(rows())
                    .for_each(|(&code, (w, y, p))| sums[code as usize] += w * (y - ratio * p));
                oddsfit_kernels::weighted_dot(factors, &sums, &sums)
            }
            None if cases.sampled => rows().map(|(w, y, p)| (w * (y - ratio * p)).powi(2)).sum(),
            None => rows()
                .map(|(w, y, p)| w * (y * (1.0 - 2.0 * ratio * p) + (ratio * p).powi(2)))
                .sum(),
        };
        let factor = self.critical.map(|critical| (critical * squares.sqrt() / observed).exp());
        Some((ratio, factor.map(|factor| [ratio / factor, ratio * factor])))
    }

    /// The curve of a spline of four knots, and its mean distance from the diagonal, which is the
    /// integrated calibration index (Austin and Steyerberg, 2019). `ranking` is of the probabilities.
    pub fn curve(&self, ranking: &Ranking) -> Result<Option<(Vec<CurvePoint>, f64)>> {
        let quantiles = ranking.quantiles(&QUANTILES);
        let knots = Vec::from_iter(quantiles[1..5].iter().copied().map(logit));
        let is_apart = |[low, high]: &[f64; 2]| {
            high - low > 1e-6 * (knots[3] - knots[0]) && (high - low).is_finite()
        };
        if !knots.array_windows().all(is_apart) {
            return Ok(None);
        }
        let (first, second): (Vec<f64>, Vec<f64>) =
            self.log_odds.iter().map(|&x| <(f64, f64)>::from(curved(&knots, x))).unzip();
        let Some(fit) = self.fit(vec![self.log_odds.into(), (&first).into(), (&second).into()])?
        else {
            return Ok(None);
        };
        let at = |x: f64| self.bounded(&fit, &[[1.0, x], curved(&knots, x)].concat());
        let is_loose = |&knot: &f64| {
            at(knot).0.abs() > MODERATE_LOG_ODDS
                || at(knot).1.is_some_and(|[low, high]| (high - low).powi(2) > GREATEST_VARIANCE)
        };
        if knots.iter().any(is_loose) {
            return Ok(None);
        }
        let [low, high] = [0, 1].map(|end| {
            if logit(quantiles[5 * end]).is_finite() {
                quantiles[5 * end]
            } else {
                quantiles[1 + 3 * end]
            }
        });
        let point = |step: usize| {
            let predicted = low + (high - low) * step as f64 / (CURVE_POINTS - 1) as f64;
            let (value, ci) = at(logit(predicted));
            CurvePoint { predicted, observed: logistic(value), ci: ci.map(|own| own.map(logistic)) }
        };
        let (mut distance, mut total) = (0.0, 0.0);
        for (row, &x) in self.log_odds.iter().enumerate() {
            let smoothed = fit.0[0] + fit.0[1] * x + fit.0[2] * first[row] + fit.0[3] * second[row];
            distance += self.cases.weight(row) * (logistic(smoothed) - logistic(x)).abs();
            total += self.cases.weight(row);
        }
        Ok(Some(((0..CURVE_POINTS).map(point).collect(), distance / total)))
    }
}
