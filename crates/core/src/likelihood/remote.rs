//! Passes over rows that are not in this process's memory.
//!
//! A pass becomes a [`PassRequest`]. Whoever holds a part of the rows runs the very same pass on it, and
//! the parts' [`PassAnswer`]s merge.

use faer::Mat;
use oddsfit_kernels::add_scaled;
use serde::{Deserialize, Serialize};

use super::comparison_totals::{ComparisonQuery, ComparisonTotals};
use super::scores::{CellMatrix, CellScores};
use crate::dataset::RowTotals;
use crate::dataset::coordinates::Coordinates;
use crate::dataset::information::Information;
use crate::dataset::outliers::OutlierLimits;
use crate::dataset::totals::{Totals, merge_moments};
use crate::error::Result;
use crate::family::{AnyFamily, InformationKind};
use crate::linalg::tsqr::Tsqr;

/// Rows that lie in a file or on other machines.
pub trait RemoteRows: Sync {
    /// What they add up to.
    fn row_totals(&self) -> &RowTotals;

    /// Roughly the nanoseconds that a pass takes beyond its arithmetic.
    fn overhead(&self) -> f64;

    /// The merged answers of all the parts.
    fn run(&self, request: PassRequest) -> Result<PassAnswer>;
}

/// Each pass by its method's arguments.
#[derive(Serialize, Deserialize)]
pub(crate) enum Pass {
    Gradient(Vec<f64>),
    ChiSquare(Vec<f64>, InformationKind),
    Information(Vec<f64>, InformationKind),
    Jeffreys(Vec<f64>, #[serde(with = "crate::linalg::serde_mat::matrices")] Vec<Mat<f64>>),
    LargestChange(Vec<f64>, Vec<f64>),
    GradientMoments(Vec<f64>),
    Moments(),
    WeightedMoments(Vec<f64>),
    Tsqr(),
    WeightedTsqr(Vec<f64>),
    Meat(Vec<f64>),
    Cells(Vec<f64>, CellMatrix),
    Compare(ComparisonQuery),
}

/// What the pass of the same name returns.
#[derive(Serialize, Deserialize)]
pub(crate) enum PassResult {
    Gradient(Totals<()>),
    ChiSquare(Totals<f64>),
    Information(Totals<Information>),
    Jeffreys(Totals<()>),
    LargestChange(f64),
    GradientMoments(Vec<[f64; 2]>),
    Moments(Vec<[f64; 2]>),
    WeightedMoments(Totals<(Vec<[f64; 2]>, Vec<f64>)>),
    Tsqr(Tsqr),
    WeightedTsqr(Tsqr),
    Meat(#[serde(with = "crate::linalg::serde_mat::matrix")] Mat<f64>),
    Cells(CellScores),
    Compare(ComparisonTotals),
}

/// Begins the method of a pass: if the rows are remote, it returns what they answer.
macro_rules! forward {
    ($likelihood:expr, $pass:ident($($argument:expr),*)) => {
        if let Some(found) = $likelihood.ask(|| $crate::likelihood::remote::Pass::$pass($($argument),*))? {
            let $crate::likelihood::remote::PassResult::$pass(found) = found else {
                unreachable!("an answer is of its request's kind")
            };
            return Ok(found);
        }
    };
}
pub(crate) use forward;

/// One pass, with all that it needs but the rows.
#[derive(Serialize, Deserialize)]
pub struct PassRequest {
    pub(crate) family: AnyFamily,
    pub(crate) columns: Vec<usize>,
    pub(crate) coordinates: Coordinates,
    pub(crate) unweighted: Option<OutlierLimits>,
    pub(crate) pass: Pass,
}

/// The totals of a pass over some of the rows.
#[derive(Serialize, Deserialize)]
pub struct PassAnswer(pub(crate) PassResult);

impl PassAnswer {
    /// Adds the answer of other rows to the same request.
    pub fn merge(&mut self, other: Self) {
        match (&mut self.0, other.0) {
            (PassResult::Gradient(own), PassResult::Gradient(other))
            | (PassResult::Jeffreys(own), PassResult::Jeffreys(other)) => {
                own.merge(other, |(), ()| ())
            }
            (PassResult::ChiSquare(own), PassResult::ChiSquare(other)) => {
                own.merge(other, |own, other| *own += other)
            }
            (PassResult::Information(own), PassResult::Information(other)) => {
                own.merge(other, Information::merge)
            }
            (PassResult::LargestChange(own), PassResult::LargestChange(other)) => {
                *own = own.max(other)
            }
            (PassResult::Moments(own), PassResult::Moments(other))
            | (PassResult::GradientMoments(own), PassResult::GradientMoments(other)) => {
                merge_moments(own, other)
            }
            (PassResult::WeightedMoments(own), PassResult::WeightedMoments(other)) => {
                own.merge(other, |own, other| {
                    merge_moments(&mut own.0, other.0);
                    add_scaled(&mut own.1, 1.0, &other.1);
                })
            }
            (PassResult::Tsqr(own), PassResult::Tsqr(other))
            | (PassResult::WeightedTsqr(own), PassResult::WeightedTsqr(other)) => own.merge(other),
            (PassResult::Meat(own), PassResult::Meat(other)) => *own += other,
            (PassResult::Cells(own), PassResult::Cells(other)) => own.merge(other),
            (PassResult::Compare(own), PassResult::Compare(other)) => own.merge(other),
            _ => unreachable!("the answers are to one request"),
        }
    }
}
