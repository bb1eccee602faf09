//! The rows of a [`Source`], in the order of its samplers.

mod rows;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::sync::Arc;

use rows::SampledRows;
use serde::Deserialize;

use super::runs::{Fetcher, Run};
use crate::plan::{Classes, Distribution};
use crate::samplers::{self, Epoch, OrderRules, RecordFiles, SourceKind};
use crate::steps::prelude::*;
use crate::steps::source_sharding::SourceSharding;
use crate::{Column, CustomSampler, Sampler, Sharding, Share, Shuffle, Source};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SourceSpec {
    source: Attached<Arc<dyn Source>>,
    #[serde(default)]
    samplers: Vec<SamplerSpec>,
    #[serde(default)]
    rank_sharding: RankSharding,
    /// For files of records: how they are read.
    records: Option<RecordFiles>,
    /// In place of those that the source knows.
    classes: Option<BTreeMap<String, Vec<String>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum SamplerSpec {
    BuiltIn(Sampler),
    ByEpoch { length: u64, rows: Attached<CustomSampler> },
    Custom(Attached<CustomSampler>),
}

/// How a source is sharded, if [`Loader::for_rank`](crate::Loader::for_rank) shards it.
#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
struct RankSharding {
    share: Share,
    equal: bool,
    /// A shuffle keeps this many rows together.
    block: Option<NonZeroU64>,
}

impl Default for RankSharding {
    fn default() -> Self {
        Self { share: Share::Strided, equal: true, block: None }
    }
}

impl StepSpec for SourceSpec {
    const INPUTS: Option<usize> = Some(0);

    fn build(self, _: &[Dataset], attachments: &Attachments<'_>) -> Result<Dataset> {
        let sampler = |spec| match spec {
            SamplerSpec::BuiltIn(sampler) => Ok(sampler),
            SamplerSpec::ByEpoch { length, rows } => {
                attachments.get(rows).map(|rows| Sampler::ByEpoch { length, rows })
            }
            SamplerSpec::Custom(attached) => attachments.get(attached).map(Sampler::Custom),
        };
        let samplers = self.samplers.into_iter().map(sampler).collect::<Result<_>>()?;
        let mut step =
            Sampled { rank_sharding: self.rank_sharding, ..Sampled::new(attachments.get(self.source)?, samplers) };
        step.kind = self.records.map_or(step.kind, SourceKind::Records);
        let mut columns = step.columns()?;
        if let Some(classes) = self.classes {
            columns.classes = classes.into_iter().map(|(column, names)| (column, names.into())).collect();
        }
        step.into_dataset(columns, None)
    }
}

impl Dataset {
    /// The rows of `source` that `samplers` pick; with none, all in order.
    pub fn from_source(source: Arc<dyn Source>, samplers: Vec<Sampler>) -> Result<Self> {
        let step = Sampled::new(source, samplers);
        let columns = step.columns()?;
        step.into_dataset(columns, None)
    }
}

#[derive(Clone)]
pub(crate) struct Sampled {
    pub source: Arc<dyn Source>,
    pub kind: SourceKind,
    /// Whether the rows of shuffled blocks are mixed.
    pub mixes_blocks: bool,
    pub files: Arc<[u64]>,
    pub samplers: Arc<[Sampler]>,
    rank_sharding: RankSharding,
    /// The rows before it in a sharded concatenation.
    pub before: Option<u64>,
}

impl Sampled {
    pub fn new(source: Arc<dyn Source>, samplers: Vec<Sampler>) -> Self {
        let files = source.files().into();
        let kind = if source.reader().is_some() { SourceKind::MindRecord } else { SourceKind::Indexed };
        let rank_sharding = RankSharding::default();
        Self { source, kind, mixes_blocks: true, files, samplers: samplers.into(), rank_sharding, before: None }
    }

    /// What the order of an epoch depends on, but for the seed.
    pub fn epoch(&self, number: u64) -> Epoch<'_> {
        let window = match (self.samplers.first().and_then(Sampler::shuffle), self.source.as_mind_record()) {
            (Some(Shuffle::Blocks(block)), Some(source)) if self.mixes_blocks => Some(source.window(block)),
            _ => None,
        };
        let rules = OrderRules { kind: self.kind, window, takes_any_row: self.source.takes_any_row() };
        Epoch { number, seed: 0, files: &self.files, rules }
    }

    fn columns(&self) -> Result<Columns> {
        let names = self.source.columns();
        let classes: Classes = names.iter().map(|name| (name.clone(), self.source.class_names(name).into())).collect();
        Columns::new(names, classes)
    }

    pub fn with_samplers(&self, samplers: Vec<Sampler>) -> Self {
        Self { samplers: samplers.into(), ..self.clone() }
    }

    fn into_dataset(self, columns: Columns, workers: Option<usize>) -> Result<Dataset> {
        self.samplers.iter().try_for_each(Sampler::check)?;
        let is_only_share = |sharding: &Sharding| sharding.limit.is_none() && self.shardings().count() == 1;
        let sharding = self.shardings().next().map(|sharding| {
            let is_last = matches!(self.samplers.last(), Some(Sampler::Sharded(_)));
            SourceSharding::of_source(sharding, self.distinct_rows(), is_last && is_only_share(sharding))
        });
        let rows = Dataset { workers, ..Dataset::new(Arc::new(self), &[], columns) };
        Ok(sharding.map(|sharding| rows.then(sharding)).unwrap_or(rows))
    }

    pub fn shardings(&self) -> impl Iterator<Item = &Sharding> {
        self.samplers.iter().filter_map(|sampler| if let Sampler::Sharded(one) = sampler { Some(one) } else { None })
    }

    /// The rows that are dealt out before any comes again, if those that fill up short shards come last.
    fn distinct_rows(&self) -> Option<u64> {
        let (Sampler::Sharded(sharding), before) = self.samplers.split_last()? else { return None };
        samplers::length(before, self.epoch(0)).filter(|_| sharding.wraps_last() && self.shardings().count() == 1)
    }

    /// The samplers, with each sharding changed. The first is the one that follows the ranks.
    pub fn map_shardings(&self, mut change: impl FnMut(usize, &Sharding) -> Sharding) -> Vec<Cow<'_, Sampler>> {
        let mut numbers = 0..;
        let changed = self.samplers.iter().map(|sampler| match sampler {
            Sampler::Sharded(one) => Cow::Owned(Sampler::Sharded(change(numbers.next().unwrap_or(0), one))),
            other => Cow::Borrowed(other),
        });
        changed.collect()
    }

    fn read(&self, context: &StepContext, items: &[ItemPlan]) -> Result<Block> {
        let rows: Vec<u64> = items.iter().map(ItemPlan::stored_row).collect();
        let seeds: Vec<u64> = items.iter().map(|item| item.key.seed()).collect();
        let mut block = Block::with_capacity(context.plan().columns.len(), rows.len());
        match items.iter().find_map(run_of).is_some() {
            true => self.read_from_runs(items, &mut block.columns)?,
            false => self.source.read(&rows, &seeds, &mut block.columns)?,
        }
        if block.columns.iter().any(|column| column.len() != rows.len()) {
            let first = self.source.describe(rows[0]);
            return Err(Error::Plan(format!("a source gave too few or too many rows from {first}")));
        }
        block.origins.extend(rows.iter().map(|&row| Origin { stage: context.stage, row }));
        Ok(block)
    }

    fn read_from_runs(&self, items: &[ItemPlan], columns: &mut [Column]) -> Result<()> {
        let source = self.source.as_mind_record().expect("only these have runs");
        let mut single = Vec::new();
        for item in items {
            if let Content::InRun(run, index) = &item.content
                && let Some((held, first)) = run.wait()?
            {
                source.read(&std::mem::take(&mut single), &[], columns)?;
                source.decode(&held.records, first + index, columns)?;
            } else {
                single.push(item.stored_row());
            }
        }
        source.read(&single, &[], columns)
    }
}

fn run_of(item: &ItemPlan) -> Option<&Arc<Run>> {
    if let Content::InRun(run, _) = &item.content { Some(run) } else { None }
}

impl Step for Sampled {
    fn label(&self) -> String {
        "read".into()
    }

    fn properties(&self, _: &[StreamProperties]) -> Properties {
        let asks = self.samplers.iter().any(|sampler| matches!(sampler, Sampler::Custom(_)));
        let shuffled = self.samplers.iter().any(|sampler| sampler.is_random(self.kind));
        let only_shuffles = self.samplers.iter().all(|sampler| matches!(sampler, Sampler::Shuffled(_)));
        let keeps_all = self.samplers.iter().all(|sampler| sampler.whole_order().is_some());
        let stream = StreamProperties {
            sized: !asks,
            same_length: !asks && !self.samplers.first().is_some_and(|first| first.length_varies(&self.files)),
            same_items: only_shuffles || !shuffled,
            shuffled,
            remote: self.source.is_remote(),
            may_fill_up: self.rank_sharding.equal && self.shardings().all(Sharding::fills_up),
            rank: self.shardings().fold(0, |rank, sharding| crate::random::derive(rank, sharding.id)),
            ..StreamProperties::STORED
        };
        let resume = if asks { ResumeConstraint::SamePipeline } else { ResumeConstraint::Nothing };
        Properties {
            workload: if self.source.keeps_state() { Workload::UserCode } else { Workload::Read },
            orders_by_user_code: asks,
            kept_rows: if keeps_all { KeptRows::All } else { KeptRows::Some },
            ..Properties::new(stream, resume)
        }
    }

    /// The ranks and the seeds are left out, because a state carries them or may change them.
    fn fingerprint(&self) -> Option<String> {
        let unranked = self.map_shardings(|number, sharding| Sharding {
            count: if number > 0 { sharding.count } else { 0 },
            id: 0,
            seed: 0,
            ..sharding.for_rank(None, None)
        });
        serde_json::to_string(&unranked).ok()
    }

    fn open(self: Arc<Self>, context: &StepContext, epoch: EpochSpec) -> Result<Box<dyn PlanStream>> {
        Ok(Box::new(SampledRows::new(self, context, epoch)?))
    }

    fn schedule(self: Arc<Self>, context: &StepContext, job: &mut JobBuilder, items: Vec<ItemPlan>) -> TaskId {
        if let Some(source) = self.source.as_mind_record().filter(|_| items.iter().find_map(run_of).is_some()) {
            context.kept::<Fetcher>().ask(items.iter().filter_map(run_of), source);
        }
        job.add(context, Vec::new(), move |context, _| self.read(context, &items))
    }

    fn source(&self) -> Option<&dyn Source> {
        Some(self.source.as_ref())
    }

    fn reads_in_runs(&self) -> bool {
        matches!(self.samplers.first().and_then(Sampler::shuffle), Some(Shuffle::Blocks(_) | Shuffle::Files))
    }

    /// The seeds of its shardings, so that a resumed run keeps those of the first.
    fn initial_state(&self) -> Option<serde_json::Value> {
        self.shardings().next().map(|_| self.shardings().map(|sharding| sharding.seed).collect())
    }

    /// The sharding takes the place of a sampler that gives all rows, and follows any other.
    fn distribute(&self, dataset: &Dataset, distribution: &Distribution) -> Result<Dataset> {
        if self.shardings().next().is_some() {
            return Ok(dataset.clone());
        }
        let replaced = if let [only] = &self.samplers[..] { only.whole_order() } else { None };
        let shuffle = match (replaced.unwrap_or(Shuffle::Off), self.rank_sharding.block) {
            (Shuffle::Adaptive | Shuffle::Global, Some(block)) => Shuffle::Blocks(block),
            (shuffle, _) => shuffle,
        };
        let equal = distribution.rank.equal && self.rank_sharding.equal;
        let sharding = Sharding { shuffle, share: self.rank_sharding.share, equal, ..distribution.sharding() };
        let kept = if replaced.is_some() { &[][..] } else { &self.samplers };
        let samplers = [kept, &[Sampler::Sharded(sharding)]].concat();
        self.with_samplers(samplers).into_dataset(dataset.columns.clone(), dataset.workers)
    }

    fn dealt_after(&self, dataset: &Dataset, before: u64) -> Option<Dataset> {
        self.shardings().next().map(|_| dataset.with_step(Self { before: Some(before), ..self.clone() }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn a_sample_repeats_no_row_and_is_drawn_afresh() {
        let sample = |count| numbers(0, 50, vec![Sampler::Sample { shuffle: Shuffle::Global, count }]);
        assert!(sorted(ids(&sample(80))).into_iter().eq(0..50));
        let [first, second] = epochs(&sample(20)).map(sorted);
        assert!(first.len() == 20 && first.is_sorted_by(|a, b| a < b) && first != second);
    }

    #[test]
    fn an_index_counts_from_either_end_and_must_exist() {
        let subset = |indices: &[i64]| numbers(0, 10, vec![Sampler::Subset(indices.into())]);
        assert_eq!(ids(&subset(&[9, -1, -10, 0])), [9, 9, 0, 0]);
        assert!(failure(&subset(&[10])).contains("row 10, but there are 10"));
        assert!(failure(&subset(&[-11])).contains("row -11"));
    }
}
