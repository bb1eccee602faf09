//! Reads the records of any rows: finds them, fetches neighbours together, and checks them.

use std::ops::Range;

use super::Shard;
use super::records::{Entry, Records};
use super::shard::CUT_SHORT;
use crate::Result;
use crate::format::page::{Group, Place};
use crate::format::record::{PREFIX, prefix_matches};
use crate::format::table::{self, SLOT, Slot};
use crate::storage::{Request, read_all};

/// What to get of each row.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Want {
    pub raw: bool,
    pub blob: bool,
    /// Where the blob record is, even if it is not read.
    pub blob_place: bool,
}

/// Consecutive rows of one group.
pub(super) struct Run<'a> {
    pub shard: &'a Shard,
    pub shard_number: usize,
    pub group_number: usize,
    /// Within the group.
    pub rows: Range<u32>,
}

impl Run<'_> {
    fn group(&self) -> &Group {
        &self.shard.groups[self.group_number]
    }

    /// The slots of the rows, and of the row before them, whose ends are their starts.
    fn slots(&self) -> Option<Range<u32>> {
        let first = self.group().first_slot?;
        Some((first + self.rows.start).saturating_sub(1)..first + self.rows.end)
    }

    fn read(&self, page: u32, span: Range<u32>, cached: bool) -> Read<'_> {
        let start = self.shard.header.position(page, span.start);
        Read { shard: self.shard, row: self.group().first_row + self.rows.start, start, length: span.len(), cached }
    }
}

struct Read<'a> {
    shard: &'a Shard,
    /// The first row that needs it.
    row: u32,
    start: u64,
    length: usize,
    cached: bool,
}

pub(super) fn fetch(runs: &[Run<'_>], want: Want, records: &mut Records) -> Result<()> {
    let Records { buffer, entries, .. } = records;
    entries.clear();
    locate(runs, want, buffer, entries)?;

    let (mut reads, mut used) = (Vec::with_capacity(2 * runs.len()), 0);
    let mut rest = entries.as_mut_slice();
    for run in runs {
        let entries = rest.split_off_mut(..run.rows.len()).expect("each row has an entry");
        let (first, last) = (entries[0].place, entries[entries.len() - 1].place);
        if want.raw {
            reads.push(run.read(first.raw_page, first.raw.0..last.raw.1, true));
            entries.iter_mut().for_each(|entry| entry.raw_at = used + (entry.place.raw.0 - first.raw.0) as usize);
            used += (last.raw.1 - first.raw.0) as usize;
        }
        if want.blob {
            reads.push(run.read(first.blob_page, first.blob.0..last.blob.1, false));
            entries.iter_mut().for_each(|entry| entry.blob_at = used + (entry.place.blob.0 - first.blob.0) as usize);
            used += (last.blob.1 - first.blob.0) as usize;
        }
    }
    gather(&reads, buffer)?;

    let shards = runs.iter().flat_map(|run| std::iter::repeat_n(run.shard, run.rows.len()));
    for (entry, shard) in entries.iter().zip(shards) {
        let Place { row, blob: (_, blob_end), .. } = entry.place;
        let check = |record: &[u8], sum: Option<u32>, what: &str| match sum {
            Some(sum) if sum != table::checksum(table::crc(record), row, blob_end) => {
                Err(shard.damaged(row, format!("its {what} do not match their checksum")))
            }
            _ if !prefix_matches(record) => Err(shard.damaged(row, format!("the length of its {what} is wrong"))),
            _ => Ok(()),
        };
        if want.raw {
            check(entry.raw(buffer), entry.sums.map(|sums| sums.0), "numbers and strings")?;
        }
        if want.blob {
            check(entry.blob(buffer), entry.sums.map(|sums| sums.1), "bytes and arrays")?;
        }
    }
    Ok(())
}

/// Adds an entry for each row, with a place that lies within its group.
fn locate(runs: &[Run<'_>], want: Want, buffer: &mut Vec<u8>, entries: &mut Vec<Entry>) -> Result<()> {
    let mut reads = Vec::new();
    for run in runs {
        if let Some(slots) = run.slots() {
            let (count, page_size) = (slots.len() as u32, run.shard.header.page_size);
            let start = table::slots_start(page_size, slots.start, count);
            reads.push(run.read(run.group().raw_page, start..start + count * SLOT as u32, true));
        } else if runs.len() > 1 && run.shard.claim(run.group_number) {
            walked_ends(run, want)?;
        }
    }
    gather(&reads, buffer)?;

    let mut table = buffer.as_slice();
    for run in runs {
        let group = run.group();
        let mut add = |in_group: u32, raw: (u32, u32), blob: (u32, u32), sums| {
            let row = group.first_row + in_group;
            let within = |(start, end): (u32, u32), limit| start.saturating_add(PREFIX as u32) <= end && end <= limit;
            if (want.raw && !within(raw, group.raw_end)) || (want.blob_place && !within(blob, group.blob_end)) {
                return Err(run.shard.damaged(row, "its offsets are impossible"));
            }
            let place = Place { row, group: group.id, raw_page: group.raw_page, raw, blob_page: group.blob_page, blob };
            entries.push(Entry { shard: run.shard_number, place, sums, raw_at: 0, blob_at: 0 });
            Ok(())
        };
        if let Some(slots) = run.slots() {
            let bytes = table.split_off(..slots.len() * SLOT).expect("the slots were read");
            let mut slots = bytes.rchunks_exact(SLOT).map(Slot::parse);
            let mut before = if slots.len() > run.rows.len() { slots.next() } else { None }.unwrap_or_default();
            for (row, slot) in run.rows.clone().zip(slots) {
                let (raw_start, blob_start) =
                    if row == 0 { (group.raw_start, 0) } else { (before.raw_end, before.blob_end) };
                add(row, (raw_start, slot.raw_end), (blob_start, slot.blob_end), Some((slot.raw_sum, slot.blob_sum)))?;
                before = slot;
            }
        } else {
            let [raw_ends, blob_ends] = walked_ends(run, want)?;
            for row in run.rows.clone() {
                let span = |ends: Option<&[u32]>, first_start| match ends {
                    None => Some((0, 0)),
                    Some(ends) => ends
                        .get(row as usize)
                        .map(|&end| (ends[..row as usize].last().map_or(first_start, |end| *end), end)),
                };
                match (span(raw_ends, group.raw_start), span(blob_ends, 0)) {
                    (Some(raw), Some(blob)) => add(row, raw, blob, None)?,
                    _ if run.shard.is_cut_short(group) => {
                        return Err(run.shard.damaged(group.first_row + row, CUT_SHORT));
                    }
                    _ => {
                        return Err(run
                            .shard
                            .damaged(group.first_row + row, "the lengths of the records up to it do not add up"));
                    }
                }
            }
        }
    }
    Ok(())
}

#[inline]
fn walked_ends<'a>(run: &Run<'a>, want: Want) -> Result<[Option<&'a [u32]>; 2]> {
    let failed = |error| run.shard.unreadable(run.group().first_row + run.rows.start, error);
    let raw = want.raw.then(|| run.shard.raw_ends(run.group_number)).transpose().map_err(failed)?;
    let blob = want.blob_place.then(|| run.shard.blob_ends(run.group_number)).transpose().map_err(failed)?;
    Ok([raw, blob])
}

impl Shard {
    /// Whether the file ends before a group does.
    pub(super) fn is_cut_short(&self, group: &Group) -> bool {
        let raw_end = if group.first_slot.is_some() { self.header.page_size } else { group.raw_end };
        let end =
            self.header.position(group.raw_page, raw_end).max(self.header.position(group.blob_page, group.blob_end));
        end > self.input.len()
    }
}

/// Puts the bytes of all the reads back to back at the start of `buffer`.
fn gather(reads: &[Read<'_>], buffer: &mut Vec<u8>) -> Result<()> {
    if let Some(read) = reads.iter().find(|read| read.start + read.length as u64 > read.shard.input.len()) {
        return Err(read.shard.damaged(read.row, CUT_SHORT));
    }
    let total = reads.iter().map(|read| read.length).sum();
    if buffer.len() < total {
        *buffer = vec![0; total + total / 8];
    }

    let (mut direct, mut through_cache, mut blocks) = (Vec::with_capacity(reads.len()), Vec::new(), Vec::new());
    let mut rest = buffer.as_mut_slice();
    for read in reads {
        let out = rest.split_off_mut(..read.length).expect("the buffer holds the total");
        if read.cached && read.shard.cache.copy(read.start, out) {
            continue;
        }
        match read.cached.then(|| read.shard.cache.missing(read.start..read.start + read.length as u64)).flatten() {
            Some(missing) => {
                blocks.extend(missing.map(|range| (read, range)));
                through_cache.push((read, out));
            }
            None => direct.push((read, out)),
        }
    }
    let key = |(read, range): &(&Read<'_>, Range<u64>)| (std::ptr::from_ref(read.shard).addr(), range.start);
    blocks.sort_by_key(key);
    blocks.dedup_by_key(|block| key(block));
    let mut contents: Vec<Vec<u8>> =
        blocks.iter().map(|(_, range)| vec![0; (range.end - range.start) as usize]).collect();

    let owners: Vec<&Read<'_>> =
        blocks.iter().map(|block| block.0).chain(direct.iter().map(|direct| direct.0)).collect();
    let block_targets = blocks.iter().zip(&mut contents).map(|((_, range), bytes)| (range.start, bytes.as_mut_slice()));
    let targets = block_targets.chain(direct.into_iter().map(|(read, out)| (read.start, out)));
    let mut requests: Vec<_> = (owners.iter().zip(targets))
        .map(|(read, (position, buffer))| Request { input: read.shard.input.as_ref(), position, buffer })
        .collect();
    read_all(&mut requests).map_err(|(number, error)| owners[number].shard.unreadable(owners[number].row, error))?;

    for ((read, range), bytes) in blocks.into_iter().zip(contents) {
        read.shard.cache.insert(range.start, bytes);
    }
    for (read, out) in through_cache {
        let found = read.shard.cache.copy(read.start, out);
        assert!(found, "blocks are never evicted");
    }
    Ok(())
}
