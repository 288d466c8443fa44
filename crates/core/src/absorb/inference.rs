//! What follows from a fit with absorbed factors: the levels' effects, the bias, and influence.

use oddsfit_kernels::{Column, Design, Scratch, Tails, add_scaled, dot};

use super::projection::Projection;
use super::{AbsorbedFit, BLOCK_ROWS, PROJECTION_TOLERANCES};
use crate::dataset::Dataset;
use crate::error::{Error, Result};
use crate::linalg::product;
use crate::mixed::Grouping;
use crate::mixed::layout::components;

/// A change in the coefficients, and in the levels' effects.
type Direction = (Vec<f64>, Vec<f64>);

impl AbsorbedFit {
    fn sorted(&self, values: &[f64]) -> Vec<f64> {
        self.dummies.order.iter().map(|&row| values[row]).collect()
    }

    fn unsorted(&self, values: &[f64]) -> Vec<f64> {
        let mut found = vec![0.0; values.len()];
        self.dummies.order.iter().zip(values).for_each(|(&row, &value)| found[row] = value);
        found
    }

    /// Each row's linear predictor, and the residuals of each column on the dummies. A fit of those
    /// with that offset has this fit's scores and information.
    pub fn partialled_out(&self) -> (Vec<f64>, Vec<Vec<f64>>) {
        (
            self.unsorted(&self.rows.eta),
            self.residuals.iter().map(|own| self.unsorted(own)).collect(),
        )
    }

    /// The effect of each level of each of the `factors` that it was fitted to `data` with. With
    /// several factors only their sums are determined.
    pub fn level_effects(&self, data: &Dataset, factors: &[Grouping]) -> Result<Vec<Vec<f64>>> {
        let mut coefficients = vec![0.0; data.design.width()];
        self.columns
            .iter()
            .zip(&self.estimates)
            .for_each(|(&column, &own)| coefficients[column] = own);
        let (mut left, mut part, scratch) =
            (self.unsorted(&self.rows.eta), Vec::new(), &mut Scratch::default());
        for (left, first) in left.chunks_mut(BLOCK_ROWS).zip((0..).step_by(BLOCK_ROWS)) {
            data.design.block(first..first + left.len()).product(&coefficients, &mut part, scratch);
            add_scaled(left, -1.0, &part);
        }
        data.offset.into_iter().for_each(|offset| add_scaled(&mut left, -1.0, offset));
        let ones = vec![1.0; left.len()];
        let [first, others] = Projection::new(&self.dummies, &ones).fit(
            &self.sorted(&left),
            0.01 * PROJECTION_TOLERANCES[0],
            &self.runtime,
        )?;
        let mut others = others.into_iter();
        Ok([first]
            .into_iter()
            .chain(factors[1..].iter().map(|own| others.by_ref().take(own.levels).collect()))
            .collect())
    }

    /// With one factor, the covariance of the coefficients and the levels' effects together: each
    /// level's variance given the coefficients, plus Σ d dᵀ over some directions d.
    pub fn factored_covariance(&self, design: &Design) -> Result<(Vec<f64>, Vec<Direction>)> {
        let [totals, _] = self.dummies.totals(&self.rows.weights);
        // A column less its residual is its mean in the row's level.
        let means =
            |(&column, residuals): (&usize, &Vec<f64>)| {
                let own = design.columns(&[column]).remove(0);
                let centre = if let Column::Dense(_, centre) = own { centre } else { 0.0 };
                let values = own.into_values(design.rows());
                Vec::from_iter(self.dummies.runs().map(|run| {
                    values[self.dummies.order[run.start]] - centre - residuals[run.start]
                }))
            };
        let means = Vec::from_iter(self.columns.iter().zip(&self.residuals).map(means));
        let direction = |slopes: faer::ColRef<f64>| {
            let mut effects = vec![0.0; totals.len()];
            means
                .iter()
                .zip(slopes.iter())
                .for_each(|(own, slope)| add_scaled(&mut effects, -slope, own));
            (slopes.iter().copied().collect(), effects)
        };
        let root = self.covariance.llt(faer::Side::Lower).map_err(|_| Error::Overflow)?;
        Ok((
            totals.iter().map(|total| total.recip()).collect(),
            root.L().col_iter().map(direction).collect(),
        ))
    }

    /// Σ (y − μ)² / var(y).
    pub fn pearson_chi_square(&self) -> f64 {
        oddsfit_kernels::sum_of_squares_over(&self.rows.gradients, &self.rows.weights)
    }

    /// The number of the `factors`' effects that are not redundant. With more than two factors it
    /// may be too high, as only their links to the first are counted.
    pub fn count_effects(factors: &[Grouping]) -> usize {
        let free = |other: &Grouping| {
            let mut roots = components(&factors[0], std::slice::from_ref(other));
            roots.dedup();
            roots.sort_unstable();
            roots.dedup();
            other.levels - roots.len()
        };
        factors[0].levels + factors[1..].iter().map(free).sum::<usize>()
    }

    /// The estimates less the leading term of the bias that estimating every level gives them
    /// (Fernández-Val and Weidner, 2016). That holds for one factor, or for two that are a panel's
    /// individuals and times, so that no two rows share both levels.
    pub fn bias_corrected(&self) -> Option<Vec<f64>> {
        let mut last_met = vec![usize::MAX; self.dummies.other_levels];
        let is_panel = match &self.dummies.others[..] {
            [] => true,
            [times] => self.dummies.runs().enumerate().all(|(level, run)| {
                times[run]
                    .iter()
                    .all(|&time| std::mem::replace(&mut last_met[time as usize], level) != level)
            }),
            _ => false,
        };
        is_panel.then(|| {
            let (weights, mut tails) = (&self.rows.weights, Tails::default());
            let variances = self
                .dummies
                .totals(weights)
                .map(|totals| totals.into_iter().map(f64::recip).collect());
            let mut factors = vec![0.0; weights.len()];
            self.dummies.add(&mut factors, 0.5, &variances);
            for ((factors, weights), eta) in factors
                .chunks_mut(BLOCK_ROWS)
                .zip(weights.chunks(BLOCK_ROWS))
                .zip(self.rows.eta.chunks(BLOCK_ROWS))
            {
                self.rows.link.fill(&mut tails, eta);
                factors
                    .iter_mut()
                    .zip(weights)
                    .zip(&tails.density_slope)
                    .for_each(|((own, weight), slope)| *own *= weight * slope);
            }
            let mut corrected = product(
                &self.covariance,
                &Vec::from_iter(self.residuals.iter().map(|own| dot(own, &factors))),
            );
            add_scaled(&mut corrected, 1.0, &self.estimates);
            corrected
        })
    }

    /// For a function of the fit, the model's variance of it, and each row's influence on it.
    ///
    /// `by_column` is its gradient in the coefficients of the `design`'s columns, and `by_row` that
    /// in each row's linear predictor, through which the levels' effects act.
    pub fn influence(
        &self,
        design: &Design,
        by_column: &[f64],
        by_row: &[f64],
    ) -> Result<(f64, Vec<f64>)> {
        let (sorted, mut through_rows) = (self.sorted(by_row), vec![0.0; design.width()]);
        for (values, first) in by_row.chunks(BLOCK_ROWS).zip((0..).step_by(BLOCK_ROWS)) {
            design.block(first..first + values.len()).add_transposed(
                values,
                &mut through_rows,
                &mut Scratch::default(),
            );
        }
        // When a coefficient moves, the levels take back all of its column but the residuals.
        let total = |(&column, own): (&usize, &Vec<f64>)| {
            by_column[column] - through_rows[column] + dot(own, &sorted)
        };
        let changes = product(
            &self.covariance,
            &Vec::from_iter(self.columns.iter().zip(&self.residuals).map(total)),
        );
        let effects = Projection::new(&self.dummies, &self.rows.weights).fit(
            &sorted,
            PROJECTION_TOLERANCES[0],
            &self.runtime,
        )?;
        let mut slopes = vec![0.0; sorted.len()];
        self.dummies.add(&mut slopes, 1.0, &effects);
        self.residuals
            .iter()
            .zip(changes)
            .for_each(|(own, change)| add_scaled(&mut slopes, change, own));
        let variance = oddsfit_kernels::weighted_dot(&self.rows.weights, &slopes, &slopes);
        slopes
            .iter_mut()
            .zip(&self.rows.gradients)
            .for_each(|(slope, gradient)| *slope *= -gradient);
        Ok((variance, self.unsorted(&slopes)))
    }
}
