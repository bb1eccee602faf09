//! The rows of a [`Source`], in the order of its samplers.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use super::shares::Shares;
use super::{Flow, Needs, Properties, Step, Version};
use crate::block::{Block, Origin};
use crate::engine::{Content, Cursor, Job, Key, Pass, Site, Ticket, Tickets};
use crate::order::{self, Epoch, Memo, Order};
use crate::plan::distinct;
use crate::{Dataset, Error, Result, Sampler, Sharding, Source};

#[derive(Clone)]
pub(crate) struct Stored {
    pub source: Arc<dyn Source>,
    files: Arc<[u64]>,
    pub samplers: Arc<[Sampler]>,
    /// The rows before it in a sharded concatenation.
    before: Option<u64>,
}

impl Dataset {
    /// The rows of `source` that `samplers` pick; with none, all in order.
    pub fn from_source(source: Arc<dyn Source>, samplers: Vec<Sampler>) -> Result<Self> {
        samplers.iter().try_for_each(Sampler::check)?;
        let (columns, files) = (distinct(source.columns())?, source.files().into());
        let stored = Stored { source, files, samplers: samplers.into(), before: None };
        let shares = stored.shardings().next().map(|sharding| Shares::new(sharding, stored.distinct_rows()));
        let rows = Self { source: Some(stored.source.clone()), ..Self::new(Arc::new(stored), &[], columns) };
        Ok(shares.map(|shares| rows.then(shares)).unwrap_or(rows))
    }

    pub(crate) fn is_sharded_source(&self) -> bool {
        self.last::<Shares>().is_some() && self.inputs[0].last::<Stored>().is_some()
    }

    /// If this is a sharded source and perhaps some steps: the same, dealt out after `before` other rows.
    pub(super) fn following(&self, before: u64) -> Option<Self> {
        let [input] = &self.inputs[..] else { return None };
        let Some(stored) = input.last::<Stored>().filter(|_| self.is_sharded_source()) else {
            return Some(self.after(input.following(before)?));
        };
        Some(Self { step: Arc::new(Stored { before: Some(before), ..stored.clone() }), ..input.clone() })
    }
}

impl Stored {
    pub fn shardings(&self) -> impl Iterator<Item = &Sharding> {
        self.samplers.iter().filter_map(|sampler| if let Sampler::Sharded(one) = sampler { Some(one) } else { None })
    }

    /// The rows that are dealt out before any comes again, if those that fill up short shards come last.
    fn distinct_rows(&self) -> Option<u64> {
        let (Sampler::Sharded(sharding), before) = self.samplers.split_last()? else { return None };
        order::length(before, self.files.iter().sum())
            .filter(|_| sharding.wraps_last() && self.shardings().count() == 1)
    }

    /// The samplers, with each sharding changed. The first is the one that follows the ranks.
    fn samplers(&self, mut change: impl FnMut(usize, &Sharding) -> Sharding) -> Vec<Cow<'_, Sampler>> {
        let mut numbers = 0..;
        let changed = self.samplers.iter().map(|sampler| match sampler {
            Sampler::Sharded(one) => Cow::Owned(Sampler::Sharded(change(numbers.next().unwrap_or(0), one))),
            other => Cow::Borrowed(other),
        });
        changed.collect()
    }
}

impl Step for Stored {
    fn label(&self) -> String {
        "read".into()
    }

    fn properties(&self, _: &[Flow]) -> Properties {
        let asks = self.samplers.iter().any(|sampler| matches!(sampler, Sampler::Custom(_)));
        let shuffled = self.samplers.iter().any(Sampler::is_random);
        let keeps_all = self.samplers.iter().all(|sampler| matches!(sampler, Sampler::Shuffled(_)));
        let (same_items, remote) = (keeps_all || !shuffled, self.source.is_remote());
        let rank = self.shardings().fold(0, |rank, sharding| crate::random::derive(rank, sharding.id));
        let flow = Flow { sized: !asks, same_length: !asks, same_items, shuffled, remote, rank, ..Flow::STORED };
        let needs = if asks { Needs::SamePipeline } else { Needs::Nothing };
        Properties { runs_user_code: self.source.keeps_state(), ..Properties::new(flow, needs) }
    }

    /// The ranks and the seeds are left out, because a state carries them or may change them.
    fn outline(&self, version: Version) -> Option<String> {
        let unranked = self.samplers(|number, sharding| {
            let count = if version == Version::Two && number > 0 { sharding.count } else { 0 };
            let before = self.before.filter(|_| version == Version::One);
            Sharding { count, id: 0, seed: 0, ..sharding.for_rank(None, before) }
        });
        serde_json::to_string(&unranked).ok()
    }

    /// Its note has the seeds of its shardings, so that a resumed run keeps those of the first.
    fn open(&self, site: &Site, pass: Pass) -> Result<Box<dyn Tickets>> {
        let seeds: Vec<u32> = site.note()?.unwrap_or_default();
        let shardings = self.shardings().enumerate().map(|(number, sharding)| Sharding {
            seed: seeds.get(number).copied().unwrap_or(sharding.seed),
            ..sharding.for_rank(pass.rank.filter(|_| number == 0), self.before)
        });
        let shardings: Vec<Sharding> = shardings.collect();
        let (first, stride) = shardings.first().map_or((0, 1), |sharding| (sharding.id, sharding.count));
        let (key, epoch) =
            (Key { position: first, ..site.first_key(pass) }, Epoch { number: pass.order(), seed: pass.seed });
        let length = order::length(&self.samplers(|number, _| shardings[number].clone()), self.files.iter().sum());
        let (stored, site) = (self.clone(), site.clone());
        Ok(Box::new(Rows { stored, shardings, site, epoch, key, stride, length, order: None, position: 0 }))
    }

    fn evaluate(&self, job: &mut Job<'_>, stage: usize, tickets: Vec<Ticket>) -> Result<Block> {
        let (rows, seeds): (Vec<u64>, Vec<u64>) =
            tickets.iter().map(|ticket| (ticket.stored_row(), ticket.key.seed())).unzip();
        let mut block = Block::with_capacity(job.plan(stage).columns.len(), rows.len());
        job.in_turn(stage, || self.source.read(&rows, &seeds, &mut block.columns))?;
        if block.columns.iter().any(|column| column.len() != rows.len()) {
            let first = self.source.describe(rows[0]);
            return Err(Error::Plan(format!("a source gave too few or too many rows from {first}")));
        }
        block.origins.extend(rows.iter().map(|&row| Origin { stage, row }));
        Ok(block)
    }
}

struct Rows {
    stored: Stored,
    shardings: Vec<Sharding>,
    site: Site,
    epoch: Epoch,
    /// Keys count positions over all ranks: this one's first, and the step to its next.
    key: Key,
    stride: u64,
    length: Option<u64>,
    /// Made on first use, since skipping needs only the length.
    order: Option<Order>,
    position: u64,
}

impl Rows {
    #[inline]
    fn order(&mut self) -> Result<&Order> {
        if self.order.is_none() {
            let samplers = self.stored.samplers(|number, _| self.shardings[number].clone());
            let memos = self.site.memo::<OnceLock<Vec<Memo>>>();
            let memos = memos.get_or_init(|| samplers.iter().map(|_| Memo::default()).collect());
            self.order = Some(order::order(&samplers, memos, &self.stored.files, self.epoch)?);
        }
        Ok(self.order.as_ref().expect("it was just made"))
    }
}

impl Tickets for Rows {
    fn next(&mut self) -> Result<Option<Ticket>> {
        let position = self.position;
        if self.length.is_some_and(|length| position >= length) {
            return Ok(None);
        }
        let Some(row) = self.order().map(|order| (position < order.len).then(|| order.at(position)))? else {
            return Ok(None);
        };
        self.position += 1;
        let key = Key { position: self.key.position + position * self.stride, ..self.key };
        Ok(Some(Ticket { stage: self.site.stage, key, content: Content::Stored(row) }))
    }

    fn skip(&mut self, count: u64) -> Result<u64> {
        let length = self.length.map_or_else(|| self.order().map(|order| order.len), Ok)?;
        let skipped = count.min(length.saturating_sub(self.position));
        self.position += skipped;
        Ok(skipped)
    }

    fn cursor(&mut self) -> Result<Cursor> {
        Ok(Cursor::new([self.position], []))
    }

    fn seek(&mut self, cursor: &Cursor) -> Result<()> {
        [self.position] = cursor.at()?;
        Ok(())
    }
}
