//! Moves boxes, polygons, keypoints and run-length masks along with the pixels of their image.

use mindrecord::{Element, Number, Value, with_element};

use super::{roles, run_lengths};
use crate::Datum;
use crate::table::datum;

/// What happens to an image.
pub(crate) struct Movement<'a> {
    /// Where a point goes, as x and y.
    pub point: &'a dyn Fn([f64; 2]) -> [f64; 2],
    /// The width and height before and after, if it is resized. Coordinates that are all fractions of those then stay.
    pub resized: Option<[[usize; 2]; 2]>,
}

/// What the numbers under a name are.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Shape {
    /// Four numbers each. Resizing does the same to a corner and a size as to two corners.
    Boxes,
    /// x and y of each, or a run-length mask.
    Points,
    /// x and y of each, and perhaps whether it is visible.
    Keypoints,
    /// Counts only beside boxes, since other things have areas too.
    Area,
    /// One coordinate, along this axis.
    Edge(usize),
}

impl Shape {
    /// By the last word of a key or of a column's name.
    pub fn named(name: &str) -> Option<Self> {
        let words = roles::words(name.rsplit('.').next()?);
        Some(match (&*words.concat(), words.last()?.as_str()) {
            ("xmin" | "xmax", _) => Self::Edge(0),
            ("ymin" | "ymax", _) => Self::Edge(1),
            ("area" | "areas", _) => Self::Area,
            (_, "bbox" | "bboxes" | "box" | "boxes") => Self::Boxes,
            (_, "segmentation" | "polygon" | "polygons" | "landmarks") => Self::Points,
            (_, "keypoints") => Self::Keypoints,
            _ => return None,
        })
    }
}

pub(crate) fn number(datum: &Datum<'_>) -> Option<f64> {
    match datum {
        Datum::Text(digits, _) | Datum::Value(Value::Str(digits)) => digits.trim().parse().ok(),
        Datum::Value(value) => datum::number(value).map(|number| match number {
            Number::Int(integer) => integer as f64,
            Number::Float(float) => float,
        }),
        _ => None,
    }
}

/// All the numbers in a nest of lists. Nothing, if it has anything else.
pub(crate) fn numbers(datum: &Datum<'_>) -> Option<Vec<f64>> {
    let mut numbers = Vec::new();
    let mut add = |leaf: &Datum<'_>| {
        match leaf {
            Datum::Value(Value::Array(array)) => {
                numbers.extend(datum::elements(array).filter_map(|element| number(&element)))
            }
            Datum::Null => {}
            leaf => numbers.push(number(leaf).ok_or(())?),
        }
        Ok::<_, ()>(())
    };
    datum.try_for_each_leaf(&mut add).ok().map(|()| numbers)
}

/// Puts new numbers in the places of those that [`numbers`] gave. Integers that have a type stay integers.
fn replace(datum: &mut Datum<'_>, numbers: &mut impl Iterator<Item = f64>) {
    // A ten-thousandth of a pixel keeps the text short.
    let mut next = || (numbers.next().unwrap_or_default() * 1e4).round() / 1e4;
    match datum {
        Datum::Null => {}
        Datum::Value(Value::Int(integer)) => *integer = next().round() as i64,
        Datum::Value(Value::Array(array)) => {
            let dtype = array.dtype();
            let mut bytes = Vec::new();
            for new in std::iter::repeat_with(next).take(array.len()) {
                let nearby = [new, (new as f32).into(), mindrecord::f16::from_f64(new).into(), new.round(), 0.0];
                with_element!(dtype, T => {
                    let element = nearby.into_iter().find_map(|number| T::exact(Number::Float(number)));
                    bytes.extend_from_slice(bytemuck::bytes_of(&element.expect("every type holds 0")));
                });
            }
            *datum = datum::view(dtype, array.shape(), bytes).into();
        }
        Datum::List(items) => items.iter_mut().for_each(|item| replace(item, numbers)),
        _ => *datum = next().into(),
    }
}

impl Movement<'_> {
    pub fn of_box(&self, [x, y, width, height]: [f64; 4]) -> [f64; 4] {
        let [one, other] = [[x, y], [x + width, y + height]].map(self.point);
        [one[0].min(other[0]), one[1].min(other[1]), (one[0] - other[0]).abs(), (one[1] - other[1]).abs()]
    }

    /// Moves all shapes that the objects within a value have. Nothing, if one of them cannot be moved.
    pub fn within(&self, value: &mut Datum<'_>) -> Option<()> {
        match value {
            Datum::List(items) => items.iter_mut().try_for_each(|item| self.within(item)),
            Datum::Record(members) => {
                let shapes = Vec::from_iter(members.iter().map(|(key, _)| Shape::named(key)));
                let has_boxes = shapes.contains(&Some(Shape::Boxes));
                members.iter_mut().zip(shapes).try_for_each(|((_, member), shape)| match shape {
                    Some(shape) if shape != Shape::Area || has_boxes => self.of(shape, member),
                    _ => self.within(member),
                })
            }
            _ => Some(()),
        }
    }

    /// Moves a value that has this shape. Nothing, if that cannot be done.
    pub fn of(&self, shape: Shape, value: &mut Datum<'_>) -> Option<()> {
        if value.member("counts").is_some() {
            let [from, to] = self.resized?;
            *value = run_lengths::resized(value, from, to)?;
            return Some(());
        }
        let is_list = matches!(value, Datum::List(_) | Datum::Value(Value::Array(_)));
        let Some(mut all) = numbers(value) else {
            return match value {
                Datum::List(items) => items.iter_mut().try_for_each(|item| self.of(shape, item)),
                // Such an object names its sides, and only these names are known.
                Datum::Record(members) if members.iter().all(|(key, _)| Shape::named(key).is_none()) => None,
                other => self.within(other),
            };
        };
        let has_visibility = shape == Shape::Keypoints
            && all.len().is_multiple_of(3)
            && all.iter().skip(2).step_by(3).all(|flag| (0.0..=2.0).contains(flag));
        let size = match shape {
            Shape::Area | Shape::Edge(_) => 1,
            // One number is a count, as in `num_keypoints`.
            _ if !is_list => return Some(()),
            Shape::Boxes => 4,
            _ => 2 + usize::from(has_visibility),
        };
        let are_fractions = all
            .chunks(size)
            .all(|group| group.iter().take(if has_visibility { 2 } else { size }).all(|number| number.abs() <= 1.0));
        if !all.len().is_multiple_of(size) {
            return None;
        } else if are_fractions && self.resized.is_some() {
            return Some(());
        }
        for group in all.chunks_mut(size) {
            match (shape, group) {
                (Shape::Area, [area]) => *area *= self.of_box([0.0, 0.0, 1.0, 1.0])[2..].iter().product::<f64>(),
                (Shape::Edge(axis), [edge]) => *edge = (self.point)([*edge; 2])[axis],
                (_, [x, y, width, height]) => [*x, *y, *width, *height] = self.of_box([*x, *y, *width, *height]),
                // A point that was not labelled is all zeros.
                (_, [0.0, 0.0, 0.0]) => {}
                (_, [x, y, ..]) => [*x, *y] = (self.point)([*x, *y]),
                _ => unreachable!("each shape has its size"),
            }
        }
        replace(value, &mut all.into_iter());
        Some(())
    }
}
