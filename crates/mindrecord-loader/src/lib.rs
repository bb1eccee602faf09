//! A training-data loader for MindRecord.
#![allow(dead_code)]

mod buffer;
mod column;
mod error;
mod random;
mod source;
pub mod transforms;

pub use column::{Column, Kind, Object, Tensor};
pub use error::{Cause, Error, Result, RowError};
pub use random::Rng;
pub use source::{Source, Stream, StreamReader};
