//! Gets many ranges of files at once: from a map, from the block cache, or by reads whose waits overlap.

use std::cell::Cell;
use std::ops::Range;

use mindrecord_os::{Guard, Map};

use super::shard::{CUT_SHORT, Shard};
use crate::Result;
use crate::storage::{Request, read_all};

/// For a longer range, a system call costs little beside the copy.
const LONGEST_MAPPED: usize = 16 << 10;
/// One in this many ranges of a map is read from its file, which shows whether that is still in memory. It is a prime,
/// so that every kind of range has its turn.
const PROBE_EVERY: u32 = 127;
/// The processor is asked for the start of the range that is this far ahead.
const PREFETCH_READS: usize = 12;
const PREFETCH_BYTES: usize = 256;

thread_local! {
    static UNTIL_PROBE: Cell<u32> = const { Cell::new(0) };
}

pub(super) struct RangeRead<'a> {
    pub shard: &'a Shard,
    /// The first row that needs it.
    pub row: u32,
    pub start: u64,
    pub length: usize,
    pub cached: bool,
    /// Whether it is for one row. Rows in order are left to the kernel, which reads ahead for them.
    pub is_lone: bool,
}

impl RangeRead<'_> {
    #[inline]
    fn map(&self) -> Option<&Map> {
        (self.is_lone && self.length <= LONGEST_MAPPED).then(|| self.shard.input.map()).flatten()
    }
}

/// Puts the bytes of all the reads back to back at the start of `buffer`.
pub(super) fn gather(reads: &[RangeRead<'_>], guard: Option<&Guard>, buffer: &mut Vec<u8>) -> Result<()> {
    if let Some(read) = reads.iter().find(|read| read.start + read.length as u64 > read.shard.input.len()) {
        return Err(read.shard.damaged(read.row, CUT_SHORT));
    }
    let total = reads.iter().map(|read| read.length).sum();
    if buffer.len() < total {
        *buffer = vec![0; total + total / 8];
    }

    let mut direct = Vec::with_capacity(reads.len());
    let mut through_cache = Vec::new();
    let mut blocks = Vec::new();
    let mut rest = buffer.as_mut_slice();
    let maps: Vec<_> = reads.iter().map(|read| guard.and_then(|_| read.map())).collect();
    let ask_for = |number: usize| {
        if let (Some(Some(map)), Some(read)) = (maps.get(number), reads.get(number)) {
            map.prefetch(read.start, read.length.min(PREFETCH_BYTES));
        }
    };
    (0..PREFETCH_READS).for_each(ask_for);
    let mut until_probe = UNTIL_PROBE.get();
    for (number, read) in reads.iter().enumerate() {
        let out = rest.split_off_mut(..read.length).expect("the buffer holds the total");
        ask_for(number + PREFETCH_READS);
        if let (Some(map), Some(guard)) = (maps[number], guard) {
            until_probe = until_probe.checked_sub(1).unwrap_or(PROBE_EVERY - 1);
            if until_probe == 0 || !map.copy(guard, read.start, out) {
                direct.push((read, out));
            }
            continue;
        }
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
    UNTIL_PROBE.set(until_probe);
    let key = |(read, range): &(&RangeRead<'_>, Range<u64>)| (std::ptr::from_ref(read.shard).addr(), range.start);
    blocks.sort_by_key(key);
    blocks.dedup_by_key(|block| key(block));
    let mut contents: Vec<Vec<u8>> =
        blocks.iter().map(|(_, range)| vec![0; (range.end - range.start) as usize]).collect();

    let owners: Vec<&RangeRead<'_>> =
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
