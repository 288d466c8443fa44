//! Text and categories, as codes into their distinct values.

use std::borrow::Cow;

use foldhash::{HashMap, HashMapExt};
use serde::{Deserialize, Serialize};

use crate::message::Message;
use crate::text::names::{find_name, tidy};
use crate::text::numbers::{as_written, format_number};
use crate::text::times::time_text;

/// The level of the rows that lack a label, where missing values are filled.
pub const MISSING_LEVEL: &str = "(missing)";
/// The level in which rare ones are pooled.
pub const OTHER_LEVEL: &str = "(other)";

/// Whether a label says yes or no, in any case.
pub fn truth(label: &str) -> Option<bool> {
    let among = |words: [&str; 2]| words.iter().any(|word| word.eq_ignore_ascii_case(label));
    among(["true", "yes"]).then_some(true).or(among(["false", "no"]).then_some(false))
}

/// What the order of a column's levels means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum LevelOrder {
    /// Nothing: they will be sorted by their bytes.
    #[default]
    Arbitrary,
    /// The first is the reference level.
    Declared,
    /// They run from lowest to highest.
    Ranked,
}

/// What the source of some labels declares them to be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Origin {
    /// Categories, or labels that have been accepted as such.
    #[default]
    Categories,
    /// Strings, in a format that has other types too and marks missing values itself.
    Strings,
    /// Text cells of a spreadsheet, among which people type `NA`.
    TextCells,
    /// Nothing, as in a CSV file.
    Untyped,
    /// Numbers, which have no spelling of their own.
    Numbers,
}

/// How labels are matched with a model's levels where they are not spelled the same.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Matching {
    /// The levels are codes, so that 4.10 is not 4.1.
    pub by_spelling: bool,
    /// The fit merged labels that differ only by case or width.
    pub any_case: bool,
}

/// A problem with a column, which is an error only if a formula uses the column in a way that it
/// affects. It is worded to follow the value in `row`, or else the column's name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ColumnProblem {
    pub row: Option<usize>,
    pub problem: Message,
}

/// What reading found out about a column of labels.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct LabelMetadata {
    pub origin: Origin,
    pub matching: Matching,
    /// Why the column may have been meant as numbers. It is an error unless a formula calls it a
    /// factor.
    pub type_problem: Option<ColumnProblem>,
    /// Why levels cannot be learned from it as it is.
    pub level_problem: Option<ColumnProblem>,
}

/// Text or categories, as codes into a list of distinct levels.
#[derive(Clone, Debug)]
pub struct Labels<'a> {
    pub(crate) codes: Cow<'a, [u32]>,
    pub(crate) levels: Vec<String>,
    pub(crate) order: LevelOrder,
    pub(crate) metadata: LabelMetadata,
}

impl<'a> Labels<'a> {
    /// The code of a missing value.
    pub const MISSING: u32 = u32::MAX;

    /// Labels from codes into `levels`. Any other code is a missing value. Levels are trimmed and
    /// composed, and those that are then equal are one.
    pub fn new(codes: impl Into<Cow<'a, [u32]>>, levels: Vec<String>, order: LevelOrder) -> Self {
        let mut labels =
            Self { codes: codes.into(), levels, order, metadata: LabelMetadata::default() };
        labels.rename(|level| Some(tidy(level)).filter(|level| !level.is_empty()));
        labels
    }

    /// Labels from each row's text, or `None` where it is missing.
    pub fn from_texts<T: AsRef<str>>(texts: impl IntoIterator<Item = Option<T>>) -> Self {
        let mut known: HashMap<String, u32> = HashMap::new();
        let mut code = |text: &str| {
            let next = known.len() as u32;
            known
                .get(text)
                .copied()
                .unwrap_or_else(|| *known.entry(text.to_owned()).or_insert(next))
        };
        let codes: Vec<u32> = texts
            .into_iter()
            .map(|text| text.map_or(Self::MISSING, |text| code(text.as_ref())))
            .collect();
        let mut levels = vec![String::new(); known.len()];
        known.into_iter().for_each(|(level, code)| levels[code as usize] = level);
        Self::new(codes, levels, LevelOrder::Arbitrary)
    }

    /// Marks the labels as a data frame's strings, which a fit refuses if they look like a
    /// quantity.
    pub fn strings(self) -> Self {
        self.of_origin(Origin::Strings)
    }

    /// Marks the labels as cells without a type, which become numbers if all of them can.
    pub fn untyped(self) -> Self {
        self.of_origin(Origin::Untyped)
    }

    pub(crate) fn of_origin(mut self, origin: Origin) -> Self {
        self.metadata.origin = origin;
        self
    }

    /// Labels from codes into numbers that are declared to be categories.
    pub fn from_categories(
        codes: impl Into<Cow<'a, [u32]>>,
        values: &[f64],
        order: LevelOrder,
    ) -> Self {
        let name = |&value: &f64| {
            if value.is_nan() { String::new() } else { format_number(as_written(value)) }
        };
        Self::new(codes, values.iter().map(name).collect(), order).of_origin(Origin::Numbers)
    }

    /// Labels from codes into local times, in microseconds from 1970. They are spelled as in a CSV
    /// file.
    pub fn from_times(codes: impl Into<Cow<'a, [u32]>>, microseconds: &[i64]) -> Self {
        let levels = microseconds.iter().map(|&time| time_text(time).unwrap_or_default());
        Self::new(codes, levels.collect(), LevelOrder::Arbitrary)
    }

    /// The distinct values of `numbers` as levels, in rising order.
    pub(crate) fn from_numbers(numbers: &[f64]) -> Self {
        let (codes, values) = number_codes(numbers);
        Self::from_categories(codes, &values, LevelOrder::Ranked)
    }

    /// The same levels for other rows.
    pub(crate) fn with_codes<'b>(&self, codes: Cow<'b, [u32]>) -> Labels<'b> {
        Labels {
            codes,
            levels: self.levels.clone(),
            order: self.order,
            metadata: self.metadata.clone(),
        }
    }

    /// The first row with `level`.
    pub(crate) fn first_row(&self, level: usize) -> Option<usize> {
        self.codes.iter().position(|&code| code as usize == level)
    }

    /// Puts the levels in the order of their `ranks`.
    pub(crate) fn sort_by(&mut self, ranks: &[f64]) {
        if ranks.is_sorted() {
            return;
        }
        let mut order = Vec::from_iter(0..ranks.len());
        order.sort_by(|&a, &b| ranks[a].total_cmp(&ranks[b]));
        let mut new_codes = vec![0; order.len()];
        order.iter().zip(0..).for_each(|(&level, position)| new_codes[level] = position);
        self.codes =
            self.codes.iter().map(|&code| *new_codes.get(code as usize).unwrap_or(&code)).collect();
        self.levels = order.iter().map(|&level| std::mem::take(&mut self.levels[level])).collect();
    }

    /// Each row's level, or [`Self::MISSING`].
    pub fn codes(&self) -> &[u32] {
        &self.codes
    }

    /// The distinct labels.
    pub fn levels(&self) -> &[String] {
        &self.levels
    }

    /// What the order of the levels means.
    pub fn order(&self) -> LevelOrder {
        self.order
    }

    /// The number of rows at each level.
    pub fn counts(&self) -> Vec<usize> {
        // Four tallies, or with few levels each addition would wait for the last.
        let (mut tallies, missing) = (vec![[0; 4]; self.levels.len() + 1], self.levels.len());
        for (row, &code) in self.codes.iter().enumerate() {
            tallies[(code as usize).min(missing)][row % 4] += 1;
        }
        tallies[..missing].iter().map(|tally| tally.iter().sum()).collect()
    }

    /// The levels that occur, in their declared order, or no before yes, or by their bytes.
    pub fn occurring(&self) -> Vec<usize> {
        occurring(&self.levels, &self.counts(), self.order)
    }

    /// The level that `wanted` names: the same text, the same number, the same truth value, or
    /// the only one that differs by case alone. The error is a hint.
    pub fn find(levels: &[String], wanted: &str) -> std::result::Result<usize, String> {
        let only = |same: &dyn Fn(&String) -> bool| {
            let mut found = (0..levels.len()).filter(|&index| same(&levels[index]));
            found.next().filter(|_| found.next().is_none())
        };
        let number = wanted.parse::<f64>().ok();
        find_name(levels, wanted).or_else(|hint| {
            only(&|level| number.is_some() && level.parse().ok() == number)
                .or_else(|| only(&|level| truth(level).is_some() && truth(level) == truth(wanted)))
                .ok_or(hint)
        })
    }

    /// Renames each level, merging those that get the same name. `None` makes a level missing.
    pub(crate) fn rename(&mut self, mut name: impl FnMut(&str) -> Option<String>) {
        let mut known: HashMap<String, u32> = HashMap::with_capacity(self.levels.len());
        let mut new_code = |level: &String| {
            let next = known.len() as u32;
            name(level).map_or(Self::MISSING, |name| *known.entry(name).or_insert(next))
        };
        let new_codes: Vec<u32> = self.levels.iter().map(&mut new_code).collect();
        let out_of_range = self.codes.iter().fold(false, |out_of_range, &code| {
            out_of_range | (code != Self::MISSING && code as usize >= new_codes.len())
        });
        if out_of_range || known.len() < new_codes.len() {
            self.codes
                .to_mut()
                .iter_mut()
                .for_each(|code| *code = *new_codes.get(*code as usize).unwrap_or(&Self::MISSING));
        }
        self.levels.truncate(known.len());
        known.into_iter().for_each(|(level, position)| self.levels[position as usize] = level);
    }
}

/// The indices of the levels that have rows, in the order of [`Labels::occurring`].
pub(crate) fn occurring(levels: &[String], counts: &[usize], order: LevelOrder) -> Vec<usize> {
    let mut present: Vec<usize> = (0..counts.len()).filter(|&level| counts[level] > 0).collect();
    if order == LevelOrder::Arbitrary {
        let boolean = present.iter().all(|&level| truth(&levels[level]).is_some());
        present.sort_by_key(|&level| (truth(&levels[level]).filter(|_| boolean), &levels[level]));
    }
    present
}

/// Each value's rank among the distinct values, and those values. A NaN is missing.
pub fn number_codes(numbers: &[f64]) -> (Vec<u32>, Vec<f64>) {
    let (mut known, mut values): (HashMap<u64, u32>, Vec<f64>) = Default::default();
    // The ids of strata and clusters usually come in order, and then need no hashing.
    if numbers.is_sorted() && !numbers.first().is_some_and(|first| first.is_nan()) {
        let mut codes = Vec::with_capacity(numbers.len());
        for run in numbers.chunk_by(|a, b| a == b) {
            codes.extend(std::iter::repeat_n(values.len() as u32, run.len()));
            values.push(run[0]);
        }
        return (codes, values);
    }
    // Small whole numbers index a table, which is no longer than it is worth clearing.
    let mut small = vec![Labels::MISSING; (numbers.len() / 4).max(256)];
    let mut last = (f64::NAN, Labels::MISSING);
    let mut code = |value: f64| {
        let slot = if f64::from(value as u32) == value
            && let Some(slot) = small.get_mut(value as usize)
        {
            slot
        } else if value == last.0 || value.is_nan() {
            return if value.is_nan() { Labels::MISSING } else { last.1 };
        } else {
            known.entry(value.to_bits()).or_insert(Labels::MISSING)
        };
        if *slot == Labels::MISSING {
            *slot = values.len() as u32;
            values.push(value);
        }
        last = (value, *slot);
        *slot
    };
    let mut codes = vec![0; numbers.len()];
    for (own, &value) in codes.iter_mut().zip(numbers) {
        *own = code(value);
    }
    if !values.is_sorted() {
        let mut order: Vec<usize> = (0..values.len()).collect();
        order.sort_unstable_by(|&a, &b| values[a].total_cmp(&values[b]));
        let mut ranks = vec![0; order.len()];
        order.iter().enumerate().for_each(|(rank, &position)| ranks[position] = rank as u32);
        codes
            .iter_mut()
            .for_each(|code| *code = *ranks.get(*code as usize).unwrap_or(&Labels::MISSING));
        values = order.iter().map(|&position| values[position]).collect();
    }
    (codes, values)
}
