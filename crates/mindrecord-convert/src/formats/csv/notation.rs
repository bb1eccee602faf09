//! Decides, from a whole table, whether its commas and points are decimal marks or group digits.

use std::collections::HashSet;

use super::records::Record;
use crate::infer::number;
use crate::table::{Place, excerpt};
use crate::{ConvertOptions, Error, Notation, Result};

/// What the cells of a column allow.
#[derive(Clone, Default)]
pub(super) struct Marks {
    not_point: bool,
    not_comma: bool,
    /// Whether spaces group digits.
    spaced: bool,
    /// The first cell with a comma, and the first with a point, and their lines.
    comma: Option<(u64, String)>,
    point: Option<(u64, String)>,
}

impl Marks {
    #[inline]
    pub fn observe_row(columns: &mut [Self], record: &Record<'_>, null_words: &[String]) {
        for (marks, cell) in columns.iter_mut().zip(record.iter()) {
            let is_nothing_new = match (marks.not_point, marks.not_comma) {
                (true, true) => true,
                (false, true)
                    if marks.point.as_ref().is_some_and(|first| first.0 <= record.line)
                        && number::is_short_fraction(cell) =>
                {
                    true
                }
                _ => cell.bytes().all(|byte| byte.is_ascii_digit()),
            };
            if !is_nothing_new {
                marks.observe(cell, record.line, null_words);
            }
        }
    }

    /// Adds what other rows show, whether they come before or after.
    pub fn merge(&mut self, other: Self) {
        self.not_point |= other.not_point;
        self.not_comma |= other.not_comma;
        self.spaced |= other.spaced;
        self.comma = self.comma.take().into_iter().chain(other.comma).min();
        self.point = self.point.take().into_iter().chain(other.point).min();
    }

    fn observe(&mut self, cell: &str, line: u64, null_words: &[String]) {
        let cell = cell.trim();
        if cell.is_empty() || null_words.iter().any(|word| word == cell) {
            return;
        }
        let has_comma = cell.contains(',');
        // Most cells have no comma, and the plain reading is the quicker.
        self.spaced |= cell.contains(char::is_whitespace);
        let point = if has_comma || self.spaced { Notation::Point } else { Notation::Plain };
        self.not_point = self.not_point || number::parse(cell, point).is_none();
        self.not_comma = self.not_comma || number::parse(cell, Notation::Comma).is_none();
        for (first, is_here) in [(&mut self.comma, has_comma), (&mut self.point, cell.contains('.'))] {
            if is_here && first.as_ref().is_none_or(|first| line < first.0) {
                *first = Some((line, cell.chars().take(80).collect()));
            }
        }
    }

    fn example(&self) -> Option<&(u64, String)> {
        self.comma.as_ref().or(self.point.as_ref())
    }

    /// The one notation that fits, if the column has marks and only one does.
    fn proves(&self) -> Option<Notation> {
        self.example()
            .filter(|_| self.not_point != self.not_comma)
            .map(|_| if self.not_point { Notation::Comma } else { Notation::Point })
    }
}

/// What the columns of one file show, from which the notation of each follows.
pub(super) struct Evidence<'a> {
    file: &'a str,
    delimiter: u8,
    options: &'a ConvertOptions,
    marks: &'a [Marks],
    /// The notations that some column proves.
    proven: Vec<Notation>,
    wanted: Option<HashSet<&'a str>>,
}

impl<'a> Evidence<'a> {
    pub fn new(file: &'a str, delimiter: u8, options: &'a ConvertOptions, marks: &'a [Marks]) -> Self {
        let is_proven = |&notation: &Notation| marks.iter().any(|marks| marks.proves() == Some(notation));
        let proven = [Notation::Point, Notation::Comma].into_iter().filter(is_proven).collect();
        let wanted = options.columns.as_ref().map(|names| names.iter().map(String::as_str).collect());
        Self { file, delimiter, options, marks, proven, wanted }
    }

    /// The notation of a column.
    pub fn notation(&self, column: usize, name: &str, notices: &mut Vec<String>) -> Result<Notation> {
        let marks = &self.marks[column];
        let asked = self.options.type_of(name);
        let is_unwanted = self.wanted.as_ref().is_some_and(|wanted| !wanted.contains(name));
        if let Some(notation) = self.options.csv.decimal {
            return Ok(notation);
        }
        let is_text = (marks.not_point && marks.not_comma)
            || asked.is_some_and(|kind| !kind.is_scalar() || kind.name() == "string");
        let Some((line, cell)) = marks.example().filter(|_| !is_text && !is_unwanted) else {
            return Ok(if marks.spaced && !is_text { Notation::Point } else { Notation::Plain });
        };
        let place = format!("{}, column {name:?}", Place::line(self.file, *line));
        let cell = excerpt(cell);
        let [point, comma] = [".", ","].map(|mark| self.options.spelling.with("decimal", mark));
        let as_text = self.options.spelling.kind(name, "string");
        // Semicolons come from places that write decimal commas. Elsewhere `3,14` is as likely a list of labels.
        let european = self.delimiter == b';';
        if self.options.csv.literal && !european {
            return Ok(Notation::Plain);
        }
        let elsewhere = |notation| self.proven.contains(&notation);
        let notation = match (marks.proves(), elsewhere(Notation::Point), european && elsewhere(Notation::Comma)) {
            (Some(Notation::Comma), ..) if !european && asked.is_none() => {
                notices.push(format!("{place}: stored as text; if {cell} has a decimal comma, use {comma}"));
                return Ok(Notation::Plain);
            }
            (Some(proven), ..) => proven,
            (None, ..) if !european && marks.comma.is_none() => Notation::Point,
            (None, true, false) => Notation::Point,
            (None, false, true) => Notation::Comma,
            (None, ..) => {
                let reason = format!(
                    "the mark in {cell} may start a fraction or group thousands; \
                     name the decimal mark with {point} or {comma} or keep the text with {as_text}"
                );
                return Err(Error::input(place, reason));
            }
        };
        let groups = if notation == Notation::Point { &marks.comma } else { &marks.point };
        if let Some((_, cell)) = groups {
            notices.push(format!(
                "{place}: read as numbers with grouped thousands, such as {cell:?}; {as_text} keeps the text"
            ));
        }
        Ok(if notation == Notation::Point && groups.is_none() && !marks.spaced { Notation::Plain } else { notation })
    }
}
