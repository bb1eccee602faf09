//! Image transforms, broken into steps whose random choices have been made.
//!
//! Once all steps are known, each can say which part of its input a part of its output needs.

use mindrecord::DType;

use super::color::Adjustment;
use super::pad::Padding;
use super::planes::{Size, Window};
use super::{Border, Interpolation, ResizeTo, Transform, resize};
use crate::{Cause, Rng};

#[derive(Clone, Copy, Debug)]
pub(super) enum Action {
    Crop { top: usize, left: usize },
    Flip,
    Pad(Padding),
    Resize(Interpolation),
    Color(Adjustment, f32),
}

#[derive(Clone, Debug)]
pub(super) struct Step {
    pub action: Action,
    pub from: Size,
    pub to: Size,
    /// The part of the result that later steps use.
    pub window: Window,
}

impl Step {
    /// The part of the input that the window is made of.
    fn needs(&self) -> Window {
        let Window { rows, columns } = self.window.clone();
        match self.action {
            Action::Crop { top, left } => Window::at(top + rows.start, left + columns.start, self.window.size()),
            Action::Flip => Window { rows, columns: self.to.width - columns.end..self.to.width - columns.start },
            Action::Pad(padding) => padding.needs(self.from, &self.window),
            Action::Resize(method) => resize::needs(method, self.from, self.to, &self.window),
            Action::Color(Adjustment::Contrast, _) => self.from.whole(),
            Action::Color(..) => Window { rows, columns },
        }
    }
}

/// Whether [`Plan::add`] takes this transform.
pub(super) fn has_steps(transform: &Transform) -> bool {
    use Transform::*;
    matches!(
        transform,
        Resize { .. }
            | CenterCrop { .. }
            | RandomCrop { .. }
            | RandomResizedCrop { .. }
            | Pad { .. }
            | RandomHorizontalFlip { .. }
            | RandomColorAdjust { .. }
    )
}

/// The steps for one image.
pub(super) struct Plan<'a> {
    pub steps: &'a mut Vec<Step>,
    /// After the steps so far.
    pub size: Size,
    pub dtype: DType,
    pub frames: usize,
    pub channels: usize,
}

impl Plan<'_> {
    /// Draws the random choices of a transform, and adds its steps.
    pub fn add(&mut self, transform: &Transform, rng: &mut Rng) -> Result<(), Cause> {
        let Size { height, width } = self.size;
        match *transform {
            Transform::Resize { size: ResizeTo::Exact(size), interpolation } => self.resize(size.into(), interpolation),
            Transform::Resize { size: ResizeTo::ShorterSide(side), interpolation } => {
                // MindSpore's single precision sometimes gives one less than the exact quotient.
                let longer = (height.max(width) as f32 / height.min(width) as f32 * side as f32) as usize;
                self.resize(if height < width { [side, longer] } else { [longer, side] }.into(), interpolation)
            }
            Transform::CenterCrop { size } => {
                let (tall, wide) = (size[0].saturating_sub(height), size[1].saturating_sub(width));
                self.pad([wide.div_ceil(2), tall.div_ceil(2), wide / 2, tall / 2], [0; 3], Border::Constant)?;
                self.crop((self.size.height - size[0]) / 2, (self.size.width - size[1]) / 2, size.into())
            }
            Transform::RandomCrop { size, padding, pad_if_needed, fill_value, padding_mode } => {
                self.pad(padding, fill_value, padding_mode)?;
                if pad_if_needed {
                    let tall = size[0].saturating_sub(self.size.height);
                    let wide = size[1].saturating_sub(self.size.width);
                    self.pad([wide, tall, wide, tall], fill_value, padding_mode)?;
                }
                self.crop_anywhere(size.into(), rng)
            }
            Transform::RandomResizedCrop { size, scale, ratio, interpolation, max_attempts } => {
                self.crop_any_shape(scale, ratio, max_attempts, rng)?;
                self.resize(size.into(), interpolation)
            }
            Transform::Pad { padding, fill_value, padding_mode } => self.pad(padding, fill_value, padding_mode),
            Transform::RandomHorizontalFlip { prob } if rng.uniform(0.0, 1.0) < prob => {
                self.push(Action::Flip, self.size)
            }
            Transform::RandomHorizontalFlip { .. } => Ok(()),
            Transform::RandomColorAdjust { brightness, contrast, saturation, hue } => {
                self.adjust_colors([brightness, contrast, saturation, hue], rng)
            }
            _ => unreachable!("{} has no steps", transform.name()),
        }
    }

    /// Sets the window of every step, and returns the part of the first image that is needed.
    pub fn finish(&mut self) -> Window {
        self.steps.iter_mut().rev().fold(self.size.whole(), |window, step| {
            step.window = window;
            step.needs()
        })
    }

    fn push(&mut self, action: Action, to: Size) -> Result<(), Cause> {
        let to = to.check(self.frames * self.channels)?;
        self.steps.push(Step { action, from: self.size, to, window: Window::default() });
        self.size = to;
        Ok(())
    }

    fn crop(&mut self, top: usize, left: usize, size: Size) -> Result<(), Cause> {
        self.push(Action::Crop { top, left }, size)
    }

    fn crop_anywhere(&mut self, size: Size, rng: &mut Rng) -> Result<(), Cause> {
        let Size { height, width } = self.size;
        if size.height > height || size.width > width {
            return Err(format!(
                "the size ({}, {}) is larger than the image, which is ({height}, {width}); resize the image first \
                 or set pad_if_needed",
                size.height, size.width
            )
            .into());
        }
        let mut offset = |room: usize| rng.below(room as u64 + 1) as usize;
        self.crop(offset(height - size.height), offset(width - size.width), size)
    }

    fn crop_any_shape(&mut self, scale: [f64; 2], ratio: [f64; 2], attempts: u32, rng: &mut Rng) -> Result<(), Cause> {
        let (height, width) = (self.size.height as f64, self.size.width as f64);
        for _ in 0..attempts {
            let area = height * width * rng.uniform(scale[0], scale[1]);
            let aspect = rng.uniform(ratio[0].ln(), ratio[1].ln()).exp();
            let across = (area * aspect).sqrt().round();
            let down = (across / aspect).round();
            if (1.0..=width).contains(&across) && (1.0..=height).contains(&down) {
                return self.crop_anywhere([down as usize, across as usize].into(), rng);
            }
        }
        let down = (width / ratio[0]).round().clamp(1.0, height) as usize;
        let across = (height * ratio[1]).round().clamp(1.0, width) as usize;
        self.crop((self.size.height - down).div_ceil(2), (self.size.width - across).div_ceil(2), [down, across].into())
    }

    fn pad(&mut self, padding: [usize; 4], fill: [u8; 3], border: Border) -> Result<(), Cause> {
        let [left, top, right, bottom] = padding;
        let to = Size { height: top + self.size.height + bottom, width: left + self.size.width + right };
        if to == self.size { Ok(()) } else { self.push(Action::Pad(Padding { top, left, fill, border }), to) }
    }

    fn resize(&mut self, to: Size, method: Interpolation) -> Result<(), Cause> {
        resize::check(method, self.dtype, self.size, to)?;
        if to == self.size { Ok(()) } else { self.push(Action::Resize(method), to) }
    }

    fn adjust_colors(&mut self, ranges: [[f64; 2]; 4], rng: &mut Rng) -> Result<(), Cause> {
        let Self { frames, channels, dtype, .. } = *self;
        if (frames, channels) != (1, 3) || !matches!(dtype, DType::UInt8 | DType::Float32) {
            return Err(format!(
                "it needs one image of 3 channels, uint8 or float32, but got {frames} of {channels} channels, {dtype}"
            )
            .into());
        }
        let mut adjustments = [
            (Adjustment::Brightness, ranges[0], 1.0),
            (Adjustment::Contrast, ranges[1], 1.0),
            (Adjustment::Saturation, ranges[2], 1.0),
            (Adjustment::Hue, ranges[3], 0.0),
        ];
        for index in 1..adjustments.len() {
            adjustments.swap(index, rng.below(index as u64 + 1) as usize);
        }
        for (adjustment, [low, high], neutral) in adjustments {
            if [low, high] != [neutral; 2] {
                self.push(Action::Color(adjustment, rng.uniform(low, high) as f32), self.size)?;
            }
        }
        Ok(())
    }
}
