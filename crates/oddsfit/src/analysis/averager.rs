//! Predictions that are averaged over a table's rows, and their errors by the delta method or from a posterior.

use oddsfit_core::distributions::{logistic, logit};
use oddsfit_data::{Column, Labels, LevelOrder, MISSING_LEVEL, ModelFrame, Notice, Table};
use oddsfit_kernels::{Block, Runtime, Scratch, add_scaled, dot, sum};

use super::absorbed_variance::AbsorbedVariance;
use super::population::population;
use crate::error::Result;
use crate::predict::Model;
use crate::predict::fit::Fit;
use crate::predict::linear_predictor::NullVector;
use crate::predict::row_predictor::{RowPredictor, product};
use crate::results::inference::{Inferred, Interval, Wald};

/// A weighted mean of one of a model's outputs.
#[derive(Clone)]
pub(super) struct Total {
    /// The index of the predictor that it comes from.
    pub predictor: usize,
    pub value: f64,
    pub gradient: Vec<f64>,
    /// Its values at a posterior's draws, unless it is linear in the parameters.
    pub draws: Vec<f64>,
}

/// One for each output, in the order of the equations.
pub(super) type Totals = Vec<Total>;

/// How two means are compared. Ratios have their tests and intervals on the log scale.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scale {
    Difference,
    Ratio,
    OddsRatio,
}

impl Total {
    /// The mean as it is subtracted on a `scale`.
    fn on(&self, scale: Scale) -> Self {
        let at = |value: f64| match scale {
            Scale::Difference => (value, 1.0),
            Scale::Ratio => (value.ln(), value.recip()),
            Scale::OddsRatio => (logit(value), (value * (1.0 - value)).recip()),
        };
        let ((value, slope), draws) =
            (at(self.value), self.draws.iter().map(|&own| at(own).0).collect());
        Self {
            value,
            gradient: self.gradient.iter().map(|own| own * slope).collect(),
            draws,
            ..*self
        }
    }

    pub fn less(mut self, other: &Self) -> Self {
        self.value -= other.value;
        add_scaled(&mut self.gradient, -1.0, &other.gradient);
        add_scaled(&mut self.draws, -1.0, &other.draws);
        self
    }
}

pub(super) struct Averager<'a> {
    pub fit: &'a Fit,
    pub frame: ModelFrame<'a>,
    /// The rows' weights, which sum to 1.
    pub weights: Vec<f64>,
    pub wald: Wald,
    absorbed: Option<&'a AbsorbedVariance<'a>>,
    pub runtime: &'a Runtime,
}

/// Runs `work` on the rows of `table` that the `fit` describes. Only mean linear predictors have
/// errors unless it `wants_risks`, which a model with absorbed factors must be fitted again for.
pub(super) fn with_averager<T>(
    fit: &Fit,
    table: &Table,
    wants_risks: bool,
    runtime: &Runtime,
    work: impl FnOnce(&Averager) -> Result<T>,
) -> Result<T> {
    let (table, fit) = (&*table.conformed(&fit.schema, runtime)?, &*fit.averaged_over_groups());
    let completed = fit.completed_rows(table, runtime)?;
    let table = completed.as_ref().unwrap_or(table);
    let absorbed = (wants_risks && fit.spec.absorb.is_some())
        .then(|| AbsorbedVariance::new(fit, table, runtime));
    let absorbed = absorbed.transpose()?;
    // A part of a date, such as its month, has effects of its own.
    let plain = fit.encoding.with_plain_dates(table)?.map(|(encoding, table)| {
        (Fit { encoding, prediction_form: Default::default(), ..fit.clone() }, table)
    });
    let (fit, table) = plain.as_ref().map_or((fit, table), |own| (&own.0, &own.1));
    let (frame, weights) = population(fit, table, runtime)?;
    work(&Averager {
        fit,
        frame,
        weights,
        wald: fit.summary.wald(),
        absorbed: absorbed.as_ref(),
        runtime,
    })
}

impl<'a> Averager<'a> {
    /// An averager over some of its own rows.
    pub fn over(&self, part: ModelFrame<'a>) -> Self {
        let by_row = self.frame.spread(self.weights.clone());
        let mut weights =
            Vec::from_iter((0..part.count()).map(|position| by_row[part.row(position)]));
        if part.count() < self.frame.count() {
            let total = sum(&weights);
            weights.iter_mut().for_each(|weight| *weight /= total);
        }
        Self { frame: part, weights, ..*self }
    }

    /// An averager over the rows at some `positions`, whose means can be compared with those of others.
    pub fn subgroup(&self, positions: &[usize]) -> Self {
        let own = self.over(self.frame.select(positions.iter().copied()));
        if self.absorbed.is_none() {
            return own;
        }
        // With absorbed factors a gradient has a place for each row, so every subgroup keeps them all.
        let mut weights = vec![0.0; self.weights.len()];
        positions
            .iter()
            .zip(own.weights)
            .for_each(|(&position, weight)| weights[position] = weight);
        Self { frame: self.frame.clone(), weights, ..*self }
    }

    /// One that only makes inferences, for the same estimates with another confidence level.
    pub fn for_fit<'b>(&self, fit: &'b Fit) -> Averager<'b>
    where
        'a: 'b,
    {
        Averager {
            fit,
            frame: self.frame.clone(),
            weights: Vec::new(),
            wald: fit.summary.wald(),
            ..*self
        }
    }

    /// A warning if it has rows of a kind that the fit was told to leave out.
    pub fn scope_warning(&self) -> Option<Notice> {
        let table = self.frame.table();
        self.fit.subset_rows(table).map_or_else(|| self.fit.scope_warning(table), |_| None)
    }

    /// A column with this `level` in every row.
    pub fn all_at(&self, level: &str) -> Column<'static> {
        let is_missing = level == MISSING_LEVEL && self.fit.spec.fills();
        let codes = vec![if is_missing { Labels::MISSING } else { 0 }; self.frame.table().rows()];
        Column::Labels(Labels::new(codes, vec![level.into()], LevelOrder::Declared))
    }

    /// The sum of `work` over the blocks of `frame`, or `None` if any block has none.
    fn summed(
        &self,
        frame: &ModelFrame,
        work: impl Fn(&RowPredictor, &Block, &[f64]) -> Option<Vec<(f64, Vec<f64>)>> + Sync,
    ) -> Result<Option<Totals>> {
        let by_predictor = RowPredictor::each(self.fit, frame, self.runtime, |row_predictor| {
            let mut totals = Vec::<(f64, Vec<f64>)>::new();
            for block in row_predictor.by_block(self.runtime, |block| {
                work(row_predictor, block, &self.weights[block.rows()])
            })? {
                let Some(block) = block else { return Ok(None) };
                // The derivatives in the rows' linear predictors follow one another, and do not add.
                let shared = self
                    .absorbed
                    .map_or(block[0].1.len(), |_| row_predictor.predictor.estimates.len());
                totals.resize(block.len(), (0.0, vec![0.0; shared]));
                for (total, more) in totals.iter_mut().zip(block) {
                    total.0 += more.0;
                    add_scaled(&mut total.1[..shared], 1.0, &more.1[..shared]);
                    total.1.extend(&more.1[shared..]);
                }
            }
            Ok(Some(totals))
        })?;
        let numbered = |(predictor, totals): (usize, Vec<(f64, Vec<f64>)>)| {
            totals.into_iter().map(move |(value, gradient)| Total {
                predictor,
                value,
                gradient,
                draws: Vec::new(),
            })
        };
        Ok(Option::<Vec<_>>::from_iter(by_predictor)
            .map(|all| all.into_iter().enumerate().flat_map(numbered).collect()))
    }

    /// The sum of `work` over the blocks of `frame`, or `None` if it is not estimable: that is, if
    /// any row's product with the null vector, or any of that product's `derivatives`, is not zero.
    pub fn totals(
        &self,
        frame: &ModelFrame,
        derivatives: impl Fn(&RowPredictor, &Block, &[f64]) -> Vec<f64> + Sync,
        work: impl Fn(&RowPredictor, &Block, &[f64]) -> Vec<(f64, Vec<f64>)> + Sync,
    ) -> Result<Option<Totals>> {
        let mut found = self.summed(frame, |row_predictor, block, weights| {
            let null = row_predictor.null_vector();
            let products = null
                .iter()
                .flat_map(|null| [product(block, null), derivatives(row_predictor, block, null)]);
            products
                .flatten()
                .all(|own| own.abs() <= NullVector::TOLERANCE)
                .then(|| work(row_predictor, block, weights))
        })?;
        if let Some(totals) = found.as_mut().filter(|_| self.fit.has_draws()) {
            let by_draw = self.fit.at_draws(frame, self.runtime, |own| {
                own.by_block(self.runtime, |block| work(own, block, &self.weights[block.rows()]))
            })?;
            for (output, total) in totals.iter_mut().enumerate() {
                total.draws = by_draw
                    .iter()
                    .map(|blocks| blocks.iter().map(|own| own[output].0).sum())
                    .collect();
                total.value =
                    Inferred::of_draws(total.draws.clone(), self.wald.reference.level).estimate;
            }
        }
        Ok(found)
    }

    /// The mean probabilities of its rows, as they are in `frame`.
    pub fn risks(&self, frame: &ModelFrame) -> Result<Option<Totals>> {
        self.totals(
            frame,
            |_, _, _| Vec::new(),
            |own, block, weights| own.weighted_totals(block, weights),
        )
    }

    /// The mean linear predictor of each equation, with its gradient in the estimates alone.
    pub fn linear_predictors(&self, frame: &ModelFrame) -> Result<Totals> {
        let found = self.summed(frame, |own, block, weights| {
            let (equations, mut means) = (own.predictor.equations, vec![0.0; block.width()]);
            block.add_transposed(weights, &mut means, &mut Scratch::default());
            let of_equation = |(equation, eta): (usize, &[f64])| {
                let mut gradient = vec![0.0; own.predictor.estimates.len()];
                let slots = gradient[equation..].iter_mut().step_by(equations);
                slots
                    .zip(&own.coefficients)
                    .for_each(|(slot, coefficient)| *slot = means[coefficient.column]);
                (dot(eta, weights), gradient)
            };
            Some(own.eta(block).chunks_exact(block.count()).enumerate().map(of_equation).collect())
        })?;
        Ok(found.expect("every block has a mean"))
    }

    /// The test and interval of a linear function of the estimates, if the data determine it.
    pub fn infer_linear(&self, total: &Total, has_constant: bool) -> Option<Inferred> {
        let predictor = &self.fit.predictors[total.predictor];
        let is_estimable = predictor.null_vector.as_ref().is_none_or(|null| {
            let by_coefficient = total.gradient.chunks(predictor.equations).map(sum);
            let product: f64 = by_coefficient.zip(&null.factors).map(|(a, b)| a * b).sum();
            (product + f64::from(has_constant) * null.constant).abs() <= NullVector::TOLERANCE
        });
        let variance = predictor.variance_along(&total.gradient);
        is_estimable
            .then(|| self.fit.infer(predictor, total.value, variance, &total.gradient, self.wald))
    }

    pub fn infer(&self, total: &Total) -> Inferred {
        if !total.draws.is_empty() {
            return Inferred::of_draws(total.draws.clone(), self.wald.reference.level);
        }
        let variance = match self.absorbed {
            Some(absorbed) => absorbed.along(&self.frame, &total.gradient).unwrap_or(f64::NAN),
            None => self.fit.variance_along(total.predictor, &total.gradient),
        };
        let predictor = &self.fit.predictors[total.predictor];
        self.fit.infer(
            predictor,
            total.value,
            variance,
            &total.gradient[..predictor.estimates.len()],
            self.wald,
        )
    }

    /// A mean probability's standard error, and its interval from that of its log odds.
    pub fn uncertainty(&self, risk: &Total) -> (f64, Interval) {
        if !risk.draws.is_empty() {
            let found = self.infer(risk);
            return (found.std_error, found.ci);
        }
        let found = self.infer(&risk.on(Scale::OddsRatio));
        (found.std_error * risk.value * (1.0 - risk.value), found.ci.map(logistic))
    }

    /// `after` against `before`.
    pub fn compare(&self, before: &Total, after: &Total, scale: Scale) -> Inferred {
        let found = self.infer(&after.on(scale).less(&before.on(scale)));
        if scale == Scale::Difference { found } else { found.exponential() }
    }
}
