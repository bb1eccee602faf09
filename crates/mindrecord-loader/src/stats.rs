//! Where a loader's time has gone.

use std::time::Duration;

use crate::engine::{Account, Clocks, Stage, thread_count};

/// What [`Loader::stats`](crate::Loader::stats) gives. Times are summed over the threads and the epochs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stats {
    /// The working out of the order, and then each step after its inputs.
    pub steps: Vec<StepStats>,
    /// How long the consumer has waited for items.
    pub waited: Duration,
    /// The time from when the first item was asked for until the latest was.
    pub elapsed: Duration,
}

/// The work of one step, without that of its inputs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StepStats {
    /// The step, as errors name it.
    pub name: String,
    /// The rows or batches that it has made, those that were read ahead included.
    pub items: u64,
    /// The processor time of our threads in it.
    pub cpu: Duration,
    /// The time that they spent in it, which includes waiting for a disk, a network, a lock or a process.
    pub busy: Duration,
    /// The most threads that work in it at once.
    pub threads: usize,
    /// Whether it runs a function or a source of the user's.
    pub runs_user_code: bool,
}

pub(crate) fn of_steps(stages: &[Stage], clocks: &Clocks) -> Vec<StepStats> {
    let step = |account, name, threads, runs_user_code| {
        let (items, cpu, busy) = clocks.read(account);
        StepStats { name, items, cpu, busy, threads, runs_user_code }
    };
    let mut numbers: Vec<usize> = (0..stages.len()).collect();
    numbers.sort_by_key(|&number| (stages[number].end, std::cmp::Reverse(number)));
    let all_threads = thread_count(&stages[0].plan);
    let steps = numbers.into_iter().map(|number| {
        let plan = &stages[number].plan;
        let (is_stream, runs_user_code) =
            (plan.inputs.is_empty() && !plan.flow().seeks, plan.properties.runs_user_code);
        let threads = if is_stream || (runs_user_code && plan.workers == Some(1)) { 1 } else { all_threads };
        step(Account::Stage(number), plan.step.label(), threads, runs_user_code || is_stream)
    });
    std::iter::once(step(Account::Order, "order".into(), 1, false)).chain(steps).collect()
}
