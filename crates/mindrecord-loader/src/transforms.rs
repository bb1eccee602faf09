//! Transforms of images and arrays, with MindSpore's results. They live in `mindrecord-transforms`.

pub use mindrecord_transforms::{
    Border, ImageFormat, ImageInfo, Interpolation, MAX_PIXELS, PadValue, Policy, Relation, ResizeTo, Scratch,
    Selection, Transform, Undecodable, check_image,
};

use crate::{Cause, Column, Error, Result, Rng, Tensor};

/// A [`mindrecord_transforms::Chain`] whose errors are this crate's.
#[derive(Clone, Debug)]
pub struct Chain(pub(crate) mindrecord_transforms::Chain);

impl Chain {
    /// Checks the parameters and prepares the fusion.
    pub fn new(transforms: Vec<Transform>) -> Result<Self> {
        mindrecord_transforms::Chain::new(transforms).map(Self).map_err(|fault| Error::Plan(fault.to_string()))
    }

    /// The transforms, in order.
    pub fn transforms(&self) -> &[Transform] {
        self.0.transforms()
    }

    /// Transforms `input` and pushes the one result onto `output`. After an error nothing has been pushed.
    pub fn apply(
        &self,
        input: Tensor<'_>,
        rng: &mut Rng,
        scratch: &mut Scratch,
        output: &mut Column,
    ) -> Result<(), Cause> {
        self.0.apply(input, rng, scratch, output)
    }
}
