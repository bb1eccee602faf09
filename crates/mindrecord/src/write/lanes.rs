//! Queues of work that index and write on the pool's threads while the caller encodes.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::Duration;

use crate::pool::{self, Task};
use crate::{Error, Result, check_interrupt, interruptible};

type Outcome = Result<()>;
type WriteJob = Box<dyn FnOnce() -> Outcome + Send>;

struct Lane {
    jobs: Sender<WriteJob>,
    task: Task<()>,
}

/// Jobs in one lane run in order. Each lane's task starts with its first job.
pub(super) struct Lanes {
    lanes: Vec<Option<Lane>>,
    outcomes: Option<(Sender<Outcome>, Receiver<Outcome>)>,
    running: usize,
    stop: Arc<AtomicBool>,
    process: u32,
}

impl Lanes {
    pub fn new(count: usize) -> Self {
        let lanes = std::iter::repeat_with(|| None).take(count).collect();
        Self { lanes, outcomes: Some(channel()), running: 0, stop: Arc::default(), process: std::process::id() }
    }

    pub fn count(&self) -> usize {
        self.lanes.len()
    }

    /// The jobs that are not known to be finished.
    pub fn running(&self) -> usize {
        self.running
    }

    pub fn is_forked(&self) -> bool {
        self.process != std::process::id()
    }

    pub fn submit(&mut self, lane: usize, job: impl FnOnce() -> Result<()> + Send + 'static) -> Result<()> {
        let lane = lane % self.lanes.len();
        if self.lanes[lane].is_none() {
            self.lanes[lane] = Some(self.start()?);
        }
        if self.lanes[lane].as_ref().is_some_and(|lane| lane.jobs.send(Box::new(job)).is_ok()) {
            self.running += 1;
            return Ok(());
        }
        Err(Error::Internal("a writing thread has ended".into()))
    }

    fn start(&self) -> Result<Lane> {
        let outcomes = self.outcomes.as_ref().expect("only dropping takes the channel").0.clone();
        let (jobs, queue) = channel::<WriteJob>();
        let stop = self.stop.clone();
        let serve = move || {
            for job in queue {
                let job = AssertUnwindSafe(|| check_interrupt().and_then(|()| job()));
                let panicked = |_| Err(Error::Internal("a writing thread panicked".into()));
                let _ = outcomes.send(catch_unwind(job).unwrap_or_else(panicked));
            }
        };
        match pool::spawn(move || interruptible(move || stop.load(Ordering::Relaxed), serve)) {
            Ok(task) => Ok(Lane { jobs, task }),
            Err(error) => Err(Error::Usage(format!("cannot start a writing thread: {error}"))),
        }
    }

    /// Waits until at most `jobs` are unfinished, and fails if any has failed.
    pub fn wait(&mut self, jobs: usize) -> Result<()> {
        let (_, outcomes) = self.outcomes.as_ref().expect("only dropping takes the channel");
        while self.running > 0 {
            let patience = if self.running > jobs { Duration::from_millis(50) } else { Duration::ZERO };
            match outcomes.recv_timeout(patience) {
                Ok(outcome) => {
                    self.running -= 1;
                    outcome?;
                }
                Err(RecvTimeoutError::Timeout) if self.running > jobs => check_interrupt()?,
                Err(_) => break,
            }
        }
        Ok(())
    }
}

impl Drop for Lanes {
    fn drop(&mut self) {
        let lanes = std::mem::take(&mut self.lanes);
        if self.is_forked() {
            // The threads are gone, and their channels may be in any state.
            return std::mem::forget((lanes, self.outcomes.take()));
        }
        self.stop.store(true, Ordering::Relaxed);
        for Lane { jobs, task } in lanes.into_iter().flatten() {
            drop(jobs);
            let _ = task.join();
        }
    }
}
