//! Where a transform has given other values than MindSpore's, in ways that only the data shows.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

static MADE: AtomicU8 = AtomicU8::new(0);

/// Something that MindSpore gets wrong, and a transform does not.
#[derive(Clone, Copy, Debug)]
pub enum Correction {
    /// A photo that was stored with [`mark_upright`](crate::mark_upright) has been turned.
    Upright,
    /// Each of several labels has been marked, with smoothing.
    SeveralLabels,
}

impl Correction {
    pub(crate) fn note(self) {
        if !self.has_been_made() {
            MADE.fetch_or(1 << self as u8, Relaxed);
        }
    }

    /// Whether any transform of this process has made it.
    pub fn has_been_made(self) -> bool {
        MADE.load(Relaxed) & (1 << self as u8) != 0
    }
}
