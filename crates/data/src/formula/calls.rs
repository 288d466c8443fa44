//! What an expression's calls and constants mean: their arguments, lists and comparisons.

use super::{Builtin, Calendar, Expr};
use crate::error::{Error, Result};
use crate::limits::LIST_VALUES;
use crate::table::truth;
use crate::text::dates::{days_of, parse_date};
use crate::text::numbers::{format_number, whole_spelling};

/// The arguments of `cut` after its first, in R's order.
pub(super) const CUT_SETTINGS: [&str; 4] = ["breaks", "labels", "include.lowest", "right"];

impl Expr {
    /// Whether it is learned from all the fitted rows, as a spline is, and so cannot be computed
    /// from one row alone.
    pub(crate) fn is_learned(&self) -> bool {
        use Builtin::*;
        match self.function() {
            Some(Factor) => self.as_factor().is_none(),
            Some(Cut) => self.interval_count().is_some(),
            Some(Relevel | Scale | Polynomial | NaturalSpline | BSpline | RestrictedSpline) => true,
            function => matches!(function, Some(Smooth | Words)),
        }
    }

    /// Whether it may have a value in a row where one of its columns has none.
    pub fn tolerates_missing(&self) -> bool {
        self.find(&|part| {
            part.is_missingness()
                || matches!(part.function(), Some(Builtin::IfElse | Builtin::Filled))
        })
        .is_some()
    }

    /// Whether it is `is.na(…)`, which depends only on whether its argument is missing.
    pub fn is_missingness(&self) -> bool {
        matches!(self.function(), Some(Builtin::IsMissing | Builtin::Indicator))
    }

    /// For a call such as `month(x)`: the part of a date, and the column.
    pub(crate) fn as_calendar(&self) -> Option<(Calendar, &str)> {
        match (self.function(), self.as_call()) {
            (Some(Builtin::Calendar(part)), Some((_, Self::Name(name)))) => Some((part, name)),
            _ => None,
        }
    }

    /// The days from 1970, if it is a date in quotes.
    pub(crate) fn quoted_date(&self) -> Option<f64> {
        let Self::Text(text) = self else { return None };
        parse_date(text, None).ok().map(days_of)
    }

    /// Whether its labels are made by the formula, and are neither numbers nor a column's own.
    pub(crate) fn makes_labels(&self) -> bool {
        let is_text = |branch: &&Self| matches!(branch, Self::Text(_)) || branch.makes_labels();
        match self.function() {
            Some(Builtin::IfElse) => self.operands().iter().skip(1).any(is_text),
            function => function == Some(Builtin::Cut),
        }
    }

    /// The expression without any parentheses, `I()` or `C()` around it.
    pub(crate) fn unwrapped(&self) -> &Self {
        match (self, self.function(), &self.operands()[..]) {
            (Self::Group(inner), ..) => inner.unwrapped(),
            (_, Some(Builtin::Identity | Builtin::Factor), [inner]) => inner.unwrapped(),
            _ => self,
        }
    }

    /// The n of `cut(x, n)`.
    pub(crate) fn interval_count(&self) -> Option<f64> {
        self.settings(CUT_SETTINGS).ok()?[0]?.constant()
    }

    /// What a term is made from: the x of `ns(x, 3)` or of `relevel(factor(x), "b")`, or else
    /// itself.
    pub(crate) fn source(&self) -> &Self {
        match self.operands().first() {
            Some(inner) if self.is_learned() || self.as_factor().is_some() => {
                if inner.as_factor().is_some() { inner.source() } else { inner }
            }
            _ => self,
        }
    }

    /// The arguments of a call after its first, matched to `keywords` by name and then by position.
    pub(crate) fn settings<const N: usize>(
        &self,
        keywords: [&str; N],
    ) -> Result<[Option<&Self>; N]> {
        let refusal = || {
            Error::Formula(match N {
                0 => message!("`{self}` takes one column and nothing else"),
                _ => {
                    message!("`{self}` takes a column and then only `{}=`", keywords.join("=`, `"))
                }
            })
        };
        let Self::Call(_, arguments) = self else { return Err(refusal()) };
        let [(None, _), given @ ..] = &arguments[..] else { return Err(refusal()) };
        let (named, positional): (Vec<_>, Vec<_>) = given.iter().partition(|pair| pair.0.is_some());
        let mut found = [None; N];
        for (keyword, value) in named.into_iter().chain(positional) {
            let suits =
                |&index: &usize| keyword.as_ref().is_none_or(|word| word == keywords[index]);
            let free = (0..N).filter(suits).find(|&index| found[index].is_none());
            found[free.ok_or_else(refusal)?] = Some(value);
        }
        Ok(found)
    }

    /// Its value, if it is a number as written, such as `-1.5`, `Inf` or `TRUE`.
    pub(crate) fn constant(&self) -> Option<f64> {
        match self {
            Self::Number(value) => Some(*value),
            Self::Constant("Inf") => Some(f64::INFINITY),
            Self::Constant("NA") => Some(f64::NAN),
            Self::Constant(truth) => Some(f64::from(*truth == "TRUE")),
            Self::Prefix('-', inner) => inner.constant().map(|value| -value),
            Self::Group(inner) => inner.constant(),
            _ => None,
        }
    }

    /// The constant with this value.
    pub(crate) fn of_number(value: f64) -> Self {
        let size =
            if value.is_infinite() { Self::Constant("Inf") } else { Self::Number(value.abs()) };
        if value < 0.0 { Self::Prefix('-', size.into()) } else { size }
    }

    /// The value of a setting that is true or false.
    pub(crate) fn flag(&self) -> Result<bool> {
        match self.label().as_str() {
            "TRUE" | "True" | "T" => Ok(true),
            "FALSE" | "False" | "F" => Ok(false),
            _ => Err(Error::Formula(message!("`{self}` is neither TRUE nor FALSE"))),
        }
    }

    /// The constants in `c(…)` or in `1:5`, or the one that it is.
    pub(crate) fn list(&self) -> Result<Vec<Self>> {
        match self {
            Self::Call(name, items) if name == "c" => {
                let mut all = Vec::new();
                for (_, item) in items {
                    all.append(&mut item.list()?);
                    check_length(all.len() as f64)?;
                }
                Ok(all)
            }
            Self::Chain(first, rest)
                if let [(":", last)] = &rest[..]
                    && let (Some(first), Some(last)) = (first.constant(), last.constant()) =>
            {
                let (steps, sign) = ((last - first).abs().floor(), (last - first).signum());
                check_length(steps + 1.0)?;
                Ok((0..=steps as u32)
                    .map(|index| Self::of_number(first + sign * f64::from(index)))
                    .collect())
            }
            Self::Text(_) => Ok(vec![self.clone()]),
            _ if self.constant().is_some() => Ok(vec![self.clone()]),
            _ => Err(Error::Formula(message!(
                "`{self}` is not a list of values; write them out, as in c(10, 20) or c(\"a\", \"b\")"
            ))),
        }
    }

    /// The numbers of a list, in rising order.
    pub(crate) fn sorted_numbers(&self) -> Result<Vec<f64>> {
        let number = |item: &Self| {
            item.constant()
                .filter(|value| !value.is_nan())
                .ok_or_else(|| Error::Formula(message!("`{self}` must hold only numbers")))
        };
        let mut numbers: Vec<f64> = self.list()?.iter().map(number).collect::<Result<_>>()?;
        numbers.sort_by(f64::total_cmp);
        Ok(numbers)
    }

    /// For `x %in% list`, `x == "a"` or `x != "a"`: x, the values, and whether x should be among
    /// them.
    pub(crate) fn as_membership(&self) -> Result<Option<(&Self, Vec<Self>, bool)>> {
        let Self::Chain(first, rest) = self else { return Ok(None) };
        Ok(match (&**first, &rest[..]) {
            (side, [("%in%", list)]) => Some((side, list.list()?, true)),
            (side, [(operator @ ("==" | "!="), text @ Self::Text(_))])
            | (text @ Self::Text(_), [(operator @ ("==" | "!="), side)]) => {
                Some((side, vec![text.clone()], *operator == "=="))
            }
            _ => None,
        })
    }

    /// For a comparison with a number, as in `x > 0.1` or `3 <= x`: x, the operator from x's side,
    /// and the number.
    pub(crate) fn as_threshold(&self) -> Option<(&Self, &'static str, f64)> {
        let Self::Chain(first, rest) = self else { return None };
        let [(operator, second)] = &rest[..] else { return None };
        let mirrors =
            [("<", ">"), (">", "<"), ("<=", ">="), (">=", "<="), ("==", "=="), ("!=", "!=")];
        let mirror = mirrors.into_iter().find(|pair| pair.0 == *operator)?.1;
        match second.constant() {
            Some(bound) => Some((first, operator, bound)),
            None => Some((second, mirror, first.constant()?)),
        }
    }

    /// Whether this constant equals `level`: as text, as a yes-or-no word, or by value. If the
    /// level is a value label, `code` is the number behind it.
    pub(crate) fn matches(&self, level: &str, code: Option<f64>) -> bool {
        match self {
            Self::Text(text) => {
                text == whole_spelling(level)
                    || text == level
                    || truth(text).is_some_and(|own| truth(level) == Some(own))
            }
            _ => code.or(level.parse().ok()).or(truth(level).map(f64::from)) == self.constant(),
        }
    }

    /// A constant as the name of a level.
    pub(crate) fn as_level(&self) -> String {
        match self {
            Self::Text(level) | Self::Name(level) => level.clone(),
            Self::Constant(word) => (*word).into(),
            other => other.constant().map_or_else(|| other.to_string(), format_number),
        }
    }
}

fn check_length(length: f64) -> Result<()> {
    if length <= LIST_VALUES as f64 {
        return Ok(());
    }
    Err(Error::Limit {
        what: "a list in the formula".into(),
        limit: LIST_VALUES,
        advice: "compare with its ends, as in I(x >= 1 & x <= 50000)",
    })
}
