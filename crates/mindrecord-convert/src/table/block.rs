//! Rows of single numbers and strings, held column by column. Most of the time that a narrow table takes goes into
//! handing each cell on, and a block hands on a whole column at once.

use std::borrow::Cow;

use mindrecord::Value;

use super::{Place, RowSink};
use crate::{Datum, Notation, Result};

/// So many rows and their records stay in a processor's cache.
const ROWS: usize = 256;

pub(crate) enum Values<'a> {
    /// Of a column whose type was declared.
    Ints(Vec<i64>),
    Floats(Vec<f64>),
    Strs(Vec<Cow<'a, str>>),
    /// Untyped, as [`Datum::Text`] is.
    Texts(Vec<Cow<'a, str>>, Notation),
}

impl<'a> Values<'a> {
    /// Adds to a column of strings or of untyped text.
    #[inline]
    pub fn push_text(&mut self, text: Cow<'a, str>) {
        let (Self::Strs(texts) | Self::Texts(texts, _)) = self else { unreachable!("the column holds text") };
        texts.push(text);
    }

    pub fn get(&self, row: usize) -> Datum<'_> {
        match self {
            Self::Ints(integers) => integers[row].into(),
            Self::Floats(floats) => floats[row].into(),
            Self::Strs(texts) => Value::Str(Cow::Borrowed(&texts[row])).into(),
            Self::Texts(texts, notation) => Datum::Text(Cow::Borrowed(&texts[row]), *notation),
        }
    }

    fn truncate(&mut self, rows: usize) {
        match self {
            Self::Ints(integers) => integers.truncate(rows),
            Self::Floats(floats) => floats.truncate(rows),
            Self::Strs(texts) | Self::Texts(texts, _) => texts.truncate(rows),
        }
    }
}

pub(crate) struct Block<'a> {
    /// The values of each column, with the number that the sink gave it, unless it is not wanted.
    pub columns: Vec<(Option<usize>, Values<'a>)>,
    /// Where the rows are, but for their numbers.
    place: Place<'a>,
    numbers: Vec<u64>,
}

impl<'a> Block<'a> {
    pub fn new(place: Place<'a>, columns: impl IntoIterator<Item = (Option<usize>, Values<'a>)>) -> Self {
        Self { columns: columns.into_iter().collect(), place, numbers: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.numbers.len()
    }

    pub fn place(&self, row: usize) -> Place<'a> {
        Place { number: self.numbers[row], ..self.place }
    }

    /// The columns that are wanted.
    pub fn wanted(&self) -> impl Iterator<Item = (usize, &Values<'a>)> {
        self.columns.iter().filter_map(|(slot, values)| Some(((*slot)?, values)))
    }

    /// Makes a row of the values that were added last, and hands the block on once it is full.
    #[inline]
    pub fn end_row(&mut self, number: u64, sink: &mut dyn RowSink) -> Result<()> {
        self.numbers.push(number);
        if self.len() == ROWS { self.flush(sink) } else { Ok(()) }
    }

    /// Hands on the rows so far, and drops the values of one that was not ended.
    pub fn flush(&mut self, sink: &mut dyn RowSink) -> Result<()> {
        self.columns.iter_mut().for_each(|(_, values)| values.truncate(self.numbers.len()));
        if !self.numbers.is_empty() {
            sink.block(self)?;
            self.columns.iter_mut().for_each(|(_, values)| values.truncate(0));
            self.numbers.clear();
        }
        Ok(())
    }

    /// Hands on columns that are whole, of rows with these numbers.
    pub fn finish(mut self, numbers: std::ops::Range<u64>, sink: &mut dyn RowSink) -> Result<()> {
        self.numbers.extend(numbers);
        self.flush(sink)
    }

    pub fn row_by_row(&self, sink: &mut (impl RowSink + ?Sized)) -> Result<()> {
        let mut cells = Vec::new();
        (0..self.len()).try_for_each(|row| {
            cells.extend(self.wanted().map(|(slot, values)| (slot, values.get(row))));
            sink.row(self.place(row), &mut cells)
        })
    }
}
