//! The two files of one shard, as they are written.

use std::io;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use super::encoded::{Encoded, StoredBlobs};
use super::indexer::Indexer;
use super::lengths::Measuring;
use super::placement::PlacedRun;
use crate::format::header::{Header, Seal};
use crate::format::layout;
use crate::format::lengths::{self, DirectoryLink};
use crate::format::page::{Page, Place};
use crate::format::record::Codec;
use crate::format::table::{self, Slot};
use crate::format::{Cell, Malformed};
use crate::index::Mark;
use crate::storage::Output;

/// Smaller writes are gathered before they are written.
const DIRECT_WRITE: usize = 64 << 10;
/// From this size on, reserving the space for raw records at once costs less than the file system takes to do so block by block.
const RESERVED_RAW: usize = 256 << 10;
/// Once a blob page holds the first figure, disk space is reserved up to as much again, and at most the second.
const RESERVE: RangeInclusive<u32> = 1 << 20..=8 << 20;

pub(super) struct ShardWriter {
    /// None if the data file stays as it is.
    data: Option<Box<dyn Output>>,
    /// None for as long as the old index is to stay as it is.
    indexer: Option<Indexer>,
    codec: Codec,
    /// With the pages so far.
    header: Header,
    seal: Seal,
    /// If an end mark was taken off the list, the pages that were left. It is needed again unless more are added.
    marked_after: Option<usize>,
    /// None if the file is to get no new lengths.
    lengths: Option<Measuring>,
    filling: Option<Filling>,
    /// The end of the disk space that was reserved last.
    reserved: u64,
    before_trial: Option<BeforeTrial>,
}

/// The pages that are being filled.
#[derive(Clone, Copy)]
struct Filling {
    raw_page: u32,
    blob_page: u32,
    /// The bytes of the blob page that are [settled](Output::settle).
    settled: u32,
}

/// A shard as it was before it got rows of a batch that may yet be refused.
struct BeforeTrial {
    trial: u64,
    pages: Vec<Page>,
    digest: u32,
    filling: Option<Filling>,
    index: Mark,
    lengths: Option<lengths::Mark>,
}

impl ShardWriter {
    /// `header` has the pages that `data` has already, and the seal that describes them.
    pub fn new(
        data: Option<Box<dyn Output>>,
        indexer: Option<Indexer>,
        mut header: Header,
        seal: Seal,
        lengths: Option<Measuring>,
    ) -> Self {
        let marked_after = layout::remove_end_mark(&mut header.pages).then_some(header.pages.len());
        let codec = Codec::new(&header.schema, header.version);
        Self {
            data,
            indexer,
            codec,
            header,
            seal,
            marked_after,
            lengths,
            filling: None,
            reserved: 0,
            before_trial: None,
        }
    }

    /// Gives a shard that has kept its old index a new one, before it gets rows.
    pub fn start_index(&mut self, indexer: Indexer) {
        self.indexer = Some(indexer);
    }

    #[inline]
    fn indexer(&mut self) -> &mut Indexer {
        self.indexer.as_mut().expect("a shard that gets rows has a new index")
    }

    /// Sorts the rows that wait for it, in a shard that will get no more.
    pub fn leave(&mut self) -> io::Result<()> {
        self.indexer().builder.pause()
    }

    /// Writes this shard's runs, which are in order.
    pub fn write(&mut self, encoded: &Encoded, runs: &[PlacedRun], room: usize) -> io::Result<()> {
        runs.chunk_by(|a, b| a.trial == b.trial).try_for_each(|runs| {
            if let Some(trial) =
                runs[0].trial.filter(|&trial| self.before_trial.as_ref().is_none_or(|old| old.trial != trial))
            {
                let pages = self.header.pages.clone();
                let digest = self.seal.digest;
                let filling = self.filling;
                let index = self.indexer().builder.mark();
                let lengths = self.lengths.as_ref().map(|lengths| lengths.builder.mark());
                self.before_trial = Some(BeforeTrial { trial, pages, digest, filling, index, lengths });
            }
            self.write_runs(encoded, runs, room)
        })
    }

    /// Forgets the rows of a trial. Their bytes lie in what is unused space again.
    pub fn take_back(&mut self, trial: u64) {
        if let Some(before) = self.before_trial.take_if(|before| before.trial == trial) {
            self.header.pages = before.pages;
            self.seal.digest = before.digest;
            self.filling = before.filling;
            self.indexer().builder.go_back(before.index);
            self.lengths.iter_mut().zip(before.lengths).for_each(|(lengths, mark)| lengths.builder.go_back(mark));
        }
    }

    fn write_runs(&mut self, encoded: &Encoded, runs: &[PlacedRun], room: usize) -> io::Result<()> {
        let mut data = self.data.take().expect("a shard that gets rows has an output");
        let mut raws = Gathered::default();
        let mut blobs = Gathered::default();
        let mut cells = Vec::new();
        for same_raw_page in runs.chunk_by(|a, b| a.start.raw_page == b.start.raw_page) {
            let mut slots = Vec::new();
            for run in same_raw_page {
                if self.filling.is_none_or(|filling| filling.blob_page != run.start.blob_page) {
                    blobs.flush(data.as_mut())?;
                    self.turn_page(run, data.as_mut())?;
                }
                let raw = encoded.raws(&run.rows);
                let at = run.start;
                let start = self.header.position(at.raw_page, at.raw_used);
                if raw.len() >= RESERVED_RAW {
                    data.reserve(start..start + raw.len() as u64);
                }
                raws.push(start, raw, data.as_mut())?;
                // Writing has brought the records into this core's cache.
                self.describe(encoded, run, &mut slots, &mut cells).map_err(io::Error::other)?;
                if let Some(stored) = &encoded.stored_blobs {
                    copy_blobs(encoded, stored, run, self.header.position(at.blob_page, at.blob_used), data.as_mut())?;
                    continue;
                }
                let blob = encoded.blobs(&run.rows);
                if fills_blob_pages(run.rows.len(), raw.len(), blob.len()) {
                    self.reserve(at.blob_page, at.blob_used, blob.len() as u32, data.as_mut());
                }
                blobs.push(self.header.position(at.blob_page, at.blob_used), blob, data.as_mut())?;
            }
            raws.flush(data.as_mut())?;
            slots.reverse();
            let first = same_raw_page[0].start;
            let start = table::slots_start(self.header.page_size, first.slots, slots.len() as u32);
            data.write_at(self.header.position(first.raw_page, start), slots.as_flattened())?;
            self.indexer().builder.flush(room)?;
        }
        blobs.flush(data.as_mut())?;
        if let Some(Filling { blob_page: page, settled, .. }) = &mut self.filling {
            let used = self.header.pages[*page as usize].used;
            data.settle(self.header.position(*page, *settled)..self.header.position(*page, used))?;
            *settled = used;
        }
        self.data = Some(data);
        Ok(())
    }

    /// Reserves space for `length` bytes from `start` in a blob page, and for the rows that are likely to follow.
    fn reserve(&mut self, page: u32, start: u32, length: u32, data: &mut dyn Output) {
        let end = start + length;
        let at = |offset| self.header.position(page, offset);
        if end >= *RESERVE.start() && at(end) > self.reserved {
            let until = at(self.header.page_size.min(end + end.min(*RESERVE.end())));
            data.reserve(at(start)..until);
            self.reserved = until;
        }
    }

    /// Settles the pages that `run` leaves behind, and lists those that it starts.
    fn turn_page(&mut self, run: &PlacedRun, data: &mut dyn Output) -> io::Result<()> {
        if let Some(Filling { raw_page, blob_page, settled }) = self.filling {
            data.settle(self.header.position(blob_page, settled)..self.header.position(blob_page + 1, 0))?;
            if raw_page != run.start.raw_page {
                data.settle(self.header.position(raw_page, 0)..self.header.position(raw_page + 1, 0))?;
            }
        }
        self.filling = Some(Filling {
            raw_page: run.start.raw_page,
            blob_page: run.start.blob_page,
            settled: run.start.blob_used,
        });
        run.start.start_pages(&mut self.header.pages);
        Ok(())
    }

    /// Enters a run's rows in the table, the index, the lengths and the page list.
    fn describe<'a>(
        &mut self,
        encoded: &'a Encoded,
        run: &PlacedRun,
        slots: &mut Vec<[u8; table::SLOT]>,
        cells: &mut Vec<Cell<'a>>,
    ) -> Result<(), Malformed> {
        let mut cursor = run.start;
        for row in run.rows.clone() {
            let raw = encoded.raw(row);
            let before = cursor;
            cursor.advance(raw.len() as u32, encoded.blob_size(row) as u32);
            let place = Place {
                row: before.rows,
                group: cursor.groups - 1,
                raw_page: cursor.raw_page,
                raw: (before.raw_used, cursor.raw_used),
                blob_page: cursor.blob_page,
                blob: (before.blob_used, cursor.blob_used),
            };
            let [raw_crc, blob_crc] = encoded.crcs[row];
            slots.push(Slot::new(&place, [raw_crc, blob_crc]).to_bytes());
            self.seal.digest = table::extend_digest(self.seal.digest, raw_crc, blob_crc);
            self.indexer().push(&place, raw, cells)?;
            match &encoded.stored_blobs {
                Some(stored) => self.lengths.iter_mut().for_each(|lengths| lengths.push_counted(&stored.counts, row)),
                // A copied record that cannot be decoded stays as it is, and the file does without lengths.
                None => _ = self.lengths.take_if(|lengths| lengths.push(&self.codec, encoded.blob(row)).is_err()),
            }
        }
        cursor.update_pages(&mut self.header.pages);
        Ok(())
    }

    /// Completes both files as shard `position` of `names`.
    /// With `live`, the data file is in use under its old header, so the new one is returned and not written.
    pub fn finish(self, names: Arc<[String]>, position: usize, live: bool) -> io::Result<Option<Vec<u8>>> {
        let Self { data, indexer, mut header, mut seal, marked_after, lengths, .. } = self;
        if marked_after == Some(header.pages.len()) {
            layout::add_end_mark(&mut header.pages);
        }
        if let Some(indexer) = indexer {
            let (index, sorted) = indexer.builder.finish(&names[position])?;
            seal.index = Some(index);
            seal.sorted = sorted;
        }
        let mut header = Header { shard_names: names, shard_id: Some(position), seal: Some(seal), ..header };
        let stored = header.data_end().zip(lengths).map(|(at, lengths)| (at, lengths.builder.finish()));
        if let (Some((at, [directory, _])), Some(seal)) = (&stored, &mut header.seal) {
            seal.lengths = Some(DirectoryLink { at: *at, crc: table::crc(directory) });
        }
        let bytes = fitted(&mut header)?;
        if let Some(mut data) = data {
            // A last zero byte keeps a value that ends in ENCRYPT or HASH from being taken for a trailer.
            let mut sections = stored.iter().flat_map(|(_, sections)| sections).map(Vec::as_slice).chain([&[0][..]]);
            let append = |at: u64, section: &[u8]| data.write_at(at, section).map(|()| at + section.len() as u64);
            let end = header.data_end().map(|end| sections.try_fold(end, append)).transpose()?;
            if !live {
                data.write_at(0, &bytes)?;
            }
            data.finish(end.unwrap_or(if live { header.header_size.into() } else { bytes.len() as u64 }))?;
        }
        Ok(live.then_some(bytes))
    }
}

/// A header's bytes. One that is full does without the oldest edits of its log, and then without what only saves work.
fn fitted(header: &mut Header) -> io::Result<Vec<u8>> {
    loop {
        let bytes = header.to_bytes();
        if bytes.len() <= header.header_size as usize {
            return Ok(bytes);
        }
        let seal = header.seal.as_mut().expect("our headers have a seal");
        if let Some(history) = seal.history.as_mut().filter(|history| !history.log.is_empty()) {
            history.log.drain(..history.log.len().div_ceil(2));
        } else if seal.index.take().is_none() {
            let plain = Seal { lengths: None, sorted: None, origin: None, ..seal.clone() };
            if std::mem::replace(seal, plain) == *seal {
                let reason =
                    "the header has no room for the shards' names; choose a shorter name, or convert the dataset";
                return Err(io::Error::other(reason));
            }
        }
    }
}

/// Copies a run's blob records from their file to `position`, with one call for all that lie together.
fn copy_blobs(
    encoded: &Encoded,
    stored: &StoredBlobs,
    run: &PlacedRun,
    mut position: u64,
    data: &mut dyn Output,
) -> io::Result<()> {
    let mut spans: Vec<Range<u64>> = Vec::new();
    for row in run.rows.clone() {
        let span = stored.starts[row]..stored.starts[row] + encoded.blob_size(row) as u64;
        match spans.last_mut() {
            Some(last) if last.end == span.start => last.end = span.end,
            _ => spans.push(span),
        }
    }
    let size: u64 = spans.iter().map(|span| span.end - span.start).sum();
    if size >= u64::from(*RESERVE.start()) {
        data.reserve(position..position + size);
    }
    for span in spans {
        let length = span.end - span.start;
        data.copy_from(stored.input.as_ref(), span, position)?;
        position += length;
    }
    Ok(())
}

/// Whether rows like these use up what is reserved. A page ends early for a large row, or when the raw page is full.
fn fills_blob_pages(rows: usize, raw_bytes: usize, blob_bytes: usize) -> bool {
    blob_bytes <= rows * *RESERVE.start() as usize && blob_bytes >= 16 * (raw_bytes + rows * table::SLOT)
}

/// Joins small writes that follow each other in the file.
#[derive(Default)]
struct Gathered {
    position: u64,
    bytes: Vec<u8>,
}

impl Gathered {
    fn push(&mut self, position: u64, bytes: &[u8], output: &mut dyn Output) -> io::Result<()> {
        if bytes.len() >= DIRECT_WRITE || position != self.position + self.bytes.len() as u64 {
            self.flush(output)?;
            self.position = position;
        }
        if bytes.len() >= DIRECT_WRITE {
            return output.write_at(position, bytes);
        }
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }

    fn flush(&mut self, output: &mut dyn Output) -> io::Result<()> {
        if !self.bytes.is_empty() {
            output.write_at(self.position, &self.bytes)?;
            self.bytes.clear();
        }
        Ok(())
    }
}
