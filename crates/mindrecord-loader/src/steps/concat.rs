//! The rows of several datasets in turn.

use std::sync::Arc;

use super::pack;
use super::prelude::*;
use super::shard::Rounds;
use super::source_sharding::SourceSharding;
use crate::exec::{InTurn, Turns};
use crate::{Rank, Sharding, Shuffle};

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ConcatSpec {
    /// With the size of each input.
    sharding: Option<(Sharding, Vec<u64>)>,
}

impl StepSpec for ConcatSpec {
    const INPUTS: Option<usize> = None;

    fn build(self, inputs: &[Dataset], _: &Attachments<'_>) -> Result<Dataset> {
        match self.sharding {
            None => Dataset::concat(inputs),
            Some((_, sizes)) if sizes.len() != inputs.len() => Err(Error::Plan("each input needs one size".into())),
            Some((sharding, sizes)) => {
                Dataset::concat_sharded(&inputs.iter().cloned().zip(sizes).collect::<Vec<_>>(), &sharding)
            }
        }
    }
}

impl Dataset {
    /// The rows of each dataset in turn. They need the same columns in the same order, and labels that mean the same.
    pub fn concat(datasets: &[Self]) -> Result<Self> {
        let columns = Columns::common(datasets, |number| format!("dataset {number} of the concatenation"))?;
        Ok(Self::new(Arc::new(Concat(datasets.len())), &pack::with_equal_segments(datasets), columns))
    }

    /// One rank's share of a concatenation, dealt out as MindSpore does: rows in turn, and none twice.
    ///
    /// Each dataset comes with its size. One whose source has a [`Sampler::Sharded`](crate::Sampler::Sharded) keeps
    /// that order. Of any other, a sharding that shuffles gives each rank the same rows in every epoch.
    pub fn concat_sharded(datasets: &[(Self, u64)], sharding: &Sharding) -> Result<Self> {
        sharding.check()?;
        let starts = datasets.iter().scan(0, |end, (_, size)| Some(std::mem::replace(end, *end + size)));
        let share = |((dataset, size), before): (&(Self, u64), u64)| {
            dataset.step.dealt_after(dataset, before).unwrap_or_else(|| match sharding.shuffle {
                Shuffle::Off => dataset.then(TurnsAfter { sharding: sharding.clone(), before, size: *size }),
                _ => dataset.block_after(before, *size, sharding),
            })
        };
        let shares: Vec<Self> = datasets.iter().zip(starts).map(share).collect();
        Ok(Self::concat(&shares)?.then(SourceSharding::new(&Sharding { equal: false, ..sharding.clone() })))
    }
}

/// A rank's rows of one input, when the turns go on from `before` other rows.
pub(crate) struct TurnsAfter {
    pub sharding: Sharding,
    pub before: u64,
    pub size: u64,
}

impl Step for TurnsAfter {
    fn label(&self) -> String {
        "share".into()
    }

    fn properties(&self, inputs: &[StreamProperties]) -> Properties {
        Properties {
            kept_rows: KeptRows::Some,
            ..Properties::new(inputs[0].by_position(), ResumeConstraint::SameInput)
        }
    }

    fn fingerprint(&self) -> Option<String> {
        Some(format!("turns after {}", self.before))
    }

    fn open(self: Arc<Self>, context: &StepContext, epoch: EpochSpec) -> Result<Box<dyn PlanStream>> {
        let Sharding { count, id, .. } = self.sharding.for_rank(epoch.rank, None);
        let rank = Rank { count, id: (id + count - self.before % count) % count, equal: false };
        Rounds::open(context.input(0), EpochSpec { rank: None, ..epoch }, rank)
    }

    fn schedule(self: Arc<Self>, context: &StepContext, job: &mut JobBuilder, items: Vec<ItemPlan>) -> TaskId {
        job.input(context, items)
    }
}

struct Concat(usize);

impl Step for Concat {
    fn label(&self) -> String {
        "concat".into()
    }

    fn properties(&self, inputs: &[StreamProperties]) -> Properties {
        let stream = StreamProperties::joined(inputs);
        Properties { kept_rows: KeptRows::All, ..Properties::new(stream, ResumeConstraint::Nothing) }
    }

    fn fingerprint(&self) -> Option<String> {
        Some(format!("concat {}", self.0))
    }

    fn open(self: Arc<Self>, context: &StepContext, epoch: EpochSpec) -> Result<Box<dyn PlanStream>> {
        InTurn::open(Inputs { context: context.clone(), epoch })
    }

    fn schedule(self: Arc<Self>, context: &StepContext, job: &mut JobBuilder, items: Vec<ItemPlan>) -> TaskId {
        job.any_input(context, items)
    }
}

struct Inputs {
    context: StepContext,
    epoch: EpochSpec,
}

impl Turns for Inputs {
    fn open(&mut self, turn: u64, _: u64) -> Result<Option<Box<dyn PlanStream>>> {
        (turn < self.context.input_count() as u64)
            .then(|| self.context.input(turn as usize).open(self.epoch))
            .transpose()
    }

    fn alike(&mut self, _: u64) -> Result<(u64, u64)> {
        Ok((0, 0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn a_batch_may_hold_rows_of_several_inputs() {
        let joined = Dataset::concat(&[in_order(2), in_order(0), numbers(7, 2, vec![])]).unwrap();
        assert_eq!(ids(&joined.batch(3).unwrap()), [0, 1, 7, 8]);
        assert_eq!(sorted(ids(&joined.shuffle(4).batch(4).unwrap())), [0, 1, 7, 8]);
    }

    #[test]
    fn ranks_get_the_rows_in_turn_and_none_twice() {
        let share = |id| {
            let sharding = Sharding { shuffle: Shuffle::Off, ..Sharding::new(2, id, 0) };
            ids(&Dataset::concat_sharded(&[(in_order(3), 3), (numbers(7, 3, vec![]), 3)], &sharding).unwrap())
        };
        assert_eq!([0, 1].map(share), [[0, 2, 8], [1, 7, 9]]);
    }
}
