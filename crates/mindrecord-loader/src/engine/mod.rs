//! Runs a plan in two halves.
//!
//! The first half is sequential and cheap. It turns the plan into a stream of *tickets*, each of which says how one
//! row or batch is made: ordering, sharding, repeating and skipping all happen here, on row numbers. The second half
//! *evaluates* runs of tickets on worker threads. Resuming skips tickets, so it reads nothing. A step that must see
//! its rows, such as a filter, evaluates what is before it and passes on tickets that hold finished rows.

mod evaluate;
mod flow;
mod sources;
mod tickets;
mod turnstile;
mod workers;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub(crate) use tickets::{Pass, open, open_at};
pub(crate) use workers::Workers;

use crate::Dataset;
use crate::block::Origin;
use crate::order::{Handover, Memo};
use crate::plan::Op;

/// A step of the plan. Stages are numbered with each before its inputs, so a stage's inputs, and theirs, follow it.
pub(crate) struct Stage {
    pub step: Dataset,
    pub inputs: Vec<usize>,
    /// One for each sampler.
    memos: Vec<Memo>,
}

/// Numbers the steps of a plan. A dataset that is used twice gets two sets of stages.
pub(crate) fn stages(plan: &Dataset) -> Arc<[Stage]> {
    fn add(step: &Dataset, stages: &mut Vec<Stage>) -> usize {
        let samplers = if let Op::Source { samplers, .. } = &step.op { samplers.len() } else { 0 };
        let number = stages.len();
        stages.push(Stage {
            step: step.clone(),
            inputs: Vec::new(),
            memos: (0..samplers).map(|_| Memo::default()).collect(),
        });
        stages[number].inputs = step.inputs.iter().map(|input| add(input, stages)).collect();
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

/// What the stages of one epoch share.
pub(crate) struct Run {
    pub stages: Arc<[Stage]>,
    pub seed: u32,
    pub prefetch: usize,
    pub handover: Option<Handover>,
    /// The generators of the buffer shuffles, which run on through the epochs, and how many numbers each has given.
    generators: Mutex<BTreeMap<usize, (Option<rand_mt::Mt64>, u64)>>,
    /// The epoch of the source that was last skipped in, and how far into it that went.
    pub progress: Mutex<(u64, u64)>,
    pub skipped: Arc<Mutex<std::collections::BTreeSet<Skipped>>>,
}

/// A panic on another thread is reported where it happened, and leaves what these locks guard usable.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Run {
    /// `draws` has the numbers that each buffer shuffle, in the order of the stages, has used so far.
    pub fn new(stages: Arc<[Stage]>, seed: u32, draws: &[u64]) -> Self {
        let shuffles = stages.iter().enumerate().filter(|(_, stage)| matches!(stage.step.op, Op::Shuffle(_)));
        let draws = draws.iter().copied().chain(std::iter::repeat(0));
        let generators = Mutex::new(shuffles.zip(draws).map(|((stage, _), draws)| (stage, (None, draws))).collect());
        Self {
            stages,
            seed,
            prefetch: 1,
            handover: None,
            generators,
            progress: Mutex::default(),
            skipped: Arc::default(),
        }
    }

    pub fn draws(&self) -> Vec<u64> {
        lock(&self.generators).values().map(|(_, draws)| *draws).collect()
    }

    pub fn describe(&self, origin: Origin) -> String {
        match &self.stages[origin.stage].step.op {
            Op::Source { source, .. } => source.describe(origin.row),
            _ => format!("row {} of the generator", origin.row),
        }
    }
}
