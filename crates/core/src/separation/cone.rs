//! Projection onto the cone of directions that make no comparison worse.
//!
//! The cone is {d : aᵢ·d ≥ 0}. The projection of c is c + Σ λᵢaᵢ for the λ ≥ 0 that makes it
//! shortest, a non-negative least-squares problem (Lawson and Hanson, 1974). It answers what the
//! separation LP asks, whether any d in the cone has c·d > 0, and unlike the simplex method it
//! does not stall at the apex, where every constraint is tight at once.

use std::collections::HashSet;

use oddsfit_kernels::{Runtime, add_scaled, dot};

use crate::error::{Error, Result};
use crate::linalg::gram_schmidt::{back_substitute, orthogonalize};

/// A constraint that a unit direction violates by less than this is a tie. A rough figure, well
/// above the rounding of a dot product.
pub(super) const FEASIBLE: f64 = 1e-11;
/// A unit vector whose projection is shorter than this has none: ten times [`FEASIBLE`].
const VANISHED: f64 = 1e-10;

/// A generous guard against cycling. The method usually takes a few steps a dimension.
const STEPS_PER_DIMENSION: usize = 200;
const SPARE_STEPS: usize = 1000;

/// How many violated constraints one pass brings in. Rough figures that bear only on speed.
const FETCHED_PER_DIMENSION: usize = 4;
const SPARE_FETCHED: usize = 16;

/// One search of the working set offers a constraint for every so many dimensions, since with many
/// the search costs more than an admission. A rough figure that bears only on speed.
const DIMENSIONS_PER_ADMISSION: usize = 4;

/// Constraints that are too many to hold. Their vectors have a length of about 1.
pub(super) trait Normals: Sync {
    /// About `most` of the aᵢ that `direction` violates, the worst among them.
    fn violated(&self, direction: &[f64], most: usize) -> Result<Vec<Vec<f64>>>;
}

/// A cone, with the constraints that have mattered so far.
pub(super) struct Cone<'a> {
    normals: &'a dyn Normals,
    runtime: &'a Runtime,
    working_set: Vec<Vec<f64>>,
    seen: HashSet<Vec<u64>>,
}

impl<'a> Cone<'a> {
    pub fn new(normals: &'a dyn Normals, runtime: &'a Runtime) -> Self {
        Self { normals, runtime, working_set: Vec::new(), seen: HashSet::new() }
    }

    /// The unit direction in the cone nearest to `target`, or `None` if none has a positive product
    /// with it.
    pub fn project(&mut self, target: &[f64]) -> Result<Option<Vec<f64>>> {
        let Some(target) = unit(target.to_vec(), 0.0) else { return Ok(None) };
        let (size, mut active) = (target.len(), ActiveSet::default());
        let mut refused = HashSet::new();
        for _ in 0..STEPS_PER_DIMENSION * size + SPARE_STEPS {
            self.runtime.poll(0, 0)?;
            let Some(direction) = unit(active.fresh_residual(&target), VANISHED) else {
                return Ok(None);
            };
            let values = self.working_set.iter().map(|normal| dot(normal, &direction)).enumerate();
            let mut violated = Vec::from_iter(
                values.filter(|(index, value)| *value < -FEASIBLE && !refused.contains(index)),
            );
            violated.sort_by(|a, b| a.1.total_cmp(&b.1));
            for (turn, &(index, value)) in
                violated.iter().take(size.div_ceil(DIMENSIONS_PER_ADMISSION)).enumerate()
            {
                let normal = &self.working_set[index];
                // Most of a violation may have gone with the constraints that were just admitted.
                if turn > 0 && active.violation(normal) > 0.5 * value {
                    continue;
                }
                self.runtime.poll(0, 0)?;
                if active.admit(normal, &target) {
                    refused.clear();
                } else {
                    refused.insert(index);
                }
            }
            if !violated.is_empty() {
                continue;
            }
            let known = self.working_set.len();
            for normal in
                self.normals.violated(&direction, FETCHED_PER_DIMENSION * size + SPARE_FETCHED)?
            {
                if self.seen.insert(normal.iter().map(|value| value.to_bits()).collect()) {
                    self.working_set.extend(unit(normal, 0.0));
                }
            }
            if self.working_set.len() == known {
                return Ok(Some(direction));
            }
        }
        Err(Error::NotConverged { what: "the check for separation" })
    }
}

fn unit(mut vector: Vec<f64>, least: f64) -> Option<Vec<f64>> {
    let length = dot(&vector, &vector).sqrt();
    vector.iter_mut().for_each(|value| *value /= length);
    (length > least).then_some(vector)
}

/// The constraints with a positive multiplier, as a QR factorization.
#[derive(Default)]
struct ActiveSet {
    units: Vec<Vec<f64>>,
    upper: Vec<Vec<f64>>,
    multipliers: Vec<f64>,
    /// The target's part along each of the units.
    parts: Vec<f64>,
    /// What is left of the target, with the rounding of every change since it was last found afresh.
    residual: Vec<f64>,
}

impl ActiveSet {
    fn fresh_residual(&mut self, target: &[f64]) -> Vec<f64> {
        self.residual = target.to_vec();
        self.parts = orthogonalize(&self.units, &mut self.residual);
        self.residual.clone()
    }

    /// The product of a `normal` with the direction of the residual.
    fn violation(&self, normal: &[f64]) -> f64 {
        dot(normal, &self.residual) / dot(&self.residual, &self.residual).sqrt().max(VANISHED)
    }

    fn best_multipliers(&self) -> Vec<f64> {
        let mut multipliers = Vec::from_iter(self.parts.iter().map(|part| -part));
        back_substitute(&self.upper, &mut multipliers);
        multipliers
    }

    /// Adds a violated constraint and drops those that it makes slack. Returns `false`, with nothing
    /// changed, if only rounding made it look violated.
    fn admit(&mut self, normal: &[f64], target: &[f64]) -> bool {
        let mut rest = normal.to_vec();
        let mut along = orthogonalize(&self.units, &mut rest);
        along.push(dot(&rest, &rest).sqrt());
        let Some(rest) = unit(rest, FEASIBLE).filter(|rest| dot(rest, target) < 0.0) else {
            return false;
        };
        let part = dot(&rest, target);
        add_scaled(&mut self.residual, -part, &rest);
        self.parts.push(part);
        self.units.push(rest);
        self.upper.push(along);
        self.multipliers.push(0.0);
        loop {
            let best = self.best_multipliers();
            let reach =
                |index: usize| self.multipliers[index] / (self.multipliers[index] - best[index]);
            let blocking = (0..best.len())
                .filter(|&index| best[index] < 0.0)
                .min_by(|&a, &b| reach(a).total_cmp(&reach(b)));
            let Some(blocking) = blocking else {
                self.multipliers = best;
                return true;
            };
            let share = reach(blocking);
            self.multipliers.iter_mut().for_each(|multiplier| *multiplier *= 1.0 - share);
            add_scaled(&mut self.multipliers, share, &best);
            self.remove(blocking);
        }
    }

    /// Deletes a column of R, and restores its triangle by Givens rotations.
    fn remove(&mut self, index: usize) {
        self.upper.remove(index);
        self.multipliers.remove(index);
        for j in index..self.upper.len() {
            let length = self.upper[j][j].hypot(self.upper[j][j + 1]);
            let (cos, sin) = (self.upper[j][j] / length, self.upper[j][j + 1] / length);
            let turn = |a: f64, b: f64| (cos * a + sin * b, cos * b - sin * a);
            for column in &mut self.upper[j..] {
                (column[j], column[j + 1]) = turn(column[j], column[j + 1]);
            }
            self.upper[j].truncate(j + 1);
            (self.parts[j], self.parts[j + 1]) = turn(self.parts[j], self.parts[j + 1]);
            let (first, second) = self.units.split_at_mut(j + 1);
            first[j].iter_mut().zip(&mut second[0]).for_each(|(a, b)| (*a, *b) = turn(*a, *b));
        }
        if let Some((unit, part)) = self.units.pop().zip(self.parts.pop()) {
            add_scaled(&mut self.residual, part, &unit);
        }
    }
}
