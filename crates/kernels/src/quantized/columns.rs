//! A design rounded column by column, to find the few columns whose product with a vector is large.

use std::borrow::Cow;

use super::lines::{GROUP, RUN, group, group_products, round};
use crate::dense::{Layout, each_precision};
use crate::dense_loops::sum;
use crate::design::Design;
use crate::memory::large_zeros;
use crate::real::Real;
use crate::runtime::{Interrupted, Runtime};
use crate::simd::with_simd;
use crate::sparse::line::widen;

/// A smaller design stays in cache as it is, and a task takes this many values. Rough figures that
/// bear only on speed.
const LEAST_VALUES: usize = 1 << 21;
const TASK_VALUES: usize = 1 << 18;

/// A column with a smaller step may have lost values to underflow.
const LEAST_STEP: f64 = 1e-30;

/// The `f32` sums of this many rows are off by at most one step for each: eight lanes times 2²⁴
/// over the greatest whole number, and half that again for narrower vectors.
const ROWS_PER_STEP: f64 = 2000.0;

/// The dense columns of a design that has no others and is stored by column.
pub struct QuantizedColumns<'a> {
    design: &'a Design<'a>,
    runs: Vec<[i16; RUN]>,
    /// What each column's whole numbers are multiples of, or NaN if they cannot stand for it.
    steps: Vec<f64>,
}

fn columns_of<'a, T: Real>(layout: &'a Layout<T>) -> &'a [Cow<'a, [T]>] {
    match layout {
        Layout::Columns(columns) => columns,
        Layout::Rows { .. } => &[],
    }
}

impl<'a> QuantizedColumns<'a> {
    /// The copy of a `design`, if that is large and of this kind, and there is room.
    pub fn of(design: &'a Design<'a>, runtime: &Runtime) -> Result<Option<Self>, Interrupted> {
        let (width, length) = (design.centres.len(), design.rows.div_ceil(RUN));
        let suits = design.head() == design.width()
            && !design.dense.by_row()
            && design.rows * width >= LEAST_VALUES
            && crate::check_room((width * length * RUN / 4) as f64, String::new, "").is_ok();
        if !suits {
            return Ok(None);
        }
        let (mut runs, mut steps) = (large_zeros(width * length), vec![0.0; width]);
        let share = TASK_VALUES.div_ceil(design.rows);
        let tasks = runs.chunks_mut(share * length).zip(steps.chunks_mut(share)).enumerate();
        runtime.unreported().map(tasks, |(task, (runs, steps))| {
            let mut centred = vec![0.0; design.rows];
            for (column, (runs, step)) in
                (task * share..).zip(runs.chunks_exact_mut(length).zip(steps))
            {
                let centre = design.centres[column];
                each_precision!(&design.dense, layout => with_simd!(_simd => {
                    for (own, &value) in centred.iter_mut().zip(&columns_of(layout)[column][..]) {
                        *own = (widen(value) - centre) as f32;
                    }
                    *step = round(&centred, <[[i16; RUN]]>::as_flattened_mut(runs));
                }));
                *step = if *step >= LEAST_STEP { *step } else { f64::NAN };
            }
        })?;
        Ok(Some(Self { design, runs, steps }))
    }

    /// Xᵀv for each of `vectors`. A product is exact unless it is proved to be smaller in size than
    /// `floor(vector, column)`, and else has about three digits.
    pub fn transposed_products(
        &self,
        vectors: &[&[f64]],
        floor: impl Fn(usize, usize) -> f64 + Sync,
        runtime: &Runtime,
    ) -> Result<Vec<Vec<f64>>, Interrupted> {
        let (rows, width) = (self.design.rows, self.steps.len());
        let length = rows.div_ceil(RUN);
        let singles = Vec::from_iter(vectors.iter().map(|vector| {
            let unit = vector.iter().fold(f64::MIN_POSITIVE, |most, own| most.max(own.abs()));
            // Subnormal numbers would be slow, and change nothing.
            let mut values =
                Vec::from_iter(vector.iter().map(|own| ((own / unit + 1.0) - 1.0) as f32));
            values.resize(length * RUN, 0.0);
            let size: f64 = vector.iter().map(|own| own.abs()).sum();
            (values, unit, size * (1.0 + rows as f64 / ROWS_PER_STEP))
        }));
        let share = TASK_VALUES.div_ceil(rows).next_multiple_of(GROUP);
        let parts = runtime.unreported().map((0..width).step_by(share), |start| {
            let end = width.min(start + share);
            let mut products = Vec::from_iter(vectors.iter().map(|_| Vec::with_capacity(end - start)));
            with_simd!(simd => for first in (start..end).step_by(GROUP) {
                let lines = group(&self.runs, length, first, end);
                let (turns, next) = (singles.chunks(3), self.runs.as_ptr().wrapping_add((first + GROUP) * length));
                let pace = turns.len().ilog2();
                for (turn, own) in turns.enumerate() {
                    let ahead = (next.wrapping_add((turn * GROUP * length) >> pace), pace);
                    let runs = |index: usize| own[index].0.as_chunks().0;
                    let sums: &[_] = match own.len() {
                        3 => &group_products(simd, lines, [runs(0), runs(1), runs(2)], ahead),
                        2 => &group_products(simd, lines, [runs(0), runs(1)], ahead),
                        _ => &group_products(simd, lines, [runs(0)], ahead),
                    };
                    for (index, ((_, unit, error), sums)) in (3 * turn..).zip(own.iter().zip(sums)) {
                        for (column, &sum) in (first..end).zip(sums) {
                            let (near, step) = (f64::from(sum) * unit, self.steps[column]);
                            let is_small = (near.abs() + error) * step < floor(index, column + 1);
                            products[index].push(if is_small { near * step } else { self.exact(column, vectors[index]) });
                        }
                    }
                }
            });
            products
        })?;
        let joined = |(index, vector): (usize, &&[f64])| {
            let mut all = Vec::with_capacity(width + 1);
            all.push(sum(vector));
            parts.iter().for_each(|part| all.extend_from_slice(&part[index]));
            all
        };
        Ok(vectors.iter().enumerate().map(joined).collect())
    }

    fn exact(&self, column: usize, vector: &[f64]) -> f64 {
        let centre = self.design.centres[column];
        each_precision!(&self.design.dense, layout => centred_dot(&columns_of(layout)[column], centre, vector))
    }
}

fn centred_dot<T: Real>(values: &[T], centre: f64, vector: &[f64]) -> f64 {
    const LANES: usize = 16;
    let ((values, last_values), (vector, last)) =
        (values.as_chunks::<LANES>(), vector.as_chunks::<LANES>());
    let sums = with_simd!(_simd => {
        let mut sums = [0.0; LANES];
        for (values, vector) in values.iter().zip(vector) {
            for lane in 0..LANES {
                sums[lane] += (widen(values[lane]) - centre) * vector[lane];
            }
        }
        sums
    });
    sums.into_iter()
        .chain(last_values.iter().zip(last).map(|(&value, own)| (widen(value) - centre) * own))
        .sum()
}
