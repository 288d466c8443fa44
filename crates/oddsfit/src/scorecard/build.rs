//! From a table to a scorecard: bins, a selection of variables, and points.

use oddsfit_data::{
    Code, Expr, Inspection, ModelFrame, Notice, Response, Table, Unseen, distinct_names,
};
use oddsfit_kernels::Runtime;

use super::Scorecard;
use super::binning::Binned;
use super::options::CardSpec;
use super::outcome::{CardOutcome, FEW_ROWS, WeightedEvents};
use super::performance::Distribution;
use super::rules::Rules;
use super::selection::{LeftOut, Selection};
use super::variable::Characteristic;
use crate::error::{Error, Result};
use crate::evaluate::observed::LabelledPredictions;
use crate::output::numbers::{count, listed};
use crate::predict::Model;
use crate::prepare::weighting::class_weights;
use crate::results::evaluation::Rows;

/// The customary least number of rows of the rarer outcome for each variable (Peduzzi et al., 1996).
const EVENTS_PER_VARIABLE: f64 = 10.0;

/// A table that has been checked against a scorecard's formula and options.
pub(super) struct Development<'a> {
    pub spec: &'a CardSpec,
    pub table: &'a Table<'a>,
    pub outcome: CardOutcome,
    pub inspection: Inspection,
    outcome_name: String,
    terms: Vec<Expr>,
    names: Vec<String>,
    rules: Vec<Rules<'a>>,
}

impl<'a> Development<'a> {
    pub fn new(spec: &'a CardSpec, table: &'a Table<'a>, runtime: &Runtime) -> Result<Self> {
        spec.needs()?;
        let formula = spec.as_spec().expand(table)?;
        let (Response::Single(outcome), Some(terms), true) =
            (&formula.response, formula.main_effects(), formula.intercept)
        else {
            return Err(Error::Usage("a scorecard has one outcome, an intercept, and no interactions, offsets or random effects; write it as \"bad ~ a + b\"".into()));
        };
        let labelled =
            Vec::from_iter(spec.as_spec().weight_column().into_iter().chain([outcome.clone()]));
        let used = distinct_names(&[&labelled[..], &terms].concat());
        table.survey(&used, runtime)?;
        let inspection = Inspection::of(&ModelFrame::having(table, &labelled)?, &used)?;
        inspection.check_totals()?;
        let names =
            Vec::from_iter(terms.iter().map(|term| term.as_factor().unwrap_or(term).label()));
        Ok(Self {
            spec,
            table,
            outcome: spec.response(outcome, table)?,
            inspection,
            outcome_name: outcome.label(),
            rules: Rules::of(spec, &names)?,
            terms,
            names,
        })
    }

    /// Every variable's bins for the rows as `outcomes` weights them, in the formula's order.
    pub fn binned(&self, outcomes: &WeightedEvents, runtime: &Runtime) -> Result<Vec<Binned>> {
        let learn = |index: usize| {
            Binned::learn(
                &self.names[index],
                &self.terms[index],
                self.table,
                &self.rules[index],
                outcomes,
            )
        };
        let runtime = if outcomes.is_resample { runtime.clone() } else { runtime.stage("binning") };
        runtime.map(0..self.terms.len(), learn)?.into_iter().collect()
    }

    /// The variables with their points, and the base points, for the rows as `outcomes` weights them.
    pub fn points(&self, outcomes: &WeightedEvents, runtime: &Runtime) -> Result<(Selection, i64)> {
        let mut selection =
            Selection::of(self.spec, self.binned(outcomes, runtime)?, outcomes, runtime)?;
        let ((even, unit), [n, events]) = (self.spec.scale(), outcomes.totals);
        // Weights of evidence do not depend on how much of each class was sampled, so only the base
        // moves.
        let by_class = self
            .spec
            .prevalence
            .map_or([1.0; 2], |prevalence| class_weights(events / n, prevalence));
        // The base also takes up what rounding does to the mean score.
        let mut base = even - unit * (selection.intercept + (by_class[1] / by_class[0]).ln());
        for Binned { variable, .. } in &mut selection.kept {
            for bin in variable.bins.iter_mut().filter(|bin| bin.has_evidence()) {
                let exact = unit * variable.coefficient * bin.woe;
                base += (exact - exact.round()) * bin.n / n;
                bin.points = Some(exact.round() as i64);
            }
        }
        Ok((selection, base.round() as i64))
    }

    /// Puts the counts that were seen in place of those that sampling weights made.
    pub fn recount(&self, binned: &mut [Binned]) {
        for Binned { variable, rows, .. } in
            binned.iter_mut().filter(|_| self.spec.sampling_weights.is_some())
        {
            variable.count(rows, &self.outcome.seen);
        }
    }

    /// The warnings about the data and about the bins of these `variables`.
    pub fn data_warnings(&self, variables: &[Characteristic]) -> Vec<Notice> {
        let is_quantity = |name: &str| {
            variables.iter().any(|own| {
                own.name == name && own.levels().0.is_empty() && own.specials().is_empty()
            })
        };
        let mut warnings = Vec::from_iter(self.outcome.guess.clone());
        warnings.extend(self.inspection.warnings(is_quantity));
        let uncounted =
            self.outcome.outcomes.weights.iter().filter(|&&weight| weight == 0.0).count();
        warnings.extend((uncounted > 0).then(|| {
            Code::MissingValues.says(match uncounted {
                1 => "1 row without an outcome or a weight was left out.".into(),
                _ => format!("{uncounted} rows without an outcome or a weight were left out."),
            })
        }));
        warnings
    }

    /// The warnings about a card of these `variables`.
    fn card_warnings(&self, variables: &[Characteristic]) -> Vec<Notice> {
        let mut warnings = Vec::new();
        let bins = variables
            .iter()
            .flat_map(|variable| variable.bins.iter().map(move |bin| (variable, bin)));
        let thin = Vec::from_iter(
            bins.filter(|(_, bin)| bin.n > 0.0 && bin.n < FEW_ROWS && bin.scored_as.is_none())
                .map(|(variable, bin)| format!("{} {}", variable.name, bin.holds)),
        );
        warnings.extend((!thin.is_empty()).then(|| {
            Code::FewRows.says(format!(
                "These bins have fewer than {FEW_ROWS} rows, so their points are rough: {}.",
                listed(&thin)
            ))
        }));
        // Every candidate counts, since the choice among them is fitted to the same rows.
        let ([n, events], offered) = (self.outcome.seen.totals, self.terms.len());
        let (rarer, label) =
            (events.min(n - events), &self.outcome.classes[usize::from(2.0 * events <= n)]);
        warnings.extend((rarer < EVENTS_PER_VARIABLE * offered as f64).then(|| {
            Code::FewRows.says(message!(
                "There are too many variables for the {} rows with `{label}`: the card chose {} of {offered}, and by custom each candidate needs {EVENTS_PER_VARIABLE} such rows. It will do worse on new rows than on these. Offer fewer variables, and measure it with `--validate cv`.",
                count(rarer),
                variables.len()
            ))
        }));
        let idle = variables.iter().filter(|variable| !variable.has_points());
        let idle = Vec::from_iter(idle.map(|variable| variable.name.clone()));
        warnings.extend((!idle.is_empty()).then(|| {
            Code::Aliased.says(format!(
                "These forced variables add nothing to the others in the direction of their own bins, so all their points are 0: {}.",
                listed(&idle)
            ))
        }));
        warnings
    }
}

/// The error for a card without points. The first of those `left_out` is the most informative.
fn no_points(left_out: &[LeftOut]) -> Error {
    let example = left_out.first().map_or(String::new(), |own| {
        format!(", and the strongest, `{}`, {}", own.name, own.reason)
    });
    Error::Data(message!(
        "no variable earns a point{example}; add variables, name one in `--force`, lower `--min-bin-size`, or raise `--pdo`"
    ))
}

impl CardSpec {
    /// Makes the scorecard of `table`. Rows with missing values take part, unless the outcome is
    /// missing.
    pub fn fit(&self, table: &Table, runtime: &Runtime) -> Result<Scorecard> {
        let development = Development::new(self, table, runtime)?;
        let CardOutcome { classes, outcomes, seen, .. } = &development.outcome;
        let (Selection { mut kept, mut left_out, .. }, base_points) =
            development.points(outcomes, runtime)?;
        left_out.sort_by(|a, b| b.information_value.total_cmp(&a.information_value));
        if !kept.iter().any(|each| each.variable.has_points()) {
            return Err(no_points(&left_out));
        }
        development.recount(&mut kept);
        let (variables, bins): (Vec<_>, Vec<_>) =
            kept.into_iter().map(|each| (each.variable, each.rows)).unzip();
        let warnings =
            [development.data_warnings(&variables), development.card_warnings(&variables)];
        let mut card = Scorecard {
            spec: self.clone(),
            outcome: development.outcome_name.clone(),
            classes: [classes[0].clone(), classes[1].clone()],
            n: seen.totals[0],
            events: seen.totals[1],
            baseline: None,
            log_loss: 0.0,
            base_points,
            variables,
            left_out: left_out
                .iter()
                .map(|own| (own.name.clone(), own.information_value))
                .collect(),
            left_out_reasons: left_out.into_iter().map(|own| (own.name, own.reason)).collect(),
            performance: None,
            validation: None,
            warnings: warnings.into_iter().flatten().collect(),
            schema: development.inspection.schema.clone(),
            unseen: Unseen::default(),
        };
        let training =
            LabelledPredictions::new(&card.target(), table, &card.of_scores(&card.total(&bins)))?;
        drop(bins);
        let for_validation = self.validate.map(|_| training.clone());
        let distribution = Distribution::of(self, training);
        card.log_loss = distribution.log_loss(self);
        card.performance = Some(card.measured(&distribution, Rows::Training, runtime)?);
        if let Some(training) = for_validation {
            let mut warnings = Vec::new();
            let (validation, out_of_fold) =
                development.validate(&card, training, &mut warnings, runtime)?;
            card.warnings.extend(warnings);
            card.validation = Some(validation);
            if let Some(pooled) = out_of_fold {
                card.performance = Some(card.measured(
                    &Distribution::of(self, pooled),
                    Rows::OutOfFold,
                    runtime,
                )?);
            }
        }
        card.with_baseline(table, runtime)
    }
}
