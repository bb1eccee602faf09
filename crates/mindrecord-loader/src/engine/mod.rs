//! Runs a plan in two halves.
//!
//! The first half is sequential and cheap. It turns the plan into a stream of *tickets*, each of which says how one
//! row or batch is made: ordering, sharding, repeating and skipping all happen here, on row numbers. The second half
//! *evaluates* runs of tickets on worker threads. Resuming skips tickets, so it reads nothing. A step that must see
//! its rows, such as a filter, evaluates what is before it and passes on tickets that hold finished rows.

mod clock;
mod cursor;
mod job;
mod properties;
mod run;
mod sift;
mod streams;
mod tickets;
mod turnstile;
mod workers;

use std::any::Any;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub(crate) use clock::{Account, Clocks};
pub(crate) use cursor::Cursor;
pub(crate) use job::Job;
pub(crate) use properties::{Flow, Needs, Properties, Spread, Version};
pub use run::Skipped;
pub(crate) use run::{Execution, Notes, Notices, Site, Stage, stages};
pub(crate) use sift::{Kept, gather, sifted};
pub(crate) use streams::{Counted, InTurn, Numbered, Passes};
pub(crate) use tickets::{Content, Key, Pass, Ticket, Tickets};
pub(crate) use workers::{Output, Workers, most_workers, thread_count};

use crate::block::Block;
use crate::{Result, Source};

/// A pipeline. Each method returns a longer one and leaves this one as it is; [`Loader`](crate::Loader) runs it.
#[derive(Clone)]
pub struct Dataset {
    pub(crate) step: Arc<dyn Step>,
    pub(crate) inputs: Arc<[Dataset]>,
    pub(crate) columns: Arc<[String]>,
    pub(crate) properties: Properties,
    /// The most threads that may work in this step, if it says.
    pub(crate) workers: Option<usize>,
    /// What can say more of this step's rows than their numbers.
    pub(crate) source: Option<Arc<dyn Source>>,
}

/// One kind of step. Nothing has a default, so that the compiler lists what a new step must decide.
pub(crate) trait Step: Any + Send + Sync {
    /// What messages and statistics call it.
    fn label(&self) -> String;

    /// What the engine may assume of it, given the flows of its inputs.
    fn properties(&self, inputs: &[Flow]) -> Properties;

    /// What it does to the order, which a state is checked against. Stored states depend on these texts.
    fn outline(&self, version: Version) -> Option<String>;

    /// Starts one pass. It reads nothing.
    fn open(&self, site: &Site, pass: Pass) -> Result<Box<dyn Tickets>>;

    /// Makes the rows that its tickets stand for.
    fn evaluate(&self, job: &mut Job<'_>, stage: usize, tickets: Vec<Ticket>) -> Result<Block>;
}

/// Passes that differ in length are taken to have run dry after this many empty ones.
pub(crate) const EMPTY_PASSES: u64 = 100;

/// A panic on another thread is reported where it happened, and leaves what these locks guard usable.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
