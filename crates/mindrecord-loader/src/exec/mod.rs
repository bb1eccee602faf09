//! Runs a plan in two halves.
//!
//! The first half is sequential and cheap. Each step *opens* a stream of item plans, each of which says how one row or
//! batch is made: ordering, sharding, repeating and skipping all happen here, on row numbers. In the second half each
//! step *schedules* the tasks that make a run of those items, and the scheduler runs them on the pool's threads.
//!
//! Resuming skips item plans, so it reads nothing. A step that must see its rows, such as a filter, has its input
//! evaluated first, and passes on plans that hold finished rows.

mod block;
mod clock;
mod cursor;
mod evaluated;
mod items;
mod job;
mod loader;
mod row_cache;
mod save;
mod scheduler;
mod stage;
mod stats;
mod streams;
#[cfg(test)]
mod tests;

pub use block::Item;
pub(crate) use block::{Block, Origin};
pub(crate) use clock::Account;
pub(crate) use cursor::Cursor;
pub(crate) use evaluated::{Evaluation, ReadyRows, Retrying, ready_items, schedule_ready};
pub(crate) use items::{Content, EpochSpec, ItemPlan, Key, PlanStream};
pub use job::dealt_worker;
pub(crate) use job::{JobBuilder, TaskId};
pub use loader::Loader;
pub(crate) use mindrecord::pool::lock;
pub(crate) use row_cache::RowCache;
pub use scheduler::most_user_workers;
pub(crate) use scheduler::{Delivery, Threads};
pub use stage::Skipped;
pub(crate) use stage::{Execution, Runtime, Stage, StepContext, StepState, Worker};
pub use stats::{Stats, StepStats};
pub(crate) use streams::{Counted, FlatStream, InTurn, Numbered, Turns, skipping};

/// Epochs that differ in length are taken to have run dry after this many empty ones.
pub(crate) const EMPTY_EPOCHS: u64 = 100;
