//! Named columns of numbers or labels, borrowed where they can be.

mod dates;
mod gather;
mod labels;
mod metadata;
mod recode;
mod spilled;

use std::borrow::Cow;
use std::fmt;
use std::sync::OnceLock;

use foldhash::HashMap;
use oddsfit_kernels::{Range, Runtime, Sparse};

pub(crate) use labels::{ColumnProblem, LabelMetadata, Matching, Origin, occurring};
pub use labels::{Labels, LevelOrder, MISSING_LEVEL, OTHER_LEVEL, number_codes, truth};
pub(crate) use metadata::{DecimalMarks, ReadMetadata};
pub use recode::{NewLevels, RowPlaces, Unseen};

use crate::error::{Error, Place, Result};
use crate::schema::Schema;
use crate::text::names::{find_name, tidy};
use crate::text::numbers::format_number;

/// The rows from which work on columns is shared among threads. A rule of thumb for where the work
/// outweighs the cost of starting them.
pub(crate) const MIN_PARALLEL_ROWS: usize = 20_000;

/// One column of a [`Table`].
#[derive(Clone)]
#[non_exhaustive]
pub enum Column<'a> {
    /// Numbers, with NaN for a missing one.
    Numbers(Cow<'a, [f64]>),
    /// Text or categories.
    Labels(Labels<'a>),
    /// A whole sparse matrix, which a formula names as one term.
    Features(Sparse<'a>),
    /// A column that no model can use, and why, worded to follow its name.
    Unusable(String),
}

impl Column<'_> {
    /// A column that the job does not need.
    pub fn unread() -> Self {
        Self::Unusable("was not read".into())
    }

    fn len(&self) -> Option<usize> {
        match self {
            Self::Numbers(numbers) => Some(numbers.len()),
            Self::Labels(labels) => Some(labels.codes.len()),
            Self::Features(features) => Some(features.rows()),
            Self::Unusable(_) => None,
        }
    }

    /// The value in `row` as text, which is empty if it is missing.
    pub fn text(&self, row: usize) -> Cow<'_, str> {
        match self {
            Self::Numbers(numbers) if !numbers[row].is_nan() => format_number(numbers[row]).into(),
            Self::Labels(labels) => {
                labels.levels.get(labels.codes[row] as usize).map_or("", String::as_str).into()
            }
            _ => "".into(),
        }
    }
}

/// Shows the type and the size, and no values.
impl fmt::Debug for Column<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Numbers(numbers) => write!(out, "Numbers({} rows)", numbers.len()),
            Self::Labels(labels) => {
                write!(out, "Labels({} rows, {} levels)", labels.codes.len(), labels.levels.len())
            }
            Self::Features(matrix) => {
                write!(out, "Features({} rows, {} columns)", matrix.rows(), matrix.width())
            }
            Self::Unusable(problem) => out.debug_tuple("Unusable").field(problem).finish(),
        }
    }
}

/// Named columns of equal length.
#[derive(Clone, Default)]
pub struct Table<'a> {
    names: Vec<String>,
    columns: Vec<Column<'a>>,
    /// The range of each numeric column, computed on first use.
    ranges: Vec<OnceLock<Option<Range>>>,
    /// The parsed levels of each column of dates, computed on first use.
    moments: Vec<OnceLock<dates::Moments>>,
    /// The index of each name's first column, and whether the name is repeated.
    positions: HashMap<String, (usize, bool)>,
    pub(crate) rows: Option<usize>,
    /// The rows before these, where the table is part of a larger one.
    rows_before: usize,
    /// The first row of each run of consecutive lines, and its line.
    pub(crate) lines: Vec<(usize, usize)>,
    /// Where each row was in the table that it was taken from, if it was.
    origins: Vec<Place>,
    /// What its source declares and, once it is interpreted, what was decided about each column.
    pub(crate) metadata: ReadMetadata,
    /// The schema that it was read by, once it is interpreted.
    pub(crate) expected: Option<Schema>,
}

/// Shows the names and the shape, and no values, which may be many or private.
impl fmt::Debug for Table<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let columns = fmt::from_fn(|out| {
            out.debug_map().entries(self.names.iter().zip(&self.columns)).finish()
        });
        out.debug_struct("Table").field("rows", &self.rows()).field("columns", &columns).finish()
    }
}

impl<'a> Table<'a> {
    /// A table without columns.
    pub fn new() -> Self {
        Self::default()
    }

    /// A table with this number of rows, whose columns are still to come.
    pub fn with_rows(rows: usize) -> Self {
        Self { rows: Some(rows), ..Self::default() }
    }

    /// The same table as a part of a larger one, whose numbering of rows its messages use.
    pub fn starting_at(self, rows_before: usize) -> Self {
        Self { rows_before, ..self }
    }

    /// Adds a column of numbers, in which NaN is a missing value.
    pub fn numbers(self, name: &str, values: impl Into<Cow<'a, [f64]>>) -> Self {
        self.with(name, Column::Numbers(values.into()))
    }

    /// Adds a column of labels, in which an empty one is a missing value.
    pub fn labels(self, name: &str, values: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.with(name, Column::Labels(Labels::from_texts(values.into_iter().map(Some))))
    }

    /// Gives the column `name` a variable `label`, and labels for its values as pairs of a code and a
    /// label. Once the table is interpreted, they mean what those of a Stata or an SPSS file do.
    pub fn labelled(
        mut self,
        name: &str,
        label: Option<&str>,
        value_labels: Vec<(String, String)>,
    ) -> Self {
        if label.is_some() || !value_labels.is_empty() {
            let meaning = self.metadata.meanings.entry(&tidy(name));
            (meaning.label, meaning.value_labels) = (label.map(String::from), value_labels);
        }
        self
    }

    /// Adds a column. One whose length differs from the first's is refused when it is used.
    pub fn with(mut self, name: &str, mut column: Column<'a>) -> Self {
        self.rows = self.rows.or(column.len());
        if let Some(length) = column.len().filter(|&length| length != self.rows()) {
            column = Column::Unusable(format!(
                "has {length} values, but the table has {} rows; give every column one value a row",
                self.rows()
            ));
        }
        let name = tidy(name);
        self.positions
            .entry(name.clone())
            .and_modify(|entry| entry.1 = true)
            .or_insert((self.names.len(), false));
        self.names.push(name);
        self.columns.push(column);
        self.ranges.push(OnceLock::new());
        self.moments.push(OnceLock::new());
        self
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows.unwrap_or(0)
    }

    /// The columns' names.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The index of the column that `name` means.
    pub fn position(&self, name: &str) -> Result<usize> {
        let unknown = |hint: String| Error::UnknownColumn { name: name.into(), hint: hint.into() };
        let index = self
            .positions
            .get(name)
            .map_or_else(|| find_name(&self.names, name).map_err(unknown), |entry| Ok(entry.0))?;
        if self.positions[&self.names[index]].1 {
            return Err(Error::column(
                &self.names[index],
                "is the name of more than one column; rename or remove the others",
            ));
        }
        Ok(index)
    }

    /// The column that `name` means, if it can be used.
    pub fn column(&self, name: &str) -> Result<&Column<'a>> {
        let index = self.position(name)?;
        match &self.columns[index] {
            Column::Unusable(problem) => Err(Error::column(&self.names[index], problem.clone())),
            column => Ok(column),
        }
    }

    /// The range of the column `name`, if it is numbers.
    pub(crate) fn range(&self, name: &str) -> Option<Range> {
        let index = self.position(name).ok()?;
        *self.ranges[index].get_or_init(|| match &self.columns[index] {
            Column::Numbers(numbers) => Some(Range::of(numbers)),
            _ => None,
        })
    }

    /// Whether the column `name` is known to be numbers with no missing or infinite value.
    pub(crate) fn is_finite(&self, name: &str) -> bool {
        self.range(name).is_some_and(|range| range.sum.is_finite())
    }

    /// Takes out its columns, which [`Self::put_columns`] must replace.
    pub(crate) fn take_columns(&mut self) -> Vec<Column<'a>> {
        std::mem::take(&mut self.columns)
    }

    pub(crate) fn put_columns(&mut self, columns: Vec<Column<'a>>) {
        self.moments = vec![OnceLock::new(); columns.len()];
        (self.ranges, self.columns) = (vec![OnceLock::new(); columns.len()], columns);
    }

    /// Computes the ranges of the named columns in parallel, and caches them for later use.
    #[doc(hidden)]
    pub fn survey(&self, names: &[String], runtime: &Runtime) -> Result<()> {
        let runtime =
            if self.rows() < MIN_PARALLEL_ROWS { runtime.serial() } else { runtime.unreported() };
        Ok(runtime.map(names, |name| self.is_finite(name)).map(drop)?)
    }

    /// The same table, borrowed.
    pub fn view(&self) -> Table<'_> {
        let columns = self.columns.iter().map(|column| match column {
            Column::Numbers(numbers) => Column::Numbers(numbers[..].into()),
            Column::Labels(labels) => Column::Labels(labels.with_codes(labels.codes[..].into())),
            other => other.clone(),
        });
        Table {
            names: self.names.clone(),
            columns: columns.collect(),
            ranges: self.ranges.clone(),
            moments: self.moments.clone(),
            positions: self.positions.clone(),
            rows: self.rows,
            rows_before: self.rows_before,
            lines: self.lines.clone(),
            origins: self.origins.clone(),
            metadata: self.metadata.clone(),
            expected: self.expected.clone(),
        }
    }

    /// Where a row is, for a message.
    #[doc(hidden)]
    pub fn place(&self, index: usize) -> Place {
        if let Some(&origin) = self.origins.get(index) {
            return origin;
        }
        let run = self
            .lines
            .partition_point(|run| run.0 <= index)
            .checked_sub(1)
            .map(|run| self.lines[run]);
        Place {
            index: self.rows_before + index,
            line: run.map(|(first, line)| line + index - first),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Table;

    #[test]
    fn a_table_prints_its_names_and_shape_and_no_values() {
        let table = Table::new().numbers("age", vec![41.0, 57.0]).labels("name", ["Ada", "Ada"]);
        assert_eq!(
            format!("{table:?}"),
            r#"Table { rows: 2, columns: {"age": Numbers(2 rows), "name": Labels(2 rows, 1 levels)} }"#
        );
    }
}
