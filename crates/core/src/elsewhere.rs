//! Passes over rows that are not in this process's memory.
//!
//! A pass becomes a [`Request`]. Whoever holds a part of the rows runs the very same pass on it, and
//! the parts' [`Answer`]s merge.

use faer::Mat;
use oddsfit_kernels::{Runtime, add_scaled};
use serde::{Deserialize, Serialize};

use crate::dataset::Dataset;
use crate::error::Result;
use crate::family::{AnyFamily, Curvature};
use crate::frame::Frame;
use crate::information::Information;
use crate::likelihood::{Likelihood, Totals};
use crate::rank::Triangle;
use crate::separation::{Compared, Query};
use crate::wire;

/// Rows that lie in a file or on other machines.
pub trait Elsewhere: Sync {
    /// What they add up to.
    fn tally(&self) -> &Tally;

    /// Roughly the nanoseconds that a pass takes beyond its arithmetic.
    fn overhead(&self) -> f64;

    /// The merged answers of all the parts.
    fn run(&self, request: Request) -> Result<Answer>;
}

/// The sums over rows that a fit starts from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tally {
    /// The number of rows.
    pub rows: usize,
    /// The sum of their weights.
    pub weight: f64,
    pub(crate) classes: Vec<f64>,
    pub(crate) offset: f64,
}

impl Tally {
    /// That of rows with a share for each of `classes`.
    pub fn of(data: &Dataset, classes: usize) -> Self {
        let (rows, weight) = (data.rows(), data.total_weight());
        Self { rows, weight, classes: data.class_totals(classes), offset: data.total_offset() }
    }

    /// Adds that of other rows.
    pub fn merge(&mut self, other: &Self) {
        self.rows += other.rows;
        self.weight += other.weight;
        self.offset += other.offset;
        add_scaled(&mut self.classes, 1.0, &other.classes);
    }
}

/// Each pass by its method's arguments.
#[derive(Serialize, Deserialize)]
pub(crate) enum Pass {
    Gradient(Vec<f64>),
    ChiSquare(Vec<f64>, Curvature),
    Information(Vec<f64>, Curvature),
    Jeffreys(Vec<f64>, #[serde(with = "wire::matrices")] Vec<Mat<f64>>),
    LargestChange(Vec<f64>),
    Moments(),
    CurvedMoments(Vec<f64>),
    Triangle(),
    CurvedTriangle(Vec<f64>),
    Meat(Vec<f64>),
    Compare(Query),
}

/// What the pass of the same name returns.
#[derive(Serialize, Deserialize)]
pub(crate) enum Found {
    Gradient(Totals<()>),
    ChiSquare(Totals<f64>),
    Information(Totals<Information>),
    Jeffreys(Totals<()>),
    LargestChange(f64),
    Moments(Vec<[f64; 2]>),
    CurvedMoments(Totals<(Vec<[f64; 2]>, Vec<f64>)>),
    Triangle(Triangle),
    CurvedTriangle(Triangle),
    Meat(#[serde(with = "wire::matrix")] Mat<f64>),
    Compare(Compared),
}

/// Begins the method of a pass: if the rows are elsewhere, it returns what they answer.
macro_rules! forward {
    ($likelihood:expr, $pass:ident($($argument:expr),*)) => {
        if let Some(found) = $likelihood.ask(|| $crate::elsewhere::Pass::$pass($($argument),*))? {
            let $crate::elsewhere::Found::$pass(found) = found else {
                unreachable!("an answer is of its request's kind")
            };
            return Ok(found);
        }
    };
}
pub(crate) use forward;

/// One pass, with all that it needs but the rows.
#[derive(Serialize, Deserialize)]
pub struct Request {
    family: AnyFamily,
    columns: Vec<usize>,
    frame: Frame,
    plain: bool,
    pass: Pass,
}

/// The totals of a pass over some of the rows.
#[derive(Serialize, Deserialize)]
pub struct Answer(Found);

impl Likelihood<'_> {
    pub(crate) fn ask(&self, pass: impl FnOnce() -> Pass) -> Result<Option<Found>> {
        let Some(elsewhere) = self.data.elsewhere else { return Ok(None) };
        self.runtime.poll(0, 0)?;
        let request = Request {
            family: self.family.described(),
            columns: self.columns().to_vec(),
            frame: Frame::clone(&self.frame),
            plain: self.plain,
            pass: pass(),
        };
        Ok(Some(elsewhere.run(request)?.0))
    }
}

impl Request {
    /// Runs the pass on rows whose weights are all positive, and which stand for `repeats` rows each.
    pub fn answer(
        &self,
        data: Dataset,
        repeats: Option<&[f64]>,
        runtime: &Runtime,
    ) -> Result<Answer> {
        let data = if self.plain { Dataset::new(data.design, data.outcome) } else { data };
        let mut own = Likelihood::new(data, self.family.family(), &self.columns, runtime.clone());
        own.frame = self.frame.clone().into();
        Ok(Answer(match &self.pass {
            Pass::Gradient(at) => Found::Gradient(own.gradient(at)?),
            Pass::ChiSquare(at, curvature) => Found::ChiSquare(own.chi_square(at, *curvature)?),
            Pass::Information(at, curvature) => {
                Found::Information(own.information(at, *curvature)?)
            }
            Pass::Jeffreys(at, inverses) => Found::Jeffreys(own.jeffreys(at, inverses)?),
            Pass::LargestChange(step) => Found::LargestChange(own.largest_change(step)?),
            Pass::Moments() => Found::Moments(own.moments()?),
            Pass::CurvedMoments(at) => Found::CurvedMoments(own.curved_moments(at)?),
            Pass::Triangle() => Found::Triangle(own.triangle()?),
            Pass::CurvedTriangle(at) => Found::CurvedTriangle(own.curved_triangle(at)?),
            Pass::Meat(at) => Found::Meat(own.meat(at, repeats)?),
            Pass::Compare(query) => Found::Compare(own.compare(query)?),
        }))
    }
}

impl Answer {
    /// Adds the answer of other rows to the same request.
    pub fn merge(&mut self, other: Self) {
        use crate::scaling::merge_moments;
        match (&mut self.0, other.0) {
            (Found::Gradient(own), Found::Gradient(other))
            | (Found::Jeffreys(own), Found::Jeffreys(other)) => own.merge(other, |(), ()| ()),
            (Found::ChiSquare(own), Found::ChiSquare(other)) => {
                own.merge(other, |own, other| *own += other)
            }
            (Found::Information(own), Found::Information(other)) => {
                own.merge(other, Information::merge)
            }
            (Found::LargestChange(own), Found::LargestChange(other)) => *own = own.max(other),
            (Found::Moments(own), Found::Moments(other)) => merge_moments(own, other),
            (Found::CurvedMoments(own), Found::CurvedMoments(other)) => {
                own.merge(other, |own, other| {
                    merge_moments(&mut own.0, other.0);
                    add_scaled(&mut own.1, 1.0, &other.1);
                })
            }
            (Found::Triangle(own), Found::Triangle(other))
            | (Found::CurvedTriangle(own), Found::CurvedTriangle(other)) => own.merge(other),
            (Found::Meat(own), Found::Meat(other)) => *own += other,
            (Found::Compare(own), Found::Compare(other)) => own.merge(other),
            _ => unreachable!("the answers are to one request"),
        }
    }
}
