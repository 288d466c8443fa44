//! The syntax tree of a formula, which prints as text that parses back to it.

use std::fmt;

use serde::{Serialize, Serializer};

use super::Builtin;
use crate::text::names::quoted_name;
use crate::text::numbers::format_number;

/// Binary operators, from the loosest binding to the tightest.
pub(super) const OPERATORS: [&[&str]; 8] = [
    &["||", "|"],
    &["&"],
    &["<=", ">=", "==", "!=", "<", ">"],
    &["+", "-"],
    &["*", "/"],
    &["%in%"],
    &[":"],
    &["^"],
];
/// The index of the comparisons in [`OPERATORS`].
pub(super) const COMPARISON: usize = 2;

/// An expression over columns.
#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    /// A column.
    Name(String),
    /// `.`, for all other columns.
    Dot,
    /// A number.
    Number(f64),
    /// `TRUE`, `FALSE`, `NA` or `Inf`.
    Constant(&'static str),
    /// Quoted text.
    Text(String),
    /// An expression in parentheses.
    Group(Box<Expr>),
    /// `-x` or `!x`.
    Prefix(char, Box<Expr>),
    /// Operands joined by operators that bind alike. A list, so that a long sum is not a deep tree.
    Chain(Box<Expr>, Vec<(&'static str, Expr)>),
    /// A function, and its arguments with any keywords.
    Call(String, Vec<(Option<String>, Expr)>),
}

impl Expr {
    /// The function that it calls, if it is a call of a known one.
    pub(crate) fn function(&self) -> Option<Builtin> {
        if let Self::Call(name, _) = self { Builtin::named(name) } else { None }
    }

    /// The expressions that it is computed from. Arguments with keywords are settings, and are not
    /// among them.
    pub(crate) fn operands(&self) -> Vec<&Self> {
        match self {
            Self::Group(inner) | Self::Prefix(_, inner) => vec![inner],
            Self::Chain(first, rest) => {
                std::iter::once(&**first).chain(rest.iter().map(|link| &link.1)).collect()
            }
            Self::Call(_, arguments) => {
                let positional = arguments.iter().filter(|argument| argument.0.is_none());
                // The level in relevel(g, b) needs no quotes, and is no column.
                let most = if self.function() == Some(Builtin::Relevel) { 1 } else { usize::MAX };
                positional.take(most).map(|argument| &argument.1).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The same expression, with what `map` makes of each operand and its index.
    pub(crate) fn map_operands(&self, mut map: impl FnMut(usize, &Self) -> Self) -> Self {
        let mut mapped = self.clone();
        for (index, operand) in mapped.operands_mut().into_iter().enumerate() {
            *operand = map(index, operand);
        }
        mapped
    }

    fn operands_mut(&mut self) -> Vec<&mut Self> {
        let count = self.operands().len();
        match self {
            Self::Group(inner) | Self::Prefix(_, inner) => vec![inner],
            Self::Chain(first, rest) => std::iter::once(&mut **first)
                .chain(rest.iter_mut().map(|link| &mut link.1))
                .collect(),
            Self::Call(_, arguments) => {
                let positional = arguments.iter_mut().filter(|argument| argument.0.is_none());
                positional.take(count).map(|argument| &mut argument.1).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The first part of it, itself included, that passes `test`.
    pub(crate) fn find(&self, test: &impl Fn(&Self) -> bool) -> Option<&Self> {
        if test(self) {
            return Some(self);
        }
        self.operands().into_iter().find_map(|operand| operand.find(test))
    }

    /// Appends the names of the columns that it reads.
    pub fn collect_names(&self, names: &mut Vec<String>) {
        match self {
            Self::Name(name) => names.push(name.clone()),
            _ => self.operands().into_iter().for_each(|operand| operand.collect_names(names)),
        }
    }

    /// The names of the columns that it reads.
    pub fn names(&self) -> Vec<String> {
        let mut names = Vec::new();
        self.collect_names(&mut names);
        names
    }

    /// The function and the argument of a call that has just one.
    pub fn as_call(&self) -> Option<(&str, &Self)> {
        let Self::Call(function, arguments) = self else { return None };
        if let [(None, inner)] = &arguments[..] { Some((function, inner)) } else { None }
    }

    /// The x of `C(x)`, under any of its names.
    pub fn as_factor(&self) -> Option<&Self> {
        self.as_call().filter(|_| self.function() == Some(Builtin::Factor)).map(|call| call.1)
    }

    /// Replaces the name of each column that it reads.
    pub(crate) fn rename(
        &mut self,
        rename: &impl Fn(&str) -> crate::Result<String>,
    ) -> crate::Result<()> {
        if let Self::Name(name) = self {
            *name = rename(name)?;
        }
        self.operands_mut().into_iter().try_for_each(|operand| operand.rename(rename))
    }

    /// Its name in a table or a message: a bare column has no back-quotes there, and no fill shows.
    pub fn label(&self) -> String {
        match self {
            Self::Name(name) => name.clone(),
            _ if self.has_fill() => self.unfilled().label(),
            other => other.to_string(),
        }
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Name(name) => out.write_str(&quoted_name(name)),
            Self::Dot => out.write_str("."),
            Self::Number(value) => out.write_str(&format_number(*value)),
            Self::Constant(word) => out.write_str(word),
            Self::Text(text) => write!(out, "\"{}\"", text.replace('"', "\"\"")),
            Self::Group(inner) => write!(out, "({inner})"),
            Self::Prefix(sign, inner) => write!(out, "{sign}{inner}"),
            Self::Chain(first, rest) => {
                write!(out, "{first}")?;
                rest.iter().try_for_each(|(operator, operand)| match *operator {
                    "^" | ":" | "/" => write!(out, "{operator}{operand}"),
                    _ => write!(out, " {operator} {operand}"),
                })
            }
            Self::Call(function, arguments) => {
                let argument = |(keyword, value): &(Option<String>, Self)| {
                    keyword
                        .as_ref()
                        .map_or(value.to_string(), |keyword| format!("{keyword} = {value}"))
                };
                write!(
                    out,
                    "{function}({})",
                    arguments.iter().map(argument).collect::<Vec<_>>().join(", ")
                )
            }
        }
    }
}

impl Serialize for Expr {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
