//! Computes with dates: their parts, and their days from the start of 1970.

use chrono::{Datelike, NaiveDateTime};

use super::ModelFrame;
use crate::error::{Error, Result};
use crate::formula::{Builtin, Expr};
use crate::message::Message;
use crate::table::Column;
use crate::text::dates::{DateOrder, DateProblem, days_of, parse_date};

/// What is wrong with a cell of a column that is written in `order`, worded to follow its value.
fn explained(problem: DateProblem, order: Option<DateOrder>) -> Message {
    match (problem, order) {
        (DateProblem::NotADate, _) => "but a date is needed here; write it as 2024-01-31 or 2024-01-31 13:45, or name it in `--missing`".into(),
        (DateProblem::OpenOrder, _) => "which could have its day or its month first; say which with `--date-order dmy` or `--date-order mdy`".into(),
        (DateProblem::ShortYear, _) => "which has no year of four digits, so the order of its parts is unclear; give `--date-order dmy`, `--date-order mdy` or `--date-order ymd`".into(),
        (DateProblem::NoSuchDay, Some(order @ (DateOrder::Dmy | DateOrder::Mdy))) => message!(
            "which is no day of the calendar, in a column that is read with the {} first; correct it, name it in `--missing`, or give another `--date-order`",
            if order == DateOrder::Dmy { "day" } else { "month" }
        ),
        (DateProblem::NoSuchDay, _) => "which is no day of the calendar; correct it, or name it in `--missing`".into(),
    }
}

impl ModelFrame<'_> {
    /// Whether `expr` is a column of dates, or a choice between such columns.
    pub fn is_date(&self, expr: &Expr) -> bool {
        match (expr, expr.function(), &expr.operands()[..]) {
            (Expr::Name(name), ..) => self.table.date_style(name).is_some(),
            (Expr::Group(_), _, [inner]) | (_, Some(Builtin::Identity), [inner]) => {
                self.is_date(inner)
            }
            (_, Some(Builtin::IfElse), [_, yes, no]) => {
                let goes_with_a_date = |other: &Expr| {
                    self.is_date(other)
                        || other.quoted_date().is_some()
                        || *other == Expr::Constant("NA")
                };
                (self.is_date(yes) && goes_with_a_date(no))
                    || (self.is_date(no) && goes_with_a_date(yes))
            }
            _ => false,
        }
    }

    /// The days from the start of 1970 of an `expr` that [`Self::is_date`].
    pub(super) fn days(&self, expr: &Expr) -> Result<Vec<f64>> {
        match (expr, &expr.operands()[..]) {
            (Expr::Name(name), _) => self.of_dates(name, days_of),
            (_, [test, yes, no]) => Ok(super::compute::picked(
                &self.operand(test)?,
                &self.operand(yes)?,
                &self.operand(no)?,
            )),
            (_, operands) => self.days(operands[0]),
        }
    }

    /// The months from the start of year 0 to each date of the column `name`, or NaN.
    pub fn months(&self, name: &str) -> Result<Vec<f64>> {
        self.of_dates(name, |date| f64::from(12 * date.year()) + f64::from(date.month0()))
    }

    /// What `value` makes of each row's date in the column `name`, or NaN where that is missing.
    pub(super) fn of_dates(
        &self,
        name: &str,
        value: impl Fn(NaiveDateTime) -> f64,
    ) -> Result<Vec<f64>> {
        let (column, order) =
            (self.column(name)?, self.table.date_style(name).and_then(|style| style.order));
        let refusal = |position: usize| {
            let text = column.text(self.row(position));
            let problem = parse_date(&text, order).err().unwrap_or(DateProblem::NotADate);
            Error::cell(self.place(position), name, text, explained(problem, order))
        };
        let Column::Labels(labels) = column else {
            // A column without any value is read as numbers.
            let present = self.lacks(&Expr::Name(name.into()))?.iter().position(|lacks| !lacks);
            return present
                .map_or(Ok(vec![f64::NAN; self.count()]), |position| Err(refusal(position)));
        };
        let is_own = self.replaced.iter().all(|replaced| replaced.0 != name);
        let moments = is_own.then(|| self.table.moments(name)).flatten();
        let moments = moments.unwrap_or_else(|| labels.moments(order));
        let of_row = |position: usize| match moments.get(labels.codes[self.row(position)] as usize)
        {
            Some(moment) => moment.map(&value).ok_or_else(|| refusal(position)),
            None => Ok(f64::NAN),
        };
        (0..self.count()).map(of_row).collect()
    }
}
