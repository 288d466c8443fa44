//! A survey's replicate weights.

use oddsfit_data::{Error as TableError, Expr, ModelFrame, matches_pattern};
use oddsfit_kernels::{add_scaled, sum};

use super::complete_cases::product_of_weights;
use super::counts::non_negative;
use super::dependence::Dependence;
use super::weighting::Weighting;
use crate::error::{Error, Result, refuse};
use crate::results::survey::SurveyDesign;
use crate::spec::Spec;
use crate::spec::grouping::names;

/// The columns of weights. Each is read when it is wanted, as together they may dwarf the design.
pub(crate) struct Replicates<'a> {
    pub columns: Vec<String>,
    /// The factor on their sum of squares.
    pub scale: f64,
    frame: ModelFrame<'a>,
    /// The mean of all their weights, by which they are divided.
    mean_weight: f64,
}

/// Whether the rows' `means` over the replicates are far nearer to 1 than to any multiple of their `main` weights.
fn are_multipliers(means: &[f64], main: &[f64]) -> bool {
    let factor = sum(means) / sum(main);
    let from_one: f64 = means.iter().map(|own| (own - 1.0).powi(2)).sum();
    let from_main: f64 =
        means.iter().zip(main).map(|(own, main)| (own - factor * main).powi(2)).sum();
    // Where the main weights are all alike, the two kinds give one answer.
    from_main > 4.0 * from_one + 1e-9 * means.len() as f64
}

impl<'a> Replicates<'a> {
    pub fn new(spec: &Spec, frame: &ModelFrame<'a>, scale: f64) -> Result<Self> {
        let columns = spec.replicate_columns(frame.table())?;
        let is_unmet = |pattern: &&String| !columns.iter().any(|own| matches_pattern(pattern, own));
        if let Some(pattern) = names(&spec.replicate_weights).iter().find(is_unmet) {
            return Err(Error::Data(message!(
                "`{pattern}` in `--replicate-weights` matches no column; give the columns' names, or a pattern such as `rep*`"
            )));
        }
        refuse(columns.len() < 2, "`--replicate-weights` needs at least two columns")?;
        let mut means = vec![0.0; frame.count()];
        for column in &columns {
            let present = frame.with_value_in(column)?;
            if let Some(row) = (0..frame.count())
                .find(|&at| at == present.count() || present.row(at) != frame.row(at))
            {
                return Err(TableError::cell(frame.place(row), column, "missing", "but a fitted row needs a weight in every replicate; write 0 if it is not in that one").into());
            }
            add_scaled(
                &mut means,
                (columns.len() as f64).recip(),
                &frame.numbers(&Expr::Name(column.clone()))?,
            );
        }
        let main = Weighting::of(spec, frame)?.into_weights().unwrap_or_default();
        refuse(
            are_multipliers(&means, &main),
            "the columns of `--replicate-weights` average about 1 in every row, so they are multipliers and not whole weights; multiply each by the column of `--sampling-weights`",
        )?;
        let mean_weight = sum(&means) / means.len() as f64;
        Ok(Self { columns, scale, frame: frame.clone(), mean_weight })
    }

    pub fn dependence(self) -> Dependence<'a> {
        Dependence {
            df: self.columns.len() - 1,
            survey: Some(SurveyDesign::Replicates {
                columns: self.columns.clone(),
                scale: self.scale,
            }),
            replicates: Some(self),
            ..Dependence::default()
        }
    }

    /// The likelihood's weights in the replicate of this `column`, for rows with any `trials`.
    pub fn weights(&self, column: &str, trials: Option<&[f64]>) -> Result<Vec<f64>> {
        let mut weights = non_negative(&self.frame, &Expr::Name(column.into()), "weight")?;
        if !weights.iter().any(|&weight| weight > 0.0) {
            return Err(TableError::column(
                column,
                "is 0 in every fitted row, so that replicate has no estimate; widen `--subset`",
            )
            .into());
        }
        weights.iter_mut().for_each(|weight| *weight /= self.mean_weight);
        Ok(product_of_weights(Some(weights), trials).unwrap_or_default())
    }
}
