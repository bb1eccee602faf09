//! Rows as records, on their way to the files.

use std::ops::Range;

use crate::format::table;

#[derive(Default)]
pub(super) struct Encoded {
    pub raw: Vec<u8>,
    pub blob: Vec<u8>,
    /// Where each row ends in the two.
    ends: Vec<(usize, usize)>,
    /// Of each row's two records, taken while they are still in the processor's cache.
    pub crcs: Vec<[u32; 2]>,
}

impl Encoded {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// The bytes that the rows take in memory.
    pub fn size(&self) -> usize {
        self.raw.len() + self.blob.len() + size_of_val(&*self.ends) + size_of_val(&*self.crcs)
    }

    /// Makes a row of what was appended since the last.
    #[inline]
    pub fn end_row(&mut self) {
        let (raw, blob) = self.start(self.len());
        self.crcs.push([&self.raw[raw..], &self.blob[blob..]].map(table::crc));
        self.ends.push((self.raw.len(), self.blob.len()));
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

    /// The raw records and the blob records of several rows.
    pub fn records(&self, rows: &Range<usize>) -> (&[u8], &[u8]) {
        let start = self.start(rows.start);
        let end = self.start(rows.end);
        (&self.raw[start.0..end.0], &self.blob[start.1..end.1])
    }
}
