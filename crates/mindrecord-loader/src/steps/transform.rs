//! Built-in transforms of one column.

use std::sync::Arc;

use mindrecord::check_interrupt;

use super::{Flow, Needs, Properties, Step, Version};
use crate::block::Block;
use crate::engine::{Job, Pass, Site, Ticket, Tickets};
use crate::transforms::{Chain, Transform, Undecodable};
use crate::wiring::checked_call;
use crate::{Call, Cause, Column, Dataset, Error, Function, Result, Rng, RowError, Tensor};

struct Transformed {
    column: usize,
    name: String,
    chain: Chain,
    /// Decodes what the chain's first transform cannot. It comes with the rest of the chain.
    fallback: Option<(Arc<dyn Function>, Chain)>,
}

fn decodes(transform: &Transform) -> bool {
    transform.decodes()
}

impl Dataset {
    /// Applies built-in transforms to a column. Consecutive calls on one column run as one pass.
    pub fn transform(&self, name: &str, transforms: Vec<Transform>) -> Result<Self> {
        self.transform_or_else(name, transforms, None)
    }

    /// As [`transform`](Self::transform). If the first transform cannot decode an image, `decoder` is given it.
    pub fn transform_or_else(
        &self,
        name: &str,
        transforms: Vec<Transform>,
        decoder: Option<Arc<dyn Function>>,
    ) -> Result<Self> {
        let (column, before) = (self.position(name)?, if self.skips_images() { &self.inputs[0] } else { self });
        let last = before.last::<Transformed>().filter(|last| last.column == column && decoder.is_none());
        let decoder = last.and_then(|last| last.fallback.as_ref()).map(|fallback| fallback.0.clone()).or(decoder);
        let transforms = [last.map_or(&[][..], |last| last.chain.transforms()), &transforms].concat();
        let fallback = decoder.filter(|_| transforms.first().is_some_and(decodes));
        let fallback =
            fallback.map(|decoder| Chain::new(transforms[1..].into()).map(|rest| (decoder, rest))).transpose()?;
        let may_skip = transforms.iter().any(decodes) || (last.is_some() && self.skips_images());
        let step = Transformed { column, name: name.into(), chain: Chain::new(transforms)?, fallback };
        let longer = match last {
            Some(_) => Self { workers: before.workers, ..before.inputs[0].then(step) },
            None => self.then(step),
        };
        Ok(if may_skip { longer.skip_undecodable() } else { longer })
    }

    /// Replaces the columns `inputs` with the `outputs` of a transform of several, such as [`Transform::MixUpBatch`].
    pub fn transform_columns(
        &self,
        transform: Transform,
        inputs: &[impl AsRef<str>],
        outputs: &[impl AsRef<str>],
    ) -> Result<Self> {
        let (name, chain) = (transform.name(), Chain::new(vec![transform])?);
        match chain.0.outputs() {
            Some(count) if count == outputs.len() => self.map(Arc::new(Joint(chain, count)), inputs, outputs),
            Some(count) => Err(Error::Plan(format!("{name} makes {count} columns; name each in output_columns"))),
            None => Err(Error::Plan(format!("{name} is a transform of one column"))),
        }
    }

    pub(crate) fn is_transform(&self) -> bool {
        self.last::<Transformed>().is_some()
    }
}

impl Step for Transformed {
    fn label(&self) -> String {
        let names: Vec<_> = self.chain.transforms().iter().map(Transform::name).collect();
        format!("map({}) of column {:?}", names.join(", "), self.name)
    }

    fn properties(&self, inputs: &[Flow]) -> Properties {
        let same_items = inputs[0].same_items && !self.chain.transforms().iter().any(Transform::is_random);
        Properties::new(Flow { same_items, ..inputs[0] }, Needs::Nothing)
    }

    fn outline(&self, _: Version) -> Option<String> {
        None
    }

    fn open(&self, site: &Site, pass: Pass) -> Result<Box<dyn Tickets>> {
        site.input(0, pass)
    }

    fn evaluate(&self, job: &mut Job<'_>, stage: usize, tickets: Vec<Ticket>) -> Result<Block> {
        let seeds = job.seeds(stage, &tickets);
        let mut block = job.input(stage, tickets)?;
        let mut output = Column::with_capacity(block.len());
        for (position, (input, seed)) in block.columns[self.column].iter().zip(seeds).enumerate() {
            check_interrupt()?;
            let outcome = self.apply(input, seed, job, &mut output);
            if job.scratch.take_patched() {
                job.run.warn_once(stage, || {
                    let origin = job.describe(block.origins[position]);
                    format!("the JPEG of {origin} lacks a part, which was filled in. Others like it are not reported")
                });
            }
            outcome.map_err(|cause| job.blame(stage, &block.origins, RowError { position, cause }))?;
        }
        block.columns[self.column] = output;
        Ok(block)
    }
}

impl Transformed {
    fn apply(&self, input: Tensor<'_>, seed: u64, job: &mut Job<'_>, output: &mut Column) -> Result<(), Cause> {
        match (self.chain.apply(input, &mut Rng::new(seed), job.scratch, output), &self.fallback) {
            (Err(cause), Some((decoder, rest))) if cause.is::<Undecodable>() => {
                let mut file = Column::default();
                file.push_copy(input);
                let pixels = checked_call(decoder.as_ref(), vec![file], &Call { seeds: &[seed], batch: None }, 1);
                rest.apply(pixels.map_err(|_| cause)?[0].get(0), &mut Rng::new(seed), job.scratch, output)
            }
            (outcome, _) => outcome,
        }
    }
}

/// A transform of several columns, and how many it makes.
struct Joint(Chain, usize);

impl Function for Joint {
    fn name(&self) -> String {
        self.0.transforms()[0].name().into()
    }

    fn call(&self, inputs: Vec<Column>, call: &Call<'_>) -> Result<Vec<Column>, RowError> {
        let mut outputs = Block::with_capacity(self.1, call.seeds.len()).columns;
        for (position, &seed) in call.seeds.iter().enumerate() {
            let row: Vec<_> = inputs.iter().map(|column| column.get(position)).collect();
            self.0
                .0
                .apply_to_columns(&row, &mut Rng::new(seed), &mut outputs)
                .map_err(|cause| RowError { position, cause })?;
        }
        Ok(outputs)
    }
}
