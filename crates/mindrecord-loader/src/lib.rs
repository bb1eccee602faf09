#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod checkpoint;
mod error;
mod exec;
mod plan;
mod random;
mod samplers;
mod sources;
mod steps;
#[cfg(test)]
mod testing;

pub use checkpoint::State;
pub use error::{Error, Result, RowError, guarded};
pub use exec::{Item, Loader, Skipped, Stats, StepStats, dealt_worker, most_user_workers};
pub use mindrecord_transforms::{Cause, Column, Kind, Object, PadValue, Rng, Tensor};
pub use plan::{Attachment, BatchInfo, Call, Dataset, Function, Progress, Rank};
pub use samplers::seeded::shuffle as stored_shuffle;
pub use samplers::{CustomSampler, Sampler, Sharding, Share, Shuffle, sampled_length, sampled_rows};
pub use sources::{MindSource, Source, Stream, StreamReader};
pub use steps::batch::{BatchFunction, BatchSize, Batching};
pub use steps::bucket::Bucketing;
pub use steps::mix::{MixInput, Quota};
pub use steps::pack::{PackMode, Packed, Packing, TooLong};
pub use steps::split::Split;
pub use steps::stack::Padding;
