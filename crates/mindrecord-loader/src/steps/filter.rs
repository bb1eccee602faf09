//! Keeping the rows that a user's function passes.

use std::sync::Arc;

use super::{Flow, Needs, Properties, Step, Version};
use crate::block::Block;
use crate::engine::{Job, Kept, Output, Pass, Site, Ticket, Tickets, gather, sifted};
use crate::wiring::checked_call;
use crate::{Call, Dataset, Function, Result};

struct Filter {
    function: Arc<dyn Function>,
    inputs: Vec<usize>,
}

impl Dataset {
    /// Keeps the rows for which a function of these columns is true. Resuming runs it again on the epoch so far.
    pub fn filter(&self, function: Arc<dyn Function>, inputs: &[impl AsRef<str>]) -> Result<Self> {
        Ok(self.then(Filter { function, inputs: self.positions(inputs)? }))
    }
}

impl Step for Filter {
    fn label(&self) -> String {
        format!("filter({})", self.function.name())
    }

    fn properties(&self, inputs: &[Flow]) -> Properties {
        let flow = Flow { seeks: false, sized: false, same_length: inputs[0].same_items, ..inputs[0] };
        Properties { runs_user_code: true, ..Properties::new(flow, Needs::SameInput) }
    }

    fn outline(&self, _: Version) -> Option<String> {
        Some("filter".into())
    }

    fn open(&self, site: &Site, pass: Pass) -> Result<Box<dyn Tickets>> {
        sifted(site, pass, keep)
    }

    fn evaluate(&self, job: &mut Job<'_>, stage: usize, tickets: Vec<Ticket>) -> Result<Block> {
        gather(job.plan(stage).columns.len(), tickets)
    }
}

fn keep(job: &mut Job<'_>, stage: usize, tickets: Vec<Ticket>) -> Result<Output> {
    let Filter { function, inputs } = job.plan(stage).last().expect("a filter started these workers");
    let (keys, seeds): (Vec<_>, _) = (tickets.iter().map(|ticket| ticket.key).collect(), job.seeds(stage, &tickets));
    let (block, call) = (job.input(stage, tickets)?, Call { seeds: &seeds, batch: None });
    let arguments = inputs.iter().map(|&column| block.columns[column].copy(0..block.len())).collect();
    let verdicts = job.in_turn(stage, || checked_call(function.as_ref(), arguments, &call, 1));
    let verdicts = verdicts.map_err(|error| job.blame(stage, &block.origins, error))?;
    let mut kept = Kept::new(block.columns.len(), block.len());
    let passing = verdicts[0].iter().enumerate().filter(|(_, verdict)| verdict.bytes.iter().any(|&byte| byte != 0));
    passing.for_each(|(row, _)| kept.push(&block, row, keys[row]));
    Ok(kept.0)
}
