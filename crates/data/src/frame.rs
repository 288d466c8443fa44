//! The rows of a table that a job uses, and the values of expressions on them.

use std::borrow::Cow;

use crate::error::{Error, Place, Result};
use crate::formula::Expr;
use crate::number::format_number;
use crate::table::{Column, Labels, LevelOrder, Table, number_codes, truth};

/// What an expression evaluates to.
pub enum Value<'a> {
    /// Finite numbers.
    Numbers(Cow<'a, [f64]>),
    /// The results of a comparison, as 0 and 1.
    Truths(Vec<f64>),
    /// Labels.
    Labels(Labels<'a>),
}

/// Chosen rows of a table, in a chosen order.
#[derive(Clone)]
pub struct Frame<'a> {
    table: &'a Table<'a>,
    /// `None` for all rows in their own order, which lets columns be borrowed.
    rows: Option<Vec<usize>>,
    replaced: Option<(&'a str, &'a Column<'a>)>,
}

impl<'a> Frame<'a> {
    /// The rows that have a value in each of `columns`, and for each column the rows that do not.
    pub fn complete(table: &'a Table<'a>, columns: &[String]) -> Result<(Self, Vec<Vec<usize>>)> {
        let gaps = |name: &String| {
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
        };
        let gaps: Vec<Vec<usize>> = columns.iter().map(gaps).collect::<Result<_>>()?;
        let mut frame = Self { table, rows: None, replaced: None };
        if gaps.iter().any(|rows| !rows.is_empty()) {
            let mut whole = vec![true; table.rows()];
            gaps.iter().flatten().for_each(|&row| whole[row] = false);
            frame.rows = Some((0..table.rows()).filter(|&row| whole[row]).collect());
        }
        Ok((frame, gaps))
    }

    /// The rows of `table` that have the columns of `exprs`.
    pub fn having(table: &'a Table<'a>, exprs: &[&Expr]) -> Result<Self> {
        let mut names = Vec::new();
        exprs.iter().for_each(|expr| expr.collect_names(&mut names));
        Ok(Self::complete(table, &names)?.0)
    }

    /// The given rows of `table`.
    pub fn of_rows(table: &'a Table<'a>, rows: Vec<usize>) -> Self {
        Self { table, rows: None, replaced: None }.select(rows)
    }

    /// One value for each row of the table from one for each of these rows, with NaN elsewhere.
    pub fn spread(&self, values: Vec<f64>) -> Vec<f64> {
        let Some(rows) = &self.rows else { return values };
        let mut all = vec![f64::NAN; self.table.rows()];
        rows.iter().zip(values).for_each(|(&row, value)| all[row] = value);
        all
    }

    /// Some of these rows, by their places here.
    pub fn select(&self, places: impl IntoIterator<Item = usize>) -> Self {
        let rows: Vec<usize> = places.into_iter().map(|place| self.row(place)).collect();
        let untouched = rows.iter().copied().eq(0..self.table.rows());
        Self { table: self.table, rows: (!untouched).then_some(rows), replaced: self.replaced }
    }

    /// The same rows with other values in one column, which has one for each row of the table.
    pub fn replacing(&self, name: &'a str, column: &'a Column<'a>) -> Self {
        Self { replaced: Some((name, column)), ..self.clone() }
    }

    /// The table that the rows come from.
    pub fn table(&self) -> &'a Table<'a> {
        self.table
    }

    /// The number of rows.
    pub fn count(&self) -> usize {
        self.rows.as_ref().map_or(self.table.rows(), Vec::len)
    }

    /// The table's row at a place here.
    pub fn row(&self, place: usize) -> usize {
        self.rows.as_ref().map_or(place, |rows| rows[place])
    }

    /// Where a row is, for a message.
    pub fn place(&self, place: usize) -> Place {
        self.table.place(self.row(place))
    }

    fn gather<T: Copy>(&self, values: &'a [T]) -> Cow<'a, [T]> {
        self.rows
            .as_ref()
            .map_or(values.into(), |rows| rows.iter().map(|&row| values[row]).collect())
    }

    fn column(&self, name: &str) -> Result<&'a Column<'a>> {
        self.replaced
            .filter(|replaced| replaced.0 == name)
            .map_or_else(|| self.table.column(name), |replaced| Ok(replaced.1))
    }

    /// The sparse matrix that `expr` names, if it names one.
    pub(crate) fn features(&self, expr: &Expr) -> Option<&'a oddsfit_kernels::Sparse<'a>> {
        let Expr::Name(name) = expr else { return None };
        if let Ok(Column::Features(features)) = self.column(name) { Some(features) } else { None }
    }

    /// Refuses a file's column of labels that looks like numbers with a slip among them.
    pub fn check_doubt(&self, name: &str) -> Result<()> {
        match self.column(name)? {
            column @ Column::Labels(Labels { doubt: Some((row, problem)), .. }) => {
                Err(Error::cell(self.table.place(*row), name, column.text(*row), problem))
            }
            _ => Ok(()),
        }
    }

    /// The value of `expr` in each row.
    pub fn evaluate(&self, expr: &Expr) -> Result<Value<'a>> {
        let value = self.compute(expr)?;
        if let Value::Numbers(numbers) = &value
            && !matches!(expr, Expr::Name(name) if self.replaced.is_none() && self.table.is_finite(name))
            && !oddsfit_kernels::sum(numbers).is_finite()
            && let Some(place) = numbers.iter().position(|number| !number.is_finite())
        {
            let mut names = Vec::new();
            expr.collect_names(&mut names);
            let input = |name: &String| {
                Ok(format!("where `{name}` is {}, ", self.column(name)?.text(self.row(place))))
            };
            let cause = names
                .iter()
                .filter(|_| !matches!(expr, Expr::Name(_)))
                .take(3)
                .map(input)
                .collect::<Result<String>>()?;
            return Err(Error::cell(
                self.place(place),
                expr.label(),
                numbers[place],
                format!("{cause}and a model needs finite numbers; correct it or leave it empty"),
            ));
        }
        Ok(value)
    }

    /// The value of `expr` as numbers.
    pub fn numbers(&self, expr: &Expr) -> Result<Cow<'a, [f64]>> {
        self.as_numbers(expr, self.evaluate(expr)?)
    }

    /// The value of `expr` as labels. Numbers become levels in rising order.
    pub fn labels(&self, expr: &Expr) -> Result<Labels<'a>> {
        let labels = self.as_labels(expr, self.evaluate(expr)?)?;
        labels
            .conflict
            .as_ref()
            .map_or(Ok(()), |conflict| Err(Error::column(expr.label(), conflict)))?;
        Ok(labels)
    }

    /// A number for each row's value of the column `name`, from 0, and how many numbers there are.
    pub fn groups(&self, name: &str) -> Result<(Vec<u32>, usize)> {
        let (codes, values) = match self.evaluate(&Expr::Name(name.into()))? {
            Value::Numbers(numbers) => number_codes(&numbers),
            Value::Truths(truths) => number_codes(&truths),
            Value::Labels(labels) => {
                number_codes(&labels.codes.iter().map(|&code| f64::from(code)).collect::<Vec<_>>())
            }
        };
        Ok((codes, values.len()))
    }

    pub(crate) fn as_labels(&self, expr: &Expr, value: Value<'a>) -> Result<Labels<'a>> {
        match value {
            Value::Labels(labels) => Ok(labels),
            Value::Truths(truths) => Ok(Labels::new(
                truths.iter().map(|&truth| truth as u32).collect::<Vec<_>>(),
                vec!["FALSE".into(), "TRUE".into()],
                LevelOrder::Ranked,
            )),
            Value::Numbers(numbers) => {
                match numbers.iter().position(|number| number.abs() >= 2f64.powi(53)) {
                    None => Ok(Labels::from_numbers(&numbers)),
                    Some(place) => Err(Error::cell(
                        self.place(place),
                        expr.label(),
                        numbers[place],
                        "too long a number to tell from its neighbours; put a letter before each code",
                    )),
                }
            }
        }
    }

    fn as_numbers(&self, expr: &Expr, value: Value<'a>) -> Result<Cow<'a, [f64]>> {
        let labels = match value {
            Value::Numbers(numbers) => return Ok(numbers),
            Value::Truths(truths) => return Ok(truths.into()),
            Value::Labels(labels) => labels,
        };
        let number = |level: &String| {
            level
                .parse()
                .ok()
                .filter(|number: &f64| number.is_finite())
                .or(truth(level).map(f64::from))
        };
        let numbers: Vec<Option<f64>> = labels.levels.iter().map(number).collect();
        if let Expr::Name(name) = expr {
            self.check_doubt(name)?;
        }
        let cell = |(place, &code): (usize, &u32)| {
            numbers[code as usize].ok_or_else(|| {
                Error::cell(
                    self.place(place),
                    expr.label(),
                    &labels.levels[code as usize],
                    "but a number is needed here; correct it or leave it empty",
                )
            })
        };
        labels.codes.iter().enumerate().map(cell).collect()
    }

    fn operand(&self, expr: &Expr) -> Result<Cow<'a, [f64]>> {
        self.as_numbers(expr, self.compute(expr)?)
    }

    fn compute(&self, expr: &Expr) -> Result<Value<'a>> {
        let mapped = |inner: &Expr, map: fn(f64) -> f64| {
            Ok::<Vec<f64>, Error>(self.operand(inner)?.iter().map(|&x| map(x)).collect())
        };
        Ok(match expr {
            Expr::Name(name) => match self.column(name)? {
                Column::Numbers(numbers) => Value::Numbers(self.gather(numbers)),
                Column::Labels(labels) => Value::Labels(Labels {
                    codes: self.gather(&labels.codes),
                    levels: labels.levels.clone(),
                    order: labels.order,
                    doubt: None,
                    conflict: labels.conflict.clone(),
                }),
                Column::Features(_) => {
                    return Err(Error::column(
                        name,
                        "is a whole matrix; use it as a term by itself",
                    ));
                }
                Column::Unusable(problem) => return Err(Error::column(name, problem)),
            },
            Expr::Number(value) => Value::Numbers(vec![*value; self.count()].into()),
            Expr::Group(inner) => self.compute(inner)?,
            Expr::Prefix('-', inner) => Value::Numbers(mapped(inner, |x| -x)?.into()),
            Expr::Prefix(_, inner) => Value::Truths(mapped(inner, |x| f64::from(x == 0.0))?),
            Expr::Chain(first, rest) => match (&**first, &rest[..]) {
                (side, [(operator @ ("==" | "!="), Expr::Text(text))])
                | (Expr::Text(text), [(operator @ ("==" | "!="), side)]) => {
                    let labels = self.as_labels(side, self.compute(side)?)?;
                    let holds: Vec<f64> = labels
                        .levels
                        .iter()
                        .map(|level| f64::from((level == text) == (*operator == "==")))
                        .collect();
                    Value::Truths(labels.codes.iter().map(|&code| holds[code as usize]).collect())
                }
                _ => rest.iter().try_fold(self.compute(first)?, |left, (operator, right)| {
                    self.apply(self.as_numbers(first, left)?, operator, right)
                })?,
            },
            Expr::Call(function, arguments) => match (function.as_str(), &arguments[..]) {
                ("I", [(None, inner)]) => self.compute(inner)?,
                _ if let Some(inner) = expr.as_factor() => {
                    Value::Labels(self.as_labels(inner, self.evaluate(inner)?)?)
                }
                (name, [(None, inner)]) if let Some(map) = elementary(name) => {
                    Value::Numbers(mapped(inner, map)?.into())
                }
                _ => {
                    let known = "I, log, log2, log10, log1p, logit, exp, sqrt and abs take one argument; C, scale, poly, ns and text make whole terms";
                    return Err(Error::Formula(format!("`{expr}` cannot be computed: {known}")));
                }
            },
            Expr::Dot | Expr::Text(_) => {
                return Err(Error::Formula(format!(
                    "{expr} is not a value here; text can only be compared, with == or !="
                )));
            }
        })
    }

    fn apply(&self, left: Cow<[f64]>, operator: &str, right: &Expr) -> Result<Value<'a>> {
        let combine: fn(f64, f64) -> f64 = match operator {
            "+" => |a, b| a + b,
            "-" => |a, b| a - b,
            "*" => |a, b| a * b,
            "/" => |a, b| a / b,
            "^" => |a, b| if b == 2.0 { a * a } else { a.powf(b) },
            "<" => |a, b| f64::from(a < b),
            "<=" => |a, b| f64::from(a <= b),
            ">" => |a, b| f64::from(a > b),
            ">=" => |a, b| f64::from(a >= b),
            "==" => |a, b| f64::from(a == b),
            "!=" => |a, b| f64::from(a != b),
            "&" => |a, b| f64::from(a != 0.0 && b != 0.0),
            "|" => |a, b| f64::from(a != 0.0 || b != 0.0),
            _ => {
                return Err(Error::Formula(format!(
                    "`{operator}` is not arithmetic; multiply with `*`"
                )));
            }
        };
        let (others, arithmetic) = (self.operand(right)?, "+-*/^".contains(operator));
        // A comparison would turn a NaN into an innocent FALSE.
        if let Some(place) = left
            .iter()
            .zip(others.iter())
            .position(|(a, b)| !arithmetic && (a.is_nan() || b.is_nan()))
        {
            return Err(Error::cell(
                self.place(place),
                format!("… {operator} {right}"),
                format_number(f64::NAN),
                "so it cannot be compared; correct the row or leave it empty",
            ));
        }
        let results: Vec<f64> =
            left.iter().zip(others.iter()).map(|(&a, &b)| combine(a, b)).collect();
        Ok(if arithmetic { Value::Numbers(results.into()) } else { Value::Truths(results) })
    }
}

fn elementary(name: &str) -> Option<fn(f64) -> f64> {
    Some(match name.strip_prefix("np.").unwrap_or(name) {
        "log" => f64::ln,
        "log2" => f64::log2,
        "log10" => f64::log10,
        "log1p" => f64::ln_1p,
        "logit" => |share| (share / (1.0 - share)).ln(),
        "exp" => f64::exp,
        "sqrt" => f64::sqrt,
        "abs" => f64::abs,
        _ => return None,
    })
}
