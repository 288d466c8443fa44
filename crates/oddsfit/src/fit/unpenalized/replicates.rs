//! A survey's covariance from refits under its replicate weights.

use faer::Mat;
use oddsfit_core::{Replicate, Robust, replicate};

use super::estimates::UnpenalizedFit;
use crate::error::{Error, Result};
use crate::prepare::model_data::ModelData;
use crate::prepare::replicates::Replicates;
use crate::spec::Spec;

impl UnpenalizedFit<'_> {
    /// Sets the covariance, unless some replicate is separated. It then returns that one's column.
    pub(super) fn replicate(
        &mut self,
        spec: &Spec,
        model_data: &ModelData,
        replicates: &Replicates,
    ) -> Result<Option<String>> {
        let (estimate, trials) = (&self.estimate, model_data.observed.trials.as_deref());
        let refit = |column: &String| -> Result<Replicate> {
            Ok(replicate(estimate, &replicates.weights(column, trials)?, &spec.settings())?)
        };
        let runtime = estimate.likelihood().runtime.stage("replicating");
        let mut deviations = Mat::zeros(estimate.parameters().len(), replicates.columns.len());
        for (index, found) in runtime.map(&replicates.columns, refit)?.into_iter().enumerate() {
            let (column, own) = (&replicates.columns[index], deviations.col_as_slice_mut(index));
            match found? {
                Replicate::Finite(params) => own.copy_from_slice(&params),
                Replicate::Separated => return Ok(Some(column.clone())),
                Replicate::Aliased(lost) => {
                    let mut coefficients = model_data.columns.coefficients.iter();
                    return Err(Error::Data(message!(
                        "the rows that have weight in `{column}` do not determine `{}`, so it has no replicate error; merge rare levels, as `--min-level-count` does, or leave the term out",
                        coefficients
                            .find(|own| own.column == lost)
                            .map_or("a term", |own| &own.name)
                    )));
                }
            }
            oddsfit_kernels::add_scaled(own, -1.0, estimate.parameters());
        }
        let covariance = &deviations * deviations.transpose() * replicates.scale;
        self.set_covariance(Robust { covariance, unreplicated: None }).map(|()| None)
    }
}
