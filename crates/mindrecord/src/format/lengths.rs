//! The element counts of arrays that vary in length. They follow a file's last page: a directory, then the blocks.

use serde::{Deserialize, Serialize};

use super::table::crc;
use crate::{Field, FieldType, Schema};

/// The rows of every block but a file's last.
pub(crate) const BLOCK_ROWS: usize = 2048;
/// The bytes of one entry of the directory.
pub(crate) const ENTRY: usize = 16;

/// Where the directory is in the file, and its checksum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct DirectoryLink {
    pub at: u64,
    pub crc: u32,
}

/// One field's counts in one block.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BlockEntry {
    /// The field's elements in this block and those before it.
    pub total: u64,
    pub size: u32,
    pub crc: u32,
}

impl BlockEntry {
    pub fn parse(bytes: &[u8]) -> Self {
        let [total, rest] = bytemuck::pod_read_unaligned::<[u64; 2]>(bytes);
        Self { total, size: rest as u32, crc: (rest >> 32) as u32 }
    }

    fn to_bytes(self) -> [u8; ENTRY] {
        bytemuck::cast([self.total, u64::from(self.size) | u64::from(self.crc) << 32])
    }
}

/// The positions of the fields whose counts are stored, in the order of their stored names.
pub(crate) fn varying(schema: &Schema) -> Vec<usize> {
    let varies = |field: &Field| matches!(field.kind(), FieldType::Array(_, shape) if shape.contains(&-1));
    let mut positions: Vec<usize> = (0..schema.fields().len()).filter(|&at| varies(&schema.fields()[at])).collect();
    positions.sort_by_key(|&at| schema.fields()[at].stored_name());
    positions
}

/// Appends the least count, then what each count exceeds it by, in as few bytes as the greatest needs.
fn encode(counts: &[u32], out: &mut Vec<u8>) {
    let least = counts.iter().copied().min().unwrap_or(0);
    let spread = counts.iter().copied().max().unwrap_or(0) - least;
    let width = (u32::BITS - spread.leading_zeros()).div_ceil(8) as usize;
    out.extend(least.to_le_bytes());
    counts.iter().for_each(|count| out.extend_from_slice(&(count - least).to_le_bytes()[..width]));
}

/// The counts of a block of this many rows, unless it is damaged.
pub(crate) fn decode(bytes: &[u8], entry: &BlockEntry, rows: usize) -> Option<Vec<u32>> {
    let (least, rest) = bytes.split_first_chunk().filter(|_| crc(bytes) == entry.crc)?;
    let width = Some(rest.len() / rows).filter(|width| *width <= 4 && width * rows == rest.len())?;
    let excess = |row: usize| rest[row * width..][..width].iter().rfold(0, |sum, &byte| sum << 8 | u32::from(byte));
    (0..rows).map(|row| u32::from_le_bytes(*least).checked_add(excess(row))).collect()
}

/// Collects the counts of a file's rows. It holds about two bytes for each, and none for those that are all alike.
pub(crate) struct Builder {
    entries: Vec<BlockEntry>,
    blocks: Vec<u8>,
    /// For each field, the counts of the block that is being filled.
    open: Vec<Vec<u32>>,
}

/// A point that a [`Builder`] can go back to.
pub(crate) struct Mark(usize, usize, Vec<Vec<u32>>);

impl Builder {
    pub fn new(fields: usize) -> Self {
        Self { entries: Vec::new(), blocks: Vec::new(), open: vec![Vec::new(); fields] }
    }

    /// The reverse of [`finish`](Self::finish), for a file of so many rows. Gives nothing if a block is damaged.
    pub fn reopen(mut entries: Vec<BlockEntry>, mut blocks: Vec<u8>, fields: usize, rows: u64) -> Option<Self> {
        let mut rest = blocks.as_slice();
        entries
            .iter()
            .try_for_each(|entry| (crc(rest.split_off(..entry.size as usize)?) == entry.crc).then_some(()))?;
        let mut open = vec![Vec::new(); fields];
        let open_rows = (rows % BLOCK_ROWS as u64) as usize;
        for counts in open.iter_mut().rev().filter(|_| open_rows > 0) {
            let entry = entries.pop()?;
            *counts = decode(&blocks.split_off(blocks.len() - entry.size as usize), &entry, open_rows)?;
        }
        Some(Self { entries, blocks, open })
    }

    /// Takes a count of a row, whose fields come in order.
    #[inline]
    pub fn push(&mut self, field: usize, count: u32) {
        self.open[field].push(count);
        if field + 1 == self.open.len() && self.open[field].len() == BLOCK_ROWS {
            self.close_block();
        }
    }

    fn close_block(&mut self) {
        let fields = self.open.len();
        for counts in self.open.iter_mut().filter(|counts| !counts.is_empty()) {
            let before = self.entries.len().checked_sub(fields).map_or(0, |last| self.entries[last].total);
            let total = before + counts.iter().copied().map(u64::from).sum::<u64>();
            let start = self.blocks.len();
            encode(counts, &mut self.blocks);
            counts.clear();
            let block = &self.blocks[start..];
            self.entries.push(BlockEntry { total, size: block.len() as u32, crc: crc(block) });
        }
    }

    pub fn mark(&self) -> Mark {
        Mark(self.entries.len(), self.blocks.len(), self.open.clone())
    }

    pub fn go_back(&mut self, Mark(entries, bytes, open): Mark) {
        self.entries.truncate(entries);
        self.blocks.truncate(bytes);
        self.open = open;
    }

    /// The directory and the blocks.
    pub fn finish(mut self) -> [Vec<u8>; 2] {
        self.close_block();
        [self.entries.into_iter().flat_map(BlockEntry::to_bytes).collect(), self.blocks]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_come_back_from_as_few_bytes_as_they_need() {
        for (counts, width) in [([7, 7], 0), ([300, 555], 1), ([0, 256], 2), ([1 << 16, 0], 3), ([5, 1 << 28], 4)] {
            let mut builder = Builder::new(1);
            counts.iter().for_each(|&count| builder.push(0, count));
            let [directory, mut block] = builder.finish();
            let entry = BlockEntry::parse(&directory);
            assert_eq!((entry.total, block.len()), (u64::from(counts[0] + counts[1]), 4 + 2 * width));
            assert_eq!(decode(&block, &entry, 2).unwrap(), counts);
            block[0] ^= 1;
            assert_eq!(decode(&block, &entry, 2), None);
        }
    }
}
