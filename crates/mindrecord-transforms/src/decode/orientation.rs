//! Which way up a photo is.
//!
//! Cameras store pixels as the sensor gave them, with an EXIF tag by which viewers turn them. Whether a dataset's boxes
//! and masks go with the turned or the stored pixels cannot be told from the file, so whoever knows it marks the file.

use std::borrow::Cow;

use super::{Encoded, INSPECTING};
use crate::Cause;
use crate::step::{Action, Plan};

/// What follows the end of a file that `Decode` is to turn upright. Other decoders pass over it.
pub const UPRIGHT_MARK: &[u8] = b"\0mindrecord:upright";

/// Has `Decode` turn this image as viewers do. A file that needs no turning stays as it is.
pub fn mark_upright(file: &mut Cow<'_, [u8]>) {
    let is_tagged = Encoded::open(file, &INSPECTING).is_ok_and(|image| image.orientation != Orientation::AS_STORED);
    if is_tagged && !file.ends_with(UPRIGHT_MARK) {
        file.to_mut().extend_from_slice(UPRIGHT_MARK);
    }
}

/// The value of an EXIF orientation tag: perhaps a transposition, and then perhaps a flip of each axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Orientation(pub(super) image::metadata::Orientation);

impl Orientation {
    /// That of an image without a tag.
    pub const AS_STORED: Self = Self(image::metadata::Orientation::NoTransforms);

    /// The value of the tag, from 1 to 8.
    pub fn to_exif(self) -> u8 {
        self.0.to_exif()
    }

    /// Whether width and height change places.
    pub fn transposes(self) -> bool {
        self.0.to_exif() > 4
    }

    /// Whether x and whether y then runs the other way.
    fn flips(self) -> [bool; 2] {
        let tag = self.0.to_exif();
        [matches!(tag, 2 | 3 | 6 | 7), matches!(tag, 3 | 4 | 7 | 8)]
    }

    /// Where a point of the stored image, as x and y, lies in the upright one. `size` is the stored width and height.
    pub fn turn(self, mut point: [f64; 2], mut size: [f64; 2]) -> [f64; 2] {
        if self.transposes() {
            point.reverse();
            size.reverse();
        }
        [0, 1].map(|axis| if self.flips()[axis] { size[axis] - point[axis] } else { point[axis] })
    }

    pub(super) fn add_steps(self, plan: &mut Plan<'_>) -> Result<(), Cause> {
        if self.transposes() {
            plan.transpose()?;
        }
        let flips = self.flips().into_iter().zip([Action::Flip, Action::Upend]);
        flips.filter(|&(is_needed, _)| is_needed).try_for_each(|(_, action)| plan.change(action))
    }
}
