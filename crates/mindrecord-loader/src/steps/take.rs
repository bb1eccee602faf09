//! Ending each epoch early.

use super::{Flow, Needs, Properties, Step, Version};
use crate::block::Block;
use crate::engine::{Cursor, Job, Pass, Site, Ticket, Tickets};
use crate::{Dataset, Result};

pub(super) struct Take(u64);

impl Dataset {
    /// Ends each epoch after this many rows.
    pub fn take(&self, count: u64) -> Self {
        self.then(Take(count))
    }
}

impl Step for Take {
    fn label(&self) -> String {
        format!("take({})", self.0)
    }

    fn properties(&self, inputs: &[Flow]) -> Properties {
        Properties::new(Flow { endless: false, ..inputs[0].by_position() }, Needs::SameWidth)
    }

    fn outline(&self, _: Version) -> Option<String> {
        Some(format!("take {}", self.0))
    }

    fn open(&self, site: &Site, pass: Pass) -> Result<Box<dyn Tickets>> {
        Ok(Box::new(Taking { input: site.input(0, Pass { once: false, ..pass.cut() })?, left: self.0 }))
    }

    fn evaluate(&self, job: &mut Job<'_>, stage: usize, tickets: Vec<Ticket>) -> Result<Block> {
        job.input(stage, tickets)
    }
}

struct Taking {
    input: Box<dyn Tickets>,
    left: u64,
}

impl Tickets for Taking {
    fn next(&mut self) -> Result<Option<Ticket>> {
        let ticket = if self.left == 0 { None } else { self.input.next()? };
        self.left -= u64::from(ticket.is_some());
        Ok(ticket)
    }

    fn skip(&mut self, count: u64) -> Result<u64> {
        self.input.skip(count.min(self.left)).inspect(|skipped| self.left -= skipped)
    }

    fn cursor(&mut self) -> Result<Cursor> {
        Ok(Cursor::new([self.left], [self.input.cursor()?]))
    }

    fn seek(&mut self, cursor: &Cursor) -> Result<()> {
        [self.left] = cursor.at()?;
        self.input.seek(cursor.input(0)?)
    }
}
