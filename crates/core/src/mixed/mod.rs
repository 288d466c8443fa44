//! Binary and ordinal models with normal random effects, fitted by their marginal likelihood.

mod elimination;
mod laplace;
pub(crate) mod layout;
mod marginal;
mod modes;
mod nested;
mod nodes;
mod profile;
mod quadrature;
mod row_losses;
mod rows;
pub(crate) mod rules;
mod smoothing;
mod warm_start;

use std::sync::atomic::Ordering::Relaxed;

use faer::Mat;
use oddsfit_kernels::{add_scaled, dot};

use self::marginal::{Marginal, Rule};
use self::rows::Rows;
use self::rules::{Fineness, hermite};
use crate::error::{Error, Result};
use crate::estimate::Estimate;
use crate::family::link::Link;
use crate::linalg::product;
use crate::smooth::Smoothing;
use crate::solver::Convergence;
use crate::solver::modified_newton::{FINAL_DECREMENT, Iterate, ROUGH_DECREMENT, positive_inverse};

/// A rule is refined until that moves the log-likelihood by less than this, or than this share of
/// it, and the estimates by less than this many squared standard errors. The finer rule is kept.
const LOSS_TOLERANCE: f64 = 1e-4;
const RELATIVE_TOLERANCE: f64 = 1e-7;
const SHIFT_TOLERANCE: f64 = 1e-5;
/// The last rule has steps a quarter as long as the first's.
const MOST_REFINEMENTS: usize = 6;
/// An entry of L within this many squared standard errors of zero, and this small, is zero.
const ZERO_TOLERANCE: f64 = 1e-6;
const ZERO_SIZE: f64 = 0.02;
/// With less curvature than this, a parameter's standard error is above 10 in whitened units.
const FLAT_CURVATURE: f64 = 1e-2;

/// Rows in groups, and the effects that each group has.
#[derive(Clone)]
pub struct Grouping {
    /// Each row's group. Every group has rows.
    pub codes: Vec<u32>,
    /// The number of groups.
    pub levels: usize,
    /// For each effect, the column that it multiplies.
    pub columns: Vec<Vec<f64>>,
    /// The lengths of the runs of effects that are correlated with one another.
    pub blocks: Vec<usize>,
}

impl Grouping {
    /// Whether each of its groups lies within one group of `outer`.
    pub fn lies_within(&self, outer: &Self) -> bool {
        let mut parents = vec![None; self.levels];
        self.codes
            .iter()
            .zip(&outer.codes)
            .all(|(&own, &code)| *parents[own as usize].get_or_insert(code) == code)
    }

    /// The row and column of each entry of the effects' covariance that is estimated, in its lower triangle.
    pub fn entries(&self) -> impl Iterator<Item = (usize, usize)> {
        let blocks = self
            .blocks
            .iter()
            .scan(0, |next, size| Some(std::mem::replace(next, *next + size)..*next));
        blocks.flat_map(|block| {
            block.clone().flat_map(move |row| (block.start..=row).map(move |column| (row, column)))
        })
    }

    /// Whether its only effect is an intercept.
    pub fn is_intercept(&self) -> bool {
        matches!(&self.columns[..], [only] if only.iter().all(|&value| value == 1.0))
    }
}

/// The groups' effects at their conditional modes, for one grouping.
#[derive(Clone)]
pub struct GroupModes {
    /// Each group's effects.
    pub effects: Vec<f64>,
    /// Their conditional standard deviations, given the estimates.
    pub deviations: Vec<f64>,
}

/// The optimum of a marginal likelihood.
pub struct MixedFit {
    model: Marginal,
    params: Vec<f64>,
    hessian: Mat<f64>,
    inverse: Mat<f64>,
    /// The negative log-likelihood.
    pub loss: f64,
    /// How far the last refinement of the quadrature moved that, if there was one.
    pub integration_error: Option<f64>,
    /// Whether the integral is accurate by that measure.
    pub is_accurate: bool,
    /// Whether the likelihood is Laplace's approximation.
    pub is_laplace: bool,
    /// Whether the likelihood is nearly flat in some direction.
    pub is_flat: bool,
    /// How the solver ended.
    pub convergence: Convergence,
}

impl MixedFit {
    /// Adds the `groupings`, of which the largest comes first, to a `plain` fit with this `link`.
    ///
    /// `points` asks for so many Gauss–Hermite points a dimension, where 1 is Laplace's
    /// approximation. Without it, the integral is accurate wherever it factors.
    /// Any `smoothing` of the plain fit is chosen anew.
    pub fn new(
        plain: &Estimate,
        smoothing: Option<&mut Smoothing>,
        link: Link,
        groupings: &[Grouping],
        points: Option<usize>,
    ) -> Result<Self> {
        let data = Rows::new(plain.likelihood(), plain.parameters(), link, groupings)?;
        let is_single = groupings.len() == 1 && data.effects <= nodes::MOST_EFFECTS;
        let is_nested = data.layout.is_nested && groupings.iter().all(Grouping::is_intercept);
        if points.is_some_and(|points| points > 1) && !is_single {
            return Err(Error::NoProductRule);
        }
        let points = points.or(data.has_huge_groups().then_some(1));
        let rule = |refinements: usize| match points {
            None if is_single => Rule::Trapezoids(Fineness::new(link, refinements)),
            None if is_nested => Rule::Nested(Fineness::new(link, refinements)),
            Some(points @ 2..) => Rule::Hermite(hermite(points)),
            _ => Rule::Laplace,
        };
        // Random effects of unit variance in all stretch the coefficients by about this.
        let stretch = if link == Link::Logit { 1.16 } else { 1.35 };
        let diagonal = |&(row, column): &(usize, usize)| {
            f64::from(row == column) / (data.effects as f64).sqrt()
        };
        let start = data
            .start
            .iter()
            .map(|own| own * stretch)
            .chain(data.entries.iter().map(diagonal))
            .collect();
        let mut model = Marginal::new(data, rule(0), plain.likelihood().runtime.clone());
        model.ridges = smoothing.as_deref().map(|own| smoothing::ridges(own, &model.data));

        let mut iterate = warm_start::begin(&mut model, start)?;
        let (mut integration_error, mut is_accurate, mut steps) = (None, false, 0);
        for refinements in
            (1..=MOST_REFINEMENTS).take_while(|_| points.is_none() && (is_single || is_nested))
        {
            let step = iterate.descend(&model, None, ROUGH_DECREMENT, false)?;
            // What the coarser rule predicts after the step, which is too short to need checking.
            let expected = iterate.found.loss - 0.5 * iterate.decrement;
            add_scaled(&mut iterate.params, 1.0, &step);
            (model.rule, steps) = (rule(refinements), steps + iterate.steps + 1);
            iterate = Iterate::new(&model, iterate.params, Some(&iterate.hessian))?;
            let (gradient, change) =
                (&iterate.found.gradient, (iterate.found.loss - expected).abs());
            let shift = dot(gradient, &product(&positive_inverse(&iterate.hessian)?.0, gradient));
            integration_error = Some(change);
            is_accurate = change < LOSS_TOLERANCE.max(RELATIVE_TOLERANCE * expected)
                && shift < SHIFT_TOLERANCE;
            if is_accurate {
                break;
            }
        }
        if let Some(own) = smoothing {
            iterate = smoothing::settle(&mut model, iterate, own, plain.likelihood().columns())?;
        }
        let step = iterate.descend(&model, None, FINAL_DECREMENT, true)?;
        let Iterate { mut params, found, hessian, decrement, .. } = iterate;
        add_scaled(&mut params, 1.0, &step);
        let loss = found.loss - model.ridges.as_ref().map_or(0.0, |own| own.evaluate(&params).loss);
        for index in model.data.fixed..params.len() {
            if params[index].abs() < ZERO_SIZE
                && params[index].powi(2) * hessian[(index, index)] < ZERO_TOLERANCE
            {
                params[index] = 0.0;
            }
        }
        let (inverse, least, _) = positive_inverse(&hessian)?;
        let convergence = Convergence {
            solver: if matches!(model.rule, Rule::Trapezoids(_)) { "newton" } else { "bfgs" }
                .into(),
            passes: model.passes.load(Relaxed),
            iterations: steps + iterate.steps,
            gap: 0.5 * decrement / found.loss,
            converged: true,
        };
        let (is_laplace, is_flat) = (matches!(model.rule, Rule::Laplace), least < FLAT_CURVATURE);
        Ok(Self {
            model,
            params,
            hessian,
            inverse,
            loss,
            integration_error,
            is_accurate,
            is_laplace,
            is_flat,
            convergence,
        })
    }

    /// The design's parameters.
    pub fn parameters(&self) -> Vec<f64> {
        product(&self.model.data.outward, &self.params[..self.model.data.fixed])
    }

    /// The covariance matrix of the effects of all groupings.
    pub fn effect_covariance(&self) -> Mat<f64> {
        let root = self.model.data.root(&self.params);
        &root * root.transpose()
    }

    /// Whether an `effect`, counted over all groupings, adds no variance to the earlier ones of its block.
    pub fn is_singular(&self, effect: usize) -> bool {
        let data = &self.model.data;
        data.entries
            .iter()
            .zip(&self.params[data.fixed..])
            .any(|(&at, &value)| at == (effect, effect) && value == 0.0)
    }

    /// The entries of the lower triangle of [`Self::effect_covariance`] that are estimated.
    pub fn entries(&self) -> &[(usize, usize)] {
        &self.model.data.entries
    }

    /// The covariance of the design's parameters and then of the [entries](Self::entries), from the
    /// observed information in all of them.
    pub fn covariance(&self) -> Mat<f64> {
        let data = &self.model.data;
        let (root, first, scale) =
            (data.root(&self.params), data.outward.nrows(), &data.unwhitening);
        let mut jacobian = Mat::zeros(first + data.entries.len(), data.dimension());
        jacobian.submatrix_mut(0, 0, first, data.fixed).copy_from(&data.outward);
        for (row, &(i, j)) in (first..).zip(&data.entries) {
            for (column, &(effect, unit)) in (data.fixed..).zip(&data.entries) {
                jacobian[(row, column)] =
                    scale[(i, effect)] * root[(j, unit)] + root[(i, unit)] * scale[(j, effect)];
            }
        }
        &jacobian * &self.inverse * jacobian.transpose()
    }

    /// The modes of the same `groupings` that it was fitted with.
    pub fn modes(&self, groupings: &[Grouping]) -> Result<Vec<GroupModes>> {
        let (data, root) = (&self.model.data, self.model.data.root(&self.params));
        let count = data.effects;
        let lines =
            Vec::from_iter(root.row_iter().map(|line| Vec::from_iter(line.iter().copied())));
        // For each effect, its value and its deviation in each row.
        let found = self.model.at_modes(&self.params, modes::EXACT, |chunk, modes, runtime| {
            let inverse = modes.elimination.dense_inverse(runtime)?;
            let of_effect = |line: &Vec<f64>| {
                let products =
                    modes.elimination.row_products(chunk, &line.repeat(chunk.rows.len()), &inverse);
                let rows = chunk.places.chunks_exact(count).zip(products.chunks_exact(count));
                Vec::from_iter(rows.map(|(places, own)| {
                    [
                        modes::along(places, line, modes.effects),
                        elimination::short_dot(own, line).max(0.0).sqrt(),
                    ]
                }))
            };
            Ok(Vec::from_iter(lines.iter().map(of_effect)))
        })?;
        let (found, mut first) = (found.ok_or(Error::Overflow)?, 0);
        let of_grouping = |(grouping, codes): (&Grouping, &Vec<u32>)| {
            let size = grouping.columns.len();
            let mut own = GroupModes {
                effects: vec![0.0; grouping.levels * size],
                deviations: vec![0.0; grouping.levels * size],
            };
            for effect in 0..size {
                for (&code, &[value, deviation]) in
                    codes.iter().zip(found.iter().flat_map(|chunk| &chunk[first + effect]))
                {
                    let at = code as usize * size + effect;
                    (own.effects[at], own.deviations[at]) = (value, deviation);
                }
            }
            first += size;
            own
        };
        Ok(groupings.iter().zip(&data.layout.codes).map(of_grouping).collect())
    }
}
