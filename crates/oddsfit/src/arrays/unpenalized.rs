//! Maximum likelihood on a matrix, through the same code as for a formula.

use oddsfit_core::{Likelihood, Outcome, PathPoint, Settings};
use oddsfit_data::{Code, Coefficient};

use super::{Model, Problem};
use crate::error::Result;
use crate::family::Family;
use crate::fit::summary::{base_summary, summarize};
use crate::fit::unpenalized::estimates::UnpenalizedFit;
use crate::fit::unpenalized::tabulate;
use crate::prepare::model_data::{ModelColumns, ModelData, TermOutline};
use crate::prepare::response::Observed;
use crate::prepare::separation_evidence::{SeparationEvidence, SeparationQuery};
use crate::spec::Spec;

/// The most parameters for which an unpenalized fit forms the Hessian, which standard errors and
/// the check for separation need. At this round number it takes 72 MB.
const MOST_HESSIAN_PARAMETERS: usize = 3_000;

impl Problem<'_> {
    pub(super) fn can_form_hessian(&self) -> bool {
        self.design.width() * self.family.equations() <= MOST_HESSIAN_PARAMETERS
            && (self.targets.exclusive || self.targets.width == 1)
    }

    /// The same rows as the rest of the crate sees them. The last class is the baseline.
    fn as_model_data(&self) -> (Spec, ModelData<'_>) {
        let numbered = |prefix: &str, count: usize| {
            (0..count).map(|index| format!("{prefix}{index}")).collect()
        };
        let sizes = (self.design.width() - 1, self.targets.width.max(2));
        let given =
            self.names.clone().filter(|(columns, classes)| (columns.len(), classes.len()) == sizes);
        let (names, classes): (Vec<String>, Vec<String>) =
            given.unwrap_or_else(|| (numbered("x", sizes.0), numbered("", sizes.1)));
        let intercept = self.options.intercept.then(|| Coefficient {
            name: "(Intercept)".into(),
            column: 0,
            term: None,
            reference: false,
        });
        let slopes = names.iter().enumerate().map(|(index, name)| Coefficient {
            name: name.clone(),
            column: index + 1,
            term: Some(index),
            reference: false,
        });
        let terms = names
            .iter()
            .map(|name| TermOutline {
                name: name.clone(),
                within: Vec::new(),
                sparse: false,
                is_basis: false,
                is_plain_number: true,
            })
            .collect();
        let mut spec = Spec::new(if self.options.intercept { "y ~ ." } else { "y ~ . - 1" })
            .method(crate::spec::values::Method::Mle);
        if self.targets.exclusive {
            spec = spec
                .family(Family::Multinomial)
                .baseline(&classes[classes.len() - 1])
                .label_smoothing(self.options.label_smoothing);
        }
        let outcome = match &self.targets.outcome {
            Outcome::Flags(flags) => Outcome::Flags(flags.to_vec().into()),
            Outcome::Classes(classes) => Outcome::Classes(classes.to_vec().into()),
            Outcome::Shares(shares) => Outcome::Shares(shares.to_vec().into()),
        };
        let columns = ModelColumns {
            coefficients: intercept.into_iter().chain(slopes).collect(),
            terms,
            smooths: Vec::new(),
        };
        let observed = Observed { name: "y".into(), classes, outcome, trials: None };
        let model_data = ModelData {
            weights: self.options.weights.map(Into::into),
            frequency_weights: self.options.weights.map(Into::into),
            offset: self.options.offset.map(Into::into),
            ..ModelData::new(self.design.clone(), columns, observed)
        };
        (spec, model_data)
    }

    pub(super) fn maximize(&self) -> Result<Model> {
        let (spec, model_data) = self.as_model_data();
        let (family, runtime) =
            (spec.likelihood_family(model_data.observed.classes.len()), &self.options.runtime);
        let settings = Settings { max_iterations: self.options.max_iter, ..Settings::default() };
        let solved = UnpenalizedFit::maximum(
            &model_data,
            &model_data.likelihood(&model_data.observed.outcome, &*family, runtime),
            &settings,
        )?;
        let (estimate, mut params) = (&solved.estimate, solved.estimate.parameters().to_vec());
        if self.targets.exclusive {
            let symmetric = |column: &[f64]| {
                let mean = column.iter().sum::<f64>() / self.targets.width as f64;
                column.iter().chain(&[0.0]).map(|value| value - mean).collect::<Vec<f64>>()
            };
            params = params.chunks_exact(family.equations()).flat_map(symmetric).collect();
        }
        let mut model = self.model(
            PathPoint {
                params,
                loss: estimate.loss(),
                value: estimate.value(),
                convergence: estimate.convergence.clone(),
            },
            self.total_weight(),
        );
        if model.convergence.converged {
            let base_summary = base_summary(&spec, &model_data)?;
            let gather_evidence = |query: &SeparationQuery, likelihood: &Likelihood| {
                SeparationEvidence::gather(query, &model_data, likelihood, None)
            };
            let findings =
                tabulate(&spec, &model_data, &base_summary, solved, None, &gather_evidence)?;
            let (_, summary) =
                summarize(&spec, &model_data, None, base_summary, findings, runtime)?;
            // The others are about the table's tests, not the coefficients.
            let kept = summary
                .warnings
                .iter()
                .filter(|notice| matches!(notice.code, Code::Separation | Code::Aliased));
            model.warnings.extend(kept.cloned());
            model.summary = Some(Box::new(summary));
        }
        Ok(model)
    }
}
