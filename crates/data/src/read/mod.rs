//! From files as people save them to tables.

mod chunks;
mod delimited;
mod dialect;
mod libsvm;
mod records;
mod typing;

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use oddsfit_kernels::Runtime;
use serde::Deserialize;

pub use libsvm::read_libsvm;

use crate::error::{Error, Result};
use crate::limits::{EXPANSION_RATIO, FREE_EXPANSION_BYTES};
use crate::number::Decimal;
use crate::table::Table;

/// What to do with labels that differ only by case or width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Twins {
    /// They are slips: use the commonest spelling.
    Merge,
    /// They are different levels, as genotypes `Aa` and `aa` are.
    Keep,
}

/// Overrides for each of the reader's guesses.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReadOptions {
    /// The text encoding, if it is not UTF-8 and there is no byte-order mark.
    pub encoding: Option<String>,
    /// What separates cells: one character, or `tab`.
    pub delimiter: Option<String>,
    /// The decimal mark.
    pub decimal: Option<Decimal>,
    /// The number of lines above the header.
    pub skip: Option<usize>,
    /// The spellings of a missing value, beside an empty cell.
    pub missing: Option<Vec<String>>,
    /// What to do with labels that differ only by case or width.
    pub similar_labels: Option<Twins>,
}

/// Which columns a job will use, so that the others need not be read.
#[derive(Clone, Debug, Default)]
pub struct Needs {
    /// The columns that it names.
    pub named: Vec<String>,
    /// Whether it uses all the others too.
    pub everything: bool,
    /// Those of the named columns whose cells must stay as they are written.
    pub as_text: Vec<String>,
}

impl Needs {
    /// These needs, and other columns that are to be passed on as they are written.
    pub fn keeping(mut self, names: &[String]) -> Self {
        let used = matches(&self.named, names);
        self.as_text
            .extend(names.iter().zip(used).filter(|(_, used)| !used).map(|(name, _)| name.clone()));
        self.named.extend_from_slice(names);
        self
    }

    /// Whether each of `names` is needed.
    pub fn selects(&self, names: &[String]) -> Vec<bool> {
        let mut wanted = matches(&self.named, names);
        wanted.iter_mut().for_each(|wanted| *wanted |= self.everything);
        wanted
    }
}

/// Whether each of `names` is one of `wanted`, in any case or width.
fn matches(wanted: &[String], names: &[String]) -> Vec<bool> {
    let key = |name: &String| crate::names::folded(&crate::names::tidy(name));
    let wanted: foldhash::HashSet<String> = wanted.iter().map(key).collect();
    names.iter().map(|name| wanted.contains(&key(name))).collect()
}

/// A file to read.
#[derive(Clone, Debug)]
pub struct Source {
    /// Where it is. `-` is standard input.
    pub path: PathBuf,
    /// How to read it.
    pub options: ReadOptions,
}

impl Source {
    /// A file to be read with every default.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), options: ReadOptions::default() }
    }

    /// Reads the needed columns.
    pub fn read(&self, needs: &Needs, runtime: &Runtime) -> Result<Table<'static>> {
        self.with_text(|text| {
            delimited::read(self, text.as_bytes(), needs, &runtime.stage("reading"))
        })
    }

    fn is_standard_input(&self) -> bool {
        self.path.as_os_str() == "-"
    }

    fn name(&self) -> String {
        if self.is_standard_input() {
            "standard input".into()
        } else {
            self.path.display().to_string()
        }
    }

    fn problem(&self, problem: impl Into<String>) -> Error {
        Error::File { name: self.name(), problem: problem.into() }
    }

    fn problem_at(&self, line: usize, problem: impl Into<String>) -> Error {
        Error::Line { name: self.name(), line, problem: problem.into() }
    }

    fn io_error(&self, source: std::io::Error) -> Error {
        Error::Io { name: self.name(), source }
    }

    fn bytes(&self) -> std::io::Result<Box<dyn AsRef<[u8]>>> {
        let mut bytes = Vec::new();
        if self.is_standard_input() {
            std::io::stdin().read_to_end(&mut bytes)?;
            return Ok(Box::new(bytes));
        }
        let mut file = File::open(&self.path)?;
        if file.metadata()?.len() > 1 << 24 {
            // SAFETY: the map is read-only and lives for one read. It is sound unless another
            // process rewrites the file meanwhile, which the manual tells users not to do.
            return Ok(Box::new(unsafe { memmap2::Mmap::map(&file)? }));
        }
        file.read_to_end(&mut bytes)?;
        Ok(Box::new(bytes))
    }

    fn gunzip(&self, packed: &[u8]) -> Result<Vec<u8>> {
        let (limit, mut bytes) =
            (FREE_EXPANSION_BYTES.max(EXPANSION_RATIO * packed.len()), Vec::new());
        let read = flate2::read::MultiGzDecoder::new(packed)
            .take(limit as u64 + 1)
            .read_to_end(&mut bytes);
        read.map_err(|error| {
            self.problem(format!(
                "the gzip data are damaged or cut short ({error}); copy the file again"
            ))
        })?;
        if bytes.len() > limit {
            return Err(Error::Limit {
                what: format!("the bytes in {}", self.name()),
                limit,
                advice: "decompress it first if it is really that large",
            });
        }
        Ok(bytes)
    }

    fn with_text<T>(&self, work: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        let stored = self.bytes().map_err(|error| self.io_error(error))?;
        let stored = (*stored).as_ref();
        let unpacked =
            stored.starts_with(&[0x1f, 0x8b]).then(|| self.gunzip(stored)).transpose()?;
        let label = self.options.encoding.as_deref().unwrap_or("utf-8");
        // The standard knows these two Windows code pages under other names.
        let standard =
            label.to_ascii_lowercase().replace("cp949", "windows-949").replace("cp932", "ms932");
        let examples = "such as cp949, shift_jis or windows-1252";
        let encoding = encoding_rs::Encoding::for_label(standard.as_bytes()).ok_or_else(|| {
            self.problem(format!("`{label}` is not an encoding; give `--encoding` one {examples}"))
        })?;
        let (text, used, malformed) = encoding.decode(unpacked.as_deref().unwrap_or(stored));
        if malformed {
            let line = text.split('\u{fffd}').next().unwrap_or("").matches('\n').count() + 1;
            return Err(self.problem_at(
                line,
                format!(
                    "this is not {} text; name its encoding with `--encoding`, {examples}",
                    used.name()
                ),
            ));
        }
        work(&text)
    }
}
