//! MindSpore's buffer shuffle.
//!
//! One generator serves all epochs, and gives a number for each item. So an epoch starts after as many numbers as the
//! earlier ones have items, however many of those were read. Where only reading tells their length, and a later step
//! may not read them all, the generator starts afresh with a seed of its own.

mod buffer;

use std::sync::Arc;

use buffer::Buffer;
use mindrecord::check_interrupt;
use rand_mt::Mt64;
use serde::{Deserialize, Serialize};

use super::prelude::*;
use crate::exec::Counted;
use crate::plan::Distribution;
use crate::random::derive;
use crate::samplers::seeded::BufferGenerator;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ShuffleSpec {
    buffer_size: usize,
}

impl StepSpec for ShuffleSpec {
    fn build(self, inputs: &[Dataset], _: &Attachments<'_>) -> Result<Dataset> {
        Ok(inputs[0].shuffle(self.buffer_size))
    }
}

impl Dataset {
    /// Shuffles through a buffer of this many rows. The buffer holds row numbers wherever rows can be read by number.
    pub fn shuffle(&self, buffer: usize) -> Self {
        self.then(BufferShuffle { capacity: buffer.max(1), is_of_split: false })
    }
}

pub(crate) struct BufferShuffle {
    pub capacity: usize,
    /// Whether its input is a split, with which it acts as one step.
    pub is_of_split: bool,
}

impl Step for BufferShuffle {
    fn label(&self) -> String {
        if self.capacity == usize::MAX { "shuffle".into() } else { format!("shuffle({})", self.capacity) }
    }

    fn properties(&self, inputs: &[StreamProperties]) -> Properties {
        let stream = StreamProperties { shuffled: true, ..inputs[0] };
        Properties { kept_rows: KeptRows::All, ..Properties::new(stream, ResumeConstraint::SameInput) }
    }

    fn fingerprint(&self) -> Option<String> {
        Some(format!("shuffle {}", u32::try_from(self.capacity).unwrap_or(0)))
    }

    fn open(self: Arc<Self>, context: &StepContext, epoch: EpochSpec) -> Result<Box<dyn PlanStream>> {
        if epoch.counting {
            return context.input(0).open(epoch);
        }
        let length = context.input_stream(0).is_steady().then(|| context.input(0).length(epoch)).transpose()?;
        let context = context.clone();
        let mut started = None;
        Counted::open(length, move || match &mut started {
            Some(shuffling) => Shuffling::next(shuffling),
            none => none.insert(Shuffling::new(&context, epoch, length, self.capacity)?).next(),
        })
    }

    fn schedule(self: Arc<Self>, context: &StepContext, job: &mut JobBuilder, items: Vec<ItemPlan>) -> TaskId {
        job.input(context, items)
    }

    fn distribute(&self, dataset: &Dataset, distribution: &Distribution) -> Result<Dataset> {
        let input = dataset.inputs[0].distribute(distribution)?;
        Ok(if self.is_of_split { input } else { dataset.with_inputs(&[input]) })
    }
}

/// How many numbers had been drawn at some point, to save counting the epochs before it.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Drawn {
    /// Before an epoch of one rank. The generator had started with the epoch `since`.
    Before {
        #[serde(rename = "pass")]
        epoch: u64,
        since: u64,
        rank: u32,
        draws: u64,
    },
    /// In the epoch of a state of version 1, whose generator ran on by as many items as were read.
    Inherited { epoch: u64, draws: u64 },
}

struct Shuffling {
    context: StepContext,
    input: Option<Box<dyn PlanStream>>,
    buffer: Buffer,
    capacity: usize,
    generator: Mt64,
    draws: u64,
    /// What to note for the next epoch.
    note: Option<Drawn>,
}

impl Shuffling {
    fn new(context: &StepContext, epoch: EpochSpec, length: Option<u64>, capacity: usize) -> Result<Self> {
        let (seed, draws, note) = start(context, epoch, length)?;
        let generator = context.cache::<BufferGenerator>().after(seed, draws)?;
        let input = Some(context.input(0).open(EpochSpec { is_reordered: true, ..epoch })?);
        Ok(Self { context: context.clone(), input, buffer: Buffer::default(), capacity, generator, draws, note })
    }

    fn next(&mut self) -> Result<Option<ItemPlan>> {
        while let Some(input) = self.input.as_mut().filter(|_| self.buffer.len() < self.capacity) {
            match input.next()? {
                Some(item) => self.buffer.push(item)?,
                None => self.input = None,
            }
            if self.buffer.len() % 65536 == 65535 {
                check_interrupt()?;
            }
        }
        if self.buffer.len() == 0 {
            if let Some(Drawn::Before { epoch, since, rank, .. }) = self.note {
                self.context.set_state(Drawn::Before { epoch, since, rank, draws: self.draws });
            }
            return Ok(None);
        }
        self.draws += 1;
        Ok(self.buffer.swap_remove((self.generator.next_u64() % self.buffer.len() as u64) as usize))
    }
}

impl Drop for Shuffling {
    fn drop(&mut self) {
        if let Some(Drawn::Inherited { epoch, .. }) = self.note {
            self.context.set_state(Drawn::Inherited { epoch, draws: self.draws });
        }
    }
}

/// The seed of an epoch's generator, the numbers that come before the epoch, and what to note after it.
fn start(context: &StepContext, epoch: EpochSpec, length: Option<u64>) -> Result<(u64, u64, Option<Drawn>)> {
    let seed = u64::from(epoch.seed);
    let stream = context.input_stream(0);
    let note = context.state::<Drawn>()?;
    let inherited = match note {
        Some(Drawn::Inherited { epoch, draws }) if epoch == context.run.epoch => Some(draws),
        _ => None,
    };
    if let Some(frozen) = epoch.frozen {
        return Ok((seed.wrapping_add(frozen), 0, None));
    } else if let Some(length) = length {
        let (first, draws) = inherited.map_or((0, 0), |draws| (epoch.first, draws));
        return Ok((seed, draws.saturating_add(epoch.number.wrapping_sub(first).saturating_mul(length)), None));
    }
    let since = if stream.endless { Some(epoch.number) } else { epoch.whole_since };
    if let (Some(draws), Some(_)) = (inherited, since) {
        return Ok((seed, draws, note));
    }
    let since = since.unwrap_or(0);
    let rank = derive(stream.rank, context.run.retraced.as_ref().map_or(0, |(_, rank)| rank + 1)) as u32;
    let (counted, mut draws) = match note {
        Some(Drawn::Before { epoch: before, since: start, rank: owner, draws })
            if (start, owner) == (since, rank) && before <= epoch.number =>
        {
            (before, draws)
        }
        _ => inherited.map_or((since, 0), |draws| (epoch.first, draws)),
    };
    for number in counted..epoch.number {
        draws += context.input(0).open(EpochSpec { number, ..epoch })?.skip(u64::MAX)?;
    }
    let note = Drawn::Before { epoch: epoch.number.wrapping_add(1), since, rank, draws };
    Ok((if since == 0 { seed } else { derive(seed, since) }, draws, Some(note)))
}

#[cfg(test)]
mod tests {
    use crate::Loader;
    use crate::testing::*;

    #[test]
    fn no_row_comes_earlier_than_the_buffer_allows() {
        let [first, second] = epochs(&in_order(200).shuffle(10));
        assert!(first.iter().zip(0..).all(|(&id, position)| id < position + 10) && first != second);
        assert!(sorted(first).into_iter().eq(0..200));
    }

    #[test]
    fn what_an_epoch_leaves_unread_changes_no_later_one() {
        let shuffled = in_order(500).shuffle(20);
        let cut = [
            (without_thirds(&shuffled), without_thirds(&shuffled).take(5)),
            (shuffled.clone(), zipped(&shuffled, &in_order(5))),
            (shuffled.clone(), shuffled.repeat(None).take(5)),
        ];
        let third_epoch = |dataset| {
            let mut loader = Loader::new(&dataset, 3);
            let [_, _, third] = [(); 3].map(|()| rest(&mut loader));
            third
        };
        for (whole, start) in cut {
            assert_eq!(third_epoch(start), third_epoch(whole)[..5]);
        }
    }
}
