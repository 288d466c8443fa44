//! Which options go together.

use std::collections::BTreeMap;

use oddsfit_core::{Link, Solver};
use oddsfit_data::Message;

use super::Spec;
use super::values::{Ci, Correction, Covariance, Method, Penalty, Validate, word};
use crate::error::{Error, Result, refuse};
use crate::family::{Family, Feature};

impl Spec {
    /// Refuses options that are out of range, or that would be ignored.
    pub(crate) fn check(&self) -> Result<()> {
        let (family, method, logit) =
            (self.chosen_family(), self.chosen_method(), self.chosen_link() == Link::Logit);
        let lasso = self.l1_ratio.is_some_and(|ratio| ratio > 0.0)
            || self.lower.is_some()
            || self.upper.is_some();
        refuse(
            self.strata.is_some() && !family.is_stratified() && self.sampling_weights.is_some(),
            "`--strata` names matched sets, for `--family conditional`; a survey's go in `--survey-strata`",
        )?;
        let by_feature = [
            (self.positive.is_some(), "`--positive`", Feature::Positive),
            (
                self.baseline.is_some() || self.label_smoothing.is_some(),
                "`--baseline` or `--label-smoothing`",
                Feature::Baseline,
            ),
            (
                self.levels.is_some() || self.proportional_odds_test == Some(true),
                "`--levels` or `--proportional-odds-test`",
                Feature::Levels,
            ),
            (
                self.strata.is_some() || self.alternative.is_some(),
                "`--strata` or `--alternative`",
                Feature::Strata,
            ),
            (self.nominal.is_some(), "`--nominal`", Feature::Levels),
            (self.iia_test.is_some(), "`--iia-test`", Feature::Strata),
            (self.nests.is_some(), "`--nests`", Feature::Strata),
            (method == Method::Bayes, "`--method bayes`", Feature::Bayes),
            (!logit, "a link other than the logit", Feature::OtherLinks),
            (self.offset.is_some(), "`--offset`", Feature::Offset),
            (
                method == Method::Firth || self.correction == Some(Correction::Flic),
                "Firth's fit",
                Feature::Firth,
            ),
            (method == Method::Cauchy, "`--method cauchy`", Feature::Cauchy),
            (method == Method::Exact, "`--method exact`", Feature::Exact),
            (self.correction == Some(Correction::Flac), "`--correction flac`", Feature::Flac),
            (self.absorb.is_some(), "`--absorb`", Feature::Absorb),
            (self.prevalence.is_some(), "`--prevalence`", Feature::Prevalence),
            (lasso, "a lasso or a bound", Feature::Lasso),
        ];
        if let Some((_, option, feature)) =
            by_feature.iter().find(|(given, _, feature)| *given && !family.supports(*feature))
        {
            let families =
                Vec::from_iter(Family::ALL.into_iter().filter(|family| family.supports(*feature)));
            let opening = Message::from(*option)
                + message!(" is not for the {} family; it goes with ", word(family));
            let add = |(said, joint): (Message, &'static str), family: &Family| {
                (said + joint + message!("`--family {}`", word(family)), " or ")
            };
            return Err(Error::Usage(families.iter().fold((opening, ""), add).0));
        }
        let (is_penalized, cv, robust) = (
            self.is_penalized(),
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
            family.is_stratified() && self.strata.is_none(),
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
            !cv && self.cv_folds.is_some() && !self.validates_by_folds(),
            "`--cv-folds` goes with `--penalty cv`, `--validate cv` or `--validate forward`",
        )?;
        let forward = self.validate == Some(Validate::Forward);
        refuse(
            forward && self.time.is_none(),
            "`--validate forward` needs `--time`, the column of dates or numbers that puts the rows in order",
        )?;
        refuse(
            !forward && self.time.is_some() && self.correlation.is_none(),
            "`--time` goes with `--validate forward` or `--correlation`",
        )?;
        refuse(
            forward && !cv && self.folds.is_some(),
            "`--validate forward` takes its folds from `--time`; drop `--folds`",
        )?;
        refuse(self.min_level_count == Some(0), "`--min-level-count` must be at least 1")?;
        refuse(
            self.resamples.is_some_and(|count| {
                !(1..=1_000_000).contains(&count) || self.validate != Some(Validate::Bootstrap)
            }),
            "`--resamples` is the number of samples for `--validate bootstrap`, from 1 to 1,000,000",
        )?;
        self.rule().check(family)?;
        self.condition()?;
        self.check_bayes()?;
        self.check_choices()?;
        self.check_pooling()?;
        self.check_gee()?;
        self.check_survey()?;
        self.check_dispersion()?;
        self.check_mixed()?;
        self.check_absorbed()?;
        self.check_smooths()?;
        self.check_nominal()?;
        crate::spec::check::check_level(self.conf_level)?;
        refuse(
            is_penalized && !matches!(method, Method::Auto | Method::Mle),
            "a penalty is a method of its own; drop `--method` or `--penalty`",
        )?;
        refuse(
            is_penalized
                && (by_likelihood
                    || self.wald_tests == Some(true)
                    || self.ci.is_some()
                    || self.covariance.is_some()),
            "a penalized fit has no errors, intervals or tests; drop those options or `--penalty`",
        )?;
        refuse(
            is_penalized && self.baseline.is_some(),
            "a penalized multinomial fit treats all classes alike; drop `--baseline`",
        )?;
        refuse(
            !is_penalized && self.solver == Some(Solver::Cd),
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
            self.cluster.is_some() && self.covariance == Some(Covariance::Model),
            "`--cluster` gives clustered errors; drop `--covariance model`",
        )?;
        refuse(
            self.sampling_weights.is_some() && self.covariance == Some(Covariance::Model),
            "`--sampling-weights` need robust errors; drop `--covariance`",
        )?;
        refuse(
            robust && by_likelihood,
            "profile intervals and likelihood tests assume the model's own variance, which robust or clustered errors do not; use Wald intervals, and `--wald-tests`",
        )?;
        refuse(
            matches!(method, Method::Exact | Method::Cauchy)
                && (robust || by_likelihood || self.wald_tests == Some(true)),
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
                && (is_penalized || !matches!(method, Method::Auto | Method::Firth)),
            "`--correction` is for Firth's fit",
        )
    }

    fn check_mixed(&self) -> Result<()> {
        if !self.is_mixed() {
            return refuse(
                self.quadrature.is_some(),
                "`--quadrature` is for random effects, such as + (1 | site) in the formula",
            );
        }
        if self.has_tastes() {
            return Ok(());
        }
        refuse(
            !self.chosen_family().supports(Feature::RandomEffects),
            "random effects go with `--family binary`, `--family ordinal` or `--family conditional`; for errors that allow for groups, use `--cluster`",
        )?;
        refuse(
            self.quadrature.is_some_and(|points| !(1..=100).contains(&points)),
            "`--quadrature` must be from 1 to 100",
        )?;
        self.refuse_with_groups(
            "random effects do not go with ",
            [
                (self.sampling_weights.is_some(), "`--sampling-weights`"),
                (self.chosen_covariance() != Covariance::Model, "`--cluster` or robust errors"),
                (self.proportional_odds_test == Some(true), "`--proportional-odds-test`"),
                (self.validate == Some(Validate::Bootstrap), "`--validate bootstrap`"),
            ],
        )
    }

    fn check_absorbed(&self) -> Result<()> {
        let Some(names) = self.absorb.as_ref().map(|own| own.names()) else { return Ok(()) };
        refuse(
            names.is_empty()
                || (1..names.len()).any(|index| names[..index].contains(&names[index])),
            "`--absorb` needs columns, each once",
        )?;
        self.refuse_with_groups(
            "`--absorb` does not go with ",
            [
                (self.is_mixed(), "random effects"),
                (
                    self.ci == Some(Ci::Profile) || self.lr_tests == Some(true),
                    "`--ci profile` or `--lr-tests`",
                ),
                (
                    matches!(self.chosen_covariance(), Covariance::Hc1 | Covariance::Hc3),
                    "`--covariance hc1` or `--covariance hc3` without `--cluster`",
                ),
                (self.validate.is_some(), "`--validate`"),
            ],
        )
    }

    /// Refuses the first of some `options` that was given, or of those that no model with effects
    /// for its groups takes.
    fn refuse_with_groups(
        &self,
        opening: &'static str,
        options: [(bool, &'static str); 4],
    ) -> Result<()> {
        let others = [
            (self.is_penalized(), "a penalty or a bound"),
            (
                !matches!(self.chosen_method(), Method::Auto | Method::Mle | Method::Bayes)
                    || self.correction.is_some(),
                "another `--method`, or `--correction`",
            ),
            (self.prevalence.is_some(), "`--prevalence`"),
            (self.solver.is_some_and(|solver| solver != Solver::Auto), "`--solver`"),
        ];
        refuse_any(opening, options.into_iter().chain(others))
    }
}

/// Refuses the first of some `obstacles` that is there.
pub(super) fn refuse_any(
    opening: &'static str,
    obstacles: impl IntoIterator<Item = (bool, &'static str)>,
) -> Result<()> {
    obstacles.into_iter().find(|own| own.0).map_or(Ok(()), |(_, option)| {
        Err(Error::Usage(Message::from(opening) + option + "; drop one or the other"))
    })
}

pub(crate) fn check_level(level: Option<f64>) -> Result<()> {
    refuse(
        level.is_some_and(|level| !(0.01..=0.999_999_999).contains(&level)),
        "`--conf-level` must be a share below 1 and at least 0.01, such as 0.9",
    )
}
