//! Cross-validation along a path of penalties.

use oddsfit_core::{Dataset, FoldPath, Likelihood, Outcome, PathPoint, Settings};

use super::elastic_net::ElasticNet;
use crate::error::Result;
use crate::results::summary::CrossValidation;
use crate::spec::values::CvRule;

/// The most splits that share a pass. Each holds two numbers a row meanwhile.
const MOST_IN_LOCKSTEP: usize = 12;

/// The training rows and the test rows, as weights.
pub(crate) struct Split {
    pub train: Vec<f64>,
    pub test: Vec<f64>,
    /// The outcomes of each, where they are shares of counts that were split.
    pub outcomes: [Option<Outcome<'static>>; 2],
}

/// A fit to the training rows, measured on the test rows.
pub(crate) struct HeldOut<T> {
    pub mean_loss: f64,
    pub accuracy: f64,
    pub weight: f64,
    pub kept: T,
}

impl Split {
    /// The training and the test rows of a likelihood.
    fn sides<'a>(&'a self, all: &Likelihood<'a>) -> [Likelihood<'a>; 2] {
        [(&self.train, &self.outcomes[0]), (&self.test, &self.outcomes[1])].map(
            |(weights, outcome)| {
                let outcome = outcome.as_ref().unwrap_or(all.data.outcome);
                all.with_data(
                    Dataset { weights: Some(weights), outcome, ..all.data },
                    all.family,
                    all.columns(),
                )
            },
        )
    }
}

/// Measures some `fits` on the `testing` rows.
fn measured<T>(
    testing: &Likelihood,
    fits: Vec<PathPoint>,
    keep: impl Fn(PathPoint) -> T,
) -> oddsfit_core::Result<Vec<HeldOut<T>>> {
    let measures = testing.assess(&Vec::from_iter(fits.iter().map(|fit| &fit.params[..])))?;
    let weight = testing.data.total_weight();
    let held = |(fit, [loss, right]): (PathPoint, [f64; 2])| HeldOut {
        mean_loss: loss / weight,
        accuracy: right / weight,
        weight,
        kept: keep(fit),
    };
    Ok(fits.into_iter().zip(measures).map(held).collect())
}

impl ElasticNet<'_> {
    /// Fits a path to each split's training rows, and measures it on the test rows.
    ///
    /// `penalties` gives the path for a total training weight. Splits run in parallel on one
    /// design.
    pub fn held_out<T: Send>(
        &self,
        likelihood: &Likelihood,
        splits: usize,
        split: impl Fn(usize) -> Split + Sync,
        penalties: impl Fn(f64) -> Vec<f64> + Sync,
        settings: &Settings,
        keep: impl Fn(PathPoint, f64) -> T + Sync,
    ) -> Result<Vec<Vec<HeldOut<T>>>> {
        let usual = penalties(likelihood.data.total_weight());
        if splits > 1 && oddsfit_core::suits_lockstep(likelihood, &usual, settings) {
            return self.in_lockstep(likelihood, splits, split, penalties, settings, keep);
        }
        // A path may be cut into interleaved pieces: piece i of n takes every nth penalty from the
        // ith.
        let run = |index: usize, (piece, pieces): (usize, usize), base: &Likelihood| -> Result<_> {
            let (split, mut results) = (split(index), Vec::new());
            let [training, testing] = split.sides(base);
            let ((training, penalty), trained) =
                (self.scaled_for(&training)?, training.data.total_weight());
            let own: Vec<f64> =
                penalties(trained).into_iter().skip(piece).step_by(pieces).collect();
            testing.without_zero_weights(|testing| {
                oddsfit_core::elastic_net_path(
                    &training,
                    &penalty,
                    &own,
                    None,
                    settings,
                    &mut |fit| {
                        results.extend(measured(testing, vec![fit], |fit| keep(fit, trained))?);
                        Ok(())
                    },
                )
            })?;
            Ok(results)
        };
        let (serial, runtime) = (likelihood.serial(), likelihood.runtime.stage("cross-validating"));
        let (threads, balanced) = (runtime.threads(), splits - splits % runtime.threads());
        // Whole rounds of splits get a thread each. The splits left over run in turn, each on all
        // threads. A sparse ridge's solver may use only one thread, so its left-over paths are cut
        // into pieces instead.
        let parallel = if self.l1_ratio == 0.0 && likelihood.data.design.is_sparse() {
            splits
        } else {
            balanced
        };
        let tasks = (0..parallel).flat_map(|index| {
            let pieces = if index < balanced { 1 } else { threads };
            (0..pieces).map(move |piece| (index, (piece, pieces)))
        });
        let mut found = runtime
            .map(Vec::from_iter(tasks), |(index, piece)| run(index, piece, &serial))?
            .into_iter();
        let path = |index: usize| {
            let pieces = found.by_ref().take(if index < balanced { 1 } else { threads });
            let mut pieces =
                pieces.map(|piece| Ok(piece?.into_iter())).collect::<Result<Vec<_>>>()?;
            Ok((0..pieces.len()).cycle().map_while(|piece| pieces[piece].next()).collect())
        };
        (0..parallel)
            .map(path)
            .chain((parallel..splits).map(|index| run(index, (0, 1), likelihood)))
            .collect()
    }

    /// As [`Self::held_out`], with several splits sharing each pass.
    fn in_lockstep<T: Send>(
        &self,
        likelihood: &Likelihood,
        splits: usize,
        split: impl Fn(usize) -> Split + Sync,
        penalties: impl Fn(f64) -> Vec<f64> + Sync,
        settings: &Settings,
        keep: impl Fn(PathPoint, f64) -> T + Sync,
    ) -> Result<Vec<Vec<HeldOut<T>>>> {
        let (mut all, serial, mut results) = (likelihood.clone(), likelihood.serial(), Vec::new());
        all.runtime = likelihood.runtime.stage("cross-validating");
        let (quiet, size) =
            (all.runtime.unreported(), splits.div_ceil(splits.div_ceil(MOST_IN_LOCKSTEP)));
        for first in (0..splits).step_by(size) {
            let group = quiet.map(first..splits.min(first + size), &split)?;
            let paths = quiet.map(&group, |split| {
                let [training, _] = split.sides(&serial);
                let (mut training, penalty) = self.scaled_for(&training)?;
                training.runtime = quiet.clone();
                Ok(FoldPath {
                    lambdas: penalties(training.data.total_weight()),
                    likelihood: training,
                    penalty,
                })
            })?;
            let paths = paths.into_iter().collect::<Result<Vec<_>>>()?;
            let fits = oddsfit_core::lockstep_paths(&all, &paths, settings)?;
            let held = quiet.map(group.iter().zip(fits), |(split, fits)| {
                let [training, testing] = split.sides(&serial);
                let trained = training.data.total_weight();
                testing.without_zero_weights(|testing| {
                    measured(testing, fits, |fit| keep(fit, trained))
                })
            })?;
            results.extend(held.into_iter().collect::<oddsfit_core::Result<Vec<_>>>()?);
        }
        Ok(results)
    }

    /// Cross-validates `penalties`, which fall, over so many folds, each of which is a `split`.
    pub fn cross_validate(
        &self,
        likelihood: &Likelihood,
        count: usize,
        split: impl Fn(usize) -> Split + Sync,
        penalties: Vec<f64>,
        rule: CvRule,
        settings: &Settings,
    ) -> Result<CrossValidation> {
        let results = self.held_out(
            likelihood,
            count,
            split,
            |_| penalties.clone(),
            settings,
            |fit, _| fit.convergence.converged,
        )?;
        if !results.iter().flatten().all(|held| held.kept) {
            return Err(oddsfit_core::Error::NotConverged {
                what: "a fold of the cross-validation",
            }
            .into());
        }
        let mean = |step: usize, of: &dyn Fn(f64) -> f64| {
            results
                .iter()
                .map(|path| path[step].weight * of(2.0 * path[step].mean_loss))
                .sum::<f64>()
                / likelihood.data.total_weight()
        };
        let deviance: Vec<f64> = (0..penalties.len()).map(|step| mean(step, &|own| own)).collect();
        let std_error: Vec<f64> = (0..penalties.len())
            .map(|step| {
                (mean(step, &|own| (own - deviance[step]).powi(2)) / (count - 1) as f64).sqrt()
            })
            .collect();
        let best =
            (0..penalties.len()).min_by(|&a, &b| deviance[a].total_cmp(&deviance[b])).unwrap_or(0);
        let within_one_error = deviance
            .iter()
            .position(|&own| own <= deviance[best] + std_error[best])
            .unwrap_or(best);
        Ok(CrossValidation {
            penalty_min: penalties[best],
            penalty_1se: penalties[within_one_error],
            penalties,
            deviance,
            std_error,
            rule,
            folds: count,
        })
    }
}

/// A class that has no weight in the training rows of one of the splits, and so no finite intercept there.
pub(crate) fn confined_class(
    data: Dataset,
    width: usize,
    count: usize,
    split: impl Fn(usize) -> Split,
) -> Option<usize> {
    (0..count).find_map(|fold| {
        let Split { train, outcomes: [outcome, _], .. } = split(fold);
        let outcome = outcome.as_ref().unwrap_or(data.outcome);
        let holds = |row: usize, class: usize| match width {
            1 => outcome.share(row, 0, 1) != (1 - class) as f64,
            _ => outcome.share(row, class, width) > 0.0,
        };
        (0..width.max(2))
            .find(|&class| !(0..train.len()).any(|row| train[row] > 0.0 && holds(row, class)))
    })
}
