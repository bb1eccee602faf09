//! Notices that an open file has been written over in place, as `cp` does, before any of its new rows is given out.
//!
//! Appends and repairs write into a file too, but leave its rows as they are, and a reader goes on after those.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use mindrecord_os::Guard;

use super::Shard;
use super::gather::{RangeRead, gather};
use crate::Result;
use crate::format::header::{self, Header};
use crate::format::record::PREFIX;
use crate::format::table::{self, SLOT, Slot};
use crate::storage::{Medium, io_error, replaced};

/// The last bytes of one of our headers, which hold its checksum.
const ENDING: usize = 11;
/// A header that is being replaced can be read torn, for about this long at most.
const HEADER_WRITE_TIME: Duration = Duration::from_millis(200);
const SLOTS_AT_A_TIME: u32 = 1 << 16;

/// What a file looked like when it was last known to hold the rows that were opened.
pub(super) struct Watch {
    /// For one of our files, its [`ending`]. MindSpore's headers have no checksum, so for those it is the stamp.
    look: AtomicU64,
    /// For good, since blocks of the other version may have been cached.
    is_replaced: AtomicBool,
}

/// Where a header's ending lies, and a checksum of it, in one word.
fn ending(position: u64, bytes: &[u8]) -> u64 {
    position << 32 | u64::from(table::crc(bytes))
}

fn ending_of(header_bytes: &[u8]) -> u64 {
    let position = header_bytes.len().saturating_sub(ENDING);
    ending(position as u64, &header_bytes[position..])
}

impl Watch {
    pub fn new(header: &Header, header_bytes: &[u8], stamp: u64) -> Self {
        let look = if header.seal.is_some() { ending_of(header_bytes) } else { stamp };
        Self { look: look.into(), is_replaced: false.into() }
    }
}

impl Clone for Watch {
    fn clone(&self) -> Self {
        Self { look: self.look.load(Relaxed).into(), is_replaced: self.is_replaced.load(Relaxed).into() }
    }
}

/// Fails if any of these shards, which have just been read, is no longer the file that was opened.
pub(super) fn check_unreplaced(mut shards: Vec<&Shard>, guard: Option<&Guard>) -> Result<()> {
    // An object is read under its ETag, and what is in memory stays.
    shards.retain(|shard| shard.input.medium() == Medium::Disk);
    let mut reads = Vec::with_capacity(shards.len());
    let mut looks = Vec::with_capacity(shards.len());
    for shard in shards {
        let look = shard.watch.look.load(Relaxed);
        if shard.watch.is_replaced.load(Relaxed) {
            return Err(io_error(shard.path())(replaced()));
        } else if shard.header.seal.is_some() {
            reads.push(RangeRead { shard, row: 0, start: look >> 32, length: ENDING, cached: false, is_lone: true });
            looks.push(look);
        } else if shard.input.stamp_now().map_err(|error| io_error(shard.path())(error))? != look {
            shard.examine()?;
        }
    }
    let mut endings = Vec::new();
    gather(&reads, guard, &mut endings)?;
    for ((read, look), bytes) in reads.iter().zip(looks).zip(endings.chunks(ENDING)) {
        if ending(read.start, bytes) != look {
            read.shard.examine()?;
        }
    }
    Ok(())
}

impl Shard {
    /// Finds out whether a file that has changed still has the rows that were opened.
    #[cold]
    fn examine(&self) -> Result<()> {
        let look = match self.look_if_intact() {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => None,
            found => found.map_err(io_error(self.path()))?,
        };
        match look {
            Some(look) => self.watch.look.store(look, Relaxed),
            None => self.watch.is_replaced.store(true, Relaxed),
        }
        look.map(drop).ok_or_else(|| io_error(self.path())(replaced()))
    }

    fn look_if_intact(&self) -> io::Result<Option<u64>> {
        // In this order, because a writer puts its header there before it takes its mark away.
        let stamp = self.input.stamp_now()?;
        let is_ours_at_work = self.header.seal.is_none() && self.folder.is_being_edited(&self.name)?;
        let has_foreign_rows = self.checksummed_rows() < self.rows();
        let mut present = self.present_header()?;
        if present.is_none() && has_foreign_rows {
            std::thread::sleep(HEADER_WRITE_TIME);
            present = self.present_header()?;
        }
        let Some((header, bytes)) = present else {
            // The next read looks again.
            return Ok((!has_foreign_rows && self.has_its_table()?).then(|| self.watch.look.load(Relaxed)));
        };

        let keeps_foreign_rows = !has_foreign_rows
            || match &header.seal {
                Some(seal) => seal.origin == Some(self.origin),
                None => is_ours_at_work && header.to_bytes() == self.header.to_bytes(),
            };
        let look = if self.header.seal.is_some() { ending_of(&bytes) } else { stamp };
        Ok((keeps_foreign_rows && self.has_its_table()?).then_some(look))
    }

    fn present_header(&self) -> io::Result<Option<(Header, Vec<u8>)>> {
        let mut bytes = vec![0; PREFIX + 1];
        self.input.read_at(0, &mut bytes)?;
        let Some(length) = header::json_length(&bytes) else { return Ok(None) };
        bytes.resize(PREFIX + length, 0);
        self.input.read_at(0, &mut bytes)?;
        Ok(Header::parse(&bytes[PREFIX..], true).ok().map(|header| (header, bytes)))
    }

    /// Whether the checksums in the file still add up to the digest of the header that was opened.
    fn has_its_table(&self) -> io::Result<bool> {
        let mut digest = 0;
        for (group, first_slot) in self.groups.iter().filter_map(|group| Some((group, group.first_slot?))) {
            for first in (0..group.rows).step_by(SLOTS_AT_A_TIME as usize) {
                let count = SLOTS_AT_A_TIME.min(group.rows - first);
                let start = table::slots_start(self.header.page_size, first_slot + first, count);
                let mut bytes = vec![0; count as usize * SLOT];
                self.input.read_at(self.header.position(group.raw_page, start), &mut bytes)?;
                for (row, slot) in (group.first_row + first..).zip(bytes.rchunks_exact(SLOT).map(Slot::parse)) {
                    // A checksum is its own inverse.
                    let [raw, blob] = [slot.raw_sum, slot.blob_sum].map(|sum| table::checksum(sum, row, slot.blob_end));
                    digest = table::extend_digest(digest, raw, blob);
                }
            }
        }
        Ok(self.checksummed_rows() == 0 || self.header.seal.as_ref().is_some_and(|seal| seal.digest == digest))
    }
}
