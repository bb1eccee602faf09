//! Sharding where each rank has an order of its own, as MindSpore deals out a source or a concatenation.
//!
//! The input gives the share of whichever rank it is asked for. If the ranks take an item in turn, they consume one
//! sequence, and the cursor counts its items. Other ranks finish that sequence, and start the next pass afresh.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::{Arc, Mutex};

use super::{Flow, Needs, Properties, Spread, Step, Version};
use crate::block::Block;
use crate::engine::{Cursor, Job, Pass, Site, Ticket, Tickets};
use crate::random::derive;
use crate::{Error, Result, Sharding};

/// A state that claims more ranks than this is refused, since each of them is retraced.
pub(crate) const MAX_RANKS: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub(crate) struct Shares {
    count: u64,
    id: u64,
    /// Whether the rest of a sequence is filled up from its start, so that it divides among the ranks.
    equal: bool,
    /// From here on the sequence only repeats rows.
    distinct: Option<u64>,
}

impl Shares {
    pub(super) fn new(sharding: &Sharding, distinct: Option<u64>) -> Self {
        let equal = sharding.equal && !matches!(sharding.share, crate::Share::Offset(_));
        Self { count: sharding.count, id: sharding.id, equal, distinct }
    }
}

impl Step for Shares {
    fn label(&self) -> String {
        format!("shard({}, {})", self.count, self.id)
    }

    fn properties(&self, inputs: &[Flow]) -> Properties {
        let flow = Flow { rank: derive(inputs[0].rank, self.id), ..inputs[0] };
        Properties { spread: Some(Spread::Ranks(self.count)), ..Properties::new(flow, Needs::SameInput) }
    }

    fn outline(&self, version: Version) -> Option<String> {
        (version == Version::Two).then(|| "shares".into())
    }

    fn open(&self, site: &Site, pass: Pass) -> Result<Box<dyn Tickets>> {
        let ((count, id), pass) = (site.rank(self.count, self.id), site.shared(pass));
        let own = site.input(0, Pass { rank: Some((count, id)), ..pass })?;
        let shares = Self { count, id, ..*self };
        Ok(Box::new(Dealt { site: site.clone(), pass, shares, own, asked: 0, handed: None }))
    }

    fn evaluate(&self, job: &mut Job<'_>, stage: usize, tickets: Vec<Ticket>) -> Result<Block> {
        job.input(stage, tickets)
    }
}

/// The items of all the ranks, with each taking one in turn until it has no more.
struct Sequence {
    /// Of each rank's share.
    lengths: Vec<u64>,
    shortest: u64,
    total: u64,
}

impl Sequence {
    /// The items that are consumed when each rank has asked for `rounds`.
    fn consumed(&self, rounds: u64) -> u64 {
        self.lengths.iter().fold(0, |sum: u64, length| sum.saturating_add(rounds.min(*length))).min(self.total)
    }

    /// The round in which a position below the total comes, and its place in that round.
    fn round(&self, position: u64) -> (u64, u64) {
        let count = self.lengths.len() as u64;
        let mut round = (position / count).min(self.shortest);
        if round < self.shortest {
            return (round, position % count);
        }
        while self.consumed(round + 1) <= position {
            round += 1;
        }
        (round, position - self.consumed(round))
    }

    /// The rank that has a position, and where in its share.
    fn locate(&self, position: u64) -> (u64, u64) {
        let (round, place) = self.round(position);
        let mut present = (0..).zip(&self.lengths).filter(|(_, length)| **length > round);
        (if round < self.shortest { place } else { present.nth(place as usize).map_or(0, |(rank, _)| rank) }, round)
    }
}

/// The rest of a sequence that other ranks began.
struct Handed {
    sequence: Arc<Sequence>,
    start: u64,
    length: u64,
    /// The open shares of those ranks, and how far each has been read.
    open: BTreeMap<u64, (Box<dyn Tickets>, u64)>,
}

struct Dealt {
    site: Site,
    pass: Pass,
    shares: Shares,
    own: Box<dyn Tickets>,
    /// The items that were asked for, whether they were there or not.
    asked: u64,
    handed: Option<Handed>,
}

impl Dealt {
    fn sequence(&self, count: u64) -> Result<Arc<Sequence>> {
        let mut memo = self.site.memo::<Mutex<BTreeMap<u64, Arc<Sequence>>>>().try_lock().ok();
        if let Some(sequence) = memo.as_ref().and_then(|memo| memo.get(&count)) {
            return Ok(sequence.clone());
        }
        let length = |id| match self.site.input_flow(0).is_steady() {
            true => self.site.input_length(0, Pass { rank: Some((count, id)), ..self.pass }),
            false => Ok(u64::MAX),
        };
        let lengths = (0..count).map(length).collect::<Result<Vec<_>>>()?;
        let (shortest, total) = (lengths.iter().copied().min().unwrap_or(0), self.shares.distinct.unwrap_or(u64::MAX));
        let mut sequence = Sequence { lengths, shortest, total };
        sequence.total = sequence.consumed(u64::MAX);
        let sequence = Arc::new(sequence);
        memo.as_mut().map(|memo| memo.insert(count, sequence.clone()));
        Ok(sequence)
    }
}

impl Tickets for Dealt {
    fn next(&mut self) -> Result<Option<Ticket>> {
        let round = self.asked;
        self.asked = round.saturating_add(1);
        let Some(Handed { sequence, start, length, open }) = &mut self.handed else { return self.own.next() };
        if round >= *length {
            return Ok(None);
        }
        let position = *start + self.shares.id + round * self.shares.count;
        let (rank, index) = sequence.locate(position % sequence.total);
        let start = || self.site.input(0, Pass { rank: Some((sequence.lengths.len() as u64, rank)), ..self.pass });
        let (share, read) = match open.entry(rank) {
            Entry::Occupied(entry) if entry.get().1 <= index => entry.into_mut(),
            Entry::Occupied(entry) => {
                let slot = entry.into_mut();
                *slot = (start()?, 0);
                slot
            }
            Entry::Vacant(entry) => entry.insert((start()?, 0)),
        };
        share.skip(index - std::mem::replace(read, index + 1))?;
        let mut ticket = share.next()?;
        // A row that comes again, to fill up a share, gets other seeds.
        ticket.iter_mut().for_each(|ticket| ticket.key.position += position - position % sequence.total);
        Ok(ticket)
    }

    fn skip(&mut self, count: u64) -> Result<u64> {
        let before = self.asked;
        self.asked = before.saturating_add(count);
        match &self.handed {
            Some(handed) => Ok(count.min(handed.length.saturating_sub(before))),
            None => self.own.skip(count),
        }
    }

    fn cursor(&mut self) -> Result<Cursor> {
        let Some(Handed { sequence, start, .. }) = &self.handed else {
            return Ok(Cursor::new([self.shares.count, self.sequence(self.shares.count)?.consumed(self.asked)], []));
        };
        let consumed = start.saturating_add(self.asked.saturating_mul(self.shares.count)).min(sequence.total);
        Ok(Cursor::new([sequence.lengths.len() as u64, consumed], []))
    }

    fn seek(&mut self, cursor: &Cursor) -> Result<()> {
        let ([count, start], Shares { count: ranks, id, equal, .. }) = (cursor.at()?, self.shares);
        if !(1..=MAX_RANKS).contains(&count) {
            return Err(Error::changed_state());
        } else if start == 0 {
            return Ok(());
        }
        let sequence = self.sequence(count)?;
        if let Some((round, 0)) = (count == ranks && start < sequence.total).then(|| sequence.round(start)) {
            let own = self.site.input(0, Pass { rank: Some((ranks, id)), ..self.pass })?;
            (self.own, self.asked) = (super::skip::skipping(own, round), round);
        } else if self.site.input_flow(0).is_steady() {
            let length =
                sequence.total.saturating_sub(start).saturating_sub(if equal { 0 } else { id }).div_ceil(ranks);
            self.handed = Some(Handed { sequence, start, length, open: BTreeMap::new() });
        } else {
            return Err(Error::State(
                "the number of ranks has changed, but only reading the rows tells how many each rank had; resume with \
                 as many ranks as before"
                    .into(),
            ));
        }
        Ok(())
    }
}
