//! What a thread is given to do, and what comes of it.

use std::sync::Arc;

use mindrecord::interruptible;

use super::feed::Link;
use super::lanes::Permit;
use super::pacing::JobShape;
use super::producer::{Producer, Production};
use super::queue::{TaskNumber, TaskOutcome};
use crate::exec::job::TaskWork;
use crate::exec::{Account, Block};
use crate::plan::Workload;
use crate::{Result, guarded};

pub(super) struct Assignment {
    pub link: Arc<Link>,
    pub permit: Permit,
    pub duty: Duty,
}

pub(super) enum Duty {
    Produce(Producer, JobShape),
    Run { number: TaskNumber, work: TaskWork, inputs: Vec<Option<Result<Block>>> },
}

pub(super) enum Outcome {
    /// A producer that has failed is not given back.
    Produced(Option<Producer>, Production),
    Ran(TaskNumber, TaskOutcome),
    Stopped,
}

impl Duty {
    /// Runs it, unless its feed has been stopped. Stopping the feed meanwhile interrupts any long call.
    pub fn run(self, link: &Arc<Link>, permit: &Permit) -> Outcome {
        let watched = link.clone();
        interruptible(
            move || watched.is_stopped(),
            move || match self {
                _ if link.is_stopped() => Outcome::Stopped,
                Self::Produce(mut producer, shape) => {
                    let production = producer.produce(shape);
                    let has_failed = matches!(production.end, Some(Err(_)));
                    Outcome::Produced((!has_failed).then_some(producer), production)
                }
                Self::Run { number, work, inputs } => Outcome::Ran(number, run_task(link, permit, work, inputs)),
            },
        )
    }
}

fn run_task(link: &Link, permit: &Permit, work: TaskWork, inputs: Vec<Option<Result<Block>>>) -> TaskOutcome {
    let stage = permit.lane.stage;
    let input_bytes = inputs.iter().flatten().flatten().map(Block::size).sum();
    let reads = permit.workload == Workload::Read;
    let is_remote = reads && link.runtime.stages[stage].plan.stream().remote;
    let times_blocked = reads.then(mindrecord_os::times_blocked);
    // A failure passes through the later tasks, so the one that is reported is that of the earliest row.
    let run = || guarded(|| work(inputs.into_iter().flatten().collect::<Result<_>>()?));
    let (block, time) = link.runtime.clocks.measure(&[Account::Stage(stage)], run);
    // A thread that has only lost its core to another has not been waiting for storage.
    let slept = time.wall > 2 * time.cpu && times_blocked.is_some_and(|before| mindrecord_os::times_blocked() > before);
    TaskOutcome {
        block,
        input_bytes,
        time: if is_remote { time.cpu } else { time.wall },
        ran_user_code: permit.workload == Workload::UserCode,
        waited_for_storage: slept || is_remote,
    }
}
