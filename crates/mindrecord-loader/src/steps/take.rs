//! Ending each epoch early.

use std::sync::Arc;

use super::prelude::*;
use crate::plan::Distribution;

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Take {
    count: u64,
}

impl StepSpec for Take {
    fn build(self, inputs: &[Dataset], _: &Attachments<'_>) -> Result<Dataset> {
        Ok(inputs[0].then(self))
    }
}

impl Dataset {
    /// Ends each epoch after this many rows. If the rows are shuffled, they are others in each epoch, so hold rows out
    /// with [`split`](Self::split).
    pub fn take(&self, count: u64) -> Self {
        self.then(Take { count })
    }
}

impl Step for Take {
    fn label(&self) -> String {
        format!("take({})", self.count)
    }

    fn properties(&self, inputs: &[StreamProperties]) -> Properties {
        let stream = StreamProperties { endless: false, ..inputs[0].by_position() };
        Properties { kept_rows: KeptRows::Some, ..Properties::new(stream, ResumeConstraint::SameWidth) }
    }

    fn fingerprint(&self) -> Option<String> {
        Some(format!("take {}", self.count))
    }

    fn open(self: Arc<Self>, context: &StepContext, epoch: EpochSpec) -> Result<Box<dyn PlanStream>> {
        let input = context.input(0).open(EpochSpec { once: false, ..epoch.cut() })?;
        Ok(Box::new(Taking { input, left: self.count }))
    }

    fn schedule(self: Arc<Self>, context: &StepContext, job: &mut JobBuilder, items: Vec<ItemPlan>) -> TaskId {
        job.input(context, items)
    }

    fn distribute(&self, dataset: &Dataset, distribution: &Distribution) -> Result<Dataset> {
        dataset.distribute_by_position(distribution)
    }
}

struct Taking {
    input: Box<dyn PlanStream>,
    left: u64,
}

impl PlanStream for Taking {
    fn next(&mut self) -> Result<Option<ItemPlan>> {
        let item = if self.left == 0 { None } else { self.input.next()? };
        self.left -= u64::from(item.is_some());
        Ok(item)
    }

    fn skip(&mut self, count: u64) -> Result<u64> {
        self.input.skip(count.min(self.left)).inspect(|skipped| self.left -= skipped)
    }

    fn cursor(&mut self) -> Result<Cursor> {
        Ok(Cursor::new([self.left], [self.input.cursor()?]))
    }

    fn seek(&mut self, cursor: &Cursor) -> Result<()> {
        [self.left] = cursor.at()?;
        self.input.seek(cursor.input(0)?)
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::*;

    #[test]
    fn it_gives_the_first_rows_that_there_are() {
        assert_eq!(epochs(&in_order(5).take(2)), [[0, 1], [0, 1]]);
        assert_eq!(ids(&in_order(2).take(5)), [0, 1]);
        assert_eq!(ids(&in_order(2).repeat(None).take(5)), [0, 1, 0, 1, 0]);
    }

    #[test]
    fn ranks_share_the_rows_that_it_picks_from_an_order_that_stays() {
        assert!(sorted(of_ranks(4, true, |_| in_order(100).take(80)).concat()).into_iter().eq(0..80));
        assert!(sorted(of_ranks(4, true, |_| in_order(100).skip(80)).concat()).into_iter().eq(80..100));
    }

    #[test]
    fn of_shuffled_rows_it_limits_the_steps_of_each_rank() {
        assert_eq!(distinct(of_ranks(4, true, |_| shuffled(100).take(10)).concat()).len(), 40);
    }
}
