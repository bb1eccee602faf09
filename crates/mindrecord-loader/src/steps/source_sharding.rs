//! Sharding where each rank has an order of its own, as MindSpore deals out a source or a concatenation.
//!
//! The input gives the share of whichever rank it is asked for. If the ranks take an item in turn, they consume one
//! sequence, and the cursor counts its items. Other ranks finish that sequence, and start the next epoch afresh.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::{Arc, Mutex};

use super::prelude::*;
use crate::exec::skipping;
use crate::plan::Distribution;
use crate::random::derive;
use crate::{Rank, Sharding};

/// A state that claims more ranks than this is refused, since each of them is retraced.
pub(crate) const MAX_RANKS: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub(crate) struct SourceSharding {
    /// With `equal`, the rest of a sequence is filled up from its start, so that it divides among the ranks.
    rank: Rank,
    /// From here on the sequence only repeats rows.
    distinct: Option<u64>,
    /// Whether its input is a source, with which it acts as one step.
    pub is_of_source: bool,
    /// Whether the share of a single rank is all that several would have.
    covers_input: bool,
}

impl SourceSharding {
    pub fn new(sharding: &Sharding) -> Self {
        let rank = Rank { count: sharding.count, id: sharding.id, equal: sharding.fills_up() };
        Self { rank, distinct: None, is_of_source: false, covers_input: true }
    }

    pub fn of_source(sharding: &Sharding, distinct: Option<u64>, covers_input: bool) -> Self {
        Self { distinct, is_of_source: true, covers_input, ..Self::new(sharding) }
    }
}

impl Step for SourceSharding {
    fn label(&self) -> String {
        format!("shard({}, {})", self.rank.count, self.rank.id)
    }

    fn properties(&self, inputs: &[StreamProperties]) -> Properties {
        let stream = StreamProperties {
            rank: derive(inputs[0].rank, self.rank.id),
            may_fill_up: inputs[0].may_fill_up && self.rank.equal,
            ..inputs[0]
        };
        Properties::of_sharding(stream, ResumeConstraint::SameInput, self.rank.count)
    }

    fn fingerprint(&self) -> Option<String> {
        Some("shares".into())
    }

    fn open(self: Arc<Self>, context: &StepContext, epoch: EpochSpec) -> Result<Box<dyn PlanStream>> {
        let (count, id) = context.rank(self.rank.count, self.rank.id);
        let epoch = context.shared(epoch);
        Ok(Box::new(ShardedStream {
            context: context.clone(),
            epoch,
            rank: Rank { count, id, ..self.rank },
            distinct: self.distinct,
            own: context.input(0).open(EpochSpec { rank: Some((count, id)), ..epoch })?,
            asked: 0,
            resumed: None,
        }))
    }

    fn schedule(self: Arc<Self>, context: &StepContext, job: &mut JobBuilder, items: Vec<ItemPlan>) -> TaskId {
        job.input(context, items)
    }

    fn with_workers(&self, dataset: &Dataset, workers: usize) -> Dataset {
        dataset.with_inputs(&[dataset.inputs[0].clone().with_workers(workers)])
    }

    fn distribute(&self, dataset: &Dataset, _: &Distribution) -> Result<Dataset> {
        Ok(dataset.clone())
    }

    fn without_sharding(&self, dataset: &Dataset) -> Option<(Dataset, Rank)> {
        let alone = Self { rank: Rank { count: 1, id: 0, ..self.rank }, ..*self };
        self.covers_input.then(|| (dataset.with_step(alone), self.rank))
    }

    /// The concatenation's sharding takes its place.
    fn dealt_after(&self, dataset: &Dataset, before: u64) -> Option<Dataset> {
        let input = &dataset.inputs[0];
        let dealt = input.step.dealt_after(input, before)?;
        Some(if self.is_of_source { dealt } else { dataset.with_inputs(&[dealt]) })
    }
}

/// The items of all the ranks, with each taking one in turn until it has no more.
struct Sequence {
    /// Of each rank's share.
    lengths: Vec<u64>,
    shortest: u64,
    total: u64,
}

impl Sequence {
    /// The items that are consumed when each rank has asked for `rounds`.
    fn consumed(&self, rounds: u64) -> u64 {
        self.lengths.iter().fold(0, |sum: u64, length| sum.saturating_add(rounds.min(*length))).min(self.total)
    }

    /// The round in which a position below the total comes, and its place in that round.
    fn round(&self, position: u64) -> (u64, u64) {
        let count = self.lengths.len() as u64;
        let mut round = (position / count).min(self.shortest);
        if round < self.shortest {
            return (round, position % count);
        }
        while self.consumed(round + 1) <= position {
            round += 1;
        }
        (round, position - self.consumed(round))
    }

    /// The rank that has a position, and where in its share.
    fn locate(&self, position: u64) -> (u64, u64) {
        let (round, place) = self.round(position);
        let mut present = (0..).zip(&self.lengths).filter(|(_, length)| **length > round);
        (if round < self.shortest { place } else { present.nth(place as usize).map_or(0, |(rank, _)| rank) }, round)
    }
}

/// The rest of a sequence that other ranks began.
struct ResumedShard {
    sequence: Arc<Sequence>,
    start: u64,
    length: u64,
    /// The open shares of those ranks, and how far each has been read.
    open: BTreeMap<u64, (Box<dyn PlanStream>, u64)>,
}

struct ShardedStream {
    context: StepContext,
    epoch: EpochSpec,
    rank: Rank,
    distinct: Option<u64>,
    own: Box<dyn PlanStream>,
    /// The items that were asked for, whether they were there or not.
    asked: u64,
    resumed: Option<ResumedShard>,
}

impl ShardedStream {
    fn sequence(&self, count: u64) -> Result<Arc<Sequence>> {
        let mut cache = self.context.cache::<Mutex<BTreeMap<u64, Arc<Sequence>>>>().try_lock().ok();
        if let Some(sequence) = cache.as_ref().and_then(|cache| cache.get(&count)) {
            return Ok(sequence.clone());
        }
        let length = |id| match self.context.input_stream(0).is_steady() {
            true => self.context.input(0).length(EpochSpec { rank: Some((count, id)), ..self.epoch }),
            false => Ok(u64::MAX),
        };
        let lengths = (0..count).map(length).collect::<Result<Vec<_>>>()?;
        let shortest = lengths.iter().copied().min().unwrap_or(0);
        let mut sequence = Sequence { lengths, shortest, total: self.distinct.unwrap_or(u64::MAX) };
        sequence.total = sequence.consumed(u64::MAX);
        let sequence = Arc::new(sequence);
        cache.as_mut().map(|cache| cache.insert(count, sequence.clone()));
        Ok(sequence)
    }
}

impl PlanStream for ShardedStream {
    fn next(&mut self) -> Result<Option<ItemPlan>> {
        let round = self.asked;
        self.asked = round.saturating_add(1);
        let Some(ResumedShard { sequence, start, length, open }) = &mut self.resumed else { return self.own.next() };
        if round >= *length {
            return Ok(None);
        }
        let position = *start + self.rank.id + round * self.rank.count;
        let (rank, index) = sequence.locate(position % sequence.total);
        let start = || {
            self.context.input(0).open(EpochSpec { rank: Some((sequence.lengths.len() as u64, rank)), ..self.epoch })
        };
        let (share, read) = match open.entry(rank) {
            Entry::Occupied(entry) if entry.get().1 <= index => entry.into_mut(),
            Entry::Occupied(entry) => {
                let reopened = entry.into_mut();
                *reopened = (start()?, 0);
                reopened
            }
            Entry::Vacant(entry) => entry.insert((start()?, 0)),
        };
        share.skip(index - std::mem::replace(read, index + 1))?;
        let mut item = share.next()?;
        // A row that comes again, to fill up a share, gets other seeds.
        item.iter_mut().for_each(|item| item.key.position += position - position % sequence.total);
        Ok(item)
    }

    fn skip(&mut self, count: u64) -> Result<u64> {
        let before = self.asked;
        self.asked = before.saturating_add(count);
        match &self.resumed {
            Some(resumed) => Ok(count.min(resumed.length.saturating_sub(before))),
            None => self.own.skip(count),
        }
    }

    fn cursor(&mut self) -> Result<Cursor> {
        let Some(ResumedShard { sequence, start, .. }) = &self.resumed else {
            return Ok(Cursor::new([self.rank.count, self.sequence(self.rank.count)?.consumed(self.asked)], []));
        };
        let consumed = start.saturating_add(self.asked.saturating_mul(self.rank.count)).min(sequence.total);
        Ok(Cursor::new([sequence.lengths.len() as u64, consumed], []))
    }

    fn seek(&mut self, cursor: &Cursor) -> Result<()> {
        let [count, start] = cursor.at()?;
        let Rank { count: ranks, id, equal } = self.rank;
        if !(1..=MAX_RANKS).contains(&count) {
            return Err(Error::changed_state());
        } else if start == 0 {
            return Ok(());
        }
        let sequence = self.sequence(count)?;
        if let Some((round, 0)) = (count == ranks && start < sequence.total).then(|| sequence.round(start)) {
            let own = self.context.input(0).open(EpochSpec { rank: Some((ranks, id)), ..self.epoch })?;
            self.own = skipping(own, round);
            self.asked = round;
        } else if self.context.input_stream(0).is_steady() {
            let length =
                sequence.total.saturating_sub(start).saturating_sub(if equal { 0 } else { id }).div_ceil(ranks);
            self.resumed = Some(ResumedShard { sequence, start, length, open: BTreeMap::new() });
        } else {
            return Err(Error::State(
                "the number of ranks has changed, but only reading the rows tells how many each rank had; resume with \
                 as many ranks as before"
                    .into(),
            ));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_take_turns_until_each_has_no_more() {
        let sequence = Sequence { lengths: vec![3, 1, 2], shortest: 1, total: 6 };
        let places: Vec<_> = (0..6).map(|position| sequence.locate(position)).collect();
        assert_eq!(places, [(0, 0), (1, 0), (2, 0), (0, 1), (2, 1), (0, 2)]);
        assert_eq!([0, 1, 2, 9].map(|rounds| sequence.consumed(rounds)), [0, 3, 5, 6]);
    }
}
