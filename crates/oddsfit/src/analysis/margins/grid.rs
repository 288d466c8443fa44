//! The values that columns are set to, and the subgroups of rows.

use std::fmt;

use oddsfit_data::{Column, Expr, Labels, find_name, format_number, number_codes};
use serde::Serialize;

use crate::analysis::averager::Averager;
use crate::error::{Error, Result};

/// The most values of one column, and the most subgroups. Each costs a pass over the rows.
const MOST_VALUES: usize = 1_000;
const MOST_SUBGROUPS: usize = 200;
/// A number with at most so many values is set to each by default, and another to about so many.
const USUAL_VALUES: usize = 12;
/// The share of the rows that those may leave out at each end.
const TAIL: f64 = 0.025;

/// A value of a column.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Setting {
    /// A number.
    Number(f64),
    /// A label.
    Level(String),
}

impl fmt::Display for Setting {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(value) => out.write_str(&format_number(*value)),
            Self::Level(level) => out.write_str(level),
        }
    }
}

/// Columns with a value each.
pub type Settings = Vec<(String, Setting)>;

/// A column, and the values that it is set to.
pub(super) struct Axis {
    pub name: String,
    pub values: Vec<Setting>,
    /// The least and the greatest that occur, if it is a number.
    pub range: Option<[f64; 2]>,
}

/// `value` without the rounding error of the sums that made it.
fn tidy(value: f64) -> f64 {
    format!("{value:.12e}").parse().unwrap_or(value)
}

fn stepped(low: f64, high: f64, step: f64) -> Vec<f64> {
    let count = ((high - low) / step + 1e-9).floor() as usize;
    let value = |index: usize| low + step * index as f64;
    (0..=count)
        .map(value)
        .map(|own| if own.abs() < 1e-9 * step.abs() { 0.0 } else { tidy(own) })
        .collect()
}

/// Round numbers across the bulk of some `sorted` values.
fn round_numbers(sorted: &[f64]) -> Vec<f64> {
    let at = |share: f64| sorted[(share * (sorted.len() - 1) as f64) as usize];
    let [low, high] =
        if at(TAIL) < at(1.0 - TAIL) { [TAIL, 1.0 - TAIL] } else { [0.0, 1.0] }.map(at);
    let rough = (high - low) / USUAL_VALUES as f64;
    let unit = 10f64.powf(rough.log10().floor());
    let step = [1.0, 2.0, 5.0]
        .map(|lead| lead * unit)
        .into_iter()
        .find(|own| *own >= rough)
        .unwrap_or(10.0 * unit);
    stepped((low / step).ceil() * step, high, step)
}

/// The numbers that `text` means: one, or `from:to` with any `:step`.
fn numbers(name: &str, text: &str) -> Result<Vec<f64>> {
    let parts =
        text.split(':').map(|own| own.trim().parse().ok().filter(|own: &f64| own.is_finite()));
    let (low, high, step) = match Option::<Vec<f64>>::from_iter(parts).as_deref() {
        Some(&[only]) => return Ok(vec![only]),
        Some(&[low, high]) => (low, high, 1.0),
        Some(&[low, high, step]) => (low, high, step),
        _ => {
            return Err(Error::Usage(message!(
                "`{name}` is a number, but is to be `{text}`; write values as in 30,50, or a range as in 20:70:5"
            )));
        }
    };
    if !(0.0..MOST_VALUES as f64).contains(&((high - low) / step)) {
        return Err(Error::Usage(message!(
            "the range `{text}` of `{name}` must reach its end in under {MOST_VALUES} steps; write its start, end and step, as in 20:70:5"
        )));
    }
    Ok(stepped(low, high, step))
}

impl Axis {
    /// The `given` values of the model's column `name` or, if there are none, its usual ones.
    pub fn new(averager: &Averager, name: &str, given: &[String]) -> Result<Self> {
        let (encoding, used) = (&averager.fit.encoding, averager.fit.encoding.needs().named);
        let found = find_name(&used, name).map_err(|hint| {
            Error::Usage(message!("the model's terms have no column `{name}` to set; {hint}"))
        })?;
        let (name, column) = (used[found].clone(), Expr::Name(used[found].clone()));
        let frame = averager.frame.with_value_in(&name)?;
        let mut as_factor = encoding.variables.iter().filter(|own| own.source.unfilled() == column);
        let fitted = as_factor.find_map(|own| own.levels());
        if fitted.is_some() || matches!(frame.table().column(&name)?, Column::Labels(_)) {
            let labels = frame.any_labels(&column)?;
            let present =
                || labels.occurring().into_iter().map(|own| labels.levels()[own].clone()).collect();
            let levels = fitted.map_or_else(present, <[String]>::to_vec);
            let level = |text: &String| {
                let found = Labels::find(&levels, text).map(|index| levels[index].clone());
                found.map_err(|hint| {
                    Error::Usage(message!("`{name}` has no level `{text}`; {hint}"))
                })
            };
            let chosen = if given.is_empty() {
                levels.clone()
            } else {
                given.iter().map(level).collect::<Result<_>>()?
            };
            return Ok(Self {
                name,
                values: chosen.into_iter().map(Setting::Level).collect(),
                range: None,
            });
        }
        let mut sorted = frame.numbers(&column)?.into_owned();
        sorted.sort_unstable_by(f64::total_cmp);
        let distinct = || sorted.chunk_by(|a, b| a == b).map(|run| run[0]);
        let values = match given {
            [] if distinct().nth(USUAL_VALUES).is_none() => distinct().collect(),
            [] => round_numbers(&sorted),
            _ => {
                given.iter().map(|text| numbers(&name, text)).collect::<Result<Vec<_>>>()?.concat()
            }
        };
        let range = sorted.first().zip(sorted.last()).map(|(low, high)| [*low, *high]);
        Ok(Self { name, values: values.into_iter().map(Setting::Number).collect(), range })
    }

    /// The index of the value that `text` means, which is added if it is new.
    pub fn include(&mut self, averager: &Averager, text: &str) -> Result<usize> {
        let value = Self::new(averager, &self.name, &[text.into()])?.values.swap_remove(0);
        if let Some(index) = self.values.iter().position(|own| *own == value) {
            return Ok(index);
        }
        let is_lower = |own: &&Setting| matches!((own, &value), (Setting::Number(own), Setting::Number(new)) if own < new);
        let index = self.values.iter().take_while(is_lower).count();
        self.values.insert(index, value);
        Ok(index)
    }
}

impl Setting {
    /// A column that has it in every row.
    pub(in crate::analysis) fn column(&self, averager: &Averager) -> Column<'static> {
        match self {
            Self::Number(value) => {
                Column::Numbers(vec![*value; averager.frame.table().rows()].into())
            }
            Self::Level(level) => averager.all_at(level),
        }
    }
}

/// Each combination of the values of some `columns` that has rows, with their positions.
pub(in crate::analysis) fn subgroups(
    averager: &Averager,
    columns: &[String],
) -> Result<Vec<(Settings, Vec<usize>)>> {
    let (frame, table) = (&averager.frame, averager.frame.table());
    let mut groups = vec![(Settings::new(), Vec::from_iter(0..frame.count()))];
    for name in columns {
        let name = &table.names()[table.position(name)?];
        let (values, order, codes): (Vec<Setting>, Vec<usize>, Vec<u32>) = match table
            .column(name)?
        {
            Column::Labels(labels) => (
                labels.levels().iter().cloned().map(Setting::Level).collect(),
                labels.occurring(),
                labels.codes().into(),
            ),
            _ => {
                let present = frame.with_value_in(name)?;
                let (codes, values) = number_codes(&present.numbers(&Expr::Name(name.clone()))?);
                let mut order = Vec::from_iter(0..values.len());
                order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
                let mut by_row = vec![Labels::MISSING; table.rows()];
                codes
                    .iter()
                    .enumerate()
                    .for_each(|(position, &code)| by_row[present.row(position)] = code);
                (values.into_iter().map(Setting::Number).collect(), order, by_row)
            }
        };
        let mut divided = Vec::new();
        for (settings, positions) in groups {
            let mut members = vec![Vec::new(); values.len()];
            for position in positions {
                members
                    .get_mut(codes[frame.row(position)] as usize)
                    .into_iter()
                    .for_each(|own| own.push(position));
            }
            let each = order
                .iter()
                .map(|&own| (own, std::mem::take(&mut members[own])))
                .filter(|own| !own.1.is_empty());
            divided.extend(each.map(|(own, rows)| {
                ([&settings[..], &[(name.clone(), values[own].clone())]].concat(), rows)
            }));
            if divided.len() > MOST_SUBGROUPS {
                return Err(Error::Usage(message!(
                    "with `{name}`, there are over {MOST_SUBGROUPS} subgroups; give `--by` columns that have few values, and set a number with `--at`"
                )));
            }
        }
        if divided.is_empty() {
            return Err(Error::Data(message!(
                "`{name}` has no value in the rows that count; leave it out of `--by`"
            )));
        }
        groups = divided;
    }
    Ok(groups)
}
