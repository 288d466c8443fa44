//! Sandwich covariances, which hold when the model's variance does not.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};

use crate::dataset::Rows;
use crate::error::{Error, Result};
use crate::estimate::Estimate;
use crate::family::{Coupling, Curvature, Work};
use crate::likelihood::Likelihood;
use crate::metric::{Cholesky, Root};

/// A leverage within this of 1 is 1.
const FULL_LEVERAGE: f64 = 1e-9;

/// Which scores are summed, and how, before they are squared.
#[derive(Clone, Copy)]
pub enum Sandwich<'a> {
    /// Each row or stratum alone (HC0).
    Plain,
    /// Each alone, inflated by its leverage as if it had been left out (HC3).
    LeaveOneOut,
    /// By each row's cluster, numbered from 0.
    Clustered(&'a [u32]),
}

/// Changes the gradient of a group of rows.
type Adjust<'a> = dyn Fn(&[usize], &mut Vec<f64>) -> Result<()> + Sync + 'a;

impl Estimate<'_> {
    /// The sandwich covariance, without any factor for degrees of freedom. A row with a frequency
    /// in `repeats` stands for that many independent rows.
    pub fn sandwich(&self, kind: Sandwich, repeats: Option<&[f64]>) -> Result<Mat<f64>> {
        let family = self.likelihood().family;
        let one_score = family.scores() == 1 && family.coupling() == Some(Coupling::Independent);
        let repeats =
            |row: usize| repeats.map_or(1.0, |repeats| repeats[row].max(f64::MIN_POSITIVE));
        if matches!(kind, Sandwich::LeaveOneOut) && one_score {
            let full = self
                .leverages()?
                .iter()
                .enumerate()
                .position(|(row, leverage)| leverage / repeats(row) > 1.0 - FULL_LEVERAGE);
            full.map_or(Ok(()), |row| Err(Error::FullLeverage { row }))?;
        }
        self.with_information(|root| {
            let meat = match kind {
                Sandwich::Clustered(clusters) => self.clustered_meat(clusters)?,
                _ if one_score => {
                    self.gram_meat(root, matches!(kind, Sandwich::LeaveOneOut), &repeats)?
                }
                _ => self.unit_meat(matches!(kind, Sandwich::LeaveOneOut), &repeats)?,
            };
            let bread = root.frame.lift_columns(&root.factor.inverse());
            Ok(&bread * meat * bread.transpose())
        })
    }

    /// With one score a row, the sum of squared gradients is one more Gram matrix.
    fn gram_meat(
        &self,
        root: &Root,
        leave_out: bool,
        repeats: &(dyn Fn(usize) -> f64 + Sync),
    ) -> Result<Mat<f64>> {
        let likelihood = self.likelihood();
        let inverse =
            if leave_out { likelihood.frame.by_pair(&root.factor.inverse()) } else { Vec::new() };
        let absorb = |meat: &mut _, rows: &Rows, work: &mut Work| {
            let mut forms = Vec::new();
            likelihood.quadratic_forms(rows, &inverse, &mut forms, work);
            for (i, row) in rows.block.rows().enumerate() {
                let leverage =
                    forms.first().map_or(0.0, |forms| forms[i] * work.curvatures[i] / repeats(row));
                work.curvatures[i] = (work.slopes[i] / (1.0 - leverage)).powi(2) / repeats(row);
            }
            likelihood.add_information(meat, rows, work);
        };
        let merge = crate::information::Information::merge;
        let totals = likelihood.sweep(
            self.parameters(),
            Curvature::Expected,
            likelihood.plan(1),
            || likelihood.empty_information(),
            absorb,
            merge,
        )?;
        Ok(symmetric(&totals.extra.matrix(&likelihood.frame.kept)))
    }

    /// The sum over `groups` of rows of their squared gradients, each first passed through `adjust`.
    fn grouped_meat(&self, groups: &[&[usize]], adjust: &Adjust) -> Result<Mat<f64>> {
        let (likelihood, slopes) = (self.likelihood(), RowSlopes::new(self)?);
        let empty = || Mat::zeros(likelihood.frame.kept.len(), likelihood.frame.kept.len());
        let parts = groups.chunks(groups.len().div_ceil(likelihood.runtime.threads()));
        let meats = likelihood.runtime.map(parts, |groups| {
            let mut meat = empty();
            for batch in groups.chunks(128) {
                likelihood.runtime.poll(0, 0)?;
                let mut gradients = Vec::new();
                for rows in batch {
                    let mut gradient = likelihood.frame.reduce(&slopes.gradient(likelihood, rows));
                    adjust(rows, &mut gradient)?;
                    gradients.append(&mut gradient);
                }
                add_squares(&mut meat, &gradients);
            }
            Ok::<_, Error>(meat)
        })?;
        meats.into_iter().try_fold(empty(), |total, meat| Ok(total + meat?))
    }

    fn clustered_meat(&self, clusters: &[u32]) -> Result<Mat<f64>> {
        let mut order: Vec<usize> = (0..clusters.len()).collect();
        order.sort_by_key(|&row| clusters[row]);
        let groups: Vec<&[usize]> = order.chunk_by(|&a, &b| clusters[a] == clusters[b]).collect();
        self.grouped_meat(&groups, &|_, _| Ok(()))
    }

    fn unit_meat(
        &self,
        leave_out: bool,
        repeats: &(dyn Fn(usize) -> f64 + Sync),
    ) -> Result<Mat<f64>> {
        let (likelihood, at) = (self.likelihood(), self.parameters());
        let (kept, rows) = (&likelihood.frame.kept, Vec::from_iter(0..likelihood.data.rows()));
        let units: Vec<&[usize]> =
            likelihood.data.rows_in(0..rows.len()).units().map(|unit| &rows[unit]).collect();
        let whole =
            leave_out.then(|| likelihood.information(at, Curvature::Expected)).transpose()?;
        let whole = whole.map(|totals| symmetric(&totals.extra.matrix(kept)));
        self.grouped_meat(&units, &|unit, gradient| {
            let copies = repeats(unit[0]);
            if let Some(whole) = &whole {
                // H (H − Hᵢ)⁻¹ gᵢ, which is gᵢ/(1 − hᵢ) where there is one score.
                let unit = likelihood.data.rows_in(unit[0]..unit[0] + unit.len());
                let (mut own, mut work) = (likelihood.empty_information(), Work::default());
                likelihood.differentiate(&unit, at, Curvature::Expected, &mut work);
                likelihood.add_information(&mut own, &unit, &mut work);
                let keeps_some = |rest: &Cholesky| {
                    rest.least_pivot > FULL_LEVERAGE
                        && rest
                            .diagonal()
                            .iter()
                            .enumerate()
                            .all(|(i, left)| *left > FULL_LEVERAGE * whole[(i, i)])
                };
                let rest = Cholesky::new(|| whole - own.matrix(kept) / copies).filter(keeps_some);
                rest.ok_or(Error::FullLeverage { row: unit.block.rows().start })?
                    .solve_in_place(gradient, 1);
                *gradient = (whole * faer::ColRef::from_slice(gradient)).iter().copied().collect();
            }
            gradient.iter_mut().for_each(|value| *value /= copies.sqrt());
            Ok(())
        })
    }
}

/// Every row's slopes, so that groups can be summed one at a time however many there are.
#[derive(Default)]
struct RowSlopes {
    in_scores: Vec<f64>,
    in_cuts: Vec<[(u32, f64); 2]>,
}

impl RowSlopes {
    fn new(estimate: &Estimate) -> Result<Self> {
        let likelihood = estimate.likelihood();
        let absorb = |all: &mut Self, rows: &Rows, work: &mut Work| {
            (0..rows.count()).for_each(|row| {
                all.in_scores.extend(work.slopes[row..].iter().step_by(rows.count()))
            });
            if likelihood.family.cuts() > 0 {
                all.in_cuts.extend(&work.cut_slopes);
            }
        };
        let merge = |all: &mut Self, other: Self| {
            all.in_scores.extend(other.in_scores);
            all.in_cuts.extend(other.in_cuts);
        };
        Ok(likelihood
            .sweep(
                estimate.parameters(),
                Curvature::Expected,
                likelihood.plan(0).listing(),
                Self::default,
                absorb,
                merge,
            )?
            .extra)
    }

    fn gradient(&self, likelihood: &Likelihood, rows: &[usize]) -> Vec<f64> {
        let (mut gradient, scores) =
            (vec![0.0; likelihood.dimension()], likelihood.family.scores());
        for &row in rows {
            let slopes = &self.in_scores[row * scores..][..scores];
            likelihood.data.design.block(row..row + 1).for_each(|_, column, value| {
                gradient[column * scores..]
                    .iter_mut()
                    .zip(slopes)
                    .for_each(|(total, slope)| *total += value * slope);
            });
            for &(cut, slope) in self.in_cuts.get(row).into_iter().flatten() {
                gradient[likelihood.first_cut() + cut as usize] += slope;
            }
        }
        gradient
    }
}

/// Adds vvᵀ for each of the consecutive `vectors`.
fn add_squares(total: &mut Mat<f64>, vectors: &[f64]) {
    let vectors = MatRef::from_column_major_slice(
        vectors,
        total.nrows(),
        vectors.len() / total.nrows().max(1),
    );
    matmul(total, Accum::Add, vectors, vectors.transpose(), 1.0, Par::Seq);
}

fn symmetric(lower: &Mat<f64>) -> Mat<f64> {
    Mat::from_fn(lower.nrows(), lower.ncols(), |i, j| lower[(i.max(j), i.min(j))])
}
