//! What a study's runs say so far.

use oddsfit_core::special::Z_95;
use oddsfit_kernels::{dot, sum};
use serde::Serialize;

use super::{FailureStudy, Mixture, Stage};
use crate::figures::{number, percent};
use crate::render::{Page, Part};

/// With fewer failures than this, as their weights count them, the normal interval cannot be trusted.
const LEAST_EFFECTIVE: f64 = 20.0;

/// How far a study can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum FailureStatus {
    /// There is an estimate with an interval.
    Estimated,
    /// It has calls left, and no estimate yet.
    Running,
    /// The budget is spent, and no run failed.
    NoFailure,
    /// The budget is spent, and too few failures carry the estimate for it to have an interval.
    BudgetSpent,
}

/// The result of a study.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FailureEstimate {
    /// How far it can be trusted.
    pub status: FailureStatus,
    /// The probability of failure.
    pub probability: Option<f64>,
    /// Its 95% interval.
    pub ci: Option<[f64; 2]>,
    /// Its standard error over itself.
    pub relative_error: Option<f64>,
    /// A 95% bound from the draws of the inputs' own distribution, where there is no estimate and none of those failed.
    pub upper_bound: Option<f64>,
    /// The runs of the simulator.
    pub calls: usize,
    /// Those that failed.
    pub failures: usize,
    /// For each plane of the surrogate, its likeliest inputs. A curved boundary may have several planes.
    pub design_points: Vec<Vec<f64>>,
}

impl FailureStudy {
    /// What its runs say so far.
    pub fn estimate(&self) -> FailureEstimate {
        let of = |stage: Stage| self.runs.iter().filter(move |run| run.stage == stage);
        // The search's draws weigh next to nothing where the sampler goes, and stand in for it where it does not.
        let searched = of(Stage::Nominal).chain(of(Stage::Search));
        let (mut early, sampled) =
            (searched.clone().count() as f64, of(Stage::Estimate).count() as f64);
        let count = early + sampled;
        let searches = self.drawn.0.iter().take_while(|part| {
            early -= part.0;
            early > -0.5
        });
        let sampler =
            self.sampler.guarded().0.into_iter().map(|(share, cloud)| (share * sampled, cloud));
        let density = Mixture(searches.cloned().chain(sampler).collect());
        let failed = searched.chain(of(Stage::Estimate)).filter(|run| run.failed && sampled > 0.0);
        let weights = Vec::from_iter(failed.map(|run| density.weight(&run.point)));
        let (total, failures) = (sum(&weights), self.runs.iter().filter(|run| run.failed).count());
        let effective = total * total / dot(&weights, &weights);
        let status = match () {
            () if effective >= LEAST_EFFECTIVE => FailureStatus::Estimated,
            () if !self.asked.is_empty() => FailureStatus::Running,
            () if failures == 0 => FailureStatus::NoFailure,
            () => FailureStatus::BudgetSpent,
        };
        let found = (status == FailureStatus::Estimated)
            .then(|| (total, (effective.recip() - count.recip()).max(0.0).sqrt()));
        // Only the first batch's size was fixed before any outcome was seen, unless no run has failed.
        let nominal =
            of(Stage::Nominal).take(if failures == 0 { usize::MAX } else { self.batch() });
        let passes = nominal.clone().count() as f64;
        let bounded = found.is_none() && passes > 0.0 && !nominal.into_iter().any(|run| run.failed);
        let design_point = |plane: &super::Plane| {
            self.in_inputs(&Vec::from_iter(
                plane.normal.iter().map(|value| value * plane.distance.max(0.0)),
            ))
        };
        FailureEstimate {
            status,
            probability: found.map(|(mean, _)| mean.min(1.0)),
            ci: found
                .map(|(mean, error)| [-Z_95, Z_95].map(|z| (mean * (z * error).exp()).min(1.0))),
            relative_error: found.map(|(_, error)| error),
            upper_bound: bounded.then(|| -(0.05f64.ln() / passes).exp_m1()),
            calls: self.runs.len(),
            failures,
            design_points: self.planes.iter().map(design_point).collect(),
        }
    }
}

impl std::fmt::Display for FailureEstimate {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (calls, failures) = (self.calls, self.failures);
        let mut lines = vec![
            match (self.status, self.probability.zip(self.ci), self.relative_error) {
                (_, Some((chance, [low, high])), Some(error)) => format!(
                    "The probability of failure is {} (95% interval {} to {}; relative error {}), from {calls} calls.",
                    number(chance, 4),
                    number(low, 4),
                    number(high, 4),
                    percent(error)
                ),
                (FailureStatus::Running, ..) => format!(
                    "There is no estimate yet, after {calls} calls of which {failures} failed."
                ),
                (FailureStatus::NoFailure, ..) => format!(
                    "No failure was found in {calls} calls, so there is no estimate. A small region may have been missed."
                ),
                _ => format!(
                    "The budget of {calls} calls ran out before there was a sound estimate, though {failures} failed. Raise it."
                ),
            },
        ];
        lines.extend(self.upper_bound.map(|bound| {
            format!("With 95% confidence, the probability is below {}.", number(bound, 3))
        }));
        let listed = |point: &Vec<f64>| {
            format!(
                "A likeliest way to fail: {}",
                Vec::from_iter(point.iter().map(|&value| number(value, 4))).join(", ")
            )
        };
        Page(vec![Part::Text(lines), Part::Text(self.design_points.iter().map(listed).collect())])
            .fmt(out)
    }
}
