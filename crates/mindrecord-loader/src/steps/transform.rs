//! Built-in transforms.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use mindrecord::check_interrupt;
use mindrecord_transforms::{Chain, Indexing, JpegIndex, Scratch, Transform, Undecodable};
use serde::Deserialize;

use super::map::MappedColumns;
use super::prelude::*;
use crate::exec::{RowCache, lock};
use crate::plan::{Wiring, checked_call};
use crate::{Call, Cause, Column, Function, Rng, RowError, Tensor};

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::default();
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TransformSpec {
    /// By default the first.
    column: Option<String>,
    transforms: Vec<Transform>,
    decoder: Option<Attached<Arc<dyn Function>>>,
    /// Steps with the same salt draw the same for a row.
    salt: Option<u64>,
    /// Keeps it from being fused with the step before.
    #[serde(default)]
    stands_alone: bool,
}

impl StepSpec for TransformSpec {
    fn build(self, inputs: &[Dataset], attachments: &Attachments<'_>) -> Result<Dataset> {
        let column = self.column.as_ref().or(inputs[0].columns().first()).map_or("", String::as_str);
        let decoder = attachments.optional(self.decoder)?;
        inputs[0].add_transforms(column, self.transforms, decoder, self.salt, self.stands_alone)
    }
}

#[derive(Deserialize)]
pub(crate) struct TransformColumnsSpec {
    transform: Transform,
    #[serde(flatten)]
    columns: MappedColumns,
}

impl StepSpec for TransformColumnsSpec {
    fn build(self, inputs: &[Dataset], _: &Attachments<'_>) -> Result<Dataset> {
        let (taken, made) = self.columns.of(&inputs[0]);
        inputs[0].transform_columns(self.transform, &taken, &made)
    }
}

fn chain(transforms: Vec<Transform>) -> Result<Chain> {
    Chain::new(transforms).map_err(|fault| Error::Plan(fault.to_string()))
}

fn is_random(transforms: &[Transform]) -> bool {
    transforms.iter().any(Transform::is_random)
}

impl Dataset {
    /// Applies built-in transforms to a column. Consecutive calls on one column run as one pass, on all their workers.
    pub fn transform(&self, name: &str, transforms: Vec<Transform>) -> Result<Self> {
        self.add_transforms(name, transforms, None, None, false)
    }

    /// If the first transform cannot decode an image, `decoder` is given it.
    fn add_transforms(
        &self,
        name: &str,
        transforms: Vec<Transform>,
        decoder: Option<Arc<dyn Function>>,
        salt: Option<u64>,
        stands_alone: bool,
    ) -> Result<Self> {
        let column = self.columns.position(name)?;
        let decodes = transforms.iter().any(Transform::decodes);
        let fused =
            (decoder.is_none() && !stands_alone).then(|| self.step.fuse(self, column, &transforms, salt)).flatten();
        let longer = match fused {
            Some(fused) => fused?,
            None => Transformed::new(column, name, transforms, decoder, salt)?.after(self),
        };
        Ok(if decodes { longer.skip_undecodable() } else { longer })
    }

    /// Replaces the columns `inputs` with the `outputs` of a transform of several, such as [`Transform::MixUpBatch`].
    pub fn transform_columns(
        &self,
        transform: Transform,
        inputs: &[impl AsRef<str>],
        outputs: &[impl AsRef<str>],
    ) -> Result<Self> {
        let name = transform.name();
        let chain = chain(vec![transform])?;
        match chain.outputs() {
            Some(count) if count == outputs.len() => {
                let wiring = Wiring::new(&self.columns, inputs, outputs)?;
                let columns = wiring.columns.clone();
                Ok(self.then_with_columns(ColumnsTransformed { chain, wiring }, columns))
            }
            Some(count) => Err(Error::Plan(format!("{name} makes {count} columns; name each in output_columns"))),
            None => Err(Error::Plan(format!("{name} is a transform of one column"))),
        }
    }
}

/// The generators from which the rows of a task draw.
struct Draws {
    latest: Rng,
    /// For rows that are dealt to a worker, whose one generator goes on from task to task.
    kept: Option<(usize, Arc<ByWorker>)>,
}

type ByWorker = Mutex<BTreeMap<usize, Rng>>;

impl Draws {
    fn of_task(context: &StepContext) -> Self {
        let Some(worker) = context.worker else { return Self { latest: Rng::new(0), kept: None } };
        let generators = context.kept::<ByWorker>();
        let latest = lock(&generators).remove(&worker.number);
        let latest = latest.unwrap_or_else(|| Rng::mindspore(worker.seed, worker.number as u32));
        Self { latest, kept: Some((worker.number, generators)) }
    }

    fn of_row(&mut self, seed: u64) -> &mut Rng {
        if self.kept.is_none() {
            self.latest = Rng::new(seed);
        }
        &mut self.latest
    }
}

impl Drop for Draws {
    fn drop(&mut self) {
        if let Some((worker, generators)) = &self.kept {
            lock(generators).insert(*worker, std::mem::replace(&mut self.latest, Rng::new(0)));
        }
    }
}

/// With its index, a photo that comes again is decoded only around its crop.
type JpegIndexes = RowCache<JpegIndex, { 1 << 30 }>;

struct Transformed {
    column: usize,
    name: String,
    chain: Chain,
    /// Decodes what the chain's first transform cannot. It comes with the rest of the chain.
    fallback: Option<(Arc<dyn Function>, Chain)>,
    salt: Option<u64>,
    /// The workers of the earlier steps that were fused into it, or `None` if one of them named no number.
    earlier_workers: Option<usize>,
}

impl Transformed {
    fn new(
        column: usize,
        name: &str,
        transforms: Vec<Transform>,
        decoder: Option<Arc<dyn Function>>,
        salt: Option<u64>,
    ) -> Result<Self> {
        let decoder = decoder.filter(|_| transforms.first().is_some_and(Transform::decodes));
        let fallback = decoder.map(|decoder| chain(transforms[1..].into()).map(|rest| (decoder, rest))).transpose()?;
        let salt = salt.filter(|_| is_random(&transforms));
        Ok(Self { column, name: name.into(), chain: chain(transforms)?, fallback, salt, earlier_workers: Some(0) })
    }

    fn after(self, dataset: &Dataset) -> Dataset {
        let mut columns = dataset.columns.clone();
        if !self.chain.transforms().iter().all(|transform| matches!(transform, Transform::TypeCast { .. })) {
            columns.classes.mark_derived(&self.name);
        }
        dataset.then_with_columns(self, columns)
    }

    fn apply_to_block(
        &self,
        context: &StepContext,
        mut block: Block,
        keys: &[Key],
        scratch: &mut Scratch,
    ) -> Result<Block> {
        let mut output = Column::with_capacity(block.len());
        let mut draws = Draws::of_task(context);
        let indexes = self.chain.transforms()[0].decodes().then(|| context.cache::<JpegIndexes>());
        for (position, (input, seed)) in block.columns[self.column].iter().zip(context.seeds(keys)).enumerate() {
            check_interrupt()?;
            let Origin { stage, row } = block.origins[position];
            if let Some(indexes) = indexes {
                let unknown = if indexes.has_room() { Indexing::Wanted } else { Indexing::Off };
                *scratch.indexing() = indexes.get((stage, row)).map_or(unknown, Indexing::Known);
            }
            let outcome = self.apply(input, draws.of_row(seed ^ self.salt.unwrap_or(0)), scratch, &mut output);
            if let (Indexing::Made(index), Some(indexes)) = (std::mem::take(scratch.indexing()), indexes) {
                let bytes = index.memory();
                indexes.put((stage, row), Arc::new(index), bytes);
            }
            if scratch.take_patched() {
                context.warn_once(|| {
                    let origin = context.describe(block.origins[position]);
                    format!("the JPEG of {origin} lacks a part, which was filled in. Others like it are not reported")
                });
            }
            outcome.map_err(|cause| context.blame(&block.origins, RowError { position, cause }))?;
        }
        block.columns[self.column] = output;
        Ok(block)
    }

    fn apply(&self, input: Tensor<'_>, rng: &mut Rng, scratch: &mut Scratch, output: &mut Column) -> Result<(), Cause> {
        match (self.chain.apply(input, rng, scratch, output), &self.fallback) {
            (Err(cause), Some((decoder, rest))) if cause.is::<Undecodable>() => {
                let mut file = Column::default();
                file.push_copy(input);
                let pixels = checked_call(decoder.as_ref(), vec![file], &Call::of_rows(&[0], 1));
                rest.apply(pixels.map_err(|_| cause)?[0].get(0), rng, scratch, output)
            }
            (outcome, _) => outcome,
        }
    }
}

impl Step for Transformed {
    fn label(&self) -> String {
        let names: Vec<_> = self.chain.transforms().iter().map(Transform::name).collect();
        format!("map({}) of column {:?}", names.join(", "), self.name)
    }

    fn properties(&self, inputs: &[StreamProperties]) -> Properties {
        let same_items = inputs[0].same_items && !is_random(self.chain.transforms());
        let stream = StreamProperties { same_items, ..inputs[0] };
        Properties { shares_draws: self.salt.is_some(), ..Properties::new(stream, ResumeConstraint::Nothing) }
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
        job.then(context, input, move |context, block| {
            // It is taken out, so that a panic leaves nothing half done in it.
            let mut scratch = SCRATCH.take();
            let outcome = self.apply_to_block(context, block, &keys, &mut scratch);
            SCRATCH.set(scratch);
            outcome
        })
    }

    fn with_workers(&self, dataset: &Dataset, workers: usize) -> Dataset {
        Dataset { workers: self.earlier_workers.map(|earlier| earlier.saturating_add(workers)), ..dataset.clone() }
    }

    /// A chain draws from one generator, so transforms with a salt share it with no other that draws.
    fn fuse(&self, dataset: &Dataset, column: usize, more: &[Transform], salt: Option<u64>) -> Option<Result<Dataset>> {
        let own = self.chain.transforms();
        let salt = self.salt.or(salt.filter(|_| is_random(more)));
        let would_share_generator = salt.is_some() && is_random(own) && is_random(more);
        (column == self.column && !would_share_generator).then(|| {
            let decoder = self.fallback.as_ref().map(|(decoder, _)| decoder.clone());
            let step = Self::new(column, &self.name, [own, more].concat(), decoder, salt)?;
            Ok(Self { earlier_workers: dataset.workers, ..step }.after(&dataset.inputs[0]))
        })
    }
}

/// A transform of several columns.
struct ColumnsTransformed {
    chain: Chain,
    wiring: Wiring,
}

impl ColumnsTransformed {
    fn apply(&self, context: &StepContext, inputs: &[Column], keys: &[Key]) -> Result<Vec<Column>, RowError> {
        let mut outputs = Block::with_capacity(self.wiring.outputs, keys.len()).columns;
        let mut draws = Draws::of_task(context);
        for (position, seed) in context.seeds(keys).into_iter().enumerate() {
            let row: Vec<_> = inputs.iter().map(|column| column.get(position)).collect();
            let outcome = self.chain.apply_to_columns(&row, draws.of_row(seed), &mut outputs);
            outcome.map_err(|cause| RowError { position, cause })?;
        }
        Ok(outputs)
    }
}

impl Step for ColumnsTransformed {
    fn label(&self) -> String {
        format!("map({})", self.chain.transforms()[0].name())
    }

    fn properties(&self, inputs: &[StreamProperties]) -> Properties {
        Properties::new(StreamProperties { same_items: false, ..inputs[0] }, ResumeConstraint::Nothing)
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
            let made = self.wiring.replace(columns, |inputs| self.apply(context, &inputs, &keys));
            Ok(Block { columns: made.map_err(|error| context.blame(&origins, error))?, origins })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    fn parsed(json: &str) -> Vec<Transform> {
        vec![serde_json::from_str(json).unwrap()]
    }

    #[test]
    fn consecutive_transforms_run_as_one_step_on_all_their_workers() {
        let cast = |rows: Dataset, to| {
            rows.transform("id", parsed(&format!(r#"{{"op": "TypeCast", "data_type": "{to}"}}"#))).unwrap()
        };
        let twice = cast(cast(numbers(255, 2, vec![]), "uint8").with_workers(2), "uint64").with_workers(3);
        assert_eq!((twice.steps().count(), twice.workers), (2, Some(5)));
        assert_eq!(ids(&twice), [255, 0]);
    }

    #[test]
    fn a_transform_with_a_salt_is_fused_with_no_other_that_draws() {
        let flip = |rows: &Dataset, salt| {
            rows.add_transforms("id", parsed(r#"{"op": "RandomHorizontalFlip", "prob": 0.5}"#), None, salt, false)
                .unwrap()
        };
        let steps = |first, second| flip(&flip(&in_order(1), first), second).steps().count();
        assert_eq!([steps(None, None), steps(Some(1), None), steps(None, Some(1))], [2, 3, 3]);
    }
}
