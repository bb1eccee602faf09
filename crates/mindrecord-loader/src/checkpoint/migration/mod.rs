//! Going on from the states of earlier releases.
//!
//! Some steps have been corrected since, and now give other items. A run that resumes from such a state keeps the
//! order that it began with, so its pipeline is changed back to what that release made of it. This module alone knows
//! steps by their types.

mod some_files;

use std::any::Any;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use some_files::SomeFiles;

use super::{AnyVersion, Identity, Layout, Place, State, check, digest, layout};
use crate::exec::Stage;
use crate::plan::Distribution;
use crate::samplers::SourceKind;
use crate::sources::sampled::Sampled;
use crate::sources::streamed::Streamed;
use crate::steps::batch::Batch;
use crate::steps::concat::TurnsAfter;
use crate::steps::mix::Mix;
use crate::steps::pack::{Pack, Ring, SEGMENTS};
use crate::steps::prelude::*;
use crate::steps::repeat::Repeat;
use crate::steps::shard::Shard;
use crate::steps::shuffle::{BufferShuffle, Drawn};
use crate::steps::source_sharding::SourceSharding;
use crate::steps::split::{Chosen, Sharing};
use crate::{BatchSize, PackMode, Rank, Sampler, Sharding, Share, Shuffle, Split};

/// The version of the states that a release wrote.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Release(u8);

const FIRST: Release = Release(1);
const SECOND: Release = Release(2);

pub(crate) struct EarlierPlan {
    pub release: Release,
    pub plan: Dataset,
    pub identity: Identity,
}

fn last<S: Step>(dataset: &Dataset) -> Option<&S> {
    (dataset.step.as_ref() as &dyn Any).downcast_ref()
}

impl State {
    /// If the state's run began in an earlier release: what that made of the dataset.
    pub(crate) fn earlier_plan(
        &self,
        dataset: &Dataset,
        distribution: Option<Distribution>,
    ) -> Result<Option<EarlierPlan>> {
        let release = match &self.0 {
            AnyVersion::First(_) => Some(FIRST),
            AnyVersion::Present(saved) => saved.release.or((saved.version == 2).then_some(SECOND)),
        };
        let Some(release) = release else { return Ok(None) };
        let at_sources = distribution.map(|distribution| Distribution { is_at_sources: true, ..distribution });
        let share = at_sources.map_or(Ok(dataset.clone()), |distribution| dataset.distribute(&distribution))?;
        let plan = rewritten(&share, &|dataset| as_released(dataset, release))?;
        let identity = Identity::new(&Stage::all(&plan));
        Ok(Some(EarlierPlan { release, plan: rewritten(&plan, &with_wrapped_indices)?, identity }))
    }
}

/// Changes each step, after its inputs.
fn rewritten(dataset: &Dataset, change: &dyn Fn(Dataset) -> Result<Dataset>) -> Result<Dataset> {
    change(dataset.map_inputs(|input| rewritten(input, change))?)
}

fn as_released(dataset: Dataset, release: Release) -> Result<Dataset> {
    Ok(if let Some(source) = last::<Sampled>(&dataset) {
        dataset.with_step(released_source(source, release))
    } else if is_sharded_source(&dataset) && last(&dataset.inputs[0]).is_some_and(has_lost_its_sharding) {
        dataset.inputs[0].clone()
    } else if let Some(TurnsAfter { sharding, before, size }) = last(&dataset) {
        dataset.inputs[0].block_after(*before, *size, sharding)
    } else if let Some(&Shard(rank @ Rank { equal: true, .. })) = last(&dataset) {
        dataset.with_step(WholeRounds(rank))
    } else if let Some(batch) = last::<Batch>(&dataset) {
        let mut counting_repeats = batch.clone();
        counting_repeats.epoch_number = |epoch| epoch.number;
        dataset.with_step(counting_repeats)
    } else if let Some(pack) = last::<Pack>(&dataset) {
        dataset.with_step(released_pack(pack)?)
    } else if let Some(mix) = last::<Mix>(&dataset) {
        // Its inputs may have other sizes now.
        mix.of_inputs(&dataset)?
    } else if let Some(fixed) = (release == FIRST).then(|| with_fixed_shares(&dataset)).flatten() {
        fixed?
    } else {
        dataset
    })
}

/// A row got an end token even if it had one, and a pack had room for a fixed number of pieces.
fn released_pack(pack: &Pack) -> Result<Pack> {
    let mut packing = pack.packing.clone();
    if packing.mode == PackMode::Whole {
        packing.segments.get_or_insert(SEGMENTS);
    }
    let mut released = pack.clone();
    if packing.segments != pack.packing.segments || !pack.ring.has_gap(packing.gap()) {
        let ring = Ring::with_gap(pack.ring.documents.clone(), packing.gap());
        released = Pack::new(ring.into(), packing, pack.stream)?;
    }
    released.may_join = true;
    Ok(released)
}

/// Every source was ordered as MindRecord files are, and shuffled blocks were not mixed. A rank that took whole files
/// opened only its own, and kept them.
fn released_source(source: &Sampled, release: Release) -> Sampled {
    let mut released = source.clone();
    let mut samplers = source.samplers.to_vec();
    if let Some(&Sampler::Sharded(Sharding { share: Share::Files, count, id, shuffle, limit, .. })) = samplers.first() {
        let files = (id as usize..source.files.len()).step_by(count as usize).collect();
        released.source = Arc::new(SomeFiles::new(source.source.clone(), files));
        released.files = released.source.files().into();
        samplers.splice(..1, shuffled_then_limited(shuffle, limit));
    } else if let (Some(&Sampler::Sample { shuffle, count }), SourceKind::Records(_)) = (samplers.first(), source.kind)
    {
        samplers.splice(..1, shuffled_then_limited(shuffle, Some(count)));
    }
    released.kind = SourceKind::MindRecord;
    released.mixes_blocks = false;
    released.with_samplers(samplers.iter().flat_map(|sampler| released_sampler(sampler, release)).collect())
}

fn shuffled_then_limited(shuffle: Shuffle, count: Option<u64>) -> Vec<Sampler> {
    match (shuffle, count) {
        (Shuffle::Off, _) => vec![Sampler::Range { start: 0, count }],
        (_, None) => vec![Sampler::Shuffled(shuffle)],
        (_, Some(_)) => vec![Sampler::Shuffled(shuffle), Sampler::Range { start: 0, count }],
    }
}

fn has_lost_its_sharding(source: &Sampled) -> bool {
    source.shardings().next().is_none()
}

/// A sample was drawn with replacement, except that the second release made a partial shuffle of it.
fn released_sampler(sampler: &Sampler, release: Release) -> Vec<Sampler> {
    match *sampler {
        Sampler::Sample { shuffle: Shuffle::Partial, count } if release != FIRST => {
            shuffled_then_limited(Shuffle::Partial, Some(count))
        }
        Sampler::Sample { count, .. } => vec![Sampler::Draws(Some(count))],
        Sampler::Reordered => vec![Sampler::Shuffled(Shuffle::Global)],
        _ => vec![sampler.clone()],
    }
}

/// An index past the end wrapped around. The fingerprint has the indices as they were given.
fn with_wrapped_indices(dataset: Dataset) -> Result<Dataset> {
    let Some(source) = last::<Sampled>(&dataset) else { return Ok(dataset) };
    let mut samplers = source.samplers.to_vec();
    for number in 0..samplers.len() {
        let rows = crate::samplers::length(&samplers[..number], source.epoch(0));
        if let (Sampler::Subset(indices), Some(rows @ 1..)) = (&mut samplers[number], rows) {
            indices.iter_mut().for_each(|index| *index = index.rem_euclid(rows as i64));
        }
    }
    Ok(dataset.with_step(source.with_samplers(samplers)))
}

/// In the first release, a rank had the same rows of a split in every epoch.
fn with_fixed_shares(dataset: &Dataset) -> Option<Result<Dataset>> {
    last::<SourceSharding>(dataset)?;
    let input = &dataset.inputs[0];
    let split = if last::<BufferShuffle>(input).is_some() { &input.inputs[0] } else { input };
    let Chosen { split: rows, sharing: Sharing::Blocks(sharding) } = last(split)? else { return None };
    Some(split.inputs[0].split_sharded(rows.clone(), &Sharding { shuffle: Shuffle::Off, ..sharding.clone() }))
}

/// Equal shares, which left out the last items, that not every rank would get.
struct WholeRounds(Rank);

impl Step for WholeRounds {
    fn label(&self) -> String {
        Shard(self.0).label()
    }

    fn properties(&self, inputs: &[StreamProperties]) -> Properties {
        Shard(self.0).properties(inputs)
    }

    fn fingerprint(&self) -> Option<String> {
        Some("shard true".into())
    }

    fn open(self: Arc<Self>, context: &StepContext, epoch: EpochSpec) -> Result<Box<dyn PlanStream>> {
        let (count, id) = context.rank(self.0.count, self.0.id);
        Ok(Box::new(WholeRoundsStream { input: context.input(0).open(context.shared(epoch))?, count, id }))
    }

    fn schedule(self: Arc<Self>, context: &StepContext, job: &mut JobBuilder, items: Vec<ItemPlan>) -> TaskId {
        job.input(context, items)
    }
}

struct WholeRoundsStream {
    input: Box<dyn PlanStream>,
    count: u64,
    id: u64,
}

impl PlanStream for WholeRoundsStream {
    fn next(&mut self) -> Result<Option<ItemPlan>> {
        self.input.skip(self.id)?;
        let item = self.input.next()?;
        let after = self.count - self.id - 1;
        Ok(if self.input.skip(after)? == after { item } else { None })
    }

    fn skip(&mut self, rounds: u64) -> Result<u64> {
        let items = self.input.skip(rounds.saturating_mul(self.count))?;
        Ok(if items == u64::MAX { rounds } else { items / self.count })
    }

    fn cursor(&mut self) -> Result<Cursor> {
        self.input.cursor()
    }

    fn seek(&mut self, cursor: &Cursor) -> Result<()> {
        self.input.seek(cursor)
    }
}

/// A state of version 1.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct FirstVersion {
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
    handover: Option<FirstHandover>,
}

/// An epoch of the only source, which `count` other ranks began and consumed up to `start`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct FirstHandover {
    epoch: u64,
    count: u64,
    start: u64,
}

fn is_sharded_source(dataset: &Dataset) -> bool {
    last::<SourceSharding>(dataset).is_some_and(|sharding| sharding.is_of_source)
}

/// These held what fixes a state to a batch size, or to one rank.
fn first_fingerprint(dataset: &Dataset) -> Option<String> {
    if let Some(source) = last::<Sampled>(dataset) {
        let unranked =
            |_, sharding: &Sharding| Sharding { count: 0, id: 0, seed: 0, ..sharding.for_rank(None, source.before) };
        serde_json::to_string(&source.map_shardings(unranked)).ok()
    } else if let Some(chosen) = last::<Chosen>(dataset) {
        serde_json::to_string(&Split { ranges: chosen.ranges(None), ..chosen.split.clone() }).ok()
    } else if let Some(Batch { size: BatchSize::Fixed(size), drop_remainder, .. }) = last(dataset) {
        Some(format!("batch {size} {drop_remainder}"))
    } else if last::<Streamed>(dataset).is_some() {
        Some("stream".into())
    } else {
        dataset.step.fingerprint().filter(|_| last::<SourceSharding>(dataset).is_none())
    }
}

impl FirstVersion {
    pub fn place(&self, stages: &[Stage], identity: &Identity) -> Result<(Place, Layout)> {
        let Self { seed, epoch, position, .. } = *self;
        let mut place = Place { seed, shared_seed: seed, epoch, position, ..Place::default() };
        let mut before = layout(stages);
        let mut shardings = &self.shardings[..];
        let mut draws = self.draws.iter();
        let mut same_steps = self.pipeline == digest(stages.iter().filter_map(|stage| first_fingerprint(&stage.plan)));
        for (number, stage) in stages.iter().enumerate() {
            if last::<BufferShuffle>(&stage.plan).is_some() {
                let draws = draws.next().copied().unwrap_or(0);
                place.step_state.insert(number, serde_json::json!(Drawn::Inherited { epoch, draws }));
            }
            let own: Vec<_> = last::<Sampled>(&stage.plan).into_iter().flat_map(Sampled::shardings).collect();
            let saved = shardings.split_off(..own.len()).unwrap_or_default();
            // Only the first sharding of a source that stands by itself may have changed.
            let follows_ranks = number > 0 && is_sharded_source(&stages[number - 1].plan);
            let mut fixed = saved.iter().zip(&own).skip(follows_ranks.into());
            same_steps &= saved.len() == own.len() && fixed.all(|(saved, own)| saved.0 == own.count);
            if let Some(&(count, _)) = saved.first() {
                before.extend(follows_ranks.then(|| (number - 1, count)));
                place.step_state.insert(number, saved.iter().map(|(_, seed)| *seed).collect());
            }
        }
        check(self.data == identity.data, same_steps && shardings.is_empty())?;
        if let Some(handover) = self.handover {
            place.cursor = Some(handover.cursor(stages, epoch).ok_or_else(Error::changed_state)?.0);
        }
        Ok((place, before))
    }
}

impl FirstHandover {
    /// The cursor of a chain of batches and repeats whose first epoch within the loader's is `first`, and the epoch
    /// that it is in.
    fn cursor(self, stages: &[Stage], first: u64) -> Option<(Cursor, u64)> {
        let (stage, inputs) = stages.split_first()?;
        if is_sharded_source(&stage.plan) {
            return Some((Cursor::new([self.count, self.start], []), self.epoch));
        }
        let repeat = last::<Repeat>(&stage.plan).map(|repeat| repeat.count);
        let (input, epoch) = self.cursor(inputs, first.wrapping_mul(repeat.flatten().unwrap_or(1)))?;
        Some(match repeat {
            Some(Some(count)) => (Cursor::new([epoch.checked_rem(count)? + 1], [input]), epoch / count),
            Some(None) => (Cursor::new([epoch.checked_sub(first)?.checked_add(1)?], [input]), first),
            None if last::<Batch>(&stage.plan).is_some() => (Cursor::new([0], [input]), epoch),
            None => (input, epoch),
        })
    }
}
