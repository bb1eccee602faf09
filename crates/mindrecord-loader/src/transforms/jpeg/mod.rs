//! A decoder for the usual kind of JPEG that computes only a window of the image, with libjpeg-turbo's pixels.
//!
//! It reads the codes of every block, so a file is accepted or refused whatever the window. Outside the window it
//! leaves out the inverse DCT, upsampling and colour conversion.

mod color;
mod header;
mod huffman;
mod idct;

use std::ops::Range;

use mindrecord::DType;
use smallvec::SmallVec;

pub(super) use self::header::{Baseline, tidy};
use self::huffman::{AcCode, Bits, Code, read_block};
use self::idct::Block;
use super::cpu::Cpu;
use super::planes::{Planes, Size, Window};

/// Rows are converted in multiples of this many pixels, so that vector loops have no scalar remainder.
const LANES: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Damage {
    #[error("a Huffman table is invalid")]
    Table,
    #[error("its data holds an invalid code")]
    Code,
    #[error("its data ends before the image does")]
    Short,
    #[error("its restart markers are out of order")]
    Restart,
}

/// A table, kept with its definition: most files have the same ones as the file before.
struct Cached<T>(Option<Box<(Vec<u8>, T)>>);

impl<T> Default for Cached<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Cached<T> {
    fn define(&mut self, definition: &[u8], build: fn(&[u8]) -> Result<T, Damage>) -> Result<(), Damage> {
        match &mut self.0 {
            Some(kept) if kept.0 == definition => {}
            Some(kept) => {
                kept.1 = build(definition)?;
                definition.clone_into(&mut kept.0);
            }
            None => self.0 = Some(Box::new((definition.to_vec(), build(definition)?))),
        }
        Ok(())
    }

    fn get(&self) -> &T {
        &self.0.as_ref().expect("tables are defined before the scan").1
    }
}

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

/// One of the blocks in a coded unit.
struct Slot<'a> {
    component: usize,
    dc: &'a Code,
    ac: &'a AcCode,
    quantisers: &'a Block,
    /// Among the component's samples: the offset within the unit, and the distances between units.
    offset: usize,
    step_across: usize,
    step_down: usize,
}

#[derive(Default)]
pub(super) struct Decoder {
    dc: [Cached<Code>; 4],
    ac: [Cached<AcCode>; 4],
    /// The scan without stuffing and markers, and where each of its restart intervals ends.
    coded: Vec<u8>,
    ends: Vec<usize>,
    samples: [Samples; 3],
    sums: Vec<u16>,
    chroma: [Vec<u8>; 2],
}

impl Decoder {
    /// Decodes a window into red, green and blue planes.
    pub fn decode(&mut self, cpu: Cpu, jpeg: &Baseline<'_>, window: &Window, rgb: &mut Planes) -> Result<(), Damage> {
        self.unstuff(jpeg.scan)?;
        // A block takes two bits at least. This stops a small file from claiming much memory.
        if jpeg.size.height * jpeg.size.width / 256 > self.coded.len() {
            return Err(Damage::Short);
        }
        let units = self.prepare(jpeg, window)?;
        cpu.run(
            #[inline(always)]
            || self.read_scan(cpu, jpeg, &units),
        )?;
        let size = window.size();
        rgb.reset(DType::UInt8, 3, Size { width: size.width.next_multiple_of(LANES), ..size });
        cpu.run(
            #[inline(always)]
            || self.convert(jpeg, window, rgb),
        );
        rgb.crop(&size.whole());
        Ok(())
    }

    fn unstuff(&mut self, mut scan: &[u8]) -> Result<(), Damage> {
        self.coded.clear();
        self.ends.clear();
        loop {
            let plain = memchr::memchr(0xFF, scan).unwrap_or(scan.len());
            self.coded.extend_from_slice(&scan[..plain]);
            let Some(marker) = scan[plain..].iter().position(|&byte| byte != 0xFF) else { break };
            match scan[plain + marker] {
                0 => self.coded.push(0xFF),
                restart @ 0xD0..=0xD7 if usize::from(restart & 7) != self.ends.len() % 8 => {
                    return Err(Damage::Restart);
                }
                0xD0..=0xD7 => self.ends.push(self.coded.len()),
                _ => break,
            }
            scan = &scan[plain + marker + 1..];
        }
        self.ends.push(self.coded.len());
        self.coded.extend([0; 8]);
        Ok(())
    }

    /// Builds the tables, and makes room for the coded units that the window needs. Returns those units.
    fn prepare(&mut self, jpeg: &Baseline<'_>, window: &Window) -> Result<Window, Damage> {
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
        for (component, samples) in jpeg.components.iter().zip(&mut self.samples) {
            self.dc[component.dc.0].define(component.dc.1, Code::new)?;
            self.ac[component.ac.0].define(component.ac.1, AcCode::new)?;
            let (height, width) = (8 * component.down, 8 * component.across);
            (samples.top, samples.left) = (units.rows.start * height, units.columns.start * width);
            samples.stride = units.columns.len() * width;
            let needed = samples.stride * units.rows.len() * height + 2 * LANES;
            if samples.bytes.len() < needed {
                samples.bytes = vec![0; needed];
            }
        }
        Ok(units)
    }

    #[inline(always)]
    fn read_scan(&mut self, cpu: Cpu, jpeg: &Baseline<'_>, units: &Window) -> Result<(), Damage> {
        let mut slots = SmallVec::<[Slot<'_>; 6]>::new();
        for (index, component) in jpeg.components.iter().enumerate() {
            let stride = self.samples[index].stride;
            slots.extend((0..component.down * component.across).map(|block| Slot {
                component: index,
                dc: self.dc[component.dc.0].get(),
                ac: self.ac[component.ac.0].get(),
                quantisers: &component.quantisers,
                offset: 8 * (block / component.across * stride + block % component.across),
                step_across: 8 * component.across,
                step_down: 8 * component.down * stride,
            }));
        }
        let (slots, luma) = (slots.as_slice(), &jpeg.components[0]);
        let interval = if jpeg.restart_interval == 0 { usize::MAX } else { jpeg.restart_interval };
        let (mut until_restart, mut restarts) = (interval, 0);
        let (mut bits, mut levels, mut block) = (Bits::new(&self.coded, 0), [0; 3], Block::ZERO);

        for row in 0..jpeg.size.height.div_ceil(8 * luma.down) {
            let wanted = if units.rows.contains(&row) { units.columns.clone() } else { 0..0 };
            for column in 0..jpeg.size.width.div_ceil(8 * luma.across) {
                if until_restart == 0 {
                    if bits.position() > self.ends[restarts] || restarts + 1 == self.ends.len() {
                        return Err(Damage::Short);
                    }
                    (bits, levels) = (Bits::new(&self.coded, self.ends[restarts]), [0; 3]);
                    (until_restart, restarts) = (interval, restarts + 1);
                }
                until_restart -= 1;
                if wanted.contains(&column) {
                    let (down, across) = (row - units.rows.start, column - wanted.start);
                    for slot in slots {
                        read_block::<true>(&mut bits, slot.dc, slot.ac, &mut levels[slot.component], &mut block)?;
                        let samples = &mut self.samples[slot.component];
                        let output =
                            &mut samples.bytes[slot.offset + down * slot.step_down + across * slot.step_across..];
                        idct::inverse(cpu, &block, slot.quantisers, output, samples.stride);
                        block = Block::ZERO;
                    }
                } else {
                    for slot in slots {
                        read_block::<false>(&mut bits, slot.dc, slot.ac, &mut levels[slot.component], &mut block)?;
                    }
                }
            }
            if bits.position() > self.ends[restarts] {
                return Err(Damage::Short);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn convert(&mut self, jpeg: &Baseline<'_>, window: &Window, rgb: &mut Planes) {
        let (left, width) = (window.columns.start, rgb.size().width);
        let [luma, cb, cr] = &self.samples;
        self.sums.resize(width + 3 * LANES, 0);
        self.chroma.iter_mut().for_each(|row| row.resize(width + 2 * LANES, 0));
        for (index, y) in window.rows.clone().enumerate() {
            let [red, green, blue] = rgb.rgb_mut(index);
            let luma = &luma.at(y, left)[..width];
            if jpeg.components.len() == 1 {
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
    jpeg: &Baseline<'_>,
    chroma: &'a Samples,
    y: usize,
    columns: &Range<usize>,
    sums: &mut [u16],
    row: &'a mut [u8],
) -> &'a [u8] {
    let (wide, tall) = (jpeg.components[0].across == 2, jpeg.components[0].down == 2);
    if !wide && !tall {
        return chroma.at(y, columns.start);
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

    let (first, width) = (columns.start / 2, jpeg.size.width.div_ceil(2));
    if width <= 2 {
        // libjpeg does not interpolate in an image this narrow.
        row.iter_mut().zip(columns.clone()).for_each(|(sample, x)| *sample = chroma.at(near, x / 2)[0]);
        return row;
    }
    // `sums` starts one sample before `first`. A neighbour that was not decoded is past the edge, or is not needed.
    let count = (columns.end.div_ceil(2) - first).next_multiple_of(LANES / 2);
    let before = usize::from(first > chroma.left);
    let (near, far) = (chroma.at(near, first - before), chroma.at(far, first - before));
    color::blend(near, far, &mut sums[1 - before..][..count + LANES / 2]);
    sums[0] = sums[1 - before];
    if width - first <= count {
        sums[width - first + 1] = sums[width - first];
    }
    color::widen(&sums[..count + 2], if tall { [8, 7] } else { [4, 8] }, row);
    &row[columns.start % 2..]
}
