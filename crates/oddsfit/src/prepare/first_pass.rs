//! The first pass over the rows: missing values, the outcome's labels and each variable's values.
//!
//! The results of a table's parts merge into that of the whole, so it also works out of core.

use std::collections::BTreeMap;

use oddsfit_data::{
    Code, Column, Encoding, Error as TableError, Inspection, ModelFrame, Notice, Response,
    RowWeights, Seen, Table,
};
use oddsfit_kernels::Runtime;
use serde::{Deserialize, Serialize};

use super::complete_cases::CompleteCases;
use super::response::OutcomeCounts;
use super::subset::{self, restricted};
use super::weighting::Weighting;
use crate::error::{Error, Result};
use crate::family::OutcomeKind;
use crate::output::numbers::count;
use crate::results::summary::Dropped;
use crate::results::survey::Subset;
use crate::spec::Spec;

/// In fewer rows, distinct values are no sign of an identifier. A rule of thumb.
const LEAST_IDENTIFIER_ROWS: usize = 10;
/// The upper 1% point of χ² with one degree of freedom.
const CHI_SQUARE_1_PERCENT: f64 = 6.63;

/// The observations in some rows, and those among them with each label of a yes-or-no outcome.
#[derive(Default, Serialize, Deserialize)]
struct LabelCounts {
    seen: f64,
    labels: BTreeMap<String, f64>,
}

impl LabelCounts {
    fn of(
        rows: impl Iterator<Item = usize>,
        weighting: &Weighting,
        outcome: Option<&(Vec<String>, Vec<f64>)>,
    ) -> Self {
        let (mut seen, mut counts) = (0.0, vec![0.0; outcome.map_or(0, |outcome| outcome.0.len())]);
        for row in rows {
            seen += weighting.seen(row);
            if let Some(code) = outcome.map(|outcome| outcome.1[row]).filter(|code| !code.is_nan())
            {
                counts[code as usize] += weighting.seen(row);
            }
        }
        Self {
            seen,
            labels: outcome.into_iter().flat_map(|outcome| outcome.0.clone()).zip(counts).collect(),
        }
    }

    fn merge(&mut self, other: Self) {
        self.seen += other.seen;
        other
            .labels
            .into_iter()
            .for_each(|(label, count)| *self.labels.entry(label).or_default() += count);
    }

    /// The observations with `event`, and all that have an outcome.
    fn events(&self, event: &str) -> (f64, f64) {
        (self.labels.get(event).copied().unwrap_or(0.0), self.labels.values().sum())
    }
}

/// What the first pass found.
#[derive(Serialize, Deserialize)]
pub(crate) struct FirstPass {
    names: Vec<String>,
    complete: usize,
    pub subset: Option<Subset>,
    /// The number of complete rows with a positive weight.
    pub counted: usize,
    /// The sum of any sampling weights.
    weight: Option<f64>,
    /// For each column, the rows that lack it.
    missing: Vec<(String, LabelCounts)>,
    /// The counts of all rows.
    all: LabelCounts,
    /// The observations with a missing value in any column.
    incomplete: f64,
    /// Whether losing most rows is an error.
    refuses_heavy_loss: bool,
    fills: bool,
    pub outcomes: OutcomeCounts,
    /// Empty while no row is complete, since a column without values has no type.
    pub variables: Vec<Seen>,
    pub inspection: Inspection,
    /// Columns that are named like identifiers, and repeat no value.
    identifiers: Vec<String>,
}

/// A table with these `names` and no rows.
pub(crate) fn header(names: &[String]) -> Table<'static> {
    names.iter().fold(Table::with_rows(0), |table, name| table.with(name, Column::unread()))
}

fn is_identifier(name: &str) -> bool {
    let last = name.rsplit(['_', '.', ' ']).next().unwrap_or(name);
    ["id", "index", "row", "rownames"].iter().any(|word| word.eq_ignore_ascii_case(last))
        || name.ends_with("Id")
        || name.ends_with("ID")
}

impl FirstPass {
    /// Looks at the rows. `with_variables` is false when an existing encoding is reused.
    pub fn of(
        spec: &Spec,
        cases: &CompleteCases,
        with_variables: bool,
        runtime: &Runtime,
    ) -> Result<Self> {
        let CompleteCases { formula, used, missing, inside, complete, frame, uncounted } = cases;
        let (table, binary) = (frame.table(), spec.chosen_family().outcome() == OutcomeKind::YesNo);
        let outcomes = OutcomeCounts::of(spec, &formula.response, frame)?;
        let (weighting, has_missing) =
            (Weighting::of_table(spec, table, 1.0)?, *complete < table.rows());
        // A row outside the subset is not seen at all.
        let seen = inside.as_ref().map(|inside| {
            let each = inside.iter().enumerate();
            Weighting::Frequencies(
                each.map(|(row, &is_in)| f64::from(is_in) * weighting.seen(row)).collect(),
            )
        });
        let seen = seen.as_ref().unwrap_or(&weighting);
        // The outcome needs counting again only if rows were dropped or have frequency weights.
        let uneven = frame.count() < table.rows() || spec.weights.is_some();
        let outcome = match &formula.response {
            Response::Single(expr) if binary && uneven && !spec.predictions_only => {
                let coded = |known: ModelFrame| {
                    let labels = known.labels(expr)?;
                    Ok((
                        labels.levels().to_vec(),
                        known.spread(labels.codes().iter().map(|&code| code.into()).collect()),
                    ))
                };
                let known = ModelFrame::having(table, [expr]);
                known.and_then(|known| coded(restricted(known, inside.as_deref()))).ok()
            }
            _ => None,
        };
        let label_counts =
            |rows: &mut dyn Iterator<Item = usize>| LabelCounts::of(rows, seen, outcome.as_ref());
        let all = match (&outcome, outcomes.labels.first().filter(|_| binary)) {
            (Some(_), _) => label_counts(&mut (0..table.rows())),
            (None, value_counts) => LabelCounts {
                seen: seen.total_seen(table.rows()),
                labels: value_counts
                    .into_iter()
                    .flat_map(|value_counts| {
                        value_counts
                            .levels
                            .iter()
                            .cloned()
                            .zip(value_counts.counts.iter().map(|&count| count as f64))
                    })
                    .collect(),
            },
        };
        let mut lacking = vec![false; if has_missing { table.rows() } else { 0 }];
        missing.iter().flat_map(|column| &column.1).for_each(|&row| lacking[row] = true);
        let is_row_id = |name: &&String| {
            is_identifier(name)
                && !formula.random.iter().any(|own| own.group.contains(name))
                && !spec.absorbed_names().contains(name)
                && frame
                    .groups(std::slice::from_ref(name))
                    .is_ok_and(|(_, distinct)| distinct == frame.count())
        };
        Ok(Self {
            names: table.names().to_vec(),
            complete: *complete,
            subset: subset::count_subset(spec, table)?,
            counted: frame.count(),
            weight: spec.sampling_weights.as_ref().map(|_| {
                (0..frame.count()).map(|position| weighting.weight(frame.row(position))).sum()
            }),
            missing: missing
                .iter()
                .map(|(name, rows)| (name.clone(), label_counts(&mut rows.iter().copied())))
                .collect(),
            all,
            incomplete: (0..lacking.len())
                .filter(|&row| lacking[row])
                .map(|row| seen.seen(row))
                .sum(),
            refuses_heavy_loss: with_variables
                && !spec.predictions_only
                && spec.on_missing.is_none(),
            fills: spec.fills(),
            outcomes,
            variables: match with_variables && *complete > 0 {
                true => Encoding::survey(
                    formula,
                    frame,
                    uncounted.as_ref(),
                    &RowWeights {
                        weights: weighting.clone().into_weights(),
                        observations: spec
                            .min_level_count
                            .map(|_| cases.observations(spec))
                            .transpose()?
                            .flatten(),
                    },
                    runtime,
                )?,
                false => Vec::new(),
            },
            inspection: match with_variables && !spec.predictions_only {
                true => Inspection::of(frame, used)?,
                false => Inspection::default(),
            },
            identifiers: used.iter().filter(is_row_id).cloned().collect(),
        })
    }

    pub fn merge(&mut self, other: Self) -> Result<()> {
        if !self
            .missing
            .iter()
            .map(|column| &column.0)
            .eq(other.missing.iter().map(|column| &column.0))
        {
            return Err(Error::Data("the parts of the table have different columns; give them all the same ones, in the same order".into()));
        }
        self.complete += other.complete;
        if let Some((own, more)) = self.subset.as_mut().zip(other.subset) {
            subset::merge(own, more);
        }
        self.counted += other.counted;
        self.weight = self.weight.zip(other.weight).map(|(own, more)| own + more);
        self.outcomes.merge(other.outcomes)?;
        self.missing.iter_mut().zip(other.missing).for_each(|(own, other)| own.1.merge(other.1));
        self.all.merge(other.all);
        self.incomplete += other.incomplete;
        if self.variables.is_empty() {
            self.variables = other.variables;
        } else {
            self.variables
                .iter_mut()
                .zip(other.variables)
                .try_for_each(|(own, other)| own.merge(other))?;
        }
        self.inspection.merge(other.inspection);
        self.identifiers.retain(|name| other.identifiers.contains(name));
        Ok(())
    }

    /// A table with the columns' names and no rows.
    pub fn header(&self) -> Table<'static> {
        header(&self.names)
    }

    /// What the given weights are divided by.
    pub fn mean_weight(&self) -> f64 {
        self.weight.map_or(1.0, |weight| weight / self.counted as f64)
    }

    /// Fails if no row is usable, or if missing values lose most rows and that was not allowed.
    pub fn check_rows(&self) -> Result<()> {
        let mut missing = Vec::from_iter(
            self.missing
                .iter()
                .map(|(name, label_counts)| (name, label_counts.seen))
                .filter(|column| column.1 > 0.0),
        );
        missing.sort_by(|a, b| b.1.total_cmp(&a.1));
        let all = count(self.all.seen);
        Err(match missing.first() {
            _ if self.counted > 0 && self.refuses_heavy_loss && 2.0 * self.incomplete > self.all.seen => {
                let worst = Vec::from_iter(missing.iter().take(8).map(|(name, rows)| format!("`{name}` in {}", count(*rows))));
                Error::Data(message!(
                    "missing values would lose {} of the {all} rows: {}{}. Leave those columns out of the formula, or give `--impute 20` for estimates and intervals, `--on-missing fill` for predictions, or `--on-missing drop` to fit the rest",
                    count(self.incomplete),
                    worst.join(", "),
                    if missing.len() > worst.len() { ", …" } else { "" }
                ))
            }
            _ if self.counted > 0 => return Ok(self.inspection.check_totals()?),
            _ if self.complete > 0 => Error::Data("every row has a weight or a total count of zero, so there is nothing to fit".into()),
            Some((name, rows)) => TableError::column(name, message!("is missing in {} of {all} rows, and no row is complete; leave it out of the formula, or ", count(*rows)) + if self.fills { "fill it in" } else { "give `--on-missing fill`" }).into(),
            None if self.subset.as_ref().is_some_and(|own| own.outside > 0) => Error::Data("no row meets the condition of `--subset`; check its spelling and its values".into()),
            None => Error::Data("the table has no rows, so there is nothing to fit".into()),
        })
    }

    pub fn n_dropped(&self) -> usize {
        self.incomplete.ceil() as usize
    }

    /// The reader's assumptions, and any identifier column that is fitted as a number, as `.` can
    /// cause.
    pub fn warnings(&self, encoding: &Encoding) -> Vec<Notice> {
        let numbers = encoding.variables.iter().filter(|variable| {
            variable.levels().is_none() && self.counted >= LEAST_IDENTIFIER_ROWS
        });
        let identifier =
            numbers.map(|variable| &variable.name).find(|name| self.identifiers.contains(name));
        let warning = identifier.map(|name| Code::Identifier.says(format!("`{name}` looks like an identifier, and is fitted as a number. To leave it out, write \". - {}\".", oddsfit_data::quoted_name(name))));
        let is_quantity = |name: &str| {
            encoding.variables.iter().any(|variable| {
                variable.reads(name) && (variable.levels().is_none() || variable.is_transformed())
            })
        };
        let of_subset = self.subset.iter().flat_map(subset::warnings);
        self.inspection.warnings(is_quantity).into_iter().chain(warning).chain(of_subset).collect()
    }

    /// For each column with missing values, how many rows lack it and whether their share of
    /// `event` differs.
    pub fn dropped(&self, event: &str) -> Vec<Dropped> {
        let (all_events, all) = self.all.events(event);
        let describe = |(column, label_counts): &(String, LabelCounts)| {
            let (own_events, own) = label_counts.events(event);
            let event_shares =
                (own > 0.0).then(|| [own_events / own, (all_events - own_events) / (all - own)]);
            // Pearson's test at the 1% level, where its expected counts are large enough to trust.
            let (share, rarer) = (all_events / all, (all_events / all).min(1.0 - all_events / all));
            let variance = share * (1.0 - share) * (1.0 / own + 1.0 / (all - own));
            let outcomes_differ = event_shares.is_some_and(|[when_missing, others]| {
                own * rarer >= 1.0
                    && (when_missing - others).powi(2) > CHI_SQUARE_1_PERCENT * variance
            });
            Dropped {
                column: column.clone(),
                rows: label_counts.seen.ceil() as usize,
                event_shares,
                outcomes_differ,
            }
        };
        self.missing.iter().filter(|column| column.1.seen > 0.0).map(describe).collect()
    }
}
