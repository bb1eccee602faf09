//! Leaving out the start of each epoch.

use std::sync::Arc;

use super::prelude::*;
use crate::exec::skipping;
use crate::plan::Distribution;

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Skip {
    count: u64,
}

impl StepSpec for Skip {
    fn build(self, inputs: &[Dataset], _: &Attachments<'_>) -> Result<Dataset> {
        Ok(inputs[0].then(self))
    }
}

impl Dataset {
    /// Leaves out the first rows of each epoch. If the rows are shuffled, they are others in each epoch, so hold rows
    /// out with [`split`](Self::split).
    pub fn skip(&self, count: u64) -> Self {
        self.then(Skip { count })
    }
}

impl Step for Skip {
    fn label(&self) -> String {
        format!("skip({})", self.count)
    }

    fn properties(&self, inputs: &[StreamProperties]) -> Properties {
        let properties = match self.count {
            0 => Properties::new(inputs[0], ResumeConstraint::Nothing),
            _ => Properties::new(inputs[0].by_position(), ResumeConstraint::SameWidth),
        };
        Properties { kept_rows: KeptRows::Some, ..properties }
    }

    fn fingerprint(&self) -> Option<String> {
        Some(format!("skip {}", self.count))
    }

    fn open(self: Arc<Self>, context: &StepContext, epoch: EpochSpec) -> Result<Box<dyn PlanStream>> {
        Ok(skipping(context.input(0).open(epoch)?, self.count))
    }

    fn schedule(self: Arc<Self>, context: &StepContext, job: &mut JobBuilder, items: Vec<ItemPlan>) -> TaskId {
        job.input(context, items)
    }

    fn distribute(&self, dataset: &Dataset, distribution: &Distribution) -> Result<Dataset> {
        match self.count {
            0 => dataset.distribute_inputs(distribution),
            _ => dataset.distribute_by_position(distribution),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::*;

    #[test]
    fn it_gives_the_rest_of_each_epoch() {
        assert_eq!(epochs(&in_order(5).skip(3)), [[3, 4], [3, 4]]);
        assert!(ids(&in_order(2).skip(5)).is_empty());
    }
}
