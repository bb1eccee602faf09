//! Scaling, casting and moving the channels.

use mindrecord::{DType, Shape};

use crate::Column;
use crate::kernels::array::copy_corner;
use crate::kernels::cpu::Cpu;
use crate::kernels::pointwise::{Pointwise, image_shape, normalize};
use crate::kernels::scalar::cast;
use crate::parameters::{require, within};
use crate::registry::{Form, HwcToChw, Normalize, NormalizePad, Operation, Rescale, ToTensor, TypeCast};

fn check_moments(mean: &[f32], std: &[f32]) -> Result<(), String> {
    require(!mean.is_empty() && mean.len() == std.len(), "mean and std must have one length, of 1 or more")?;
    within("mean", mean, 0.0, 255.0)?;
    require(std.iter().all(|&std| std > 0.0), "std must be above 0").and(within("std", std, 0.0, 255.0))
}

impl Operation for Normalize {
    const RANDOM: bool = false;

    fn prepare(self) -> Result<Form, String> {
        let Self { mean, std, is_hwc } = self;
        check_moments(&mean, &std).map(|()| Form::Pointwise(Pointwise::Normalize { mean, std, is_hwc }))
    }
}

impl Operation for NormalizePad {
    const RANDOM: bool = false;

    fn prepare(self) -> Result<Form, String> {
        let Self { mean, std, dtype, is_hwc } = self;
        check_moments(&mean, &std)?;
        require(matches!(dtype, DType::Float16 | DType::Float32), "dtype must be float16 or float32")?;
        Form::kernel(move |input, _, output| {
            let mut shape = image_shape(input.shape)?;
            let mut wide = Column::default();
            let mut narrow = Column::default();
            shape.rotate_right(usize::from(input.shape.len() == 2 && !is_hwc));
            normalize(Cpu::detect(), input, &mean, &std, is_hwc, &mut wide)?;
            cast(DType::Float32, wide.get(0).bytes, dtype, narrow.push(dtype, &shape));
            let mut padded = Shape::from_slice(&shape);
            padded[if is_hwc { 2 } else { 0 }] += 1;
            let target = output.push(dtype, &padded);
            target.fill(0);
            if !input.bytes.is_empty() {
                copy_corner(narrow.get(0).bytes, &shape, target, &padded);
            }
            Ok(())
        })
    }
}

impl Operation for Rescale {
    const RANDOM: bool = false;

    fn prepare(self) -> Result<Form, String> {
        let Self { rescale, shift } = self;
        require(rescale.is_finite() && shift.is_finite(), "rescale and shift must be finite in float32")?;
        Ok(Form::Pointwise(Pointwise::Rescale { rescale, shift }))
    }
}

impl Operation for HwcToChw {
    const RANDOM: bool = false;

    fn prepare(self) -> Result<Form, String> {
        Ok(Form::Pointwise(Pointwise::HwcToChw))
    }
}

impl Operation for ToTensor {
    const RANDOM: bool = false;

    fn prepare(self) -> Result<Form, String> {
        Ok(Form::Pointwise(Pointwise::ToTensor { output_type: self.output_type }))
    }
}

impl Operation for TypeCast {
    const RANDOM: bool = false;

    fn prepare(self) -> Result<Form, String> {
        Ok(Form::Pointwise(Pointwise::TypeCast { data_type: self.data_type }))
    }
}
