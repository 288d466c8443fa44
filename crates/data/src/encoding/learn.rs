//! Learns each variable's levels or basis, from a first pass that merges across the parts of a
//! table.

use serde::{Deserialize, Serialize};

use super::basis::WeightedColumn;
use super::column_sums::{ColumnQuery, ColumnSums};
use super::hashed_text::Words;
use super::levels::{LevelSummary, RowWeights};
use super::quantiles::OrderStatistics;
use super::recipe::Recipe;
use super::variable::{Variable, VariableKind};
use crate::error::{Error, Result};
use crate::formula::{Builtin, Expr, Intervals};
use crate::model_frame::{ModelFrame, Value, ValueCounts};
use crate::table::{Column, LevelOrder, MISSING_LEVEL};
use crate::text::names::{quoted_name, shortened};

/// The levels that are examined to tell dates and free text. A round figure that bounds the work.
const SAMPLED_LEVELS: usize = 200;

/// The longest level that may be a date. A rule of thumb, with room for a time and a zone.
const MAX_DATE_BYTES: usize = 35;

/// The longest run of digits in a date, as in microseconds.
const MAX_DATE_DIGITS: usize = 6;

/// The most dates that are a factor, which lets the months of a year through. More are a number of
/// days.
const MAX_DATE_LEVELS: usize = 12;

/// The fewest levels of an identifier, which must also number over half the rows. A rule of thumb
/// that spares tiny tables.
const MIN_IDENTIFIER_LEVELS: usize = 10;

/// The most long phrases that pass as a factor, such as a questionnaire's answers. A rule of thumb.
const MAX_PHRASE_LEVELS: usize = 200;

/// A level of more words than this is a long phrase. A rule of thumb.
const MAX_LABEL_WORDS: usize = 3;

/// The fitted rows, as far as a basis needs them.
pub struct ColumnSource<'a, E> {
    /// Computes sums over an expression's values in all the fitted rows.
    pub ask: &'a (dyn Fn(&Expr, ColumnQuery) -> std::result::Result<ColumnSums, E> + Sync),
    /// Whether the rows are in memory, so that an answer may be as long as the column.
    pub in_memory: bool,
}

/// The first pass's summary of one variable.
#[derive(Clone, Serialize, Deserialize)]
pub struct Seen(VariableSummary);

#[derive(Clone, Serialize, Deserialize)]
enum VariableSummary {
    Numbers,
    Levels(Box<LevelSummary>),
    /// Dates, with their levels for as long as they are few enough for a factor.
    Dates(Option<Box<LevelSummary>>),
    /// Words or features, which are only learned from a whole table.
    Sparse(VariableKind),
}

impl Seen {
    pub(super) fn of(
        expr: &Expr,
        frame: &ModelFrame,
        uncounted: Option<&ModelFrame>,
        weights: &RowWeights,
    ) -> Result<Self> {
        let (recipe, source) = (Recipe::of(expr)?, expr.source());
        let levels = || LevelSummary::of(source, frame, uncounted, weights).map(Box::new);
        Ok(Self(match (recipe, frame.features(expr)) {
            (_, Some(features)) => {
                VariableSummary::Sparse(VariableKind::Features(features.width()))
            }
            (Recipe::Words, _) => VariableSummary::Sparse(VariableKind::Words(Words::learn(
                &frame.any_labels(source)?,
            ))),
            (Recipe::Factor { .. }, _) => VariableSummary::Levels(levels()?),
            (Recipe::Plain, _) if frame.is_date(expr) => {
                // The whole column decides, so that every fold of it gives the same kind of term.
                let has_few = |name: &String| match frame.table().column(name) {
                    Ok(Column::Labels(labels)) => labels.levels.len() <= MAX_DATE_LEVELS,
                    _ => true,
                };
                VariableSummary::Dates(expr.names().iter().all(has_few).then(levels).transpose()?)
            }
            (Recipe::Plain, _) => {
                if let Expr::Name(name) = expr {
                    frame.check_type(name)?;
                }
                if matches!(frame.evaluate(expr)?, Value::Numbers(_)) {
                    VariableSummary::Numbers
                } else {
                    VariableSummary::Levels(levels()?)
                }
            }
            _ => VariableSummary::Numbers,
        }))
    }

    /// Its levels, if it is a factor.
    pub(super) fn levels(&self) -> Option<&LevelSummary> {
        match &self.0 {
            VariableSummary::Levels(levels) | VariableSummary::Dates(Some(levels)) => Some(levels),
            _ => None,
        }
    }

    /// Whether it is a number, as a column without any value also seems to be.
    pub(super) fn is_number(&self) -> bool {
        matches!(self.0, VariableSummary::Numbers)
    }

    /// Adds the summary of later rows.
    pub fn merge(&mut self, other: Self) -> Result<()> {
        use VariableSummary::*;
        self.0 = match (std::mem::replace(&mut self.0, Numbers), other.0) {
            (Numbers, Numbers) => Numbers,
            (Levels(mut own), Levels(other)) => own.merge(*other).map(|()| Levels(own))?,
            (Levels(mut own) | Dates(Some(mut own)), Levels(other) | Dates(Some(other))) => {
                own.merge(*other)?;
                Dates(Some(own).filter(|own| own.counted.levels.len() <= MAX_DATE_LEVELS))
            }
            (Dates(_), _) | (_, Dates(_)) => Dates(None),
            (Levels(levels), _) | (_, Levels(levels)) => {
                return Err(levels.counted.among_numbers());
            }
            _ => return Err(Error::Formula("text() must be learned from one table".into())),
        };
        Ok(())
    }
}

impl<'a, E> ColumnSource<'a, E> {
    /// Runs `work` on the fitted rows' values of `source`.
    pub(super) fn with_column<T>(
        &self,
        source: &Expr,
        work: impl FnOnce(&WeightedColumn<E>) -> T,
    ) -> T {
        let ask = |query| (self.ask)(source, ColumnQuery(query));
        work(&WeightedColumn { ask: &ask, in_memory: self.in_memory })
    }
}

impl Variable {
    /// Learns `expr`. If it is `from_dot`, the user never named it, so it is checked more strictly.
    /// Levels with fewer than `min_level_count` observations are pooled.
    pub(super) fn learn<E: From<Error>>(
        expr: &Expr,
        from_dot: bool,
        min_level_count: Option<f64>,
        seen: &Seen,
        column_source: &ColumnSource<E>,
    ) -> std::result::Result<Self, E> {
        let (recipe, source) = (Recipe::of(expr)?, expr.source());
        let observed = source.unfilled();
        // Intervals and the results of comparisons are the formula's own levels, and all stay.
        let is_data = matches!(observed.unwrapped(), Expr::Name(_))
            || observed.unwrapped().as_calendar().is_some();
        let least = min_level_count.filter(|_| is_data);
        let kind = match (&seen.0, seen.levels(), recipe) {
            (VariableSummary::Sparse(kind), ..) => kind.clone(),
            (_, Some(levels), Recipe::Factor { reference }) => levels.factor(reference, least)?,
            (_, Some(levels), _) => {
                levels.counted.check_numerals()?;
                let kind = levels.factor(None, least)?;
                if from_dot {
                    let is_pooled = matches!(&kind, VariableKind::Factor { pooled, fitted: 2.., .. } if !pooled.is_empty());
                    refuse_unlike_a_factor(&levels.counted, is_pooled)?;
                }
                kind
            }
            (.., Recipe::Intervals(count)) => {
                let range = column_source
                    .with_column(source, |values| OrderStatistics::new(values)?.range())?;
                let source = Intervals::equal(expr, count, range)?;
                let mut levels = Intervals::of(&source)?.names;
                levels.dedup();
                let kind = VariableKind::Factor {
                    fitted: levels.len(),
                    levels,
                    shares: Vec::new(),
                    pooled: Vec::new(),
                    tells_unseen_apart: false,
                    has_average_level: false,
                };
                return Ok(Self { name: expr.label(), source, kind });
            }
            (.., recipe) => {
                let basis = column_source.with_column(source, |values| {
                    column_source.with_column(&observed, |observed| {
                        recipe.basis(expr, values, source.has_fill().then_some(observed))
                    })
                });
                basis?.map_or(VariableKind::Number, VariableKind::Basis)
            }
        };
        let name = match (&kind, expr.function(), expr.as_call()) {
            (VariableKind::Factor { .. }, ..) => source.label(),
            (_, Some(Builtin::Indicator), Some((_, input))) => {
                format!("{}[{MISSING_LEVEL}]", input.label())
            }
            (_, Some(Builtin::Smooth), _) => format!("s({})", source.label()),
            _ => expr.label(),
        };
        Ok(Self { name, source: source.clone(), kind })
    }
}

/// Refuses an identifier, free text or dates in an unknown spelling, which would become a level for
/// nearly every row. Many levels are no fault if it `is_pooled` and some are common.
fn refuse_unlike_a_factor(value_counts: &ValueCounts, is_pooled: bool) -> Result<()> {
    let (name, levels) = (&value_counts.name, value_counts.names());
    let most = |test: &dyn Fn(&str) -> bool| {
        2 * levels.iter().take(SAMPLED_LEVELS).filter(|level| test(level)).count()
            > levels.len().min(SAMPLED_LEVELS)
    };
    let is_date = |level: &str| {
        let numbers: Vec<usize> = level
            .split(|c: char| !c.is_ascii_digit())
            .map(str::len)
            .filter(|&digits| digits > 0)
            .collect();
        let month =
            ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
                .iter()
                .any(|month| level.to_ascii_lowercase().contains(month));
        level.len() <= MAX_DATE_BYTES
            && numbers.iter().all(|&digits| digits <= MAX_DATE_DIGITS)
            && (numbers.len() >= 3 || (month && !numbers.is_empty()))
    };
    let (quoted, rows) = (quoted_name(name), value_counts.rows());
    let mostly_distinct = levels.len() >= MIN_IDENTIFIER_LEVELS && 2 * levels.len() > rows;
    let (kind, otherwise) = match () {
        () if value_counts.order == LevelOrder::Arbitrary
            && levels.len() > MAX_DATE_LEVELS
            && most(&is_date) =>
        {
            ("dates", "write them as 2024-01-31".into())
        }
        () if (mostly_distinct || levels.len() > MAX_PHRASE_LEVELS)
            && most(&|level| level.split(' ').count() > MAX_LABEL_WORDS) =>
        {
            ("free text", format!("write text({quoted}) for its words"))
        }
        () if is_pooled => return Ok(()),
        () if mostly_distinct && value_counts.left_out > rows => {
            return Err(Error::column(
                name,
                format!(
                    "has {} levels in the {rows} rows that are left once {} are dropped, which is too few rows for it; leave out the columns with many missing values, or this one with \". - {quoted}\"",
                    levels.len(),
                    value_counts.left_out
                ),
            ));
        }
        () if mostly_distinct => {
            ("an identifier", format!("write C({quoted}) if each value really is a level"))
        }
        () => return Ok(()),
    };
    let example = shortened(&levels[0]);
    Err(Error::column(
        name,
        format!(
            "looks like {kind} ({} values in {rows} rows, such as `{example}`); leave it out with \". - {quoted}\", or {otherwise}",
            levels.len()
        ),
    ))
}
