//! Reads the records of any rows: finds them, fetches neighbours together, and checks them.

use std::ops::Range;

use mindrecord_os::Guard;
use smallvec::SmallVec;

use super::Shard;
use super::gather::{RangeRead, gather};
use super::records::{FetchedRow, Records};
use super::replaced::check_unreplaced;
use super::shard::CUT_SHORT;
use crate::format::page::{Group, Place};
use crate::format::record::{PREFIX, prefix_matches};
use crate::format::table::{self, SLOT, Slot};
use crate::{Error, Result};

/// What to get of each row.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RecordKinds {
    pub raw: bool,
    pub blob: bool,
    /// Where the blob record is, even if it is not read.
    pub blob_place: bool,
    /// Whether scattered rows may be copied from maps.
    pub mapping: bool,
}

/// Maps are used from this many runs on, since checking the SIGBUS handler first costs two system calls.
const MAPPED_FROM: usize = 4;

/// Consecutive rows of one group.
pub(super) struct StoredRun<'a> {
    pub shard: &'a Shard,
    pub shard_number: usize,
    pub group_number: usize,
    /// Within the group.
    pub rows: Range<u32>,
}

impl StoredRun<'_> {
    fn group(&self) -> &Group {
        &self.shard.groups[self.group_number]
    }

    /// The slots of the rows, and of the row before them, whose ends are their starts.
    fn slots(&self) -> Option<Range<u32>> {
        let first = self.group().first_slot?;
        Some((first + self.rows.start).saturating_sub(1)..first + self.rows.end)
    }

    fn read(&self, page: u32, span: Range<u32>, cached: bool) -> RangeRead<'_> {
        let start = self.shard.header.position(page, span.start);
        let row = self.group().first_row + self.rows.start;
        RangeRead { shard: self.shard, row, start, length: span.len(), cached, is_lone: self.rows.len() == 1 }
    }
}

pub(super) fn fetch(runs: &[StoredRun<'_>], want: RecordKinds, records: &mut Records) -> Result<()> {
    let is_mapped = want.mapping && runs.len() >= MAPPED_FROM && runs.iter().any(|run| run.shard.input.map().is_some());
    let guard = is_mapped.then(Guard::new).flatten();
    let outcome = read_records(runs, want, guard.as_ref(), records);
    if matches!(outcome, Ok(()) | Err(Error::Damaged { .. })) {
        let checked = check_unreplaced(distinct_shards(runs), guard.as_ref());
        // A file that has lost even its header is damaged, and the first error names the right row.
        if outcome.is_ok() || !matches!(checked, Err(Error::Damaged { .. })) {
            checked?;
        }
    }
    outcome
}

fn distinct_shards<'a>(runs: &[StoredRun<'a>]) -> Vec<&'a Shard> {
    let mut seen: SmallVec<[u64; 16]> = SmallVec::new();
    let is_new = |run: &&StoredRun<'_>| {
        let word = run.shard_number / 64;
        let bit = 1 << (run.shard_number % 64);
        if seen.len() <= word {
            seen.resize(word + 1, 0);
        }
        let was_seen = seen[word] & bit != 0;
        seen[word] |= bit;
        !was_seen
    };
    runs.iter().filter(is_new).map(|run| run.shard).collect()
}

fn read_records(runs: &[StoredRun<'_>], want: RecordKinds, guard: Option<&Guard>, records: &mut Records) -> Result<()> {
    let Records { buffer, entries, .. } = records;
    entries.clear();
    locate(runs, want, guard, buffer, entries)?;

    let mut reads = Vec::with_capacity(2 * runs.len());
    let mut used = 0;
    let mut rest = entries.as_mut_slice();
    for run in runs {
        let entries = rest.split_off_mut(..run.rows.len()).expect("each row has an entry");
        let first = entries[0].place;
        let last = entries[entries.len() - 1].place;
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
    gather(&reads, guard, buffer)?;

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
fn locate(
    runs: &[StoredRun<'_>],
    want: RecordKinds,
    guard: Option<&Guard>,
    buffer: &mut Vec<u8>,
    entries: &mut Vec<FetchedRow>,
) -> Result<()> {
    let mut reads = Vec::with_capacity(runs.len());
    for run in runs {
        if let Some(slots) = run.slots() {
            let count = slots.len() as u32;
            let page_size = run.shard.header.page_size;
            let start = table::slots_start(page_size, slots.start, count);
            reads.push(run.read(run.group().raw_page, start..start + count * SLOT as u32, true));
        } else if runs.len() > 1 && run.shard.claim(run.group_number) {
            walked_ends(run, want)?;
        }
    }
    gather(&reads, guard, buffer)?;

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
            entries.push(FetchedRow { shard: run.shard_number, place, sums, raw_at: 0, blob_at: 0 });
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
fn walked_ends<'a>(run: &StoredRun<'a>, want: RecordKinds) -> Result<[Option<&'a [u32]>; 2]> {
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
