//! Batches of rows of similar length.

use std::sync::Arc;

use super::{Flow, Needs, Properties, Step, Version};
use crate::block::Block;
use crate::engine::{Content, Counted, Job, Output, Pass, Site, Ticket, Tickets, gather, sifted};
use crate::stack::stack;
use crate::wiring::checked_call;
use crate::{Call, Column, Dataset, Error, Function, Padding, Result, RowError};

/// How [`Dataset::bucket`] groups rows.
#[derive(Clone, Default)]
#[non_exhaustive]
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

#[derive(Clone)]
struct Buckets {
    how: Bucketing,
    measured: Vec<usize>,
    padding: Vec<Option<Padding>>,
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
        let mut padding = vec![None; self.columns.len()];
        for (name, one) in &how.padding {
            padding[self.position(name)?] = Some(one.clone());
        }
        Ok(self.then(Buckets { measured: self.positions(&how.columns)?, padding, how }))
    }
}

impl Step for Buckets {
    fn label(&self) -> String {
        "bucket_batch_by_length".into()
    }

    fn properties(&self, inputs: &[Flow]) -> Properties {
        let flow = Flow { seeks: false, sized: false, same_length: inputs[0].same_items, ..inputs[0].by_position() };
        Properties { runs_user_code: self.how.length.is_some(), ..Properties::new(flow, Needs::SameInput) }
    }

    fn outline(&self, _: Version) -> Option<String> {
        Some(format!("buckets {:?} {:?} {}", self.how.boundaries, self.how.sizes, self.how.drop_remainder))
    }

    fn open(&self, site: &Site, pass: Pass) -> Result<Box<dyn Tickets>> {
        let (step, stage, mut rows) = (self.clone(), site.stage, sifted(site, pass, measure)?);
        let names = site.run.stages[stage].plan.columns.clone();
        let mut waiting: Vec<_> = self.how.sizes.iter().map(|_| None).collect();
        Counted::open(None, move || {
            let bucket = loop {
                let Some(Ticket { key, content: Content::Ready(block, row), .. }) = rows.next()? else {
                    break waiting.iter().position(Option::is_some).filter(|_| !step.how.drop_remainder);
                };
                let length = block.columns[names.len()].get(row).elements::<i64>().map_or(0, |length| length[0]);
                let bucket = step.how.boundaries.partition_point(|&boundary| boundary as i64 <= length);
                let (_, members) = waiting[bucket].get_or_insert_with(|| (key, Block::with_capacity(names.len(), 0)));
                members.push_copy(&block, row);
                if members.len() == step.how.sizes[bucket] {
                    break Some(bucket);
                }
            };
            let Some((bucket, (key, members))) = bucket.and_then(|bucket| Some(bucket).zip(waiting[bucket].take()))
            else {
                return Ok(None);
            };
            Ok(Some(Ticket { stage, key, content: Content::Ready(Arc::new(step.batch(bucket, members, &names)?), 0) }))
        })
    }

    fn evaluate(&self, job: &mut Job<'_>, stage: usize, tickets: Vec<Ticket>) -> Result<Block> {
        gather(job.plan(stage).columns.len(), tickets)
    }
}

impl Buckets {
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

/// Gives the rows with one more column, of their lengths.
fn measure(job: &mut Job<'_>, stage: usize, tickets: Vec<Ticket>) -> Result<Output> {
    let Buckets { how, measured, .. } = job.plan(stage).last().expect("buckets started these workers");
    let (keys, seeds): (Vec<_>, _) = (tickets.iter().map(|ticket| ticket.key).collect(), job.seeds(stage, &tickets));
    let (mut block, mut lengths) = (job.input(stage, tickets)?, Column::default());
    if let Some(function) = &how.length {
        let arguments = measured.iter().map(|&column| block.columns[column].copy(0..block.len())).collect();
        let made =
            job.in_turn(stage, || checked_call(function.as_ref(), arguments, &Call { seeds: &seeds, batch: None }, 1));
        lengths = made.map_err(|error| job.blame(stage, &block.origins, error))?.remove(0);
    } else {
        for tensor in block.columns[measured[0]].iter() {
            lengths.push_elements(&[])[0] = tensor.shape.first().map_or(0, |&length| length as i64);
        }
    }
    if let Some(position) = lengths.iter().position(|length| !matches!(length.elements::<i64>(), Some(&[0..=i64::MAX])))
    {
        let cause = "a length must be one int64, and not negative".into();
        return Err(job.blame(stage, &block.origins, RowError { position, cause }));
    }
    block.columns.push(lengths);
    Ok((block, keys))
}
