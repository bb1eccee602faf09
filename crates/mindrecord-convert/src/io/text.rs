//! Text files in any encoding, as chunks of UTF-8.

use std::collections::HashSet;
use std::io::{self, BufRead, Read};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use memchr::{memchr, memchr_iter, memrchr2};
use mindrecord::{check_interrupt, pool};

use crate::error::{At, Error, Result};
use crate::io::files;
use crate::io::unpack::{self, Unpacked};
use crate::table::{LONGEST_ROW, PIECE_BYTES, Place, excerpt};
use crate::{ConvertOptions, Spelling};

/// The detector is slow, and has long made up its mind by this many bytes of lines that are not ASCII.
const SAMPLE: usize = 256 << 10;

/// The detector weighs pairs of bytes, so a word that comes again tells it nothing new. Its guess is trusted once there
/// are this many different pairs that start outside ASCII. On translated messages in twelve languages it was wrong for
/// 4% of 900 files with fewer, and for none of 645 with as many.
const TRUSTED_PAIRS: usize = 48;
/// No text ends in this many zeros, but a download of full size that was never finished does.
const UNWRITTEN: [u8; 8] = [0; 8];

/// A text file, compressed or not.
pub(crate) struct TextFile {
    pub path: PathBuf,
    pub name: String,
    pub spelling: Spelling,
    /// Unless it is given or marked, it is open until the first byte outside ASCII.
    encoding: OnceLock<&'static Encoding>,
    is_given: bool,
    /// A line as a guessed encoding reads it, by which the user can judge the guess.
    example: OnceLock<String>,
    /// The buffers of chunks that are done with.
    spare: Mutex<Vec<Vec<u8>>>,
}

/// Whole records, or the end of the file.
pub(crate) struct Chunk<'a> {
    file: &'a TextFile,
    pub bytes: Vec<u8>,
    /// The number of its first line, counted from 1.
    pub line: u64,
    /// The bytes of the file itself that it stands for.
    pub read: u64,
    pub is_last: bool,
}

fn by_label(label: &str) -> Result<&'static Encoding> {
    let spellings =
        [label.to_owned(), label.replace('_', "-"), label.replace(['-', '_'], ""), label.replace("-sig", "")];
    spellings.iter().find_map(|label| Encoding::for_label_no_replacement(label.as_bytes())).ok_or_else(|| {
        Error::Usage(format!(
            "{label:?} is not an encoding; try utf-8, utf-16, gb18030, big5, shift_jis or windows-1252"
        ))
    })
}

impl TextFile {
    pub fn open(path: &Path, options: &ConvertOptions) -> Result<Self> {
        let spelling = options.spelling;
        let given = options.encoding.as_deref().map(by_label).transpose()?;
        let head = files::head(path, 4)?;
        let known = Encoding::for_bom(&head).map(|(marked, _)| marked).or(given);
        // These would be read without an error, but with a zero beside each letter.
        if head == b"\xff\xfe\0\0" || (known.is_none() && head.contains(&0)) {
            let reason = format!(
                "it starts with zero bytes, as UTF-32 and unmarked UTF-16 do; save it as UTF-8, or use {}",
                spelling.with("encoding", "utf-16le")
            );
            return Err(Error::input(path.display(), reason));
        }
        let name = path.display().to_string();
        let encoding = known.map(OnceLock::from).unwrap_or_default();
        Ok(Self {
            path: path.into(),
            name,
            spelling,
            encoding,
            is_given: given.is_some(),
            example: OnceLock::new(),
            spare: Mutex::default(),
        })
    }

    /// All the text of a file that may have up to 1 GiB.
    pub fn read(path: &Path, options: &ConvertOptions) -> Result<String> {
        const LARGEST: usize = 1 << 30;
        let file = Self::open(path, options)?;
        let mut whole = String::new();
        let mut chunks = file.chunks((files::size(path) as usize + 1).clamp(256, PIECE_BYTES))?;
        // JSON is often one line, so it is cut at any comma too.
        let boundary = |bytes: &[u8]| whole_lines(bytes).max(memchr::memrchr(b',', bytes).unwrap_or(0));
        while let Some(chunk) = chunks.next(boundary, "check that it is text")? {
            if whole.len() + chunk.bytes.len() > LARGEST {
                return Err(Error::input(path.display(), "it is over 1 GiB; divide it among several files"));
            }
            whole += chunk.text()?;
        }
        Ok(whole)
    }

    /// What to tell the user of the encoding, once the file has been read.
    pub fn notice(&self) -> Option<String> {
        let other = self.encoding.get().filter(|&&encoding| encoding != UTF_8 && !self.is_given)?;
        let example = self.example.get().map(|line| format!(", by a guess that gives {line}")).unwrap_or_default();
        Some(format!(
            "{}: read as {}{example}; {} names another",
            self.name,
            other.name(),
            self.spelling.name("encoding")
        ))
    }

    /// The length of the byte-order mark, if the file itself holds what its chunks give after that.
    pub fn verbatim_from(&self) -> Result<Option<u64>> {
        let mut reader = self.reader()?;
        while self.encoding.get().is_none()
            && !reader.source.is_compressed
            && reader.fill(&mut Vec::new(), PIECE_BYTES)?
        {}
        let is_verbatim = !reader.source.is_compressed && self.encoding.get().is_none_or(|&encoding| encoding == UTF_8);
        Ok(is_verbatim.then_some(reader.mark as u64))
    }

    fn reader(&self) -> Result<Transcoder<'_>> {
        let mut source = unpack::open(&self.path)?;
        let mark = Encoding::for_bom(source.reader.fill_buf().at(&self.path)?).map_or(0, |(_, length)| length);
        source.reader.consume(mark);
        Ok(Transcoder { file: self, source, mark, decoder: None })
    }

    /// The chunks, each of about `size` bytes or one record.
    pub fn chunks(&self, size: usize) -> Result<Chunks<'_>> {
        Ok(Chunks { reader: self.reader()?, size, rest: Vec::new(), line: 1, has_ended: false })
    }

    /// The guess of `chardetng`, from the first lines that are not ASCII. It fails if they are too few to trust it.
    fn guess(&self) -> Result<&'static Encoding> {
        let mut reader = unpack::open(&self.path)?.reader;
        let mut line = Vec::new();
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        let mut size = 0;
        let mut lead_of_utf8 = 0;
        let mut pairs = HashSet::new();
        let mut first = None;
        while (size < SAMPLE || (pairs.len() < TRUSTED_PAIRS && lead_of_utf8 < 0))
            && reader.by_ref().take(SAMPLE as u64).read_until(b'\n', &mut line).at(&self.path)? > 0
        {
            check_interrupt()?;
            let known = pairs.len();
            pairs.extend(line.windows(2).filter(|pair| !pair[0].is_ascii()).map(|pair| [pair[0], pair[1]]));
            if !line.is_ascii() {
                size += line.len();
                lead_of_utf8 += if is_utf8_so_far(&line) == Some(true) { 1 } else { -1 };
                first.get_or_insert_with(|| line.clone());
            }
            if pairs.len() > known {
                detector.feed(&line, false);
            }
            line.clear();
        }
        // A few damaged lines are to be named, and must not garble all the others.
        if lead_of_utf8 >= 0 {
            return Ok(UTF_8);
        }
        let encoding = detector.guess(None, Utf8Detection::Deny);
        let first = first.unwrap_or_default();
        let start = first.iter().position(|byte| !byte.is_ascii()).unwrap_or(0).saturating_sub(10);
        let example = excerpt(encoding.decode_without_bom_handling(&first[start..]).0.trim());
        if pairs.len() < TRUSTED_PAIRS {
            let name = encoding.name().to_lowercase();
            let reason = format!(
                "it is not UTF-8, and has too little text outside ASCII to tell its encoding; {name} would give \
                 {example}. If that is right, use {}; if not, name another, such as gb18030, big5, shift_jis or \
                 windows-1252",
                self.spelling.with("encoding", &name)
            );
            return Err(Error::input(&self.name, reason));
        }
        self.example.get_or_init(|| example);
        Ok(encoding)
    }
}

/// Nothing, if it depends on the bytes that follow.
fn is_utf8_so_far(bytes: &[u8]) -> Option<bool> {
    simdutf8::compat::from_utf8(bytes).map_or_else(|error| error.error_len().map(|_| false), |_| Some(true))
}

struct Transcoder<'a> {
    file: &'a TextFile,
    source: Unpacked,
    mark: usize,
    decoder: Option<Decoder>,
}

impl Transcoder<'_> {
    fn read(&mut self, out: &mut Vec<u8>, count: usize) -> io::Result<bool> {
        out.try_reserve_exact(count)?;
        Ok(self.source.reader.by_ref().take(count as u64).read_to_end(out)? == count)
    }

    /// Appends the text of about `count` bytes, and returns whether there may be more.
    fn fill(&mut self, out: &mut Vec<u8>, count: usize) -> Result<bool> {
        check_interrupt()?;
        let file = self.file;
        let start = out.len();
        let mut has_more = self.read(out, count).at(&file.path)?;
        if out.ends_with(&UNWRITTEN) {
            let reason = "it has zeros where text should be, as after an unfinished download; get a new copy";
            return Err(Error::input(&file.name, reason));
        }
        if file.encoding.get().is_none() && !out[start..].is_ascii() {
            while has_more && is_utf8_so_far(&out[start..]).is_none() {
                has_more = self.read(out, 1).at(&file.path)?;
            }
            let encoding = if is_utf8_so_far(&out[start..]) == Some(true) { UTF_8 } else { file.guess()? };
            file.encoding.get_or_init(|| encoding);
        }
        if let Some(encoding) = file.encoding.get().filter(|&&encoding| encoding != UTF_8) {
            let raw = out.split_off(start);
            let decoder = self.decoder.get_or_insert_with(|| encoding.new_decoder_without_bom_handling());
            out.resize(start + decoder.max_utf8_buffer_length_without_replacement(raw.len()).unwrap_or(0), 0);
            let (result, _, written) = decoder.decode_to_utf8_without_replacement(&raw, &mut out[start..], !has_more);
            out.truncate(start + written);
            if result != DecoderResult::InputEmpty {
                // No UTF-8 has this byte, so the chunk will tell its line.
                out.push(0xff);
                return Ok(false);
            }
        }
        Ok(has_more)
    }
}

pub(crate) struct Chunks<'a> {
    reader: Transcoder<'a>,
    /// About the bytes of each chunk to come.
    pub size: usize,
    rest: Vec<u8>,
    line: u64,
    has_ended: bool,
}

impl<'a> Chunks<'a> {
    /// There is always a last chunk, which may be empty. `boundary` gives the length of the whole records that some
    /// bytes start with, and `advice` is for a record that is too long.
    pub fn next(&mut self, mut boundary: impl FnMut(&[u8]) -> usize, advice: &str) -> Result<Option<Chunk<'a>>> {
        let file = self.reader.file;
        if self.has_ended {
            pool::lock(&file.spare).clear();
            return Ok(None);
        }
        let mut bytes = pool::lock(&file.spare).pop().unwrap_or_default();
        bytes.append(&mut self.rest);
        let end = loop {
            // Doubling keeps the search for the end of a long record linear.
            let count = if bytes.len() < self.size / 2 { self.size - bytes.len() } else { bytes.len() };
            let room = LONGEST_ROW.saturating_sub(bytes.len()).clamp(1, LONGEST_ROW / 4);
            if !self.reader.fill(&mut bytes, count.min(room))? {
                self.has_ended = true;
                break bytes.len();
            }
            match boundary(&bytes) {
                0 if bytes.len() >= LONGEST_ROW => {
                    return Err(Error::input(
                        Place::line(&file.name, self.line),
                        format!("the row is over 256 MiB; {advice}"),
                    ));
                }
                0 => {}
                end => break end,
            }
        };
        self.rest.extend_from_slice(&bytes[end..]);
        bytes.truncate(end);
        let line = self.line;
        let read = self.reader.source.bytes_read.take();
        self.line += count_lines(&bytes);
        Ok(Some(Chunk { file, bytes, line, read, is_last: self.has_ended }))
    }
}

impl Chunk<'_> {
    pub fn text(&self) -> Result<&str> {
        simdutf8::compat::from_utf8(&self.bytes).map_err(|error| {
            let line = self.line + count_lines(&self.bytes[..error.valid_up_to()]);
            let encoding = self.file.encoding.get().unwrap_or(&UTF_8).name();
            let reason = format!(
                "the text is not valid {encoding}; name its encoding with {}, or fix the line",
                self.file.spelling.name("encoding")
            );
            Error::input(Place::line(&self.file.name, line), reason)
        })
    }
}

impl Drop for Chunk<'_> {
    fn drop(&mut self) {
        // Only buffers of the usual size are kept, and the last chunk is done after all the others of its file.
        let mut spare = pool::lock(&self.file.spare);
        if self.is_last {
            spare.clear();
        } else if self.bytes.capacity() == PIECE_BYTES {
            self.bytes.clear();
            spare.push(std::mem::take(&mut self.bytes));
        }
    }
}

/// The number of line ends, which may be LF, CRLF or CR.
pub(crate) fn count_lines(bytes: &[u8]) -> u64 {
    let lone_returns = memchr_iter(b'\r', bytes).filter(|&at| bytes.get(at + 1) != Some(&b'\n')).count();
    (memchr_iter(b'\n', bytes).count() + lone_returns) as u64
}

/// Where the line that goes on at `at` ends, and where the next starts.
#[inline]
pub(crate) fn line_end(bytes: &[u8], at: usize) -> (usize, usize) {
    match memchr::memchr2(b'\n', b'\r', &bytes[at..]).map(|length| at + length) {
        Some(end) if bytes[end..].starts_with(b"\r\n") => (end, end + 2),
        Some(end) => (end, end + 1),
        None => (bytes.len(), bytes.len()),
    }
}

/// The length of the whole lines that some bytes start with. A CR at the very end may be half of a line end.
pub(crate) fn whole_lines(bytes: &[u8]) -> usize {
    memrchr2(b'\n', b'\r', bytes.strip_suffix(b"\r").unwrap_or(bytes)).map_or(0, |end| end + 1)
}

/// Whether some bytes have a line end.
pub(crate) fn spans_lines(bytes: &[u8]) -> bool {
    memchr(b'\n', bytes).or_else(|| memchr(b'\r', bytes)).is_some()
}

/// The lines of a text that are not blank, trimmed, each with its number.
pub(crate) fn filled_lines(text: &str) -> impl Iterator<Item = (u64, &str)> {
    let lines = text.lines().flat_map(|line| line.split('\r'));
    (1..).zip(lines.map(str::trim)).filter(|(_, line)| !line.is_empty())
}
