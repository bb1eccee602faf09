//! Augmentation policies, which draw their changes from one repertoire.

use mindrecord::DType;

use super::affine::{Affine, Sampling};
use crate::kernels::color::Adjustment;
use crate::kernels::tone::Tone;
use crate::parameters::within;
use crate::registry::{Form, Operation, RandAugment, TrivialAugmentWide};
use crate::step::{Action, Plan};
use crate::{Cause, Rng};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Change {
    AutoContrast,
    Brightness,
    Color,
    Contrast,
    Equalize,
    Identity,
    Posterize,
    Rotate,
    Sharpness,
    ShearX,
    ShearY,
    Solarize,
    TranslateX,
    TranslateY,
    Invert,
}

const REPERTOIRE: [Change; 14] = {
    use Change::*;
    [
        AutoContrast,
        Brightness,
        Color,
        Contrast,
        Equalize,
        Identity,
        Posterize,
        Rotate,
        Sharpness,
        ShearX,
        ShearY,
        Solarize,
        TranslateX,
        TranslateY,
    ]
};

/// What the greatest magnitude does.
#[derive(Clone, Copy)]
pub(super) struct Reach {
    shear: f32,
    /// A share of the side, and pixels.
    translation: (f32, f32),
    degrees: f32,
    factor: f32,
    bits: f32,
    threshold: f32,
}

const USUAL: Reach =
    Reach { shear: 0.3, translation: (150.0 / 331.0, 0.0), degrees: 30.0, factor: 0.9, bits: 4.0, threshold: 255.0 };
pub(super) const LEARNT: Reach = Reach { threshold: 256.0, ..USUAL };
const WIDE: Reach = Reach { shear: 0.99, translation: (0.0, 32.0), degrees: 135.0, factor: 0.99, bits: 6.0, ..USUAL };

pub(super) struct Augmenter {
    pub reach: Reach,
    pub bins: usize,
    pub sampling: Sampling,
    /// MindSpore draws the first of any choices twice as often as the others, and multiplies a translation by the
    /// side, which leaves only the fill. This turns both off.
    pub as_published: bool,
}

impl Augmenter {
    fn pick(&self, choices: usize, rng: &mut Rng) -> usize {
        rng.below((choices + usize::from(!self.as_published)) as u64) as usize % choices
    }

    fn add_any(&self, plan: &mut Plan<'_>, bin: usize, rng: &mut Rng) -> Result<(), Cause> {
        self.add(plan, REPERTOIRE[self.pick(REPERTOIRE.len(), rng)], bin, self.pick(2, rng) == 1)
    }

    pub fn add(&self, plan: &mut Plan<'_>, change: Change, bin: usize, negated: bool) -> Result<(), Cause> {
        let Reach { shear, translation, degrees, factor, bits, threshold } = self.reach;
        let level = |greatest: f32| greatest / (self.bins - 1) as f32 * bin as f32;
        let signed = |greatest: f32| if negated { -level(greatest) } else { level(greatest) };
        let on_axis = |amount: f32| {
            if [Change::ShearX, Change::TranslateX].contains(&change) { [amount, 0.0] } else { [0.0, amount] }
                .map(f64::from)
        };
        match change {
            Change::Identity => Ok(()),
            Change::AutoContrast => plan.change(Action::Tone(Tone::Stretch { cutoff: 0.0, ignored: [0; 4] })),
            Change::Equalize => plan.change(Action::Tone(Tone::Equalize)),
            Change::Invert => plan.change(Action::Tone(Tone::INVERT)),
            Change::Posterize => plan.change(Action::Tone(Tone::Posterize((8.0 - level(bits)).round() as u8))),
            Change::Solarize => {
                plan.change(Action::Tone(Tone::Solarize((threshold - level(threshold)).ceil().into(), 255.0)))
            }
            Change::Brightness => plan.change(Action::Color(Adjustment::Brightness, 1.0 + signed(factor))),
            Change::Color => plan.change(Action::Color(Adjustment::Saturation, 1.0 + signed(factor))),
            Change::Contrast => plan.change(Action::Color(Adjustment::Contrast, 1.0 + signed(factor))),
            Change::Sharpness => plan.change(Action::Sharpen(1.0 + signed(factor))),
            Change::Rotate => self.sampling.rotate(plan, signed(degrees).into(), None, false),
            Change::ShearX | Change::ShearY => {
                self.sampling.affine(plan, Affine { shear: on_axis(signed(shear).to_degrees()), ..Affine::NONE })
            }
            Change::TranslateX | Change::TranslateY => {
                let side = if change == Change::TranslateX { plan.size.width } else { plan.size.height } as f32;
                let pixels = signed(translation.0 * side + translation.1).trunc();
                let pixels = on_axis(if self.as_published { pixels } else { pixels * side });
                self.sampling.affine(plan, Affine { pixels, ..Affine::NONE })
            }
        }
    }
}

impl Operation for RandAugment {
    const RANDOM: bool = true;

    fn prepare(self) -> Result<Form, String> {
        let Self { num_ops, magnitude, num_magnitude_bins: bins, interpolation, fill_value, as_published } = self;
        within("num_ops", &[num_ops], 0, 1 << 10).and(within("num_magnitude_bins", &[bins], 2, 1 << 24))?;
        within("magnitude", &[magnitude], 0, bins - 1)?;
        let augmenter =
            Augmenter { reach: USUAL, bins, sampling: Sampling::new(interpolation, fill_value)?, as_published };
        Form::steps(move |plan, rng| {
            plan.needs_rgb(&[DType::UInt8])?;
            (0..num_ops).try_for_each(|_| augmenter.add_any(plan, magnitude, rng))
        })
    }
}

impl Operation for TrivialAugmentWide {
    const RANDOM: bool = true;

    fn prepare(self) -> Result<Form, String> {
        let Self { num_magnitude_bins: bins, interpolation, fill_value, as_published } = self;
        within("num_magnitude_bins", &[bins], 2, 1 << 24)?;
        let augmenter =
            Augmenter { reach: WIDE, bins, sampling: Sampling::new(interpolation, fill_value)?, as_published };
        Form::steps(move |plan, rng| {
            plan.needs_rgb(&[DType::UInt8])?;
            augmenter.add_any(plan, augmenter.pick(bins, rng), rng)
        })
    }
}
