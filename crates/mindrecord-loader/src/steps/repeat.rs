//! Making one epoch of several.

use std::sync::Arc;

use super::prelude::*;
use crate::exec::{EMPTY_EPOCHS, InTurn, Turns};
use crate::plan::Distribution;

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Repeat {
    pub count: Option<u64>,
}

impl StepSpec for Repeat {
    fn build(self, inputs: &[Dataset], _: &Attachments<'_>) -> Result<Dataset> {
        Ok(inputs[0].then(self))
    }
}

impl Dataset {
    /// Makes one epoch of this many, or with `None` of endlessly many.
    pub fn repeat(&self, count: Option<u64>) -> Self {
        self.then(Repeat { count })
    }
}

impl Step for Repeat {
    fn label(&self) -> String {
        format!("repeat({})", self.count.map(|count| count.to_string()).unwrap_or_default())
    }

    fn properties(&self, inputs: &[StreamProperties]) -> Properties {
        let endless = inputs[0].endless || self.count.is_none();
        Properties::new(StreamProperties { endless, ..inputs[0] }, ResumeConstraint::Nothing)
    }

    fn fingerprint(&self) -> Option<String> {
        Some(format!("repeat {}", self.count.unwrap_or(0)))
    }

    fn open(self: Arc<Self>, context: &StepContext, epoch: EpochSpec) -> Result<Box<dyn PlanStream>> {
        let count = self.count.or(epoch.once.then_some(1));
        InTurn::open(Repeats { input: context.input(0), epoch, count, length: None })
    }

    fn schedule(self: Arc<Self>, context: &StepContext, job: &mut JobBuilder, items: Vec<ItemPlan>) -> TaskId {
        job.input(context, items)
    }

    fn distribute(&self, dataset: &Dataset, distribution: &Distribution) -> Result<Dataset> {
        let is_endless = distribution.is_endless || self.count.is_none();
        dataset.distribute_inputs(&Distribution { is_endless, ..*distribution })
    }
}

struct Repeats {
    input: StepContext,
    epoch: EpochSpec,
    count: Option<u64>,
    length: Option<u64>,
}

impl Repeats {
    fn epoch(&self, turn: u64) -> EpochSpec {
        self.epoch.repeated(self.count.unwrap_or(1), turn)
    }
}

impl Turns for Repeats {
    fn open(&mut self, turn: u64, empty: u64) -> Result<Option<Box<dyn PlanStream>>> {
        // An endless repeat of nothing must end.
        let patience = if self.input.plan().stream().same_length { 1 } else { EMPTY_EPOCHS };
        let goes_on = self.count.map_or(empty < patience, |count| turn < count);
        goes_on.then(|| self.input.open(self.epoch(turn))).transpose()
    }

    fn alike(&mut self, turn: u64) -> Result<(u64, u64)> {
        let stream = self.input.plan().stream();
        let turns = self.count.unwrap_or(u64::MAX).saturating_sub(turn);
        // A stream that is repeated for ever may itself be endless, so only a finite repeat measures one.
        let trusted = self.epoch.counting && stream.same_length && !stream.endless && self.count.is_some();
        if !(stream.is_steady() || trusted) || turns < 2 {
            return Ok((0, 0));
        }
        let length = self.length.map_or_else(|| self.input.length(self.epoch(turn)), Ok)?;
        Ok((turns, *self.length.insert(length)))
    }
}

#[cfg(test)]
mod tests {
    use crate::Loader;
    use crate::testing::*;

    #[test]
    fn its_turns_are_the_epochs_of_its_input() {
        let [first, second] = epochs(&shuffled(9));
        assert_eq!(ids(&shuffled(9).repeat(Some(2))), [first, second].concat());
    }

    #[test]
    fn an_endless_repeat_of_nothing_ends() {
        assert!(ids(&in_order(0).repeat(None)).is_empty());
    }

    #[test]
    fn many_repeats_are_counted_and_sought_by_arithmetic() {
        let source = in_order(1000);
        assert_eq!(without_thirds(&source).repeat(Some(1 << 40)).size().unwrap(), 666 << 40);
        let mut loader = Loader::new(&zipped(&source.repeat(None), &source.repeat(Some(1 << 40))), 0);
        loader.seek(0, (1000 << 39) + 7).unwrap();
        assert_eq!(next(&mut loader), Some(vec![7]));
    }
}
