//! The jobs of one stream, from when they are cut until they are taken, and which of their tasks may run.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};
use std::time::Duration;

use super::lanes::{LaneId, Lanes};
use super::pacing::{Cost, Pacing};
use super::producer::{PlannedJob, Production};
use crate::Result;
use crate::exec::clock::Clocks;
use crate::exec::job::{Task, TaskWork};
use crate::exec::{Account, Block, ItemPlan, StepState};
use crate::plan::Workload;

/// What a stream's consumer gets, in order.
pub(crate) enum Delivery {
    /// The items are there only for a step that asked for the job.
    Job {
        items: Vec<ItemPlan>,
        block: Result<Block>,
    },
    EndOfEpoch(StepState),
}

/// A job's number in its queue, and a task's in the job. The lowest goes first, so rows leave before others enter.
pub(super) type TaskNumber = (u64, usize);

/// What a task has done.
pub(super) struct TaskOutcome {
    pub block: Result<Block>,
    pub input_bytes: usize,
    /// Without the waiting for a network.
    pub time: Duration,
    pub ran_user_code: bool,
    pub waited_for_storage: bool,
}

struct Job {
    tasks: Vec<Task>,
    counts: Vec<(usize, usize)>,
    items: Vec<ItemPlan>,
    /// Counted from the queue's first.
    epoch: u64,
    /// Its tasks that are ready or running.
    open_tasks: usize,
    held_bytes: usize,
    cost: Cost,
}

enum Entry {
    Unfinished(Box<Job>),
    Finished(Result<Delivery>),
}

/// The tasks of one lane.
#[derive(Default)]
struct Backlog {
    ready: BinaryHeap<Reverse<TaskNumber>>,
    added: u64,
    begun: u64,
}

pub(super) struct JobQueue {
    pub pacing: Pacing,
    entries: VecDeque<Entry>,
    /// The number of the first entry.
    taken: u64,
    /// Jobs from this one on may only read ahead.
    released: u64,
    /// The tasks of released jobs that are ready or running.
    open_tasks: usize,
    backlogs: BTreeMap<LaneId, Backlog>,
    /// The epoch that is being cut, and the last one that the consumer has asked for.
    pub cut_epoch: u64,
    pub asked_epoch: u64,
}

impl JobQueue {
    pub fn new(pacing: Pacing) -> Self {
        Self {
            pacing,
            entries: VecDeque::new(),
            taken: 0,
            released: 0,
            open_tasks: 0,
            backlogs: BTreeMap::new(),
            cut_epoch: 0,
            asked_epoch: 0,
        }
    }

    /// Takes all jobs out, to be dropped.
    pub fn clear(&mut self) -> impl Sized + use<> {
        self.backlogs.clear();
        self.released = self.taken;
        std::mem::take(&mut self.entries)
    }

    fn added(&self) -> u64 {
        self.taken + self.entries.len() as u64
    }

    fn job(&mut self, number: u64) -> &mut Job {
        match &mut self.entries[(number - self.taken) as usize] {
            Entry::Unfinished(job) => job,
            Entry::Finished(_) => unreachable!("a job is finished only after its last task"),
        }
    }

    pub fn wants_a_job(&self) -> bool {
        self.added() < self.released + self.pacing.look_ahead() as u64
    }

    pub fn add(&mut self, Production { job, end }: Production) {
        if let Some(PlannedJob { builder, item_count, items }) = job {
            let number = self.added();
            let mut tasks = builder.tasks;
            for (index, task) in tasks.iter_mut().enumerate() {
                let backlog = self.backlogs.entry(task.lane).or_default();
                task.turn = backlog.added;
                backlog.added += 1;
                if task.missing_inputs == 0 {
                    backlog.ready.push(Reverse((number, index)));
                }
            }
            self.entries.push_back(Entry::Unfinished(Box::new(Job {
                open_tasks: tasks.iter().filter(|task| task.missing_inputs == 0).count(),
                tasks,
                counts: builder.counts,
                items,
                epoch: self.cut_epoch,
                held_bytes: 0,
                cost: Cost { items: item_count, ..Cost::default() },
            })));
        }
        if let Some(end) = end {
            self.entries.push_back(Entry::Finished(end.map(Delivery::EndOfEpoch)));
            self.cut_epoch += 1;
        }
    }

    /// Lets more jobs begin, while some worker could be left without a task and memory allows.
    pub fn release(&mut self) {
        let limit = self.added().min(self.taken + self.pacing.window() as u64);
        while self.released < limit && self.open_tasks <= self.pacing.width {
            if let Entry::Unfinished(job) = &self.entries[(self.released - self.taken) as usize] {
                self.open_tasks += job.open_tasks;
            }
            self.released += 1;
        }
    }

    /// The lane of the task that should run next, if any may.
    pub fn next_lane(&self, lanes: &mut Lanes) -> Option<LaneId> {
        let may_run = |(&id, backlog): (&LaneId, &Backlog)| {
            let &Reverse((number, index)) = backlog.ready.peek().filter(|_| lanes.has_room(id))?;
            let Entry::Unfinished(job) = &self.entries[(number - self.taken) as usize] else { return None };
            let lane = lanes.get(id);
            let is_due = number < self.released || lane.waits_for_storage();
            // Users change their code between epochs.
            let is_asked_for = job.epoch <= self.asked_epoch || lane.workload != Workload::UserCode;
            let is_in_turn = !lane.is_ordered || job.tasks[index].turn == backlog.begun;
            (is_due && is_asked_for && is_in_turn).then_some(((number, index), id))
        };
        self.backlogs.iter().filter_map(may_run).min().map(|(_, id)| id)
    }

    /// Takes the first task of a lane, with its inputs.
    pub fn begin(&mut self, lane: LaneId) -> (TaskNumber, TaskWork, Vec<Option<Result<Block>>>) {
        let backlog = self.backlogs.get_mut(&lane).expect("the lane has a task");
        let Reverse((number, index)) = backlog.ready.pop().expect("the lane has a task");
        backlog.begun += 1;
        if backlog.begun == backlog.added {
            self.backlogs.remove(&lane);
        }
        let task = &mut self.job(number).tasks[index];
        ((number, index), task.work.take().expect("a task begins once"), std::mem::take(&mut task.inputs))
    }

    /// Hands a task's block on to the next task, or to the consumer.
    pub fn finish(&mut self, (number, index): TaskNumber, outcome: TaskOutcome, clocks: &Clocks) {
        let is_released = number < self.released;
        let job = self.job(number);
        job.record(index, &outcome);
        if let Some((consumer, input)) = job.tasks[index].consumer {
            let task = &mut job.tasks[consumer];
            task.inputs[input] = Some(outcome.block);
            task.missing_inputs -= 1;
            if task.missing_inputs == 0 {
                let lane = task.lane;
                self.backlogs.get_mut(&lane).expect("the task has not begun").ready.push(Reverse((number, consumer)));
                return;
            }
            job.open_tasks -= 1;
        } else {
            job.counts.iter().for_each(|&(stage, items)| clocks.count(Account::Stage(stage), items));
            let cost = Cost { bytes: job.held_bytes, ..job.cost };
            let items = std::mem::take(&mut job.items);
            if outcome.block.is_ok() {
                self.pacing.record(cost);
            }
            self.entries[(number - self.taken) as usize] =
                Entry::Finished(Ok(Delivery::Job { items, block: outcome.block }));
        }
        self.open_tasks -= usize::from(is_released);
    }

    pub fn has_delivery(&self) -> bool {
        matches!(self.entries.front(), Some(Entry::Finished(_)))
    }

    pub fn take_delivery(&mut self) -> Option<Result<Delivery>> {
        let Entry::Finished(delivery) = self.has_delivery().then(|| self.entries.pop_front())?? else { return None };
        self.taken += 1;
        self.released = self.released.max(self.taken);
        Some(delivery)
    }
}

impl Job {
    fn record(&mut self, index: usize, outcome: &TaskOutcome) {
        let task = &self.tasks[index];
        let bytes = outcome.block.as_ref().map_or(0, Block::size);
        self.held_bytes = self.held_bytes + bytes - outcome.input_bytes;
        self.cost.peak_bytes = self.cost.peak_bytes.max(self.held_bytes);
        self.cost.time += outcome.time;
        if outcome.ran_user_code {
            self.cost.user_time += outcome.time;
        }
        if task.is_within_batch {
            self.cost.row_time += outcome.time;
            if task.consumer.is_some_and(|(consumer, _)| !self.tasks[consumer].is_within_batch) {
                self.cost.row_bytes += bytes;
            }
        }
        if outcome.waited_for_storage {
            *self.cost.waited_bytes.get_or_insert(0) += bytes;
        }
    }
}
