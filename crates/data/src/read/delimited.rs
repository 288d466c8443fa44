//! Delimited text to a table, with each column's type judged on all of its cells.

use std::borrow::Cow;

use foldhash::HashMap;
use oddsfit_kernels::Runtime;

use super::chunks::{Chunk, Mode, Part, parse_all};
use super::dialect::{Dialect, detect};
use super::records::Cursor;
use super::source::{Contents, Input, Portion, Source};
use super::text::Text;
use super::typing::{Judge, Precedent};
use super::{Needs, matches};
use crate::error::Result;
use crate::limits::LINE_BYTES;
use crate::number::Decimal;
use crate::table::{Column, Labels, LevelOrder, Table};

pub(super) fn open<'a>(
    source: &'a Source,
    input: Input,
    needs: &Needs,
    portion: Portion,
    runtime: &Runtime,
) -> Result<Contents<'a>> {
    let mut text = Text::new(source, input)?;
    if text.fill_whole(portion.whole)? {
        return read(source, text.whole_lines(usize::MAX, runtime)?.0, needs, runtime)
            .map(Contents::Whole);
    }
    let head_bytes = portion.part.max(1 << 22);
    text.fill(head_bytes)?;
    let (dialect, header) = detect(source, text.whole_lines(head_bytes, runtime)?.0, needs)?;
    let (mut reader, Cursor { at, lines, .. }) = (Reader::new(source, dialect, needs), header);
    text.advance(at, lines);
    let (runtime, mut ended) = (runtime.clone(), false);
    Ok(Contents::Parts(Box::new(std::iter::from_fn(move || {
        let part = (!ended).then(|| reader.part(&mut text, portion.part, &runtime))?;
        ended = part.as_ref().map_or(true, |part| part.1);
        Some(part.map(|part| part.0))
    }))))
}

/// The table in all of a file's `text`.
pub(super) fn read(
    source: &Source,
    text: &[u8],
    needs: &Needs,
    runtime: &Runtime,
) -> Result<Table<'static>> {
    let (dialect, body) = detect(source, text, needs)?;
    Ok(Reader::new(source, dialect, needs).table(body, true, runtime)?.0)
}

/// What holds for all the rows of a file.
struct Reader<'a> {
    source: &'a Source,
    dialect: Dialect,
    selected: Vec<bool>,
    as_text: Vec<bool>,
    precedents: Vec<Precedent>,
    rows_before: usize,
}

impl<'a> Reader<'a> {
    fn new(source: &'a Source, dialect: Dialect, needs: &Needs) -> Self {
        Self {
            source,
            selected: needs.selects(&dialect.names),
            as_text: matches(&needs.as_text, &dialect.names),
            precedents: dialect.names.iter().map(|_| Precedent::default()).collect(),
            dialect,
            rows_before: 0,
        }
    }

    /// The rows in about the next `size` bytes, and whether they are the last.
    fn part(
        &mut self,
        text: &mut Text,
        mut size: usize,
        runtime: &Runtime,
    ) -> Result<(Table<'static>, bool)> {
        loop {
            let (done, total) = text.progress();
            runtime.poll(done, total)?;
            text.fill(size.saturating_add(1))?;
            let (lines, last) = text.whole_lines(size, runtime)?;
            let body =
                Cursor { lines: text.lines, ..Cursor::new(lines, self.dialect.delimiter, 0) };
            let (table, end) = self.table(body, last, &runtime.unreported())?;
            let (bytes, lines) = (end.at, end.lines - text.lines);
            if bytes > 0 || last {
                text.advance(bytes, lines);
                return Ok((table, last));
            }
            if size > LINE_BYTES {
                let problem = format!(
                    "a row is longer than the limit of {LINE_BYTES} bytes; look for a quote that is never closed"
                );
                return Err(self.source.problem_at(text.lines + 1, problem));
            }
            size *= 2;
        }
    }

    /// The rows from `body` on, and where they end. Unless they are the `last`, that may be before
    /// a row whose quote is still open.
    fn table<'t>(
        &mut self,
        body: Cursor<'t>,
        last: bool,
        runtime: &Runtime,
    ) -> Result<(Table<'static>, Cursor<'t>)> {
        let Dialect { delimiter, ref names, decimal, ref wordy } = self.dialect;
        // Semicolons are what spreadsheets write where the comma is the decimal mark and the point groups thousands.
        let presumed = decimal.or((delimiter != b';').then_some(Decimal::Point));
        let mode = |(column, precedent): (usize, &Precedent)| match () {
            () if !self.selected[column] => Mode::Skip,
            () if wordy[column]
                || self.as_text[column]
                || precedent.word.is_some()
                || precedent.unit == Some(Some('%')) =>
            {
                Mode::Text
            }
            () => Mode::Numbers(precedent.decimal.or(presumed)),
        };
        let modes: Vec<Mode> = self.precedents.iter().enumerate().map(mode).collect();
        let mut table = Table::new().starting_at(self.rows_before);
        let (mut columns, end) = collect(self.source, body, last, &modes, runtime, &mut table)?;

        // Columns that turned out to hold more than plain numbers are read again, as they are written.
        let failed = |(mode, part): (&Mode, &Part)| {
            if *mode != Mode::Skip && matches!(part, Part::Nothing) {
                Mode::Text
            } else {
                Mode::Skip
            }
        };
        let again: Vec<Mode> = modes.iter().zip(&columns).map(failed).collect();
        if again.contains(&Mode::Text) {
            let (reread, _) = collect(self.source, body, last, &again, runtime, &mut Table::new())?;
            let replaced =
                columns.iter_mut().zip(reread).filter(|(_, part)| matches!(part, Part::Text(..)));
            replaced.for_each(|(column, part)| *column = part);
        }

        let judge =
            Judge { options: &self.source.options, decimal, comma_delimited: delimiter == b',' };
        let work = columns.into_iter().zip(&mut self.precedents).enumerate();
        let judged = runtime.unreported().map(work, |(column, (part, precedent))| match part {
            Part::Nothing => (Column::unread(), None),
            Part::Numbers(numbers, decimal) => {
                if numbers.iter().any(|number| !number.is_nan()) {
                    precedent.cells = precedent.cells.map(|cells| cells + numbers.len());
                    (precedent.decimal, precedent.unit) = (decimal, precedent.unit.or(Some(None)));
                }
                (Column::Numbers(numbers.into()), None)
            }
            Part::Text(codes, known) => {
                let mut levels = vec![String::new(); known.len()];
                known.iter().for_each(|(level, &code)| {
                    levels[code as usize] = String::from_utf8_lossy(level).into_owned()
                });
                let labels = Labels::new(codes, levels, LevelOrder::Arbitrary);
                judge.column(&names[column], labels, self.as_text[column], precedent)
            }
        })?;
        for (at, (name, (column, note))) in names.iter().zip(judged).enumerate() {
            table.notes.extend(note.map(|note| (at, note)));
            table = table.with(name, column);
        }
        self.rows_before += table.rows();
        Ok((table, end))
    }
}

/// Reads whole columns, and tells `table` its rows and their lines.
fn collect<'a>(
    source: &Source,
    body: Cursor<'a>,
    last: bool,
    modes: &[Mode],
    runtime: &Runtime,
    table: &mut Table,
) -> Result<(Vec<Part<'a>>, Cursor<'a>)> {
    let empty = |mode: &Mode| match *mode {
        Mode::Skip => Part::Nothing,
        Mode::Numbers(decimal) => Part::Numbers(Vec::new(), decimal),
        Mode::Text => Part::Text(Vec::new(), HashMap::default()),
    };
    let (mut columns, mut rows): (Vec<Part>, usize) = (modes.iter().map(empty).collect(), 0);
    let end = parse_all(source, body, last, modes, runtime, |chunks| {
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
    Ok((columns, end))
}

fn append<'a>(column: &mut Part<'a>, chunk: &Chunk<'a>, at: usize, expected_rows: usize) {
    match (&mut *column, &chunk.parts[at]) {
        (Part::Numbers(all, _), Part::Numbers(numbers, _)) => {
            if all.capacity() == 0 {
                *all = oddsfit_kernels::with_large_capacity(expected_rows);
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
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, &text).unwrap();
            let source = Source::new(file.path());
            for whole in [usize::MAX, 0] {
                let portion = Portion { whole, part: rng.usize(1..200) };
                let mut seen = 0;
                for table in source.open(&needs, portion, &Runtime::default()).unwrap().into_parts()
                {
                    let table = table.unwrap();
                    for row in 0..table.rows() {
                        assert_eq!(
                            table.column("number").unwrap().text(row).parse(),
                            Ok(rows[seen].0)
                        );
                        assert_eq!(table.column("word").unwrap().text(row), rows[seen].1);
                        assert_eq!(
                            table.place(row),
                            crate::Place { index: seen, line: Some(lines[seen]) }
                        );
                        seen += 1;
                    }
                }
                assert_eq!(seen, rows.len());
            }
        }
    }
}
