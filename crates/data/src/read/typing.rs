//! What a column of a file's text really holds. It is judged by its distinct values.

use foldhash::{HashMap, HashSet};

use super::{ReadOptions, Twins};
use crate::names::{folded, shortened};
use crate::number::{Decimal, Undressed, readings};
use crate::table::{Column, Labels, truth};

/// Missing values in a column of any type. `None` is a label, so it is not here.
const MISSING: [&str; 10] =
    ["NA", "NaN", "nan", "NULL", "null", "#N/A", "N/A", "n/a", "<NA>", "\\N"];

/// Missing values in a column of numbers, where case does not matter and more spellings can mean nothing else.
pub fn gap_spellings() -> impl Iterator<Item = &'static str> {
    ["", "."].into_iter().chain(MISSING)
}

fn is_missing(cell: &str, options: &ReadOptions) -> bool {
    cell.is_empty()
        || match &options.missing {
            Some(spellings) => spellings.iter().any(|spelling| spelling == cell),
            None => MISSING.contains(&cell),
        }
}

pub(super) fn is_gap(cell: &str, options: &ReadOptions) -> bool {
    match options.missing {
        Some(_) => is_missing(cell, options),
        None => gap_spellings().any(|spelling| spelling.eq_ignore_ascii_case(cell)),
    }
}

/// What earlier parts of a file settled about a column. Later parts must agree.
#[derive(Default)]
pub(super) struct Precedent {
    pub decimal: Option<Decimal>,
    /// The unit of its numbers, once there have been any.
    pub unit: Option<Option<char>>,
    /// A cell that is no number, and how many cells have been numbers and how many there have been.
    pub word: Option<String>,
    pub cells: [usize; 2],
    /// Each label's spelling, by its folded form.
    spellings: HashMap<String, String>,
}

/// More labels than this in one part of a file are identifiers or free text, and are not remembered.
const MOST_REMEMBERED: usize = 20_000;

pub(super) struct Judge<'a> {
    pub options: &'a ReadOptions,
    /// The decimal mark, if an option or the first rows settle it.
    pub decimal: Option<Decimal>,
    pub comma_delimited: bool,
}

impl Judge<'_> {
    /// The column that `labels` stand for, and a note on anything that was assumed.
    pub fn column(
        &self,
        name: &str,
        mut labels: Labels<'static>,
        as_text: bool,
        precedent: &mut Precedent,
    ) -> (Column<'static>, Option<String>) {
        labels.rename(|level| (!is_missing(level, self.options)).then(|| level.to_owned()));
        self.stored_text(name, labels, as_text, precedent)
    }

    /// The same for a format that marks missing values itself, so that `NA` is a label.
    pub fn stored_text(
        &self,
        name: &str,
        mut labels: Labels<'static>,
        as_text: bool,
        precedent: &mut Precedent,
    ) -> (Column<'static>, Option<String>) {
        if let Some(spellings) = &self.options.missing {
            labels.rename(|level| {
                (!spellings.iter().any(|spelling| spelling == level)).then(|| level.to_owned())
            });
        }
        if !as_text && let Some(numbers) = self.numbers(name, &mut labels, precedent) {
            return numbers;
        }
        self.settle_twins(&mut labels);
        self.follow_spellings(&mut labels, &mut precedent.spellings);
        (Column::Labels(labels), None)
    }

    /// The column as numbers if every cell is one. If most are, `labels` gets a doubt about the first that is not.
    fn numbers(
        &self,
        name: &str,
        labels: &mut Labels,
        precedent: &mut Precedent,
    ) -> Option<(Column<'static>, Option<String>)> {
        let (levels, counts) = (&labels.levels, labels.counts());
        let cells: Vec<usize> =
            (0..levels.len()).filter(|&level| !is_gap(&levels[level], self.options)).collect();
        let values: Vec<[Option<f64>; 2]> = levels.iter().map(|level| readings(level)).collect();
        let read = |side: usize| {
            cells
                .iter()
                .filter(|&&level| values[level][side].is_some())
                .map(|&level| counts[level])
                .sum::<usize>()
        };
        let (total, read) =
            (cells.iter().map(|&level| counts[level]).sum::<usize>(), [read(0), read(1)]);
        let side = match (self.options.decimal.or(precedent.decimal), self.decimal) {
            (Some(given), _) => given as usize,
            (None, Some(evident)) if read[0] == read[1] => evident as usize,
            _ => usize::from(read[1] > read[0]),
        };
        let first_row = |level: usize| {
            labels.codes.iter().position(|&code| code as usize == level).unwrap_or(0)
        };
        let stray = cells.iter().copied().find(|&level| values[level][side].is_none());
        precedent.cells = [precedent.cells[0] + read[0].max(read[1]), precedent.cells[1] + total];
        precedent.word = precedent.word.take().or(stray.map(|stray| levels[stray].clone()));
        if let Some(word) = &precedent.word {
            let numeric = cells.iter().filter(|&&level| values[level] != [None; 2]).count();
            if 2 * precedent.cells[0] > precedent.cells[1]
                || (numeric > 10 && 2 * numeric > cells.len())
            {
                let advice = if stray.is_none_or(|stray| values[stray] == [None; 2]) {
                    "name it in `--missing`"
                } else {
                    "settle the mark with `--decimal`"
                };
                let culprit = stray
                    .map_or(format!("an earlier row has `{}` although ", shortened(word)), |_| {
                        String::new()
                    });
                let problem = format!(
                    "but {culprit}most of the column is numbers; correct it, {advice}, or write C({}) to treat the column as labels",
                    crate::quoted_name(name)
                );
                labels.doubt = Some((stray.map_or(0, first_row), problem));
            }
            return None;
        }

        let units: Vec<Option<char>> =
            cells.iter().map(|&level| Undressed::new(&levels[level]).unit).collect();
        let earlier = precedent.unit.flatten();
        let unit = earlier.or(units.iter().flatten().next().copied());
        let unit = unit.filter(|&unit| unit != '%' || precedent.unit != Some(None));
        let clashes = |own: &Option<char>| *own != unit && (own.is_some() || unit == Some('%'));
        if let Some(odd) = units.iter().position(clashes) {
            let problem = format!(
                "but other cells are in {}; write the whole column in one unit",
                unit.map_or("plain numbers".into(), String::from)
            );
            labels.doubt = Some((first_row(cells[odd]), problem));
            return None;
        }
        let twofold: Vec<usize> =
            cells.iter().copied().filter(|&level| values[level][0] != values[level][1]).collect();
        // Between commas, 950 beside "1,234" shows grouping: decimals would come in other lengths too.
        let grouped = self.comma_delimited
            && (twofold.len() < cells.len()
                || twofold.iter().all(|&level| levels[level].contains('.')));
        if let (Some(&level), None, true, false) =
            (twofold.first(), self.decimal.or(precedent.decimal), read[0] == read[1], grouped)
        {
            let [point, comma] = values[level].map(|value| value.unwrap_or(f64::NAN));
            let problem = format!(
                "which could be {point} or {comma}; say which mark is the decimal one with `--decimal .` or `--decimal ,`"
            );
            labels.doubt = Some((first_row(level), problem));
            return None;
        }
        if !twofold.is_empty() {
            precedent.decimal = Some([Decimal::Point, Decimal::Comma][side]);
        }
        precedent.unit = (!cells.is_empty()).then_some(unit).or(precedent.unit);
        let number = |&code: &u32| {
            values.get(code as usize).and_then(|value| value[side]).unwrap_or(f64::NAN)
        };
        let note = (unit == Some('%')).then(|| format!("`{name}` is written in percent and was read as fractions, so one unit of it is 100%."));
        Some((Column::Numbers(labels.codes.iter().map(number).collect()), note))
    }

    /// Spells labels as earlier parts of the file did, where twins may be merged.
    fn follow_spellings(&self, labels: &mut Labels, spellings: &mut HashMap<String, String>) {
        let many = labels.levels.len() > MOST_REMEMBERED || spellings.len() > 50 * MOST_REMEMBERED;
        if many || labels.conflict.is_some() || self.options.similar_labels == Some(Twins::Keep) {
            return;
        }
        let mut conflict = None;
        labels.rename(|level| {
            let earlier = spellings.entry(folded(level)).or_insert_with(|| level.to_owned());
            if self.options.similar_labels.is_none() && earlier != level && truth(level).is_none() {
                conflict = Some(twins(
                    &format!("`{}`", shortened(earlier)),
                    &format!("`{}`", shortened(level)),
                ));
                return Some(level.to_owned());
            }
            Some(earlier.clone())
        });
        labels.conflict = conflict;
    }

    /// Merges labels that differ only by case or width if they are yes or no, or if asked to.
    /// Otherwise only the user knows whether they are slips.
    fn settle_twins(&self, labels: &mut Labels) {
        let (counts, keys): (_, Vec<String>) =
            (labels.counts(), labels.levels.iter().map(|level| folded(level)).collect());
        if self.options.similar_labels == Some(Twins::Keep)
            || keys.iter().collect::<HashSet<_>>().len() == keys.len()
        {
            return;
        }
        let mut commonest: HashMap<&str, usize> = HashMap::default();
        for (level, key) in keys.iter().enumerate() {
            let best = commonest.entry(key).or_insert(level);
            *best = if counts[level] > counts[*best] { level } else { *best };
        }
        let chosen: Vec<usize> = keys.iter().map(|key| commonest[key.as_str()]).collect();
        if self.options.similar_labels == Some(Twins::Merge)
            || keys.iter().all(|key| truth(key).is_some())
        {
            let mut names = chosen
                .iter()
                .map(|&level| labels.levels[level].clone())
                .collect::<Vec<_>>()
                .into_iter();
            return labels.rename(|_| names.next());
        }
        let show = |level: usize| {
            format!("`{}` ({} rows)", shortened(&labels.levels[level]), counts[level])
        };
        let twin = (0..keys.len()).find(|&level| chosen[level] != level);
        labels.conflict = twin.map(|level| twins(&show(chosen[level]), &show(level)));
    }
}

fn twins(one: &str, other: &str) -> String {
    format!(
        "has both {one} and {other}, which differ only by case or width; use `--similar-labels merge` if they mean the same, or `--similar-labels keep` if not"
    )
}
