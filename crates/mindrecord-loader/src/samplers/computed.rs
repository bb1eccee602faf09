//! A permutation that is computed and not stored, so that it takes no memory and no time to set up.

use crate::Rng;
use crate::random::derive;

/// Four rounds make a Feistel network look random; small sizes need a few more.
const ROUNDS: usize = 8;

/// A Feistel network over the next power of four, repeated until the result is in range.
/// Resume states rely on its output, so it can never change.
#[derive(Clone, Copy)]
pub(crate) struct Permutation {
    size: u64,
    half_bits: u32,
    keys: [u64; ROUNDS],
}

impl Permutation {
    pub fn new(size: u64, seed: u64) -> Self {
        let half_bits = (64 - size.saturating_sub(1).leading_zeros()).div_ceil(2).max(1);
        Self { size, half_bits, keys: std::array::from_fn(|round| derive(seed, round as u64)) }
    }

    /// `position` must be below the size.
    pub fn at(&self, mut position: u64) -> u64 {
        let mask = (1 << self.half_bits) - 1;
        loop {
            let round =
                |(left, right): (u64, u64), key: &u64| (right, left ^ (Rng::new(key ^ right).next_u64() & mask));
            let (left, right) = self.keys.iter().fold((position >> self.half_bits, position & mask), round);
            position = (left << self.half_bits) | right;
            if position < self.size {
                return position;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_comes_once() {
        for size in [1, 2, 3, 16, 17, 1000, 4097] {
            let mut rows: Vec<u64> = (0..size).map(|position| Permutation::new(size, 5).at(position)).collect();
            rows.sort_unstable();
            assert!(rows.into_iter().eq(0..size));
        }
    }

    #[test]
    fn neighbours_spread_over_a_billion_rows() {
        let permutation = Permutation::new(1_000_000_000, 1);
        let mut tenths = [0; 10];
        (0..10_000).for_each(|position| tenths[(permutation.at(position) / 100_000_000) as usize] += 1);
        assert!(tenths.iter().all(|count| (880..1120).contains(count)), "{tenths:?}");
    }
}
