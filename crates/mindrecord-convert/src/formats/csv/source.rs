//! CSV for the loader.

use std::collections::HashSet;
use std::path::Path;

use mindrecord::{DType, FieldType};
use mindrecord_loader::Source;
use mindrecord_transforms::Column;

use crate::formats::csv::records::{Dialect, Record, Records};
use crate::infer::Target;
use crate::io::spans::Spans;
use crate::io::text::TextFile;
use crate::table::{PIECE_BYTES, Place, changed, excerpt};
use crate::{ConvertOptions, Datum, Error, Notation, Result, Spelling};

/// The rows of CSV files, with one value and no axes in each column. No title or type is guessed.
pub struct CsvSource {
    dialect: Dialect,
    names: Vec<String>,
    /// `None` for text.
    types: Vec<Option<DType>>,
    spans: Spans,
}

impl CsvSource {
    /// Indexes files in any common encoding, gzipped or not.
    ///
    /// Without `names`, each file's first line names the columns. `types` has the type of each column,
    /// `None` meaning text, or is empty if all are text.
    pub fn open(
        paths: &[impl AsRef<Path>],
        delimiter: u8,
        names: Option<Vec<String>>,
        types: Vec<Option<DType>>,
    ) -> Result<Self> {
        let options = ConvertOptions { spelling: Spelling::Command, ..ConvertOptions::default() };
        let dialect = Dialect { delimiter, quotes: Some(true), spaced: false, spelling: options.spelling };
        let has_header = names.is_none();
        let mut source = Self { dialect, names: names.unwrap_or_default(), types, spans: Spans::default() };
        let mut spans = Spans::default();
        for path in paths.iter().map(AsRef::as_ref) {
            let file = TextFile::open(path, &options)?;
            match file.verbatim_from()? {
                None => spans.add_copy(path, |copy| source.index(&file, has_header, |_, raw| copy(raw)))?,
                Some(mark) => {
                    let mut offsets = Vec::new();
                    let mut end = 0;
                    source.index(&file, has_header, |start, raw| {
                        offsets.push(mark + start);
                        end = mark + start + raw.len() as u64;
                        Ok(())
                    })?;
                    offsets.push(end);
                    spans.add_file(path, offsets);
                }
            }
        }
        let count = source.names.len();
        let mut seen = HashSet::new();
        if let Some(repeated) = source.names.iter().find(|name| !seen.insert(*name)) {
            return Err(Error::Usage(format!("two columns are called {repeated:?}; give distinct names")));
        }
        if count == 0 || ![0, count].contains(&source.types.len()) {
            return Err(Error::Usage(format!(
                "the files have {count} columns, but {} types were given",
                source.types.len()
            )));
        }
        source.types.resize(count, None);
        Ok(Self { spans, ..source })
    }

    /// Calls `visit` with the offset and the text of each row.
    fn index(
        &mut self,
        file: &TextFile,
        mut wants_header: bool,
        mut visit: impl FnMut(u64, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut chunks = file.chunks(PIECE_BYTES)?;
        let dialect = self.dialect;
        let mut before = 0;
        while let Some(chunk) = chunks.next(|bytes| dialect.boundary(bytes), &dialect.endless_advice())? {
            let mut records = Records::new(chunk.text()?, chunk.line, &file.name, dialect);
            let mut record = Record::default();
            let mut end = 0;
            while records.read(&mut record)? {
                let start = std::mem::replace(&mut end, records.offset);
                let place = Place::line(&file.name, record.line);
                if record.is_empty_line() {
                    continue;
                } else if std::mem::take(&mut wants_header) {
                    if self.names.is_empty() {
                        self.names = record.iter().map(String::from).collect();
                    } else if !record.iter().eq(&self.names) {
                        return Err(Error::input(
                            place,
                            format!("the header is not {:?}, as in the first file", self.names),
                        ));
                    }
                } else if record.len() != self.names.len() {
                    let reason = format!(
                        "the row has {} cells, but there are {} columns; fix the line",
                        record.len(),
                        self.names.len()
                    );
                    return Err(Error::input(place, reason));
                } else {
                    visit(before + start as u64, &chunk.bytes[start..end])?;
                }
            }
            before += chunk.bytes.len() as u64;
        }
        Ok(())
    }

    fn push(&self, row: u64, record: &Record<'_>, columns: &mut [Column]) -> Result<()> {
        for (position, (column, dtype)) in columns.iter_mut().zip(&self.types).enumerate() {
            let cell = record.get(position);
            let &Some(dtype) = dtype else {
                column.push_text(cell);
                continue;
            };
            let target = Target { kind: FieldType::Array(dtype, vec![1]), fill: None, rounds: true };
            let value =
                target.value(Datum::List(vec![Datum::Text(cell.into(), Notation::Plain)]), &[]).map_err(|_| {
                    let place = format!("{}, column {:?}", self.describe(row), self.names[position]);
                    Error::input(
                        place,
                        format!(
                            "{} cannot be read as {dtype}; fix the cell, or read the column as text",
                            excerpt(cell)
                        ),
                    )
                })?;
            column.push(dtype, &[]).copy_from_slice(value.as_array().expect("the target is an array").bytes());
        }
        Ok(())
    }
}

impl Source for CsvSource {
    fn columns(&self) -> Vec<String> {
        self.names.clone()
    }

    fn files(&self) -> Vec<u64> {
        self.spans.files.counts()
    }

    fn read(&self, rows: &[u64], _seeds: &[u64], columns: &mut [Column]) -> mindrecord_loader::Result<()> {
        Ok(self.spans.read(rows, |row, bytes| {
            let mut record = Record::default();
            record.cells.reserve(self.names.len());
            let read = |text| Records::new(text, 1, "", self.dialect).read(&mut record).is_ok();
            let is_intact = simdutf8::basic::from_utf8(bytes).is_ok_and(read) && record.len() == self.names.len();
            if is_intact { self.push(row, &record, columns) } else { Err(changed(self.describe(row))) }
        })?)
    }

    fn describe(&self, row: u64) -> String {
        self.spans.files.describe(row)
    }

    fn identity(&self) -> String {
        self.spans.identity()
    }
}
