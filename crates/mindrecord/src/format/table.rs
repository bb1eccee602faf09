//! Our table of row offsets and checksums.
//!
//! Each row has a slot in its raw page. Records fill that page from the front and slots from the back, in space
//! that MindSpore takes for unused. So the table streams out with the rows, and an append never moves it.

pub(crate) use super::crc::crc;
use super::page::Place;

/// The bytes of one slot.
pub(crate) const SLOT: usize = 16;

/// Where a row's two records end within their pages, and their checksums. They start where the last row's end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Slot {
    pub raw_end: u32,
    pub blob_end: u32,
    pub raw_sum: u32,
    pub blob_sum: u32,
}

impl Slot {
    /// For a row whose two records have these [CRCs](crc).
    #[inline]
    pub fn new(place: &Place, crcs: [u32; 2]) -> Self {
        let [raw_sum, blob_sum] = crcs.map(|crc| checksum(crc, place.row, place.blob.1));
        Self { raw_end: place.raw.1, blob_end: place.blob.1, raw_sum, blob_sum }
    }

    #[inline]
    pub fn parse(bytes: &[u8]) -> Self {
        let [raw_end, blob_end, raw_sum, blob_sum] = bytemuck::pod_read_unaligned::<[u32; 4]>(bytes).map(u32::from_le);
        Self { raw_end, blob_end, raw_sum, blob_sum }
    }

    #[inline]
    pub fn to_bytes(self) -> [u8; SLOT] {
        bytemuck::cast([self.raw_end, self.blob_end, self.raw_sum, self.blob_sum].map(u32::to_le))
    }
}

/// Where `count` slots from `first` on begin within a page. They lie in reverse order.
#[inline]
pub(crate) fn slots_start(page_size: u32, first: u32, count: u32) -> u32 {
    page_size - (first + count) * SLOT as u32
}

/// What a slot holds for a record. Mixing in the row's number and the end of its blob record exposes a slot that
/// is in the wrong place, and lets either checksum vouch for the offsets.
#[inline]
pub(crate) fn checksum(crc: u32, row: u32, blob_end: u32) -> u32 {
    crc ^ row ^ blob_end.rotate_left(16)
}

/// Takes one more row into a digest of a shard's rows. It does not depend on where they lie.
#[inline]
pub(crate) fn extend_digest(digest: u32, raw_crc: u32, blob_crc: u32) -> u32 {
    [raw_crc, blob_crc].iter().fold(digest, |digest, crc| (digest.rotate_left(5) ^ crc).wrapping_mul(0x9E37_79B1))
}
