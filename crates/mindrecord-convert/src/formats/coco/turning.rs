//! Annotations of photos that viewers turn. Some tools draw on the turned picture, and some on the stored pixels.

use mindrecord_transforms::{ImageInfo, Orientation};

use super::Objects;
use crate::Datum;
use crate::formats::json;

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
                "its EXIF tag turns it, and its annotations are taken to be of the picture that viewers show; if they \
                 are of the stored pixels, use Decode(upright=False)",
            ),
            Self::Turned => {
                Some("its EXIF tag turns it, so its annotations, which were of the stored pixels, are turned too")
            }
            Self::Stored => Some("its EXIF tag is not followed, as its run-length masks are of the stored pixels"),
        }
    }
}

/// Makes the annotations those of the upright picture. `listed` is the width and height that they give the image.
pub(super) fn make_upright(objects: &mut Objects, listed: Option<[f64; 2]>, info: &ImageInfo) -> Outcome {
    let stored = [info.width as f64, info.height as f64];
    let turned = [stored[1], stored[0]];
    if info.orientation == Orientation::AS_STORED || objects.rest.is_empty() {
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
    let Some(rest) = objects.rest.iter().map(|text| turn_annotation(text, &turn)).collect() else {
        return Outcome::Stored;
    };
    objects.rest = rest;
    for sides in objects.boxes.as_chunks_mut::<4>().0 {
        *sides = turn_box(sides.map(f64::from), &turn).map(|side| side as f32);
    }
    Outcome::Turned
}

type Turn<'a> = &'a dyn Fn([f64; 2]) -> [f64; 2];

fn turn_box([x, y, width, height]: [f64; 4], turn: Turn<'_>) -> [f64; 4] {
    let [one, other] = [[x, y], [x + width, y + height]].map(turn);
    [one[0].min(other[0]), one[1].min(other[1]), (one[0] - other[0]).abs(), (one[1] - other[1]).abs()]
}

/// Changes a list of numbers. Nothing, if it is no such list.
fn change_numbers(list: &mut Datum<'_>, change: impl FnOnce(&mut [f64])) -> Option<()> {
    let Datum::List(items) = list else { return None };
    let mut numbers: Vec<f64> = items.iter().map(|item| item.as_text()?.parse().ok()).collect::<Option<_>>()?;
    change(&mut numbers);
    *items = numbers.into_iter().map(Datum::from).collect();
    Some(())
}

/// The JSON text with its box, polygons and keypoints turned. Nothing, if it has a shape of another kind.
fn turn_annotation(text: &str, turn: Turn<'_>) -> Option<String> {
    let Ok(Datum::Record(mut members)) = json::parse(text) else { return None };
    for (name, value) in &mut members {
        match (&**name, value) {
            (_, Datum::Null) => {}
            ("bbox", sides) => change_numbers(sides, |sides| {
                sides.as_chunks_mut().0.iter_mut().for_each(|sides| *sides = turn_box(*sides, turn));
            })?,
            ("segmentation", Datum::List(polygons)) => polygons.iter_mut().try_for_each(|polygon| {
                change_numbers(polygon, |corners| {
                    corners.as_chunks_mut().0.iter_mut().for_each(|corner| *corner = turn(*corner));
                })
            })?,
            ("segmentation", _) => return None,
            ("keypoints", points) => change_numbers(points, |points| {
                // A point that was not labelled is all zeros.
                for [x, y, _] in points.as_chunks_mut::<3>().0.iter_mut().filter(|point| point[2] > 0.0) {
                    [*x, *y] = turn([*x, *y]);
                }
            })?,
            _ => {}
        }
    }
    Some(json::to_text(&Datum::Record(members)))
}
