//! Keeping the rows that a user's function passes.

use std::sync::Arc;

use super::prelude::*;
use crate::exec::{Evaluation, ReadyRows, ready_items, schedule_ready};
use crate::plan::{Distribution, checked_call};
use crate::{Call, Column, Function};

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct FilterSpec {
    predicate: Attached<Arc<dyn Function>>,
    /// By default all.
    input_columns: Option<Vec<String>>,
}

impl StepSpec for FilterSpec {
    fn build(self, inputs: &[Dataset], attachments: &Attachments<'_>) -> Result<Dataset> {
        inputs[0].filter(attachments.get(self.predicate)?, self.input_columns.as_deref().unwrap_or(inputs[0].columns()))
    }
}

impl Dataset {
    /// Keeps the rows for which a function of these columns is true. Resuming runs it again on the epoch so far.
    pub fn filter(&self, function: Arc<dyn Function>, inputs: &[impl AsRef<str>]) -> Result<Self> {
        Ok(self.then(Filter { function, inputs: self.columns.positions(inputs)? }))
    }
}

struct Filter {
    function: Arc<dyn Function>,
    inputs: Vec<usize>,
}

impl Filter {
    /// The rows that pass, with one more column: where each was in the block.
    fn keep(&self, context: &StepContext, block: Block, keys: &[Key]) -> Result<Block> {
        let seeds = context.seeds(keys);
        let verdicts =
            checked_call(self.function.as_ref(), block.copy_columns(&self.inputs), &Call::of_rows(&seeds, 1));
        let verdicts = verdicts.map_err(|error| context.blame(&block.origins, error))?;
        let passes = |&row: &usize| verdicts[0].get(row).bytes.iter().any(|&byte| byte != 0);
        let rows: Vec<usize> = (0..block.len()).filter(passes).collect();
        let mut kept = block;
        if rows.len() < kept.len() {
            let mut fewer = Block::with_capacity(kept.columns.len(), rows.len());
            rows.iter().for_each(|&row| fewer.push_copy(&kept, row));
            kept = fewer;
        }
        let mut positions = Column::with_capacity(rows.len());
        rows.iter().for_each(|&row| positions.push_elements(&[])[0] = row as u64);
        kept.columns.push(positions);
        Ok(kept)
    }
}

impl Step for Filter {
    fn label(&self) -> String {
        format!("filter({})", self.function.name())
    }

    fn properties(&self, inputs: &[StreamProperties]) -> Properties {
        Properties {
            workload: Workload::UserCode,
            ..Properties::new(inputs[0].by_value(), ResumeConstraint::SameInput)
        }
    }

    fn fingerprint(&self) -> Option<String> {
        Some("filter".into())
    }

    fn open(self: Arc<Self>, context: &StepContext, epoch: EpochSpec) -> Result<Box<dyn PlanStream>> {
        let mut jobs = Evaluation::new(context, epoch, move |context, job, items| {
            let step = self.clone();
            let keys = ItemPlan::keys(&items);
            let input = job.input(context, items);
            job.then(context, input, move |context, block| step.keep(context, block, &keys))
        })?;
        ready_items(context.stage, move || {
            let Some((items, block)) = jobs.next()? else { return Ok(None) };
            let mut block = block?;
            let positions = block.columns.pop().expect("the task has added them");
            let key = |position: crate::Tensor<'_>| Some(items[position.elements::<u64>()?[0] as usize].key);
            Ok(Some(ReadyRows { block, keys: positions.iter().filter_map(key).collect() }))
        })
    }

    fn schedule(self: Arc<Self>, context: &StepContext, job: &mut JobBuilder, items: Vec<ItemPlan>) -> TaskId {
        schedule_ready(context, job, items)
    }

    fn distribute(&self, dataset: &Dataset, distribution: &Distribution) -> Result<Dataset> {
        dataset.distribute_by_value(distribution)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;
    use crate::{Rank, Sampler, Sharding};

    #[test]
    fn it_keeps_the_rows_that_pass() {
        assert_eq!(epochs(&without_thirds(&in_order(7))), [[1, 2, 4, 5], [1, 2, 4, 5]]);
        assert_eq!(without_thirds(&in_order(7)).size().unwrap(), 4);
    }

    #[test]
    fn ranks_get_equally_many_of_them_and_together_all() {
        let passing: Vec<u64> = (0..100).filter(|id| id % 3 > 0).collect();
        let sharded = |id| numbers(0, 100, vec![Sampler::Sharded(Sharding::new(4, id, 1))]);
        let ways: [&dyn Fn(u64) -> _; 3] =
            [&|_| shuffled(100), &sharded, &|id| shuffled(100).shard(4, id, true).unwrap()];
        for rows in ways {
            let shares = of_ranks(4, true, |id| without_thirds(&rows(id)));
            assert!(shares.iter().all(|share| share.len() == 17));
            assert_eq!(distinct(shares.concat()), passing);
        }
        assert_eq!(sorted(of_ranks(4, false, |_| without_thirds(&shuffled(100))).concat()), passing);
    }

    #[test]
    fn so_they_do_of_several_sharded_datasets() {
        let sharded = |first, id| numbers(first, 50, vec![Sampler::Sharded(Sharding::new(4, id, 1))]);
        let both = |id| Dataset::concat(&[sharded(0, id), sharded(50, id)]).unwrap();
        let shares = of_ranks(4, true, |id| without_thirds(&both(id)));
        assert!(shares.iter().all(|share| share.len() == 17));
        assert!(distinct(shares.concat()).into_iter().eq((0..100).filter(|id| id % 3 > 0)));
    }

    #[test]
    fn a_sharding_that_cannot_be_moved_past_it_is_refused() {
        let rows = without_thirds(&shuffled(100).shard(4, 0, true).unwrap().take(9));
        let refusal = rows.distribute(&Distribution::new(Rank { count: 4, id: 0, equal: true }, 0)).err().unwrap();
        assert!(refusal.to_string().contains("unequal numbers of steps"));
    }
}
