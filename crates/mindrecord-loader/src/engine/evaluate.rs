//! Makes the rows that tickets stand for. A job passes through each stage at most once, with all its rows.

use std::collections::BTreeMap;
use std::sync::Arc;

use mindrecord::check_interrupt;

use super::tickets::{Content, Ticket};
use super::turnstile::Turnstile;
use super::{Run, Skipped, lock};
use crate::batch::{stack, stack_into};
use crate::block::{Block, Origin};
use crate::plan::{Op, Slot, Wiring};
use crate::random::derive;
use crate::transforms::{Chain, Scratch};
use crate::{BatchInfo, Call, Column, Error, Function, Padding, Result, Rng, RowError, Source};

pub(super) struct Job<'a> {
    pub run: &'a Run,
    pub number: u64,
    /// For the stages that have one worker.
    pub turnstiles: &'a BTreeMap<usize, Turnstile>,
    pub scratch: &'a mut Scratch,
}

/// The rows, and the keys of the tickets that they are for.
pub(super) type Output = (Block, Vec<u64>);

/// Makes the rows that leave a stage.
pub(super) fn make(job: &mut Job<'_>, stage: usize, tickets: Vec<Ticket>) -> Result<Output> {
    Ok((job.evaluate(stage, tickets)?, Vec::new()))
}

/// Makes the rows that enter a filter or a skip of damaged rows, and keeps those that pass.
pub(super) fn sift(job: &mut Job<'_>, stage: usize, tickets: Vec<Ticket>) -> Result<Output> {
    let (run, keys) = (job.run, tickets.iter().map(|ticket| ticket.key).collect::<Vec<_>>());
    let (input, width) = (run.stages[stage].inputs[0], run.stages[stage].step.columns.len());
    let mut kept = (Block::with_capacity(width, tickets.len()), Vec::new());
    let mut keep = |block: &Block, row, key| {
        kept.0.push_copy(block, row);
        kept.1.push(key);
    };
    if let Op::Filter { function, inputs } = &run.stages[stage].step.op {
        let seeds = job.seeds(stage, &tickets);
        let block = job.evaluate(input, tickets)?;
        let arguments = inputs.iter().map(|&column| copy(&block.columns[column], 0..block.len())).collect();
        let call = Call { seeds: &seeds, batch: None };
        let verdicts = job.in_turn(stage, || checked_call(function.as_ref(), arguments, &call, 1));
        let verdicts = verdicts.map_err(job.blame(format!("filter({})", function.name()), &block.origins))?;
        let passing = verdicts[0].iter().enumerate().filter(|(_, verdict)| verdict.bytes.iter().any(|&byte| byte != 0));
        passing.for_each(|(row, _)| keep(&block, row, keys[row]));
        return Ok(kept);
    }

    let again: Vec<Ticket> =
        tickets.iter().map(|ticket| Ticket { content: Content::Stored(stored_row(ticket)), ..*ticket }).collect();
    match job.evaluate(input, tickets) {
        Err(Error::Dataset(mindrecord::Error::Damaged { .. })) => {}
        whole => return whole.map(|block| (block, keys)),
    }
    for (ticket, key) in again.into_iter().zip(keys) {
        match job.evaluate(input, vec![ticket]) {
            Err(Error::Dataset(mindrecord::Error::Damaged { path, row: Some(row), reason })) => {
                lock(&run.skipped).insert(Skipped { path, row, reason });
            }
            block => keep(&block?, 0, key),
        }
    }
    Ok(kept)
}

fn stored_row(ticket: &Ticket) -> u64 {
    let Content::Stored(row) = ticket.content else { unreachable!("a source issues only stored rows") };
    row
}

fn copy(column: &Column, rows: std::ops::Range<usize>) -> Column {
    let mut copied = Column::with_capacity(rows.len());
    rows.for_each(|row| copied.push_copy(column.get(row)));
    copied
}

/// Calls a function, which must give `outputs` columns that are not empty, and outside batches one tensor a row.
fn checked_call(
    function: &dyn Function,
    inputs: Vec<Column>,
    call: &Call<'_>,
    outputs: usize,
) -> Result<Vec<Column>, RowError> {
    let made = function.call(inputs, call)?;
    let is_whole =
        |column: &Column| if call.batch.is_some() { !column.is_empty() } else { column.len() == call.seeds.len() };
    let cause = if made.len() != outputs {
        format!("it gave {} columns where {outputs} were expected; name them all in output_columns", made.len())
    } else if !made.iter().all(is_whole) {
        "it gave a column with too few or too many rows".into()
    } else {
        return Ok(made);
    };
    Err(RowError { position: 0, cause: cause.into() })
}

impl Wiring {
    /// Calls a function on its columns, and puts what it makes among the others.
    fn apply(
        &self,
        function: &dyn Function,
        mut columns: Vec<Column>,
        call: &Call<'_>,
    ) -> Result<Vec<Column>, RowError> {
        let inputs = self.inputs.iter().map(|&column| std::mem::take(&mut columns[column])).collect();
        let mut made = checked_call(function, inputs, call, self.outputs)?;
        let take = |slot: &Slot| match *slot {
            Slot::Kept(column) => std::mem::take(&mut columns[column]),
            Slot::Made(output) => std::mem::take(&mut made[output]),
        };
        Ok(self.slots.iter().map(take).collect())
    }
}

impl<'a> Job<'a> {
    /// Derived from the stage's distance to its source, so that the steps after it do not change them.
    fn seeds(&self, stage: usize, tickets: &[Ticket]) -> Vec<u64> {
        let depth = self.run.stages[stage..].iter().position(|stage| stage.inputs.is_empty()).unwrap_or(0);
        tickets.iter().map(|ticket| derive(ticket.key, depth as u64)).collect()
    }

    fn in_turn<T>(&self, stage: usize, work: impl FnOnce() -> T) -> T {
        let turnstile = self.turnstiles.get(&stage);
        turnstile.inspect(|turnstile| turnstile.enter(self.number));
        let outcome = work();
        turnstile.inspect(|turnstile| turnstile.leave(self.number));
        outcome
    }

    fn blame<'b>(&self, stage: String, origins: &'b [Origin]) -> impl FnOnce(RowError) -> Error + use<'a, 'b> {
        let run = self.run;
        move |RowError { position, cause }| Error::Stage {
            stage,
            origin: run.describe(origins[position.min(origins.len() - 1)]),
            cause,
        }
    }

    fn evaluate(&mut self, stage: usize, tickets: Vec<Ticket>) -> Result<Block> {
        let (step, inputs) = (&self.run.stages[stage].step, &self.run.stages[stage].inputs);
        match &step.op {
            Op::Source { source, .. } => self.read(stage, source.as_ref(), &tickets),
            Op::Stream(_) | Op::Filter { .. } | Op::SkipDamaged => {
                let mut block = Block::with_capacity(step.columns.len(), tickets.len());
                for ticket in tickets {
                    let Content::Ready(from, row) = ticket.content else {
                        unreachable!("these stages issue finished rows")
                    };
                    block.push_copy(&from, row);
                }
                Ok(block)
            }
            Op::Transform { column, chain } => {
                let seeds = self.seeds(stage, &tickets);
                let mut block = self.evaluate(inputs[0], tickets)?;
                block.columns[*column] = self.transform(chain, &block, *column, &step.columns[*column], seeds)?;
                Ok(block)
            }
            Op::Map { function, wiring } => {
                let seeds = self.seeds(stage, &tickets);
                let Block { columns, origins } = self.evaluate(inputs[0], tickets)?;
                let made = self
                    .in_turn(stage, || wiring.apply(function.as_ref(), columns, &Call { seeds: &seeds, batch: None }));
                Ok(Block { columns: made.map_err(self.blame(format!("map({})", function.name()), &origins))?, origins })
            }
            Op::Batch { padding, function, .. } => self.batch(stage, tickets, padding, function.as_ref()),
            Op::Select(positions) => {
                let Block { mut columns, origins } = self.evaluate(inputs[0], tickets)?;
                Ok(Block {
                    columns: positions.iter().map(|&column| std::mem::take(&mut columns[column])).collect(),
                    origins,
                })
            }
            Op::Repeat(_) | Op::Shuffle(_) | Op::Skip(_) | Op::Take(_) | Op::Part(_) => {
                self.evaluate(inputs[0], tickets)
            }
            Op::Concat => self.concat(stage, tickets),
            Op::Zip => self.zip(inputs, tickets),
        }
    }

    fn read(&self, stage: usize, source: &dyn Source, tickets: &[Ticket]) -> Result<Block> {
        let (rows, seeds): (Vec<u64>, Vec<u64>) = tickets.iter().map(|ticket| (stored_row(ticket), ticket.key)).unzip();
        let mut block = Block::with_capacity(self.run.stages[stage].step.columns.len(), rows.len());
        self.in_turn(stage, || source.read(&rows, &seeds, &mut block.columns))?;
        if block.columns.iter().any(|column| column.len() != rows.len()) {
            return Err(Error::Plan(format!(
                "a source gave too few or too many rows from {}",
                source.describe(rows[0])
            )));
        }
        block.origins.extend(rows.iter().map(|&row| Origin { stage, row }));
        Ok(block)
    }

    fn transform(
        &mut self,
        chain: &Chain,
        block: &Block,
        column: usize,
        name: &str,
        seeds: Vec<u64>,
    ) -> Result<Column> {
        let mut output = Column::with_capacity(block.len());
        for (position, (input, seed)) in block.columns[column].iter().zip(seeds).enumerate() {
            check_interrupt()?;
            if let Err(cause) = chain.apply(input, &mut Rng::new(seed), self.scratch, &mut output) {
                let steps: Vec<_> = chain.transforms().iter().map(|transform| transform.name()).collect();
                let stage = format!("map({}) of column {name:?}", steps.join(", "));
                return Err(self.blame(stage, &block.origins)(RowError { position, cause }));
            }
        }
        Ok(output)
    }

    fn batch(
        &mut self,
        stage: usize,
        tickets: Vec<Ticket>,
        padding: &[Option<Padding>],
        function: Option<&(Arc<dyn Function>, Wiring)>,
    ) -> Result<Block> {
        let (names, seeds) = (&self.run.stages[stage].step.columns, self.seeds(stage, &tickets));
        let (mut rows, mut sizes, mut infos) = (Vec::new(), Vec::new(), Vec::<BatchInfo>::new());
        for ticket in tickets {
            let Content::Batch(mut members, info) = ticket.content else {
                unreachable!("a batch stage issues only batches")
            };
            sizes.push(members.len());
            infos.push(info);
            if rows.is_empty() { rows = members } else { rows.append(&mut members) }
        }
        let Block { columns, origins } = self.evaluate(self.run.stages[stage].inputs[0], rows)?;
        let starts: Vec<usize> = sizes.iter().scan(0, |end, size| Some(std::mem::replace(end, *end + size))).collect();
        let mut batches = Block::with_capacity(names.len(), sizes.len());
        batches.origins.extend(starts.iter().map(|&start| origins[start]));

        let Some((function, wiring)) = function else {
            let stacked = (columns.into_iter().zip(padding).zip(names.iter()))
                .map(|((column, padding), name)| stack(column, &sizes, padding.as_ref(), name));
            batches.columns = stacked.collect::<Result<_, _>>().map_err(self.blame("batch".into(), &origins))?;
            return Ok(batches);
        };
        let mut add_batch = |number: usize| {
            let own =
                columns.iter().map(|column| copy(column, starts[number]..starts[number] + sizes[number])).collect();
            let made = wiring.apply(
                function.as_ref(),
                own,
                &Call { seeds: &seeds[number..=number], batch: Some(infos[number]) },
            )?;
            for (position, column) in made.iter().enumerate() {
                stack_into(&mut batches.columns[position], column, 0..column.len(), padding[position].as_ref())
                    .map_err(|(_, reason)| RowError {
                        position: 0,
                        cause: format!("column {:?} {reason}", names[position]).into(),
                    })?;
            }
            Ok(())
        };
        let in_batch =
            |number: usize| add_batch(number).map_err(|error: RowError| RowError { position: starts[number], ..error });
        let outcome = self.in_turn(stage, || (0..sizes.len()).try_for_each(in_batch));
        outcome.map_err(self.blame(format!("batch({})", function.name()), &origins))?;
        Ok(batches)
    }

    fn concat(&mut self, stage: usize, tickets: Vec<Ticket>) -> Result<Block> {
        let (inputs, width) = (&self.run.stages[stage].inputs, self.run.stages[stage].step.columns.len());
        let owners: Vec<usize> =
            tickets.iter().map(|ticket| inputs.partition_point(|&input| input <= ticket.stage) - 1).collect();
        if owners.iter().all(|&owner| owner == owners[0]) {
            return self.evaluate(inputs[owners[0]], tickets);
        }
        let mut shares: BTreeMap<usize, Vec<Ticket>> = BTreeMap::new();
        tickets.into_iter().zip(&owners).for_each(|(ticket, &owner)| shares.entry(owner).or_default().push(ticket));
        let mut blocks = BTreeMap::new();
        for (owner, share) in shares {
            blocks.insert(owner, (self.evaluate(inputs[owner], share)?, 0));
        }
        let mut joined = Block::with_capacity(width, owners.len());
        for owner in &owners {
            let (block, next) = blocks.get_mut(owner).expect("each owner has a block");
            joined.push_copy(block, *next);
            *next += 1;
        }
        Ok(joined)
    }

    fn zip(&mut self, inputs: &[usize], tickets: Vec<Ticket>) -> Result<Block> {
        let mut shares: Vec<Vec<Ticket>> = inputs.iter().map(|_| Vec::with_capacity(tickets.len())).collect();
        for ticket in tickets {
            let Content::Zip(members) = ticket.content else { unreachable!("a zip stage issues only pairings") };
            shares.iter_mut().zip(members).for_each(|(share, member)| share.push(member));
        }
        let mut joined = Block { columns: Vec::new(), origins: Vec::new() };
        for (&input, share) in inputs.iter().zip(shares) {
            let block = self.evaluate(input, share)?;
            joined.columns.extend(block.columns);
            if joined.origins.is_empty() {
                joined.origins = block.origins;
            }
        }
        Ok(joined)
    }
}
