//! One epoch of a sampled source.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use super::Sampled;
use crate::exec::FlatStream;
use crate::samplers::{self, Epoch, Order, OrderCache};
use crate::sources::runs::Run;
use crate::steps::prelude::*;
use crate::{Sharding, Source};

pub(super) struct SampledRows {
    step: Arc<Sampled>,
    shardings: Vec<Sharding>,
    context: StepContext,
    epoch: EpochSpec,
    /// Keys count positions over all ranks.
    first_key: Key,
    key_stride: u64,
    length: Option<u64>,
    /// Made on first use, since skipping needs only the length.
    order: Option<Order>,
    position: u64,
    runs: OpenRuns,
}

/// The runs that have rows left.
enum OpenRuns {
    /// Nothing has been asked for yet.
    Undecided,
    /// Rows are read as they are asked for.
    None,
    /// Those of a mixed order, by where they begin.
    Mixed(HashMap<u64, Arc<Run>>),
    /// The rows come in their stored order, which a later step changes. With the index of the run's next row.
    InOrder(Arc<Run>, usize),
}

impl SampledRows {
    pub fn new(step: Arc<Sampled>, context: &StepContext, epoch: EpochSpec) -> Result<Self> {
        let seeds: Vec<u32> = context.state()?.unwrap_or_default();
        let shardings = step.shardings().enumerate().map(|(number, sharding)| Sharding {
            seed: seeds.get(number).copied().unwrap_or(sharding.seed),
            ..sharding.for_rank(epoch.rank.filter(|_| number == 0), step.before)
        });
        let shardings: Vec<Sharding> = shardings.collect();
        let ranked = step.map_shardings(|number, _| shardings[number].clone());
        Ok(Self {
            length: samplers::length(&ranked, step.epoch(epoch.order())),
            first_key: Key {
                position: shardings.first().map_or(0, |sharding| sharding.id),
                ..context.first_key(epoch)
            },
            key_stride: shardings.first().map_or(1, |sharding| sharding.count),
            epoch,
            context: context.clone(),
            step,
            shardings,
            order: None,
            position: 0,
            runs: OpenRuns::Undecided,
        })
    }

    #[inline]
    fn order(&mut self) -> Result<&Order> {
        if self.order.is_none() {
            let samplers = self.step.map_shardings(|number, _| self.shardings[number].clone());
            let caches = self.context.cache::<OnceLock<Vec<OrderCache>>>();
            let caches = caches.get_or_init(|| samplers.iter().map(|_| OrderCache::default()).collect());
            let epoch = Epoch { seed: self.epoch.seed, ..self.step.epoch(self.epoch.order()) };
            self.order = Some(samplers::order(&samplers, caches, epoch)?);
        }
        Ok(self.order.as_ref().expect("it was just made"))
    }

    /// How the row at a position of the order, which has been made, is read.
    #[inline]
    fn content(&mut self, position: u64) -> Content {
        let order = self.order.as_ref().expect("the order has been made");
        if let OpenRuns::None = self.runs {
            return Content::Stored(order.at(position));
        }
        let source = self.step.source.as_mind_record();
        match (&mut self.runs, &order.mixing) {
            (OpenRuns::Mixed(open), Some(mixing)) => {
                let place = mixing.place(position);
                let run =
                    open.entry(place.run.start).or_insert_with(|| Run::new(mixing.rows(place.run.clone()))).clone();
                if place.is_last {
                    open.remove(&place.run.start);
                }
                Content::InRun(run, place.index)
            }
            (OpenRuns::InOrder(run, index), _) => {
                if *index == run.rows.len() {
                    let first = order.at(position);
                    let end = order.len.min(position + source.map_or(1, |source| source.block_rows().get()));
                    let rows = (position..end).zip(first..).take_while(|&(at, row)| order.at(at) == row);
                    let rows: Vec<u64> = rows.map(|(_, row)| row).collect();
                    if rows.len() == 1 {
                        return Content::Stored(first);
                    }
                    *run = Run::new(rows);
                    *index = 0;
                }
                *index += 1;
                Content::InRun(run.clone(), *index - 1)
            }
            (runs, mixing) => {
                *runs = match source {
                    Some(_) if mixing.is_some() => OpenRuns::Mixed(HashMap::new()),
                    Some(source) if source.is_remote() && self.epoch.is_reordered => {
                        OpenRuns::InOrder(Run::new(Vec::new()), 0)
                    }
                    _ => OpenRuns::None,
                };
                self.content(position)
            }
        }
    }
}

impl FlatStream for SampledRows {
    fn next_item(&mut self) -> Result<Option<ItemPlan>> {
        let position = self.position;
        if self.length.is_some_and(|length| position >= length) || position >= self.order()?.len {
            return Ok(None);
        }
        self.position += 1;
        let key = Key { position: self.first_key.position + position * self.key_stride, ..self.first_key };
        Ok(Some(ItemPlan { stage: self.context.stage, key, content: self.content(position) }))
    }

    fn skip_items(&mut self, count: u64) -> Result<u64> {
        let length = self.length.map_or_else(|| self.order().map(|order| order.len), Ok)?;
        let skipped = count.min(length.saturating_sub(self.position));
        self.position += skipped;
        // A later step is leaving rows out, and runs would fetch those too.
        if skipped > 0 && !matches!(self.runs, OpenRuns::Undecided) {
            self.runs = OpenRuns::None;
        }
        Ok(skipped)
    }

    fn position(&mut self) -> &mut u64 {
        &mut self.position
    }
}
