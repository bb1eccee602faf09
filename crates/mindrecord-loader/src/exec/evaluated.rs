//! For the steps that must see rows before they can say what their items are.

use std::sync::Arc;

use super::scheduler::{Delivery, Feed, Producer};
use super::{Account, Block, Content, Counted, EpochSpec, ItemPlan, JobBuilder, Key, PlanStream, StepContext, TaskId};
use crate::{Error, Result};

/// The jobs of a step's input, which run ahead while the step looks at their rows.
pub(crate) struct Evaluation {
    context: StepContext,
    /// Nothing runs before the first job is asked for.
    producer: Option<Producer>,
    feed: Option<Feed>,
}

impl Evaluation {
    /// `schedule` adds the tasks that make some of the input's items, and any of the step's own after them.
    pub fn new(
        context: &StepContext,
        epoch: EpochSpec,
        schedule: impl Fn(&StepContext, &mut JobBuilder, Vec<ItemPlan>) -> TaskId + Send + 'static,
    ) -> Result<Self> {
        let items = context.input(0).open(EpochSpec { counting: false, ..epoch })?;
        Ok(Self::of_items(context, items, schedule))
    }

    pub fn of_items(
        context: &StepContext,
        items: Box<dyn PlanStream>,
        schedule: impl Fn(&StepContext, &mut JobBuilder, Vec<ItemPlan>) -> TaskId + Send + 'static,
    ) -> Self {
        Self {
            context: context.clone(),
            producer: Some(Producer::for_step(context.clone(), items, schedule)),
            feed: None,
        }
    }

    /// Makes these items of the step's input, each in a job of its own, so that one can fail without the others.
    fn one_by_one(context: &StepContext, items: Vec<ItemPlan>) -> Result<Self> {
        let mut items = items.into_iter();
        let items = Counted::open(None, move || Ok(items.next()))?;
        let evaluation = Self::of_items(context, items, |context, job, items| job.input(context, items));
        Ok(Self { producer: evaluation.producer.map(Producer::one_by_one), ..evaluation })
    }

    /// The stream of the finished rows, for a step that keeps them all.
    pub fn into_items(mut self) -> Result<Box<dyn PlanStream>> {
        ready_items(self.context.stage, move || {
            let job = self.next()?;
            job.map(|(items, block)| Ok(ReadyRows { block: block?, keys: ItemPlan::keys(&items) })).transpose()
        })
    }

    /// The next job's items and what became of them, or `None` at the end.
    pub fn next(&mut self) -> Result<Option<(Vec<ItemPlan>, Result<Block>)>> {
        mindrecord::check_interrupt()?;
        let runtime = self.context.runtime();
        if let Some(producer) = self.producer.take() {
            self.feed = Some(Feed::start(producer));
        }
        let Some(feed) = &mut self.feed else { return Ok(None) };
        match runtime.clocks.time(Account::Idle, || feed.next(false))? {
            Delivery::Job { items, block } => Ok(Some((items, block))),
            Delivery::EndOfEpoch(_) => {
                self.feed = None;
                Ok(None)
            }
        }
    }
}

/// The jobs of a step's input, for a step that goes on past failed rows. A job that fails is run again row by row, to
/// find out which rows are at fault.
pub(crate) struct Retrying {
    jobs: Evaluation,
    /// Whether an error is of the kind that the step can go on past.
    is_tolerated: fn(&Error) -> bool,
    retried: Option<Evaluation>,
}

impl Retrying {
    pub fn new(context: &StepContext, epoch: EpochSpec, is_tolerated: fn(&Error) -> bool) -> Result<Self> {
        let jobs = Evaluation::new(context, epoch, |context, job, items| job.input(context, items))?;
        Ok(Self { jobs, is_tolerated, retried: None })
    }

    /// As [`Evaluation::next`]. A tolerated error comes with just the one item that has caused it.
    pub fn next(&mut self) -> Result<Option<(Vec<ItemPlan>, Result<Block>)>> {
        loop {
            match self.retried.as_mut().unwrap_or(&mut self.jobs).next()? {
                None if self.retried.take().is_some() => {}
                Some((items, Err(error))) if items.len() > 1 && (self.is_tolerated)(&error) => {
                    self.retried = Some(Evaluation::one_by_one(&self.jobs.context, items)?);
                }
                job => return Ok(job),
            }
        }
    }
}

/// Finished rows, and the key of each.
pub(crate) struct ReadyRows {
    pub block: Block,
    pub keys: Vec<Key>,
}

/// The stream of the rows that `next` gives, until it gives `None`.
pub(crate) fn ready_items(
    stage: usize,
    mut next: impl FnMut() -> Result<Option<ReadyRows>> + Send + 'static,
) -> Result<Box<dyn PlanStream>> {
    let mut block = Arc::new(Block::with_capacity(0, 0));
    let mut keys = Vec::new().into_iter().enumerate();
    Counted::open(None, move || {
        loop {
            if let Some((row, key)) = keys.next() {
                return Ok(Some(ItemPlan { stage, key, content: Content::Ready(block.clone(), row) }));
            }
            let Some(rows) = next()? else { return Ok(None) };
            block = Arc::new(rows.block);
            keys = rows.keys.into_iter().enumerate();
        }
    })
}

/// Adds the task that gathers items which hold finished rows.
pub(crate) fn schedule_ready(context: &StepContext, job: &mut JobBuilder, items: Vec<ItemPlan>) -> TaskId {
    let columns = context.plan().columns.len();
    job.add_copy(context, Vec::new(), move |_| {
        let mut block = Block::with_capacity(columns, items.len());
        for item in items {
            let Content::Ready(from, row) = item.content else { unreachable!("this stage issues only finished rows") };
            block.push_copy(&from, row);
        }
        Ok(block)
    })
}
