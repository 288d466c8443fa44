//! A file to read, and the reader that its first bytes call for.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::PathBuf;

use oddsfit_kernels::Runtime;

use super::{Needs, ReadOptions, delimited};
use crate::error::{Error, Result};
use crate::table::Table;

/// A file to read.
#[derive(Clone, Debug)]
pub struct Source {
    /// Where it is. `-` is standard input, and a folder holds Parquet files.
    pub path: PathBuf,
    /// How to read it.
    pub options: ReadOptions,
}

/// How much of a file may be held at once, in bytes of text or of values.
#[derive(Clone, Copy, Debug)]
pub struct Portion {
    /// The most that is read as one table.
    pub whole: usize,
    /// The size of each part of a larger file.
    pub part: usize,
}

/// Tables that follow one another in a file.
pub type Parts<'a> = Box<dyn Iterator<Item = Result<Table<'static>>> + 'a>;

/// The rows of a file.
pub enum Contents<'a> {
    /// All of them.
    Whole(Table<'static>),
    /// Some at a time, each read when it is asked for.
    Parts(Parts<'a>),
}

impl<'a> Contents<'a> {
    /// The one table, or each of the parts.
    pub fn into_parts(self) -> Parts<'a> {
        match self {
            Self::Whole(table) => Box::new(std::iter::once(Ok(table))),
            Self::Parts(parts) => parts,
        }
    }
}

/// An opened file, whose first bytes have been looked at.
pub(super) struct Input {
    pub magic: Vec<u8>,
    /// All of its bytes, from the first.
    pub bytes: Box<dyn Read + Send>,
    /// The file, unless it is a pipe.
    pub file: Option<File>,
}

impl Source {
    /// A file to be read with every default.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), options: ReadOptions::default() }
    }

    /// Reads the needed columns.
    pub fn read(&self, needs: &Needs, runtime: &Runtime) -> Result<Table<'static>> {
        let everything = Portion { whole: usize::MAX, part: usize::MAX };
        self.open(needs, everything, runtime)?.into_parts().next().expect("there is one table")
    }

    /// Reads the needed columns of a small file, or gets ready to read those of a large one in parts.
    pub fn open(&self, needs: &Needs, portion: Portion, runtime: &Runtime) -> Result<Contents<'_>> {
        let runtime = &runtime.stage("reading");
        let input = (!self.path.is_dir()).then(|| self.input()).transpose()?;
        let magic = input.as_ref().map_or(&b"PAR1"[..], |input| &input.magic);
        if self.options.sheet.is_some() && !magic.starts_with(b"PK\x03\x04") {
            return Err(
                self.problem("it is not an xlsx workbook, so it has no sheets; drop `--sheet`")
            );
        }
        match magic {
            #[cfg(feature = "arrow")]
            [b'P', b'A', b'R', b'1', ..] if input.as_ref().is_none_or(super::columnar::is_parquet) => {
                super::columnar::parquet(self, input, needs, portion, runtime)
            }
            #[cfg(feature = "arrow")]
            b"ARROW1\0\0" | [0xff, 0xff, 0xff, 0xff, ..] => {
                super::columnar::ipc(self, input.expect("it has bytes"), needs, portion, runtime)
            }
            #[cfg(feature = "xlsx")]
            [b'P', b'K', 3, 4, ..] => {
                super::workbook::read(self, input.expect("it has bytes"), needs, runtime).map(Contents::Whole)
            }
            [0xd0, 0xcf, 0x11, 0xe0, ..] => Err(self.problem(
                "it is an old (.xls) or a password-protected workbook; save it as .xlsx without a password, or as CSV",
            )),
            _ => {
                let input = input.ok_or_else(|| self.problem("it is a folder; name a file in it"))?;
                delimited::open(self, input, needs, portion, runtime)
            }
        }
    }

    pub(super) fn input(&self) -> Result<Input> {
        let open = || {
            let (mut rest, file): (Box<dyn Read + Send>, _) = if self.is_standard_input() {
                (Box::new(std::io::stdin()), None)
            } else {
                let file = File::open(&self.path)?;
                let regular = file.metadata()?.is_file().then(|| file.try_clone()).transpose()?;
                (Box::new(BufReader::new(file)), regular)
            };
            let mut magic = Vec::new();
            rest.by_ref().take(8).read_to_end(&mut magic)?;
            Ok(Input {
                bytes: Box::new(std::io::Cursor::new(magic.clone()).chain(rest)),
                magic,
                file,
            })
        };
        open().map_err(|error| self.io_error(error))
    }

    fn is_standard_input(&self) -> bool {
        self.path.as_os_str() == "-"
    }

    pub(super) fn name(&self) -> String {
        if self.is_standard_input() {
            "standard input".into()
        } else {
            self.path.display().to_string()
        }
    }

    pub(super) fn problem(&self, problem: impl Into<String>) -> Error {
        Error::File { name: self.name(), problem: problem.into() }
    }

    /// A problem in one line of the file.
    pub fn problem_at(&self, line: usize, problem: impl Into<String>) -> Error {
        Error::Line { name: self.name(), line, problem: problem.into() }
    }

    pub(super) fn io_error(&self, source: std::io::Error) -> Error {
        Error::Io { name: self.name(), source }
    }
}
