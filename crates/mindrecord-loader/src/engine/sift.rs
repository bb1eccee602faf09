//! For the steps that must see rows in order to drop some. Workers of their own make the rows.

use std::sync::Arc;

use super::workers::Make;
use super::{Account, Content, Counted, Key, Output, Pass, Site, Ticket, Tickets, Workers};
use crate::Result;
use crate::block::Block;

/// The rows that a job keeps.
pub(crate) struct Kept(pub Output);

impl Kept {
    pub fn new(columns: usize, rows: usize) -> Self {
        Self((Block::with_capacity(columns, rows), Vec::new()))
    }

    pub fn push(&mut self, block: &Block, row: usize, key: Key) {
        self.0.0.push_copy(block, row);
        self.0.1.push(key);
    }
}

/// The tickets of the rows that `keep` makes of the input's tickets.
pub(crate) fn sifted(site: &Site, pass: Pass, keep: Make) -> Result<Box<dyn Tickets>> {
    let (site, pass, mut workers) = (site.clone(), Pass { counting: false, ..pass }, None);
    let (mut block, mut keys) = (Arc::new(Block::with_capacity(0, 0)), Vec::new().into_iter().enumerate());
    Counted::open(None, move || {
        loop {
            if let Some((row, key)) = keys.next() {
                return Ok(Some(Ticket { stage: site.stage, key, content: Content::Ready(block.clone(), row) }));
            }
            let workers = match &mut workers {
                Some(workers) => workers,
                none => none.insert(Workers::start(&site.run, site.stage, site.input(0, pass)?, keep)?),
            };
            mindrecord::check_interrupt()?;
            let Some(kept) = site.run.clocks.time(Account::Idle, || workers.next())? else { return Ok(None) };
            (block, keys) = (Arc::new(kept.0), kept.1.into_iter().enumerate());
        }
    })
}

/// Evaluates tickets that hold finished rows.
pub(crate) fn gather(columns: usize, tickets: Vec<Ticket>) -> Result<Block> {
    let mut block = Block::with_capacity(columns, tickets.len());
    for ticket in tickets {
        let Content::Ready(from, row) = ticket.content else { unreachable!("this stage issues only finished rows") };
        block.push_copy(&from, row);
    }
    Ok(block)
}
