//! Annotations of photos that viewers turn. Some tools draw on the turned picture, and some on the stored pixels.

use mindrecord_transforms::{ImageInfo, Orientation};

use super::detection::Objects;
use super::geometry::Movement;

/// Boxes reach this many pixels past an image's edge by rounding alone.
const SLACK: f64 = 2.0;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Outcome {
    /// The annotations are known to be of the upright picture.
    Upright,
    /// Nothing shows which they are of.
    Assumed,
    /// They were of the stored pixels, and have been turned.
    Turned,
    /// They are of the stored pixels and cannot be turned, so the image must not be either.
    Stored,
}

impl Outcome {
    pub fn remark(self) -> Option<&'static str> {
        match self {
            Self::Upright => None,
            Self::Assumed => Some(
                "it has an EXIF orientation, and its annotations are assumed to match the upright picture; if they \
                 match the stored pixels, use Decode(upright=False)",
            ),
            Self::Turned => {
                Some("it has an EXIF orientation, so its annotations, which matched the stored pixels, are turned too")
            }
            Self::Stored => Some("it is not turned upright, because its run-length masks match the stored pixels"),
        }
    }
}

/// Makes the annotations those of the upright picture. `listed` is the width and height that they give the image.
pub(super) fn make_upright(objects: &mut Objects, listed: Option<[f64; 2]>, info: &ImageInfo) -> Outcome {
    let stored = [info.width as f64, info.height as f64];
    let turned = [stored[1], stored[0]];
    if info.orientation == Orientation::AS_STORED || objects.annotations.is_empty() {
        return Outcome::Upright;
    } else if !info.orientation.transposes() || stored == turned {
        return Outcome::Assumed;
    }
    let fits = |size: [f64; 2]| {
        let is_within =
            |sides: &[f32]| (0..2).all(|axis| f64::from(sides[axis] + sides[axis + 2]) <= size[axis] + SLACK);
        objects.boxes.chunks_exact(4).all(is_within)
    };
    // The boxes come first, since a script may have filled in the size without a look at the tag.
    let is_of_stored = match listed {
        _ if fits(stored) != fits(turned) => fits(stored),
        Some(size) if size == stored || size == turned => size == stored,
        _ => return Outcome::Assumed,
    };
    if !is_of_stored {
        return Outcome::Upright;
    }
    let turn = |point| info.orientation.turn(point, stored);
    match objects.moved(&Movement { point: &turn, resized: None }) {
        Some(turned) => *objects = turned,
        None => return Outcome::Stored,
    }
    Outcome::Turned
}
