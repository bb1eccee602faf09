//! Reads a part of a long array, and not its whole row.
//!
//! A row has one checksum, so it must have been read whole once. That gives an [`ArrayIndex`], whose own checksums
//! then vouch for any part.

use std::ops::Range;

use super::gather::{RangeRead, gather};
use super::{Reader, Records};
use crate::format::StoredArray;
use crate::format::sections::Sections;
use crate::{Error, Result};

/// Where the elements of one array of one row lie. It takes 8 bytes for each 512 of them.
pub struct ArrayIndex {
    shard: usize,
    row: u32,
    /// Where its payload starts in the file.
    position: u64,
    sections: Sections,
}

impl ArrayIndex {
    /// The number of elements.
    pub fn count(&self) -> usize {
        self.sections.count()
    }

    /// The bytes that it takes.
    pub fn memory(&self) -> usize {
        size_of::<Self>() + self.sections.memory()
    }
}

impl Records {
    /// The index of an array that [`decode`](Self::decode) has given for this row, unless the array is malformed.
    pub fn index_array(&self, row: usize, array: &StoredArray<'_>) -> Option<ArrayIndex> {
        let entry = &self.entries[row];
        let offset = array.offset_in(self.blob(row))?;
        let position = self.shard(row).header.position(entry.place.blob_page, entry.place.blob.0) + offset as u64;
        Some(ArrayIndex { shard: entry.shard, row: entry.place.row, position, sections: Sections::of(array)? })
    }
}

/// Parts of arrays, filled by [`Reader::fetch_parts`]. Reuse one to spare allocations.
#[derive(Default)]
pub struct ArrayParts {
    buffer: Vec<u8>,
    payloads: Vec<(Range<usize>, Vec<u8>)>,
}

impl Reader {
    /// Reads some elements, one at least, of each of these arrays of its rows. It returns whether the bytes are still
    /// those from which the indexes were made. If not, reading the rows tells what has happened.
    pub fn fetch_parts(&self, wanted: &[(&ArrayIndex, Range<usize>)], parts: &mut ArrayParts) -> Result<bool> {
        let ranges = wanted.iter().flat_map(|(index, elements)| {
            index.sections.ranges(elements).map(|range| RangeRead {
                shard: &self.shards()[index.shard],
                row: index.row,
                start: index.position + range.start as u64,
                length: range.len(),
                cached: false,
                is_lone: false,
            })
        });
        let reads: Vec<_> = ranges.collect();
        gather(&reads, None, &mut parts.buffer)?;
        parts.payloads.resize_with(parts.payloads.len().max(wanted.len()), Default::default);
        let mut rest = parts.buffer.as_slice();
        let mut fetched = wanted.iter().zip(reads.chunks(2)).zip(&mut parts.payloads);
        Ok(fetched.all(|(((index, elements), reads), (held, payload))| {
            held.clone_from(elements);
            let bytes = rest.split_off(..reads[0].length + reads[1].length).expect("they were gathered");
            index.sections.check(elements, bytes, payload)
        }))
    }

    /// Writes elements to `out`, which they must fill, from the part with this number. It was fetched with `index`.
    pub fn unpack_part(
        &self,
        parts: &ArrayParts,
        number: usize,
        index: &ArrayIndex,
        elements: Range<usize>,
        out: &mut [u8],
    ) -> Result<()> {
        let (held, payload) = &parts.payloads[number];
        let outcome = index.sections.unpack(held, payload, elements, out);
        outcome.map_err(|reason| self.damaged_array(index, reason))
    }

    /// The error for an array that the caller finds impossible. It names the file and the row.
    pub fn damaged_array(&self, index: &ArrayIndex, reason: impl Into<String>) -> Error {
        self.shards()[index.shard].damaged(index.row, reason)
    }
}
