//! The algebra of terms (Wilkinson and Rogers, 1973), as R has it.

use foldhash::{HashMap, HashSet};

use super::expr::{COMPARISON, Expr, OPERATORS};
use crate::error::{Error, Result};
use crate::limits::TERMS;

/// Crossing makes duplicates, so the limit on distinct terms alone would not bound the work. This
/// multiple of it bounds the terms that are tried. A round figure.
const TRIES_PER_TERM: usize = 20;

/// Each term's variables, by their order of appearance.
pub(super) type Terms = Vec<Vec<usize>>;

/// The right side of a formula, as it is being expanded.
pub(super) struct Expansion<'a> {
    pub variables: Vec<Expr>,
    positions: HashMap<String, usize>,
    /// Whether the formula itself names each variable, rather than only `.`.
    pub named: Vec<bool>,
    pub offsets: Vec<Expr>,
    pub intercept: bool,
    dot: &'a [String],
}

fn too_many() -> Error {
    Error::Limit {
        what: "the formula's terms".into(),
        limit: TERMS,
        advice: "ask for fewer interactions",
    }
}

fn bare_comparison(expr: &Expr) -> Error {
    Error::Formula(message!("`{expr}` is a comparison; write I({expr})"))
}

/// `terms` without duplicates, in order of first appearance.
fn distinct(terms: impl IntoIterator<Item = Vec<usize>>) -> Result<Terms> {
    let (mut seen, mut kept) = (HashSet::default(), Vec::new());
    for (tried, term) in terms.into_iter().enumerate() {
        if kept.len() >= TERMS || tried >= TRIES_PER_TERM * TERMS {
            return Err(too_many());
        }
        if seen.insert(term.clone()) {
            kept.push(term);
        }
    }
    Ok(kept)
}

fn union(first: &[usize], second: &[usize]) -> Vec<usize> {
    let mut both = [first, second].concat();
    both.sort_unstable();
    both.dedup();
    both
}

/// Every interaction of a term of `left` with a term of `right`.
fn crossed(left: &Terms, right: &Terms) -> Result<Terms> {
    distinct(left.iter().flat_map(|a| right.iter().map(move |b| union(a, b))))
}

impl<'a> Expansion<'a> {
    /// `dot` lists the columns that `.` stands for.
    pub fn new(dot: &'a [String]) -> Self {
        Self {
            variables: Vec::new(),
            positions: HashMap::default(),
            named: Vec::new(),
            offsets: Vec::new(),
            intercept: true,
            dot,
        }
    }

    fn variable(&mut self, expr: &Expr, named: bool) -> Vec<usize> {
        let index = *self.positions.entry(expr.to_string()).or_insert(self.variables.len());
        if index == self.variables.len() {
            self.variables.push(expr.clone());
            self.named.push(false);
        }
        self.named[index] |= named;
        vec![index]
    }

    /// The terms of `expr`, which is being added if `adding` and else removed.
    pub fn terms(&mut self, expr: &Expr, adding: bool) -> Result<Terms> {
        match expr {
            Expr::Number(value) if *value == 0.0 || *value == 1.0 => {
                self.intercept = (*value == 1.0) == adding;
                Ok(Vec::new())
            }
            Expr::Dot => Ok(self
                .dot
                .iter()
                .map(|name| self.variable(&Expr::Name(name.clone()), false))
                .collect()),
            Expr::Group(inner) => self.terms(inner, adding),
            Expr::Prefix('-', inner) => self.terms(inner, !adding).map(|_| Vec::new()),
            Expr::Call(function, arguments) if function == "offset" => match &arguments[..] {
                [(None, inner)] if adding => {
                    self.offsets.push(inner.clone());
                    Ok(Vec::new())
                }
                _ => Err(Error::Formula(message!("`{expr}` must be added, and have one argument"))),
            },
            Expr::Name(_) | Expr::Call(..) => Ok(vec![self.variable(expr, true)]),
            // Refused before its operands, whose own errors would give the wrong advice.
            Expr::Chain(_, rest)
                if rest[0].0 == "&" || OPERATORS[COMPARISON].contains(&rest[0].0) =>
            {
                Err(bare_comparison(expr))
            }
            Expr::Chain(first, rest) => {
                let mut terms = self.terms(first, adding)?;
                for (operator, operand) in rest {
                    terms = self.combine(terms, operator, operand, adding, expr)?;
                    if terms.len() > TERMS {
                        return Err(too_many());
                    }
                }
                distinct(terms)
            }
            Expr::Text(text) => Err(Error::Formula(message!(
                "{expr} is text, not a column; put a name in back-quotes, as in `{text}`"
            ))),
            _ => Err(Error::Formula(message!(
                "`{expr}` is not a term; put arithmetic inside I(...), and a name that starts with a digit in back-quotes"
            ))),
        }
    }

    /// Applies `operator` to the terms so far and those of `operand`. `whole` is for messages.
    fn combine(
        &mut self,
        mut left: Terms,
        operator: &str,
        operand: &Expr,
        adding: bool,
        whole: &Expr,
    ) -> Result<Terms> {
        if operator == "^" {
            let power = match operand {
                Expr::Number(power) if power.fract() == 0.0 && *power >= 1.0 && left.len() > 1 => {
                    (*power as usize).min(left.len())
                }
                // R reads x^2 as x, which nobody means.
                _ => {
                    return Err(Error::Formula(message!(
                        "`^` crosses several terms, as in (a + b)^2; for a power, write I({whole})"
                    )));
                }
            };
            return (1..power).try_fold(left.clone(), |terms, _| crossed(&terms, &left));
        }
        if operator == "%in%" && operand.names().is_empty() {
            return Err(bare_comparison(whole));
        }
        if operator == "|" {
            return Err(Error::Formula(message!(
                "`{whole}` is no term; add a random effect by itself in parentheses, as in y ~ x + (1 | g), and put \"or\" inside I(...)"
            )));
        }
        let offsets = self.offsets.len();
        let mut right = self.terms(operand, adding != (operator == "-"))?;
        if operator != "+"
            && operator != "-"
            && (left.is_empty() || right.is_empty() || self.offsets.len() > offsets)
        {
            return Err(Error::Formula(message!(
                "`{whole}` crosses something that is not a term; put arithmetic inside I(...)"
            )));
        }
        match operator {
            "+" => left.append(&mut right),
            "-" => {
                let removed: HashSet<_> = right.into_iter().collect();
                left.retain(|term| !removed.contains(term));
            }
            ":" | "%in%" => left = crossed(&left, &right)?,
            "*" => {
                let mut products = crossed(&left, &right)?;
                left.append(&mut right);
                left.append(&mut products);
            }
            "/" => left.append(&mut crossed(&vec![union(&left.concat(), &[])], &right)?),
            _ => unreachable!("the other operators were dealt with above"),
        }
        Ok(left)
    }
}
