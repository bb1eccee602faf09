//! Transforms that compute each element from one element, on arrays of any type.

use mindrecord::{DType, with_element};

use super::cpu::Cpu;
use super::planes::with_size;
use super::scalar::{Scalar, cast, number_type};
use crate::{Cause, Column, Tensor};

/// MindSpore's `ToTensor` multiplies by this, which does not always give the quotient.
pub(super) const ONE_IN_255: f32 = 1.0 / 255.0;

#[derive(Clone, Debug)]
pub(crate) enum Pointwise {
    Normalize { mean: Vec<f32>, std: Vec<f32>, is_hwc: bool },
    Rescale { rescale: f32, shift: f32 },
    TypeCast { data_type: DType },
    HwcToChw,
    ToTensor { output_type: DType },
}

/// `spare` is working memory.
pub(crate) fn apply(
    cpu: Cpu,
    transform: &Pointwise,
    input: Tensor<'_>,
    spare: &mut [Column; 2],
    output: &mut Column,
) -> Result<(), Cause> {
    let dtype = number_type(&input)?;
    match *transform {
        Pointwise::Normalize { ref mean, ref std, is_hwc } => return normalize(cpu, input, mean, std, is_hwc, output),
        Pointwise::Rescale { rescale: factor, shift } => rescale(cpu, dtype, input, factor, shift, output),
        Pointwise::TypeCast { data_type } => cast(dtype, input.bytes, data_type, output.push(data_type, input.shape)),
        Pointwise::HwcToChw if input.shape.len() == 2 => output.push_copy(input),
        Pointwise::HwcToChw => channels_first(input, image_shape(input.shape)?, output),
        Pointwise::ToTensor { output_type } => {
            let [moved, scaled] = spare;
            moved.clear();
            scaled.clear();
            channels_first(input, image_shape(input.shape)?, moved);
            // Adding a negative zero changes no product.
            rescale(cpu, dtype, moved.get(0), ONE_IN_255, -0.0, scaled);
            let scaled = scaled.get(0);
            cast(DType::Float32, scaled.bytes, output_type, output.push(output_type, scaled.shape));
        }
    }
    Ok(())
}

pub(crate) fn image_shape(shape: &[usize]) -> Result<[usize; 3], Cause> {
    match *shape {
        [height, width] => Ok([height, width, 1]),
        [height, width, channels] => Ok([height, width, channels]),
        _ => Err(format!("it needs the shape (height, width) or (height, width, channels) but got {shape:?}").into()),
    }
}

fn channels_first(input: Tensor<'_>, [height, width, channels]: [usize; 3], output: &mut Column) {
    let target = output.push(input.kind, &[channels, height, width]);
    if target.is_empty() {
        return;
    }
    with_size!(input.kind.size(), T => {
        let pixels = bytemuck::cast_slice::<_, T>(input.bytes).chunks_exact(channels);
        for (channel, plane) in bytemuck::cast_slice_mut::<_, T>(target).chunks_exact_mut(height * width).enumerate() {
            plane.iter_mut().zip(pixels.clone()).for_each(|(slot, pixel)| *slot = pixel[channel]);
        }
    });
}

/// Rounds once, as OpenCV does on a processor with fused multiply-add.
fn rescale(cpu: Cpu, dtype: DType, input: Tensor<'_>, factor: f32, shift: f32, output: &mut Column) {
    let target = output.push(DType::Float32, input.shape);
    if target.is_empty() {
        return;
    }
    with_element!(dtype, T => cpu.run(#[inline(always)] || {
        for (slot, element) in bytemuck::cast_slice_mut(target).iter_mut().zip(bytemuck::cast_slice::<_, T>(input.bytes)) {
            *slot = match dtype {
                DType::Float64 => Scalar::to_f64(*element).mul_add(factor.into(), shift.into()) as f32,
                _ => Scalar::to_f32(*element).mul_add(factor, shift),
            };
        }
    }));
}

pub(crate) fn normalize(
    cpu: Cpu,
    input: Tensor<'_>,
    mean: &[f32],
    std: &[f32],
    is_hwc: bool,
    output: &mut Column,
) -> Result<(), Cause> {
    // `run` neighbouring elements are of one channel.
    let (channels, run) = match *input.shape {
        [] | [_] => return Err(format!("it needs an image but got the shape {:?}", input.shape).into()),
        [_, _] => (1, 1),
        [.., channels] if is_hwc => (channels, 1),
        [.., channels, height, width] => (channels, height * width),
    };
    if mean.len() != 1 && mean.len() != channels {
        let count = mean.len();
        let shape = input.shape;
        return Err(format!(
            "mean and std have {count} values, but an image of shape {shape:?} has {channels} channels \
             (is_hwc is {is_hwc})"
        )
        .into());
    }
    let dtype = number_type(&input)?;
    let target = output.push(DType::Float32, input.shape);
    if target.is_empty() {
        return Ok(());
    }
    cast(dtype, input.bytes, DType::Float32, target);
    let values: &mut [f32] = bytemuck::cast_slice_mut(target);
    cpu.run(
        #[inline(always)]
        || {
            if mean.len() == 3 && run == 1 {
                // Eight pixels fill whole vectors.
                let [mean, std] = [mean, std].map(|three| std::array::from_fn::<_, 24, _>(|index| three[index % 3]));
                for pixels in values.chunks_mut(24) {
                    pixels.iter_mut().zip(mean.iter().zip(&std)).for_each(|(x, (mean, std))| *x = (*x - mean) / std);
                }
            } else {
                let run = if mean.len() == 1 { values.len() } else { run };
                for (values, (mean, std)) in values.chunks_mut(run).zip(mean.iter().zip(std).cycle()) {
                    values.iter_mut().for_each(|x| *x = (*x - mean) / std);
                }
            }
        },
    );
    Ok(())
}
