//! Locks on files that end with their process, whatever children it has forked.
//!
//! A `flock` lasts while any process has the descriptor, so a child closes its copies as it is born.

use std::cell::RefCell;
use std::fs::{File, OpenOptions, TryLockError};
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard};

use super::disk::Lock;
use super::{optional, os};
use crate::pool::lock;

/// If the lock file seems to have been replaced this many times, the file system just gives files new numbers.
const TRIES: u32 = 100;

type Files = MutexGuard<'static, Vec<(u64, File)>>;

/// The open lock files, by number. No fork happens while this is borrowed.
static FILES: Mutex<Vec<(u64, File)>> = Mutex::new(Vec::new());

thread_local! {
    static DURING_FORK: RefCell<Option<Files>> = const { RefCell::new(None) };
}

extern "C" fn before_fork() {
    let _ = DURING_FORK.try_with(|held| held.replace(Some(lock(&FILES))));
}

extern "C" fn in_parent() {
    let _ = DURING_FORK.try_with(RefCell::take);
}

extern "C" fn in_child() {
    if let Ok(Some(mut files)) = DURING_FORK.try_with(RefCell::take) {
        files.clear();
    }
}

struct Held(u64);

impl Drop for Held {
    fn drop(&mut self) {
        // A child that is only just born may still have its copy, so closing is not enough.
        lock(&FILES).extract_if(.., |(number, _)| *number == self.0).for_each(|(_, file)| _ = file.unlock());
    }
}

/// Creates a file if need be, and locks it.
pub(super) fn try_lock(path: &Path) -> io::Result<Option<Lock>> {
    static WATCHES_FORKS: AtomicBool = AtomicBool::new(false);
    static NEXT: AtomicU64 = AtomicU64::new(0);
    if !WATCHES_FORKS.swap(true, Ordering::Relaxed) {
        os::at_fork(before_fork, in_parent, in_child);
    }
    let mut files = lock(&FILES);
    let mut tries = 0;
    loop {
        let file = OpenOptions::new().write(true).create(true).truncate(false).open(path)?;
        match file.try_lock() {
            Ok(()) => tries += 1,
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) if os::is_unsupported(&error) => return Ok(Some(Box::new(()))),
            Err(TryLockError::Error(error)) => return Err(error),
        }
        // The last holder removes the file before it lets go, and a lock on a removed file excludes nobody.
        if let Some(current) = optional(os::identity_at(path))?
            && (current == os::identity(&file, &file.metadata()?)? || tries >= TRIES)
        {
            let number = NEXT.fetch_add(1, Ordering::Relaxed);
            files.push((number, file));
            return Ok(Some(Box::new(Held(number))));
        }
    }
}
