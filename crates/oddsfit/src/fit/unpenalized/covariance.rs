//! The covariance of the estimates: model-based, or a robust or clustered sandwich.

use oddsfit_core::{Estimate, Robust, Sandwich};

use super::estimates::UnpenalizedFit;
use crate::error::{Error, Result};
use crate::predict::linear_predictor::LinearPredictor;
use crate::prepare::model_data::ModelData;
use crate::spec::Spec;
use crate::spec::values::Covariance;

/// A clustered error is withheld if one cluster alone accounts for more than this share of the
/// estimate's variance. A rule of thumb.
const UNREPLICATED_SHARE: f64 = 0.1;

/// The sandwich of an `estimate` and the factor for its small sample, if the errors are robust.
pub(crate) fn robust_covariance(
    spec: &Spec,
    model_data: &ModelData,
    estimate: &Estimate,
) -> Result<Option<(Robust, f64)>> {
    let (units, parameters) = (model_data.units(), estimate.likelihood().free_parameters() as f64);
    let (kind, factor) = match (spec.chosen_covariance(), &model_data.clusters) {
        (Covariance::Cluster, Some((clusters, count))) if *count > 1 => match spec.cluster_covariance(*count) {
            Covariance::Hc0 => (Some(Sandwich::Clustered(clusters)), 1.0),
            Covariance::Hc3 => (Some(Sandwich::LeaveClusterOut(clusters)), 1.0),
            _ => (Some(Sandwich::Clustered(clusters)), *count as f64 / (*count - 1) as f64),
        },
        (Covariance::Cluster, _) => return Err(Error::Data("all rows are in one cluster, so clustered errors cannot be estimated; check `--cluster`".into())),
        (Covariance::Model, _) => (None, 1.0),
        _ if units <= parameters => return Err(Error::Data(message!("robust errors need more rows than coefficients, but there are {units} and {parameters}; use `--covariance model`"))),
        (Covariance::Hc0, _) => (Some(Sandwich::Plain), 1.0),
        (Covariance::Hc1, _) => (Some(Sandwich::Plain), units / (units - parameters)),
        (Covariance::Hc3, _) => (Some(Sandwich::LeaveOneOut), 1.0),
    };
    let frequencies = model_data.frequency_weights.as_deref();
    Ok(kind
        .map(|kind| oddsfit_core::sandwich(estimate, kind, frequencies))
        .transpose()?
        .map(|robust| (robust, factor)))
}

impl UnpenalizedFit<'_> {
    pub fn add_covariance(&mut self, spec: &Spec, model_data: &ModelData) -> Result<()> {
        let (estimate, robust) =
            (&self.estimate, robust_covariance(spec, model_data, &self.estimate)?);
        if let Some(parts) = robust.as_ref().and_then(|robust| robust.0.unreplicated.as_ref()) {
            let [lone, all] = parts.each_ref().map(|part| LinearPredictor {
                covariance: Some(self.parameter_map.gather_triangle(part)),
                ..self.predictor.clone()
            });
            let rests_on_one = |index: &usize| {
                let function = self.predictor.function(*index, self.intercept);
                let variance = |part: &LinearPredictor| {
                    part.covariance_of(&function, &function).unwrap_or(0.0)
                };
                variance(&lone) > UNREPLICATED_SHARE * variance(&all)
            };
            self.unreplicated = self.estimated().into_iter().filter(rests_on_one).collect();
        }
        let covariance = robust.map_or_else(
            || estimate.covariance(),
            |(robust, factor)| Ok(robust.covariance * factor),
        )?;
        if !covariance.is_all_finite() {
            return Err(Error::Data("the standard errors leave the range of floating point; rescale columns or weights that are below 1e-100".into()));
        }
        self.predictor.covariance = Some(self.parameter_map.gather_triangle(&covariance));
        Ok(())
    }
}
