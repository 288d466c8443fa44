//! Exact derivatives of linear predictors and probabilities with respect to a column of the table.

use std::ops::Range;

use oddsfit_data::ModelFrame;
use oddsfit_kernels::{Block, Design, Runtime, Scratch, add_scaled, dot};

use super::fit::Fit;
use super::row_predictor::{RowPredictor, product};
use crate::error::Result;
use crate::family::inverse_link::WeightedRows;

/// The derivative of a design and its offsets.
pub(crate) struct Tangent<'a> {
    /// Designs that add up to it, each with the terms that it holds for.
    parts: Vec<(Design<'a>, Vec<bool>)>,
    offset: Vec<f64>,
}

impl<'a> Tangent<'a> {
    /// The derivative with respect to the column `name`.
    pub fn new(fit: &Fit, frame: &ModelFrame<'a>, name: &str, runtime: &Runtime) -> Result<Self> {
        let mut offset = vec![0.0; frame.count()];
        for expr in &fit.encoding.offsets {
            add_scaled(&mut offset, 1.0, &frame.derivative(expr, name)?);
        }
        Ok(Self { parts: fit.encoding.derivatives(frame, name, runtime)?, offset })
    }

    /// `values`, laid out by design column, with zeros outside the `terms`.
    fn masked(row_predictor: &RowPredictor, terms: &[bool], values: &[f64]) -> Vec<f64> {
        let (each, mut kept) =
            (values.len() / row_predictor.design.width(), vec![0.0; values.len()]);
        for coefficient in
            row_predictor.coefficients.iter().filter(|own| own.term.is_some_and(|term| terms[term]))
        {
            let own = coefficient.column * each..(coefficient.column + 1) * each;
            kept[own.clone()].copy_from_slice(&values[own]);
        }
        kept
    }

    /// The derivative of Xβ in some `rows`, for the given `coefficients` and without the offsets.
    pub fn product(
        &self,
        row_predictor: &RowPredictor,
        rows: Range<usize>,
        coefficients: &[f64],
    ) -> Vec<f64> {
        let mut total = vec![0.0; rows.len() * coefficients.len() / row_predictor.design.width()];
        for (design, terms) in &self.parts {
            add_scaled(
                &mut total,
                1.0,
                &product(
                    &design.block(rows.clone()),
                    &Self::masked(row_predictor, terms, coefficients),
                ),
            );
        }
        total
    }

    /// The derivative of the model's own η, offsets included, one equation after another.
    pub fn eta(&self, row_predictor: &RowPredictor, rows: Range<usize>) -> Vec<f64> {
        let mut total = self.product(row_predictor, rows.clone(), row_predictor.split().0);
        total
            .chunks_exact_mut(rows.len())
            .for_each(|own| add_scaled(own, 1.0, &self.offset[rows.clone()]));
        total
    }
}

impl RowPredictor<'_> {
    /// Σᵢ wᵢ dpᵢ/dx for each output, and its gradient in the predictor's parameters.
    ///
    /// With d = dη/dx, dp/dx is J·d, where J = ∂p/∂η. So a parameter acts twice: on d through the
    /// tangent, and on J through the design.
    pub fn weighted_derivatives(
        &self,
        block: &Block,
        tangent: &Tangent,
        weights: &[f64],
    ) -> Vec<(f64, Vec<f64>)> {
        let (eta, derivatives) = (&self.eta(block), tangent.eta(self, block.rows()));
        let (probabilities, parameters) =
            (&self.probabilities(eta.clone(), block.count()), self.link_parameters());
        let total = |output: usize| {
            let mut gradient = vec![0.0; self.parameters.len()];
            let (coefficients, cuts) = gradient.split_at_mut(self.split().0.len());
            let (rows, link) = (
                WeightedRows { parameters, eta, probabilities, weights, output },
                self.family.inverse_link(),
            );
            let first = link.jacobian(&rows, &mut cuts.to_vec());
            if !self.wants_gradients {
                return (dot(&first, &derivatives), Vec::new());
            }
            let second = link.second_derivatives(&rows, &first, &derivatives, cuts);
            block.add_transposed(&second, coefficients, &mut Scratch::default());
            for (design, terms) in &tangent.parts {
                let mut own = vec![0.0; coefficients.len()];
                design.block(block.rows()).add_transposed(
                    &first,
                    &mut own,
                    &mut Scratch::default(),
                );
                add_scaled(coefficients, 1.0, &Tangent::masked(self, terms, &own));
            }
            (dot(&first, &derivatives), self.parameter_map.gather(&gradient))
        };
        (0..self.outputs()).map(total).collect()
    }
}
