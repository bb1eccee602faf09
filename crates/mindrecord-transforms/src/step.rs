//! Image transforms, broken into steps whose random choices have been made.
//!
//! Once all steps are known, each can say which part of its input a part of its output needs.

use mindrecord::DType;

use crate::kernels::color::Adjustment;
use crate::kernels::pad::Padding;
use crate::kernels::planes::{Size, Window};
use crate::kernels::resize;
use crate::kernels::scalar::PIXELS;
use crate::kernels::tone::Tone;
use crate::kernels::warp::{self, Warp};
use crate::{Border, Cause, Interpolation};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Action {
    Crop { top: usize, left: usize },
    Flip,
    Upend,
    Transpose,
    Pad(Padding),
    Resize(Interpolation),
    Warp(Warp),
    Color(Adjustment, f32),
    Tone(Tone),
    Sharpen(f32),
    Blur([usize; 2], [f64; 2]),
}

impl Action {
    /// Whether it makes the whole image, whatever is wanted of it.
    pub fn makes_all(&self) -> bool {
        matches!(self, Self::Color(Adjustment::Contrast, _) | Self::Sharpen(_) | Self::Blur(..))
            || matches!(self, Self::Tone(tone) if tone.counts_pixels())
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Step {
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
            Action::Upend => Window { rows: self.to.height - rows.end..self.to.height - rows.start, columns },
            Action::Transpose => Window { rows: columns, columns: rows },
            _ if self.action.makes_all() || matches!(self.action, Action::Warp(_)) => self.from.whole(),
            _ => Window { rows, columns },
        }
    }
}

/// The steps for one image.
pub(crate) struct Plan<'a> {
    pub steps: &'a mut Vec<Step>,
    /// After the steps so far.
    pub size: Size,
    pub dtype: DType,
    pub frames: usize,
    pub channels: usize,
}

impl Plan<'_> {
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

    pub fn crop(&mut self, top: usize, left: usize, size: Size) -> Result<(), Cause> {
        self.push(Action::Crop { top, left }, size)
    }

    pub fn pad(&mut self, padding: [usize; 4], fill: [u8; 3], border: Border) -> Result<(), Cause> {
        let [left, top, right, bottom] = padding;
        let to = Size { height: top + self.size.height + bottom, width: left + self.size.width + right };
        if to == self.size { Ok(()) } else { self.push(Action::Pad(Padding { top, left, fill, border }), to) }
    }

    pub fn resize(&mut self, to: Size, method: Interpolation) -> Result<(), Cause> {
        resize::check(method, self.dtype, self.size, to)?;
        if to == self.size { Ok(()) } else { self.push(Action::Resize(method), to) }
    }

    /// Adds a step that keeps the size.
    pub fn change(&mut self, action: Action) -> Result<(), Cause> {
        match action {
            Action::Color(..) => self.needs_rgb(&[DType::UInt8, DType::Float32])?,
            Action::Tone(Tone::Solarize(..)) => {}
            Action::Tone(_) => self.needs(&[DType::UInt8])?,
            Action::Sharpen(_) | Action::Blur(..) => self.needs(PIXELS)?,
            _ => {}
        }
        self.push(action, self.size)
    }

    pub fn transpose(&mut self) -> Result<(), Cause> {
        self.push(Action::Transpose, [self.size.width, self.size.height].into())
    }

    /// `forth` maps x, y and 1 to the x and the y in the result.
    pub fn warp(&mut self, forth: [[f64; 3]; 2], to: Size, method: Interpolation, fill: [u8; 3]) -> Result<(), Cause> {
        if method != Interpolation::Nearest {
            self.needs(PIXELS)?;
        }
        let longest = to.height.max(to.width).max(self.size.height).max(self.size.width);
        if longest > warp::MAX_SIDE {
            return Err(format!("a side of {longest} pixels is past the limit of {}", warp::MAX_SIDE).into());
        }
        self.push(Action::Warp(Warp::new(forth, method, fill)), to)
    }

    fn needs(&self, dtypes: &[DType]) -> Result<(), Cause> {
        if dtypes.contains(&self.dtype) {
            return Ok(());
        }
        let names: Vec<_> = dtypes.iter().map(|dtype| dtype.name()).collect();
        Err(format!("it needs {} but got {}; put TypeCast first", names.join(" or "), self.dtype).into())
    }

    pub fn needs_rgb(&self, dtypes: &[DType]) -> Result<(), Cause> {
        match (self.frames, self.channels) {
            (1, 3) => self.needs(dtypes),
            (frames, channels) => {
                Err(format!("it needs one image of 3 channels but got {frames} of {channels}").into())
            }
        }
    }
}
