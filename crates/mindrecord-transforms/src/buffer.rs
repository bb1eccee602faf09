//! Aligned memory for columns, recycled between batches.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::OutOfMemory;

/// The allocator returns blocks of this size and more to the system, and faulting them in again costs more than
/// filling them. Smaller blocks it recycles well enough itself.
const RECYCLE_FROM: usize = 64 << 10;
/// Spare buffers are kept up to this many bytes and this many buffers.
const SPARE_BYTES: usize = 256 << 20;
const SPARE_COUNT: usize = 32;

/// Only ever taken with `try_lock`, so a fork in mid-use costs the child its recycling and nothing else.
static SPARE: Mutex<Vec<Vec<u64>>> = Mutex::new(Vec::new());
static USERS: AtomicUsize = AtomicUsize::new(0);

/// Memory that belongs to something else, such as a mapping that is shared with another process.
pub trait Memory: Send + Sync {
    /// It must be aligned to 8 bytes, and always the same.
    fn bytes(&self) -> &[u8];
    /// The same bytes.
    fn bytes_mut(&mut self) -> &mut [u8];
}

/// Bytes aligned for any element. New space holds zeros or old contents, so it costs no pass of its own.
#[derive(Default)]
pub(crate) struct Buffer {
    words: Vec<u64>,
    /// In place of the words. It has no room, so that adding to it moves its contents.
    pub lent: Option<Box<dyn Memory>>,
}

impl Buffer {
    #[inline]
    pub fn capacity(&self) -> usize {
        self.words.len() * 8
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        self.lent.as_ref().map_or(bytemuck::cast_slice(&self.words), |lent| lent.bytes())
    }

    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        self.lent.as_mut().map_or(bytemuck::cast_slice_mut(&mut self.words), |lent| lent.bytes_mut())
    }

    /// Moves to a buffer of the `wanted` bytes, or failing that of those `needed`, keeping the first `keep`.
    pub fn grow(&mut self, wanted: usize, needed: usize, keep: usize) {
        let allocate =
            |bytes: usize| recycled(bytes.div_ceil(8)).or_else(|| bytemuck::try_zeroed_vec(bytes.div_ceil(8)).ok());
        let Some(words) = allocate(wanted).or_else(|| allocate(needed)) else {
            OutOfMemory(format!("cannot allocate {needed} bytes for a column")).unwind()
        };
        let mut grown = Self { words, lent: None };
        grown.bytes_mut()[..keep].copy_from_slice(&self.bytes()[..keep]);
        *self = grown;
    }
}

fn recycled(words: usize) -> Option<Vec<u64>> {
    if words * 8 < RECYCLE_FROM {
        return None;
    }
    let mut spare = SPARE.try_lock().ok()?;
    // The latest is the likeliest to be in the processor's cache.
    let position = spare.iter().rposition(|buffer| (words..=2 * words).contains(&buffer.len()))?;
    Some(spare.remove(position))
}

/// Buffers are kept for reuse only while one of these exists.
pub struct Recycling(());

impl Recycling {
    /// Starts to keep them.
    pub fn start() -> Self {
        USERS.fetch_add(1, Ordering::Relaxed);
        Self(())
    }
}

impl Drop for Recycling {
    fn drop(&mut self) {
        if USERS.fetch_sub(1, Ordering::Relaxed) == 1
            && let Ok(mut spare) = SPARE.try_lock()
        {
            spare.clear();
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if self.capacity() >= RECYCLE_FROM
            && USERS.load(Ordering::Relaxed) > 0
            && let Ok(mut spare) = SPARE.try_lock()
        {
            spare.push(std::mem::take(&mut self.words));
            while spare.len() > SPARE_COUNT || spare.iter().map(|buffer| buffer.len() * 8).sum::<usize>() > SPARE_BYTES
            {
                spare.remove(0);
            }
        }
    }
}
