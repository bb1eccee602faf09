//! JSON Lines, and files that are one JSON array of objects.

mod parse;
pub(crate) mod write;

use std::io::{self, BufRead};
use std::path::Path;

pub(crate) use self::parse::parse;
pub(crate) use self::write::to_text;
use crate::error::{At, Error, Result};
use crate::table::{NamedRows, Place, Sink, Table, excerpt};
use crate::text::{self, LONGEST_ROW, TextFile};
use crate::{ConvertOptions, Datum};

pub(crate) struct JsonTable {
    file: TextFile,
}

impl JsonTable {
    pub fn open(path: &Path, options: &ConvertOptions) -> Result<Self> {
        Ok(Self { file: TextFile::open(path, options.encoding.as_deref())? })
    }
}

/// Cuts text into objects, holding one at a time.
struct Objects {
    reader: Box<dyn BufRead>,
    line: u64,
    previous: u8,
    has_begun: bool,
    in_array: bool,
    /// Whether an object may take several lines. If not, a line that is cut short spoils only itself.
    spans_lines: bool,
}

impl Objects {
    fn count_line(&mut self, byte: u8) {
        self.line += u64::from(byte == b'\r' || (byte == b'\n' && self.previous != b'\r'));
        self.previous = byte;
    }

    /// Whether the `[` that comes next starts a list of objects.
    fn opens_array(&mut self) -> io::Result<bool> {
        Ok(matches!(self.reader.fill_buf()?[1..].trim_ascii_start(), [] | [b'{' | b']', ..]))
    }

    /// Reads the next object, or the line that stands in its place, and returns its line number.
    fn next(&mut self, text: &mut Vec<u8>) -> io::Result<Option<u64>> {
        loop {
            text.clear();
            let (line, Some(&byte)) = (self.line, self.reader.fill_buf()?.first()) else { return Ok(None) };
            match byte {
                b'{' => return self.read_object(text).map(|()| Some(line)),
                b'[' if !self.has_begun && self.opens_array()? => (self.in_array, self.has_begun) = (true, true),
                b']' if self.in_array => self.in_array = false,
                b' ' | b'\t' | b'\r' | b'\n' | b',' => {}
                _ => {
                    text::read_line(&mut self.reader, text)?;
                    (self.line, self.previous) = (line + 1, b'\n');
                    let bare = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
                    if !bare.starts_with(b"//") && !bare.starts_with(b"```") {
                        *text = bare.to_vec();
                        return Ok(Some(line));
                    }
                    continue;
                }
            }
            self.count_line(byte);
            self.reader.consume(1);
        }
    }

    fn read_object(&mut self, text: &mut Vec<u8>) -> io::Result<()> {
        let mut spans_lines = self.spans_lines || self.in_array;
        let (mut depth, mut in_string, mut escaped) = (0usize, false, false);
        while text.len() <= LONGEST_ROW {
            let buffer = self.reader.fill_buf()?;
            let mut end = None;
            for (at, &byte) in buffer.iter().enumerate() {
                match byte {
                    b'\n' | b'\r' => {
                        spans_lines = spans_lines || [text, &buffer[..at]].concat().trim_ascii() == b"{";
                        if in_string || !spans_lines {
                            end = Some(at);
                        }
                    }
                    _ if escaped => escaped = false,
                    b'\\' => escaped = in_string,
                    b'"' => in_string = !in_string,
                    b'{' if !in_string => depth += 1,
                    b'}' if !in_string => {
                        depth -= 1;
                        end = (depth == 0).then_some(at + 1);
                    }
                    _ => {}
                }
                if end.is_some() {
                    break;
                }
            }
            let count = end.unwrap_or(buffer.len());
            text.extend_from_slice(&buffer[..count]);
            self.reader.consume(count);
            if end.is_some() || count == 0 {
                break;
            }
        }
        (self.previous, self.has_begun) = (b'{', true);
        if spans_lines {
            text.iter().for_each(|&byte| self.count_line(byte));
        }
        Ok(())
    }
}

impl Table for JsonTable {
    fn name(&self) -> String {
        self.file.name.clone()
    }

    fn is_sparse(&self) -> bool {
        true
    }

    fn scan(&self, sink: &mut dyn Sink) -> Result<()> {
        self.file.notice.iter().for_each(|notice| sink.notice(notice.clone()));
        let spans_lines = crate::files::extension(&self.file.path) == "json";
        let mut objects = Objects {
            reader: self.file.reader()?,
            line: 1,
            previous: 0,
            has_begun: false,
            in_array: false,
            spans_lines,
        };
        let (mut rows, mut bytes) = (NamedRows::default(), Vec::new());
        while let Some(line) = objects.next(&mut bytes).at(&self.file.path)? {
            let place = Place { file: &self.file.name, unit: "line", number: line };
            if bytes.len() > LONGEST_ROW {
                return Err(Error::input(place, "the object is over 256 MiB; write one object for each row"));
            }
            let text = str::from_utf8(&bytes).map_err(|_| text::changed(place))?;
            match parse(text) {
                Ok(Datum::Record(members)) => rows.emit(sink, place, members)?,
                Err(reason) if text.starts_with('{') => {
                    sink.bad_row(Error::input(place, format!("this is not valid JSON: {reason}")))?;
                }
                _ => {
                    let reason = format!("a row must be a JSON object, but this has {}", excerpt(text.trim()));
                    sink.bad_row(Error::input(place, reason))?;
                }
            }
        }
        if objects.in_array {
            return Err(Error::input(&self.file.name, "its array is never closed, so it is cut short; get a new copy"));
        }
        Ok(())
    }
}
