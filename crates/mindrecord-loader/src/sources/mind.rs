//! A MindRecord dataset as a source.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;

use mindrecord::{Cell, DType, FieldType, Reader, Records, Shard, f16};

use crate::{Column, Error, Kind, Result, Source};

/// Rows are fetched about this many bytes at a time, so that they are decoded from the processor's cache. But there
/// are enough of them to keep a cold disk busy, and over a network as many as can be.
const FETCH_BYTES: u64 = 128 << 10;
const FETCH_ROWS: std::ops::RangeInclusive<u64> = 32..=1024;

thread_local! {
    static RECORDS: RefCell<Records> = RefCell::default();
}

/// The rows of a [`Reader`], typed as MindSpore's `MindDataset` types them.
///
/// A number has no axes and its field's type. A string has no axes, and bytes have one axis of length 1.
pub struct MindSource {
    reader: Reader,
    names: Vec<String>,
    /// For each of the reader's fields, its column.
    columns: Vec<usize>,
    filler: Option<(Vec<Column>, u64)>,
    fetch_rows: usize,
    row_bytes: u64,
}

impl MindSource {
    /// A source of these columns in this order, or of all, sorted by name.
    pub fn new(reader: &Reader, columns: Option<Vec<String>>) -> Result<Self> {
        let names =
            columns.unwrap_or_else(|| reader.schema().fields().iter().map(|field| field.name().into()).collect());
        let reader = reader.select(&names)?.with_mapping(true);
        let positions: HashMap<&str, usize> = names.iter().map(String::as_str).zip(0..).collect();
        let columns = reader.schema().fields().iter().map(|field| positions[field.name()]).collect();
        let rows: u64 = reader.shards().iter().map(Shard::rows).sum();
        let bytes = reader.shards().iter().map(Shard::data_size).sum::<u64>().max(1);
        let fitting = if reader.is_remote() { u64::MAX } else { FETCH_BYTES.saturating_mul(rows) / bytes };
        let fetch_rows = fitting.clamp(*FETCH_ROWS.start(), *FETCH_ROWS.end()) as usize;
        Ok(Self { reader, names, columns, filler: None, fetch_rows, row_bytes: bytes.div_ceil(rows.max(1)) })
    }

    /// Adds `count` copies of a row after the last, so that the rows divide among the ranks.
    /// `row` has one tensor in each column.
    pub fn with_filler(mut self, row: Vec<Column>, count: u64) -> Result<Self> {
        if row.len() != self.names.len() || row.iter().any(|column| column.len() != 1) {
            return Err(Error::Plan("a padding row needs one value for each column".into()));
        }
        self.filler = Some((row, count));
        Ok(self)
    }

    /// About how many bytes a row takes in its file.
    pub(super) fn row_bytes(&self) -> u64 {
        self.row_bytes
    }

    fn read_stored(&self, rows: &[u64], records: &mut Records, columns: &mut [Column]) -> mindrecord::Result<()> {
        self.reader.fetch(rows, records)?;
        (0..rows.len()).try_for_each(|row| self.decode(records, row, columns))
    }

    /// Adds one of the rows that its reader has fetched to `columns`.
    #[inline]
    pub(super) fn decode(&self, records: &Records, row: usize, columns: &mut [Column]) -> mindrecord::Result<()> {
        let fields = self.reader.schema().fields();
        let mut outcome = Ok(());
        records.decode(row, |position, cell| {
            let column = &mut columns[self.columns[position]];
            match (cell, fields[position].kind()) {
                (Cell::Str(text), _) => column.push_text(text),
                (Cell::Bytes(bytes), _) => column.push(Kind::Bytes(bytes.len()), &[1]).copy_from_slice(bytes),
                (Cell::Array(array), _) => {
                    if let Err(error) = records.unpack(row, &array, column.push(array.dtype(), &array.shape())) {
                        outcome = Err(error);
                    }
                }
                (Cell::Int(value), FieldType::Number(DType::Int32)) if i32::try_from(value).is_err() => {
                    let name = fields[position].name();
                    outcome = Err(records.damaged(row, format!("field {name:?} is int32, but holds {value}")));
                }
                (number, FieldType::Number(dtype)) => write_number(number, *dtype, column.push(*dtype, &[])),
                _ => unreachable!("only a number field gives a number"),
            }
        })?;
        outcome
    }
}

/// The reader has checked that an integer fits its type.
#[inline]
pub(crate) fn write_number(number: Cell<'_>, dtype: DType, out: &mut [u8]) {
    let bits = match (number, dtype) {
        (Cell::Float(value), DType::Float16) => f16::from_f64(value).to_bits().into(),
        (Cell::Float(value), DType::Float32) => (value as f32).to_bits().into(),
        (Cell::Float(value), _) => value.to_bits(),
        (Cell::Int(value), _) => value as u64,
        (other, _) => (other == Cell::Bool(true)).into(),
    };
    out.iter_mut().zip(bits.to_le_bytes()).for_each(|(slot, byte)| *slot = byte);
}

impl Source for MindSource {
    fn columns(&self) -> Vec<String> {
        self.names.clone()
    }

    fn files(&self) -> Vec<u64> {
        let mut files = self.reader.rows_per_shard();
        files.last_mut().into_iter().for_each(|last| *last += self.filler.as_ref().map_or(0, |filler| filler.1));
        files
    }

    fn read(&self, rows: &[u64], _: &[u64], columns: &mut [Column]) -> Result<()> {
        let stored = self.reader.len();
        RECORDS.with_borrow_mut(|records| {
            let runs = rows.chunk_by(|a, b| (*a < stored) == (*b < stored)).flat_map(|run| run.chunks(self.fetch_rows));
            let outcome = runs.into_iter().try_for_each(|run| match &self.filler {
                Some((filler, _)) if run[0] >= stored => {
                    columns
                        .iter_mut()
                        .zip(filler)
                        .for_each(|(column, value)| run.iter().for_each(|_| column.push_copy(value.get(0))));
                    Ok(())
                }
                _ => self.read_stored(run, records, columns),
            });
            records.clear();
            Ok(outcome?)
        })
    }

    fn describe(&self, row: u64) -> String {
        self.locate(row).map_or("the padded sample".into(), |(path, row)| format!("{}, row {row}", path.display()))
    }

    fn locate(&self, row: u64) -> Option<(PathBuf, u64)> {
        (row < self.reader.len()).then(|| self.reader.locate(row)).map(|(shard, row)| (shard.path(), row))
    }

    fn identity(&self) -> String {
        format!("{} {}", self.reader.fingerprint(), self.filler.as_ref().map_or(0, |filler| filler.1))
    }

    fn as_mind_record(&self) -> Option<&MindSource> {
        Some(self)
    }

    fn reader(&self) -> Option<&Reader> {
        Some(&self.reader)
    }

    fn class_names(&self, column: &str) -> Vec<String> {
        let schema = self.reader.schema();
        schema.position(column).map_or(Vec::new(), |position| schema.fields()[position].classes().into())
    }

    fn is_remote(&self) -> bool {
        self.reader.is_remote()
    }
}
