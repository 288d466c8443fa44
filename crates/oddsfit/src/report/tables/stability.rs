//! Drift as tables.

use std::fmt;

use super::common::{table, warnings};
use crate::output::numbers::{count, number, percent};
use crate::output::table::{Page, PagePart};
use crate::results::stability::{Backtest, SHIFT_LIMITS, Shift, Stability};

/// The new levels of a column that a table names, and the variables that it lists. Both are
/// judgements of what can be read.
const MOST_NAMED_LEVELS: usize = 3;
const MOST_VARIABLES: usize = 100;

pub(crate) fn headline(stability: &Stability) -> String {
    let (score, [shift, far]) = (&stability.score, SHIFT_LIMITS);
    let subject = match stability.class_scores.len() {
        0 => "The score's population stability index is".to_owned(),
        classes => format!(
            "Of {classes} probabilities, {} has the greatest population stability index,",
            score.name
        ),
    };
    format!(
        "{subject} {:.4}: {}. By custom, {shift} and {far} mark a shift and a far one.",
        score.psi,
        score.verdict()
    )
}

/// The `most` variables that moved most, in their own order.
pub(crate) fn moved_most(stability: &Stability, most: usize) -> Vec<&Shift> {
    let mut shifts = Vec::from_iter(stability.variables.iter().enumerate());
    shifts.sort_by(|a, b| b.1.psi.total_cmp(&a.1.psi));
    shifts.truncate(most);
    shifts.sort_by_key(|shift| shift.0);
    shifts.into_iter().map(|shift| shift.1).collect()
}

fn score_table(Shift { bins, expected, actual, .. }: &Shift) -> PagePart {
    let filled = (0..bins.len()).filter(|&bin| expected[bin] + actual[bin] > 0.0);
    let row = |bin: usize| vec![bins[bin].clone(), percent(expected[bin]), percent(actual[bin])];
    table(1, &["Score", "Old", "New"], filled.map(row))
}

fn variable_row(shift: &Shift) -> Vec<String> {
    let moved = |bin: &usize| (shift.actual[*bin] - shift.expected[*bin]).abs();
    let most = (0..shift.bins.len()).max_by(|a, b| moved(a).total_cmp(&moved(b))).unwrap_or(0);
    vec![
        shift.name.clone(),
        shift.verdict().into(),
        shift.bins[most].clone(),
        percent(shift.expected[most]),
        percent(shift.actual[most]),
        format!("{:.4}", shift.psi),
    ]
}

/// A variable's missing values and new levels, if it has either.
fn gap_row(shift: &Shift) -> Option<Vec<String>> {
    let new = shift.new_levels.as_ref().filter(|new| new.count > 0);
    let named = new.map(|new| {
        let names = new.commonest[..new.count.min(MOST_NAMED_LEVELS)].join(", ");
        match new.count.saturating_sub(MOST_NAMED_LEVELS) {
            0 => names,
            more => format!("{names} and {more} more"),
        }
    });
    (new.is_some() || shift.expected_missing + shift.actual_missing > 0.0).then(|| {
        vec![
            shift.name.clone(),
            named.unwrap_or_default(),
            new.map(|new| percent(new.share)).unwrap_or_default(),
            percent(shift.expected_missing),
            percent(shift.actual_missing),
        ]
    })
}

fn period_name(stability: &Stability) -> String {
    stability.period.clone().unwrap_or("All".into())
}

fn period_row(period: &Stability) -> Vec<String> {
    let most = moved_most(period, 1).pop();
    vec![
        period_name(period),
        period.score.verdict().into(),
        most.map(|shift| format!("{} ({:.4})", shift.name, shift.psi)).unwrap_or_default(),
        count(period.n),
        Some(period.score.actual_missing)
            .filter(|&share| share > 0.0)
            .map(percent)
            .unwrap_or_default(),
        format!("{:.4}", period.score.psi),
    ]
}

fn performance_row(period: &Stability) -> Option<Vec<String>> {
    let Backtest { n, observed, predicted, auc, auc_ci, calibration_slope, log_loss, .. } =
        *period.performance.as_ref()?;
    let figures = [
        observed.map(percent),
        predicted.map(percent),
        auc.map(|auc| format!("{auc:.3}")),
        auc_ci.map(|[low, high]| format!("[{low:.3}, {high:.3}]")),
        calibration_slope.map(|slope| format!("{slope:.2}")),
        log_loss.map(|loss| number(loss, 3)),
    ];
    Some(
        [period_name(period), count(n)]
            .into_iter()
            .chain(figures.map(Option::unwrap_or_default))
            .collect(),
    )
}

/// The tables that have rows.
pub(crate) fn stability_tables(stability: &Stability) -> Vec<PagePart> {
    let (variables, periods) = (moved_most(stability, MOST_VARIABLES), stability.periods.iter());
    let cut_short = (variables.len() < stability.variables.len()).then(|| {
        format!(
            "These are the {MOST_VARIABLES} of {} variables that moved most.",
            stability.variables.len()
        )
    });
    let gaps = stability.variables.iter().filter_map(gap_row).take(MOST_VARIABLES);
    let mut tables = vec![
        score_table(&stability.score),
        table(
            3,
            &["Variable", "", "Bin that moved most", "Old", "New", "Index"],
            variables.into_iter().map(variable_row),
        ),
        PagePart::Text(cut_short.into_iter().collect()),
        table(2, &["Variable", "New levels", "Their rows", "Missing, old", "Missing, new"], gaps),
        table(
            3,
            &["Period", "", "Variable that moved most", "Rows", "Unscored", "Score's index"],
            periods.clone().map(period_row),
        ),
        table(
            1,
            &[
                "Period",
                "Outcomes",
                "Observed",
                "Predicted",
                "AUC",
                "Interval",
                "Calibration slope",
                "Log loss",
            ],
            periods.chain([stability]).filter_map(performance_row),
        ),
    ];
    tables.retain(|part| match part {
        PagePart::Table(_, rows) => rows.len() > 1,
        PagePart::Text(lines) => !lines.is_empty(),
    });
    tables
}

impl fmt::Display for Stability {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut parts = vec![PagePart::Text(vec![headline(self)]), warnings(&self.warnings)];
        parts.extend(stability_tables(self));
        Page(parts).fmt(out)
    }
}
