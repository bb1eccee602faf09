//! States of version 1.

use serde::{Deserialize, Serialize};

use super::{Identity, Layout, Place, check, digest, layout, outlines};
use crate::engine::Version;
use crate::engine::{Cursor, Stage};
use crate::steps::batch::Batch;
use crate::steps::repeat::Repeat;
use crate::steps::shuffle::{BufferShuffle, Drawn};
use crate::steps::source::Stored;
use crate::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct First {
    version: u32,
    data: String,
    pipeline: String,
    seed: u32,
    /// The number of ranks and the seed of each sharding of a source.
    shardings: Vec<(u64, u32)>,
    epoch: u64,
    /// Counted from the handover, if there is one.
    position: u64,
    /// The numbers that each buffer shuffle had drawn when the epoch began.
    draws: Vec<u64>,
    handover: Option<Handover>,
}

/// A pass over the only source, which `count` other ranks began and consumed up to `start`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Handover {
    epoch: u64,
    count: u64,
    start: u64,
}

impl First {
    pub fn place(&self, stages: &[Stage], identity: &Identity) -> Result<(Place, Layout)> {
        let (seed, epoch, position) = (self.seed, self.epoch, self.position);
        let mut place = Place { seed, shared_seed: seed, epoch, position, ..Place::default() };
        let (mut before, mut shardings, mut draws) = (layout(stages), &self.shardings[..], self.draws.iter());
        let mut same_steps = self.pipeline == digest(outlines(stages, Version::One).map(|(_, outline)| outline));
        for (number, stage) in stages.iter().enumerate() {
            if stage.plan.last::<BufferShuffle>().is_some() {
                let draws = draws.next().copied().unwrap_or(0);
                place.notes.insert(number, serde_json::json!(Drawn::Inherited { epoch, draws }));
            }
            let own: Vec<_> = stage.plan.last::<Stored>().into_iter().flat_map(Stored::shardings).collect();
            let saved = shardings.split_off(..own.len()).unwrap_or_default();
            // Only the first sharding of a source that stands by itself may have changed.
            let follows_ranks = number > 0 && stages[number - 1].plan.is_sharded_source();
            let mut fixed = saved.iter().zip(&own).skip(follows_ranks.into());
            same_steps &= saved.len() == own.len() && fixed.all(|(saved, own)| saved.0 == own.count);
            if let Some(&(count, _)) = saved.first() {
                before.extend(follows_ranks.then(|| (number - 1, count)));
                place.notes.insert(number, saved.iter().map(|(_, seed)| *seed).collect());
            }
        }
        check(self.data == identity.data, same_steps && shardings.is_empty())?;
        if let Some(handover) = self.handover {
            place.cursor = Some(handover.cursor(stages, epoch).ok_or_else(Error::changed_state)?.0);
        }
        Ok((place, before))
    }
}

impl Handover {
    /// The cursor of a chain of batches and repeats whose first pass in the epoch is `first`, and the pass it is in.
    fn cursor(self, stages: &[Stage], first: u64) -> Option<(Cursor, u64)> {
        let (stage, inputs) = stages.split_first()?;
        if stage.plan.is_sharded_source() {
            return Some((Cursor::new([self.count, self.start], []), self.epoch));
        }
        let repeat = stage.plan.last::<Repeat>().map(|repeat| repeat.0);
        let (input, pass) = self.cursor(inputs, first.wrapping_mul(repeat.flatten().unwrap_or(1)))?;
        Some(match repeat {
            Some(Some(count)) => (Cursor::new([pass.checked_rem(count)? + 1], [input]), pass / count),
            Some(None) => (Cursor::new([pass.checked_sub(first)?.checked_add(1)?], [input]), first),
            None if stage.plan.last::<Batch>().is_some() => (Cursor::new([0], [input]), pass),
            None => (input, pass),
        })
    }
}
