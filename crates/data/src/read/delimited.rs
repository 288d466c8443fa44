//! Delimited text to a table, with each column's type judged on all of its cells.

use std::borrow::Cow;

use foldhash::HashMap;
use oddsfit_kernels::Runtime;

use super::chunks::{Chunk, Mode, Part, parse_all};
use super::dialect::{Dialect, detect};
use super::typing::Judge;
use super::{Needs, Source, matches};
use crate::error::Result;
use crate::number::Decimal;
use crate::table::{Column, Labels, LevelOrder, Table};

pub(super) fn read(
    source: &Source,
    text: &[u8],
    needs: &Needs,
    runtime: &Runtime,
) -> Result<Table<'static>> {
    let Dialect { body, names, decimal, wordy } = detect(source, text, needs)?;
    // Semicolons are what spreadsheets write where the comma is the decimal mark and the point groups thousands.
    let presumed = decimal.or((body.delimiter != b';').then_some(Decimal::Point));
    let (selected, as_text) = (needs.selects(&names), matches(&needs.as_text, &names));
    let mode = |column: usize| match () {
        () if !selected[column] => Mode::Skip,
        () if wordy[column] || as_text[column] => Mode::Text,
        () => Mode::Numbers(presumed),
    };
    let modes: Vec<Mode> = (0..names.len()).map(mode).collect();

    let mut table = Table::new();
    let mut columns = collect(source, body, &modes, runtime, &mut table)?;
    // Columns that turned out to hold more than plain numbers are read again, as they are written.
    let failed = |(mode, part): (&Mode, &Part)| {
        if *mode != Mode::Skip && matches!(part, Part::Nothing) { Mode::Text } else { Mode::Skip }
    };
    let again: Vec<Mode> = modes.iter().zip(&columns).map(failed).collect();
    if again.contains(&Mode::Text) {
        let reread = collect(source, body, &again, runtime, &mut Table::new())?;
        columns
            .iter_mut()
            .zip(reread)
            .filter(|(_, part)| matches!(part, Part::Text(..)))
            .for_each(|(column, part)| *column = part);
    }

    let judge =
        Judge { options: &source.options, decimal, comma_delimited: body.delimiter == b',' };
    let judged =
        runtime.unreported().map(columns.into_iter().enumerate(), |(column, part)| match part {
            Part::Nothing => (Column::Unusable("was not read".into()), None),
            Part::Numbers(numbers, _) => (Column::Numbers(numbers.into()), None),
            Part::Text(codes, known) => {
                let mut levels = vec![String::new(); known.len()];
                known.iter().for_each(|(level, &code)| {
                    levels[code as usize] = String::from_utf8_lossy(level).into_owned()
                });
                judge.column(
                    &names[column],
                    Labels::new(codes, levels, LevelOrder::Arbitrary),
                    as_text[column],
                )
            }
        })?;
    for (at, (name, (column, note))) in names.iter().zip(judged).enumerate() {
        table.notes.extend(note.map(|note| (at, note)));
        table = table.with(name, column);
    }
    Ok(table)
}

/// Reads whole columns, and tells `table` its rows and their lines.
fn collect<'a>(
    source: &Source,
    body: super::records::Cursor<'a>,
    modes: &[Mode],
    runtime: &Runtime,
    table: &mut Table,
) -> Result<Vec<Part<'a>>> {
    let empty = |mode: &Mode| match *mode {
        Mode::Skip => Part::Nothing,
        Mode::Numbers(decimal) => Part::Numbers(Vec::new(), decimal),
        Mode::Text => Part::Text(Vec::new(), HashMap::default()),
    };
    let (mut columns, mut rows): (Vec<Part>, usize) = (modes.iter().map(empty).collect(), 0);
    parse_all(source, body, modes, runtime, |chunks| {
        for (lines, chunk) in &chunks {
            table.lines.extend(chunk.runs.iter().map(|(row, line)| (rows + row, lines + line + 1)));
            rows += chunk.rows;
        }
        let done = chunks.last().map_or(1.0, |(_, chunk)| {
            (chunk.end.at - body.at) as f64 / (body.text.len() - body.at) as f64
        });
        let expected = (1.02 * rows as f64 / done.min(1.0)) as usize;
        let batch = modes.len().div_ceil(8 * runtime.threads()).max(1);
        let runtime = if rows * modes.len() < 100_000 { runtime.serial() } else { runtime.clone() };
        runtime.unreported().map(columns.chunks_mut(batch).enumerate(), |(index, columns)| {
            for (offset, column) in columns.iter_mut().enumerate() {
                chunks
                    .iter()
                    .for_each(|(_, chunk)| append(column, chunk, index * batch + offset, expected));
            }
        })?;
        Ok(())
    })?;
    table.rows = Some(rows);
    Ok(columns)
}

fn append<'a>(column: &mut Part<'a>, chunk: &Chunk<'a>, at: usize, expected_rows: usize) {
    match (&mut *column, &chunk.parts[at]) {
        (Part::Numbers(all, _), Part::Numbers(numbers, _)) => {
            if all.capacity() == 0 {
                all.reserve(expected_rows);
            }
            all.extend_from_slice(numbers);
        }
        (Part::Text(all, known), Part::Text(codes, own)) => {
            let mut levels: Vec<(&Cow<[u8]>, &u32)> = own.iter().collect();
            levels.sort_unstable_by_key(|level| level.1);
            let mut place = |level: &Cow<'a, [u8]>| {
                let next = known.len() as u32;
                *known.entry(level.clone()).or_insert(next)
            };
            let moves: Vec<u32> = levels.into_iter().map(|level| place(level.0)).collect();
            all.extend(codes.iter().map(|&code| moves[code as usize]));
        }
        _ => *column = Part::Nothing,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Chunks are a few bytes long under test, so their edges fall inside quoted line ends.
    #[test]
    fn cells_and_line_numbers_survive_any_chunk_edges() {
        for seed in 0..100 {
            let rng = &mut fastrand::Rng::with_seed(seed);
            let word = |rng: &mut fastrand::Rng| {
                format!(
                    "<{}>",
                    String::from_iter(
                        (0..rng.usize(..30))
                            .map(|_| ['a', ',', '"', '\n', '7', 'é'][rng.usize(..6)])
                    )
                )
            };
            let rows: Vec<(f64, String)> = (0..40).map(|_| (rng.f64(), word(rng))).collect();
            let (mut text, mut lines) = ("number,word\n".to_owned(), Vec::new());
            for (number, word) in &rows {
                lines.push(text.matches('\n').count() + 1);
                text += &format!(
                    "{number},\"{}\"{}",
                    word.replace('"', "\"\""),
                    ["\n", "\r\n", "\n\n"][rng.usize(..3)]
                );
            }
            let needs = Needs { named: vec!["number".into(), "word".into()], ..Needs::default() };
            let table =
                read(&Source::new("test"), text.as_bytes(), &needs, &Runtime::default()).unwrap();
            assert_eq!(table.rows(), rows.len());
            for (row, (number, word)) in rows.iter().enumerate() {
                assert_eq!(table.column("number").unwrap().text(row).parse(), Ok(*number));
                assert_eq!(table.column("word").unwrap().text(row), *word);
                assert_eq!(table.place(row).line, Some(lines[row]));
            }
        }
    }
}
