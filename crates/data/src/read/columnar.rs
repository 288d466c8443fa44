//! Parquet and Arrow IPC files, of which only the needed columns are decoded.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{Read, Seek};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_ipc::reader::{FileReader, StreamReader};
use oddsfit_kernels::Runtime;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};

use super::arrow::Gathered;
use super::source::{Contents, Input, Portion, Source};
use super::typing::{Judge, Precedent};
use super::{Needs, matches};
use crate::error::Result;
use crate::table::{Column, LevelOrder, Table};

type Attempt<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;
type Batches = Box<dyn RecordBatchReader + Send>;

/// One file, opened.
struct Piece {
    /// All of its columns.
    names: Vec<String>,
    /// Readers of different columns, which keep in step.
    readers: Vec<Batches>,
    /// The columns that its path gives, as in `year=2024/part.parquet`.
    constants: Vec<(String, Option<String>)>,
}

/// The decoders trust a file's own offsets in places, so damage can make them panic.
fn guarded<T>(work: impl FnOnce() -> Attempt<T>) -> Attempt<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err("its parts do not agree".into()))
}

fn names_of(schema: &arrow_schema::Schema) -> Vec<String> {
    schema.fields().iter().map(|field| field.name().clone()).collect()
}

fn needed(names: &[String], needs: &Needs) -> Vec<usize> {
    let selected = needs.selects(names);
    (0..names.len()).filter(|&at| selected[at]).collect()
}

/// A text file may begin with `PAR1` too, but no printable byte follows it in Parquet.
pub(super) fn is_parquet(input: &Input) -> bool {
    input
        .magic
        .get(4)
        .is_some_and(|byte| !(b' '..=b'~').contains(byte) && !b"\t\r\n".contains(byte))
}

/// A file that can be read from any place, which for a pipe is a copy.
fn seekable(mut input: Input) -> std::io::Result<File> {
    if let Some(file) = input.file {
        return Ok(file);
    }
    let mut copy = tempfile::tempfile()?;
    std::io::copy(&mut input.bytes, &mut copy)?;
    Ok(copy)
}

/// The data files below `folder`, in order. Writers begin the names of their own notes with `_` or `.`.
fn files_in(folder: &Path, files: &mut VecDeque<PathBuf>) -> std::io::Result<()> {
    let mut entries = std::fs::read_dir(folder)?.collect::<std::io::Result<Vec<_>>>()?;
    entries.retain(|entry| !entry.file_name().to_string_lossy().starts_with(['_', '.']));
    entries.sort_by_key(std::fs::DirEntry::file_name);
    for entry in entries {
        if entry.file_type()?.is_dir() {
            files_in(&entry.path(), files)?
        } else {
            files.push_back(entry.path())
        }
    }
    Ok(())
}

/// `open` gives each reader a file of its own, since clones of one share their place in it.
fn parquet_piece(
    open: impl Fn() -> std::io::Result<File>,
    needs: &Needs,
    readers: usize,
) -> Attempt<Piece> {
    let metadata = ArrowReaderMetadata::load(&open()?, Default::default())?;
    let names = names_of(metadata.schema());
    let columns = needed(&names, needs);
    let rows = ((1 << 20) / columns.len().max(1)).clamp(1024, 1 << 16);
    let reader = |columns: &[usize]| -> Attempt<Batches> {
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(open()?, metadata.clone());
        let mask = ProjectionMask::roots(builder.parquet_schema(), columns.iter().copied());
        Ok(Box::new(builder.with_projection(mask).with_batch_size(rows).build()?))
    };
    let readers = match columns.len() {
        0 => vec![reader(&[])?],
        count => columns.chunks(count.div_ceil(readers)).map(reader).collect::<Attempt<_>>()?,
    };
    Ok(Piece { names, readers, constants: Vec::new() })
}

pub(super) fn parquet<'a>(
    source: &'a Source,
    input: Option<Input>,
    needs: &Needs,
    portion: Portion,
    runtime: &Runtime,
) -> Result<Contents<'a>> {
    let mut files = VecDeque::new();
    let first = match input {
        Some(Input { file: Some(_), .. }) => {
            guarded(|| parquet_piece(|| File::open(&source.path), needs, runtime.threads()))
        }
        Some(pipe) => seekable(pipe)
            .map_err(Into::into)
            .and_then(|copy| guarded(|| parquet_piece(|| copy.try_clone(), needs, 1))),
        None => {
            files_in(&source.path, &mut files).map_err(|error| source.io_error(error))?;
            let first = files
                .pop_front()
                .ok_or_else(|| source.problem("the folder is empty; it must hold Parquet files"))?;
            in_folder(source, &first, needs, runtime)
        }
    };
    Reader::start(source, first, files, needs, portion, runtime)
}

fn in_folder(source: &Source, file: &Path, needs: &Needs, runtime: &Runtime) -> Attempt<Piece> {
    let inner = file.strip_prefix(&source.path).unwrap_or(file);
    let mut piece = guarded(|| parquet_piece(|| File::open(file), needs, runtime.threads()))
        .map_err(|error| format!("{}: {error}", inner.display()))?;
    for folder in inner.parent().into_iter().flatten().map(|folder| folder.to_string_lossy()) {
        let Some((name, value)) =
            folder.split_once('=').filter(|(name, _)| !piece.names.iter().any(|own| own == name))
        else {
            continue;
        };
        let value = percent_encoding::percent_decode_str(value).decode_utf8_lossy().into_owned();
        piece.names.push(name.into());
        piece
            .constants
            .push((name.into(), Some(value).filter(|value| value != "__HIVE_DEFAULT_PARTITION__")));
    }
    Ok(piece)
}

pub(super) fn ipc<'a>(
    source: &'a Source,
    input: Input,
    needs: &Needs,
    portion: Portion,
    runtime: &Runtime,
) -> Result<Contents<'a>> {
    let piece = guarded(|| {
        if !input.magic.starts_with(b"ARROW1") {
            let stream = StreamReader::try_new(input.bytes as Box<dyn Read + Send>, None)?;
            return Ok(Piece {
                names: names_of(&stream.schema()),
                readers: vec![Box::new(stream)],
                constants: Vec::new(),
            });
        }
        let mut file = seekable(input)?;
        file.rewind()?;
        let names = names_of(&FileReader::try_new(&file, None)?.schema());
        let reader = FileReader::try_new_buffered(file, Some(needed(&names, needs)))?;
        Ok(Piece { names, readers: vec![Box::new(reader)], constants: Vec::new() })
    });
    Reader::start(source, piece, VecDeque::new(), needs, portion, runtime)
}

struct Reader<'a> {
    source: &'a Source,
    needs: Needs,
    runtime: Runtime,
    /// The first file's columns, and the places of those that are needed.
    names: Vec<String>,
    places: foldhash::HashMap<String, usize>,
    precedents: Vec<Precedent>,
    piece: Option<Piece>,
    files: VecDeque<PathBuf>,
    rows_before: usize,
}

impl<'a> Reader<'a> {
    fn start(
        source: &'a Source,
        first: Attempt<Piece>,
        files: VecDeque<PathBuf>,
        needs: &Needs,
        portion: Portion,
        runtime: &Runtime,
    ) -> Result<Contents<'a>> {
        let piece = first.map_err(|error| damaged(source, &error))?;
        let names = piece.names.clone();
        let mut reader = Self {
            source,
            needs: needs.clone(),
            runtime: runtime.clone(),
            places: needed(&names, needs).into_iter().map(|at| (names[at].clone(), at)).collect(),
            precedents: names.iter().map(|_| Precedent::default()).collect(),
            names,
            piece: Some(piece),
            files,
            rows_before: 0,
        };
        let first = reader.table(portion.whole)?;
        if reader.piece.is_none() {
            return Ok(Contents::Whole(first));
        }
        let rest =
            std::iter::from_fn(move || reader.piece.is_some().then(|| reader.table(portion.part)));
        Ok(Contents::Parts(Box::new(std::iter::once(Ok(first)).chain(rest))))
    }

    /// The next rows, in as many batches as the current file has readers, unless it has ended.
    fn batches(&mut self) -> Result<Option<Vec<RecordBatch>>> {
        let Some(piece) = &mut self.piece else { return Ok(None) };
        let batches = self
            .runtime
            .unreported()
            .map(&mut piece.readers, |reader| guarded(|| Ok(reader.next().transpose()?)))?;
        batches.into_iter().collect::<Attempt<_>>().map_err(|error| damaged(self.source, &error))
    }

    fn next_file(&mut self) -> Result<()> {
        self.piece = None;
        let Some(file) = self.files.pop_front() else { return Ok(()) };
        let piece = in_folder(self.source, &file, &self.needs, &self.runtime)
            .map_err(|error| damaged(self.source, &error))?;
        let own: foldhash::HashSet<&String> = piece.names.iter().collect();
        if let Some(name) = self.places.keys().filter(|name| !own.contains(name)).min() {
            let problem = format!(
                "{} has no column `{name}`, which earlier files have; give all files the same columns",
                file.display()
            );
            return Err(self.source.problem(problem));
        }
        self.piece = Some(piece);
        Ok(())
    }

    /// The next rows, until they pass so many `bytes`.
    fn table(&mut self, bytes: usize) -> Result<Table<'static>> {
        let (mut columns, mut rows): (Vec<Gathered>, usize) =
            (self.names.iter().map(|_| Gathered::default()).collect(), 0);
        let mut from_path = vec![false; columns.len()];
        while self.piece.is_some() && rows * self.places.len().max(1) * 8 <= bytes {
            let Some(batches) = self.batches()? else {
                self.next_file()?;
                continue;
            };
            let (count, mut arrays) = (batches[0].num_rows(), vec![None; columns.len()]);
            for batch in &batches {
                for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
                    self.places
                        .get(field.name())
                        .into_iter()
                        .for_each(|&at| arrays[at] = Some((field, array)));
                }
            }
            self.runtime.unreported().map(columns.iter_mut().zip(arrays), |(column, array)| {
                array.into_iter().for_each(|(field, array)| column.append(field, array))
            })?;
            for (name, value) in self.piece.iter().flat_map(|piece| &piece.constants) {
                if let Some(&at) = self.places.get(name) {
                    columns[at].repeat(value.as_deref(), count);
                    from_path[at] = true;
                }
            }
            rows += count;
        }
        let judge = Judge { options: &self.source.options, decimal: None, comma_delimited: false };
        let (as_text, mut table) = (
            matches(&self.needs.as_text, &self.names),
            Table::with_rows(rows).starting_at(self.rows_before),
        );
        for (at, (name, column)) in self.names.iter().zip(columns).enumerate() {
            let (column, note) = match column.finish() {
                _ if !self.places.contains_key(name) => (Column::unread(), None),
                Column::Labels(labels) if labels.order == LevelOrder::Arbitrary => {
                    // Digits that were stored as text are codes, such as postal ones.
                    let codes = !from_path[at]
                        && labels
                            .levels
                            .iter()
                            .all(|level| level.bytes().all(|byte| byte.is_ascii_digit()));
                    judge.stored_text(name, labels, as_text[at] || codes, &mut self.precedents[at])
                }
                column => (column, None),
            };
            table.notes.extend(note.map(|note| (at, note)));
            table = table.with(name, column);
        }
        self.rows_before += rows;
        Ok(table)
    }
}

fn damaged(source: &Source, cause: &dyn std::fmt::Display) -> crate::Error {
    source.problem(format!("it cannot be read as Parquet or Arrow ({cause}); copy it again, or write it with Snappy or Zstandard"))
}
