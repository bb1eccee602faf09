//! Going on past the rows on which a map fails, as MindSpore's `set_error_samples_mode` asks.

use std::sync::Arc;

use super::prelude::*;
use crate::exec::{ReadyRows, Retrying, ready_items, schedule_ready};
use crate::plan::Distribution;

#[derive(Clone, Copy, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SkipFailed {
    /// Whether the nearest good row before a failed one takes its place, or at the start the nearest after it.
    replaces: bool,
}

impl StepSpec for SkipFailed {
    fn build(self, inputs: &[Dataset], _: &Attachments<'_>) -> Result<Dataset> {
        Ok(inputs[0].then(self))
    }
}

impl Step for SkipFailed {
    fn label(&self) -> String {
        if self.replaces { "replace failed" } else { "skip failed" }.into()
    }

    fn properties(&self, inputs: &[StreamProperties]) -> Properties {
        let same_length = inputs[0].same_length && self.replaces;
        let stream = StreamProperties { seeks: false, same_length, same_items: false, ..inputs[0] };
        Properties { shifts_seeds: false, ..Properties::new(stream, ResumeConstraint::SameInput) }
    }

    fn fingerprint(&self) -> Option<String> {
        Some(self.label())
    }

    fn open(self: Arc<Self>, context: &StepContext, epoch: EpochSpec) -> Result<Box<dyn PlanStream>> {
        if epoch.counting {
            return context.input(0).open(epoch);
        }
        let mut rows = GoodRows {
            context: context.clone(),
            replaces: self.replaces,
            jobs: Retrying::new(context, epoch, is_of_map)?,
            last: None,
            owed: Vec::new(),
        };
        ready_items(context.stage, move || rows.next())
    }

    fn schedule(self: Arc<Self>, context: &StepContext, job: &mut JobBuilder, items: Vec<ItemPlan>) -> TaskId {
        schedule_ready(context, job, items)
    }

    /// Ranks that must take equally many steps cannot leave rows out.
    fn distribute(&self, dataset: &Dataset, distribution: &Distribution) -> Result<Dataset> {
        let share = dataset.distribute_inputs(distribution)?;
        Ok(share.with_step(Self { replaces: self.replaces || distribution.evens_out(&share) }))
    }
}

struct GoodRows {
    context: StepContext,
    replaces: bool,
    jobs: Retrying,
    /// A copy of the latest good row.
    last: Option<Block>,
    /// The keys of the failed rows that nothing has replaced yet.
    owed: Vec<Key>,
}

impl GoodRows {
    fn next(&mut self) -> Result<Option<ReadyRows>> {
        loop {
            if let Some(last) = self.last.as_ref().filter(|_| !self.owed.is_empty()) {
                let keys = std::mem::take(&mut self.owed);
                return Ok(Some(ReadyRows { block: copies(last, 0, keys.len()), keys }));
            }
            match self.jobs.next()? {
                None => return Ok(None),
                Some((items, Ok(block))) => {
                    self.last = self.replaces.then(|| copies(&block, items.len() - 1, 1));
                    return Ok(Some(ReadyRows { block, keys: ItemPlan::keys(&items) }));
                }
                Some((_, Err(error))) if !is_of_map(&error) => return Err(error),
                Some((items, Err(error))) => {
                    let done = if self.replaces { "replaced" } else { "skipped" };
                    self.context.warn_once(|| format!("rows on which a map fails are {done}; the first is: {error}"));
                    self.owed.extend(self.replaces.then_some(items[0].key));
                }
            }
        }
    }
}

fn is_of_map(error: &Error) -> bool {
    matches!(error, Error::Stage { stage, .. } if stage.starts_with("map("))
}

fn copies(block: &Block, row: usize, count: usize) -> Block {
    let mut copies = Block::with_capacity(block.columns.len(), count);
    (0..count).for_each(|_| copies.push_copy(block, row));
    copies
}
