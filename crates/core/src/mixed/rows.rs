//! The rows of a mixed model, sorted by group, in whitened columns.
//!
//! The parameters are the coefficients of the whitened columns, then the gaps between an ordinal
//! model's cut points, then the free entries of a lower triangle L. A group's effects on the
//! whitened columns z are L u, where u is standard normal. L has no bounds, so a variance of zero is
//! an ordinary stationary point, and no unit or origin of a column can slow the solver.

use std::ops::Range;

use faer::linalg::triangular_solve::solve_upper_triangular_in_place;
use faer::{Mat, MatRef, Par};
use oddsfit_kernels::{Runtime, Scratch, check_room, dot, sum};

use super::Grouping;
use super::layout::{Chunk, Group, Layout};
use crate::error::{Error, Result};
use crate::family::link::Link;
use crate::likelihood::Likelihood;
use crate::linalg::cholesky::Cholesky;

/// The rows that are expanded at once. A round number.
const BLOCK_ROWS: usize = 1024;
/// An effect's column is a combination of the others if they leave less than this share of it.
const LEAST_PIVOT: f64 = 1e-14;

/// What a row's likelihood is, given its linear predictor η.
pub(super) enum Response {
    /// The weights of its events and of its other outcomes.
    Binomial([Vec<f64>; 2]),
    /// Its level, and the number of levels. Here η is measured from the level's lower cut point,
    /// or from the first for the lowest level, so that only the level's width is no coefficient.
    Levels(Vec<u32>, usize),
}

pub(super) struct Rows {
    pub link: Link,
    pub layout: Layout,
    /// For each row, its `fixed` columns x and then its `effects` columns z.
    columns: Vec<f64>,
    pub fixed: usize,
    pub effects: usize,
    pub weights: Vec<f64>,
    offset: Option<Vec<f64>>,
    pub response: Response,
    /// The row and column in L of each of the last parameters.
    pub entries: Vec<(usize, usize)>,
    /// The design's parameters as linear functions of the first `fixed`.
    pub outward: Mat<f64>,
    /// The matrix that takes effects on the whitened columns to those on the given ones.
    pub unwhitening: Mat<f64>,
    /// The first `fixed` parameters of the fit without random effects.
    pub start: Vec<f64>,
}

/// Multiplies the `span` of each of the rows of `columns` by an upper triangle that makes those
/// columns orthonormal under the `weights`. It returns the triangle, and the least pivot.
fn whiten(
    columns: &mut [f64],
    span: Range<usize>,
    weights: &[f64],
    runtime: &Runtime,
) -> Result<(Mat<f64>, f64)> {
    let (width, total) = (columns.len() / weights.len(), oddsfit_kernels::sum(weights));
    let mut gram = Mat::<f64>::zeros(span.len(), span.len());
    fn view<'a>(rows: &'a [f64], width: usize, span: &Range<usize>) -> MatRef<'a, f64> {
        MatRef::from_row_major_slice(rows, rows.len() / width, width)
            .subcols(span.start, span.len())
    }
    for (rows, weights) in columns.chunks(BLOCK_ROWS * width).zip(weights.chunks(BLOCK_ROWS)) {
        runtime.poll(0, 0)?;
        let own = view(rows, width, &span);
        gram += own.transpose()
            * Mat::from_fn(own.nrows(), own.ncols(), |i, j| own[(i, j)] * (weights[i] / total));
    }
    let factor = Cholesky::on(runtime, || gram.clone())?.ok_or(Error::Overflow)?;
    let triangle = factor.inverse_root(runtime)?;
    runtime.unreported().map(columns.chunks_mut(BLOCK_ROWS * width), |rows| {
        let product = view(rows, width, &span) * &triangle;
        for (row, found) in rows.chunks_mut(width).zip(product.row_iter()) {
            row[span.clone()].iter_mut().zip(found.iter()).for_each(|(own, found)| *own = *found);
        }
    })?;
    Ok((triangle, factor.least_pivot))
}

/// With so many of each outcome in a group, Laplace's approximation is exact to about the reciprocal,
/// and rounding begins to show in the Hessian of a quadrature.
const HUGE_COUNT: f64 = 1e5;

impl Rows {
    /// Whether there is one effect a group, and every group has a huge count of both outcomes.
    pub fn has_huge_groups(&self) -> bool {
        let Response::Binomial(weights) = &self.response else { return false };
        let is_huge = |chunk: &Chunk, group: &Group| {
            let total = |own: &Vec<f64>| sum(&own[chunk.rows.clone()][group.rows.clone()]);
            weights.iter().all(|own| total(own) >= HUGE_COUNT)
        };
        let mut chunks = self.layout.chunks.iter();
        self.effects == 1 && chunks.all(|chunk| chunk.groups.iter().all(|own| is_huge(chunk, own)))
    }

    /// The rows of a `likelihood`, whose optimum without random effects is `plain`.
    pub fn new(
        likelihood: &Likelihood,
        plain: &[f64],
        link: Link,
        groupings: &[Grouping],
    ) -> Result<Self> {
        let (data, runtime, cuts) =
            (&likelihood.data, &likelihood.runtime, likelihood.family.cuts());
        let (layout, order) = Layout::new(groupings, data.rows())?;
        // The constant column stands for the first cut point.
        let mut kept = Vec::from_iter((cuts > 0).then_some(0));
        kept.extend(likelihood.columns().iter().filter(|&&column| cuts == 0 || column > 0));
        let (fixed, effects) = (
            kept.len() + cuts.saturating_sub(1),
            groupings.iter().map(|own| own.columns.len()).sum(),
        );
        let (width, first_cut) = (fixed + effects, data.design.width());
        let what = || format!("{} rows of {width} columns with random effects", order.len());
        check_room(
            order.len() as f64 * width as f64,
            what,
            "use fewer terms, or make a large factor a random effect",
        )?;

        let (mut columns, mut places) = (vec![0.0; order.len() * width], vec![0; order.len()]);
        order.iter().enumerate().for_each(|(place, &row)| places[row] = place);
        for (places, first) in places.chunks(BLOCK_ROWS).zip((0..).step_by(BLOCK_ROWS)) {
            let block = data.design.block(first..first + places.len());
            let x = block.expanded(&vec![1.0; places.len()], &mut Scratch::default());
            let given = groupings.iter().flat_map(|own| &own.columns).map(|own| &own[first..]);
            let slots = (0..kept.len()).chain(fixed..);
            for (slot, values) in
                slots.zip(kept.iter().map(|&column| x.col_as_slice(column)).chain(given))
            {
                places
                    .iter()
                    .zip(values)
                    .for_each(|(place, &value)| columns[place * width + slot] = value);
            }
        }
        let response = if cuts == 0 {
            Response::Binomial(data.outcome_weights(&order))
        } else {
            let level = |&row: &usize| {
                (0..cuts).take_while(|&own| data.outcome.share(row, own, cuts + 1) == 0.0).count()
            };
            let levels = Vec::from_iter(order.iter().map(|row| level(row) as u32));
            for (row, &level) in columns.chunks_mut(width).zip(&levels) {
                row[kept.len()..][..level.saturating_sub(1) as usize].fill(-1.0);
            }
            Response::Levels(levels, cuts + 1)
        };
        let weights = Vec::from_iter(order.iter().map(|&row| data.weight(row)));

        let (triangle, _) = whiten(&mut columns, 0..kept.len(), &weights, runtime)?;
        let mut outward = Mat::zeros(first_cut + cuts, fixed);
        let mut start = Mat::from_fn(kept.len(), 1, |index, _| plain[kept[index]]);
        for (index, &column) in kept.iter().enumerate().skip(cuts.min(1)) {
            outward.row_mut(column).subcols_mut(0, kept.len()).copy_from(triangle.row(index));
        }
        for cut in 0..cuts {
            start[(0, 0)] = -plain[first_cut];
            (0..kept.len()).for_each(|own| outward[(first_cut + cut, own)] = -triangle[(0, own)]);
            (0..cut).for_each(|gap| outward[(first_cut + cut, kept.len() + gap)] = 1.0);
        }
        solve_upper_triangular_in_place(triangle.as_ref(), start.as_mut(), Par::Seq);
        let gaps = plain[first_cut..].array_windows().map(|[low, high]| high - low);
        let start = start.col_as_slice(0).iter().copied().chain(gaps).collect();

        let (mut unwhitening, mut entries, mut first) =
            (Mat::zeros(effects, effects), Vec::new(), 0);
        for (grouping, own) in groupings.iter().enumerate() {
            for &size in &own.blocks {
                let (triangle, pivot) =
                    whiten(&mut columns, fixed + first..fixed + first + size, &weights, runtime)?;
                if pivot < LEAST_PIVOT {
                    return Err(Error::AliasedEffects { grouping });
                }
                unwhitening.submatrix_mut(first, first, size, size).copy_from(triangle);
                entries.extend(
                    (first..first + size)
                        .flat_map(|row| (first..=row).map(move |column| (row, column))),
                );
                first += size;
            }
        }
        let offset = data.offset.map(|offset| order.iter().map(|&row| offset[row]).collect());
        Ok(Self {
            link,
            layout,
            columns,
            fixed,
            effects,
            weights,
            offset,
            response,
            entries,
            outward,
            unwhitening,
            start,
        })
    }

    /// The number of parameters.
    pub fn dimension(&self) -> usize {
        self.fixed + self.entries.len()
    }

    /// The columns x and then z of some `rows`.
    pub fn matrix(&self, rows: Range<usize>) -> MatRef<'_, f64> {
        let width = self.fixed + self.effects;
        MatRef::from_row_major_slice(
            &self.columns[rows.start * width..rows.end * width],
            rows.len(),
            width,
        )
    }

    #[inline]
    pub fn x(&self, row: usize) -> &[f64] {
        &self.columns[row * (self.fixed + self.effects)..][..self.fixed]
    }

    #[inline]
    pub fn z(&self, row: usize) -> &[f64] {
        &self.columns[row * (self.fixed + self.effects) + self.fixed..][..self.effects]
    }

    /// The parameters that are gaps between cut points.
    pub fn gaps(&self) -> Range<usize> {
        match self.response {
            Response::Binomial(_) => self.fixed..self.fixed,
            Response::Levels(_, count) => self.fixed + 2 - count..self.fixed,
        }
    }

    /// The parameter that is the width of a row's level, if that lies between two cut points.
    #[inline]
    pub fn gap_of(&self, row: usize) -> Option<usize> {
        let Response::Levels(levels, count) = &self.response else { return None };
        let level = levels[row] as usize;
        (1..count - 1).contains(&level).then(|| self.fixed + 1 + level - count)
    }

    /// The linear predictors of some `rows` without their random effects.
    pub fn fixed_part(&self, rows: Range<usize>, params: &[f64]) -> Vec<f64> {
        let coefficients = faer::ColRef::from_slice(&params[..self.fixed]);
        let mut eta = Vec::from_iter(
            (self.matrix(rows.clone()).subcols(0, self.fixed) * coefficients).iter().copied(),
        );
        self.offset
            .iter()
            .for_each(|offset| oddsfit_kernels::add_scaled(&mut eta, 1.0, &offset[rows.clone()]));
        eta
    }

    /// Lᵀz for each of the `rows`: what each u adds to its linear predictor.
    pub fn loadings(&self, rows: Range<usize>, params: &[f64]) -> Vec<f64> {
        let (mut loadings, width) =
            (vec![0.0; rows.len() * self.effects], self.fixed + self.effects);
        for (&(effect, unit), value) in self.entries.iter().zip(&params[self.fixed..]) {
            let z = self.columns[rows.start * width + self.fixed + effect..].iter().step_by(width);
            loadings[unit..]
                .iter_mut()
                .step_by(self.effects)
                .zip(z)
                .for_each(|(own, z)| *own += value * z);
        }
        loadings
    }

    /// Adds Xᵀ `slopes` of some `rows` to the first parameters of a `gradient`.
    pub fn add_transposed(&self, rows: Range<usize>, slopes: &[f64], gradient: &mut [f64]) {
        let found =
            self.matrix(rows).subcols(0, self.fixed).transpose() * faer::ColRef::from_slice(slopes);
        gradient.iter_mut().zip(found.iter()).for_each(|(own, more)| *own += more);
    }

    /// The matrix that takes u to the effects on the given columns.
    pub fn root(&self, params: &[f64]) -> Mat<f64> {
        let mut lower = Mat::zeros(self.effects, self.effects);
        self.entries.iter().zip(&params[self.fixed..]).for_each(|(&at, &value)| lower[at] = value);
        &self.unwhitening * lower
    }

    /// The root mean variance that the random effects add to a linear predictor.
    pub fn spread(&self, params: &[f64]) -> f64 {
        dot(&params[self.fixed..], &params[self.fixed..]).sqrt()
    }
}
