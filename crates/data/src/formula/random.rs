//! Random effects, as lme4 writes them: `(1 + x | g)`.

use super::expand::Expansion;
use super::{Expr, Formula};
use crate::error::{Error, Result};

/// The operators of correlated and of uncorrelated effects.
const BARS: [&str; 2] = ["|", "||"];

/// Effects that vary between groups.
pub struct RandomTerm {
    /// The columns whose values together name a group.
    pub group: Vec<String>,
    /// The terms that vary.
    pub effects: Formula,
    /// Whether their effects are correlated.
    pub is_correlated: bool,
}

/// The effects, the operator and the groups of `addend`, if it is a random term.
fn parts(addend: &Expr) -> Option<(&Expr, &'static str, &Expr)> {
    let Expr::Group(inner) = addend else { return None };
    match &**inner {
        Expr::Chain(effects, rest) if rest.len() == 1 && BARS.contains(&rest[0].0) => {
            Some((effects, rest[0].0, &rest[0].1))
        }
        _ => None,
    }
}

/// The `right` side of a formula without its random terms, and those.
pub(super) fn split(right: Expr) -> (Expr, Vec<Expr>) {
    let addends = match right {
        Expr::Chain(first, rest) if ["+", "-"].contains(&rest[0].0) => {
            [("+", *first)].into_iter().chain(rest).collect()
        }
        other => vec![("+", other)],
    };
    let (random, mut fixed): (Vec<_>, Vec<_>) =
        addends.into_iter().partition(|(sign, addend)| *sign == "+" && parts(addend).is_some());
    let first = if fixed.first().is_some_and(|first| first.0 == "+") {
        fixed.remove(0).1
    } else {
        Expr::Number(1.0)
    };
    let fixed = if fixed.is_empty() { first } else { Expr::Chain(first.into(), fixed) };
    (fixed, random.into_iter().map(|own| own.1).collect())
}

/// The effects and the groups of a random `term`.
pub(super) fn sides(term: &Expr) -> [&Expr; 2] {
    let (effects, _, groups) = parts(term).expect("it was split off as one");
    [effects, groups]
}

/// Refuses `||` where it is not that of a random term.
pub(super) fn check_no_double_bar(expr: &Expr) -> Result<()> {
    let has_one = |own: &Expr| matches!(own, Expr::Chain(_, rest) if rest.iter().any(|link| link.0 == BARS[1]));
    expr.find(&has_one).map_or(Ok(()), |found| {
        Err(Error::Formula(message!("`{found}` has `||`, which is only for random effects, as in + (1 + x || g); for \"or\", write `|`")))
    })
}

impl RandomTerm {
    /// One for each grouping of a random `term`, in a formula whose outcome is `left`.
    pub(super) fn expand(term: &Expr, left: &Expr) -> Result<Vec<Self>> {
        let (effects, bar, groups) = parts(term).expect("it was split off as one");
        [effects, groups].into_iter().try_for_each(check_no_double_bar)?;
        let refusal = |problem: &'static str| Error::Formula(message!("`{term}` ") + problem);
        if effects.has_smooth() {
            return Err(refusal(
                "has a smooth before its bar; for a curve in each group, write s(x, by=g)",
            ));
        }
        let mut expansion = Expansion::new(&[]);
        let groupings = expansion.terms(groups, true).ok().filter(|found| !found.is_empty());
        let column = |&variable: &usize| {
            let expr = &expansion.variables[variable];
            if let Expr::Name(name) = expr.as_factor().unwrap_or(expr) {
                Some(name.clone())
            } else {
                None
            }
        };
        let groupings = groupings.and_then(|all| {
            all.iter().map(|own| own.iter().map(column).collect()).collect::<Option<Vec<Vec<_>>>>()
        });
        let groupings = groupings.ok_or_else(|| {
            refusal("needs the column of groups after its bar, or several as in school/class")
        })?;
        let of_grouping = |group: Vec<String>| {
            let effects = Formula::of_sides(left.clone(), effects, &[])?;
            if !effects.offsets.is_empty() || (effects.terms.is_empty() && !effects.intercept) {
                return Err(refusal(
                    "needs an intercept or terms before its bar, as in (1 + x | g)",
                ));
            }
            Ok(Self { group, effects, is_correlated: bar == BARS[0] })
        };
        groupings.into_iter().map(of_grouping).collect()
    }

    /// An intercept for each level of the column `name`.
    pub fn intercept(name: &str) -> Result<Self> {
        let effects = Formula::of_sides(Expr::Dot, &Expr::Number(1.0), &[])?;
        Ok(Self { group: vec![name.into()], effects, is_correlated: true })
    }

    /// The expressions that a complete case has a value for.
    pub fn exprs(&self) -> impl Iterator<Item = Expr> {
        let variables = self.effects.variables.iter().map(|variable| variable.0.source().clone());
        variables.chain(self.group.iter().cloned().map(Expr::Name))
    }
}
