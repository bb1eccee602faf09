//! Making one epoch of several.

use super::{Flow, Needs, Properties, Step, Version};
use crate::block::Block;
use crate::engine::{EMPTY_PASSES, InTurn, Job, Pass, Passes, Site, Ticket, Tickets};
use crate::{Dataset, Result};

pub(crate) struct Repeat(pub Option<u64>);

impl Dataset {
    /// Makes one epoch of this many, or with `None` of endlessly many.
    pub fn repeat(&self, count: Option<u64>) -> Self {
        self.then(Repeat(count))
    }
}

impl Step for Repeat {
    fn label(&self) -> String {
        format!("repeat({})", self.0.map(|count| count.to_string()).unwrap_or_default())
    }

    fn properties(&self, inputs: &[Flow]) -> Properties {
        Properties::new(Flow { endless: inputs[0].endless || self.0.is_none(), ..inputs[0] }, Needs::Nothing)
    }

    fn outline(&self, _: Version) -> Option<String> {
        Some(format!("repeat {}", self.0.unwrap_or(0)))
    }

    fn open(&self, site: &Site, pass: Pass) -> Result<Box<dyn Tickets>> {
        InTurn::open(Repeats { site: site.clone(), pass, count: self.0.or(pass.once.then_some(1)), length: None })
    }

    fn evaluate(&self, job: &mut Job<'_>, stage: usize, tickets: Vec<Ticket>) -> Result<Block> {
        job.input(stage, tickets)
    }
}

struct Repeats {
    site: Site,
    pass: Pass,
    count: Option<u64>,
    length: Option<u64>,
}

impl Repeats {
    fn pass(&self, turn: u64) -> Pass {
        self.pass.repeated(self.count.unwrap_or(1), turn)
    }
}

impl Passes for Repeats {
    fn open(&mut self, turn: u64, empty: u64) -> Result<Option<Box<dyn Tickets>>> {
        // An endless repeat of nothing must end.
        let patience = if self.site.input_flow(0).same_length { 1 } else { EMPTY_PASSES };
        let goes_on = self.count.map_or(empty < patience, |count| turn < count);
        goes_on.then(|| self.site.input(0, self.pass(turn))).transpose()
    }

    fn alike(&mut self, turn: u64) -> Result<(u64, u64)> {
        let (flow, turns) = (self.site.input_flow(0), self.count.unwrap_or(u64::MAX).saturating_sub(turn));
        // A stream that is repeated for ever may itself be endless, so only a finite repeat measures one.
        let trusted = self.pass.counting && flow.same_length && !flow.endless && self.count.is_some();
        if !(flow.is_steady() || trusted) || turns < 2 {
            return Ok((0, 0));
        }
        let length = self.length.map_or_else(|| self.site.input_length(0, self.pass(turn)), Ok)?;
        Ok((turns, *self.length.insert(length)))
    }
}
