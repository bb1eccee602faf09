//! Batches of rows of similar length.

use std::sync::Arc;

use super::prelude::*;
use super::stack::{self, stack};
use crate::exec::{Counted, Evaluation, schedule_ready};
use crate::plan::{Distribution, checked_call};
use crate::{Call, Column, Function, Padding, RowError};

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct BucketSpec {
    columns: Vec<String>,
    length: Option<Attached<Arc<dyn Function>>>,
    boundaries: Vec<u64>,
    sizes: Vec<usize>,
    padding: Option<Vec<(String, Padding)>>,
    pad_to_boundary: bool,
    drop_remainder: bool,
}

impl StepSpec for BucketSpec {
    fn build(self, inputs: &[Dataset], attachments: &Attachments<'_>) -> Result<Dataset> {
        let Self { columns, length, boundaries, sizes, padding, pad_to_boundary, drop_remainder } = self;
        let length = attachments.optional(length)?;
        let padding = stack::named_or_all(&inputs[0].columns, padding);
        inputs[0].bucket(Bucketing { columns, length, boundaries, sizes, padding, pad_to_boundary, drop_remainder })
    }
}

/// How [`Dataset::bucket`] groups rows.
#[derive(Clone, Default)]
pub struct Bucketing {
    /// The columns that a row's length is taken from.
    pub columns: Vec<String>,
    /// Gives the length as an `int64`. By default it is the first axis of the first of those columns.
    pub length: Option<Arc<dyn Function>>,
    /// The length at which each bucket but the first begins, in rising order.
    pub boundaries: Vec<u64>,
    /// The rows in a batch of each bucket.
    pub sizes: Vec<usize>,
    /// The columns that are padded, by name.
    pub padding: Vec<(String, Padding)>,
    /// Whether open axes are padded to the bucket's greatest length, and not the batch's.
    pub pad_to_boundary: bool,
    /// Whether each bucket's last, short batch is left out.
    pub drop_remainder: bool,
}

impl Dataset {
    /// Sorts rows into buckets by their length, and gives a batch whenever a bucket is full.
    pub fn bucket(&self, how: Bucketing) -> Result<Self> {
        let rises = how.boundaries.iter().try_fold(0, |last, &next| (next > last).then_some(next)).is_some();
        if !rises || how.sizes.len() != how.boundaries.len() + 1 || how.sizes.contains(&0) || how.columns.is_empty() {
            return Err(Error::Plan(
                "buckets need a column, rising boundaries above 0, and one more size above 0".into(),
            ));
        }
        let padding = stack::by_column(&self.columns, &how.padding)?;
        Ok(self.then(Buckets { measured: self.columns.positions(&how.columns)?, padding, how }))
    }
}

struct Buckets {
    how: Bucketing,
    measured: Vec<usize>,
    padding: Vec<Option<Padding>>,
}

impl Buckets {
    /// Adds a column with the length of each row.
    fn measure(&self, context: &StepContext, mut block: Block, keys: &[Key]) -> Result<Block> {
        let mut lengths = Column::default();
        if let Some(function) = &self.how.length {
            let seeds = context.seeds(keys);
            let made = checked_call(function.as_ref(), block.copy_columns(&self.measured), &Call::of_rows(&seeds, 1));
            lengths = made.map_err(|error| context.blame(&block.origins, error))?.remove(0);
        } else {
            for tensor in block.columns[self.measured[0]].iter() {
                lengths.push_elements(&[])[0] = tensor.shape.first().map_or(0, |&length| length as i64);
            }
        }
        let is_wrong = |length: crate::Tensor<'_>| !matches!(length.elements::<i64>(), Some(&[0..=i64::MAX]));
        if let Some(position) = lengths.iter().position(is_wrong) {
            let cause = "a length must be one int64, and not negative".into();
            return Err(context.blame(&block.origins, RowError { position, cause }));
        }
        block.columns.push(lengths);
        Ok(block)
    }

    fn measured_rows(self: Arc<Self>, context: &StepContext, epoch: EpochSpec) -> Result<Box<dyn PlanStream>> {
        let jobs = Evaluation::new(context, epoch, move |context, job, items| {
            let step = self.clone();
            let keys = ItemPlan::keys(&items);
            let input = job.input(context, items);
            job.then(context, input, move |context, block| step.measure(context, block, &keys))
        })?;
        jobs.into_items()
    }

    fn batch(&self, bucket: usize, Block { columns, origins }: Block, names: &[String]) -> Result<Block> {
        let failed = |cause| Error::Stage { stage: self.label(), origin: format!("bucket {bucket}"), cause };
        let mut stacked = Vec::new();
        for ((column, mut padding), name) in columns.into_iter().zip(self.padding.clone()).zip(names) {
            let axes = padding.iter_mut().flat_map(|padding| padding.shape.iter_mut().flatten());
            for axis in axes.filter(|axis| axis.is_none() && self.how.pad_to_boundary) {
                let open = || failed("the last bucket has no boundary to pad to; add a larger one".into());
                *axis = Some(*self.how.boundaries.get(bucket).ok_or_else(open)? as usize - 1);
            }
            stacked.push(stack(column, &[origins.len()], padding.as_ref(), name).map_err(|error| failed(error.cause))?);
        }
        Ok(Block { columns: stacked, origins: origins[..1].into() })
    }
}

impl Step for Buckets {
    fn label(&self) -> String {
        "bucket_batch_by_length".into()
    }

    fn properties(&self, inputs: &[StreamProperties]) -> Properties {
        let stream = StreamProperties { same_items: inputs[0].by_position().same_items, ..inputs[0].by_value() };
        let workload = if self.how.length.is_some() { Workload::UserCode } else { Workload::Native };
        Properties { workload, ..Properties::new(stream, ResumeConstraint::SameInput) }
    }

    fn fingerprint(&self) -> Option<String> {
        Some(format!("buckets {:?} {:?} {}", self.how.boundaries, self.how.sizes, self.how.drop_remainder))
    }

    fn open(self: Arc<Self>, context: &StepContext, epoch: EpochSpec) -> Result<Box<dyn PlanStream>> {
        let stage = context.stage;
        let names = context.plan().columns.names.clone();
        let mut rows = self.clone().measured_rows(context, epoch)?;
        let mut waiting: Vec<_> = self.how.sizes.iter().map(|_| None).collect();
        Counted::open(None, move || {
            let bucket = loop {
                let Some(ItemPlan { key, content: Content::Ready(block, row), .. }) = rows.next()? else {
                    break waiting.iter().position(Option::is_some).filter(|_| !self.how.drop_remainder);
                };
                let length = block.columns[names.len()].get(row).elements::<i64>().map_or(0, |length| length[0]);
                let bucket = self.how.boundaries.partition_point(|&boundary| boundary as i64 <= length);
                let (_, members) = waiting[bucket].get_or_insert_with(|| (key, Block::with_capacity(names.len(), 0)));
                members.push_copy(&block, row);
                if members.len() == self.how.sizes[bucket] {
                    break Some(bucket);
                }
            };
            let Some(bucket) = bucket else { return Ok(None) };
            let (key, members) = waiting[bucket].take().expect("the bucket has rows");
            Ok(Some(ItemPlan {
                stage,
                key,
                content: Content::Ready(Arc::new(self.batch(bucket, members, &names)?), 0),
            }))
        })
    }

    fn schedule(self: Arc<Self>, context: &StepContext, job: &mut JobBuilder, items: Vec<ItemPlan>) -> TaskId {
        schedule_ready(context, job, items)
    }

    fn distribute(&self, dataset: &Dataset, distribution: &Distribution) -> Result<Dataset> {
        dataset.distribute_by_value(distribution)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Loader;
    use crate::testing::*;

    /// Row `n` is `n + 1` repeated one to three times.
    fn bucketed(rows: &Dataset) -> Dataset {
        let ragged = mapped(rows, |id, _| vec![id[0] + 1; id[0] as usize % 3 + 1]);
        let padding = vec![("id".into(), Padding::default())];
        let how = Bucketing {
            columns: vec!["id".into()],
            boundaries: vec![2],
            sizes: vec![3, 2],
            padding,
            ..Default::default()
        };
        ragged.bucket(how).unwrap()
    }

    #[test]
    fn a_batch_comes_when_its_bucket_is_full_and_the_rest_at_the_end() {
        let batches = rest(&mut Loader::new(&bucketed(&in_order(5)), 0));
        assert_eq!(batches, [vec![2, 2, 0, 3, 3, 3], vec![1, 4], vec![5, 5]]);
    }

    #[test]
    fn ranks_take_equally_many_steps() {
        let steps = |id| {
            let rank = crate::Rank { count: 3, id, equal: true };
            rest(&mut Loader::new(&bucketed(&shuffled(200)), 1).for_rank(rank).unwrap())
        };
        let shares = [0, 1, 2].map(steps);
        assert!(shares.iter().all(|share| share.len() == 30));
        assert!(distinct(shares.concat().concat()).into_iter().eq(0..=200));
    }
}
