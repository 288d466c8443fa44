//! A dense design rounded to 16 bits a value, row by row, which a pass reads in a quarter of the time.

use std::ops::Range;

use faer::MatMut;
use faer::reborrow::Reborrow;

use super::lines::{GROUP, RUN, add_group, group, group_products, round};
use crate::dense::{Packing, each_precision};
use crate::design::Design;
use crate::memory::large_zeros;
use crate::runtime::{Interrupted, Runtime};
use crate::simd::with_simd;

/// The rows that are rounded at once, by row and by column, and that one task takes. Rough figures
/// that bear only on speed.
const ROW_MAJOR_ROWS: usize = 4;
const COLUMN_MAJOR_ROWS: usize = 64;
const TASK_ROWS: usize = 256;

/// Each centred value is a whole number times its row's step and its column's size, to within half a step.
pub struct Quantized {
    runs: Vec<[i16; RUN]>,
    steps: Vec<f64>,
    sizes: Vec<f64>,
}

impl Quantized {
    /// The dense columns of a `design`, given their typical `sizes`.
    pub fn new(design: &Design, sizes: Vec<f64>, runtime: &Runtime) -> Result<Self, Interrupted> {
        let (width, line) = (design.head(), sizes.len().div_ceil(RUN));
        let (mut runs, mut steps) = (large_zeros(design.rows * line), vec![0.0; design.rows]);
        let factors = Vec::from_iter(sizes.iter().map(|size| size.recip()));
        let at_once = if design.dense.by_row() { ROW_MAJOR_ROWS } else { COLUMN_MAJOR_ROWS };
        let tasks = runs.chunks_mut(TASK_ROWS * line).zip(steps.chunks_mut(TASK_ROWS)).enumerate();
        runtime.unreported().map(tasks, |(task, (runs, steps))| {
            let (mut packed, mut turned) = (Vec::<f32>::new(), Vec::new());
            let parts = runs.chunks_mut(at_once * line).zip(steps.chunks_mut(at_once));
            for (first, (runs, steps)) in (task * TASK_ROWS..).step_by(at_once).zip(parts) {
                let packing = Packing {
                    rows: first..first + steps.len(),
                    picked: None,
                    row_factors: &[1.0; COLUMN_MAJOR_ROWS][..steps.len()],
                    centres: &design.centres,
                    column_factors: Some(&factors),
                };
                let tile =
                    each_precision!(&design.dense, layout => layout.pack(&packing, &mut packed));
                let rows = if tile.col_stride() == 1 {
                    &packed
                } else {
                    turned.resize(steps.len() * width, 0.0);
                    MatMut::from_row_major_slice_mut(&mut turned, steps.len(), width)
                        .copy_from(tile.rb());
                    &turned
                };
                let lines = rows.chunks_exact(width).zip(runs.chunks_exact_mut(line));
                with_simd!(_simd => for (step, (values, runs)) in steps.iter_mut().zip(lines) {
                    *step = round(&values[1..], <[[i16; RUN]]>::as_flattened_mut(runs));
                });
            }
        })?;
        Ok(Self { runs, steps, sizes })
    }

    /// The root mean square of the rows' steps, in units of the columns' sizes.
    pub fn coarseness(&self) -> f64 {
        (crate::dot(&self.steps, &self.steps) / self.steps.len() as f64).sqrt()
    }

    fn line(&self) -> usize {
        self.sizes.len().div_ceil(RUN)
    }

    /// A group's share of the block after `rows`. The product fetches its first `half` and the
    /// transposed product the second, so that memory is never idle.
    fn ahead(&self, half: usize, first: usize, rows: &Range<usize>) -> *const [i16; RUN] {
        self.runs
            .as_ptr()
            .wrapping_add((rows.end + (half * rows.len() + first - rows.start) / 2) * self.line())
    }

    /// Sets `eta` to Xβ for some `rows`. The `buffer` is for its own use.
    pub fn product(
        &self,
        rows: Range<usize>,
        coefficients: &[f64],
        eta: &mut Vec<f64>,
        buffer: &mut Vec<f32>,
    ) {
        buffer.clear();
        eta.clear();
        with_simd!(simd => {
            buffer.extend(coefficients[1..].iter().zip(&self.sizes).map(|(own, size)| (own * size) as f32));
            buffer.resize(self.line() * RUN, 0.0);
            for first in rows.clone().step_by(GROUP) {
                let (lines, ahead) = (group(&self.runs, self.line(), first, rows.end), self.ahead(0, first, &rows));
                let [sums] = group_products(simd, lines, [buffer.as_chunks().0], (ahead, 1));
                let steps = self.steps[first..rows.end].iter().zip(sums);
                eta.extend(steps.map(|(step, sum)| coefficients[0] + step * f64::from(sum)));
            }
        });
    }

    /// Sets `sums` to each column's whole numbers in some `rows`, or their squares, times the rows'
    /// `factors`. They are in units of the greatest factor, which is returned.
    #[inline(always)]
    fn column_sums<const SQUARED: bool>(
        &self,
        rows: &Range<usize>,
        factors: impl Fn(usize) -> f64,
        sums: &mut Vec<f32>,
    ) -> f64 {
        let greatest =
            rows.clone().fold(f64::MIN_POSITIVE, |most, row| most.max(factors(row).abs()));
        // Subnormal numbers would be slow, and change nothing.
        let relative =
            |row: usize| if row < rows.end { (factors(row) / greatest + 1.0) - 1.0 } else { 0.0 };
        sums.clear();
        sums.resize(self.line() * RUN, 0.0);
        with_simd!(simd => for first in rows.clone().step_by(GROUP) {
            let factors = std::array::from_fn(|offset| relative(first + offset) as f32);
            let ahead = self.ahead(1, first, rows);
            add_group::<_, SQUARED>(simd, group(&self.runs, self.line(), first, rows.end), factors, ahead, sums.as_chunks_mut().0);
        });
        greatest
    }

    /// Adds Xᵀ times the `gradients` of some `rows` to `totals`.
    pub fn add_transposed(
        &self,
        rows: Range<usize>,
        gradients: &[f64],
        totals: &mut [f64],
        buffer: &mut Vec<f32>,
    ) {
        let unit = self.column_sums::<false>(
            &rows,
            |row| gradients[row - rows.start] * self.steps[row],
            buffer,
        );
        totals[0] += crate::sum(gradients);
        with_simd!(_simd => for ((total, &sum), size) in totals[1..].iter_mut().zip(&*buffer).zip(&self.sizes) {
            *total += f64::from(sum) * unit * size;
        });
    }

    /// Adds each column's Σ wᵢxᵢ and Σ wᵢxᵢ² over some `rows`, side by side, to `totals`.
    pub fn add_moments(
        &self,
        rows: Range<usize>,
        weights: &[f64],
        totals: &mut [[f64; 2]],
        buffer: &mut Vec<f32>,
    ) {
        let stepped = |row: usize| weights[row - rows.start] * self.steps[row];
        totals[0] = totals[0].map(|total| total + crate::sum(weights));
        for power in 0..2 {
            let unit = match power {
                0 => self.column_sums::<false>(&rows, stepped, buffer),
                _ => self.column_sums::<true>(&rows, |row| stepped(row) * self.steps[row], buffer),
            };
            for ((total, &sum), &size) in totals[1..].iter_mut().zip(&*buffer).zip(&self.sizes) {
                total[power] += f64::from(sum) * unit * [size, size * size][power];
            }
        }
    }
}
