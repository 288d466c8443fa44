//! The model frame: the rows of a table that a model uses, and the values of expressions on them.

mod complete_cases;
mod compute;
mod conditions;
mod dates;
mod derivative;
mod inspection;
mod value_counts;

use std::borrow::Cow;

pub use complete_cases::MissingRows;
pub use inspection::Inspection;
pub use value_counts::ValueCounts;

use crate::error::{Error, Place, Result};
use crate::formula::Expr;
use crate::schema::Meaning;
use crate::table::{Column, Labels, LevelOrder, RowPlaces, Table, number_codes, truth};

/// What an expression evaluates to.
pub enum Value<'a> {
    /// Finite numbers.
    Numbers(Cow<'a, [f64]>),
    /// The results of a comparison, as 0 and 1.
    Truths(Cow<'a, [f64]>),
    /// Labels.
    Labels(Labels<'a>),
}

/// Chosen rows of a table, in a chosen order.
#[derive(Clone)]
pub struct ModelFrame<'a> {
    table: &'a Table<'a>,
    /// `None` for all rows in their own order, which lets columns be borrowed.
    rows: Option<Vec<usize>>,
    /// Columns that stand in for the table's columns of those names, as in a marginal effect.
    replaced: Vec<(&'a str, &'a Column<'a>)>,
}

impl<'a> ModelFrame<'a> {
    /// The given rows of `table`.
    pub fn of_rows(table: &'a Table<'a>, rows: Vec<usize>) -> Self {
        Self { table, rows: None, replaced: Vec::new() }.select(rows)
    }

    /// Scatters one value for each of these rows to the table's rows, with NaN in the others.
    pub fn spread(&self, values: Vec<f64>) -> Vec<f64> {
        let Some(rows) = &self.rows else { return values };
        let mut all = vec![f64::NAN; self.table.rows()];
        rows.iter().zip(values).for_each(|(&row, value)| all[row] = value);
        all
    }

    /// Some of these rows, by their positions in the frame.
    pub fn select(&self, positions: impl IntoIterator<Item = usize>) -> Self {
        let rows: Vec<usize> = positions.into_iter().map(|position| self.row(position)).collect();
        let untouched = rows.iter().copied().eq(0..self.table.rows());
        Self {
            table: self.table,
            rows: (!untouched).then_some(rows),
            replaced: self.replaced.clone(),
        }
    }

    /// The same rows with other values in one column, which has one for each row of the table.
    pub fn replacing(&self, name: &'a str, column: &'a Column<'a>) -> Self {
        let mut frame = self.clone();
        frame.replaced.insert(0, (name, column));
        frame
    }

    /// The table that the rows come from.
    pub fn table(&self) -> &'a Table<'a> {
        self.table
    }

    /// The number of rows.
    pub fn count(&self) -> usize {
        self.rows.as_ref().map_or(self.table.rows(), Vec::len)
    }

    /// The table's row at a position in the frame.
    pub fn row(&self, position: usize) -> usize {
        self.rows.as_ref().map_or(position, |rows| rows[position])
    }

    /// Where a row is, for a message.
    pub fn place(&self, position: usize) -> Place {
        self.table.place(self.row(position))
    }

    fn gather<T: Copy>(&self, values: &'a [T]) -> Cow<'a, [T]> {
        self.rows
            .as_ref()
            .map_or(values.into(), |rows| rows.iter().map(|&row| values[row]).collect())
    }

    fn column(&self, name: &str) -> Result<&'a Column<'a>> {
        self.replaced
            .iter()
            .find(|replaced| replaced.0 == name)
            .map_or_else(|| self.table.column(name), |replaced| Ok(replaced.1))
    }

    /// The sparse matrix that `expr` names, if it names one.
    pub(crate) fn features(&self, expr: &Expr) -> Option<&'a oddsfit_kernels::Sparse<'a>> {
        let Expr::Name(name) = expr else { return None };
        if let Ok(Column::Features(features)) = self.column(name) { Some(features) } else { None }
    }

    /// Refuses a column that was read as labels but may be numbers with a typing error among them.
    pub(crate) fn check_type(&self, name: &str) -> Result<()> {
        match self.column(name)? {
            column @ Column::Labels(labels)
                if let Some(problem) = &labels.metadata.type_problem =>
            {
                Err(self.table.problem_error(name, column, problem))
            }
            _ => Ok(()),
        }
    }

    /// The value of `expr` in each row.
    pub fn evaluate(&self, expr: &Expr) -> Result<Value<'a>> {
        let value = self.compute(expr)?;
        if let Value::Labels(labels) = &value
            && !matches!(expr, Expr::Name(_))
            && let Some(position) = labels.codes.iter().position(|&code| code == Labels::MISSING)
        {
            return Err(self.undefined(expr, position, f64::NAN));
        }
        if let Value::Numbers(numbers) | Value::Truths(numbers) = &value {
            self.check_finite(expr, numbers)?;
        }
        Ok(value)
    }

    fn check_finite(&self, expr: &Expr, numbers: &[f64]) -> Result<()> {
        if !matches!(expr, Expr::Name(name) if self.replaced.is_empty() && self.table.is_finite(name))
            && !oddsfit_kernels::sum(numbers).is_finite()
            && let Some(position) = numbers.iter().position(|number| !number.is_finite())
        {
            return Err(self.undefined(expr, position, numbers[position]));
        }
        Ok(())
    }

    fn undefined(&self, expr: &Expr, position: usize, value: f64) -> Error {
        let input = |name: &String| {
            let text = self.column(name).ok()?.text(self.row(position));
            Some(format!("where `{name}` is {}, ", if text.is_empty() { "missing" } else { &text }))
        };
        let names =
            if matches!(expr.unfilled(), Expr::Name(_)) { Vec::new() } else { expr.names() };
        let cause: String = names.iter().take(3).filter_map(input).collect();
        let problem =
            format!("{cause}and a model needs finite numbers; correct it or leave it empty");
        Error::cell(self.place(position), expr.label(), value, problem)
    }

    /// The value of `expr` as numbers. A date is its days from the start of 1970.
    pub fn numbers(&self, expr: &Expr) -> Result<Cow<'a, [f64]>> {
        if self.is_date(expr) {
            let days = self.days(expr)?;
            return self.check_finite(expr, &days).map(|()| days.into());
        }
        self.as_numbers(expr, self.evaluate(expr)?)
    }

    /// The value of `expr` as labels that levels can be learned from. Numbers become levels in
    /// rising order.
    pub fn labels(&self, expr: &Expr) -> Result<Labels<'a>> {
        self.table.check_levels(&expr.names())?;
        self.any_labels(expr)
    }

    /// Like [`Self::labels`], but labels that differ only by case pass, since these are only to be
    /// matched with known levels.
    pub fn any_labels(&self, expr: &Expr) -> Result<Labels<'a>> {
        self.as_labels(expr, self.evaluate(expr)?)
    }

    /// How the column was read, if `expr` is a bare column.
    fn meaning(&self, expr: &Expr) -> Option<&'a Meaning> {
        let input = expr.as_filled().map_or(expr, |(input, _)| input);
        if let Expr::Name(name) = input { self.table.meaning(name) } else { None }
    }

    /// Each row's group, numbered from 0, by its values in the columns `names`, and the number of
    /// groups.
    pub fn groups(&self, names: &[String]) -> Result<(Vec<u32>, usize)> {
        let mut groups: Option<(Vec<u32>, usize)> = None;
        for name in names {
            let (mut codes, mut values) = match self.evaluate(&Expr::Name(name.clone()))? {
                Value::Numbers(numbers) | Value::Truths(numbers) => number_codes(&numbers),
                Value::Labels(labels) => {
                    number_codes(&Vec::from_iter(labels.codes.iter().map(|&code| f64::from(code))))
                }
            };
            if let Some((outer, _)) = groups {
                let pair =
                    |(&outer, &inner)| f64::from(outer) * values.len() as f64 + f64::from(inner);
                (codes, values) = number_codes(&Vec::from_iter(outer.iter().zip(&codes).map(pair)));
            }
            groups = Some((codes, values.len()));
        }
        Ok(groups.unwrap_or_else(|| (vec![0; self.count()], 1)))
    }

    pub(crate) fn as_labels(&self, expr: &Expr, value: Value<'a>) -> Result<Labels<'a>> {
        match value {
            Value::Labels(labels) => Ok(labels),
            Value::Truths(truths) => Ok(Labels::new(
                Vec::from_iter(
                    truths
                        .iter()
                        .map(|&truth| if truth.is_nan() { Labels::MISSING } else { truth as u32 }),
                ),
                vec!["FALSE".into(), "TRUE".into()],
                LevelOrder::Ranked,
            )),
            Value::Numbers(numbers) => {
                match numbers.iter().position(|number| number.abs() >= 2f64.powi(53)) {
                    None => Ok(Labels::from_numbers(&numbers)),
                    Some(position) => Err(Error::cell(
                        self.place(position),
                        expr.label(),
                        numbers[position],
                        "too long a number to tell from its neighbours; put a letter before each code",
                    )),
                }
            }
        }
    }

    fn as_numbers(&self, expr: &Expr, value: Value<'a>) -> Result<Cow<'a, [f64]>> {
        let labels = match value {
            Value::Numbers(numbers) | Value::Truths(numbers) => return Ok(numbers),
            Value::Labels(labels) => labels,
        };
        let meaning = self.meaning(expr);
        let number = |level: &String| {
            let plain = level.parse().ok().filter(|number: &f64| number.is_finite());
            meaning
                .and_then(|meaning| meaning.code_of(level))
                .or(plain)
                .or(truth(level).map(f64::from))
        };
        let numbers: Vec<Option<f64>> = labels.levels.iter().map(number).collect();
        if let Expr::Name(name) = expr {
            self.check_type(name)?;
        }
        let cell = |(position, &code): (usize, &u32)| {
            numbers.get(code as usize).unwrap_or(&Some(f64::NAN)).ok_or_else(|| {
                Error::cell(
                    self.place(position),
                    expr.label(),
                    &labels.levels[code as usize],
                    "but a number is needed here; correct it or leave it empty",
                )
            })
        };
        labels.codes.iter().enumerate().map(cell).collect()
    }
}

impl RowPlaces for ModelFrame<'_> {
    fn place(&self, position: usize) -> Place {
        ModelFrame::place(self, position)
    }
}
