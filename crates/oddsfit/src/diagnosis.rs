//! Separation in the user's words.

use std::collections::BTreeMap;

use oddsfit_core::Status;
use oddsfit_data::format_number;

use crate::problem::Problem;
use crate::unpenalized::Solved;

/// The most findings that are spelled out.
const MOST_FINDINGS: usize = 8;

/// A term as it stands in the data.
pub(crate) enum Evidence {
    /// Each row's group, and a phrase such as `ward = d` for each group.
    Groups(Vec<u32>, Box<dyn Fn(u32) -> String>),
    Numbers(Vec<f64>),
}

impl Evidence {
    /// A numeric column, as groups if it has only two values.
    pub fn of_numbers(name: &str, values: Vec<f64>) -> Self {
        let (low, high) =
            values.iter().fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), &value| {
                (low.min(value), high.max(value))
            });
        if values.iter().any(|&value| value != low && value != high) {
            return Self::Numbers(values);
        }
        let name = name.to_owned();
        Self::Groups(
            values.iter().map(|&value| u32::from(value == high)).collect(),
            Box::new(move |group| {
                format!("{name} = {}", format_number([low, high][group as usize]))
            }),
        )
    }
}

/// The outcome as a diagnosis speaks of it.
pub(crate) struct Subject<'a> {
    /// A phrase such as `HG = 1` for each class.
    pub phrases: Vec<String>,
    /// Each row's class, unless it holds several.
    pub class_of: &'a dyn Fn(usize) -> Option<usize>,
    /// A term's evidence, where the caller knows more than its design columns tell.
    pub evidence: &'a dyn Fn(usize) -> Option<Evidence>,
}

fn rows_have(count: f64, condition: &str) -> String {
    if count == 1.0 {
        format!("the one row with {condition} has")
    } else {
        format!("all {} rows with {condition} have", format_number(count))
    }
}

/// Says which rows are predicted perfectly, and by what.
pub(crate) fn describe(problem: &Problem, solved: &Solved, subject: &Subject) -> Option<String> {
    let (separation, columns, rows) =
        (solved.separation.as_ref()?, &problem.columns, problem.design.rows());
    let unbounded = |&at: &usize| !matches!(solved.statuses[at], Status::Finite | Status::Aliased);
    let mut involved: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for at in
        (0..solved.predictor.first_cut()).filter(unbounded).map(|at| at / solved.predictor.scores)
    {
        if let Some(term) = columns.coefficients[at].term {
            involved.entry(term).or_default().push(at);
        }
    }
    let mut touched = vec![false; rows];
    separation
        .touched_rows()
        .into_iter()
        .chain(separation.rows.iter().copied())
        .for_each(|row| touched[row] = true);
    let counted = |row: &usize| problem.weights.as_ref().is_none_or(|weights| weights[*row] > 0.0);
    let facts = Facts {
        rows: (0..rows)
            .filter(counted)
            .map(|row| (row, (subject.class_of)(row), problem.repeats_of(row)))
            .collect(),
        touched,
        phrases: &subject.phrases,
    };

    let (mut findings, mut copy) = (Vec::new(), None);
    for (&term, coefficients) in &involved {
        let from_column = |&at: &usize| {
            let coefficient = &columns.coefficients[at];
            (
                coefficient.name.clone(),
                Evidence::of_numbers(
                    &coefficient.name,
                    problem.design.columns(&[coefficient.column]).remove(0).into_values(rows),
                ),
            )
        };
        let evidence = match (subject.evidence)(term) {
            Some(evidence) => vec![(columns.terms[term].name.clone(), evidence)],
            None => coefficients.iter().take(MOST_FINDINGS).map(from_column).collect(),
        };
        for (name, evidence) in evidence {
            let (found, every_row) = match evidence {
                Evidence::Groups(groups, phrase) => facts.by_group(&groups, &phrase),
                Evidence::Numbers(values) => facts.by_threshold(&name, &values),
            };
            if every_row && separation.complete && copy.is_none() {
                copy = Some(format!(
                    "`{name}` alone predicts every row: is it a copy of the outcome? Here {}.",
                    found.iter().take(3).cloned().collect::<Vec<_>>().join(", and ")
                ));
            }
            findings.extend(found);
        }
    }
    let (perfect, total) = (
        separation.rows.iter().map(|&row| problem.repeats_of(row)).sum::<f64>(),
        facts.rows.iter().map(|row| row.2).sum::<f64>(),
    );
    let extent = match () {
        () if separation.complete => "every row".into(),
        () if perfect > 0.0 => {
            format!("{} of the {} rows", format_number(perfect), format_number(total))
        }
        () => "some outcomes' absence".into(),
    };
    let names: Vec<String> = involved
        .keys()
        .take(MOST_FINDINGS)
        .map(|&term| format!("`{}`", columns.terms[term].name))
        .collect();
    let others = |count: usize| {
        if count > MOST_FINDINGS {
            format!(" and {} more", count - MOST_FINDINGS)
        } else {
            String::new()
        }
    };
    let cause = match copy {
        Some(copy) => copy,
        None if findings.is_empty() && names.len() == 1 => {
            format!("{} predicts {extent} perfectly.", names[0])
        }
        None if findings.is_empty() => format!(
            "together, {}{} predict {extent} perfectly.",
            names.join(", "),
            others(involved.len())
        ),
        None => format!(
            "{}{}. The model predicts {extent} perfectly.",
            findings[..findings.len().min(MOST_FINDINGS)].join("; "),
            others(findings.len())
        ),
    };
    Some(format!(
        "{} separation: {cause}",
        if separation.complete { "Complete" } else { "Quasi-complete" }
    ))
}

struct Facts<'a> {
    /// Each row that counts, with its class and its frequency.
    rows: Vec<(usize, Option<usize>, f64)>,
    /// Whether some outcome of each row has probability zero in the limit.
    touched: Vec<bool>,
    phrases: &'a [String],
}

impl Facts<'_> {
    /// Groups with one outcome or without one, and whether every group has one outcome.
    fn by_group(&self, groups: &[u32], phrase: &dyn Fn(u32) -> String) -> (Vec<String>, bool) {
        // Each group's rows of each class, then its mixed or untouched rows.
        let mut tallies: BTreeMap<u32, Vec<f64>> = BTreeMap::new();
        let classes = self.phrases.len();
        for &(row, class, count) in &self.rows {
            tallies.entry(groups[row]).or_insert_with(|| vec![0.0; classes + 1])
                [class.filter(|_| self.touched[row]).unwrap_or(classes)] += count;
        }
        let (mut findings, mut pure) = (Vec::new(), 0);
        for (&group, tally) in tallies.iter().filter(|(_, tally)| tally[classes] == 0.0) {
            let (present, absent): (Vec<usize>, Vec<usize>) =
                (0..classes).partition(|&class| tally[class] > 0.0);
            if let [class] = present[..] {
                pure += 1;
                findings.push(format!(
                    "{} {}",
                    rows_have(tally[class], &phrase(group)),
                    self.phrases[class]
                ));
            } else if let Some(&class) = absent.first() {
                findings.push(format!(
                    "none of the {} rows with {} has {}",
                    format_number(tally.iter().sum()),
                    phrase(group),
                    self.phrases[class]
                ));
            }
        }
        (findings, pure == tallies.len())
    }

    /// Values beyond which all rows of one class lie, and whether that divides two classes cleanly.
    fn by_threshold(&self, name: &str, values: &[f64]) -> (Vec<String>, bool) {
        let (mut findings, mut explained) = (Vec::new(), 0);
        for (class, phrase) in self.phrases.iter().enumerate().take(20) {
            for (sign, relation) in [(1.0, "≥"), (-1.0, "≤")] {
                let signed = |own: bool| {
                    self.rows
                        .iter()
                        .filter(move |row| {
                            if own {
                                row.1.is_none_or(|other| other == class)
                            } else {
                                row.1 != Some(class)
                            }
                        })
                        .map(|row| sign * values[row.0])
                };
                let edge = signed(false).fold(f64::NEG_INFINITY, f64::max);
                let beyond: Vec<f64> = self
                    .rows
                    .iter()
                    .filter(|row| sign * values[row.0] > edge)
                    .map(|row| row.2)
                    .collect();
                if !beyond.is_empty() && signed(true).all(|value| value >= edge) {
                    explained += beyond.len();
                    findings.push(format!(
                        "{} {phrase}",
                        rows_have(
                            beyond.iter().sum(),
                            &format!(
                                "{name} {relation} {}",
                                format_number(
                                    sign * signed(true)
                                        .filter(|&value| value > edge)
                                        .fold(f64::INFINITY, f64::min)
                                )
                            )
                        )
                    ));
                }
            }
        }
        (findings, explained == self.rows.len())
    }
}
