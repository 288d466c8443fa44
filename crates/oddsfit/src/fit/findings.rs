//! What an estimator returns, whichever it is.

use oddsfit_core::{Convergence, Correlation, Smoothing};
use oddsfit_data::Notice;

use crate::predict::choices::FittedTastes;
use crate::predict::linear_predictor::LinearPredictor;
use crate::predict::random_effects::RandomEffects;
use crate::results::inference::Test;
use crate::results::posterior::Sampled;
use crate::results::random::{Integration, VarianceComponent};
use crate::results::summary::{CrossValidation, Separation, Term};
use crate::spec::values::{Ci, Correction, Method};

/// Estimates, with all that the summary says of them.
#[derive(Default)]
pub(crate) struct Findings {
    /// One, or one for each class where those were fitted apart.
    pub predictors: Vec<LinearPredictor>,
    pub random_effects: Option<RandomEffects>,
    pub tastes: Option<FittedTastes>,
    /// The rows of the table, as yet without odds ratios.
    pub terms: Vec<Term>,
    /// The negative log-likelihood, and that of the model without slopes.
    pub loss: f64,
    pub null_loss: f64,
    pub convergence: Convergence,
    pub inference: InferenceFindings,
    pub penalty: Option<PenaltyFindings>,
    pub warnings: Vec<Notice>,
    pub notes: Vec<String>,
}

/// What only a fit without a penalty has.
#[derive(Default)]
pub(crate) struct InferenceFindings {
    /// The method, where it is not maximum likelihood.
    pub method: Option<Method>,
    pub parameters: Option<usize>,
    pub separation: Option<Separation>,
    /// The number of rows that are predicted perfectly, and the first of them.
    pub separated_rows: Option<(usize, Option<Vec<usize>>)>,
    pub ci: Option<Ci>,
    pub correction: Option<Correction>,
    pub pearson_chi2: Option<f64>,
    /// The degrees of freedom of tests, where only the fit can tell them.
    pub df: Option<f64>,
    /// The log of Jeffreys's or the Cauchy prior at the estimates.
    pub log_prior: Option<f64>,
    pub lr_tests: Option<Vec<Test>>,
    pub proportional_odds_test: Option<Vec<Test>>,
    pub mixed: Option<MixedFindings>,
    pub gee: Option<GeeFindings>,
    pub smoothing: Option<Smoothing>,
    pub posterior: Option<Sampled>,
    pub nests: Option<Vec<String>>,
    pub plain_logit_test: Option<Test>,
}

/// What only a fit by estimating equations has.
pub(crate) struct GeeFindings {
    pub structure: Correlation,
    pub correlations: Vec<Option<f64>>,
    pub occasions: Option<Vec<String>>,
    pub qic: f64,
}

/// What only a fit with random effects has.
pub(crate) struct MixedFindings {
    pub components: Vec<VarianceComponent>,
    /// A posterior needs none.
    pub integration: Option<Integration>,
    pub variance_tests: Option<Vec<Test>>,
}

/// What only a penalized fit has.
pub(crate) struct PenaltyFindings {
    pub lambda: f64,
    pub l1_ratio: f64,
    pub objective: f64,
    pub n_nonzero: usize,
    pub cv: Option<CrossValidation>,
}

impl Findings {
    /// Adds the findings of another class's binary model. If any class used a method other than
    /// maximum likelihood, the whole reports that method.
    pub fn merged(mut self, other: Self) -> Self {
        let (own, more) = (self.inference, other.inference);
        let inference = InferenceFindings {
            method: more.method.or(own.method),
            parameters: own.parameters.zip(more.parameters).map(|(own, more)| own + more),
            separation: own.separation.max(more.separation),
            ci: if more.method.is_some() || own.method.is_none() { more.ci } else { own.ci },
            correction: more.correction.or(own.correction),
            lr_tests: own.lr_tests.zip(more.lr_tests).map(|(own, more)| [own, more].concat()),
            ..InferenceFindings::default()
        };
        let convergence = Convergence {
            passes: self.convergence.passes + other.convergence.passes,
            converged: self.convergence.converged && other.convergence.converged,
            gap: self.convergence.gap.max(other.convergence.gap),
            ..other.convergence
        };
        self.predictors.extend(other.predictors);
        self.terms.extend(other.terms);
        self.warnings.extend(other.warnings);
        self.notes.extend(other.notes);
        self.notes.dedup();
        Self {
            loss: self.loss + other.loss,
            null_loss: self.null_loss + other.null_loss,
            convergence,
            inference,
            ..self
        }
    }
}
