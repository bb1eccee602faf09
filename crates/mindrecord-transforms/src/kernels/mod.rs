//! The arithmetic on pixels and elements. Kernels draw nothing at random, and several transforms share each.

pub mod array;
pub mod color;
pub mod cpu;
pub mod filter;
pub mod lookup;
pub mod pad;
pub mod planes;
pub mod pointwise;
pub mod resize;
pub mod scalar;
pub mod tone;
pub mod warp;
