//! Rows as records, on their way to the files.

use std::ops::Range;
use std::sync::Arc;

use crate::format::table;
use crate::storage::Input;

/// Blob records that are still in another file.
pub(super) struct StoredBlobs {
    pub input: Arc<dyn Input>,
    /// Where each row's is.
    pub starts: Vec<u64>,
    /// For each row, the elements of each array that varies in length.
    pub counts: Vec<u32>,
}

#[derive(Default)]
pub(super) struct Encoded {
    pub raw: Vec<u8>,
    pub blob: Vec<u8>,
    /// Where each row ends in the two.
    ends: Vec<(usize, usize)>,
    /// The checksums of each row's two records, taken while they are still in the processor's cache.
    pub crcs: Vec<[u32; 2]>,
    /// If present, it takes the place of `blob` for all the rows.
    pub stored_blobs: Option<StoredBlobs>,
    /// Whether the first row is to start a group.
    pub starts_group: bool,
}

impl Encoded {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// The bytes that the rows take.
    pub fn size(&self) -> usize {
        self.raw.len() + self.start(self.len()).1 + size_of_val(&*self.ends) + size_of_val(&*self.crcs)
    }

    /// Makes a row of what was appended since the last.
    #[inline]
    pub fn end_row(&mut self) {
        let (raw, blob) = self.start(self.len());
        self.crcs.push([&self.raw[raw..], &self.blob[blob..]].map(table::crc));
        self.ends.push((self.raw.len(), self.blob.len()));
    }

    /// As [`end_row`](Self::end_row), but leaves the checksums to [`check_rows`](Self::check_rows).
    #[inline]
    pub fn end_unchecked_row(&mut self) {
        self.ends.push((self.raw.len(), self.blob.len()));
    }

    /// Takes the checksums that are missing. In a loop of their own, the processor works on several at once.
    pub fn check_rows(&mut self) {
        for row in self.crcs.len()..self.len() {
            self.crcs.push([table::crc(self.raw(row)), table::crc(self.blob(row))]);
        }
    }

    /// As [`end_row`](Self::end_row), for records whose checksums are known.
    pub fn end_checked_row(&mut self, blob_size: usize, crcs: [u32; 2]) {
        self.crcs.push(crcs);
        self.ends.push((self.raw.len(), self.start(self.len()).1 + blob_size));
    }

    /// Adds a row that is encoded already.
    pub fn push_records(&mut self, raw: &[u8], blob: &[u8]) {
        self.raw.extend_from_slice(raw);
        self.blob.extend_from_slice(blob);
        self.end_row();
    }

    /// Keeps the first `rows` rows, and nothing after them.
    pub fn truncate(&mut self, rows: usize) {
        let (raw, blob) = self.start(rows);
        self.ends.truncate(rows);
        self.crcs.truncate(rows);
        self.raw.truncate(raw);
        self.blob.truncate(blob);
        if rows == 0 {
            self.stored_blobs = None;
            self.starts_group = false;
        }
    }

    #[inline]
    fn start(&self, row: usize) -> (usize, usize) {
        row.checked_sub(1).map_or((0, 0), |before| self.ends[before])
    }

    #[inline]
    pub fn raw(&self, row: usize) -> &[u8] {
        &self.raw[self.start(row).0..self.ends[row].0]
    }

    #[inline]
    pub fn blob(&self, row: usize) -> &[u8] {
        &self.blob[self.start(row).1..self.ends[row].1]
    }

    #[inline]
    pub fn blob_size(&self, row: usize) -> usize {
        self.ends[row].1 - self.start(row).1
    }

    /// The raw records of several rows.
    pub fn raws(&self, rows: &Range<usize>) -> &[u8] {
        &self.raw[self.start(rows.start).0..self.start(rows.end).0]
    }

    /// The blob records of several rows.
    pub fn blobs(&self, rows: &Range<usize>) -> &[u8] {
        &self.blob[self.start(rows.start).1..self.start(rows.end).1]
    }
}
