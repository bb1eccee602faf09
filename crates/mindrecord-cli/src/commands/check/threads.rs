//! Work on many items, shared among the cores.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::channel;

use anyhow::Result;
use mindrecord::{check_interrupt, pool};

/// What `work` gives for each run of `step` items up to `count`, in order. Each thread has a `S` of its own.
/// `progress` gets the items that are done.
pub fn map_in_parallel<S: Default, T: Send>(
    count: u64,
    step: u64,
    work: impl Fn(&mut S, Range<u64>) -> Result<T> + Sync,
    mut progress: impl FnMut(u64),
) -> Result<Vec<T>> {
    let next = AtomicU64::new(0);
    let mut results = Vec::new();
    pool::scope(|scope| -> Result<()> {
        // The threads stop once nobody takes their results.
        let (sender, receiver) = channel();
        for _ in 0..count.div_ceil(step).min(pool::cores() as u64) {
            let (sender, next, work) = (sender.clone(), &next, &work);
            scope.spawn(move || {
                let mut state = S::default();
                let starts = std::iter::repeat_with(|| next.fetch_add(step, Ordering::Relaxed));
                let mut runs = starts.take_while(|&start| start < count).map(|start| start..count.min(start + step));
                let _ = runs.try_for_each(|run| sender.send((run.clone(), work(&mut state, run))).map_err(drop));
            })?;
        }
        drop(sender);
        let mut done = 0;
        for (run, result) in receiver {
            check_interrupt()?;
            results.push((run.start, result?));
            done += run.end - run.start;
            progress(done);
        }
        Ok(())
    })?;
    results.sort_by_key(|(start, _)| *start);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}
