//! What can be done with a fit beside predicting.

use std::path::Path;

use oddsfit_data::Table;
use oddsfit_kernels::Runtime;

use crate::analysis::choice_shares::{Shares, choice_shares};
use crate::analysis::contrasts::{Contrasts, Ratio, coefficient_ratio, contrasts};
use crate::analysis::effective_doses::{DoseSpec, EffectiveDoses, effective_doses};
use crate::analysis::estimates::{Estimates, estimates};
use crate::analysis::group_effects::group_effects;
use crate::analysis::influence::{Diagnostics, row_diagnostics};
use crate::analysis::marginal_effects::{Effects, marginal_effects};
use crate::analysis::margins::options::MarginSpec;
use crate::analysis::margins::{Margins, margins};
use crate::analysis::nested_models::compare_nested;
use crate::analysis::posterior::{Draws, draws, loo};
use crate::any_model::Saved;
use crate::drift::Monitor;
use crate::error::Result;
use crate::evaluate::threshold::with_threshold;
use crate::export::{Export, export_fit, export_fit_explained};
use crate::fit::wald_tests::wald_tests;
use crate::output::atomic::write_atomically;
use crate::predict::explanation::DEFAULT_REASONS;
use crate::predict::fit::Fit;
use crate::predict::model_file::file_text;
use crate::prepare::model_data::ModelColumns;
use crate::report::html::{Report, fit_report};
use crate::results::inference::{TermTests, Test};
use crate::results::posterior::Loo;
use crate::results::random::GroupEffects;
use crate::spec::threshold_rule::Rule;

impl Fit {
    /// Each column's average effect over the rows of `table`, through any interactions and transforms.
    pub fn effects(&self, table: &Table, runtime: &Runtime) -> Result<Effects> {
        marginal_effects(self, table, runtime)
    }

    /// Adjusted risks in the rows of `table`, at chosen values and within subgroups, with their comparisons.
    pub fn margins(&self, table: &Table, spec: &MarginSpec, runtime: &Runtime) -> Result<Margins> {
        margins(self, table, spec, runtime)
    }

    /// The values of a `column` at which the rows of `table` reach given probabilities, such as the ED50.
    pub fn effective_doses(
        &self,
        table: &Table,
        column: &str,
        spec: &DoseSpec,
        runtime: &Runtime,
    ) -> Result<EffectiveDoses> {
        effective_doses(self, table, column, spec, runtime)
    }

    /// The alternatives' shares in the choice sets of `table`, and their elasticities.
    pub fn shares(&self, table: &Table, runtime: &Runtime) -> Result<Shares> {
        choice_shares(self, table, runtime)
    }

    /// The diagnostics of each row of `table`, which must be the one that was fitted.
    pub fn diagnostics(&self, table: &Table, runtime: &Runtime) -> Result<Diagnostics> {
        row_diagnostics(self, table, runtime)
    }

    /// The coefficients with their covariance matrix. A penalized fit has none, and gives an error.
    ///
    /// ```
    /// # use oddsfit::{Spec, Table};
    /// let table = Table::new()
    ///     .labels("ill", ["yes", "no", "yes", "no"])
    ///     .numbers("exposed", vec![1.0, 1.0, 0.0, 0.0])
    ///     .numbers("count", vec![30.0, 10.0, 15.0, 45.0]);
    /// let estimates = Spec::new("ill ~ exposed").weights("count").fit(&table)?.estimates()?;
    /// // Woolf's variance of a log odds ratio is the sum of the reciprocals of the counts.
    /// let woolf = 1.0 / 30.0 + 1.0 / 10.0 + 1.0 / 15.0 + 1.0 / 45.0;
    /// assert!((estimates.covariance[1][1] - woolf).abs() < 1e-8);
    /// # Ok::<(), oddsfit::Error>(())
    /// ```
    pub fn estimates(&self) -> Result<Estimates> {
        estimates(self)
    }

    /// Wald's type II test of each term, and of each spline's non-linear part, by the fit's own covariance.
    pub fn wald_tests(&self) -> Result<TermTests> {
        self.require_errors("tests of terms", true)?;
        Ok(TermTests { tests: wald_tests(self, &ModelColumns::of(&self.encoding)) })
    }

    /// Estimates sums of coefficients, such as `race[black] - race[other]` or `10*age`.
    pub fn contrasts(&self, texts: &[&str]) -> Result<Contrasts> {
        contrasts(self, texts)
    }

    /// The ratio of two sums of coefficients, with Fieller's (1954) interval.
    pub fn ratio(&self, numerator: &str, denominator: &str) -> Result<Ratio> {
        coefficient_ratio(self, numerator, denominator)
    }

    /// The likelihood-ratio test of this model against one that it contains, or that contains it.
    pub fn compare(&self, other: &Self) -> Result<Test> {
        compare_nested(self, other)
    }

    /// The posterior's draws of the coefficients, in a Bayesian fit.
    ///
    /// ```
    /// # use oddsfit::{Method, Spec, Table};
    /// let table = Table::new().numbers("y", vec![0.0, 0.0, 1.0, 1.0]).numbers("x", vec![1.0, 2.0, 3.0, 4.0]);
    /// let fit = Spec::new("y ~ x").method(Method::Bayes).draws(4_000).fit(&table)?;
    /// assert_eq!(fit.draws()?.shape, [4, 1_000, 2]);
    /// assert!(fit.term("x").unwrap().posterior.unwrap().p_positive > 0.8);
    /// # Ok::<(), oddsfit::Error>(())
    /// ```
    pub fn draws(&self) -> Result<Draws> {
        draws(self)
    }

    /// Leave-one-out cross-validation of this Bayesian fit and any `others`, on the `table` that they were fitted to.
    pub fn loo(&self, others: &[&Self], table: &Table, runtime: &Runtime) -> Result<Loo> {
        loo(&[&[self], others].concat(), table, runtime)
    }

    /// The columns that [`Self::loo`] reads.
    pub fn loo_needs(&self, others: &[&Self]) -> Result<oddsfit_data::Needs> {
        let mut needs = self.fitted_needs()?;
        others.iter().try_for_each(|own| own.fitted_needs().map(|more| needs.add(more)))?;
        Ok(needs)
    }

    /// Each group's own effects, with their intervals, in a model with random effects.
    ///
    /// ```
    /// # use oddsfit::{Spec, Table};
    /// let table = Table::new()
    ///     .labels("site", ["a", "b", "c", "d", "e"])
    ///     .numbers("ill", vec![2.0, 9.0, 15.0, 5.0, 11.0])
    ///     .numbers("well", vec![18.0, 11.0, 5.0, 15.0, 9.0]);
    /// let fit = Spec::new("cbind(ill, well) ~ (1 | site)").fit(&table)?;
    /// let effects = fit.group_effects()?.effects;
    /// assert!(effects[0].estimate < 0.0 && effects[2].estimate > 0.0);
    /// # Ok::<(), oddsfit::Error>(())
    /// ```
    pub fn group_effects(&self) -> Result<GroupEffects> {
        group_effects(self)
    }

    /// The same model with a new threshold. A recall or a precision is reached on the rows of `table`.
    pub fn with_threshold(
        &self,
        rule: Rule,
        table: Option<&Table>,
        runtime: &Runtime,
    ) -> Result<Self> {
        with_threshold(self, rule, table, runtime)
    }

    /// The model in a form that can be written as SQL or ONNX.
    pub fn export(&self) -> Result<Export> {
        export_fit(self)
    }

    /// The same, with the further columns of [`Self::explain`].
    pub fn export_explained(&self) -> Result<Export> {
        export_fit_explained(self, DEFAULT_REASONS)
    }

    /// The report. With a `table` that has the outcome, it also has the curves and measures of those
    /// rows and, if they are the fitted ones, their influence and any path of penalties. Other rows,
    /// which need no outcome, are checked for drift.
    pub fn report(&self, table: Option<&Table>, runtime: &Runtime) -> Result<Report> {
        fit_report(self, table, &Monitor::default(), runtime)
    }

    /// The model in the text of a model file.
    ///
    /// ```
    /// # use oddsfit::{Fit, Spec, Table};
    /// let table = Table::new().numbers("y", vec![0.0, 1.0, 0.0, 1.0]).numbers("x", vec![1.0, 2.0, 3.0, 4.0]);
    /// let fit = Spec::new("y ~ x").fit(&table)?;
    /// let loaded = Fit::from_json(&fit.to_json())?;
    /// assert_eq!(loaded.predict(&table)?.probabilities, fit.predict(&table)?.probabilities);
    /// # Ok::<(), oddsfit::Error>(())
    /// ```
    pub fn from_json(text: &str) -> Result<Self> {
        Saved::from_bytes(text.as_bytes())?.fit().cloned()
    }

    /// The text of its model file.
    pub fn to_json(&self) -> String {
        file_text("fit", self)
    }

    /// Writes the model file. An existing file is replaced whole, or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        write_atomically(path.as_ref(), &mut |file| file.write_all(self.to_json().as_bytes()))
    }

    /// Reads a model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Saved::load(path)?.fit().cloned()
    }
}
