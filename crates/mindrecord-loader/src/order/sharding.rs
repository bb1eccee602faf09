//! One rank's share of an epoch.

use serde::{Deserialize, Serialize};

use super::shuffle::within_windows;
use super::{Order, Shuffle, epoch_seed};
use crate::{Error, Result};

/// Which positions of the shuffled order each shard takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Share {
    /// Shard `k` of `S` takes positions `k`, `k + S` and so on.
    #[default]
    Strided,
    /// Each shard takes a consecutive block.
    Blocks,
    /// Consecutive blocks that never wrap, sized as if this many rows had been dealt out before.
    Offset(u64),
}

/// Shuffles all rows alike on every rank, then takes one rank's share.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sharding {
    /// The number of ranks.
    pub count: u64,
    /// This rank.
    pub id: u64,
    /// What is shuffled.
    pub shuffle: Shuffle,
    /// The seed of the order, which all ranks must share.
    pub seed: u32,
    /// How rows are dealt out.
    pub share: Share,
    /// Whether short shards wrap to the start, so that all are as long. Without it, each row comes exactly once.
    pub equal: bool,
    /// The most rows of a shard in an epoch.
    pub limit: Option<u64>,
}

/// An epoch that other ranks began: its order, and how far into it they came.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Handover {
    /// Of the source. Earlier ones are over.
    pub epoch: u64,
    /// The number of ranks for which the order was made.
    pub count: u64,
    /// The positions before this one, over all ranks, are done.
    pub start: u64,
}

impl Sharding {
    /// Equal, strided shares of rows that are shuffled with `seed`.
    pub fn new(count: u64, id: u64, seed: u32) -> Self {
        Self { count, id, shuffle: Shuffle::Adaptive, seed, share: Share::Strided, equal: true, limit: None }
    }

    pub(super) fn check(&self) -> Result<()> {
        let offset_fits = !matches!(self.share, Share::Offset(offset) if offset > self.count);
        if self.id < self.count && offset_fits {
            return Ok(());
        }
        Err(Error::Plan(format!("the shard's id and offset must be below the number of shards, {}", self.count)))
    }

    /// The first position of a shard, the step between its positions, and their number.
    fn span(&self, id: u64, rows: u64) -> (u64, u64, u64) {
        let (count, longest) = (self.count, rows.div_ceil(self.count));
        let blocks = |offset: u64| {
            let start = |id: u64| id * ((rows + offset) / count) + id.min((rows + offset) % count) - id.min(offset);
            (start(id), 1, start(id + 1) - start(id))
        };
        let (start, step, length) = match (self.share, self.equal) {
            (Share::Strided, true) => (id, count, longest),
            (Share::Strided, false) => (id, count, rows.saturating_sub(id).div_ceil(count)),
            (Share::Blocks, true) => (id * longest, 1, longest),
            (Share::Blocks, false) => blocks(0),
            (Share::Offset(offset), _) => blocks(offset),
        };
        (start, step, length.min(self.limit.unwrap_or(u64::MAX)))
    }

    /// Whether ranks in step consume one sequence, which other ranks can then finish.
    pub(crate) fn can_hand_over(&self) -> bool {
        !matches!(self.share, Share::Offset(_))
    }

    /// The length of the sequence that `count` ranks consume, each taking a row in turn.
    fn sequence_length(&self, count: u64, rows: u64) -> u64 {
        let old = Self { count, ..self.clone() };
        let dealt = (0..count).map(|id| old.span(id, rows).2).sum();
        // Where the wrapped rows come last, they need not be seen again.
        if self.share == Share::Strided && self.shuffle != Shuffle::Partial { rows.min(dealt) } else { dealt }
    }

    pub(super) fn len(&self, rows: u64, epoch: u64, handover: Option<Handover>) -> u64 {
        match handover.filter(|handover| epoch <= handover.epoch) {
            None => self.span(self.id, rows).2,
            Some(handover) if epoch < handover.epoch => 0,
            Some(handover) => {
                let rest = self.sequence_length(handover.count, rows).saturating_sub(handover.start);
                rest.saturating_sub(if self.equal { 0 } else { self.id }).div_ceil(self.count)
            }
        }
    }

    /// The position, over all ranks, of this rank's first row of an epoch.
    pub(crate) fn first_position(&self, epoch: u64, handover: Option<Handover>) -> u64 {
        handover.filter(|handover| handover.epoch == epoch).map_or(0, |handover| handover.start) + self.id
    }

    pub(super) fn order(&self, files: &[u64], epoch: u64, handover: Option<Handover>) -> Result<Order> {
        let seed = epoch_seed(self.seed, epoch);
        let all = self.shuffle.permutation(files, seed)?;
        let rows = all.len;
        let share = |sharding: &Self, id| {
            let (start, step, length) = Self { limit: None, ..sharding.clone() }.span(id, rows);
            let share = all.pick(length, move |position| (start + position * step) % rows);
            if self.shuffle == Shuffle::Partial { within_windows(share, seed) } else { Ok(share) }
        };
        let length = self.len(rows, epoch, handover);
        let Some(Handover { count, .. }) = handover.filter(|handover| handover.epoch == epoch) else {
            return Ok(share(self, self.id)?.pick(length, |position| position));
        };
        let old = Self { count, ..self.clone() };
        let shares = (0..count).map(|id| share(&old, id)).collect::<Result<Vec<_>>>()?;
        let (first, step, total) =
            (self.first_position(epoch, handover), self.count, self.sequence_length(count, rows));
        Ok(Order::new(length, move |position| {
            let position = (first + position * step) % total;
            shares[(position % count) as usize].at(position / count)
        }))
    }
}
