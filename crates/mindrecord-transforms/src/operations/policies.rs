//! Augmentation policies, which draw their changes from one repertoire. The ranges are those of the papers' own code,
//! which torchvision follows too.

use mindrecord::DType;

use super::affine::{Affine, Sampling};
use crate::kernels::color::Adjustment;
use crate::kernels::tone::Tone;
use crate::parameters::within;
use crate::registry::{Form, Operation, RandAugment, TrivialAugmentWide};
use crate::step::{Action, Plan};
use crate::{Cause, Draws};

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
    shear: f64,
    /// A share of the side, and pixels.
    translation: (f64, f64),
    degrees: f64,
    factor: f64,
    bits: f64,
}

pub(super) const USUAL: Reach =
    Reach { shear: 0.3, translation: (150.0 / 331.0, 0.0), degrees: 30.0, factor: 0.9, bits: 4.0 };
const WIDE: Reach = Reach { shear: 0.99, translation: (0.0, 32.0), degrees: 135.0, factor: 0.99, bits: 6.0 };

pub(super) struct Augmenter {
    pub reach: Reach,
    pub bins: usize,
    pub sampling: Sampling,
}

impl Augmenter {
    fn add_any(&self, plan: &mut Plan<'_>, bin: usize, draws: &mut Draws<'_>) -> Result<(), Cause> {
        self.add(plan, REPERTOIRE[draws.below(REPERTOIRE.len())], bin, draws.chance(0.5))
    }

    pub fn add(&self, plan: &mut Plan<'_>, change: Change, bin: usize, negated: bool) -> Result<(), Cause> {
        let Reach { shear, translation, degrees, factor, bits } = self.reach;
        let level = |greatest: f64| greatest * bin as f64 / (self.bins - 1) as f64;
        let signed = |greatest: f64| if negated { -level(greatest) } else { level(greatest) };
        let on_axis = |amount: f64| {
            if [Change::ShearX, Change::TranslateX].contains(&change) { [amount, 0.0] } else { [0.0, amount] }
        };
        let factor = 1.0 + signed(factor) as f32;
        match change {
            Change::Identity => Ok(()),
            Change::AutoContrast => plan.change(Action::Tone(Tone::Stretch { cutoff: 0.0, ignored: [0; 4] })),
            Change::Equalize => plan.change(Action::Tone(Tone::Equalize)),
            Change::Invert => plan.change(Action::Tone(Tone::INVERT)),
            Change::Posterize => plan.change(Action::Tone(Tone::Posterize(8 - level(bits).round_ties_even() as u8))),
            Change::Solarize => plan.change(Action::Tone(Tone::Solarize((255.0 - level(255.0)).ceil(), 255.0))),
            Change::Brightness => plan.change(Action::Color(Adjustment::Brightness, factor)),
            Change::Color => plan.change(Action::Color(Adjustment::Saturation, factor)),
            Change::Contrast => plan.change(Action::Color(Adjustment::Contrast, factor)),
            Change::Sharpness => plan.change(Action::Sharpen(factor)),
            Change::Rotate => self.sampling.rotate(plan, signed(degrees), None, false),
            Change::ShearX | Change::ShearY => self.sampling.shear(plan, on_axis(signed(shear))),
            Change::TranslateX | Change::TranslateY => {
                let side = if change == Change::TranslateX { plan.size.width } else { plan.size.height } as f64;
                let pixels = on_axis(signed(translation.0 * side + translation.1).trunc());
                self.sampling.affine(plan, Affine { pixels, ..Affine::NONE })
            }
        }
    }
}

impl Operation for RandAugment {
    const RANDOM: bool = true;

    fn prepare(self) -> Result<Form, String> {
        let Self { num_ops, magnitude, num_magnitude_bins: bins, interpolation, fill_value } = self;
        within("num_ops", &[num_ops], 0, 1 << 10).and(within("num_magnitude_bins", &[bins], 2, 1 << 24))?;
        within("magnitude", &[magnitude], 0, bins - 1)?;
        let augmenter = Augmenter { reach: USUAL, bins, sampling: Sampling::new(interpolation, fill_value)? };
        Form::steps(move |plan, draws| {
            plan.needs_rgb(&[DType::UInt8])?;
            (0..num_ops).try_for_each(|_| augmenter.add_any(plan, magnitude, draws))
        })
    }
}

impl Operation for TrivialAugmentWide {
    const RANDOM: bool = true;

    fn prepare(self) -> Result<Form, String> {
        let Self { num_magnitude_bins: bins, interpolation, fill_value } = self;
        within("num_magnitude_bins", &[bins], 2, 1 << 24)?;
        let augmenter = Augmenter { reach: WIDE, bins, sampling: Sampling::new(interpolation, fill_value)? };
        Form::steps(move |plan, draws| {
            plan.needs_rgb(&[DType::UInt8])?;
            augmenter.add_any(plan, draws.below(bins), draws)
        })
    }
}
