//! Named columns of numbers or labels, borrowed where they can be.

use std::borrow::Cow;
use std::sync::OnceLock;

use foldhash::{HashMap, HashMapExt};
use oddsfit_kernels::{Runtime, Sparse};

use crate::error::{Error, Place, Result};
use crate::names::{find_name, tidy};
use crate::number::format_number;

/// Whether a label says yes or no, in any case.
pub fn truth(label: &str) -> Option<bool> {
    let among = |words: [&str; 2]| words.iter().any(|word| word.eq_ignore_ascii_case(label));
    among(["true", "yes"]).then_some(true).or(among(["false", "no"]).then_some(false))
}

/// What the order of a column's levels means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LevelOrder {
    /// Nothing: they will be sorted by their bytes.
    Arbitrary,
    /// The first is the reference level.
    Declared,
    /// They run from lowest to highest.
    Ranked,
}

/// Text or categories, as codes into a list of distinct levels.
#[derive(Clone, Debug)]
pub struct Labels<'a> {
    pub(crate) codes: Cow<'a, [u32]>,
    pub(crate) levels: Vec<String>,
    pub(crate) order: LevelOrder,
    /// Why the column may not be meant as labels, if a formula does not say that it is.
    pub(crate) doubt: Option<(usize, String)>,
    /// Why its labels cannot be used as they are.
    pub(crate) conflict: Option<String>,
}

impl<'a> Labels<'a> {
    /// The code of a missing value.
    pub const MISSING: u32 = u32::MAX;

    /// Labels from codes into `levels`. Any other code is a missing value. Levels are trimmed and
    /// composed, and those that are then equal are one.
    pub fn new(codes: impl Into<Cow<'a, [u32]>>, levels: Vec<String>, order: LevelOrder) -> Self {
        let mut labels = Self { codes: codes.into(), levels, order, doubt: None, conflict: None };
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

    /// The distinct values of `numbers` as levels, in rising order.
    pub(crate) fn from_numbers(numbers: &[f64]) -> Self {
        let (codes, values) = number_codes(numbers);
        Self {
            codes: codes.into(),
            levels: values.into_iter().map(format_number).collect(),
            order: LevelOrder::Ranked,
            doubt: None,
            conflict: None,
        }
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
        let mut counts = vec![0; self.levels.len() + 1];
        self.codes.iter().for_each(|&code| counts[(code as usize).min(self.levels.len())] += 1);
        counts.pop();
        counts
    }

    /// The levels that occur, in their declared order, or no before yes, or by their bytes.
    pub fn occurring(&self) -> Vec<usize> {
        let counts = self.counts();
        let mut present: Vec<usize> =
            (0..counts.len()).filter(|&level| counts[level] > 0).collect();
        if self.order == LevelOrder::Arbitrary {
            let boolean = present.iter().all(|&level| truth(&self.levels[level]).is_some());
            present.sort_by_key(|&level| {
                (truth(&self.levels[level]).filter(|_| boolean), &self.levels[level])
            });
        }
        present
    }

    /// The level that `wanted` names: the same text, the same number, the same truth value, or
    /// the only one that differs by case alone. The error is a hint.
    pub fn find(levels: &[String], wanted: &str) -> std::result::Result<usize, String> {
        let only = |same: &dyn Fn(&String) -> bool| {
            let mut found = (0..levels.len()).filter(|&at| same(&levels[at]));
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
        let mut places: HashMap<String, u32> = HashMap::with_capacity(self.levels.len());
        let mut place = |level: &String| {
            let next = places.len() as u32;
            name(level).map_or(Self::MISSING, |name| *places.entry(name).or_insert(next))
        };
        let moves: Vec<u32> = self.levels.iter().map(&mut place).collect();
        let stray = self.codes.iter().fold(false, |stray, &code| {
            stray | (code != Self::MISSING && code as usize >= moves.len())
        });
        if stray || places.len() < moves.len() {
            self.codes
                .to_mut()
                .iter_mut()
                .for_each(|code| *code = *moves.get(*code as usize).unwrap_or(&Self::MISSING));
        }
        self.levels.truncate(places.len());
        places.into_iter().for_each(|(level, place)| self.levels[place as usize] = level);
    }
}

/// Each value's rank among the distinct values, and those values. A NaN is missing.
pub(crate) fn number_codes(numbers: &[f64]) -> (Vec<u32>, Vec<f64>) {
    let (mut places, mut values): (HashMap<u64, u32>, Vec<f64>) = Default::default();
    let mut small = [Labels::MISSING; 256];
    let mut last = (f64::NAN, Labels::MISSING);
    let mut code = |&value: &f64| {
        let slot = if f64::from(value as u8) == value {
            &mut small[value as u8 as usize]
        } else if value == last.0 || value.is_nan() {
            return if value.is_nan() { Labels::MISSING } else { last.1 };
        } else {
            places.entry(value.to_bits()).or_insert(Labels::MISSING)
        };
        if *slot == Labels::MISSING {
            *slot = values.len() as u32;
            values.push(value);
        }
        last = (value, *slot);
        *slot
    };
    let mut codes: Vec<u32> = numbers.iter().map(&mut code).collect();
    if !values.is_sorted() {
        let mut order: Vec<usize> = (0..values.len()).collect();
        order.sort_unstable_by(|&a, &b| values[a].total_cmp(&values[b]));
        let mut ranks = vec![0; order.len()];
        order.iter().enumerate().for_each(|(rank, &place)| ranks[place] = rank as u32);
        codes
            .iter_mut()
            .for_each(|code| *code = *ranks.get(*code as usize).unwrap_or(&Labels::MISSING));
        values = order.iter().map(|&place| values[place]).collect();
    }
    (codes, values)
}

/// One column of a [`Table`].
#[derive(Clone)]
pub enum Column<'a> {
    /// Numbers, with NaN for a missing one.
    Numbers(Cow<'a, [f64]>),
    /// Text or categories.
    Labels(Labels<'a>),
    /// A whole sparse matrix, which a formula names as one term.
    Features(Sparse<'a>),
    /// A column that no model can use, and why, worded to follow its name.
    Unusable(String),
}

impl Column<'_> {
    /// A column that the job does not need.
    pub fn unread() -> Self {
        Self::Unusable("was not read".into())
    }

    fn len(&self) -> Option<usize> {
        match self {
            Self::Numbers(numbers) => Some(numbers.len()),
            Self::Labels(labels) => Some(labels.codes.len()),
            Self::Features(features) => Some(features.rows()),
            Self::Unusable(_) => None,
        }
    }

    /// The value in `row` as text, which is empty if it is missing.
    pub fn text(&self, row: usize) -> Cow<'_, str> {
        match self {
            Self::Numbers(numbers) if !numbers[row].is_nan() => format_number(numbers[row]).into(),
            Self::Labels(labels) => {
                labels.levels.get(labels.codes[row] as usize).map_or("", String::as_str).into()
            }
            _ => "".into(),
        }
    }
}

/// Named columns of equal length.
#[derive(Clone, Default)]
pub struct Table<'a> {
    names: Vec<String>,
    columns: Vec<Column<'a>>,
    /// Whether each is all finite numbers, once that has been asked.
    finite: Vec<OnceLock<bool>>,
    /// Each name's first column, and whether it has another.
    places: HashMap<String, (usize, bool)>,
    pub(crate) rows: Option<usize>,
    /// The rows before these, where the table is part of a larger one.
    rows_before: usize,
    /// The first row of each run of consecutive lines, and its line.
    pub(crate) lines: Vec<(usize, usize)>,
    /// What the reader assumed about a column, for a fit that uses it to pass on.
    pub(crate) notes: Vec<(usize, String)>,
}

impl<'a> Table<'a> {
    /// A table without columns.
    pub fn new() -> Self {
        Self::default()
    }

    /// A table of so many rows, whose columns are still to come.
    pub fn with_rows(rows: usize) -> Self {
        Self { rows: Some(rows), ..Self::default() }
    }

    /// The same table as a part of a larger one, whose numbering of rows its messages use.
    pub fn starting_at(self, rows_before: usize) -> Self {
        Self { rows_before, ..self }
    }

    /// Adds a column of numbers, in which NaN is a missing value.
    pub fn numbers(self, name: &str, values: impl Into<Cow<'a, [f64]>>) -> Self {
        self.with(name, Column::Numbers(values.into()))
    }

    /// Adds a column of labels, in which an empty one is a missing value.
    pub fn labels(self, name: &str, values: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.with(name, Column::Labels(Labels::from_texts(values.into_iter().map(Some))))
    }

    /// Adds a column. One whose length differs from the first's is refused when it is used.
    pub fn with(mut self, name: &str, mut column: Column<'a>) -> Self {
        self.rows = self.rows.or(column.len());
        if let Some(length) = column.len().filter(|&length| length != self.rows()) {
            column = Column::Unusable(format!(
                "has {length} values, but the table has {} rows; give every column one value a row",
                self.rows()
            ));
        }
        let name = tidy(name);
        self.places
            .entry(name.clone())
            .and_modify(|place| place.1 = true)
            .or_insert((self.names.len(), false));
        self.names.push(name);
        self.columns.push(column);
        self.finite.push(OnceLock::new());
        self
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows.unwrap_or(0)
    }

    /// The columns' names.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The place of the column that `name` means.
    pub fn position(&self, name: &str) -> Result<usize> {
        let unknown = |hint| Error::UnknownColumn { name: name.into(), hint };
        let at = self
            .places
            .get(name)
            .map_or_else(|| find_name(&self.names, name).map_err(unknown), |place| Ok(place.0))?;
        if self.places[&self.names[at]].1 {
            return Err(Error::column(
                &self.names[at],
                "is the name of more than one column; rename or remove the others",
            ));
        }
        Ok(at)
    }

    /// The column that `name` means, if it can be used.
    pub fn column(&self, name: &str) -> Result<&Column<'a>> {
        let at = self.position(name)?;
        match &self.columns[at] {
            Column::Unusable(problem) => Err(Error::column(&self.names[at], problem)),
            column => Ok(column),
        }
    }

    /// Whether the column `name` is known to be numbers with no gap and no infinity.
    pub(crate) fn is_finite(&self, name: &str) -> bool {
        let look = |at: usize| matches!(&self.columns[at], Column::Numbers(numbers) if oddsfit_kernels::sum(numbers).is_finite());
        self.position(name).is_ok_and(|at| *self.finite[at].get_or_init(|| look(at)))
    }

    /// Looks through the numbers in the named columns on all threads, which later uses are then spared.
    pub fn survey(&self, names: &[String], runtime: &Runtime) -> Result<()> {
        let runtime = if self.rows() < 20_000 { runtime.serial() } else { runtime.unreported() };
        Ok(runtime.map(names, |name| self.is_finite(name)).map(drop)?)
    }

    /// The same table, borrowed.
    pub fn view(&self) -> Table<'_> {
        let columns = self.columns.iter().map(|column| match column {
            Column::Numbers(numbers) => Column::Numbers(numbers[..].into()),
            Column::Labels(labels) => Column::Labels(Labels {
                codes: labels.codes[..].into(),
                levels: labels.levels.clone(),
                order: labels.order,
                doubt: labels.doubt.clone(),
                conflict: labels.conflict.clone(),
            }),
            other => other.clone(),
        });
        Table {
            names: self.names.clone(),
            columns: columns.collect(),
            finite: self.finite.clone(),
            places: self.places.clone(),
            rows: self.rows,
            rows_before: self.rows_before,
            lines: self.lines.clone(),
            notes: self.notes.clone(),
        }
    }

    /// Where a row is, for a message.
    pub fn place(&self, index: usize) -> Place {
        let run = self
            .lines
            .partition_point(|run| run.0 <= index)
            .checked_sub(1)
            .map(|run| self.lines[run]);
        Place {
            index: self.rows_before + index,
            line: run.map(|(first, line)| line + index - first),
        }
    }

    /// What was assumed in reading the named columns.
    pub fn notes_on(&self, used: &[String]) -> Vec<String> {
        self.notes
            .iter()
            .filter(|(column, _)| used.contains(&self.names[*column]))
            .map(|note| note.1.clone())
            .collect()
    }
}
