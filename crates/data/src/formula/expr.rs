//! The syntax tree of a formula, which prints as text that parses back to it.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::names::quoted_name;
use crate::number::format_number;

/// Binary operators, from the loosest binding to the tightest.
pub(super) const OPERATORS: [&[&str]; 7] =
    [&["|"], &["&"], &["<=", ">=", "==", "!=", "<", ">"], &["+", "-"], &["*", "/"], &[":"], &["^"]];

/// An expression over columns.
#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    /// A column.
    Name(String),
    /// `.`, for all other columns.
    Dot,
    /// A number.
    Number(f64),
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
    /// Appends the names of the columns that it reads.
    pub fn collect_names(&self, names: &mut Vec<String>) {
        match self {
            Self::Name(name) => names.push(name.clone()),
            Self::Group(inner) | Self::Prefix(_, inner) => inner.collect_names(names),
            Self::Chain(first, rest) => std::iter::once(&**first)
                .chain(rest.iter().map(|link| &link.1))
                .for_each(|part| part.collect_names(names)),
            Self::Call(_, arguments) => arguments
                .iter()
                .filter(|argument| argument.0.is_none())
                .for_each(|argument| argument.1.collect_names(names)),
            Self::Dot | Self::Number(_) | Self::Text(_) => {}
        }
    }

    /// The function and the argument of a call that has just one.
    pub fn as_call(&self) -> Option<(&str, &Self)> {
        let Self::Call(function, arguments) = self else { return None };
        if let [(None, inner)] = &arguments[..] { Some((function, inner)) } else { None }
    }

    /// The x of `C(x)`, under any of its names.
    pub fn as_factor(&self) -> Option<&Self> {
        self.as_call()
            .filter(|call| matches!(call.0, "C" | "factor" | "as.factor"))
            .map(|call| call.1)
    }

    /// Replaces the name of each column that it reads.
    pub(crate) fn rename(
        &mut self,
        rename: &impl Fn(&str) -> crate::Result<String>,
    ) -> crate::Result<()> {
        match self {
            Self::Name(name) => *name = rename(name)?,
            Self::Group(inner) | Self::Prefix(_, inner) => inner.rename(rename)?,
            Self::Chain(first, rest) => std::iter::once(&mut **first)
                .chain(rest.iter_mut().map(|link| &mut link.1))
                .try_for_each(|part| part.rename(rename))?,
            Self::Call(_, arguments) => arguments
                .iter_mut()
                .filter(|argument| argument.0.is_none())
                .try_for_each(|argument| argument.1.rename(rename))?,
            Self::Dot | Self::Number(_) | Self::Text(_) => {}
        }
        Ok(())
    }

    /// Its name in a table or a message: a bare column has no back-quotes there.
    pub fn label(&self) -> String {
        match self {
            Self::Name(name) => name.clone(),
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

impl<'de> Deserialize<'de> for Expr {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        super::parse::expression(&String::deserialize(deserializer)?)
            .map_err(serde::de::Error::custom)
    }
}
