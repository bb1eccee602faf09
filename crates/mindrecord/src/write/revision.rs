//! New values for some rows, and how they get into those rows' records.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use crate::format::header::Header;
use crate::format::record::{Codec, write_value};
use crate::format::splice::read_value;
use crate::{Records, Result, Shard};

/// The stored values of one row, by the positions of their fields.
pub(crate) type StoredValues<'a> = SmallVec<[&'a [u8]; 16]>;

#[derive(Clone)]
pub(crate) struct Change {
    /// Within the whole dataset.
    pub row: u64,
    /// A position in the new schema.
    pub field: usize,
    /// Within [`Revision::stored`].
    pub value: Range<usize>,
}

#[derive(Default)]
pub(crate) struct Revision {
    /// Of numbers and strings, and of bytes and arrays. Each is sorted by row.
    pub scalars: Vec<Change>,
    pub blobs: Vec<Change>,
    /// The new values, as records hold them.
    pub stored: Vec<u8>,
}

/// Those of some sorted changes that are for these rows.
pub(crate) fn within(changes: &[Change], rows: Range<u64>) -> &[Change] {
    let before = |row| changes.partition_point(|change| change.row < row);
    &changes[before(rows.start)..before(rows.end)]
}

/// Takes the changes of one row off the front, and any before them.
pub(crate) fn take_row<'a>(changes: &mut &'a [Change], row: u64) -> &'a [Change] {
    let start = changes.iter().take_while(|change| change.row < row).count();
    let count = changes[start..].iter().take_while(|change| change.row == row).count();
    let (own, rest) = changes[start..].split_at(count);
    *changes = rest;
    own
}

/// Makes the records of one shard's rows for a file with another header.
pub(super) struct Splicer<'a> {
    source: &'a Shard,
    target: &'a Header,
    codec: Codec,
    stored: &'a [u8],
    /// For each new field, its position in the shard's own schema.
    origins: Vec<Option<usize>>,
    /// Whether a record that has no new value can stay as it is.
    pub keeps_raws: bool,
    pub keeps_blobs: bool,
}

impl<'a> Splicer<'a> {
    pub fn new(source: &'a Shard, target: &'a Header, revision: &'a Revision) -> Self {
        let codec = Codec::new(&target.schema, target.version);
        Self {
            origins: target.schema.fields().iter().map(|field| source.schema().position(field.name())).collect(),
            keeps_raws: codec.has_raws_of(&source.codec),
            keeps_blobs: codec.has_blobs_of(&source.codec),
            stored: &revision.stored,
            source,
            target,
            codec,
        }
    }

    fn rearranged<'b>(&'b self, old: &[&'b [u8]], changes: &[Change]) -> StoredValues<'b> {
        let mut new: StoredValues<'b> =
            self.origins.iter().map(|origin| origin.map_or(&[][..], |at| old[at])).collect();
        changes.iter().for_each(|change| new[change.field] = &self.stored[change.value.clone()]);
        new
    }

    /// Appends a row's new raw record to `out`. Returns whether that is the old one.
    pub fn raw(&self, records: &Records, row: usize, changes: &[Change], out: &mut Vec<u8>) -> Result<bool> {
        if self.keeps_raws && changes.is_empty() {
            out.extend_from_slice(records.raw(row));
            return Ok(true);
        }
        let mut old: StoredValues<'_> = smallvec![&[][..]; self.source.schema().fields().len()];
        self.source.codec.split_raw(records.raw(row), &mut old).map_err(|why| records.damaged(row, why))?;
        self.codec.join_raw(&self.rearranged(&old, changes), out);
        Ok(false)
    }

    /// As [`raw`](Self::raw), for the blob record.
    pub fn blob(&self, records: &Records, row: usize, changes: &[Change], out: &mut Vec<u8>) -> Result<bool> {
        if self.keeps_blobs && changes.is_empty() {
            out.extend_from_slice(records.blob(row));
            return Ok(true);
        }
        let damaged = |why| records.damaged(row, why);
        let fields = self.source.schema().fields();
        let version = self.source.header.version;
        let mut repacked = Vec::new();
        let mut old: StoredValues<'_> = smallvec![&[][..]; fields.len()];
        self.source.codec.split_blob(records.blob(row), &mut old).map_err(damaged)?;
        if version != self.target.version {
            for (position, field) in fields.iter().enumerate().filter(|(_, field)| field.kind().shape().is_some()) {
                let value = read_value(field.kind(), old[position], version).and_then(|cell| cell.to_value());
                let mut stored = Vec::new();
                write_value(field.kind(), &value.map_err(damaged)?, self.target.version, &mut stored)
                    .map_err(damaged)?;
                repacked.push((position, stored));
            }
        }
        repacked.iter().for_each(|(position, stored)| old[*position] = stored);
        self.codec.join_blob(&self.rearranged(&old, changes), out);
        Ok(false)
    }
}
