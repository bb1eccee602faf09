//! Text files in any encoding, as UTF-8.

mod detect;

use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};

use crate::error::{At, Error, Result};
use crate::files;

/// No page holds a longer row, so a stray quote is found out before it fills the memory.
pub(crate) const LONGEST_ROW: usize = 256 << 20;

/// A text file, gzipped or not, whose every byte is valid in its encoding.
pub(crate) struct TextFile {
    pub path: PathBuf,
    pub name: String,
    encoding: &'static Encoding,
    /// What to tell the user, if the encoding is a guess.
    pub notice: Option<String>,
}

impl TextFile {
    pub fn open(path: &Path, label: Option<&str>) -> Result<Self> {
        let (encoding, is_guess) = detect::encoding(path, label)?;
        let name = path.display().to_string();
        let notice = is_guess.then(|| format!("{name}: read as {}; --encoding names another", encoding.name()));
        Ok(Self { path: path.into(), name, encoding, notice })
    }

    /// The text as UTF-8, without a byte-order mark.
    pub fn reader(&self) -> Result<Box<dyn BufRead>> {
        decode(&self.path, self.encoding)
    }

    /// The length of the byte-order mark, if the file itself holds what [`reader`](Self::reader) gives after it.
    pub fn verbatim_from(&self) -> Result<Option<u64>> {
        let head = std::fs::File::open(&self.path).and_then(|file| files::read_up_to(file, 3)).at(&self.path)?;
        let mark = Encoding::for_bom(&head).map_or(0, |(_, length)| length as u64);
        Ok((self.encoding == UTF_8 && head != files::GZIP_MAGIC).then_some(mark))
    }
}

fn decode(path: &Path, encoding: &'static Encoding) -> Result<Box<dyn BufRead>> {
    let mut raw = files::open(path)?;
    if encoding != UTF_8 {
        let decoding = Decoding { raw, decoder: encoding.new_decoder_with_bom_removal(), state: State::Reading };
        return Ok(Box::new(BufReader::with_capacity(files::BUFFER, decoding)));
    }
    if raw.fill_buf().at(path)?.starts_with("\u{feff}".as_bytes()) {
        raw.consume(3);
    }
    Ok(raw)
}

#[derive(Debug, thiserror::Error)]
#[error("the text is malformed")]
struct Malformed;

enum State {
    Reading,
    Ended,
    Malformed,
}

/// Gives all that precedes a malformed sequence, so that its line can be told, and then [`Malformed`].
struct Decoding {
    raw: Box<dyn BufRead>,
    decoder: Decoder,
    state: State,
}

impl Read for Decoding {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.state {
                State::Ended => return Ok(0),
                State::Malformed => return Err(io::Error::new(io::ErrorKind::InvalidData, Malformed)),
                State::Reading => {}
            }
            let input = self.raw.fill_buf()?;
            let last = input.is_empty();
            let (result, read, written) = self.decoder.decode_to_utf8_without_replacement(input, out, last);
            self.raw.consume(read);
            match result {
                DecoderResult::Malformed(..) => self.state = State::Malformed,
                DecoderResult::InputEmpty if last => self.state = State::Ended,
                _ => {}
            }
            if written > 0 {
                return Ok(written);
            }
        }
    }
}

/// Appends a line and its end, which may be LF, CRLF or CR, and returns the number of bytes.
/// A line is cut off once `line` is longer than [`LONGEST_ROW`].
pub(crate) fn read_line(reader: &mut (impl BufRead + ?Sized), line: &mut Vec<u8>) -> io::Result<usize> {
    let start = line.len();
    while line.len() <= LONGEST_ROW {
        let buffer = reader.fill_buf()?;
        let end = memchr::memchr2(b'\n', b'\r', buffer);
        let count = end.map_or(buffer.len(), |end| end + 1);
        line.extend_from_slice(&buffer[..count]);
        reader.consume(count);
        if end.is_some() && line.ends_with(b"\r") && reader.fill_buf()?.starts_with(b"\n") {
            line.push(b'\n');
            reader.consume(1);
        }
        if end.is_some() || count == 0 {
            break;
        }
    }
    Ok(line.len() - start)
}

pub(crate) fn changed(place: impl std::fmt::Display) -> Error {
    Error::input(place, "the source changed while it was being read; try again once nothing writes to it")
}
