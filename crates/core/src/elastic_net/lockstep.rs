//! The paths of several folds of a tall problem, taken together.
//!
//! Folds have nearly the same Hessian, and so do neighbouring λ. So one Hessian serves all folds for
//! several λ, and one reading of the rows gives every fold's gradient. A fold that this does not suit
//! gets a Hessian of its own and, failing that, the ordinary solver.

use faer::Mat;

use super::penalty::{CoefficientPenalty, ElasticNetPenalty, duality_gap};
use super::proximal_newton::{
    RestrictedLoss, SETTLED_DECREASE, StepRequest, certified_gap, penalty, proximal_newton,
};
use super::tall::{Tall, penalties_at};
use super::{
    PathPoint, SMALL_PROBLEM, TALL_HESSIAN_COST, centre_free_columns, feasible, has_hessian_within,
};
use crate::dataset::information::Information;
use crate::error::Result;
use crate::family::InformationKind;
use crate::likelihood::Likelihood;
use crate::likelihood::precision::Precision;
use crate::solver::{Convergence, Settings, Solver};

/// Steps on another fold's Hessian gain digits at a steady rate, so they suit only this tolerance and
/// looser ones, and λ that fall by at most this factor. This and the figures below are rough, and
/// bear only on speed.
const LEAST_TOLERANCE: f64 = 1e-10;
const MOST_FALL: f64 = 2.0;

/// The most readings for one λ, after which the ordinary solver takes over.
const MOST_READINGS: usize = 8;

/// A Hessian is out of date once a step leaves this share of its decrease. It is recomputed ahead of
/// the next λ at the smaller share.
const SLOW_RATE: f64 = 0.02;
const LAGGING_RATE: f64 = 1e-3;

/// One that costs at most so many passes is recomputed after every step of so many tolerances.
const CHEAP_HESSIAN: f64 = 6.0;
const LONG_STEP: f64 = 2e4;

/// These bear on accuracy. A step is taken to leave a tenth of its decrease, as in the ordinary solver,
/// or a margin times what such a step was seen to leave, down to a limit.
const USUAL_RATE: f64 = 1.0 / SETTLED_DECREASE;
const RATE_MARGIN: f64 = 30.0;
const LEAST_RATE: f64 = 3e-3;
/// The last step is not checked on the rows, so no η may move further than its quadratic model holds.
const SHORT_STEP: f64 = 0.1;
/// The duality gap is usually one to three times the root of the relative decrease.
const MOST_GAP_RATIO: f64 = 20.0;
/// With less of a column's square than this, a step on the shared Hessian would leave over a tenth.
const LEAST_SQUARE_SHARE: f64 = 0.7;

/// The share of the tolerance that a step's own problem is solved to.
const INNER_TOLERANCE_SHARE: f64 = 1e-3;

/// One fold's training rows, its penalty, and the λ of its path.
pub struct FoldPath<'a> {
    /// The training rows, which are weights on a design that all folds share.
    pub likelihood: Likelihood<'a>,
    /// The penalty at λ = 1.
    pub penalty: ElasticNetPenalty,
    /// Falling values, as many as every other fold has.
    pub lambdas: Vec<f64>,
}

/// Whether folds of this `likelihood` are faster along these `lambdas` in [`lockstep_paths`] than apart.
pub fn suits_lockstep(likelihood: &Likelihood, lambdas: &[f64], settings: &Settings) -> bool {
    settings.tolerance >= LEAST_TOLERANCE
        && likelihood.size() > SMALL_PROBLEM
        && matches!(settings.solver, Solver::Auto | Solver::Cd)
        && settings.max_iterations >= MOST_READINGS
        && lambdas.len() > 1
        && lambdas.array_windows().all(|[first, next]| (1.0..=MOST_FALL).contains(&(first / next)))
        && likelihood.remote.is_none()
        && likelihood.family.coupling().is_some()
        && has_hessian_within(likelihood, TALL_HESSIAN_COST)
}

struct Fold<'a> {
    path: &'a FoldPath<'a>,
    tall: Tall<'a>,
    /// Each column's greatest size.
    extremes: &'a [f64],
    /// The last point that was evaluated.
    params: Vec<f64>,
    has_own_hessian: bool,
    /// The share of its decrease that a step on a new shared Hessian was last seen to leave.
    fresh_rate: f64,
    /// How far the last λ's optimum was from the first step towards it.
    miss: Vec<f64>,
    found: Vec<PathPoint>,
}

/// A fold's way to the optimum at one λ.
struct Attempt {
    penalties: Vec<CoefficientPenalty>,
    /// Where the next step ends, and where the first one did.
    target: Vec<f64>,
    first_target: Vec<f64>,
    /// The objective at the fold's point, and the decrease that each step has promised.
    value: f64,
    decreases: Vec<f64>,
}

impl Attempt {
    /// The share of its decrease that the step before this `index` left.
    fn rate(&self, index: usize) -> f64 {
        self.decreases.get(index).map_or(0.0, |own| own / self.decreases[index.max(1) - 1])
    }
}

impl Fold<'_> {
    fn lift(&self, params: &[f64]) -> Vec<f64> {
        self.path.likelihood.coordinates.lift(params)
    }

    /// A bound on how far a step to `target` moves any η. A row has few of the coded and sparse columns.
    fn reach(&self, target: &[f64]) -> f64 {
        let (likelihood, mut dense, mut scattered) = (&self.path.likelihood, 0.0, 0.0_f64);
        for ((index, to), from) in likelihood.coordinates.kept.iter().zip(target).zip(&self.params)
        {
            let column = index / likelihood.family.equations();
            let change = (to - from).abs() * self.extremes[column];
            match column < likelihood.data.design.head() {
                true => dense += change,
                false => scattered = scattered.max(change),
            }
        }
        dense + scattered * likelihood.data.design.scattered_per_row().ceil()
    }

    fn set_hessian(&mut self, information: &Information, weight: f64) {
        let own = &self.path.likelihood;
        let matrix: Mat<f64> = information.matrix(&own.coordinates.kept);
        self.tall.hessian = Some(matrix * (own.data.total_weight() / weight));
    }

    fn finish(&mut self, params: &[f64], [loss, value]: [f64; 2], convergence: Convergence) {
        let (path, mut params) = (self.path, self.lift(params));
        let lambda = path.lambdas[self.found.len()];
        centre_free_columns(&path.likelihood, &path.penalty, lambda, &mut params);
        self.found.push(PathPoint { params, loss, value, convergence });
    }

    /// Sets the `attempt`'s next target, and returns whether that is the optimum.
    ///
    /// It is if the decrease and the duality gap both show the present point to be within the tolerance
    /// over the `rate`, which is the share of its decrease that the step will leave.
    fn step(
        &mut self,
        attempt: &mut Attempt,
        is_slow: bool,
        rate: f64,
        settings: &Settings,
    ) -> Result<bool> {
        let (params, penalties) = (&self.params, &attempt.penalties[..]);
        let value = self.tall.evaluate(params)? + penalty(penalties, params);
        let (gradient, chi_square) = self.tall.gradient()?;
        let (target, decrease) = self.tall.propose(&StepRequest {
            params,
            gradient: &gradient,
            penalties,
            working: (0..params.len()).collect(),
            floor: INNER_TOLERANCE_SHARE * settings.tolerance * value,
            slow: is_slow,
            last_decrease: attempt.decreases.last().map_or(f64::INFINITY, |own| own / value),
            iterations: attempt.decreases.len(),
        })?;
        let coefficients = (0..params.len()).map(|i| (penalties[i], params[i], gradient[i]));
        let (gap, near) =
            (duality_gap(coefficients, chi_square) / value, settings.tolerance / rate);
        // An outlier can make the decrease tiny while the gap stays open.
        let is_consistent =
            gap <= settings.tolerance.max(MOST_GAP_RATIO * (decrease / value).sqrt());
        let is_last = decrease <= near * value
            && gap <= certified_gap(near)
            && is_consistent
            && self.reach(&target) <= SHORT_STEP;
        if is_last {
            let steps = attempt.decreases.len();
            let convergence = Convergence {
                solver: "cd".into(),
                passes: steps,
                iterations: steps + 1,
                gap,
                converged: true,
            };
            self.finish(
                &target,
                [value - decrease - penalty(penalties, &target), value - decrease],
                convergence,
            );
        }
        (attempt.target, attempt.value) = (target, value);
        attempt.decreases.push(decrease);
        Ok(is_last)
    }

    fn finish_alone(&mut self, attempt: &mut Attempt, settings: &Settings) -> Result<()> {
        (self.tall.last, self.tall.hessian, self.has_own_hessian) = (None, None, true);
        // Whatever troubled the steps could also pass for convergence at a loose tolerance.
        let settings = &Settings { tolerance: f64::EPSILON, ..*settings };
        let optimum =
            proximal_newton(&mut self.tall, &mut self.params, &attempt.penalties, settings)?;
        attempt.target.clone_from(&self.params);
        attempt.first_target.clone_from(&self.params);
        self.finish(&attempt.target, [optimum.loss, optimum.value], optimum.convergence);
        Ok(())
    }
}

/// Gives the folds without their own the Hessian of `all` rows at some `params`.
fn share_hessian(all: &Likelihood, folds: &mut [Fold], params: &[f64]) -> Result<()> {
    let mut all = all.clone();
    all.precision = Precision::Double;
    let (information, weight) =
        (all.information(params, InformationKind::Observed)?.extra, all.data.total_weight());
    folds
        .iter_mut()
        .filter(|fold| !fold.has_own_hessian)
        .for_each(|fold| fold.set_hessian(&information, weight));
    Ok(())
}

/// Takes every fold to its next λ, first sharing a new Hessian if the old one `is_lagging`. Returns
/// whether it then is.
fn advance(
    all: &Likelihood,
    folds: &mut [Fold],
    is_lagging: bool,
    settings: &Settings,
) -> Result<bool> {
    let (mut attempts, mut waiting) = (Vec::new(), Vec::new());
    for (index, fold) in folds.iter_mut().enumerate() {
        let (path, lambda) = (fold.path, fold.path.lambdas[fold.found.len()]);
        let mut attempt = Attempt {
            penalties: penalties_at(&path.likelihood, &path.penalty, lambda),
            target: Vec::new(),
            first_target: Vec::new(),
            value: f64::NAN,
            decreases: Vec::new(),
        };
        let is_done = fold.step(&mut attempt, false, USUAL_RATE, settings)?;
        attempt.first_target.clone_from(&attempt.target);
        if !is_done {
            // The first step misses by much the same from one λ to the next.
            for ((target, miss), own) in
                attempt.target.iter_mut().zip(&fold.miss).zip(&attempt.penalties)
            {
                let keeps_sign = *target * (*target + miss) > 0.0;
                *target = if keeps_sign { own.clamp(*target + miss) } else { *target };
            }
            waiting.push(index);
        }
        attempts.push(attempt);
    }
    let is_long =
        |attempt: &Attempt| attempt.decreases[0] > LONG_STEP * settings.tolerance * attempt.value;
    let is_worthwhile = attempts.iter().any(is_long) && has_hessian_within(all, CHEAP_HESSIAN);
    let (mut wants_hessian, mut is_fresh) = (is_lagging || is_worthwhile, false);
    for reading in 1.. {
        let Some(&first) = waiting.first() else { break };
        if std::mem::take(&mut wants_hessian) {
            share_hessian(all, folds, &folds[first].lift(&attempts[first].target))?;
            is_fresh = true;
        }
        let model = |&index: &usize| {
            (&folds[index].path.likelihood, folds[index].lift(&attempts[index].target))
        };
        let passes = all.chi_squares(&Vec::from_iter(waiting.iter().map(model)))?;
        for (index, totals) in std::mem::take(&mut waiting).into_iter().zip(passes) {
            let (fold, attempt) = (&mut folds[index], &mut attempts[index]);
            let value = totals.loss + penalty(&attempt.penalties, &attempt.target);
            let is_better = value <= attempt.value * (1.0 + all.noise())
                && oddsfit_kernels::sum(&totals.gradient).is_finite();
            if is_better && reading < MOST_READINGS {
                fold.params.clone_from(&attempt.target);
                fold.tall.last = Some((fold.params.clone(), totals));
                let is_slow = reading > 1 && attempt.rate(reading - 1) > SLOW_RATE;
                fold.has_own_hessian |= is_slow && is_fresh && reading > 2;
                let is_sharing = is_fresh && !fold.has_own_hessian;
                let rate = if is_sharing {
                    (RATE_MARGIN * fold.fresh_rate).clamp(LEAST_RATE, USUAL_RATE)
                } else {
                    USUAL_RATE
                };
                let is_done =
                    fold.step(attempt, is_slow && fold.has_own_hessian, rate, settings)?;
                if is_sharing && reading == 2 {
                    fold.fresh_rate = attempt.rate(reading);
                }
                if !is_done {
                    wants_hessian |=
                        !is_fresh && !fold.has_own_hessian && attempt.rate(reading) > SLOW_RATE;
                    waiting.push(index);
                }
            } else {
                fold.finish_alone(attempt, settings)?;
            }
        }
    }
    let mut lagging = 0;
    for (fold, attempt) in folds.iter_mut().zip(&attempts) {
        fold.miss = attempt
            .target
            .iter()
            .zip(&attempt.first_target)
            .map(|(last, first)| last - first)
            .collect();
        lagging += usize::from(!fold.has_own_hessian && attempt.rate(2) > LAGGING_RATE);
    }
    Ok(2 * lagging > folds.len())
}

/// Whether a fold's `own` moments keep their share of every column's square in `all` rows. A Hessian
/// that has an outlier or a rare level that the fold lacks would make its steps look final.
fn is_like(own: &[[f64; 2]], all: &[[f64; 2]]) -> bool {
    let least = LEAST_SQUARE_SHARE * own[0][0] / all[0][0];
    own.iter().zip(all).all(|(own, all)| own[1] == 0.0 || own[1] >= least * all[1])
}

/// Each fold's optimum at each of its λ. `all` has the rows of every fold.
pub fn lockstep_paths(
    all: &Likelihood,
    paths: &[FoldPath],
    settings: &Settings,
) -> Result<Vec<Vec<PathPoint>>> {
    let starts = Vec::from_iter(paths.iter().map(|path| {
        (&path.likelihood, feasible(&path.likelihood, &path.penalty, path.likelihood.start()))
    }));
    let extremes = &all.extremes()?;
    let begun =
        paths.iter().zip(&starts).zip(all.chi_squares(&starts)?).map(|((path, start), totals)| {
            let params = path.likelihood.coordinates.reduce(&start.1);
            let tall = Tall {
                likelihood: &path.likelihood,
                last: Some((params.clone(), totals)),
                hessian: None,
            };
            Fold {
                path,
                tall,
                extremes,
                params,
                has_own_hessian: false,
                fresh_rate: 1.0,
                miss: Vec::new(),
                found: Vec::new(),
            }
        });
    let (mut folds, mut is_lagging, moments) = (Vec::from_iter(begun), false, all.moments()?);
    for fold in &mut folds {
        fold.has_own_hessian = !is_like(&fold.path.likelihood.moments()?, &moments);
    }
    let single = all.in_single_precision(paths.len(), settings.tolerance);
    let copy = single
        .as_ref()
        .map(|_| all.data.design.in_single_precision(&all.runtime))
        .transpose()?
        .flatten();
    let mut quick = single.unwrap_or_else(|| all.clone());
    quick.data.design = copy.as_ref().unwrap_or(all.data.design);
    share_hessian(all, &mut folds, &starts[0].1)?;
    for step in 0..paths[0].lambdas.len() {
        all.runtime.poll(step, paths[0].lambdas.len())?;
        is_lagging = advance(&quick, &mut folds, is_lagging, settings)?;
        // Rounding may be what troubled such a fold.
        if folds.iter().any(|fold| fold.has_own_hessian) {
            quick = all.clone();
        }
    }
    Ok(folds.into_iter().map(|fold| fold.found).collect())
}
