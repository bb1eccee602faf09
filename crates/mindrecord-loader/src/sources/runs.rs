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
const FETCHES_AT_ONCE: usize = 32;
const RUNS_TOGETHER: usize = 8;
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
    Fetching,
    /// With the number of its first row among those that were fetched.
    Fetched(Arc<Held>, usize),
    /// Memory was short, or the fetch failed. Reading its rows singly tells which of them is at fault.
    Refused,
}

/// The rows of runs that were fetched together.
pub(crate) struct Held {
    pub records: Records,
    _reservation: Reservation,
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

    /// Waits for its rows, and gives the number of the first among them. With `None`, they are to be read singly.
    pub fn wait(&self) -> Result<Option<(Arc<Held>, usize)>> {
        let mut state = lock(&self.state);
        loop {
            match &*state {
                State::Fetched(held, first) => return Ok(Some((held.clone(), *first))),
                State::Unasked | State::Refused => return Ok(None),
                State::Fetching => check_interrupt()?,
            }
            state = self.settled.wait_timeout(state, INTERRUPT_INTERVAL).unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    /// Returns whether the caller is the first to ask for it, and so must settle it.
    fn claim(&self) -> bool {
        let mut state = lock(&self.state);
        matches!(*state, State::Unasked).then(|| *state = State::Fetching).is_some()
    }

    fn settle(&self, state: State) {
        *lock(&self.state) = state;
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
    waiting: VecDeque<(Vec<Weak<Run>>, Reservation)>,
    threads: usize,
}

impl Fetcher {
    /// Has those of a task's runs fetched that were not asked for before. Several go together, so that they share the
    /// reads of their offsets.
    pub fn ask<'a>(self: &Arc<Self>, runs: impl Iterator<Item = &'a Arc<Run>>, source: &MindSource) {
        let new: Vec<_> = runs.filter(|run| run.claim()).collect();
        for group in new.chunks(RUNS_TOGETHER) {
            let rows: usize = group.iter().map(|run| run.rows.len()).sum();
            let bytes = rows as u64 * (source.row_bytes() + ROW_OVERHEAD);
            let fits = self.held.fetch_add(bytes, Relaxed) + bytes <= MOST_HELD_BYTES;
            let reservation = Reservation { bytes, held: self.held.clone() };
            if !(fits && source.reader().is_some_and(|reader| self.enqueue(group, reservation, reader))) {
                group.iter().for_each(|run| run.settle(State::Refused));
            }
        }
    }

    /// Returns whether a thread will fetch them.
    fn enqueue(self: &Arc<Self>, runs: &[&Arc<Run>], reservation: Reservation, reader: &Reader) -> bool {
        let mut queue = lock(&self.queue);
        if queue.threads < FETCHES_AT_ONCE {
            let fetcher = self.clone();
            let reader = reader.clone();
            queue.threads += usize::from(pool::spawn(move || fetcher.serve(&reader)).is_ok());
        }
        if queue.threads > 0 {
            queue.waiting.push_back((runs.iter().copied().map(Arc::downgrade).collect(), reservation));
        }
        queue.threads > 0
    }

    fn serve(&self, reader: &Reader) {
        while let Some((runs, reservation)) = self.next() {
            // The runs of a loader that has stopped are gone.
            let runs: Vec<_> = runs.iter().filter_map(Weak::upgrade).collect();
            let rows: Vec<u64> = runs.iter().flat_map(|run| &run.rows).copied().collect();
            let mut records = Records::default();
            let outcome = guarded(|| Ok(reader.fetch(&rows, &mut records)?));
            let held = outcome.is_ok().then(|| Arc::new(Held { records, _reservation: reservation }));
            let mut first = 0;
            for run in runs {
                run.settle(held.clone().map_or(State::Refused, |held| State::Fetched(held, first)));
                first += run.rows.len();
            }
        }
    }

    fn next(&self) -> Option<(Vec<Weak<Run>>, Reservation)> {
        let mut queue = lock(&self.queue);
        let group = queue.waiting.pop_front();
        queue.threads -= usize::from(group.is_none());
        group
    }
}
