//! Keeps the blocks that hold table slots and raw records, so that a shuffled row costs one read and not three.
//!
//! Blocks are set once and never evicted. That needs no lock, so a fork cannot leave one held.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use once_cell::race::OnceBox;

use crate::storage::{Input, Medium};

/// What all open files together may keep. Past it, small reads go to the file each time.
const BUDGET: usize = 128 << 20;
static USED: AtomicUsize = AtomicUsize::new(0);

/// Blocks per entry of the top-level list.
const FAN: usize = 512;

type Blocks = [OnceBox<Vec<u8>>; FAN];

pub(super) struct BlockCache {
    /// The block size, as a power of two.
    shift: u32,
    length: u64,
    regions: OnceBox<Vec<OnceBox<Blocks>>>,
    used: AtomicUsize,
}

impl BlockCache {
    /// Blocks stop at `used`. What lies beyond belongs to an append, which may be taken back.
    pub fn new(input: &dyn Input, used: u64) -> Self {
        // A block is about what one read gets for the price of the smallest.
        let (shift, length) = match input.medium() {
            Medium::Memory => (0, 0),
            Medium::Disk => (12, input.len().min(used)),
            Medium::Network => (14, input.len().min(used)),
        };
        Self { shift, length, regions: OnceBox::new(), used: AtomicUsize::new(0) }
    }

    /// The blocks that hold `range`, if it is small enough to be worth keeping.
    #[inline]
    fn blocks(&self, range: &Range<u64>) -> Option<Range<u64>> {
        let small =
            !range.is_empty() && range.end <= self.length && range.end - range.start <= 1 << (self.shift.max(2) - 2);
        small.then(|| range.start >> self.shift..((range.end - 1) >> self.shift) + 1)
    }

    #[inline]
    fn get(&self, block: u64) -> Option<&Vec<u8>> {
        self.regions.get()?[block as usize / FAN].get()?[block as usize % FAN].get()
    }

    /// Fills `out` with the bytes from `position` on, if they are all here.
    #[inline]
    pub fn copy(&self, position: u64, mut out: &mut [u8]) -> bool {
        let Some(blocks) = self.blocks(&(position..position + out.len() as u64)) else { return false };
        let mut skip = (position - (blocks.start << self.shift)) as usize;
        for block in blocks {
            let Some(bytes) = self.get(block).map(|bytes| &bytes[skip..]) else { return false };
            let (front, rest) = out.split_at_mut(bytes.len().min(out.len()));
            front.copy_from_slice(&bytes[..front.len()]);
            out = rest;
            skip = 0;
        }
        true
    }

    /// The file ranges of the blocks to [`insert`](Self::insert) for `range`, or `None` to read it directly.
    pub fn missing(&self, range: Range<u64>) -> Option<impl Iterator<Item = Range<u64>>> {
        let blocks = self.blocks(&range).filter(|_| USED.load(Ordering::Relaxed) < BUDGET)?;
        let span = |block: u64| block << self.shift..self.length.min((block + 1) << self.shift);
        Some(blocks.filter(|&block| self.get(block).is_none()).map(span))
    }

    pub fn insert(&self, position: u64, bytes: Vec<u8>) {
        let block = (position >> self.shift) as usize;
        let size = bytes.len();
        let count = (self.length >> self.shift) as usize / FAN + 1;
        let regions = self.regions.get_or_init(|| Box::new(std::iter::repeat_with(OnceBox::new).take(count).collect()));
        let blocks = regions[block / FAN].get_or_init(|| Box::new([const { OnceBox::new() }; FAN]));
        if blocks[block % FAN].set(Box::new(bytes)).is_ok() {
            self.used.fetch_add(size, Ordering::Relaxed);
            USED.fetch_add(size, Ordering::Relaxed);
        }
    }
}

impl Drop for BlockCache {
    fn drop(&mut self) {
        USED.fetch_sub(*self.used.get_mut(), Ordering::Relaxed);
    }
}
