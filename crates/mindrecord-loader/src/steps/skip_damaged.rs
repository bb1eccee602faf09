//! Leaving out the rows that a source finds damaged.

use super::source::Stored;
use super::{Flow, Needs, Properties, Step, Version};
use crate::block::Block;
use crate::engine::{Content, Job, Kept, Output, Pass, Site, Ticket, Tickets, gather, lock, sifted};
use crate::{Dataset, Error, Result, Skipped};

struct SkipDamaged;

impl Dataset {
    /// Goes on past the rows of a source that are damaged; [`Loader::skipped`](crate::Loader::skipped) lists them.
    /// Sizes are then upper bounds, and resuming reads the epoch's earlier rows again.
    pub fn skip_damaged(&self) -> Result<Self> {
        if self.last::<Stored>().is_none() && !self.is_sharded_source() {
            return Err(Error::Plan("damaged rows can be skipped only right after their source".into()));
        }
        Ok(self.then(SkipDamaged))
    }
}

impl Step for SkipDamaged {
    fn label(&self) -> String {
        "skip damaged".into()
    }

    fn properties(&self, inputs: &[Flow]) -> Properties {
        Properties::new(Flow { seeks: false, same_length: inputs[0].same_items, ..inputs[0] }, Needs::SameInput)
    }

    fn outline(&self, _: Version) -> Option<String> {
        Some(self.label())
    }

    fn open(&self, site: &Site, pass: Pass) -> Result<Box<dyn Tickets>> {
        if pass.counting { site.input(0, pass) } else { sifted(site, pass, keep) }
    }

    fn evaluate(&self, job: &mut Job<'_>, stage: usize, tickets: Vec<Ticket>) -> Result<Block> {
        gather(job.plan(stage).columns.len(), tickets)
    }
}

fn keep(job: &mut Job<'_>, stage: usize, tickets: Vec<Ticket>) -> Result<Output> {
    let copy = |ticket: &Ticket| Ticket { content: Content::Stored(ticket.stored_row()), ..*ticket };
    match job.input(stage, tickets.iter().map(copy).collect()) {
        Err(Error::Dataset(mindrecord::Error::Damaged { .. })) => {}
        whole => return Ok((whole?, tickets.iter().map(|ticket| ticket.key).collect())),
    }
    let mut kept = Kept::new(job.plan(stage).columns.len(), tickets.len());
    for ticket in tickets {
        let key = ticket.key;
        match job.input(stage, vec![ticket]) {
            Err(Error::Dataset(mindrecord::Error::Damaged { path, row: Some(row), reason })) => {
                lock(&job.run.skipped).insert(Skipped { path, row, reason });
            }
            block => kept.push(&block?, 0, key),
        }
    }
    Ok(kept.0)
}
