//! A fitted model's probabilities for a block of rows, and their derivatives.

use oddsfit_core::Link;
use oddsfit_data::{Coefficient, ModelFrame};
use oddsfit_kernels::{Block, Design, Runtime, Scratch, Tails, add_scaled};

use super::fit::Fit;
use super::linear_predictor::{LinearPredictor, ParameterMap};
use super::random_effects::RandomRows;
use crate::error::Result;
use crate::family::Family;
use crate::family::inverse_link::{LinkParameters, WeightedRows};

/// The rows that one task predicts. A round number.
const BLOCK_ROWS: usize = 1024;

/// Xβ for the rows of `block`, one equation after another.
pub(crate) fn product(block: &Block, coefficients: &[f64]) -> Vec<f64> {
    let mut eta = Vec::new();
    block.product(coefficients, &mut eta, &mut Scratch::default());
    eta
}

/// One predictor of a model, applied to the rows of a frame.
pub(crate) struct RowPredictor<'a> {
    pub family: Family,
    pub link: Link,
    pub classes: usize,
    pub coefficients: Vec<Coefficient>,
    pub predictor: &'a LinearPredictor,
    pub design: Design<'a>,
    pub parameter_map: ParameterMap,
    pub parameters: Vec<f64>,
    pub offset: Option<Vec<f64>>,
    pub random: Option<RandomRows>,
    is_absorbed: bool,
    /// Whether totals come with their gradients, which a posterior's draws do not need.
    pub wants_gradients: bool,
}

impl<'a> RowPredictor<'a> {
    /// The model's first predictor, as yet without parameters.
    pub fn new(fit: &'a Fit, frame: &ModelFrame<'a>, runtime: &Runtime) -> Result<Self> {
        let (coefficients, first) = (fit.encoding.coefficients(), &fit.predictors[0]);
        let mut design = fit.encoding.design(frame, runtime)?;
        let mut centres = design.centres().to_vec();
        for (coefficient, &centre) in coefficients.iter().zip(&first.centres) {
            centres
                .get_mut(coefficient.column.wrapping_sub(1))
                .into_iter()
                .for_each(|slot| *slot = centre);
        }
        design.set_centres(&centres);
        let parameter_map =
            ParameterMap::new(&coefficients, design.width(), first.equations, first.cuts());
        let (family, link, classes) =
            (fit.summary.family, fit.summary.link, fit.summary.classes.len());
        Ok(Self {
            wants_gradients: true,
            family,
            link,
            classes,
            coefficients,
            predictor: first,
            design,
            parameter_map,
            parameters: Vec::new(),
            offset: fit.encoding.offset(frame)?,
            is_absorbed: fit.spec.absorb.is_some(),
            random: fit.random.as_ref().map(|own| own.rows(frame, runtime)).transpose()?,
        })
    }

    /// Runs `work` for each of the model's predictors in turn. They share one encoded design.
    pub fn each<T>(
        fit: &'a Fit,
        frame: &ModelFrame<'a>,
        runtime: &Runtime,
        mut work: impl FnMut(&Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut row_predictor = Self::new(fit, frame, runtime)?;
        let apply = |predictor: &'a LinearPredictor| {
            (row_predictor.predictor, row_predictor.parameters) = (
                predictor,
                row_predictor
                    .parameter_map
                    .scatter(predictor.for_prediction().iter().copied().enumerate()),
            );
            work(&row_predictor)
        };
        fit.predictors.iter().map(apply).collect()
    }

    /// `work` on each block, in order.
    pub fn by_block<T: Send>(
        &self,
        runtime: &Runtime,
        work: impl Fn(&Block) -> T + Sync,
    ) -> Result<Vec<T>> {
        let (rows, step) = (self.design.rows(), BLOCK_ROWS);
        Ok(runtime.stage("predicting").map((0..rows).step_by(step), |first| {
            work(&self.design.block(first..rows.min(first + step)))
        })?)
    }

    /// The number of probabilities in a row.
    pub fn outputs(&self) -> usize {
        self.family.inverse_link().outputs(self.classes, self.predictor.equations)
    }

    /// Any null vector, as coefficients of the design's columns.
    pub fn null_vector(&self) -> Option<Vec<f64>> {
        let (null, mut vector) =
            (self.predictor.null_vector.as_ref()?, vec![0.0; self.design.width()]);
        vector[0] = null.constant;
        self.coefficients
            .iter()
            .zip(&null.factors)
            .for_each(|(coefficient, &factor)| vector[coefficient.column] = factor);
        Some(vector)
    }

    /// Each row's product with the null vector, if there is one.
    pub fn null_eta(&self, runtime: &Runtime) -> Result<Option<Vec<f64>>> {
        let Some(vector) = self.null_vector() else { return Ok(None) };
        Ok(Some(self.by_block(runtime, |block| product(block, &vector))?.concat()))
    }

    /// The coefficients, and the cut points.
    pub fn split(&self) -> (&[f64], &[f64]) {
        self.parameters.split_at(self.parameters.len() - self.predictor.cuts())
    }

    /// The linear predictors with their offsets and their known groups' effects, one equation after another.
    pub fn eta(&self, block: &Block) -> Vec<f64> {
        let mut eta = product(block, self.split().0);
        for offset in self.offset.iter().chain(self.random.iter().flat_map(|own| &own.shifts)) {
            eta.chunks_exact_mut(block.count())
                .for_each(|eta| add_scaled(eta, 1.0, &offset[block.rows()]));
        }
        eta
    }

    /// The log odds for yes-or-no linear predictors. They stay accurate where a probability rounds
    /// to 1.
    pub fn log_odds(&self, eta: &[f64]) -> Vec<f64> {
        if self.link == Link::Logit {
            return eta.to_vec();
        }
        let mut tails = Tails::default();
        self.link.fill(&mut tails, eta);
        tails.log_lower.iter().zip(&tails.log_upper).map(|(lower, upper)| lower - upper).collect()
    }

    pub fn link_parameters(&self) -> LinkParameters<'_> {
        LinkParameters { link: self.link, classes: self.classes, cuts: self.split().1 }
    }

    /// The probabilities of `count` rows' linear predictors, one output after another in the order of the equations.
    pub fn probabilities(&self, eta: Vec<f64>, count: usize) -> Vec<f64> {
        self.family.inverse_link().probabilities(self.link_parameters(), eta, count)
    }

    /// The linear predictors that a block's probabilities are averaged over, each with the standard
    /// normal point that it is at and its weight. Without new groups, there is only one.
    fn averaged_over(&self, block: &Block) -> impl Iterator<Item = (Vec<f64>, f64, f64)> {
        let (eta, rows) = (self.eta(block), block.rows());
        let random = self
            .random
            .as_ref()
            .filter(|own| own.spreads[rows.clone()].iter().any(|&spread| spread > 0.0));
        random.map_or(&[(0.0, 1.0)][..], |own| &own.rule).iter().map(move |&(point, weight)| {
            let mut moved = eta.clone();
            random
                .into_iter()
                .for_each(|own| add_scaled(&mut moved, point, &own.spreads[rows.clone()]));
            (moved, point, weight)
        })
    }

    /// The probabilities of a block, one output after another.
    pub fn block_probabilities(&self, block: &Block) -> Vec<f64> {
        if self.random.is_none() {
            return self.probabilities(self.eta(block), block.count());
        }
        let mut mean = vec![0.0; self.outputs() * block.count()];
        for (eta, _, weight) in self.averaged_over(block) {
            add_scaled(&mut mean, weight, &self.probabilities(eta, block.count()));
        }
        mean.into_iter().map(|probability| probability.min(1.0)).collect()
    }

    /// Σᵢ wᵢ pᵢ for each output, and its gradient in the parameters and then in any random effects'
    /// variances and covariances or, with absorbed factors, in each row's linear predictor.
    pub fn weighted_totals(&self, block: &Block, weights: &[f64]) -> Vec<(f64, Vec<f64>)> {
        if !self.wants_gradients {
            let total = |own: &[f64]| (oddsfit_kernels::dot(own, weights), Vec::new());
            return self.block_probabilities(block).chunks(block.count()).map(total).collect();
        }
        let (count, parameters, link) =
            (block.count(), self.link_parameters(), self.family.inverse_link());
        // For each output: the total, and its derivatives in η, in the cut points and in the spreads.
        let zeros = [self.predictor.equations * count, self.predictor.cuts(), count]
            .map(|length| vec![0.0; length]);
        let mut sums = vec![(0.0, zeros); self.outputs()];
        for (eta, point, share) in self.averaged_over(block) {
            let probabilities = &self.probabilities(eta.clone(), count);
            let weights = &Vec::from_iter(weights.iter().map(|weight| weight * share));
            for (output, (total, [by_eta, by_cut, by_spread])) in sums.iter_mut().enumerate() {
                let jacobian = link.jacobian(
                    &WeightedRows { parameters, eta: &eta, probabilities, weights, output },
                    by_cut,
                );
                *total += oddsfit_kernels::dot(&probabilities[output * count..][..count], weights);
                add_scaled(by_eta, 1.0, &jacobian);
                add_scaled(by_spread, point, &jacobian[..count]);
            }
        }
        let with_gradient = |(total, [by_eta, by_cut, by_spread]): (f64, [Vec<f64>; 3])| {
            let mut gradient = vec![0.0; self.split().0.len()];
            block.add_transposed(&by_eta, &mut gradient, &mut Scratch::default());
            let mut gradient = self.parameter_map.gather(&[gradient, by_cut].concat());
            if self.is_absorbed {
                gradient.extend(by_eta);
            } else if let Some(RandomRows { spreads, spread_slopes, .. }) = &self.random {
                let rows = || block.rows().zip(&by_spread).filter(|(row, _)| spreads[*row] > 0.0);
                let by_entry = |slopes: &Vec<f64>| {
                    rows().map(|(row, own)| 0.5 * own * slopes[row] / spreads[row]).sum::<f64>()
                };
                gradient.extend(spread_slopes.iter().map(by_entry));
            }
            (total, gradient)
        };
        sums.into_iter().map(with_gradient).collect()
    }
}
