//! A plan made ready to run, and what its steps share while it does.

use std::any::{Any, TypeId};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::clock::Clocks;
use super::scheduler::{Scheduler, Threads};
use super::{EpochSpec, Key, Origin, PlanStream, lock};
use crate::plan::StreamProperties;
use crate::random::derive;
use crate::{Dataset, Error, Result, RowError};

/// A step in its place. Stages are numbered with each before its inputs, so a stage's inputs, and theirs, follow it.
pub(crate) struct Stage {
    pub plan: Dataset,
    pub inputs: Vec<usize>,
    /// One past the last stage among its inputs and theirs.
    pub end: usize,
    /// The steps between it and its source, sharding aside. Its seeds derive from this, so that neither later steps
    /// nor the ranks change them.
    depth: u64,
    /// For a source, the number from which the keys of its rows derive.
    key_source: u64,
    /// Makes its seeds differ from those of other sources that have the same keys.
    branch: u64,
    cache: OnceLock<Box<dyn Any + Send + Sync>>,
}

impl Stage {
    /// Numbers the steps of a plan. A dataset that is used twice gets two sets of stages.
    pub fn all(plan: &Dataset) -> Arc<[Self]> {
        let mut stages = Vec::new();
        Self::add(plan, &mut stages, &mut 0, None);
        stages.into()
    }

    /// Sources are keyed by their number, so that steps elsewhere in the plan do not change their seeds. Those that
    /// are paired row by row get the `shared_key` of the first, if steps after them are to draw alike.
    fn add(plan: &Dataset, stages: &mut Vec<Self>, sources: &mut u64, shared_key: Option<u64>) -> usize {
        let number = stages.len();
        let key_source = shared_key.unwrap_or(*sources);
        let branch = *sources - key_source;
        let cache = OnceLock::new();
        stages.push(Self { plan: plan.clone(), inputs: Vec::new(), end: 0, depth: 0, key_source, branch, cache });
        *sources += u64::from(plan.inputs.is_empty());
        let pairs = plan.properties.resume == crate::plan::ResumeConstraint::SameProportions;
        let shares = shared_key.is_some() || (pairs && plan.steps().any(|step| step.properties.shares_draws));
        let add = |input| Self::add(input, stages, sources, shares.then_some(key_source));
        let inputs: Vec<usize> = plan.inputs.iter().map(add).collect();
        stages[number].depth =
            inputs.first().map_or(0, |&input| stages[input].depth + u64::from(plan.properties.shifts_seeds));
        stages[number].inputs = inputs;
        stages[number].end = stages.len();
        number
    }
}

/// A row that [`Dataset::skip_damaged`] left out.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Skipped {
    /// The data file.
    pub path: PathBuf,
    /// The row's number within it.
    pub row: u64,
    /// What is wrong with it.
    pub reason: String,
}

/// What steps keep from epoch to epoch, by stage. A resume state holds it as it was when the epoch began.
pub(crate) type StepState = BTreeMap<usize, serde_json::Value>;

/// What lasts through all the epochs of a loader.
pub(crate) struct Runtime {
    pub stages: Arc<[Stage]>,
    pub scheduler: Scheduler,
    pub clocks: Clocks,
    pub skipped: Mutex<BTreeSet<Skipped>>,
    /// Each stage's warning, or `None` once it has been given.
    pub warnings: Mutex<BTreeMap<usize, Option<String>>>,
}

impl Runtime {
    pub fn new(stages: Arc<[Stage]>, threads: Threads) -> Arc<Self> {
        let scheduler = Scheduler::new(stages.clone(), threads);
        let clocks = Clocks::new(stages.len());
        Arc::new(Self { stages, scheduler, clocks, skipped: Mutex::default(), warnings: Mutex::default() })
    }
}

/// One epoch of a loader.
pub(crate) struct Execution {
    pub runtime: Arc<Runtime>,
    pub epoch: u64,
    pub seed: u32,
    /// The seed of the orders on which all ranks must agree.
    pub shared_seed: u32,
    /// To retrace an earlier run: its number of ranks or batch size at each stage that has one, and which rank.
    pub retraced: Option<(BTreeMap<usize, u64>, u64)>,
    pub step_state: Mutex<StepState>,
    pub stretch: Arc<Stretch>,
}

/// What steps keep from epoch to epoch, until the loader seeks or restores a state.
#[derive(Default)]
pub(crate) struct Stretch {
    kept: Mutex<BTreeMap<(usize, TypeId), Arc<dyn Any + Send + Sync>>>,
    has_arrived: AtomicBool,
}

impl Execution {
    /// Whether items are being skipped to reach the place where the loader is to begin.
    pub fn is_seeking(&self) -> bool {
        !self.stretch.has_arrived.load(Relaxed)
    }

    pub(super) fn arrive(&self) {
        self.stretch.has_arrived.store(true, Relaxed);
    }

    /// The context of the plan's last step.
    pub fn root(self) -> StepContext {
        StepContext { run: Arc::new(self), stage: 0, worker: None }
    }

    pub fn whole_epoch(&self) -> EpochSpec {
        EpochSpec { number: self.epoch, first: self.epoch, seed: self.seed, ..EpochSpec::default() }
    }

    /// The epoch after this one, which must have ended.
    pub(super) fn next(&self) -> Self {
        Self {
            runtime: self.runtime.clone(),
            epoch: self.epoch.wrapping_add(1),
            retraced: None,
            stretch: self.stretch.clone(),
            step_state: Mutex::new(lock(&self.step_state).clone()),
            ..*self
        }
    }
}

/// A stage, as its step sees it.
#[derive(Clone)]
pub(crate) struct StepContext {
    pub run: Arc<Execution>,
    pub stage: usize,
    /// The worker that gets the present rows, in a step that gives rows to its workers round-robin.
    pub worker: Option<Worker>,
}

#[derive(Clone, Copy)]
pub(crate) struct Worker {
    pub number: usize,
    /// The seed that all the step's workers share.
    pub seed: u32,
}

impl StepContext {
    pub fn runtime(&self) -> &Runtime {
        &self.run.runtime
    }

    fn own(&self) -> &Stage {
        &self.runtime().stages[self.stage]
    }

    /// The pipeline up to this step.
    pub fn plan(&self) -> &Dataset {
        &self.own().plan
    }

    pub fn open(&self, epoch: EpochSpec) -> Result<Box<dyn PlanStream>> {
        self.plan().step.clone().open(self, epoch)
    }

    pub fn input_count(&self) -> usize {
        self.own().inputs.len()
    }

    pub fn input(&self, number: usize) -> Self {
        self.of_stage(self.own().inputs[number])
    }

    pub fn of_stage(&self, stage: usize) -> Self {
        Self { run: self.run.clone(), stage, worker: None }
    }

    /// The number of the input through which the items of a stage come.
    pub fn input_of(&self, stage: usize) -> usize {
        self.own().inputs.partition_point(|&input| input <= stage) - 1
    }

    pub fn input_stream(&self, number: usize) -> StreamProperties {
        self.plan().inputs[number].stream()
    }

    /// The length of an epoch, which must end.
    pub fn length(&self, epoch: EpochSpec) -> Result<u64> {
        self.open(EpochSpec { counting: true, ..epoch })?.skip(u64::MAX)
    }

    /// The step's own batch size or number of ranks, unless an earlier run is retraced.
    pub fn spread(&self, own: u64) -> u64 {
        self.run.retraced.as_ref().and_then(|(spreads, _)| spreads.get(&self.stage).copied()).unwrap_or(own)
    }

    /// As [`spread`](Self::spread), for the number of ranks and this rank.
    pub fn rank(&self, count: u64, id: u64) -> (u64, u64) {
        let count = self.spread(count);
        (count, self.run.retraced.as_ref().map_or(id, |(_, rank)| rank % count))
    }

    /// The epoch with an order on which all ranks agree.
    pub fn shared(&self, epoch: EpochSpec) -> EpochSpec {
        if epoch.frozen.is_some() { epoch } else { EpochSpec { seed: self.run.shared_seed, ..epoch } }
    }

    /// The key of a source's first row.
    pub fn first_key(&self, epoch: EpochSpec) -> Key {
        Key { epoch: derive(derive(self.run.seed.into(), self.own().key_source), epoch.number), position: 0 }
    }

    /// A seed for each item at this stage.
    pub fn seeds(&self, keys: &[Key]) -> Vec<u64> {
        let Stage { depth, branch, plan, .. } = self.own();
        match plan.properties.shares_draws {
            true => keys.iter().map(|key| derive(key.seed(), u64::MAX)).collect(),
            false => keys.iter().map(|key| derive(key.seed(), branch << 32 | depth)).collect(),
        }
    }

    /// What the step remembers for as long as the loader lives, only to save work.
    pub fn cache<T: Any + Default + Send + Sync>(&self) -> &T {
        self.own().cache.get_or_init(|| Box::new(T::default())).downcast_ref().expect("a step has one kind of cache")
    }

    /// What the step keeps from epoch to epoch, until the loader is moved. No resume state holds it.
    pub fn kept<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        let mut kept = lock(&self.run.stretch.kept);
        let any = kept.entry((self.stage, TypeId::of::<T>())).or_insert_with(|| Arc::new(T::default()));
        any.clone().downcast().expect("it is listed under its type")
    }

    /// What the step has kept in the [`StepState`].
    pub fn state<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        lock(&self.run.step_state).get(&self.stage).map(T::deserialize).transpose().map_err(|_| Error::changed_state())
    }

    pub fn set_state(&self, state: impl Serialize) {
        lock(&self.run.step_state).insert(self.stage, serde_json::json!(state));
    }

    pub fn warn_once(&self, text: impl FnOnce() -> String) {
        lock(&self.runtime().warnings).entry(self.stage).or_insert_with(|| Some(text()));
    }

    /// Adds the step, the file and the row to a failure.
    pub fn blame(&self, origins: &[Origin], RowError { position, cause }: RowError) -> Error {
        let origin = self.describe(origins[position.min(origins.len() - 1)]);
        Error::Stage { stage: self.plan().step.label(), origin, cause }
    }

    pub fn describe(&self, Origin { stage, row }: Origin) -> String {
        let step = &self.runtime().stages[stage].plan.step;
        step.source().map_or_else(|| format!("row {row} of the {}", step.label()), |source| source.describe(row))
    }
}
