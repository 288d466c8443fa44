//! R-style formulas.

mod calls;
mod cut;
mod expand;
mod expr;
mod filled;
mod functions;
mod needs;
mod parse;
mod random;
mod smooth;
#[cfg(test)]
mod tests;

use foldhash::HashSet;

pub(crate) use cut::Intervals;
use expand::Expansion;
pub use expr::Expr;
use expr::{COMPARISON, OPERATORS};
pub(crate) use functions::{Builtin, Calendar, Elementary};
pub use needs::Needs;
pub(crate) use needs::{Use, resolves};
pub use random::RandomTerm;

use crate::error::{Error, Result};
use crate::table::Table;

/// The left side of a formula.
#[derive(Clone, Debug)]
pub enum Response {
    /// One outcome.
    Single(Expr),
    /// `cbind(...)`: successes and failures, or several labels.
    Bound(Vec<Expr>),
}

impl Response {
    fn of(left: Expr) -> Self {
        match left {
            Expr::Call(function, parts) if function == "cbind" => {
                Self::Bound(parts.into_iter().map(|part| part.1).collect())
            }
            outcome => Self::Single(outcome),
        }
    }

    /// Its name in a table or a message.
    pub fn label(&self) -> String {
        match self.parts() {
            [only] => only.label(),
            parts => {
                format!("cbind({})", parts.iter().map(Expr::label).collect::<Vec<_>>().join(", "))
            }
        }
    }

    /// The expressions that it is made of.
    pub fn parts(&self) -> &[Expr] {
        match self {
            Self::Single(outcome) => std::slice::from_ref(outcome),
            Self::Bound(parts) => parts,
        }
    }
}

/// A formula, expanded over the columns of one table.
pub struct Formula {
    /// The outcome.
    pub response: Response,
    /// The expressions in `offset(...)`.
    pub offsets: Vec<Expr>,
    /// Whether there is an intercept.
    pub intercept: bool,
    /// The observations below which a level is pooled with other rare ones.
    pub min_level_count: Option<f64>,
    /// The random effects.
    pub random: Vec<RandomTerm>,
    /// The variables of the terms, each with whether it came only from `.`.
    pub(crate) variables: Vec<(Expr, bool)>,
    /// Each term's variables, main effects first.
    pub(crate) terms: Vec<Vec<usize>>,
}

/// Whether `name` is what R, pandas or Dask call a saved column of row names.
fn is_row_names(name: &str) -> bool {
    ["", "Unnamed: 0", "__index_level_0__", "__null_dask_index__"].contains(&name)
}

/// The parts that the operators of `expr` join.
fn operands(expr: &Expr) -> Vec<&Expr> {
    match expr {
        Expr::Group(inner) | Expr::Prefix(_, inner) => operands(inner),
        Expr::Chain(first, rest) => std::iter::once(&**first)
            .chain(rest.iter().map(|link| &link.1))
            .flat_map(operands)
            .collect(),
        other => vec![other],
    }
}

/// Refuses `a < x < b`, which would compare the truth of `a < x` with `b`.
fn check_comparisons(side: &Expr) -> Result<()> {
    let is_chained = |expr: &Expr| matches!(expr, Expr::Chain(_, rest) if rest.len() > 1 && OPERATORS[COMPARISON].contains(&rest[0].0));
    let Some(chain @ Expr::Chain(_, rest)) = side.find(&is_chained) else { return Ok(()) };
    let pair =
        |(left, (operator, right)): (&Expr, &(&str, Expr))| format!("{left} {operator} {right}");
    let pairs: Vec<String> = chain.operands().into_iter().zip(rest).map(pair).collect();
    Err(Error::Formula(message!("`{chain}` chains comparisons; write `{}`", pairs.join(" & "))))
}

impl Formula {
    /// The columns that the formula in `text` reads.
    pub fn needs(text: &str) -> Result<Needs> {
        let (left, right) = parse::formula(text)?;
        let (right, random) = random::split(right);
        let mut needs =
            Needs { everything: operands(&right).contains(&&Expr::Dot), ..Needs::default() };
        std::iter::once(&left).chain(operands(&right)).for_each(|part| needs.add_expr(part));
        for [effects, groups] in random.iter().map(random::sides) {
            operands(effects).into_iter().for_each(|part| needs.add_expr(part));
            operands(groups).into_iter().for_each(|part| needs.add_use(part, Use::Levels));
        }
        Ok(needs)
    }

    /// Whether the formula in `text` has random effects.
    pub fn has_random(text: &str) -> bool {
        text.contains('|')
            && parse::formula(text).is_ok_and(|(_, right)| !random::split(right).1.is_empty())
    }

    /// Whether the formula in `text` has a penalized smooth.
    pub fn has_smooth(text: &str) -> bool {
        text.contains('(') && parse::formula(text).is_ok_and(|(_, right)| right.has_smooth())
    }

    /// Whether the formula in `text` has a bag of words.
    pub fn has_words(text: &str) -> bool {
        let is_words = |term: &Expr| matches!(term.as_call(), Some(("text", _)));
        parse::formula(text).is_ok_and(|(_, right)| operands(&right).into_iter().any(is_words))
    }

    /// The outcome of the formula in `text`.
    pub fn response(text: &str) -> Result<Response> {
        Ok(Response::of(parse::formula(text)?.0))
    }

    /// A condition on rows, written as inside `I()`.
    pub fn condition(text: &str) -> Result<Expr> {
        let expr = parse::value(text)?;
        check_comparisons(&expr).map(|()| expr)
    }

    /// Its terms, if none is an interaction, an offset or a random effect.
    pub fn main_effects(&self) -> Option<Vec<Expr>> {
        let main = |term: &Vec<usize>| (term.len() == 1).then(|| self.variables[term[0]].0.clone());
        self.terms
            .iter()
            .map(main)
            .collect::<Option<_>>()
            .filter(|_| self.offsets.is_empty() && self.random.is_empty())
    }

    /// Expands the formula in `text`. Its `.` leaves out the outcome, offsets, groups and the `reserved`
    /// columns.
    pub fn expand(text: &str, table: &Table, reserved: &[String]) -> Result<Self> {
        let (mut left, mut right) = parse::formula(text)?;
        [&left, &right].into_iter().try_for_each(check_comparisons)?;
        let spelling = |name: &str| Ok(table.names()[table.position(name)?].clone());
        left.rename(&spelling)?;
        right.rename(&spelling)?;
        let (right, random) = random::split(right);
        [&left, &right].into_iter().try_for_each(random::check_no_double_bar)?;
        let random = random.iter().map(|term| RandomTerm::expand(term, &left));
        let random = Vec::from_iter(random.collect::<Result<Vec<_>>>()?.into_iter().flatten());
        let mut outcomes = Vec::new();
        left.collect_names(&mut outcomes);
        if outcomes.is_empty() {
            return Err(Error::Formula(message!("the outcome `{left}` names no column")));
        }

        let mut taken: Vec<String> =
            reserved.iter().map(|name| spelling(name)).collect::<Result<_>>()?;
        taken.extend(outcomes.iter().chain(random.iter().flat_map(|own| &own.group)).cloned());
        if let Expr::Chain(first, rest) = &right {
            let addends = std::iter::once(&**first).chain(rest.iter().map(|link| &link.1));
            addends
                .filter(|addend| matches!(addend, Expr::Call(function, _) if function == "offset"))
                .for_each(|offset| offset.collect_names(&mut taken));
        }
        let taken: HashSet<String> = taken.into_iter().collect();
        let dot: Vec<String> = table
            .names()
            .iter()
            .filter(|name| !taken.contains(*name) && !is_row_names(name))
            .cloned()
            .collect();

        Ok(Self { random, ..Self::of_sides(left, &right, &dot)? })
    }

    /// The formula of two sides without random terms. `dot` lists the columns that `.` stands for.
    fn of_sides(left: Expr, right: &Expr, dot: &[String]) -> Result<Self> {
        let mut expansion = Expansion::new(dot);
        let mut terms = expansion.terms(right, true)?;
        terms.sort_by_key(Vec::len);
        let mut positions = vec![None; expansion.variables.len()];
        terms.iter().flatten().for_each(|&variable| positions[variable] = Some(0));
        let mut variables = Vec::new();
        for ((position, expr), named) in positions
            .iter_mut()
            .zip(expansion.variables)
            .zip(expansion.named)
            .filter(|entry| entry.0.0.is_some())
        {
            if expr == left {
                return Err(Error::Formula(message!(
                    "`{}` is on both sides; take it off the right",
                    left.label()
                )));
            }
            *position = Some(variables.len());
            variables.push((expr, !named));
        }
        terms
            .iter_mut()
            .flatten()
            .for_each(|variable| *variable = positions[*variable].unwrap_or(0));
        Ok(Self {
            response: Response::of(left),
            offsets: expansion.offsets,
            intercept: expansion.intercept,
            min_level_count: None,
            random: Vec::new(),
            variables,
            terms,
        })
    }

    /// Treats the columns of `.` as if they were named, so that none is refused as an identifier.
    pub fn trust_dot(&mut self) {
        self.variables.iter_mut().for_each(|variable| variable.1 = false);
    }

    /// The expressions that a complete case has a value for, the outcome first.
    pub fn exprs(&self) -> Vec<Expr> {
        let variables = self.variables.iter().map(|variable| variable.0.source());
        let fixed = self.response.parts().iter().chain(variables).chain(&self.offsets).cloned();
        fixed.chain(self.random.iter().flat_map(RandomTerm::exprs)).collect()
    }

    /// The columns that it reads, each once, the outcome first.
    pub fn columns(&self) -> Vec<String> {
        distinct_names(&self.exprs())
    }
}

/// The columns that `exprs` read, each once.
pub fn distinct_names(exprs: &[Expr]) -> Vec<String> {
    let (mut names, mut seen) = (Vec::new(), HashSet::default());
    exprs.iter().for_each(|expr| expr.collect_names(&mut names));
    names.retain(|name| seen.insert(name.clone()));
    names
}
