//! The threads of one pass: they cut tickets into jobs, run them, and hand the results over in order.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use mindrecord::{check_interrupt, interruptible};

use super::turnstile::Turnstile;
use super::{Account, Execution, Job, Key, Ticket, Tickets, lock};
use crate::block::Block;
use crate::error::guarded;
use crate::transforms::Scratch;
use crate::{Dataset, Error, Result};

/// A job is one batch or row at least. It grows until it takes this long or makes this much: enough to pay for
/// waking a thread, and little enough to stay in the processor's cache.
const JOB_TIME: Duration = Duration::from_millis(4);
const JOB_BYTES: usize = 768 << 10;
const JOB_TICKETS: usize = 4096;
/// A remote job mostly waits, so only its size bounds it, and several run for each core.
const REMOTE_JOB_TIME: Duration = Duration::from_secs(1);
const REMOTE_THREADS_PER_WORKER: usize = 3;
/// Finished jobs wait for the consumer up to the prefetch setting, or up to this many bytes if that is less.
const PREFETCH_BYTES: usize = 128 << 20;
/// Users' code cannot be stopped. A thread that is still in it after this long is left to end by itself.
const STOP_PATIENCE: Duration = Duration::from_millis(500);

/// A job's rows, and for a step that drops some, the keys of the rest.
pub(crate) type Output = (Block, Vec<Key>);

pub(super) type Make = fn(&mut Job<'_>, usize, Vec<Ticket>) -> Result<Output>;

struct Shared {
    run: Arc<Execution>,
    stage: usize,
    make: Make,
    threads: usize,
    job_time: Duration,
    turnstiles: BTreeMap<usize, Turnstile>,
    stop: AtomicBool,
    queue: Mutex<Queue>,
    /// For the threads, and for the consumer.
    work: Condvar,
    result: Condvar,
}

struct Queue {
    /// Absent while a thread draws from it, and after its end.
    tickets: Option<Box<dyn Tickets>>,
    waiting: VecDeque<(u64, Vec<Ticket>)>,
    /// `None` marks the end.
    done: BTreeMap<u64, Result<Option<Output>>>,
    issued: u64,
    taken: u64,
    job_tickets: usize,
    job_bytes: usize,
    living: usize,
}

pub(crate) struct Workers {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
    process: u32,
    ended: bool,
}

impl Workers {
    /// Starts to make the rows that leave the plan's last stage.
    pub fn for_plan(run: &Arc<Execution>, tickets: Box<dyn Tickets>) -> Result<Self> {
        Self::start(run, 0, tickets, |job, stage, tickets| Ok((job.evaluate(stage, tickets)?, Vec::new())))
    }

    pub(super) fn start(run: &Arc<Execution>, stage: usize, tickets: Box<dyn Tickets>, make: Make) -> Result<Self> {
        let plan = &run.stages[stage].plan;
        let threads = thread_count(plan);
        let in_order = |plan: &Dataset| plan.workers == Some(1) && plan.properties.runs_user_code;
        let serial = run.stages.iter().enumerate().filter(|(_, stage)| in_order(&stage.plan));
        // A generator may hold what works on one thread only, so one thread draws all its tickets, and does no more.
        let has_drawer =
            !plan.flow().seeks && (plan.inputs.is_empty() || plan.inputs.iter().any(|input| !input.flow().seeks));
        let queue = Queue {
            tickets: Some(tickets),
            waiting: VecDeque::new(),
            done: BTreeMap::new(),
            issued: 0,
            taken: 0,
            job_tickets: 1,
            job_bytes: PREFETCH_BYTES,
            living: 0,
        };
        let shared = Arc::new(Shared {
            run: run.clone(),
            stage,
            make,
            threads,
            job_time: if plan.flow().remote { REMOTE_JOB_TIME } else { JOB_TIME },
            turnstiles: serial.map(|(stage, _)| (stage, Turnstile::default())).collect(),
            stop: AtomicBool::new(false),
            queue: Mutex::new(queue),
            work: Condvar::new(),
            result: Condvar::new(),
        });

        let mut workers = Self { shared, threads: Vec::new(), process: std::process::id(), ended: false };
        let roles =
            has_drawer.then_some((true, false)).into_iter().chain(std::iter::repeat_n((!has_drawer, true), threads));
        for (draws, works) in roles {
            let (shared, watched) = (workers.shared.clone(), workers.shared.clone());
            let serve =
                move || interruptible(move || watched.stop.load(Ordering::Relaxed), || shared.serve(draws, works));
            let thread = std::thread::Builder::new().name("mindrecord-load".into()).stack_size(8 << 20).spawn(serve);
            workers.threads.push(thread.map_err(|error| Error::Plan(format!("cannot start a thread: {error}")))?);
        }
        Ok(workers)
    }

    /// Whether this is a copy in a forked child, where the threads do not exist.
    pub fn is_forked(&self) -> bool {
        self.process != std::process::id()
    }

    /// The next job's rows, or `None` at the end. After an interruption it can be called again.
    pub fn next(&mut self) -> Result<Option<Output>> {
        while !self.ended {
            let not_yet = |queue: &mut Queue| !queue.done.contains_key(&queue.taken);
            let waited =
                self.shared.result.wait_timeout_while(lock(&self.shared.queue), Duration::from_millis(50), not_yet);
            let (mut queue, _) = waited.unwrap_or_else(PoisonError::into_inner);
            let number = queue.taken;
            if let Some(outcome) = queue.done.remove(&number) {
                queue.taken += 1;
                drop(queue);
                self.shared.work.notify_all();
                self.ended = !matches!(outcome, Ok(Some(_)));
                return outcome;
            }
            drop(queue);
            check_interrupt()?;
        }
        Ok(None)
    }
}

pub(crate) fn most_workers(plan: &Dataset) -> Option<usize> {
    plan.inputs.iter().map(most_workers).fold(plan.workers, Option::max)
}

pub(crate) fn thread_count(plan: &Dataset) -> usize {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    most_workers(plan).unwrap_or(cores).min(cores) * if plan.flow().remote { REMOTE_THREADS_PER_WORKER } else { 1 }
}

impl Shared {
    fn serve(&self, draws: bool, works: bool) {
        let mut scratch = Scratch::default();
        let mut queue = lock(&self.queue);
        queue.living += 1;
        while !self.stop.load(Ordering::Relaxed) {
            let ahead = self.threads + self.run.prefetch.min(PREFETCH_BYTES / queue.job_bytes.max(1));
            if let Some((number, tickets)) = works.then(|| queue.waiting.pop_front()).flatten() {
                drop(queue);
                queue = self.run_job(number, tickets, &mut scratch);
            } else if let Some(tickets) =
                (draws && queue.issued < queue.taken + ahead as u64).then(|| queue.tickets.take()).flatten()
            {
                let count = queue.job_tickets;
                drop(queue);
                queue = self.draw(tickets, count, works);
            } else {
                queue = self.work.wait(queue).unwrap_or_else(PoisonError::into_inner);
            }
        }
        // A generator ends on the thread on which it ran.
        let tickets = draws.then(|| queue.tickets.take());
        drop(queue);
        drop(tickets);
        lock(&self.queue).living -= 1;
        self.result.notify_all();
    }

    fn draw(&self, mut stream: Box<dyn Tickets>, count: usize, works: bool) -> MutexGuard<'_, Queue> {
        let (mut tickets, start) = (Vec::with_capacity(count), Instant::now());
        let draw = || {
            // A slow generator's rows go on as they come.
            while tickets.len() < count && (works || tickets.is_empty() || start.elapsed() < JOB_TIME) {
                let Some(ticket) = stream.next()? else { return Ok(false) };
                tickets.push(ticket);
            }
            Ok(true)
        };
        let more = self.run.clocks.time(Account::Order, || guarded(draw));
        self.run.clocks.count(Account::Order, tickets.len());
        let stream = matches!(more, Ok(true)).then_some(stream);
        let mut queue = lock(&self.queue);
        if !tickets.is_empty() {
            let number = queue.issued;
            queue.waiting.push_back((number, tickets));
            queue.issued += 1;
        }
        if stream.is_none() {
            let number = queue.issued;
            queue.done.insert(number, more.map(|_| None));
            self.result.notify_all();
        }
        queue.tickets = stream;
        self.work.notify_all();
        queue
    }

    fn run_job(&self, number: u64, tickets: Vec<Ticket>, scratch: &mut Scratch) -> MutexGuard<'_, Queue> {
        let (count, start) = (tickets.len(), Instant::now());
        let mut job = Job { run: &self.run, number, turnstiles: &self.turnstiles, scratch };
        let make = || (self.make)(&mut job, self.stage, tickets);
        let outcome = self.run.clocks.time(Account::Stage(self.stage), || guarded(make));
        self.turnstiles.values().for_each(|turnstile| turnstile.leave(number));

        let bytes = outcome.as_ref().map_or(0, |(block, _)| block.size()).max(1);
        let by_time = self.job_time.as_nanos() as usize * count / (start.elapsed().as_nanos() as usize).max(1);
        let mut queue = lock(&self.queue);
        queue.job_tickets = by_time.min(JOB_BYTES * count / bytes).min(4 * count).clamp(1, JOB_TICKETS);
        queue.job_bytes = bytes;
        queue.done.insert(number, outcome.map(Some));
        if number == queue.taken {
            self.result.notify_all();
        }
        queue
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        if self.is_forked() {
            // The threads are gone, and may have left any lock held.
            return std::mem::forget((self.shared.clone(), std::mem::take(&mut self.threads)));
        }
        let queue = lock(&self.shared.queue);
        self.shared.stop.store(true, Ordering::Relaxed);
        self.shared.work.notify_all();
        let waited = self.shared.result.wait_timeout_while(queue, STOP_PATIENCE, |queue| queue.living > 0);
        let (queue, patience) = waited.unwrap_or_else(PoisonError::into_inner);
        drop(queue);
        if !patience.timed_out() {
            self.threads.drain(..).for_each(|thread| drop(thread.join()));
        }
    }
}
