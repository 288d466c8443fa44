//! The inner problem of a proximal Newton step: a quadratic plus the penalty.

use faer::Mat;
use oddsfit_kernels::{Runtime, add_scaled, dot};

use super::penalty::CoefficientPenalty;
use crate::error::Result;
use crate::linalg::cholesky::Cholesky;

/// Sweeps between two Anderson extrapolations, as Bertrand and Massias (2021) recommend.
const MEMORY: usize = 5;
/// The most coordinates whose Hessian is formed explicitly: 72 MB.
pub(super) const EXPLICIT_LIMIT: usize = 3_000;
/// Up to this many coordinates, a factorization takes well under a millisecond.
const SMALL_FACE: usize = 200;

/// Nanoseconds of a sweep, for each coordinate and each cell of an explicit Hessian; and n³ over
/// the nanoseconds of a factorization. Rough figures that bear only on speed.
const COORDINATE_NS: f64 = 15.0;
const CELL_NS: f64 = 0.2;
const CHOLESKY_CUBES_PER_NS: f64 = 40.0;

/// A round limit. The outer loop goes on from wherever it is reached.
const MOST_SWEEPS: usize = 10_000;

/// The gain that is left is taken as a geometric series, with this ratio until there are two sweeps
/// to compare, and then within these limits. Rough, cautious figures.
const FIRST_RATE: f64 = 0.9;
const FASTEST_RATE: f64 = 0.5;
const SLOWEST_RATE: f64 = 0.99;

/// A share of the diagonal, some tens of epsilons, that lets exactly collinear columns factor.
const DAMPING: f64 = 1e-14;

/// How far a step goes past a breakpoint, so that rounding cannot leave the coefficient just short
/// of it.
const PAST_BREAKPOINT: f64 = 1e-12;

/// With this many rows for each coordinate, columns are seldom so alike that threads cannot sweep
/// parts of them at once. Neighbours, which most often are, go to one thread in runs. The parts must
/// together gain this share of what they would apart. Rough figures that bear only on speed.
const ROWS_PER_COORDINATE: usize = 4;
const NEIGHBOURS: usize = 16;
const LEAST_JOINT_GAIN: f64 = 0.6;

/// The nanoseconds that a thread's part of some work must take: to wake it, and for each value of the
/// vector that it gets a copy of.
const PART_NS: f64 = 1e5;
const COPIED_VALUE_NS: f64 = 10.0;

/// The parts into which to cut work of this `cost`, where each needs its own vector of this `length`.
pub(super) fn affordable_parts(cost: f64, length: usize, runtime: &Runtime) -> usize {
    ((cost / (PART_NS + COPIED_VALUE_NS * length as f64)) as usize).clamp(1, runtime.threads())
}

/// A Hessian H, with a state that is linear in a step d and from which Hd can be read.
pub(super) trait Hessian: Sync {
    fn state_size(&self) -> usize;
    fn diagonal(&self, i: usize) -> f64;
    /// (Hd)ᵢ.
    fn product(&self, i: usize, state: &[f64]) -> f64;
    /// Updates the state for a change in dᵢ.
    fn shift(&self, i: usize, change: f64, state: &mut [f64]);
    /// dᵀHd.
    fn form(&self, step: &[f64], state: &[f64]) -> f64;
    /// Roughly the nanoseconds of one sweep over all coordinates.
    fn sweep_cost(&self) -> f64;

    fn explicit(&self) -> Option<&Mat<f64>> {
        None
    }
}

/// A symmetric matrix in full. Its state is Hd itself.
impl Hessian for Mat<f64> {
    fn state_size(&self) -> usize {
        self.nrows()
    }

    fn diagonal(&self, i: usize) -> f64 {
        self[(i, i)]
    }

    fn product(&self, i: usize, state: &[f64]) -> f64 {
        state[i]
    }

    fn shift(&self, i: usize, change: f64, state: &mut [f64]) {
        add_scaled(state, change, self.col_as_slice(i));
    }

    fn form(&self, step: &[f64], state: &[f64]) -> f64 {
        dot(step, state)
    }

    fn sweep_cost(&self) -> f64 {
        self.nrows() as f64 * (COORDINATE_NS + CELL_NS * self.nrows() as f64)
    }

    fn explicit(&self) -> Option<&Mat<f64>> {
        Some(self)
    }
}

/// Minimize gradient·d + ½ dᵀHd + penalty(origin + d).
pub(super) struct QuadraticModel<'a> {
    pub hessian: &'a dyn Hessian,
    pub origin: &'a [f64],
    pub gradient: &'a [f64],
    pub penalties: &'a [CoefficientPenalty],
}

#[derive(Clone)]
struct Iterate {
    params: Vec<f64>,
    state: Vec<f64>,
}

impl QuadraticModel<'_> {
    /// Returns a point and the decrease there, which leaves about `share` of that decrease to be
    /// gained, or `floor` if that is more.
    pub fn solve(&self, share: f64, floor: f64, runtime: &Runtime) -> Result<(Vec<f64>, f64)> {
        self.descend(self.origin, share, floor, runtime)
    }

    /// Coordinate descent, sped up by Anderson extrapolation (Bertrand and Massias, 2021). Once it
    /// has cost as much as a factorization would, it gets the help of one.
    fn descend(
        &self,
        start: &[f64],
        share: f64,
        floor: f64,
        runtime: &Runtime,
    ) -> Result<(Vec<f64>, f64)> {
        let size = self.origin.len();
        let mut current =
            Iterate { params: self.origin.to_vec(), state: vec![0.0; self.hessian.state_size()] };
        self.move_to(&mut current, start);
        let factoring = (size as f64).powi(3) / CHOLESKY_CUBES_PER_NS / self.hessian.sweep_cost();
        let mut patience = (factoring
            + if self.hessian.explicit().is_some() { 1.0 } else { 0.5 * size as f64 })
            as usize;
        let (mut decrease, mut gains, mut recent) =
            (-self.value(&current), Vec::new(), vec![current.params.clone()]);
        let mut at_face_minimum = false;
        let is_narrow = size * ROWS_PER_COORDINATE <= self.hessian.state_size();
        let mut parts = if is_narrow {
            affordable_parts(self.hessian.sweep_cost(), self.hessian.state_size(), runtime)
        } else {
            1
        };
        for sweep in 0..MOST_SWEEPS {
            runtime.poll(0, 0)?;
            let shared = (parts > 1).then(|| self.sweep_in_parts(&mut current, parts, runtime));
            let gain = shared.transpose()?.flatten().unwrap_or_else(|| {
                parts = 1;
                self.sweep(&mut current, 0..size)
            });
            decrease += gain;
            gains.push(gain);
            let rate = if gains.len() > 1 {
                (gain / gains[gains.len() - 2]).min(SLOWEST_RATE)
            } else {
                FIRST_RATE
            };
            // Slow coordinate descent looks converged long before it is, so a factorization has the
            // last word if it can.
            let trusted = self.hessian.explicit().is_none() || at_face_minimum;
            if gain <= 0.0
                || (trusted && gain / (1.0 - rate.max(FASTEST_RATE)) <= floor.max(share * decrease))
            {
                break;
            }
            at_face_minimum = false;
            recent.push(current.params.clone());
            let before = current.params.clone();
            if let Some(matrix) = self.hessian.explicit().filter(|_| sweep >= patience) {
                // A sweep would bring back what a step has just zeroed, so while they are cheap the
                // steps go on.
                let steps = if size <= SMALL_FACE { size } else { 1 };
                at_face_minimum = (0..steps).any(|_| self.step_on_face(matrix, &mut current));
                patience = sweep + 1 + factoring as usize;
            } else if sweep >= patience && size <= EXPLICIT_LIMIT {
                return QuadraticModel {
                    hessian: &explicit_hessian(self.hessian, size, runtime)?,
                    ..*self
                }
                .descend(&current.params, share, floor, runtime);
            } else if recent.len() > MEMORY {
                extrapolated(&recent).map(|guess| self.try_point(&mut current, &guess));
            } else {
                continue;
            }
            recent = vec![current.params.clone()];
            if current.params != before {
                decrease = -self.value(&current);
            }
        }
        let decrease = -self.value(&current);
        Ok((current.params, decrease.max(0.0)))
    }

    /// Sweeps so many `parts` of the coordinates at once, each as if the others stood still, and
    /// returns the decrease. If they get in one another's way, it changes nothing and returns `None`.
    fn sweep_in_parts(
        &self,
        current: &mut Iterate,
        parts: usize,
        runtime: &Runtime,
    ) -> Result<Option<f64>> {
        let of_part =
            |part: usize| (0..self.origin.len()).filter(move |i| i / NEIGHBOURS % parts == part);
        let swept = runtime.unreported().map(0..parts, |part| {
            let mut own = current.clone();
            let gain = self.sweep(&mut own, of_part(part));
            add_scaled(&mut own.state, -1.0, &current.state);
            (own, gain)
        })?;
        let (mut joined, mut promised) = (current.clone(), 0.0);
        for (part, (own, gain)) in swept.iter().enumerate() {
            of_part(part).for_each(|i| joined.params[i] = own.params[i]);
            add_scaled(&mut joined.state, 1.0, &own.state);
            promised += gain;
        }
        let gain = self.value(current) - self.value(&joined);
        Ok((gain >= LEAST_JOINT_GAIN * promised).then(|| {
            *current = joined;
            promised
        }))
    }

    /// Minimizes over each of the `coordinates` in turn, and returns a lower bound on the decrease.
    fn sweep(&self, current: &mut Iterate, coordinates: impl Iterator<Item = usize>) -> f64 {
        let mut gain = 0.0;
        for i in coordinates {
            let penalty = &self.penalties[i];
            let (curvature, coefficient) = (self.hessian.diagonal(i), current.params[i]);
            let best = penalty.minimizer(
                coefficient,
                self.gradient[i] + self.hessian.product(i, &current.state),
                curvature,
            );
            if (best - coefficient).abs() > 4.0 * f64::EPSILON * coefficient.abs() {
                gain += 0.5 * (curvature + penalty.ridge) * (best - coefficient).powi(2);
                self.hessian.shift(i, best - coefficient, &mut current.state);
                current.params[i] = best;
            }
        }
        gain
    }

    fn value(&self, point: &Iterate) -> f64 {
        let step: Vec<f64> = point
            .params
            .iter()
            .zip(self.origin)
            .map(|(coefficient, origin)| coefficient - origin)
            .collect();
        let linear: f64 = (0..step.len())
            .map(|i| {
                self.gradient[i] * step[i] + self.penalties[i].rise(self.origin[i], point.params[i])
            })
            .sum();
        linear + 0.5 * self.hessian.form(&step, &point.state)
    }

    fn move_to(&self, point: &mut Iterate, target: &[f64]) {
        for (i, (coefficient, &target)) in point
            .params
            .iter_mut()
            .zip(target)
            .enumerate()
            .filter(|(_, (coefficient, target))| **coefficient != **target)
        {
            self.hessian.shift(i, target - *coefficient, &mut point.state);
            *coefficient = target;
        }
    }

    /// The nearest point to `guess` at which no coefficient has left its bounds or crossed zero.
    /// Such points are the `current` point's face.
    fn on_face(&self, current: &[f64], guess: &[f64]) -> Vec<f64> {
        let kept = |i: usize| {
            if self.penalties[i].lasso > 0.0 && guess[i] * current[i] <= 0.0 {
                0.0
            } else {
                self.penalties[i].clamp(guess[i])
            }
        };
        (0..guess.len()).map(kept).collect()
    }

    /// Moves to `guess`, brought back to the current face, if that is better.
    fn try_point(&self, current: &mut Iterate, guess: &[f64]) -> bool {
        let mut trial = current.clone();
        self.move_to(&mut trial, &self.on_face(&current.params, guess));
        let better = self.value(&trial) <= self.value(current);
        if better {
            *current = trial;
        }
        better
    }

    /// A Newton step on the coefficients that are neither zero nor at a bound. Returns whether it
    /// reached their minimum, as far as rounding can tell.
    fn step_on_face(&self, matrix: &Mat<f64>, current: &mut Iterate) -> bool {
        let (params, penalties) = (current.params.clone(), self.penalties);
        let moving: Vec<usize> = (0..params.len())
            .filter(|&i| {
                (params[i] != 0.0 || penalties[i].lasso == 0.0)
                    && penalties[i].low < params[i]
                    && params[i] < penalties[i].high
            })
            .collect();
        let cell = |i: usize, j: usize| {
            matrix[(moving[i], moving[j])]
                + if i == j {
                    penalties[moving[i]].ridge + DAMPING * matrix[(moving[i], moving[i])]
                } else {
                    0.0
                }
        };
        let Some(factor) = Cholesky::new(|| Mat::from_fn(moving.len(), moving.len(), cell)) else {
            return true;
        };
        let derivative = |&i: &usize| {
            -(self.gradient[i]
                + current.state[i]
                + penalties[i].ridge * params[i]
                + penalties[i].lasso * params[i].signum())
        };
        let mut step: Vec<f64> = moving.iter().map(derivative).collect();
        factor.solve_in_place(&mut step, 1);
        let along = |length: f64| {
            let mut guess = params.clone();
            moving.iter().zip(&step).for_each(|(&i, step)| guess[i] += length * step);
            guess
        };
        let (full, allowed) = (along(1.0), self.on_face(&params, &along(1.0)));
        let first_breakpoint = moving
            .iter()
            .filter(|&&i| allowed[i] != full[i])
            .map(|&i| (allowed[i] - params[i]) / (full[i] - params[i]))
            .fold(1.0, f64::min);
        // Going past the first breakpoint often zeroes several coefficients at once. Going to it
        // always helps.
        let lengths = [1.0, 0.5, 0.25].into_iter().filter(|&length| length > first_breakpoint);
        let moved = lengths
            .chain([first_breakpoint * (1.0 + PAST_BREAKPOINT)])
            .any(|length| self.try_point(current, &along(length)));
        first_breakpoint == 1.0 || !moved
    }
}

/// A `hessian` of so many coordinates, in full.
pub(super) fn explicit_hessian(
    hessian: &dyn Hessian,
    size: usize,
    runtime: &Runtime,
) -> Result<Mat<f64>> {
    let (mut matrix, mut state) = (Mat::zeros(size, size), vec![0.0; hessian.state_size()]);
    for j in 0..size {
        runtime.poll(0, 0)?;
        state.fill(0.0);
        hessian.shift(j, 1.0, &mut state);
        for i in j..size {
            matrix[(i, j)] = hessian.product(i, &state);
            matrix[(j, i)] = matrix[(i, j)];
        }
    }
    Ok(matrix)
}

/// The affine combination of `points` whose successive differences most nearly cancel.
fn extrapolated(points: &[Vec<f64>]) -> Option<Vec<f64>> {
    let differences: Vec<Vec<f64>> = points
        .windows(2)
        .map(|pair| pair[1].iter().zip(&pair[0]).map(|(b, a)| b - a).collect())
        .collect();
    let mut shares = vec![1.0; differences.len()];
    Cholesky::new(|| {
        Mat::from_fn(shares.len(), shares.len(), |i, j| dot(&differences[i], &differences[j]))
    })?
    .solve_in_place(&mut shares, 1);
    let (total, mut guess): (f64, _) = (shares.iter().sum(), vec![0.0; points[0].len()]);
    shares
        .iter()
        .zip(&points[1..])
        .for_each(|(share, point)| add_scaled(&mut guess, share / total, point));
    guess.iter().all(|value| value.is_finite()).then_some(guess)
}
