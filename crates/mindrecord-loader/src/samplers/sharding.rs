//! One rank's share of an epoch.

use serde::{Deserialize, Serialize};

use super::{Epoch, Order, OrderCache, Shuffle, epoch_seed};
use crate::{Error, Result};

/// Which positions of the shuffled order each shard takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Share {
    /// Shard `k` of `S` takes positions `k`, `k + S` and so on.
    #[default]
    Strided,
    /// Each shard takes a consecutive block.
    Blocks,
    /// Shares that never wrap, as if this many rows had been dealt out before: consecutive blocks of a MindRecord
    /// dataset, and of other sources a row in turn.
    Offset(u64),
    /// Each shard takes whole files in turn, which a shuffle deals out afresh in each epoch.
    Files,
}

/// Shuffles all rows alike on every rank, then takes one rank's share.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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

impl Sharding {
    /// Equal, strided shares of rows that are shuffled with `seed`.
    pub fn new(count: u64, id: u64, seed: u32) -> Self {
        Self { count, id, shuffle: Shuffle::Adaptive, seed, share: Share::Strided, equal: true, limit: None }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let offset_fits = !matches!(self.share, Share::Offset(offset) if offset > self.count);
        if self.id < self.count && offset_fits {
            return Ok(());
        }
        Err(Error::Plan(format!("the shard's id and offset must be below the number of shards, {}", self.count)))
    }

    /// The first position of the shard, the step between its positions, and their number.
    pub(crate) fn span(&self, rows: u64) -> (u64, u64, u64) {
        let Self { count, id, .. } = *self;
        let longest = rows.div_ceil(count);
        let blocks = |offset: u64| {
            let start = |id: u64| id * ((rows + offset) / count) + id.min((rows + offset) % count) - id.min(offset);
            (start(id), 1, start(id + 1) - start(id))
        };
        match (self.share, self.equal) {
            (Share::Strided, true) => (id, count, longest),
            (Share::Strided, false) => (id, count, rows.saturating_sub(id).div_ceil(count)),
            (Share::Blocks, true) => (id * longest, 1, longest),
            (Share::Blocks, false) | (Share::Files, _) => blocks(0),
            (Share::Offset(offset), _) => blocks(offset),
        }
    }

    /// The same for another rank, if one is given. Rows that follow `before` others go on where those were dealt to.
    pub(crate) fn for_rank(&self, rank: Option<(u64, u64)>, before: Option<u64>) -> Self {
        let (count, id) = rank.unwrap_or((self.count, self.id));
        let share = match (before, self.share) {
            (_, Share::Files) => Share::Files,
            (Some(before), _) => Share::Offset(before % count),
            (_, Share::Offset(offset)) => Share::Offset(offset.min(count)),
            (_, share) => share,
        };
        Self { count, id, share, ..self.clone() }
    }

    /// Whether short shares are filled up.
    pub(crate) fn fills_up(&self) -> bool {
        self.equal && !matches!(self.share, Share::Offset(_) | Share::Files)
    }

    /// Whether the rows that fill up short shards come after all others, when each rank takes a row in turn.
    pub(crate) fn wraps_last(&self) -> bool {
        self.share == Share::Strided && !matches!(self.shuffle, Shuffle::Partial | Shuffle::Blocks(_))
    }

    pub(super) fn len(&self, rows: u64) -> u64 {
        self.span(rows).2.min(self.limit.unwrap_or(u64::MAX))
    }

    /// The rank's share of an order, of which the rows after an offset are dealt out in turn too.
    pub(super) fn in_turn_of(&self, all: &Order) -> Order {
        let rows = all.len;
        let (start, step, length) = match (self.share, self.span(rows)) {
            (Share::Offset(offset), (.., length)) => ((self.id + self.count - offset) % self.count, self.count, length),
            (_, span) => span,
        };
        all.pick(length, move |position| (start + position * step) % rows)
    }

    pub(super) fn order(&self, epoch: Epoch<'_>, cache: &OrderCache) -> Result<Order> {
        if self.share == Share::Files {
            return Err(Error::Plan("only files of records can be dealt out whole".into()));
        }
        let seed = epoch_seed(self.seed, epoch.number);
        let rows = epoch.rows();
        let all = cache.shared([seed.into(), rows], || self.shuffle.permutation(epoch, seed))?;
        let (start, step, length) = self.span(rows);
        let share = all.pick(length, move |position| (start + position * step) % rows);
        Ok(self.shuffle.mix_share(share, start, epoch, seed)?.first(self.len(rows)))
    }
}
