//! How good a model's predictions, or any stored probabilities, are.

pub(crate) mod binary;
mod clusters;
pub(crate) mod external_scores;
mod matched_sets;
mod multiclass;
pub(crate) mod observed;
mod paired;
pub(crate) mod threshold;

use oddsfit_data::{Needs, Table};
use oddsfit_kernels::Runtime;
use serde::Deserialize;

use self::observed::LabelledPredictions;
use crate::builders::builders;
use crate::error::{Result, refuse};
use crate::predict::Model;
use crate::predict::target::Target;
use crate::results::evaluation::{Evaluation, Rows};

/// Deciles, as is usual for the Hosmer–Lemeshow test.
const DEFAULT_GROUPS: usize = 10;

/// The options of an evaluation. [`Self::model`] measures a model, and [`Self::stored`] measures
/// probabilities that are already in a table.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Judge {
    /// The thresholds at which to count. The default is the model's own, or one half.
    pub thresholds: Option<Vec<f64>>,
    /// The number of groups for the calibration curve and its test. The default is 10.
    pub groups: Option<usize>,
    /// A column of frequency weights. The default is the model's own, if the table has it.
    pub weights: Option<String>,
    /// A column of survey weights, in place of that.
    pub sampling_weights: Option<String>,
    /// The label that one column of stored probabilities is for.
    pub positive: Option<String>,
    /// The confidence level of intervals. The default is the model's own, or 0.95.
    pub conf_level: Option<f64>,
    /// The population's share of events, to which the rows are weighted. The default is any that the model has.
    pub prevalence: Option<f64>,
    /// Whether only the headline measures are wanted, as in a resample.
    #[serde(skip)]
    is_brief: bool,
}

builders!(Judge {
    thresholds: Vec<f64>,
    groups: usize,
    weights: &str => String,
    sampling_weights: &str => String,
    positive: &str => String,
    conf_level: f64,
    prevalence: f64,
}, is_brief);

impl Judge {
    /// One that finds only the headline measures.
    pub(crate) fn brief() -> Self {
        Self { is_brief: true, ..Self::default() }
    }

    pub(crate) fn check(&self) -> Result<()> {
        crate::spec::check::check_level(self.conf_level)?;
        refuse(
            self.prevalence.is_some_and(|share| !(share > 0.0 && share < 1.0)),
            "`--prevalence` must be a share strictly between 0 and 1",
        )?;
        refuse(
            self.thresholds.iter().flatten().any(|cut| !(0.0..=1.0).contains(cut)),
            "`--thresholds` must be probabilities, from 0 to 1",
        )?;
        refuse(
            self.groups.is_some_and(|groups| !(2..=1000).contains(&groups)),
            "`--groups` must be from 2 to 1000",
        )?;
        refuse(
            self.weights.is_some() && self.sampling_weights.is_some(),
            "give `--weights` (frequencies) or `--sampling-weights`, not both",
        )
    }

    /// The columns that [`Self::model`] reads.
    pub fn model_needs(&self, model: &dyn Model) -> Result<Needs> {
        self.check()?;
        refuse(self.positive.is_some(), "a model knows its own positive class; drop `--positive`")?;
        let mut needs = model.needs();
        needs.add(model.target().needs()?);
        needs.add_numbers(self.weights.iter().chain(&self.sampling_weights));
        Ok(needs)
    }

    /// Measures a model on the rows of `table`, which holds its columns and its outcome.
    pub fn model(&self, model: &dyn Model, table: &Table, runtime: &Runtime) -> Result<Evaluation> {
        self.model_needs(model)?;
        let table = &*table.conformed(&model.schema(), runtime)?;
        let part = model.fitted_part(table);
        let table = part.as_ref().unwrap_or(table);
        let target = weighted_as(model.target(), self, table);
        let mut evaluation = LabelledPredictions::new(
            &target,
            table,
            &model.predict_with_log_odds(table, runtime)?,
        )?
        .measure(self, runtime)?;
        evaluation.warnings.extend(model.scope_warning(table));
        if model.was_fitted_to(&evaluation) {
            evaluation.rows = Rows::Training;
        }
        Ok(evaluation)
    }
}

/// `target` with the weights that `judge` names, or else with its own if `table` has them.
pub(crate) fn weighted_as(mut target: Target, judge: &Judge, table: &Table) -> Target {
    target.spec = target.spec.weighted_if_possible(table);
    let spec = &mut target.spec;
    spec.prevalence = judge.prevalence.or(spec.prevalence);
    if judge.weights.is_some() || judge.sampling_weights.is_some() {
        (spec.weights, spec.sampling_weights) =
            (judge.weights.clone(), judge.sampling_weights.clone());
    }
    target
}
