//! One rank's share of any stream that can seek.

use super::{Flow, Needs, Properties, Spread, Step, Version};
use crate::block::Block;
use crate::engine::{Cursor, Job, Pass, Site, Ticket, Tickets};
use crate::random::derive;
use crate::{Dataset, Error, Result, Sharding};

struct Shard {
    count: u64,
    id: u64,
    equal: bool,
}

impl Dataset {
    /// Takes the items at positions `id`, `id + count` and so on. With `equal`, the last items, which not every rank
    /// would get, are left out. All ranks need the same [shared seed](crate::Loader::with_shared_seed).
    pub fn shard(&self, count: u64, id: u64, equal: bool) -> Result<Self> {
        Sharding::new(count, id, 0).check()?;
        if !self.flow().seeks {
            return Err(Error::Plan(
                "shard cannot follow a filter, a generator or the skipping of damaged rows, since each rank would have \
                 to read all rows; shard before them, or select the rows with where"
                    .into(),
            ));
        }
        Ok(self.then(Shard { count, id, equal }))
    }
}

impl Step for Shard {
    fn label(&self) -> String {
        format!("shard({}, {})", self.count, self.id)
    }

    fn properties(&self, inputs: &[Flow]) -> Properties {
        let flow = Flow { rank: derive(inputs[0].rank, self.id), ..inputs[0].by_position() };
        Properties { spread: Some(Spread::Ranks(self.count)), ..Properties::new(flow, Needs::Nothing) }
    }

    fn outline(&self, _: Version) -> Option<String> {
        Some(format!("shard {}", self.equal))
    }

    fn open(&self, site: &Site, pass: Pass) -> Result<Box<dyn Tickets>> {
        let (count, id) = site.rank(self.count, self.id);
        Ok(Box::new(Rounds { input: site.input(0, site.shared(pass))?, shard: Self { count, id, ..*self } }))
    }

    fn evaluate(&self, job: &mut Job<'_>, stage: usize, tickets: Vec<Ticket>) -> Result<Block> {
        job.input(stage, tickets)
    }
}

/// It moves its input on by a whole round of the ranks at a time, so the input's cursor counts what all of them have
/// consumed, and serves for any number.
struct Rounds {
    input: Box<dyn Tickets>,
    shard: Shard,
}

impl Tickets for Rounds {
    fn next(&mut self) -> Result<Option<Ticket>> {
        let Shard { count, id, equal } = self.shard;
        self.input.skip(id)?;
        let (ticket, after) = (self.input.next()?, count - id - 1);
        let is_whole = self.input.skip(after)? == after;
        Ok(ticket.filter(|_| is_whole || !equal))
    }

    fn skip(&mut self, rounds: u64) -> Result<u64> {
        let Shard { count, id, equal } = self.shard;
        let items = self.input.skip(rounds.saturating_mul(count))?;
        // Only an endless input has this many.
        Ok(if items == u64::MAX { rounds } else { items / count + u64::from(!equal && items % count > id) })
    }

    fn cursor(&mut self) -> Result<Cursor> {
        self.input.cursor()
    }

    fn seek(&mut self, cursor: &Cursor) -> Result<()> {
        self.input.seek(cursor)
    }
}
