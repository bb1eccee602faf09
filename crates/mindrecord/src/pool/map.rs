//! Work on a list of items, shared among the pool's threads.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::{lock, scope};
use crate::{Error, Result, check_interrupt, interruptible};

/// Runs `work` on each item, on up to `threads` threads. Returns the results in the items' order, or the error of the
/// first item that failed.
///
/// The caller is one of the threads. After each of its own items, it tells `progress` how many are done in all. If the
/// system refuses a thread, the work is only slower.
pub fn map<T: Sync, R: Send>(
    items: &[T],
    threads: usize,
    work: impl Fn(&T) -> Result<R> + Sync,
    mut progress: impl FnMut(usize),
) -> Result<Vec<R>> {
    let outcomes: Vec<_> = items.iter().map(|_| Mutex::new(None)).collect();
    let done = AtomicUsize::new(0);
    let work = |number: usize| {
        let outcome = check_interrupt().and_then(|()| work(&items[number]));
        let status = match &outcome {
            Ok(_) => Status::Done,
            Err(Error::Interrupted) => Status::Interrupted,
            Err(_) => Status::Failed,
        };
        *lock(&outcomes[number]) = Some(outcome);
        done.fetch_add(1, Ordering::Relaxed);
        status
    };
    share(items.len(), threads, &work, &mut || progress(done.load(Ordering::Relaxed)))?;
    // Items are taken in order, so those that were never begun come after an error.
    outcomes.iter().filter_map(|outcome| lock(outcome).take()).collect()
}

#[derive(PartialEq)]
enum Status {
    Done,
    Failed,
    Interrupted,
}

/// The part of [`map`] that does not depend on its types, and so is compiled once.
fn share(count: usize, threads: usize, work: &(dyn Fn(usize) -> Status + Sync), after: &mut dyn FnMut()) -> Result<()> {
    let next = AtomicUsize::new(0);
    let stop = Arc::new(AtomicBool::new(false));
    let take_turn = || {
        let number = next.fetch_add(1, Ordering::Relaxed);
        let status = (number < count).then(|| work(number))?;
        if status != Status::Done {
            next.store(count, Ordering::Relaxed);
            stop.fetch_or(status == Status::Interrupted, Ordering::Relaxed);
        }
        Some(())
    };
    // Nothing is sent. The channel closes when the last of the other threads ends.
    let (working, all_done) = channel::<Infallible>();
    scope(|scope| {
        for _ in 1..threads.min(count) {
            let working = working.clone();
            let stop = stop.clone();
            let take_turn = &take_turn;
            let serve = move || {
                while take_turn().is_some() {}
                drop(working);
            };
            let _ = scope.spawn(move || interruptible(move || stop.load(Ordering::Relaxed), serve));
        }
        drop(working);
        while take_turn().is_some() {
            after();
        }
        while all_done.recv_timeout(Duration::from_millis(50)) == Err(RecvTimeoutError::Timeout) {
            stop.fetch_or(check_interrupt().is_err(), Ordering::Relaxed);
        }
    });
    if stop.load(Ordering::Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
}
