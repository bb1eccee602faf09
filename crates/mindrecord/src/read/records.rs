//! Rows that have been fetched and checked, and are decoded on demand.

use std::ops::Range;

use super::{Reader, Shard};
use crate::format::page::Place;
use crate::format::record::PREFIX;
use crate::format::{Cell, StoredArray, table};
use crate::{Error, Result, Row, Value};

pub(super) struct FetchedRow {
    pub shard: usize,
    pub place: Place,
    /// The checksums of the raw and the blob record, if the row has them.
    pub sums: Option<(u32, u32)>,
    pub raw_at: usize,
    pub blob_at: usize,
}

impl FetchedRow {
    #[inline]
    pub fn raw<'a>(&self, buffer: &'a [u8]) -> &'a [u8] {
        &buffer[self.raw_at..][..(self.place.raw.1 - self.place.raw.0) as usize]
    }

    #[inline]
    pub fn blob<'a>(&self, buffer: &'a [u8]) -> &'a [u8] {
        &buffer[self.blob_at..][..(self.place.blob.1 - self.place.blob.0) as usize]
    }
}

/// The bytes of some rows, filled by [`Reader::fetch`]. Reuse one to spare allocations.
///
/// Rows are numbered from 0 here, in the order in which they were asked for. A number past the last panics.
#[derive(Default)]
pub struct Records {
    pub(super) reader: Option<Reader>,
    pub(super) buffer: Vec<u8>,
    pub(super) entries: Vec<FetchedRow>,
}

impl Records {
    /// The number of rows.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Drops the rows and lets go of their files, but keeps the memory.
    pub fn clear(&mut self) {
        self.reader = None;
        self.entries.clear();
    }

    #[inline]
    fn context(&self, row: usize) -> (&Reader, &Shard, &FetchedRow) {
        let entry = &self.entries[row];
        let reader = self.reader.as_ref().expect("records with rows have a reader");
        (reader, &reader.shards()[entry.shard], entry)
    }

    /// Gives `found` each field of a row, with the field's position in the reader's schema. Nothing is copied.
    /// Numbers and strings come first, then bytes and arrays.
    #[inline]
    pub fn decode<'a>(&'a self, row: usize, mut found: impl FnMut(usize, Cell<'a>)) -> Result<()> {
        let (reader, shard, entry) = self.context(row);
        let mut selected = |position: usize, cell| {
            if let Some(position) = reader.view.positions[position] {
                found(position, cell);
            }
        };
        let damaged = |reason| shard.damaged(entry.place.row, reason);
        if reader.view.want.raw {
            shard.codec.decode_raw(&entry.raw(&self.buffer)[PREFIX..], |_| true, &mut selected).map_err(damaged)?;
        }
        if reader.view.want.blob {
            shard.codec.decode_blob(&entry.blob(&self.buffer)[PREFIX..], &mut selected).map_err(damaged)?;
        }
        Ok(())
    }

    /// Writes the elements of one of a row's arrays to `out`, which must have its [`size`](StoredArray::size).
    #[inline]
    pub fn unpack(&self, row: usize, array: &StoredArray<'_>, out: &mut [u8]) -> Result<()> {
        array.copy_to(out).map_err(|reason| self.damaged(row, reason))
    }

    /// As [`unpack`](Self::unpack), for a range of the elements, which must exist and fill `out`.
    #[inline]
    pub fn unpack_part(&self, row: usize, array: &StoredArray<'_>, range: Range<usize>, out: &mut [u8]) -> Result<()> {
        array.copy_range_to(range, out).map_err(|reason| self.damaged(row, reason))
    }

    /// A row's values in the order of the reader's schema. Strings and bytes are borrowed.
    pub fn values(&self, row: usize) -> Result<Vec<Value<'_>>> {
        let mut cells = vec![Cell::Bool(false); self.context(row).0.schema().fields().len()];
        self.decode(row, |position, cell| cells[position] = cell)?;
        cells.into_iter().map(|cell| cell.to_value().map_err(|reason| self.damaged(row, reason))).collect()
    }

    /// A row, copied out.
    pub fn row(&self, row: usize) -> Result<Row> {
        let values = self.values(row)?.into_iter().map(Value::into_owned).collect();
        Ok(Row { schema: self.context(row).0.view.schema.clone(), values })
    }

    /// The error for a row whose values the caller finds impossible. It names the file and the row.
    pub fn damaged(&self, row: usize, reason: impl Into<String>) -> Error {
        let (_, shard, entry) = self.context(row);
        shard.damaged(entry.place.row, reason)
    }

    pub(crate) fn shard(&self, row: usize) -> &Shard {
        self.context(row).1
    }

    pub(crate) fn shard_number(&self, row: usize) -> usize {
        self.entries[row].shard
    }

    pub(crate) fn place(&self, row: usize) -> &Place {
        &self.entries[row].place
    }

    /// The CRCs that the row's two records should have, if it has checksums.
    pub(crate) fn crcs(&self, row: usize) -> Option<[u32; 2]> {
        let FetchedRow { place, sums, .. } = &self.entries[row];
        // A checksum is its own inverse.
        sums.map(|(raw, blob)| [raw, blob].map(|sum| table::checksum(sum, place.row, place.blob.1)))
    }

    /// The raw record with its prefix, if it was fetched.
    pub(crate) fn raw(&self, row: usize) -> &[u8] {
        self.entries[row].raw(&self.buffer)
    }

    /// The blob record with its prefix, if it was fetched.
    pub(crate) fn blob(&self, row: usize) -> &[u8] {
        self.entries[row].blob(&self.buffer)
    }
}
