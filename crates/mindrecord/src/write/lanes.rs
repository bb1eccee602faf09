//! The threads that index and write while the caller encodes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use crate::{Error, Result, check_interrupt, interruptible};

type Outcome = Result<()>;
type Job = Box<dyn FnOnce() -> Outcome + Send>;

/// Jobs in one lane run in order. Each lane's thread starts with its first job.
pub(super) struct Lanes {
    lanes: Vec<Option<(Sender<Job>, JoinHandle<()>)>>,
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
        if self.lanes[lane].as_ref().is_some_and(|(jobs, _)| jobs.send(Box::new(job)).is_ok()) {
            self.running += 1;
            return Ok(());
        }
        Err(Error::Usage("a writing thread has ended".into()))
    }

    fn start(&self) -> Result<(Sender<Job>, JoinHandle<()>)> {
        let (outcomes, _) = self.outcomes.as_ref().expect("only dropping takes the channel");
        let ((jobs, queue), outcomes, stop) = (channel::<Job>(), outcomes.clone(), self.stop.clone());
        let serve = move || {
            for job in queue {
                let job = std::panic::AssertUnwindSafe(|| check_interrupt().and_then(|()| job()));
                let panicked = |_| Err(Error::Usage("a writing thread panicked; please report this".into()));
                let _ = outcomes.send(std::panic::catch_unwind(job).unwrap_or_else(panicked));
            }
        };
        let thread = std::thread::Builder::new().name("mindrecord-write".into());
        match thread.spawn(move || interruptible(move || stop.load(Ordering::Relaxed), serve)) {
            Ok(thread) => Ok((jobs, thread)),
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
        let (lanes, outcomes) = (std::mem::take(&mut self.lanes), self.outcomes.take());
        if self.is_forked() {
            // The threads are gone, and their channels may be in any state.
            return std::mem::forget((lanes, outcomes));
        }
        self.stop.store(true, Ordering::Relaxed);
        for (jobs, thread) in lanes.into_iter().flatten() {
            drop(jobs);
            let _ = thread.join();
        }
    }
}
