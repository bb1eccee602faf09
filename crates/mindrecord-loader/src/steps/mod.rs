//! The steps of a pipeline. Each file has one: its [`Step`], its stream of tickets, and the method of
//! [`Dataset`](crate::Dataset) that adds it.

pub(crate) mod batch;
pub(crate) mod bucket;
mod concat;
mod filter;
mod map;
pub(crate) mod mix;
pub(crate) mod pack;
pub(crate) mod part;
pub(crate) mod repeat;
mod select;
mod shard;
pub(crate) mod shares;
pub(crate) mod shuffle;
pub(crate) mod skip;
mod skip_damaged;
pub(crate) mod source;
mod stream;
mod take;
mod transform;
mod zip;

use crate::engine::{Flow, Needs, Properties, Spread, Step, Version};
