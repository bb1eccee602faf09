//! Any source of the loader as a table.

use std::ops::Range;
use std::sync::Arc;

use mindrecord::{Access, FieldType};
use mindrecord_loader::Source;
use mindrecord_transforms::{Kind, Tensor};

use super::{Column, PIECE_BYTES, Piece, PieceSink, Place, RowSink, Table, datum};
use crate::{Datum, Error, Result};

pub(crate) struct SourceTable {
    pub name: String,
    pub source: Arc<dyn Source>,
    /// A field for each of the source's columns.
    pub columns: Vec<Column>,
    /// The split of each of the source's files, which becomes a column. Empty if there are no splits.
    pub file_splits: Vec<&'static str>,
    /// About the bytes of one row.
    pub row_bytes: usize,
    pub access: Access,
}

/// A tensor as the value of a field.
fn value<'a>(tensor: &Tensor<'a>, column: &Column) -> Datum<'a> {
    match (tensor.kind, &column.kind) {
        (Kind::Number(dtype), Some(FieldType::Number(_))) => datum::element(dtype, tensor.bytes),
        (Kind::Number(dtype), Some(FieldType::Array(..))) => datum::view(dtype, tensor.shape, tensor.bytes).into(),
        (Kind::Text(_), _) => {
            let letters =
                tensor.bytes.as_chunks().0.iter().filter_map(|&code| char::from_u32(u32::from_ne_bytes(code)));
            letters.collect::<String>().trim_end_matches('\0').to_owned().into()
        }
        _ => tensor.bytes.into(),
    }
}

impl SourceTable {
    fn declare(&self, sink: &mut dyn RowSink) -> Result<Vec<Option<usize>>> {
        let mut slots = super::declare(sink, &self.columns)?;
        if !self.file_splits.is_empty() {
            slots.push(sink.column(&Column::field("split", FieldType::String))?);
        }
        Ok(slots)
    }

    fn scan(&self, rows: Range<u64>, split: Option<&str>, sink: &mut dyn RowSink) -> Result<()> {
        let slots = self.declare(sink)?;
        let rows = Vec::from_iter(rows);
        let mut read: Vec<_> =
            self.columns.iter().map(|_| mindrecord_transforms::Column::with_capacity(rows.len())).collect();
        self.source.read(&rows, &rows, &mut read).map_err(Error::from)?;
        for (position, &row) in rows.iter().enumerate() {
            let values = read.iter().zip(&self.columns).map(|(read, column)| value(&read.get(position), column));
            super::emit(sink, Place::whole(&self.source.describe(row)), &slots, values.chain(split.map(Datum::from)))?;
        }
        Ok(())
    }
}

impl Table for SourceTable {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn size(&self) -> u64 {
        self.source.files().iter().sum::<u64>() * self.row_bytes as u64
    }

    fn access(&self) -> Result<Access> {
        Ok(self.access.clone())
    }

    fn splits(&self) -> Vec<String> {
        self.file_splits.iter().map(|&split| split.into()).collect()
    }

    fn declare_if_known(&self, sink: &mut dyn RowSink) -> Result<Option<u64>> {
        self.declare(sink).map(|_| Some(self.source.files().iter().sum()))
    }

    fn cut<'a>(&'a self, pieces: &mut dyn PieceSink<'a>) -> Result<()> {
        let step = (PIECE_BYTES / self.row_bytes.max(1)).max(1);
        let mut first = 0;
        for (file, count) in self.source.files().into_iter().enumerate() {
            let split = self.file_splits.get(file).copied();
            for start in (first..first + count).step_by(step) {
                let rows = start..(first + count).min(start + step as u64);
                let bytes = (rows.end - start) as usize * self.row_bytes;
                pieces.push(Piece::new(bytes as u64, bytes, move |sink| self.scan(rows, split, sink)))?;
            }
            first += count;
        }
        Ok(())
    }
}
