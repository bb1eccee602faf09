//! The steps of a pipeline. Each file has one: its spec, the method of [`Dataset`](crate::Dataset) that adds it, its
//! [`Step`](crate::plan::Step), and its tests.

pub(crate) mod batch;
pub(crate) mod bucket;
pub(crate) mod concat;
mod dealt;
mod filter;
mod map;
pub(crate) mod mix;
pub(crate) mod pack;
pub(crate) mod repeat;
mod select;
pub(crate) mod shard;
pub(crate) mod shuffle;
mod skip;
mod skip_damaged;
mod skip_failed;
pub(crate) mod source_sharding;
pub(crate) mod split;
pub(crate) mod stack;
mod take;
mod transform;
mod zip;

/// What nearly every step needs.
pub(crate) mod prelude {
    pub(crate) use crate::exec::{
        Block, Content, Cursor, EpochSpec, ItemPlan, JobBuilder, Key, Origin, PlanStream, StepContext, TaskId,
    };
    pub(crate) use crate::plan::{
        Attached, Attachments, Columns, KeptRows, Properties, ResumeConstraint, Step, StepSpec, StreamProperties,
        Workload,
    };
    pub(crate) use crate::{Dataset, Error, Result};
}

use prelude::{Attachments, Dataset, Result, StepSpec};

/// Gives each spec its name in JSON, which is that of its variant in snake case.
macro_rules! register {
    ($($name:ident($spec:ty),)*) => {
        #[derive(serde::Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub(crate) enum AnySpec {
            $($name($spec),)*
        }

        impl AnySpec {
            pub fn inputs(&self) -> Option<usize> {
                match self {
                    $(Self::$name(_) => <$spec>::INPUTS,)*
                }
            }

            pub fn build(self, inputs: &[Dataset], attachments: &Attachments<'_>) -> Result<Dataset> {
                match self {
                    $(Self::$name(spec) => spec.build(inputs, attachments),)*
                }
            }
        }
    };
}

register! {
    Batch(batch::BatchSpec),
    Bucket(bucket::BucketSpec),
    Concat(concat::ConcatSpec),
    Dealt(dealt::DealtSpec),
    Filter(filter::FilterSpec),
    Map(map::MapSpec),
    Mix(mix::MixSpec),
    Pack(pack::PackSpec),
    Prebuilt(crate::plan::PrebuiltSpec),
    Project(select::ProjectSpec),
    Rename(select::RenameSpec),
    Repeat(repeat::Repeat),
    Shard(shard::Shard),
    Shuffle(shuffle::ShuffleSpec),
    Skip(skip::Skip),
    SkipDamaged(skip_damaged::SkipDamagedSpec),
    SkipFailed(skip_failed::SkipFailed),
    Source(crate::sources::sampled::SourceSpec),
    Split(split::SplitSpec),
    Stream(crate::sources::streamed::StreamSpec),
    Take(take::Take),
    Transform(transform::TransformSpec),
    TransformColumns(transform::TransformColumnsSpec),
    Zip(zip::ZipSpec),
}
