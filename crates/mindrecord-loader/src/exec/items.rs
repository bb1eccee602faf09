//! Item plans, and the stream of them that each step gives.

use std::sync::Arc;

use super::{Block, Cursor};
use crate::random::derive;
use crate::sources::runs::Run;
use crate::{BatchInfo, Result};

/// Depends on the seed, the source, the epoch and the position alone. All randomness for a row derives from it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Key {
    pub epoch: u64,
    pub position: u64,
}

impl Key {
    #[inline]
    pub fn seed(self) -> u64 {
        derive(self.epoch, self.position)
    }
}

/// How one row or batch is made.
#[derive(Clone)]
pub(crate) struct ItemPlan {
    /// The stage that created it. Later stages pass the plan on, and work on the row or batch that it describes.
    pub stage: usize,
    pub key: Key,
    pub content: Content,
}

#[derive(Clone)]
pub(crate) enum Content {
    /// An item that its stage finds by number.
    Stored(u64),
    /// A stored row that is read together with its neighbours: the one at this index of their run.
    InRun(Arc<Run>, usize),
    /// A pack by number. If packs are shuffled, the key from which the epoch's other random choices derive.
    Drawn(u64, Option<u64>),
    /// A row that exists already.
    Ready(Arc<Block>, usize),
    /// The rows of a batch.
    Batch(Vec<ItemPlan>, BatchInfo),
    /// One row of each input.
    Zip(Vec<ItemPlan>),
}

impl ItemPlan {
    pub fn keys(items: &[Self]) -> Vec<Key> {
        items.iter().map(|item| item.key).collect()
    }

    pub fn stored_row(&self) -> u64 {
        match &self.content {
            Content::Stored(row) => *row,
            Content::InRun(run, index) => run.rows[*index],
            _ => unreachable!("this stage issues only stored rows"),
        }
    }
}

/// One epoch of a step. Once it has ended, it stays so.
pub(crate) trait PlanStream: Send {
    fn next(&mut self) -> Result<Option<ItemPlan>>;

    /// Passes over `count` items or as many as there are, and returns how many. Most steps do it by arithmetic.
    fn skip(&mut self, count: u64) -> Result<u64>;

    fn cursor(&mut self) -> Result<Cursor>;

    /// Moves a new stream to where one of the same epoch was. It reads nothing.
    fn seek(&mut self, cursor: &Cursor) -> Result<()>;
}

/// Which epoch of a step is wanted, and what for.
#[derive(Clone, Copy, Default)]
pub(crate) struct EpochSpec {
    /// The epoch, as the step counts them: a repeat makes several of each.
    pub number: u64,
    /// The number of the step's first epoch within the loader's.
    pub first: u64,
    /// How many more epochs than the loader the step has, for each of the loader's.
    pub repeats: u64,
    /// The epochs from this one on were read to their ends. `None` means all of them.
    pub whole_since: Option<u64>,
    /// The seed of the order.
    pub seed: u32,
    /// Makes the order that of this epoch, so that a split has the same rows every time.
    pub frozen: Option<u64>,
    /// The number of ranks, and the one whose share is wanted.
    pub rank: Option<(u64, u64)>,
    /// Only the number of items matters.
    pub counting: bool,
    /// An endless repeat makes only one pass.
    pub once: bool,
    /// A later step, such as a shuffle buffer, will separate neighbouring items.
    pub is_reordered: bool,
}

impl EpochSpec {
    /// For the input of a step that may stop before its end.
    pub fn cut(self) -> Self {
        Self { whole_since: Some(self.number), ..self }
    }

    /// For the input of a step that makes `count` epochs of each, in this turn.
    pub fn repeated(self, count: u64, turn: u64) -> Self {
        let start = |number: u64| number.wrapping_mul(count);
        Self {
            number: start(self.number).wrapping_add(turn),
            first: start(self.first),
            repeats: self.repeats.saturating_add(1).saturating_mul(count).saturating_sub(1),
            whole_since: self.whole_since.map(start),
            frozen: self.frozen.map(|number| start(number).wrapping_add(turn)),
            ..self
        }
    }

    /// The loader's epoch in which this one comes.
    pub fn of_loader(self) -> u64 {
        self.number.min(self.first) / (self.repeats + 1)
    }

    /// The number that decides the order.
    pub fn order(self) -> u64 {
        self.frozen.unwrap_or(self.number)
    }
}
