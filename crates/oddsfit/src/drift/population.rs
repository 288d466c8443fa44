//! The rows of a table as a model sees them: its scores and the columns that it reads.

use std::fmt;

use oddsfit_data::{Column, Expr, Formula, Labels, ModelFrame, Table};
use oddsfit_kernels::Runtime;

use super::Monitored;
use crate::error::{Error, Result};
use crate::predict::predictions::{Predictions, column_name};
use crate::prepare::counts::{has_counts, trials};
use crate::prepare::weighting::Weighting;
use crate::spec::Spec;

/// Rows, as a model scores and reads them.
pub struct Population {
    pub(super) scores: Vec<Quantity>,
    pub(super) columns: Vec<Quantity>,
    pub(super) weights: RowWeights,
}

impl fmt::Debug for Population {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Population")
            .field("rows", &self.weights.each.len())
            .field("variables", &self.columns.len())
            .finish_non_exhaustive()
    }
}

/// A score or a column.
pub(crate) struct Quantity {
    pub name: String,
    pub values: Values,
    /// The model's own bins: each row's, and their names. Any greater code is no bin.
    pub model_bins: Option<(Vec<u32>, Vec<String>)>,
}

/// One value for each row.
pub(crate) enum Values {
    Numbers(Vec<f64>),
    /// A scorecard's scores, which by custom are cut at their tenths whatever their ties.
    Points(Vec<f64>),
    /// Labels, and the levels that the model knows. It knows none unless they are a factor.
    Labels(Labels<'static>, Vec<String>),
    /// Only whether there is a value, as for free text.
    Presence(Vec<bool>),
}

/// What each row of a table stands for.
#[derive(Clone, Default)]
pub(crate) struct RowWeights {
    pub each: Vec<f64>,
    /// The sample size, without sampling weights.
    pub size: f64,
}

impl RowWeights {
    /// The weights of `spec` times any counts of trials, as far as `table` has their columns. A row
    /// that lacks its weight does not count, and one that lacks its counts is one trial.
    pub fn of(spec: &Spec, table: &Table) -> Result<Self> {
        let (spec, rows) = (&spec.clone().weighted_if_possible(table), table.rows());
        let (weighting, response) =
            (Weighting::of_table(spec, table, 0.0)?, Formula::response(&spec.formula)?);
        let mut counts = vec![1.0; rows];
        if has_counts(spec, &response) && has_columns(table, response.parts()) {
            let frame = ModelFrame::having(table, response.parts())?;
            for (position, count) in
                trials(spec, &response, &frame)?.into_iter().flatten().enumerate()
            {
                counts[frame.row(position)] = count;
            }
        }
        Ok(Self {
            size: (0..rows).map(|row| weighting.seen(row) * counts[row]).sum(),
            each: (0..rows).map(|row| weighting.weight(row) * counts[row]).collect(),
        })
    }
}

/// Whether `table` has every column that `exprs` read.
pub(super) fn has_columns(table: &Table, exprs: &[Expr]) -> bool {
    exprs.iter().flat_map(Expr::names).all(|name| table.position(&name).is_ok())
}

impl Quantity {
    /// The columns of probabilities.
    pub fn scores(predictions: Predictions) -> Vec<Self> {
        let Predictions { classes, probabilities, .. } = predictions;
        let score = |(class, values): (usize, Vec<f64>)| Self {
            name: match classes.len() {
                1 => "score".into(),
                _ => column_name("probability", &classes, class),
            },
            values: Values::Numbers(values),
            model_bins: None,
        };
        probabilities.into_iter().enumerate().map(score).collect()
    }

    /// A column, which is labels if it holds them or if the model has `levels` for it. A sparse
    /// matrix is no quantity.
    pub fn of_column(name: &str, table: &Table, levels: Option<&[String]>) -> Result<Option<Self>> {
        let expr = &Expr::Name(name.into());
        let values = match (table.column(name)?, levels) {
            // Later rows always have later dates, which is no drift.
            (_, None) if ModelFrame::of_rows(table, Vec::new()).is_date(expr) => {
                Values::presence(expr, table)?
            }
            (Column::Numbers(numbers), None) => Values::Numbers(numbers.to_vec()),
            (Column::Numbers(_) | Column::Labels(_), _) => {
                Values::labels(expr, table, levels.unwrap_or_default().to_vec())?
            }
            _ => return Ok(None),
        };
        Ok(Some(Self { name: name.into(), values, model_bins: None }))
    }
}

impl Values {
    /// The labels of `expr`, of which the model knows `levels`.
    pub fn labels(expr: &Expr, table: &Table, levels: Vec<String>) -> Result<Self> {
        let frame = ModelFrame::having(table, [expr])?;
        let places = (0..frame.count()).map(|position| frame.row(position));
        Ok(Self::Labels(frame.any_labels(expr)?.scatter(places, table.rows()), levels))
    }

    /// Whether `expr` has a value.
    pub fn presence(expr: &Expr, table: &Table) -> Result<Self> {
        let (frame, mut present) = (ModelFrame::having(table, [expr])?, vec![false; table.rows()]);
        (0..frame.count()).for_each(|position| present[frame.row(position)] = true);
        Ok(Self::Presence(present))
    }

    /// For each row, 0 if it has a value and 1 if it has none.
    pub(super) fn gaps(&self) -> Vec<u32> {
        match self {
            Self::Numbers(numbers) | Self::Points(numbers) => {
                numbers.iter().map(|number| number.is_nan().into()).collect()
            }
            Self::Labels(labels, _) => {
                labels.codes().iter().map(|&code| (code == Labels::MISSING).into()).collect()
            }
            Self::Presence(present) => present.iter().map(|&present| (!present).into()).collect(),
        }
    }
}

impl Population {
    /// Rows that are still to be given their weights.
    pub(crate) fn new(scores: Vec<Quantity>, columns: Vec<Quantity>) -> Self {
        Self { scores, columns, weights: RowWeights::default() }
    }

    /// The rows of a `table` that has been read by the model's schema, unless none has any weight.
    pub(super) fn if_any(
        model: &dyn Monitored,
        table: &Table,
        runtime: &Runtime,
    ) -> Result<Option<Self>> {
        let weights = RowWeights::of(&model.target().spec, table)?;
        if weights.size == 0.0 {
            return Ok(None);
        }
        Ok(Some(Self { weights, ..model.quantities(table, runtime)? }))
    }

    /// As [`Self::if_any`], for a table that must have rows.
    pub(crate) fn of(model: &dyn Monitored, table: &Table, runtime: &Runtime) -> Result<Self> {
        Self::if_any(model, table, runtime)?.ok_or_else(|| {
            Error::Data("the table has no rows, so there is nothing to compare".into())
        })
    }

    /// The shares of the rows in so many `bins`, of which the last takes every greater code.
    pub(super) fn shares(&self, codes: &[u32], bins: usize) -> Vec<f64> {
        let mut shares = vec![0.0; bins];
        for (&code, weight) in codes.iter().zip(&self.weights.each) {
            shares[(code as usize).min(bins - 1)] += weight;
        }
        let total = oddsfit_kernels::sum(&shares);
        shares.iter_mut().for_each(|share| *share /= total);
        shares
    }
}
