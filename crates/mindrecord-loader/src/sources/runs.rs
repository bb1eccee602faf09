//! Runs of consecutive rows, which are fetched at once and kept in memory until the last of them has been read.
//!
//! A run belongs to the item plans of its rows, so it is freed with the last of them, in whatever order they are made.
//! Fetching begins when the first is scheduled, which is well before it is needed.

use std::collections::VecDeque;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, PoisonError, Weak};
use std::time::Duration;

use mindrecord::{Reader, Records, check_interrupt, pool};

use crate::exec::lock;
use crate::samplers::Window;
use crate::{MindSource, Result, Source, guarded};

/// A run of this size takes about as long to arrive from a bucket as its request takes to be answered.
const RUN_BYTES: u64 = 2 << 20;
const MOST_RUN_ROWS: u64 = 2048;
const WINDOW_BYTES: u64 = 1 << 30;
const MOST_RUNS: u64 = 4096;
/// Room for the windows of two epochs and the reads ahead. Beyond it, as behind a huge shuffle buffer, rows are read singly.
const MOST_HELD_BYTES: u64 = 5 * WINDOW_BYTES / 2;
/// What a fetched row takes in memory beside its bytes.
const ROW_OVERHEAD: u64 = 80;
const FETCHES_AT_ONCE: usize = 64;
const INTERRUPT_INTERVAL: Duration = Duration::from_millis(50);

impl MindSource {
    /// The number of rows for [`Shuffle::Blocks`](crate::Shuffle::Blocks) that suits their size.
    pub fn block_rows(&self) -> NonZeroU64 {
        NonZeroU64::new((RUN_BYTES / self.row_bytes()).min(MOST_RUN_ROWS)).unwrap_or(NonZeroU64::MIN)
    }

    /// The window for blocks of this many rows.
    pub(super) fn window(&self, block: NonZeroU64) -> Window {
        let run_rows = block.min(self.block_rows());
        let runs = (WINDOW_BYTES / run_rows.get().saturating_mul(self.row_bytes() + ROW_OVERHEAD)).min(MOST_RUNS);
        Window { runs: NonZeroU64::new(runs).unwrap_or(NonZeroU64::MIN), run_rows }
    }
}

pub(crate) struct Run {
    pub rows: Vec<u64>,
    state: Mutex<State>,
    settled: Condvar,
}

enum State {
    Unasked,
    Fetching(Reservation),
    Fetched(Arc<Records>, #[expect(dead_code, reason = "it counts until it is dropped")] Reservation),
    /// Memory was short, or the fetch failed. Reading its rows singly tells which of them is at fault.
    Refused,
}

/// Some of the bytes that a source's runs hold.
struct Reservation {
    bytes: u64,
    held: Arc<AtomicU64>,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.held.fetch_sub(self.bytes, Relaxed);
    }
}

impl Run {
    pub fn new(rows: Vec<u64>) -> Arc<Self> {
        Arc::new(Self { rows, state: Mutex::new(State::Unasked), settled: Condvar::new() })
    }

    /// Waits for its rows. With `None`, they are to be read singly.
    pub fn records(&self) -> Result<Option<Arc<Records>>> {
        let mut state = lock(&self.state);
        loop {
            match &*state {
                State::Fetched(records, _) => return Ok(Some(records.clone())),
                State::Unasked | State::Refused => return Ok(None),
                State::Fetching(_) => check_interrupt()?,
            }
            state = self.settled.wait_timeout(state, INTERRUPT_INTERVAL).unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    fn settle(&self, records: Option<Records>) {
        let mut state = lock(&self.state);
        if let (State::Fetching(reservation), Some(records)) = (std::mem::replace(&mut *state, State::Refused), records)
        {
            *state = State::Fetched(Arc::new(records), reservation);
        }
        self.settled.notify_all();
    }
}

/// Fetches the runs of one source, in the order in which they are asked for.
#[derive(Default)]
pub(super) struct Fetcher {
    queue: Mutex<Queue>,
    held: Arc<AtomicU64>,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Weak<Run>>,
    threads: usize,
}

impl Fetcher {
    /// Has a run fetched, unless it has been asked for before.
    pub fn ask(self: &Arc<Self>, run: &Arc<Run>, source: &MindSource) {
        let mut state = lock(&run.state);
        let (State::Unasked, Some(reader)) = (&*state, source.reader()) else { return };
        let bytes = run.rows.len() as u64 * (source.row_bytes() + ROW_OVERHEAD);
        let held = self.held.fetch_add(bytes, Relaxed) + bytes;
        let reservation = Reservation { bytes, held: self.held.clone() };
        *state = if held <= MOST_HELD_BYTES { State::Fetching(reservation) } else { State::Refused };
        drop(state);
        if held > MOST_HELD_BYTES {
            return;
        }
        let mut queue = lock(&self.queue);
        queue.waiting.push_back(Arc::downgrade(run));
        if queue.threads < FETCHES_AT_ONCE {
            let fetcher = self.clone();
            let reader = reader.clone();
            match pool::spawn(move || fetcher.serve(&reader)) {
                Ok(_) => queue.threads += 1,
                Err(_) if queue.threads == 0 => run.settle(None),
                Err(_) => {}
            }
        }
    }

    fn serve(&self, reader: &Reader) {
        while let Some(run) = self.next() {
            let mut records = Records::default();
            let outcome = guarded(|| Ok(reader.fetch(&run.rows, &mut records)?));
            run.settle(outcome.is_ok().then_some(records));
        }
    }

    /// The runs of a loader that has stopped are gone, and are passed over.
    fn next(&self) -> Option<Arc<Run>> {
        let mut queue = lock(&self.queue);
        let run = std::iter::from_fn(|| queue.waiting.pop_front()).find_map(|run| run.upgrade());
        queue.threads -= usize::from(run.is_none());
        run
    }
}
