//! The columns of several datasets side by side.

use std::sync::Arc;

use mindrecord::check_interrupt;

use super::{Flow, Needs, Properties, Step, Version};
use crate::block::Block;
use crate::engine::{Content, Cursor, Job, Pass, Site, Ticket, Tickets};
use crate::plan::distinct;
use crate::{Dataset, Error, Result};

struct Zip(usize);

impl Dataset {
    /// The columns of all the datasets side by side, as far as the shortest goes.
    pub fn zip(datasets: &[Self]) -> Result<Self> {
        if datasets.is_empty() {
            return Err(Error::Plan("at least one dataset is needed".into()));
        }
        let columns = distinct(datasets.iter().flat_map(|dataset| dataset.columns.iter().cloned()).collect())?;
        Ok(Self::new(Arc::new(Zip(datasets.len())), datasets, columns))
    }
}

impl Step for Zip {
    fn label(&self) -> String {
        "zip".into()
    }

    fn properties(&self, inputs: &[Flow]) -> Properties {
        let endless = inputs.iter().all(|input| input.endless);
        Properties::new(Flow { endless, ..Flow::joined(inputs).by_position() }, Needs::SameProportions)
    }

    fn outline(&self, _: Version) -> Option<String> {
        Some(format!("zip {}", self.0))
    }

    fn open(&self, site: &Site, pass: Pass) -> Result<Box<dyn Tickets>> {
        let flows = (0..self.0).map(|input| site.input_flow(input));
        let pass = Pass { once: pass.once && flows.clone().all(|flow| flow.endless), ..pass.cut() };
        let inputs = (0..self.0).map(|input| site.input(input, pass)).collect::<Result<_>>()?;
        let leaps = flows.into_iter().all(|flow| flow.seeks && flow.same_length);
        Ok(Box::new(Pairs { stage: site.stage, inputs, leaps }))
    }

    fn evaluate(&self, job: &mut Job<'_>, stage: usize, tickets: Vec<Ticket>) -> Result<Block> {
        let mut shares: Vec<Vec<Ticket>> = (0..self.0).map(|_| Vec::with_capacity(tickets.len())).collect();
        for ticket in tickets {
            let Content::Zip(members) = ticket.content else { unreachable!("a zip stage issues only pairings") };
            shares.iter_mut().zip(members).for_each(|(share, member)| share.push(member));
        }
        let mut joined = Block { columns: Vec::new(), origins: Vec::new() };
        for (&input, share) in job.run.stages[stage].inputs.iter().zip(shares) {
            let block = job.evaluate(input, share)?;
            joined.columns.extend(block.columns);
            if joined.origins.is_empty() {
                joined.origins = block.origins;
            }
        }
        Ok(joined)
    }
}

struct Pairs {
    stage: usize,
    inputs: Vec<Box<dyn Tickets>>,
    /// Whether every input skips by arithmetic. Otherwise none may get ahead, since it could be endless.
    leaps: bool,
}

impl Tickets for Pairs {
    fn next(&mut self) -> Result<Option<Ticket>> {
        let rows = self.inputs.iter_mut().map(|input| input.next()).collect::<Result<Option<Vec<_>>>>()?;
        Ok(rows.map(|rows| Ticket { stage: self.stage, key: rows[0].key, content: Content::Zip(rows) }))
    }

    fn skip(&mut self, count: u64) -> Result<u64> {
        let mut skipped = 0;
        while skipped < count {
            check_interrupt()?;
            let wanted = if self.leaps { count } else { 1 };
            let found = self.inputs.iter_mut().try_fold(wanted, |most, input| input.skip(most))?;
            skipped += found;
            if found < wanted {
                break;
            }
        }
        Ok(skipped)
    }

    fn cursor(&mut self) -> Result<Cursor> {
        Ok(Cursor::new([], self.inputs.iter_mut().map(|input| input.cursor()).collect::<Result<Vec<_>>>()?))
    }

    fn seek(&mut self, cursor: &Cursor) -> Result<()> {
        self.inputs.iter_mut().enumerate().try_for_each(|(number, input)| input.seek(cursor.input(number)?))
    }
}
