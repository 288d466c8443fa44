//! The rows of a table as hashed features.

use serde::{Deserialize, Serialize};

use super::examples::{Examples, Feature, LARGEST_VALUE};
use super::{Batch, Format, Hashing, hash};
use crate::encoding::for_each_word;
use crate::error::{Error, Result};
use crate::formula::{Expr, Formula, Response};
use crate::frame::{Frame, Value};
use crate::limits::LINE_FEATURES;
use crate::read::Needs;
use crate::table::{Labels, Table, truth};

/// How many of a column's first values, zeros aside, settle its scale.
const SCALE_VALUES: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Role {
    /// A number, and what it is multiplied by.
    Number(f64),
    Label,
    Words,
}

/// A formula's variables, each in the role that the first rows showed, and its terms.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Columns {
    variables: Vec<(Expr, Role)>,
    terms: Vec<Vec<usize>>,
}

fn moderate(frame: &Frame, expr: &Expr, least: f64) -> Result<Vec<f64>> {
    let values = frame.numbers(expr)?;
    match values.iter().position(|value| !(least..=LARGEST_VALUE).contains(value)) {
        Some(row) => Err(Error::cell(
            frame.place(row),
            expr.label(),
            values[row],
            format!("but it must be from {least:e} to {LARGEST_VALUE:e}; correct it"),
        )),
        None => Ok(values.into_owned()),
    }
}

/// What brings a column near 1, since one learning rate serves all features. It is a power of 4, so that
/// it costs no digits, and it leaves a column that is near 1 already as it is.
fn scale(values: &[f64]) -> f64 {
    let first = values.iter().filter(|value| value.is_normal()).take(SCALE_VALUES);
    let (count, squares) =
        first.fold((0.0, 0.0), |(count, sum), value| (count + 1.0, sum + value * value));
    let power = (squares / count).log2() / 4.0;
    if power.is_finite() && power.abs() > 1.0 { 4f64.powi(-power.round() as i32) } else { 1.0 }
}

impl Columns {
    pub(super) fn learn(formula: &str, table: &Table, weights: Option<&String>) -> Result<Self> {
        let formula = Formula::expand(formula, table, &Vec::from_iter(weights.cloned()))?;
        let refusal = |what: &str| {
            Error::Formula(format!(
                "{what} is not for online learning; write the formula without it"
            ))
        };
        if !formula.offsets.is_empty()
            || !formula.intercept
            || formula.terms.iter().any(|term| term.len() > 3)
        {
            return Err(refusal(
                "an offset, a removed intercept or an interaction of more than three variables",
            ));
        }
        let role = |(expr, _): &(Expr, bool)| {
            Ok(match (expr.as_call(), expr) {
                _ if let Some(inner) = expr.as_factor() => (inner.clone(), Role::Label),
                (Some(("text", inner)), _) => (inner.clone(), Role::Words),
                (_, Expr::Call(function, _))
                    if ["C", "scale", "poly", "ns"].contains(&function.as_str()) =>
                {
                    return Err(refusal(&format!("`{expr}`")));
                }
                _ => {
                    let frame = Frame::having(table, &[expr])?;
                    if let Expr::Name(name) = expr {
                        frame.check_doubt(name)?;
                    }
                    (
                        expr.clone(),
                        if matches!(frame.evaluate(expr)?, Value::Labels(_)) {
                            Role::Label
                        } else {
                            Role::Number(scale(&frame.numbers(expr)?))
                        },
                    )
                }
            })
        };
        Ok(Self {
            variables: formula.variables.iter().map(role).collect::<Result<_>>()?,
            terms: formula.terms,
        })
    }

    /// Whether its parts agree, as those of a loaded one must.
    pub fn is_sound(&self) -> bool {
        self.terms.iter().all(|term| {
            (1..=3).contains(&term.len())
                && term.iter().all(|&variable| variable < self.variables.len())
        })
    }

    /// The columns that prediction reads.
    pub fn needs(&self) -> Needs {
        let mut needs = Needs::default();
        for (expr, role) in &self.variables {
            expr.collect_names(&mut needs.named);
            if !matches!(role, Role::Number(_)) && matches!(expr, Expr::Name(_)) {
                expr.collect_names(&mut needs.as_text);
            }
        }
        needs
    }

    /// The features of each row of `table`, with those of the `rows` that it returns. A gap adds none.
    pub fn examples(
        &self,
        table: &Table,
        bits: u32,
        rows: impl Iterator<Item = (usize, f64, f64)>,
    ) -> Result<Examples> {
        // Each row's list of features, by its place among a variable's lists.
        let listed = |(expr, role): &(Expr, Role)| {
            let (frame, seed, mut places) =
                (Frame::having(table, &[expr])?, hash(&expr.label(), 0), vec![0..0; table.rows()]);
            if let Role::Number(scale) = role {
                (0..frame.count()).for_each(|place| places[frame.row(place)] = place..place + 1);
                return Ok((
                    places,
                    moderate(&frame, expr, -LARGEST_VALUE)?
                        .into_iter()
                        .map(|value| (seed, (value * scale).clamp(-LARGEST_VALUE, LARGEST_VALUE)))
                        .collect(),
                ));
            }
            let (labels, mut features) =
                (frame.as_labels(expr, frame.evaluate(expr)?)?, Vec::new());
            let list = |level: &String| {
                let (start, mut add) =
                    (features.len(), |word: &str| features.push((hash(word, seed), 1.0)));
                if *role == Role::Words {
                    for_each_word(level, add)
                } else {
                    // pandas writes the code 7 as 7.0 once its column has a gap.
                    add(level
                        .strip_suffix(".0")
                        .filter(|code| code.parse::<i64>().is_ok())
                        .unwrap_or(level))
                }
                start..features.len()
            };
            let lists: Vec<_> = labels.levels.iter().map(list).collect();
            labels
                .codes
                .iter()
                .enumerate()
                .for_each(|(place, &code)| places[frame.row(place)] = lists[code as usize].clone());
            Ok((places, features))
        };
        let variables: Vec<(_, Vec<Feature>)> =
            self.variables.iter().map(listed).collect::<Result<_>>()?;
        let (mut examples, mut groups) = (Examples::default(), Vec::new());
        for (row, outcome, weight) in rows {
            for term in &self.terms {
                groups.clear();
                groups
                    .extend(term.iter().map(|&at| &variables[at].1[variables[at].0[row].clone()]));
                if !examples.push_products(&groups, bits) {
                    return Err(Error::Limit {
                        what: format!("the features of {}", table.place(row)),
                        limit: LINE_FEATURES,
                        advice: "cross fewer words",
                    });
                }
            }
            examples.close(outcome, weight);
        }
        Ok(examples)
    }
}

impl Hashing {
    /// The rows of `table` that have an outcome. The first table settles the columns' roles.
    pub fn batch_of(&self, table: &Table) -> Result<Batch> {
        let formula = self
            .formula
            .as_deref()
            .ok_or(Error::Formula("a table needs one, such as \"clicked ~ .\"".into()))?;
        let columns = match &self.format {
            Some(Format::Table(columns)) => columns.clone(),
            _ => Columns::learn(formula, table, self.weights.as_ref())?,
        };
        let (Response::Single(outcome), weight) =
            (Formula::response(formula)?, self.weights.clone().map(Expr::Name))
        else {
            return Err(Error::Formula(
                "online learning takes one yes-or-no outcome, and no cbind()".into(),
            ));
        };
        let frame = Frame::having(table, &Vec::from_iter(weight.iter().chain([&outcome])))?;
        let weights = weight.map(|weight| moderate(&frame, &weight, 0.0)).transpose()?;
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
                ));
            };
            flags[level] = f64::from(flag);
        }
        let rows = (0..frame.count()).map(|place| {
            (
                frame.row(place),
                flags[labels.codes[place] as usize],
                weights.as_ref().map_or(1.0, |weights| weights[place]),
            )
        });
        let examples = columns.examples(table, self.bits, rows)?;
        Ok(Batch {
            examples,
            classes,
            n_dropped: table.rows() - frame.count(),
            ..Batch::new(self, Format::Table(columns))
        })
    }
}
