//! The levels of shuffling, as permutations of positions.

use std::num::NonZeroU64;

use super::computed::Permutation;
use super::seeded::{self, MAX_SHUFFLED};
use super::{Order, OrderCache, Remembered};
use crate::Result;
use crate::Rng;

/// Above this many rows, `Adaptive` computes its permutation. MindSpore falls back to windows there.
const STORED_UP_TO: u64 = 100_000_000;
const WINDOW: usize = 1_000_000;

/// What is shuffled in each epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Shuffle {
    /// Nothing.
    #[serde(rename = "false")]
    Off,
    /// All rows: as `Global` up to 100 million, and above that by a permutation that takes no memory.
    Adaptive,
    /// All rows, in MindSpore's order for the seed.
    Global,
    /// The files, then the rows within windows of a million.
    Partial,
    /// The files, and not their rows.
    Files,
    /// The rows within each file.
    Infile,
    /// Runs of this many consecutive rows, each of which costs one read. Their borders move in each epoch.
    /// Ranks keep them whole with [`Share::Blocks`](super::Share::Blocks).
    Blocks(NonZeroU64),
}

impl Shuffle {
    fn is_computed(self, rows: u64) -> bool {
        match self {
            Self::Blocks(_) => true,
            Self::Adaptive => rows > STORED_UP_TO,
            _ => rows > MAX_SHUFFLED,
        }
    }

    /// One epoch's permutation of the stored order. `Partial` also needs [`within_windows`].
    pub(super) fn permutation(self, files: &[u64], seed: u32) -> Result<Order> {
        let rows = files.iter().sum();
        if self == Self::Off {
            Ok(Order::new(rows, |position| position))
        } else if let Self::Blocks(size) = self {
            let blocks = rows / size;
            let first = Rng::new(seed.into()).below(rows.max(1));
            let permutation = Permutation::new(blocks, seed.into());
            // The rows that fill no block come last.
            let block = move |number| if number < blocks { permutation.at(number) } else { number };
            Ok(Order::new(rows, move |position| (first + block(position / size) * size.get() + position % size) % rows))
        } else if self.is_computed(rows) {
            let permutation = Permutation::new(rows, seed.into());
            Ok(Order::new(rows, move |position| permutation.at(position)))
        } else {
            self.apply(files, in_order(rows)?, seed).map(|rows| Order::listed(rows.into()))
        }
    }

    /// The order of an unsharded epoch, which MindSpore makes by shuffling the last epoch's again.
    pub(super) fn cumulative(self, files: &[u64], seed: u32, epoch: u64, cache: &OrderCache) -> Result<Order> {
        let rows = files.iter().sum();
        let seed_of = |epoch| super::epoch_seed(seed, epoch);
        if self == Self::Partial {
            return within_windows(self.permutation(files, seed_of(epoch))?, seed_of(epoch));
        } else if self == Self::Off || self.is_computed(rows) {
            return self.permutation(files, seed_of(epoch));
        }
        let fits =
            |(last_seed, last, order): &Remembered| (*last_seed, order.len() as u64) == (seed, rows) && *last <= epoch;
        let (first, mut order) = match cache.take().filter(fits) {
            Some((_, last, order)) if last == epoch => {
                cache.put((seed, epoch, order.clone()));
                return Ok(Order::listed(order));
            }
            Some((_, last, order)) => (last + 1, std::sync::Arc::unwrap_or_clone(order)),
            None => (0, in_order(rows)?),
        };
        for epoch in first..=epoch {
            mindrecord::check_interrupt()?;
            order = self.apply(files, order, seed_of(epoch))?;
        }
        let order = std::sync::Arc::new(order);
        cache.put((seed, epoch, order.clone()));
        Ok(Order::listed(order))
    }

    fn apply(self, files: &[u64], mut order: Vec<u32>, seed: u32) -> Result<Vec<u32>> {
        let ends = files.iter().scan(0, |end, &rows| Some(std::mem::replace(end, *end + rows as usize)..*end));
        let mut spans: Vec<_> = ends.collect();
        match self {
            Self::Files | Self::Partial => {
                seeded::shuffle(&mut spans, seed)?;
                return Ok(spans.into_iter().flat_map(|span| &order[span]).copied().collect());
            }
            Self::Infile => spans.into_iter().try_for_each(|span| seeded::shuffle(&mut order[span], seed))?,
            _ => seeded::shuffle(&mut order, seed)?,
        }
        Ok(order)
    }
}

fn in_order(rows: u64) -> Result<Vec<u32>> {
    let mut order = Vec::new();
    order.try_reserve_exact(rows as usize)?;
    order.extend(0..rows as u32);
    Ok(order)
}

/// The second step of [`Shuffle::Partial`]. Every full window is shuffled alike, so two tables serve all.
pub(super) fn within_windows(order: Order, seed: u32) -> Result<Order> {
    let table = |length: u64| {
        let mut positions: Vec<u32> = (0..length as u32).collect();
        seeded::shuffle(&mut positions, seed).map(|()| positions)
    };
    let window = WINDOW as u64;
    let full = table(if order.len >= window { window } else { 0 })?;
    let last = table(order.len % window)?;
    let last_start = order.len - order.len % window;
    Ok(order.pick(order.len, move |position| {
        let start = position - position % window;
        start + u64::from(if start == last_start { &last } else { &full }[(position - start) as usize])
    }))
}
