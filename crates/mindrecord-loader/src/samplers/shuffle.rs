//! The levels of shuffling, as permutations of positions.

use std::num::NonZeroU64;

use super::computed::Permutation;
use super::order::in_order;
use super::seeded::{self, MAX_SHUFFLED};
use super::{Epoch, Mixing, Order, OrderCache, Window};
use crate::Result;
use crate::Rng;
use crate::random::derive;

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
    /// Blocks of this many consecutive rows, each of which costs one read, and then the rows of many blocks at a time.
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

    /// One epoch's permutation of the stored order. [`mix_share`](Self::mix_share) follows it.
    pub(super) fn permutation(self, epoch: Epoch<'_>, seed: u32) -> Result<Order> {
        let rows = epoch.rows();
        if self == Self::Off {
            Ok(Order::stored(rows))
        } else if let Self::Blocks(size) = self {
            let blocks = rows / size;
            // Blocks that are mixed keep their borders, so that a cache holds each of them whole or not at all.
            let first = if epoch.rules.window.is_some() { 0 } else { Rng::new(seed.into()).below(rows.max(1)) };
            let permutation = Permutation::new(blocks, seed.into());
            // The rows that fill no block come last.
            let block = move |number| if number < blocks { permutation.at(number) } else { number };
            Ok(Order::new(rows, move |position| (first + block(position / size) * size.get() + position % size) % rows))
        } else if self.is_computed(rows) {
            let permutation = Permutation::new(rows, seed.into());
            Ok(Order::new(rows, move |position| permutation.at(position)))
        } else {
            self.apply(epoch.files, in_order(rows)?, seed).map(|rows| Order::listed(rows.into()))
        }
    }

    /// The order of an unsharded epoch, which MindSpore makes by shuffling the last epoch's again.
    pub(super) fn cumulative(self, epoch: Epoch<'_>, cache: &OrderCache) -> Result<Order> {
        let seed_of = |number| super::epoch_seed(epoch.seed, number);
        if matches!(self, Self::Off | Self::Partial) || self.is_computed(epoch.rows()) {
            let seed = seed_of(epoch.number);
            return self.mix_share(self.permutation(epoch, seed)?, 0, epoch, seed);
        }
        let shuffle = |order, number| self.apply(epoch.files, order, seed_of(number));
        cache.reshuffled(epoch.seed, epoch.rows(), epoch.number, shuffle)
    }

    /// The second step of a shuffle, on a rank's share of the first, which begins at the position `start` of that.
    pub(super) fn mix_share(self, share: Order, start: u64, epoch: Epoch<'_>, seed: u32) -> Result<Order> {
        match (self, epoch.rules.window) {
            (Self::Partial, _) => within_windows(share, seed),
            (Self::Blocks(size), Some(window)) => {
                // The end of a block that another rank has begun goes last, so that runs do not straddle blocks.
                let head = start.next_multiple_of(size.get()) - start;
                let length = share.len;
                let aligned = share.pick(length, move |position| (position + head) % length);
                let window = Window { run_rows: window.run_rows.min(size), ..window };
                Ok(Mixing::order(aligned, window, derive(seed.into(), start)))
            }
            _ => Ok(share),
        }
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

/// The second step of [`Shuffle::Partial`]. Every full window is shuffled alike, so two tables serve all.
fn within_windows(order: Order, seed: u32) -> Result<Order> {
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
