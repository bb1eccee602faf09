//! Leaving out the rows that a source finds damaged, and the images that cannot be decoded.

use super::source::Stored;
use super::{Flow, Needs, Properties, Step, Version};
use crate::block::Block;
use crate::engine::{Content, Job, Kept, Output, Pass, Site, Ticket, Tickets, gather, lock, sifted};
use crate::transforms::Undecodable;
use crate::{Dataset, Error, Result, Skipped};

#[derive(PartialEq)]
pub(crate) enum SkipDamaged {
    Rows,
    /// It changes neither outlines nor seeds, so states from before it existed go on.
    Images,
}

impl Dataset {
    /// Goes on past the rows of a source that are damaged; [`Loader::skipped`](crate::Loader::skipped) lists them.
    /// Sizes are then upper bounds, and resuming reads the epoch's earlier rows again.
    pub fn skip_damaged(&self) -> Result<Self> {
        if self.last::<Stored>().is_none() && !self.is_sharded_source() {
            return Err(Error::Plan("damaged rows can be skipped only right after their source".into()));
        }
        Ok(self.then(SkipDamaged::Rows))
    }

    /// If damaged rows are skipped, so are those on which the steps so far fail with [`Undecodable`].
    /// A transform that decodes adds this by itself.
    pub fn skip_undecodable(&self) -> Self {
        if self.skips_damage() && !self.skips_images() { self.then(SkipDamaged::Images) } else { self.clone() }
    }

    pub(crate) fn skips_images(&self) -> bool {
        self.last() == Some(&SkipDamaged::Images)
    }

    fn skips_damage(&self) -> bool {
        self.last::<SkipDamaged>().is_some() || self.inputs.iter().any(Self::skips_damage)
    }
}

impl Step for SkipDamaged {
    fn label(&self) -> String {
        if *self == Self::Rows { "skip damaged" } else { "skip undecodable" }.into()
    }

    fn properties(&self, inputs: &[Flow]) -> Properties {
        let same_length = if *self == Self::Rows { inputs[0].same_items } else { inputs[0].same_length };
        Properties::new(Flow { seeks: false, same_length, ..inputs[0] }, Needs::SameInput)
    }

    fn outline(&self, _: Version) -> Option<String> {
        (*self == Self::Rows).then(|| self.label())
    }

    fn open(&self, site: &Site, pass: Pass) -> Result<Box<dyn Tickets>> {
        if pass.counting { site.input(0, pass) } else { sifted(site, pass, keep) }
    }

    fn evaluate(&self, job: &mut Job<'_>, stage: usize, tickets: Vec<Ticket>) -> Result<Block> {
        gather(job.plan(stage).columns.len(), tickets)
    }
}

fn keep(job: &mut Job<'_>, stage: usize, tickets: Vec<Ticket>) -> Result<Output> {
    match job.input(stage, tickets.clone()) {
        Err(Error::Dataset(mindrecord::Error::Damaged { .. })) => {}
        Err(Error::Stage { cause, .. }) if cause.is::<Undecodable>() => {}
        whole => return Ok((whole?, tickets.iter().map(|ticket| ticket.key).collect())),
    }
    let mut kept = Kept::new(job.plan(stage).columns.len(), tickets.len());
    for ticket in tickets {
        let outcome = job.input(stage, vec![ticket.clone()]);
        match outcome.as_ref().err().and_then(|error| skipped(job, stage, &ticket, error)) {
            Some(skipped) => drop(lock(&job.run.skipped).insert(skipped)),
            None => kept.push(&outcome?, 0, ticket.key),
        }
    }
    Ok(kept.0)
}

/// The row, if it is one that may be left out.
fn skipped(job: &Job<'_>, stage: usize, ticket: &Ticket, error: &Error) -> Option<Skipped> {
    match (error, &ticket.content) {
        (Error::Dataset(mindrecord::Error::Damaged { path, row, reason }), _) if !job.plan(stage).skips_images() => {
            Some(Skipped { path: path.clone(), row: (*row)?, reason: reason.clone() })
        }
        (Error::Stage { cause, .. }, Content::Ready(block, row)) if cause.is::<Undecodable>() => {
            let origin = block.origins[*row];
            let (path, row) = job.plan(origin.stage).last::<Stored>()?.source.locate(origin.row)?;
            Some(Skipped { path, row, reason: cause.to_string() })
        }
        (_, Content::Zip(members)) => members.iter().find_map(|member| skipped(job, stage, member, error)),
        _ => None,
    }
}
