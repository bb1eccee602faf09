#![doc = include_str!("../README.md")]

mod batch;
mod block;
mod buffer;
mod column;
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
mod state;
pub mod transforms;

pub use batch::{BatchFunction, BatchSize, Batching, Filler, Padding};
pub use block::Item;
pub use column::{Column, Kind, Object, Tensor};
pub use engine::Skipped;
pub use error::{Cause, Error, Result, RowError};
pub use function::{BatchInfo, Call, Function};
pub use loader::Loader;
pub use mind::MindSource;
pub use order::{CustomSampler, Sampler, Sharding, Share, Shuffle};
pub use plan::{Dataset, Part};
pub use random::Rng;
pub use source::{Source, Stream, StreamReader};
pub use state::State;
