//! The optimum of one likelihood, by maximum likelihood, Firth's method or Cauchy priors.

use oddsfit_core::{Estimate, Likelihood, Settings, Smoothing, Status};

use crate::error::{Error, Result};
use crate::predict::linear_predictor::{LinearPredictor, NullVector, ParameterMap};
use crate::prepare::model_data::{ModelColumns, ModelData};
use crate::results::summary::Separation;
use crate::spec::Spec;
use crate::spec::values::{Correction, Method};

/// The optimum that a method chose.
pub(crate) struct UnpenalizedFit<'a> {
    pub estimate: Estimate<'a>,
    /// `Mle`, `Firth` or `Cauchy`.
    pub method: Method,
    pub separation: Option<oddsfit_core::SeparatingCone>,
    pub parameter_map: ParameterMap,
    pub predictor: LinearPredictor,
    /// Whether each parameter's maximum-likelihood estimate is finite, infinite or aliased.
    pub statuses: Vec<Status>,
    /// The parameters that rest on one cluster alone, and so have no clustered error.
    pub unreplicated: Vec<usize>,
    /// The degrees of freedom of a dispersion that scales the errors.
    pub df: Option<f64>,
    /// The replicate weights whose separation called for Firth's fit.
    pub separated_replicate: Option<String>,
    /// The penalties of any smooths.
    pub smoothing: Option<Smoothing>,
    pub intercept: bool,
}

impl<'a> UnpenalizedFit<'a> {
    /// An `estimate` that is finite in every column that it keeps.
    pub fn of(model_data: &ModelData, estimate: Estimate<'a>) -> Self {
        let likelihood = estimate.likelihood();
        let (equations, coefficients) =
            (likelihood.family.equations(), &model_data.columns.coefficients);
        let parameter_map = ParameterMap::new(
            coefficients,
            model_data.design.width(),
            equations,
            likelihood.family.cuts(),
        );
        let predictor = LinearPredictor::new(
            equations,
            model_data.centres(),
            parameter_map.gather(estimate.parameters()),
        );
        let mut kept = vec![false; model_data.design.width()];
        estimate.likelihood().columns().iter().for_each(|&column| kept[column] = true);
        let status = |index: usize| {
            if coefficients
                .get(index / equations)
                .is_none_or(|coefficient| kept[coefficient.column])
            {
                Status::Finite
            } else {
                Status::Aliased
            }
        };
        let statuses = (0..predictor.estimates.len()).map(status).collect();
        let intercept = coefficients.first().is_some_and(|coefficient| coefficient.term.is_none());
        Self {
            estimate,
            method: Method::Mle,
            separation: None,
            parameter_map,
            predictor,
            statuses,
            unreplicated: Vec::new(),
            df: None,
            separated_replicate: None,
            smoothing: None,
            intercept,
        }
    }

    /// The maximum-likelihood fit or its limit, whether or not the solver converged.
    pub fn maximum(
        model_data: &ModelData,
        likelihood: &Likelihood<'a>,
        settings: &Settings,
    ) -> Result<Self> {
        let (estimate, separation) = Estimate::maximum_likelihood(likelihood, settings)?;
        let mut solved = Self::of(model_data, estimate);
        if let Some(separation) = separation {
            let estimated = solved.estimated();
            let functions: Vec<Vec<f64>> =
                estimated.iter().map(|&index| solved.function(index)).collect();
            estimated
                .into_iter()
                .zip(separation.statuses(likelihood, &functions)?)
                .for_each(|(index, status)| solved.statuses[index] = status);
            let flat = separation.flat_directions();
            solved.predictor.unbounded = (0..flat.ncols())
                .map(|column| solved.parameter_map.gather(flat.col_as_slice(column)))
                .collect();
            solved.separation = Some(separation);
        }
        Ok(solved)
    }

    /// The converged fit by the specification's method, which must serve any replicates too.
    pub fn new(spec: &Spec, model_data: &ModelData, likelihood: &Likelihood<'a>) -> Result<Self> {
        let mut solved = Self::by_method(spec, model_data, likelihood)?;
        let Some(replicates) =
            model_data.dependence.as_ref().and_then(|own| own.replicates.as_ref())
        else {
            return Ok(solved);
        };
        let separated = match solved.separation.is_some() && solved.method == Method::Mle {
            true => spec.sampling_weights.clone(),
            false => solved.replicate(spec, model_data, replicates)?,
        };
        let Some(column) = separated else { return Ok(solved) };
        if spec.chosen_method() != Method::Auto || !likelihood.family.has_firth() {
            let remedy =
                if likelihood.family.has_firth() { "use `--method firth`, or " } else { "" };
            return Err(Error::Data(
                message!(
                    "the rows that have weight in `{column}` are separated, so an estimate is infinite and replicates give no errors; "
                ) + remedy
                    + "merge rare levels",
            ));
        }
        let firth = Self::new(&spec.forcing_firth(), model_data, likelihood)?;
        Ok(Self { separated_replicate: Some(column), ..firth })
    }

    fn by_method(spec: &Spec, model_data: &ModelData, likelihood: &Likelihood<'a>) -> Result<Self> {
        if !model_data.columns.smooths.is_empty() {
            return crate::fit::smooths::fit_smooths(spec, model_data, likelihood);
        }
        let settings = spec.settings();
        let mut solved = Self::maximum(model_data, likelihood, &settings)?;
        solved.method = match spec.chosen_method() {
            Method::Auto | Method::Exact
                if (solved.separation.is_some() || spec.forces_firth)
                    && likelihood.family.has_firth() =>
            {
                Method::Firth
            }
            Method::Auto | Method::Exact => Method::Mle,
            chosen => chosen,
        };
        let full_rank = solved.estimate.likelihood().clone();
        solved.estimate = match solved.method {
            Method::Firth => Estimate::firth(&full_rank, &settings)?,
            Method::Cauchy => Estimate::cauchy(&full_rank, model_data.observations(), &settings)?,
            _ => solved.estimate,
        };
        if solved.method != Method::Mle
            || solved.separation.is_some()
            || !settings.solver.is_first_order()
        {
            solved.estimate = solved.estimate.converged()?;
        }
        if solved.method != Method::Mle {
            solved.predictor = LinearPredictor::new(
                solved.predictor.equations,
                model_data.centres(),
                solved.parameter_map.gather(solved.estimate.parameters()),
            );
        }
        Ok(solved)
    }

    /// Parameter `index` for the uncentred columns, as a linear function of the design's
    /// parameters.
    pub fn function(&self, index: usize) -> Vec<f64> {
        self.parameter_map.scatter(self.predictor.function(index, self.intercept))
    }

    pub fn separation_kind(&self) -> Separation {
        match &self.separation {
            None => Separation::None,
            Some(found) if found.complete => Separation::Complete,
            Some(_) => Separation::QuasiComplete,
        }
    }

    /// The parameters that have a value.
    pub fn estimated(&self) -> Vec<usize> {
        let has_value = |status: Status| {
            status == Status::Finite || (status != Status::Aliased && self.method != Method::Mle)
        };
        (0..self.statuses.len()).filter(|&index| has_value(self.statuses[index])).collect()
    }

    /// If terms are aliased, records the vector that tells which predictions are estimable.
    pub fn add_null_vector(&mut self, model_data: &ModelData) -> Result<()> {
        if !self.statuses.contains(&Status::Aliased) {
            return Ok(());
        }
        let (ModelColumns { coefficients, terms, .. }, own) =
            (&model_data.columns, self.estimate.likelihood());
        // A number that never varied is taken to have no effect, so later values of it cost no prediction.
        let mut is_plain_number = vec![false; model_data.design.width()];
        coefficients.iter().for_each(|own| {
            is_plain_number[own.column] = own.term.is_some_and(|term| terms[term].is_plain_number)
        });
        let found = own
            .with_data(own.data, own.family, &model_data.determining_columns())
            .null_vector(|column| is_plain_number[column])?;
        self.predictor.null_vector = found.map(|vector| NullVector {
            constant: if self.intercept { 0.0 } else { vector[0] },
            factors: coefficients.iter().map(|coefficient| vector[coefficient.column]).collect(),
        });
        Ok(())
    }

    /// How a Firth fit predicts.
    pub fn chosen_correction(&self, spec: &Spec) -> Option<Correction> {
        let switched = spec.chosen_method() != Method::Firth && self.intercept;
        (self.method == Method::Firth).then(|| {
            spec.correction.unwrap_or(if switched { Correction::Flic } else { Correction::None })
        })
    }

    pub fn add_correction(&mut self, spec: &Spec) -> Result<()> {
        let corrected = match self.chosen_correction(spec) {
            None | Some(Correction::None) => return Ok(()),
            _ if !self.intercept => {
                return Err(Error::Usage(
                    "FLIC and FLAC correct the intercept, so the formula must have one".into(),
                ));
            }
            Some(Correction::Flic) => oddsfit_core::flic(&self.estimate)?,
            Some(Correction::Flac) => oddsfit_core::flac(&self.estimate)?,
        };
        self.predictor.corrected = Some(self.parameter_map.gather(&corrected));
        Ok(())
    }
}
