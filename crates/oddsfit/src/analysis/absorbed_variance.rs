//! The variance of an average prediction in a model with absorbed factors.
//!
//! It depends on the uncertainty of every level's effect, which a model file does not hold. So the
//! fit is repeated on its own rows.

use oddsfit_core::AbsorbedFit;
use oddsfit_data::{ModelFrame, Table};
use oddsfit_kernels::Runtime;

use crate::error::{Error, Result};
use crate::fit::absorbed::{dispersion, solve};
use crate::predict::fit::Fit;
use crate::prepare::Prepared;

/// Losses that agree to this relative difference are taken to be of the same rows.
const SAME_ROWS_TOLERANCE: f64 = 1e-9;

pub(super) struct AbsorbedVariance<'a> {
    prepared: Prepared<'a>,
    fitted: AbsorbedFit,
    /// The factor on the model's own variance, unless the errors are robust.
    dispersion: Option<f64>,
}

impl<'a> AbsorbedVariance<'a> {
    /// `table` must have the rows that `fit` was fitted to.
    pub fn new(fit: &Fit, table: &'a Table<'a>, runtime: &Runtime) -> Result<Self> {
        let prepared =
            Prepared::restricted(&fit.spec, table, runtime, Some((&fit.encoding, &|_| true)))?;
        let (fitted, constant) = (
            solve(&fit.spec, &prepared, runtime)?,
            prepared.model_data.sums().grouped.map_or(0.0, |sums| sums[1]),
        );
        if (constant - fitted.loss - fit.summary.log_likelihood).abs()
            > SAME_ROWS_TOLERANCE * fitted.loss
        {
            return Err(Error::Data("the effects of a model with absorbed factors are averaged over its fitted rows, and these are others; give the table that it was fitted to".into()));
        }
        let dispersion = dispersion(&fit.spec, &prepared, &fitted)?.map_or(1.0, |own| own.0);
        Ok(Self { prepared, fitted, dispersion: (!fit.spec.is_robust()).then_some(dispersion) })
    }

    /// The variance of a function with this `gradient`: in the coefficients, and then in the linear
    /// predictor of each row of `frame`.
    pub fn along(&self, frame: &ModelFrame, gradient: &[f64]) -> Result<f64> {
        let (model_data, own) = (&self.prepared.model_data, &self.prepared.frame);
        let (by_coefficient, by_row) = gradient.split_at(gradient.len() - frame.count());
        let (mut by_column, by_row) =
            (vec![0.0; model_data.design.width()], frame.spread(by_row.to_vec()));
        model_data
            .columns
            .coefficients
            .iter()
            .zip(by_coefficient)
            .for_each(|(own, &slope)| by_column[own.column] = slope);
        let by_row = Vec::from_iter(
            (0..own.count())
                .map(|position| by_row[own.row(position)])
                .map(|slope| if slope.is_nan() { 0.0 } else { slope }),
        );
        let (variance, influences) =
            self.fitted.influence(&model_data.design, &by_column, &by_row)?;
        Ok(match &model_data.dependence {
            _ if let Some(dispersion) = self.dispersion => dispersion * variance,
            None => influences
                .iter()
                .enumerate()
                .map(|(row, own)| own * own / model_data.frequency_of(row))
                .sum(),
            Some(dependence) => dependence.variance(&influences),
        })
    }
}
