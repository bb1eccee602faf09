//! How many tasks of each step may run at once.

use std::collections::BTreeMap;
use std::sync::Arc;

use mindrecord::pool;

use crate::Dataset;
use crate::exec::Stage;
use crate::plan::Workload;

/// The reads of one source that are under way at once, when they wait for storage.
pub(super) const WAITING_READS: usize = 64;
/// Users' code may wait, so it gets more workers than there are cores. But each worker holds a job in memory, and a
/// script that was written for a large host must still run on a small one.
const USER_WORKERS_PER_CORE: usize = 4;
/// The weight of the latest read in the moving average of how many reads wait.
const LATEST_READ: f32 = 0.2;

/// The most workers that a step of users' code gets on this host, however many it asks for.
pub fn most_user_workers() -> usize {
    pool::cores() * USER_WORKERS_PER_CORE
}

/// The settings of a scheduler.
#[derive(Clone, Copy)]
pub(crate) struct Threads {
    /// The cores of the process, which steps may ask for.
    pub cores: usize,
    /// This rank's share of those, which a step gets if it names no number of workers.
    pub share: usize,
    /// How many finished jobs may wait for their consumer.
    pub prefetch: usize,
}

impl Default for Threads {
    fn default() -> Self {
        Self { cores: pool::cores(), share: pool::rank_cores(), prefetch: 16 }
    }
}

/// A lane is a set of tasks that share one limit on how many of them run at once.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LaneId {
    pub stage: usize,
    pub kind: LaneKind,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum LaneKind {
    /// Cutting the plan's stream into jobs.
    Order,
    /// Cutting a step's input into jobs, if the step must see those rows, as a filter does.
    InputOrder,
    /// The step's own work.
    Workers,
    /// The work of one particular worker, in a step that gives rows to its workers round-robin.
    Worker(usize),
    /// Moving finished rows.
    Copy,
}

impl LaneId {
    /// Whether it cuts a stream that cannot seek, which runs a generator or waits for the rows of other tasks.
    pub fn may_wait(self, plan: &Dataset) -> bool {
        match self.kind {
            LaneKind::Order => !plan.stream().seeks,
            LaneKind::InputOrder => plan.inputs.iter().any(|input| !input.stream().seeks),
            _ => false,
        }
    }
}

pub(super) struct Lane {
    pub workload: Workload,
    limit: usize,
    /// Its tasks run in the order of their rows, since they may keep state.
    pub is_ordered: bool,
    /// They always run on the same thread, since users' code may be bound to one.
    pub is_pinned: bool,
    running: usize,
    /// The share of its recent reads that mostly waited.
    waiting_share: f32,
    is_remote: bool,
}

impl Lane {
    /// Whether its tasks are reads that wait, which take no core and so are not limited by the step's workers.
    pub fn waits_for_storage(&self) -> bool {
        self.workload == Workload::Read && !self.is_ordered && (self.is_remote || self.waiting_share > 0.5)
    }

    fn takes_a_core(&self) -> bool {
        !(self.is_pinned || self.workload == Workload::UserCode || self.waits_for_storage())
    }
}

/// Permission for one task to run. It counts against its lane's limit until it is given back.
pub(super) struct Permit {
    pub lane: LaneId,
    pub workload: Workload,
    takes_a_core: bool,
}

/// The workers of native steps, which share the cores, and those of users' code.
#[derive(Clone, Copy)]
pub(super) struct Capacity {
    pub native: usize,
    pub user: usize,
}

pub(super) struct Lanes {
    stages: Arc<[Stage]>,
    pub threads: Threads,
    lanes: BTreeMap<LaneId, Lane>,
    /// The most native tasks that run at once, and how many do.
    native_limit: usize,
    native_running: usize,
}

impl Lanes {
    pub fn new(stages: Arc<[Stage]>, threads: Threads) -> Self {
        let native = stages.iter().filter(|stage| stage.plan.properties.workload != Workload::UserCode);
        let asked_for = native.filter_map(|stage| stage.plan.workers).fold(0, usize::saturating_add);
        let native_limit = asked_for.max(threads.share).min(threads.cores);
        Self { stages, threads, lanes: BTreeMap::new(), native_limit, native_running: 0 }
    }

    /// The most threads that work in a step at once.
    pub fn workers(&self, stage: usize) -> usize {
        let plan = &self.stages[stage].plan;
        let per_core = if plan.properties.workload == Workload::UserCode { USER_WORKERS_PER_CORE } else { 1 };
        plan.workers.unwrap_or(self.threads.share).min(self.threads.cores * per_core)
    }

    /// How many tasks of these stages may run at once.
    pub fn capacity(&self, stages: std::ops::Range<usize>) -> Capacity {
        let runs_user_code = |stage: &usize| self.stages[*stage].plan.properties.workload == Workload::UserCode;
        Capacity {
            native: self.native_limit,
            user: stages.filter(runs_user_code).map(|stage| self.workers(stage)).sum(),
        }
    }

    pub fn get(&mut self, id: LaneId) -> &mut Lane {
        let plan = &self.stages[id.stage].plan;
        let (workload, limit) = match id.kind {
            LaneKind::Order | LaneKind::InputOrder => (Workload::Native, 1),
            LaneKind::Worker(_) => (plan.properties.workload, 1),
            LaneKind::Workers => (plan.properties.workload, self.workers(id.stage)),
            LaneKind::Copy => (Workload::Native, self.threads.share),
        };
        self.lanes.entry(id).or_insert_with(|| {
            let is_pinned = id.may_wait(plan) || (workload == Workload::UserCode && limit == 1);
            let is_ordered = is_pinned || matches!(id.kind, LaneKind::Worker(_));
            Lane {
                workload,
                limit,
                is_ordered,
                is_pinned,
                running: 0,
                waiting_share: 0.0,
                is_remote: plan.stream().remote,
            }
        })
    }

    pub fn has_room(&mut self, id: LaneId) -> bool {
        let has_free_core = self.native_running < self.native_limit;
        let lane = self.get(id);
        let limit = if lane.waits_for_storage() { lane.limit.max(WAITING_READS) } else { lane.limit };
        lane.running < limit && (has_free_core || !lane.takes_a_core())
    }

    pub fn begin(&mut self, id: LaneId) -> Permit {
        let lane = self.get(id);
        lane.running += 1;
        let takes_a_core = lane.takes_a_core();
        let permit = Permit { lane: id, workload: lane.workload, takes_a_core };
        self.native_running += usize::from(takes_a_core);
        permit
    }

    /// `waited` says whether the task was a read that spent most of its time asleep.
    pub fn end(&mut self, permit: Permit, waited: bool) {
        self.native_running -= usize::from(permit.takes_a_core);
        let lane = self.get(permit.lane);
        lane.running -= 1;
        lane.waiting_share += LATEST_READ * (f32::from(waited) - lane.waiting_share);
    }
}
