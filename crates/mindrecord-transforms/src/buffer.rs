//! Aligned memory for columns, recycled between batches.

use crate::{OutOfMemory, spare};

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
        let allocate = |bytes: usize| spare::take_or_allocate(bytes.div_ceil(8));
        let Some(words) = allocate(wanted).or_else(|| allocate(needed)) else {
            OutOfMemory(format!("cannot allocate {needed} bytes for a column")).unwind()
        };
        let mut grown = Self { words, lent: None };
        grown.bytes_mut()[..keep].copy_from_slice(&self.bytes()[..keep]);
        *self = grown;
    }
}

impl Drop for Buffer {
    #[inline]
    fn drop(&mut self) {
        spare::give_back(std::mem::take(&mut self.words));
    }
}
