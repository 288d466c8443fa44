//! Generalized estimating equations for a binary outcome (Liang and Zeger, 1986).
//!
//! Each step scales the rows by their variances and undoes their working correlation. What is left
//! is least squares, and so is the sandwich.

mod correlation;

use std::ops::Range;

use faer::{Mat, MatRef};
use oddsfit_kernels::{Runtime, Scratch, Tails, add_scaled, check_room, dot, large_zeros};

pub use self::correlation::Correlation;
use self::correlation::{Clusters, Factors};
use crate::error::{Error, Result};
use crate::estimate::Estimate;
use crate::family::link::Link;
use crate::inference::sandwich::{Clustering, Robust, Sandwich, leave_out_meat};
use crate::likelihood::scores::Scores;
use crate::linalg::cholesky::Cholesky;
use crate::linalg::product;
use crate::solver::Convergence;

/// The rows of a block. A round number that bears on speed and the order of sums.
const BLOCK_ROWS: usize = 2048;
/// The squared standard errors that a last step may be long.
const TOLERANCE: f64 = 1e-13;
/// A round figure, far above what a fit needs.
const MOST_STEPS: usize = 300;

/// Rows in clusters.
pub struct Panel<'a> {
    /// How those of a cluster are taken to be correlated.
    pub structure: Correlation,
    /// Each row's cluster.
    pub clusters: &'a [u32],
    /// Each row's occasion, if the structure has them, and their number.
    pub occasions: Option<(Vec<u32>, usize)>,
    /// The part of each row's weight that repeats it within its cluster.
    pub frequencies: Option<&'a [f64]>,
    /// The part that is its whole cluster's.
    pub cluster_weights: Option<&'a [f64]>,
}

/// The sorted rows, in columns that are orthonormal at the fit without correlation.
struct Rows {
    link: Link,
    width: usize,
    columns: Vec<f64>,
    /// The linear predictors of that fit.
    start: Vec<f64>,
    /// The weights of each row's events and of its other outcomes, for one of its repeats.
    outcomes: [Vec<f64>; 2],
}

/// The solution of the equations.
pub struct GeeFit {
    /// Each row's place among the sorted ones.
    places: Vec<usize>,
    /// For each of those, its decorrelated columns and then its residual.
    decorrelated: Vec<f64>,
    information: Mat<f64>,
    /// The information under independence.
    independent: Mat<f64>,
    /// The design's parameters as linear functions of those of the orthonormal columns.
    outward: Mat<f64>,
    runtime: Runtime,
    /// The design's parameters.
    pub parameters: Vec<f64>,
    /// The working correlations. One that no pair of rows bears on is NaN.
    pub correlations: Vec<f64>,
    /// The negative quasi-likelihood under independence.
    pub loss: f64,
    /// How the solver ended.
    pub convergence: Convergence,
}

fn by_rows(values: &[f64], width: usize) -> MatRef<'_, f64> {
    MatRef::from_row_major_slice(values, values.len() / width, width)
}

impl Rows {
    /// For each row: the root of its working weight, its Pearson residual and its loss.
    fn evaluate(&self, params: &[f64], runtime: &Runtime) -> Result<[Vec<f64>; 3]> {
        let mut found = [(); 3].map(|()| vec![0.0; self.start.len()]);
        let [scales, residuals, losses] = found.each_mut().map(|own| own.chunks_mut(BLOCK_ROWS));
        runtime.map(
            scales.zip(residuals).zip(losses).enumerate(),
            |(block, ((scales, residuals), losses))| {
                let (first, mut tails) = (block * BLOCK_ROWS, Tails::default());
                let columns = by_rows(&self.columns, self.width).subrows(first, scales.len());
                let moved = columns * faer::ColRef::from_slice(params);
                self.link.fill(
                    &mut tails,
                    &Vec::from_iter(moved.iter().zip(&self.start[first..]).map(|(a, b)| a + b)),
                );
                for i in 0..scales.len() {
                    let [events, others] = self.outcomes.each_ref().map(|own| own[first + i]);
                    let (lower, upper) = (tails.lower_rate[i], tails.upper_rate[i]);
                    scales[i] = ((events + others) * lower * upper).sqrt();
                    residuals[i] = if scales[i] > 0.0 {
                        (events * lower - others * upper) / scales[i]
                    } else {
                        0.0
                    };
                    losses[i] = -(events * tails.log_lower[i] + others * tails.log_upper[i]);
                }
            },
        )?;
        Ok(found)
    }

    fn independent_information(
        &self,
        scales: &[f64],
        frequencies: &[f64],
        runtime: &Runtime,
    ) -> Result<Mat<f64>> {
        let grams = runtime.map(
            self.columns.chunks(BLOCK_ROWS * self.width).enumerate(),
            |(block, own)| {
                let mut weighted = own.to_vec();
                for (row, line) in (block * BLOCK_ROWS..).zip(weighted.chunks_exact_mut(self.width))
                {
                    let weight = frequencies[row] * scales[row] * scales[row];
                    line.iter_mut().for_each(|own| *own *= weight);
                }
                by_rows(own, self.width).transpose() * by_rows(&weighted, self.width)
            },
        )?;
        Ok(grams.into_iter().fold(Mat::zeros(self.width, self.width), |total, own| total + own))
    }

    /// Fills `table` with the scaled and decorrelated rows, and returns its Gram matrix.
    fn decorrelate(
        &self,
        clusters: &Clusters,
        alpha: &[f64],
        [scales, residuals]: [&[f64]; 2],
        mut table: &mut [f64],
        runtime: &Runtime,
    ) -> Result<Mat<f64>> {
        let block = |run: &(Range<usize>, f64)| run.0.start / BLOCK_ROWS;
        let tasks =
            Vec::from_iter(clusters.runs.chunk_by(|a, b| block(a) == block(b)).map(|runs| {
                let rows = runs[0].0.start..runs[runs.len() - 1].0.end;
                let own = table
                    .split_off_mut(..rows.len() * (self.width + 1))
                    .expect("every row has a place");
                (runs, rows, own)
            }));
        let grams = runtime.map(tasks, |(runs, rows, own)| {
            let (width, mut factors) = (self.width + 1, Factors::new());
            for (row, line) in rows.clone().zip(own.chunks_exact_mut(width)) {
                line.iter_mut()
                    .zip(&self.columns[row * self.width..][..self.width])
                    .for_each(|(own, x)| *own = scales[row] * x);
                line[self.width] = residuals[row];
            }
            for (run, _) in runs {
                let values = &mut own[(run.start - rows.start) * width..][..run.len() * width];
                clusters.decorrelate(alpha, run.clone(), values, &mut factors)?;
            }
            Ok(by_rows(own, width).transpose() * by_rows(own, width))
        })?;
        let zeros = Mat::zeros(self.width + 1, self.width + 1);
        grams.into_iter().try_fold(zeros, |total, own: Result<Mat<f64>>| Ok(total + own?))
    }
}

impl Panel<'_> {
    /// The rows in order, and their clusters.
    fn sorted(&self) -> Result<(Vec<usize>, Clusters)> {
        let occasion = |row: usize| self.occasions.as_ref().map_or(0, |own| own.0[row]);
        let (key, mut order) = (
            |&row: &usize| (self.clusters[row], occasion(row)),
            Vec::from_iter(0..self.clusters.len()),
        );
        order.sort_by_key(key);
        if self.occasions.is_some()
            && let Some(&rows) = order.array_windows().find(|[a, b]| key(a) == key(b))
        {
            return Err(Error::RepeatedOccasion { rows });
        }
        let runs =
            order.chunk_by(|&a, &b| self.clusters[a] == self.clusters[b]).scan(0, |end, rows| {
                *end += rows.len();
                Some((
                    *end - rows.len()..*end,
                    self.cluster_weights.map_or(1.0, |own| own[rows[0]]),
                ))
            });
        let clusters = Clusters {
            structure: self.structure,
            runs: runs.collect(),
            frequencies: order
                .iter()
                .map(|&row| self.frequencies.map_or(1.0, |own| own[row]))
                .collect(),
            occasions: order.iter().map(|&row| occasion(row)).collect(),
            occasion_count: self.occasions.as_ref().map_or(1, |own| own.1),
        };
        Ok((order, clusters))
    }
}

impl GeeFit {
    /// Solves the equations of a `panel`, from the `plain` fit with this `link`.
    pub fn new(plain: &Estimate, link: Link, panel: &Panel) -> Result<Self> {
        let (data, runtime) = (&plain.likelihood().data, plain.likelihood().runtime.clone());
        let outward = plain.with_information(|hessian| Ok(hessian.inverse_root(&runtime)?))?;
        let ((order, clusters), width) = (panel.sorted()?, outward.ncols());
        let what = || format!("{} rows of {width} columns with a working correlation", order.len());
        check_room(
            2.0 * (order.len() * (width + 4)) as f64,
            what,
            "use fewer terms, or `--cluster` alone",
        )?;
        let (mut places, mut columns) = (vec![0; order.len()], large_zeros(order.len() * width));
        order.iter().enumerate().for_each(|(place, &row)| places[row] = place);
        for (places, first) in places.chunks(BLOCK_ROWS).zip((0..).step_by(BLOCK_ROWS)) {
            runtime.poll(0, 0)?;
            let block = data.design.block(first..first + places.len());
            let own = outward.transpose()
                * block.expanded(&vec![1.0; places.len()], &mut Scratch::default()).transpose();
            for (row, place) in places.iter().enumerate() {
                columns[place * width..][..width].copy_from_slice(own.col_as_slice(row));
            }
        }
        let (eta, mut outcomes) = (
            plain.likelihood().linear_predictors(plain.parameters())?,
            data.outcome_weights(&order),
        );
        outcomes
            .iter_mut()
            .for_each(|own| own.iter_mut().zip(&clusters.frequencies).for_each(|(a, b)| *a /= b));
        let start =
            order.iter().map(|&row| eta[row] + data.offset.map_or(0.0, |own| own[row])).collect();
        let rows = Rows { link, width, columns, start, outcomes };

        let (mut params, mut correlations) = (vec![0.0; width], Vec::new());
        let (mut decorrelated, mut last, mut length) =
            (large_zeros(order.len() * (width + 1)), f64::INFINITY, 1.0);
        for steps in 1..=MOST_STEPS {
            let [scales, residuals, losses] = rows.evaluate(&params, &runtime)?;
            correlations = clusters.estimate(&residuals, &correlations)?;
            let gram = rows.decorrelate(
                &clusters,
                &correlations,
                [&scales, &residuals],
                &mut decorrelated,
                &runtime,
            )?;
            let (information, gradient) =
                (gram.get(..width, ..width).to_owned(), &gram.col_as_slice(width)[..width]);
            let Some(factor) = Cholesky::on(&runtime, || information.clone())? else { break };
            let mut step = gradient.to_vec();
            factor.solve_in_place(&mut step, 1);
            let decrement = dot(&step, gradient);
            // The coefficients and the correlations can chase one another round the solution.
            length = if decrement > last { f64::max(0.5 * length, 0.1) } else { length };
            add_scaled(&mut params, length, &step);
            last = decrement;
            if decrement < TOLERANCE && !factor.is_ill_conditioned() {
                let independent =
                    rows.independent_information(&scales, &clusters.frequencies, &runtime)?;
                let (mut parameters, loss) =
                    (product(&outward, &params), dot(&losses, &clusters.frequencies));
                add_scaled(&mut parameters, 1.0, plain.parameters());
                let convergence = Convergence {
                    solver: "scoring".into(),
                    passes: steps,
                    iterations: steps,
                    gap: 0.5 * decrement / loss,
                    converged: true,
                };
                return Ok(Self {
                    places,
                    decorrelated,
                    information,
                    independent,
                    outward,
                    runtime,
                    parameters,
                    correlations,
                    loss,
                    convergence,
                });
            }
        }
        Err(Error::InvalidCorrelation)
    }

    /// The covariance of the design's parameters by a clustered `kind` of sandwich, and the effective
    /// number of parameters in Pan's (2001) criterion, QIC.
    pub fn sandwich(&self, kind: Sandwich) -> Result<(Robust, f64)> {
        let (codes, factor) = match kind {
            Sandwich::Clustered([own], None) => (&own.codes[..], Some(own.factors[0])),
            Sandwich::LeaveClusterOut(codes) => (codes, None),
            _ => unreachable!("the equations are of one clustering"),
        };
        let factors = vec![1.0; codes.iter().max().map_or(0, |&last| last as usize + 1)];
        let bare = Clustering { codes: codes.into(), factors, is_subtracted: false }
            .meat(self, &self.runtime)?;
        let inverse = Cholesky::on(&self.runtime, || self.information.clone())?
            .ok_or(Error::Overflow)?
            .inverse(&self.runtime)?;
        let (meat, unreplicated) = match factor {
            Some(factor) => (&bare * factor, None),
            None => leave_out_meat(self, codes, &self.information, 0, &self.runtime)?,
        };
        let lifted = |matrix: &Mat<f64>| &self.outward * matrix * self.outward.transpose();
        let robust = Robust {
            covariance: lifted(&(&inverse * meat * &inverse)),
            unreplicated: unreplicated.map(|own| [lifted(&own), lifted(&inverse)]),
        };
        Ok((
            robust,
            (&self.independent * &inverse * bare * &inverse).diagonal().column_vector().sum(),
        ))
    }

    fn row(&self, row: usize) -> &[f64] {
        &self.decorrelated[self.places[row] * (self.size() + 1)..][..self.size() + 1]
    }
}

impl Scores for GeeFit {
    fn size(&self) -> usize {
        self.information.nrows()
    }

    fn gradient(&self, rows: &[usize]) -> Vec<f64> {
        let mut total = vec![0.0; self.size()];
        for line in rows.iter().map(|&row| self.row(row)) {
            total
                .iter_mut()
                .zip(line)
                .for_each(|(total, own)| *total += own * line[line.len() - 1]);
        }
        total
    }

    fn information(&self, rows: &[usize]) -> Result<Mat<f64>> {
        let own = Mat::from_fn(self.size(), rows.len(), |column, row| self.row(rows[row])[column]);
        Ok(&own * own.transpose())
    }
}
