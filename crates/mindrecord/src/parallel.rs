//! Work on a list of items, shared among the pool's threads.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use crate::{Error, Result, check_interrupt, interruptible, pool};

/// The results in the items' order, or the first item's error. The caller is one of the threads, and runs `after`
/// when it has done an item. Threads that the system refuses only make it slower.
pub(crate) fn map<T: Sync, R: Send>(
    items: &[T],
    threads: usize,
    work: impl Fn(&T) -> Result<R> + Sync,
    mut after: impl FnMut(),
) -> Result<Vec<R>> {
    let next = AtomicUsize::new(0);
    let stop = Arc::new(AtomicBool::new(false));
    let (sender, answers) = channel();
    let take_turn = || {
        let number = next.fetch_add(1, Ordering::Relaxed);
        let item = items.get(number)?;
        let outcome = check_interrupt().and_then(|()| work(item));
        if let Err(error) = &outcome {
            next.store(items.len(), Ordering::Relaxed);
            stop.fetch_or(matches!(error, Error::Interrupted), Ordering::Relaxed);
        }
        Some((number, outcome))
    };
    let mut results = Vec::with_capacity(items.len());
    pool::scope(|scope| {
        for _ in 1..threads.min(items.len()) {
            let sender = sender.clone();
            let stop = stop.clone();
            let take_turn = &take_turn;
            let serve = move || std::iter::from_fn(take_turn).for_each(|result| drop(sender.send(result)));
            let serve = move || interruptible(move || stop.load(Ordering::Relaxed), serve);
            let _ = scope.spawn(serve);
        }
        drop(sender);
        results.extend(std::iter::from_fn(take_turn).inspect(|_| after()));
        loop {
            match answers.recv_timeout(Duration::from_millis(50)) {
                Ok(result) => results.push(result),
                Err(RecvTimeoutError::Timeout) => _ = stop.fetch_or(check_interrupt().is_err(), Ordering::Relaxed),
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
    });
    if stop.load(Ordering::Relaxed) {
        return Err(Error::Interrupted);
    }
    results.sort_by_key(|(number, _)| *number);
    results.into_iter().map(|(_, outcome)| outcome).collect()
}
