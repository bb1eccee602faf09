//! Built-in transforms of one column.

use std::sync::Arc;

use mindrecord::check_interrupt;

use super::{Flow, Needs, Properties, Step, Version};
use crate::block::Block;
use crate::engine::{Job, Pass, Site, Ticket, Tickets};
use crate::transforms::{Chain, Transform};
use crate::{Column, Dataset, Result, Rng, RowError};

struct Transformed {
    column: usize,
    name: String,
    chain: Chain,
}

impl Dataset {
    /// Applies built-in transforms to a column. Consecutive calls on one column run as one pass.
    pub fn transform(&self, name: &str, transforms: Vec<Transform>) -> Result<Self> {
        let column = self.position(name)?;
        let step = |transforms| Chain::new(transforms).map(|chain| Transformed { column, name: name.into(), chain });
        let Some(last) = self.last::<Transformed>().filter(|last| last.column == column) else {
            return Ok(self.then(step(transforms)?));
        };
        let fused = Arc::new(step([last.chain.transforms(), &transforms].concat())?);
        Ok(Self { workers: self.workers, ..Self::new(fused, &self.inputs, self.columns.clone()) })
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
            let outcome = self.chain.apply(input, &mut Rng::new(seed), job.scratch, &mut output);
            outcome.map_err(|cause| job.blame(stage, &block.origins, RowError { position, cause }))?;
        }
        block.columns[self.column] = output;
        Ok(block)
    }
}
