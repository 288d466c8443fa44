//! Scorecards: binned variables, their weights of evidence, and whole points that add up to a score.

mod binning;
mod build;
mod coarse_classing;
pub(crate) mod evidence;
mod export;
mod fine_classing;
mod merging;
pub(crate) mod options;
mod outcome;
pub(crate) mod performance;
mod placement;
mod positive;
mod regression;
mod report;
mod rules;
mod screening;
mod selection;
mod stability;
mod tables;
mod validation;
pub(crate) mod variable;

use std::collections::BTreeMap;

use oddsfit_data::{Column, Labels, LevelOrder, Needs, Notices, Schema, Table, Unseen};
use oddsfit_kernels::Runtime;
use serde::{Deserialize, Serialize};

use self::options::CardSpec;
use self::performance::{MOST_BANDS, Performance, band_name};
use self::variable::{Characteristic, NO_BIN};
use crate::error::{Result, refuse};
use crate::predict::Model;
use crate::predict::predictions::{Blanks, Predictions};
use crate::predict::target::Target;
use crate::prepare::LEAST_PARALLEL_ROWS;
use crate::results::baseline::Baseline;
use crate::results::evaluation::Evaluation;
use crate::results::validation::Validation;

/// The reasons that a row gets unless more or fewer are asked for.
const DEFAULT_REASONS: usize = 3;

/// Points for each bin of each variable. A higher score makes the positive label less likely.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Scorecard {
    /// How it was made.
    pub spec: CardSpec,
    /// The outcome's name.
    pub outcome: String,
    /// The other label, and the one that costs points.
    pub classes: [String; 2],
    /// The rows that it was fitted to, or the sum of their frequency weights.
    #[serde(serialize_with = "crate::output::json::count")]
    pub n: f64,
    /// Those with the positive label.
    #[serde(serialize_with = "crate::output::json::count")]
    pub events: f64,
    /// Their mean loss under the whole points.
    pub log_loss: f64,
    /// What every row starts with.
    pub base_points: i64,
    /// The variables that have points, the most informative first.
    pub variables: Vec<Characteristic>,
    /// Those that have none, with their information values.
    pub left_out: Vec<(String, f64)>,
    /// Why each of those has none.
    #[serde(default)]
    pub left_out_reasons: BTreeMap<String, String>,
    /// Gini, rating bands and cut-offs: out of fold after cross-validation, and else on the fitted rows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub performance: Option<Performance>,
    /// How it should do on new rows, if that was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub validation: Option<Validation>,
    /// Warnings about the data and the bins.
    #[serde(flatten)]
    pub warnings: Notices,
    #[serde(default)]
    schema: Schema,
    /// Only the model file has it.
    #[serde(default, skip_serializing)]
    baseline: Option<Baseline>,
    #[serde(skip)]
    unseen: Unseen,
}

impl Scorecard {
    pub(crate) fn is_consistent(&self) -> bool {
        self.spec.needs().is_ok()
            && !self.variables.is_empty()
            && self.variables.iter().all(Characteristic::is_sound)
            && self.performance.iter().all(|own| own.limits().len() < MOST_BANDS)
    }

    /// The same scorecard, with another treatment of levels that it never saw. An average one gets no points.
    pub fn with_unseen(self, unseen: Unseen) -> Self {
        Self { unseen, ..self }
    }

    fn threshold(&self) -> f64 {
        self.spec.threshold.unwrap_or(0.5)
    }

    /// Each variable's bin in each row, and the levels that have none.
    fn bins(&self, table: &Table, runtime: &Runtime) -> Result<(Vec<Vec<u32>>, Blanks)> {
        let table = &*table.conformed(&self.schema, runtime)?;
        let runtime = if table.rows() < LEAST_PARALLEL_ROWS {
            runtime.serial()
        } else {
            runtime.unreported()
        };
        let found = runtime.map(&self.variables, |variable| variable.assign(table, self.unseen))?;
        let (bins, unseen): (_, Vec<_>) = found.into_iter().collect::<Result<_>>()?;
        let unseen = unseen.into_iter().zip(&self.variables);
        let unscored = unseen.filter(|(_, variable)| variable.unseen_bin(self.unseen) == NO_BIN);
        let unseen = unscored.filter_map(|(new, _)| new).collect();
        Ok((bins, Blanks { unseen, ..Blanks::default() }))
    }

    fn total(&self, bins: &[Vec<u32>]) -> Vec<f64> {
        let mut scores = vec![self.base_points as f64; bins[0].len()];
        for (variable, bins) in self.variables.iter().zip(bins) {
            scores.iter_mut().zip(bins).for_each(|(score, &bin)| *score += variable.points(bin));
        }
        scores
    }

    /// Each row's score. It is NaN for a missing or special value that no fitted row had.
    pub fn scores(&self, table: &Table) -> Result<Vec<f64>> {
        Ok(self.total(&self.bins(table, &Runtime::default())?.0))
    }

    /// Whether so many rows with this mean loss are the fitted ones, as far as totals can tell.
    fn has_totals(&self, n: f64, log_loss: f64) -> bool {
        let same = |own: f64, found: f64| (own - found).abs() <= 1e-9 * own;
        same(self.n, n) && same(self.log_loss, log_loss)
    }

    fn reason_count(&self) -> usize {
        self.spec.reasons.unwrap_or(DEFAULT_REASONS)
    }

    /// A column for each reason: the variables that fall furthest short of their best points.
    fn reasons(&self, bins: &[Vec<u32>], scores: &[f64]) -> Vec<Column<'static>> {
        let best = Vec::from_iter(self.variables.iter().map(Characteristic::best_points));
        let mut columns = vec![vec![Labels::MISSING; scores.len()]; self.reason_count()];
        let mut shortfalls = vec![0.0; best.len()];
        for row in (0..scores.len()).filter(|&row| !scores[row].is_nan()) {
            (0..best.len()).for_each(|index| {
                shortfalls[index] = best[index] - self.variables[index].points(bins[index][row])
            });
            for column in &mut columns {
                let worst = (1..best.len()).fold(0, |worst, index| {
                    if shortfalls[index] > shortfalls[worst] { index } else { worst }
                });
                if std::mem::take(&mut shortfalls[worst]) > 0.0 {
                    column[row] = worst as u32;
                }
            }
        }
        let names = Vec::from_iter(self.variables.iter().map(|variable| variable.name.clone()));
        columns
            .into_iter()
            .map(|codes| Column::Labels(Labels::new(codes, names.clone(), LevelOrder::Arbitrary)))
            .collect()
    }

    /// The predictions of rows with these `bins`, with their scores, reasons and any bands.
    fn predictions(&self, bins: &[Vec<u32>], blanks: Blanks) -> Predictions {
        let scores = self.total(bins);
        let reasons = self.reasons(bins, &scores).into_iter().zip(1..);
        let bands = self.spec.bands.as_ref().map(|limits| {
            let rank = |score: &f64| match score.is_nan() {
                true => Labels::MISSING,
                false => (limits.len() - limits.partition_point(|limit| limit <= score)) as u32,
            };
            let (ranks, names) = (scores.iter().map(rank), (0..=limits.len()).map(band_name));
            Labels::new(Vec::from_iter(ranks), names.collect(), LevelOrder::Ranked)
        });
        let mut predictions = self.of_scores(&scores);
        predictions.blanks = blanks;
        predictions.details = [("score".into(), Column::Numbers(scores.into()))]
            .into_iter()
            .chain(bands.map(|bands| ("band".into(), Column::Labels(bands))))
            .chain(reasons.map(|(column, rank)| (format!("reason_{rank}"), column)))
            .collect();
        predictions
    }

    /// The probabilities that `scores` stand for.
    fn of_scores(&self, scores: &[f64]) -> Predictions {
        let (even, unit) = self.spec.scale();
        let log_odds = scores.iter().map(|score| (even - score) / unit).collect();
        Predictions::from_log_odds(&self.classes, log_odds, self.threshold())
    }

    /// The usual predictions, and a column `points_<variable>` for each variable. With the base
    /// points, those add up to the score.
    ///
    /// ```
    /// use oddsfit::{CardSpec, Column, Table};
    ///
    /// let table = Table::new()
    ///     .labels("bad", ["yes", "no", "yes", "no"])
    ///     .labels("home", ["owner", "owner", "rent", "rent"])
    ///     .numbers("count", vec![10.0, 500.0, 40.0, 500.0]);
    /// let card = CardSpec::new("bad ~ home").weights("count").fit(&table, &Default::default())?;
    /// let explained = card.explain(&table, &Default::default())?;
    /// let Some((name, Column::Numbers(points))) = explained.details.last() else { panic!() };
    /// // An owner's odds are four times as good, which is two doublings of 20 points.
    /// assert_eq!((name.as_str(), points[0] - points[2]), ("points_home", 40.0));
    /// # Ok::<(), oddsfit::Error>(())
    /// ```
    pub fn explain(&self, table: &Table, runtime: &Runtime) -> Result<Predictions> {
        let (bins, blanks) = self.bins(table, runtime)?;
        let mut predictions = self.predictions(&bins, blanks);
        predictions.details.extend(self.variables.iter().zip(bins).map(|(variable, bins)| {
            let points = bins.into_iter().map(|bin| variable.points(bin)).collect();
            (variable.points_column(), Column::Numbers(points))
        }));
        Ok(predictions)
    }
}

impl Model for Scorecard {
    fn needs(&self) -> Needs {
        let mut needs = Needs { schema: self.schema(), ..Needs::default() };
        self.variables.iter().for_each(|variable| variable.add_needs(&mut needs));
        needs
    }

    fn schema(&self) -> Schema {
        self.schema.clone()
    }

    fn predict_with(
        &self,
        table: &Table,
        intervals: bool,
        runtime: &Runtime,
    ) -> Result<Predictions> {
        refuse(intervals, "a scorecard has no intervals; drop `--interval`")?;
        let (bins, blanks) = self.bins(table, runtime)?;
        Ok(self.predictions(&bins, blanks))
    }

    fn target(&self) -> Target {
        Target { spec: self.spec.as_spec(), classes: self.classes.to_vec() }
    }

    fn was_fitted_to(&self, evaluation: &Evaluation) -> bool {
        evaluation.log_loss.is_some_and(|loss| self.has_totals(evaluation.n, loss))
    }
}
