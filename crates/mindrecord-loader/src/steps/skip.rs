//! Leaving out the start of each epoch.

use super::{Flow, Needs, Properties, Step, Version};
use crate::block::Block;
use crate::engine::{Cursor, Job, Pass, Site, Ticket, Tickets};
use crate::{Dataset, Result};

pub(super) struct Skip(u64);

impl Dataset {
    /// Leaves out the first rows of each epoch.
    pub fn skip(&self, count: u64) -> Self {
        self.then(Skip(count))
    }
}

impl Step for Skip {
    fn label(&self) -> String {
        format!("skip({})", self.0)
    }

    fn properties(&self, inputs: &[Flow]) -> Properties {
        match self.0 {
            0 => Properties::new(inputs[0], Needs::Nothing),
            _ => Properties::new(inputs[0].by_position(), Needs::SameWidth),
        }
    }

    fn outline(&self, _: Version) -> Option<String> {
        Some(format!("skip {}", self.0))
    }

    fn open(&self, site: &Site, pass: Pass) -> Result<Box<dyn Tickets>> {
        Ok(skipping(site.input(0, pass)?, self.0))
    }

    fn evaluate(&self, job: &mut Job<'_>, stage: usize, tickets: Vec<Ticket>) -> Result<Block> {
        job.input(stage, tickets)
    }
}

/// A stream without its first tickets. They are skipped on the thread that first draws.
pub(crate) fn skipping(input: Box<dyn Tickets>, count: u64) -> Box<dyn Tickets> {
    Box::new(Skipping { input, left: count })
}

struct Skipping {
    input: Box<dyn Tickets>,
    left: u64,
}

impl Skipping {
    #[inline]
    fn rest(&mut self) -> Result<&mut dyn Tickets> {
        if self.left > 0 {
            self.input.skip(std::mem::take(&mut self.left))?;
        }
        Ok(self.input.as_mut())
    }
}

impl Tickets for Skipping {
    fn next(&mut self) -> Result<Option<Ticket>> {
        self.rest()?.next()
    }

    fn skip(&mut self, count: u64) -> Result<u64> {
        self.rest()?.skip(count)
    }

    fn cursor(&mut self) -> Result<Cursor> {
        Ok(Cursor::new([self.left], [self.input.cursor()?]))
    }

    fn seek(&mut self, cursor: &Cursor) -> Result<()> {
        [self.left] = cursor.at()?;
        self.input.seek(cursor.input(0)?)
    }
}
