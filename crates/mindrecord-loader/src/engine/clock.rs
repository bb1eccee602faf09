//! Charges each thread's time to the step that it is in. Clocks are read once for each job and step, never for a row.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use cpu_time::ThreadTime;

/// What time is spent on.
#[derive(Clone, Copy)]
pub(crate) enum Account {
    Stage(usize),
    /// Drawing tickets.
    Order,
    /// Waiting for another of our threads, whose time counts already.
    Idle,
}

#[derive(Default)]
struct Totals {
    items: AtomicU64,
    cpu: AtomicU64,
    busy: AtomicU64,
}

/// The totals of each stage, and then those of the order.
pub(crate) struct Clocks(Vec<Totals>);

thread_local! {
    /// The processor and wall time of the work that was timed within the present work.
    static NESTED: Cell<(Duration, Duration)> = const { Cell::new((Duration::ZERO, Duration::ZERO)) };
}

impl Clocks {
    pub fn new(stages: usize) -> Self {
        Self((0..=stages).map(|_| Totals::default()).collect())
    }

    fn totals(&self, account: Account) -> Option<&Totals> {
        match account {
            Account::Stage(stage) => self.0.get(stage),
            Account::Order => self.0.last(),
            Account::Idle => None,
        }
    }

    /// Runs `work`, and charges its time, less what is timed within it.
    pub fn time<T>(&self, account: Account, work: impl FnOnce() -> T) -> T {
        self.time_evenly(&[account], work)
    }

    /// As [`time`](Self::time), with an equal share for each entry. It is for work that changes steps too often to time.
    pub fn time_evenly<T>(&self, accounts: &[Account], work: impl FnOnce() -> T) -> T {
        let (before, start) = (NESTED.take(), (ThreadTime::try_now(), Instant::now()));
        let outcome = work();
        let (cpu, busy) = (start.0.and_then(|start| start.try_elapsed()).unwrap_or_default(), start.1.elapsed());
        let nested = NESTED.replace((before.0 + cpu, before.1 + busy));
        let share = |all: Duration, nested| all.saturating_sub(nested).as_nanos() as u64 / accounts.len() as u64;
        for totals in accounts.iter().filter_map(|&account| self.totals(account)) {
            totals.cpu.fetch_add(share(cpu, nested.0), Relaxed);
            totals.busy.fetch_add(share(busy, nested.1), Relaxed);
        }
        outcome
    }

    pub fn count(&self, account: Account, items: usize) {
        self.totals(account).map(|totals| totals.items.fetch_add(items as u64, Relaxed));
    }

    /// The items, the processor time and the wall time.
    pub fn read(&self, account: Account) -> (u64, Duration, Duration) {
        let time = |nanoseconds: &AtomicU64| Duration::from_nanos(nanoseconds.load(Relaxed));
        self.totals(account)
            .map(|totals| (totals.items.load(Relaxed), time(&totals.cpu), time(&totals.busy)))
            .unwrap_or_default()
    }
}
