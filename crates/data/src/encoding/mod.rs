//! The encoding: how a table's columns become those of a design matrix. It is learned once, and
//! saved in the model.

mod basis;
mod column_sums;
mod curves;
mod derived;
mod design;
mod fill;
mod groups;
mod knots;
mod learn;
mod levels;
mod moments;
mod plain_dates;
mod quantiles;
mod recipe;

mod hashed_text;
mod linear_predictor;
mod smooth;
mod spline;
#[cfg(test)]
mod tests;
mod variable;

use foldhash::{HashMap, HashSet};
use oddsfit_kernels::Runtime;
use serde::{Deserialize, Serialize};

pub use column_sums::{ColumnQuery, ColumnSums};
pub use curves::Smooth;
pub use derived::Combinations;
pub use fill::{FillSurvey, Filled, Fills};
pub use groups::GroupEncoding;
pub use learn::{ColumnSource, Seen};
pub use levels::RowWeights;

pub(crate) use hashed_text::for_each_word;
pub use variable::Variable;
use variable::VariableKind;

use crate::error::{Error, Result};
use crate::formula::{Expr, Formula, Needs, Use};
use crate::limits::COEFFICIENTS;
use crate::model_frame::ModelFrame;
use crate::table::{Labels, MIN_PARALLEL_ROWS, MISSING_LEVEL, NewLevels, OTHER_LEVEL, Unseen};

/// A main effect or an interaction.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Term {
    /// Its variables, in formula order.
    pub variables: Vec<usize>,
    /// Whether each is a factor whose reference level is left out.
    contrasted: Vec<bool>,
}

impl Term {
    /// Whether it has every variable of `other`, and more.
    pub fn contains(&self, other: &Self) -> bool {
        self.variables.len() > other.variables.len()
            && other.variables.iter().all(|variable| self.variables.contains(variable))
    }
}

/// One column of the model.
#[derive(Clone, Debug)]
pub struct Coefficient {
    /// Such as `age`, `race[other]` or `age:race[other]`.
    pub name: String,
    /// Its column in the design.
    pub column: usize,
    /// Its term, or `None` for the intercept.
    pub term: Option<usize>,
    /// Whether it belongs to a reference level, which has a column only in a factor without
    /// contrasts.
    pub reference: bool,
}

/// The terms of a model, with the levels, knots and scalings of their variables.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Encoding {
    /// Whether the constant column is a coefficient.
    pub intercept: bool,
    /// The variables.
    pub variables: Vec<Variable>,
    /// The terms, main effects first.
    pub terms: Vec<Term>,
    /// The offsets, which are added to the linear predictor.
    pub offsets: Vec<Expr>,
}

/// How the design stores a term. Its columns come in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Storage {
    Dense,
    Coded,
    Sparse,
}

/// A term has one group of columns for each product of its numbers, and in it a cell for each
/// combination of its factors' levels. A coded group has one more, first, for reference levels.
struct Shape {
    storage: Storage,
    groups: usize,
    cells: usize,
}

impl Shape {
    fn group_width(&self) -> usize {
        self.cells.saturating_add(usize::from(self.storage == Storage::Coded))
    }
}

impl Encoding {
    /// The first pass: summarizes each variable over the rows of `frame`.
    ///
    /// Levels that occur only in the `uncounted` rows, of weight zero, are recorded too.
    pub fn survey(
        formula: &Formula,
        frame: &ModelFrame,
        uncounted: Option<&ModelFrame>,
        weights: &RowWeights,
        runtime: &Runtime,
    ) -> Result<Vec<Seen>> {
        runtime_for(runtime, frame)
            .map(&formula.variables, |(expr, _)| Seen::of(expr, frame, uncounted, weights))?
            .into_iter()
            .collect()
    }

    /// Learns the encoding from the first pass. Splines and polynomials query `column_source` for
    /// more.
    pub fn learn<E: From<Error> + Send>(
        formula: &Formula,
        seen: &[Seen],
        column_source: &ColumnSource<E>,
        runtime: &Runtime,
    ) -> std::result::Result<Self, E> {
        let learn = |((expr, from_dot), seen): (&(Expr, bool), &Seen)| {
            Variable::learn(expr, *from_dot, formula.min_level_count, seen, column_source)
        };
        let learned = runtime
            .stage("encoding")
            .map(formula.variables.iter().zip(seen), learn)
            .map_err(Error::from)?;
        Ok(Self::of_variables(
            formula,
            learned.into_iter().collect::<std::result::Result<_, E>>()?,
        )?)
    }

    fn of_variables(formula: &Formula, variables: Vec<Variable>) -> Result<Self> {
        // R's rule: a factor drops its reference level if the rest of its term is contained in an
        // earlier term. Without an intercept, the first factor keeps all its levels.
        let mut earlier: HashMap<usize, Vec<&Vec<usize>>> = HashMap::default();
        let (mut terms, mut constant_spanned) = (Vec::new(), formula.intercept);
        for term in &formula.terms {
            if term.len() > 1
                && let Some(&text) = term.iter().find(|&&variable| variables[variable].is_sparse())
            {
                return Err(Error::Formula(message!(
                    "`{}` cannot be part of an interaction; add it as a term of its own",
                    variables[text].name
                )));
            }
            let curves = Vec::from_iter(
                term.iter().map(|&own| &variables[own]).filter(|own| own.is_curve()),
            );
            if curves.len() > 1 && curves.iter().any(|own| own.is_smooth()) {
                return Err(Error::Formula(message!(
                    "`{}` and `{}` cannot interact, as a smooth has one dimension; for a surface, cross two splines, as in ns(x, 3) * ns(z, 3)",
                    curves[0].name,
                    curves[1].name
                )));
            }
            let mut contrasted = |factor: &usize| {
                let rest: Vec<&usize> =
                    term.iter().filter(|variable| *variable != factor).collect();
                let covers =
                    |other: &&Vec<usize>| rest.iter().all(|variable| other.contains(variable));
                let marginal = rest.first().is_none_or(|first| {
                    earlier.get(first).is_some_and(|others| others.iter().any(covers))
                });
                if rest.is_empty() {
                    std::mem::replace(&mut constant_spanned, true)
                } else {
                    marginal
                }
            };
            let contrasted = term
                .iter()
                .map(|variable| variables[*variable].levels().is_some() && contrasted(variable))
                .collect();
            terms.push(Term { variables: term.clone(), contrasted });
            term.iter().for_each(|&variable| earlier.entry(variable).or_default().push(term));
        }
        let encoding = Self {
            intercept: formula.intercept,
            variables,
            terms,
            offsets: formula.offsets.clone(),
        };
        encoding.check()?;
        Ok(encoding)
    }

    /// Checks that its parts agree and that its size is within the limit, as a loaded one must.
    pub fn check(&self) -> Result<()> {
        let valid = |term: &Term| {
            let part = |(&variable, &contrasted): (&usize, &bool)| {
                self.variables.get(variable).is_some_and(|variable| {
                    (!contrasted || variable.levels().is_some())
                        && (!variable.is_sparse() || term.variables.len() == 1)
                })
            };
            !term.variables.is_empty()
                && term.variables.len() == term.contrasted.len()
                && term.variables.iter().zip(&term.contrasted).all(part)
        };
        if !self.variables.iter().all(Variable::is_valid) || !self.terms.iter().all(valid) {
            return Err(Error::Formula("its terms and variables do not agree".into()));
        }
        let mut total = 0usize;
        for term in &self.terms {
            let shape = self.shape(term);
            total = total.saturating_add(shape.groups.saturating_mul(shape.group_width()));
            if total > COEFFICIENTS {
                let what = format!("with `{}`, the number of coefficients", self.term_name(term));
                return Err(Error::Limit {
                    what,
                    limit: COEFFICIENTS,
                    advice: "leave it out, or pool its rare levels with `--min-level-count`",
                });
            }
        }
        Ok(())
    }

    /// The expressions that a row must have a value for to be encoded.
    pub fn exprs(&self) -> Vec<Expr> {
        self.variables
            .iter()
            .map(|variable| &variable.source)
            .chain(&self.offsets)
            .cloned()
            .collect()
    }

    /// The columns that encoding a table needs.
    pub fn needs(&self) -> Needs {
        let mut needs = Needs::default();
        for variable in &self.variables {
            match variable.levels() {
                Some(levels) => needs.add_levels(&variable.source, levels),
                None if variable.is_sparse() => needs.add_use(&variable.source, Use::Words),
                None => needs.add_use(&variable.source, Use::Number),
            }
        }
        self.offsets.iter().for_each(|offset| needs.add_use(offset, Use::Number));
        let mut seen = HashSet::default();
        needs.named.retain(|name| seen.insert(name.clone()));
        needs
    }

    /// The rows of `frame` that have no unseen level, and a report of the unseen levels in the
    /// others.
    pub fn known_rows<'a>(
        &self,
        mut frame: ModelFrame<'a>,
    ) -> Result<(ModelFrame<'a>, Vec<NewLevels>)> {
        let mut unseen = Vec::new();
        for variable in self.variables.iter().filter(|variable| variable.levels().is_some()) {
            let (codes, new) = variable.codes(&frame, Unseen::Blank)?;
            frame = frame
                .select((0..codes.len()).filter(|&position| codes[position] != Labels::MISSING));
            unseen.extend(new);
        }
        Ok((frame, unseen))
    }

    /// The names of the variables that interact, or that share a column with another.
    pub fn entangled_variables(&self) -> Vec<&str> {
        self.entangled_among(|_| true)
    }

    /// The same, where only the variables that `count` can share a column.
    pub fn entangled_among(&self, count: impl Fn(&Variable) -> bool) -> Vec<&str> {
        let mut readers: HashMap<String, Vec<usize>> = HashMap::default();
        for (index, variable) in self.variables.iter().enumerate().filter(|own| count(own.1)) {
            let mut names = Vec::new();
            variable.source.collect_names(&mut names);
            names.into_iter().for_each(|name| readers.entry(name).or_default().push(index));
        }
        let groups = readers.values().chain(self.terms.iter().map(|term| &term.variables));
        let entangled: HashSet<usize> = groups
            .filter(|group| group.iter().any(|&index| index != group[0]))
            .flatten()
            .copied()
            .collect();
        entangled.into_iter().map(|index| self.variables[index].name.as_str()).collect()
    }

    /// Whether its one variable is a sparse matrix, as that of a libsvm file is.
    pub fn takes_features(&self) -> bool {
        matches!(self.variables[..], [Variable { kind: VariableKind::Features(_), .. }])
    }

    /// A term's name, such as `age:race`.
    pub fn term_name(&self, term: &Term) -> String {
        term.variables
            .iter()
            .map(|&variable| self.variables[variable].name.as_str())
            .collect::<Vec<_>>()
            .join(":")
    }

    /// Each variable of `term`, and how many of its columns the term skips.
    fn parts<'a>(&'a self, term: &'a Term) -> impl Iterator<Item = (&'a Variable, usize)> {
        term.variables
            .iter()
            .zip(&term.contrasted)
            .map(|(&variable, &contrasted)| (&self.variables[variable], usize::from(contrasted)))
    }

    fn shape(&self, term: &Term) -> Shape {
        let mut shape = Shape { storage: Storage::Dense, groups: 1, cells: 1 };
        for (variable, skipped) in self.parts(term) {
            let (storage, count) = match variable.kind {
                VariableKind::Number | VariableKind::Basis(_) => {
                    (Storage::Dense, &mut shape.groups)
                }
                VariableKind::Factor { .. } => (Storage::Coded, &mut shape.cells),
                VariableKind::Words(_) | VariableKind::Features(_) => {
                    (Storage::Sparse, &mut shape.cells)
                }
            };
            *count = count.saturating_mul(variable.width() - skipped);
            shape.storage = shape.storage.max(storage);
        }
        shape
    }

    /// The number of the design's dense columns, and of all its columns.
    pub fn widths(&self) -> (usize, usize) {
        let shapes = || self.terms.iter().map(|term| self.shape(term));
        let dense = shapes()
            .filter(|shape| shape.storage == Storage::Dense)
            .map(|shape| shape.groups)
            .sum();
        (dense, 1 + shapes().map(|shape| shape.groups * shape.group_width()).sum::<usize>())
    }

    /// The model's columns in R's order, in which a term's first variable varies fastest.
    pub fn coefficients(&self) -> Vec<Coefficient> {
        self.coefficients_marking(|_, _| false).0
    }

    /// The design's columns that stand for missing values or for pooled levels.
    pub fn catch_all_columns(&self) -> Vec<usize> {
        let is_catch_all = |variable: &Variable, column: usize| {
            let level = variable.levels().and_then(|levels| levels.get(column)).map(String::as_str);
            variable.is_indicator()
                || (level == Some(MISSING_LEVEL) && variable.source.has_fill())
                || (level == Some(OTHER_LEVEL) && !variable.pooled().is_empty())
        };
        let has_any =
            self.variables.iter().any(|own| own.source.has_fill() || !own.pooled().is_empty());
        if has_any { self.coefficients_marking(is_catch_all).1 } else { Vec::new() }
    }

    /// The model's columns, and the design's columns in which a variable's own column is `marked`.
    fn coefficients_marking(
        &self,
        marked: impl Fn(&Variable, usize) -> bool,
    ) -> (Vec<Coefficient>, Vec<usize>) {
        let mut marked_columns = Vec::new();
        let shapes: Vec<Shape> = self.terms.iter().map(|term| self.shape(term)).collect();
        let before = |storage: Storage| {
            1 + shapes
                .iter()
                .filter(|shape| shape.storage < storage)
                .map(|shape| shape.groups * shape.group_width())
                .sum::<usize>()
        };
        let mut next = [Storage::Dense, Storage::Coded, Storage::Sparse].map(before);
        let mut coefficients = Vec::from_iter(self.intercept.then(|| Coefficient {
            name: "(Intercept)".into(),
            column: 0,
            term: None,
            reference: false,
        }));
        for (position, (term, shape)) in self.terms.iter().zip(&shapes).enumerate() {
            let first = next[shape.storage as usize] + shape.group_width() - shape.cells;
            next[shape.storage as usize] += shape.groups * shape.group_width();
            for mut index in 0..shape.groups * shape.cells {
                let (mut names, mut column, mut strides) =
                    (Vec::new(), first, [shape.group_width(), 1]);
                let (mut reference, mut is_marked) = (false, false);
                for (variable, skipped) in self.parts(term) {
                    let (count, stride) = (
                        variable.width() - skipped,
                        &mut strides[usize::from(!matches!(
                            variable.kind,
                            VariableKind::Number | VariableKind::Basis(_)
                        ))],
                    );
                    names.push(variable.column_name(index % count + skipped));
                    reference |= variable.levels().is_some() && index % count + skipped == 0;
                    is_marked |= marked(variable, index % count + skipped);
                    column += index % count * *stride;
                    (index, *stride) = (index / count, *stride * count);
                }
                marked_columns.extend(is_marked.then_some(column));
                coefficients.push(Coefficient {
                    name: names.join(":"),
                    column,
                    term: Some(position),
                    reference,
                });
            }
        }
        (coefficients, marked_columns)
    }
}

/// The runtime for encoding `frame`, which is serial for a short one.
fn runtime_for(runtime: &Runtime, frame: &ModelFrame) -> Runtime {
    if frame.count() < MIN_PARALLEL_ROWS { runtime.serial() } else { runtime.clone() }
        .stage("encoding")
}
