//! A dataset under a family.

pub(crate) mod comparison_totals;
pub(crate) mod comparisons;
pub(crate) mod cost;
mod dense_rows;
mod firth_passes;
mod joint_pass;
mod passes;
mod pooled_passes;
pub(crate) mod precision;
pub(crate) mod rank;
pub(crate) mod remote;
mod remote_worker;
pub(crate) mod sandwich_passes;
pub(crate) mod scores;
pub(crate) mod spreads;
mod subsets;

use std::sync::Arc;

use oddsfit_kernels::Runtime;

use self::precision::Precision;
use self::remote::{Pass, PassRequest, PassResult, RemoteRows};
use crate::dataset::Dataset;
use crate::dataset::coordinates::{Basis, Coordinates};
use crate::dataset::outliers::OutlierLimits;
use crate::error::Result;
use crate::family::LikelihoodFamily;

/// The relative error allowed for in a loss that is summed in `f64`: rounding in a million rows,
/// all one way.
pub(crate) const DOUBLE_NOISE: f64 = 1e-10;
/// The same where products are formed in `f32`, which is that type's epsilon.
const SINGLE_NOISE: f64 = 1e-7;

/// A rough safety factor on the rounding error that an orthonormal basis amplifies.
const BASIS_NOISE_MARGIN: f64 = 10.0;

/// The negative log-likelihood of a model.
///
/// Its parameters are coefficients of the centred columns, for every column of the design. Those
/// of columns outside the model stay at zero.
#[derive(Clone)]
pub struct Likelihood<'a> {
    /// The rows.
    pub data: Dataset<'a>,
    /// Their distribution.
    pub family: &'a dyn LikelihoodFamily,
    /// Where the rows are, if `data` is only a sample of them.
    pub remote: Option<&'a dyn RemoteRows>,
    /// The threads to use.
    pub runtime: Runtime,
    columns: Arc<[usize]>,
    pub(crate) coordinates: Arc<Coordinates>,
    pub(crate) precision: Precision,
    /// If set, remote workers drop their weights and offsets and weight the rows by these limits,
    /// as the check for separation needs.
    pub(crate) unweighted: Option<OutlierLimits>,
}

impl<'a> Likelihood<'a> {
    /// The model with the given design `columns`, in formula order. Column 0 is the intercept.
    pub fn new(
        data: Dataset<'a>,
        family: &'a dyn LikelihoodFamily,
        columns: &[usize],
        runtime: Runtime,
    ) -> Self {
        let coordinates = Arc::new(Coordinates::new(
            data.design.width(),
            family.equations(),
            family.cuts(),
            columns,
            None,
        ));
        Self {
            data,
            family,
            remote: None,
            runtime,
            columns: columns.into(),
            coordinates,
            precision: Precision::Double,
            unweighted: None,
        }
    }

    /// Another model on the same threads. If its `data` are a sample, it shares this one's remote rows.
    pub fn with_data<'b>(
        &self,
        data: Dataset<'b>,
        family: &'b dyn LikelihoodFamily,
        columns: &[usize],
    ) -> Likelihood<'b>
    where
        'a: 'b,
    {
        Likelihood {
            remote: data.row_totals.and(self.remote),
            ..Likelihood::new(data, family, columns, self.runtime.clone())
        }
    }

    /// The result of a pass over remote rows, or `None` if the rows are local.
    pub(crate) fn ask(&self, pass: impl FnOnce() -> Pass) -> Result<Option<PassResult>> {
        let Some(remote) = self.remote else { return Ok(None) };
        self.runtime.poll(0, 0)?;
        let request = PassRequest {
            family: self.family.described(),
            columns: self.columns().to_vec(),
            coordinates: Coordinates::clone(&self.coordinates),
            unweighted: self.unweighted.clone(),
            pass: pass(),
        };
        Ok(Some(remote.run(request)?.0))
    }

    /// The columns of the model, in formula order.
    pub fn columns(&self) -> &[usize] {
        &self.columns
    }

    /// The length of a parameter vector.
    pub fn dimension(&self) -> usize {
        self.first_cut() + self.family.cuts()
    }

    /// The number of parameters that are estimated.
    pub fn free_parameters(&self) -> usize {
        self.columns.len() * self.family.equations() + self.family.cuts()
    }

    /// The size of a problem, by which the manual says what is computed: the design's nonzero values for each
    /// equation, in which a factor has one a row, plus a hundredth of the cube of the parameters, for their Hessian.
    pub fn size(&self) -> f64 {
        let values = self.data.design.head() as f64 + self.data.design.scattered_per_row();
        (self.data.rows() * self.family.equations()) as f64 * values
            + (self.free_parameters() as f64).powi(3) / 100.0
    }

    pub(crate) fn first_cut(&self) -> usize {
        self.data.design.width() * self.family.equations()
    }

    pub(crate) fn has_intercept(&self) -> bool {
        self.columns.contains(&0)
    }

    pub(crate) fn with_columns(&self, columns: &[usize], basis: Option<Basis>) -> Self {
        let coordinates = Coordinates::new(
            self.data.design.width(),
            self.family.equations(),
            self.family.cuts(),
            columns,
            basis,
        );
        Self { columns: columns.into(), coordinates: Arc::new(coordinates), ..self.clone() }
    }

    /// The same model on one thread, for work that is itself spread over threads.
    pub fn serial(&self) -> Self {
        Self { runtime: self.runtime.serial(), ..self.clone() }
    }

    /// The relative error that rounding may leave in the loss.
    pub(crate) fn noise(&self) -> f64 {
        let amplified = self
            .coordinates
            .basis
            .as_ref()
            .map_or(0.0, |basis| BASIS_NOISE_MARGIN * f64::EPSILON * basis.amplification);
        amplified.max(if matches!(self.precision, Precision::Double) {
            DOUBLE_NOISE
        } else {
            SINGLE_NOISE
        })
    }

    /// Zero slopes, and constants that fit the outcome's totals.
    pub fn start(&self) -> Vec<f64> {
        let constants = self.family.constants(&self.data);
        let (intercepts, cuts) = constants.split_at(self.family.equations());
        let shift =
            self.data.offset.map_or(0.0, |_| self.data.total_offset() / self.data.total_weight());
        let mut start = vec![0.0; self.first_cut()];
        if self.has_intercept() {
            start
                .iter_mut()
                .zip(intercepts)
                .for_each(|(start, intercept)| *start = intercept - shift);
        }
        start.extend(cuts.iter().map(|cut| cut + shift));
        start
    }
}
