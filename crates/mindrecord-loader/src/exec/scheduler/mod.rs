//! Runs the tasks of a loader on the threads of the pool.
//!
//! No thread belongs to the scheduler or waits for a step. Whichever thread changes its state, by ending a task or
//! taking a job, also decides what may run next. It runs the first such task itself, which is mostly the next step on
//! the rows that it has just made, and wakes a thread for each of the others.

mod lanes;
mod pacing;
mod producer;
mod queue;
#[cfg(test)]
mod tests;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::{Duration, Instant};

pub use lanes::most_user_workers;
pub(crate) use lanes::{LaneId, LaneKind, Threads};
use lanes::{Lanes, Permit};
use mindrecord::{check_interrupt, interruptible, pool};
use pacing::{JobShape, Pacing};
pub(crate) use producer::Producer;
use producer::Production;
pub(crate) use queue::Delivery;
use queue::{JobQueue, TaskNumber, TaskOutcome};

use super::job::TaskWork;
use super::{Account, Block, Runtime, Stage, lock};
use crate::plan::Workload;
use crate::{Error, Result, guarded};

/// A consumer that waits looks for an interruption this often.
const POLL: Duration = Duration::from_millis(50);
/// Users' code cannot be stopped. A task that is still in it after this long is left to end by itself.
const STOP_PATIENCE: Duration = Duration::from_millis(500);

pub(crate) struct Scheduler {
    shared: Arc<Shared>,
    process: u32,
}

struct Shared(Mutex<State>);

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
    pinned: BTreeMap<LaneId, mpsc::Sender<(Arc<Shared>, Assignment)>>,
    /// Why a thread could not be started, if tasks cannot run without it.
    refusal: Option<std::io::Error>,
    time_locked: Duration,
}

/// The scheduler's side of a [`Feed`].
struct FeedState {
    link: Arc<Link>,
    queue: JobQueue,
    order_lane: LaneId,
    /// Absent while it runs, and once it has failed.
    producer: Option<Producer>,
    /// Whether the epoch after the consumer's may be cut.
    runs_ahead: bool,
    holds_user_code: bool,
    running: usize,
    consumer_waits: bool,
}

/// What a feed's consumer and its tasks share outside the lock.
struct Link {
    id: u64,
    runtime: Arc<Runtime>,
    is_stopped: AtomicBool,
    /// Tells of a delivery, or that a stopped feed has ended.
    changed: Condvar,
}

struct Assignment {
    link: Arc<Link>,
    permit: Permit,
    duty: Duty,
}

enum Duty {
    Produce(Producer, JobShape),
    Run { number: TaskNumber, work: TaskWork, inputs: Vec<Option<Result<Block>>>, workload: Workload },
}

enum Outcome {
    Produced(Option<Producer>, Production),
    Ran(TaskNumber, TaskOutcome),
    Stopped,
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
        lock(&self.shared.0).lanes.workers(stage)
    }

    /// How long threads have held its lock.
    pub fn time_locked(&self) -> Duration {
        lock(&self.shared.0).time_locked
    }

    /// Takes on the jobs of a producer. They begin when the first is asked for.
    pub fn start(&self, producer: Producer) -> Feed {
        let runtime = producer.context.run.runtime.clone();
        let stage = producer.context.stage;
        let stages = stage..runtime.stages[stage].end;
        let is_remote = producer.context.plan().stream().remote;

        let mut state = lock(&self.shared.0);
        state.feeds_started += 1;
        let id = state.feeds_started;
        let link = Arc::new(Link { id, runtime, is_stopped: AtomicBool::new(false), changed: Condvar::new() });
        let capacity = state.lanes.capacity(stages);
        let feed = FeedState {
            link: link.clone(),
            queue: JobQueue::new(Pacing::new(capacity, state.lanes.threads.prefetch, is_remote)),
            order_lane: producer.lane(),
            producer: Some(producer),
            runs_ahead: false,
            holds_user_code: capacity.user > 0,
            running: 0,
            consumer_waits: false,
        };
        state.feeds.insert(id, feed);
        Feed { link, epoch: 0 }
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        if self.is_forked() {
            std::mem::forget(self.shared.clone());
        }
    }
}

/// The jobs of one stream, in order. Dropping it stops them.
pub(crate) struct Feed {
    link: Arc<Link>,
    /// How many epochs have ended.
    epoch: u64,
}

impl Feed {
    /// Waits for what comes next. With `runs_ahead`, native work may begin on the epoch after this one.
    /// After an interruption it can be called again, and after another error it cannot.
    pub fn next(&mut self, runs_ahead: bool) -> Result<Delivery> {
        let Link { id, runtime, changed, .. } = &*self.link;
        let shared = &runtime.scheduler.shared;
        loop {
            let mut state = lock(&shared.0);
            let locked = Instant::now();
            let feed = state.feed(*id);
            feed.queue.asked_epoch = self.epoch;
            feed.runs_ahead = runs_ahead;
            let delivery = feed.queue.take_delivery();
            feed.consumer_waits = delivery.is_none();
            let refusal = if delivery.is_none() { state.refusal.take() } else { None };
            shared.dispatch(state, locked, false);
            if let Some(delivery) = delivery {
                self.epoch += u64::from(matches!(delivery, Ok(Delivery::EndOfEpoch(_))));
                return delivery;
            } else if let Some(error) = refusal {
                return Err(Error::Plan(format!("cannot start a thread: {error}")));
            }
            let waited =
                changed.wait_timeout_while(lock(&shared.0), POLL, |state| !state.feed(*id).queue.has_delivery());
            if waited.map_or(true, |(_, patience)| patience.timed_out()) {
                check_interrupt()?;
            }
        }
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        let Link { id, runtime, is_stopped, changed } = &*self.link;
        if runtime.scheduler.is_forked() {
            return;
        }
        let shared = &runtime.scheduler.shared;
        let mut state = lock(&shared.0);
        is_stopped.store(true, Relaxed);
        let feed = state.feed(*id);
        let jobs = feed.queue.clear();
        let order_lane = feed.order_lane;
        // A generator ends on the thread on which it ran, so its producer gets a last turn there.
        let producer = if state.pinned.contains_key(&order_lane) { None } else { state.feed(*id).producer.take() };
        let ended = state.remove_if_ended(*id);
        shared.dispatch(state, Instant::now(), false);
        drop((jobs, producer, ended));
        let waited = changed.wait_timeout_while(lock(&shared.0), STOP_PATIENCE, |state| state.feeds.contains_key(id));
        drop(waited.unwrap_or_else(PoisonError::into_inner));
    }
}

impl FeedState {
    /// The next thing that may be done for this feed. Cutting goes first, so that workers never lack jobs.
    fn next_assignment(&mut self, lanes: &mut Lanes) -> Option<Assignment> {
        self.queue.release();
        let is_epoch_due = self.queue.cut_epoch <= self.queue.asked_epoch + u64::from(self.runs_ahead);
        let is_wanted = self.link.is_stopped.load(Relaxed) || (is_epoch_due && self.queue.wants_a_job());
        let (lane, duty) = match self.producer.take_if(|_| is_wanted && lanes.has_room(self.order_lane)) {
            Some(producer) => (self.order_lane, Duty::Produce(producer, self.queue.pacing.next_shape())),
            None => {
                let lane = self.queue.next_lane(lanes)?;
                let (number, work, inputs) = self.queue.begin(lane);
                (lane, Duty::Run { number, work, inputs, workload: lanes.get(lane).workload })
            }
        };
        self.running += 1;
        Some(Assignment { link: self.link.clone(), permit: lanes.begin(lane), duty })
    }
}

impl State {
    fn feed(&mut self, id: u64) -> &mut FeedState {
        self.feeds.get_mut(&id).expect("a feed stays until it is stopped and its tasks have ended")
    }

    fn remove_if_ended(&mut self, id: u64) -> Option<FeedState> {
        let feed = self.feed(id);
        let has_ended = feed.link.is_stopped.load(Relaxed) && feed.running == 0 && feed.producer.is_none();
        has_ended.then(|| self.feeds.remove(&id)).flatten().inspect(|feed| feed.link.changed.notify_one())
    }

    /// Notes what a thread has done. It returns what is to be dropped once the lock is free.
    fn finish(&mut self, link: &Link, permit: Permit, outcome: Outcome) -> impl Sized + use<> {
        let slept = matches!(&outcome, Outcome::Ran(_, task) if task.waited_for_storage);
        self.lanes.end(permit, slept);
        let feed = self.feed(link.id);
        feed.running -= 1;
        let mut unused = None;
        match outcome {
            // It may have been stopped since its turn began, and then gets another.
            Outcome::Produced(producer, production) if link.is_stopped.load(Relaxed) => {
                feed.producer = producer;
                unused = Some(Outcome::Produced(None, production));
            }
            Outcome::Produced(producer, production) => {
                if feed.holds_user_code && production.end.is_some() {
                    feed.queue.pacing.restart();
                }
                feed.producer = producer;
                feed.queue.add(production);
            }
            Outcome::Ran(number, task) if !link.is_stopped.load(Relaxed) => {
                feed.queue.finish(number, task, &link.runtime.clocks);
            }
            stopped => unused = Some(stopped),
        }
        if feed.consumer_waits && feed.queue.has_delivery() {
            feed.consumer_waits = false;
            link.changed.notify_one();
        }
        (unused, self.remove_if_ended(link.id))
    }
}

impl Shared {
    /// Starts all that may run, and frees the lock. A caller that is a free worker gets the first task itself.
    fn dispatch(
        self: &Arc<Self>,
        mut guard: MutexGuard<'_, State>,
        locked: Instant,
        works: bool,
    ) -> Option<Assignment> {
        let state = &mut *guard;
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
            for_pinned.into_iter().map(|one| (Self::pinned_thread(state, one.permit.lane), one)).collect();
        let own = works.then(|| state.assigned.pop_front()).flatten();
        state.working += usize::from(own.is_some());
        let wanted = state.assigned.len().saturating_sub(state.waking);
        state.waking += wanted;
        state.time_locked += locked.elapsed();
        drop(guard);

        for (thread, assignment) in for_pinned {
            match thread {
                Ok(thread) => drop(thread.send((self.clone(), assignment))),
                Err(error) => {
                    let mut state = lock(&self.0);
                    state.refusal = Some(error);
                    let unused = state.finish(&assignment.link, assignment.permit, Outcome::Stopped);
                    drop(state);
                    drop(unused);
                }
            }
        }
        for _ in 0..wanted {
            let shared = self.clone();
            if let Err(error) = pool::spawn(move || shared.work()) {
                // The threads that there are take the task in time.
                let mut state = lock(&self.0);
                state.waking -= 1;
                if state.working + state.waking == 0 {
                    state.refusal = Some(error);
                }
            }
        }
        own
    }

    fn pinned_thread(state: &mut State, lane: LaneId) -> std::io::Result<mpsc::Sender<(Arc<Self>, Assignment)>> {
        let vacant = match state.pinned.entry(lane) {
            Entry::Occupied(thread) => return Ok(thread.get().clone()),
            Entry::Vacant(vacant) => vacant,
        };
        let (thread, assignments) = mpsc::channel::<(Arc<Self>, Assignment)>();
        pool::spawn(move || assignments.into_iter().for_each(|(shared, one)| drop(shared.carry_out(one, false))))?;
        Ok(vacant.insert(thread).clone())
    }

    /// Runs tasks until there is none for this thread.
    fn work(self: Arc<Self>) {
        let mut state = lock(&self.0);
        state.waking -= 1;
        let mut next = self.dispatch(state, Instant::now(), true);
        while let Some(assignment) = next {
            next = self.carry_out(assignment, true);
        }
    }

    fn carry_out(self: &Arc<Self>, Assignment { link, permit, duty }: Assignment, works: bool) -> Option<Assignment> {
        let watched = link.clone();
        let outcome = interruptible(move || watched.is_stopped.load(Relaxed), || duty.run(&link, permit.lane.stage));
        let mut state = lock(&self.0);
        let locked = Instant::now();
        state.working -= usize::from(works);
        let unused = state.finish(&link, permit, outcome);
        let next = self.dispatch(state, locked, works);
        drop(unused);
        next
    }
}

impl Duty {
    fn run(self, link: &Link, stage: usize) -> Outcome {
        if link.is_stopped.load(Relaxed) {
            return Outcome::Stopped;
        }
        match self {
            Self::Produce(mut producer, shape) => {
                let production = producer.produce(shape);
                let has_failed = matches!(production.end, Some(Err(_)));
                Outcome::Produced((!has_failed).then_some(producer), production)
            }
            Self::Run { number, work, inputs, workload } => {
                let input_bytes = inputs.iter().flatten().flatten().map(Block::size).sum();
                let reads = workload == Workload::Read;
                let is_remote = reads && link.runtime.stages[stage].plan.stream().remote;
                let times_blocked = reads.then(mindrecord_os::times_blocked);
                // A failure passes through the later tasks, so the one that is reported is that of the earliest row.
                let run = || guarded(|| work(inputs.into_iter().flatten().collect::<Result<_>>()?));
                let (block, time) = link.runtime.clocks.measure(&[Account::Stage(stage)], run);
                let slept = time.wall > 2 * time.cpu
                    && times_blocked.is_some_and(|before| mindrecord_os::times_blocked() > before);
                let time = if is_remote { time.cpu } else { time.wall };
                Outcome::Ran(
                    number,
                    TaskOutcome {
                        block,
                        input_bytes,
                        time,
                        ran_user_code: workload == Workload::UserCode,
                        waited_for_storage: slept || is_remote,
                    },
                )
            }
        }
    }
}
