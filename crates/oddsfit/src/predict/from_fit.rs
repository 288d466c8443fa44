//! Probabilities and labels for new rows.

use std::borrow::Cow;

use oddsfit_core::distributions::logit;
use oddsfit_data::{
    Contents, Error as TableError, Expr, ModelFrame, Needs, Schema, Source, Table, Unseen,
};
use oddsfit_kernels::Runtime;

use super::choices::ChoiceSets;
use super::fit::Fit;
use super::intervals::with_bounds;
use super::linear_predictor::NullVector;
use super::predictions::{Blanks, Decision, Predictions};
use super::row_predictor::RowPredictor;
use super::target::Target;
use super::term_parts::term_parts;
use super::{Model, open_table};
use crate::error::{Error, Result};
use crate::family::OutcomeKind;
use crate::results::evaluation::Evaluation;
use crate::source::ToSource;

/// Totals that agree to this relative difference are taken to be of the same rows. It is well above
/// the rounding error of a sum.
const SAME_ROWS_TOLERANCE: f64 = 1e-7;

/// What is wanted beside the probabilities.
#[derive(Clone, Copy, PartialEq)]
enum Extras {
    Nothing,
    Intervals,
    LogOdds,
    Parts,
}

impl Model for Fit {
    fn needs(&self) -> Needs {
        self.needs()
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
        self.predict_with(table, intervals, runtime)
    }

    fn open<'a>(
        &'a self,
        source: &'a Source,
        needs: &Needs,
        streamed: bool,
        runtime: &Runtime,
    ) -> Result<Contents<'a>> {
        if self.takes_libsvm() {
            return Ok(Contents::Whole(oddsfit_data::read_libsvm(source, runtime)?));
        }
        // A stratum's rows may be anywhere in the file, and their probabilities depend on one another.
        open_table(source, needs, streamed && !self.summary.family.is_stratified(), runtime)
    }

    fn report_needs(&self) -> Result<Needs> {
        self.fitted_needs()
    }

    fn target(&self) -> Target {
        Target { spec: self.spec.clone(), classes: self.summary.classes.clone() }
    }

    fn predict_with_log_odds(&self, table: &Table, runtime: &Runtime) -> Result<Predictions> {
        self.predict_table(table, Extras::LogOdds, runtime)
    }

    fn fitted_part(&self, table: &Table) -> Option<Table<'static>> {
        Some(table.taking(&self.measured_rows(table)?))
    }

    fn scope_warning(&self, table: &Table) -> Option<oddsfit_data::Notice> {
        self.outside_notice(table)
    }

    fn was_fitted_to(&self, evaluation: &Evaluation) -> bool {
        let (summary, same) = (&self.summary, |own: f64, other: f64| {
            (own - other).abs() <= SAME_ROWS_TOLERANCE * own.abs().max(1.0)
        });
        // A row that lacks only a column which the model has no use for was not fitted, but is predicted.
        let has_unfitted = summary.n_dropped > 0
            && evaluation.observations > summary.n
            && !std::ptr::eq(self.prediction_form(), self);
        // One that was imputed was fitted, but is not predicted.
        if has_unfitted || summary.pooling.is_some() {
            return same(
                summary.n + summary.n_dropped as f64,
                evaluation.observations + evaluation.n_dropped as f64,
            );
        }
        // The predictions' log loss equals the fit's own only in these cases.
        let plain = !summary.family.is_by_class()
            && !summary.family.is_stratified()
            && self.random.is_none()
            && same(evaluation.n, evaluation.observations)
            && self.predictors[0].corrected.is_none()
            && summary.prevalence.or(self.spec.label_smoothing).is_none();
        same(summary.n, evaluation.observations)
            && summary
                .events
                .zip(evaluation.binary.as_ref())
                .is_none_or(|(events, found)| same(events, found.events))
            && evaluation
                .log_loss
                .is_none_or(|loss| !plain || same(-summary.log_likelihood, loss * evaluation.n))
    }
}

impl Fit {
    /// The columns that prediction reads.
    pub fn needs(&self) -> Needs {
        let mut needs =
            Needs { schema: self.schema.clone(), ..self.prediction_form().encoding.needs() };
        needs.add_groups(&[self.spec.strata_names(), self.spec.nests.as_slice()].concat());
        self.taste_encodings().for_each(|own| needs.add(own.needs()));
        self.random.iter().for_each(|own| own.add_needs(&mut needs));
        needs
    }

    /// The expressions that must not be missing in a row for it to be predicted.
    pub(crate) fn exprs(&self) -> Vec<Expr> {
        let strata =
            self.spec.strata_names().iter().chain(&self.spec.nests).cloned().map(Expr::Name);
        let random = self
            .random
            .iter()
            .flat_map(|own| own.exprs())
            .chain(self.taste_encodings().flat_map(|own| own.exprs()));
        self.encoding.exprs().into_iter().chain(strata).chain(random).collect()
    }

    /// The probabilities for each row of `table`, whose columns are matched by name.
    pub fn predict(&self, table: &Table) -> Result<Predictions> {
        self.predict_with(table, false, &Runtime::default())
    }

    /// The probabilities for each row of a file, which needs no outcome.
    ///
    /// All rows are held in memory. For a larger file, [`Model::predict_file`] streams them to CSV.
    pub fn predict_from_file(&self, file: impl ToSource) -> Result<Predictions> {
        super::predict_from_file(self, &file.to_source())
    }

    /// Reads the model's columns and its outcome from a file, with the types that they had in the fit.
    ///
    /// The table serves [`Self::effects`], [`Self::diagnostics`], [`Self::report`] and
    /// [`Judge::model`](crate::Judge::model).
    pub fn read_file(&self, file: impl ToSource) -> Result<Table<'static>> {
        self.read(&file.to_source(), &self.fitted_needs()?, &Runtime::default())
    }

    /// As [`Self::predict`], with intervals if they are wanted, on a chosen runtime.
    pub fn predict_with(
        &self,
        table: &Table,
        intervals: bool,
        runtime: &Runtime,
    ) -> Result<Predictions> {
        let table = &*table.conformed(&self.schema, runtime)?;
        let extras = if intervals { Extras::Intervals } else { Extras::Nothing };
        self.predict_table(table, extras, runtime)
    }

    /// The predictions for a `table` that has been read by the model's schema.
    pub(crate) fn predict_conformed(
        &self,
        table: &Table,
        runtime: &Runtime,
    ) -> Result<Predictions> {
        self.predict_table(table, Extras::Nothing, runtime)
    }

    /// The same, with what each term adds to the linear predictors.
    pub(super) fn predict_with_parts(
        &self,
        table: &Table,
        runtime: &Runtime,
    ) -> Result<Predictions> {
        self.predict_table(table, Extras::Parts, runtime)
    }

    fn predict_table(
        &self,
        table: &Table,
        extras: Extras,
        runtime: &Runtime,
    ) -> Result<Predictions> {
        let fit = self.prediction_form_for(table);
        let (frame, missing) = ModelFrame::complete(table, &fit.exprs())?;
        let mut predictions = fit.predict_frame(&frame, extras, runtime)?;
        predictions.blanks.incomplete =
            missing.into_iter().filter(|own| !own.1.is_empty()).map(|own| own.0).collect();
        Ok(predictions)
    }

    /// The predictions for the rows of `frame`, with their log odds.
    pub(crate) fn predict_frame_with_log_odds(
        &self,
        frame: &ModelFrame,
        runtime: &Runtime,
    ) -> Result<Predictions> {
        self.predict_frame(frame, Extras::LogOdds, runtime)
    }

    /// One result for each row of the frame's table, which is NaN outside the frame.
    fn predict_frame(
        &self,
        frame: &ModelFrame,
        extras: Extras,
        runtime: &Runtime,
    ) -> Result<Predictions> {
        // Try all rows, and drop the unpredictable ones only on failure. Checking first would
        // encode every table twice.
        let (mut blanks, mut frame) = (Blanks::default(), Cow::Borrowed(frame));
        if let Some(random) = self.random.as_ref().filter(|_| self.unseen != Unseen::Error) {
            let known;
            (known, blanks.unseen) = random.known_rows(frame.into_owned())?;
            blanks.absorbed = self.spec.absorbed_names().into();
            frame = Cow::Owned(known);
        }
        let mut has_unseen = false;
        loop {
            let known = match self.predict_known(&frame, extras, runtime) {
                Ok(Ok(predictions))
                    if self.summary.nominal.is_some()
                        && let crossed = predictions.crossed_rows()
                        && crossed.contains(&true) =>
                {
                    let known =
                        frame.select((0..frame.count()).filter(|&at| !crossed[frame.row(at)]));
                    blanks.crossed += frame.count() - known.count();
                    known
                }
                Ok(Ok(predictions)) => return Ok(Predictions { blanks, ..predictions }),
                Ok(Err(determined)) => {
                    let known = self.whole_strata(&frame, frame.select(determined))?;
                    blanks.undetermined += frame.count() - known.count();
                    known
                }
                Err(Error::Table(TableError::UnseenLevel { .. }))
                    if self.unseen == Unseen::Blank && !has_unseen =>
                {
                    let (mut known, mut unseen) = (frame.as_ref().clone(), Vec::new());
                    for encoding in std::iter::once(&self.encoding).chain(self.taste_encodings()) {
                        let more;
                        (known, more) = encoding.known_rows(known)?;
                        unseen.extend(more);
                    }
                    let whole = self.whole_strata(&frame, known.clone())?;
                    has_unseen = true;
                    blanks.unseen.extend(unseen);
                    blanks.unseen[0].rows += known.count() - whole.count();
                    whole
                }
                Err(error) => return Err(error),
            };
            frame = Cow::Owned(known);
        }
    }

    /// Those of the `kept` rows of `frame` whose strata have lost none, since a stratum's probabilities depend on all.
    fn whole_strata<'a>(
        &self,
        frame: &ModelFrame<'a>,
        kept: ModelFrame<'a>,
    ) -> Result<ModelFrame<'a>> {
        if !self.summary.family.is_stratified() {
            return Ok(kept);
        }
        let ((strata, count), marks) =
            (frame.groups(self.spec.strata_names())?, kept.spread(vec![0.0; kept.count()]));
        let mut whole = vec![true; count];
        (0..frame.count()).for_each(|position| {
            whole[strata[position] as usize] &= !marks[frame.row(position)].is_nan()
        });
        Ok(frame.select((0..frame.count()).filter(|&position| whole[strata[position] as usize])))
    }

    /// The positions in `frame` of the rows whose prediction is estimable, or `None` if all are.
    /// `eta` is each row's product with the null vector.
    pub(crate) fn determined(
        &self,
        frame: &ModelFrame,
        mut eta: Vec<f64>,
    ) -> Result<Option<Vec<usize>>> {
        if self.summary.family.is_stratified() {
            // Only differences within a stratum matter.
            let (strata, count) = frame.groups(self.spec.strata_names())?;
            let mut firsts = vec![None; count];
            eta.iter_mut().zip(strata).for_each(|(row_eta, stratum)| {
                *row_eta -= *firsts[stratum as usize].get_or_insert(*row_eta)
            });
        }
        let positions = Vec::from_iter(
            (0..eta.len()).filter(|&position| eta[position].abs() <= NullVector::TOLERANCE),
        );
        Ok((positions.len() < eta.len()).then_some(positions))
    }

    /// Predicts a frame with no unseen level. If some rows are not estimable, the inner `Err` lists
    /// the positions of those that are.
    fn predict_known(
        &self,
        frame: &ModelFrame,
        extras: Extras,
        runtime: &Runtime,
    ) -> Result<std::result::Result<Predictions, Vec<usize>>> {
        let (family, intervals) = (self.summary.family, extras == Extras::Intervals);
        let log_odds = extras == Extras::LogOdds
            && (family.has_one_probability() || family.outcome() == OutcomeKind::Labels);
        if intervals && self.spec.absorb.is_some() {
            return Err(Error::Data("a model with absorbed factors has no intervals for predictions, as it keeps no errors of their levels".into()));
        } else if intervals {
            self.require_errors("intervals for predictions", !family.is_stratified())?;
        }
        let has_draws = intervals && self.has_draws();
        let intervals = intervals && !has_draws;
        let critical = if intervals { self.summary.wald().critical } else { 0.0 };
        let (mut null_eta, mut parts) = (None, Vec::new());
        let mut by_predictor = RowPredictor::each(self, frame, runtime, |row_predictor| {
            if intervals && row_predictor.random.as_ref().is_some_and(|own| own.has_known) {
                return Err(Error::Data("a mixed model has intervals only for new groups, where it predicts the average over groups; `group-effects` has each known group's own interval".into()));
            }
            if null_eta.is_none() {
                null_eta = row_predictor.null_eta(runtime)?;
            }
            if extras == Extras::Parts {
                parts.extend(term_parts(row_predictor, self.encoding.terms.len(), runtime)?);
            }
            let covariance = row_predictor
                .predictor
                .covariance
                .as_ref()
                .filter(|_| intervals)
                .map(|own| own.for_design(&row_predictor.parameter_map));
            let blocks = row_predictor.by_block(runtime, |block| match &covariance {
                _ if family.is_stratified() => vec![row_predictor.eta(block)],
                None if log_odds && self.random.is_some() => {
                    let probabilities = row_predictor.block_probabilities(block);
                    let odds = probabilities
                        .iter()
                        .map(|&own| logit(own.clamp(f64::MIN_POSITIVE, 1f64.next_down())))
                        .collect();
                    vec![probabilities, odds]
                }
                None if log_odds => {
                    let eta = row_predictor.eta(block);
                    let odds = row_predictor.log_odds(&eta);
                    vec![row_predictor.probabilities(eta, block.count()), odds]
                }
                None => vec![row_predictor.block_probabilities(block)],
                Some(covariance) => with_bounds(self, row_predictor, block, covariance, critical),
            })?;
            // For each output, its probabilities and then any bounds.
            let gather = |output: usize, kind: usize| {
                blocks
                    .iter()
                    .flat_map(|block| {
                        block[kind]
                            .chunks_exact(block[kind].len() / row_predictor.outputs())
                            .nth(output)
                    })
                    .flatten()
                    .copied()
                    .collect()
            };
            Ok((0..row_predictor.outputs())
                .map(|output| {
                    (0..if intervals { 3 } else { 1 + usize::from(log_odds) })
                        .map(|kind| gather(output, kind))
                        .collect()
                })
                .collect::<Vec<Vec<Vec<f64>>>>())
        })?;
        if let Some(positions) =
            null_eta.map(|eta| self.determined(frame, eta)).transpose()?.flatten()
        {
            return Ok(Err(positions));
        }
        if has_draws {
            self.add_posterior_bounds(frame, &mut by_predictor[0], runtime)?;
        }
        let mut outputs: Vec<(usize, Vec<Vec<f64>>)> = self
            .summary
            .equation_order()
            .into_iter()
            .zip(by_predictor.into_iter().flatten())
            .collect();
        outputs.sort_by_key(|output| output.0);
        let mut is_best = Vec::new();
        if family.is_stratified() {
            let (sets, own) = (ChoiceSets::new(self, frame)?, &mut outputs[0].1[0]);
            *own = sets.probabilities(own, &self.taste_columns(frame, runtime)?, runtime)?;
            is_best = sets.best(frame, own);
        }

        let classes = outputs.iter().map(|output| self.summary.classes[output.0].clone()).collect();
        let other = self.summary.classes[0].clone();
        let decision = match family.outcome() {
            OutcomeKind::YesNo if family.is_stratified() => Decision::BestInStratum(is_best, other),
            OutcomeKind::YesNo => Decision::Threshold(self.threshold(), other),
            OutcomeKind::Labels => Decision::EachLabel,
            _ => Decision::Likeliest,
        };
        let mut predictions = Predictions::new(classes, Vec::new(), decision);
        for (_, columns) in outputs {
            let mut columns = columns.into_iter().map(|values| frame.spread(values));
            predictions.probabilities.extend(columns.next());
            predictions.log_odds.extend(log_odds.then(|| columns.next()).flatten());
            predictions.intervals.extend(columns.next().zip(columns.next()).map(<[_; 2]>::from));
        }
        parts.iter_mut().flatten().for_each(|part| *part = frame.spread(std::mem::take(part)));
        Ok(Ok(Predictions { parts, ..predictions }))
    }

    /// Fails unless the model has a covariance and finite estimates. `what` names the request in
    /// the message, and `suits` says whether the family supports it.
    pub(crate) fn require_errors(&self, what: &str, suits: bool) -> Result<()> {
        let reason = match () {
            () if !suits => {
                message!("the {} family has none", crate::spec::values::word(self.summary.family))
            }
            () if self.predictors[0].covariance.is_none() => {
                "a penalized fit has no standard errors; refit without `--penalty`".into()
            }
            () if self.predictors.iter().any(|predictor| !predictor.unbounded.is_empty()) => {
                "the data are separated and this is the limit; refit with `--method firth`".into()
            }
            () => return Ok(()),
        };
        Err(Error::Data(message!("{what} are not available: ") + reason))
    }
}
