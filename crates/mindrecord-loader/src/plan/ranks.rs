//! Sharing a pipeline out among the ranks of a framework, which was built without them in mind.

use serde::Deserialize;

use crate::steps::shard::Shard;
use crate::{Dataset, Result, Sharding};

/// One of the processes that share a pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct Rank {
    /// The number of ranks.
    pub count: u64,
    /// This one, from 0.
    pub id: u64,
    /// Whether some items come twice, so that all ranks have as many. Without it, each comes exactly once.
    pub equal: bool,
}

/// How a pipeline is to be shared out.
#[derive(Clone, Copy)]
pub(crate) struct Distribution {
    pub rank: Rank,
    /// The seed of the order.
    pub seed: u32,
    /// Whether the ranks are to take as many steps also where the values of rows decide their number.
    pub evens_out: bool,
}

impl Distribution {
    pub fn new(rank: Rank, seed: u32) -> Self {
        Self { rank, seed, evens_out: rank.equal && rank.count > 1 }
    }

    pub fn sharding(&self) -> Sharding {
        Sharding { equal: self.rank.equal, ..Sharding::new(self.rank.count, self.rank.id, self.seed) }
    }
}

impl Dataset {
    pub(crate) fn distribute(&self, distribution: &Distribution) -> Result<Self> {
        self.step.distribute(self, distribution)
    }

    pub(crate) fn is_sharded(&self) -> bool {
        self.steps().any(|dataset| dataset.properties.is_sharding())
    }

    /// For a last step whose number of items follows from the values of rows. Ranks cannot tell each other theirs,
    /// so each runs it on all rows, and takes its share of what comes out.
    pub(crate) fn distribute_afterwards(&self, distribution: &Distribution) -> Result<Self> {
        let unsharded = || match self.is_sharded() {
            true => self.step.without_sharding(self).filter(|(whole, _)| whole.steps().all(is_whole)),
            false => Some((self.clone(), distribution.rank)),
        };
        match (distribution.evens_out && self.stream().may_fill_up).then(unsharded).flatten() {
            Some((whole, rank)) => Ok(whole.then(Shard(rank))),
            None => self.map_inputs(|input| input.distribute(distribution)),
        }
    }
}

fn is_whole(dataset: &Dataset) -> bool {
    !matches!(dataset.properties.spread, Some(super::Spread::Ranks(2..)))
}
