//! The gradients of groups of rows, which a clustered covariance squares.
//!
//! A group is made of *items*. In memory those are rows. Remote rows come summed in *cells*, which
//! are the smallest groups that anything is asked of.

use std::collections::BTreeMap;

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};
use oddsfit_kernels::{Runtime, add_scaled};
use serde::{Deserialize, Serialize};

use super::Likelihood;
use super::remote::forward;
use crate::dataset::RowBlock;
use crate::dataset::workspace::Workspace;
use crate::error::{Error, Result};
use crate::family::InformationKind;

/// The gradients that are squared in one matrix product. A rough figure that bears only on speed.
const GROUPS_AT_ONCE: usize = 128;

/// Changes the gradient of a group of items.
pub(crate) type Adjust<'a> = dyn Fn(&[usize], &mut Vec<f64>) -> Result<()> + Sync + 'a;

/// Estimating equations that are sums over items.
pub(crate) trait Scores: Sync {
    /// The number of equations.
    fn size(&self) -> usize;

    /// Their sum over some `items`.
    fn gradient(&self, items: &[usize]) -> Vec<f64>;

    /// The expected information of some `items`, which are in rising order.
    fn information(&self, items: &[usize]) -> Result<Mat<f64>>;
}

/// Runs `work` on the items of each group, given each item's group.
pub(crate) fn with_groups<T>(codes: &[u32], work: impl FnOnce(&[&[usize]]) -> T) -> T {
    let mut order = Vec::from_iter(0..codes.len());
    order.sort_by_key(|&item| codes[item]);
    work(&Vec::from_iter(order.chunk_by(|&a, &b| codes[a] == codes[b])))
}

/// The sum over `groups` of their squared gradients, each first passed through `adjust`.
pub(crate) fn grouped_meat(
    scores: &dyn Scores,
    groups: &[&[usize]],
    runtime: &Runtime,
    adjust: &Adjust,
) -> Result<Mat<f64>> {
    let empty = || Mat::zeros(scores.size(), scores.size());
    let meats = runtime.map(groups.chunks(groups.len().div_ceil(runtime.threads())), |groups| {
        let mut meat = empty();
        for batch in groups.chunks(GROUPS_AT_ONCE) {
            runtime.poll(0, 0)?;
            let mut gradients = Vec::new();
            for items in batch {
                let mut gradient = scores.gradient(items);
                adjust(items, &mut gradient)?;
                gradients.append(&mut gradient);
            }
            let vectors = MatRef::from_column_major_slice(&gradients, scores.size(), batch.len());
            matmul(&mut meat, Accum::Add, vectors, vectors.transpose(), 1.0, Par::Seq);
        }
        Ok::<_, Error>(meat)
    })?;
    meats.into_iter().try_fold(empty(), |total, meat| Ok(total + meat?))
}

/// Every row's gradients in η and in the cut points, so that groups can be summed one at a time
/// however many there are.
pub(crate) struct RowScores<'a> {
    likelihood: &'a Likelihood<'a>,
    params: &'a [f64],
    of_eta: Vec<f64>,
    of_cuts: Vec<[(u32, f64); 2]>,
}

impl<'a> RowScores<'a> {
    pub fn new(likelihood: &'a Likelihood<'a>, params: &'a [f64]) -> Result<Self> {
        let empty = || Self { likelihood, params, of_eta: Vec::new(), of_cuts: Vec::new() };
        let absorb = |all: &mut Self, rows: &RowBlock, workspace: &mut Workspace| {
            (0..rows.count()).for_each(|row| {
                all.of_eta.extend(workspace.gradients[row..].iter().step_by(rows.count()))
            });
            if likelihood.family.cuts() > 0 {
                all.of_cuts.extend(&workspace.cut_gradients);
            }
        };
        let merge = |all: &mut Self, other: Self| {
            all.of_eta.extend(other.of_eta);
            all.of_cuts.extend(other.of_cuts);
        };
        let plan = likelihood.plan(0).listing();
        Ok(likelihood.sweep(params, InformationKind::Expected, plan, empty, absorb, merge)?.extra)
    }
}

impl Scores for RowScores<'_> {
    fn size(&self) -> usize {
        self.likelihood.coordinates.kept.len()
    }

    fn gradient(&self, rows: &[usize]) -> Vec<f64> {
        let likelihood = self.likelihood;
        let (mut gradient, equations) =
            (vec![0.0; likelihood.dimension()], likelihood.family.equations());
        for &row in rows {
            let gradients = &self.of_eta[row * equations..][..equations];
            likelihood.data.design.block(row..row + 1).for_each(|_, column, value| {
                gradient[column * equations..]
                    .iter_mut()
                    .zip(gradients)
                    .for_each(|(total, derivative)| *total += value * derivative);
            });
            for &(cut, derivative) in self.of_cuts.get(row).into_iter().flatten() {
                gradient[likelihood.first_cut() + cut as usize] += derivative;
            }
        }
        likelihood.coordinates.reduce(&gradient)
    }

    fn information(&self, rows: &[usize]) -> Result<Mat<f64>> {
        self.likelihood.information_of(self.params, rows)
    }
}

/// The matrix that is summed for each cell, beside its gradient.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum CellMatrix {
    None,
    Information,
    /// Its rows' squared gradients.
    Squares,
}

/// For each cell, its gradient and then any matrix.
#[derive(Serialize, Deserialize)]
pub(crate) struct CellScores {
    size: usize,
    cells: BTreeMap<usize, Vec<f64>>,
}

impl CellScores {
    pub fn merge(&mut self, other: Self) {
        for (cell, more) in other.cells {
            add_scaled(self.cells.entry(cell).or_insert_with(|| vec![0.0; more.len()]), 1.0, &more);
        }
    }

    /// The sum of the matrices of some cells, each times its factor.
    pub fn matrix(&self, cells: impl Iterator<Item = (usize, f64)>) -> Mat<f64> {
        let mut total = vec![0.0; self.size * self.size];
        cells.for_each(|(cell, factor)| {
            add_scaled(&mut total, factor, &self.cells[&cell][self.size..])
        });
        MatRef::from_column_major_slice(&total, self.size, self.size).to_owned()
    }
}

impl Scores for CellScores {
    fn size(&self) -> usize {
        self.size
    }

    fn gradient(&self, cells: &[usize]) -> Vec<f64> {
        let mut total = vec![0.0; self.size];
        cells.iter().for_each(|cell| add_scaled(&mut total, 1.0, &self.cells[cell][..self.size]));
        total
    }

    fn information(&self, cells: &[usize]) -> Result<Mat<f64>> {
        Ok(self.matrix(cells.iter().map(|&cell| (cell, 1.0))))
    }
}

impl Likelihood<'_> {
    /// The sums in each cell. Where the rows are, `cells` gives each one's.
    pub(crate) fn cell_scores(
        &self,
        params: &[f64],
        matrix: CellMatrix,
        cells: &[u32],
    ) -> Result<CellScores> {
        forward!(self, Cells(params.to_vec(), matrix));
        let scores = RowScores::new(self, params)?;
        let of_cell = |&rows: &&[usize]| {
            let each = || Vec::from_iter(rows.chunks(1));
            let matrix = match matrix {
                CellMatrix::None => Mat::new(),
                CellMatrix::Information => scores.information(rows)?,
                CellMatrix::Squares => {
                    grouped_meat(&scores, &each(), &self.runtime, &|_, _| Ok(()))?
                }
            };
            let mut sums = scores.gradient(rows);
            sums.extend(matrix.col_iter().flat_map(|column| column.iter()));
            Ok((cells[rows[0]] as usize, sums))
        };
        let cells = with_groups(cells, |groups| groups.iter().map(of_cell).collect::<Result<_>>())?;
        Ok(CellScores { size: scores.size(), cells })
    }
}
