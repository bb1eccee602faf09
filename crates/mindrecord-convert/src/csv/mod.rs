//! CSV and TSV, as programs and spreadsheets write them.

mod layout;
mod notation;
pub(crate) mod records;
pub(crate) mod write;

use std::path::Path;

use mindrecord::{Value, check_interrupt};

use self::layout::Layout;
use self::notation::Marks;
use self::records::{Record, Records};
use crate::table::{self, Column, Place, Sink, Table};
use crate::text::TextFile;
use crate::{ConvertOptions, Datum, Error, Notation, Result, number};

pub(crate) struct CsvTable {
    file: TextFile,
    layout: Layout,
    drop_lines: Vec<u64>,
    notations: Vec<Notation>,
}

impl CsvTable {
    /// Reads the whole file once, to settle how it writes numbers.
    pub fn open(path: &Path, options: &ConvertOptions) -> Result<Self> {
        let file = TextFile::open(path, options.encoding.as_deref())?;
        let layout = Layout::find(&file, &options.csv)?;
        let mut table = Self { file, layout, drop_lines: options.csv.drop_lines.clone(), notations: Vec::new() };

        let mut marks = vec![Marks::default(); table.layout.columns.len()];
        let mut totals = None;
        let blank_rows = table.for_each(|record| {
            if table.misfit(record).is_none() {
                marks
                    .iter_mut()
                    .zip(record.iter())
                    .for_each(|(marks, cell)| marks.observe(cell, record.line, &options.null_words));
                totals = is_labelled_total(record).then(|| record.clone());
            }
            Ok(())
        })?;

        let mut notices: Vec<_> = table.file.notice.iter().cloned().collect();
        let delimiter = table.layout.dialect.delimiter;
        let whole = notation::Table { file: &table.file.name, delimiter, options, marks: &marks };
        for (column, (name, _)) in table.layout.columns.iter().enumerate() {
            table.notations.push(whole.notation(column, name, &mut notices)?);
        }
        if let Some(totals) = totals.filter(|totals| !options.csv.keeps(totals.line)) {
            table.refuse_totals(&totals)?;
        }
        if let Some((line, count)) = blank_rows {
            notices.push(format!("{}: left out a row with nothing but separators ({count} in all)", table.at(line)));
        }
        table.layout.notices.append(&mut notices);
        Ok(table)
    }

    fn at(&self, line: u64) -> Place<'_> {
        Place { file: &self.file.name, unit: "line", number: line }
    }

    /// Visits the data rows. Returns the first line of bare separators and their number, if there are any.
    fn for_each(&self, mut visit: impl FnMut(&Record) -> Result<()>) -> Result<Option<(u64, u64)>> {
        let mut records = Records::new(self.file.reader()?, &self.file.name, self.layout.dialect);
        let (mut record, mut blank_rows) = (Record::default(), None);
        while records.read(&mut record)? {
            check_interrupt()?;
            let is_fence = record.len() == 1 && record.get(0) == "```" && self.layout.columns.len() > 1;
            if record.line <= self.layout.header_line || self.drop_lines.contains(&record.line) || is_fence {
                continue;
            }
            if !record.is_blank() {
                visit(&record)?;
            } else if !record.is_empty_line() {
                blank_rows.get_or_insert((record.line, 0)).1 += 1;
            }
        }
        Ok(blank_rows)
    }

    /// Why a record is not a row of this table, if it is not.
    fn misfit(&self, record: &Record) -> Option<Error> {
        let (columns, cells) = (&self.layout.columns, record.len());
        let fits = match columns.get(cells..) {
            Some(absent) => absent.iter().all(|(_, is_named)| !is_named),
            None => record.used() <= columns.len(),
        };
        let reason = || format!("the row has {cells} cells, but the table has {} columns", columns.len());
        (!fits).then(|| Error::input(self.at(record.line), reason()))
    }

    /// Refuses a last row that is labelled as a total and holds the sum of a column.
    fn refuse_totals(&self, last: &Record) -> Result<()> {
        let number = |record: &Record, column: usize| match number::parse(record.get(column), self.notations[column])? {
            Value::Int(integer) => Some(integer as f64),
            other => other.as_float(),
        };
        let mut sums = vec![0.0; self.notations.len()];
        self.for_each(|record| {
            if record.line != last.line {
                sums.iter_mut().enumerate().for_each(|(column, sum)| *sum += number(record, column).unwrap_or(0.0));
            }
            Ok(())
        })?;
        // A spreadsheet shows a sum rounded.
        let is_sum = |(column, &sum): (usize, &f64)| {
            sum != 0.0 && number(last, column).is_some_and(|total| (total - sum).abs() <= sum.abs() * 1e-3)
        };
        if !sums.iter().enumerate().any(is_sum) {
            return Ok(());
        }
        let line = last.line;
        let reason = format!(
            "this looks like a row of totals; pass --drop-lines {line} if it is, or --keep-lines {line} if it is data"
        );
        Err(Error::input(self.at(line), reason))
    }
}

fn is_labelled_total(record: &Record) -> bool {
    const LABELS: [&str; 10] =
        ["total", "totals", "grand total", "sum", "summe", "gesamt", "合计", "总计", "合計", "总和"];
    let is_label = |cell: &str| {
        cell.len() < 16
            && LABELS.iter().any(|label| label.eq_ignore_ascii_case(cell.trim().trim_end_matches([':', '：'])))
    };
    record.iter().take(2).any(is_label)
}

impl Table for CsvTable {
    fn name(&self) -> String {
        self.file.name.clone()
    }

    fn scan(&self, sink: &mut dyn Sink) -> Result<()> {
        self.layout.notices.iter().for_each(|notice| sink.notice(notice.clone()));
        let columns =
            self.layout.columns.iter().map(|(name, is_named)| Column { is_optional: !is_named, ..Column::named(name) });
        let slots = table::declare(sink, columns)?;
        self.for_each(|record| {
            if let Some(error) = self.misfit(record) {
                return sink.bad_row(error);
            }
            let cells = self
                .notations
                .iter()
                .enumerate()
                .map(|(column, &notation)| Datum::Text(record.get(column).into(), notation));
            table::emit(sink, self.at(record.line), &slots, cells)
        })?;
        Ok(())
    }
}
