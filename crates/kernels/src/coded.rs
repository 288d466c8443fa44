//! The loops over a block's coded columns.
//!
//! A factor of few levels adds to the same total row after row, and each addition waits for the last.
//! So these loops take several factors at once, whose additions overlap.

use std::ops::Range;

use faer::Mat;

use crate::block::Block;
use crate::simd::prefetch;

/// The most dense columns that are added to a level's column of a Gram matrix at once.
const RUN: usize = 12;

/// Factors are crossed while a block has this many rows for each combination of their levels. A rough
/// figure that bears only on speed.
const ROWS_PER_CELL: usize = 4;

/// A coded group within a block.
#[derive(Clone, Copy)]
struct Group<'a> {
    first: usize,
    width: usize,
    codes: &'a [u32],
    values: Option<&'a [f64]>,
}

impl Group<'_> {
    #[inline(always)]
    fn column(&self, row: usize) -> usize {
        self.first + self.codes[row] as usize
    }

    #[inline(always)]
    fn value(&self, row: usize) -> f64 {
        self.values.map_or(1.0, |values| values[row])
    }
}

/// Calls `visit` with each row and its columns in some `groups` without values.
#[inline(always)]
fn each_row<const N: usize>(groups: &[Group], visit: &mut impl FnMut(usize, [usize; N])) {
    let count = groups[0].codes.len();
    let codes: [&[u32]; N] = std::array::from_fn(|index| &groups[index].codes[..count]);
    let firsts: [usize; N] = std::array::from_fn(|index| groups[index].first);
    for row in 0..count {
        visit(row, std::array::from_fn(|index| firsts[index] + codes[index][row] as usize));
    }
}

/// Runs `$body` on each row's columns in some groups without values, of which there are one to three.
macro_rules! for_each_row {
    ($groups:expr, |$row:ident, $columns:ident| $body:expr) => {
        match $groups.len() {
            1 => each_row::<1>($groups, &mut |$row, $columns| $body),
            2 => each_row::<2>($groups, &mut |$row, $columns| $body),
            _ => each_row::<3>($groups, &mut |$row, $columns| $body),
        }
    };
}

impl Block<'_> {
    fn groups(&self) -> impl Iterator<Item = Group<'_>> {
        self.design.coded_groups().map(|(first, group)| Group {
            first,
            width: group.width,
            codes: &group.codes[self.rows()],
            values: group.values.as_ref().map(|values| &values[self.rows()]),
        })
    }

    /// Visits the first `count` groups in order: alone if they have values, and else up to three at once.
    #[inline(always)]
    fn in_batches(&self, count: usize, mut visit: impl FnMut(&[Group])) {
        let mut groups = self.groups().take(count).peekable();
        while let Some(first) = groups.next() {
            let (mut batch, mut length) = ([first; 3], 1);
            while length < batch.len()
                && first.values.is_none()
                && let Some(next) = groups.next_if(|next| next.values.is_none())
            {
                (batch[length], length) = (next, length + 1);
            }
            visit(&batch[..length]);
        }
    }

    pub(crate) fn add_coded_product(&self, coefficients: &[f64], eta: &mut [f64]) {
        self.in_batches(usize::MAX, |groups| match groups {
            [own] if own.values.is_some() => (0..eta.len())
                .for_each(|row| eta[row] += coefficients[own.column(row)] * own.value(row)),
            _ => for_each_row!(groups, |row, columns| {
                eta[row] = columns.iter().fold(eta[row], |sum, &column| sum + coefficients[column])
            }),
        });
    }

    pub(crate) fn add_coded_transposed(&self, gradients: &[f64], totals: &mut [f64]) {
        let Range { start, end } = self.rows();
        for group in &self.design.coded {
            let next_block = group.codes[end..].iter().take(end - start);
            next_block.step_by(16).for_each(|code| prefetch(code));
        }
        self.in_batches(usize::MAX, |groups| match groups {
            [own] if own.values.is_some() => (0..gradients.len())
                .for_each(|row| totals[own.column(row)] += gradients[row] * own.value(row)),
            _ => for_each_row!(groups, |row, columns| {
                let gradient = gradients[row];
                columns.iter().for_each(|&column| totals[column] += gradient)
            }),
        });
    }

    /// Adds the coded columns' products with the dense ones and with one another. `leading` has each
    /// row's weighted dense values, after its weight, in `padded` places, which is a multiple of four.
    #[inline(always)]
    pub(crate) fn add_coded_gram(&self, leading: &[f64], padded: usize, gram: &mut Mat<f64>) {
        let (groups, mut next) = (Vec::from_iter(self.groups()), 0);
        while let Some(own) = groups.get(next) {
            let crossed = groups[next..].iter().scan(1, |cells, group| {
                *cells *= group.width;
                (group.values.is_none() && *cells * ROWS_PER_CELL <= self.count()).then_some(group)
            });
            let crossed = Vec::from_iter(crossed);
            if crossed.is_empty() {
                add_rows(leading, padded, gram, |row| (own.column(row), own.value(row)));
                self.add_pairs(own, next + 1, leading, padded, gram);
            } else {
                add_crossed(&crossed, leading, padded, gram);
                crossed.iter().for_each(|own| self.add_pairs(own, next, leading, padded, gram));
            }
            next += crossed.len().max(1);
        }
    }

    /// Adds the products of one group with the first `count`.
    fn add_pairs(
        &self,
        own: &Group,
        count: usize,
        leading: &[f64],
        padded: usize,
        gram: &mut Mat<f64>,
    ) {
        let weight = |row: usize| leading[row * padded] * own.value(row);
        self.in_batches(count, |groups| match groups {
            [other] if other.values.is_some() => (0..own.codes.len()).for_each(|row| {
                gram[(other.column(row), own.column(row))] += weight(row) * other.value(row)
            }),
            _ => for_each_row!(groups, |row, columns| {
                let (totals, weight) = (gram.col_as_slice_mut(own.column(row)), weight(row));
                columns.iter().for_each(|&column| totals[column] += weight)
            }),
        });
    }
}

/// Adds the products of some small `groups` with the dense columns and with one another. All follow
/// from the totals of each combination of their levels, for which a row is visited once.
#[inline(always)]
fn add_crossed(groups: &[&Group], leading: &[f64], padded: usize, gram: &mut Mat<f64>) {
    let (mut cells, mut count) = (vec![0; groups[0].codes.len()], 1);
    for group in groups {
        cells.iter_mut().zip(group.codes).for_each(|(cell, code)| *cell += code * count);
        count *= group.width as u32;
    }
    let mut totals = Mat::zeros(padded, count as usize);
    add_rows(leading, padded, &mut totals, |row| (cells[row] as usize, 1.0));
    let mut columns = Vec::from_iter(groups.iter().map(|group| group.first));
    for cell in 0..totals.ncols() {
        let sums = totals.col_as_slice(cell);
        for (index, &column) in columns.iter().enumerate() {
            let own = gram.col_as_slice_mut(column);
            own.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
            columns[..=index].iter().for_each(|&other| own[other] += sums[0]);
        }
        // On to the next combination, as on an odometer.
        for (column, group) in columns.iter_mut().zip(groups) {
            *column =
                if *column + 1 < group.first + group.width { *column + 1 } else { group.first };
            if *column > group.first {
                break;
            }
        }
    }
}

/// Adds each row of `leading` to the top of a column of `totals`. `place` gives that column, and a factor.
#[inline(always)]
fn add_rows(
    leading: &[f64],
    padded: usize,
    totals: &mut Mat<f64>,
    place: impl Fn(usize) -> (usize, f64),
) {
    for start in (0..padded).step_by(RUN) {
        match padded - start {
            4 => add_run::<4>(leading, padded, start, totals, &place),
            8 => add_run::<8>(leading, padded, start, totals, &place),
            _ => add_run::<RUN>(leading, padded, start, totals, &place),
        }
    }
}

/// The same for `N` of a row's values, from `start` on.
#[inline(always)]
fn add_run<const N: usize>(
    leading: &[f64],
    padded: usize,
    start: usize,
    totals: &mut Mat<f64>,
    place: impl Fn(usize) -> (usize, f64),
) {
    for (row, values) in leading.chunks_exact(padded).enumerate() {
        let ((column, factor), values) =
            (place(row), values[start..].first_chunk::<N>().expect("rows are padded"));
        let run: &mut [f64; N] =
            totals.col_as_slice_mut(column)[start..].first_chunk_mut().expect("the padding fits");
        *run = std::array::from_fn(|lane| run[lane] + factor * values[lane]);
    }
}
