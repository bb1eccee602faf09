//! Opens many files of a bucket at once, ahead of the code that takes them one by one.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use super::{ReadOptions, Shard};
use crate::storage::Folder;
use crate::{Error, Result, check_interrupt, interruptible};

/// Each mostly waits. With this many, 1,000 shards take about 32 round trips.
const THREADS: usize = 64;

/// Files that have been opened, or have failed to open, and that nobody has taken yet.
#[derive(Default)]
pub(crate) struct Ahead(HashMap<PathBuf, Result<Shard>>);

impl Ahead {
    /// As [`Shard::open`].
    pub fn take(&mut self, folder: &Arc<dyn Folder>, name: &str, options: &ReadOptions) -> Result<Shard> {
        let ready = if self.0.is_empty() { None } else { self.0.remove(&folder.path(name)) };
        ready.unwrap_or_else(|| Shard::open(folder, name, options))
    }

    /// Opens those of the files that are remote. After a failure it starts on no more, so that the error comes soon.
    pub fn open<'a>(
        &mut self,
        files: impl Iterator<Item = (&'a Arc<dyn Folder>, &'a String)>,
        options: &ReadOptions,
    ) -> Result<()> {
        let files: Vec<_> =
            files.filter(|(folder, name)| folder.is_remote() && !self.0.contains_key(&folder.path(name))).collect();
        if files.len() < 2 {
            return Ok(());
        }
        let (next, stop, (sender, results)) = (AtomicUsize::new(0), Arc::new(AtomicBool::new(false)), channel());
        std::thread::scope(|scope| {
            for _ in 0..files.len().min(THREADS) {
                let (sender, stop, files, next) = (sender.clone(), stop.clone(), &files, &next);
                let work = move || {
                    while let Some((folder, name)) = files.get(next.fetch_add(1, Ordering::Relaxed)) {
                        let outcome = Shard::open(folder, name, options);
                        if outcome.is_err() {
                            next.store(files.len(), Ordering::Relaxed);
                        }
                        let _ = sender.send((folder.path(name), outcome));
                    }
                };
                // What no thread opens is opened when it is taken.
                let thread = std::thread::Builder::new().name("mindrecord-open".into());
                let _ = thread.spawn_scoped(scope, move || interruptible(move || stop.load(Ordering::Relaxed), work));
            }
            drop(sender);
            loop {
                match results.recv_timeout(Duration::from_millis(50)) {
                    Ok((path, outcome)) => drop(self.0.insert(path, outcome)),
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => return Ok(()),
                }
                if check_interrupt().is_err() {
                    stop.store(true, Ordering::Relaxed);
                    return Err(Error::Interrupted);
                }
            }
        })
    }
}
