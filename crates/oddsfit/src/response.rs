//! From the left side of a formula to outcomes that a family can read.

use oddsfit_core::Outcome;
use oddsfit_data::{Error as TableError, Expr, Frame, Labels, LevelOrder, Response, truth};

use crate::error::{Error, Result};
use crate::options::Family;
use crate::spec::Spec;

/// The outcome of each row of a frame.
pub(crate) struct Observed {
    pub name: String,
    /// The classes in their natural order. For a yes-or-no outcome, the modelled one is second.
    pub classes: Vec<String>,
    pub outcome: Outcome<'static>,
    /// Each row's total count, where `cbind` gives counts.
    pub trials: Option<Vec<f64>>,
    pub warnings: Vec<String>,
}

/// The place among `classes` of the one that each of a multinomial model's scores belongs to, and
/// last that of the baseline.
pub(crate) fn score_order(classes: usize, baseline: Option<usize>) -> Vec<usize> {
    (0..classes).filter(|&class| Some(class) != baseline).chain(baseline).collect()
}

/// The place of a multinomial model's baseline, if it has one.
pub(crate) fn baseline(spec: &Spec, name: &str, classes: &[String]) -> Result<Option<usize>> {
    if spec.chosen_family() != Family::Multinomial || spec.is_shrunk() {
        return Ok(None);
    }
    spec.baseline
        .as_ref()
        .map_or(Ok(0), |wanted| find(name, classes, wanted, "--baseline"))
        .map(Some)
}

fn find(name: &str, classes: &[String], wanted: &str, option: &str) -> Result<usize> {
    Labels::find(classes, wanted).map_err(|hint| {
        TableError::column(name, format!("has no label `{wanted}` for `{option}`; {hint}")).into()
    })
}

/// Each row's total count, if the outcome is counts.
pub(crate) fn trials(spec: &Spec, response: &Response, frame: &Frame) -> Result<Option<Vec<f64>>> {
    let (Response::Bound(parts), Family::Binary | Family::Multinomial) =
        (response, spec.chosen_family())
    else {
        return Ok(None);
    };
    let mut totals = vec![0.0; frame.count()];
    for part in parts {
        oddsfit_kernels::add_scaled(&mut totals, 1.0, &non_negative(frame, part, "count")?);
    }
    Ok(Some(totals))
}

pub(crate) fn non_negative(frame: &Frame, expr: &Expr, what: &str) -> Result<Vec<f64>> {
    let values = frame.numbers(expr)?;
    match values.iter().position(|&value| value < 0.0) {
        Some(row) => Err(TableError::cell(
            frame.place(row),
            expr.label(),
            values[row],
            format!(
                "but a {what} cannot be negative; correct it, or make it 0 to leave the row out"
            ),
        )
        .into()),
        None => Ok(values.into_owned()),
    }
}

impl Observed {
    pub fn new(spec: &Spec, response: &Response, frame: &Frame) -> Result<Self> {
        let names: Vec<String> = response.parts().iter().map(Expr::label).collect();
        let name = response.label();
        let observed = |classes, outcome| Self {
            name: name.clone(),
            classes,
            outcome,
            trials: None,
            warnings: Vec::new(),
        };
        match (response, spec.chosen_family()) {
            (Response::Single(expr), Family::Binary | Family::Conditional) => {
                let (classes, flags) = two_labels(spec, expr, frame)?;
                Ok(observed(classes, Outcome::Flags(flags.into())))
            }
            (Response::Single(expr), Family::Multinomial | Family::OneVsRest | Family::Ordinal) => {
                let labels = frame.labels(expr)?;
                let (present, warnings) = ordered_classes(spec, &name, &labels, frame)?;
                let classes: Vec<String> = present.iter().map(|&level| labels.levels()[level].clone()).collect();
                let mut places = vec![0; labels.levels().len()];
                for (place, class) in score_order(classes.len(), baseline(spec, &name, &classes)?).into_iter().enumerate() {
                    places[present[class]] = place as u32;
                }
                Ok(Self { warnings, ..observed(classes, Outcome::Classes(labels.codes().iter().map(|&code| places[code as usize]).collect())) })
            }
            (Response::Bound(parts), Family::Multilabel) if parts.len() > 1 => {
                let columns = parts.iter().map(|part| Ok(two_labels(spec, part, frame)?.1)).collect::<Result<Vec<_>>>()?;
                Ok(observed(names, Outcome::Flags((0..frame.count()).flat_map(|row| columns.iter().map(move |flags| flags[row])).collect())))
            }
            (Response::Bound(parts), family @ (Family::Binary | Family::Multinomial)) if parts.len() == 2 || (parts.len() > 2 && family == Family::Multinomial) => {
                let totals = trials(spec, response, frame)?.expect("the outcome is counts");
                let counts = parts.iter().map(|part| frame.numbers(part)).collect::<std::result::Result<Vec<_>, _>>()?;
                if let Some(empty) = counts.iter().position(|counts| counts.iter().all(|&count| count == 0.0)) {
                    return Err(TableError::column(&names[empty], "is 0 in every row that is used, so there is nothing to fit; check the data, or leave it out").into());
                }
                let (classes, order) = match family {
                    Family::Binary if spec.positive.as_ref().is_some_and(|positive| *positive != names[0]) => {
                        return Err(Error::Usage("the first column of cbind(successes, failures) is the one modelled; swap them instead of giving `--positive`".into()));
                    }
                    Family::Binary => (vec![names[1].clone(), names[0].clone()], vec![0]),
                    _ => (names.clone(), score_order(names.len(), baseline(spec, &name, &names)?)),
                };
                let shares = (0..frame.count()).flat_map(|row| order.iter().map(move |&class| (row, class))).map(|(row, class)| counts[class][row] / totals[row]).collect();
                Ok(Self { trials: Some(totals), ..observed(classes, Outcome::Shares(shares)) })
            }
            _ => Err(Error::Usage(
                "cbind() takes successes and failures for `--family binary`, each class's count for `--family multinomial`, or \
                 several yes-or-no columns for `--family multilabel`, which needs it; other families take one column"
                    .into(),
            )),
        }
    }

    /// How many shares each of the `rows` has.
    pub fn width(&self, rows: usize) -> usize {
        match &self.outcome {
            Outcome::Flags(flags) => flags.len() / rows,
            Outcome::Shares(shares) => shares.len() / rows,
            Outcome::Classes(_) => self.classes.len(),
        }
    }

    /// A row's class, by its place in `classes`, unless it holds several.
    pub fn class_of(&self, row: usize, order: &[usize]) -> Option<usize> {
        match (&self.outcome, order.len()) {
            (Outcome::Classes(labels), _) => Some(order[labels[row] as usize]),
            (outcome, 1) => {
                [0, 1].into_iter().find(|&class| outcome.share(row, 0, 1) == class as f64)
            }
            (outcome, classes) => (0..classes)
                .find(|&class| outcome.share(row, class, classes) == 1.0)
                .map(|class| order[class]),
        }
    }
}

/// The labels with their counts, for a message.
fn census(labels: &Labels, present: &[usize]) -> String {
    let counts = labels.counts();
    let shown: Vec<String> = present
        .iter()
        .take(8)
        .map(|&level| format!("`{}` ({})", labels.levels()[level], counts[level]))
        .collect();
    shown.join(", ") + if present.len() > 8 { ", …" } else { "" }
}

fn at_least_two(name: &str, labels: &Labels) -> Result<Vec<usize>> {
    let present = labels.occurring();
    if present.len() < 2 {
        let problem = format!(
            "has only one value in the rows that are used, {}, so there is nothing to fit; a model needs rows of each outcome",
            census(labels, &present)
        );
        return Err(TableError::column(name, problem).into());
    }
    Ok(present)
}

/// The other label and the modelled one, and whether each row has the modelled one.
pub(crate) fn two_labels(
    spec: &Spec,
    expr: &Expr,
    frame: &Frame,
) -> Result<(Vec<String>, Vec<u8>)> {
    let (name, labels) = (expr.label(), frame.labels(expr)?);
    let present = at_least_two(&name, &labels)?;
    if present.len() > 2 {
        let counts = labels.counts();
        let rarest = *present.iter().min_by_key(|&&level| counts[level]).expect("there are labels");
        let place = frame
            .place(labels.codes().iter().position(|&code| code as usize == rarest).unwrap_or(0));
        let problem = format!(
            "has {} labels, but a binary model needs two: {}. The rarest, `{}`, is first in {place}. Correct any slip, or use \
             `--family multinomial`, `--family ordinal` or `--family one-vs-rest`; for counts, write cbind(successes, failures)",
            present.len(),
            census(&labels, &present),
            labels.levels()[rarest],
        );
        return Err(TableError::column(name, problem).into());
    }
    let mut classes: Vec<String> =
        present.iter().map(|&level| labels.levels()[level].clone()).collect();
    let positive = match (&spec.positive, classes[0].parse::<f64>(), classes[1].parse::<f64>()) {
        (Some(wanted), ..) => find(&name, &classes, wanted, "--positive")?,
        (None, Ok(first), Ok(second)) => usize::from(second > first),
        _ => usize::from(
            (truth(&classes[1]) == Some(true), &classes[1])
                > (truth(&classes[0]) == Some(true), &classes[0]),
        ),
    };
    classes.swap(positive, 1);
    Ok((
        classes,
        labels.codes().iter().map(|&code| u8::from(code as usize == present[positive])).collect(),
    ))
}

/// The levels that occur, in the order that the model gives them, and any warnings.
fn ordered_classes(
    spec: &Spec,
    name: &str,
    labels: &Labels,
    frame: &Frame,
) -> Result<(Vec<usize>, Vec<String>)> {
    let (mut present, counts, levels) =
        (at_least_two(name, labels)?, labels.counts(), labels.levels());
    if present.len() > 20 && 2 * present.len() > frame.count() {
        let problem = format!(
            "has {} different values in {} rows, so it does not look like classes; group it first, or model I({name} > cut)",
            present.len(),
            frame.count()
        );
        return Err(TableError::column(name, problem).into());
    }
    let mut warnings = Vec::new();
    if spec.chosen_family() != Family::Ordinal {
        let lonely = present.iter().filter(|&&level| counts[level] == 1 && spec.weights.is_none());
        warnings.extend(lonely.take(10).map(|&level| {
            format!(
                "The class `{}` has only one row, so little can be learned about it.",
                levels[level]
            )
        }));
    } else if let Some(listed) = &spec.levels {
        let occurring: Vec<String> = present.iter().map(|&level| levels[level].clone()).collect();
        let found: Vec<Option<usize>> = listed
            .iter()
            .map(|wanted| Labels::find(&occurring, wanted).ok().map(|at| present[at]))
            .collect();
        if let Some(&unlisted) = present
            .iter()
            .find(|level| found.iter().filter(|found| **found == Some(**level)).count() != 1)
        {
            let row =
                labels.codes().iter().position(|&code| code as usize == unlisted).unwrap_or(0);
            return Err(TableError::cell(
                frame.place(row),
                name,
                &levels[unlisted],
                "which `--levels` must list exactly once; list every level, lowest first",
            )
            .into());
        }
        let absent = listed.iter().zip(&found).filter(|(_, found)| found.is_none());
        warnings.extend(absent.map(|(level, _)| format!("The level `{level}` is listed but has no rows, so it is left out and is never predicted.")));
        present = found.into_iter().flatten().collect();
    } else if labels.order() == LevelOrder::Ranked {
        let absent = (0..levels.len()).filter(|&level| counts[level] == 0);
        warnings.extend(absent.map(|level| format!("The level `{}` is declared but has no rows, so it is left out and is never predicted.", levels[level])));
    } else {
        let problem = format!(
            "is text, so the order of {} is unknown; list them lowest first with `--levels`",
            census(labels, &present)
        );
        return Err(TableError::column(name, problem).into());
    }
    Ok((present, warnings))
}
