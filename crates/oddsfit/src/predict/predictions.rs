//! Probabilities and labels, as every kind of model returns them.

use std::borrow::Cow;
use std::fmt;
use std::io::Write;

use oddsfit_data::{Code, Column, Labels, NewLevels, Notices, Table};
use oddsfit_kernels::Runtime;

use crate::error::Error;
use crate::family::ordinal::CROSSING_TOLERANCE;
use crate::output::csv::CsvWriter;

/// One result for each row of a table. A row with a missing value keeps its place, with NaN.
#[derive(Clone)]
#[non_exhaustive]
pub struct Predictions {
    /// The class or label that each column of probabilities is for.
    pub classes: Vec<String>,
    /// A column for each of those.
    pub probabilities: Vec<Vec<f64>>,
    /// Each column's lower and upper bounds, if they were asked for.
    pub intervals: Vec<[Vec<f64>; 2]>,
    /// Further results by name, such as a scorecard's points and reasons.
    pub details: Vec<(String, Column<'static>)>,
    /// Each column's log odds, if the model gave them. They stay accurate where a probability
    /// rounds to 1.
    pub(crate) log_odds: Vec<Vec<f64>>,
    /// For each equation, what each term and any offset adds to it, if that was asked for.
    pub(crate) parts: Vec<Vec<Vec<f64>>>,
    pub(crate) decision: Decision,
    pub(crate) blanks: Blanks,
}

impl fmt::Debug for Predictions {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Predictions")
            .field("classes", &self.classes)
            .field("rows", &self.probabilities.first().map_or(0, Vec::len))
            .field("has_intervals", &!self.intervals.is_empty())
            .finish_non_exhaustive()
    }
}

/// Why rows have no prediction.
#[derive(Clone, Default)]
pub(crate) struct Blanks {
    pub unseen: Vec<NewLevels>,
    /// The number of rows whose prediction is not estimable.
    pub undetermined: usize,
    /// The number of rows in which two cumulative probabilities cross.
    pub crossed: usize,
    /// The columns whose missing values cost a prediction.
    pub incomplete: Vec<String>,
    /// The absorbed factors, which keep no level whose outcome never varied.
    pub absorbed: Vec<String>,
}

impl Blanks {
    pub fn merge(&mut self, other: &Self) {
        self.undetermined += other.undetermined;
        self.crossed += other.crossed;
        self.absorbed.clone_from(&other.absorbed);
        for name in &other.incomplete {
            if !self.incomplete.contains(name) {
                self.incomplete.push(name.clone());
            }
        }
        for new in &other.unseen {
            match self.unseen.iter_mut().find(|own| own.name == new.name) {
                Some(own) => own.rows += new.rows,
                None => self.unseen.push(new.clone()),
            }
        }
    }

    pub fn unseen_rows(&self) -> usize {
        self.unseen.iter().map(|new| new.rows).sum()
    }

    /// One warning for each cause. `all` is the number of rows without a prediction.
    pub fn notices(&self, all: usize) -> Notices {
        let lack = |rows: usize| {
            format!("{rows} {} no prediction", if rows == 1 { "row has" } else { "rows have" })
        };
        let unseen = self.unseen.iter().map(|NewLevels { name, first, rows }| {
            if self.absorbed.contains(name) {
                return Code::UnseenLevel.says(message!(
                    "{}, for a level of `{name}` that is new or whose outcome never varied, such as `{first}`. `--unseen average` gives those the average level's effect.",
                    lack(*rows)
                ));
            }
            Code::UnseenLevel.says(message!(
                "{}, for a level of `{name}` that the fit never saw, such as `{first}`. `--unseen average` scores those too.",
                lack(*rows)
            ))
        });
        let undetermined = (self.undetermined > 0).then(|| {
            Code::NotEstimable.says(message!(
                "{}, since it is not estimable: terms are aliased, and that combination of values never occurs in the fitted rows.",
                lack(self.undetermined)
            ))
        });
        let crossed = (self.crossed > 0).then(|| {
            Code::NotEstimable.says(message!(
                "{}, since the curves of the terms in `--nominal` cross there, which would give a level a negative probability.",
                lack(self.crossed)
            ))
        });
        let missing = all.saturating_sub(self.unseen_rows() + self.undetermined + self.crossed);
        let missing = (missing > 0).then(|| {
            let place = match &self.incomplete[..] {
                [] => String::new(),
                names => format!(" in {}", crate::output::numbers::listed(names)),
            };
            Code::MissingValues.says(message!("{}, for a missing value{place}.", lack(missing)))
        });
        unseen.chain(undetermined).chain(crossed).chain(missing).collect()
    }
}

/// How probabilities become a label.
#[derive(Clone)]
pub(crate) enum Decision {
    /// The positive class from this probability up, and else the other label, which is given.
    Threshold(f64, String),
    /// The positive class for the likeliest rows of each stratum, which are marked, and else the
    /// other label.
    BestInStratum(Vec<bool>, String),
    /// Every label that is at least as likely as not.
    EachLabel,
    Likeliest,
}

impl Predictions {
    /// The rows that have a negative probability, as partial proportional odds can give.
    pub(super) fn crossed_rows(&self) -> Vec<bool> {
        let is_crossed =
            |row: usize| self.probabilities.iter().any(|own| own[row] < -CROSSING_TOLERANCE);
        (0..self.rows()).map(is_crossed).collect()
    }

    pub(crate) fn new(
        classes: Vec<String>,
        probabilities: Vec<Vec<f64>>,
        decision: Decision,
    ) -> Self {
        Self {
            classes,
            probabilities,
            intervals: Vec::new(),
            details: Vec::new(),
            log_odds: Vec::new(),
            parts: Vec::new(),
            decision,
            blanks: Blanks::default(),
        }
    }

    /// The one of [`Self::details`] that is called `name`.
    pub fn detail(&self, name: &str) -> Option<&Column<'static>> {
        self.details.iter().find(|detail| detail.0 == name).map(|detail| &detail.1)
    }

    /// The number of rows without a prediction.
    pub fn blank_rows(&self) -> usize {
        self.probabilities[0].iter().filter(|probability| probability.is_nan()).count()
    }

    /// How many rows have no prediction, and why.
    pub fn warnings(&self) -> Notices {
        self.blanks.notices(self.blank_rows())
    }

    /// The predictions of a yes-or-no model from its log odds. The second of `classes` is modelled.
    pub(crate) fn from_log_odds(classes: &[String], log_odds: Vec<f64>, threshold: f64) -> Self {
        let probabilities =
            log_odds.iter().map(|&eta| oddsfit_core::distributions::logistic(eta)).collect();
        let decision = Decision::Threshold(threshold, classes[0].clone());
        Self {
            log_odds: vec![log_odds],
            ..Self::new(vec![classes[1].clone()], vec![probabilities], decision)
        }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.probabilities[0].len()
    }

    /// The column with a row's greatest probability, or the first of several.
    pub(crate) fn likeliest(&self, row: usize) -> usize {
        let probability = |column: &usize| self.probabilities[*column][row];
        (0..self.classes.len())
            .rev()
            .max_by(|a, b| probability(a).total_cmp(&probability(b)))
            .unwrap_or(0)
    }

    /// A row's label: by the model's threshold for two outcomes, the likeliest of several classes,
    /// or the labels that are at least as likely as not.
    pub fn label(&self, row: usize) -> Option<Cow<'_, str>> {
        let probability = |column: usize| self.probabilities[column][row];
        Some(match &self.decision {
            _ if probability(0).is_nan() => return None,
            Decision::Threshold(least, other) => {
                if probability(0) >= *least { &self.classes[0] } else { other }.into()
            }
            Decision::BestInStratum(marks, other) => {
                if marks[row] { &self.classes[0] } else { other }.into()
            }
            Decision::EachLabel => {
                let likely = (0..self.classes.len()).filter(|&column| probability(column) >= 0.5);
                likely
                    .map(|column| self.classes[column].as_str())
                    .collect::<Vec<_>>()
                    .join(";")
                    .into()
            }
            Decision::Likeliest => self.classes[self.likeliest(row)].as_str().into(),
        })
    }

    /// The probabilities and any bounds, with their names in a CSV file.
    pub fn columns(&self) -> Vec<(String, &[f64])> {
        let name = |stem: &str, column: usize| column_name(stem, &self.classes, column);
        let bounds = self.intervals.iter().enumerate().flat_map(|(column, [lower, upper])| {
            [(name("lower", column), &lower[..]), (name("upper", column), &upper[..])]
        });
        let probabilities = self.probabilities.iter().enumerate();
        probabilities
            .map(|(column, values)| (name("probability", column), &values[..]))
            .chain(bounds)
            .collect()
    }

    /// The names of the output columns, with `predicted_` before any that is already `taken`.
    fn names_beside(&self, taken: &[String]) -> Vec<String> {
        let numbers = self.columns().into_iter().map(|column| column.0);
        let details = self.details.iter().map(|detail| detail.0.clone());
        let apart =
            |name: String| if taken.contains(&name) { format!("predicted_{name}") } else { name };
        numbers.chain(["label".into()]).chain(details).map(apart).collect()
    }

    /// Every column that [`Self::write_csv`] adds to those whose names are `taken`.
    pub fn table_beside(&self, taken: &[String]) -> Vec<(String, Column<'_>)> {
        let numbers = self.columns().into_iter().map(|column| Column::Numbers(column.1.into()));
        let labels = Labels::from_texts((0..self.rows()).map(|row| self.label(row)));
        let details = self.details.iter().map(|detail| detail.1.clone());
        let columns = numbers.chain([Column::Labels(labels)]).chain(details);
        self.names_beside(taken).into_iter().zip(columns).collect()
    }

    /// Writes them as CSV, after the columns of their `table` that are named in `keep`.
    pub fn write_csv(
        &self,
        table: &Table,
        keep: &[String],
        header: bool,
        runtime: &Runtime,
        out: &mut dyn Write,
    ) -> std::io::Result<()> {
        let kept = keep
            .iter()
            .map(|name| table.column(name))
            .collect::<Result<Vec<_>, _>>()
            .map_err(Error::from)?;
        let columns = self.columns();
        if header {
            let mut writer = CsvWriter::new();
            writer.line(keep.iter().cloned().chain(self.names_beside(keep)));
            out.write_all(&writer.finish())?;
        }
        CsvWriter::write_rows(out, self.rows(), runtime, |writer, row| {
            kept.iter().for_each(|column| writer.text(&column.text(row)));
            columns.iter().for_each(|column| writer.number(column.1[row]));
            writer.text(&self.label(row).unwrap_or_default());
            self.details.iter().for_each(|detail| writer.value(&detail.1, row));
        })
    }
}

/// Such as `probability`, or `probability_setosa` where there are several `classes`.
pub(crate) fn column_name(stem: &str, classes: &[String], column: usize) -> String {
    if classes.len() == 1 { stem.into() } else { format!("{stem}_{}", classes[column]) }
}
