//! Text to syntax tree, with R's precedence.

use serde::{Deserialize, Deserializer};

use super::expr::{COMPARISON, Expr, OPERATORS};
use crate::error::{Error, Result};
use crate::limits::FORMULA_DEPTH;
use crate::text::names::{CONSTANTS, continues_name, shortened, starts_name, tidy};

/// The index of `^` in [`OPERATORS`].
const POWER: usize = OPERATORS.len() - 1;

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
    /// Whether a value is expected here. Elsewhere `NA` is the name of a column, as it is for
    /// sodium.
    constants: bool,
}

/// The two sides of `outcome ~ terms`.
pub(super) fn formula(text: &str) -> Result<(Expr, Expr)> {
    let mut parser = Parser { rest: text, depth: 0, constants: false };
    if !text.contains(['~', '～']) {
        return Err(Error::Formula(
            "there is no `~`; write the outcome, `~` and the terms, as in \"low ~ age + smoke\""
                .into(),
        ));
    }
    let outcome = parser.chain(0)?;
    if !parser.take("～") {
        parser.expect("~")?;
    }
    let terms = parser.finish()?;
    Ok((outcome, if terms.has_smooth() { super::smooth::with_by_expanded(&terms) } else { terms }))
}

pub(super) fn expression(text: &str) -> Result<Expr> {
    let expr = Parser { rest: text, depth: 0, constants: false }.finish()?;
    super::random::check_no_double_bar(&expr).map(|()| expr)
}

/// What stands inside `I()`.
pub(super) fn value(text: &str) -> Result<Expr> {
    let expr = Parser { rest: text, depth: 0, constants: true }.finish()?;
    super::random::check_no_double_bar(&expr).map(|()| expr)
}

impl Parser<'_> {
    fn finish(&mut self) -> Result<Expr> {
        let expr = self.chain(0)?;
        if self.rest.trim().is_empty() { Ok(expr) } else { Err(self.unexpected("`+` or the end")) }
    }

    fn unexpected(&self, wanted: &str) -> Error {
        Error::Formula(match self.rest.trim() {
            "" => message!("it ends where {wanted} should come"),
            rest => message!(
                "{wanted} should come before \"{}\"; a name with spaces or symbols needs back-quotes, as in `birth weight`",
                shortened(rest)
            ),
        })
    }

    fn take(&mut self, token: &str) -> bool {
        let rest = self.rest.trim_start().strip_prefix(token);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.take(token) { Ok(()) } else { Err(self.unexpected(&format!("`{token}`"))) }
    }

    /// Like [`Self::chain`], one level of nesting deeper. The limit protects the stack.
    fn nested(&mut self, level: usize) -> Result<Expr> {
        self.depth += 1;
        if self.depth > FORMULA_DEPTH {
            return Err(Error::Limit {
                what: "the formula's nesting".into(),
                limit: FORMULA_DEPTH,
                advice: "compute the column beforehand",
            });
        }
        let expr = self.chain(level);
        self.depth -= 1;
        expr
    }

    /// Runs `parse` with words such as `NA` read as constants or as names.
    fn with_constants(
        &mut self,
        constants: bool,
        parse: impl FnOnce(&mut Self) -> Result<Expr>,
    ) -> Result<Expr> {
        let outer = std::mem::replace(&mut self.constants, constants);
        let expr = parse(self);
        self.constants = outer;
        expr
    }

    /// Parses operands joined by the operators of precedence `level` or tighter.
    fn chain(&mut self, level: usize) -> Result<Expr> {
        if level == COMPARISON && self.take("!") {
            return Ok(Expr::Prefix('!', self.nested(level)?.into()));
        }
        if level == POWER {
            if self.take("-") {
                return Ok(Expr::Prefix('-', self.nested(level)?.into()));
            }
            let base = self.operand()?;
            return Ok(if self.take("^") || self.take("**") {
                Expr::Chain(base.into(), vec![("^", self.nested(level)?)])
            } else {
                base
            });
        }
        let (first, mut rest) = (self.chain(level + 1)?, Vec::new());
        while let Some(operator) = OPERATORS[level].iter().find(|operator| self.take(operator)) {
            let constants = self.constants || matches!(*operator, "==" | "!=");
            rest.push((
                *operator,
                self.with_constants(constants, |parser| parser.chain(level + 1))?,
            ));
        }
        Ok(if rest.is_empty() { first } else { Expr::Chain(first.into(), rest) })
    }

    fn operand(&mut self) -> Result<Expr> {
        if self.take("(") {
            let inner = self.nested(0)?;
            self.expect(")")?;
            return Ok(Expr::Group(inner.into()));
        }
        self.rest = self.rest.trim_start();
        match self.rest.chars().next() {
            Some('`') => return self.quoted('`').map(Expr::Name),
            Some(quote @ ('"' | '\'')) => return self.quoted(quote).map(Expr::Text),
            _ => {}
        }
        if self.rest.trim_start_matches('.').starts_with(|c: char| c.is_ascii_digit())
            && let Ok((value, length)) = fast_float2::parse_partial::<f64, _>(self.rest)
            && value.is_finite()
            && !self.rest[length..].starts_with(continues_name)
        {
            self.rest = &self.rest[length..];
            return Ok(Expr::Number(value));
        }
        let name = self.name().ok_or_else(|| self.unexpected("a column's name"))?;
        if name == "." {
            return Ok(Expr::Dot);
        }
        if !self.take("(") {
            let constant = CONSTANTS.into_iter().find(|word| self.constants && *word == name);
            return Ok(constant.map_or(Expr::Name(name), Expr::Constant));
        }
        let mut arguments = Vec::new();
        loop {
            let constants = name == "c" || (name != "cbind" && !arguments.is_empty());
            arguments
                .push((self.keyword(), self.with_constants(constants, |parser| parser.nested(0))?));
            if !self.take(",") {
                self.expect(")")?;
                return Ok(Expr::Call(name, arguments));
            }
        }
    }

    fn name(&mut self) -> Option<String> {
        let text = Some(self.rest.trim_start()).filter(|text| text.starts_with(starts_name))?;
        let (name, rest) = text.split_at(text.find(|c| !continues_name(c)).unwrap_or(text.len()));
        self.rest = rest;
        Some(tidy(name))
    }

    /// Takes the `name =` of an argument, if one comes next.
    fn keyword(&mut self) -> Option<String> {
        let before = self.rest;
        let keyword = self.name().filter(|_| !self.take("==") && self.take("="));
        if keyword.is_none() {
            self.rest = before;
        }
        keyword
    }

    /// Text between two of `quote`, in which a doubled one stands for itself.
    fn quoted(&mut self, quote: char) -> Result<String> {
        let mut text = String::new();
        loop {
            let (part, rest) = self.rest[1..]
                .split_once(quote)
                .ok_or_else(|| Error::Formula(message!("a {quote} is never closed")))?;
            text.push_str(part);
            self.rest = rest;
            if !rest.starts_with(quote) {
                return Ok(tidy(&text));
            }
            text.push(quote);
        }
    }
}

impl<'de> Deserialize<'de> for Expr {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        expression(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
