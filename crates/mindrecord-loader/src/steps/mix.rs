//! Several datasets in set proportions. Which of them gives an item, and which of its items, follows from the position alone.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::pack;
use super::prelude::*;
use crate::exec::{Account, Numbered};
use crate::plan::Distribution;
use crate::random::derive;
use crate::{Column, Rank, Rng};

/// The sources take their turns in a new order within each block of positions. A periodic mix would fall in step with
/// the ranks, and some would never see a source. States rely on this number.
const BLOCK: u64 = 1024;
/// Up to here, floats give the quotas to well within one item.
const MAX_SIZE: u64 = 1 << 48;

/// MindSpore shuffles each epoch's order from the last one's, so reaching a late epoch takes all before it. In a mix,
/// a dataset starts afresh under another seed whenever it has shuffled this many rows. States rely on this number.
const REPLAYED_ROWS: u64 = 1 << 23;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct MixSpec {
    /// The name and the weight of each input. JSON has no numbers for infinity and NaN, which are null.
    weights: Vec<(String, Option<f64>)>,
    size: Option<u64>,
    source_column: Option<String>,
}

impl StepSpec for MixSpec {
    const INPUTS: Option<usize> = None;

    fn build(self, inputs: &[Dataset], _: &Attachments<'_>) -> Result<Dataset> {
        if inputs.len() != self.weights.len() {
            return Err(Error::Plan("each input needs one weight".into()));
        }
        let input = |((name, weight), dataset): ((String, Option<f64>), &Dataset)| MixInput {
            name,
            dataset: dataset.clone(),
            weight: weight.unwrap_or(f64::NAN),
        };
        let inputs: Vec<_> = self.weights.into_iter().zip(inputs).map(input).collect();
        Dataset::mix(&inputs, self.size, self.source_column.as_deref()).map(|(mixed, _)| mixed)
    }
}

/// One dataset of a [mix](Dataset::mix).
#[derive(Clone)]
pub struct MixInput {
    /// What messages call it.
    pub name: String,
    /// It must be unsharded, and able to seek.
    pub dataset: Dataset,
    /// Its share of the items, in proportion to the others'.
    pub weight: f64,
}

/// What an epoch of a mix takes of one dataset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Quota {
    /// The items that it gives.
    pub items: u64,
    /// The items that it has in an epoch of its own.
    pub size: u64,
}

pub(crate) struct Mix {
    /// The name and the weight of each dataset, and the size, as they were given.
    weights: Vec<(String, f64)>,
    asked_size: Option<u64>,
    quotas: Arc<[Quota]>,
    /// For each dataset, the epochs after which it starts afresh.
    periods: Arc<[u64]>,
    has_source_column: bool,
    /// Whether all inputs are packs on a local disk.
    reads_packs: bool,
}

fn stored_rows(dataset: &Dataset) -> u64 {
    dataset.steps().filter_map(|dataset| dataset.step.source()).flat_map(|source| source.files()).sum()
}

impl MixInput {
    fn refusal(&self, reason: &str) -> Error {
        Error::Plan(format!("{} cannot be mixed, because {reason}", self.name))
    }

    fn size(&self) -> Result<u64> {
        Err(self.refusal(if !(self.weight.is_finite() && self.weight >= 0.0) {
            "its weight is not a number from 0 up"
        } else if self.dataset.is_sharded() {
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
    pub fn mix(inputs: &[MixInput], size: Option<u64>, source_column: Option<&str>) -> Result<(Self, Vec<Quota>)> {
        let datasets: Vec<Self> = inputs.iter().map(|one| one.dataset.clone()).collect();
        let Columns { names, classes, .. } = Columns::common(&datasets, |number| inputs[number].name.clone())?;
        let columns = Columns::new(names.iter().cloned().chain(source_column.map(str::to_owned)).collect(), classes)?;
        let datasets = pack::with_equal_segments(&datasets);
        let sizes = inputs.iter().map(MixInput::size).collect::<Result<Vec<_>>>()?;
        let sum: f64 = inputs.iter().map(|one| one.weight).sum();
        if !sum.is_normal() {
            return Err(Error::Plan("the weights of a mix must add up to a number above 0".into()));
        }
        let shares: Vec<f64> = inputs.iter().map(|one| one.weight / sum).collect();
        // The factor makes up for shares such as a third, which a float holds only nearly.
        let lasts = |(&size, share): (&u64, &f64)| (size as f64 / share * (1.0 + 8.0 * f64::EPSILON)) as u64;
        let asked_size = size;
        let size = size.or(sizes.iter().zip(&shares).filter(|(_, share)| **share > 0.0).map(lasts).min()).unwrap_or(0);
        if !(1..=MAX_SIZE).contains(&size) {
            return Err(Error::Plan(format!("the size of a mix must be from 1 to {MAX_SIZE}")));
        }
        let quotas: Vec<Quota> =
            apportion(&shares, size).into_iter().zip(sizes).map(|(items, size)| Quota { items, size }).collect();
        if let Some((one, _)) = inputs.iter().zip(&quotas).find(|(one, quota)| one.weight > 0.0 && quota.items == 0) {
            let share = one.weight / sum;
            return Err(one
                .refusal(&format!("its share of {share:e} gives none of {size} items; use a greater size or weight")));
        }
        let period = |dataset| REPLAYED_ROWS.checked_div(stored_rows(dataset)).map_or(u64::MAX, |epochs| epochs.max(1));
        let step = Mix {
            weights: inputs.iter().map(|one| (one.name.clone(), one.weight)).collect(),
            asked_size,
            quotas: quotas.as_slice().into(),
            periods: datasets.iter().map(period).collect(),
            has_source_column: source_column.is_some(),
            reads_packs: datasets.iter().all(|dataset| dataset.step.pack().is_some() && !dataset.stream().remote),
        };
        let workers = datasets.iter().filter(|_| step.reads_packs).filter_map(|dataset| dataset.workers).min();
        Ok((Self { workers, ..Self::new(Arc::new(step), &datasets, columns) }, quotas))
    }
}

impl Mix {
    /// The same mix, with its quotas worked out again from the inputs that `mixed` has now.
    pub fn of_inputs(&self, mixed: &Dataset) -> Result<Dataset> {
        let input = |((name, weight), dataset): (&(String, f64), &Dataset)| MixInput {
            name: name.clone(),
            dataset: dataset.clone(),
            weight: *weight,
        };
        let inputs: Vec<_> = self.weights.iter().zip(mixed.inputs.iter()).map(input).collect();
        let source_column = mixed.columns().last().filter(|_| self.has_source_column);
        Ok(Dataset::mix(&inputs, self.asked_size, source_column.map(String::as_str))?.0)
    }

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
        let mut drawn = self.drawn(number * BLOCK);
        let after = self.drawn(self.size().min((number + 1) * BLOCK));
        let turns =
            (0..drawn.len()).flat_map(|source| std::iter::repeat_n(source, (after[source] - drawn[source]) as usize));
        let mut turns: Vec<_> = turns.collect();
        let mut rng = Rng::new(derive(key, number));
        (1..turns.len()).for_each(|turn| turns.swap(turn, rng.below(turn as u64 + 1) as usize));
        let draw = |source: usize| {
            drawn[source] += 1;
            (source, drawn[source] - 1)
        };
        turns.into_iter().map(draw).collect()
    }
}

/// Spares the copy that joining the inputs' blocks would take. Packs from a bucket are better fetched together.
fn read_packs(context: &StepContext, items: &[ItemPlan]) -> Result<Block> {
    let mut block = Block::with_capacity(context.plan().inputs[0].columns.len(), items.len());
    let accounts: Vec<_> = items.iter().map(|item| Account::Stage(item.stage)).collect();
    let runtime = context.runtime();
    let read = |items: &[ItemPlan]| {
        let stage = items[0].stage;
        runtime.clocks.count(Account::Stage(stage), items.len());
        runtime.stages[stage].plan.step.pack().expect("every input is a pack").append(stage, items, &mut block)
    };
    runtime.clocks.measure(&accounts, || items.chunk_by(|a, b| a.stage == b.stage).try_for_each(read)).0?;
    Ok(block)
}

impl Step for Mix {
    fn label(&self) -> String {
        "mix".into()
    }

    fn properties(&self, inputs: &[StreamProperties]) -> Properties {
        let stream = StreamProperties { shuffled: true, same_items: false, ..StreamProperties::joined(inputs) };
        let workload = if self.reads_packs { Workload::Read } else { Workload::Native };
        Properties { workload, ..Properties::new(stream, ResumeConstraint::SameInput) }
    }

    fn fingerprint(&self) -> Option<String> {
        Some(format!("mix {:?}", self.quotas.iter().map(|quota| quota.items).collect::<Vec<_>>()))
    }

    fn open(self: Arc<Self>, context: &StepContext, epoch: EpochSpec) -> Result<Box<dyn PlanStream>> {
        let size = self.size();
        let open = self.quotas.iter().map(|_| None).collect();
        let mut mixing = Mixing { mix: self, context: context.clone(), epoch, block: None, open };
        Numbered::open(size, move |position| mixing.item(position))
    }

    fn schedule(self: Arc<Self>, context: &StepContext, job: &mut JobBuilder, items: Vec<ItemPlan>) -> TaskId {
        let stages: Option<Vec<usize>> = self.has_source_column.then(|| items.iter().map(|item| item.stage).collect());
        let rows = match self.reads_packs {
            true => job.add(context, Vec::new(), move |context, _| read_packs(context, &items)),
            false => job.any_input(context, items),
        };
        let Some(stages) = stages else { return rows };
        let own = context.clone();
        job.add_copy(context, vec![rows], move |blocks| {
            let mut block = Block::concat(blocks);
            let mut sources = Column::with_capacity(stages.len());
            stages.into_iter().for_each(|stage| sources.push_elements(&[])[0] = own.input_of(stage) as i32);
            block.columns.push(sources);
            Ok(block)
        })
    }

    fn summary(&self) -> serde_json::Value {
        serde_json::json!(self.quotas[..])
    }

    fn distribute(&self, dataset: &Dataset, distribution: &Distribution) -> Result<Dataset> {
        let Rank { count, id, equal } = distribution.rank;
        dataset.shard(count, id, equal)
    }
}

/// An epoch of an input that is being read.
struct OpenInput {
    epoch: u64,
    position: u64,
    items: Box<dyn PlanStream>,
}

struct Mixing {
    mix: Arc<Mix>,
    context: StepContext,
    epoch: EpochSpec,
    /// The number of the latest block, and its [turns](Mix::block).
    block: Option<(u64, Vec<(usize, u64)>)>,
    open: Vec<Option<OpenInput>>,
}

impl Mixing {
    fn item(&mut self, position: u64) -> Result<ItemPlan> {
        let number = position / BLOCK;
        let (_, turns) = match &mut self.block {
            Some(block) if block.0 == number => block,
            other => other.insert((number, self.mix.block(number, derive(self.epoch.seed.into(), self.epoch.order())))),
        };
        let (source, draw) = turns[(position % BLOCK) as usize];
        let Quota { items, size } = self.mix.quotas[source];
        let draw = u128::from(self.epoch.order()) * u128::from(items) + u128::from(draw);
        self.item_of(source, (draw / u128::from(size)) as u64, (draw % u128::from(size)) as u64)
    }

    fn item_of(&mut self, source: usize, epoch: u64, position: u64) -> Result<ItemPlan> {
        let round = epoch / self.mix.periods[source];
        let in_round = |seed: u64| if round == 0 { seed } else { derive(seed, round) };
        let input = match &mut self.open[source] {
            Some(input) if input.epoch == epoch && input.position <= position => input,
            other => {
                let number = epoch % self.mix.periods[source];
                let frozen = self.epoch.frozen.map(|_| number);
                let seed = in_round(self.epoch.seed.into()) as u32;
                let own = EpochSpec { number, first: number, frozen, seed, ..EpochSpec::default() };
                // The last epoch goes first, so that its order can be reused.
                *other = None;
                other.insert(OpenInput { epoch, position: 0, items: self.context.input(source).open(own.cut())? })
            }
        };
        input.items.skip(position - input.position)?;
        input.position = position + 1;
        let ended = || Error::Plan(format!("dataset {source} of a mix ended before its size"));
        let item = input.items.next()?.ok_or_else(ended)?;
        Ok(ItemPlan { key: Key { epoch: in_round(item.key.epoch), ..item.key }, ..item })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn each_input_gives_its_quota_and_goes_on_in_the_next_epoch() {
        let input = |first, weight| MixInput { name: "x".into(), dataset: numbers(first, 4, vec![]), weight };
        let (mixed, quotas) = Dataset::mix(&[input(0, 3.0), input(10, 1.0)], Some(8), None).unwrap();
        assert_eq!(quotas, [Quota { items: 6, size: 4 }, Quota { items: 2, size: 4 }]);
        let (first, second): (Vec<u64>, Vec<u64>) = epochs(&mixed).concat().into_iter().partition(|&id| id < 10);
        assert_eq!((first, second), ([0, 1, 2, 3].repeat(3), vec![10, 11, 12, 13]));
    }

    #[test]
    fn quotas_add_up_by_the_largest_remainders() {
        assert_eq!(apportion(&[0.55, 0.0, 0.27, 0.18], 10), [5, 0, 3, 2]);
    }
}
