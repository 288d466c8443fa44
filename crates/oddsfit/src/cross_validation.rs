//! Paths of penalties, judged on rows that they were not fitted to.

use oddsfit_core::{Dataset, Likelihood, Outcome, Settings, Shrunk};

use crate::error::Result;
use crate::options::CvRule;
use crate::shrinkage::Shrinkage;
use crate::summary::CrossValidation;

/// The rows that fit and the rows that judge, as weights.
pub(crate) struct Split {
    pub train: Vec<f64>,
    pub test: Vec<f64>,
}

/// A fit without some rows, judged on them.
pub(crate) struct Held<T> {
    pub mean_loss: f64,
    pub accuracy: f64,
    pub weight: f64,
    pub kept: T,
}

impl Shrinkage<'_> {
    /// For each split, the path that `penalties` gives for its training weight, judged on its test
    /// rows. Splits run side by side, and share the one design.
    pub fn held_out<T: Send>(
        &self,
        likelihood: &Likelihood,
        splits: usize,
        split: impl Fn(usize) -> Split + Sync,
        penalties: impl Fn(f64) -> Vec<f64> + Sync,
        settings: &Settings,
        keep: impl Fn(Shrunk, f64) -> T + Sync,
    ) -> Result<Vec<Vec<Held<T>>>> {
        // The `pieces` of a path take its penalties in turn.
        let run = |index: usize, (piece, pieces): (usize, usize), base: &Likelihood| -> Result<_> {
            let (Split { train, test }, mut results) = (split(index), Vec::new());
            let on = |weights| {
                base.beside(
                    Dataset { weights: Some(weights), ..base.data },
                    base.family,
                    base.columns(),
                )
            };
            let ((training, penalty), testing) = (self.on(&on(&train))?, on(&test));
            let (weight, trained) = (testing.data.total_weight(), training.data.total_weight());
            let own: Vec<f64> =
                penalties(trained).into_iter().skip(piece).step_by(pieces).collect();
            testing.condensed(|testing| {
                training.shrink(&penalty, &own, None, settings, &mut |fit| {
                    let [loss, right] = testing.assess(&fit.at)?;
                    results.push(Held {
                        mean_loss: loss / weight,
                        accuracy: right / weight,
                        weight,
                        kept: keep(fit, trained),
                    });
                    Ok(())
                })
            })?;
            Ok(results)
        };
        let (serial, runtime) = (likelihood.serial(), likelihood.runtime.stage("cross-validating"));
        let (threads, paired) = (runtime.threads(), splits - splits % runtime.threads());
        // Splits that would leave threads idle at the end use them all within their passes. A sparse ridge
        // may be solved row by row, on one thread, so its path is dealt out instead.
        let dealt = if self.l1_ratio == 0.0 && likelihood.data.design.is_sparse() {
            splits
        } else {
            paired
        };
        let tasks = (0..dealt).flat_map(|index| {
            let pieces = if index < paired { 1 } else { threads };
            (0..pieces).map(move |piece| (index, (piece, pieces)))
        });
        let mut found = runtime
            .map(Vec::from_iter(tasks), |(index, piece)| run(index, piece, &serial))?
            .into_iter();
        let path = |index: usize| {
            let pieces = found.by_ref().take(if index < paired { 1 } else { threads });
            let mut pieces =
                pieces.map(|piece| Ok(piece?.into_iter())).collect::<Result<Vec<_>>>()?;
            Ok((0..pieces.len()).cycle().map_while(|piece| pieces[piece].next()).collect())
        };
        (0..dealt)
            .map(path)
            .chain((dealt..splits).map(|index| run(index, (0, 1), likelihood)))
            .collect()
    }

    /// Cross-validates `penalties`, which fall, over rows numbered by their `folds`.
    pub fn cross_validate(
        &self,
        likelihood: &Likelihood,
        (folds, count): &(Vec<u32>, usize),
        penalties: Vec<f64>,
        rule: CvRule,
        settings: &Settings,
    ) -> Result<CrossValidation> {
        let weights = |fold: usize, inside: bool| {
            (0..folds.len())
                .map(|row| {
                    likelihood.data.weight(row) * f64::from((folds[row] as usize == fold) == inside)
                })
                .collect()
        };
        let split = |fold: usize| Split { train: weights(fold, false), test: weights(fold, true) };
        let results = self.held_out(
            likelihood,
            *count,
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
        let cautious = deviance
            .iter()
            .position(|&own| own <= deviance[best] + std_error[best])
            .unwrap_or(best);
        Ok(CrossValidation {
            penalty_min: penalties[best],
            penalty_1se: penalties[cautious],
            penalties,
            deviance,
            std_error,
            rule,
            folds: *count,
        })
    }
}

/// Deals `count` units into `folds`, so that each class is spread evenly.
pub(crate) fn deal(
    count: usize,
    class_of: impl Fn(usize) -> Option<usize>,
    folds: usize,
    seed: u64,
) -> Vec<u32> {
    let (mut order, mut fold_of) = (Vec::from_iter(0..count), vec![0; count]);
    fastrand::Rng::with_seed(seed).shuffle(&mut order);
    order.sort_by_cached_key(|&unit| class_of(unit));
    order.into_iter().enumerate().for_each(|(turn, unit)| fold_of[unit] = (turn % folds) as u32);
    fold_of
}

/// A class that has no weight outside one of the `folds`, and so no finite intercept in the others' fit.
pub(crate) fn confined_class(
    outcome: &Outcome,
    width: usize,
    weights: Option<&[f64]>,
    folds: &[u32],
) -> Option<usize> {
    let holds = |row: usize, class: usize| match width {
        _ if weights.is_some_and(|weights| weights[row] == 0.0) => false,
        1 => outcome.share(row, 0, 1) != (1 - class) as f64,
        _ => outcome.share(row, class, width) > 0.0,
    };
    (0..width.max(2)).find(|&class| {
        let mut own = (0..folds.len()).filter(|&row| holds(row, class)).map(|row| folds[row]);
        own.next().is_none_or(|first| own.all(|fold| fold == first))
    })
}
