//! The copies in a table that was imputed elsewhere.

use oddsfit_data::{Error as TableError, Expr, ModelFrame, Table};

use crate::error::Result;
use crate::spec::Spec;

/// Completed copies of the same rows.
pub(crate) struct Copies {
    /// Each one's rows in the table.
    pub rows: Vec<Vec<usize>>,
    /// The label of the original, if the table has that too. It still has its gaps, and is left out.
    pub original: Option<String>,
}

impl Copies {
    /// The copies that `column` numbers.
    pub fn new(spec: &Spec, table: &Table, column: &str) -> Result<Self> {
        let (numbers, numbered) =
            (table.column(column)?, ModelFrame::having(table, [&Expr::Name(column.into())])?);
        if let Some(row) =
            (0..table.rows()).find(|&row| row == numbered.count() || numbered.row(row) != row)
        {
            return Err(TableError::cell(
                table.place(row),
                column,
                "missing",
                "but every row must be in a copy; correct it or remove the row",
            )
            .into());
        }
        let (codes, count) = numbered.groups(&[column.into()])?;
        let (mut rows, mut complete) = (vec![Vec::new(); count], vec![0; count]);
        codes.iter().enumerate().for_each(|(row, &code)| rows[code as usize].push(row));
        let filled = ModelFrame::having(table, &spec.expand(table)?.exprs())?;
        (0..filled.count()).for_each(|at| complete[codes[filled.row(at)] as usize] += 1);
        let gaps = |copy: usize| rows[copy].len() - complete[copy];
        // mice, Stata and SPSS number the original 0, but other tools give that number to a completed copy.
        let fewest = (0..count).map(gaps).min();
        let gappy = Vec::from_iter((0..count).filter(|&copy| Some(gaps(copy)) > fewest));
        let is_original =
            |&&copy: &&usize| numbers.text(rows[copy][0]) == "0" || (gappy.len() == 1 && count > 2);
        let original = gappy
            .iter()
            .find(is_original)
            .map(|&copy| numbers.text(rows.remove(copy)[0]).into_owned());
        if let Some(other) = rows.iter().find(|own| own.len() != rows[0].len()) {
            let [first, second] = [&rows[0], other]
                .map(|own| format!("{} in copy {}", own.len(), numbers.text(own[0])));
            return Err(TableError::column(column, message!(
                "must number whole copies of one table, but the rows are {first} and {second}; export every row of every copy, as Stata's flong style does"
            )).into());
        }
        if rows.len() < 2 || rows[0].len() < 2 {
            return Err(TableError::column(column, "must number at least two completed copies of a table; check `--imputation`, or make copies with `--impute`").into());
        }
        Ok(Self { rows, original })
    }
}
