//! MindSpore's buffer shuffle.
//!
//! One generator serves all passes, and gives a number for each item. So a pass starts after as many numbers as the
//! earlier ones have items, however many of those were read. Where only reading tells their length, and a later step
//! may not read them all, the generator starts afresh with a seed of its own.

mod pool;

use std::sync::Mutex;

use mindrecord::check_interrupt;
use pool::Pool;
use rand_mt::Mt64;
use serde::{Deserialize, Serialize};

use super::{Flow, Needs, Properties, Step, Version};
use crate::block::Block;
use crate::engine::{Counted, Job, Pass, Site, Ticket, Tickets};
use crate::random::derive;
use crate::{Dataset, Result};

pub(crate) struct BufferShuffle(usize);

impl Dataset {
    /// Shuffles through a buffer of this many rows. The buffer holds row numbers wherever rows can be read by number.
    pub fn shuffle(&self, buffer: usize) -> Self {
        self.then(BufferShuffle(buffer.max(1)))
    }
}

impl Step for BufferShuffle {
    fn label(&self) -> String {
        if self.0 == usize::MAX { "shuffle".into() } else { format!("shuffle({})", self.0) }
    }

    fn properties(&self, inputs: &[Flow]) -> Properties {
        Properties::new(Flow { shuffled: true, ..inputs[0] }, Needs::SameInput)
    }

    fn outline(&self, _: Version) -> Option<String> {
        Some(format!("shuffle {}", u32::try_from(self.0).unwrap_or(0)))
    }

    fn open(&self, site: &Site, pass: Pass) -> Result<Box<dyn Tickets>> {
        if pass.counting {
            return site.input(0, pass);
        }
        let length = site.input_flow(0).is_steady().then(|| site.input_length(0, pass)).transpose()?;
        let (site, capacity, mut started) = (site.clone(), self.0, None);
        Counted::open(length, move || match &mut started {
            Some(buffer) => Buffer::next(buffer),
            none => none.insert(Buffer::new(&site, pass, length, capacity)?).next(),
        })
    }

    fn evaluate(&self, job: &mut Job<'_>, stage: usize, tickets: Vec<Ticket>) -> Result<Block> {
        job.input(stage, tickets)
    }
}

/// How many numbers had been drawn at some point, to save counting the passes before it.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Drawn {
    /// Before a pass of one rank. The generator had started with the pass `since`.
    Before { pass: u64, since: u64, rank: u32, draws: u64 },
    /// In the epoch of a state of version 1, whose generator ran on by as many items as were read.
    Inherited { epoch: u64, draws: u64 },
}

struct Buffer {
    site: Site,
    input: Option<Box<dyn Tickets>>,
    pool: Pool,
    capacity: usize,
    generator: Mt64,
    draws: u64,
    /// What to note for the next pass.
    note: Option<Drawn>,
}

impl Buffer {
    fn new(site: &Site, pass: Pass, length: Option<u64>, capacity: usize) -> Result<Self> {
        let (seed, draws, note) = start(site, pass, length)?;
        let (generator, input) = (generator(site, seed, draws)?, Some(site.input(0, pass)?));
        Ok(Self { site: site.clone(), input, pool: Pool::default(), capacity, generator, draws, note })
    }

    fn next(&mut self) -> Result<Option<Ticket>> {
        while let Some(input) = self.input.as_mut().filter(|_| self.pool.len() < self.capacity) {
            match input.next()? {
                Some(ticket) => self.pool.push(ticket)?,
                None => self.input = None,
            }
            if self.pool.len() % 65536 == 65535 {
                check_interrupt()?;
            }
        }
        if self.pool.len() == 0 {
            if let Some(Drawn::Before { pass, since, rank, .. }) = self.note {
                self.site.set_note(Drawn::Before { pass, since, rank, draws: self.draws });
            }
            return Ok(None);
        }
        self.draws += 1;
        Ok(self.pool.swap_remove((self.generator.next_u64() % self.pool.len() as u64) as usize))
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Some(Drawn::Inherited { epoch, .. }) = self.note {
            self.site.set_note(Drawn::Inherited { epoch, draws: self.draws });
        }
    }
}

/// The seed of a pass's generator, the numbers that come before the pass, and what to note after it.
fn start(site: &Site, pass: Pass, length: Option<u64>) -> Result<(u64, u64, Option<Drawn>)> {
    let (seed, flow, note) = (u64::from(pass.seed), site.input_flow(0), site.note::<Drawn>()?);
    let inherited = match note {
        Some(Drawn::Inherited { epoch, draws }) if epoch == site.run.epoch => Some(draws),
        _ => None,
    };
    if let Some(frozen) = pass.frozen {
        return Ok((seed.wrapping_add(frozen), 0, None));
    } else if let Some(length) = length {
        let (first, draws) = inherited.map_or((0, 0), |draws| (pass.first, draws));
        return Ok((seed, draws.saturating_add(pass.number.wrapping_sub(first).saturating_mul(length)), None));
    }
    let since = if flow.endless { Some(pass.number) } else { pass.whole_since };
    if let (Some(draws), Some(_)) = (inherited, since) {
        return Ok((seed, draws, note));
    }
    let since = since.unwrap_or(0);
    let rank = derive(flow.rank, site.run.retraced.as_ref().map_or(0, |(_, rank)| rank + 1)) as u32;
    let (counted, mut draws) = match note {
        Some(Drawn::Before { pass: before, since: start, rank: owner, draws })
            if (start, owner) == (since, rank) && before <= pass.number =>
        {
            (before, draws)
        }
        _ => inherited.map_or((since, 0), |draws| (pass.first, draws)),
    };
    for number in counted..pass.number {
        draws += site.input(0, Pass { number, ..pass })?.skip(u64::MAX)?;
    }
    let note = Drawn::Before { pass: pass.number.wrapping_add(1), since, rank, draws };
    Ok((if since == 0 { seed } else { derive(seed, since) }, draws, Some(note)))
}

/// The generator after `draws` numbers. It goes on from the start of the last pass where it can.
fn generator(site: &Site, seed: u64, draws: u64) -> Result<Mt64> {
    let mut memo = site.memo::<Mutex<Option<(u64, u64, Mt64)>>>().try_lock().ok();
    let last = memo.as_mut().and_then(|memo| memo.take()).filter(|last| last.0 == seed && last.1 <= draws);
    let (_, drawn, mut generator) = last.unwrap_or_else(|| (seed, 0, Mt64::new(seed)));
    for number in drawn..draws {
        if number % (1 << 20) == 0 {
            check_interrupt()?;
        }
        generator.next_u64();
    }
    memo.iter_mut().for_each(|memo| **memo = Some((seed, draws, generator.clone())));
    Ok(generator)
}
