//! Seeds that depend only on other seeds.

use mindrecord_transforms::Rng;

/// Derives a seed from another and a number, such as an epoch or a position.
#[inline]
pub(crate) fn derive(seed: u64, number: u64) -> u64 {
    Rng::new(Rng::new(seed).next_u64() ^ number).next_u64()
}
