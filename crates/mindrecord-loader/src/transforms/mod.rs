//! Transforms of images and arrays, with MindSpore's results.
//!
//! A [`Chain`] runs a list of [`Transform`]s and fuses them: it computes only the pixels that survive the crops,
//! and applies a run of arithmetic and layout changes as one table look-up. Fusion never changes a result.
//!
//! ```
//! use mindrecord_loader::transforms::{Chain, Scratch, Transform};
//! use mindrecord_loader::{Column, Rng, Tensor};
//!
//! let chain = Chain::new(vec![
//!     Transform::CenterCrop { size: [1, 2] },
//!     Transform::Rescale { rescale: 0.5, shift: 0.0 },
//! ])?;
//! let mut output = Column::default();
//! let image = Tensor::new(&[1, 4], &[10u8, 20, 30, 40]);
//! chain.apply(image, &mut Rng::new(0), &mut Scratch::default(), &mut output)?;
//! assert_eq!(output.get(0).elements::<f32>(), Some(&[10.0, 15.0][..]));
//! # Ok::<(), mindrecord_loader::Cause>(())
//! ```

mod array;
mod chain;
mod color;
mod cpu;
mod decode;
mod jpeg;
mod lookup;
mod pad;
mod planes;
mod pointwise;
mod resize;
mod scalar;
mod step;
mod transform;

pub use chain::{Chain, Scratch};
pub use decode::{ImageFormat, ImageInfo, check_image};
#[doc(hidden)]
pub use planes::join_rgb;
pub use transform::{Border, Interpolation, PadValue, ResizeTo, Selection, Transform};

/// The most pixels in an image that is decoded or made: 11,585 by 11,585, say. Each 4 channels count as one image.
pub const MAX_PIXELS: usize = 1 << 27;
