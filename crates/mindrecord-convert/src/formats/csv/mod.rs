//! CSV and TSV, as programs and spreadsheets write them.

mod header;
mod layout;
mod notation;
pub(crate) mod records;
mod source;
pub(crate) mod write;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use mindrecord::{Value, pool};

use self::layout::Layout;
use self::notation::Marks;
use self::records::{Record, Records};
pub use self::source::CsvSource;
use super::{FileProbe, Format, Sign, Storage, Tables};
use crate::infer::number;
use crate::io::files;
use crate::io::text::{Chunk, TextFile};
use crate::table::block::{Block, Values};
use crate::table::{self, Column, Piece, PieceSink, Place, RowSink, Table};
use crate::{ConvertOptions, CsvOptions, Error, Notation, Result};

pub(super) struct Csv;

impl Format for Csv {
    fn name(&self) -> &'static str {
        "csv"
    }

    fn storage(&self) -> Storage {
        Storage::Text
    }

    fn probe_file(&self, file: &FileProbe<'_>) -> Option<Sign> {
        let is_text = file.head.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace());
        file.by_extension(&["csv", "tsv", "tab"]).or((is_text || file.extension == "txt").then_some(Sign::Possible))
    }

    fn open(&self, paths: &[PathBuf], options: &ConvertOptions) -> Result<Tables> {
        super::open_each(paths, |path| CsvTable::open(path, options))
    }
}

pub(crate) struct CsvTable {
    file: TextFile,
    layout: Layout,
    columns: Vec<Column>,
    whole_file: Mutex<WholeFile>,
}

/// What only the whole file tells. Until it has been read, these follow from its first rows.
#[derive(Default)]
struct WholeFile {
    marks: Vec<Marks>,
    notations: Vec<Notation>,
    /// The line of the last row, and its cells if it is labelled as a total.
    last: (u64, Option<Vec<String>>),
    notices: Vec<String>,
    is_settled: bool,
}

/// What a record is to the table.
enum Role {
    Row,
    /// It is left out, with a remark unless it is plainly nothing.
    Other(Option<&'static str>),
    /// It repeats the header, and is left out.
    Header,
    Misfit,
}

impl CsvTable {
    pub fn open(path: &Path, options: &ConvertOptions) -> Result<Self> {
        let file = TextFile::open(path, options)?;
        let head = layout::head(&file)?;
        let layout = Layout::find(&file, &head, &options.csv)?;
        let column = |(name, is_named): &(String, bool)| Column { is_optional: !is_named, ..Column::named(name) };
        let table =
            Self { columns: layout.columns.iter().map(column).collect(), file, layout, whole_file: Mutex::default() };

        let mut marks = vec![Marks::default(); table.columns.len()];
        for record in layout::sample(&table.file, &head, table.layout.dialect, 1).0 {
            if matches!(table.role(&record, &options.csv), Role::Row) {
                Marks::observe_row(&mut marks, &record, &options.null_words);
            }
        }
        let notations = table.notations(&marks, options, &mut Vec::new()).map(|one| one.unwrap_or(Notation::Plain));
        *table.whole_file() = WholeFile { notations: notations.collect(), marks, ..WholeFile::default() };
        Ok(table)
    }

    fn whole_file(&self) -> MutexGuard<'_, WholeFile> {
        pool::lock(&self.whole_file)
    }

    fn at(&self, line: u64) -> Place<'_> {
        Place::line(&self.file.name, line)
    }

    fn notations(
        &self,
        marks: &[Marks],
        options: &ConvertOptions,
        notices: &mut Vec<String>,
    ) -> impl Iterator<Item = Result<Notation>> + use<> {
        let whole = notation::Evidence::new(&self.file.name, self.layout.dialect.delimiter, options, marks);
        let notations = self.columns.iter().enumerate().map(|(at, column)| whole.notation(at, &column.name, notices));
        notations.collect::<Vec<_>>().into_iter()
    }

    #[inline]
    fn role(&self, record: &Record<'_>, options: &CsvOptions) -> Role {
        let Layout { columns, header, header_line, .. } = &self.layout;
        let is_fence = record.len() == 1 && record.get(0) == "```" && columns.len() > 1;
        if record.line <= *header_line || options.drop_lines.contains(&record.line) || is_fence {
            return Role::Other(None);
        } else if record.is_blank() {
            return Role::Other((!record.is_empty_line()).then_some("left out a row with nothing but separators"));
        }
        let is_header = || record.repeats(header.iter().map(String::as_str));
        if header.len() > 1 && record.get(1) == header[1] && is_header() && !options.keeps(record.line) {
            return Role::Header;
        }
        let fits = match columns.get(record.len()..) {
            Some(absent) => absent.iter().all(|(_, is_named)| !is_named),
            None => record.used() <= columns.len(),
        };
        if fits { Role::Row } else { Role::Misfit }
    }

    fn for_each_chunk<'a>(&'a self, mut visit: impl FnMut(Chunk<'a>) -> Result<()>) -> Result<()> {
        let mut chunks = self.file.chunks(table::piece_bytes(self.columns.len()))?;
        while let Some(chunk) =
            chunks.next(|bytes| self.layout.dialect.boundary(bytes), &self.layout.dialect.endless_advice())?
        {
            visit(chunk)?;
        }
        Ok(())
    }

    fn scan(&self, chunk: &Chunk<'_>, options: &ConvertOptions, sink: &mut dyn RowSink) -> Result<()> {
        let (mut marks, notations) = {
            let whole_file = self.whole_file();
            (if whole_file.is_settled { Vec::new() } else { whole_file.marks.clone() }, whole_file.notations.clone())
        };
        let slots = table::declare(sink, &self.columns)?;
        let columns = slots.iter().zip(notations).map(|(&slot, notation)| (slot, Values::Texts(Vec::new(), notation)));
        let mut block = Block::new(self.at(0), columns);
        let mut records = Records::new(chunk.text()?, chunk.line, &self.file.name, self.layout.dialect);
        let mut record = Record::default();
        let mut last = (0, None);
        while records.read(&mut record)? {
            let place = self.at(record.line);
            match self.role(&record, &options.csv) {
                Role::Other(remark) => remark.into_iter().for_each(|text| sink.remark(place, text)),
                Role::Header => {
                    let option = options.spelling.name("keep_lines");
                    sink.remark(place, &format!("left out a line that repeats the header; {option} keeps it"));
                }
                Role::Misfit => {
                    let cells = record.len();
                    let columns = slots.len();
                    let reason = format!("the row has {cells} cells, but the table has {columns} columns");
                    block.flush(sink)?;
                    sink.bad_row(Error::input(place, reason))?;
                }
                Role::Row => {
                    Marks::observe_row(&mut marks, &record, &options.null_words);
                    last = (record.line, is_labelled_total(&record).then(|| record.iter().map(String::from).collect()));
                    record.cells.resize(slots.len(), "".into());
                    for (cell, (_, values)) in record.cells.drain(..).zip(&mut block.columns) {
                        values.push_text(cell);
                    }
                    block.end_row(record.line, sink)?;
                }
            }
        }
        block.flush(sink)?;
        let mut whole_file = self.whole_file();
        whole_file.marks.iter_mut().zip(marks).for_each(|(all, own)| all.merge(own));
        if last.0 > whole_file.last.0 {
            whole_file.last = last;
        }
        Ok(())
    }

    /// Refuses a last row that is labelled as a total and holds the sum of a column.
    fn refuse_totals(&self, line: u64, last: &[String], notations: &[Notation], options: &CsvOptions) -> Result<()> {
        let number = |cell: &str, column: usize| match number::parse(cell, notations[column])? {
            Value::Int(integer) => Some(integer as f64),
            other => other.as_float(),
        };
        let mut sums = vec![0.0; notations.len()];
        self.for_each_chunk(|chunk| {
            let mut records = Records::new(chunk.text()?, chunk.line, &self.file.name, self.layout.dialect);
            let mut record = Record::default();
            while records.read(&mut record)? {
                if record.line != line && matches!(self.role(&record, options), Role::Row) {
                    sums.iter_mut().enumerate().for_each(|(at, sum)| *sum += number(record.get(at), at).unwrap_or(0.0));
                }
            }
            Ok(())
        })?;
        // A spreadsheet shows a sum rounded.
        let is_sum = |(column, (&sum, cell)): (usize, (&f64, &String))| {
            sum != 0.0 && number(cell, column).is_some_and(|total| (total - sum).abs() <= sum.abs() * 1e-3)
        };
        if !sums.iter().zip(last).enumerate().any(is_sum) {
            return Ok(());
        }
        let [drop, keep] = ["drop_lines", "keep_lines"].map(|option| self.file.spelling.with_line(option, line));
        let reason = format!("this looks like a row of totals; use {drop} if it is, or {keep} if it is data");
        Err(Error::input(self.at(line), reason))
    }
}

#[inline]
fn is_labelled_total(record: &Record<'_>) -> bool {
    const LABELS: [&str; 10] =
        ["total", "totals", "grand total", "sum", "summe", "gesamt", "合计", "总计", "合計", "总和"];
    let is_label = |cell: &str| {
        (3..16).contains(&cell.len())
            && !cell.as_bytes()[0].is_ascii_digit()
            && LABELS.iter().any(|label| label.eq_ignore_ascii_case(cell.trim().trim_end_matches([':', '：'])))
    };
    record.iter().take(2).any(is_label)
}

impl Table for CsvTable {
    fn name(&self) -> String {
        self.file.name.clone()
    }

    fn size(&self) -> u64 {
        files::size(&self.file.path)
    }

    fn cut<'a>(&'a self, pieces: &mut dyn PieceSink<'a>) -> Result<()> {
        let options = pieces.reading().options;
        self.for_each_chunk(|chunk| {
            pieces.push(Piece::new(chunk.read, chunk.bytes.len(), move |sink| self.scan(&chunk, options, sink)))
        })
    }

    fn settle(&self, options: &ConvertOptions) -> Result<bool> {
        let mut whole_file = self.whole_file();
        let mut notices = Vec::new();
        if whole_file.is_settled {
            return Ok(false);
        }
        let mut notations = Vec::new();
        let outcomes = self.notations(&whole_file.marks, options, &mut notices);
        Error::all_of(outcomes.filter_map(|outcome| outcome.map(|notation| notations.push(notation)).err()))?;
        if let (line, Some(cells)) = &whole_file.last
            && !options.csv.keeps(*line)
        {
            self.refuse_totals(*line, cells, &notations, &options.csv)?;
        }
        let differs = notations != whole_file.notations;
        *whole_file = WholeFile { notations, notices, is_settled: true, ..WholeFile::default() };
        Ok(differs)
    }

    fn notices(&self) -> Vec<String> {
        let of_file = self.layout.notices.iter().cloned().chain(self.file.notice());
        of_file.chain(self.whole_file().notices.clone()).collect()
    }
}
