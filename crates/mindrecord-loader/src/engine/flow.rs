//! The stages that regroup, reorder and drop tickets.

use std::sync::Arc;

use mindrecord::check_interrupt;
use rand_mt::Mt64;

use super::tickets::{Content, Pass, Ticket, Tickets, open};
use super::{Run, lock};
use crate::order::Permutation;
use crate::plan::Part;
use crate::{BatchInfo, BatchSize, Error, Result};

pub(super) struct Batches {
    stage: usize,
    input: Box<dyn Tickets>,
    size: BatchSize,
    drop_remainder: bool,
    next: BatchInfo,
}

impl Batches {
    pub fn new(stage: usize, input: Box<dyn Tickets>, size: BatchSize, drop_remainder: bool, epoch: u64) -> Self {
        Self { stage, input, size, drop_remainder, next: BatchInfo { epoch, number: 0 } }
    }

    fn next_size(&self) -> Result<usize> {
        match &self.size {
            BatchSize::Fixed(size) => Ok(*size),
            BatchSize::Chosen(choose) => {
                let size = choose(self.next).and_then(|size| if size > 0 { Ok(size) } else { Err("it gave 0".into()) });
                let origin = format!("batch {}", self.next.number);
                size.map_err(|cause| Error::Stage { stage: "the batch size function".into(), origin, cause })
            }
        }
    }
}

impl Tickets for Batches {
    fn next(&mut self) -> Result<Option<Ticket>> {
        let Some(first) = self.input.next()? else { return Ok(None) };
        let (size, info, key) = (self.next_size()?, self.next, first.key);
        let mut rows = Vec::with_capacity(size.min(4096));
        rows.push(first);
        while rows.len() < size {
            match self.input.next()? {
                Some(row) => rows.push(row),
                None if self.drop_remainder => return Ok(None),
                None => break,
            }
        }
        self.next.number += 1;
        Ok(Some(Ticket { stage: self.stage, key, content: Content::Batch(rows, info) }))
    }

    fn skip(&mut self, count: u64) -> Result<u64> {
        let first = self.next.number;
        while self.next.number - first < count {
            check_interrupt()?;
            // Batches of one size are skipped all at once.
            let batches = if let BatchSize::Fixed(_) = self.size { count - (self.next.number - first) } else { 1 };
            if self.input.skip(1)? == 0 {
                break;
            }
            let size = self.next_size()? as u64;
            let wanted = batches.saturating_mul(size);
            let rows = 1 + self.input.skip(wanted - 1)?;
            self.next.number += if self.drop_remainder { rows / size } else { rows.div_ceil(size) };
            if rows < wanted {
                break;
            }
        }
        Ok(self.next.number - first)
    }
}

pub(super) enum Passes {
    Repeat { input: usize, count: Option<u64>, pass: Pass },
    Concat { stage: usize, pass: Pass },
}

/// Several passes, one after another.
pub(super) struct InTurn {
    run: Arc<Run>,
    passes: Passes,
    started: u64,
    current: Option<Box<dyn Tickets>>,
    /// An endless repeat of nothing must end.
    empty_passes: u64,
}

impl InTurn {
    pub fn new(run: &Arc<Run>, passes: Passes) -> Self {
        Self { run: run.clone(), passes, started: 0, current: None, empty_passes: 0 }
    }

    /// Starts the next pass, if there is one.
    fn advance(&mut self) -> Result<bool> {
        check_interrupt()?;
        // Until the epoch that other ranks began has gone by, passes are empty by design.
        let patience = self.run.handover.map_or(0, |handover| handover.epoch + 1);
        let next = match self.passes {
            Passes::Concat { stage, pass } => {
                self.run.stages[stage].inputs.get(self.started as usize).map(|&input| (input, pass))
            }
            Passes::Repeat { count, .. }
                if count.map_or(self.empty_passes > patience, |count| self.started == count) =>
            {
                None
            }
            Passes::Repeat { input, count, pass } => {
                let inner = |epoch: u64| epoch.wrapping_mul(count.unwrap_or(1)).wrapping_add(self.started);
                Some((
                    input,
                    Pass {
                        epoch: inner(pass.epoch),
                        frozen: pass.frozen.map(|(seed, epoch)| (seed, inner(epoch))),
                        ..pass
                    },
                ))
            }
        };
        // The last pass goes first, so that its order can be reused.
        self.current = None;
        self.current = next.map(|(input, pass)| open(&self.run, input, pass));
        self.started += u64::from(next.is_some());
        self.empty_passes += 1;
        Ok(next.is_some())
    }
}

impl Tickets for InTurn {
    fn next(&mut self) -> Result<Option<Ticket>> {
        loop {
            if let Some(ticket) = self.current.as_mut().map(|current| current.next()).transpose()?.flatten() {
                self.empty_passes = 0;
                return Ok(Some(ticket));
            } else if !self.advance()? {
                return Ok(None);
            }
        }
    }

    fn skip(&mut self, count: u64) -> Result<u64> {
        let mut rest = count;
        while rest > 0 {
            match self.current.as_mut().map(|current| current.skip(rest)).transpose()? {
                Some(skipped @ 1..) => (rest, self.empty_passes) = (rest - skipped, 0),
                _ if self.advance()? => {}
                _ => break,
            }
        }
        Ok(count - rest)
    }
}

/// MindSpore's buffer shuffle.
pub(super) struct Shuffled {
    run: Arc<Run>,
    stage: usize,
    input: Option<Box<dyn Tickets>>,
    buffer: Vec<Ticket>,
    capacity: usize,
    /// For a frozen pass, which leaves the stage's own generator alone.
    own_generator: Option<Mt64>,
}

impl Shuffled {
    pub fn new(run: &Arc<Run>, stage: usize, input: Box<dyn Tickets>, capacity: usize, pass: Pass) -> Self {
        let own_generator = pass.frozen.map(|(seed, epoch)| Mt64::new(u64::from(seed).wrapping_add(epoch)));
        Self { run: run.clone(), stage, input: Some(input), buffer: Vec::new(), capacity, own_generator }
    }

    fn draw(&mut self) -> u64 {
        if let Some(generator) = &mut self.own_generator {
            return generator.next_u64();
        }
        let mut generators = lock(&self.run.generators);
        let (generator, draws) = generators.entry(self.stage).or_default();
        let generator = generator.get_or_insert_with(|| {
            let mut generator = Mt64::new(self.run.seed.into());
            for _ in 0..*draws {
                generator.next_u64();
            }
            generator
        });
        *draws += 1;
        generator.next_u64()
    }
}

impl Tickets for Shuffled {
    fn next(&mut self) -> Result<Option<Ticket>> {
        while let Some(input) = self.input.as_mut().filter(|_| self.buffer.len() < self.capacity) {
            match input.next()? {
                Some(ticket) => self.buffer.push(ticket),
                None => self.input = None,
            }
        }
        let count = self.buffer.len() as u64;
        Ok((count > 0).then(|| self.draw() % count).map(|slot| self.buffer.swap_remove(slot as usize)))
    }
}

/// Skips some tickets, then takes some.
pub(super) struct Window {
    input: Box<dyn Tickets>,
    to_skip: u64,
    to_take: u64,
    drain: bool,
}

impl Window {
    pub fn new(input: Box<dyn Tickets>, to_skip: u64, to_take: u64, drain: bool) -> Self {
        Self { input, to_skip, to_take, drain }
    }

    /// How many of `count` tickets may be taken from the input.
    fn allow(&mut self, count: u64) -> Result<u64> {
        if self.to_skip > 0 {
            self.input.skip(std::mem::take(&mut self.to_skip))?;
        }
        if self.to_take == 0 && std::mem::take(&mut self.drain) {
            self.input.skip(u64::MAX)?;
        }
        Ok(count.min(self.to_take))
    }
}

impl Tickets for Window {
    fn next(&mut self) -> Result<Option<Ticket>> {
        let ticket = if self.allow(1)? == 0 { None } else { self.input.next()? };
        self.to_take -= u64::from(ticket.is_some());
        Ok(ticket)
    }

    fn skip(&mut self, count: u64) -> Result<u64> {
        let skipped = self.allow(count).and_then(|allowed| self.input.skip(allowed))?;
        self.to_take -= skipped;
        self.allow(0).map(|_| skipped)
    }
}

/// The tickets of a part.
pub(super) struct Chosen {
    input: Box<dyn Tickets>,
    numbers: Permutation,
    part: Part,
    position: u64,
}

impl Chosen {
    pub fn new(input: Box<dyn Tickets>, part: Part) -> Self {
        Self { input, numbers: Permutation::new(part.total, part.seed.into()), part, position: 0 }
    }
}

impl Tickets for Chosen {
    fn next(&mut self) -> Result<Option<Ticket>> {
        while self.position < self.part.total {
            let Some(ticket) = self.input.next()? else { break };
            let number = if self.part.randomize { self.numbers.at(self.position) } else { self.position };
            self.position += 1;
            if self.part.ranges.iter().any(|range| range.contains(&number)) {
                return Ok(Some(ticket));
            }
        }
        Ok(None)
    }
}

pub(super) struct Zipped {
    pub stage: usize,
    pub inputs: Vec<Box<dyn Tickets>>,
}

impl Tickets for Zipped {
    fn next(&mut self) -> Result<Option<Ticket>> {
        let rows = self.inputs.iter_mut().map(|input| input.next()).collect::<Result<Option<Vec<_>>>>()?;
        Ok(rows.map(|rows| Ticket { stage: self.stage, key: rows[0].key, content: Content::Zip(rows) }))
    }
}
