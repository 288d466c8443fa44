//! Which columns a job will use, and how.

use foldhash::HashSet;

use super::{Builtin, Expr};
use crate::schema::Schema;
use crate::text::names::{matches_pattern, name_key};
use crate::text::numbers::format_number;

/// Which columns a job will use, so that the others need not be read.
#[derive(Clone, Debug, Default)]
pub struct Needs {
    /// The columns that it names.
    pub named: Vec<String>,
    /// Patterns for more columns, such as `rep*`.
    pub patterns: Vec<String>,
    /// Whether it uses all the others too.
    pub everything: bool,
    /// Those of the named columns whose cells must stay as they are written.
    pub as_text: Vec<String>,
    /// Those whose values are levels, so that 4.1 and 4.10 are two.
    pub as_levels: Vec<String>,
    /// Those that it computes with, even if they are stored as text.
    pub as_numbers: Vec<String>,
    /// Those that it only copies to its output.
    pub kept: Vec<String>,
    /// What the columns meant to the model that is being applied.
    pub schema: Schema,
}

/// How a formula uses an expression's value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Use {
    /// A number or a factor, as the values are.
    Any,
    Number,
    Levels,
    Words,
}

impl Use {
    /// How the operand at each index is used, where `expr` is used in this way.
    pub fn of_operands(self, expr: &Expr) -> impl Fn(usize) -> Self {
        let is_text = |item: &Expr| matches!(item, Expr::Text(_));
        let compared = expr.as_membership().ok().flatten();
        let is_compared_with_text = compared.is_some_and(|(_, list, _)| list.iter().any(is_text));
        move |index| match expr.function() {
            _ if is_compared_with_text => Self::Levels,
            Some(Builtin::Factor | Builtin::Relevel) => Self::Levels,
            Some(Builtin::Words) => Self::Words,
            Some(Builtin::IsMissing | Builtin::Indicator | Builtin::Calendar(_)) => Self::Any,
            Some(Builtin::IfElse) if index > 0 => self,
            Some(Builtin::Identity | Builtin::Filled) => self,
            _ if matches!(expr, Expr::Group(_)) => self,
            _ => Self::Number,
        }
    }
}

impl Needs {
    /// These needs, and other columns that are to be passed on as they are written.
    pub fn keeping(mut self, names: &[String]) -> Self {
        let used = matches(&self.named, names);
        self.kept
            .extend(names.iter().zip(used).filter(|(_, used)| !used).map(|(name, _)| name.clone()));
        self.named.extend_from_slice(names);
        self
    }

    /// Adds columns that only tell groups of rows apart. Long identifiers would lose their last
    /// digits as numbers, so they are text unless the job has another use for them.
    pub fn add_groups(&mut self, names: &[String]) {
        for (name, used) in names.iter().zip(matches(&self.named, names)) {
            if used { &mut self.as_levels } else { &mut self.as_text }.push(name.clone());
        }
        self.named.extend_from_slice(names);
    }

    /// Adds columns that it computes with.
    pub fn add_numbers<'a>(&mut self, names: impl IntoIterator<Item = &'a String>) {
        for name in names {
            self.named.push(name.clone());
            self.as_numbers.push(name.clone());
        }
    }

    /// Adds the columns that `expr` reads, given that its own value is used as `outer`.
    pub(crate) fn add_use(&mut self, expr: &Expr, outer: Use) {
        if let Expr::Name(name) = expr {
            self.named.push(name.clone());
            match outer {
                Use::Any => {}
                Use::Number => self.as_numbers.push(name.clone()),
                Use::Levels => self.as_levels.push(name.clone()),
                Use::Words => self.as_text.push(name.clone()),
            }
        }
        let uses = outer.of_operands(expr);
        for (index, operand) in expr.operands().into_iter().enumerate() {
            self.add_use(operand, uses(index));
        }
    }

    /// Adds the columns that `expr` reads.
    #[doc(hidden)]
    pub fn add_expr(&mut self, expr: &Expr) {
        self.add_use(expr, Use::Any);
    }

    /// Adds the columns of a factor with known `levels`. If these are numbers, the column is read
    /// as numbers, so that 1 and 1.0 both match.
    #[doc(hidden)]
    pub fn add_levels(&mut self, source: &Expr, levels: &[String]) {
        let numbered =
            levels.iter().all(|level| level.parse().map(format_number).as_ref() == Ok(level));
        self.add_use(source, if numbered { Use::Any } else { Use::Words });
    }

    /// Adds the columns of an `outcome` whose values are classes.
    #[doc(hidden)]
    pub fn add_classes(&mut self, outcome: &Expr) {
        self.add_use(outcome, Use::Levels);
    }

    /// Adds the needs of another job on the same table.
    pub fn add(&mut self, other: Self) {
        self.named.extend(other.named);
        self.patterns.extend(other.patterns);
        self.as_text.extend(other.as_text);
        self.as_levels.extend(other.as_levels);
        self.as_numbers.extend(other.as_numbers);
        self.kept.extend(other.kept);
        self.everything |= other.everything;
        self.schema.merge(&other.schema);
    }

    /// Whether each of `names` is needed.
    pub fn selects(&self, names: &[String]) -> Vec<bool> {
        let is_needed = |(name, is_named): (&String, bool)| {
            is_named
                || self.everything
                || self.patterns.iter().any(|own| matches_pattern(own, name))
        };
        names.iter().zip(self.mentions(names)).map(is_needed).collect()
    }

    /// Whether each of `names` is asked for by name.
    pub fn mentions(&self, names: &[String]) -> Vec<bool> {
        matches(&self.named, names)
    }
}

/// Whether each of `names` is one of `wanted`, in any case or width.
pub(crate) fn matches(wanted: &[String], names: &[String]) -> Vec<bool> {
    let wanted: HashSet<String> = wanted.iter().map(|name| name_key(name)).collect();
    names.iter().map(|name| !wanted.is_empty() && wanted.contains(&name_key(name))).collect()
}

/// Whether each of `names` is the column that one of `wanted` means. Unlike [`matches`], it does
/// not take `X` for `x` where the table has both.
pub(crate) fn resolves(wanted: &[String], names: &[String]) -> Vec<bool> {
    if wanted.is_empty() {
        return vec![false; names.len()];
    }
    let present: HashSet<&String> = names.iter().collect();
    let (exact, others): (HashSet<&String>, HashSet<&String>) =
        wanted.iter().partition(|name| present.contains(name));
    let alike = matches(&Vec::from_iter(others.into_iter().cloned()), names);
    names.iter().zip(alike).map(|(name, alike)| alike || exact.contains(name)).collect()
}
