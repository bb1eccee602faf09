//! Several datasets in set proportions. Which gives an item, and its how-manieth, follows from the position alone.

use std::sync::Arc;

use super::pack::Pack;
use super::source::Stored;
use super::{Flow, Needs, Properties, Spread, Step, Version};
use crate::block::Block;
use crate::engine::{Account, Job, Key, Numbered, Pass, Site, Ticket, Tickets};
use crate::plan::distinct;
use crate::random::derive;
use crate::{Column, Dataset, Error, Result, Rng};

/// The sources take their turns in a new order within each block of positions. A periodic mix would fall in step with
/// the ranks, and some would never see a source. States rely on this number.
const BLOCK: u64 = 1024;
/// Up to here, floats give the quotas to well within one item.
const MAX_SIZE: u64 = 1 << 48;

/// MindSpore shuffles each epoch's order from the last one's, so reaching a late epoch takes all before it. In a mix,
/// a dataset starts afresh under another seed whenever it has shuffled this many rows. States rely on this number.
const REPLAYED_ROWS: u64 = 1 << 23;

/// One dataset of a [mix](Dataset::mix).
#[derive(Clone)]
pub struct Ingredient {
    /// What messages call it.
    pub name: String,
    /// It must be unsharded, and able to seek.
    pub dataset: Dataset,
    /// Its share of the items, in proportion to the others'.
    pub weight: f64,
}

/// What an epoch of a mix takes of one dataset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Quota {
    /// The items that it gives.
    pub items: u64,
    /// The items that it has in an epoch of its own.
    pub size: u64,
}

#[derive(Clone)]
struct Mix {
    quotas: Arc<[Quota]>,
    /// For each dataset, the epochs after which it starts afresh.
    periods: Arc<[u64]>,
    has_source_column: bool,
}

fn is_sharded(dataset: &Dataset) -> bool {
    matches!(dataset.properties.spread, Some(Spread::Ranks(_))) || dataset.inputs.iter().any(is_sharded)
}

fn stored_rows(dataset: &Dataset) -> u64 {
    let own = dataset.last::<Stored>().map_or(0, |stored| stored.source.files().iter().sum());
    own + dataset.inputs.iter().map(stored_rows).sum::<u64>()
}

impl Ingredient {
    fn refusal(&self, reason: &str) -> Error {
        Error::Plan(format!("{} cannot be mixed, because {reason}", self.name))
    }

    fn size(&self) -> Result<u64> {
        Err(self.refusal(if !(self.weight.is_finite() && self.weight >= 0.0) {
            "its weight is not a number from 0 up"
        } else if is_sharded(&self.dataset) {
            "it is sharded; mix first, and then use shard"
        } else if !self.dataset.can_seek() {
            "it cannot seek, as after a filter, a generator or an endless repeat; select rows with where, or save them"
        } else {
            match self.dataset.size()? {
                0 if self.weight > 0.0 => "it is empty",
                size => return Ok(size),
            }
        }))
    }
}

/// Whole numbers in these shares that add up to `size`, by largest remainder.
fn apportion(shares: &[f64], size: u64) -> Vec<u64> {
    let exact: Vec<f64> = shares.iter().map(|share| share * size as f64).collect();
    let mut items: Vec<u64> = exact.iter().map(|&exact| exact as u64).collect();
    let mut ranking: Vec<usize> = (0..shares.len()).filter(|&source| shares[source] > 0.0).collect();
    ranking.sort_by(|&a, &b| exact[b].fract().total_cmp(&exact[a].fract()));
    let missing = size.saturating_sub(items.iter().sum()) as usize;
    ranking.iter().cycle().take(missing).for_each(|&source| items[source] += 1);
    items
}

impl Dataset {
    /// Takes `size` items in each epoch from datasets with the same columns, by default until one would repeat.
    ///
    /// Each gives its items in its own order, through as many of its epochs as it takes, and goes on from there in the
    /// mix's next epoch. `source_column` names a last column with the number of the dataset that an item is from.
    pub fn mix(
        ingredients: &[Ingredient],
        size: Option<u64>,
        source_column: Option<&str>,
    ) -> Result<(Self, Vec<Quota>)> {
        let datasets: Vec<Self> = ingredients.iter().map(|one| one.dataset.clone()).collect();
        let columns = Self::common_columns(&datasets)?;
        let columns = distinct(columns.iter().cloned().chain(source_column.map(str::to_owned)).collect())?;
        let sizes = ingredients.iter().map(Ingredient::size).collect::<Result<Vec<_>>>()?;
        let sum: f64 = ingredients.iter().map(|one| one.weight).sum();
        if !sum.is_normal() {
            return Err(Error::Plan("the weights of a mix must add up to a number above 0".into()));
        }
        let shares: Vec<f64> = ingredients.iter().map(|one| one.weight / sum).collect();
        // The factor makes up for shares such as a third, which a float holds only nearly.
        let lasts = |(&size, share): (&u64, &f64)| (size as f64 / share * (1.0 + 8.0 * f64::EPSILON)) as u64;
        let size = size.or(sizes.iter().zip(&shares).filter(|(_, share)| **share > 0.0).map(lasts).min()).unwrap_or(0);
        if !(1..=MAX_SIZE).contains(&size) {
            return Err(Error::Plan(format!("the size of a mix must be from 1 to {MAX_SIZE}")));
        }
        let quotas: Vec<Quota> =
            apportion(&shares, size).into_iter().zip(sizes).map(|(items, size)| Quota { items, size }).collect();
        if let Some((one, _)) =
            ingredients.iter().zip(&quotas).find(|(one, quota)| one.weight > 0.0 && quota.items == 0)
        {
            let share = one.weight / sum;
            return Err(one
                .refusal(&format!("its share of {share:e} gives none of {size} items; use a greater size or weight")));
        }
        let period = |dataset| REPLAYED_ROWS.checked_div(stored_rows(dataset)).map_or(u64::MAX, |epochs| epochs.max(1));
        let step = Mix {
            quotas: quotas.as_slice().into(),
            periods: datasets.iter().map(period).collect(),
            has_source_column: source_column.is_some(),
        };
        Ok((Self::new(Arc::new(step), &datasets, columns), quotas))
    }
}

impl Mix {
    fn size(&self) -> u64 {
        self.quotas.iter().map(|quota| quota.items).sum()
    }

    /// How many of the first positions each source has. Those that pass one by are shared among the later ones.
    fn drawn(&self, mut positions: u64) -> Vec<u64> {
        let mut total = self.size();
        let take = |quota: &Quota| {
            let passing = (u128::from(positions) * u128::from(total - quota.items) / u128::from(total.max(1))) as u64;
            total -= quota.items;
            std::mem::replace(&mut positions, passing) - passing
        };
        self.quotas.iter().map(take).collect()
    }

    /// For each position of a block: its source, and how many items that has given before in this epoch.
    fn block(&self, number: u64, key: u64) -> Vec<(usize, u64)> {
        let (mut drawn, after) = (self.drawn(number * BLOCK), self.drawn(self.size().min((number + 1) * BLOCK)));
        let turns =
            (0..drawn.len()).flat_map(|source| std::iter::repeat_n(source, (after[source] - drawn[source]) as usize));
        let (mut turns, mut rng) = (turns.collect::<Vec<_>>(), Rng::new(derive(key, number)));
        (1..turns.len()).for_each(|turn| turns.swap(turn, rng.below(turn as u64 + 1) as usize));
        let draw = |source: usize| {
            drawn[source] += 1;
            (source, drawn[source] - 1)
        };
        turns.into_iter().map(draw).collect()
    }
}

/// Spares the copy that joining the inputs' blocks would take. Packs from a bucket are better fetched together.
fn packs_in_place(job: &Job<'_>, tickets: &[Ticket]) -> Result<Block> {
    let mut block = Block::with_capacity(job.plan(tickets[0].stage).columns.len(), tickets.len());
    let accounts: Vec<_> = tickets.iter().map(|ticket| Account::Stage(ticket.stage)).collect();
    job.run.clocks.time_evenly(&accounts, || {
        tickets.chunk_by(|a, b| a.stage == b.stage).try_for_each(|tickets| {
            let stage = tickets[0].stage;
            job.run.clocks.count(Account::Stage(stage), tickets.len());
            job.plan(stage).last::<Pack>().expect("every input is a pack").append(job, stage, tickets, &mut block)
        })
    })?;
    Ok(block)
}

/// An open pass over a source: its epoch, and its next position.
type Tap = (u64, u64, Box<dyn Tickets>);

impl Step for Mix {
    fn label(&self) -> String {
        "mix".into()
    }

    fn properties(&self, inputs: &[Flow]) -> Properties {
        Properties::new(Flow { shuffled: true, same_items: false, ..Flow::joined(inputs) }, Needs::SameInput)
    }

    fn outline(&self, _: Version) -> Option<String> {
        Some(format!("mix {:?}", self.quotas.iter().map(|quota| quota.items).collect::<Vec<_>>()))
    }

    fn open(&self, site: &Site, pass: Pass) -> Result<Box<dyn Tickets>> {
        let (mix, site, key) = (self.clone(), site.clone(), derive(pass.seed.into(), pass.order()));
        let (mut block, mut taps) =
            ((u64::MAX, Vec::new()), self.quotas.iter().map(|_| None).collect::<Vec<Option<Tap>>>());
        Numbered::open(self.size(), move |position| {
            if block.0 != position / BLOCK {
                block = (position / BLOCK, mix.block(position / BLOCK, key));
            }
            let (source, draw) = block.1[(position % BLOCK) as usize];
            let Quota { items, size } = mix.quotas[source];
            let draw = u128::from(pass.order()) * u128::from(items) + u128::from(draw);
            let (epoch, item) = ((draw / u128::from(size)) as u64, (draw % u128::from(size)) as u64);
            let (round, number) = (epoch / mix.periods[source], epoch % mix.periods[source]);
            let in_round = |seed: u64| if round == 0 { seed } else { derive(seed, round) };
            let (_, next, mut tickets) =
                match taps[source].take().filter(|(open, next, _)| *open == epoch && *next <= item) {
                    Some(tap) => tap,
                    None => {
                        let own = Pass {
                            number,
                            first: number,
                            frozen: pass.frozen.map(|_| number),
                            seed: in_round(pass.seed.into()) as u32,
                            ..Pass::default()
                        };
                        (epoch, 0, site.input(source, own.cut())?)
                    }
                };
            tickets.skip(item - next)?;
            let ticket =
                tickets.next()?.ok_or_else(|| Error::Plan(format!("dataset {source} of a mix ended before its size")));
            taps[source] = Some((epoch, item + 1, tickets));
            ticket.map(|ticket| Ticket { key: Key { pass: in_round(ticket.key.pass), ..ticket.key }, ..ticket })
        })
    }

    fn evaluate(&self, job: &mut Job<'_>, stage: usize, tickets: Vec<Ticket>) -> Result<Block> {
        let mut sources = Column::default();
        for ticket in tickets.iter().filter(|_| self.has_source_column) {
            sources.push_elements(&[])[0] = job.input_of(stage, ticket) as i32;
        }
        let local_pack = |input: &'_ Dataset| input.last::<Pack>().is_some() && !input.flow().remote;
        let mut block = match job.plan(stage).inputs.iter().all(local_pack) {
            true => packs_in_place(job, &tickets)?,
            false => job.any_input(stage, tickets)?,
        };
        block.columns.extend(self.has_source_column.then_some(sources));
        Ok(block)
    }
}
