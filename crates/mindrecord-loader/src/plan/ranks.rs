//! Shards a pipeline that was built without sharding, for the ranks of a framework such as PyTorch.

use serde::Deserialize;

use crate::steps::shard::Shard;
use crate::{Dataset, Error, Result, Sharding};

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
    /// Shard at the sources, even if ranks then take unequal numbers of steps. Earlier releases did so.
    pub is_at_sources: bool,
    /// Whether a later step repeats the items for ever, so that their number does not matter.
    pub is_endless: bool,
}

impl Distribution {
    pub fn new(rank: Rank, seed: u32) -> Self {
        Self { rank, seed, is_at_sources: rank.count == 1, is_endless: false }
    }

    /// Whether the ranks must take as many steps of this dataset, also where the values of rows decide their number.
    pub fn evens_out(&self, dataset: &Dataset) -> bool {
        self.rank.equal && !self.is_at_sources && !self.is_endless && dataset.stream().may_fill_up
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
    pub(crate) fn distribute_by_value(&self, distribution: &Distribution) -> Result<Self> {
        if !distribution.evens_out(self) {
            return self.distribute_inputs(distribution);
        } else if !self.is_sharded() {
            return Ok(self.then(Shard(distribution.rank)));
        }
        match self.step.without_sharding(self).filter(|(whole, _)| whole.steps().all(is_whole)) {
            Some((whole, rank)) => Ok(whole.then(Shard(rank))),
            None => Err(Error::Plan(format!(
                "after {}, the ranks would take unequal numbers of steps; leave the sharding out of the pipeline, so \
                 that its result can be shared out, or allow that with equal_shards=False",
                self.step.label()
            ))),
        }
    }

    /// For a last step that picks items by their positions. In an order that stays, those mean certain rows, such as
    /// the ones for training, so the ranks share what it picks. Otherwise it limits the steps of each rank.
    pub(crate) fn distribute_by_position(&self, distribution: &Distribution) -> Result<Self> {
        let input = self.inputs[0].stream();
        if distribution.is_at_sources || input.shuffled || input.endless || input.may_be_share {
            return self.distribute_inputs(distribution);
        }
        Ok(self.then(Shard(Rank { equal: distribution.rank.equal && input.may_fill_up, ..distribution.rank })))
    }

    pub(crate) fn distribute_inputs(&self, distribution: &Distribution) -> Result<Self> {
        self.map_inputs(|input| input.distribute(distribution))
    }
}

fn is_whole(dataset: &Dataset) -> bool {
    !matches!(dataset.properties.spread, Some(super::Spread::Ranks(2..)))
}
