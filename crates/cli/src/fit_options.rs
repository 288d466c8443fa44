//! The options of `fit`. They serialize to the fields of a `Spec`, which have the same names.

use clap::Args;
use oddsfit::{Memory, Penalty, Unit};
use serde::Serialize;

use crate::values::{List, as_map, as_one_list, assignment, finite};

fn penalty(text: &str) -> Result<Penalty, String> {
    if text == "cv" {
        Ok(Penalty::Cv)
    } else {
        finite(text).map(Penalty::Value).map_err(|problem| problem + ", or `cv`")
    }
}

#[derive(Args, Serialize)]
pub(crate) struct FitOptions {
    /// The kind of outcome [default: binary]
    #[arg(long, help_heading = "Outcome", value_parser = ["binary", "multinomial", "one-vs-rest", "multilabel", "ordinal", "conditional"])]
    family: Option<String>,
    /// How a score becomes a probability [default: logit]
    #[arg(long, help_heading = "Outcome", value_parser = ["logit", "probit", "cloglog"])]
    link: Option<String>,
    /// The label that is modelled [default: true or yes, else the last in declared, numeric or byte order]
    #[arg(long, help_heading = "Outcome", value_name = "LABEL", allow_negative_numbers = true)]
    positive: Option<String>,
    /// The class that a multinomial model compares the others with [default: the first]
    #[arg(long, help_heading = "Outcome", value_name = "LABEL", allow_negative_numbers = true)]
    baseline: Option<String>,
    /// The levels of an ordinal outcome, lowest first, separated by commas; put one that has a comma in double quotes
    #[arg(long, help_heading = "Outcome", allow_hyphen_values = true)]
    #[serde(serialize_with = "as_one_list")]
    levels: Option<Vec<List>>,
    /// The terms of an ordinal model that get a slope for each cut point, separated by commas
    #[arg(long, help_heading = "Outcome", value_name = "TERMS")]
    #[serde(serialize_with = "as_one_list")]
    nominal: Option<Vec<List>>,
    /// The population's share of events, for a case-control or resampled table
    #[arg(long, help_heading = "Outcome", value_name = "SHARE", value_parser = finite)]
    prevalence: Option<f64>,
    /// The share of each multinomial target that is spread over all classes
    #[arg(long, help_heading = "Outcome", value_name = "SHARE", value_parser = finite)]
    label_smoothing: Option<f64>,

    /// Frequencies: a weight of 3 is three rows
    #[arg(long, help_heading = "Columns", value_name = "COLUMN")]
    weights: Option<String>,
    /// Survey or inverse-probability weights, which make the errors robust
    #[arg(long, help_heading = "Columns", value_name = "COLUMN")]
    sampling_weights: Option<String>,
    /// A known part of every score
    #[arg(long, help_heading = "Columns", value_name = "COLUMN")]
    offset: Option<String>,
    /// Each row's matched set or choice set, by one column or several
    #[arg(long, help_heading = "Columns", value_name = "COLUMNS")]
    #[serde(serialize_with = "as_one_list")]
    strata: Option<Vec<List>>,
    /// Each row's alternative in a choice set
    #[arg(long, help_heading = "Columns", value_name = "COLUMN")]
    alternative: Option<String>,
    /// Groups of dependent rows, by one column or several, which get clustered errors or share a fold
    #[arg(long, help_heading = "Columns", value_name = "COLUMNS")]
    #[serde(serialize_with = "as_one_list")]
    cluster: Option<Vec<List>>,
    /// A second grouping that crosses --cluster, for two-way clustered errors
    #[arg(long, help_heading = "Columns", value_name = "COLUMNS")]
    #[serde(serialize_with = "as_one_list")]
    second_cluster: Option<Vec<List>>,
    /// Fit only the rows that meet this, as in "age >= 18"; in a survey it is a domain
    #[arg(long, help_heading = "Columns", value_name = "CONDITION", allow_hyphen_values = true)]
    subset: Option<String>,
    /// Factors of any size that are fitted but not shown, separated by commas
    #[arg(long, help_heading = "Columns", value_name = "COLUMNS")]
    #[serde(serialize_with = "as_one_list")]
    absorb: Option<Vec<List>>,
    /// Each row's fold for cross-validation
    #[arg(long, help_heading = "Columns", value_name = "COLUMN")]
    folds: Option<String>,
    /// Leave out rows that lack a value, or fill it with a median and an indicator, or a level [default: drop, but stop if that loses over half]
    #[arg(long, help_heading = "Columns", value_parser = ["drop", "fill"])]
    on_missing: Option<String>,
    /// Pool the levels that have fewer rows as (other), which also scores new ones
    #[arg(long, help_heading = "Columns", value_name = "COUNT")]
    min_level_count: Option<usize>,

    /// Impute the missing values so many times, and pool the fits
    #[arg(long, help_heading = "Multiple imputation", value_name = "COUNT")]
    impute: Option<usize>,
    /// More columns that predict the missing values, separated by commas
    #[arg(long, help_heading = "Multiple imputation", value_name = "COLUMNS")]
    #[serde(serialize_with = "as_one_list")]
    auxiliary: Option<Vec<List>>,
    /// Pool the copies, numbered by this column, of a table that was imputed elsewhere
    #[arg(long, help_heading = "Multiple imputation", value_name = "COLUMN")]
    imputation: Option<String>,

    /// A survey's strata, by one column or several; --cluster names the sampling units within them
    #[arg(long, help_heading = "Survey", value_name = "COLUMNS")]
    #[serde(serialize_with = "as_one_list")]
    survey_strata: Option<Vec<List>>,
    /// Each stratum's number of units in the population, or the share of them that was sampled
    #[arg(long, help_heading = "Survey", value_name = "COLUMN")]
    fpc: Option<String>,
    /// What a stratum with one sampling unit adds to the variance [default: it is an error]
    #[arg(long, help_heading = "Survey", value_parser = ["certainty", "centered", "scaled"])]
    single_unit: Option<String>,
    /// The columns of replicate weights, separated by commas or as a pattern such as 'rep*'
    #[arg(long, help_heading = "Survey", value_name = "COLUMNS")]
    #[serde(serialize_with = "as_one_list")]
    replicate_weights: Option<Vec<List>>,
    /// The factor on the replicates' sum of squares
    #[arg(long, help_heading = "Survey", value_name = "FACTOR", value_parser = finite)]
    replicate_scale: Option<f64>,

    /// How to estimate; auto is maximum likelihood where that exists, else Firth's fit [default: auto]
    #[arg(long, help_heading = "Inference", value_parser = ["auto", "mle", "firth", "cauchy", "exact", "bayes"])]
    method: Option<String>,
    /// The posterior draws in all [default: 4000, or more if the diagnostics need them]
    #[arg(long, help_heading = "Posterior", value_name = "COUNT")]
    draws: Option<usize>,
    /// The shape of the coefficients' priors; t has 7 degrees of freedom [default: t]
    #[arg(long, help_heading = "Posterior", value_parser = ["t", "normal", "cauchy"])]
    prior: Option<String>,
    /// The centre of a term's prior; repeat for more [default: 0]
    #[arg(long, help_heading = "Posterior", value_name = "TERM=CENTRE", value_parser = assignment::<f64>)]
    #[serde(serialize_with = "as_map")]
    prior_centre: Option<Vec<(String, f64)>>,
    /// The scale of a term's prior, for one unit of its column; repeat for more [default: 2.5 for two standard deviations]
    #[arg(long, help_heading = "Posterior", value_name = "TERM=SCALE", value_parser = assignment::<f64>)]
    #[serde(serialize_with = "as_map")]
    prior_scale: Option<Vec<(String, f64)>>,
    /// Each alternative's nest, for a nested logit
    #[arg(long, help_heading = "Choices", value_name = "COLUMN")]
    nests: Option<String>,
    /// Fix a nest's dissimilarity; repeat for more
    #[arg(long, help_heading = "Choices", value_name = "NEST=VALUE", value_parser = assignment::<f64>)]
    #[serde(serialize_with = "as_map")]
    dissimilarity: Option<Vec<(String, f64)>>,
    /// The random coefficients of a mixed logit that are log-normal, separated by commas
    #[arg(long, help_heading = "Choices", value_name = "TERMS")]
    #[serde(serialize_with = "as_one_list")]
    lognormal: Option<Vec<List>>,
    /// The draws a person in a mixed logit [default: enough]
    #[arg(long, help_heading = "Choices", value_name = "COUNT")]
    simulation_draws: Option<usize>,
    /// The term that exact inference is about [default: each in turn]
    #[arg(long, help_heading = "Inference")]
    term: Option<String>,
    /// How Firth's fit predicts [default: flic after an automatic switch, else none]
    #[arg(long, help_heading = "Inference", value_parser = ["none", "flic", "flac"])]
    correction: Option<String>,
    /// How intervals are found [default: wald; profile for Firth's fit]
    #[arg(long, help_heading = "Inference", value_parser = ["wald", "profile"])]
    ci: Option<String>,
    /// The points a dimension in the integral over random effects; 1 is Laplace's approximation [default: enough]
    #[arg(long, help_heading = "Inference", value_name = "POINTS")]
    quadrature: Option<usize>,
    /// The working correlation within --cluster, for generalized estimating equations [default: independence]
    #[arg(long, help_heading = "Inference", value_parser = ["independence", "exchangeable", "ar1", "unstructured"])]
    correlation: Option<String>,
    /// The confidence level of every interval [default: 0.95]
    #[arg(long, help_heading = "Inference", value_name = "LEVEL", value_parser = finite)]
    conf_level: Option<f64>,
    /// Where standard errors come from [default: model; with clusters, hc3 below 50 of them and else hc1]
    #[arg(long, help_heading = "Inference", value_parser = ["model", "hc0", "hc1", "hc3", "dispersion"])]
    covariance: Option<String>,
    /// Test each term by its likelihood ratio
    #[arg(long, help_heading = "Inference")]
    lr_tests: bool,
    /// Test each term, and each spline's non-linear part, under any kind of errors
    #[arg(long, help_heading = "Inference")]
    wald_tests: bool,
    /// Test that an ordinal model's slopes are the same at every cut point
    #[arg(long, help_heading = "Inference")]
    proportional_odds_test: bool,
    /// Test the independence of irrelevant alternatives by leaving this one out
    #[arg(long, help_heading = "Inference", value_name = "ALTERNATIVE")]
    iia_test: Option<String>,
    /// Give a term's odds ratio per this change, as in age=10 or income=sd; repeat for more
    #[arg(long, help_heading = "Inference", value_name = "TERM=UNIT", value_parser = assignment::<Unit>)]
    #[serde(serialize_with = "as_map")]
    per: Option<Vec<(String, Unit)>>,

    /// The strength of an elastic net on the mean loss, or cv to choose it
    #[arg(long, help_heading = "Penalty", value_name = "LAMBDA", value_parser = penalty, allow_negative_numbers = true)]
    penalty: Option<Penalty>,
    /// The lasso's share of the penalty: 0 is ridge, 1 is lasso [default: 0]
    #[arg(long, help_heading = "Penalty", value_name = "SHARE", value_parser = finite, allow_negative_numbers = true)]
    l1_ratio: Option<f64>,
    /// Whether the penalty acts on standardized columns [default: true]
    #[arg(long, help_heading = "Penalty")]
    standardize: Option<bool>,
    /// Multiply a term's penalty; 0 keeps it unpenalized; repeat for more
    #[arg(long, help_heading = "Penalty", value_name = "TERM=FACTOR", value_parser = assignment::<f64>)]
    #[serde(serialize_with = "as_map")]
    penalty_factors: Option<Vec<(String, f64)>>,
    /// A term's least coefficient, at most 0; repeat for more
    #[arg(long, help_heading = "Penalty", value_name = "TERM=BOUND", value_parser = assignment::<f64>)]
    #[serde(serialize_with = "as_map")]
    lower: Option<Vec<(String, f64)>>,
    /// A term's greatest coefficient, at least 0; repeat for more
    #[arg(long, help_heading = "Penalty", value_name = "TERM=BOUND", value_parser = assignment::<f64>)]
    #[serde(serialize_with = "as_map")]
    upper: Option<Vec<(String, f64)>>,
    /// The strengths that cross-validation tries, separated by commas
    #[arg(long, help_heading = "Penalty", value_delimiter = ',', value_parser = finite)]
    penalties: Option<Vec<f64>>,
    /// The number of folds to draw [default: 10, or 5 forward in time]
    #[arg(long, help_heading = "Penalty", value_name = "COUNT")]
    cv_folds: Option<usize>,
    /// Pick the least deviance, or the most penalty within one standard error of it [default: min]
    #[arg(long, help_heading = "Penalty", value_parser = ["min", "1se"])]
    cv_rule: Option<String>,

    /// What the model is for, which decides what its report shows [default: as the formula and the options suggest]
    #[arg(long, help_heading = "Validation", value_parser = ["association", "prediction"])]
    study: Option<String>,
    /// Measure the model honestly, by repeating the whole fit on resampled rows
    #[arg(long, help_heading = "Validation", value_parser = ["cv", "bootstrap", "forward"])]
    validate: Option<String>,
    /// The dates or numbers that put the rows in order, for --validate forward or --correlation
    #[arg(long, help_heading = "Validation", value_name = "COLUMN")]
    time: Option<String>,
    /// The number of bootstrap samples [default: 200]
    #[arg(long, help_heading = "Validation", value_name = "COUNT")]
    resamples: Option<usize>,

    #[command(flatten)]
    #[serde(flatten)]
    rule: crate::options::Rule,

    /// How the optimum is found; only gd and sgd may stop short [default: auto]
    #[arg(long, help_heading = "Computation", value_parser = ["auto", "newton", "lbfgs", "cd", "gd", "sgd"])]
    solver: Option<String>,
    /// The memory for the rows, such as 500M; a larger table goes through a temporary file [default: what is free]
    #[arg(long, help_heading = "Computation", value_name = "SIZE")]
    memory: Option<Memory>,
    /// Seeds the folds, the imputations, and the samples that steer a solver [default: 0]
    #[arg(long, help_heading = "Computation")]
    seed: Option<u64>,
}
