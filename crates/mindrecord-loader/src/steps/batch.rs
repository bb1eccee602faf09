//! Grouping rows into batches.

use std::sync::Arc;

use mindrecord::check_interrupt;

use super::{Flow, Needs, Properties, Spread, Step, Version};
use crate::block::Block;
use crate::engine::{Content, Cursor, Job, Pass, Site, Ticket, Tickets};
use crate::stack::{stack, stack_into};
use crate::wiring::Wiring;
use crate::{BatchInfo, Call, Cause, Column, Dataset, Error, Function, Padding, Result, RowError};

/// The rows in a batch.
#[derive(Clone)]
pub enum BatchSize {
    /// Always this many.
    Fixed(usize),
    /// As many as a function says. Resuming calls it again for the earlier batches of the epoch.
    Chosen(Arc<dyn Fn(BatchInfo) -> Result<usize, Cause> + Send + Sync>),
}

/// A function, and the names of its input and of its output columns.
pub type BatchFunction = (Arc<dyn Function>, Vec<String>, Vec<String>);

/// How rows become batches.
#[derive(Clone)]
#[non_exhaustive]
pub struct Batching {
    /// The rows in a batch.
    pub size: BatchSize,
    /// Whether a last, short batch is left out.
    pub drop_remainder: bool,
    /// The columns that are padded, by name.
    pub padding: Vec<(String, Padding)>,
    /// A function of each batch's rows before they are stacked.
    pub function: Option<BatchFunction>,
}

impl From<BatchSize> for Batching {
    fn from(size: BatchSize) -> Self {
        Self { size, drop_remainder: false, padding: Vec::new(), function: None }
    }
}

impl From<usize> for Batching {
    fn from(size: usize) -> Self {
        BatchSize::Fixed(size).into()
    }
}

pub(crate) struct Batch {
    size: BatchSize,
    drop_remainder: bool,
    padding: Vec<Option<Padding>>,
    function: Option<(Arc<dyn Function>, Wiring)>,
}

impl Dataset {
    /// Stacks rows on a new first axis. A number stands for plain batches of that size.
    pub fn batch(&self, batching: impl Into<Batching>) -> Result<Self> {
        let Batching { size, drop_remainder, padding: padded, function } = batching.into();
        if matches!(size, BatchSize::Fixed(0)) {
            return Err(Error::Plan("a batch needs at least one row".into()));
        }
        let wired = |(function, inputs, outputs): BatchFunction| {
            Wiring::new(self, &inputs, &outputs).map(|wiring| (function, wiring))
        };
        let function = function.map(wired).transpose()?;
        let columns = function.as_ref().map_or(&self.columns, |(_, wiring)| &wiring.columns).clone();
        let (mut padding, renamed) = (vec![None; columns.len()], Self { columns, ..self.clone() });
        for (name, how) in padded {
            padding[renamed.position(&name)?] = Some(how);
        }
        Ok(Self { columns: renamed.columns, ..self.then(Batch { size, drop_remainder, padding, function }) })
    }
}

impl Step for Batch {
    fn label(&self) -> String {
        self.function.as_ref().map_or("batch".into(), |(function, _)| format!("batch({})", function.name()))
    }

    fn properties(&self, inputs: &[Flow]) -> Properties {
        let spread = if let BatchSize::Fixed(size) = self.size { Some(Spread::Batch(size as u64)) } else { None };
        let (mut flow, runs_user_code) = (inputs[0].by_position(), self.function.is_some());
        flow.sized &= spread.is_some();
        flow.same_length &= spread.is_some();
        flow.same_items &= spread.is_some() && !runs_user_code;
        Properties { flow, runs_user_code, spread, needs: Needs::Nothing }
    }

    fn outline(&self, version: Version) -> Option<String> {
        Some(match (&self.size, version) {
            (BatchSize::Fixed(size), Version::One) => format!("batch {size} {}", self.drop_remainder),
            (BatchSize::Fixed(_), Version::Two) => format!("batch fixed {}", self.drop_remainder),
            (BatchSize::Chosen(_), _) => format!("batch {}", self.drop_remainder),
        })
    }

    fn open(&self, site: &Site, pass: Pass) -> Result<Box<dyn Tickets>> {
        let size = match &self.size {
            BatchSize::Fixed(size) => BatchSize::Fixed(site.spread(*size as u64) as usize),
            chosen => chosen.clone(),
        };
        let (input, next) = (site.input(0, pass)?, BatchInfo { epoch: pass.number, number: 0 });
        Ok(Box::new(Batches { stage: site.stage, input, size, drop_remainder: self.drop_remainder, next }))
    }

    fn evaluate(&self, job: &mut Job<'_>, stage: usize, tickets: Vec<Ticket>) -> Result<Block> {
        let (names, seeds) = (&job.plan(stage).columns, job.seeds(stage, &tickets));
        let (mut rows, mut sizes, mut infos) = (Vec::new(), Vec::new(), Vec::<BatchInfo>::new());
        for ticket in tickets {
            let Content::Batch(mut members, info) = ticket.content else {
                unreachable!("a batch stage issues only batches")
            };
            sizes.push(members.len());
            infos.push(info);
            if rows.is_empty() { rows = members } else { rows.append(&mut members) }
        }
        let Block { mut columns, origins } = job.input(stage, rows)?;
        let starts: Vec<usize> = sizes.iter().scan(0, |end, size| Some(std::mem::replace(end, *end + size))).collect();
        let mut batches = Block::with_capacity(names.len(), sizes.len());
        batches.origins.extend(starts.iter().map(|&start| origins[start]));

        let Some((function, wiring)) = &self.function else {
            let stacked = (columns.into_iter().zip(&self.padding).zip(names.iter()))
                .map(|((column, padding), name)| stack(column, &sizes, padding.as_ref(), name));
            batches.columns = stacked.collect::<Result<_, _>>().map_err(|error| job.blame(stage, &origins, error))?;
            return Ok(batches);
        };
        let add_batch = |number: usize| {
            let (position, call) =
                (starts[number], Call { seeds: &seeds[number..=number], batch: Some(infos[number]) });
            // Large batches come one to a job, and are not copied.
            let is_alone = sizes.len() == 1;
            let own = |column: &mut Column| {
                if is_alone { std::mem::take(column) } else { column.copy(position..position + sizes[number]) }
            };
            let own = columns.iter_mut().map(own).collect();
            let made = wiring.apply(function.as_ref(), own, &call).map_err(|error| RowError { position, ..error })?;
            for (at, mut column) in made.into_iter().enumerate() {
                if is_alone && self.padding[at].is_none() && column.stack_in_place(&[column.len()]) {
                    batches.columns[at] = column;
                    continue;
                }
                let fault =
                    |(_, reason)| RowError { position, cause: format!("column {:?} {reason}", names[at]).into() };
                stack_into(&mut batches.columns[at], &column, 0..column.len(), self.padding[at].as_ref())
                    .map_err(fault)?;
            }
            Ok(())
        };
        let outcome = job.in_turn(stage, || (0..sizes.len()).try_for_each(add_batch));
        outcome.map(|()| batches).map_err(|error| job.blame(stage, &origins, error))
    }
}

struct Batches {
    stage: usize,
    input: Box<dyn Tickets>,
    size: BatchSize,
    drop_remainder: bool,
    next: BatchInfo,
}

impl Batches {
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
                Some(row) => rows.try_reserve(1).map(|()| rows.push(row))?,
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

    fn cursor(&mut self) -> Result<Cursor> {
        Ok(Cursor::new([self.next.number], [self.input.cursor()?]))
    }

    fn seek(&mut self, cursor: &Cursor) -> Result<()> {
        [self.next.number] = cursor.at()?;
        self.input.seek(cursor.input(0)?)
    }
}
