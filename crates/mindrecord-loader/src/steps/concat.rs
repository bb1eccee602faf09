//! The rows of several datasets in turn.

use std::sync::Arc;

use super::shares::Shares;
use super::{Flow, Needs, Properties, Step, Version};
use crate::block::Block;
use crate::engine::{InTurn, Job, Pass, Passes, Site, Ticket, Tickets};
use crate::{Dataset, Error, Result, Sharding};

pub(super) struct Concat(usize);

impl Dataset {
    /// The rows of each dataset in turn. They need the same columns in the same order.
    pub fn concat(datasets: &[Self]) -> Result<Self> {
        Ok(Self::new(Arc::new(Concat(datasets.len())), datasets, Self::common_columns(datasets)?))
    }

    /// One rank's share of a concatenation, dealt out as MindSpore does: a block of each dataset, and no row twice.
    ///
    /// Each dataset comes with its size. One whose source has a [`Sampler::Sharded`](crate::Sampler::Sharded) keeps
    /// that order. Of any other, each rank has the same rows in every epoch.
    pub fn concat_sharded(datasets: &[(Self, u64)], sharding: &Sharding) -> Result<Self> {
        sharding.check()?;
        let starts = datasets.iter().scan(0, |end, (_, size)| Some(std::mem::replace(end, *end + size)));
        let block = |((dataset, size), before): (&(Self, u64), u64)| {
            dataset.following(before).unwrap_or_else(|| dataset.block_after(before, *size, sharding))
        };
        let blocks: Vec<Self> = datasets.iter().zip(starts).map(block).collect();
        Ok(Self::concat(&blocks)?.then(Shares::new(&Sharding { equal: false, ..sharding.clone() }, None)))
    }

    pub(super) fn common_columns(datasets: &[Self]) -> Result<Arc<[String]>> {
        let first = datasets.first().ok_or_else(|| Error::Plan("at least one dataset is needed".into()))?;
        match datasets.iter().find(|other| other.columns != first.columns) {
            Some(other) => Err(Error::Plan(format!(
                "columns {:?} cannot follow columns {:?}; use project or rename to make them the same",
                other.columns, first.columns
            ))),
            None => Ok(first.columns.clone()),
        }
    }
}

impl Step for Concat {
    fn label(&self) -> String {
        "concat".into()
    }

    fn properties(&self, inputs: &[Flow]) -> Properties {
        Properties::new(Flow::joined(inputs), Needs::Nothing)
    }

    fn outline(&self, _: Version) -> Option<String> {
        Some(format!("concat {}", self.0))
    }

    fn open(&self, site: &Site, pass: Pass) -> Result<Box<dyn Tickets>> {
        InTurn::open(Inputs { site: site.clone(), pass })
    }

    fn evaluate(&self, job: &mut Job<'_>, stage: usize, tickets: Vec<Ticket>) -> Result<Block> {
        job.any_input(stage, tickets)
    }
}

struct Inputs {
    site: Site,
    pass: Pass,
}

impl Passes for Inputs {
    fn open(&mut self, turn: u64, _: u64) -> Result<Option<Box<dyn Tickets>>> {
        (turn < self.site.inputs() as u64).then(|| self.site.input(turn as usize, self.pass)).transpose()
    }

    fn alike(&mut self, _: u64) -> Result<(u64, u64)> {
        Ok((0, 0))
    }
}
