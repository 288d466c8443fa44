//! The rows of each month.

use std::collections::BTreeMap;

use oddsfit_data::{ModelFrame, Table};

use crate::error::{Error, Result};

/// The period of the rows that have no date.
const NO_DATE: &str = "(no date)";

/// The months in the column `name`, such as `2024-03`, in order, with their rows. Rows without a
/// date come last.
pub(super) fn rows_by_month(table: &Table, name: &str) -> Result<Vec<(String, Vec<usize>)>> {
    let found = ModelFrame::having(table, [])?.months(name);
    let found = found
        .map_err(|error| Error::Data(message!("`--by` takes dates; in ") + error.message()))?;
    let (mut months, mut undated) = (BTreeMap::<u32, Vec<usize>>::new(), Vec::new());
    for (row, month) in found.into_iter().enumerate() {
        if month.is_nan() { &mut undated } else { months.entry(month as u32).or_default() }
            .push(row);
    }
    let named = |(month, rows): (u32, _)| (format!("{}-{:02}", month / 12, month % 12 + 1), rows);
    let undated = (!undated.is_empty()).then(|| (NO_DATE.into(), undated));
    Ok(months.into_iter().map(named).chain(undated).collect())
}
