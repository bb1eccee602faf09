//! Filling rectangles of an image.

use std::ops::Range;

use mindrecord::{DType, with_element};

use crate::draws::normal;
use crate::kernels::scalar::{Scalar, number_type};
use crate::parameters::{LARGEST, lengths, range, require, within};
use crate::registry::{CutOut, Form, Operation, RandomErasing};
use crate::{Cause, Column, Tensor};

/// A copy of an image with three axes.
fn copied<'a>(input: Tensor<'_>, output: &'a mut Column) -> Result<(DType, [usize; 3], &'a mut [u8]), Cause> {
    let dtype = number_type(&input)?;
    let shape = input.shape;
    let axes = shape.try_into().map_err(|_| format!("it needs an image with 3 axes but got the shape {shape:?}"))?;
    let target = output.push(dtype, shape);
    target.copy_from_slice(input.bytes);
    Ok((dtype, axes, target))
}

/// Sets a box of an array to values that depend on the place along the first axis.
fn fill(
    dtype: DType,
    shape: [usize; 3],
    target: &mut [u8],
    [first, second, third]: [Range<usize>; 3],
    mut value: impl FnMut(usize) -> f64,
) {
    with_element!(dtype, T => for (outer, inner) in first.flat_map(|outer| second.clone().map(move |inner| (outer, inner))) {
        let row = &mut bytemuck::cast_slice_mut(target)[(outer * shape[1] + inner) * shape[2]..];
        row[third.clone()].fill_with(|| T::cast(value(outer)));
    });
}

impl Operation for CutOut {
    const RANDOM: bool = true;

    fn prepare(self) -> Result<Form, String> {
        let Self { length, num_patches, is_hwc } = self;
        lengths("length", &[length], 1).and(within("num_patches", &[num_patches], 1, 1 << 16))?;
        Form::kernel(move |input, draws, output| {
            let (dtype, shape, target) = copied(input, output)?;
            for _ in (0..num_patches).filter(|_| !input.bytes.is_empty()) {
                let mut part = shape.map(|side| 0..side);
                for axis in &mut part[usize::from(!is_hwc)..][..2] {
                    let end = draws.below(axis.end + length + 1);
                    *axis = end.saturating_sub(length)..end.min(axis.end);
                }
                fill(dtype, shape, target, part, |_| 0.0);
            }
            Ok(())
        })
    }
}

impl Operation for RandomErasing {
    const RANDOM: bool = true;

    fn prepare(self) -> Result<Form, String> {
        let Self { prob, scale, ratio, value, max_attempts } = self;
        within("prob", &[prob], 0.0, 1.0).and(range("scale", &scale, 0.0, LARGEST))?;
        require(ratio[0] > 0.0, "ratio must be above 0").and(range("ratio", &ratio, 0.0, LARGEST))?;
        lengths("max_attempts", &[max_attempts as usize], 1)?;
        Form::kernel(move |input, draws, output| {
            if value.len() > 1 && input.shape.first() != Some(&value.len()) {
                return Err(format!(
                    "value is for {} channels, but the shape is {:?}; put HWC2CHW first",
                    value.len(),
                    input.shape
                )
                .into());
            }
            let (dtype, shape @ [channels, height, width], target) = copied(input, output)?;
            for _ in 0..if draws.chance(prob) && channels > 0 { max_attempts } else { 0 } {
                let area = draws.uniform(scale) * (height * width) as f64;
                let aspect = draws.uniform(ratio);
                let wide = (area * aspect).sqrt().round_ties_even();
                let tall = (wide / aspect).round_ties_even() as usize;
                let wide = wide as usize;
                if tall < height && wide < width {
                    let [top, left] = [height - tall, width - wide].map(|room| draws.below(room + 1));
                    let level =
                        |channel| value.get(channel).or(value.first()).copied().unwrap_or_else(|| normal(draws));
                    fill(dtype, shape, target, [0..channels, top..top + tall, left..left + wide], level);
                    break;
                }
            }
            Ok(())
        })
    }
}
