//! Work on a list of items, shared among the pool's threads.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::pool::lock;
use crate::{Error, Result, check_interrupt, interruptible, pool};

/// The results in the items' order, or the first item's error. The caller is one of the threads, and runs `after`
/// when it has done an item. Threads that the system refuses only make it slower.
pub(crate) fn map<T: Sync, R: Send>(
    items: &[T],
    threads: usize,
    work: impl Fn(&T) -> Result<R> + Sync,
    mut after: impl FnMut(),
) -> Result<Vec<R>> {
    let outcomes: Vec<_> = items.iter().map(|_| Mutex::new(None)).collect();
    let work = |number: usize| {
        let outcome = check_interrupt().and_then(|()| work(&items[number]));
        let progress = match &outcome {
            Ok(_) => Progress::Done,
            Err(Error::Interrupted) => Progress::Interrupted,
            Err(_) => Progress::Failed,
        };
        *lock(&outcomes[number]) = Some(outcome);
        progress
    };
    share(items.len(), threads, &work, &mut after)?;
    // Items are taken in order, so those that were never begun come after an error.
    outcomes.iter().filter_map(|outcome| lock(outcome).take()).collect()
}

#[derive(PartialEq)]
enum Progress {
    Done,
    Failed,
    Interrupted,
}

/// The part of [`map`] that does not depend on its types, and so is compiled once.
fn share(
    count: usize,
    threads: usize,
    work: &(dyn Fn(usize) -> Progress + Sync),
    after: &mut dyn FnMut(),
) -> Result<()> {
    let next = AtomicUsize::new(0);
    let stop = Arc::new(AtomicBool::new(false));
    let take_turn = || {
        let number = next.fetch_add(1, Ordering::Relaxed);
        let progress = (number < count).then(|| work(number))?;
        if progress != Progress::Done {
            next.store(count, Ordering::Relaxed);
            stop.fetch_or(progress == Progress::Interrupted, Ordering::Relaxed);
        }
        Some(())
    };
    // Nothing is sent. The channel closes when the last of the other threads ends.
    let (working, all_done) = channel::<Infallible>();
    pool::scope(|scope| {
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
