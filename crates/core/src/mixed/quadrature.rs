//! The integral over the effects of each group of one grouping, by quadrature about its mode.
//!
//! At fixed points u, a row's linear predictor is linear in all parameters. So the gradient is the
//! posterior mean of the score, and by Louis's (1982) identity the Hessian is the posterior mean of
//! the rows' Hessian less the score's posterior covariance.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par};
use oddsfit_kernels::{Runtime, exp_in_place};

use super::layout::Chunk;
use super::modes::Modes;
use super::nodes::{Axes, Nodes};
use super::row_losses::RowLosses;
use super::rows::Rows;
use super::rules::Fineness;
use crate::error::Result;
use crate::solver::modified_newton::Evaluation;

/// The rows times points that are evaluated at once, few enough to stay in the cache.
const BLOCK_VALUES: usize = 4096;
/// A lattice is widened by this factor, at most so many times, while the integrand on its rim has
/// fallen by less than this share of the depth. A skewed posterior reaches past its axes' ends.
const WIDENING: f64 = 1.2;
const MOST_WIDENINGS: usize = 5;
const RIM_DEPTH: f64 = 0.65;

/// One group's integrand at its nodes.
struct Integrand<'a> {
    data: &'a Rows,
    chunk: &'a Chunk,
    modes: &'a Modes<'a>,
    params: &'a [f64],
    nodes: Nodes,
    losses: RowLosses,
    /// Each node's share of the integral.
    posterior: Vec<f64>,
}

fn by_rows(values: &[f64], width: usize) -> MatRef<'_, f64> {
    MatRef::from_row_major_slice(values, values.len() / width, width)
}

fn add_product(target: &mut [f64], left: MatRef<f64>, right: MatRef<f64>) {
    // Transposed, the target and the left factor are stored by columns, which small products want.
    let target = MatMut::from_column_major_slice_mut(target, right.ncols(), left.nrows());
    matmul(target, Accum::Add, right.transpose(), left.transpose(), 1.0, Par::Seq);
}

impl<'a> Integrand<'a> {
    fn new(data: &'a Rows, chunk: &'a Chunk, modes: &'a Modes, params: &'a [f64]) -> Self {
        Self {
            data,
            chunk,
            modes,
            params,
            nodes: Nodes::default(),
            losses: RowLosses::default(),
            posterior: Vec::new(),
        }
    }

    fn blocks(&self, rows: &Range<usize>) -> impl ExactSizeIterator<Item = Range<usize>> + use<> {
        let (step, end) = (BLOCK_VALUES.div_ceil(self.nodes.losses.len()), rows.end);
        rows.clone().step_by(step).map(move |first| first..end.min(first + step))
    }

    /// The same `rows` of the chunk, as rows of the data.
    fn in_data(&self, rows: &Range<usize>) -> Range<usize> {
        self.chunk.rows.start + rows.start..self.chunk.rows.start + rows.end
    }

    fn evaluate(&mut self, rows: &Range<usize>) {
        let (size, points) = (self.data.effects, self.nodes.losses.len());
        self.losses.eta.resize(rows.len() * points, 0.0);
        for (row, eta) in rows.clone().zip(self.losses.eta.chunks_exact_mut(points)) {
            eta.fill(self.modes.fixed[row]);
            for (loading, values) in
                self.modes.loadings[row * size..][..size].iter().zip(&self.nodes.effects)
            {
                eta.iter_mut().zip(values).for_each(|(eta, value)| *eta += loading * value);
            }
        }
        self.losses.fill(self.data, self.in_data(rows), self.params);
    }

    /// −ln of the integral for a group of these `rows`, and how far the integrand's logarithm has
    /// fallen on the rim.
    fn integrate(&mut self, rows: &Range<usize>, runtime: &Runtime) -> Result<(f64, f64)> {
        self.posterior.clone_from(&self.nodes.losses);
        for (index, block) in self.blocks(rows).enumerate() {
            if index > 0 {
                runtime.poll(0, 0)?;
            }
            self.evaluate(&block);
            for losses in self.losses.loss.chunks_exact(self.posterior.len()) {
                self.posterior.iter_mut().zip(losses).for_each(|(sum, loss)| *sum += loss);
            }
        }
        let least = self.posterior.iter().copied().fold(f64::INFINITY, f64::min);
        let on_rim =
            self.nodes.rim.iter().map(|&node| self.posterior[node]).fold(f64::INFINITY, f64::min);
        self.posterior.iter_mut().for_each(|own| *own = least - *own);
        exp_in_place(&mut self.posterior);
        let total: f64 = self.posterior.iter().sum();
        self.posterior.iter_mut().for_each(|own| *own /= total);
        Ok((least - total.ln(), on_rim - least))
    }
}

/// The sums that a chunk's gradient and Hessian are made of.
struct Moments {
    /// The columns of a group's `basis`: its posterior times 1, each u, and each product of two.
    width: usize,
    basis: Vec<f64>,
    /// For each row, its second derivative in η times the basis, summed over the nodes.
    second: Vec<f64>,
    /// The same of its derivatives in η and its level's width, and twice in that width.
    by_gap: [Vec<f64>; 2],
    /// A group's score at each node: first in the columns x and z, then in the parameters.
    by_column: Vec<f64>,
    scores: Vec<f64>,
    gradient: Vec<f64>,
    /// For each node of the latest groups, its score less the mean, times the root of its share.
    centred: Vec<f64>,
    /// The sum of the scores' covariances.
    covariance: Vec<f64>,
}

/// The column of the basis that has the product of two effects.
fn product_column(size: usize, first: usize, second: usize) -> usize {
    1 + size + first.max(second) * (first.max(second) + 1) / 2 + first.min(second)
}

impl Moments {
    fn new(data: &Rows, rows: usize) -> Self {
        let (width, dimension) = (product_column(data.effects, data.effects, 0), data.dimension());
        Self {
            width,
            basis: Vec::new(),
            second: vec![0.0; rows * width],
            by_gap: [(); 2]
                .map(|()| vec![0.0; if data.gaps().is_empty() { 0 } else { rows * width }]),
            by_column: Vec::new(),
            scores: Vec::new(),
            centred: Vec::new(),
            gradient: vec![0.0; dimension],
            covariance: vec![0.0; dimension * dimension],
        }
    }

    /// Adds a group of these `rows`, which `own` has just integrated.
    fn add(&mut self, own: &mut Integrand, rows: &Range<usize>) {
        let (data, points) = (own.data, own.posterior.len());
        let effects = &own.nodes.effects[..data.effects];
        self.basis.resize(self.width * points, 0.0);
        for (node, (basis, &share)) in
            self.basis.chunks_exact_mut(self.width).zip(&own.posterior).enumerate()
        {
            basis[0] = share;
            for (first, values) in effects.iter().enumerate() {
                basis[1 + first] = share * values[node];
                for second in 0..=first {
                    basis[product_column(effects.len(), first, second)] =
                        basis[1 + first] * effects[second][node];
                }
            }
        }
        self.by_column.clear();
        self.by_column.resize((data.fixed + data.effects) * points, 0.0);
        let (blocks, basis) = (own.blocks(rows), by_rows(&self.basis, self.width));
        let is_evaluated = blocks.len() == 1;
        for block in blocks {
            if !is_evaluated {
                own.evaluate(&block);
            }
            let (span, losses) = (block.start * self.width..block.end * self.width, &own.losses);
            add_product(
                &mut self.by_column,
                data.matrix(own.in_data(&block)).transpose(),
                by_rows(&losses.first, points),
            );
            add_product(&mut self.second[span.clone()], by_rows(&losses.second, points), basis);
            if !data.gaps().is_empty() {
                let [of_loss, of_first, _, twice] = &losses.by_gap;
                add_product(&mut self.by_gap[0][span.clone()], by_rows(of_first, points), basis);
                add_product(&mut self.by_gap[1][span], by_rows(twice, points), basis);
                for (row, slopes) in own.in_data(&block).zip(of_loss.chunks_exact(points)) {
                    if let Some(gap) = data.gap_of(row) {
                        self.by_column[gap * points..]
                            .iter_mut()
                            .zip(slopes)
                            .for_each(|(sum, slope)| *sum += slope);
                    }
                }
            }
        }
        let (by_x, by_z) = self.by_column.split_at(data.fixed * points);
        self.scores.clear();
        self.scores.extend_from_slice(by_x);
        for &(effect, unit) in &data.entries {
            self.scores.extend(
                by_z[effect * points..]
                    .iter()
                    .zip(&own.nodes.effects[unit])
                    .map(|(slope, u)| slope * u),
            );
        }
        let (roots, dimension, before) =
            (&mut self.basis[..points], self.gradient.len(), self.centred.len());
        roots.iter_mut().zip(&own.posterior).for_each(|(root, share)| *root = share.sqrt());
        self.centred.resize(before + points * dimension, 0.0);
        for (index, scores) in self.scores.chunks_exact(points).enumerate() {
            let mean = oddsfit_kernels::dot(scores, &own.posterior);
            let nodes =
                self.centred[before..].chunks_exact_mut(dimension).zip(scores.iter().zip(&*roots));
            nodes.for_each(|(centred, (score, root))| centred[index] = (score - mean) * root);
            self.gradient[index] += mean;
        }
        if self.centred.len() > BLOCK_VALUES {
            self.add_covariances();
        }
    }

    fn add_covariances(&mut self) {
        let centred = by_rows(&self.centred, self.gradient.len());
        add_product(&mut self.covariance, centred.transpose(), centred);
        self.centred.clear();
    }

    fn hessian(&self, data: &Rows, rows: Range<usize>) -> Mat<f64> {
        let (fixed, dimension) = (data.fixed, data.dimension());
        let mut hessian = -by_rows(&self.covariance, dimension);
        // The posterior means of a derivative times each parameter's column, given its `moments`.
        let weighted = |row: usize, moments: &[f64], found: &mut Vec<f64>| {
            found.extend(data.x(row).iter().map(|x| x * moments[0]));
            found.extend(
                data.entries.iter().map(|&(effect, unit)| data.z(row)[effect] * moments[1 + unit]),
            );
        };
        let (mut columns, mut of_gap) = (Vec::with_capacity(rows.len() * dimension), Vec::new());
        for (i, (row, moments)) in
            rows.clone().zip(self.second.chunks_exact(self.width)).enumerate()
        {
            weighted(row, moments, &mut columns);
            let z = data.z(row);
            for (first, &(a, b)) in (fixed..).zip(&data.entries) {
                for (second, &(c, d)) in (fixed..).zip(&data.entries) {
                    hessian[(first, second)] +=
                        z[a] * z[c] * moments[product_column(data.effects, b, d)];
                }
            }
            if let Some(gap) = data.gap_of(row) {
                of_gap.clear();
                weighted(row, &self.by_gap[0][i * self.width..], &mut of_gap);
                for (other, value) in of_gap.iter().enumerate() {
                    hessian[(gap, other)] += value;
                    hessian[(other, gap)] += value;
                }
                hessian[(gap, gap)] += self.by_gap[1][i * self.width];
            }
        }
        let with_x = by_rows(&columns, dimension).transpose() * data.matrix(rows).subcols(0, fixed);
        for (row, column) in
            (0..dimension).flat_map(|row| (0..fixed).map(move |column| (row, column)))
        {
            hessian[(row, column)] += with_x[(row, column)];
            if row >= fixed {
                hessian[(column, row)] += with_x[(row, column)];
            }
        }
        hessian
    }
}

/// The chunk's loss by the trapezoid rule, with its gradient and Hessian.
pub(super) fn by_trapezoids(
    data: &Rows,
    chunk: &Chunk,
    modes: &Modes,
    params: &[f64],
    fineness: Fineness,
    runtime: &Runtime,
) -> Result<Evaluation> {
    let (mut integrand, mut moments) =
        (Integrand::new(data, chunk, modes, params), Moments::new(data, chunk.rows.len()));
    let mut loss = 0.0;
    for (mut axes, group) in
        Axes::with_lattices(data, chunk, modes, params, fineness).into_iter().zip(&chunk.groups)
    {
        for widenings in 0.. {
            integrand.nodes.set_lattice(&axes, fineness.most_points);
            let (own, on_rim) = integrand.integrate(&group.rows, runtime)?;
            if on_rim > RIM_DEPTH * axes.depth || widenings == MOST_WIDENINGS {
                loss += own;
                break;
            }
            axes.reaches.as_flattened_mut().iter_mut().for_each(|reach| *reach *= WIDENING);
        }
        moments.add(&mut integrand, &group.rows);
    }
    moments.add_covariances();
    let hessian = Some(moments.hessian(data, chunk.rows.clone()));
    Ok(Evaluation { loss, gradient: moments.gradient, hessian })
}

/// The chunk's loss by the product of a Gauss–Hermite `rule`.
pub(super) fn by_hermite(
    data: &Rows,
    chunk: &Chunk,
    modes: &Modes,
    params: &[f64],
    rule: &[(f64, f64)],
    runtime: &Runtime,
) -> Result<Evaluation> {
    let (mut integrand, mut loss) = (Integrand::new(data, chunk, modes, params), 0.0);
    for (index, group) in chunk.groups.iter().enumerate() {
        integrand.nodes.set_product(&Axes::new(modes, index, data.effects), rule);
        loss += integrand.integrate(&group.rows, runtime)?.0;
    }
    Ok(Evaluation { loss, gradient: Vec::new(), hessian: None })
}
