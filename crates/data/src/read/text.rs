//! A file's bytes as UTF-8 text, whole or some lines at a time.

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use oddsfit_kernels::Runtime;

use super::source::{Input, Source};
use crate::error::{Error, Result};
use crate::limits::{LINE_BYTES, expansion_limit};

const EXAMPLES: &str = "such as cp949, shift_jis or windows-1252";

/// Runs of whole lines of at least `size` bytes each, but for the last.
pub fn pieces(text: &[u8], size: usize) -> Vec<Range<usize>> {
    let after = |start: usize| {
        let end = text.get(start + size..).and_then(|rest| memchr::memchr(b'\n', rest));
        (start < text.len()).then(|| start..end.map_or(text.len(), |end| start + size + end + 1))
    };
    std::iter::successors(after(0), |last| after(last.end)).collect()
}

/// Counts the bytes that pass through it.
struct Counted(Box<dyn Read + Send>, Arc<AtomicUsize>);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.0.read(buffer).inspect(|&count| _ = self.1.fetch_add(count, Relaxed))
    }
}

/// The text of a file. It holds a window of it, which moves on as lines are used.
pub struct Text<'a> {
    source: &'a Source,
    reader: Box<dyn Read + Send>,
    /// Whether the bytes come from another encoding, which marks those that it cannot decode.
    transcoded: bool,
    /// The bytes taken from a compressed file so far.
    packed: Option<Arc<AtomicUsize>>,
    /// The size of a file whose bytes are its text.
    plain: Option<(std::fs::File, usize)>,
    mapped: Option<memmap2::Mmap>,
    /// The window, after so many bytes that are done with.
    buffer: Vec<u8>,
    spent: usize,
    passed: usize,
    /// The line ends before the window.
    pub lines: usize,
    /// Whether the window reaches the end of the file.
    pub finished: bool,
}

impl<'a> Text<'a> {
    /// The text of `source`, of which nothing has been read.
    pub fn open(source: &'a Source) -> Result<Self> {
        Self::new(source, source.input()?)
    }

    pub(super) fn new(source: &'a Source, input: Input) -> Result<Self> {
        let label = source.options.encoding.as_deref().unwrap_or("utf-8");
        // The standard knows these two Windows code pages under other names.
        let standard =
            label.to_ascii_lowercase().replace("cp949", "windows-949").replace("cp932", "ms932");
        let encoding = encoding_rs::Encoding::for_label(standard.as_bytes()).ok_or_else(|| {
            source
                .problem(format!("`{label}` is not an encoding; give `--encoding` one {EXAMPLES}"))
        })?;
        let packed = input.magic.starts_with(&[0x1f, 0x8b]).then(Arc::<AtomicUsize>::default);
        let bytes = match &packed {
            Some(count) => {
                Box::new(flate2::read::MultiGzDecoder::new(Counted(input.bytes, count.clone())))
            }
            None => input.bytes,
        };
        let transcoded = encoding != encoding_rs::UTF_8;
        let reader = encoding_rs_io::DecodeReaderBytesBuilder::new()
            .encoding(transcoded.then_some(encoding))
            .bom_override(true)
            .strip_bom(true)
            .utf8_passthru(!transcoded)
            .build(bytes);
        let sized = |file: std::fs::File| Some((file.metadata().ok()?.len() as usize, file));
        let plain =
            input.file.filter(|_| !transcoded && packed.is_none() && input.magic.is_ascii());
        Ok(Self {
            source,
            reader: Box::new(reader),
            transcoded,
            packed,
            plain: plain.and_then(sized).map(|(size, file)| (file, size)),
            mapped: None,
            buffer: Vec::new(),
            spent: 0,
            passed: 0,
            lines: 0,
            finished: false,
        })
    }

    /// Takes in the whole file unless it has more than `limit` bytes, and tells whether it did.
    pub fn fill_whole(&mut self, limit: usize) -> Result<bool> {
        match &self.plain {
            Some((_, size)) if *size > limit => return Ok(false),
            Some((file, size)) if *size > 1 << 22 => {
                // SAFETY: the map is read-only and lives for one read. It is sound unless another
                // process rewrites the file meanwhile, which the manual tells users not to do.
                let mapped = unsafe { memmap2::Mmap::map(file) };
                (self.mapped, self.finished) =
                    (Some(mapped.map_err(|error| self.source.io_error(error))?), true);
            }
            _ => self.fill(limit.saturating_add(1))?,
        }
        Ok(self.finished)
    }

    /// Reads on until the window has `size` bytes, or the file ends.
    pub fn fill(&mut self, size: usize) -> Result<()> {
        while !self.finished && self.buffer.len() - self.spent < size {
            let step = (size + self.spent - self.buffer.len()).min(1 << 24);
            self.pull(|reader, buffer| Ok(step > reader.take(step as u64).read_to_end(buffer)?))?;
        }
        Ok(())
    }

    /// Adds to the window by `read`, which tells whether the file has ended.
    fn pull(
        &mut self,
        read: impl FnOnce(&mut dyn Read, &mut Vec<u8>) -> std::io::Result<bool>,
    ) -> Result<()> {
        self.buffer.drain(..std::mem::take(&mut self.spent));
        self.finished =
            read(&mut self.reader, &mut self.buffer).map_err(|error| match self.packed {
                Some(_) => self.source.problem(format!(
                    "the gzip data are damaged or cut short ({error}); copy the file again"
                )),
                None => self.source.io_error(error),
            })?;
        let limit =
            self.packed.as_ref().map_or(usize::MAX, |packed| expansion_limit(packed.load(Relaxed)));
        if self.passed + self.buffer.len() > limit {
            let what = format!("the bytes in {}", self.source.name());
            return Err(Error::Limit {
                what,
                limit,
                advice: "decompress it first if it is really that large",
            });
        }
        Ok(())
    }

    /// Takes the whole lines among about `size` more bytes, with the number of lines before them.
    /// It does not wait for a slow pipe to give that many.
    pub fn take_lines(&mut self, size: usize) -> Result<Option<(usize, String)>> {
        while !self.finished {
            let held = self.buffer.len() - self.spent;
            if held > LINE_BYTES {
                return Err(self.source.problem_at(self.lines + 1, format!("it is longer than the limit of {LINE_BYTES} bytes; look for missing line ends")));
            }
            self.pull(|reader, buffer| {
                buffer.resize(held + size, 0);
                let read = match reader.read(&mut buffer[held..]) {
                    Err(error) if error.kind() == std::io::ErrorKind::Interrupted => None,
                    read => Some(read?),
                };
                buffer.truncate(held + read.unwrap_or(0));
                Ok(read == Some(0))
            })?;
            if self.finished || memchr::memchr2(b'\n', b'\r', &self.buffer[held..]).is_some() {
                let text = self.whole_lines(usize::MAX, &Runtime::new(Some(1), None))?.0;
                let text = simdutf8::basic::from_utf8(text).expect("it was checked").to_owned();
                let (before, end) = (self.lines, if text.contains('\n') { b'\n' } else { b'\r' });
                self.advance(text.len(), memchr::memchr_iter(end, text.as_bytes()).count());
                return Ok(Some((before, text)));
            }
        }
        Ok(None)
    }

    /// The whole lines within about `size` bytes of the window's start, and whether they are the last.
    /// They are valid UTF-8.
    pub fn whole_lines(&self, size: usize, runtime: &Runtime) -> Result<(&[u8], bool)> {
        let all = self.mapped.as_deref().unwrap_or(&self.buffer[self.spent..]);
        let last = self.finished && all.len() <= size;
        // A carriage return at the very end may be half of a line end.
        let head = &all[..all.len().min(size)];
        let end = memchr::memrchr(b'\n', head)
            .or_else(|| memchr::memrchr(b'\r', &head[..head.len().saturating_sub(1)]));
        let bytes = if last { all } else { &all[..end.map_or(0, |end| end + 1)] };
        let fault = |at: usize| {
            let line = self.lines + memchr::memchr_iter(b'\n', &bytes[..at]).count() + 1;
            let label = self.source.options.encoding.as_deref().unwrap_or("UTF-8");
            self.source.problem_at(
                line,
                format!(
                    "this is not {label} text; name its encoding with `--encoding`, {EXAMPLES}"
                ),
            )
        };
        let transcoded = self.transcoded;
        let check = |piece: Range<usize>| match simdutf8::compat::from_utf8(&bytes[piece.clone()]) {
            Ok(text) => {
                transcoded.then(|| text.find('\u{fffd}')).flatten().map(|at| piece.start + at)
            }
            Err(error) => Some(piece.start + error.valid_up_to()),
        };
        match runtime.unreported().map(pieces(bytes, 1 << 21), check)?.into_iter().flatten().next()
        {
            Some(at) => Err(fault(at)),
            None => Ok((bytes, last)),
        }
    }

    /// Moves the window's start past so many `bytes`, which hold so many `lines`.
    pub fn advance(&mut self, bytes: usize, lines: usize) {
        self.spent = self.buffer.len().min(self.spent + bytes);
        self.passed += bytes;
        self.lines += lines;
    }

    /// The bytes before the window, and those in the whole file if that is known, or else 0.
    pub fn progress(&self) -> (usize, usize) {
        (self.passed, self.plain.as_ref().map_or(0, |plain| plain.1))
    }
}
