//! A fixed part of the rows, for a split.

use std::ops::Range;

use mindrecord::check_interrupt;

use super::shares::Shares;
use super::{Flow, Needs, Properties, Step, Version};
use crate::block::Block;
use crate::engine::{Counted, Job, Pass, Site, Ticket, Tickets};
use crate::order::Permutation;
use crate::random::derive;
use crate::{Dataset, Error, Result, Sharding, Shuffle};

/// Rows of a stream are held whole, so their shuffle is only this wide.
const STREAM_BUFFER: usize = 10_000;

/// A fixed part of a dataset's rows, for [`Dataset::part`].
#[derive(Clone, Debug, serde::Serialize)]
pub struct Part {
    /// The number of rows in the whole.
    pub total: u64,
    /// The numbers of the rows to take.
    pub ranges: Vec<Range<u64>>,
    /// Whether rows get their numbers at random, and not in order.
    pub randomize: bool,
    /// Fixes the order of the whole, and the numbers. Parts with the same seed and other ranges share no row.
    pub seed: u32,
}

/// How the ranks share a part, which then has one range.
enum Dealing {
    Whole,
    /// In blocks as long as the longest. If the sharding shuffles, the rows are dealt out afresh in each pass.
    Blocks(Sharding),
    /// In blocks that go on from this many rows before it.
    After(Sharding, u64),
}

pub(super) struct Chosen {
    part: Part,
    dealing: Dealing,
}

impl Dataset {
    /// The same part of the rows in every epoch, even if this dataset is shuffled. They are shuffled if it is, or
    /// if the part is random.
    pub fn part(&self, part: Part) -> Self {
        self.choose(part, Dealing::Whole)
    }

    /// One rank's share of a part that has one range. If `sharding` shuffles, each epoch deals the rows out afresh.
    pub fn part_sharded(&self, part: Part, sharding: &Sharding) -> Result<Self> {
        sharding.check()?;
        if part.ranges.len() != 1 {
            return Err(Error::Plan("only a part of one range can be sharded".into()));
        }
        Ok(self.choose(part, Dealing::Blocks(sharding.clone())).then(Shares::new(sharding, None)))
    }

    /// A rank's block of these `total` rows, when `before` others have been dealt out.
    pub(super) fn block_after(&self, before: u64, total: u64, sharding: &Sharding) -> Self {
        let (ranges, randomize) = (std::iter::once(0..total).collect(), sharding.shuffle != Shuffle::Off);
        self.choose(Part { total, ranges, randomize, seed: sharding.seed }, Dealing::After(sharding.clone(), before))
    }

    fn choose(&self, part: Part, dealing: Dealing) -> Self {
        let step = Chosen { part, dealing };
        let (shuffled, chosen) = (step.part.randomize || step.deals_afresh() || self.flow().shuffled, self.then(step));
        if shuffled { chosen.shuffle(if self.flow().seeks { usize::MAX } else { STREAM_BUFFER }) } else { chosen }
    }
}

impl Chosen {
    fn deals_afresh(&self) -> bool {
        matches!(&self.dealing, Dealing::Blocks(sharding) if sharding.shuffle != Shuffle::Off)
    }

    /// The numbers that a rank takes, by default this one.
    fn ranges(&self, rank: Option<(u64, u64)>) -> Vec<Range<u64>> {
        match &self.dealing {
            Dealing::Whole => self.part.ranges.clone(),
            Dealing::After(sharding, before) => {
                let (start, _, length) = sharding.for_rank(rank, Some(*before)).span(self.part.total);
                std::iter::once(start..start + length).collect()
            }
            Dealing::Blocks(sharding) => {
                let (Sharding { count, id, equal, .. }, all) = (sharding.for_rank(rank, None), &self.part.ranges[0]);
                let rows = all.end.saturating_sub(all.start);
                let longest = rows.div_ceil(count);
                // A block that runs past the end wraps to the start.
                let first = if equal { id * longest % rows.max(1) } else { id * longest };
                let wrapped = if equal { (first + longest).saturating_sub(rows) } else { 0 };
                let blocks =
                    [first..rows.min(first + longest), 0..wrapped].into_iter().filter(|block| !block.is_empty());
                blocks.map(|block| all.start + block.start..all.start + block.end).collect()
            }
        }
    }
}

/// How many numbers below `total` are in any of the ranges.
fn covered(mut ranges: Vec<Range<u64>>, total: u64) -> u64 {
    ranges.sort_by_key(|range| range.start);
    let add = |(count, end): (u64, u64), range: &Range<u64>| {
        (count + range.end.min(total).saturating_sub(range.start.max(end)), end.max(range.end))
    };
    ranges.iter().fold((0, 0), add).0
}

impl Step for Chosen {
    fn label(&self) -> String {
        "split".into()
    }

    fn properties(&self, inputs: &[Flow]) -> Properties {
        let flow = Flow { endless: false, same_items: inputs[0].same_items && !self.deals_afresh(), ..inputs[0] };
        Properties::new(flow, Needs::SameInput)
    }

    fn outline(&self, version: Version) -> Option<String> {
        let dealing = match (&self.dealing, version) {
            (Dealing::Whole, _) | (_, Version::One) => {
                return serde_json::to_string(&Part { ranges: self.ranges(None), ..self.part.clone() }).ok();
            }
            (Dealing::Blocks(sharding), _) => format!("blocks {} {}", sharding.equal, self.deals_afresh()),
            (Dealing::After(_, before), _) => format!("after {before}"),
        };
        Some(format!("{} {dealing}", serde_json::to_string(&self.part).ok()?))
    }

    fn open(&self, site: &Site, pass: Pass) -> Result<Box<dyn Tickets>> {
        let (&Part { total, randomize, seed, .. }, flow) = (&self.part, site.input_flow(0));
        let order = if pass.frozen.is_some() { pass } else { Pass { frozen: Some(0), seed, ..pass } };
        let whole = Pass { rank: None, counting: false, once: true, ..order.cut() };
        let ranges = self.ranges(pass.rank);
        let is_sized = (flow.seeks && flow.same_length) || (pass.counting && flow.sized);
        let is_full = is_sized && site.input(0, Pass { counting: true, ..whole })?.skip(total)? == total;
        let length = is_full.then(|| covered(ranges.clone(), total));

        let (mut input, numbers, mut position) = (site.input(0, whole)?, Permutation::new(total, seed.into()), 0);
        let afresh = self.part.ranges.first().filter(|_| self.deals_afresh() && pass.order() > 0).map(|all| {
            (all.clone(), Permutation::new(all.end.saturating_sub(all.start), derive(seed.into(), pass.order())))
        });
        Counted::open(length, move || {
            while position < total {
                if position % 65536 == 65535 {
                    check_interrupt()?;
                }
                let mut number = if randomize { numbers.at(position) } else { position };
                if let Some((all, dealt)) = afresh.as_ref().filter(|(all, _)| all.contains(&number)) {
                    number = all.start + dealt.at(number - all.start);
                }
                position += 1;
                if ranges.iter().any(|range| range.contains(&number)) {
                    return input.next();
                } else if input.skip(1)? == 0 {
                    break;
                }
            }
            Ok(None)
        })
    }

    fn evaluate(&self, job: &mut Job<'_>, stage: usize, tickets: Vec<Ticket>) -> Result<Block> {
        job.input(stage, tickets)
    }
}
