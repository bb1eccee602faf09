//! Where a loader's time has gone.

use std::time::Duration;

use super::{Account, Runtime};
use crate::plan::Workload;

/// What [`Loader::stats`](crate::Loader::stats) gives. Times are summed over the threads and the epochs.
#[derive(Clone, Debug)]
pub struct Stats {
    /// The working out of the order, and then each step after its inputs.
    pub steps: Vec<StepStats>,
    /// How long the consumer has waited for items.
    pub waited: Duration,
    /// The time from when the first item was asked for until the latest was.
    pub elapsed: Duration,
    /// The time of deciding which task runs next, which only one thread can do at once.
    pub scheduling: Duration,
}

/// The work of one step, without that of its inputs.
#[derive(Clone, Debug)]
pub struct StepStats {
    /// The step, as errors name it.
    pub name: String,
    /// The rows or batches that it has made, those that were read ahead included.
    pub items: u64,
    /// The processor time of our threads in it.
    pub cpu: Duration,
    /// The time that they spent in it, which includes waiting for a disk, a network, a lock or a process.
    pub busy: Duration,
    /// The most threads that work in it at once, beside those that wait for storage.
    pub threads: usize,
    /// Whether it runs a function or a source of the user's.
    pub runs_user_code: bool,
    /// Whether it reads from a bucket, and if so, whether that takes a request for each row.
    pub requests_each_row: Option<bool>,
}

impl Stats {
    pub(super) fn new(runtime: &Runtime, waited: Duration, elapsed: Duration) -> Self {
        let Runtime { stages, scheduler, clocks, .. } = runtime;
        let step = |account, name, threads, runs_user_code, requests_each_row| {
            let (items, time) = clocks.read(account);
            StepStats { name, items, cpu: time.cpu, busy: time.wall, threads, runs_user_code, requests_each_row }
        };
        let mut numbers: Vec<usize> = (0..stages.len()).collect();
        numbers.sort_by_key(|&number| (stages[number].end, std::cmp::Reverse(number)));
        let steps = numbers.into_iter().map(|number| {
            let plan = &stages[number].plan;
            let is_stream = plan.inputs.is_empty() && !plan.stream().seeks;
            let threads = if is_stream { 1 } else { scheduler.workers(number) };
            let runs_user_code = is_stream || plan.properties.workload == Workload::UserCode;
            let is_remote = plan.properties.workload == Workload::Read && plan.stream().remote;
            let requests_each_row = is_remote.then(|| plan.stream().shuffled && !plan.step.reads_in_runs());
            step(Account::Stage(number), plan.step.label(), threads, runs_user_code, requests_each_row)
        });
        let steps = std::iter::once(step(Account::Order, "order".into(), 1, false, None)).chain(steps).collect();
        Self { steps, waited, elapsed, scheduling: scheduler.time_locked() }
    }
}
