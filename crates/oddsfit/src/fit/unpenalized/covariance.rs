//! The covariance of the estimates: model-based, scaled by a dispersion, or a sandwich.

use oddsfit_core::{Estimate, Robust, Sandwich};

use super::estimates::UnpenalizedFit;
use crate::error::{Error, Result, refuse};
use crate::prepare::model_data::ModelData;
use crate::spec::Spec;
use crate::spec::values::Covariance;

/// A clustered error is withheld if one cluster alone accounts for more than this share of the
/// estimate's variance. A rule of thumb.
const UNREPLICATED_SHARE: f64 = 0.1;

/// The sandwich for so many `parameters` and the factor for its small sample, if the errors are robust.
pub(crate) fn chosen_sandwich<'a>(
    spec: &Spec,
    model_data: &'a ModelData,
    parameters: usize,
) -> Result<Option<(Sandwich<'a>, f64)>> {
    let (units, parameters) = (model_data.units(), parameters as f64);
    let (kind, factor) = match (spec.chosen_covariance(), &model_data.dependence) {
        (_, Some(dependence)) => (Some(dependence.sandwich()), 1.0),
        (Covariance::Model | Covariance::Dispersion, _) => (None, 1.0),
        _ if units <= parameters => {
            return Err(Error::Data(message!(
                "robust errors need more rows than coefficients, but there are {units} and {parameters}; use `--covariance model`"
            )));
        }
        (Covariance::Hc1, _) => (Some(Sandwich::Plain), units / (units - parameters)),
        (Covariance::Hc3, _) => (Some(Sandwich::LeaveOneOut), 1.0),
        _ => (Some(Sandwich::Plain), 1.0),
    };
    Ok(kind.map(|kind| (kind, factor)))
}

/// That sandwich of an `estimate`, with its factor.
pub(crate) fn robust_covariance(
    spec: &Spec,
    model_data: &ModelData,
    estimate: &Estimate,
) -> Result<Option<(Robust, f64)>> {
    let chosen = chosen_sandwich(spec, model_data, estimate.likelihood().free_parameters())?;
    let Some((kind, factor)) = chosen else { return Ok(None) };
    Ok(Some((
        oddsfit_core::sandwich(estimate, kind, model_data.frequency_weights.as_deref())?,
        factor,
    )))
}

/// The degrees of freedom of a dispersion that scales the errors.
pub(crate) fn dispersion_df(model_data: &ModelData, parameters: usize) -> Result<f64> {
    let df = model_data.observations() - parameters as f64;
    refuse(
        df <= 0.0,
        "`--covariance dispersion` needs more rows than coefficients; use fewer terms, or drop it",
    )?;
    Ok(df)
}

impl UnpenalizedFit<'_> {
    pub fn add_covariance(&mut self, spec: &Spec, model_data: &ModelData) -> Result<()> {
        if self.predictor.covariance.is_some() {
            return Ok(());
        }
        let (covariance, unreplicated) = match robust_covariance(spec, model_data, &self.estimate)?
        {
            Some((robust, factor)) if let Some(smoothing) = &self.smoothing => {
                let bias = smoothing.squared_bias(&self.estimate.covariance()?);
                (robust.covariance * factor + bias, robust.unreplicated)
            }
            Some((robust, factor)) => (robust.covariance * factor, robust.unreplicated),
            None => (self.estimate.covariance()? * self.dispersion(spec, model_data)?, None),
        };
        self.set_covariance(Robust { covariance, unreplicated })
    }

    /// The factor on the model's own covariance.
    fn dispersion(&mut self, spec: &Spec, model_data: &ModelData) -> Result<f64> {
        if spec.chosen_covariance() != Covariance::Dispersion {
            return Ok(1.0);
        }
        let df = dispersion_df(model_data, self.estimate.likelihood().free_parameters())?
            + self.smoothing.as_ref().map_or(0.0, |own| own.shrinkage);
        self.df = Some(df);
        Ok(oddsfit_core::pearson_chi_square(&self.estimate)? / df)
    }

    pub fn set_covariance(&mut self, found: Robust) -> Result<()> {
        if let Some(parts) = &found.unreplicated {
            let [lone, all] = parts.each_ref().map(|part| self.parameter_map.gather_triangle(part));
            let rests_on_one = |index: &usize| {
                let own = self.predictor.function(*index, self.intercept);
                lone.between(&own, &own) > UNREPLICATED_SHARE * all.between(&own, &own)
            };
            self.unreplicated = self.estimated().into_iter().filter(rests_on_one).collect();
        }
        if !found.covariance.is_all_finite() {
            return Err(Error::Data("the standard errors leave the range of floating point; rescale columns or weights that are below 1e-100".into()));
        }
        self.predictor.covariance = Some(self.parameter_map.gather_triangle(&found.covariance));
        Ok(())
    }
}
