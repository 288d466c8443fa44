//! Sandwich covariances, which hold when the model's variance does not.

use std::sync::Mutex;

use faer::{Mat, Side};
use oddsfit_kernels::Runtime;

use super::influence::leverages;
use crate::error::{Error, Result};
use crate::estimate::Estimate;
use crate::likelihood::Likelihood;
use crate::likelihood::sandwich_passes::{
    FULL_LEVERAGE, frequency_of, remainder, without_own_levels,
};
use crate::likelihood::scores::{CellMatrix, RowScores, Scores, grouped_meat, with_groups};
use crate::linalg::cholesky::Cholesky;
use crate::linalg::product;

/// The share of the information that is added to what a cluster leaves, where that is singular. It is far
/// above the rounding of that difference, and far below any correction that matters.
const DAMPING: f64 = 1e-7;

/// Groups whose summed gradients are squared. Their items are rows or, if those are remote, cells of rows.
#[derive(Clone)]
pub struct Clustering {
    /// Each item's group.
    pub codes: Vec<u32>,
    /// What each group's square is multiplied by.
    pub factors: Vec<f64>,
    /// Whether the squares are taken away from those of other clusterings.
    pub is_subtracted: bool,
}

/// Which rows' gradients are summed, and how, before they are squared.
#[derive(Clone, Copy)]
pub enum Sandwich<'a> {
    /// Each row or stratum alone (HC0).
    Plain,
    /// Each alone, inflated by its leverage as if it had been left out (HC3).
    LeaveOneOut,
    /// By the groups of some clusterings, and each row alone if the items have factors for that.
    Clustered(&'a [Clustering], Option<&'a [f64]>),
    /// By each item's cluster, inflated as if it had been left out (Mancl and DeRouen, 2001).
    LeaveClusterOut(&'a [u32]),
}

/// A sandwich covariance.
pub struct Robust {
    /// The covariance.
    pub covariance: Mat<f64>,
    /// The part of the inverse information that rests on single clusters, and all of it, if there is such a
    /// part. Nothing in the data shows how an estimate varies in those directions.
    pub unreplicated: Option<[Mat<f64>; 2]>,
}

/// The sandwich covariance, without any factor for degrees of freedom. With `frequency_weights`, a
/// row stands for that many independent rows.
pub fn sandwich(
    estimate: &Estimate,
    kind: Sandwich,
    frequency_weights: Option<&[f64]>,
) -> Result<Robust> {
    let (likelihood, params) = (estimate.likelihood(), estimate.parameters());
    if matches!(kind, Sandwich::LeaveOneOut) && likelihood.has_one_equation() {
        let full = leverages(estimate)?.iter().enumerate().position(|(row, leverage)| {
            leverage / frequency_of(frequency_weights, row) > 1.0 - FULL_LEVERAGE
        });
        full.map_or(Ok(()), |row| Err(Error::FullLeverage { row }))?;
    }
    estimate.with_information(|hessian| {
        let (meat, unreplicated) = match kind {
            Sandwich::Clustered(clusterings, row_factors) => {
                let meat = clustered_meat(likelihood, params, clusterings, row_factors)?;
                if clusterings.iter().any(|own| own.is_subtracted) {
                    let root = semidefinite_root(
                        &hessian.factor.inverse_root(&likelihood.runtime)?,
                        meat,
                    )?;
                    let root = hessian.coordinates.lift_columns(&root);
                    return Ok(Robust { covariance: &root * root.transpose(), unreplicated: None });
                }
                (meat, None)
            }
            Sandwich::LeaveClusterOut(clusters) => {
                let scores: &dyn Scores = match likelihood.remote {
                    Some(_) => &likelihood.cell_scores(params, CellMatrix::Information, &[])?,
                    None => &RowScores::new(likelihood, params)?,
                };
                let mut whole = likelihood.expected_information(params)?;
                if let Some(ridge) = estimate.objective.ridge() {
                    let diagonal = [ridge, &vec![0.0; likelihood.family.cuts()]].concat();
                    likelihood.coordinates.add_diagonal(&mut whole, &diagonal);
                }
                leave_out_meat(
                    scores,
                    clusters,
                    &whole,
                    likelihood.kept_cuts(),
                    &likelihood.runtime,
                )?
            }
            Sandwich::Plain => (likelihood.meat(params, frequency_weights)?, None),
            _ if likelihood.has_one_equation() => {
                let inverse =
                    likelihood.coordinates.by_pair(&hessian.factor.inverse(&likelihood.runtime)?);
                (likelihood.gram_meat(params, &inverse, frequency_weights)?, None)
            }
            _ => (likelihood.unit_meat(params, true, frequency_weights)?, None),
        };
        let inverse = hessian.factor.inverse(&likelihood.runtime)?;
        let bread = hessian.coordinates.lift_columns(&inverse);
        let lifted = |matrix: &Mat<f64>| {
            hessian
                .coordinates
                .lift_columns(&hessian.coordinates.lift_columns(matrix).transpose().to_owned())
        };
        Ok(Robust {
            covariance: &bread * meat * bread.transpose(),
            unreplicated: unreplicated
                .map(|unreplicated| [lifted(&unreplicated), lifted(&inverse)]),
        })
    })
}

fn clustered_meat(
    likelihood: &Likelihood,
    params: &[f64],
    clusterings: &[Clustering],
    row_factors: Option<&[f64]>,
) -> Result<Mat<f64>> {
    let (cells, rows);
    let (scores, of_rows): (&dyn Scores, _) = if likelihood.remote.is_some() {
        let matrix = row_factors.map_or(CellMatrix::None, |_| CellMatrix::Squares);
        cells = likelihood.cell_scores(params, matrix, &[])?;
        (&cells, row_factors.map(|factors| cells.matrix(factors.iter().copied().enumerate())))
    } else {
        // A row's square is divided by its frequency.
        let frequencies = row_factors.map(|all| Vec::from_iter(all.iter().map(|own| own.recip())));
        rows = RowScores::new(likelihood, params)?;
        (&rows, frequencies.map(|own| likelihood.meat(params, Some(&own))).transpose()?)
    };
    let mut meat = of_rows.unwrap_or_else(|| Mat::zeros(scores.size(), scores.size()));
    for clustering in clusterings {
        meat += clustering.meat(scores, &likelihood.runtime)?;
    }
    Ok(meat)
}

impl Clustering {
    pub(crate) fn meat(&self, scores: &dyn Scores, runtime: &Runtime) -> Result<Mat<f64>> {
        let scale = |items: &[usize], gradient: &mut Vec<f64>| {
            let root = self.factors[self.codes[items[0]] as usize].sqrt();
            gradient.iter_mut().for_each(|own| *own *= root);
            Ok(())
        };
        let meat =
            with_groups(&self.codes, |groups| grouped_meat(scores, groups, runtime, &scale))?;
        Ok(if self.is_subtracted { -meat } else { meat })
    }
}

/// A difference of squares may give a combination a negative variance. This sets such eigenvalues to
/// zero (Cameron, Gelbach and Miller, 2011). They are taken relative to the information, so that
/// the result does not depend on how columns are centred, scaled or coded.
///
/// `root` times its transpose is the inverse information, and the result is such a root of the covariance.
pub(crate) fn semidefinite_root(root: &Mat<f64>, meat: Mat<f64>) -> Result<Mat<f64>> {
    let eigen = (root.transpose() * meat * root)
        .self_adjoint_eigen(Side::Lower)
        .map_err(|_| Error::Overflow)?;
    let kept = Mat::from_fn(root.nrows(), root.ncols(), |i, j| {
        eigen.U()[(i, j)] * eigen.S()[j].max(0.0).sqrt()
    });
    Ok(root * kept)
}

/// The meat with each of the `clusters` inflated as if it had been left out of the `whole`
/// information, and any part of the inverse information that rests on single clusters. The last
/// so many coordinates are an ordinal model's `cuts`.
pub(crate) fn leave_out_meat(
    scores: &dyn Scores,
    clusters: &[u32],
    whole: &Mat<f64>,
    cuts: usize,
    runtime: &Runtime,
) -> Result<(Mat<f64>, Option<Mat<f64>>)> {
    let unreplicated = Mutex::new(None);
    let adjust = |items: &[usize], gradient: &mut Vec<f64>| {
        let own = without_own_levels(whole, scores.information(items)?, cuts);
        let found = leave_out(whole, &own, gradient)?;
        let mut sum = unreplicated.lock().expect("no thread panics");
        *sum = sum.take().into_iter().chain(found).reduce(|sum: Mat<f64>, more| sum + more);
        Ok(())
    };
    let meat = with_groups(clusters, |groups| grouped_meat(scores, groups, runtime, &adjust))?;
    Ok((meat, unreplicated.into_inner().expect("no thread panics")))
}

/// Replaces a cluster's gradient g by H (H − Hᵢ)⁺ g. If the cluster alone determines some directions, as
/// it does its own fixed effect, this returns their part of H⁻¹.
fn leave_out(
    whole: &Mat<f64>,
    own: &Mat<f64>,
    gradient: &mut Vec<f64>,
) -> Result<Option<Mat<f64>>> {
    let mut unreplicated = None;
    if let Some(rest) = remainder(whole, own) {
        rest.solve_in_place(gradient, 1);
    } else {
        // With M = H − Hᵢ, (M + εH)⁻¹ M (M + εH)⁻¹ tends to M⁺, and ε (M + εH)⁻¹ to that part.
        let damped = Cholesky::new(|| whole * (1.0 + DAMPING) - own).ok_or(Error::Overflow)?;
        damped.solve_in_place(gradient, 1);
        *gradient = product(&(whole - own), gradient);
        damped.solve_in_place(gradient, 1);
        unreplicated = Some(damped.inverse(&Runtime::default().serial())? * DAMPING);
    }
    *gradient = product(whole, gradient);
    Ok(unreplicated)
}
