//! The jobs of one stream, as its consumer and as the scheduler see them.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, PoisonError};
use std::time::Duration;

use mindrecord::check_interrupt;

use super::duty::{Assignment, Duty, Outcome};
use super::lanes::{LaneId, Lanes};
use super::pacing::Pacing;
use super::queue::JobQueue;
use super::{Caller, Delivery, Producer};
use crate::exec::{Runtime, lock};
use crate::{Error, Result};

/// A consumer that waits looks for an interruption this often.
const POLL: Duration = Duration::from_millis(50);
/// Users' code cannot be stopped. A task that is still in it after this long is left to end by itself.
const STOP_PATIENCE: Duration = Duration::from_millis(500);

/// What a feed's consumer and its tasks share outside the lock.
pub(super) struct Link {
    pub id: u64,
    pub runtime: Arc<Runtime>,
    is_stopped: AtomicBool,
    /// Tells of a delivery, or that a stopped feed has ended.
    pub changed: Condvar,
}

impl Link {
    pub fn is_stopped(&self) -> bool {
        self.is_stopped.load(Relaxed)
    }
}

/// The jobs of one stream, in order. Dropping it stops them.
pub(crate) struct Feed {
    link: Arc<Link>,
    /// How many epochs have ended.
    epoch: u64,
}

impl Feed {
    /// Registers a producer's jobs with the scheduler. They begin when the first is asked for.
    pub fn start(producer: Producer) -> Self {
        let runtime = producer.context.run.runtime.clone();
        let stage = producer.context.stage;
        let mut state = lock(&runtime.scheduler.shared.0);
        state.feeds_started += 1;
        let id = state.feeds_started;
        let link = Arc::new(Link { id, runtime: runtime.clone(), is_stopped: false.into(), changed: Condvar::new() });
        let capacity = state.lanes.capacity(stage..runtime.stages[stage].end);
        let pacing = Pacing::new(capacity, state.lanes.threads.prefetch, producer.context.plan().stream().remote);
        let feed = FeedState {
            link: link.clone(),
            queue: JobQueue::new(pacing),
            order_lane: producer.lane(),
            producer: Some(producer),
            runs_ahead: false,
            holds_user_code: capacity.user > 0,
            running: 0,
            consumer_waits: false,
        };
        state.feeds.insert(id, feed);
        Self { link, epoch: 0 }
    }

    /// Waits for what comes next. With `runs_ahead`, native work may begin on the epoch after this one.
    /// After an interruption it can be called again, and after another error it cannot.
    pub fn next(&mut self, runs_ahead: bool) -> Result<Delivery> {
        let Link { id, runtime, changed, .. } = &*self.link;
        let shared = &runtime.scheduler.shared;
        let mut state = shared.lock();
        loop {
            let feed = state.feed(*id);
            feed.queue.asked_epoch = self.epoch;
            feed.runs_ahead = runs_ahead;
            let delivery = feed.queue.take_delivery();
            feed.consumer_waits = delivery.is_none();
            let refusal = if delivery.is_none() { state.refusal.take() } else { None };
            shared.dispatch(state, Caller::Other);
            if let Some(delivery) = delivery {
                self.epoch += u64::from(matches!(delivery, Ok(Delivery::EndOfEpoch(_))));
                return delivery;
            } else if let Some(error) = refusal {
                return Err(Error::Plan(format!("cannot start a thread: {error}")));
            }
            let waited =
                changed.wait_timeout_while(lock(&shared.0), POLL, |state| !state.feed(*id).queue.has_delivery());
            let (guard, patience) = waited.unwrap_or_else(PoisonError::into_inner);
            state = if patience.timed_out() {
                drop(guard);
                check_interrupt()?;
                shared.lock()
            } else {
                guard.into()
            };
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
        let mut state = shared.lock();
        is_stopped.store(true, Relaxed);
        let jobs = state.feed(*id).queue.clear();
        let order_lane = state.feed(*id).order_lane;
        // A generator ends on the thread on which it ran, so its producer gets a last turn there.
        let producer = if state.pinned.contains_key(&order_lane) { None } else { state.feed(*id).producer.take() };
        let ended = state.remove_if_ended(*id);
        shared.dispatch(state, Caller::Other);
        drop((jobs, producer, ended));
        drop(changed.wait_timeout_while(lock(&shared.0), STOP_PATIENCE, |state| state.feeds.contains_key(id)));
    }
}

/// The scheduler's side of a [`Feed`].
pub(super) struct FeedState {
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

impl FeedState {
    /// The next thing that may be done for this feed. Cutting goes first, so that workers never lack jobs.
    pub fn next_assignment(&mut self, lanes: &mut Lanes) -> Option<Assignment> {
        self.queue.release();
        let is_epoch_due = self.queue.cut_epoch <= self.queue.asked_epoch + u64::from(self.runs_ahead);
        let is_wanted = self.link.is_stopped() || (is_epoch_due && self.queue.wants_a_job());
        let (lane, duty) = match self.producer.take_if(|_| is_wanted && lanes.has_room(self.order_lane)) {
            Some(producer) => (self.order_lane, Duty::Produce(producer, self.queue.pacing.next_shape())),
            None => {
                let lane = self.queue.next_lane(lanes)?;
                let (number, work, inputs) = self.queue.begin(lane);
                (lane, Duty::Run { number, work, inputs })
            }
        };
        self.running += 1;
        Some(Assignment { link: self.link.clone(), permit: lanes.begin(lane), duty })
    }

    /// Notes what a thread has done. What nobody wants any more is returned, to be dropped once the lock is free.
    pub fn finish(&mut self, outcome: Outcome) -> Option<Outcome> {
        self.running -= 1;
        match (outcome, self.link.is_stopped()) {
            // The feed was stopped while the producer ran. It runs once more, so that it is dropped on its own thread.
            (Outcome::Produced(producer, production), true) => {
                self.producer = producer;
                return Some(Outcome::Produced(None, production));
            }
            (Outcome::Produced(producer, production), false) => {
                if self.holds_user_code && production.end.is_some() {
                    self.queue.pacing.restart();
                }
                self.producer = producer;
                self.queue.add(production);
            }
            (Outcome::Ran(number, task), false) => self.queue.finish(number, task, &self.link.runtime.clocks),
            (unwanted, _) => return Some(unwanted),
        }
        None
    }

    /// Whether a waiting consumer has a delivery. It is true only once for each wait.
    pub fn take_wake_up(&mut self) -> bool {
        self.queue.has_delivery() && std::mem::take(&mut self.consumer_waits)
    }

    pub fn has_ended(&self) -> bool {
        self.link.is_stopped() && self.running == 0 && self.producer.is_none()
    }
}
