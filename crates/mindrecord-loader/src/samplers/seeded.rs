//! The random draws that give MindSpore's order for a seed: those of libstdc++ on Linux.

use std::sync::Mutex;

use mindrecord::check_interrupt;
use rand_mt::Mt64;

use crate::Result;

/// The most items that [`shuffle`] takes.
pub(super) const MAX_SHUFFLED: u64 = (MODULUS - 2) as u64;
const MODULUS: u32 = (1 << 31) - 1;
/// Up to this length, one draw serves two swaps.
const PAIRED_UP_TO: usize = 46340;
const INTERRUPT_EVERY: usize = 1 << 20;

/// `minstd_rand0`.
struct Minstd(u32);

impl Minstd {
    #[inline]
    fn below(&mut self, bound: u32) -> u32 {
        let step = (MODULUS - 2) / bound;
        loop {
            let product = u64::from(self.0) * 16807;
            let folded = (product & u64::from(MODULUS)) as u32 + (product >> 31) as u32;
            self.0 = if folded >= MODULUS { folded - MODULUS } else { folded };
            if self.0 - 1 < bound * step {
                return (self.0 - 1) / step;
            }
        }
    }
}

/// `std::shuffle` driven by `minstd_rand0`, with which MindSpore orders the rows of MindRecord files.
pub fn shuffle<T>(items: &mut [T], seed: u32) -> Result<()> {
    let mut random = Minstd((seed % MODULUS).max(1));
    if items.len() > PAIRED_UP_TO {
        for start in (1..items.len()).step_by(INTERRUPT_EVERY) {
            check_interrupt()?;
            for position in start..items.len().min(start + INTERRUPT_EVERY) {
                items.swap(position, random.below(position as u32 + 1) as usize);
            }
        }
    } else if !items.is_empty() {
        let first = if items.len().is_multiple_of(2) { 2 } else { 1 };
        if first == 2 {
            items.swap(1, random.below(2) as usize);
        }
        for position in (first..items.len()).step_by(2) {
            let pair = random.below(((position + 1) * (position + 2)) as u32) as usize;
            items.swap(position, pair / (position + 2));
            items.swap(position + 1, pair % (position + 2));
        }
    }
    Ok(())
}

/// A row below `rows`, from the first output of `mt19937` with this seed.
pub(super) fn draw(seed: u32, rows: u32) -> u64 {
    (u64::from(rand_mt::Mt::new(seed).next_u32()) * u64::from(rows)) >> 32
}

/// The generator of a shuffle buffer, which serves all epochs. Its lock is only ever tried, because of forks.
#[derive(Default)]
pub(crate) struct BufferGenerator(Mutex<Option<(u64, u64, Mt64)>>);

impl BufferGenerator {
    /// The generator after `draws` numbers. It goes on from the start of the last epoch where it can.
    pub fn after(&self, seed: u64, draws: u64) -> Result<Mt64> {
        let mut kept = self.0.try_lock().ok();
        let last = kept.as_mut().and_then(|kept| kept.take()).filter(|last| last.0 == seed && last.1 <= draws);
        let (_, drawn, mut generator) = last.unwrap_or_else(|| (seed, 0, Mt64::new(seed)));
        for number in drawn..draws {
            if number.is_multiple_of(INTERRUPT_EVERY as u64) {
                check_interrupt()?;
            }
            generator.next_u64();
        }
        kept.iter_mut().for_each(|kept| **kept = Some((seed, draws, generator.clone())));
        Ok(generator)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn seed_one_gives_the_order_that_mindspore_gives() {
        let mut rows: Vec<u32> = (0..10).collect();
        shuffle(&mut rows, 2).unwrap();
        assert_eq!(rows, [8, 0, 4, 7, 1, 9, 6, 5, 2, 3]);
        shuffle(&mut rows, 3).unwrap();
        assert_eq!(rows, [7, 1, 6, 3, 4, 2, 9, 8, 5, 0]);
    }
}
