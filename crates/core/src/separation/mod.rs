//! Whether a maximum-likelihood estimate exists, and what happens where it does not.
//!
//! The likelihood rises with each of a family's comparisons. So it has no maximum exactly when
//! some direction improves one comparison and worsens none (Albert and Anderson, 1984).

mod comparisons;
mod cone;
mod flat;

use std::sync::Arc;

use faer::linalg::triangular_solve::solve_upper_triangular_in_place;
use faer::{ColRef, Mat, MatMut, Par};
use oddsfit_kernels::{add_scaled, dot};
use serde::{Deserialize, Serialize};

use comparisons::{Comparisons, Pair, WithMargin, row_of};
use cone::{Cone, Normals};

use crate::dataset::Dataset;
use crate::error::{Error, Result};
use crate::family::{Curvature, Side};
use crate::frame::Frame;
use crate::likelihood::Likelihood;
use crate::metric::Cholesky;

/// A comparison that a unit direction improves by less than this is a tie.
const STRICT: f64 = 1e-8;
/// A margin at which a row's curvature underflows to zero under every link.
const UNDERFLOW_MARGIN: f64 = 800.0;

/// What maximum likelihood does with a term.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// It has an estimate.
    Finite,
    /// It is a combination of earlier terms, and is left out.
    Aliased,
    /// It grows without bound.
    #[serde(rename = "+inf")]
    PlusInfinity,
    /// It falls without bound.
    #[serde(rename = "-inf")]
    MinusInfinity,
    /// Separating directions exist with either sign, so the data give it no limit.
    Indeterminate,
}

/// The directions along which a likelihood keeps rising.
pub struct Separation {
    /// Whether every row is predicted perfectly in the limit.
    pub complete: bool,
    /// The rows whose own outcome has probability 1 in the limit, in rising order.
    pub rows: Vec<usize>,
    /// The comparisons that become infinite.
    pairs: Vec<Pair>,
    /// A direction that improves each of those by at least 1, and changes no other.
    pub(crate) direction: Vec<f64>,
    /// Orthonormal directions for all the parameters, and for those that change no other comparison.
    axes: Mat<f64>,
    flat_axes: Mat<f64>,
    /// Coordinates that the remaining comparisons determine.
    pub(crate) frame: Arc<Frame>,
}

impl Separation {
    /// Decides whether `likelihood`, which has full rank, is separated.
    pub(crate) fn find(likelihood: &Likelihood) -> Result<Option<Self>> {
        // Separation is a matter of which rows count, not of their weights or offsets.
        let counted: Option<Vec<f64>> = likelihood
            .data
            .weights
            .map(|all| all.iter().map(|&weight| f64::from(weight > 0.0)).collect());
        let mut plain = likelihood.clone();
        plain.data = Dataset { weights: counted.as_deref(), offset: None, ..likelihood.data };
        plain.runtime = likelihood.runtime.stage("checking for separation");
        let (pairs, frame, start) = (comparisons::list(&plain)?, &likelihood.frame, plain.start());

        let information = plain.information(&start, Curvature::Expected)?.extra;
        let factor = Cholesky::new(|| information.matrix(&frame.kept)).ok_or(Error::Overflow)?;
        // The information of n rows is about n/4 times that of one, so this makes a row's length about 1.
        let whitening = factor.inverse_root()
            * (0.25 * pairs.len() as f64 / frame.kept.len().max(1) as f64).sqrt();
        let axes = frame.lift_columns(&whitening);
        let all = Comparisons { likelihood: &plain, pairs: &pairs, axes: &axes };
        let Some((direction, strict)) = strict_comparisons(&all)? else { return Ok(None) };

        // The other rows must be flat in some direction, or the ties were only small differences.
        let mut far = start;
        add_scaled(&mut far, UNDERFLOW_MARGIN, &all.lift(&direction));
        let complete = strict.iter().all(|&strict| strict);
        let size = frame.kept.len();
        let remaining = if complete {
            Mat::zeros(size, size)
        } else {
            plain.information(&far, Curvature::Expected)?.extra.matrix(&frame.kept)
        };
        let floors: Vec<f64> = factor.diagonal().iter().map(|square| 1e-24 * square).collect();
        let (determined, null_vectors) = flat::split(&remaining, &floors);
        if null_vectors.is_empty() {
            return Ok(None);
        }
        let whiten = |mut vector: Vec<f64>| {
            solve_upper_triangular_in_place(
                whitening.as_ref(),
                MatMut::from_column_major_slice_mut(&mut vector, size, 1),
                Par::Seq,
            );
            vector
        };
        let flat_axes = &axes * flat::orthonormal(null_vectors.into_iter().map(whiten), size);

        let rows = perfect_rows(&pairs, &strict, plain.data.rows());
        let separated: Vec<Pair> = pairs
            .iter()
            .zip(&strict)
            .filter(|(_, strict)| **strict)
            .map(|(pair, _)| *pair)
            .collect();
        let widest = widest_direction(&Comparisons {
            likelihood: &plain,
            pairs: &separated,
            axes: &flat_axes,
        })?;
        let direction = widest.unwrap_or_else(|| all.lift(&direction));
        let mut frame = Frame::clone(frame);
        frame.kept = determined.iter().map(|&at| frame.kept[at]).collect();
        Ok(Some(Self {
            complete,
            rows,
            pairs: separated,
            direction,
            axes,
            flat_axes,
            frame: Arc::new(frame),
        }))
    }

    /// The rows that take part in a comparison that becomes infinite, in rising order.
    pub fn touched_rows(&self) -> Vec<usize> {
        let mut rows: Vec<usize> = self.pairs.iter().map(|&pair| row_of(pair)).collect();
        rows.dedup();
        rows
    }

    /// The least margin, offsets included, of the comparisons that become infinite.
    pub(crate) fn least_margin(&self, likelihood: &Likelihood, at: &[f64]) -> Result<f64> {
        let offset = |side: Side| match (side, likelihood.data.offset) {
            (Side::Score(row, _), Some(offset)) => offset[row],
            _ => 0.0,
        };
        let margins = comparisons::margins(likelihood, &self.pairs, at)?;
        Ok(margins
            .iter()
            .zip(&self.pairs)
            .map(|(margin, pair)| margin + offset(pair.0) - offset(pair.1))
            .fold(f64::INFINITY, f64::min))
    }

    /// Orthonormal directions that change no comparison that stays finite. A linear function of
    /// the parameters has a finite limit if none of them changes it.
    pub fn flat_directions(&self) -> &Mat<f64> {
        &self.flat_axes
    }

    /// What becomes of each linear function of the parameters as the likelihood nears its supremum.
    pub fn statuses(&self, likelihood: &Likelihood, functions: &[Vec<f64>]) -> Result<Vec<Status>> {
        let runtime = likelihood.runtime.stage("checking for separation");
        let separated = Comparisons { likelihood, pairs: &self.pairs, axes: &self.flat_axes };
        let mut cone = Cone::new(&separated, &runtime);
        // Each direction that is found settles the signs of many terms at once.
        let mut known: Vec<Vec<f64>> = Vec::new();
        let mut statuses = Vec::with_capacity(functions.len());
        for function in functions {
            let reduced = separated.reduce(function);
            let length = dot(&reduced, &reduced).sqrt();
            if length <= STRICT * (self.axes.transpose() * ColRef::from_slice(function)).norm_l2() {
                statuses.push(Status::Finite);
                continue;
            }
            let mut reaches = |sign: f64| -> Result<bool> {
                let target: Vec<f64> = reduced.iter().map(|value| sign * value / length).collect();
                let serves = |direction: &Vec<f64>| dot(direction, &target) > STRICT;
                if !known.iter().any(serves) {
                    known.extend(cone.project(&target)?.map(|found| found.0));
                }
                Ok(known.iter().any(serves))
            };
            statuses.push(match (reaches(1.0)?, reaches(-1.0)?) {
                (true, false) => Status::PlusInfinity,
                (false, true) => Status::MinusInfinity,
                _ => Status::Indeterminate,
            });
        }
        Ok(statuses)
    }
}

/// Finds every comparison that some direction of the cone improves, and one direction that
/// improves them all by at least 1. Each round aims at the sum of those that are still level.
fn strict_comparisons(all: &Comparisons) -> Result<Option<(Vec<f64>, Vec<bool>)>> {
    let mut cone = Cone::new(all, &all.likelihood.runtime);
    let (mut direction, mut margins) = (vec![0.0; all.axes.ncols()], vec![0.0; all.pairs.len()]);
    let mut strict = vec![false; all.pairs.len()];
    while strict.contains(&false) {
        let Some((found, values)) = cone.project(&all.sum(|index| !strict[index]))? else { break };
        if !values.iter().zip(&strict).any(|(&value, &strict)| value > STRICT && !strict) {
            break;
        }
        add_scaled(&mut direction, 1.0, &found);
        add_scaled(&mut margins, 1.0, &values);
        strict.iter_mut().zip(values).for_each(|(strict, value)| *strict |= value > STRICT);
    }
    let least = margins
        .iter()
        .zip(&strict)
        .filter(|(_, strict)| **strict)
        .map(|(margin, _)| *margin)
        .reduce(f64::min);
    Ok(least.map(|least| (direction.iter().map(|value| value / least).collect(), strict)))
}

/// The parameters of the shortest direction that improves every comparison by at least 1.
fn widest_direction(separated: &Comparisons) -> Result<Option<Vec<f64>>> {
    let mut target = vec![0.0; separated.axes.ncols()];
    target.push(1.0);
    let Some((mut found, _)) =
        Cone::new(&WithMargin(separated), &separated.likelihood.runtime).project(&target)?
    else {
        return Ok(None);
    };
    found.pop();
    let least = separated.values(&found)?.into_iter().fold(f64::INFINITY, f64::min);
    Ok((least > 0.0).then(|| separated.lift(&found).iter().map(|value| value / least).collect()))
}

/// The rows that have comparisons, all of them strict.
fn perfect_rows(pairs: &[Pair], strict: &[bool], rows: usize) -> Vec<usize> {
    let mut perfect = vec![None; rows];
    for (&(high, low), &strict) in pairs.iter().zip(strict) {
        for side in [high, low] {
            if let Side::Score(row, _) = side {
                perfect[row] = Some(strict && perfect[row] != Some(false));
            }
        }
    }
    (0..rows).filter(|&row| perfect[row] == Some(true)).collect()
}
