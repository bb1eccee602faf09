//! A fixed set of the rows, such as those for training.

use std::ops::Range;
use std::sync::Arc;

use mindrecord::check_interrupt;
use serde::{Deserialize, Serialize};

use super::prelude::*;
use super::shuffle::BufferShuffle;
use super::source_sharding::SourceSharding;
use crate::exec::Counted;
use crate::plan::Distribution;
use crate::random::derive;
use crate::samplers::Permutation;
use crate::{Sharding, Shuffle};

/// Rows of a stream are held whole, so their shuffle is only this wide.
const STREAM_BUFFER: usize = 10_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SplitSpec {
    split: Split,
    sharding: Option<Sharding>,
}

impl StepSpec for SplitSpec {
    fn build(self, inputs: &[Dataset], _: &Attachments<'_>) -> Result<Dataset> {
        match self.sharding {
            Some(sharding) => inputs[0].split_sharded(self.split, &sharding),
            None => Ok(inputs[0].split(self.split)),
        }
    }
}

/// A fixed set of a dataset's rows, for [`Dataset::split`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Split {
    /// The number of rows in the whole.
    pub total: u64,
    /// The numbers of the rows to take.
    pub ranges: Vec<Range<u64>>,
    /// Whether rows get their numbers at random, and not in order.
    pub randomize: bool,
    /// Fixes the order of the whole, and the numbers. Splits with the same seed and other ranges share no row.
    pub seed: u32,
}

/// How the ranks share a split, which then has one range.
pub(crate) enum Sharing {
    Whole,
    /// In blocks as long as the longest. If the sharding shuffles, the rows are dealt out afresh in each epoch.
    Blocks(Sharding),
    /// In blocks that go on from this many rows before it.
    After(Sharding, u64),
}

pub(crate) struct Chosen {
    pub split: Split,
    pub sharing: Sharing,
}

impl Dataset {
    /// The same rows in every epoch, even if this dataset is shuffled. They are shuffled if it is, or
    /// if the split is random.
    pub fn split(&self, split: Split) -> Self {
        self.choose(split, Sharing::Whole)
    }

    /// One rank's share of a split that has one range. If `sharding` shuffles, each epoch deals the rows out afresh.
    pub fn split_sharded(&self, split: Split, sharding: &Sharding) -> Result<Self> {
        sharding.check()?;
        if split.ranges.len() != 1 {
            return Err(Error::Plan("only a split of one range can be sharded".into()));
        }
        Ok(self.choose(split, Sharing::Blocks(sharding.clone())).then(SourceSharding::new(sharding)))
    }

    /// A rank's block of these `total` rows, when `before` others have been dealt out.
    pub(crate) fn block_after(&self, before: u64, total: u64, sharding: &Sharding) -> Self {
        let ranges = std::iter::once(0..total).collect();
        let randomize = sharding.shuffle != Shuffle::Off;
        self.choose(Split { total, ranges, randomize, seed: sharding.seed }, Sharing::After(sharding.clone(), before))
    }

    fn choose(&self, split: Split, sharing: Sharing) -> Self {
        let step = Chosen { split, sharing };
        let is_shuffled = step.split.randomize || step.deals_afresh() || self.stream().shuffled;
        let capacity = if self.stream().seeks { usize::MAX } else { STREAM_BUFFER };
        let chosen = self.then(step);
        if is_shuffled { chosen.then(BufferShuffle { capacity, is_of_split: true }) } else { chosen }
    }
}

impl Chosen {
    fn deals_afresh(&self) -> bool {
        matches!(&self.sharing, Sharing::Blocks(sharding) if sharding.shuffle != Shuffle::Off)
    }

    /// The numbers that a rank takes, by default this one.
    pub fn ranges(&self, rank: Option<(u64, u64)>) -> Vec<Range<u64>> {
        match &self.sharing {
            Sharing::Whole => self.split.ranges.clone(),
            Sharing::After(sharding, before) => {
                let (start, _, length) = sharding.for_rank(rank, Some(*before)).span(self.split.total);
                std::iter::once(start..start + length).collect()
            }
            Sharing::Blocks(sharding) => {
                let Sharding { count, id, equal, .. } = sharding.for_rank(rank, None);
                let all = &self.split.ranges[0];
                let rows = all.end.saturating_sub(all.start);
                let longest = rows.div_ceil(count);
                // A block that runs past the end wraps to the start.
                let first = if equal { id * longest % rows.max(1) } else { id * longest };
                let wrapped = if equal { (first + longest).saturating_sub(rows) } else { 0 };
                let blocks =
                    [first..rows.min(first + longest), 0..wrapped].into_iter().filter(|block| !block.is_empty());
                blocks.map(|block| all.start + block.start..all.start + block.end).collect()
            }
        }
    }
}

/// How many numbers below `total` are in any of the ranges.
fn covered(mut ranges: Vec<Range<u64>>, total: u64) -> u64 {
    ranges.sort_by_key(|range| range.start);
    let add = |(count, end): (u64, u64), range: &Range<u64>| {
        (count + range.end.min(total).saturating_sub(range.start.max(end)), end.max(range.end))
    };
    ranges.iter().fold((0, 0), add).0
}

impl Step for Chosen {
    fn label(&self) -> String {
        "split".into()
    }

    fn properties(&self, inputs: &[StreamProperties]) -> Properties {
        let stream =
            StreamProperties { endless: false, same_items: inputs[0].same_items && !self.deals_afresh(), ..inputs[0] };
        Properties { kept_rows: KeptRows::Some, ..Properties::new(stream, ResumeConstraint::SameInput) }
    }

    fn fingerprint(&self) -> Option<String> {
        let sharing = match &self.sharing {
            Sharing::Whole => return serde_json::to_string(&self.split).ok(),
            Sharing::Blocks(sharding) => format!("blocks {} {}", sharding.equal, self.deals_afresh()),
            Sharing::After(_, before) => format!("after {before}"),
        };
        Some(format!("{} {sharing}", serde_json::to_string(&self.split).ok()?))
    }

    fn open(self: Arc<Self>, context: &StepContext, epoch: EpochSpec) -> Result<Box<dyn PlanStream>> {
        let Split { total, randomize, seed, .. } = self.split;
        let stream = context.input_stream(0);
        let order = if epoch.frozen.is_some() { epoch } else { EpochSpec { frozen: Some(0), seed, ..epoch } };
        let whole = EpochSpec { rank: None, counting: false, once: true, ..order.cut() };
        let ranges = self.ranges(epoch.rank);
        let is_sized = (stream.seeks && stream.same_length) || (epoch.counting && stream.sized);
        let is_full = is_sized && context.input(0).open(EpochSpec { counting: true, ..whole })?.skip(total)? == total;
        let length = is_full.then(|| covered(ranges.clone(), total));

        let mut input = context.input(0).open(whole)?;
        let numbers = Permutation::new(total, seed.into());
        let mut position = 0;
        let afresh = self.split.ranges.first().filter(|_| self.deals_afresh() && epoch.order() > 0).map(|all| {
            (all.clone(), Permutation::new(all.end.saturating_sub(all.start), derive(seed.into(), epoch.order())))
        });
        Counted::open(length, move || {
            while position < total {
                if position % 65536 == 65535 {
                    check_interrupt()?;
                }
                let mut number = if randomize { numbers.at(position) } else { position };
                if let Some((all, dealt)) = afresh.as_ref().filter(|(all, _)| all.contains(&number)) {
                    number = all.start + dealt.at(number - all.start);
                }
                position += 1;
                if ranges.iter().any(|range| range.contains(&number)) {
                    return input.next();
                } else if input.skip(1)? == 0 {
                    break;
                }
            }
            Ok(None)
        })
    }

    fn schedule(self: Arc<Self>, context: &StepContext, job: &mut JobBuilder, items: Vec<ItemPlan>) -> TaskId {
        job.input(context, items)
    }

    fn distribute(&self, dataset: &Dataset, distribution: &Distribution) -> Result<Dataset> {
        if !dataset.stream().seeks && distribution.evens_out(dataset) {
            return dataset.inputs[0].split(self.split.clone()).distribute_by_value(distribution);
        }
        let shuffle = if self.split.randomize { Shuffle::Adaptive } else { Shuffle::Off };
        dataset.inputs[0].split_sharded(self.split.clone(), &Sharding { shuffle, ..distribution.sharding() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    fn of_twenty(rows: Range<u64>) -> Dataset {
        shuffled(20).split(Split { total: 20, ranges: std::iter::once(rows).collect(), randomize: true, seed: 4 })
    }

    #[test]
    fn splits_keep_their_rows_and_share_none() {
        let [first, second] = epochs(&of_twenty(0..15));
        assert!(first != second && sorted(first.clone()) == sorted(second));
        assert!(sorted([first, ids(&of_twenty(15..20))].concat()).into_iter().eq(0..20));
    }

    #[test]
    fn ranks_share_the_rows_of_the_split() {
        assert_eq!(sorted(of_ranks(4, false, |_| of_twenty(0..15)).concat()), sorted(ids(&of_twenty(0..15))));
    }
}
