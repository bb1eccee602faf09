//! Splits CSV text into records. Unlike most parsers it refuses a quote that would swallow the rows after it.

use std::io::BufRead;
use std::ops::Range;

use memchr::memchr;

use crate::error::{At, Error, Result};
use crate::table::Place;
use crate::text::{self, LONGEST_ROW};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Dialect {
    pub delimiter: u8,
    /// Unless it is known that quotes enclose cells, they do so only where that is plausible.
    pub quotes: Option<bool>,
    /// Whether a space follows each delimiter.
    pub spaced: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Record {
    text: String,
    cells: Vec<Range<usize>>,
    has_quotes: bool,
    /// The line on which the record starts, counted from 1.
    pub line: u64,
}

impl Record {
    pub fn len(&self) -> usize {
        self.cells.len()
    }

    /// The text of a cell. Cells past the end are empty.
    pub fn get(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", |span| &self.text[span.clone()])
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &str> + ExactSizeIterator + Clone {
        self.cells.iter().map(|span| &self.text[span.clone()])
    }

    /// The number of cells that have something in them.
    pub fn filled(&self) -> usize {
        self.iter().filter(|cell| !cell.trim().is_empty()).count()
    }

    /// The number of cells up to the last that has something in it.
    pub fn used(&self) -> usize {
        self.iter().rposition(|cell| !cell.trim().is_empty()).map_or(0, |last| last + 1)
    }

    /// Whether there is nothing but separators and spaces. `""` is a value.
    pub fn is_blank(&self) -> bool {
        !self.has_quotes && self.iter().all(|cell| cell.trim().is_empty())
    }

    pub fn is_empty_line(&self) -> bool {
        self.len() == 1 && self.is_blank()
    }
}

pub(crate) struct Records<'a, R> {
    reader: R,
    name: &'a str,
    dialect: Dialect,
    raw: Vec<u8>,
    lines: u64,
    /// The bytes read so far.
    pub offset: u64,
}

impl<'a, R: BufRead> Records<'a, R> {
    pub fn new(reader: R, name: &'a str, dialect: Dialect) -> Self {
        Self { reader, name, dialect, raw: Vec::new(), lines: 0, offset: 0 }
    }

    fn refuse(&self, line: u64, reason: &str) -> Error {
        Error::input(Place { file: self.name, unit: "line", number: line }, reason)
    }

    fn read_line(&mut self, first_line: u64) -> Result<bool> {
        let count = text::read_line(&mut self.reader, &mut self.raw).at(self.name.as_ref())?;
        self.lines += 1;
        self.offset += count as u64;
        if self.raw.len() > LONGEST_ROW {
            return Err(
                self.refuse(first_line, "the row is over 256 MiB; if a stray quote starts a cell, pass --no-quotes")
            );
        }
        Ok(count > 0)
    }

    /// The text of the last record as it is in the file.
    pub fn raw(&self) -> &[u8] {
        &self.raw
    }

    /// Where the text read so far ends, without the last line's end.
    fn end(&self) -> usize {
        let line = self.raw.strip_suffix(b"\n").unwrap_or(&self.raw);
        line.strip_suffix(b"\r").unwrap_or(line).len()
    }

    /// Reads the next record, if there is one.
    pub fn read(&mut self, record: &mut Record) -> Result<bool> {
        self.raw.clear();
        record.line = self.lines + 1;
        if !self.read_line(record.line)? {
            return Ok(false);
        }
        let mut text = std::mem::take(&mut record.text).into_bytes();
        text.clear();
        record.cells.clear();
        record.has_quotes = false;
        let mut at = 0;
        loop {
            let start = text.len();
            at += usize::from(self.dialect.spaced && at > 0 && self.raw.get(at) == Some(&b' '));
            let is_quoted = self.raw.get(at) == Some(&b'"') && self.dialect.quotes != Some(false);
            record.has_quotes |= is_quoted;
            let quoted_end = if is_quoted { self.read_quoted(at + 1, &mut text)? } else { None };
            at = quoted_end.unwrap_or_else(|| {
                let rest = &self.raw[at..self.end()];
                let length = memchr(self.dialect.delimiter, rest).unwrap_or(rest.len());
                text.truncate(start);
                text.extend_from_slice(&rest[..length]);
                at + length
            }) + 1;
            record.cells.push(start..text.len());
            if at > self.end() {
                break;
            }
        }
        if self.lines > record.line && self.swallows_rows() {
            let reason = format!(
                "a quoted cell runs on to line {}, yet each of these lines looks like a row; \
                 pass --no-quotes if quotes are part of the text, or --quotes if they enclose cells",
                self.lines
            );
            return Err(self.refuse(record.line, &reason));
        }
        record.text = String::from_utf8(text).map_err(|_| text::changed(self.name))?;
        Ok(true)
    }

    /// Tab-separated files are often written without quoting, and seldom have tabs within cells.
    fn swallows_rows(&self) -> bool {
        let mut tabs =
            self.raw[..self.end()].split(|&byte| byte == b'\n').map(|line| memchr::memchr_iter(b'\t', line).count());
        let first = tabs.next().unwrap_or(0);
        let is_in_doubt = self.dialect.delimiter == b'\t' && self.dialect.quotes.is_none();
        is_in_doubt && first > 0 && self.raw[..self.end()].contains(&b'\n') && tabs.all(|count| count == first)
    }

    /// Copies a quoted cell and returns where it ends, unless its quotes turn out to be part of its text,
    /// as in `"Yes," she said`.
    fn read_quoted(&mut self, mut at: usize, text: &mut Vec<u8>) -> Result<Option<usize>> {
        const STRAY: &str = "a cell starts with a quote that is never properly closed; \
                             fix the line, or pass --no-quotes if quotes are part of the text";
        let first_line = self.lines;
        loop {
            let Some(length) = memchr(b'"', &self.raw[at..]) else {
                text.extend_from_slice(&self.raw[at..]);
                at = self.raw.len();
                if !self.read_line(first_line)? {
                    return Err(self.refuse(first_line, STRAY));
                }
                continue;
            };
            text.extend_from_slice(&self.raw[at..at + length]);
            at += length + 1;
            if self.raw.get(at) == Some(&b'"') {
                text.push(b'"');
                at += 1;
                continue;
            }
            at += self.raw[at..].iter().take_while(|&&byte| byte == b' ' && byte != self.dialect.delimiter).count();
            return match at >= self.end() || self.raw[at] == self.dialect.delimiter {
                true => Ok(Some(at)),
                false if self.lines == first_line => Ok(None),
                false => Err(self.refuse(first_line, STRAY)),
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(text: &str, delimiter: u8) -> Result<Vec<Vec<String>>> {
        let mut records = Records::new(text.as_bytes(), "t", Dialect { delimiter, quotes: None, spaced: false });
        let (mut record, mut rows) = (Record::default(), Vec::new());
        while records.read(&mut record)? {
            rows.push(record.iter().map(String::from).collect());
        }
        Ok(rows)
    }

    #[test]
    fn quotes_enclose_separators_line_ends_and_quotes() {
        let rows = split("a,\"b,\r\n\"\"c\"\"\",\r\"x\" y,5\" disk,\"\"", b',').unwrap();
        assert_eq!(rows, [["a", "b,\r\n\"c\"", ""], ["\"x\" y", "5\" disk", ""]]);
    }

    #[test]
    fn a_stray_quote_never_swallows_rows() {
        for text in ["1\t\"a\n2\tb\n", "1\t\"a\n2\t\"b\n", "1\t\"a\n2\tb\"\n"] {
            let message = split(text, b'\t').unwrap_err().to_string();
            assert!(message.starts_with("t, line 1") && message.contains("--no-quotes"), "{message}");
        }
    }
}
