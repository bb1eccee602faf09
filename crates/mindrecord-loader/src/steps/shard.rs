//! One rank's share of any stream.

use std::sync::Arc;

use super::prelude::*;
use crate::plan::Distribution;
use crate::random::derive;
use crate::{Rank, Sharding};

#[derive(serde::Deserialize)]
pub(crate) struct Shard(pub Rank);

impl StepSpec for Shard {
    fn build(self, inputs: &[Dataset], _: &Attachments<'_>) -> Result<Dataset> {
        inputs[0].shard(self.0.count, self.0.id, self.0.equal)
    }
}

impl Dataset {
    /// Takes the items at positions `id`, `id + count` and so on. With `equal`, a short share is filled up from the
    /// start of the epoch. All ranks need the same [shared seed](crate::Loader::with_shared_seed).
    pub fn shard(&self, count: u64, id: u64, equal: bool) -> Result<Self> {
        Sharding::new(count, id, 0).check()?;
        if !self.stream().seeks {
            return Err(Error::Plan(
                "shard cannot follow a filter, a generator or the skipping of damaged rows, since each rank would have \
                 to read all rows; shard before them, or select the rows with where"
                    .into(),
            ));
        }
        Ok(self.then(Shard(Rank { count, id, equal })))
    }
}

impl Step for Shard {
    fn label(&self) -> String {
        format!("shard({}, {})", self.0.count, self.0.id)
    }

    fn properties(&self, inputs: &[StreamProperties]) -> Properties {
        let stream = StreamProperties {
            rank: derive(inputs[0].rank, self.0.id),
            may_fill_up: inputs[0].may_fill_up && self.0.equal,
            ..inputs[0].by_position()
        };
        Properties::of_sharding(stream, ResumeConstraint::Nothing, self.0.count)
    }

    fn fingerprint(&self) -> Option<String> {
        Some(if self.0.equal { "shard filled" } else { "shard false" }.into())
    }

    fn open(self: Arc<Self>, context: &StepContext, epoch: EpochSpec) -> Result<Box<dyn PlanStream>> {
        let (count, id) = context.rank(self.0.count, self.0.id);
        Rounds::open(context.input(0), context.shared(epoch), Rank { count, id, ..self.0 })
    }

    fn schedule(self: Arc<Self>, context: &StepContext, job: &mut JobBuilder, items: Vec<ItemPlan>) -> TaskId {
        job.input(context, items)
    }

    fn distribute(&self, dataset: &Dataset, _: &Distribution) -> Result<Dataset> {
        Ok(dataset.clone())
    }

    fn without_sharding(&self, dataset: &Dataset) -> Option<(Dataset, Rank)> {
        Some((dataset.inputs[0].clone(), self.0))
    }
}

/// It moves its input on by a whole round of the ranks at a time, so the input's cursor counts what all of them have
/// consumed, and serves for any number.
pub(super) struct Rounds {
    input: Box<dyn PlanStream>,
    source: StepContext,
    epoch: EpochSpec,
    rank: Rank,
}

impl Rounds {
    pub fn open(source: StepContext, epoch: EpochSpec, rank: Rank) -> Result<Box<dyn PlanStream>> {
        Ok(Box::new(Self { input: source.open(epoch)?, source, epoch, rank }))
    }

    /// The item at a position, which wraps around an epoch that is shorter. The epoch must have one.
    fn item_from_start(&self, position: u64) -> Result<Option<ItemPlan>> {
        let mut again = self.source.open(self.epoch)?;
        let length = again.skip(position)?;
        match again.next()? {
            None if length > 0 => self.item_from_start(position % length),
            item => Ok(item),
        }
    }
}

impl PlanStream for Rounds {
    fn next(&mut self) -> Result<Option<ItemPlan>> {
        let Rank { count, id, equal } = self.rank;
        // Going back to the start would evaluate a stream that cannot seek again, so its last items fill up instead.
        let keeps_round = equal && !self.source.plan().stream().seeks;
        let mut round = Vec::new();
        while keeps_round
            && (round.len() as u64) < id
            && let Some(item) = self.input.next()?
        {
            round.push(item);
        }
        let before = if keeps_round { round.len() as u64 } else { self.input.skip(id)? };
        if let Some(item) = self.input.next()? {
            self.input.skip(count - id - 1)?;
            return Ok(Some(item));
        } else if !equal || before == 0 {
            return Ok(None);
        }
        let again = if keeps_round {
            Some(round.swap_remove((id % before) as usize))
        } else {
            self.item_from_start(id - before)?
        };
        // An item that comes again gets other seeds.
        Ok(again.map(|item| ItemPlan { key: Key { epoch: derive(item.key.epoch, id), ..item.key }, ..item }))
    }

    fn skip(&mut self, rounds: u64) -> Result<u64> {
        let Rank { count, id, equal } = self.rank;
        let items = self.input.skip(rounds.saturating_mul(count))?;
        // Only an endless input has this many.
        Ok(if items == u64::MAX {
            rounds
        } else {
            items / count + u64::from(items % count > if equal { 0 } else { id })
        })
    }

    fn cursor(&mut self) -> Result<Cursor> {
        self.input.cursor()
    }

    fn seek(&mut self, cursor: &Cursor) -> Result<()> {
        self.input.seek(cursor)
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::*;
    use crate::{Sampler, Sharding, Shuffle};

    #[test]
    fn it_fills_up_as_a_sharded_source_does() {
        for (rows, count) in (0..12).flat_map(|rows| (1..9).map(move |count| (rows, count))) {
            for (id, equal) in (0..count).flat_map(|id| [(id, true), (id, false)]) {
                let sharding = Sharding { shuffle: Shuffle::Off, equal, ..Sharding::new(count, id, 0) };
                let expected = ids(&numbers(0, rows, vec![Sampler::Sharded(sharding)]));
                let share = in_order(rows).shard(count, id, equal).unwrap();
                assert_eq!((ids(&share), share.size().unwrap()), (expected.clone(), expected.len() as u64));
            }
        }
    }

    #[test]
    fn it_cannot_follow_a_filter() {
        assert!(without_thirds(&in_order(9)).shard(2, 0, true).is_err());
    }
}
