//! The stages in which tickets start.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::tickets::{Content, Pass, Ticket, Tickets, open};
use super::{Run, Workers, lock};
use crate::block::{Block, Origin};
use crate::order::{self, Epoch, Order};
use crate::plan::Op;
use crate::random::derive;
use crate::{Error, Result, Sampler, Stream, StreamReader};

/// A stream is read in chunks that double while they stay within these bounds.
const CHUNK_TIME: Duration = Duration::from_millis(1);
const CHUNK_BYTES: usize = 256 << 10;
const CHUNK_ROWS: usize = 256;

/// Derived from the number of the source among the sources, so that steps elsewhere in the plan do not change it.
fn epoch_key(run: &Run, stage: usize, pass: Pass) -> u64 {
    let sources_before = run.stages[..stage].iter().filter(|stage| stage.inputs.is_empty()).count();
    derive(derive(run.seed.into(), sources_before as u64), pass.epoch)
}

/// The rows of a source, in the order of its samplers.
pub(super) struct Stored {
    run: Arc<Run>,
    stage: usize,
    epoch: Epoch,
    key: u64,
    /// Made on first use, since skipping a whole epoch needs only its length.
    order: Option<Order>,
    position: u64,
    /// Over all ranks: the position of the first row, and the step to the next.
    stride: (u64, u64),
}

impl Stored {
    pub fn new(run: &Arc<Run>, stage: usize, pass: Pass) -> Self {
        let (seed, number) = pass.frozen.unwrap_or((run.seed, pass.epoch));
        let mut this = Self {
            run: run.clone(),
            stage,
            epoch: Epoch { number, seed, handover: run.handover },
            key: epoch_key(run, stage, pass),
            order: None,
            position: 0,
            stride: (0, 1),
        };
        let sharding = this
            .parts()
            .1
            .iter()
            .find_map(|sampler| if let Sampler::Sharded(sharding) = sampler { Some(sharding) } else { None });
        this.stride =
            sharding.map_or((0, 1), |sharding| (sharding.first_position(number, run.handover), sharding.count));
        this
    }

    fn parts(&self) -> (&[u64], &[Sampler]) {
        let Op::Source { files, samplers, .. } = &self.run.stages[self.stage].step.op else {
            unreachable!("made for a source")
        };
        (files, samplers)
    }

    #[inline]
    fn order(&mut self) -> Result<&Order> {
        if self.order.is_none() {
            let (files, samplers) = self.parts();
            self.order = Some(order::order(samplers, &self.run.stages[self.stage].memos, files, self.epoch)?);
        }
        Ok(self.order.as_ref().expect("it was just made"))
    }
}

impl Tickets for Stored {
    fn next(&mut self) -> Result<Option<Ticket>> {
        let position = self.position;
        let Some(row) = self.order().map(|order| (position < order.len).then(|| order.at(position)))? else {
            return Ok(None);
        };
        self.position += 1;
        let key = derive(self.key, self.stride.0 + position * self.stride.1);
        Ok(Some(Ticket { stage: self.stage, key, content: Content::Stored(row) }))
    }

    fn skip(&mut self, count: u64) -> Result<u64> {
        let (files, samplers) = self.parts();
        let length = match order::length(samplers, files.iter().sum(), self.epoch).filter(|_| self.order.is_none()) {
            Some(length) => length,
            None => self.order()?.len,
        };
        let skipped = count.min(length - self.position);
        self.position += skipped;
        *lock(&self.run.progress) = (self.epoch.number, self.position);
        Ok(skipped)
    }
}

/// Hands out the rows of a block one by one.
#[derive(Default)]
struct Finished {
    block: Option<Arc<Block>>,
    next: usize,
}

impl Finished {
    fn next(&mut self, stage: usize, key: impl FnOnce(&Block, usize) -> u64) -> Option<Ticket> {
        let (block, row) = (self.block.as_ref().filter(|block| self.next < block.len())?, self.next);
        self.next += 1;
        Some(Ticket { stage, key: key(block, row), content: Content::Ready(block.clone(), row) })
    }

    fn of(block: Block) -> Self {
        Self { block: Some(Arc::new(block)), next: 0 }
    }
}

/// The rows of a stream.
pub(super) struct Streamed {
    stream: Arc<dyn Stream>,
    reader: Option<Box<dyn StreamReader>>,
    stage: usize,
    key: u64,
    /// While counting: the rows that are left, if the stream knows.
    known_rest: Option<u64>,
    rows_read: u64,
    limit: usize,
    finished: Finished,
}

impl Streamed {
    pub fn new(run: &Run, stage: usize, pass: Pass, stream: Arc<dyn Stream>) -> Self {
        let (key, known_rest) = (epoch_key(run, stage, pass), pass.counting.then(|| stream.size()).flatten());
        Self { stream, reader: None, stage, key, known_rest, rows_read: 0, limit: 1, finished: Finished::default() }
    }

    /// Returns whether there were more rows.
    fn read(&mut self) -> Result<bool> {
        mindrecord::check_interrupt()?;
        let reader = match &mut self.reader {
            Some(reader) => reader,
            none => none.insert(self.stream.open()?),
        };
        let (mut block, start) = (Block::with_capacity(self.stream.columns().len(), self.limit), Instant::now());
        reader.read(self.limit, &mut block.columns)?;
        let rows = block.columns.first().map_or(0, |column| column.len());
        if block.columns.iter().any(|column| column.len() != rows) {
            return Err(Error::Plan("a stream gave columns of different lengths".into()));
        }
        block.origins.extend((self.rows_read..).take(rows).map(|row| Origin { stage: self.stage, row }));
        self.rows_read += rows as u64;
        let small = start.elapsed() < CHUNK_TIME && block.size() < CHUNK_BYTES;
        self.limit = if small { (2 * self.limit).min(CHUNK_ROWS) } else { self.limit.div_ceil(2) };
        self.finished = Finished::of(block);
        Ok(rows > 0)
    }
}

impl Tickets for Streamed {
    fn next(&mut self) -> Result<Option<Ticket>> {
        if let Some(rest) = &mut self.known_rest {
            let ticket = Ticket { stage: self.stage, key: 0, content: Content::Stored(0) };
            return Ok(rest.checked_sub(1).map(|fewer| *rest = fewer).map(|()| ticket));
        }
        loop {
            match self.finished.next(self.stage, |block, row| derive(self.key, block.origins[row].row)) {
                None if self.read()? => {}
                ticket => return Ok(ticket),
            }
        }
    }
}

/// The rows that a filter keeps, or that are not damaged. Workers of its own make them.
pub(super) struct Sifted {
    run: Arc<Run>,
    stage: usize,
    pass: Pass,
    workers: Option<Workers>,
    keys: Vec<u64>,
    finished: Finished,
}

impl Sifted {
    pub fn new(run: &Arc<Run>, stage: usize, pass: Pass) -> Self {
        let pass = Pass { counting: false, ..pass };
        Self { run: run.clone(), stage, pass, workers: None, keys: Vec::new(), finished: Finished::default() }
    }
}

impl Tickets for Sifted {
    fn next(&mut self) -> Result<Option<Ticket>> {
        loop {
            if let Some(ticket) = self.finished.next(self.stage, |_, row| self.keys[row]) {
                return Ok(Some(ticket));
            }
            let workers = match &mut self.workers {
                Some(workers) => workers,
                none => {
                    let input = open(&self.run, self.run.stages[self.stage].inputs[0], self.pass);
                    none.insert(Workers::start(&self.run, self.stage, input, super::evaluate::sift)?)
                }
            };
            mindrecord::check_interrupt()?;
            let Some((block, keys)) = workers.next()? else { return Ok(None) };
            (self.finished, self.keys) = (Finished::of(block), keys);
        }
    }
}
