//! The passes behind sandwich covariances: the squared gradients of rows or strata, and their information.

use faer::Mat;

use super::Likelihood;
use super::remote::forward;
use super::scores::{RowScores, grouped_meat};
use crate::dataset::RowBlock;
use crate::dataset::workspace::Workspace;
use crate::error::{Error, Result};
use crate::family::{Coupling, InformationKind};
use crate::linalg::cholesky::Cholesky;
use crate::linalg::product;

/// A leverage within this of 1 is 1. A rough allowance for a factorization that keeps about ten digits.
pub(crate) const FULL_LEVERAGE: f64 = 1e-9;

/// What is left of the `whole` information without a unit's `own`, if that determines every parameter.
pub(crate) fn remainder(whole: &Mat<f64>, own: &Mat<f64>) -> Option<Cholesky> {
    let keeps_some = |rest: &Cholesky| {
        let mut diagonal = rest.diagonal().iter().enumerate();
        rest.least_pivot > FULL_LEVERAGE
            && diagonal.all(|(i, left)| *left > FULL_LEVERAGE * whole[(i, i)])
    };
    Cholesky::new(|| whole - own).filter(keeps_some)
}

pub(crate) fn frequency_of(frequency_weights: Option<&[f64]>, row: usize) -> f64 {
    frequency_weights.map_or(1.0, |frequency_weights| frequency_weights[row].max(f64::MIN_POSITIVE))
}

/// A unit's `own` information, less its part in any gap between cut points of which it holds most.
///
/// Without the unit, such a level keeps few rows or none, and its gap shrinks to match. But nothing
/// would be left in the information to stop one Newton step there, and it would take the slopes with
/// it. The last so many coordinates are the `cuts`.
pub(crate) fn without_own_levels(whole: &Mat<f64>, mut own: Mat<f64>, cuts: usize) -> Mat<f64> {
    for high in (0..own.nrows()).rev().take(cuts.saturating_sub(1)) {
        let (low, shared) = (high - 1, own[(high, high - 1)]);
        if shared < 0.5 * whole[(high, low)] {
            (own[(high, low)], own[(low, high)]) = (0.0, 0.0);
            own[(high, high)] += shared;
            own[(low, low)] += shared;
        }
    }
    own
}

impl Likelihood<'_> {
    /// The number of cut points among the coordinates, of which they are the last.
    pub(crate) fn kept_cuts(&self) -> usize {
        let first = self.coordinates.width() * self.family.equations();
        self.coordinates.kept.iter().rev().take_while(|&&index| index >= first).count()
    }

    pub(crate) fn has_one_equation(&self) -> bool {
        self.family.equations() == 1 && self.family.coupling() == Some(Coupling::Independent)
    }

    /// The sum of each row's or stratum's squared gradient.
    pub(crate) fn meat(
        &self,
        params: &[f64],
        frequency_weights: Option<&[f64]>,
    ) -> Result<Mat<f64>> {
        forward!(self, Meat(params.to_vec()));
        if self.has_one_equation() {
            self.gram_meat(params, &[], frequency_weights)
        } else {
            self.unit_meat(params, false, frequency_weights)
        }
    }

    /// The meat where there is one equation, which is a Gram matrix. Given the `inverse`
    /// information, each gradient is divided by 1 − leverage (HC3).
    pub(crate) fn gram_meat(
        &self,
        params: &[f64],
        inverse: &[Mat<f64>],
        frequency_weights: Option<&[f64]>,
    ) -> Result<Mat<f64>> {
        let absorb = |meat: &mut _, rows: &RowBlock, workspace: &mut Workspace| {
            let mut forms = Vec::new();
            self.quadratic_forms(rows, inverse, &mut forms, workspace);
            for (i, row) in rows.block.rows().enumerate() {
                let leverage = forms.first().map_or(0.0, |forms| {
                    forms[i] * workspace.working_weights[i] / frequency_of(frequency_weights, row)
                });
                workspace.working_weights[i] = (workspace.gradients[i] / (1.0 - leverage)).powi(2)
                    / frequency_of(frequency_weights, row);
            }
            self.add_information(meat, rows, workspace);
        };
        let merge = crate::dataset::information::Information::merge;
        let totals = self.sweep(
            params,
            InformationKind::Expected,
            self.plan(1),
            || self.empty_information(),
            absorb,
            merge,
        )?;
        Ok(symmetric(&totals.extra.matrix(&self.coordinates.kept)))
    }

    pub(crate) fn expected_information(&self, params: &[f64]) -> Result<Mat<f64>> {
        Ok(symmetric(
            &self
                .information(params, InformationKind::Expected)?
                .extra
                .matrix(&self.coordinates.kept),
        ))
    }

    /// The expected information of some `rows`, which are in rising order and hold whole strata.
    pub(crate) fn information_of(&self, params: &[f64], rows: &[usize]) -> Result<Mat<f64>> {
        let runs = || rows.chunk_by(|row, next| row + 1 == *next);
        if runs().nth(1).is_some() && self.data.strata.is_none() && !self.data.design.is_sparse() {
            let (serial, weights) =
                (self.serial(), Vec::from_iter(rows.iter().map(|&row| self.data.weight(row))));
            return serial.on_rows(rows, &weights, |data| {
                let mut part = serial.with_data(data, self.family, self.columns());
                part.coordinates = self.coordinates.clone();
                part.expected_information(params)
            });
        }
        let (mut own, mut workspace) = (self.empty_information(), Workspace::default());
        for run in runs() {
            let run = self.data.rows_in(run[0]..run[0] + run.len());
            self.differentiate(&run, params, InformationKind::Expected, &mut workspace);
            self.add_information(&mut own, &run, &mut workspace);
        }
        Ok(symmetric(&own.matrix(&self.coordinates.kept)))
    }

    pub(crate) fn unit_meat(
        &self,
        params: &[f64],
        leave_out: bool,
        frequency_weights: Option<&[f64]>,
    ) -> Result<Mat<f64>> {
        let rows = Vec::from_iter(0..self.data.rows());
        let units: Vec<&[usize]> =
            self.data.rows_in(0..rows.len()).units().map(|unit| &rows[unit]).collect();
        let whole = leave_out.then(|| self.expected_information(params)).transpose()?;
        grouped_meat(&RowScores::new(self, params)?, &units, &self.runtime, &|unit, gradient| {
            let frequency = frequency_of(frequency_weights, unit[0]);
            if let Some(whole) = &whole {
                // H (H − Hᵢ)⁻¹ gᵢ, which is gᵢ/(1 − hᵢ) where there is one equation.
                let own = self.information_of(params, unit)? / frequency;
                let rest = remainder(whole, &without_own_levels(whole, own, self.kept_cuts()));
                rest.ok_or(Error::FullLeverage { row: unit[0] })?.solve_in_place(gradient, 1);
                *gradient = product(whole, gradient);
            }
            gradient.iter_mut().for_each(|value| *value /= frequency.sqrt());
            Ok(())
        })
    }
}

pub(crate) fn symmetric(lower: &Mat<f64>) -> Mat<f64> {
    Mat::from_fn(lower.nrows(), lower.ncols(), |i, j| lower[(i.max(j), i.min(j))])
}
