//! Evaluates a formula's arithmetic and functions. A missing value is NaN, and propagates as R's
//! `NA` does.

use std::borrow::Cow;

use super::{ModelFrame, Value};
use crate::error::{Error, Result};
use crate::formula::{Builtin, Expr, Intervals};
use crate::table::{Column, Labels, LevelOrder};
use crate::text::numbers::float32_twin;

impl Value<'_> {
    /// Whether each row has no value.
    pub(super) fn missing(&self) -> Vec<bool> {
        match self {
            Self::Numbers(values) | Self::Truths(values) => {
                values.iter().map(|x| x.is_nan()).collect()
            }
            Self::Labels(labels) => {
                labels.codes.iter().map(|&code| code == Labels::MISSING).collect()
            }
        }
    }
}

/// 1 or 0 for a comparison of `a` and `b`, unless one is missing.
fn logical(holds: bool, a: f64, b: f64) -> f64 {
    if a.is_nan() || b.is_nan() { f64::NAN } else { f64::from(holds) }
}

fn is_true(value: f64) -> bool {
    value.abs() > 0.0
}

fn zipped<'a>(left: &[f64], right: &[f64], combine: fn(f64, f64) -> f64) -> Cow<'a, [f64]> {
    left.iter().zip(right).map(|(&a, &b)| combine(a, b)).collect()
}

/// `yes` where `test` holds and `no` where it does not.
pub(super) fn picked(test: &[f64], yes: &[f64], no: &[f64]) -> Vec<f64> {
    let of_row = |(row, &test): (usize, &f64)| match test {
        _ if test.is_nan() => test,
        0.0 => no[row],
        _ => yes[row],
    };
    test.iter().enumerate().map(of_row).collect()
}

impl<'a> ModelFrame<'a> {
    pub(super) fn operand(&self, expr: &Expr) -> Result<Cow<'a, [f64]>> {
        match expr.quoted_date() {
            Some(days) => Ok(vec![days; self.count()].into()),
            None if self.is_date(expr) => Ok(self.days(expr)?.into()),
            None => self.as_numbers(expr, self.compute(expr)?),
        }
    }

    fn mapped(&self, inner: &Expr, map: fn(f64) -> f64) -> Result<Cow<'a, [f64]>> {
        Ok(self.operand(inner)?.iter().map(|&x| map(x)).collect())
    }

    /// Whether a chain is such as `day > 2024-01-31`, whose right side is a subtraction.
    fn compares_date_with_number(&self, first: &Expr, rest: &[(&str, Expr)]) -> bool {
        let [("<" | ">" | "<=" | ">=" | "==" | "!=", second)] = rest else { return false };
        let is_number = |side: &Expr| {
            side.find(&|part| matches!(part, Expr::Name(_) | Expr::Text(_))).is_none()
        };
        (is_number(second) && self.is_date(first)) || (is_number(first) && self.is_date(second))
    }

    pub(super) fn compute(&self, expr: &Expr) -> Result<Value<'a>> {
        let repeated = || vec![expr.constant().unwrap_or(f64::NAN); self.count()].into();
        Ok(match expr {
            Expr::Name(name) => match self.column(name)? {
                Column::Numbers(numbers) => Value::Numbers(self.gather(numbers)),
                Column::Labels(labels) => {
                    Value::Labels(labels.with_codes(self.gather(&labels.codes)))
                }
                Column::Features(_) => {
                    return Err(Error::column(
                        name,
                        "is a whole matrix; use it as a term by itself",
                    ));
                }
                Column::Unusable(problem) => return Err(Error::column(name, problem.clone())),
            },
            Expr::Number(_) | Expr::Constant("Inf") => Value::Numbers(repeated()),
            Expr::Constant(_) => Value::Truths(repeated()),
            Expr::Group(inner) => self.compute(inner)?,
            Expr::Prefix('-', inner) => Value::Numbers(self.mapped(inner, |x| -x)?),
            Expr::Prefix(_, inner) => {
                Value::Truths(self.mapped(inner, |x| logical(x == 0.0, x, x))?)
            }
            Expr::Chain(first, rest) if self.compares_date_with_number(first, rest) => {
                return Err(Error::Formula(message!(
                    "`{expr}` compares a date with a number; put a date in quotes, as in \"2024-01-31\", or compare year(…)"
                )));
            }
            Expr::Chain(..) if let Some((side, list, wanted)) = expr.as_membership()? => {
                self.membership(side, &list, wanted)?
            }
            Expr::Chain(..) if let Some((side, operator, bound)) = expr.as_threshold() => {
                let float32_bound = float32_twin(bound);
                let values = self.operand(side)?;
                let snapped = Vec::from_iter(
                    values.iter().map(|&x| if x == float32_bound { bound } else { x }),
                );
                apply(&snapped, operator, &vec![bound; snapped.len()])?
            }
            Expr::Chain(first, rest) => rest.iter().try_fold(
                Value::Numbers(self.operand(first)?),
                |left, (operator, right)| {
                    apply(&self.as_numbers(first, left)?, operator, &self.operand(right)?)
                },
            )?,
            Expr::Call(_, arguments) => self.call(expr, arguments)?,
            Expr::Dot | Expr::Text(_) => {
                return Err(Error::Formula(message!(
                    "{expr} is not a value here; text can only be compared, with ==, != or %in%, unless it is a date such as \"2024-01-31\""
                )));
            }
        })
    }

    fn call(&self, expr: &Expr, arguments: &[(Option<String>, Expr)]) -> Result<Value<'a>> {
        let positional = arguments.iter().all(|argument| argument.0.is_none());
        Ok(match (expr.function(), arguments) {
            (Some(Builtin::Identity), [(None, inner)]) => self.compute(inner)?,
            (Some(Builtin::AsNumeric), [(None, inner)]) => Value::Numbers(self.operand(inner)?),
            (Some(Builtin::Elementary(function)), [(None, inner)]) => {
                Value::Numbers(self.mapped(inner, function.map())?)
            }
            (Some(Builtin::Factor), [(None, inner)]) => {
                Value::Labels(self.as_labels(inner, self.compute(inner)?)?)
            }
            (Some(Builtin::IsMissing), [(None, inner)]) => {
                Value::Truths(self.lacks(inner)?.into_iter().map(f64::from).collect())
            }
            (Some(Builtin::Indicator), [(None, inner)]) => {
                Value::Numbers(self.lacks(inner)?.into_iter().map(f64::from).collect())
            }
            _ if let Some((input, value)) = expr.as_filled() => self.filled(input, value)?,
            _ if let Some((part, name)) = expr.as_calendar() => {
                Value::Numbers(self.of_dates(name, |moment| part.of(moment))?.into())
            }
            (Some(Builtin::IfElse), [(None, test), (None, yes), (None, no)]) => {
                self.if_else(&self.operand(test)?, yes, no)?
            }
            (Some(function @ (Builtin::Least | Builtin::Greatest)), [(_, first), rest @ ..])
                if positional =>
            {
                let extreme: fn(f64, f64) -> f64 = match function {
                    Builtin::Least => |a, b| if a < b || a.is_nan() { a } else { b },
                    _ => |a, b| if a > b || a.is_nan() { a } else { b },
                };
                Value::Numbers(rest.iter().try_fold(self.operand(first)?, |all, (_, next)| {
                    Ok::<_, Error>(zipped(&all, &self.operand(next)?, extreme))
                })?)
            }
            (Some(Builtin::Cut), [(None, inner), ..]) if !expr.is_learned() => {
                self.cut(inner, Intervals::of(expr)?)?
            }
            _ if expr.is_learned() => {
                return Err(Error::Formula(message!(
                    "`{expr}` makes a whole term from all rows, so it cannot be used inside another function or here"
                )));
            }
            _ => {
                let known = "I, log, log2, log10, log1p, logit, exp, sqrt, abs, is.na and as.numeric take one argument, ifelse takes three, \
                    and pmin and pmax any number; year, quarter, month, day, weekday and hour take a column of dates; \
                    C, relevel, cut, scale, poly, ns, bs, rcs, s and text make whole terms";
                return Err(Error::Formula(message!("`{expr}` cannot be computed: {known}")));
            }
        })
    }

    /// `input`, with the level or the number `value` where it is missing.
    fn filled(&self, input: &Expr, value: &Expr) -> Result<Value<'a>> {
        let Expr::Text(level) = value else {
            let (mut numbers, value) = (self.operand(input)?, value.constant().unwrap_or(f64::NAN));
            if numbers.iter().any(|number| number.is_nan()) {
                numbers.to_mut().iter_mut().filter(|own| own.is_nan()).for_each(|own| *own = value);
            }
            return Ok(Value::Numbers(numbers));
        };
        let mut labels = self.as_labels(input, self.compute(input)?)?;
        if labels.codes.contains(&Labels::MISSING) {
            let known = labels.levels.iter().position(|own| own == level);
            let code = known.unwrap_or(labels.levels.len()) as u32;
            labels.levels.extend(known.is_none().then(|| level.clone()));
            let codes = labels.codes.to_mut().iter_mut();
            codes.filter(|own| **own == Labels::MISSING).for_each(|own| *own = code);
        }
        Ok(Value::Labels(labels))
    }

    /// `side %in% list`, or its negation if `wanted` is false.
    fn membership(&self, side: &Expr, list: &[Expr], wanted: bool) -> Result<Value<'a>> {
        let labels = self.as_labels(side, self.compute(side)?)?;
        let meaning = self.meaning(side);
        let holds = |level: &String| {
            let code = meaning.and_then(|meaning| meaning.code_of(level));
            f64::from(list.iter().any(|item| item.matches(level, code)) == wanted)
        };
        let holds: Vec<f64> = labels.levels.iter().map(holds).collect();
        let of_row = |&code: &u32| *holds.get(code as usize).unwrap_or(&f64::NAN);
        Ok(Value::Truths(labels.codes.iter().map(of_row).collect()))
    }

    /// `ifelse(test, yes, no)`.
    fn if_else(&self, test: &[f64], yes: &Expr, no: &Expr) -> Result<Value<'a>> {
        let branch = |expr: &Expr| match expr {
            Expr::Text(text) => {
                let (codes, levels) = (vec![0; self.count()], vec![text.clone()]);
                Ok(Value::Labels(Labels::new(codes, levels, LevelOrder::Arbitrary)))
            }
            _ => self.compute(expr),
        };
        let pick = |yes: &[f64], no: &[f64]| picked(test, yes, no).into();
        Ok(match (branch(yes)?, branch(no)?) {
            (Value::Truths(yes), Value::Truths(no)) => Value::Truths(pick(&yes, &no)),
            (Value::Numbers(yes) | Value::Truths(yes), Value::Numbers(no) | Value::Truths(no)) => {
                Value::Numbers(pick(&yes, &no))
            }
            (first, second) => {
                let (yes, no) = (self.as_labels(yes, first)?, self.as_labels(no, second)?);
                let of_row = |(row, &test): (usize, &f64)| match test {
                    _ if test.is_nan() => Labels::MISSING,
                    0.0 => no.codes[row].saturating_add(yes.levels.len() as u32),
                    _ => yes.codes[row],
                };
                let codes = Vec::from_iter(test.iter().enumerate().map(of_row));
                let levels = [&yes.levels[..], &no.levels].concat();
                Value::Labels(Labels::new(codes, levels, LevelOrder::Arbitrary))
            }
        })
    }

    fn cut(&self, inner: &Expr, intervals: Intervals) -> Result<Value<'a>> {
        let code = |(position, &value): (usize, &f64)| match intervals.index_of(value) {
            Some(interval) => Ok(interval as u32),
            None if value.is_nan() => Ok(Labels::MISSING),
            None => Err(Error::cell(
                self.place(position),
                inner.label(),
                value,
                "which is in no interval of `cut`; begin its breaks with -Inf and end them with Inf, or add include.lowest=TRUE",
            )),
        };
        let codes =
            self.operand(inner)?.iter().enumerate().map(code).collect::<Result<Vec<_>>>()?;
        Ok(Value::Labels(Labels::new(codes, intervals.names, LevelOrder::Ranked)))
    }
}

fn apply<'a>(left: &[f64], operator: &str, right: &[f64]) -> Result<Value<'a>> {
    let combine: fn(f64, f64) -> f64 = match operator {
        "+" => |a, b| a + b,
        "-" => |a, b| a - b,
        "*" => |a, b| a * b,
        "/" => |a, b| a / b,
        "^" => |a, b| if b == 2.0 { a * a } else { a.powf(b) },
        "<" => |a, b| logical(a < b, a, b),
        "<=" => |a, b| logical(a <= b, a, b),
        ">" => |a, b| logical(a > b, a, b),
        ">=" => |a, b| logical(a >= b, a, b),
        "==" => |a, b| logical(a == b, a, b),
        "!=" => |a, b| logical(a != b, a, b),
        // One side may settle these alone, as in is.na(x) | x > 3.
        "&" => |a, b| if a == 0.0 || b == 0.0 { 0.0 } else { logical(true, a, b) },
        "|" => |a, b| if is_true(a) || is_true(b) { 1.0 } else { logical(false, a, b) },
        _ => {
            return Err(Error::Formula(message!(
                "`{operator}` is not arithmetic; multiply with `*`"
            )));
        }
    };
    let results = zipped(left, right, combine);
    Ok(if "+-*/^".contains(operator) { Value::Numbers(results) } else { Value::Truths(results) })
}
