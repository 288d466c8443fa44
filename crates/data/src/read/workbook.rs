//! A sheet of an xlsx workbook. People lay sheets out as freely as text files, with titles, gaps
//! and numbers typed as text, so a sheet is written as delimited text and judged as that.

use std::fmt::Write;
use std::io::{Cursor, Read};

use calamine::{DataRef, Reader, Xlsx};
use oddsfit_kernels::Runtime;

use super::source::{Input, Source};
use super::{Needs, ReadOptions, delimited};
use crate::error::{Error, Result};
use crate::limits::expansion_limit;
use crate::names::{find_name, listed};
use crate::number::format_number;
use crate::table::Table;

/// The most columns in a sheet, by the format's own limit.
const WIDEST: u32 = 16_384;

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

pub(super) fn read(
    source: &Source,
    mut input: Input,
    needs: &Needs,
    runtime: &Runtime,
) -> Result<Table<'static>> {
    let mut bytes = Vec::new();
    input.bytes.read_to_end(&mut bytes).map_err(|error| source.io_error(error))?;
    let limit = expansion_limit(bytes.len());
    check_expansion(source, &bytes, limit)?;
    let mut workbook =
        Xlsx::new(Cursor::new(&bytes[..])).map_err(|error| damaged(source, &error))?;
    let sheets = workbook.sheet_names();
    let mut table = |sheet: &String, rows: u32| {
        let options = ReadOptions { delimiter: Some("tab".into()), ..source.options.clone() };
        let named = Source { path: format!("{}, sheet {sheet}", source.name()).into(), options };
        delimited::read(
            &named,
            as_text(&named, &mut workbook, sheet, rows, limit, runtime)?.as_bytes(),
            needs,
            runtime,
        )
    };
    let chosen = match (&source.options.sheet, &sheets[..]) {
        (None, [only]) => only,
        (Some(wanted), _) => {
            let numbered =
                wanted.parse::<usize>().ok().filter(|number| (1..=sheets.len()).contains(number));
            let at = find_name(&sheets, wanted)
                .or_else(|hint| numbered.map(|number| number - 1).ok_or(hint));
            &sheets
                [at.map_err(|hint| source.problem(format!("it has no sheet `{wanted}`; {hint}")))?]
        }
        (None, _) => {
            let has_columns =
                |head: Table| needs.named.iter().all(|name| head.position(name).is_ok());
            let fitting: Vec<&String> =
                sheets.iter().filter(|sheet| table(sheet, 100).is_ok_and(has_columns)).collect();
            let [only] = fitting[..] else {
                let (which, names) = if fitting.is_empty() {
                    ("none", listed(sheets.iter()))
                } else {
                    ("more than one", listed(fitting.into_iter()))
                };
                return Err(source.problem(format!("{which} of its sheets has all the columns that are named; choose among {names} with `--sheet`")));
            };
            only
        }
    };
    table(chosen, u32::MAX)
}

fn damaged(source: &Source, cause: &dyn std::fmt::Display) -> Error {
    source.problem(format!("it cannot be read as an xlsx workbook ({cause}); unzip it if it is an archive, or save it again as .xlsx or CSV"))
}

fn too_large(source: &Source, limit: usize) -> Error {
    Error::Limit {
        what: format!("the bytes in {}", source.name()),
        limit,
        advice: "save the sheet as CSV",
    }
}

/// The sizes that an archive states may be false, so its parts are unpacked and counted.
fn check_expansion(source: &Source, bytes: &[u8], limit: usize) -> Result<()> {
    let mut archive =
        zip::ZipArchive::new(Cursor::new(bytes)).map_err(|error| damaged(source, &error))?;
    let mut left = limit as u64;
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(|error| damaged(source, &error))?;
        let size = std::io::copy(&mut part.take(left + 1), &mut std::io::sink())
            .map_err(|error| damaged(source, &error))?;
        left = left.checked_sub(size).ok_or_else(|| too_large(source, limit))?;
    }
    Ok(())
}

/// The first `rows` of a sheet, one a line, so that messages give the sheet's own row numbers.
fn as_text(
    source: &Source,
    workbook: &mut Workbook,
    sheet: &str,
    rows: u32,
    limit: usize,
    runtime: &Runtime,
) -> Result<String> {
    let mut cells =
        workbook.worksheet_cells_reader(sheet).map_err(|error| damaged(source, &error))?;
    // Each line that has cells, as its row, its last column and where its text ends.
    let (mut text, mut lines) = (String::new(), Vec::<(u32, u32, usize)>::new());
    while let Some(cell) = cells.next_cell().map_err(|error| damaged(source, &error))? {
        let ((row, column), last) = (cell.get_position(), lines.last().copied());
        if row >= rows {
            break;
        }
        if *cell.get_value() == DataRef::Empty {
            continue;
        }
        if column >= WIDEST || last.is_some_and(|last| (row, column) <= (last.0, last.1)) {
            return Err(damaged(source, &"its cells are out of order"));
        }
        let from =
            last.filter(|last| last.0 == row).and_then(|_| lines.pop()).map_or(0, |last| last.1);
        text.extend(std::iter::repeat_n('\t', (column - from) as usize));
        write_cell(&mut text, cell.get_value());
        lines.push((row, column, text.len()));
        runtime.poll(0, 0)?;
        if text.len() > limit {
            return Err(too_large(source, limit));
        }
    }
    let width = lines.iter().map(|line| line.1).max().unwrap_or(0) as usize;
    if lines.len() * width + lines.last().map_or(0, |line| line.0 as usize) > limit {
        return Err(too_large(source, limit));
    }
    let (mut padded, mut previous) = (String::new(), (0, 0));
    for (row, column, end) in lines {
        padded.extend(std::iter::repeat_n('\n', (row - previous.0) as usize));
        padded += &text[previous.1..end];
        padded.extend(std::iter::repeat_n('\t', width - column as usize));
        previous = (row, end);
    }
    Ok(padded)
}

fn write_cell(text: &mut String, value: &DataRef) {
    let quoted =
        |words: &str| format!("\"{}\"", words.replace('"', "\"\"").replace(['\r', '\n'], " "));
    let _ = match value {
        DataRef::Int(number) => write!(text, "{number}"),
        DataRef::Float(number) => {
            // A fourth decimal keeps 1.234 from ever being read as a thousand.
            let digits = format_number(*number);
            let three_decimals = digits
                .split_once('.')
                .is_some_and(|(_, fraction)| fraction.len() == 3 && !fraction.contains('e'));
            write!(text, "{digits}{}", if three_decimals { "0" } else { "" })
        }
        DataRef::Bool(truth) => write!(text, "{}", if *truth { "TRUE" } else { "FALSE" }),
        DataRef::DateTime(time) if time.is_duration() => write!(text, "{}", time.as_f64()),
        DataRef::DateTime(time) => match time.to_ymd_hms_milli() {
            (year, month, day, 0, 0, 0, _) => write!(text, "{year}-{month:02}-{day:02}"),
            (year, month, day, hour, minute, second, _) => {
                write!(text, "{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
            }
        },
        DataRef::SharedString(words) => text.write_str(&quoted(words)),
        DataRef::String(words) | DataRef::DateTimeIso(words) | DataRef::DurationIso(words) => {
            text.write_str(&quoted(words))
        }
        DataRef::Error(error) => write!(text, "{error}"),
        DataRef::Empty => Ok(()),
    };
}
