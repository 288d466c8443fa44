//! The rows of a table as hashed features.

use oddsfit_kernels::Runtime;
use serde::{Deserialize, Serialize};

use super::features::{FeatureKind, Features, HashedVariable, MAX_INTERACTION, bounded_values};
use super::{Batch, FeatureNames, Format, Hashing};
use crate::error::{Error, Result};
use crate::formula::{Expr, Formula, Needs, Response, distinct_names};
use crate::limits::LINE_FEATURES;
use crate::model_frame::{ModelFrame, Value};
use crate::schema::{Schema, SimilarLabels};
use crate::table::{Labels, Table, truth};

/// How many of a column's first nonzero values determine its scale. A round figure, since only the
/// order of magnitude matters.
const SCALE_VALUES: usize = 100;
/// The rows that are named between checks for an interruption. A round number.
const POLL_ROWS: usize = 4096;

/// A formula's variables, each with the type that its first values showed, and its terms.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Columns {
    variables: Vec<(Expr, FeatureKind)>,
    terms: Vec<Vec<usize>>,
    #[serde(default)]
    schema: Schema,
}

/// A term of a table's formula, with all that hashing it elsewhere takes.
#[derive(Clone, Debug, Serialize)]
pub struct HashedTerm(Vec<Factor>);

#[derive(Clone, Debug, Serialize)]
struct Factor {
    name: String,
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    scale: Option<f64>,
}

/// The multiplier that brings a column's root mean square near 1, since one learning rate serves
/// all features. It is a power of 4, which is exact, and it is 1 for a column that is near 1
/// already.
fn scale(values: &[f64]) -> f64 {
    let first = values.iter().filter(|value| value.is_normal()).take(SCALE_VALUES);
    let (count, squares) =
        first.fold((0.0, 0.0), |(count, sum), value| (count + 1.0, sum + value * value));
    let power = (squares / count).log2() / 4.0;
    if power.is_finite() && power.abs() > 1.0 { 4f64.powi(-power.round() as i32) } else { 1.0 }
}

impl FeatureKind {
    /// The type that the values of `expr` show. They are labels if the formula calls it a `factor`.
    fn infer(table: &Table, expr: &Expr, factor: bool) -> Result<Self> {
        let frame = ModelFrame::having(table, [expr])?;
        if !factor {
            frame.check_bare(expr)?;
        }
        let merged = |name: &String| {
            table
                .meaning(name)
                .is_some_and(|meaning| meaning.similar_labels == Some(SimilarLabels::Merge))
        };
        let is_truth = |level: &String| truth(level).is_some();
        Ok(match frame.evaluate(expr)? {
            _ if frame.count() == 0 && !factor => Self::Pending,
            Value::Labels(labels)
                if frame.count() > 0
                    && matches!(expr, Expr::Name(_))
                    && labels.levels.iter().all(is_truth) =>
            {
                Self::Truth
            }
            Value::Numbers(values) | Value::Truths(values) if !factor => {
                if values.iter().any(|value| value.is_normal()) {
                    Self::Number(scale(&values))
                } else {
                    Self::Pending
                }
            }
            _ if expr.names().iter().any(merged) => Self::AnyCase,
            _ => Self::Label,
        })
    }
}

impl Columns {
    fn learn(formula: &str, table: &Table, weights: Option<&String>) -> Result<Self> {
        let formula = Formula::expand(formula, table, &Vec::from_iter(weights.cloned()))?;
        let refusal = |what: &str| {
            Error::Formula(message!(
                "{what} is not for online learning; write the formula without it"
            ))
        };
        if !formula.random.is_empty() {
            return Err(refusal("a random effect"));
        }
        if !formula.offsets.is_empty()
            || !formula.intercept
            || formula.terms.iter().any(|term| term.len() > MAX_INTERACTION)
        {
            return Err(refusal(
                "an offset, a removed intercept or an interaction of more than three variables",
            ));
        }
        let kind = |(expr, _): &(Expr, bool)| {
            Ok(match expr.as_call() {
                _ if let Some(inner) = expr.as_factor() => {
                    (inner.clone(), FeatureKind::infer(table, inner, true)?)
                }
                Some(("text", inner)) => (inner.clone(), FeatureKind::Words),
                _ if expr.is_learned() => return Err(refusal(&format!("`{expr}`"))),
                _ => (expr.clone(), FeatureKind::Pending),
            })
        };
        Ok(Self {
            variables: formula.variables.iter().map(kind).collect::<Result<_>>()?,
            terms: formula.terms,
            schema: Schema::default(),
        })
    }

    /// Decides the pending variables from `table`, and adds its schema for the variables and the
    /// `others` that learning reads.
    fn update(&mut self, table: &Table, others: &[Expr]) -> Result<()> {
        for (expr, kind) in &mut self.variables {
            if *kind == FeatureKind::Pending {
                *kind = FeatureKind::infer(table, expr, false)?;
            }
            if matches!(kind, FeatureKind::Label | FeatureKind::Truth | FeatureKind::AnyCase) {
                table.check_levels(&expr.names())?;
            }
        }
        let exprs =
            self.variables.iter().map(|variable| variable.0.clone()).chain(others.iter().cloned());
        self.schema.merge(&table.schema_of(&distinct_names(&Vec::from_iter(exprs))));
        Ok(())
    }

    /// Adopts the types and the schema that were found in `later` rows.
    pub fn merge(&mut self, later: &Self) {
        for (own, other) in self.variables.iter_mut().zip(&later.variables) {
            own.1 = if own.1 == FeatureKind::Pending { other.1 } else { own.1 };
        }
        self.schema.merge(&later.schema);
    }

    /// The schema of its columns in the rows so far.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// Whether its parts agree, as those of a loaded one must.
    pub fn is_sound(&self) -> bool {
        self.terms.iter().all(|term| {
            (1..=MAX_INTERACTION).contains(&term.len())
                && term.iter().all(|&variable| variable < self.variables.len())
        })
    }

    /// The columns that prediction reads.
    pub fn needs(&self) -> Needs {
        let mut needs = Needs { schema: self.schema.clone(), ..Needs::default() };
        for (expr, kind) in &self.variables {
            expr.collect_names(&mut needs.named);
            if !matches!(kind, FeatureKind::Number(_) | FeatureKind::Pending)
                && matches!(expr, Expr::Name(_))
            {
                expr.collect_names(&mut needs.as_text);
            }
        }
        needs
    }

    /// The features of `table`. All its values are checked first.
    pub fn features<'a>(&'a self, table: &'a Table<'a>) -> Result<Features<'a>> {
        self.hashed(table, None)
    }

    /// Its terms, each with its variables in the order that they are hashed.
    pub fn terms(&self) -> Vec<HashedTerm> {
        let factor = |&variable: &usize| {
            let (expr, kind) = &self.variables[variable];
            let (kind, scale) = match *kind {
                FeatureKind::Pending => ("unused", None),
                FeatureKind::Number(scale) => ("number", Some(scale)),
                FeatureKind::Label => ("label", None),
                FeatureKind::Truth => ("yes-no", None),
                FeatureKind::AnyCase => ("any-case", None),
                FeatureKind::Words => ("words", None),
            };
            Factor { name: expr.label(), kind, scale }
        };
        self.terms.iter().map(|term| HashedTerm(term.iter().map(factor).collect())).collect()
    }

    /// Adds the features of `table` to `names`.
    pub fn name(&self, table: &Table, names: &mut FeatureNames, runtime: &Runtime) -> Result<()> {
        names.forget_definitions();
        let features = self.hashed(table, Some(names))?;
        let mut numbers = vec![(0, 0.0); self.variables.len()];
        for row in 0..table.rows() {
            if row.is_multiple_of(POLL_ROWS) {
                runtime.poll(row, table.rows())?;
            }
            features.each_term(row, &mut numbers, |groups| {
                let sizes = groups.iter().map(|group| group.len());
                let fits = sizes.fold(1, usize::saturating_mul) <= LINE_FEATURES;
                fits.then(|| names.record(groups)).is_some()
            })?;
        }
        Ok(())
    }

    fn hashed<'a>(
        &'a self,
        table: &'a Table<'a>,
        mut names: Option<&mut FeatureNames>,
    ) -> Result<Features<'a>> {
        let variable = |(expr, kind): &(Expr, FeatureKind)| match kind {
            FeatureKind::Number(scale) => {
                HashedVariable::number(table, expr, *scale, names.as_deref_mut())
            }
            // Whatever it turns out to be, nothing has been learned of it.
            FeatureKind::Pending => Ok(HashedVariable::Number(0, vec![f64::NAN; table.rows()])),
            _ => HashedVariable::levels(table, expr, *kind, names.as_deref_mut()),
        };
        let variables = self.variables.iter().map(variable).collect::<Result<_>>()?;
        Ok(Features { table, variables, terms: &self.terms })
    }
}

impl Hashing {
    /// The formula, its outcome, and any column of weights.
    fn outcome_and_weight(&self) -> Result<(&str, Expr, Option<Expr>)> {
        let formula = self
            .formula
            .as_deref()
            .ok_or(Error::Formula("a table needs one, such as \"clicked ~ .\"".into()))?;
        match Formula::response(formula)? {
            Response::Single(outcome) => {
                Ok((formula, outcome, self.weights.clone().map(Expr::Name)))
            }
            Response::Bound(_) => Err(Error::Formula(
                "online learning takes one yes-or-no outcome, and no cbind()".into(),
            )),
        }
    }

    /// This hashing, updated with the types of the columns in `table`. Call it before making the
    /// table's batches.
    pub fn having_seen(&self, table: &Table) -> Result<Self> {
        let (formula, outcome, weight) = self.outcome_and_weight()?;
        let mut columns = match &self.format {
            Some(Format::Table(columns)) => columns.clone(),
            _ => Columns::learn(formula, table, self.weights.as_ref())?,
        };
        columns.update(table, &Vec::from_iter(weight.into_iter().chain([outcome])))?;
        Ok(Self { format: Some(Format::Table(columns)), ..self.clone() })
    }

    /// The rows of `table` that have an outcome.
    pub(super) fn batch_of(&self, table: &Table) -> Result<Batch> {
        let mut whole = None;
        self.each_batch(table, usize::MAX, |batch| {
            whole = Some(batch);
            Ok::<_, Error>(())
        })?;
        Ok(whole.expect("even an empty table has a batch"))
    }

    /// Visits the rows of `table` that have an outcome, `most` at a time. All values are checked
    /// before the first batch.
    pub fn each_batch<E: From<Error>>(
        &self,
        table: &Table,
        most: usize,
        mut visit: impl FnMut(Batch) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let (_, outcome, weight) = self.outcome_and_weight()?;
        let Some(Format::Table(columns)) = &self.format else {
            unreachable!("`having_seen` has settled the format");
        };
        let frame = ModelFrame::having(table, weight.iter().chain([&outcome]))?;
        let weights = weight.map(|weight| bounded_values(&frame, &weight, 0.0)).transpose()?;
        let (labels, mut classes) = (frame.labels(&outcome)?, [None, None]);
        let mut flags = vec![0.0; labels.levels.len()];
        for level in labels.occurring() {
            let name = &labels.levels[level];
            let flag = match (&self.positive, name.as_str()) {
                (Some(positive), _) => {
                    Some(Labels::find(std::slice::from_ref(name), positive).is_ok())
                }
                (None, "1" | "0" | "-1") => Some(name == "1"),
                _ => truth(name),
            };
            let Some(flag) =
                flag.filter(|&flag| classes[usize::from(flag)].replace(name.clone()).is_none())
            else {
                let place = frame.place(
                    labels.codes.iter().position(|&code| code as usize == level).unwrap_or(0),
                );
                return Err(Error::cell(
                    place,
                    outcome.label(),
                    name,
                    "but the outcome must have two labels: 1 and 0 or -1, yes and no, or one that `--positive` names and one other",
                ).into());
            };
            flags[level] = f64::from(flag);
        }
        let example = |position: usize| {
            (
                frame.row(position),
                flags[labels.codes[position] as usize],
                weights.as_ref().map_or(1.0, |weights| weights[position]),
            )
        };
        let features = columns.features(table)?;
        for first in (0..frame.count().max(1)).step_by(most) {
            visit(Batch {
                examples: features
                    .examples(self.bits, (first..frame.count()).take(most).map(example))?,
                classes: classes.clone(),
                n_dropped: if first == 0 { table.rows() - frame.count() } else { 0 },
                ..Batch::new(self, Format::Table(columns.clone()))
            })?;
        }
        Ok(())
    }
}
