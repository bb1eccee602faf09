//! Where a loader is, in a form that can be stored with a checkpoint.

mod first;
mod handover;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use crate::engine::{Cursor, Execution, Notes, Stage, Tickets};
use crate::engine::{Spread, Version};
use crate::steps::pack::Pack;
use crate::steps::source::Stored;
use crate::{Error, Result};

/// A loader's position. It is a few hundred bytes of JSON, whatever the size of the data.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct State(Saved);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
enum Saved {
    Two(Second),
    One(first::First),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Second {
    version: u32,
    /// Digests of the sources, and of the steps that decide the order.
    data: String,
    pipeline: String,
    /// The numbers of ranks and the batch sizes, in the order of the stages.
    layout: Vec<u64>,
    seed: u32,
    shared_seed: u32,
    epoch: u64,
    cursor: Option<Cursor>,
    position: u64,
    /// By the step's number among those that decide the order, since others may come and go.
    notes: Vec<(usize, serde_json::Value)>,
}

/// Where a loader is: `position` items on from `cursor`, or from the start of the epoch.
///
/// The tree of cursors is where the present ranks took the epoch over. It is not kept up to date, because ranks
/// whose shares are unequal or filtered have cursors that differ, and the state of any one must serve for all.
#[derive(Clone, Default)]
pub(crate) struct Place {
    pub seed: u32,
    pub shared_seed: u32,
    pub epoch: u64,
    pub cursor: Option<Cursor>,
    pub position: u64,
    pub notes: Notes,
}

impl Place {
    pub fn new(stages: &[Stage], seed: u32) -> Self {
        let seeds = stages.iter().enumerate().filter_map(|(number, stage)| {
            let seeds: Vec<u32> = stage.plan.last::<Stored>()?.shardings().map(|sharding| sharding.seed).collect();
            (!seeds.is_empty()).then(|| (number, seeds.into()))
        });
        Self { seed, shared_seed: seed, notes: seeds.collect(), ..Self::default() }
    }

    pub fn run(&self, stages: &Arc<[Stage]>) -> Execution {
        let (shared_seed, notes) = (self.shared_seed, Mutex::new(self.notes.clone()));
        Execution { shared_seed, notes, ..Execution::new(stages.clone(), self.epoch, self.seed) }
    }

    /// The tickets from the cursor on.
    pub fn open(&self, run: &Arc<Execution>) -> Result<Box<dyn Tickets>> {
        let mut tickets = run.open(run.pass())?;
        self.cursor.as_ref().map_or(Ok(()), |cursor| tickets.seek(cursor)).map(|()| tickets)
    }
}

/// What a state is checked against. Working it out may read a few rows.
pub(crate) struct Identity {
    data: String,
    pipeline: String,
    /// The stages that decide the order.
    deciding: Vec<usize>,
}

impl Identity {
    pub fn new(stages: &[Stage]) -> Self {
        let sources = stages.iter().filter_map(|Stage { plan, .. }| {
            plan.last::<Stored>().map(|stored| stored.source.identity()).or_else(|| plan.last().map(Pack::identity))
        });
        let (deciding, outlines): (_, Vec<_>) = outlines(stages, Version::Two).unzip();
        Self { data: digest(sources), pipeline: digest(outlines), deciding }
    }
}

fn outlines(stages: &[Stage], version: Version) -> impl Iterator<Item = (usize, String)> {
    stages.iter().enumerate().filter_map(move |(number, stage)| Some((number, stage.plan.step.outline(version)?)))
}

/// The number of ranks or the batch size of each stage that has one.
type Layout = BTreeMap<usize, u64>;

fn layout(stages: &[Stage]) -> Layout {
    let spreads = stages.iter().enumerate().filter_map(|(number, stage)| Some((number, stage.plan.properties.spread?)));
    spreads.map(|(number, Spread::Ranks(count) | Spread::Batch(count))| (number, count)).collect()
}

fn digest(texts: impl IntoIterator<Item = String>) -> String {
    let bytes = texts.into_iter().flat_map(|text| text.into_bytes().into_iter().chain([0]));
    format!("{:016x}", bytes.fold(0, |digest, byte| crate::random::derive(digest, byte.into())))
}

fn check(same_data: bool, same_steps: bool) -> Result<()> {
    let reason = match (same_data, same_steps) {
        (false, _) => {
            "the state was saved from other data; open the same files with the same condition, or start afresh"
        }
        (_, false) => {
            "the state was saved from a pipeline with other sampling, sharding, batching or repeating; build the same one"
        }
        _ => return Ok(()),
    };
    Err(Error::State(format!("{reason}. A source that shards itself needs its own state, and as many ranks as before")))
}

impl State {
    pub(crate) fn new(stages: &[Stage], identity: &Identity, place: Place) -> Self {
        let Place { seed, shared_seed, epoch, cursor, position, mut notes } = place;
        let notes =
            identity.deciding.iter().enumerate().filter_map(|(number, stage)| Some((number, notes.remove(stage)?)));
        let (data, pipeline, notes) = (identity.data.clone(), identity.pipeline.clone(), notes.collect());
        let layout = layout(stages).into_values().collect();
        Self(Saved::Two(Second {
            version: 2,
            data,
            pipeline,
            layout,
            seed,
            shared_seed,
            epoch,
            cursor,
            position,
            notes,
        }))
    }

    /// The same place in these stages, which may have other ranks and batch sizes.
    pub(crate) fn place(&self, stages: &Arc<[Stage]>, identity: &Identity) -> Result<Place> {
        let (place, before) = match &self.0 {
            Saved::One(first) => first.place(stages, identity)?,
            Saved::Two(second) => second.place(stages, identity)?,
        };
        let place = if before == layout(stages) { place } else { handover::take_over(stages, place, before)? };
        place.open(&Arc::new(place.run(stages))).map(|_| place)
    }

    /// The state as JSON.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a state has only text keys")
    }

    /// Reads what [`to_json`](Self::to_json) of this or an earlier version gave.
    pub fn from_json(json: &str) -> Result<Self> {
        let unreadable = |error: serde_json::Error| Error::State(format!("this is not a loader's state ({error})"));
        let value: serde_json::Value = serde_json::from_str(json).map_err(unreadable)?;
        let saved = match value["version"].as_u64() {
            Some(3..) => return Err(Error::State("a later version of mindrecord saved the state; upgrade".into())),
            Some(2) => serde_json::from_value(value).map(Saved::Two),
            _ => serde_json::from_value(value).map(Saved::One),
        };
        saved.map(Self).map_err(unreadable)
    }
}

impl Second {
    fn place(&self, stages: &[Stage], identity: &Identity) -> Result<(Place, Layout)> {
        let Self { data, pipeline, layout: before, seed, shared_seed, epoch, cursor, position, notes, .. } =
            self.clone();
        let now = layout(stages);
        check(data == identity.data, pipeline == identity.pipeline && before.len() == now.len())?;
        let notes = notes.into_iter().map(|(number, note)| Some((*identity.deciding.get(number)?, note)));
        let notes = notes.collect::<Option<_>>().ok_or_else(Error::changed_state)?;
        Ok((Place { seed, shared_seed, epoch, cursor, position, notes }, now.into_keys().zip(before).collect()))
    }
}
