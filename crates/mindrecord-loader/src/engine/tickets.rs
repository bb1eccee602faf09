//! Tickets, and the stream of them that each stage gives.

use std::sync::Arc;

use mindrecord::check_interrupt;

use super::{Run, flow, sources};
use crate::block::Block;
use crate::plan::Op;
use crate::{BatchInfo, Result};

/// How one row or batch is made.
pub(crate) struct Ticket {
    /// The stage that issued it. The stages after that one work on what it stands for.
    pub stage: usize,
    /// Depends on the seed, the epoch and the position alone. All randomness for the row derives from it.
    pub key: u64,
    pub content: Content,
}

pub(crate) enum Content {
    /// A row of a source.
    Stored(u64),
    /// A row that exists already.
    Ready(Arc<Block>, usize),
    /// The rows of a batch.
    Batch(Vec<Ticket>, BatchInfo),
    /// One row of each input.
    Zip(Vec<Ticket>),
}

pub(crate) trait Tickets: Send {
    fn next(&mut self) -> Result<Option<Ticket>>;

    /// Passes over `count` tickets or as many as there are, and returns how many. Most stages do it by arithmetic.
    fn skip(&mut self, count: u64) -> Result<u64> {
        for skipped in 0..count {
            if skipped % 1024 == 0 {
                check_interrupt()?;
            }
            if self.next()?.is_none() {
                return Ok(skipped);
            }
        }
        Ok(count)
    }
}

/// One pass over a stage.
#[derive(Clone, Copy, Default)]
pub(crate) struct Pass {
    pub epoch: u64,
    /// Makes the order that of a fixed epoch with this seed, so that a split has the same rows every time.
    pub frozen: Option<(u32, u64)>,
    /// Only the number of tickets matters.
    pub counting: bool,
    /// An endless repeat makes one pass.
    pub once: bool,
}

impl Pass {
    pub fn of_epoch(epoch: u64) -> Self {
        Self { epoch, ..Self::default() }
    }
}

pub(crate) fn open(run: &Arc<Run>, stage: usize, pass: Pass) -> Box<dyn Tickets> {
    let (step, inputs) = (&run.stages[stage].step, &run.stages[stage].inputs);
    let input = |pass| open(run, inputs[0], pass);
    let in_turn = |passes| Box::new(flow::InTurn::new(run, passes));
    match &step.op {
        Op::Source { .. } => Box::new(sources::Stored::new(run, stage, pass)),
        Op::Stream(stream) => Box::new(sources::Streamed::new(run, stage, pass, stream.clone())),
        Op::SkipDamaged | Op::Shuffle(_) if pass.counting => input(pass),
        Op::SkipDamaged | Op::Filter { .. } => Box::new(sources::Sifted::new(run, stage, pass)),
        Op::Transform { .. } | Op::Map { .. } | Op::Select(_) => input(pass),
        Op::Batch { size, drop_remainder, .. } => {
            Box::new(flow::Batches::new(stage, input(pass), size.clone(), *drop_remainder, pass.epoch))
        }
        Op::Repeat(count) => {
            in_turn(flow::Passes::Repeat { input: inputs[0], count: count.or(pass.once.then_some(1)), pass })
        }
        Op::Concat => in_turn(flow::Passes::Concat { stage, pass }),
        Op::Shuffle(buffer) => Box::new(flow::Shuffled::new(run, stage, input(pass), *buffer, pass)),
        Op::Skip(count) => Box::new(flow::Window::new(input(pass), *count, u64::MAX, false)),
        Op::Take(count) => {
            // MindSpore runs an epoch to its end, which moves the generators of buffer shuffles on.
            let shuffled = step.any(&|step| matches!(step.op, Op::Shuffle(_)));
            let drain = shuffled && step.is_lazy() && !step.inputs[0].is_endless();
            Box::new(flow::Window::new(input(Pass { once: false, ..pass }), 0, *count, drain))
        }
        Op::Part(part) => {
            let whole = Pass { frozen: pass.frozen.or(Some((part.seed, 0))), counting: false, once: true, ..pass };
            Box::new(flow::Chosen::new(input(whole), part.clone()))
        }
        Op::Zip => {
            let pass = Pass { once: pass.once && step.is_endless(), ..pass };
            Box::new(flow::Zipped { stage, inputs: inputs.iter().map(|&input| open(run, input, pass)).collect() })
        }
    }
}

/// The tickets of the whole plan from `position` on. The skipping happens on the thread that first draws.
pub(crate) fn open_at(run: &Arc<Run>, pass: Pass, position: u64) -> Box<dyn Tickets> {
    Box::new(flow::Window::new(open(run, 0, pass), position, u64::MAX, false))
}
