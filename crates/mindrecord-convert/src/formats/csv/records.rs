//! Splits CSV text into records. Unlike most parsers it refuses a quote that would swallow the rows after it.

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr, memchr_iter, memchr3};

use crate::Spelling;
use crate::error::{Error, Result};
use crate::infer::number;
use crate::io::text;
use crate::table::Place;

/// Ten times the columns that a table may have, which leaves room for any padding.
const MAX_CELLS: usize = 1_000_000;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Dialect {
    pub delimiter: u8,
    /// Unless it is known that quotes enclose cells, they do so only where that is plausible.
    pub quotes: Option<bool>,
    /// Whether a space follows each delimiter. If that is a space itself, any number of them count as one.
    pub spaced: bool,
    pub spelling: Spelling,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Record<'a> {
    pub cells: Vec<Cow<'a, str>>,
    has_quotes: bool,
    /// The line on which the record starts, counted from 1.
    pub line: u64,
}

impl Record<'_> {
    pub fn len(&self) -> usize {
        self.cells.len()
    }

    /// The text of a cell. Cells past the end are empty.
    pub fn get(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", |cell| cell)
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &str> + ExactSizeIterator + Clone {
        self.cells.iter().map(|cell| &**cell)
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
        !self.has_quotes && self.iter().all(|cell| number::trim(cell).is_empty())
    }

    /// Whether it has these cells. Files that were joined each bring their header, and perhaps a byte-order mark.
    pub fn repeats<'h>(&self, header: impl Iterator<Item = &'h str>) -> bool {
        self.iter().map(|cell| cell.trim_start_matches('\u{feff}').trim_matches('"')).eq(header)
    }

    pub fn is_empty_line(&self) -> bool {
        self.len() == 1 && self.is_blank()
    }
}

/// What a quote at the start of a cell turns out to be.
enum Quoted {
    /// It encloses the cell up to the quote at `close`, and the cell ends at `end`.
    Cell {
        close: usize,
        end: usize,
        has_pairs: bool,
    },
    /// It is part of the text, as in `"Yes," she said`.
    Text,
    /// It is closed on a later line, and more text follows.
    Stray,
    Unclosed,
}

impl Dialect {
    /// What to do about a row that does not end.
    pub fn endless_advice(self) -> String {
        format!("if a stray quote starts a cell, use {}; or else cut it into several", self.spelling.on("no_quotes"))
    }

    #[inline]
    fn quoted(self, bytes: &[u8], open: usize) -> Quoted {
        let mut at = open + 1;
        let mut has_pairs = false;
        let close = loop {
            let Some(quote) = memchr(b'"', &bytes[at..]).map(|length| at + length) else { return Quoted::Unclosed };
            if bytes.get(quote + 1) != Some(&b'"') {
                break quote;
            }
            at = quote + 2;
            has_pairs = true;
        };
        let end =
            close + 1 + bytes[close + 1..].iter().take_while(|&&byte| byte == b' ' && byte != self.delimiter).count();
        match bytes.get(end) {
            Some(&byte) if byte != self.delimiter && byte != b'\n' && byte != b'\r' => {
                if text::spans_lines(&bytes[open..close]) { Quoted::Stray } else { Quoted::Text }
            }
            _ => Quoted::Cell { close, end, has_pairs },
        }
    }

    /// The length of the whole records that some bytes start with. It looks only at quotes, so it is far quicker
    /// than splitting them.
    pub fn boundary(self, bytes: &[u8]) -> usize {
        let lines = &bytes[..text::whole_lines(bytes)];
        let starts_cell = |before: &[u8]| match *before {
            [] | [.., b'\n' | b'\r'] => true,
            [.., last] if last == self.delimiter => true,
            [.., previous, b' '] => self.spaced && previous == self.delimiter,
            _ => false,
        };
        // The quoted cells so far, whose line ends do not count.
        let mut at = 0;
        let mut cells = Vec::<Range<usize>>::new();
        while let Some(length) = memchr(b'"', &lines[at..]).filter(|_| self.quotes != Some(false)) {
            let open = at + length;
            at = open + 1;
            match if starts_cell(&lines[..open]) { self.quoted(lines, open) } else { Quoted::Text } {
                Quoted::Cell { end, .. } => {
                    cells.push(open..end);
                    at = end;
                }
                Quoted::Text => {}
                // Splitting will refuse it.
                Quoted::Stray => break,
                Quoted::Unclosed => {
                    let mut end = open;
                    for cell in cells.iter().rev() {
                        if text::spans_lines(&lines[cell.end..end]) {
                            break;
                        }
                        end = cell.start;
                    }
                    return memchr::memrchr2(b'\n', b'\r', &lines[..end]).map_or(0, |last| last + 1);
                }
            }
        }
        lines.len()
    }
}

pub(crate) struct Records<'a> {
    text: &'a str,
    name: &'a str,
    dialect: Dialect,
    line: u64,
    /// The bytes read so far.
    pub offset: usize,
}

impl<'a> Records<'a> {
    /// `line` is the number of the text's first line.
    pub fn new(text: &'a str, line: u64, name: &'a str, dialect: Dialect) -> Self {
        Self { text, name, dialect, line, offset: 0 }
    }

    #[cold]
    fn refuse(&self, reason: &str) -> Error {
        Error::input(Place::line(self.name, self.line), reason)
    }

    /// Reads the next record, if there is one.
    #[inline]
    pub fn read(&mut self, record: &mut Record<'a>) -> Result<bool> {
        let text = self.text;
        let dialect = self.dialect;
        let start = self.offset;
        let bytes = text.as_bytes();
        let mut at = start;
        let mut inner_lines = 0;
        if start == bytes.len() {
            return Ok(false);
        }
        record.cells.clear();
        record.line = self.line;
        record.has_quotes = false;
        let is_aligned = dialect.spaced && dialect.delimiter == b' ';
        let end = loop {
            if is_aligned {
                at += bytes[at..].iter().take_while(|&&byte| byte == b' ').count();
                if record.len() > 0 && matches!(bytes.get(at), None | Some(b'\n' | b'\r')) {
                    break at;
                }
            } else if dialect.spaced && at > start && bytes.get(at) == Some(&b' ') {
                at += 1;
            }
            let is_quoted = bytes.get(at) == Some(&b'"') && dialect.quotes != Some(false);
            record.has_quotes |= is_quoted;
            let end = match if is_quoted { dialect.quoted(bytes, at) } else { Quoted::Text } {
                Quoted::Cell { close, end, has_pairs } => {
                    let cell = &text[at + 1..close];
                    if memchr::memchr2(b'\n', b'\r', cell.as_bytes()).is_some() {
                        inner_lines += text::count_lines(cell.as_bytes());
                    }
                    record.cells.push(if has_pairs { unpaired(cell).into() } else { cell.into() });
                    end
                }
                Quoted::Text => {
                    let end = memchr3(dialect.delimiter, b'\n', b'\r', &bytes[at..])
                        .map_or(bytes.len(), |length| at + length);
                    record
                        .cells
                        .push(text.get(at..end).ok_or_else(|| self.refuse("the delimiter is not ASCII"))?.into());
                    end
                }
                Quoted::Stray | Quoted::Unclosed => {
                    return Err(self.refuse(&format!(
                        "a cell starts with a quote that is never properly closed; \
                         fix the line, or use {} if quotes are part of the text",
                        dialect.spelling.on("no_quotes")
                    )));
                }
            };
            if bytes.get(end) != Some(&dialect.delimiter) {
                break end;
            } else if record.len() == MAX_CELLS {
                let option = dialect.spelling.name("delimiter");
                return Err(
                    self.refuse(&format!("the row has over 1,000,000 cells; check the line ends, and {option}"))
                );
            }
            at = end + 1;
        };
        if inner_lines > 0 && self.swallows_rows(&bytes[start..end]) {
            return Err(self.refuse(&format!(
                "a quoted cell runs on to line {}, yet each of these lines looks like a row; \
                 use {} if quotes are part of the text, or {} if they enclose cells",
                self.line + inner_lines,
                dialect.spelling.on("no_quotes"),
                dialect.spelling.on("quotes")
            )));
        }
        self.offset = bytes.len().min(end + 1 + usize::from(bytes[end..].starts_with(b"\r\n")));
        self.line += inner_lines + 1;
        Ok(true)
    }

    /// Tab-separated files are often written without quoting, and seldom have tabs within cells.
    fn swallows_rows(&self, record: &[u8]) -> bool {
        let mut tabs = record.split(|&byte| byte == b'\n').map(|line| memchr_iter(b'\t', line).count());
        let is_in_doubt = self.dialect.delimiter == b'\t' && self.dialect.quotes.is_none() && record.contains(&b'\n');
        is_in_doubt && tabs.next().is_some_and(|first| first > 0 && tabs.all(|count| count == first))
    }
}

/// The text of a quoted cell, in which all quotes come in pairs.
fn unpaired(cell: &str) -> String {
    let mut text = String::with_capacity(cell.len());
    let mut at = 0;
    for quote in memchr_iter(b'"', cell.as_bytes()).step_by(2) {
        text.push_str(&cell[at..=quote]);
        at = quote + 2;
    }
    text + &cell[at..]
}

/// Splits any text, and checks that no start of it has a [`Dialect::boundary`] within a record.
#[cfg(any(test, feature = "internals"))]
pub(crate) fn check_boundaries(text: &str, dialect: Dialect) {
    let mut records = Records::new(text, 1, "", dialect);
    let mut record = Record::default();
    let mut ends = vec![0];
    let is_sound = loop {
        match records.read(&mut record) {
            Ok(true) => ends.push(records.offset),
            ended => break ended.is_ok(),
        }
        assert_eq!(record.line, 1 + text::count_lines(&text.as_bytes()[..ends[ends.len() - 2]]));
    };
    for length in 0..=text.len().min(200) {
        let boundary = dialect.boundary(&text.as_bytes()[..length]);
        assert!(ends.contains(&boundary) || (!is_sound && boundary > records.offset), "{text:?} at {length}");
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn split(text: &str, delimiter: u8) -> Result<Vec<Vec<String>>> {
        let mut records =
            Records::new(text, 1, "t", Dialect { delimiter, quotes: None, spaced: false, spelling: Spelling::Flags });
        let mut record = Record::default();
        let mut rows = Vec::new();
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

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn text_is_cut_only_between_records(text in "[a,, \"\"\n\ré]{0,16}", delimiter in "[, ]", spaced: bool) {
            check_boundaries(&text, Dialect { delimiter: delimiter.as_bytes()[0], quotes: None, spaced, spelling: Spelling::Flags });
        }
    }
}
