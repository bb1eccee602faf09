//! Cuts a stream of item plans into jobs.

use std::time::Instant;

use super::lanes::{LaneId, LaneKind};
use super::pacing::JobShape;
use crate::exec::{Account, ItemPlan, JobBuilder, PlanStream, StepContext, StepState, TaskId, lock};
use crate::{Result, guarded};

type Schedule = Box<dyn Fn(&StepContext, &mut JobBuilder, Vec<ItemPlan>) -> TaskId + Send>;

pub(crate) struct Producer {
    /// The plan's last stage, or that of the step which has asked for the jobs.
    pub(super) context: StepContext,
    /// Absent between epochs.
    stream: Option<Box<dyn PlanStream>>,
    /// That step's way to schedule its input. `None` for the loader's own items, which go on from epoch to epoch.
    schedule: Option<Schedule>,
    /// The items before the first that is wanted.
    to_skip: u64,
    most_items: usize,
}

/// What one turn of a producer gave.
pub(super) struct Production {
    pub job: Option<PlannedJob>,
    /// Present if the epoch has ended, or failed.
    pub end: Option<Result<StepState>>,
}

pub(super) struct PlannedJob {
    pub builder: JobBuilder,
    pub item_count: usize,
    /// For a later step to look at.
    pub items: Vec<ItemPlan>,
}

impl Producer {
    /// For the items that leave the plan, from a position in this stream on.
    pub fn for_loader(context: StepContext, stream: Box<dyn PlanStream>, position: u64) -> Self {
        Self { context, stream: Some(stream), schedule: None, to_skip: position, most_items: usize::MAX }
    }

    /// For one epoch of a step's input.
    pub fn for_step(
        context: StepContext,
        stream: Box<dyn PlanStream>,
        schedule: impl Fn(&StepContext, &mut JobBuilder, Vec<ItemPlan>) -> TaskId + Send + 'static,
    ) -> Self {
        Self { schedule: Some(Box::new(schedule)), ..Self::for_loader(context, stream, 0) }
    }

    pub fn one_by_one(self) -> Self {
        Self { most_items: 1, ..self }
    }

    pub(super) fn lane(&self) -> LaneId {
        LaneId {
            stage: self.context.stage,
            kind: if self.schedule.is_some() { LaneKind::InputOrder } else { LaneKind::Order },
        }
    }

    pub(super) fn produce(&mut self, shape: JobShape) -> Production {
        let runtime = self.context.run.runtime.clone();
        runtime.clocks.time(Account::Order, || {
            let mut items = Vec::with_capacity(shape.items.min(self.most_items));
            let has_ended = guarded(|| self.collect(&mut items, shape));
            runtime.clocks.count(Account::Order, items.len());
            let job = guarded(|| Ok((!items.is_empty()).then(|| self.plan(items, shape))));
            let (job, has_ended) = match job {
                Ok(job) => (job, has_ended),
                Err(error) => (None, Err(error)),
            };
            if matches!(has_ended, Ok(false)) {
                return Production { job, end: None };
            }
            // Streams add to the steps' state as they are dropped.
            self.stream = None;
            Production { job, end: Some(has_ended.map(|_| lock(&self.context.run.step_state).clone())) }
        })
    }

    /// Returns whether the epoch has ended.
    fn collect(&mut self, items: &mut Vec<ItemPlan>, shape: JobShape) -> Result<bool> {
        let may_wait = self.lane().may_wait(self.context.plan());
        let stream = match &mut self.stream {
            Some(stream) => stream,
            none => {
                self.context = self.context.run.next().root();
                none.insert(self.context.open(self.context.run.whole_epoch())?)
            }
        };
        if self.to_skip > 0 {
            stream.skip(std::mem::take(&mut self.to_skip))?;
        }
        self.context.run.arrive();
        // A slow generator's rows go on as they come.
        let deadline = may_wait.then(|| Instant::now() + shape.patience);
        while items.len() < shape.items.min(self.most_items) {
            let Some(item) = stream.next()? else { return Ok(true) };
            items.push(item);
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                break;
            }
        }
        Ok(false)
    }

    fn plan(&self, items: Vec<ItemPlan>, shape: JobShape) -> PlannedJob {
        let mut builder = JobBuilder::new(shape.chunks);
        let item_count = items.len();
        let kept = if self.schedule.is_some() { items.clone() } else { Vec::new() };
        match &self.schedule {
            Some(schedule) => schedule(&self.context, &mut builder, items),
            None => builder.schedule(&self.context, items),
        };
        PlannedJob { builder, item_count, items: kept }
    }
}
