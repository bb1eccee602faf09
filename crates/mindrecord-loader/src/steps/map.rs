//! A user's function of each row.

use std::sync::Arc;

use super::prelude::*;
use crate::plan::Wiring;
use crate::{Call, Function};

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct MapSpec {
    function: Attached<Arc<dyn Function>>,
    #[serde(flatten)]
    columns: MappedColumns,
    /// Whether it may fail on an image that cannot be decoded.
    #[serde(default)]
    decodes: bool,
    #[serde(default)]
    shares_draws: bool,
}

/// By default a map takes the first column, and its outputs have the names of its inputs.
#[derive(serde::Deserialize)]
pub(super) struct MappedColumns {
    input_columns: Option<Vec<String>>,
    output_columns: Option<Vec<String>>,
}

impl MappedColumns {
    /// The inputs and the outputs.
    pub fn of(self, dataset: &Dataset) -> (Vec<String>, Vec<String>) {
        let inputs = self.input_columns.unwrap_or_else(|| dataset.columns().iter().take(1).cloned().collect());
        let outputs = self.output_columns.unwrap_or_else(|| inputs.clone());
        (inputs, outputs)
    }
}

impl StepSpec for MapSpec {
    fn build(self, inputs: &[Dataset], attachments: &Attachments<'_>) -> Result<Dataset> {
        let (taken, made) = self.columns.of(&inputs[0]);
        let step = Map::new(&inputs[0], attachments.get(self.function)?, &taken, &made)?;
        let mapped = Map { shares_draws: self.shares_draws, ..step }.after(&inputs[0]);
        Ok(if self.decodes { mapped.skip_undecodable() } else { mapped })
    }
}

impl Dataset {
    /// Replaces the columns `inputs` with the `outputs` that a function makes of them.
    pub fn map(
        &self,
        function: Arc<dyn Function>,
        inputs: &[impl AsRef<str>],
        outputs: &[impl AsRef<str>],
    ) -> Result<Self> {
        Ok(Map::new(self, function, inputs, outputs)?.after(self))
    }
}

struct Map {
    function: Arc<dyn Function>,
    wiring: Wiring,
    shares_draws: bool,
}

impl Map {
    fn new(
        dataset: &Dataset,
        function: Arc<dyn Function>,
        inputs: &[impl AsRef<str>],
        outputs: &[impl AsRef<str>],
    ) -> Result<Self> {
        let wiring = Wiring::new(&dataset.columns, inputs, outputs)?;
        Ok(Self { function, wiring, shares_draws: false })
    }

    fn after(self, dataset: &Dataset) -> Dataset {
        let columns = self.wiring.columns.clone();
        dataset.then_with_columns(self, columns)
    }
}

impl Step for Map {
    fn label(&self) -> String {
        format!("map({})", self.function.name())
    }

    /// The function gets a seed for each row, so its results may differ between epochs.
    fn properties(&self, inputs: &[StreamProperties]) -> Properties {
        Properties {
            workload: Workload::UserCode,
            shares_draws: self.shares_draws,
            ..Properties::new(StreamProperties { same_items: false, ..inputs[0] }, ResumeConstraint::Nothing)
        }
    }

    fn fingerprint(&self) -> Option<String> {
        None
    }

    fn open(self: Arc<Self>, context: &StepContext, epoch: EpochSpec) -> Result<Box<dyn PlanStream>> {
        context.input(0).open(epoch)
    }

    fn schedule(self: Arc<Self>, context: &StepContext, job: &mut JobBuilder, items: Vec<ItemPlan>) -> TaskId {
        let keys = ItemPlan::keys(&items);
        let input = job.input(context, items);
        job.then(context, input, move |context, Block { columns, origins }| {
            let seeds = context.seeds(&keys);
            let made = self.wiring.apply(self.function.as_ref(), columns, &Call::of_rows(&seeds, self.wiring.outputs));
            Ok(Block { columns: made.map_err(|error| context.blame(&origins, error))?, origins })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    fn seeds(dataset: &Dataset, shares_draws: bool) -> Dataset {
        let step = Map::new(dataset, function(|_, seed| vec![seed]), &["id"], &["id"]).unwrap();
        Map { shares_draws, ..step }.after(dataset)
    }

    #[test]
    fn each_row_epoch_and_step_has_a_seed_of_its_own() {
        let once = seeds(&in_order(20), false);
        let mut all = sorted([epochs(&once).concat(), ids(&seeds(&once, false))].concat());
        all.dedup();
        assert_eq!(all.len(), 60);
    }

    #[test]
    fn steps_that_share_their_draws_get_the_same_seeds_also_across_a_zip() {
        let once = seeds(&in_order(20), true);
        assert_eq!(ids(&once), ids(&seeds(&once, true)));
        let other_column =
            |pairs: &Dataset| ids(&pairs.project(&["other"]).unwrap().rename(&["other"], &["id"]).unwrap());
        let pairs = zipped(&once, &once);
        assert_eq!(ids(&pairs), other_column(&pairs));
        let apart = seeds(&once, false);
        assert_ne!(ids(&zipped(&apart, &apart)), other_column(&zipped(&apart, &apart)));
    }

    #[test]
    fn a_panic_is_reported_as_a_bug() {
        let failing = mapped(&in_order(1), |_, _| panic!("on purpose"));
        assert!(failure(&failing).ends_with("please report it: on purpose"));
    }
}
