//! Runs the step before it as MindSpore does, so that it draws what it would there.
//!
//! MindSpore deals the rows to a step's workers in turn, and each worker has generators of its own, which live on
//! through the epochs. So a draw depends on all the rows that the step has seen, also those that later steps drop.
//! Such a step makes every item of each epoch, in order, and hands on finished rows.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::prelude::*;
use crate::Source;
use crate::exec::{Evaluation, Worker, schedule_ready};

#[derive(Clone, Copy, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct DealtSpec {
    workers: std::num::NonZeroUsize,
    /// That of the generators of built-in transforms.
    seed: u32,
    /// Whether it processes the rows that a resumed run skips. MindSpore does, unless all later steps map or batch.
    makes_skipped: bool,
}

impl StepSpec for DealtSpec {
    fn build(self, inputs: &[Dataset], _: &Attachments<'_>) -> Result<Dataset> {
        Ok(self.deal(&inputs[0]))
    }
}

impl DealtSpec {
    fn deal(self, dataset: &Dataset) -> Dataset {
        // A sharded source is two steps, of which the first reads.
        if dataset.properties.is_sharding() {
            return dataset.with_inputs(&[self.deal(&dataset.inputs[0])]);
        }
        Dataset {
            workers: Some(self.workers.get()),
            ..dataset.with_step(Dealt { step: dataset.step.clone(), spec: self })
        }
    }
}

struct Dealt {
    step: Arc<dyn Step>,
    spec: DealtSpec,
}

impl Dealt {
    /// The finished items of an epoch. `turn` counts the items that have been dealt.
    fn evaluate(
        self: Arc<Self>,
        context: &StepContext,
        items: Box<dyn PlanStream>,
        turn: Arc<AtomicU64>,
    ) -> Evaluation {
        Evaluation::of_items(context, items, move |context, job, items| {
            let first = turn.fetch_add(items.len() as u64, Relaxed);
            let workers = (first..).take(items.len()).map(|turn| turn as usize % self.spec.workers).collect();
            job.by_owner(context, items, workers, |job, number, items| {
                let worker = Some(Worker { number, seed: self.spec.seed });
                self.step.clone().schedule(&StepContext { worker, ..context.clone() }, job, items)
            })
        })
    }
}

impl Step for Dealt {
    fn label(&self) -> String {
        self.step.label()
    }

    fn properties(&self, inputs: &[StreamProperties]) -> Properties {
        let own = self.step.properties(inputs);
        Properties { stream: StreamProperties { seeks: false, ..own.stream }, kept_rows: KeptRows::None, ..own }
    }

    fn fingerprint(&self) -> Option<String> {
        self.step.fingerprint()
    }

    fn open(self: Arc<Self>, context: &StepContext, epoch: EpochSpec) -> Result<Box<dyn PlanStream>> {
        let items = self.step.clone().open(context, epoch)?;
        if epoch.counting {
            return Ok(items);
        }
        // A source begins each epoch with its first worker.
        let turn = if context.input_count() == 0 { Arc::default() } else { context.kept() };
        let state = Progress::Unread(items);
        Ok(Box::new(DealtItems { step: self, context: context.clone(), turn, state }))
    }

    fn schedule(self: Arc<Self>, context: &StepContext, job: &mut JobBuilder, items: Vec<ItemPlan>) -> TaskId {
        schedule_ready(context, job, items)
    }

    fn source(&self) -> Option<&dyn Source> {
        self.step.source()
    }

    fn initial_state(&self) -> Option<serde_json::Value> {
        self.step.initial_state()
    }
}

enum Progress {
    Unread(Box<dyn PlanStream>),
    Reading(Box<dyn PlanStream>),
    Ended,
}

struct DealtItems {
    step: Arc<Dealt>,
    context: StepContext,
    turn: Arc<AtomicU64>,
    state: Progress,
}

impl PlanStream for DealtItems {
    fn next(&mut self) -> Result<Option<ItemPlan>> {
        let mut items = match std::mem::replace(&mut self.state, Progress::Ended) {
            Progress::Unread(items) => {
                self.step.clone().evaluate(&self.context, items, self.turn.clone()).into_items()?
            }
            Progress::Reading(items) => items,
            Progress::Ended => return Ok(None),
        };
        let item = items.next()?;
        match item {
            Some(_) => self.state = Progress::Reading(items),
            // The end of an epoch takes a turn too.
            None => _ = self.turn.fetch_add(1, Relaxed),
        }
        Ok(item)
    }

    fn skip(&mut self, count: u64) -> Result<u64> {
        let is_spared = self.context.run.is_seeking() && !self.step.spec.makes_skipped;
        if let (Progress::Unread(items), true) = (&mut self.state, is_spared) {
            return items.skip(count);
        }
        let mut skipped = 0;
        while skipped < count && self.next()?.is_some() {
            skipped += 1;
        }
        Ok(skipped)
    }

    fn cursor(&mut self) -> Result<Cursor> {
        Err(Error::State("MindSpore's draws depend on the ranks and the batch size; resume with the same".into()))
    }

    fn seek(&mut self, _: &Cursor) -> Result<()> {
        self.cursor().map(drop)
    }
}

impl Drop for DealtItems {
    /// A later step may end the epoch early. The rest is made all the same, unless the loader has been stopped.
    fn drop(&mut self) {
        let is_due = matches!(self.state, Progress::Reading(_)) && !self.context.plan().stream().endless;
        if is_due && !std::thread::panicking() && !self.context.runtime().scheduler.is_forked() {
            while let Ok(Some(_)) = self.next() {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Loader;
    use crate::testing::*;

    /// The number of the worker that each row went to.
    fn workers(rows: &Dataset) -> Dataset {
        let numbers = mapped(rows, |_, _| vec![crate::dealt_worker().unwrap() as u64]);
        DealtSpec { workers: 3.try_into().unwrap(), seed: 0, makes_skipped: false }.deal(&numbers)
    }

    #[test]
    fn rows_and_the_end_of_each_epoch_take_turns() {
        assert_eq!(epochs(&workers(&in_order(4)).batch(3).unwrap()), [[0, 1, 2, 0], [2, 0, 1, 2]]);
    }

    #[test]
    fn rows_that_later_steps_drop_take_their_turns_too() {
        assert_eq!(epochs(&workers(&in_order(4000)).skip(1).take(2)), [[1, 2], [0, 1]]);
    }

    #[test]
    fn the_turns_begin_again_where_the_loader_is_moved_to() {
        let mut loader = Loader::new(&workers(&in_order(4)), 0);
        loader.seek(5, 2).unwrap();
        assert_eq!([rest(&mut loader).concat(), rest(&mut loader).concat()], [vec![0, 1], vec![0, 1, 2, 0]]);
    }
}
