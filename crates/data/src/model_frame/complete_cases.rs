//! Complete cases: the rows in which expressions have a value.

use foldhash::HashMap;

use super::ModelFrame;
use crate::error::Result;
use crate::formula::{Expr, distinct_names};
use crate::table::{Column, Labels, Table};

/// For each column, the rows that are left out because it is missing.
pub type MissingRows = Vec<(String, Vec<usize>)>;

fn missing_rows(table: &Table, name: &str) -> Result<Vec<usize>> {
    let all = 0..table.rows();
    Ok(match table.column(name)? {
        Column::Numbers(numbers) if !table.is_finite(name) => {
            all.filter(|&row| numbers[row].is_nan()).collect()
        }
        Column::Labels(labels) if labels.codes.contains(&Labels::MISSING) => {
            all.filter(|&row| labels.codes[row] == Labels::MISSING).collect()
        }
        _ => Vec::new(),
    })
}

impl<'a> ModelFrame<'a> {
    /// The rows in which each of `exprs` has a value, and the other rows by the columns that they
    /// lack.
    pub fn complete(table: &'a Table<'a>, exprs: &[Expr]) -> Result<(Self, MissingRows)> {
        let mut frame = Self { table, rows: None, replaced: Vec::new() };
        let (tolerant, strict): (Vec<Expr>, Vec<Expr>) =
            exprs.iter().cloned().partition(Expr::tolerates_missing);
        let mut missing = HashMap::<String, Vec<usize>>::default();
        for name in distinct_names(&strict) {
            let rows = missing_rows(table, &name)?;
            missing.insert(name, rows);
        }
        for expr in tolerant.iter().filter(|expr| !expr.is_never_missing()) {
            let (undefined, names) = (frame.compute(expr)?.missing(), expr.names());
            // A NaN that comes from no missing input and no `NA` is a domain error, such as
            // log(−1). Its row stays, so that evaluation reports it.
            let has_na = expr.find(&|part| *part == Expr::Constant("NA")).is_some();
            for (index, name) in names.into_iter().enumerate() {
                let lacking = match index == 0 && has_na {
                    true => (0..table.rows()).collect(),
                    false => missing_rows(table, &name)?,
                };
                let rows = missing.entry(name).or_default();
                rows.extend(lacking.into_iter().filter(|&row| undefined[row]));
                rows.sort_unstable();
                rows.dedup();
            }
        }
        if missing.values().any(|rows| !rows.is_empty()) {
            let mut complete = vec![true; table.rows()];
            missing.values().flatten().for_each(|&row| complete[row] = false);
            frame.rows = Some((0..table.rows()).filter(|&row| complete[row]).collect());
        }
        let names = distinct_names(exprs).into_iter();
        Ok((frame, names.filter_map(|name| missing.remove_entry(&name)).collect()))
    }

    /// The rows of `table` in which each of `exprs` has a value.
    pub fn having<'e>(
        table: &'a Table<'a>,
        exprs: impl IntoIterator<Item = &'e Expr>,
    ) -> Result<Self> {
        Ok(Self::complete(table, &Vec::from_iter(exprs.into_iter().cloned()))?.0)
    }

    /// Those of these rows that have a value in the column `name`.
    pub fn with_value_in(&self, name: &str) -> Result<Self> {
        self.with_value_of(&Expr::Name(name.into()))
    }

    /// Those of these rows in which `expr` has a value.
    pub fn with_value_of(&self, expr: &Expr) -> Result<Self> {
        let lacks = self.lacks(expr)?;
        if !lacks.contains(&true) {
            return Ok(self.clone());
        }
        Ok(self.select((0..self.count()).filter(|&position| !lacks[position])))
    }

    /// Whether each of these rows has no value of `expr`.
    pub(crate) fn lacks(&self, expr: &Expr) -> Result<Vec<bool>> {
        // Computing a column of labels would copy its levels, which may be as many as its rows.
        if let Expr::Name(name) = expr
            && let Column::Labels(labels) = self.column(name)?
        {
            return Ok(self
                .gather(&labels.codes)
                .iter()
                .map(|&code| code == Labels::MISSING)
                .collect());
        }
        Ok(self.compute(expr)?.missing())
    }
}
