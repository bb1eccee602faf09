//! Images in the form that the kernels work on: one plane for each channel.

use std::ops::Range;

use bytemuck::Pod;
use mindrecord::DType;

use super::cpu::Cpu;
use crate::Cause;

/// The most pixels in an image that is decoded or made: 11,585 by 11,585, say. Each 4 channels count as one image.
pub const MAX_PIXELS: usize = 1 << 27;

/// Bytes after the last row, so that a vector load which starts in a row stays in the buffer.
const SLACK: usize = 32;

/// Runs `$body` with `$T` standing for the unsigned integer of `$size` bytes, for code that only moves elements.
macro_rules! with_size {
    ($size:expr, $T:ident => $body:expr) => {
        match $size {
            1 => with_size!(@as $T, u8, $body),
            2 => with_size!(@as $T, u16, $body),
            4 => with_size!(@as $T, u32, $body),
            _ => with_size!(@as $T, u64, $body),
        }
    };
    (@as $T:ident, $type:ty, $body:expr) => {{
        type $T = $type;
        $body
    }};
}
pub(crate) use with_size;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Size {
    pub height: usize,
    pub width: usize,
}

impl Size {
    /// Refuses an image of this size with `planes` channels if it is empty or past the limit.
    pub fn check(self, planes: usize) -> Result<Self, Cause> {
        let Self { height, width } = self;
        let pixels = height.saturating_mul(width);
        if pixels == 0 || planes == 0 {
            Err(format!("the image is empty (height {height}, width {width}, {planes} channels)").into())
        } else if pixels.saturating_mul(planes.div_ceil(4)) > MAX_PIXELS {
            Err(format!(
                "an image of height {height} and width {width} with {planes} channels is past the limit of \
                 {MAX_PIXELS} pixels of up to 4 channels; use a smaller one"
            )
            .into())
        } else {
            Ok(self)
        }
    }

    pub fn whole(self) -> Window {
        Window { rows: 0..self.height, columns: 0..self.width }
    }
}

impl From<[usize; 2]> for Size {
    fn from([height, width]: [usize; 2]) -> Self {
        Self { height, width }
    }
}

/// A part of an image.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Window {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

impl Window {
    pub fn at(top: usize, left: usize, size: Size) -> Self {
        Self { rows: top..top + size.height, columns: left..left + size.width }
    }

    pub fn size(&self) -> Size {
        Size { height: self.rows.len(), width: self.columns.len() }
    }
}

/// Planes of one size and type, in a buffer that is used again and again.
#[derive(Default)]
pub(crate) struct Planes {
    words: Vec<u64>,
    count: usize,
    size: Size,
    /// In elements: where the first row starts, and how far apart rows and planes are.
    start: usize,
    row_stride: usize,
    plane_stride: usize,
}

impl Planes {
    /// Makes room for another image. Its pixels hold old contents.
    pub fn reset(&mut self, dtype: DType, count: usize, size: Size) {
        self.count = count;
        self.size = size;
        self.start = 0;
        self.row_stride = size.width;
        self.plane_stride = size.width * size.height;
        let words = (count * self.plane_stride * dtype.size() + SLACK).div_ceil(8);
        if self.words.len() < words {
            self.words = vec![0; words];
        }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn size(&self) -> Size {
        self.size
    }

    pub fn row_stride(&self) -> usize {
        self.row_stride
    }

    pub fn crop(&mut self, window: &Window) {
        self.start = self.offset(0, window.rows.start) + window.columns.start;
        self.size = window.size();
    }

    #[inline(always)]
    fn offset(&self, plane: usize, y: usize) -> usize {
        self.start + plane * self.plane_stride + y * self.row_stride
    }

    /// A row and all that follows it, which is at least [`SLACK`] bytes.
    #[inline(always)]
    pub fn row_onward<T: Pod>(&self, plane: usize, y: usize) -> &[T] {
        &bytemuck::cast_slice(&self.words)[self.offset(plane, y)..]
    }

    #[inline(always)]
    pub fn row<T: Pod>(&self, plane: usize, y: usize) -> &[T] {
        &self.row_onward(plane, y)[..self.size.width]
    }

    #[inline(always)]
    pub fn row_mut<T: Pod>(&mut self, plane: usize, y: usize) -> &mut [T] {
        let offset = self.offset(plane, y);
        &mut bytemuck::cast_slice_mut(&mut self.words)[offset..][..self.size.width]
    }

    /// All rows of a plane. They must lie back to back, as they do after [`reset`](Self::reset).
    #[inline(always)]
    pub fn plane_mut<T: Pod>(&mut self, plane: usize) -> &mut [T] {
        debug_assert_eq!(self.row_stride, self.size.width);
        let offset = self.offset(plane, 0);
        &mut bytemuck::cast_slice_mut(&mut self.words)[offset..][..self.size.height * self.size.width]
    }

    /// The rows of a plane.
    #[inline(always)]
    pub fn rows<T: Pod>(&self, plane: usize) -> impl Iterator<Item = &[T]> {
        let width = self.size.width;
        self.row_onward(plane, 0).chunks(self.row_stride).take(self.size.height).map(move |row| &row[..width])
    }

    /// One row of the first three planes.
    #[inline(always)]
    pub fn rgb_mut<T: Pod>(&mut self, y: usize) -> [&mut [T]; 3] {
        let offset = self.offset(0, y);
        let width = self.size.width;
        let (red, rest) = bytemuck::cast_slice_mut(&mut self.words)[offset..].split_at_mut(self.plane_stride);
        let (green, blue) = rest.split_at_mut(self.plane_stride);
        [&mut red[..width], &mut green[..width], &mut blue[..width]]
    }

    /// Takes in a window of each image in an array of shape `(frames, height, width, channels)`.
    pub fn split(&mut self, cpu: Cpu, dtype: DType, bytes: &[u8], shape: [usize; 4], window: &Window) {
        let [frames, height, width, channels] = shape;
        let size = window.size();
        // Short rows leave vectors idle, so a wide window is taken as one long row, with what lies beside it.
        let joined = 2 * size.width >= width;
        let (taken, left) = if joined { ([1, size.height * width].into(), 0) } else { (size, window.columns.start) };
        self.reset(dtype, frames * channels, taken);
        with_size!(dtype.size(), T => cpu.run(#[inline(always)] || {
            let images = bytemuck::cast_slice::<_, T>(bytes).chunks_exact(height * width * channels);
            for (frame, image) in images.enumerate() {
                for y in 0..taken.height {
                    let pixels = &image[((window.rows.start + y) * width + left) * channels..];
                    self.split_row(&pixels[..taken.width * channels], frame * channels, channels, y);
                }
            }
        }));
        if joined {
            self.start = window.columns.start;
            self.row_stride = width;
            self.size = size;
        }
    }

    #[inline(always)]
    fn split_row<T: Pod>(&mut self, pixels: &[T], first: usize, channels: usize, y: usize) {
        #[inline(always)]
        fn three<T: Pod>(pixels: &[[T; 3]], red: &mut [T], green: &mut [T], blue: &mut [T]) {
            for (((pixel, red), green), blue) in pixels.iter().zip(red).zip(green).zip(blue) {
                [*red, *green, *blue] = *pixel;
            }
        }
        if channels == 1 {
            self.row_mut(first, y).copy_from_slice(pixels);
        } else if channels == 3 && first == 0 {
            let [red, green, blue] = self.rgb_mut(y);
            three(pixels.as_chunks().0, red, green, blue);
        } else {
            for channel in 0..channels {
                let slots = self.row_mut(first + channel, y).iter_mut();
                slots.zip(pixels.chunks_exact(channels)).for_each(|(slot, pixel)| *slot = pixel[channel]);
            }
        }
    }

    /// Writes an array of shape `(frames, height, width, channels)`, passing each element through `map`.
    #[inline(always)]
    pub fn join<T: Pod, U>(&self, channels: usize, output: &mut [U], map: impl Fn(usize, T) -> U) {
        let Size { height, width } = self.size;
        for (index, pixels) in output.chunks_exact_mut(width * channels).enumerate() {
            let first = index / height * channels;
            let y = index % height;
            if channels == 3 {
                join_three([self.row(first, y), self.row(first + 1, y), self.row(first + 2, y)], pixels, &map);
            } else {
                for channel in 0..channels {
                    let pairs = pixels.chunks_exact_mut(channels).zip(self.row(first + channel, y));
                    pairs.for_each(|(pixel, &element)| pixel[channel] = map(channel, element));
                }
            }
        }
    }

    /// Writes the image upside down.
    pub fn upend(&self, dtype: DType, output: &mut Self) {
        output.reset(dtype, self.count, self.size);
        with_size!(dtype.size(), T => for plane in 0..self.count {
            let targets = output.plane_mut(plane).chunks_exact_mut(self.size.width).rev();
            targets.zip(self.rows::<T>(plane)).for_each(|(target, row)| target.copy_from_slice(row));
        });
    }

    /// Writes the image with its rows as columns.
    pub fn transpose(&self, dtype: DType, output: &mut Self) {
        let Size { height, width } = self.size;
        output.reset(dtype, self.count, [width, height].into());
        with_size!(dtype.size(), T => for plane in 0..self.count {
            let target = output.plane_mut::<T>(plane);
            for (y, row) in self.rows(plane).enumerate() {
                target[y..].iter_mut().step_by(height).zip(row).for_each(|(slot, &element)| *slot = element);
            }
        });
    }

    /// Writes the image with left and right mirrored.
    pub fn flip(&self, cpu: Cpu, dtype: DType, output: &mut Self) {
        output.reset(dtype, self.count, self.size);
        with_size!(dtype.size(), T => cpu.run(#[inline(always)] || {
            for plane in 0..self.count {
                for (target, row) in output.plane_mut(plane).chunks_exact_mut(self.size.width).zip(self.rows::<T>(plane)) {
                    let (rest, runs) = row.as_rchunks::<16>();
                    let (target_runs, target_rest) = target.as_chunks_mut::<16>();
                    for (slots, run) in target_runs.iter_mut().zip(runs.iter().rev()) {
                        *slots = std::array::from_fn(|index| run[15 - index]);
                    }
                    target_rest.iter_mut().zip(rest.iter().rev()).for_each(|(slot, &element)| *slot = element);
                }
            }
        }));
    }
}

#[inline(always)]
fn join_three<T: Pod, U>([red, green, blue]: [&[T]; 3], pixels: &mut [U], map: &impl Fn(usize, T) -> U) {
    for (pixel, ((&red, &green), &blue)) in pixels.as_chunks_mut().0.iter_mut().zip(red.iter().zip(green).zip(blue)) {
        *pixel = [map(0, red), map(1, green), map(2, blue)];
    }
}

/// Writes three planes of bytes as RGB pixels.
pub fn join_rgb(planes: [&[u8]; 3], pixels: &mut [u8]) {
    Cpu::detect().run(
        #[inline(always)]
        || join_three(planes, pixels, &|_, value| value),
    );
}
