//! A plan made ready to run, and what its steps share during one epoch.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Clocks, Key, Pass, Tickets, lock};
use super::{Flow, Spread};
use crate::random::derive;
use crate::{Dataset, Error, Result};

/// A step in its place. Stages are numbered with each before its inputs, so a stage's inputs, and theirs, follow it.
pub(crate) struct Stage {
    pub plan: Dataset,
    pub inputs: Vec<usize>,
    /// The first stage that does not lead to this one.
    pub end: usize,
    /// The steps between it and its source, sharding aside. Its seeds derive from this, so that neither later steps
    /// nor the ranks change them.
    pub depth: u64,
    memo: OnceLock<Box<dyn Any + Send + Sync>>,
}

/// Numbers the steps of a plan. A dataset that is used twice gets two sets of stages.
pub(crate) fn stages(plan: &Dataset) -> Arc<[Stage]> {
    fn add(plan: &Dataset, stages: &mut Vec<Stage>) -> usize {
        let number = stages.len();
        stages.push(Stage { plan: plan.clone(), inputs: Vec::new(), end: 0, depth: 0, memo: OnceLock::new() });
        let inputs: Vec<usize> = plan.inputs.iter().map(|input| add(input, stages)).collect();
        let own = u64::from(!matches!(plan.properties.spread, Some(Spread::Ranks(_))) && !plan.skips_images());
        let (depth, end) = (inputs.first().map_or(0, |&input| stages[input].depth + own), stages.len());
        (stages[number].inputs, stages[number].depth, stages[number].end) = (inputs, depth, end);
        number
    }
    let mut stages = Vec::new();
    add(plan, &mut stages);
    stages.into()
}

/// A row that [`Dataset::skip_damaged`] left out.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Skipped {
    /// The data file.
    pub path: PathBuf,
    /// The row's number within it.
    pub row: u64,
    /// What is wrong with it.
    pub reason: String,
}

/// What steps keep from epoch to epoch, by stage. A state holds it as it was when the epoch began.
pub(crate) type Notes = BTreeMap<usize, serde_json::Value>;

/// Each stage's warning, or `None` once it has been given.
pub(crate) type Notices = Mutex<BTreeMap<usize, Option<String>>>;

pub(crate) struct Execution {
    pub stages: Arc<[Stage]>,
    pub epoch: u64,
    pub seed: u32,
    /// The seed of the orders on which all ranks must agree.
    pub shared_seed: u32,
    pub prefetch: usize,
    /// To retrace an earlier run: its number of ranks or batch size at each stage that has one, and which rank.
    pub retraced: Option<(BTreeMap<usize, u64>, u64)>,
    pub notes: Mutex<Notes>,
    pub skipped: Arc<Mutex<BTreeSet<Skipped>>>,
    pub notices: Arc<Notices>,
    pub clocks: Arc<Clocks>,
}

impl Execution {
    pub fn new(stages: Arc<[Stage]>, epoch: u64, seed: u32) -> Self {
        let (clocks, notes, skipped) = (Arc::new(Clocks::new(stages.len())), Mutex::default(), Arc::default());
        Self {
            stages,
            epoch,
            seed,
            shared_seed: seed,
            prefetch: 1,
            retraced: None,
            notes,
            skipped,
            notices: Arc::default(),
            clocks,
        }
    }

    pub fn warn_once(&self, stage: usize, text: impl FnOnce() -> String) {
        lock(&self.notices).entry(stage).or_insert_with(|| Some(text()));
    }

    pub fn pass(&self) -> Pass {
        Pass { number: self.epoch, first: self.epoch, seed: self.seed, ..Pass::default() }
    }

    /// The tickets of the whole plan.
    pub fn open(self: &Arc<Self>, pass: Pass) -> Result<Box<dyn Tickets>> {
        Site { run: self.clone(), stage: 0 }.open(pass)
    }
}

/// A stage, as its step sees it while it draws tickets.
#[derive(Clone)]
pub(crate) struct Site {
    pub run: Arc<Execution>,
    pub stage: usize,
}

impl Site {
    fn own(&self) -> &Stage {
        &self.run.stages[self.stage]
    }

    fn open(&self, pass: Pass) -> Result<Box<dyn Tickets>> {
        self.own().plan.step.open(self, pass)
    }

    pub fn inputs(&self) -> usize {
        self.own().inputs.len()
    }

    pub fn input(&self, number: usize, pass: Pass) -> Result<Box<dyn Tickets>> {
        Self { run: self.run.clone(), stage: self.own().inputs[number] }.open(pass)
    }

    pub fn input_flow(&self, number: usize) -> Flow {
        self.own().plan.inputs[number].flow()
    }

    /// The length of a pass over an input, which must end.
    pub fn input_length(&self, number: usize, pass: Pass) -> Result<u64> {
        self.input(number, Pass { counting: true, ..pass })?.skip(u64::MAX)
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

    /// The pass with an order on which all ranks agree.
    pub fn shared(&self, pass: Pass) -> Pass {
        if pass.frozen.is_some() { pass } else { Pass { seed: self.run.shared_seed, ..pass } }
    }

    /// The key of a source's first row. It derives from the source's number among the sources, so that steps
    /// elsewhere in the plan do not change it.
    pub fn first_key(&self, pass: Pass) -> Key {
        let sources_before = self.run.stages[..self.stage].iter().filter(|stage| stage.inputs.is_empty()).count();
        Key { pass: derive(derive(self.run.seed.into(), sources_before as u64), pass.number), position: 0 }
    }

    /// What the step remembers for as long as the loader lives, only to save work.
    pub fn memo<T: Any + Default + Send + Sync>(&self) -> &T {
        self.own().memo.get_or_init(|| Box::new(T::default())).downcast_ref().expect("a step has one kind of memo")
    }

    pub fn note<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        lock(&self.run.notes).get(&self.stage).map(T::deserialize).transpose().map_err(|_| Error::changed_state())
    }

    pub fn set_note(&self, note: impl Serialize) {
        lock(&self.run.notes).insert(self.stage, serde_json::json!(note));
    }
}
