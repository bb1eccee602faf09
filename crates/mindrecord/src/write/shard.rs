//! The two files of one shard, as they are written.

use std::io;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::encoded::Encoded;
use super::lengths::Measuring;
use super::placement::PlacedRun;
use crate::format::header::{Header, Seal};
use crate::format::lengths::{self, DirectoryLink};
use crate::format::page::{Page, Place};
use crate::format::record::{Codec, PREFIX};
use crate::format::table::{self, Slot};
use crate::format::{Cell, Malformed};
use crate::index::{IndexBuilder, Mark};
use crate::storage::Output;

/// Smaller writes are gathered before they are written.
const DIRECT_WRITE: usize = 64 << 10;
/// Once a blob page holds the first figure, disk space is reserved up to as much again, and at most the second.
const RESERVE: RangeInclusive<u32> = 1 << 20..=8 << 20;

pub(super) struct ShardWriter {
    /// None if the data file stays as it is.
    data: Option<Box<dyn Output>>,
    index: IndexBuilder,
    /// For each field of the schema.
    is_indexed: Vec<bool>,
    codec: Arc<Codec>,
    /// With the pages so far.
    header: Header,
    seal: Seal,
    /// None if the file is to get no new lengths.
    lengths: Option<Measuring>,
    /// The raw page and the blob page that are being filled, and how much of the second is settled.
    filling: Option<(u32, u32, u32)>,
    /// The end of the disk space that was reserved last.
    reserved: u64,
    before_trial: Option<BeforeTrial>,
}

/// A shard as it was before it got rows of a batch that may yet be refused.
struct BeforeTrial {
    trial: u64,
    pages: Vec<Page>,
    digest: u32,
    filling: Option<(u32, u32, u32)>,
    index: Mark,
    lengths: Option<lengths::Mark>,
}

impl ShardWriter {
    /// `header` has the pages that `data` has already, and the seal that describes them.
    pub fn new(
        data: Option<Box<dyn Output>>,
        index: Box<dyn Output>,
        header: Header,
        seal: Seal,
        lengths: Option<Measuring>,
    ) -> Self {
        let index = IndexBuilder::new(&header.schema, index);
        let codec = Codec::new(&header.schema, header.version);
        Self {
            data,
            index,
            is_indexed: (0..header.schema.fields().len()).map(|field| header.schema.index.contains(&field)).collect(),
            codec: Arc::new(codec),
            header,
            seal,
            lengths,
            filling: None,
            reserved: 0,
            before_trial: None,
        }
    }

    /// Adds a row to the index. `cells` is scratch space.
    #[inline]
    pub fn index_row<'a>(&mut self, place: &Place, raw: &'a [u8], cells: &mut Vec<Cell<'a>>) -> Result<(), Malformed> {
        let schema = &self.header.schema;
        if !schema.index.is_empty() {
            cells.resize(schema.fields().len(), Cell::Bool(false));
            let is_indexed = |position: usize| self.is_indexed[position];
            self.codec.decode_raw(&raw[PREFIX..], is_indexed, |position, cell| cells[position] = cell)?;
        }
        self.index.push(place, schema.index.iter().map(|&position| cells[position]));
        Ok(())
    }

    /// `room` is the memory that rows may take while they wait to be sorted.
    pub fn flush_index(&mut self, room: usize) -> io::Result<()> {
        self.index.flush(room)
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
                let index = self.index.mark();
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
            self.index.go_back(before.index);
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
                if self.filling.is_none_or(|(_, blob_page, _)| blob_page != run.start.blob_page) {
                    blobs.flush(data.as_mut())?;
                    self.turn_page(run, data.as_mut())?;
                }
                self.describe(encoded, run, &mut slots, &mut cells).map_err(io::Error::other)?;
                let (raw, blob) = encoded.records(&run.rows);
                let at = run.start;
                raws.push(self.header.position(at.raw_page, at.raw_used), raw, data.as_mut())?;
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
            self.index.flush(room)?;
        }
        blobs.flush(data.as_mut())?;
        if let Some((_, page, settled)) = &mut self.filling {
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
        if let Some((raw_page, blob_page, settled)) = self.filling {
            data.settle(self.header.position(blob_page, settled)..self.header.position(blob_page + 1, 0))?;
            if raw_page != run.start.raw_page {
                data.settle(self.header.position(raw_page, 0)..self.header.position(raw_page + 1, 0))?;
            }
        }
        self.filling = Some((run.start.raw_page, run.start.blob_page, run.start.blob_used));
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
            let blob = encoded.blob(row);
            let before = cursor;
            cursor.advance(raw.len() as u32, blob.len() as u32);
            let raw_end = cursor.raw_used;
            let blob_end = cursor.blob_used;
            let [raw_crc, blob_crc] = encoded.crcs[row];
            let [raw_sum, blob_sum] = [raw_crc, blob_crc].map(|crc| table::checksum(crc, before.rows, blob_end));
            slots.push(Slot { raw_end, blob_end, raw_sum, blob_sum }.to_bytes());
            self.seal.digest = table::extend_digest(self.seal.digest, raw_crc, blob_crc);
            let place = Place {
                row: before.rows,
                group: cursor.groups - 1,
                raw_page: cursor.raw_page,
                raw: (before.raw_used, raw_end),
                blob_page: cursor.blob_page,
                blob: (before.blob_used, blob_end),
            };
            self.index_row(&place, raw, cells)?;
            // A copied record that cannot be decoded stays as it is, and the file does without lengths.
            self.lengths.take_if(|lengths| lengths.push(&self.codec, blob).is_err());
        }
        cursor.update_pages(&mut self.header.pages);
        Ok(())
    }

    /// Completes both files as shard `position` of `names`.
    /// With `live`, the data file is in use under its old header, so the new one is returned and not written.
    pub fn finish(self, names: Arc<[String]>, position: usize, live: bool) -> io::Result<Option<Vec<u8>>> {
        let Self { data, index, header, seal, lengths, .. } = self;
        let stored = header.data_end().zip(lengths).map(|(at, lengths)| (at, lengths.builder.finish()));
        let listing = stored.as_ref().map(|(at, [directory, _])| DirectoryLink { at: *at, crc: table::crc(directory) });
        let seal = Seal { lengths: listing.or(seal.lengths), sorted: index.finish(&names[position])?, ..seal };
        let mut header = Header { shard_names: names, shard_id: Some(position), seal: Some(seal), ..header };
        let mut bytes = header.to_bytes();
        // A header that is full does without what only saves work.
        if bytes.len() > header.header_size as usize {
            header
                .seal
                .iter_mut()
                .for_each(|seal| *seal = Seal { lengths: None, sorted: None, origin: None, ..seal.clone() });
            bytes = header.to_bytes();
        }
        if bytes.len() > header.header_size as usize {
            let reason = "the header has no room for the shards' names; choose a shorter name, or convert the dataset";
            return Err(io::Error::other(reason));
        }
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
