//! The result of a fit, as `fit --json` prints it.

use std::collections::BTreeMap;

use oddsfit_core::distributions::{Reference, chi_square_p_value};
use oddsfit_core::{Convergence, Correlation, Link, Status};
use oddsfit_data::{Code, Coefficient, Notice, Notices};
use serde::{Deserialize, Serialize};

use super::inference::{Inferred, Interval, Test, Wald, usual_level};
use super::pooling::Pooling;
use super::posterior::{Sampled, TermPosterior};
use super::random::{AbsorbedFactor, Integration, VarianceComponent};
use super::smooths::SmoothTerm;
use super::survey::{Subset, SurveyDesign};
use super::validation::Validation;
use crate::family::multinomial::equation_order;
use crate::family::{Family, OutcomeKind};
use crate::output::json::finite;
use crate::spec::values::{Ci, Correction, Covariance, CvRule, Method};

/// One coefficient.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Term {
    /// Such as `age`, `race[other]` or, for a cut point, `low|high`.
    pub name: String,
    /// The class or label that it belongs to, if there are several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub class: Option<String>,
    /// Whether its maximum-likelihood estimate is finite, infinite or aliased.
    pub status: Status,
    /// The coefficient.
    pub estimate: Option<f64>,
    /// Its standard error.
    pub std_error: Option<f64>,
    /// The estimate over its standard error.
    pub z: Option<f64>,
    /// The degrees of freedom of that, if it is a t statistic.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub df: Option<f64>,
    /// The two-sided p-value: from `lr_statistic` if there is one, exact for an exact fit, else from `z`.
    pub p_value: Option<f64>,
    /// The confidence interval, on the coefficient's scale.
    pub ci: Option<Interval>,
    /// The likelihood-ratio statistic, where it replaces Wald's test.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lr_statistic: Option<f64>,
    /// The odds ratio for one `unit`, for a slope under the logit link.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub odds_ratio: Option<f64>,
    /// Its confidence interval.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub odds_ratio_ci: Option<Interval>,
    /// The change that the odds ratio is for, if that is not 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<f64>,
    /// The coefficient that predictions use, where FLIC or FLAC corrects Firth's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub corrected_estimate: Option<f64>,
    /// The estimate less the leading bias that absorbed factors give it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bias_corrected: Option<f64>,
    /// The factor on `std_error` in its test and interval, if it rests on a few groups.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error_inflation: Option<f64>,
    /// The fraction of missing information, in a pooled fit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fmi: Option<f64>,
    /// Its prior, its chains' diagnostics and the probability of its sign, in a Bayesian fit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub posterior: Option<TermPosterior>,
    /// The details of exact inference.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exact: Option<Box<ExactTest>>,
    /// Whether it is one column of a spline or a polynomial, and so has no odds ratio.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub basis: bool,
}

impl Term {
    pub(crate) fn new(name: String, class: Option<String>, status: Status) -> Self {
        Self {
            name,
            class,
            status,
            estimate: None,
            std_error: None,
            z: None,
            df: None,
            p_value: None,
            ci: None,
            lr_statistic: None,
            odds_ratio: None,
            odds_ratio_ci: None,
            unit: None,
            corrected_estimate: None,
            bias_corrected: None,
            error_inflation: None,
            fmi: None,
            posterior: None,
            exact: None,
            basis: false,
        }
    }

    /// Its name, after its class and a slash if it has one.
    pub fn full_name(&self) -> String {
        self.class
            .as_ref()
            .map_or_else(|| self.name.clone(), |class| format!("{class}/{}", self.name))
    }

    pub(crate) fn set_wald(&mut self, estimate: f64, error: f64, wald: Wald) {
        let Inferred { std_error, z, df, p_value, ci, .. } = wald.infer(estimate, error);
        self.df = df;
        (self.std_error, self.z, self.p_value, self.ci) =
            (finite(std_error), finite(z), finite(p_value), Some(ci));
    }

    /// Replaces Wald's test and interval by those of an error that is `inflation` times as large.
    pub(crate) fn widen(&mut self, inflation: f64, wald: Wald) {
        let Some((estimate, error)) = self.estimate.zip(self.std_error) else { return };
        let found = wald.infer(estimate, inflation * error);
        (self.df, self.p_value, self.ci) = (found.df, Some(found.p_value), Some(found.ci));
        self.error_inflation = Some(inflation);
    }

    pub(crate) fn set_likelihood_ratio(&mut self, statistic: f64) {
        (self.lr_statistic, self.p_value) =
            (Some(statistic), Some(chi_square_p_value(statistic, 1)));
    }
}

/// The conditional distribution behind an exact estimate.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ExactTest {
    /// Whether the statistic is at an end of its support, so that the estimate is median-unbiased.
    pub median_unbiased: bool,
    /// The probability of an outcome no likelier than the observed one, as in Fisher's test.
    pub p_probability: f64,
    /// The observed sufficient statistic.
    pub statistic: f64,
    /// The values that it can take.
    pub support: Vec<f64>,
    /// Their probabilities when the coefficient is zero.
    pub null_probabilities: Vec<f64>,
}

/// The rows that lack one column.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Dropped {
    /// The column.
    pub column: String,
    /// How many rows lack it.
    pub rows: usize,
    /// The share of events among them, and among the rows that have it.
    pub event_shares: Option<[f64; 2]>,
    /// Whether those shares differ by more than chance would explain.
    pub outcomes_differ: bool,
}

/// Three measures of explained variation.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PseudoR2 {
    /// One minus the log-likelihood over the null model's, with one row a trial.
    pub mcfadden: f64,
    /// One minus the likelihood ratio to the power 2/n.
    pub cox_snell: f64,
    /// Cox and Snell's over its greatest possible value.
    pub nagelkerke: f64,
}

/// Out-of-fold deviances along a path of penalties.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CrossValidation {
    /// The values of λ, from the largest.
    pub penalties: Vec<f64>,
    /// The mean of −2 ln p(observed) at each.
    pub deviance: Vec<f64>,
    /// Its standard error across folds.
    pub std_error: Vec<f64>,
    /// The λ with the least deviance.
    pub penalty_min: f64,
    /// The largest λ within one standard error of that.
    pub penalty_1se: f64,
    /// Which of the two the fit uses.
    pub rule: CvRule,
    /// The number of folds.
    pub folds: usize,
}

/// Whether a maximum-likelihood estimate exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Separation {
    /// It does.
    None,
    /// Some rows are predicted perfectly.
    QuasiComplete,
    /// All rows are.
    Complete,
}

/// Declares [`Summary`], whose fields in the second group appear in JSON only where they apply.
macro_rules! summary {
    ({ $($(#[$attribute:meta])* $always:ident: $plain:ty,)* } { $($(#[$doc:meta])* $name:ident: $kind:ty,)* }) => {
        /// Everything that a fit reports.
        #[derive(Clone, Debug, Default, Serialize, Deserialize)]
        #[non_exhaustive]
        pub struct Summary {
            $($(#[$attribute])* pub $always: $plain,)*
            $($(#[$doc])* #[serde(default, skip_serializing_if = "Option::is_none")] pub $name: Option<$kind>,)*
        }
    };
}

summary!({
    /// The kind of outcome.
    family: Family,
    /// The link.
    link: Link,
    /// The method that was used, which is never `Auto`.
    method: Method,
    /// The formula as it was given.
    formula: String,
    /// The outcome's name.
    outcome: String,
    /// The label that is modelled, if there is one.
    positive: Option<String>,
    /// The outcome's classes, levels or labels.
    classes: Vec<String>,
    /// The rows used, or the sum of their frequency weights.
    #[serde(serialize_with = "crate::output::json::count")]
    n: f64,
    /// The rows left out for a missing value.
    n_dropped: usize,
    /// The coefficients. A penalized fit lists the columns of a sparse term only if they are not zero.
    terms: Vec<Term>,
    /// The log-likelihood, with binomial coefficients for grouped counts.
    log_likelihood: f64,
    /// Twice the log-likelihood's distance from that of the saturated model.
    deviance: f64,
    /// The deviance of the intercept and any offset.
    null_deviance: f64,
    /// The log-likelihood of that model.
    null_log_likelihood: f64,
    /// Akaike's criterion.
    aic: Option<f64>,
    /// Schwarz's criterion.
    bic: Option<f64>,
    /// Whether a maximum-likelihood estimate exists, for a fit without a penalty.
    separation: Option<Separation>,
    /// Each factor's name and reference level.
    reference_levels: Vec<(String, String)>,
    /// The variable labels of the columns that have them, such as "Age at last birthday".
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    variable_labels: BTreeMap<String, String>,
    /// Which columns had missing values.
    dropped: Vec<Dropped>,
    /// How the solver ended.
    convergence: Convergence,
    /// Warnings to read before trusting the table.
    #[serde(flatten)]
    warnings: Notices,
    /// Notes on how to read the table.
    notes: Vec<String>,
} {
    /// The class that a multinomial model compares the others with.
    baseline: String,
    /// The number of events in a binary model.
    events: f64,
    /// How the intervals were found.
    ci: Ci,
    /// Where the standard errors come from.
    covariance: Covariance,
    /// The number of coefficients that were estimated.
    n_parameters: usize,
    /// Their effective number, where smooths have penalties. The criteria and `df_residual` count this.
    edf: f64,
    /// The penalized curves.
    smooths: Vec<SmoothTerm>,
    /// The coefficients that have a value for each cut point of an ordinal model.
    nominal: Vec<String>,
    /// `n` less `n_parameters`.
    df_residual: f64,
    /// Pearson's χ², for a binary model.
    pearson_chi2: f64,
    /// Pearson's χ² over the residual degrees of freedom. It scales the errors only if `covariance` says so.
    pearson_dispersion: f64,
    /// Measures of explained variation.
    pseudo_r2: PseudoR2,
    /// The log-likelihood plus half the log determinant of the information, for Firth's fit.
    penalized_log_likelihood: f64,
    /// The log-likelihood plus the log prior density, under Cauchy priors.
    log_posterior: f64,
    /// How the posterior was sampled.
    posterior: Sampled,
    /// The nests that have a dissimilarity, which are the last terms.
    nests: Vec<String>,
    /// The test of a nested or a mixed logit against the plain one.
    plain_logit_test: Test,
    /// How Firth's fit predicts.
    correction: Correction,
    /// The number of rows whose outcome is predicted perfectly.
    n_separated_rows: usize,
    /// The first thousand of them, counting the table's rows from 1.
    separated_rows: Vec<usize>,
    /// The confidence level of every interval, if it was chosen. The default is 0.95.
    conf_level: f64,
    /// The degrees of freedom of the tests, if they are t tests.
    design_df: f64,
    /// Which sandwich clustered errors come from.
    cluster_covariance: Covariance,
    /// The number of clusters.
    n_clusters: usize,
    /// The number of clusters of a second, crossed grouping.
    n_second_clusters: usize,
    /// The working correlation, if the fit is by estimating equations.
    correlation: Correlation,
    /// Its estimate: one value, or one for each pair of occasions that some cluster has, in the order (1,2), (1,3), …, (2,3), ….
    working_correlation: Vec<Option<f64>>,
    /// The number of its occasions.
    n_occasions: usize,
    /// Their names, if it has a value for each pair.
    occasions: Vec<String>,
    /// Pan's criterion for estimating equations.
    qic: f64,
    /// How imputations were made and pooled.
    pooling: Pooling,
    /// The survey's design.
    survey: SurveyDesign,
    /// The condition that the rows meet.
    subset: Subset,
    /// The number of strata.
    n_strata: usize,
    /// The number of strata with both cases and controls.
    n_informative_strata: usize,
    /// How the random effects of each grouping vary.
    random: Vec<VarianceComponent>,
    /// How they were integrated out.
    integration: Integration,
    /// Likelihood-ratio tests that their variances are zero.
    variance_tests: Vec<Test>,
    /// The absorbed factors.
    absorbed: Vec<AbsorbedFactor>,
    /// The rows of their levels whose outcome never varies, which `n` leaves out.
    n_uninformative: f64,
    /// Type II likelihood-ratio tests of each term.
    lr_tests: Vec<Test>,
    /// Type II Wald tests: of every term if they were asked for, and else of those with several coefficients where the errors are not the model's own.
    wald_tests: Vec<Test>,
    /// Brant's test, first of all terms together and then of each.
    proportional_odds_test: Vec<Test>,
    /// The Hausman–McFadden test.
    iia_test: Test,
    /// The population's share of events, to which the intercept was corrected.
    prevalence: f64,
    /// The sample's share of events, from which it was corrected.
    sample_prevalence: f64,
    /// The strength λ of the penalty.
    penalty: f64,
    /// The lasso's share of it.
    l1_ratio: f64,
    /// The mean negative log-likelihood plus the penalty.
    objective: f64,
    /// The number of slopes that are not zero, in a penalized fit.
    n_nonzero: usize,
    /// How the penalty was chosen.
    cv: CrossValidation,
    /// The least probability that is labelled positive, if it was chosen.
    threshold: f64,
    /// How it was chosen, as a clause.
    threshold_reason: String,
    /// The observations that a prediction model like this one needs, if it has fewer (Riley et al., 2019).
    n_needed: f64,
    /// How the model should do on new rows.
    validation: Validation,
});

impl Summary {
    /// The index among the classes of each equation's, and then of the baseline.
    pub(crate) fn equation_order(&self) -> Vec<usize> {
        let baseline = self.classes.iter().position(|class| Some(class) == self.baseline.as_ref());
        if self.family.outcome() == OutcomeKind::YesNo {
            vec![1]
        } else {
            equation_order(self.classes.len(), baseline)
        }
    }

    /// The coefficients that tables for people show. Those of a smooth mean nothing one by one.
    pub(crate) fn listed_terms(&self) -> impl Iterator<Item = &Term> + Clone {
        let is_smooth = |name: &str| name.starts_with("s(") || name.contains(":s(");
        self.terms
            .iter()
            .filter(move |term| !(self.smooths.is_some() && term.basis && is_smooth(&term.name)))
    }

    /// What is modelled, such as `low = yes`.
    pub(crate) fn subject(&self) -> String {
        let outcome = self.variable_labels.get(&self.outcome).unwrap_or(&self.outcome);
        match &self.positive {
            Some(positive) if self.outcome.starts_with("cbind(") => positive.clone(),
            Some(positive) => format!("{outcome} = {positive}"),
            None => outcome.clone(),
        }
    }

    /// Warns that its sample is too small for a prediction model, if it is.
    pub(crate) fn small_sample(&self) -> Option<Notice> {
        Some(Code::SmallSample.says(format!(
            "A prediction model with these terms needs about {} observations (Riley et al., 2019), and this one has fewer, so expect it to overfit. Use fewer terms, more rows, or a penalty.",
            self.n_needed?
        )))
    }

    pub(crate) fn has_odds_ratios(&self) -> bool {
        self.family.has_odds_ratios(self.link, self.penalty.is_some()) && self.nests.is_none()
    }

    /// The number of terms that follow the coefficients: cut points, or dissimilarities.
    pub(crate) fn trailing_terms(&self) -> usize {
        self.nests.as_ref().map_or_else(|| self.family.cut_points(self.classes.len()), Vec::len)
    }

    /// What a coefficient's class is called.
    pub(crate) fn class_title(&self) -> &'static str {
        if self.nominal.is_some() { "Cut point" } else { "Class" }
    }

    pub(crate) fn level(&self) -> f64 {
        self.conf_level.unwrap_or(usual_level())
    }

    /// The confidence level and reference distribution of its tests, and of all post-estimation.
    pub(crate) fn wald(&self) -> Wald {
        self.wald_on(None)
    }

    /// The same, with other degrees of freedom if those are given.
    pub(crate) fn wald_on(&self, df: Option<f64>) -> Wald {
        let pooled = self.pooling.as_ref().map(|own| own.least_df);
        Wald::new(Reference { level: self.level(), df: df.or(pooled).or(self.design_df) })
    }
}

/// An empty table row for each of `parameters`, with its index, class after class and cut points
/// last. A slope that all cut points share has one row, before those that differ between them.
pub(crate) fn blank_terms(
    summary: &Summary,
    coefficients: &[Coefficient],
    equations: usize,
    parameters: Vec<usize>,
) -> Vec<(usize, Term)> {
    let (order, classes) = (summary.equation_order(), &summary.classes);
    let cut = |index: usize| classes[index..][..2].join("|");
    // Each row after its place among the groups of rows.
    let placed = |index: usize| {
        let equation = index % equations;
        let Some(coefficient) = coefficients.get(index / equations) else {
            let place = index - coefficients.len() * equations;
            let name = summary
                .nests
                .as_ref()
                .map_or_else(|| cut(place), |own| format!("dissimilarity[{}]", own[place]));
            return Some((usize::MAX, (index, Term::new(name, None, Status::Finite))));
        };
        let class = match &summary.nominal {
            Some(names) if names.contains(&coefficient.name) => Some(cut(equation)),
            Some(_) if equation > 0 => return None,
            Some(_) => None,
            None => (equations > 1 || summary.family.has_softmax())
                .then(|| classes[order[equation]].clone()),
        };
        let group = class.as_ref().map_or(0, |_| 1 + equation);
        Some((group, (index, Term::new(coefficient.name.clone(), class, Status::Finite))))
    };
    let mut rows = Vec::from_iter(parameters.into_iter().filter_map(placed));
    rows.sort_by_key(|row| row.0);
    rows.into_iter().map(|row| row.1).collect()
}
