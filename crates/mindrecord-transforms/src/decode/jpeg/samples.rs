//! From the blocks that cover a window to its pixels.

use std::ops::Range;

use mindrecord::DType;

use super::color;
use super::header::{Component, Jpeg};
use super::idct::{self, Block};
use crate::kernels::cpu::Cpu;
use crate::kernels::planes::{Planes, Size, Window};

/// Rows are converted in multiples of this many pixels, so that vector loops have no scalar remainder.
const LANES: usize = 32;

/// The samples of one component, for the coded units that cover the window.
#[derive(Default)]
struct Samples {
    bytes: Vec<u8>,
    stride: usize,
    top: usize,
    left: usize,
}

impl Samples {
    /// From a place in the whole component onward.
    #[inline(always)]
    fn at(&self, y: usize, x: usize) -> &[u8] {
        &self.bytes[(y - self.top) * self.stride + x - self.left..]
    }
}

#[derive(Default)]
pub(super) struct Canvas {
    components: [Samples; 3],
    sums: Vec<u16>,
    chroma: [Vec<u8>; 2],
}

impl Canvas {
    /// Makes room for the coded units that the window needs, and returns those.
    pub fn prepare(&mut self, jpeg: &Jpeg<'_>, window: &Window) -> Window {
        // Upsampling looks one chroma sample to each side.
        let cover = |pixels: &Range<usize>, blocks: usize, length: usize| {
            let margin = blocks - 1;
            pixels.start.saturating_sub(margin) / (8 * blocks)..(pixels.end + margin).min(length).div_ceil(8 * blocks)
        };
        let luma = &jpeg.components[0];
        let units = Window {
            rows: cover(&window.rows, luma.down, jpeg.size.height),
            columns: cover(&window.columns, luma.across, jpeg.size.width),
        };
        for (component, samples) in jpeg.components.iter().zip(&mut self.components) {
            let height = 8 * component.down;
            let width = 8 * component.across;
            samples.top = units.rows.start * height;
            samples.left = units.columns.start * width;
            samples.stride = units.columns.len() * width;
            let needed = samples.stride * units.rows.len() * height + 2 * LANES;
            if samples.bytes.len() < needed {
                samples.bytes = vec![0; needed];
            }
        }
        units
    }

    /// Makes the samples of a block, which is counted from the first of those units.
    #[inline(always)]
    pub fn put(&mut self, cpu: Cpu, component: usize, [row, column]: [usize; 2], block: &Block, quantisers: &Block) {
        let Samples { bytes, stride, .. } = &mut self.components[component];
        idct::inverse(cpu, block, quantisers, &mut bytes[8 * (row * *stride + column)..], *stride);
    }

    /// Makes red, green and blue planes of the window.
    pub fn finish(&mut self, cpu: Cpu, jpeg: &Jpeg<'_>, window: &Window, rgb: &mut Planes) {
        let size = window.size();
        rgb.reset(DType::UInt8, 3, Size { width: size.width.next_multiple_of(LANES), ..size });
        cpu.run(
            #[inline(always)]
            || self.convert(jpeg, window, rgb),
        );
        rgb.crop(&size.whole());
    }

    #[inline(always)]
    fn convert(&mut self, jpeg: &Jpeg<'_>, window: &Window, rgb: &mut Planes) {
        let left = window.columns.start;
        let width = rgb.size().width;
        let [luma, cb, cr] = &self.components;
        self.sums.resize(width + 3 * LANES, 0);
        self.chroma.iter_mut().for_each(|row| row.resize(width + 2 * LANES, 0));
        for (index, y) in window.rows.clone().enumerate() {
            let [red, green, blue] = rgb.rgb_mut(index);
            let luma = &luma.at(y, left)[..width];
            if jpeg.is_grey() {
                [red, green, blue].into_iter().for_each(|plane| plane.copy_from_slice(luma));
            } else {
                let [cb_row, cr_row] = &mut self.chroma;
                let cb = upsample(jpeg, cb, y, &window.columns, &mut self.sums, cb_row);
                let cr = upsample(jpeg, cr, y, &window.columns, &mut self.sums, cr_row);
                color::to_rgb(luma, cb, cr, red, green, blue);
            }
        }
    }
}

/// The chroma of row `y` from the first of `columns` on, at full resolution.
#[inline(always)]
fn upsample<'a>(
    jpeg: &Jpeg<'_>,
    chroma: &'a Samples,
    y: usize,
    columns: &Range<usize>,
    sums: &mut [u16],
    row: &'a mut [u8],
) -> &'a [u8] {
    let Component { across, down, .. } = jpeg.components[0];
    let wide = across == 2;
    let tall = down == 2;
    if across * down == 1 {
        return chroma.at(y, columns.start);
    } else if across.max(down) > 2 || (wide && jpeg.size.width <= 4) {
        // libjpeg interpolates only between halves, and not in an image this narrow.
        row.iter_mut().zip(columns.clone()).for_each(|(sample, x)| *sample = chroma.at(y / down, x / across)[0]);
        return row;
    }
    let near = y >> usize::from(tall);
    let far = match (tall, y % 2) {
        (false, _) => near,
        (true, 0) => near.saturating_sub(1),
        (true, _) => (near + 1).min((jpeg.size.height - 1) / 2),
    };
    if !wide {
        color::blend(chroma.at(near, columns.start), chroma.at(far, columns.start), &mut sums[..columns.len()]);
        row.iter_mut().zip(&*sums).for_each(|(sample, sum)| *sample = ((sum + 1 + (y % 2) as u16) >> 2) as u8);
        return row;
    }

    let first = columns.start / 2;
    let width = jpeg.size.width.div_ceil(2);
    // `sums` starts one sample before `first`. A neighbour that was not decoded is past the edge, or is not needed.
    let count = (columns.end.div_ceil(2) - first).next_multiple_of(LANES / 2);
    let before = usize::from(first > chroma.left);
    let near = chroma.at(near, first - before);
    let far = chroma.at(far, first - before);
    color::blend(near, far, &mut sums[1 - before..][..count + LANES / 2]);
    sums[0] = sums[1 - before];
    if width - first <= count {
        sums[width - first + 1] = sums[width - first];
    }
    color::widen(&sums[..count + 2], if tall { [8, 7] } else { [4, 8] }, row);
    &row[columns.start % 2..]
}
