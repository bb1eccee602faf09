//! Copies rows into new files. Where a file has checksums, its blobs go from page to page without being read.

use std::ops::Range;

use super::cursor::{Cursor, page_needed};
use super::encoded::{Encoded, StoredBlobs};
use super::history::Chain;
use super::in_place::{SEAL_ROOM, ShardEdit};
use super::placement::{Limit, Placement, Portion, Spread};
use super::revision::{Revision, Splicer, take_row, within};
use super::set::NewSet;
use super::{Naming, REMOTE_HEADER_SIZE, REMOTE_PAGE_SIZE, Writer};
use crate::format::header::{HEADER_SIZES, Header, PAGE_SIZES, Seal};
use crate::format::history::History;
use crate::format::layout::FreeSpace;
use crate::format::lengths::varying;
use crate::format::page::{Group, Page};
use crate::format::table;
use crate::storage::Medium;
use crate::{Error, Lengths, Reader, Records, Result, Shard};

/// Shorter runs of blobs are read and gathered, since each copy is a system call.
const SHORTEST_COPY: u64 = 64 << 10;

/// Why a copy has stopped.
pub(crate) enum Stop {
    /// A row needs a page of this size.
    SmallPage(u64),
    SmallHeader,
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// The sizes that all files of a set share.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Sizes {
    pub header: u64,
    pub page: u64,
}

impl Sizes {
    pub const REMOTE: Self = Self { header: REMOTE_HEADER_SIZE, page: REMOTE_PAGE_SIZE };

    /// These sizes, or the next that MindSpore appends to.
    pub fn at_least(header: u64, page: u64) -> Self {
        Self {
            header: header.next_multiple_of(4).max(*HEADER_SIZES.start()),
            page: page.next_multiple_of(4).max(*PAGE_SIZES.start()),
        }
    }

    /// The sizes for the next try, if larger ones can help.
    pub fn after(self, stop: Stop, path: &std::path::Path) -> Result<Self> {
        let reason = match stop {
            Stop::SmallPage(needed) if needed <= *PAGE_SIZES.end() => {
                return Ok(Self { page: needed.next_power_of_two(), ..self });
            }
            Stop::SmallHeader if self.header < *HEADER_SIZES.end() => {
                return Ok(Self { header: (4 * self.header).min(*HEADER_SIZES.end()), ..self });
            }
            Stop::SmallPage(needed) => format!("a row would take {needed} bytes, and no page holds over 256 MiB"),
            Stop::SmallHeader => "no header can list that many pages; convert the dataset to more shards".into(),
            Stop::Failed(error) => return Err(error),
        };
        Err(Error::Usage(format!("{}: {reason}", path.display())))
    }
}

/// Rows of one shard, and which of some writers each goes to. The writers have one schema.
pub(crate) struct Copying<'a> {
    pub reader: &'a Reader,
    pub number: usize,
    pub revision: &'a Revision,
    /// Takes a row's number in the dataset. A row that goes to no writer is left out.
    pub destination: &'a dyn Fn(u64) -> Option<usize>,
}

impl Copying<'_> {
    /// `progress` is told of each further number of rows.
    pub fn run(&self, writers: &mut [Writer], progress: &mut dyn FnMut(u64)) -> Result<(), Stop> {
        let shard = &self.reader.shards()[self.number];
        let target = writers[0].header.clone();
        let splicer = Splicer::new(shard, &target, self.revision);
        let lengths = self.lengths_without_blobs(&splicer)?;
        let start = self.reader.shard_rows(self.number).start;
        for group in &shard.groups {
            let first = start + u64::from(group.first_row);
            let rows = first..first + u64::from(group.rows);
            let destinations: Vec<_> = rows.clone().map(self.destination).collect();
            let runs = destinations.chunk_by(PartialEq::eq).filter(|run| run[0].is_some()).count() as u64;
            if runs > 0 {
                let is_unread = group.first_slot.is_some()
                    && u64::from(group.blob_end) >= runs * SHORTEST_COPY
                    && within(&self.revision.blobs, rows.clone()).is_empty();
                let lengths = lengths.as_deref().filter(|_| is_unread);
                GroupCopy { copying: self, splicer: &splicer, group, rows, destinations: &destinations, lengths }
                    .run(writers)?;
            }
            progress(group.rows.into());
        }
        Ok(())
    }

    /// The lengths of the arrays that vary, if the shard's blobs can be copied without reading them.
    fn lengths_without_blobs(&self, splicer: &Splicer<'_>) -> Result<Option<Vec<Lengths>>> {
        let shard = &self.reader.shards()[self.number];
        let fields = varying(shard.schema());
        let has_lengths = fields.is_empty() || shard.header.seal.as_ref().is_some_and(|seal| seal.lengths.is_some());
        if !splicer.keeps_blobs || !has_lengths || shard.input.medium() == Medium::Network {
            return Ok(None);
        }
        let alone = self.reader.of_shard(self.number)?;
        let lengths = fields.iter().map(|&position| alone.lengths(shard.schema().fields()[position].name(), |_, _| {}));
        lengths.collect::<Result<_>>().map(Some)
    }
}

struct GroupCopy<'a> {
    copying: &'a Copying<'a>,
    splicer: &'a Splicer<'a>,
    group: &'a Group,
    /// Within the dataset.
    rows: Range<u64>,
    destinations: &'a [Option<usize>],
    /// Present if the blobs are not to be read.
    lengths: Option<&'a [Lengths]>,
}

impl GroupCopy<'_> {
    fn run(&self, writers: &mut [Writer]) -> Result<(), Stop> {
        let Copying { reader, number, revision, .. } = *self.copying;
        let shard = &reader.shards()[number];
        let in_shard = u64::from(self.group.first_row)..u64::from(self.group.first_row + self.group.rows);
        let counts = self.lengths.unwrap_or_default().iter().map(|lengths| lengths.counts(in_shard.clone()));
        let counts = counts.collect::<Result<Vec<_>>>()?;
        // A page that stays whole starts a page again, so that a file system can share its blocks.
        if let [Some(writer), rest @ ..] = self.destinations
            && self.lengths.is_some()
            && self.group.blob_end >= writers[*writer].header.page_size / 2
            && rest.iter().all(|other| *other == Some(*writer))
        {
            writers[*writer].pending.starts_group = true;
        }
        let mut scalars = within(&revision.scalars, self.rows.clone());
        let mut blobs = within(&revision.blobs, self.rows.clone());
        let mut scan = reader.verbatim(self.lengths.is_none()).scan_range(self.rows.clone());
        let mut rest = self.rows.clone().zip(self.destinations).enumerate();
        while let Some(records) = scan.next_chunk().transpose()? {
            for (row, (in_group, (in_dataset, destination))) in (0..records.len()).zip(&mut rest) {
                let Some(writer) = destination.map(|number| &mut writers[number]) else { continue };
                let pending = &mut writer.pending;
                let raw_start = pending.raw.len();
                let keeps_raw = self.splicer.raw(records, row, take_row(&mut scalars, in_dataset), &mut pending.raw)?;
                let known = records.crcs(row);
                let raw_crc =
                    known.filter(|_| keeps_raw).map_or_else(|| table::crc(&pending.raw[raw_start..]), |crcs| crcs[0]);
                match known.filter(|_| self.lengths.is_some()) {
                    Some([_, blob_crc]) => {
                        let counts = counts.iter().map(|counts| counts[in_group]);
                        refer_to_blob(pending, shard, records, row, counts, [raw_crc, blob_crc]);
                    }
                    None => {
                        let start = pending.blob.len();
                        let changes = take_row(&mut blobs, in_dataset);
                        let keeps_blob = self.splicer.blob(records, row, changes, &mut pending.blob)?;
                        let blob_crc = known
                            .filter(|_| keeps_blob)
                            .map_or_else(|| table::crc(&pending.blob[start..]), |crcs| crcs[1]);
                        pending.end_checked_row(pending.blob.len() - start, [raw_crc, blob_crc]);
                    }
                }
                let last = pending.len() - 1;
                let needed = page_needed(pending.raw(last).len(), pending.blob_size(last));
                if needed > writer.header.page_size.into() {
                    return Err(Stop::SmallPage(needed));
                }
            }
            writers.iter_mut().try_for_each(Writer::write_copied)?;
        }
        Ok(())
    }
}

/// Ends a row whose blob record stays in its file until it is copied from there.
fn refer_to_blob(
    pending: &mut Encoded,
    shard: &Shard,
    records: &Records,
    row: usize,
    counts: impl Iterator<Item = u32>,
    crcs: [u32; 2],
) {
    let place = records.place(row);
    let new = || StoredBlobs { input: shard.input.clone(), starts: Vec::new(), counts: Vec::new() };
    let stored = pending.stored_blobs.get_or_insert_with(new);
    stored.starts.push(shard.header.position(place.blob_page, place.blob.0));
    stored.counts.extend(counts);
    pending.end_checked_row((place.blob.1 - place.blob.0) as usize, crcs);
}

impl Writer {
    /// Places and writes the pending rows, which a copy has put there.
    fn write_copied(&mut self) -> Result<(), Stop> {
        let count = self.pending.len();
        if count == 0 {
            return Ok(());
        }
        let portion = Portion { rows: 0..count, before: 0, total: count };
        self.placement.place(&self.pending, portion, &mut self.runs).map_err(|limit| match limit {
            Limit::Header(_) => Stop::SmallHeader,
            other => Error::Usage(format!("{}: {other}", self.set.path.display())).into(),
        })?;
        self.accept(count, None);
        Ok(self.flush()?)
    }
}

impl NewSet {
    /// Adds a new file for each of these shards, with its edit made and without the `deleted` rows, which are sorted.
    /// `target` is the header of a shard with no rows. After a [`Stop`] the set has no shards.
    pub fn write_again(
        mut self,
        edits: &[&ShardEdit<'_>],
        deleted: &[u64],
        target: &Header,
        progress: &mut dyn FnMut(u64),
    ) -> Result<(Self, Result<(), Stop>)> {
        let mut cursors = Vec::new();
        let mut counts = Vec::new();
        for edit in edits {
            cursors.push(self.add_with_history(edit, target)?);
            let rows = edit.reader.shard_rows(edit.number);
            let before = |row| deleted.partition_point(|&deleted| deleted < row) as u64;
            counts.push(rows.end - rows.start - (before(rows.end) - before(rows.start)));
        }
        let longest = Seal { history: Some(History::LONGEST), ..self.empty_seal() };
        let header = Header { seal: Some(longest), ..target.clone() };
        let mut placement = Placement::new(&header, cursors, Spread::Ranges(counts), self.encryption.is_some());
        placement.keep_free(SEAL_ROOM as u32, target.shard_names.len() - edits.len());
        let has_room = placement.header_needed() <= header.header_size.into();
        let naming = Naming::Fixed { names: Vec::new(), removals: Vec::new() };
        let mut writers = [Writer::with_placement(self, header, placement, naming)];
        let destination = |row| deleted.binary_search(&row).is_err().then_some(0);
        let mut copy = |edit: &&ShardEdit<'_>| {
            Copying { reader: &edit.reader, number: edit.number, revision: edit.revision, destination: &destination }
                .run(&mut writers, progress)
        };
        let outcome = if has_room { edits.iter().try_for_each(&mut copy) } else { Err(Stop::SmallHeader) };
        let [Writer { mut set, warnings, .. }] = writers;
        set.earlier_warnings.extend(warnings);
        match outcome {
            Err(Stop::Failed(error)) => Err(error),
            Err(stop) => set.start_again().map(|()| (set, Err(stop))),
            Ok(()) => Ok((set, Ok(()))),
        }
    }

    /// Adds a shard that starts with the earlier values, on pages of their own. Returns where its rows will start.
    fn add_with_history(&mut self, edit: &ShardEdit<'_>, target: &Header) -> Result<Cursor> {
        let shard = edit.shard();
        let staged = format!("{}.{}", shard.name, self.starts);
        let mut data = self.create(&staged)?;
        let mut history = edit.history.clone();
        let space = &mut FreeSpace::of(target, &[]);
        let mut chain = Chain { shard, header: target, history: &mut history, space, data: data.as_mut() };
        chain.carry_over()?;
        chain.add(&edit.earlier_values)?;
        let header = Header { pages: (0..space.pages()).map(Page::unused).collect(), ..target.clone() };
        self.add_file(&staged, data, &header, Seal { history: history.unless_empty(), ..self.empty_seal() })?;
        Ok(Cursor::after(&header, &[]))
    }
}
