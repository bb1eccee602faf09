//! Charges each thread's time to the step that it is in. Clocks are read once for each task, never for a row.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use cpu_time::ThreadTime;

/// What time is spent on.
#[derive(Clone, Copy)]
pub(crate) enum Account {
    Stage(usize),
    /// Working out the order.
    Order,
    /// Waiting for another of our threads, whose time counts already.
    Idle,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Time {
    pub cpu: Duration,
    pub wall: Duration,
}

#[derive(Default)]
struct Totals {
    items: AtomicU64,
    cpu: AtomicU64,
    wall: AtomicU64,
}

/// The totals of each stage, and then those of the order.
pub(crate) struct Clocks(Vec<Totals>);

thread_local! {
    /// The time of the work that was timed within the present work.
    static NESTED: Cell<Time> = Cell::default();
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
        self.measure(&[account], work).0
    }

    /// As [`time`](Self::time), with an equal share for each account. It also returns the whole time.
    pub fn measure<T>(&self, accounts: &[Account], work: impl FnOnce() -> T) -> (T, Time) {
        let before = NESTED.take();
        let cpu_start = ThreadTime::try_now();
        let wall_start = Instant::now();
        let outcome = work();
        let cpu = cpu_start.and_then(|start| start.try_elapsed()).unwrap_or_default();
        let wall = wall_start.elapsed();
        let nested = NESTED.replace(Time { cpu: before.cpu + cpu, wall: before.wall + wall });
        let share = |all: Duration, nested| all.saturating_sub(nested).as_nanos() as u64 / accounts.len() as u64;
        for totals in accounts.iter().filter_map(|&account| self.totals(account)) {
            totals.cpu.fetch_add(share(cpu, nested.cpu), Relaxed);
            totals.wall.fetch_add(share(wall, nested.wall), Relaxed);
        }
        (outcome, Time { cpu, wall })
    }

    pub fn count(&self, account: Account, items: usize) {
        self.totals(account).map(|totals| totals.items.fetch_add(items as u64, Relaxed));
    }

    /// The items and the time so far.
    pub fn read(&self, account: Account) -> (u64, Time) {
        let duration = |nanoseconds: &AtomicU64| Duration::from_nanos(nanoseconds.load(Relaxed));
        let read = |totals: &Totals| {
            (totals.items.load(Relaxed), Time { cpu: duration(&totals.cpu), wall: duration(&totals.wall) })
        };
        self.totals(account).map(read).unwrap_or_default()
    }
}
