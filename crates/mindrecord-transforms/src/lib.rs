#![doc = include_str!("../README.md")]

mod buffer;
mod chain;
mod column;
mod decode;
mod error;
mod fused;
mod kernels;
mod operations;
mod parameters;
mod random;
mod registry;
mod step;

pub use buffer::{Memory, Recycling};
pub use chain::{Chain, Scratch};
pub use column::{Column, Kind, Object, Tensor};
pub use decode::{ImageFormat, ImageInfo, check_image};
pub use error::{Cause, OutOfMemory, Undecodable};
pub use kernels::array::{copy_corner, repeat};
pub use kernels::planes::{MAX_PIXELS, join_rgb};
pub use parameters::{Border, Interpolation, PadValue, Policy, Relation, ResizeTo, Selection};
pub use random::Rng;
pub use registry::Transform;
