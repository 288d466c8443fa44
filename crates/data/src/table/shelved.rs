//! A table as a record on a shelf, from which its columns are borrowed.

use std::io::Result;

use serde::{Deserialize, Serialize};

use super::{Column, Labels, LevelOrder, Table};
use crate::shelf::{Entry, Filling, Span, View};

#[derive(Serialize, Deserialize)]
enum Kept {
    Numbers {
        values: Span,
        finite: bool,
    },
    Labels {
        codes: Span,
        levels: Vec<String>,
        order: LevelOrder,
        doubt: Option<(usize, String)>,
        conflict: Option<String>,
    },
    Unusable(String),
}

#[derive(Serialize, Deserialize)]
struct Header {
    rows: usize,
    rows_before: usize,
    lines: Vec<(usize, usize)>,
    notes: Vec<(usize, String)>,
    columns: Vec<(String, Kept)>,
}

impl<'a> Table<'a> {
    /// Appends it to a shelf.
    pub fn shelve(&self, shelf: &Filling) -> Result<Entry> {
        shelf.append(|record| {
            let keep = |(name, column): (&String, &Column)| {
                let kept = match column {
                    Column::Numbers(values) => {
                        Kept::Numbers { values: record.put(values)?, finite: self.is_finite(name) }
                    }
                    Column::Labels(labels) => Kept::Labels {
                        codes: record.put(&labels.codes)?,
                        levels: labels.levels.clone(),
                        order: labels.order,
                        doubt: labels.doubt.clone(),
                        conflict: labels.conflict.clone(),
                    },
                    Column::Features(_) => Kept::Unusable(
                        "is a sparse matrix, which must fit in one machine's memory".into(),
                    ),
                    Column::Unusable(problem) => Kept::Unusable(problem.clone()),
                };
                Ok((name.clone(), kept))
            };
            let columns = self.names.iter().zip(&self.columns).map(keep).collect::<Result<_>>()?;
            let (lines, notes) = (self.lines.clone(), self.notes.clone());
            Ok(Header { rows: self.rows(), rows_before: self.rows_before, lines, notes, columns })
        })
    }

    /// The table in a record that [`Self::shelve`] wrote.
    pub fn unshelve(view: &'a View) -> Result<Self> {
        let Header { rows, rows_before, lines, notes, columns } = view.header()?;
        let mut table = Self { rows: Some(rows), rows_before, lines, notes, ..Self::default() };
        for (at, (name, kept)) in columns.into_iter().enumerate() {
            let (column, finite) = match kept {
                Kept::Numbers { values, finite } => {
                    (Column::Numbers(view.get(values).into()), finite)
                }
                Kept::Labels { codes, levels, order, doubt, conflict } => (
                    Column::Labels(Labels {
                        codes: view.get(codes).into(),
                        levels,
                        order,
                        doubt,
                        conflict,
                    }),
                    false,
                ),
                Kept::Unusable(problem) => (Column::Unusable(problem), false),
            };
            table = table.with(&name, column);
            table.finite[at] = finite.into();
        }
        Ok(table)
    }
}
