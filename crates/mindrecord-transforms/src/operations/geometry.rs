//! Resizing, cropping, padding and mirroring.

use crate::kernels::planes::Size;
use crate::parameters::{LARGEST, lengths, range, require, within};
use crate::registry::{
    CenterCrop, Crop, Form, HorizontalFlip, Operation, Pad, RandomCrop, RandomHorizontalFlip, RandomResize,
    RandomResizedCrop, RandomVerticalFlip, Resize, VerticalFlip,
};
use crate::step::{Action, Plan};
use crate::{Border, Cause, Draws, Interpolation, ResizeTo};

impl ResizeTo {
    fn check(self) -> Result<(), String> {
        lengths(
            "size",
            &match self {
                Self::ShorterSide(side) => [side; 2],
                Self::Exact(size) => size,
            },
            1,
        )
    }

    fn of(self, Size { height, width }: Size) -> Size {
        match self {
            Self::Exact(size) => size.into(),
            Self::ShorterSide(side) => {
                // MindSpore's single precision sometimes gives one less than the exact quotient.
                let longer = (height.max(width) as f32 / height.min(width) as f32 * side as f32) as usize;
                if height < width { [side, longer] } else { [longer, side] }.into()
            }
        }
    }
}

impl Operation for Resize {
    const RANDOM: bool = false;

    fn prepare(self) -> Result<Form, String> {
        self.size.check()?;
        Form::steps(move |plan, _| plan.resize(self.size.of(plan.size), self.interpolation))
    }
}

impl Operation for RandomResize {
    const RANDOM: bool = true;

    fn prepare(self) -> Result<Form, String> {
        use Interpolation::*;
        self.size.check()?;
        Form::steps(move |plan, draws| {
            let methods =
                if draws.is_mindspores() { [Linear, Nearest, Cubic, Area] } else { [Nearest, Linear, Cubic, Area] };
            plan.resize(self.size.of(plan.size), methods[draws.below(4)])
        })
    }
}

impl Operation for Crop {
    const RANDOM: bool = false;

    fn prepare(self) -> Result<Form, String> {
        let Self { coordinates: [top, left], size } = self;
        lengths("coordinates", &[top, left], 0).and(lengths("size", &size, 1))?;
        Form::steps(move |plan, _| {
            let Size { height, width } = plan.size;
            let bottom = top + size[0];
            let right = left + size[1];
            if bottom > height || right > width {
                return Err(format!(
                    "the part ends at ({bottom}, {right}), outside the image, which is ({height}, {width})"
                )
                .into());
            }
            plan.crop(top, left, size.into())
        })
    }
}

impl Operation for CenterCrop {
    const RANDOM: bool = false;

    fn prepare(self) -> Result<Form, String> {
        let size = self.size;
        lengths("size", &size, 1)?;
        Form::steps(move |plan, _| {
            let tall = size[0].saturating_sub(plan.size.height);
            let wide = size[1].saturating_sub(plan.size.width);
            plan.pad([wide.div_ceil(2), tall.div_ceil(2), wide / 2, tall / 2], [0; 3], Border::Constant)?;
            plan.crop((plan.size.height - size[0]) / 2, (plan.size.width - size[1]) / 2, size.into())
        })
    }
}

impl Operation for RandomCrop {
    const RANDOM: bool = true;

    fn prepare(self) -> Result<Form, String> {
        let Self { size, padding, pad_if_needed, fill_value, padding_mode } = self;
        lengths("size", &size, 1).and(lengths("padding", &padding, 0))?;
        Form::steps(move |plan, draws| {
            plan.pad(padding, fill_value, padding_mode)?;
            if plan.size == size.into() && draws.is_mindspores() {
                return Ok(());
            } else if pad_if_needed {
                let tall = size[0].saturating_sub(plan.size.height);
                let wide = size[1].saturating_sub(plan.size.width);
                plan.pad([wide, tall, wide, tall], fill_value, padding_mode)?;
            }
            crop_anywhere(plan, size.into(), draws)
        })
    }
}

impl Operation for RandomResizedCrop {
    const RANDOM: bool = true;

    fn prepare(self) -> Result<Form, String> {
        let Self { size, scale, ratio, interpolation, max_attempts } = self;
        lengths("size", &size, 1).and(range("scale", &scale, 0.0, LARGEST))?;
        require(scale[1] > 0.0, "the greatest scale must be above 0")?;
        require(ratio[0] > 0.0, "ratio must be above 0").and(range("ratio", &ratio, 0.0, LARGEST))?;
        lengths("max_attempts", &[max_attempts as usize], 1)?;
        Form::steps(move |plan, draws| {
            crop_any_shape(plan, scale, ratio, max_attempts, draws)?;
            plan.resize(size.into(), interpolation)
        })
    }
}

fn crop_anywhere(plan: &mut Plan<'_>, size: Size, draws: &mut Draws<'_>) -> Result<(), Cause> {
    let Size { height, width } = plan.size;
    if size.height > height || size.width > width {
        return Err(format!(
            "the size ({}, {}) is larger than the image, which is ({height}, {width}); resize the image first \
                 or set pad_if_needed",
            size.height, size.width
        )
        .into());
    }
    let [top, left] = draws.for_sides([height - size.height, width - size.width], |draws, room| draws.below(room + 1));
    plan.crop(top, left, size)
}

fn crop_any_shape(
    plan: &mut Plan<'_>,
    scale: [f64; 2],
    ratio: [f64; 2],
    attempts: u32,
    draws: &mut Draws<'_>,
) -> Result<(), Cause> {
    let height = plan.size.height as f64;
    let width = plan.size.width as f64;
    let ratio = if draws.is_mindspores() { ratio.map(|end| f64::from(end as f32)) } else { ratio };
    // MindSpore widens a part of no pixels, and does not draw again.
    let least = f64::from(draws.is_mindspores());
    for _ in 0..attempts {
        let area = height * width * draws.uniform(scale);
        let aspect = draws.uniform(ratio.map(f64::ln)).exp();
        let across = (area * aspect).sqrt().round();
        let down = (across / aspect).round().max(least);
        let across = across.max(least);
        if (1.0..=width).contains(&across) && (1.0..=height).contains(&down) {
            return crop_anywhere(plan, [down as usize, across as usize].into(), draws);
        }
    }
    let down = (width / ratio[0]).round().clamp(1.0, height) as usize;
    let across = (height * ratio[1]).round().clamp(1.0, width) as usize;
    plan.crop((plan.size.height - down).div_ceil(2), (plan.size.width - across).div_ceil(2), [down, across].into())
}

impl Operation for Pad {
    const RANDOM: bool = false;

    fn prepare(self) -> Result<Form, String> {
        lengths("padding", &self.padding, 0)?;
        Form::steps(move |plan, _| plan.pad(self.padding, self.fill_value, self.padding_mode))
    }
}

impl Operation for HorizontalFlip {
    const RANDOM: bool = false;

    fn prepare(self) -> Result<Form, String> {
        Form::steps(|plan, _| plan.change(Action::Flip))
    }
}

impl Operation for VerticalFlip {
    const RANDOM: bool = false;

    fn prepare(self) -> Result<Form, String> {
        Form::steps(|plan, _| plan.change(Action::Upend))
    }
}

impl Operation for RandomHorizontalFlip {
    const RANDOM: bool = true;

    fn prepare(self) -> Result<Form, String> {
        perhaps(self.prob, Action::Flip)
    }
}

impl Operation for RandomVerticalFlip {
    const RANDOM: bool = true;

    fn prepare(self) -> Result<Form, String> {
        perhaps(self.prob, Action::Upend)
    }
}

fn perhaps(prob: f64, action: Action) -> Result<Form, String> {
    within("prob", &[prob], 0.0, 1.0)?;
    Form::steps(move |plan, draws| if draws.chance(prob) { plan.change(action) } else { Ok(()) })
}
