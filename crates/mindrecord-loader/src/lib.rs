#![doc = include_str!("../README.md")]

mod block;
mod engine;
mod error;
mod function;
mod loader;
mod mind;
mod order;
mod plan;
mod random;
mod save;
mod source;
mod stack;
mod state;
mod stats;
mod steps;
pub mod transforms;
mod wiring;

pub use block::Item;
pub use engine::{Dataset, Skipped};
pub use error::{Error, Result, RowError, guarded};
pub use function::{BatchInfo, Call, Function};
pub use loader::Loader;
pub use mind::MindSource;
pub use mindrecord_transforms::{Cause, Column, Kind, Object, Rng, Tensor};
pub use order::{CustomSampler, Sampler, Sharding, Share, Shuffle};
pub use source::{Source, Stream, StreamReader};
pub use stack::{Filler, Padding};
pub use state::State;
pub use stats::{Stats, StepStats};
pub use steps::batch::{BatchFunction, BatchSize, Batching};
pub use steps::bucket::Bucketing;
pub use steps::mix::{Ingredient, Quota};
pub use steps::pack::{PackMode, Packed, Packing, TooLong};
pub use steps::part::Part;
