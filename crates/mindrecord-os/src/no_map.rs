//! Other systems than Linux read without maps.

use std::fs::File;

/// Never made here.
pub enum Guard {}

impl Guard {
    /// Gives none.
    pub fn new() -> Option<Self> {
        None
    }
}

/// Never made here.
pub enum Map {}

impl Map {
    /// Gives none.
    pub fn new(_: &File, _: u64) -> Option<Self> {
        None
    }

    /// Cannot be called.
    pub fn copy(&self, _: &Guard, _: u64, _: &mut [u8]) -> bool {
        match *self {}
    }

    /// Cannot be called.
    pub fn prefetch(&self, _: u64, _: usize) {}
}
