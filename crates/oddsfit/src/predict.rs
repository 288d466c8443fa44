//! Probabilities and labels for new rows.

use std::borrow::Cow;
use std::io::Write;

use oddsfit_core::special::Z_95;
use oddsfit_data::{Column, Frame, Needs, Table, format_number};
use oddsfit_kernels::{Block, Runtime, Scratch};

use crate::error::{Error, Result};
use crate::model::Fit;
use crate::options::Family;
use crate::scoring::Scorer;

/// One result for each row of a table. A row with a missing value keeps its place, with NaN.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Predictions {
    /// The class or label that each column of probabilities is for.
    pub classes: Vec<String>,
    /// A column for each of those.
    pub probabilities: Vec<Vec<f64>>,
    /// Each column's lower and upper 95% bounds, if they were asked for.
    pub intervals: Vec<[Vec<f64>; 2]>,
    family: Family,
    other: String,
    /// Whether each row is the likeliest of its stratum.
    favourites: Vec<bool>,
}

impl Predictions {
    /// A row's likeliest outcome or, for several labels, those at least as likely as not.
    pub fn label(&self, row: usize) -> Option<Cow<'_, str>> {
        let chance = |column: usize| self.probabilities[column][row];
        let columns = 0..self.classes.len();
        Some(match self.family {
            _ if chance(0).is_nan() => return None,
            Family::Binary => if chance(0) >= 0.5 { &self.classes[0] } else { &self.other }.into(),
            Family::Conditional => {
                if self.favourites[row] { &self.classes[0] } else { &self.other }.into()
            }
            Family::Multilabel => columns
                .filter(|&column| chance(column) >= 0.5)
                .map(|column| self.classes[column].as_str())
                .collect::<Vec<_>>()
                .join(";")
                .into(),
            _ => self.classes[columns.rev().max_by(|&a, &b| chance(a).total_cmp(&chance(b)))?]
                .as_str()
                .into(),
        })
    }

    /// The numeric columns, with their names in a CSV file.
    pub fn columns(&self) -> Vec<(String, &[f64])> {
        let name = |stem: &str, column: usize| {
            if self.classes.len() == 1 {
                stem.into()
            } else {
                format!("{stem}_{}", self.classes[column])
            }
        };
        let bounds = self.intervals.iter().enumerate().flat_map(|(column, [lower, upper])| {
            [(name("lower", column), &lower[..]), (name("upper", column), &upper[..])]
        });
        self.probabilities
            .iter()
            .enumerate()
            .map(|(column, values)| (name("probability", column), &values[..]))
            .chain(bounds)
            .collect()
    }

    /// Writes them as CSV, after the `kept` columns of the table that they are for.
    pub fn write_csv(&self, kept: &[(&str, &Column)], out: impl Write) -> std::io::Result<()> {
        let columns = self.columns();
        let header = kept
            .iter()
            .map(|kept| kept.0.into())
            .chain(columns.iter().map(|column| column.0.clone()))
            .chain(["label".into()]);
        let line = |row: usize| {
            let numbers = columns.iter().map(move |column| cell(column.1[row]));
            kept.iter()
                .map(move |kept| kept.1.text(row))
                .chain(numbers)
                .chain([self.label(row).unwrap_or_default()])
        };
        write_csv(out, header, (0..self.probabilities[0].len()).map(line))
    }
}

pub(crate) fn cell(number: f64) -> Cow<'static, str> {
    if number.is_nan() { "".into() } else { format_number(number).into() }
}

/// Writes CSV in which text that a spreadsheet would run as a formula stays text.
pub(crate) fn write_csv<'a>(
    out: impl Write,
    header: impl Iterator<Item = String>,
    lines: impl Iterator<Item = impl Iterator<Item = Cow<'a, str>>>,
) -> std::io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    let mut write = |cells: &mut dyn Iterator<Item = Cow<str>>| {
        for cell in cells {
            let active =
                cell.starts_with(['=', '+', '-', '@', '\t', '\r']) && cell.parse::<f64>().is_err();
            writer.write_field(if active { format!("'{cell}").into() } else { cell }.as_bytes())?;
        }
        writer.write_record(None::<&[u8]>)
    };
    let cause = |error: csv::Error| match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => std::io::Error::other(format!("{other:?}")),
    };
    write(&mut header.map(Cow::from))
        .and_then(|()| lines.into_iter().try_for_each(|mut line| write(&mut line)))
        .map_err(cause)?;
    writer.flush()
}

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
        let (classes, other) = (
            outputs.iter().map(|output| self.summary.classes[output.0].clone()).collect(),
            self.summary.classes[0].clone(),
        );
        let mut predictions = Predictions {
            classes,
            probabilities: Vec::new(),
            intervals: Vec::new(),
            family,
            other,
            favourites,
        };
        for (_, columns) in outputs {
            let mut columns = columns.into_iter().map(spread);
            predictions.probabilities.extend(columns.next());
            predictions.intervals.extend(columns.next().zip(columns.next()).map(<[_; 2]>::from));
        }
        Ok(predictions)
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
