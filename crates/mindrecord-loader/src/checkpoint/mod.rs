//! Where a loader is, in a form that can be stored with a checkpoint.

mod handover;
mod migration;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

pub(crate) use migration::Release;
use serde::{Deserialize, Serialize};

use crate::exec::{Cursor, Execution, PlanStream, Runtime, Stage, StepContext, StepState};
use crate::plan::Spread;
use crate::{Error, Result};

const VERSION: u64 = 3;

/// A loader's position. It is a few hundred bytes of JSON, whatever the size of the data.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct State(AnyVersion);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
enum AnyVersion {
    /// Version 2 has the same fields.
    Present(Saved),
    First(migration::FirstVersion),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Saved {
    version: u64,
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
    #[serde(rename = "notes")]
    step_state: Vec<(usize, serde_json::Value)>,
    /// The earlier release whose order the run keeps.
    #[serde(rename = "plan", default, skip_serializing_if = "Option::is_none")]
    release: Option<Release>,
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
    pub step_state: StepState,
}

impl Place {
    pub fn new(stages: &[Stage], seed: u32) -> Self {
        let initial = |(number, stage): (usize, &Stage)| Some((number, stage.plan.step.initial_state()?));
        Self {
            seed,
            shared_seed: seed,
            step_state: stages.iter().enumerate().filter_map(initial).collect(),
            ..Self::default()
        }
    }

    pub fn run(&self, runtime: &Arc<Runtime>) -> Execution {
        let Self { epoch, seed, shared_seed, .. } = *self;
        let step_state = Mutex::new(self.step_state.clone());
        Execution {
            runtime: runtime.clone(),
            epoch,
            seed,
            shared_seed,
            retraced: None,
            step_state,
            stretch: Arc::default(),
        }
    }

    /// The items from the cursor on.
    pub fn open(&self, root: &StepContext) -> Result<Box<dyn PlanStream>> {
        let mut items = root.open(root.run.whole_epoch())?;
        self.cursor.as_ref().map_or(Ok(()), |cursor| items.seek(cursor)).map(|()| items)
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
        let fingerprint = |(number, stage): (usize, &Stage)| Some((number, stage.plan.step.fingerprint()?));
        let (deciding, fingerprints): (_, Vec<_>) = stages.iter().enumerate().filter_map(fingerprint).unzip();
        let data = digest(stages.iter().filter_map(|stage| stage.plan.step.data_identity()));
        Self { data, pipeline: digest(fingerprints), deciding }
    }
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
    pub(crate) fn new(stages: &[Stage], identity: &Identity, place: Place, release: Option<Release>) -> Self {
        let Place { seed, shared_seed, epoch, cursor, position, mut step_state } = place;
        let of_stage = |(number, stage): (usize, &usize)| Some((number, step_state.remove(stage)?));
        Self(AnyVersion::Present(Saved {
            version: VERSION,
            data: identity.data.clone(),
            pipeline: identity.pipeline.clone(),
            layout: layout(stages).into_values().collect(),
            seed,
            shared_seed,
            epoch,
            cursor,
            position,
            step_state: identity.deciding.iter().enumerate().filter_map(of_stage).collect(),
            release,
        }))
    }

    /// The same place in the runtime's stages, which may have other ranks and batch sizes.
    pub(crate) fn place(&self, runtime: &Arc<Runtime>, identity: &Identity) -> Result<Place> {
        let (place, before) = match &self.0 {
            AnyVersion::Present(saved) => saved.place(&runtime.stages, identity)?,
            AnyVersion::First(first) => first.place(&runtime.stages, identity)?,
        };
        let place =
            if before == layout(&runtime.stages) { place } else { handover::take_over(runtime, place, before)? };
        place.open(&place.run(runtime).root()).map(|_| place)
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
            Some(2..=VERSION) => serde_json::from_value(value).map(AnyVersion::Present),
            Some(0 | 1) | None => serde_json::from_value(value).map(AnyVersion::First),
            Some(_) => return Err(Error::State("a later version of mindrecord saved the state; upgrade".into())),
        };
        saved.map(Self).map_err(unreadable)
    }
}

impl Saved {
    fn place(&self, stages: &[Stage], identity: &Identity) -> Result<(Place, Layout)> {
        let Self { data, pipeline, layout: before, seed, shared_seed, epoch, cursor, position, step_state, .. } =
            self.clone();
        let now = layout(stages);
        check(data == identity.data, pipeline == identity.pipeline && before.len() == now.len())?;
        let step_state = step_state.into_iter().map(|(number, state)| Some((*identity.deciding.get(number)?, state)));
        let step_state = step_state.collect::<Option<_>>().ok_or_else(Error::changed_state)?;
        Ok((Place { seed, shared_seed, epoch, cursor, position, step_state }, now.into_keys().zip(before).collect()))
    }
}
