//! A copy of a model's columns, row after row, for models that visit rows in their own order.

use oddsfit_kernels::{Scratch, check_room};

use super::Likelihood;
use crate::error::Result;

/// The rows that are expanded at once. A round number.
const BLOCK_ROWS: usize = 1024;

impl Likelihood<'_> {
    /// The centred values of some `columns` in each row.
    pub(crate) fn dense_rows(&self, columns: &[usize]) -> Result<Vec<f64>> {
        let rows = self.data.rows();
        let what = || format!("{rows} rows of {} columns", columns.len());
        check_room(rows as f64 * columns.len() as f64, what, "use fewer terms")?;
        let mut values = Vec::with_capacity(rows * columns.len());
        for first in (0..rows).step_by(BLOCK_ROWS) {
            self.runtime.poll(0, 0)?;
            let block = self.data.design.block(first..rows.min(first + BLOCK_ROWS));
            let x = block.expanded(&vec![1.0; block.count()], &mut Scratch::default());
            x.row_iter().for_each(|row| values.extend(columns.iter().map(|&column| row[column])));
        }
        Ok(values)
    }
}
