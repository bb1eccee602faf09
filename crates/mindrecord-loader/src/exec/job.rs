//! A job is a run of items, and the tree of tasks that makes them. A task is one step's work on some of their rows.

use std::cell::Cell;
use std::collections::BTreeMap;

use super::scheduler::{LaneId, LaneKind};
use super::{Block, ItemPlan, StepContext};
use crate::Result;

thread_local! {
    static WORKER: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Within a function or a source whose rows are dealt to its workers in turn: the number of the worker that calls it.
pub fn dealt_worker() -> Option<usize> {
    WORKER.get()
}

/// A task's place in its job. Tasks come after those whose blocks they take.
#[derive(Clone, Copy)]
pub(crate) struct TaskId(pub(super) usize);

pub(super) type TaskWork = Box<dyn FnOnce(Vec<Block>) -> Result<Block> + Send>;

pub(super) struct Task {
    pub lane: LaneId,
    /// Absent once it has begun.
    pub work: Option<TaskWork>,
    /// What the tasks before it have made so far.
    pub inputs: Vec<Option<Result<Block>>>,
    pub missing_inputs: usize,
    /// The task that takes its block, and as which input.
    pub consumer: Option<(usize, usize)>,
    /// Whether it makes rows of a batch, and so could be split further.
    pub is_within_batch: bool,
    /// Its number among the tasks of its lane.
    pub turn: u64,
}

/// Collects the tasks of a job. This runs on one thread for all jobs, so steps leave all real work to their tasks.
pub(crate) struct JobBuilder {
    pub(super) tasks: Vec<Task>,
    /// How many items each stage makes.
    pub(super) counts: Vec<(usize, usize)>,
    /// Into how many chunks the rows of a batch are to be split.
    chunks: usize,
    is_within_batch: bool,
}

impl JobBuilder {
    pub(super) fn new(chunks: usize) -> Self {
        Self { tasks: Vec::new(), counts: Vec::new(), chunks, is_within_batch: false }
    }

    /// Adds the tasks that make these items of a stage.
    pub fn schedule(&mut self, context: &StepContext, items: Vec<ItemPlan>) -> TaskId {
        self.count(context.stage, items.len());
        context.plan().step.clone().schedule(context, self, items)
    }

    /// As [`schedule`](Self::schedule), for the stage's only input.
    pub fn input(&mut self, context: &StepContext, items: Vec<ItemPlan>) -> TaskId {
        self.schedule(&context.input(0), items)
    }

    /// As [`input`](Self::input), for the rows of batches. Where it pays, they are made in several chunks at once.
    pub fn input_in_chunks(&mut self, context: &StepContext, rows: Vec<ItemPlan>) -> Vec<TaskId> {
        let wanted = self.chunks;
        let was_within_batch = std::mem::replace(&mut self.is_within_batch, true);
        let chunks = wanted.min(rows.len());
        self.chunks = wanted.div_ceil(chunks);
        let tasks = if chunks == 1 {
            vec![self.input(context, rows)]
        } else {
            let mut rows = rows.into_iter();
            let chunk = |left: usize| {
                let length = rows.len().div_ceil(left);
                self.input(context, rows.by_ref().take(length).collect())
            };
            (1..=chunks).rev().map(chunk).collect()
        };
        self.chunks = wanted;
        self.is_within_batch = was_within_batch;
        tasks
    }

    /// As [`input`](Self::input), for items that each come from one of the stage's inputs. They keep their order.
    pub fn any_input(&mut self, context: &StepContext, items: Vec<ItemPlan>) -> TaskId {
        let owners: Vec<usize> = items.iter().map(|item| context.input_of(item.stage)).collect();
        self.by_owner(context, items, owners, |job, input, items| job.schedule(&context.input(input), items))
    }

    /// Schedules each owner's items separately, and then puts all of them back in their order.
    pub fn by_owner(
        &mut self,
        context: &StepContext,
        items: Vec<ItemPlan>,
        owners: Vec<usize>,
        mut schedule: impl FnMut(&mut Self, usize, Vec<ItemPlan>) -> TaskId,
    ) -> TaskId {
        if owners.iter().all(|&owner| owner == owners[0]) {
            return schedule(self, owners[0], items);
        }
        let mut shares = BTreeMap::<usize, Vec<ItemPlan>>::new();
        items.into_iter().zip(&owners).for_each(|(item, &owner)| shares.entry(owner).or_default().push(item));
        let present: Vec<usize> = shares.keys().copied().collect();
        let inputs = shares.into_iter().map(|(owner, share)| schedule(self, owner, share)).collect();
        self.add_copy(context, inputs, move |blocks| {
            let mut joined = Block::with_capacity(blocks[0].columns.len(), owners.len());
            let mut next_rows = vec![0; blocks.len()];
            for owner in owners {
                let block = present.partition_point(|&other| other < owner);
                joined.push_copy(&blocks[block], next_rows[block]);
                next_rows[block] += 1;
            }
            Ok(joined)
        })
    }

    /// Counts items of a stage for the statistics, once they are made.
    pub fn count(&mut self, stage: usize, items: usize) {
        self.counts.push((stage, items));
    }

    /// Adds a task that one of the step's workers does, on the blocks of other tasks.
    pub fn add(
        &mut self,
        context: &StepContext,
        inputs: Vec<TaskId>,
        work: impl FnOnce(&StepContext, Vec<Block>) -> Result<Block> + Send + 'static,
    ) -> TaskId {
        let worker = context.worker.map(|worker| worker.number);
        let lane = LaneId { stage: context.stage, kind: worker.map_or(LaneKind::Workers, LaneKind::Worker) };
        let context = context.clone();
        let work = move |blocks| {
            WORKER.set(worker);
            work(&context, blocks)
        };
        self.push(lane, inputs, Box::new(work))
    }

    /// As [`add`](Self::add), for a task that takes one block.
    pub fn then(
        &mut self,
        context: &StepContext,
        input: TaskId,
        work: impl FnOnce(&StepContext, Block) -> Result<Block> + Send + 'static,
    ) -> TaskId {
        self.add(context, vec![input], |context, mut blocks| work(context, blocks.remove(0)))
    }

    /// Adds a task that only moves rows, and so takes none of the step's workers.
    pub fn add_copy(
        &mut self,
        context: &StepContext,
        inputs: Vec<TaskId>,
        work: impl FnOnce(Vec<Block>) -> Result<Block> + Send + 'static,
    ) -> TaskId {
        self.push(LaneId { stage: context.stage, kind: LaneKind::Copy }, inputs, Box::new(work))
    }

    fn push(&mut self, lane: LaneId, inputs: Vec<TaskId>, work: TaskWork) -> TaskId {
        let id = self.tasks.len();
        inputs.iter().enumerate().for_each(|(number, input)| self.tasks[input.0].consumer = Some((id, number)));
        self.tasks.push(Task {
            lane,
            work: Some(work),
            inputs: inputs.iter().map(|_| None).collect(),
            missing_inputs: inputs.len(),
            consumer: None,
            is_within_batch: self.is_within_batch,
            turn: 0,
        });
        TaskId(id)
    }
}
