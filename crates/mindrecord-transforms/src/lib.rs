#![doc = include_str!("../README.md")]

mod buffer;
mod chain;
mod column;
mod corrections;
mod decode;
mod draws;
mod encode;
mod error;
mod fused;
mod kernels;
mod operations;
mod parameters;
mod random;
mod registry;
mod spare;
mod step;

pub use buffer::Memory;
pub use chain::{Chain, Scratch};
pub use column::{Column, Kind, Object, Tensor};
pub use corrections::Correction;
pub use decode::{
    CellReader, ImageFormat, ImageInfo, Indexing, JpegIndex, Orientation, UPRIGHT_MARK, check_image, inspect_image,
    mark_upright,
};
pub use draws::Draws;
pub use encode::encode_jpeg;
pub use error::{Cause, OutOfMemory, Undecodable};
pub use kernels::array::{copy_corner, padding_element, repeat};
pub use kernels::planes::{MAX_PIXELS, join_rgb};
pub use parameters::{Border, Interpolation, PadValue, Policy, Relation, ResizeTo, Selection};
pub use random::Rng;
pub use registry::Transform;
pub use spare::Recycling;
