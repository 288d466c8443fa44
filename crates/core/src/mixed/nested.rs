//! The integral over nested intercepts, by trapezoid rules on one lattice.
//!
//! A group's likelihood depends only on the sum t of its own effect and those above it. So it is
//! tabulated once in t, and integrating its effect out is a convolution, whose result joins its
//! parent's table. The work is linear in the depth. A pass back down gives the posteriors, and so
//! the gradient.

use std::f64::consts::TAU;
use std::ops::Range;

use oddsfit_kernels::{Runtime, check_room, exp_in_place};

use super::elimination::short_dot;
use super::layout::Chunk;
use super::modes::Modes;
use super::row_losses::RowLosses;
use super::rows::Rows;
use super::rules::Fineness;
use crate::error::{Error, Result};
use crate::solver::modified_newton::Evaluation;

/// A smaller deviation is taken as this, so that its steps are not zero.
const LEAST_DEVIATION: f64 = 1e-9;
/// A deviation below this share of the longest step would make the lattice too fine. Its points
/// instead give the lattice a copy each, shifted by their effect.
const OFF_LATTICE: f64 = 0.125;
/// Windows start this much wider than a normal posterior needs. While an edge holds any mass they
/// grow by the next factor, at most so many times.
const FIRST_WIDTH: f64 = 1.1;
const WIDENING: f64 = 1.4;
const MOST_WIDENINGS: usize = 20;
/// The rows times points that are evaluated at once, few enough to stay in the cache.
const BLOCK_VALUES: usize = 4096;

/// A group, and the normal approximation to its posterior.
#[derive(Default)]
struct Group {
    /// Its grouping. The innermost is 0.
    level: usize,
    rows: Range<usize>,
    parent: usize,
    /// The curvature of its descendants' loss in t.
    precision: f64,
    /// The mode of its standardized effect u, and the variances of u and of t.
    mode: f64,
    variances: [f64; 2],
}

/// A group's function of t.
#[derive(Default)]
struct Table {
    /// The lattice points that it covers, and the shift of each copy of them.
    window: Range<i64>,
    shifts: Vec<f64>,
    /// The loss of its descendants, and later their likelihood over its greatest.
    values: Vec<f64>,
    /// The derivative of that loss in t.
    slopes: Vec<f64>,
    /// Its own rule: each point's index, u and weight.
    rule: Vec<(i64, f64, f64)>,
    /// Its integral at each of its parent's points.
    integrals: Vec<f64>,
    posterior: Vec<f64>,
    /// The centre of its window, and what the shifts and a posterior's long tails add to its width.
    centre: f64,
    slack: f64,
    skew: f64,
}

/// How a grouping's points lie: their step in u, and in lattice points unless they are off it.
#[derive(Clone, Copy)]
struct Spacing {
    deviation: f64,
    step: f64,
    stride: Option<i64>,
}

/// An outermost group and all within it. The first of `groups` is a root above it, and parents come
/// before their children.
struct Tree<'a> {
    data: &'a Rows,
    first_row: usize,
    fixed: &'a [f64],
    params: &'a [f64],
    groups: Vec<Group>,
    spacings: Vec<Spacing>,
    /// The lattice's step in t.
    step: f64,
}

impl Table {
    fn length(&self) -> usize {
        (self.window.end - self.window.start) as usize
    }

    /// For each point of its rule and each copy of the `parent`'s lattice: the point's place in the
    /// rule, and the places in the parent's table and in this one that it links.
    fn links(&self, parent: &Self, stride: Option<i64>) -> Vec<(usize, Range<usize>, usize)> {
        let mut links = Vec::with_capacity(parent.shifts.len() * self.rule.len());
        for copy in 0..parent.shifts.len() {
            for (point, &(index, ..)) in self.rule.iter().enumerate() {
                let (own, shift) = stride
                    .map_or((copy * self.rule.len() + point, 0), |stride| (copy, index * stride));
                let (start, end) = (
                    parent.window.start.max(self.window.start - shift),
                    parent.window.end.min(self.window.end - shift),
                );
                if start < end {
                    let first = copy * parent.length() + (start - parent.window.start) as usize;
                    links.push((
                        point,
                        first..first + (end - start) as usize,
                        own * self.length() + (start + shift - self.window.start) as usize,
                    ));
                }
            }
        }
        links
    }
}

impl<'a> Tree<'a> {
    /// The tree of a run of a chunk's innermost `groups`.
    fn new(
        data: &'a Rows,
        chunk: &Chunk,
        modes: &'a Modes,
        params: &'a [f64],
        leaves: &[super::layout::Group],
        fineness: Fineness,
    ) -> Self {
        let (levels, signed) = (data.effects, &params[data.fixed..]);
        let deviations = Vec::from_iter(signed.iter().map(|own| own.abs().max(LEAST_DEVIATION)));
        let (mut groups, mut open) = (vec![Group::default()], vec![(u32::MAX, 0); levels + 1]);
        for leaf in leaves {
            for level in (0..levels).rev() {
                let place = chunk.places[leaf.rows.start * levels + level];
                if open[level].0 != place {
                    open[level] = (place, groups.len());
                    let mode = modes.effects[place as usize] * signed[level].signum();
                    groups.push(Group {
                        level,
                        rows: leaf.rows.clone(),
                        parent: open[level + 1].1,
                        mode,
                        ..Group::default()
                    });
                }
            }
            groups[open[0].1].precision = modes.losses.second[leaf.rows.clone()].iter().sum();
        }
        let mut steps = Vec::from_iter(deviations.iter().map(|own| fineness.eta_step / own));
        // The variance of u, given the effects above it.
        let variance = |own: &Group| (1.0 + deviations[own.level].powi(2) * own.precision).recip();
        for index in (1..groups.len()).rev() {
            let (own, level, parent) =
                (variance(&groups[index]), groups[index].level, groups[index].parent);
            steps[level] = steps[level].min(fineness.step * own.sqrt());
            groups[parent].precision += groups[index].precision * own;
        }
        for index in 1..groups.len() {
            let (own, above) =
                (variance(&groups[index]), groups[groups[index].parent].variances[1]);
            let (deviation, precision) = (deviations[groups[index].level], groups[index].precision);
            groups[index].variances = [
                own + above * (deviation * precision * own).powi(2),
                own * (deviation * deviation + above * own),
            ];
        }
        let in_t = |level: usize| steps[level] * deviations[level];
        let longest = (0..levels).map(in_t).fold(0.0, f64::max);
        let is_on = |level: &usize| deviations[*level] >= OFF_LATTICE * longest;
        let step = (0..levels).filter(is_on).map(in_t).fold(longest, f64::min);
        let spacing = |level: usize| {
            let (deviation, stride) =
                (deviations[level], is_on(&level).then(|| (in_t(level) / step) as i64));
            Spacing {
                deviation,
                step: stride.map_or(steps[level], |stride| stride as f64 * step / deviation),
                stride,
            }
        };
        let spacings = (0..levels).map(spacing).collect();
        Self {
            data,
            first_row: chunk.rows.start,
            fixed: &modes.fixed,
            params,
            groups,
            spacings,
            step,
        }
    }

    /// Empty tables whose windows reach so many posterior deviations.
    fn tables(&self, reach: f64) -> Result<Vec<Table>> {
        let mut tables = vec![Table { window: 0..1, shifts: vec![0.0], ..Table::default() }];
        let around = |centre: f64, width: f64, step: f64| {
            ((centre - width) / step).floor() as i64..((centre + width) / step).ceil() as i64 + 1
        };
        for group in &self.groups[1..] {
            let (parent, Spacing { deviation, step, stride }) =
                (&tables[group.parent], self.spacings[group.level]);
            // The nearer a posterior is to the prior, the more its tail can outrun its curvature.
            let [of_u, of_t] = group.variances.map(f64::sqrt);
            let width = reach * (of_u * (1.0 + of_u)).min(1.0);
            let indices = around(group.mode, width, step);
            let point = |index: i64| {
                (
                    index,
                    index as f64 * step,
                    step / TAU.sqrt() * (-0.5 * (index as f64 * step).powi(2)).exp(),
                )
            };
            let mut own = Table {
                rule: indices.clone().map(point).collect(),
                centre: parent.centre,
                slack: parent.slack,
                skew: parent.skew.max(of_u),
                ..Table::default()
            };
            if let Some(stride) = stride {
                own.centre += deviation * group.mode;
                let likely =
                    around(own.centre, reach * of_t * (1.0 + own.skew) + own.slack, self.step);
                own.window = likely.start.max(parent.window.start + indices.start * stride)
                    ..likely.end.min(parent.window.end + (indices.end - 1) * stride);
                own.shifts.clone_from(&parent.shifts);
            } else {
                (own.window, own.slack) = (parent.window.clone(), own.slack + deviation * width);
                own.shifts = parent
                    .shifts
                    .iter()
                    .flat_map(|shift| own.rule.iter().map(move |point| shift + deviation * point.1))
                    .collect();
            }
            tables.push(own);
        }
        let points: usize = tables.iter().map(|own| own.length() * own.shifts.len()).sum();
        check_room(
            4.0 * points as f64,
            || "the tables of a nested integral".into(),
            "use `--quadrature 1`",
        )?;
        for own in &mut tables {
            let zeros = vec![0.0; own.length() * own.shifts.len()];
            (own.values, own.slopes, own.posterior) = (zeros.clone(), zeros.clone(), zeros);
        }
        Ok(tables)
    }

    /// Evaluates an innermost `group` at the points of its `table`, and shows `visit` each row with
    /// its span of the values.
    fn for_each_row(
        &self,
        group: &Group,
        (window, shifts): (Range<i64>, &[f64]),
        losses: &mut RowLosses,
        mut visit: impl FnMut(usize, &RowLosses, Range<usize>),
    ) {
        let points =
            Vec::from_iter(shifts.iter().flat_map(|shift| {
                window.clone().map(move |index| shift + index as f64 * self.step)
            }));
        let step = BLOCK_VALUES.div_ceil(points.len());
        for first in group.rows.clone().step_by(step) {
            let rows = first..group.rows.end.min(first + step);
            losses.eta.clear();
            rows.clone().for_each(|row| {
                losses.eta.extend(points.iter().map(|point| self.fixed[row] + point))
            });
            losses.fill(
                self.data,
                self.first_row + rows.start..self.first_row + rows.end,
                self.params,
            );
            rows.enumerate().for_each(|(index, row)| {
                visit(row, losses, index * points.len()..(index + 1) * points.len())
            });
        }
    }

    /// The pass up the tree, which returns the loss.
    fn integrate(
        &self,
        tables: &mut [Table],
        losses: &mut RowLosses,
        runtime: &Runtime,
    ) -> Result<f64> {
        let add = |sums: &mut [f64], factor: f64, more: &[f64]| {
            sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += factor * more)
        };
        for (index, group) in self.groups.iter().enumerate().skip(1).rev() {
            if index % 64 == 0 {
                runtime.poll(0, 0)?;
            }
            let [parent, own] =
                tables.get_disjoint_mut([group.parent, index]).expect("a group is not its parent");
            if group.level == 0 {
                self.for_each_row(
                    group,
                    (own.window.clone(), &own.shifts),
                    losses,
                    |_, losses, span| {
                        add(&mut own.values, 1.0, &losses.loss[span.clone()]);
                        add(&mut own.slopes, 1.0, &losses.first[span]);
                    },
                );
            }
            let least = own.values.iter().copied().fold(f64::INFINITY, f64::min);
            own.values.iter_mut().for_each(|value| *value = least - *value);
            exp_in_place(&mut own.values);
            own.slopes.iter_mut().zip(&own.values).for_each(|(slope, value)| *slope *= value);
            // The floor keeps a point that no window reaches from having an infinite loss.
            let (mut integrals, mut slopes) =
                (vec![1e-250; parent.values.len()], vec![0.0; parent.values.len()]);
            for (point, above, first) in own.links(parent, self.spacings[group.level].stride) {
                add(&mut integrals[above.clone()], own.rule[point].2, &own.values[first..]);
                add(&mut slopes[above], own.rule[point].2, &own.slopes[first..]);
            }
            for (at, integral) in integrals.iter().enumerate() {
                parent.values[at] += least - integral.ln();
                parent.slopes[at] += slopes[at] / integral;
            }
            own.integrals = integrals;
        }
        Ok(tables[0].values[0])
    }

    /// The pass down the tree. It adds to the derivatives in each deviation, and returns the
    /// greatest posterior mass on the edge of any window or rule.
    fn find_posteriors(&self, tables: &mut [Table], by_level: &mut [f64]) -> f64 {
        let mut on_edge = 0.0;
        tables[0].posterior[0] = 1.0;
        for (index, group) in self.groups.iter().enumerate().skip(1) {
            let [parent, own] =
                tables.get_disjoint_mut([group.parent, index]).expect("a group is not its parent");
            let ratios =
                Vec::from_iter(parent.posterior.iter().zip(&own.integrals).map(|(a, b)| a / b));
            let stride = self.spacings[group.level].stride;
            for (point, above, first) in own.links(parent, stride) {
                let ((_, u, weight), ratios) = (own.rule[point], &ratios[above]);
                by_level[group.level] +=
                    weight * u * oddsfit_kernels::dot(ratios, &own.slopes[first..][..ratios.len()]);
                own.posterior[first..]
                    .iter_mut()
                    .zip(ratios)
                    .for_each(|(sum, ratio)| *sum += weight * ratio);
                if point == 0 || point + 1 == own.rule.len() {
                    on_edge = f64::max(on_edge, weight * short_dot(ratios, &own.values[first..]));
                }
            }
            own.posterior.iter_mut().zip(&own.values).for_each(|(share, value)| *share *= value);
            // A stride may leave only every few points of a window in use.
            let edge = self
                .spacings
                .iter()
                .skip(group.level)
                .filter_map(|own| own.stride)
                .min()
                .filter(|_| stride.is_some());
            for copy in own.posterior.chunks_exact(own.length()) {
                let ends = |count: i64| {
                    copy.iter().take(count as usize).chain(copy.iter().rev().take(count as usize))
                };
                on_edge = edge.into_iter().flat_map(ends).copied().fold(on_edge, f64::max);
            }
        }
        on_edge
    }
}

/// The chunk's loss and its gradient.
pub(super) fn integrate(
    data: &Rows,
    chunk: &Chunk,
    modes: &Modes,
    params: &[f64],
    fineness: Fineness,
    runtime: &Runtime,
) -> Result<Evaluation> {
    let (mut loss, mut gradient, mut losses) =
        (0.0, vec![0.0; data.dimension()], RowLosses::default());
    let (mut slopes, outermost) =
        (vec![0.0; chunk.rows.len()], &data.layout.codes[data.effects - 1][chunk.rows.clone()]);
    for leaves in chunk.groups.chunk_by(|a, b| outermost[a.rows.start] == outermost[b.rows.start]) {
        let tree = Tree::new(data, chunk, modes, params, leaves, fineness);
        let mut widths = std::iter::successors(Some(FIRST_WIDTH), |width| Some(width * WIDENING))
            .take(MOST_WIDENINGS);
        let (tables, by_level) = loop {
            let width = widths.next().ok_or(Error::NotConverged { what: "a nested integral" })?;
            let (mut tables, mut by_level) =
                (tree.tables(width * (2.0 * fineness.depth).sqrt())?, vec![0.0; data.effects]);
            let own = tree.integrate(&mut tables, &mut losses, runtime)?;
            if tree.find_posteriors(&mut tables, &mut by_level) < (-fineness.depth).exp() {
                loss += own;
                break (tables, by_level);
            }
        };
        for (level, own) in by_level.into_iter().enumerate() {
            gradient[data.fixed + level] += own * params[data.fixed + level].signum();
        }
        for (group, table) in tree.groups.iter().zip(&tables).skip(1).filter(|own| own.0.level == 0)
        {
            tree.for_each_row(
                group,
                (table.window.clone(), &table.shifts),
                &mut losses,
                |row, losses, span| {
                    slopes[row] =
                        oddsfit_kernels::dot(&losses.first[span.clone()], &table.posterior);
                    if let Some(gap) = data.gap_of(chunk.rows.start + row) {
                        gradient[gap] +=
                            oddsfit_kernels::dot(&losses.by_gap[0][span], &table.posterior);
                    }
                },
            );
        }
    }
    data.add_transposed(chunk.rows.clone(), &slopes, &mut gradient);
    Ok(Evaluation { loss, gradient, hessian: None })
}
