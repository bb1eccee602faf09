//! Changes of colour, tone and sharpness.

use mindrecord::DType;

use crate::kernels::color::Adjustment;
use crate::kernels::tone::Tone;
use crate::parameters::{LARGEST, range, require, within};
use crate::registry::{
    AutoContrast, Equalize, Form, GaussianBlur, Invert, Operation, RandomColor, RandomColorAdjust, RandomPosterize,
    RandomSharpness, RandomSolarize,
};
use crate::step::Action;

/// A blur takes time in proportion to its size.
const MAX_KERNEL: usize = 4095;

impl Operation for RandomColorAdjust {
    const RANDOM: bool = true;

    fn prepare(self) -> Result<Form, String> {
        let adjustments = [
            ("brightness", Adjustment::Brightness, self.brightness, 1.0),
            ("contrast", Adjustment::Contrast, self.contrast, 1.0),
            ("saturation", Adjustment::Saturation, self.saturation, 1.0),
            ("hue", Adjustment::Hue, self.hue, 0.0),
        ];
        adjustments[..3].iter().try_for_each(|(name, _, ends, _)| range(name, ends, 0.0, LARGEST))?;
        range("hue", &self.hue, -0.5, 0.5)?;
        Form::steps(move |plan, draws| {
            plan.needs_rgb(&[DType::UInt8, DType::Float32])?;
            let mut adjustments = adjustments;
            draws.shuffle(&mut adjustments);
            for (_, adjustment, [low, high], neutral) in adjustments {
                if [low, high] != [neutral; 2] {
                    plan.change(Action::Color(adjustment, draws.uniform([low, high]) as f32))?;
                }
            }
            Ok(())
        })
    }
}

impl Operation for RandomColor {
    const RANDOM: bool = true;

    fn prepare(self) -> Result<Form, String> {
        range("degrees", &self.degrees, 0.0, LARGEST)?;
        Form::steps(move |plan, draws| {
            plan.change(Action::Color(Adjustment::Saturation, draws.uniform(self.degrees) as f32))
        })
    }
}

impl Operation for RandomSharpness {
    const RANDOM: bool = true;

    fn prepare(self) -> Result<Form, String> {
        range("degrees", &self.degrees, 0.0, LARGEST)?;
        Form::steps(move |plan, draws| plan.change(Action::Sharpen(draws.about_middle(self.degrees) as f32)))
    }
}

impl Operation for GaussianBlur {
    const RANDOM: bool = false;

    fn prepare(self) -> Result<Form, String> {
        let Self { kernel_size, sigma } = self;
        within("kernel_size", &kernel_size, 1, MAX_KERNEL).and(within("sigma", &sigma, 0.0, LARGEST))?;
        require(kernel_size.iter().all(|length| length % 2 == 1), "kernel_size must be odd")?;
        let sigmas =
            [0, 1].map(|axis| if sigma[axis] > 0.0 { sigma[axis] } else { 0.15 * kernel_size[axis] as f64 + 0.35 });
        Form::steps(move |plan, _| {
            plan.change(Action::Blur(kernel_size, sigmas.map(|sigma| f64::from(sigma as f32).max(1e-9))))
        })
    }
}

impl Operation for AutoContrast {
    const RANDOM: bool = false;

    fn prepare(self) -> Result<Form, String> {
        require((0.0..50.0).contains(&self.cutoff), "cutoff must be at least 0 and below 50")?;
        let mut ignored = [0; 4];
        self.ignore.iter().for_each(|value| ignored[usize::from(value / 64)] |= 1 << (value % 64));
        Form::steps(move |plan, _| plan.change(Action::Tone(Tone::Stretch { cutoff: self.cutoff, ignored })))
    }
}

impl Operation for Equalize {
    const RANDOM: bool = false;

    fn prepare(self) -> Result<Form, String> {
        Form::steps(|plan, _| plan.change(Action::Tone(Tone::Equalize)))
    }
}

impl Operation for Invert {
    const RANDOM: bool = false;

    fn prepare(self) -> Result<Form, String> {
        Form::steps(|plan, _| plan.change(Action::Tone(Tone::INVERT)))
    }
}

impl Operation for RandomPosterize {
    const RANDOM: bool = true;

    fn prepare(self) -> Result<Form, String> {
        range("bits", &self.bits.map(f64::from), 1.0, 8.0)?;
        Form::steps(move |plan, draws| plan.change(Action::Tone(Tone::Posterize(draws.between(self.bits)))))
    }
}

impl Operation for RandomSolarize {
    const RANDOM: bool = true;

    fn prepare(self) -> Result<Form, String> {
        range("threshold", &self.threshold.map(f64::from), 0.0, 255.0)?;
        Form::steps(move |plan, draws| {
            let [one, other] = [(); 2].map(|()| f64::from(draws.between(self.threshold)));
            plan.change(Action::Tone(Tone::Solarize(
                one.min(other),
                if one == other { f64::INFINITY } else { one.max(other) },
            )))
        })
    }
}
