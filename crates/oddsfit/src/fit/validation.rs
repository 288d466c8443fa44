//! Cross-validation, validation forward in time and the bootstrap, which repeat the whole making of
//! a model to estimate its performance on new rows.

use std::cmp::Ordering;

use oddsfit_core::metrics::Bounded;
use oddsfit_data::{Code, Notice};
use oddsfit_kernels::{Rng, Runtime, sum};

use super::resampling::{Multiplicities, ResamplingUnits};
use crate::error::{Error, Result};
use crate::evaluate::Judge;
use crate::evaluate::observed::LabelledPredictions;
use crate::output::numbers::count;
use crate::prepare::Prepared;
use crate::prepare::periods::Periods;
use crate::results::evaluation::{Evaluation, Rows};
use crate::results::inference::usual_level;
use crate::results::validation::{Validated, ValidatedPeriod, Validation};
use crate::spec::Spec;
use crate::spec::values::Validate;

/// The column of a resample's weights. No formula can name it by accident.
pub(crate) const RESAMPLED: &str = "(resampled weight)";
/// A customary number of samples for the optimism bootstrap.
const DEFAULT_RESAMPLES: usize = 200;
/// The customary number of periods to predict. With more, the first fit would have few rows.
const DEFAULT_PERIODS: usize = 5;

/// The headline measures of some predictions, by name.
pub(crate) type Measures = Vec<(&'static str, Option<f64>)>;

/// Every step from rows to a model, in a form that can be repeated on a resample.
pub(crate) trait Procedure: Sync {
    /// Some of the rows, with their weights.
    type Resample: Sync;
    type Model;

    /// The resample of the `taken` units. `duplicates` keeps a unit's copies in one fold of any
    /// inner cross-validation.
    fn resample(
        &self,
        units: &ResamplingUnits,
        taken: &Multiplicities,
        duplicates: Option<Vec<f64>>,
    ) -> Self::Resample;

    fn fit(&self, rows: &Self::Resample, runtime: &Runtime) -> Result<Self::Model>;

    /// What a `model` predicts for the `rows`, beside their outcomes.
    fn labelled(
        &self,
        model: &Self::Model,
        rows: &Self::Resample,
        runtime: &Runtime,
    ) -> Result<LabelledPredictions>;

    fn measures(evaluation: &Evaluation) -> Measures {
        evaluation.measures()
    }
}

/// Pooled out-of-fold predictions, with the number of folds and any periods that those are.
pub(crate) struct OutOfFold(pub LabelledPredictions, usize, Vec<ValidatedPeriod>);

/// Repeats a procedure on resamples of the prepared rows, as a spec asks.
pub(crate) struct Validator<'a, P> {
    procedure: P,
    spec: &'a Spec,
    prepared: &'a Prepared<'a>,
    units: ResamplingUnits,
    runtime: &'a Runtime,
}

/// The resamples that could be fitted. A few may fail by chance, but many would bias the rest.
fn successes<T>(results: Vec<Result<T>>, tolerated: usize) -> Result<Vec<T>> {
    let (total, mut failures, mut found) = (results.len(), Vec::new(), Vec::new());
    for result in results {
        match result {
            Ok(value) => found.push(value),
            Err(Error::Interrupted) => return Err(Error::Interrupted),
            Err(error) => failures.push(error),
        }
    }
    if failures.len() > tolerated {
        return Err(Error::Data(
            message!(
                "{} of the {total} resamples for `--validate` could not be fitted; in the first, ",
                failures.len(),
            ) + failures[0].message(),
        ));
    }
    Ok(found)
}

/// Each `training` measure beside the `validated` one at its index.
fn paired(training: &Measures, validated: impl Fn(usize) -> Option<Bounded>) -> Vec<Validated> {
    let measure = |(index, &(name, training)): (usize, &(&str, _))| Validated {
        name: name.into(),
        training,
        validated: validated(index).map(|own| own.0),
        ci: validated(index).and_then(|own| own.1),
    };
    training.iter().enumerate().map(measure).collect()
}

impl<'a, P: Procedure> Validator<'a, P> {
    pub fn new(
        procedure: P,
        spec: &'a Spec,
        prepared: &'a Prepared<'a>,
        runtime: &'a Runtime,
    ) -> Result<Self> {
        let units = match spec.validate {
            Some(Validate::Forward) => ResamplingUnits::whole_rows(prepared.frame.count()),
            method => ResamplingUnits::new(
                spec,
                prepared,
                spec.folds.as_ref().filter(|_| method == Some(Validate::Cv)),
            )?,
        };
        Ok(Self { procedure, spec, prepared, units, runtime })
    }

    /// The runtime within a resample. The resamples themselves share the threads.
    fn inner(&self) -> Runtime {
        self.runtime.serial().unreported()
    }

    /// The predictions for the second units from a fit to the first.
    fn held_out(&self, sides: [Multiplicities; 2]) -> Result<LabelledPredictions> {
        let rows = |side: usize| self.procedure.resample(&self.units, &sides[side], None);
        let model = self.procedure.fit(&rows(0), &self.inner())?;
        self.procedure.labelled(&model, &rows(1), &self.inner())
    }

    /// The predictions for the period at `index` from a fit to all earlier ones, and their measures.
    fn predict_period(
        &self,
        periods: &Periods,
        index: usize,
    ) -> Result<(LabelledPredictions, ValidatedPeriod)> {
        let [from, to] = periods.spans[index].ends.clone();
        let sides = [Ordering::Less, Ordering::Equal].map(|side| {
            self.units.those(|row| {
                periods.of_row[row].is_some_and(|own| (own as usize).cmp(&index) == side)
            })
        });
        let labelled = self.held_out(sides).map_err(|error| match error {
            Error::Interrupted => error,
            _ => Error::Data(
                message!("`--validate forward` cannot predict {from} to {to} from the rows before (fewer `--cv-folds` would make those more, and a later period's new levels need `--min-level-count`): ") + error.message(),
            ),
        })?;
        // A period may have only one outcome, and then only the pooled rows can be measured.
        let evaluation = match labelled.clone().measure(&Judge::brief(), &self.inner()) {
            Err(Error::Interrupted) => return Err(Error::Interrupted),
            found => found.ok(),
        };
        let measure =
            |name: &str| evaluation.as_ref()?.measures().into_iter().find(|own| own.0 == name)?.1;
        let period = ValidatedPeriod {
            from,
            to,
            n: periods.spans[index].observations,
            n_fitted: periods.spans[..index].iter().map(|span| span.observations).sum(),
            auc: measure("auc"),
            log_loss: measure("log_loss"),
        };
        Ok((labelled, period))
    }

    /// The predictions of every fold or period from the others, or from the earlier ones.
    pub fn out_of_fold(&self, warnings: &mut Vec<Notice>) -> Result<OutOfFold> {
        let (spec, runtime) = (self.spec, self.runtime.stage("validating"));
        let time = spec.time.as_ref().filter(|_| spec.validate == Some(Validate::Forward));
        let (parts, periods): (Vec<_>, Vec<_>) = if let Some(time) = time {
            let wanted = spec.cv_folds.unwrap_or(DEFAULT_PERIODS).saturating_add(1);
            let periods = Periods::new(spec, &self.prepared.frame, time, wanted)?;
            if periods.untimed > 0.0 {
                warnings.push(Code::MissingValues.says(format!(
                "Forward validation left out {} rows without `{time}`, which the model itself was fitted to.",
                count(periods.untimed)
            )));
            }
            let found = runtime
                .map(1..periods.spans.len(), |index| self.predict_period(&periods, index))?;
            found.into_iter().collect::<Result<_>>()?
        } else {
            let folds = self.units.folds(spec);
            let run = |fold: usize| self.held_out(self.units.split(&folds, fold));
            (successes(runtime.map(0..folds.count, run)?, 0)?, Vec::new())
        };
        let folds = parts.len();
        let mut pooled =
            parts.into_iter().reduce(LabelledPredictions::joined).expect("there are folds");
        let unseen = std::mem::take(&mut pooled.predictions.blanks).unseen_rows();
        if unseen > 0 {
            warnings.push(Code::UnseenLevel.says(match time {
            Some(_) => format!("Forward validation left out {unseen} rows, whose levels occur in no earlier period."),
            None => format!("Cross-validation left out {unseen} rows, whose levels occur in no other fold."),
        }));
        }
        pooled.n_dropped = self.prepared.n_dropped;
        Ok(OutOfFold(pooled, folds, periods))
    }

    /// Validates by the `folds` if there are any, and else by the bootstrap. `training` is what the
    /// model predicts for its own rows.
    pub fn validate(
        &self,
        training: LabelledPredictions,
        folds: Option<OutOfFold>,
    ) -> Result<Validation> {
        let training = P::measures(&training.measure(&Judge::brief(), self.runtime)?);
        let Some(OutOfFold(pooled, resamples, periods)) = folds else {
            return self.bootstrap(&training);
        };
        let evaluation = pooled.measure(&Judge::default(), self.runtime)?;
        let validated = P::measures(&evaluation);
        Ok(Validation {
            method: if periods.is_empty() { Validate::Cv } else { Validate::Forward },
            resamples,
            failed: 0,
            measures: paired(&training, |index| {
                Some((validated[index].1?, evaluation.interval(validated[index].0)))
            }),
            out_of_fold: Some(Evaluation { rows: Rows::OutOfFold, ..evaluation }.into()),
            periods,
        })
    }

    /// Harrell's bootstrap. The optimism is how much better each sample's model does on that sample
    /// than on the original rows. Its quantiles give the basic bootstrap interval, if the samples
    /// are enough to have them.
    fn bootstrap(&self, training: &Measures) -> Result<Validation> {
        let (procedure, units, inner) = (&self.procedure, &self.units, &self.inner());
        let original = procedure.resample(units, &units.all(), None);
        let optimism = |mut rng: Rng| {
            let (taken, duplicates) = units.resample(&mut rng);
            let drawn = procedure.resample(units, &taken, Some(duplicates));
            let model = procedure.fit(&drawn, inner)?;
            let measures = |rows: &P::Resample| -> Result<_> {
                let labelled = procedure.labelled(&model, rows, inner)?;
                Ok(P::measures(&labelled.measure(&Judge::brief(), inner)?))
            };
            let pairs = measures(&drawn)?.into_iter().zip(measures(&original)?);
            Ok(Vec::from_iter(pairs.map(|(inside, outside)| Some(inside.1? - outside.1?))))
        };
        let resamples = self.spec.resamples.unwrap_or(DEFAULT_RESAMPLES);
        let mut seeds = Rng::with_seed(self.spec.seed.unwrap_or(0));
        let generators = Vec::from_iter((0..resamples).map(|_| seeds.fork()));
        let found = self.runtime.stage("validating").map(generators, optimism)?;
        let found = successes(found, resamples / 10)?;
        let corrected = |index: usize| {
            let mut known = Vec::from_iter(found.iter().filter_map(|optimism| optimism[index]));
            let own = training[index].1.filter(|_| 10 * known.len() >= 9 * found.len())?;
            known.sort_unstable_by(f64::total_cmp);
            let tail = 0.5
                * (1.0 - self.spec.conf_level.unwrap_or(usual_level()))
                * (known.len() + 1) as f64;
            let beyond = (tail + 1e-9) as usize;
            let interval =
                (beyond > 0).then(|| [own - known[known.len() - beyond], own - known[beyond - 1]]);
            Some((own - sum(&known) / known.len() as f64, interval))
        };
        Ok(Validation {
            method: Validate::Bootstrap,
            resamples,
            failed: resamples - found.len(),
            measures: paired(training, corrected),
            out_of_fold: None,
            periods: Vec::new(),
        })
    }
}
