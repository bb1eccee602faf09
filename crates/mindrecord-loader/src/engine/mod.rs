//! Runs a plan in two halves.
//!
//! The first half is sequential and cheap. It turns the plan into a stream of *tickets*, each of which says how one
//! row or batch is made: ordering, sharding, repeating and skipping all happen here, on row numbers. The second half
//! *evaluates* runs of tickets on worker threads. Resuming skips tickets, so it reads nothing. A step that must see
//! its rows, such as a filter, evaluates what is before it and passes on tickets that hold finished rows.

mod clock;
mod cursor;
mod job;
mod run;
mod sift;
mod streams;
mod tickets;
mod turnstile;
mod workers;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use clock::{Account, Clocks};
pub(crate) use cursor::Cursor;
pub(crate) use job::Job;
pub use run::Skipped;
pub(crate) use run::{Execution, Notes, Notices, Site, Stage, stages};
pub(crate) use sift::{Kept, gather, sifted};
pub(crate) use streams::{Counted, InTurn, Numbered, Passes};
pub(crate) use tickets::{Content, Key, Pass, Ticket, Tickets};
pub(crate) use workers::{Output, Workers, most_workers, thread_count};

/// Passes that differ in length are taken to have run dry after this many empty ones.
pub(crate) const EMPTY_PASSES: u64 = 100;

/// A panic on another thread is reported where it happened, and leaves what these locks guard usable.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
