//! Transforms that add, drop, mix or reorder channels.

use mindrecord::DType;

use crate::kernels::color::Channel;
use crate::kernels::pointwise::image_shape;
use crate::kernels::scalar::{Scalar, number_type};
use crate::parameters::{require, within};
use crate::registry::{ConvertColor, Form, Grayscale, Operation, RandomGrayscale};
use crate::{Cause, Column, Kind, Tensor};

impl Operation for Grayscale {
    const RANDOM: bool = false;

    fn prepare(self) -> Result<Form, String> {
        require(matches!(self.num_output_channels, 1 | 3), "num_output_channels must be 1 or 3")?;
        Form::kernel(move |input, _, output| grey(input, (self.num_output_channels == 3).then_some(3), output))
    }
}

impl Operation for RandomGrayscale {
    const RANDOM: bool = true;

    fn prepare(self) -> Result<Form, String> {
        within("prob", &[self.prob], 0.0, 1.0)?;
        Form::kernel(move |input, draws, output| match draws.chance(self.prob) {
            true => grey(input, input.shape.get(2).map(|&channels| channels.min(3)), output),
            false => {
                output.push_copy(input);
                Ok(())
            }
        })
    }
}

/// With Pillow's weights. Without `channels` the result has two axes.
fn grey(input: Tensor<'_>, channels: Option<usize>, output: &mut Column) -> Result<(), Cause> {
    let [height, width, count] = image_shape(input.shape)?;
    if input.kind != Kind::Number(DType::UInt8) || !matches!(count, 1 | 3 | 4) {
        return Err(format!("it needs uint8 with 1, 3 or 4 channels but got {} with {count}", input.kind).into());
    }
    let target =
        output.push(DType::UInt8, &[height, width, channels.unwrap_or(1)][..2 + usize::from(channels.is_some())]);
    for (slots, pixel) in target.chunks_exact_mut(channels.unwrap_or(1)).zip(input.bytes.chunks_exact(count)) {
        let weighted = [19595, 38470, 7471].into_iter().zip(pixel).map(|(weight, &value)| weight * u32::from(value));
        slots.fill(if count == 1 { pixel[0] } else { ((weighted.sum::<u32>() + (1 << 15)) >> 16) as u8 });
    }
    Ok(())
}

/// Stands for a channel that is fully opaque.
const OPAQUE: usize = 4;
/// For each of OpenCV's codes: the input's channel for each of the result's, and whether they are then mixed to grey.
const MODES: [(&[usize], bool); 12] = [
    (&[0, 1, 2, OPAQUE], false),
    (&[0, 1, 2], false),
    (&[2, 1, 0, OPAQUE], false),
    (&[2, 1, 0], false),
    (&[2, 1, 0], false),
    (&[2, 1, 0, 3], false),
    (&[2, 1, 0], true),
    (&[0, 1, 2], true),
    (&[0, 0, 0], false),
    (&[0, 0, 0, OPAQUE], false),
    (&[2, 1, 0], true),
    (&[0, 1, 2], true),
];

impl Operation for ConvertColor {
    const RANDOM: bool = false;

    fn prepare(self) -> Result<Form, String> {
        let &(order, mixes) = MODES.get(usize::from(self.convert_mode)).ok_or("convert_mode must be from 0 to 11")?;
        Form::kernel(move |input, _, output| {
            let [height, width, count] = image_shape(input.shape)?;
            if !(if order[1] == 0 { 1..=1 } else { 3..=4 }).contains(&count) {
                return Err(format!("this mode does not take an image of {count} channels").into());
            }
            let shape = &[height, width, order.len()][..if mixes { 2 } else { 3 }];
            match number_type(&input)? {
                DType::UInt8 => {
                    convert(input, count, order, u8::MAX, mixes.then_some(u8::grey), output.push_elements(shape))
                }
                DType::Float32 => {
                    convert(input, count, order, 1.0, mixes.then_some(f32::grey), output.push_elements(shape))
                }
                DType::UInt16 => {
                    let grey = |pixel: [u16; 3]| f32::grey(pixel.map(f32::from)).round() as u16;
                    convert(input, count, order, u16::MAX, mixes.then_some(grey), output.push_elements(shape));
                }
                other => {
                    return Err(format!("it needs uint8, uint16 or float32 but got {other}; put TypeCast first").into());
                }
            }
            Ok(())
        })
    }
}

fn convert<T: Scalar>(
    input: Tensor<'_>,
    count: usize,
    order: &[usize],
    opaque: T,
    grey: Option<impl Fn([T; 3]) -> T>,
    target: &mut [T],
) {
    let pixels = input.elements::<T>().unwrap_or_default().chunks_exact(count);
    match grey {
        Some(grey) => {
            target.iter_mut().zip(pixels).for_each(|(slot, pixel)| *slot = grey([0, 1, 2].map(|at| pixel[order[at]])))
        }
        None => {
            for (slots, pixel) in target.chunks_exact_mut(order.len()).zip(pixels) {
                slots
                    .iter_mut()
                    .zip(order)
                    .for_each(|(slot, &channel)| *slot = pixel.get(channel).copied().unwrap_or(opaque));
            }
        }
    }
}
