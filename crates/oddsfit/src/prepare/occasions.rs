//! Each row's occasion, for a working correlation.

use oddsfit_core::Correlation;
use oddsfit_data::{Error as TableError, Expr, LevelOrder, ModelFrame};

use crate::error::Result;

/// The most occasions of an unstructured correlation, which then has 4,950 parameters.
const MOST_UNSTRUCTURED: usize = 100;

/// The rank of each row of `frame` among the values of the whole `column`, and their names. An
/// occasion counts even if no fitted row has it.
pub(crate) fn occasions(
    frame: &ModelFrame,
    column: &str,
    structure: Correlation,
) -> Result<(Vec<u32>, Vec<String>)> {
    let time = Expr::Name(column.into());
    let all = ModelFrame::having(frame.table(), [&time])?;
    let values = match all.numbers(&time) {
        Ok(numbers) => numbers.into_owned(),
        Err(_) => {
            let labels = all.labels(&time)?;
            if structure == Correlation::Ar1 && labels.order() == LevelOrder::Arbitrary {
                return Err(TableError::column(column, "has labels in no known order, but `--correlation ar1` needs that; give `--time` numbers, dates or ordered categories").into());
            }
            let mut ranks = vec![0.0; labels.levels().len()];
            labels
                .occurring()
                .into_iter()
                .enumerate()
                .for_each(|(rank, code)| ranks[code] = rank as f64);
            labels.codes().iter().map(|&code| ranks[code as usize]).collect()
        }
    };
    let (ranks, distinct) = oddsfit_data::number_codes(&all.spread(values));
    if structure == Correlation::Unstructured && distinct.len() > MOST_UNSTRUCTURED {
        return Err(TableError::column(column, message!(
            "has {} different values, above the limit of {MOST_UNSTRUCTURED} occasions for `--correlation unstructured`; number the visits, or use `--correlation ar1`",
            distinct.len()
        )).into());
    }
    let (written, mut names) = (frame.table().column(column)?, vec![None; distinct.len()]);
    for row in (0..all.count()).map(|position| all.row(position)) {
        names[ranks[row] as usize].get_or_insert_with(|| written.text(row).into_owned());
    }
    Ok((
        (0..frame.count()).map(|position| ranks[frame.row(position)]).collect(),
        names.into_iter().flatten().collect(),
    ))
}
