//! Passes in fewer digits, which take a fit most of the way to its optimum.

use std::sync::Arc;

use oddsfit_kernels::{Quantized, check_room};

use super::Likelihood;
use crate::dataset::RowBlock;
use crate::dataset::workspace::Workspace;
use crate::error::Result;

/// Sizes of columns and weights whose products stay well within the range of `f32`.
const SINGLE_PRECISION_SIZES: std::ops::Range<f64> = 1e-8..1e8;

/// The tightest tolerance that is tried in `f32`. The gap is quadratic in the gradient's error, so
/// this leaves a wide margin over that type's ε² of 1e-14.
const SINGLE_PRECISION_TOLERANCE: f64 = 1e-9;

/// A smaller design is quick in any precision. A round figure.
const SINGLE_PRECISION_VALUES: usize = 1_000_000;

/// A design with so many columns, and at most so many rows for each, has no cheap approximation to
/// its Hessian. Its fit takes enough passes to repay a rounded copy. Rough figures.
const QUANTIZED_COLUMNS: usize = 500;
const QUANTIZED_ROWS_PER_COLUMN: usize = 16;

/// A smaller design is read from cache, and gains too little.
const UNCACHED_VALUES: usize = 3_000_000;

/// Heavy tails leave a row's other values few digits. Normal columns give a tenth of this.
const MOST_COARSENESS: f64 = 2e-3;

/// How a pass forms its products with the design.
#[derive(Clone)]
pub(crate) enum Precision {
    Double,
    /// In `f32`, for several equations.
    Single,
    /// In `f32` from a rounded copy, for one equation.
    Quantized(Arc<Quantized>),
}

impl Likelihood<'_> {
    fn is_large_and_dense(&self) -> bool {
        let design = self.data.design;
        self.remote.is_none()
            && design.head() == design.width()
            && self.data.rows() * design.width() > SINGLE_PRECISION_VALUES
    }

    /// The same model with its products in `f32`, if those are most of the work of a pass for so many
    /// `models`, and a fit to `tolerance` has no use for more digits.
    pub(crate) fn in_single_precision(&self, models: usize, tolerance: f64) -> Option<Self> {
        let moderate = |size: f64| SINGLE_PRECISION_SIZES.contains(&size);
        let suits = models * self.family.equations() > 2
            && tolerance >= SINGLE_PRECISION_TOLERANCE
            && self.is_large_and_dense()
            && moderate(self.data.total_weight() / self.data.rows() as f64)
            && self.typical_sizes().into_iter().all(moderate);
        suits.then(|| Self { precision: Precision::Single, ..self.clone() })
    }

    /// The model on a rounded copy of its design, if that is worth making and there is room for it.
    pub(crate) fn quantized(&self) -> Result<Option<Self>> {
        let (design, rows) = (self.data.design, self.data.rows());
        let suits = self.family.equations() == 1
            && self.is_large_and_dense()
            && design.width() > QUANTIZED_COLUMNS
            && rows * design.width() > UNCACHED_VALUES
            && rows < QUANTIZED_ROWS_PER_COLUMN * design.width()
            && check_room((rows * design.width() / 4) as f64, String::new, "").is_ok();
        let copy = suits.then(|| Quantized::new(design, self.typical_sizes(), &self.runtime));
        let copy = copy.transpose()?.filter(|copy| copy.coarseness() <= MOST_COARSENESS);
        Ok(copy.map(|copy| Self { precision: Precision::Quantized(copy.into()), ..self.clone() }))
    }

    /// Sets the `workspace`'s linear predictors to the product of `rows` with `coefficients`.
    pub(super) fn product(&self, rows: &RowBlock, coefficients: &[f64], workspace: &mut Workspace) {
        let Workspace { eta, scratch, f32_products, singles, .. } = workspace;
        match &self.precision {
            Precision::Double => rows.block.product(coefficients, eta, scratch),
            Precision::Single => f32_products.product(&rows.block, coefficients, eta),
            Precision::Quantized(copy) => {
                copy.product(rows.block.rows(), coefficients, eta, singles)
            }
        }
    }

    /// Adds to `totals` the transposed product of the `rows` of the last [`Self::product`] with `values`.
    pub(super) fn add_transposed(
        &self,
        rows: &RowBlock,
        values: &[f64],
        totals: &mut [f64],
        buffers: &mut Workspace,
    ) {
        match &self.precision {
            Precision::Double => rows.block.add_transposed(values, totals, &mut buffers.scratch),
            Precision::Single => buffers.f32_products.add_transposed(values, totals),
            Precision::Quantized(copy) => {
                copy.add_transposed(rows.block.rows(), values, totals, &mut buffers.singles)
            }
        }
    }

    /// Adds each column's weighted sum and sum of squares over some `rows` to `totals`.
    pub(super) fn add_moments(
        &self,
        rows: &RowBlock,
        weights: &[f64],
        totals: &mut [[f64; 2]],
        buffers: &mut Workspace,
    ) {
        match &self.precision {
            Precision::Quantized(copy) => {
                copy.add_moments(rows.block.rows(), weights, totals, &mut buffers.singles)
            }
            _ => rows.block.add_moments(weights, totals, &mut buffers.scratch),
        }
    }
}
