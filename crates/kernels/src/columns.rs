//! Single columns, copied out of a design that may be stored in any way.

use std::borrow::Cow;
use std::ops::Range;

use crate::dense::{Dense, Layout};
use crate::design::Design;
use crate::runtime::{Interrupted, Runtime};
use crate::simd::prefetch;

/// The rows whose dense values are copied at once, and the fewest values that one thread copies.
/// Rough figures that bear only on speed.
const COPIED_ROWS: usize = 64;
const VALUES_PER_TASK: usize = 100_000;

/// How many entries ahead the place of one is fetched. A rough figure that bears only on speed.
const FETCH_AHEAD: usize = 12;

/// The slot of a column that is not wanted.
const UNWANTED: u32 = u32::MAX;

/// One column, apart from its design.
pub enum Column<'a> {
    /// Every row's value, and the centre that the design subtracts from it.
    Dense(Cow<'a, [f64]>, f64),
    /// The rows that have a value, in order and each once, and those values.
    Sparse(Vec<u32>, Vec<f64>),
}

impl Column<'_> {
    /// All `rows` values, before centring.
    pub fn into_values(self, rows: usize) -> Vec<f64> {
        match self {
            Self::Dense(values, _) => values.into_owned(),
            Self::Sparse(positions, stored) => {
                let mut values = vec![0.0; rows];
                positions.iter().zip(stored).for_each(|(&row, value)| values[row as usize] = value);
                values
            }
        }
    }
}

impl Design<'_> {
    /// The `wanted` columns, in that order.
    pub fn columns(&self, wanted: &[usize]) -> Vec<Column<'_>> {
        self.columns_on(wanted, &Runtime::default().serial()).expect("nobody can interrupt it")
    }

    /// The same on several threads.
    pub fn columns_on(
        &self,
        wanted: &[usize],
        runtime: &Runtime,
    ) -> Result<Vec<Column<'_>>, Interrupted> {
        let runtime = &runtime.unreported();
        let share =
            wanted.len().div_ceil(runtime.threads()).max(1 + VALUES_PER_TASK / self.rows.max(1));
        let parts = runtime.map(wanted.chunks(share), |wanted| self.unscattered_columns(wanted))?;
        let found = Vec::from_iter(parts.into_iter().flatten());
        let left = wanted.iter().zip(&found).filter(|own| own.1.is_none()).map(|own| *own.0);
        let mut scattered = self.scattered_columns(&Vec::from_iter(left), runtime)?.into_iter();
        Ok(found.into_iter().filter_map(|own| own.or_else(|| scattered.next())).collect())
    }

    /// Each of the `wanted` columns that is dense, or is stored on its own.
    fn unscattered_columns(&self, wanted: &[usize]) -> Vec<Option<Column<'_>>> {
        let mut found =
            Vec::from_iter(wanted.iter().map(|&column| self.column_without_pass(column)));
        let in_rows = wanted
            .iter()
            .zip(&mut found)
            .filter(|(column, own)| **column < self.head() && own.is_none());
        let mut copies = Vec::from_iter(
            in_rows.map(|(column, own)| (column - 1, own, Vec::with_capacity(self.rows))),
        );
        for first in (0..self.rows).step_by(COPIED_ROWS) {
            for (column, _, values) in &mut copies {
                values.extend(
                    (first..self.rows.min(first + COPIED_ROWS))
                        .map(|row| self.dense.get(row, *column)),
                );
            }
        }
        for (column, own, values) in copies {
            *own = Some(Column::Dense(values.into(), self.centres[column]));
        }
        found
    }

    /// Hands `visit` the entries of some `rows` whose columns have `slots`, in batches of slots, rows and values.
    fn for_each_wanted(
        &self,
        rows: Range<usize>,
        slots: &[u32],
        mut visit: impl FnMut(&[(u32, u32, f64)]),
    ) {
        // A bit for each column stays in cache, where the table of slots does not.
        let word = |slots: &[u32]| {
            slots.iter().rev().fold(0, |bits, &slot| bits << 1 | u64::from(slot != UNWANTED))
        };
        let bits = Vec::from_iter(slots.chunks(64).map(word));
        let mut hand_over = |kept: &mut [(u32, u32, f64)]| {
            kept.iter_mut().for_each(|entry| entry.0 = slots[entry.0 as usize]);
            visit(kept)
        };
        // Every entry is written and only some are kept, as a branch would be mispredicted.
        let (mut kept, mut count) = ([(0, 0, 0.0); 1024], 0);
        self.block(rows.clone()).for_each_scattered(
            #[inline(always)]
            |row, column, value| {
                kept[count] = (column as u32, (rows.start + row) as u32, value);
                count += (bits[column / 64] >> (column % 64) & 1) as usize;
                if count == kept.len() {
                    hand_over(&mut kept[..std::mem::take(&mut count)]);
                }
            },
        );
        hand_over(&mut kept[..count]);
    }

    /// The `wanted` coded and sparse columns, by one sweep that counts their entries and one that copies them.
    fn scattered_columns(
        &self,
        wanted: &[usize],
        runtime: &Runtime,
    ) -> Result<Vec<Column<'static>>, Interrupted> {
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        let mut slots = vec![UNWANTED; self.width()];
        wanted.iter().zip(0..).for_each(|(&column, slot)| slots[column] = slot);
        let least = (VALUES_PER_TASK as f64 / self.scattered_per_row()) as usize;
        let share = self.rows.div_ceil(runtime.threads()).max(least).clamp(1, self.rows.max(1));
        let parts = Vec::from_iter(
            (0..self.rows).step_by(share).map(|first| first..self.rows.min(first + share)),
        );
        let counts = runtime.map(parts.clone(), |rows| {
            let mut counts = vec![0; wanted.len()];
            self.for_each_wanted(rows, &slots, |entries| {
                entries.iter().for_each(|entry| counts[entry.0 as usize] += 1)
            });
            counts
        })?;
        let lengths = (0..wanted.len()).map(|slot| counts.iter().map(|own| own[slot]).sum());
        let mut columns =
            runtime.map(lengths, |length: usize| (vec![0; length], vec![0.0; length]))?;
        // Each part of the rows fills its own stretch of every column.
        let mut places = Vec::from_iter(parts.iter().map(|_| Vec::with_capacity(wanted.len())));
        for (slot, (rows, values)) in columns.iter_mut().enumerate() {
            let (mut rows, mut values) = (&mut rows[..], &mut values[..]);
            for (places, counts) in places.iter_mut().zip(&counts) {
                let stretch =
                    rows.split_off_mut(..counts[slot]).zip(values.split_off_mut(..counts[slot]));
                places.extend(stretch.map(|(rows, values)| (rows.iter_mut(), values.iter_mut())));
            }
        }
        runtime.map(parts.into_iter().zip(places), |(rows, mut places)| {
            self.for_each_wanted(rows, &slots, |entries| {
                for (index, &(slot, row, value)) in entries.iter().enumerate() {
                    if let Some(later) = entries.get(index + FETCH_AHEAD) {
                        let (rows, values) = &places[later.0 as usize];
                        prefetch(rows.as_slice().as_ptr());
                        prefetch(values.as_slice().as_ptr());
                    }
                    if let Some(later) = entries.get(index + 2 * FETCH_AHEAD) {
                        prefetch(&raw const places[later.0 as usize]);
                    }
                    let (rows, values) = &mut places[slot as usize];
                    if let Some(place) = rows.next().zip(values.next()) {
                        (*place.0, *place.1) = (row, value);
                    }
                }
            })
        })?;
        let is_distinct = self.sparse.as_ref().is_none_or(|sparse| sparse.distinct());
        let column = |(rows, values): (Vec<u32>, Vec<f64>)| match is_distinct {
            true => Column::Sparse(rows, values),
            false => added_up(rows.into_iter().zip(values)),
        };
        Ok(columns.into_iter().map(column).collect())
    }

    /// A column that can be had without a sweep of the rows.
    fn column_without_pass(&self, column: usize) -> Option<Column<'_>> {
        if column == 0 {
            return Some(Column::Dense(vec![1.0; self.rows].into(), 0.0));
        }
        if column < self.head() {
            let Dense::Double(Layout::Columns(columns)) = &self.dense else { return None };
            return Some(Column::Dense(
                Cow::Borrowed(&columns[column - 1]),
                self.centres[column - 1],
            ));
        }
        let (first, sparse) = self.sparse_group()?;
        let mut entries = Vec::new();
        if !sparse.visit_column(column.checked_sub(first)?, |row, value| {
            entries.push((row as u32, value))
        }) {
            return None;
        }
        entries.sort_by_key(|entry| entry.0);
        Some(added_up(entries.into_iter()))
    }
}

/// The column of some `entries`, which are in the order of their rows. Those of one row add up.
fn added_up(entries: impl ExactSizeIterator<Item = (u32, f64)>) -> Column<'static> {
    let (mut rows, mut values) =
        (Vec::with_capacity(entries.len()), Vec::with_capacity(entries.len()));
    for (row, value) in entries {
        match values.last_mut() {
            Some(last) if rows.last() == Some(&row) => *last += value,
            _ => {
                rows.push(row);
                values.push(value);
            }
        }
    }
    Column::Sparse(rows, values)
}
