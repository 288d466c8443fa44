//! Choice sets, as the nested and the mixed logit read them.

use std::ops::Range;

use faer::{Mat, MatRef};
use oddsfit_kernels::{Runtime, dot};

use super::whitening;
use crate::error::Result;
use crate::estimate::Estimate;

/// The rows of a plain conditional fit in which each set has one choice, which comes first.
pub struct Choices {
    /// Each row's columns, less those of its set's first row.
    values: Vec<f64>,
    pub(super) offset: Option<Vec<f64>>,
    pub(super) starts: Vec<usize>,
    /// Each set's weight.
    pub(super) weights: Vec<f64>,
    /// The design's columns that are estimated, and the number of all.
    pub(super) columns: Vec<usize>,
    design_width: usize,
    /// The plain fit's estimates, and a root of their covariance times the weight of all sets.
    pub(super) start: Vec<f64>,
    root: Mat<f64>,
    pub(super) runtime: Runtime,
}

impl Choices {
    /// The rows of a `plain` fit.
    pub fn new(plain: &Estimate) -> Result<Self> {
        let (likelihood, covariance) = (plain.likelihood(), plain.covariance()?);
        let (data, columns, runtime) =
            (&likelihood.data, likelihood.columns(), &likelihood.runtime);
        let starts = data.strata.expect("a conditional model has strata").to_vec();
        let weights =
            Vec::from_iter(starts[..starts.len() - 1].iter().map(|&row| data.weight(row)));
        let own =
            Mat::from_fn(columns.len(), columns.len(), |i, j| covariance[(columns[i], columns[j])]);
        let root = &own * whitening(&own, oddsfit_kernels::sum(&weights), runtime)?;
        Ok(Self {
            values: likelihood.dense_rows(columns)?,
            offset: data.offset.map(<[f64]>::to_vec),
            starts,
            weights,
            columns: columns.to_vec(),
            design_width: likelihood.first_cut(),
            start: columns.iter().map(|&column| plain.parameters()[column]).collect(),
            root,
            runtime: runtime.clone(),
        })
    }

    pub(super) fn width(&self) -> usize {
        self.columns.len()
    }

    pub(super) fn rows_of(&self, set: usize) -> Range<usize> {
        self.starts[set]..self.starts[set + 1]
    }

    pub(super) fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.width()..][..self.width()]
    }

    pub(super) fn matrix(&self) -> MatRef<'_, f64> {
        MatRef::from_row_major_slice(&self.values, self.values.len() / self.width(), self.width())
    }

    pub(super) fn utility(&self, row: usize, coefficients: &[f64]) -> f64 {
        dot(self.row(row), coefficients) + self.offset.as_ref().map_or(0.0, |own| own[row])
    }

    /// The root for a [`UnitFit`](super::UnitFit) that has further parameters with these `steps`.
    pub(super) fn root_with(&self, steps: &[f64]) -> Mat<f64> {
        let (width, size) = (self.width(), self.width() + steps.len());
        let mut root =
            Mat::from_fn(
                size,
                size,
                |i, j| if i == j && i >= width { steps[i - width] } else { 0.0 },
            );
        root.get_mut(..width, ..width).copy_from(&self.root);
        root
    }

    /// The matrix that puts the coefficients at their columns, and so many `others` after all columns.
    pub(super) fn outward(&self, others: usize) -> Mat<f64> {
        let places = Vec::from_iter(
            self.columns.iter().copied().chain(self.design_width..self.design_width + others),
        );
        Mat::from_fn(self.design_width + others, places.len(), |i, j| f64::from(i == places[j]))
    }
}
