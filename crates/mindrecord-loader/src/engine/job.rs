//! Makes the rows that tickets stand for. A job passes through each stage at most once, with all its rows.

use std::collections::BTreeMap;

use super::turnstile::Turnstile;
use super::{Account, Execution, Ticket};
use crate::block::{Block, Origin};
use crate::random::derive;
use crate::transforms::Scratch;
use crate::{Dataset, Error, Result, RowError};

pub(crate) struct Job<'a> {
    pub run: &'a Execution,
    pub scratch: &'a mut Scratch,
    pub(super) number: u64,
    /// For the stages that have one worker.
    pub(super) turnstiles: &'a BTreeMap<usize, Turnstile>,
}

impl<'a> Job<'a> {
    pub fn plan(&self, stage: usize) -> &'a Dataset {
        &self.run.stages[stage].plan
    }

    pub fn evaluate(&mut self, stage: usize, tickets: Vec<Ticket>) -> Result<Block> {
        let (step, clocks) = (&self.plan(stage).step, &self.run.clocks);
        clocks.count(Account::Stage(stage), tickets.len());
        clocks.time(Account::Stage(stage), || step.evaluate(self, stage, tickets))
    }

    /// Evaluates the stage's only input.
    pub fn input(&mut self, stage: usize, tickets: Vec<Ticket>) -> Result<Block> {
        self.evaluate(self.run.stages[stage].inputs[0], tickets)
    }

    /// The number of the stage's input that a ticket comes from.
    pub fn input_of(&self, stage: usize, ticket: &Ticket) -> usize {
        self.run.stages[stage].inputs.partition_point(|&input| input <= ticket.stage) - 1
    }

    /// Evaluates tickets that each come from one of the stage's inputs, and keeps their order.
    pub fn any_input(&mut self, stage: usize, tickets: Vec<Ticket>) -> Result<Block> {
        let inputs = &self.run.stages[stage].inputs;
        let owner = |ticket: &Ticket| inputs[self.input_of(stage, ticket)];
        let owners: Vec<usize> = tickets.iter().map(owner).collect();
        if owners.iter().all(|&owner| owner == owners[0]) {
            return self.evaluate(owners[0], tickets);
        }
        let mut shares: BTreeMap<usize, Vec<Ticket>> = BTreeMap::new();
        tickets.into_iter().zip(&owners).for_each(|(ticket, &owner)| shares.entry(owner).or_default().push(ticket));
        let mut blocks = BTreeMap::new();
        for (owner, share) in shares {
            blocks.insert(owner, (self.evaluate(owner, share)?, 0));
        }
        let mut joined = Block::with_capacity(self.plan(owners[0]).columns.len(), owners.len());
        for owner in &owners {
            let (block, next) = blocks.get_mut(owner).expect("each owner has a block");
            joined.push_copy(block, *next);
            *next += 1;
        }
        Ok(joined)
    }

    /// A seed for each ticket at this stage.
    pub fn seeds(&self, stage: usize, tickets: &[Ticket]) -> Vec<u64> {
        let depth = self.run.stages[stage].depth;
        tickets.iter().map(|ticket| derive(ticket.key.seed(), depth)).collect()
    }

    /// Runs users' code. If the stage has one worker, that is after all earlier jobs have.
    pub fn in_turn<T>(&self, stage: usize, work: impl FnOnce() -> T) -> T {
        let turnstile = self.turnstiles.get(&stage);
        turnstile.inspect(|turnstile| self.run.clocks.time(Account::Idle, || turnstile.enter(self.number)));
        let outcome = work();
        turnstile.inspect(|turnstile| turnstile.leave(self.number));
        outcome
    }

    /// Adds the stage, the file and the row to a failure.
    pub fn blame(&self, stage: usize, origins: &[Origin], RowError { position, cause }: RowError) -> Error {
        let origin = self.describe(origins[position.min(origins.len() - 1)]);
        Error::Stage { stage: self.plan(stage).step.label(), origin, cause }
    }

    pub fn describe(&self, Origin { stage, row }: Origin) -> String {
        match &self.plan(stage).source {
            Some(source) => source.describe(row),
            None => format!("row {row} of the {}", self.plan(stage).step.label()),
        }
    }
}
