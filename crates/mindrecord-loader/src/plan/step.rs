//! What every kind of step does, and what other steps may ask of it.

use std::any::Any;
use std::sync::Arc;

use mindrecord::Reader;
use mindrecord_transforms::Transform;

use super::{Distribution, Properties, ResumeConstraint, StreamProperties};
use crate::exec::{EpochSpec, ItemPlan, JobBuilder, PlanStream, StepContext, TaskId};
use crate::steps::pack::Pack;
use crate::{Dataset, Rank, Result, Source};

/// One kind of step. The methods with defaults are capabilities, which most steps lack.
///
/// Those that return another pipeline are given the one that ends with this step.
pub(crate) trait Step: Any + Send + Sync {
    /// What messages and statistics call it.
    fn label(&self) -> String;

    /// What may be assumed of it, given the streams of its inputs.
    fn properties(&self, inputs: &[StreamProperties]) -> Properties;

    /// What it does to the order, which a state is checked against. Stored states depend on these texts.
    fn fingerprint(&self) -> Option<String>;

    /// Starts one epoch. It reads nothing.
    fn open(self: Arc<Self>, context: &StepContext, epoch: EpochSpec) -> Result<Box<dyn PlanStream>>;

    /// Adds the tasks that make these items to a job, and returns the last.
    fn schedule(self: Arc<Self>, context: &StepContext, job: &mut JobBuilder, items: Vec<ItemPlan>) -> TaskId;

    /// The source whose rows it reads by number.
    fn source(&self) -> Option<&dyn Source> {
        None
    }

    /// Whether it reads runs of neighbouring rows, though it shuffles.
    fn reads_in_runs(&self) -> bool {
        false
    }

    /// Itself, if it packs rows.
    fn pack(&self) -> Option<&Pack> {
        None
    }

    /// If it reads data: a text that differs for other data.
    fn data_identity(&self) -> Option<String> {
        self.source().map(Source::identity)
    }

    /// The stored datasets that it reads.
    fn readers(&self) -> Vec<&Reader> {
        self.source().and_then(Source::reader).into_iter().collect()
    }

    /// What it keeps in a resume state, before the first epoch.
    fn initial_state(&self) -> Option<serde_json::Value> {
        None
    }

    /// See [`Dataset::summary`].
    fn summary(&self) -> serde_json::Value {
        serde_json::Value::Null
    }

    /// If it passes rows on as they are: the position in its input of one of its columns.
    fn input_column(&self, column: usize) -> usize {
        column
    }

    /// See [`Dataset::with_workers`].
    fn with_workers(&self, dataset: &Dataset, workers: usize) -> Dataset {
        Dataset { workers: Some(workers), ..dataset.clone() }
    }

    /// The pipeline with more transforms of a column, if they can run in one pass with this step's.
    fn fuse(&self, _: &Dataset, _column: usize, _: &[Transform], _salt: Option<u64>) -> Option<Result<Dataset>> {
        None
    }

    /// One rank's share of the pipeline. Whatever is sharded already stays as it is.
    fn distribute(&self, dataset: &Dataset, distribution: &Distribution) -> Result<Dataset> {
        dataset.distribute_inputs(distribution)
    }

    /// The items of all ranks, and the rank whose share the pipeline gives, if one sharding can be taken out of it.
    fn without_sharding(&self, dataset: &Dataset) -> Option<(Dataset, Rank)> {
        let inputs = dataset.inputs.iter().map(|input| input.step.without_sharding(input));
        let (wholes, ranks): (Vec<Dataset>, Vec<Rank>) = inputs.collect::<Option<_>>()?;
        let rank = *ranks.first().filter(|first| ranks.iter().all(|rank| rank == *first))?;
        (dataset.properties.resume != ResumeConstraint::SameWidth).then(|| (dataset.with_inputs(&wholes), rank))
    }

    /// If the pipeline is a sharded source and some steps: the same, as an input of a sharded concatenation in which
    /// `before` other rows come first.
    fn dealt_after(&self, dataset: &Dataset, before: u64) -> Option<Dataset> {
        let [input] = &dataset.inputs[..] else { return None };
        Some(dataset.with_inputs(&[input.step.dealt_after(input, before)?]))
    }
}
