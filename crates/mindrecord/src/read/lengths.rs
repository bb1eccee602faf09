//! How long each row's array is: from what the files store, or else from the rows.

use std::borrow::Cow;
use std::ops::{ControlFlow, Range};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Reader, Records, Shard};
use crate::format::lengths::{self, BLOCK_ROWS, BlockEntry, Builder, ENTRY};
use crate::format::table::crc;
use crate::storage::read_range;
use crate::{Cell, Error, FieldType, Result, check_interrupt, pool};

/// How many stored blocks stay in memory once they have been read: 32 MB. Any others are read for each use.
const KEPT_BLOCKS: usize = 2048;

/// The number of elements that each row has in one array field. Made by [`Reader::lengths`].
pub struct Lengths {
    /// A reader of this field alone.
    reader: Reader,
    blocks: Vec<Block>,
    kept: AtomicUsize,
    scanned: Vec<PathBuf>,
}

struct Block {
    rows: Range<u64>,
    /// Its elements, counted through all blocks.
    elements: Range<u64>,
    origin: Origin,
    /// Where each row ends, from the block's first element.
    ends: OnceLock<Vec<u64>>,
}

enum Origin {
    Stored {
        shard: usize,
        at: u64,
        entry: BlockEntry,
    },
    /// The field has a fixed shape of this many elements.
    Shape(u64),
    Rows,
}

impl Shard {
    fn stored_block(&self, at: u64, entry: &BlockEntry, rows: usize) -> Option<Vec<u32>> {
        lengths::decode(&read_range(self.input.as_ref(), at..at + u64::from(entry.size)).ok()?, entry, rows)
    }

    /// The entries of the directory and where it ends, if the file has a sound one.
    fn lengths_directory(&self, fields: usize) -> Option<(Vec<BlockEntry>, u64)> {
        let listing = self.header.seal.as_ref()?.lengths?;
        let size = self.rows().div_ceil(BLOCK_ROWS as u64) * (fields * ENTRY) as u64;
        let end = listing.at.checked_add(size).filter(|&end| end <= self.input.len())?;
        let directory =
            read_range(self.input.as_ref(), listing.at..end).ok().filter(|read| crc(read) == listing.crc)?;
        Some((directory.chunks(ENTRY).map(BlockEntry::parse).collect(), end))
    }

    /// The stored lengths, ready for more rows, if all of them are sound.
    pub(crate) fn lengths_builder(&self) -> Option<Builder> {
        let fields = lengths::varying(self.schema()).len();
        let (entries, start) = self.lengths_directory(fields)?;
        let size: u64 = entries.iter().map(|entry| u64::from(entry.size)).sum();
        Builder::reopen(entries, read_range(self.input.as_ref(), start..start + size).ok()?, fields, self.rows())
    }

    /// Where each block of a field is, and its entry, if the file has a sound directory.
    fn stored_lengths(&self, field: &str) -> Option<Vec<(u64, BlockEntry)>> {
        let fields = lengths::varying(self.schema());
        let number = fields.iter().position(|&position| self.schema().fields()[position].name() == field)?;
        let (entries, end) = self.lengths_directory(fields.len())?;
        let placed = entries
            .into_iter()
            .scan(end, |next, entry| Some((std::mem::replace(next, *next + u64::from(entry.size)), entry)));
        let own: Vec<_> = placed.skip(number).step_by(fields.len()).collect();
        let fits = |(at, entry): &(u64, BlockEntry)| {
            at + u64::from(entry.size) <= self.input.len() && entry.total <= self.data_size()
        };
        (own.last().is_none_or(fits) && own.is_sorted_by_key(|(_, entry)| entry.total)).then_some(own)
    }
}

fn blocks_of(rows: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    rows.clone().step_by(BLOCK_ROWS).map(move |start| start..rows.end.min(start + BLOCK_ROWS as u64))
}

fn running(counts: impl IntoIterator<Item = u64>) -> Vec<u64> {
    let add = |end: &mut u64, count| {
        *end += count;
        Some(*end)
    };
    counts.into_iter().scan(0, add).collect()
}

impl Block {
    fn new(rows: Range<u64>, size: u64, origin: Origin) -> Self {
        Self { rows, elements: 0..size, origin, ends: OnceLock::new() }
    }

    fn len(&self) -> usize {
        (self.rows.end - self.rows.start) as usize
    }
}

impl Reader {
    /// The lengths of an array field. Where a file stores them, this reads 16 bytes for each 2,048 rows. The rows of
    /// any other file are read on all cores, and `progress` then gets how many are done, and the total.
    pub fn lengths(&self, field: &str, progress: impl FnMut(u64, u64)) -> Result<Lengths> {
        let reader = self.select(&[field])?;
        let FieldType::Array(_, shape) = reader.schema().fields()[0].kind() else {
            return Err(Error::Usage(format!("{}: field {field:?} is no array", self.shards()[0].path().display())));
        };
        let fixed = (!shape.contains(&-1)).then(|| shape.iter().product::<i64>() as u64);
        let mut blocks = Vec::new();
        let mut scanned = Vec::new();
        for (number, shard) in self.shards().iter().enumerate().filter(|(_, shard)| shard.rows() > 0) {
            let rows = blocks_of(self.shard_rows(number));
            if let Some(count) = fixed {
                let block =
                    |rows: Range<u64>| Block::new(rows.clone(), count * (rows.end - rows.start), Origin::Shape(count));
                blocks.extend(rows.map(block));
            } else if let Some(stored) = shard.stored_lengths(field) {
                let before = [0].into_iter().chain(stored.iter().map(|(_, entry)| entry.total));
                blocks.extend(rows.zip(&stored).zip(before).map(|((rows, &(at, entry)), before)| {
                    Block::new(rows, entry.total - before, Origin::Stored { shard: number, at, entry })
                }));
            } else {
                scanned.push(shard.path());
                blocks.extend(rows.map(|rows| Block::new(rows, 0, Origin::Rows)));
            }
        }
        let mut lengths = Lengths { reader: reader.unfiltered(), blocks, kept: AtomicUsize::new(0), scanned };
        if let Some(rows) = &self.view.rows {
            lengths = lengths.narrowed(reader, rows)?;
        }
        lengths.scan(progress)?;
        let mut total = 0;
        for block in &mut lengths.blocks {
            let size = block.ends.get().map_or(block.elements.end, |ends| ends[ends.len() - 1]);
            block.elements = total..total + size;
            total += size;
        }
        Ok(lengths)
    }

    /// Which field's stored lengths do not match their checksums, for a reader of one shard.
    pub(crate) fn lengths_fault(&self) -> Result<Option<String>> {
        let shard = &self.shards()[0];
        let has_lengths = shard.header.seal.as_ref().is_some_and(|seal| seal.lengths.is_some());
        for position in lengths::varying(shard.schema()).into_iter().filter(|_| has_lengths) {
            check_interrupt()?;
            let name = shard.schema().fields()[position].name();
            let is_sound = |(rows, (at, entry)): (Range<u64>, &(u64, BlockEntry))| {
                shard.stored_block(*at, entry, rows.count()).is_some()
            };
            if !shard.stored_lengths(name).is_some_and(|stored| blocks_of(0..shard.rows()).zip(&stored).all(is_sound)) {
                return Ok(Some(format!("the stored lengths of {name:?} are damaged")));
            }
        }
        Ok(None)
    }
}

impl Lengths {
    /// For a reader of just these rows, which are in order.
    fn narrowed(self, reader: Reader, rows: &[u64]) -> Result<Self> {
        let blocks: Vec<_> = blocks_of(0..reader.len()).map(|rows| Block::new(rows, 0, Origin::Rows)).collect();
        for (block, rows) in blocks.iter().zip(rows.chunks(BLOCK_ROWS)).filter(|_| self.scanned.is_empty()) {
            check_interrupt()?;
            let mut counts = Vec::with_capacity(rows.len());
            let mut rest = rows;
            while let Some(first) = rest.first() {
                let whole = &self.blocks[self.blocks.partition_point(|whole| whole.rows.end <= *first)];
                let ends = self.ends(whole)?;
                let within = rest.partition_point(|row| *row < whole.rows.end);
                counts.extend(rest[..within].iter().map(|row| count(&ends, (row - whole.rows.start) as usize)));
                rest = &rest[within..];
            }
            block.ends.get_or_init(|| running(counts));
        }
        Ok(Self { reader, blocks, ..self })
    }

    /// Fills the blocks whose lengths are not stored, by reading their rows.
    fn scan(&self, mut progress: impl FnMut(u64, u64)) -> Result<()> {
        let is_wanted = |block: &&Block| matches!(block.origin, Origin::Rows) && block.ends.get().is_none();
        let wanted: Vec<&Block> = self.blocks.iter().filter(is_wanted).collect();
        let total = wanted.iter().map(|block| block.len() as u64).sum();
        let fill = |block: &&Block| self.read_rows(block).map(|ends| _ = block.ends.get_or_init(|| ends));
        let rows_done = running(wanted.iter().map(|block| block.len() as u64));
        let tell = |blocks: usize| progress(rows_done[blocks - 1], total);
        pool::map(&wanted, self.reader.threads(wanted.len()), fill, tell).map(drop)
    }

    fn read_rows(&self, block: &Block) -> Result<Vec<u64>> {
        let mut counts = Vec::new();
        let mut records = Records::default();
        let mut rest = block.rows.clone();
        while !rest.is_empty() {
            check_interrupt()?;
            let chunk = self.reader.chunk(rest.clone());
            rest.start = chunk.end;
            self.reader.fetch_existing(chunk, &mut records)?;
            for row in 0..records.len() {
                records.decode(row, |_, cell| {
                    counts.extend(if let Cell::Array(array) = cell { Some(array.count() as u64) } else { None })
                })?;
            }
        }
        Ok(running(counts))
    }

    /// An append that was cut off may have written over a stored block. Its lengths then come from its rows.
    fn ends<'a>(&self, block: &'a Block) -> Result<Cow<'a, [u64]>> {
        if let Some(ends) = block.ends.get() {
            return Ok(ends.into());
        }
        let known = match &block.origin {
            Origin::Shape(count) => return Ok(running(std::iter::repeat_n(*count, block.len())).into()),
            Origin::Stored { shard, at, entry } => self.reader.shards()[*shard].stored_block(*at, entry, block.len()),
            Origin::Rows => None,
        };
        let ends =
            known.map_or_else(|| self.read_rows(block), |counts| Ok(running(counts.into_iter().map(u64::from))))?;
        if ends.last() != Some(&(block.elements.end - block.elements.start)) {
            let (shard, row) = self.reader.locate(block.rows.start);
            return Err(shard.damaged(row as u32, "the stored lengths do not add up from here; repair the dataset"));
        }
        let is_kept = self.kept.fetch_add(1, Ordering::Relaxed) < KEPT_BLOCKS;
        Ok(if is_kept { block.ends.get_or_init(|| ends).into() } else { ends.into() })
    }

    /// The length of each of these rows.
    pub(crate) fn counts(&self, rows: Range<u64>) -> Result<Vec<u32>> {
        let mut counts = Vec::with_capacity((rows.end - rows.start) as usize);
        let first = self.blocks.partition_point(|block| block.rows.end <= rows.start);
        for block in self.blocks[first..].iter().take_while(|block| block.rows.start < rows.end) {
            let ends = self.ends(block)?;
            let own = rows.start.max(block.rows.start)..rows.end.min(block.rows.end);
            counts.extend(own.map(|row| count(&ends, (row - block.rows.start) as usize) as u32));
        }
        Ok(counts)
    }

    /// The elements of all rows.
    pub fn total(&self) -> u64 {
        self.blocks.last().map_or(0, |block| block.elements.end)
    }

    /// The files whose rows were read, since they store no lengths. [`repair`](crate::repair) can add them.
    pub fn scanned(&self) -> &[PathBuf] {
        &self.scanned
    }

    /// Lays the rows end to end with `gap` places after each, and visits them from the one that has the place `start`.
    /// `visit` gets a row's number, its length, and how many of its places come before `start`.
    pub fn walk(&self, start: u64, gap: u64, mut visit: impl FnMut(u64, u64, u64) -> ControlFlow<()>) -> Result<()> {
        let first = self.blocks.partition_point(|block| block.elements.end + block.rows.end * gap <= start);
        for block in &self.blocks[first..] {
            let ends = self.ends(block)?;
            let place = |row: usize| {
                block.elements.start + ends[..row].last().unwrap_or(&0) + (block.rows.start + row as u64) * gap
            };
            // Bisects for the last row that begins at `start` or before it.
            let mut row = 0;
            let mut after = ends.len();
            while row + 1 < after {
                let middle = row.midpoint(after);
                (row, after) = if place(middle) <= start { (middle, after) } else { (row, middle) };
            }
            for row in row..ends.len() {
                if visit(block.rows.start + row as u64, count(&ends, row), start.saturating_sub(place(row))).is_break()
                {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// The first row whose length differs in another field of the same reader, and its two lengths.
    pub fn first_difference(&self, other: &Self) -> Result<Option<(u64, [u64; 2])>> {
        for (own, theirs) in self.blocks.iter().zip(&other.blocks) {
            if let (Origin::Stored { entry: a, .. }, Origin::Stored { entry: b, .. }) = (&own.origin, &theirs.origin)
                && (a.total, a.crc) == (b.total, b.crc)
            {
                continue;
            }
            let both = [self.ends(own)?, other.ends(theirs)?];
            if let Some(row) = both[0].iter().zip(&*both[1]).position(|(a, b)| a != b) {
                return Ok(Some((own.rows.start + row as u64, both.map(|ends| count(&ends, row)))));
            }
        }
        Ok(None)
    }
}

fn count(ends: &[u64], row: usize) -> u64 {
    ends[row] - ends[..row].last().unwrap_or(&0)
}
