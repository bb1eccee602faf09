//! Small pictures of the values that are images.

use mindrecord::{Array, DType, Value};
use mindrecord_convert::to_png;
use mindrecord_transforms::{Chain, Column, Interpolation, ResizeTo, Rng, Scratch, Tensor, Transform};

use crate::summary::{Figure, for_each_element};

/// Twice the size that the page shows, for dense screens.
const LONGEST_SIDE: usize = 176;
/// A smaller array is likelier a table of numbers, such as boxes.
const SHORTEST_SIDE: usize = 8;
const UPRIGHT: Transform =
    Transform::Decode { upright: Some(true), unchanged: false, allow_truncated: false, to_8_bits: true };

pub(super) fn apply(transform: Transform, input: Tensor<'_>) -> Option<Column> {
    let mut output = Column::default();
    Chain::new(vec![transform]).ok()?.apply(input, &mut Rng::new(0), &mut Scratch::default(), &mut output).ok()?;
    Some(output)
}

/// A PNG file of an encoded image, turned upright, or of an array that has an image's shape.
pub fn of(value: &Value<'_>) -> Option<Vec<u8>> {
    match value {
        Value::Bytes(bytes) => shrunk(apply(UPRIGHT, Tensor::new(&[bytes.len()], bytes))?.get(0), LONGEST_SIDE),
        Value::Array(array) => {
            pixels(array).and_then(|(shape, pixels)| shrunk(Tensor::new(&shape, &pixels), LONGEST_SIDE))
        }
        _ => None,
    }
}

pub(super) fn shrunk(image: Tensor<'_>, side: usize) -> Option<Vec<u8>> {
    let longest = image.shape[0].max(image.shape[1]);
    if longest <= side {
        return to_png(image.shape, image.bytes);
    }
    let size = ResizeTo::Exact([0, 1].map(|axis| (image.shape[axis] * side / longest).max(1)));
    let small = apply(Transform::Resize { size, interpolation: Interpolation::Area }, image)?;
    to_png(small.get(0).shape, small.get(0).bytes)
}

/// The shape and bytes of an array with channels first or last. Values outside 0 to 255, and floats, are scaled.
fn pixels(array: &Array<'_>) -> Option<([usize; 3], Vec<u8>)> {
    let (shape, is_planar) = match *array.shape() {
        [height, width] if array.dtype() == DType::UInt8 || height == width => ([height, width, 1], false),
        [height, width, channels @ (1 | 3 | 4)] => ([height, width, channels], false),
        [channels @ (1 | 3), height, width] => ([height, width, channels], true),
        _ => return None,
    };
    if shape[0].min(shape[1]) < SHORTEST_SIDE {
        return None;
    }
    let mut values = Vec::with_capacity(array.len());
    for_each_element(array, |figure| values.push(Figure::float(figure) as f32));
    let finite = values.iter().copied().filter(|value| value.is_finite());
    let least = finite.clone().reduce(f32::min)?;
    let greatest = finite.reduce(f32::max)?;
    let is_pixels = !array.dtype().is_float() && array.dtype() != DType::Bool && least >= 0.0 && greatest <= 255.0;
    let (offset, scale) = if is_pixels { (0.0, 1.0) } else { (least, 255.0 / (greatest - least)) };
    let source = |at: usize| if is_planar { at % shape[2] * shape[0] * shape[1] + at / shape[2] } else { at };
    Some((shape, (0..values.len()).map(|at| ((values[source(at)] - offset) * scale) as u8).collect()))
}
