//! Threads of the pool that do jobs side by side, and hand back the results in order.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, SyncSender, channel, sync_channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mindrecord::pool::{self, Scope};
use mindrecord::{check_interrupt, interruptible};

use crate::{Error, Result};

/// A single thread cuts the pieces and writes the rows, and it cannot keep more workers than this busy.
const MAX_THREADS: usize = 16;
/// The jobs under way weigh no more than this, unless there is only one.
const MAX_WEIGHT: usize = 24 << 20;
const PATIENCE: Duration = Duration::from_millis(50);

type Queued<'a, T> = (Box<dyn FnOnce() -> T + Send + 'a>, SyncSender<T>);

pub(super) struct Workers<'scope, 'env, T> {
    scope: &'scope Scope<'env>,
    jobs: Sender<Queued<'env, T>>,
    queue: Arc<Mutex<Receiver<Queued<'env, T>>>>,
    /// The results to come, oldest first, each with its job's weight.
    pending: VecDeque<(Receiver<T>, usize)>,
    started: usize,
    threads: usize,
    stop: Arc<AtomicBool>,
}

impl<'scope, 'env, T: Send + 'env> Workers<'scope, 'env, T> {
    pub fn new(scope: &'scope Scope<'env>) -> Self {
        let (jobs, queue) = channel();
        let threads = pool::rank_cores().min(MAX_THREADS);
        let queue = Arc::new(Mutex::new(queue));
        Self { scope, jobs, queue, pending: VecDeque::new(), started: 0, threads, stop: Arc::default() }
    }

    /// Whether a result should be taken before a job of this weight is added.
    pub fn is_full(&self, weight: usize) -> bool {
        let under_way: usize = self.pending.iter().map(|(_, weight)| weight).sum();
        self.pending.len() > 2 * self.threads || (!self.pending.is_empty() && under_way + weight > MAX_WEIGHT)
    }

    pub fn submit(&mut self, weight: usize, job: impl FnOnce() -> T + Send + 'env) -> Result<()> {
        if self.started < self.threads && self.started <= self.pending.len() {
            self.start()?;
        }
        let (result, awaited) = sync_channel(1);
        self.jobs.send((Box::new(job), result)).expect("the queue lives as long as its sender");
        self.pending.push_back((awaited, weight));
        Ok(())
    }

    fn start(&mut self) -> Result<()> {
        let queue = self.queue.clone();
        let stop = self.stop.clone();
        let serve = move || {
            let next = || pool::lock(&queue).recv().ok();
            while let Some((job, result)) = next().filter(|_| check_interrupt().is_ok()) {
                // Nobody waits for this result if an earlier job has failed.
                let _ = result.send(job());
            }
        };
        match self.scope.spawn(move || interruptible(move || stop.load(Ordering::Relaxed), serve)) {
            Ok(_) => self.started += 1,
            Err(_) if self.started > 0 => self.threads = self.started,
            Err(cause) => return Err(Error::Usage(format!("cannot start a thread: {cause}"))),
        }
        Ok(())
    }

    /// Waits for the result of the oldest job, if there is one.
    pub fn next(&mut self) -> Result<Option<T>> {
        let Some((awaited, _)) = self.pending.pop_front() else { return Ok(None) };
        loop {
            check_interrupt()?;
            match awaited.recv_timeout(PATIENCE) {
                Ok(result) => return Ok(Some(result)),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Error::Usage("a converting thread panicked; please report this".into()));
                }
            }
        }
    }
}

impl<T> Drop for Workers<'_, '_, T> {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
    }
}
