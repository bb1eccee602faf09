//! Places in a JPEG at which decoding can begin, so that a crop need not read the codes before it.

use std::sync::Arc;

/// The coded units from one place to the next.
pub(super) const SPACING: usize = 4;

/// What a decoder must know to begin with a coded unit.
#[derive(Clone, Copy)]
#[repr(C, packed(2))]
pub(super) struct Place {
    /// In the scan without its stuffing.
    pub bit: u32,
    /// The running first coefficient of each component.
    pub levels: [i16; 3],
}

/// What decoding a whole JPEG has shown: that it is undamaged, and where its blocks begin. It takes about 3% of a
/// photo's size, and serves only for a file with the very same bytes.
pub struct JpegIndex {
    checksum: u64,
    pub(super) places: Box<[Place]>,
}

impl JpegIndex {
    /// The bytes that it takes.
    pub fn memory(&self) -> usize {
        size_of::<Self>() + size_of_val(&*self.places)
    }
}

/// What the next decoding does about an index.
#[derive(Default)]
pub enum Indexing {
    /// Nothing.
    #[default]
    Off,
    /// It makes one, if the file is a baseline JPEG of which only a part is wanted.
    Wanted,
    /// It has made this one.
    Made(JpegIndex),
    /// It uses this one, if it is that of the file.
    Known(Arc<JpegIndex>),
}

fn checksum(file: &[u8]) -> u64 {
    crc_fast::crc64_nvme(file)
}

impl Indexing {
    pub(super) fn known_for(&self, file: &[u8]) -> Option<&JpegIndex> {
        match self {
            Self::Known(index) if index.checksum == checksum(file) => Some(index),
            _ => None,
        }
    }

    pub(super) fn made(file: &[u8], places: &[Place]) -> Self {
        Self::Made(JpegIndex { checksum: checksum(file), places: places.into() })
    }
}
