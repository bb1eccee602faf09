//! Opens many files of a bucket at once, ahead of the code that takes them one by one.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{ReadOptions, Shard};
use crate::storage::Folder;
use crate::{Error, Result, pool};

/// Each mostly waits. With this many, 1,000 shards take about 32 round trips.
const THREADS: usize = 64;

/// Files that have been opened, or have failed to open, and that nobody has taken yet.
#[derive(Default)]
pub(crate) struct OpenedAhead(HashMap<PathBuf, Result<Shard>>);

impl OpenedAhead {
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
        let has_failed = AtomicBool::new(false);
        let open = |(folder, name): &(&Arc<dyn Folder>, &String)| {
            let outcome = (!has_failed.load(Ordering::Relaxed)).then(|| Shard::open(folder, name, options));
            has_failed.fetch_or(matches!(outcome, Some(Err(_))), Ordering::Relaxed);
            match outcome {
                Some(Err(Error::Interrupted)) => Err(Error::Interrupted),
                _ => Ok(outcome.map(|outcome| (folder.path(name), outcome))),
            }
        };
        self.0.extend(pool::map(&files, THREADS, open, drop)?.into_iter().flatten());
        Ok(())
    }
}
