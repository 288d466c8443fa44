//! What to fit.

pub(crate) mod check;
mod choices;
mod curves;
mod gee;
pub(crate) mod grouping;
mod pooling;
mod posterior;
mod survey;
pub(crate) mod threshold_rule;
pub(crate) mod values;

use std::collections::BTreeMap;
use std::fmt;

use oddsfit_core::{Correlation, Link, Prior, Settings, Solver};
use oddsfit_data::{Error as TableError, Expr, Formula, Message, Needs, Response, Table};
use oddsfit_kernels::{Runtime, Watcher};
use serde::{Deserialize, Serialize};

use self::grouping::{Grouping, names};
use self::threshold_rule::Rule;
use self::values::{
    Ci, Correction, Covariance, CvRule, Memory, Method, OnMissing, Penalty, SingleUnit, Study,
    Unit, Validate,
};
use crate::error::{Error, Result, refuse};
use crate::family::{Family, Feature, LikelihoodOptions, OutcomeKind};

/// What in the data an option's text refers to, which decides how a keyword argument is coerced.
#[derive(Clone, Copy)]
pub(crate) enum Refers {
    Column,
    Columns,
    Label,
    Labels,
}

/// Declares each option once: its field, its name when deserialized, and its builder method.
///
/// One that names columns or labels ends in `as` and a variant of [`Refers`]. After a change to the
/// list, run `scripts/write-keywords`, which writes Python's keywords and their docstrings from it.
macro_rules! options {
    ($($(#[$doc:meta])* $name:ident: $given:ty => $kept:ty $(as $refers:ident)?,)*) => {
        /// A formula and the options of its fit.
        ///
        /// ```
        /// use oddsfit::{Ci, Spec, Table};
        ///
        /// let table = Table::new()
        ///     .labels("ill", ["yes", "no", "yes", "no"])
        ///     .numbers("exposed", vec![1.0, 1.0, 0.0, 0.0])
        ///     .numbers("count", vec![30.0, 10.0, 15.0, 45.0]);
        /// let fit = Spec::new("ill ~ exposed").weights("count").ci(Ci::Profile).fit(&table)?;
        /// assert!((fit.odds_ratio("exposed").unwrap() - 9.0).abs() < 1e-9);
        /// # Ok::<(), oddsfit::Error>(())
        /// ```
        #[derive(Clone, Default, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct Spec {
            pub(crate) formula: String,
            $(#[serde(skip_serializing_if = "Option::is_none")] pub(crate) $name: Option<$kept>,)*
            #[serde(skip)]
            watcher: Option<Watcher>,
            /// Columns that `.` leaves out although no option names them.
            #[serde(skip)]
            withheld: Vec<String>,
            /// Whether only predictions are wanted, and no errors, tests or diagnosis.
            #[serde(skip)]
            pub(crate) predictions_only: bool,
            /// Whether the automatic method is Firth's even without separation, to match other fits.
            #[serde(skip)]
            pub(crate) forces_firth: bool,
            /// The terms that are kept, on the rows of the whole model, as for a crude estimate.
            #[serde(skip)]
            pub(crate) only_terms: Option<Vec<String>>,
        }

        impl Spec {
            /// The name of every option.
            pub const OPTIONS: &[&str] = &[$(stringify!($name)),*];

            /// The options that name columns or labels.
            pub(crate) const REFERENCES: &[(&str, Refers)] = &[$($((stringify!($name), Refers::$refers),)?)*];

            $($(#[$doc])*
            pub fn $name(mut self, value: $given) -> Self {
                self.$name = Some(value.into());
                self
            })*
        }
    };
}

options! {
    /// The kind of outcome. The default is binary.
    family: Family => Family,
    /// How the linear predictor becomes a probability. The default is the logit.
    link: Link => Link,
    /// The label that is modelled. The default is true or yes, or else the last in declared, numeric or byte order.
    positive: &str => String as Label,
    /// The class that a multinomial model compares the others with. The default is the first.
    baseline: &str => String as Label,
    /// The levels of an ordinal outcome, lowest first.
    levels: Vec<String> => Vec<String> as Labels,
    /// The terms of an ordinal model that get a slope for each cut point, which makes the odds partially proportional.
    nominal: impl Into<Grouping> => Grouping,
    /// A column of frequencies: a weight of 3 is three rows.
    weights: &str => String as Column,
    /// A column of survey or inverse-probability weights. Errors are robust, and their scale does not matter.
    sampling_weights: &str => String as Column,
    /// A column that is added to the linear predictor.
    offset: &str => String as Column,
    /// The column, or the columns together, that name each row's matched set or choice set.
    strata: impl Into<Grouping> => Grouping as Columns,
    /// The column that names each row's alternative in a choice set.
    alternative: &str => String as Column,
    /// The column that names each alternative's nest, for a nested logit.
    nests: &str => String as Column,
    /// Dissimilarities that are given and not estimated, by nest.
    dissimilarity: BTreeMap<String, f64> => BTreeMap<String, f64>,
    /// The random coefficients of a mixed logit that are log-normal, and so have one sign for everyone.
    lognormal: impl Into<Grouping> => Grouping,
    /// The draws a person in a mixed logit. The default is an exact integral for up to three coefficients, and else enough for an error under a tenth of each standard error.
    simulation_draws: usize => usize,
    /// A column, or several, whose equal values mark dependent rows. They get clustered errors, or share a fold.
    cluster: impl Into<Grouping> => Grouping as Columns,
    /// The working correlation within `cluster`, for generalized estimating equations.
    correlation: Correlation => Correlation,
    /// A second grouping that crosses `cluster`, such as years beside firms, for two-way clustered errors.
    second_cluster: impl Into<Grouping> => Grouping as Columns,
    /// The column, or the columns together, that name a survey's strata. `cluster` then names the sampling units within them.
    survey_strata: impl Into<Grouping> => Grouping as Columns,
    /// The column with each stratum's number of units in the population, or the share of them that was sampled.
    fpc: &str => String as Column,
    /// What a stratum with one sampling unit adds to the variance. By default it is an error.
    single_unit: SingleUnit => SingleUnit,
    /// A survey's columns of replicate weights, as names or patterns such as `rep*`.
    replicate_weights: impl Into<Grouping> => Grouping as Columns,
    /// The factor on the replicates' sum of squares, which the survey's documentation gives.
    replicate_scale: f64 => f64,
    /// The condition, written as inside `I()`, that rows must meet. In a survey it is a domain, and the design is kept.
    subset: &str => String,
    /// Factors that are fitted but not shown. They may have millions of levels.
    absorb: impl Into<Grouping> => Grouping as Columns,
    /// What is done with rows that lack a value. By default they are left out, unless that loses over half of all.
    on_missing: OnMissing => OnMissing,
    /// The number of imputations of the missing values to make, fit and pool.
    impute: usize => usize,
    /// More columns that predict the missing values, and are not in the model.
    auxiliary: impl Into<Grouping> => Grouping as Columns,
    /// The column that numbers the copies of a table that was imputed elsewhere. Their fits are pooled.
    imputation: &str => String as Column,
    /// The fewest rows of a level. Rarer ones are pooled as `(other)`, which also scores any that are new.
    min_level_count: usize => usize,
    /// How coefficients are estimated without a penalty.
    method: Method => Method,
    /// The posterior draws in all. The default is 4,000, or more if the diagnostics need them.
    draws: usize => usize,
    /// The shape of the coefficients' priors. The default is Student's t with 7 degrees of freedom.
    prior: Prior => Prior,
    /// The centres of priors, by term. The default is 0.
    prior_centre: BTreeMap<String, f64> => BTreeMap<String, f64>,
    /// The scales of priors, by term, for one unit of its column. The default is 2.5 for two standard deviations, or for the gap between two values.
    prior_scale: BTreeMap<String, f64> => BTreeMap<String, f64>,
    /// The points a dimension in the integral over random effects, where 1 is Laplace's approximation. The default is enough for the true likelihood, where that can be had.
    quadrature: usize => usize,
    /// The term that exact inference is about. The default is each in turn.
    term: &str => String,
    /// How Firth's fit predicts. The default is FLIC after an automatic switch, and else no correction.
    correction: Correction => Correction,
    /// How intervals are found. The default is Wald's, or the profile for Firth's fit.
    ci: Ci => Ci,
    /// The confidence level of every interval. The default is 0.95.
    conf_level: f64 => f64,
    /// Where standard errors come from. With clusters, the default is HC3 below 50 of them and else HC1.
    covariance: Covariance => Covariance,
    /// Whether to test each term by its likelihood ratio.
    lr_tests: bool => bool,
    /// Whether to give Wald's test of each term, and of each spline's non-linear part, under any kind of errors.
    wald_tests: bool => bool,
    /// Whether to test an ordinal model's assumption of proportional odds.
    proportional_odds_test: bool => bool,
    /// An alternative to leave out in a test of the independence of irrelevant alternatives.
    iia_test: &str => String as Label,
    /// The changes, by term, that odds ratios are for.
    per: BTreeMap<String, Unit> => BTreeMap<String, Unit>,
    /// The share of events in the population, for a sample that has more or fewer.
    prevalence: f64 => f64,
    /// The strength λ of an elastic-net penalty on the mean loss.
    penalty: impl Into<Penalty> => Penalty,
    /// The lasso's share of the penalty: 0, the default, is ridge.
    l1_ratio: f64 => f64,
    /// Whether the penalty acts on standardized columns, as it does by default.
    standardize: bool => bool,
    /// Multipliers of the penalty, by term. 0 keeps a term unpenalized.
    penalty_factors: BTreeMap<String, f64> => BTreeMap<String, f64>,
    /// The least values of coefficients, by term. None may be above 0.
    lower: BTreeMap<String, f64> => BTreeMap<String, f64>,
    /// The greatest values of coefficients, by term. None may be below 0.
    upper: BTreeMap<String, f64> => BTreeMap<String, f64>,
    /// The values of λ that cross-validation tries.
    penalties: Vec<f64> => Vec<f64>,
    /// A column that gives each row's fold.
    folds: &str => String as Column,
    /// The number of folds, if they are drawn. The default is 10, or 5 forward in time.
    cv_folds: usize => usize,
    /// Which penalty cross-validation picks.
    cv_rule: CvRule => CvRule,
    /// The share of each multinomial target that is spread over all classes.
    label_smoothing: f64 => f64,
    /// What the model is for, which decides what its report shows. The default follows from the formula and the options.
    study: Study => Study,
    /// Measures the model on resampled rows, with the whole fit repeated in each resample.
    validate: Validate => Validate,
    /// The column of dates or numbers that puts the rows in order, for forward validation or as the occasions of a working correlation.
    time: &str => String as Column,
    /// The number of bootstrap samples. The default is 200.
    resamples: usize => usize,
    /// The least probability that is labelled positive. The default is one half.
    threshold: f64 => f64,
    /// The cost of a false alarm, which with that of a miss sets the threshold.
    cost_false_alarm: f64 => f64,
    /// The cost of a miss.
    cost_miss: f64 => f64,
    /// Sets the highest threshold that finds this share of the events.
    recall: f64 => f64,
    /// Sets the threshold that finds the most events while this share of its calls is right.
    precision: f64 => f64,
    /// How the optimum is found. Only `gd` and `sgd` may stop short of it, and they say so.
    solver: Solver => Solver,
    /// The most threads to use. The default is one a core.
    threads: usize => usize,
    /// The memory for the rows of a file, beyond which they go to a temporary file. The default is what is free.
    memory: Memory => Memory,
    /// Seeds the folds, the imputations, all draws, and the subsamples that warm-start a solver.
    seed: u64 => u64,
}

impl Spec {
    /// A model given by an R-style formula, with every option at its default.
    pub fn new(formula: &str) -> Self {
        Self::default().formula(formula)
    }

    /// The formula for a table from [`crate::read_libsvm`].
    #[doc(hidden)]
    pub const LIBSVM_FORMULA: &str = "label ~ x";

    /// Replaces the formula.
    pub fn formula(self, formula: &str) -> Self {
        Self { formula: formula.into(), ..self }
    }

    /// Sets a callback that is told of progress, and can stop the fit.
    pub fn watcher(self, watcher: Watcher) -> Self {
        Self { watcher: Some(watcher), ..self }
    }

    /// The threads and the watcher, for reading a file or for a fitted model's work.
    pub fn runtime(&self) -> Runtime {
        Runtime::new(self.threads, self.watcher.clone())
    }

    pub(crate) fn without_watcher(&self) -> Self {
        Self { watcher: None, ..self.clone() }
    }

    pub(crate) fn forcing_firth(&self) -> Self {
        Self { forces_firth: true, ..self.clone() }
    }

    /// The columns that the fit will read, once the options have been checked.
    pub fn needs(&self) -> Result<Needs> {
        self.check()?;
        let mut needs = Formula::needs(&self.formula)?;
        if let (Response::Single(outcome), OutcomeKind::Class | OutcomeKind::Level) =
            (Formula::response(&self.formula)?, self.chosen_family().outcome())
        {
            needs.add_classes(&outcome);
        }
        needs.add_numbers(
            [&self.weights, &self.sampling_weights, &self.offset, &self.fpc].into_iter().flatten(),
        );
        self.condition()?.iter().for_each(|condition| needs.add_expr(condition));
        needs.named.extend_from_slice(names(&self.auxiliary));
        needs.patterns = names(&self.replicate_weights).into();
        self.absorbed_names().iter().for_each(|name| needs.add_classes(&Expr::Name(name.clone())));
        needs.add_groups(
            &[self.strata_names(), &self.design_groups(), self.nests.as_slice()].concat(),
        );
        needs.named.extend(
            self.reserved().into_iter().chain(self.alternative.clone()).chain(self.time.clone()),
        );
        Ok(needs)
    }

    /// The columns that options name, which `.` leaves out and in which a row needs a value.
    pub(crate) fn reserved(&self) -> Vec<String> {
        let single = [&self.weights, &self.sampling_weights, &self.offset, &self.fpc, &self.nests];
        let groupings =
            [self.strata_names(), &self.design_groups(), self.absorbed_names()].concat();
        let others = single.into_iter().flatten().chain(&groupings).chain(&self.folds);
        others
            .chain(self.occasions())
            .chain(&self.imputation)
            .chain(&self.withheld)
            .cloned()
            .collect()
    }

    pub(crate) fn strata_names(&self) -> &[String] {
        names(&self.strata)
    }

    pub(crate) fn absorbed_names(&self) -> &[String] {
        names(&self.absorb)
    }

    pub(crate) fn cluster_names(&self) -> &[String] {
        names(&self.cluster)
    }

    /// The condition of `subset`.
    pub(crate) fn condition(&self) -> Result<Option<Expr>> {
        self.subset.as_deref().map(Formula::condition).transpose().map_err(|error| match error {
            TableError::Formula(problem) => Error::Usage(
                Message::from("`--subset` takes a condition such as \"age >= 18 & sex == 'f'\"; ")
                    + problem,
            ),
            other => other.into(),
        })
    }

    /// The columns that mark rows which must stay together in a fold or a resample.
    pub(crate) fn dependent_rows(&self) -> Option<&[String]> {
        self.cluster.as_ref().or(self.strata.as_ref()).map(Grouping::names)
    }

    /// The spec for refitting a resample: predictions only, with `column` in place of any weights,
    /// and with `others` hidden from `.`.
    pub(crate) fn reweighted(&self, column: &str, others: Vec<String>) -> Self {
        let mut spec = Self { predictions_only: true, ..self.without_watcher() };
        let weights = if spec.sampling_weights.is_some() {
            &mut spec.sampling_weights
        } else {
            &mut spec.weights
        };
        spec.withheld.extend(weights.replace(column.into()).into_iter().chain(others));
        spec
    }

    pub(crate) fn rule(&self) -> Rule {
        let Self { threshold, cost_false_alarm, cost_miss, recall, precision, .. } = *self;
        Rule { threshold, cost_false_alarm, cost_miss, recall, precision }
    }

    pub(crate) fn chosen_family(&self) -> Family {
        self.family.unwrap_or_default()
    }

    /// The joint likelihood of the outcome's `classes`.
    pub(crate) fn likelihood_family(
        &self,
        classes: usize,
    ) -> Box<dyn oddsfit_core::LikelihoodFamily> {
        let (link, label_smoothing) = (self.chosen_link(), self.label_smoothing.unwrap_or(0.0));
        self.chosen_family().likelihood(LikelihoodOptions {
            link,
            classes,
            is_penalized: self.is_penalized(),
            label_smoothing,
        })
    }

    pub(crate) fn chosen_link(&self) -> Link {
        self.link.unwrap_or_default()
    }

    pub(crate) fn chosen_method(&self) -> Method {
        self.method.unwrap_or_default()
    }

    pub(crate) fn chosen_covariance(&self) -> Covariance {
        match self.covariance {
            _ if self.has_design() => Covariance::Design,
            _ if self.cluster.is_some() => Covariance::Cluster,
            None if self.sampling_weights.is_some() => Covariance::Hc0,
            chosen => chosen.unwrap_or(Covariance::Model),
        }
    }

    /// The sandwich for so many `clusters`.
    pub(crate) fn cluster_covariance(&self, clusters: usize) -> Covariance {
        // A rule of thumb: with this many clusters, the plain sandwich's downward bias matters
        // little.
        const MANY_CLUSTERS: usize = 50;
        match self.covariance {
            Some(chosen @ (Covariance::Hc0 | Covariance::Hc3)) => chosen,
            None if self.sampling_weights.is_some() || self.second_cluster.is_some() => {
                Covariance::Hc1
            }
            None if clusters < MANY_CLUSTERS => Covariance::Hc3,
            _ => Covariance::Hc1,
        }
    }

    /// Whether there is a penalty or a bound. A penalty of zero is none.
    pub(crate) fn is_penalized(&self) -> bool {
        self.penalty.is_some_and(|penalty| penalty != Penalty::Value(0.0))
            || self.lower.is_some()
            || self.upper.is_some()
    }

    /// Whether the formula has random effects.
    pub(crate) fn is_mixed(&self) -> bool {
        Formula::has_random(&self.formula)
    }

    /// Whether the formula has a penalized smooth.
    pub(crate) fn has_smooth(&self) -> bool {
        Formula::has_smooth(&self.formula)
    }

    pub(crate) fn chosen_study(&self) -> Study {
        let predicts = self.is_penalized()
            || self.validate.is_some()
            || self.fills()
            || self.rule().is_given()
            || self.prevalence.is_some()
            || self.chosen_family().is_by_class()
            || Formula::needs(&self.formula).is_ok_and(|own| own.everything);
        self.study.unwrap_or(if predicts { Study::Prediction } else { Study::Association })
    }

    /// Whether missing values of the terms' columns are filled.
    pub(crate) fn fills(&self) -> bool {
        self.on_missing == Some(OnMissing::Fill)
    }

    /// Whether its validation predicts rows from fits without them.
    pub(crate) fn validates_by_folds(&self) -> bool {
        matches!(self.validate, Some(Validate::Cv | Validate::Forward))
    }

    pub(crate) fn settings(&self) -> Settings {
        Settings {
            solver: self.solver.unwrap_or_default(),
            seed: self.seed.unwrap_or(0),
            ..Settings::default()
        }
    }

    /// The column of frequency weights or of sampling weights.
    pub(crate) fn weight_column(&self) -> Option<Expr> {
        self.weights.clone().or_else(|| self.sampling_weights.clone()).map(Expr::Name)
    }

    /// Drops the weight column if `table` lacks it, since new rows need not have one.
    pub(crate) fn weighted_if_possible(mut self, table: &Table) -> Self {
        for weights in [&mut self.weights, &mut self.sampling_weights] {
            weights.take_if(|name| table.position(name).is_err());
        }
        self
    }

    /// The formula over the columns of `table`.
    pub(crate) fn expand(&self, table: &Table) -> Result<Formula> {
        let mut reserved = Vec::from_iter(self.reserved().into_iter().chain(self.time.clone()));
        reserved.extend(self.replicate_columns(table)?);
        reserved.extend_from_slice(names(&self.auxiliary));
        let mut formula = Formula::expand(&self.formula, table, &reserved)?;
        formula.min_level_count = self.min_level_count.map(|count| count as f64);
        // The whole table has passed the checks, and any column may look like an identifier in a few of its rows.
        if self.predictions_only {
            formula.trust_dot();
        }
        formula.offsets.extend(self.offset.clone().map(Expr::Name));
        refuse(
            !self.chosen_family().supports(Feature::Offset) && !formula.offsets.is_empty(),
            "an offset has no meaning in a multinomial model, where each class has its own score; leave it out",
        )?;
        // Factors are coded as if an implied intercept were there.
        formula.intercept |= self.chosen_family().implies_intercept() || self.absorb.is_some();
        Ok(formula)
    }
}

/// Shows the formula and only the options that were given.
impl fmt::Debug for Spec {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (given, mut shown) = (serde_json::json!(self), out.debug_struct("Spec"));
        for (name, value) in given.as_object().into_iter().flatten() {
            shown.field(name, &format_args!("{value}"));
        }
        shown.finish_non_exhaustive()
    }
}
