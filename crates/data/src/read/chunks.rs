//! Parses the rows of delimited text in parallel.
//!
//! Chunks begin after a line end, on the guess that it is not inside quotes. Each is parsed to the
//! end of its last record, so the chunk before shows whether the guess was right.

use std::borrow::Cow;

use foldhash::HashMap;
use oddsfit_kernels::{Decimals, Runtime};

use super::records::{Cursor, OPEN_QUOTE};
use super::tile::Tile;
use super::{ReadOptions, Source};
use crate::error::Result;
use crate::number::{Decimal, leading_number, parse};

const CHUNK_BYTES: usize = if cfg!(test) { 64 } else { 1 << 20 };
const TILE_BYTES: usize = if cfg!(test) { 32 } else { 1 << 15 };

/// How a column is read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    Skip,
    /// Numbers with this decimal mark, or only those that need none.
    Numbers(Option<Decimal>),
    Text,
}

/// One column of one chunk.
pub(super) enum Part<'a> {
    /// Skipped, or given up at a cell that is no number.
    Nothing,
    Numbers(Vec<f64>, Option<Decimal>),
    Text(Vec<u32>, HashMap<Cow<'a, [u8]>, u32>),
}

pub(super) struct Chunk<'a> {
    pub parts: Vec<Part<'a>>,
    pub rows: usize,
    /// The first row of each run of consecutive lines, and the line ends before it in the chunk.
    pub runs: Vec<(usize, usize)>,
    start: usize,
    pub end: Cursor<'a>,
    /// What is wrong with the row at `end`.
    fault: Option<String>,
}

impl<'a> Part<'a> {
    #[inline(always)]
    fn take(&mut self, cell: Cow<'a, [u8]>, options: &ReadOptions) {
        match self {
            Self::Nothing => {}
            Self::Numbers(numbers, decimal) => match plain_number(&cell, *decimal, options) {
                Some(value) => numbers.push(value),
                None => *self = Self::Nothing,
            },
            Self::Text(codes, known) => {
                let next = known.len() as u32;
                codes.push(*known.entry(cell).or_insert(next));
            }
        }
    }
}

impl Chunk<'_> {
    fn begin_row(&mut self, line: usize) {
        if self.runs.last().is_none_or(|&(row, first)| first + self.rows - row != line) {
            self.runs.push((self.rows, line));
        }
    }
}

/// Hands the chunks of `body` to `take` in order, a few at a time, each with the lines before it.
/// Returns where they end: before a row with an open quote, unless the text is the `last` there is.
pub(super) fn parse_all<'a>(
    source: &Source,
    body: Cursor<'a>,
    last: bool,
    modes: &[Mode],
    runtime: &Runtime,
    mut take: impl FnMut(Vec<(usize, Chunk<'a>)>) -> Result<()>,
) -> Result<Cursor<'a>> {
    // Wide files need longer chunks, or each column's part would hold a handful of values.
    let size = CHUNK_BYTES.max(modes.len() * CHUNK_BYTES / 2048);
    let (mut at, mut lines) = (body.at, body.lines);
    let mut cut_short = false;
    while at < body.text.len() && !cut_short {
        runtime.poll(at, body.text.len())?;
        let mut edges = vec![at];
        while edges.len() <= 4 * runtime.threads() && edges[edges.len() - 1] < body.text.len() {
            let mut edge = Cursor { at: edges[edges.len() - 1] + size, delimiter: 0, ..body };
            edge.skip_line();
            edges.push(edge.at.min(body.text.len()));
        }
        let parse = |start: usize, stop: usize| {
            let cursor = Cursor::new(body.text, body.delimiter, start);
            Decimals::with(
                #[inline(always)]
                |decimals| parse_chunk(cursor, stop, modes, decimals, &source.options),
            )
        };
        let mut chunks = Vec::new();
        for (guess, stop) in runtime
            .unreported()
            .map(edges.windows(2), |edge| parse(edge[0], edge[1]))?
            .into_iter()
            .zip(&edges[1..])
        {
            let mut chunk = if guess.start == at { guess } else { parse(at, *stop) };
            if let Some(problem) = chunk.fault.take() {
                if last || problem != OPEN_QUOTE {
                    return Err(source.problem_at(lines + chunk.end.lines + 1, problem));
                }
                (chunk, cut_short) = (parse(at, chunk.end.at), true);
            }
            let before = lines;
            (at, lines) = (chunk.end.at, lines + chunk.end.lines);
            chunks.push((before, chunk));
            if cut_short {
                break;
            }
        }
        take(chunks)?;
    }
    Ok(Cursor { at: at.min(body.text.len()), lines, ..body })
}

#[inline(always)]
fn parse_chunk<'a>(
    mut cursor: Cursor<'a>,
    stop: usize,
    modes: &[Mode],
    decimals: Decimals,
    options: &ReadOptions,
) -> Chunk<'a> {
    let (own, sampled) = (&cursor.text[cursor.at.min(stop)..stop], 16);
    let lines = memchr::memchr_iter(b'\n', &own[..own.len() / sampled]).count();
    let expected = ((lines + 1) * (sampled + 1)).min(own.len() / modes.len().max(1));
    let part = |mode: &Mode| match *mode {
        Mode::Skip => Part::Nothing,
        Mode::Numbers(decimal) => Part::Numbers(Vec::with_capacity(expected + 1), decimal),
        Mode::Text => Part::Text(Vec::with_capacity(expected + 1), HashMap::default()),
    };
    let mut chunk = Chunk {
        parts: modes.iter().map(part).collect(),
        rows: 0,
        runs: Vec::new(),
        start: cursor.at,
        end: cursor,
        fault: None,
    };
    // A listed spelling of missing may itself be a number, such as -999.
    let direct = options.missing.is_none().then_some(decimals);
    let (mut tile, mut tile_end) = (Tile::default(), 0);
    while cursor.at < stop {
        if cursor.at >= tile_end {
            let mut edge = Cursor {
                at: cursor.at + TILE_BYTES.max(modes.len() * TILE_BYTES / 256),
                delimiter: 0,
                ..cursor
            };
            edge.skip_line();
            tile_end = edge.at.min(stop);
            if tile.find(cursor, tile_end, modes.len(), decimals) {
                chunk.begin_row(cursor.lines);
                for (column, part) in chunk.parts.iter_mut().enumerate() {
                    read_column(&tile, cursor.text, column, part, direct, options);
                }
                (chunk.rows, cursor.lines, cursor.at) =
                    (chunk.rows + tile.rows, cursor.lines + tile.rows, tile_end);
                continue;
            }
        }
        // With one column, an empty line is a missing value, which keeps its place.
        if (modes.len() > 1 || cursor.text[cursor.at..].trim_ascii_start().is_empty())
            && cursor.skip_blank()
        {
            continue;
        }
        let row_start = cursor;
        chunk.begin_row(cursor.lines);
        if let Err(problem) = parse_row(&mut cursor, &mut chunk.parts, direct, options) {
            (cursor, chunk.fault) = (row_start, Some(problem));
            break;
        }
        chunk.rows += 1;
    }
    chunk.end = cursor;
    chunk
}

#[inline(always)]
fn read_column<'a>(
    tile: &Tile,
    text: &'a [u8],
    column: usize,
    part: &mut Part<'a>,
    direct: Option<Decimals>,
    options: &ReadOptions,
) {
    let mut row = 0;
    while row < tile.rows && !matches!(part, Part::Nothing) {
        if let (Part::Numbers(numbers, Some(Decimal::Point)), Some(decimals)) = (&mut *part, direct)
        {
            while row + 4 <= tile.rows
                && let Some(values) = tile.four(text, row, column, decimals)
            {
                numbers.extend_from_slice(&values);
                row += 4;
            }
        }
        // Where four did not suit, the next four seldom do.
        let rows = row..tile.rows.min(row + 16);
        row = rows.end;
        for row in rows {
            let (start, length) = tile.cell(row, column);
            if let (Part::Numbers(numbers, Some(Decimal::Point)), Some(decimals)) =
                (&mut *part, direct)
                && let Some((value, _)) =
                    leading_number(&text[start..], decimals).filter(|number| number.1 == length)
            {
                numbers.push(value);
            } else {
                part.take(text[start..start + length].trim_ascii().into(), options);
            }
        }
    }
}

#[inline(always)]
fn parse_row<'a>(
    cursor: &mut Cursor<'a>,
    parts: &mut [Part<'a>],
    direct: Option<Decimals>,
    options: &ReadOptions,
) -> std::result::Result<(), String> {
    let (width, mut more) = (parts.len(), true);
    let uneven = |cells: usize| {
        format!(
            "it has {cells} cells, but the header has {width}; quote cells that hold the delimiter, remove lines that are not rows, or set `--delimiter` or `--skip`"
        )
    };
    for (column, part) in parts.iter_mut().enumerate() {
        if !more {
            return Err(uneven(column));
        }
        let (text, at) = (cursor.text, cursor.at);
        if let (Part::Numbers(numbers, Some(Decimal::Point)), Some(decimals)) = (&mut *part, direct)
            && let Some((value, length)) = leading_number(&text[at.min(text.len())..], decimals)
            && cursor.ends_at(cursor.at + length)
        {
            numbers.push(value);
            more = cursor.pass(cursor.at + length);
            continue;
        }
        let cell;
        (cell, more) = cursor.cell()?;
        part.take(cell, options);
    }
    let mut cells = width;
    while more {
        let cell;
        (cell, more) = cursor.cell()?;
        cells += 1;
        if !cell.is_empty() {
            return Err(uneven(cells + if more { cursor.record()?.len() } else { 0 }));
        }
    }
    Ok(())
}

/// The value of a cell that needs no judgement. All others send their column to be read as text.
fn plain_number(cell: &[u8], decimal: Option<Decimal>, options: &ReadOptions) -> Option<f64> {
    let suspect = options.missing.is_some() || !cell.last().is_some_and(u8::is_ascii_digit);
    if suspect && super::typing::is_gap(std::str::from_utf8(cell).ok()?, options) {
        return Some(f64::NAN);
    }
    match decimal {
        Some(Decimal::Comma) => parse(cell, Decimal::Comma),
        None if cell.contains(&b'.') => None,
        _ => fast_float2::parse(cell).ok(),
    }
}
