//! Converts other formats to MindRecord and back.
#![allow(dead_code)]

mod cifar;
mod error;
mod files;
mod mnist;
pub mod sources;
mod split;

pub use cifar::CifarKind;
pub use error::{Error, Result};
pub use split::Split;
