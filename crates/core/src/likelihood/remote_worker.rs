//! A worker's side of a remote pass: it runs the ordinary pass on its part of the rows.

use oddsfit_kernels::Runtime;

use super::Likelihood;
use super::remote::{Pass, PassAnswer, PassRequest, PassResult};
use crate::dataset::Dataset;
use crate::error::Result;

impl PassRequest {
    /// Whether it sums over cells of rows, such as clusters.
    pub fn is_by_cell(&self) -> bool {
        matches!(self.pass, Pass::Cells(..))
    }

    /// Runs the pass on rows whose weights are all positive, with any `frequency_weights`. If it is
    /// [by cell](Self::is_by_cell), `cells` numbers each row's.
    pub fn answer(
        &self,
        data: Dataset,
        frequency_weights: Option<&[f64]>,
        cells: &[u32],
        runtime: &Runtime,
    ) -> Result<PassAnswer> {
        let weights = self.unweighted.as_ref().map(|limits| limits.separation_weights(&data));
        let data = match &weights {
            Some(weights) => Dataset { weights: weights.as_deref(), offset: None, ..data },
            None => data,
        };
        let mut own = Likelihood::new(data, self.family.family(), &self.columns, runtime.clone());
        own.coordinates = self.coordinates.clone().into();
        Ok(PassAnswer(match &self.pass {
            Pass::Gradient(params) => PassResult::Gradient(own.gradient(params)?),
            Pass::ChiSquare(params, information_kind) => {
                PassResult::ChiSquare(own.chi_square(params, *information_kind)?)
            }
            Pass::Information(params, information_kind) => {
                PassResult::Information(own.information(params, *information_kind)?)
            }
            Pass::Jeffreys(params, inverses) => {
                PassResult::Jeffreys(own.jeffreys(params, inverses)?)
            }
            Pass::LargestChange(params, step) => {
                PassResult::LargestChange(own.largest_change(params, step)?)
            }
            Pass::GradientMoments(params) => {
                PassResult::GradientMoments(own.gradient_moments(params)?)
            }
            Pass::Moments() => PassResult::Moments(own.moments()?),
            Pass::WeightedMoments(params) => {
                PassResult::WeightedMoments(own.weighted_moments(params)?)
            }
            Pass::Tsqr() => PassResult::Tsqr(own.tsqr()?),
            Pass::WeightedTsqr(params) => PassResult::WeightedTsqr(own.weighted_tsqr(params)?),
            Pass::Meat(params) => PassResult::Meat(own.meat(params, frequency_weights)?),
            Pass::Cells(params, matrix) => {
                PassResult::Cells(own.cell_scores(params, *matrix, cells)?)
            }
            Pass::Compare(query) => PassResult::Compare(own.compare(query)?),
        }))
    }
}
