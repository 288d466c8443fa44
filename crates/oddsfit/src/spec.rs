//! What to fit.

use std::collections::BTreeMap;

use oddsfit_core::{Link, Settings, Solver};
use oddsfit_data::{Formula, Needs};
use oddsfit_kernels::{Runtime, Watcher};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, refuse};
use crate::options::{
    Ci, Correction, Covariance, CvRule, Family, Memory, Method, Penalty, Unit, Validate, word,
};
use crate::rule::Rule;

/// Declares each option once: its field, its name when deserialized, and its builder method.
macro_rules! options {
    ($($(#[$doc:meta])* $name:ident: $given:ty => $kept:ty,)*) => {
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
            pub(crate) bare: bool,
        }

        impl Spec {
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
    /// How a score becomes a probability. The default is the logit.
    link: Link => Link,
    /// The label that is modelled. The default is true or yes, the larger number, or the last in byte order.
    positive: &str => String,
    /// The class that a multinomial model compares the others with. The default is the first.
    baseline: &str => String,
    /// The levels of an ordinal outcome, lowest first.
    levels: Vec<String> => Vec<String>,
    /// A column of frequencies: a weight of 3 is three rows.
    weights: &str => String,
    /// A column of survey or inverse-probability weights. Errors are robust, and their scale does not matter.
    sampling_weights: &str => String,
    /// A column that is added to every score.
    offset: &str => String,
    /// The column that names each row's matched set or choice set.
    strata: &str => String,
    /// The column that names each row's alternative in a choice set.
    alternative: &str => String,
    /// A column whose equal values mark dependent rows. They get clustered errors, or share a fold.
    cluster: &str => String,
    /// How coefficients are estimated without a penalty.
    method: Method => Method,
    /// The term that exact inference is about. The default is each in turn.
    term: &str => String,
    /// How Firth's fit predicts. The default is FLIC after an automatic switch, and else no correction.
    correction: Correction => Correction,
    /// How intervals are found. The default is Wald's, or the profile for Firth's fit.
    ci: Ci => Ci,
    /// Where standard errors come from.
    covariance: Covariance => Covariance,
    /// Whether to test each term by its likelihood ratio.
    lr_tests: bool => bool,
    /// Whether to test an ordinal model's assumption of proportional odds.
    proportional_odds_test: bool => bool,
    /// An alternative to leave out in a test of the independence of irrelevant alternatives.
    iia_test: &str => String,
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
    folds: &str => String,
    /// The number of folds, if they are drawn. The default is 10.
    cv_folds: usize => usize,
    /// Which penalty cross-validation picks.
    cv_rule: CvRule => CvRule,
    /// The share of each multinomial target that is spread over all classes.
    label_smoothing: f64 => f64,
    /// Measures the model on resampled rows, with the whole fit repeated in each resample.
    validate: Validate => Validate,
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
    /// How the optimum is found. Only `Gd` and `Sgd` may stop short of it, and they say so.
    solver: Solver => Solver,
    /// The most threads to use. The default is one a core.
    threads: usize => usize,
    /// The memory for the rows of a file, beyond which they go to a temporary file. The default is what is free.
    memory: Memory => Memory,
    /// Seeds the folds, and the samples that steer a solver.
    seed: u64 => u64,
}

impl Spec {
    /// A model given by an R-style formula, with every option at its default.
    pub fn new(formula: &str) -> Self {
        Self::default().formula(formula)
    }

    /// The formula for a table from [`crate::read_libsvm`].
    pub const LIBSVM_FORMULA: &str = "label ~ x";

    /// Replaces the formula.
    pub fn formula(self, formula: &str) -> Self {
        Self { formula: formula.into(), ..self }
    }

    /// Sets who hears of progress, and may stop the fit.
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

    /// The columns that the fit will read, once the options have been checked.
    pub fn needs(&self) -> Result<Needs> {
        self.check()?;
        let mut needs = Formula::needs(&self.formula)?;
        needs.named.extend(self.reserved().into_iter().chain(self.alternative.clone()));
        // Long identifiers would lose their last digits as numbers.
        needs.as_text.extend([&self.strata, &self.cluster].into_iter().flatten().cloned());
        Ok(needs)
    }

    /// The columns that options name, which `.` leaves out.
    pub(crate) fn reserved(&self) -> Vec<String> {
        [
            &self.weights,
            &self.sampling_weights,
            &self.offset,
            &self.strata,
            &self.cluster,
            &self.folds,
        ]
        .into_iter()
        .flatten()
        .chain(&self.withheld)
        .cloned()
        .collect()
    }

    /// The same procedure for predictions alone, with `column` in place of any weights.
    pub(crate) fn reweighted(&self, column: &str) -> Self {
        let mut spec = Self { bare: true, ..self.without_watcher() };
        let weights = if spec.sampling_weights.is_some() {
            &mut spec.sampling_weights
        } else {
            &mut spec.weights
        };
        spec.withheld.extend(weights.replace(column.into()));
        spec
    }

    pub(crate) fn rule(&self) -> Rule {
        let Self { threshold, cost_false_alarm, cost_miss, recall, precision, .. } = *self;
        Rule { threshold, cost_false_alarm, cost_miss, recall, precision }
    }

    pub(crate) fn chosen_family(&self) -> Family {
        self.family.unwrap_or_default()
    }

    pub(crate) fn chosen_link(&self) -> Link {
        self.link.unwrap_or_default()
    }

    pub(crate) fn chosen_method(&self) -> Method {
        self.method.unwrap_or_default()
    }

    pub(crate) fn chosen_covariance(&self) -> Covariance {
        match self.covariance {
            _ if self.cluster.is_some() => Covariance::Cluster,
            None if self.sampling_weights.is_some() => Covariance::Hc0,
            chosen => chosen.unwrap_or(Covariance::Model),
        }
    }

    /// Whether there is a penalty or a bound. A penalty of zero is none.
    pub(crate) fn is_shrunk(&self) -> bool {
        self.penalty.is_some_and(|penalty| penalty != Penalty::Value(0.0))
            || self.lower.is_some()
            || self.upper.is_some()
    }

    pub(crate) fn settings(&self) -> Settings {
        Settings {
            solver: self.solver.unwrap_or_default(),
            seed: self.seed.unwrap_or(0),
            ..Settings::default()
        }
    }

    /// Refuses options that are out of range, or that would be ignored.
    pub(crate) fn check(&self) -> Result<()> {
        use Family::{Binary, Conditional, Multilabel, Multinomial, OneVsRest, Ordinal};
        let (family, method, logit) =
            (self.chosen_family(), self.chosen_method(), self.chosen_link() == Link::Logit);
        let lasso = self.l1_ratio.is_some_and(|ratio| ratio > 0.0)
            || self.lower.is_some()
            || self.upper.is_some();
        let belongs: [(bool, &str, &[Family]); 13] = [
            (self.positive.is_some(), "`--positive`", &[Binary, Multilabel, Conditional]),
            (
                self.baseline.is_some() || self.label_smoothing.is_some(),
                "`--baseline` or `--label-smoothing`",
                &[Multinomial],
            ),
            (
                self.levels.is_some() || self.proportional_odds_test == Some(true),
                "`--levels` or `--proportional-odds-test`",
                &[Ordinal],
            ),
            (
                self.strata.is_some() || self.alternative.is_some(),
                "`--strata` or `--alternative`",
                &[Conditional],
            ),
            (self.iia_test.is_some(), "`--iia-test`", &[Conditional]),
            (!logit, "a link other than the logit", &[Binary, OneVsRest, Multilabel, Ordinal]),
            (
                self.offset.is_some(),
                "`--offset`",
                &[Binary, OneVsRest, Multilabel, Ordinal, Conditional],
            ),
            (
                method == Method::Firth || self.correction == Some(Correction::Flic),
                "Firth's fit",
                &[Binary, Multinomial, OneVsRest, Multilabel],
            ),
            (method == Method::Cauchy, "`--method cauchy`", &[Binary, OneVsRest, Multilabel]),
            (method == Method::Exact, "`--method exact`", &[Binary]),
            (self.correction == Some(Correction::Flac), "`--correction flac`", &[Binary]),
            (self.prevalence.is_some(), "`--prevalence`", &[Binary]),
            (lasso, "a lasso or a bound", &[Binary, Multinomial, OneVsRest, Multilabel]),
        ];
        if let Some((_, option, families)) =
            belongs.iter().find(|(given, _, families)| *given && !families.contains(&family))
        {
            let families: Vec<String> =
                families.iter().map(|family| format!("`--family {}`", word(family))).collect();
            return Err(Error::Usage(format!(
                "{option} is not for the {} family; it goes with {}",
                word(family),
                families.join(" or ")
            )));
        }
        let (shrunk, cv, robust) = (
            self.is_shrunk(),
            self.penalty == Some(Penalty::Cv),
            self.chosen_covariance() != Covariance::Model,
        );
        let by_likelihood = self.ci == Some(Ci::Profile)
            || self.lr_tests == Some(true)
            || self.proportional_odds_test == Some(true)
            || self.iia_test.is_some();
        let outside = |value: Option<f64>, low: f64, high: f64| {
            value.is_some_and(|value| !(low..=high).contains(&value))
        };
        let any_outside = |values: &Option<BTreeMap<String, f64>>, low, high| {
            values.iter().flat_map(BTreeMap::values).any(|&value| outside(Some(value), low, high))
        };
        refuse(
            family == Conditional && self.strata.is_none(),
            "the conditional family needs `--strata`, the column that names each row's set",
        )?;
        refuse(
            self.iia_test.is_some() && self.alternative.is_none(),
            "`--iia-test` needs `--alternative`, the column that names each row's alternative",
        )?;
        refuse(
            matches!(self.penalty, Some(Penalty::Value(value)) if outside(Some(value), 0.0, f64::MAX)),
            "`--penalty` must be `cv`, or a finite number that is not negative",
        )?;
        refuse(
            self.penalties.as_ref().is_some_and(|all| {
                all.is_empty()
                    || all.iter().any(|&value| outside(Some(value), f64::MIN_POSITIVE, f64::MAX))
            }),
            "`--penalties` must be positive numbers",
        )?;
        refuse(
            outside(self.l1_ratio, 0.0, 1.0),
            "`--l1-ratio` must be between 0 (ridge) and 1 (lasso)",
        )?;
        refuse(
            outside(self.label_smoothing, 0.0, 1.0 - f64::EPSILON),
            "`--label-smoothing` must be at least 0 and below 1",
        )?;
        refuse(
            outside(self.prevalence, f64::MIN_POSITIVE, 1.0 - f64::EPSILON),
            "`--prevalence` must be a share strictly between 0 and 1",
        )?;
        refuse(
            any_outside(&self.penalty_factors, 0.0, f64::MAX),
            "`--penalty-factors` must be finite and not negative",
        )?;
        refuse(
            any_outside(&self.lower, f64::MIN, 0.0) || any_outside(&self.upper, 0.0, f64::MAX),
            "bounds must be finite and allow zero: `--lower` at most 0, `--upper` at least 0",
        )?;
        refuse(
            self.threads == Some(0) || self.cv_folds.is_some_and(|folds| folds < 2),
            "`--threads` must be at least 1, and `--cv-folds` at least 2",
        )?;
        refuse(
            self.penalty.is_none()
                && (self.l1_ratio.is_some_and(|ratio| ratio > 0.0)
                    || self.penalty_factors.is_some()),
            "`--l1-ratio` and `--penalty-factors` shape a penalty; give `--penalty` too",
        )?;
        refuse(
            !cv && (self.penalties.is_some() || self.cv_rule.is_some()),
            "`--penalties` and `--cv-rule` go with `--penalty cv`",
        )?;
        refuse(
            !cv && self.cv_folds.is_some() && self.validate != Some(Validate::Cv),
            "`--cv-folds` goes with `--penalty cv` or `--validate cv`",
        )?;
        refuse(
            self.resamples.is_some_and(|count| {
                !(1..=1_000_000).contains(&count) || self.validate != Some(Validate::Bootstrap)
            }),
            "`--resamples` is the number of samples for `--validate bootstrap`, from 1 to 1,000,000",
        )?;
        self.rule().check(family)?;
        refuse(
            shrunk && !matches!(method, Method::Auto | Method::Mle),
            "a penalty is a method of its own; drop `--method` or `--penalty`",
        )?;
        refuse(
            shrunk && (by_likelihood || self.ci.is_some() || self.covariance.is_some()),
            "a penalized fit has no errors, intervals or tests; drop those options or `--penalty`",
        )?;
        refuse(
            shrunk && self.baseline.is_some(),
            "a penalized multinomial fit treats all classes alike; drop `--baseline`",
        )?;
        refuse(
            !shrunk && self.solver == Some(Solver::Cd),
            "`--solver cd` is for penalized fits; give `--penalty`, or leave the solver to its default",
        )?;
        refuse(
            self.settings().solver.is_first_order()
                && (lasso || cv || by_likelihood || !matches!(method, Method::Auto | Method::Mle)),
            "`--solver gd` and `--solver sgd` are for maximum likelihood or one ridge, with Wald intervals; leave the solver to its default",
        )?;
        refuse(
            self.weights.is_some() && self.sampling_weights.is_some(),
            "give `--weights` (frequencies) or `--sampling-weights`, not both",
        )?;
        refuse(
            self.covariance == Some(Covariance::Cluster) && self.cluster.is_none(),
            "clustered errors need `--cluster`, the column that names each row's cluster",
        )?;
        refuse(
            self.cluster.is_some()
                && self.covariance.is_some_and(|kind| kind != Covariance::Cluster),
            "`--cluster` gives clustered errors; drop `--covariance`",
        )?;
        refuse(
            self.sampling_weights.is_some() && self.covariance == Some(Covariance::Model),
            "`--sampling-weights` need robust errors; drop `--covariance`",
        )?;
        refuse(
            robust && by_likelihood,
            "profile intervals and likelihood tests assume the model's own variance, which robust or clustered errors do not; use Wald intervals, and joint contrasts for tests",
        )?;
        refuse(
            matches!(method, Method::Exact | Method::Cauchy) && (robust || by_likelihood),
            "`--method exact` and `--method cauchy` have their own intervals; drop the options for errors, intervals and tests",
        )?;
        refuse(
            !logit
                && (method == Method::Exact
                    || self.prevalence.is_some()
                    || self.per.is_some()
                    || self.correction == Some(Correction::Flac)),
            "`--method exact`, `--prevalence`, `--per` and `--correction flac` need the logit link",
        )?;
        refuse(
            self.term.is_some() && method != Method::Exact,
            "`--term` goes with `--method exact`",
        )?;
        refuse(
            self.correction.is_some()
                && (shrunk || !matches!(method, Method::Auto | Method::Firth)),
            "`--correction` is for Firth's fit",
        )
    }
}
