//! Rows that are held in memory, but for the files that some of their cells name.

use std::path::PathBuf;

use mindrecord::Access;

use crate::io::files;
use crate::media::picture::from_png;
use crate::table::{self, Column, Piece, PieceSink, Place, RowSink, Table};
use crate::{Datum, Error, Result};

pub(super) enum Cell {
    Value(Datum<'static>),
    /// The bytes of a file.
    File(PathBuf),
    /// The pixels of a PNG file, which must have the column's shape.
    Pixels(PathBuf),
}

pub(crate) struct ListedTable {
    pub(super) name: String,
    pub(super) columns: Vec<Column>,
    /// Each has a cell for each column.
    pub(super) rows: Vec<Vec<Cell>>,
    pub(super) description: Option<String>,
    pub(super) notices: Vec<String>,
    pub(super) access: Access,
}

fn file_bytes(row: &[Cell]) -> u64 {
    let size = |cell: &Cell| match cell {
        Cell::Value(_) => 0,
        Cell::File(path) | Cell::Pixels(path) => files::size(path),
    };
    row.iter().map(size).sum()
}

impl Cell {
    /// Nothing, if it was reported as a bad row.
    fn read(&self, column: &Column, sink: &mut dyn RowSink) -> Result<Option<Datum<'_>>> {
        Ok(match self {
            Self::Value(datum) => Some(datum.borrowed()),
            Self::File(path) => crate::media::read(path, sink)?.map(Datum::from),
            Self::Pixels(path) => {
                let shape = column.kind.as_ref().and_then(|kind| kind.shape()).unwrap_or_default();
                let Some(file) = crate::media::read(path, sink)? else { return Ok(None) };
                let pixels = from_png(&file, shape);
                if pixels.is_none() {
                    sink.bad_row(Error::input(
                        path.display(),
                        format!("it is not an 8-bit PNG file of the shape {shape:?}"),
                    ))?;
                }
                pixels.map(Datum::Value)
            }
        })
    }
}

impl ListedTable {
    fn scan(&self, rows: &[&Vec<Cell>], first: u64, sink: &mut dyn RowSink) -> Result<()> {
        let slots = table::declare(sink, &self.columns)?;
        'rows: for (number, row) in (first..).zip(rows) {
            let mut cells = Vec::with_capacity(row.len());
            for ((cell, column), slot) in row.iter().zip(&self.columns).zip(&slots) {
                let &Some(slot) = slot else { continue };
                let Some(datum) = cell.read(column, sink)? else { continue 'rows };
                cells.push((slot, datum));
            }
            sink.row(Place::row(&self.name, number), &mut cells)?;
        }
        Ok(())
    }
}

impl Table for ListedTable {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn access(&self) -> Result<Access> {
        Ok(self.access.clone())
    }

    fn size(&self) -> u64 {
        self.rows.iter().map(|row| file_bytes(row)).sum()
    }

    fn description(&self) -> Option<String> {
        self.description.clone()
    }

    fn notices(&self) -> Vec<String> {
        self.notices.clone()
    }

    fn declare_if_known(&self, sink: &mut dyn RowSink) -> Result<Option<u64>> {
        let is_known = !sink.reading().options.skip_bad && self.columns.iter().all(|column| column.is_field);
        is_known.then(|| table::declare(sink, &self.columns).map(|_| self.rows.len() as u64)).transpose()
    }

    fn cut<'a>(&'a self, pieces: &mut dyn PieceSink<'a>) -> Result<()> {
        let mut rows = self.rows.iter();
        table::in_runs(
            || Ok(rows.next()),
            |row| file_bytes(row) as usize,
            |rows, bytes, first| {
                pieces.push(Piece::new(bytes as u64, bytes, move |sink| self.scan(&rows, first, sink)))
            },
        )
    }
}
