//! Runs the tasks of a loader on the threads of the pool.
//!
//! No thread belongs to the scheduler or waits for a step. Whichever thread changes its state, by ending a task or
//! taking a job, also decides what may run next. It runs one such task itself, and wakes a thread for each of the others.

mod duty;
mod feed;
mod lanes;
mod pacing;
mod producer;
mod queue;
#[cfg(test)]
mod tests;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::time::{Duration, Instant};

use duty::{Assignment, Outcome};
pub(crate) use feed::Feed;
use feed::{FeedState, Link};
pub use lanes::most_user_workers;
pub(crate) use lanes::{LaneId, LaneKind, Threads};
use lanes::{Lanes, Permit};
use mindrecord::pool;
pub(crate) use producer::Producer;
pub(crate) use queue::Delivery;

use super::{Stage, lock};
use crate::plan::Workload;

pub(crate) struct Scheduler {
    shared: Arc<Shared>,
    process: u32,
}

impl Scheduler {
    pub fn new(stages: Arc<[Stage]>, threads: Threads) -> Self {
        let state = State {
            lanes: Lanes::new(stages, threads),
            feeds: BTreeMap::new(),
            feeds_started: 0,
            assigned: VecDeque::new(),
            waking: 0,
            working: 0,
            pinned: BTreeMap::new(),
            refusal: None,
            time_locked: Duration::ZERO,
        };
        Self { shared: Arc::new(Shared(Mutex::new(state))), process: std::process::id() }
    }

    /// Whether this is a copy in a forked child, where its threads do not exist and may have left any lock held.
    pub fn is_forked(&self) -> bool {
        self.process != std::process::id()
    }

    /// The most threads that work in a step at once.
    pub fn workers(&self, stage: usize) -> usize {
        self.shared.lock().lanes.workers(stage)
    }

    /// How long threads have held its lock.
    pub fn time_locked(&self) -> Duration {
        self.shared.lock().time_locked
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        if self.is_forked() {
            std::mem::forget(self.shared.clone());
        }
    }
}

type PinnedThread = mpsc::Sender<(Arc<Shared>, Assignment)>;

struct State {
    lanes: Lanes,
    feeds: BTreeMap<u64, FeedState>,
    feeds_started: u64,
    /// Tasks that have their permits, and wait for a thread.
    assigned: VecDeque<Assignment>,
    /// The threads that are on their way to take those, and the ones that are running a task.
    waking: usize,
    working: usize,
    /// The thread of each pinned lane. It goes back to the pool when the scheduler ends.
    pinned: BTreeMap<LaneId, PinnedThread>,
    /// Why a thread could not be started, if tasks cannot run without it.
    refusal: Option<io::Error>,
    time_locked: Duration,
}

impl State {
    fn feed(&mut self, id: u64) -> &mut FeedState {
        self.feeds.get_mut(&id).expect("a feed stays until it is stopped and its tasks have ended")
    }

    fn remove_if_ended(&mut self, id: u64) -> Option<FeedState> {
        self.feed(id).has_ended().then(|| self.feeds.remove(&id)).flatten()
    }

    fn pinned_thread(&mut self, lane: LaneId) -> io::Result<PinnedThread> {
        let vacant = match self.pinned.entry(lane) {
            Entry::Occupied(thread) => return Ok(thread.get().clone()),
            Entry::Vacant(vacant) => vacant,
        };
        let (thread, assignments): (PinnedThread, _) = mpsc::channel();
        pool::spawn(move || {
            assignments.into_iter().for_each(|(shared, one)| drop(shared.carry_out(one, Caller::Other)))
        })?;
        Ok(vacant.insert(thread).clone())
    }
}

/// The state, and since when its lock has been held.
struct Locked<'a>(MutexGuard<'a, State>, Instant);

impl<'a> From<MutexGuard<'a, State>> for Locked<'a> {
    fn from(guard: MutexGuard<'a, State>) -> Self {
        Self(guard, Instant::now())
    }
}

impl Deref for Locked<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        &self.0
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut State {
        &mut self.0
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        self.0.time_locked += self.1.elapsed();
    }
}

/// The thread that has changed the state.
#[derive(Clone, Copy)]
enum Caller {
    /// It takes the oldest task, which is mostly the next step on the rows that are in its cache.
    Worker,
    /// It has run users' code, whose workers are scarce. It stays with that step, which then waits for no thread to wake.
    WorkerOf(LaneId),
    /// It takes no task.
    Other,
}

struct Shared(Mutex<State>);

impl Shared {
    fn lock(&self) -> Locked<'_> {
        lock(&self.0).into()
    }

    /// Starts all that may run, and frees the lock. It returns the task that the caller is to run.
    fn dispatch(self: &Arc<Self>, mut locked: Locked<'_>, caller: Caller) -> Option<Assignment> {
        let state = &mut *locked;
        let mut for_pinned = Vec::new();
        for feed in state.feeds.values_mut() {
            while let Some(assignment) = feed.next_assignment(&mut state.lanes) {
                match state.lanes.get(assignment.permit.lane).is_pinned {
                    true => for_pinned.push(assignment),
                    false => state.assigned.push_back(assignment),
                }
            }
        }
        let for_pinned: Vec<_> =
            for_pinned.into_iter().map(|one| (state.pinned_thread(one.permit.lane), one)).collect();
        let own = match caller {
            Caller::Worker => Some(0),
            Caller::WorkerOf(lane) => state.assigned.iter().position(|one| one.permit.lane == lane).or(Some(0)),
            Caller::Other => None,
        };
        let own = own.and_then(|position| state.assigned.remove(position));
        state.working += usize::from(own.is_some());
        let wanted = state.assigned.len().saturating_sub(state.waking);
        state.waking += wanted;
        drop(locked);

        for (thread, assignment) in for_pinned {
            match thread {
                Ok(thread) => drop(thread.send((self.clone(), assignment))),
                Err(error) => {
                    self.lock().refusal = Some(error);
                    self.finish(&assignment.link, assignment.permit, Outcome::Stopped, Caller::Other);
                }
            }
        }
        (0..wanted).for_each(|_| self.wake());
        own
    }

    fn wake(self: &Arc<Self>) {
        let shared = self.clone();
        if let Err(error) = pool::spawn(move || shared.work()) {
            // A thread that is already running will take the task later.
            let mut state = self.lock();
            state.waking -= 1;
            if state.working + state.waking == 0 {
                state.refusal = Some(error);
            }
        }
    }

    /// Runs tasks until there is none for this thread.
    fn work(self: Arc<Self>) {
        let mut state = self.lock();
        state.waking -= 1;
        let mut next = self.dispatch(state, Caller::Worker);
        while let Some(assignment) = next {
            let Permit { lane, workload, .. } = assignment.permit;
            let caller = if workload == Workload::UserCode { Caller::WorkerOf(lane) } else { Caller::Worker };
            next = self.carry_out(assignment, caller);
        }
    }

    fn carry_out(
        self: &Arc<Self>,
        Assignment { link, permit, duty }: Assignment,
        caller: Caller,
    ) -> Option<Assignment> {
        let outcome = match duty.run(&link, &permit) {
            // A job holds files open. They are closed here, before whoever has stopped the feed hears that it has ended.
            Outcome::Ran(..) if link.is_stopped() => Outcome::Stopped,
            outcome => outcome,
        };
        self.finish(&link, permit, outcome, caller)
    }

    fn finish(self: &Arc<Self>, link: &Link, permit: Permit, outcome: Outcome, caller: Caller) -> Option<Assignment> {
        let mut state = self.lock();
        state.working -= usize::from(!matches!(caller, Caller::Other));
        state.lanes.end(permit, matches!(&outcome, Outcome::Ran(_, task) if task.waited_for_storage));
        let feed = state.feed(link.id);
        let unwanted = feed.finish(outcome);
        let has_delivery = feed.take_wake_up();
        let ended = state.remove_if_ended(link.id);
        let next = self.dispatch(state, caller);
        let has_news = has_delivery || ended.is_some();
        drop((unwanted, ended));
        if has_news {
            link.changed.notify_one();
        }
        next
    }
}
