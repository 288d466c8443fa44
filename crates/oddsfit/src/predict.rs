//! Probabilities and labels for new rows.

use std::io::Write;

use oddsfit_core::special::Z_95;
use oddsfit_data::{Frame, Needs, Portion, Source, Table};
use oddsfit_kernels::{Block, Runtime, Scratch};

use crate::error::{Error, Result};
use crate::model::Fit;
use crate::options::Family;
use crate::predictions::{Decision, Predictions};
use crate::scoring::Scorer;

impl Fit {
    /// The columns that prediction reads.
    pub fn needs(&self) -> Needs {
        let mut needs = self.encoding.needs();
        needs.named.extend(self.spec.strata.clone());
        needs.as_text.extend(self.spec.strata.clone());
        needs
    }

    /// The probabilities for each row of `table`, whose columns are matched by name.
    pub fn predict(&self, table: &Table) -> Result<Predictions> {
        self.predict_with(table, false, &Runtime::default())
    }

    /// As [`Self::predict`], with 95% intervals if they are wanted, on a chosen runtime.
    pub fn predict_with(
        &self,
        table: &Table,
        intervals: bool,
        runtime: &Runtime,
    ) -> Result<Predictions> {
        let (frame, family) = (Frame::complete(table, &self.needs().named)?.0, self.summary.family);
        if intervals {
            self.require_errors("intervals for predictions", family != Family::Conditional)?;
        }
        let by_predictor = Scorer::each(self, &frame, runtime, |scorer| {
            let covariance = scorer
                .predictor
                .covariance
                .as_deref()
                .filter(|_| intervals)
                .map(|triangle| scorer.places.scatter_triangle(triangle));
            let blocks = scorer.by_block(runtime, |block| match &covariance {
                _ if family == Family::Conditional => vec![scorer.scores(block)],
                None => vec![scorer.probabilities(scorer.scores(block), block.count())],
                Some(covariance) => with_bounds(scorer, block, covariance),
            })?;
            // For each output, its probabilities and then any bounds.
            let gather = |output: usize, kind: usize| {
                blocks
                    .iter()
                    .flat_map(|block| {
                        block[kind].chunks_exact(block[kind].len() / scorer.outputs()).nth(output)
                    })
                    .flatten()
                    .copied()
                    .collect()
            };
            Ok((0..scorer.outputs())
                .map(|output| {
                    (0..if intervals { 3 } else { 1 }).map(|kind| gather(output, kind)).collect()
                })
                .collect::<Vec<Vec<Vec<f64>>>>())
        })?;
        let mut outputs: Vec<(usize, Vec<Vec<f64>>)> = self
            .summary
            .score_order()
            .into_iter()
            .zip(by_predictor.into_iter().flatten())
            .collect();
        outputs.sort_by_key(|output| output.0);
        let mut favourites = Vec::new();
        if family == Family::Conditional {
            favourites = self.share_within_strata(&frame, &mut outputs[0].1[0])?;
        }
        let spread = |values: Vec<f64>| {
            let mut all = vec![f64::NAN; table.rows()];
            values.into_iter().enumerate().for_each(|(place, value)| all[frame.row(place)] = value);
            all
        };
        let classes = outputs.iter().map(|output| self.summary.classes[output.0].clone()).collect();
        let other = self.summary.classes[0].clone();
        let decision = match family {
            Family::Binary => Decision::Threshold(0.5, other),
            Family::Conditional => Decision::Favourites(favourites, other),
            Family::Multilabel => Decision::EachLabel,
            _ => Decision::Likeliest,
        };
        let mut predictions = Predictions::new(classes, Vec::new(), decision);
        for (_, columns) in outputs {
            let mut columns = columns.into_iter().map(spread);
            predictions.probabilities.extend(columns.next());
            predictions.intervals.extend(columns.next().zip(columns.next()).map(<[_; 2]>::from));
        }
        Ok(predictions)
    }

    /// Writes the predictions for a file as CSV, a part at a time, after its columns in `keep`.
    pub fn predict_file(
        &self,
        source: &Source,
        keep: &[String],
        intervals: bool,
        runtime: &Runtime,
        out: &mut dyn Write,
    ) -> std::io::Result<()> {
        // A stratum's rows may be anywhere in the file, and their probabilities depend on one another.
        let whole = if self.summary.family == Family::Conditional { usize::MAX } else { 1 << 24 };
        let contents = match self.takes_libsvm() {
            true => oddsfit_data::read_libsvm(source, runtime).map(oddsfit_data::Contents::Whole),
            false => {
                source.open(&self.needs().keeping(keep), Portion { whole, part: 1 << 24 }, runtime)
            }
        };
        for (index, table) in contents.map_err(Error::from)?.into_parts().enumerate() {
            let table = table.map_err(Error::from)?;
            self.predict_with(&table, intervals, &runtime.unreported())?.write_csv(
                &table,
                keep,
                index == 0,
                runtime,
                out,
            )?;
        }
        Ok(())
    }

    /// Turns scores into each row's chance of being the one chosen from its stratum. Returns, for
    /// each row of the table, whether it is the likeliest there.
    pub(crate) fn share_within_strata(
        &self,
        frame: &Frame,
        scores: &mut [f64],
    ) -> Result<Vec<bool>> {
        let (strata, count) = frame.groups(self.spec.strata.as_deref().unwrap_or_default())?;
        let (mut tops, mut totals, mut favourites) =
            (vec![f64::NEG_INFINITY; count], vec![0.0; count], vec![false; frame.table().rows()]);
        strata.iter().zip(&*scores).for_each(|(&stratum, &score)| {
            tops[stratum as usize] = score.max(tops[stratum as usize])
        });
        for (place, (&stratum, score)) in strata.iter().zip(scores.iter_mut()).enumerate() {
            favourites[frame.row(place)] = *score == tops[stratum as usize];
            *score = (*score - tops[stratum as usize]).exp();
            totals[stratum as usize] += *score;
        }
        strata.iter().zip(scores).for_each(|(&stratum, score)| *score /= totals[stratum as usize]);
        Ok(favourites)
    }

    /// Fails unless the model has standard errors for everything, and `what` `suits` its family.
    pub(crate) fn require_errors(&self, what: &str, suits: bool) -> Result<()> {
        let reason = match () {
            () if !suits => {
                format!("the {} family has none", crate::options::word(self.summary.family))
            }
            () if self.predictors[0].covariance.is_none() => {
                "a penalized fit has no standard errors; refit without `--penalty`".into()
            }
            () if self.predictors.iter().any(|predictor| !predictor.unbounded.is_empty()) => {
                "the data are separated and this is the limit; refit with `--method firth`".into()
            }
            () => return Ok(()),
        };
        Err(Error::Data(format!("{what} are not available: {reason}")))
    }
}

/// A block's probabilities and their bounds: Wald's on the scale of the score or, for a class among
/// several, of its log odds.
fn with_bounds(scorer: &Scorer, block: &Block, covariance: &faer::Mat<f64>) -> Vec<Vec<f64>> {
    let (scores, count, mut variances) = (scorer.scores(block), block.count(), Vec::new());
    let probabilities = scorer.probabilities(scores.clone(), count);
    if scorer.outputs() == 1 {
        block.quadratic_forms(covariance.as_ref(), &mut variances, &mut Scratch::default());
        let bound = |sign: f64| {
            scorer.probabilities(
                scores
                    .iter()
                    .zip(&variances)
                    .map(|(score, variance)| score + sign * Z_95 * variance.max(0.0).sqrt())
                    .collect(),
                count,
            )
        };
        return vec![probabilities, bound(-1.0), bound(1.0)];
    }
    variances.resize(probabilities.len(), 0.0);
    for (at, row) in block.rows().enumerate() {
        for (output, (_, gradient)) in scorer
            .weighted_totals(&scorer.design.block(row..row + 1), &[1.0])
            .into_iter()
            .enumerate()
        {
            variances[output * count + at] = scorer.predictor.variance_along(&gradient);
        }
    }
    let bound = |sign: f64| {
        let shifted = |(&p, variance): (&f64, &f64)| {
            if p * (1.0 - p) > 0.0 {
                1.0 / (1.0
                    + (1.0 - p) / p * (-sign * Z_95 * variance.sqrt() / (p * (1.0 - p))).exp())
            } else {
                p
            }
        };
        probabilities.iter().zip(&variances).map(shifted).collect()
    };
    let (lower, upper) = (bound(-1.0), bound(1.0));
    vec![probabilities, lower, upper]
}
