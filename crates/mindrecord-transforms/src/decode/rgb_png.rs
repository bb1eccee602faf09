//! A quick way through the usual kind of PNG: 8-bit RGB without interlacing.
//!
//! It inflates all rows and checks every chunk, so a file is accepted whatever the window, but undoes the rows' filters
//! only as far as the window goes. Whatever is unusual or damaged it leaves to the `png` crate to judge.

use crc_fast::CrcAlgorithm::Crc32IsoHdlc;
use fdeflate::Decompressor;
use mindrecord::DType;

use crate::kernels::cpu::Cpu;
use crate::kernels::planes::{Planes, Size, Window};

const SIGNATURE: usize = 8;
/// What the header says of such a file, and where: its depth, colours, compression, filters and interlacing.
const RGB: [u8; 5] = [8, 2, 0, 0, 0];
const KIND_AT: usize = 24;
const CHANNELS: usize = 3;
/// A pixel depends on those to its left and above it. So rows are worked on together, each a pixel behind the last.
const BAND: usize = 4;
/// The bytes on both sides of a row, into which the rows of a band run at its ends.
const MARGIN: usize = BAND * CHANNELS;
const PAETH: u8 = 4;

#[derive(Default)]
pub(super) struct Decoder {
    filtered: Vec<u8>,
    pixels: Vec<u8>,
}

/// Where the rows lie in both buffers.
#[derive(Clone, Copy)]
struct Layout {
    filtered_stride: usize,
    stride: usize,
    /// The pixels that are wanted of each row.
    width: usize,
}

impl Decoder {
    /// Decodes a window into red, green and blue planes, unless the file is unusual or damaged.
    pub fn decode(&mut self, cpu: Cpu, file: &[u8], size: Size, window: &Window, rgb: &mut Planes) -> Option<()> {
        let width = window.columns.end;
        let layout =
            Layout { filtered_stride: 1 + size.width * CHANNELS, stride: width * CHANNELS + 2 * MARGIN, width };
        let length = size.height * layout.filtered_stride;
        // Deflate makes no more than 1,032 bytes of one, which stops a small file from claiming much memory.
        if file.get(KIND_AT..KIND_AT + RGB.len()) != Some(&RGB) || size.width < BAND || length / 1032 > file.len() {
            return None;
        }
        let room = length + BAND * layout.filtered_stride + MARGIN;
        if self.filtered.len() < room {
            self.filtered = vec![0; room];
        }
        inflate(file, &mut self.filtered[..length])?;
        self.filtered[length..room].fill(0);
        self.filtered[..length].iter().step_by(layout.filtered_stride).all(|&filter| filter <= PAETH).then_some(())?;

        // A row of zeros comes first.
        let height = 1 + window.rows.end.next_multiple_of(BAND);
        if self.pixels.len() < height * layout.stride {
            self.pixels = vec![0; height * layout.stride];
        }
        self.pixels[..layout.stride].fill(0);
        for top in (0..window.rows.end).step_by(BAND) {
            let filtered = &self.filtered[top * layout.filtered_stride..];
            unfilter(cpu, layout, filtered, &mut self.pixels[top * layout.stride..][..(1 + BAND) * layout.stride]);
        }
        let inner = Window::at(1 + window.rows.start, BAND + window.columns.start, window.size());
        let shape = [1, height, layout.stride / CHANNELS, CHANNELS];
        rgb.split(cpu, DType::UInt8, &self.pixels[..height * layout.stride], shape, &inner);
        Some(())
    }
}

/// Fills `filtered` with the rows of a whole file that has only the usual chunks.
fn inflate(file: &[u8], filtered: &mut [u8]) -> Option<()> {
    let mut rest = file.get(SIGNATURE..)?;
    let mut inflater = Box::new(Decompressor::new());
    let mut filled = 0;
    let mut has_begun = false;
    loop {
        let length = u32::from_be_bytes(*rest.split_off(..4)?.first_chunk()?) as usize;
        let chunk = rest.split_off(..length.checked_add(4)?)?;
        let checksum = u32::from_be_bytes(*rest.split_off(..4)?.first_chunk()?);
        (crc_fast::checksum(Crc32IsoHdlc, chunk) == u64::from(checksum)).then_some(())?;
        match chunk.split_first_chunk()? {
            (b"IHDR", _) if !has_begun => {}
            (b"IDAT", mut data) => {
                has_begun = true;
                while !data.is_empty() && !inflater.is_done() {
                    let (taken, made) = inflater.read(data, filtered, filled, false).ok()?;
                    (taken + made > 0 || inflater.is_done()).then_some(())?;
                    data = &data[taken..];
                    filled += made;
                }
            }
            (b"IEND", _) => return (inflater.is_done() && filled == filtered.len()).then_some(()),
            // A small first letter marks a chunk that the pixels do not depend on.
            ([first, ..], _) if first.is_ascii_lowercase() && has_begun == inflater.is_done() => {}
            _ => return None,
        }
    }
}

/// Makes a band of rows, after the row above it with which `pixels` begins.
fn unfilter(cpu: Cpu, layout: Layout, filtered: &[u8], pixels: &mut [u8]) {
    match cpu.has_vectors() {
        // SAFETY: the processor has AVX2.
        #[cfg(target_arch = "x86_64")]
        true => unsafe { avx2::unfilter(layout, filtered, pixels) },
        _ => unfilter_plain(layout, filtered, pixels),
    }
}

fn unfilter_plain(layout: Layout, filtered: &[u8], pixels: &mut [u8]) {
    for (number, row) in filtered.chunks(layout.filtered_stride).take(BAND).enumerate() {
        let (above, own) = pixels[number * layout.stride + MARGIN..].split_at_mut(layout.stride);
        let mut left = [0; CHANNELS];
        let mut corner = [0; CHANNELS];
        let [differences, above] = [&row[1..], &*above].map(|bytes| bytes.as_chunks::<CHANNELS>().0);
        for ((pixel, difference), up) in own.as_chunks_mut().0[..layout.width].iter_mut().zip(differences).zip(above) {
            left = std::array::from_fn(|at| difference[at].wrapping_add(predict(row[0], left[at], up[at], corner[at])));
            corner = *up;
            *pixel = left;
        }
    }
}

#[inline(always)]
fn predict(filter: u8, left: u8, up: u8, corner: u8) -> u8 {
    let from_left = up.abs_diff(corner).into();
    let from_up = left.abs_diff(corner).into();
    let from_corner = (u16::from(left) + u16::from(up)).abs_diff(2 * u16::from(corner));
    match filter {
        0 => 0,
        1 => left,
        2 => up,
        3 => left.midpoint(up),
        _ if from_corner < u16::min(from_left, from_up) => corner,
        _ if from_up < from_left => up,
        _ => left,
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use super::{BAND, CHANNELS, Layout, MARGIN};

    /// A quarter of a vector has one pixel of one row, in 16 bits for each channel.
    #[target_feature(enable = "avx2")]
    pub fn unfilter(layout: Layout, filtered: &[u8], pixels: &mut [u8]) {
        let rows_with =
            |wanted: &dyn Fn(usize) -> bool| cast(std::array::from_fn::<i64, BAND, _>(|row| -i64::from(wanted(row))));
        let [sub, up, average, paeth]: [__m256i; 4] =
            [1, 2, 3, 4].map(|filter| rows_with(&|row| filtered[row * layout.filtered_stride] == filter));
        let word = |bytes: &[u8], at: usize| u32::from_ne_bytes(*bytes[at..].first_chunk().expect("rows have margins"));
        let widened = |words: [u32; BAND]| _mm256_cvtepu8_epi16(cast(words));
        let mut left = _mm256_setzero_si256();
        let mut corner = left;
        for step in 0..layout.width + BAND - 1 {
            let at = step * CHANNELS;
            let difference =
                widened(std::array::from_fn(|row| word(filtered, row * (layout.filtered_stride - CHANNELS) + 1 + at)));
            // What a row has just made lies above the next row's pixel.
            let first = widened([word(pixels, MARGIN + at), 0, 0, 0]);
            let above = _mm256_blend_epi32::<0b11>(_mm256_permute4x64_epi64::<0b10_01_00_00>(left), first);

            let (to_up, to_left) = (_mm256_sub_epi16(above, corner), _mm256_sub_epi16(left, corner));
            let (from_left, from_up) = (_mm256_abs_epi16(to_up), _mm256_abs_epi16(to_left));
            let from_corner = _mm256_abs_epi16(_mm256_add_epi16(to_up, to_left));
            let nearer = _mm256_blendv_epi8(left, above, _mm256_cmpgt_epi16(from_left, from_up));
            let is_corner = _mm256_cmpgt_epi16(_mm256_min_epi16(from_left, from_up), from_corner);
            let nearest = _mm256_and_si256(paeth, _mm256_blendv_epi8(nearer, corner, is_corner));
            let mean = _mm256_and_si256(average, _mm256_srli_epi16::<1>(_mm256_add_epi16(left, above)));
            let plain = _mm256_or_si256(_mm256_and_si256(sub, left), _mm256_and_si256(up, above));
            // Adding bytes leaves the upper ones zero.
            left = _mm256_add_epi8(_mm256_add_epi8(difference, _mm256_or_si256(plain, mean)), nearest);
            if step < BAND - 1 {
                left = _mm256_and_si256(left, rows_with(&|row| row <= step));
            }
            corner = above;

            let packed: [[u8; 4]; 8] = cast(_mm256_packus_epi16(left, left));
            for (row, made) in [packed[0], packed[1], packed[4], packed[5]].into_iter().enumerate() {
                pixels[(row + 1) * layout.stride + MARGIN + at - row * CHANNELS..][..4].copy_from_slice(&made);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use png::{ColorType, Encoder, Filter};

    use super::*;
    use crate::Rng;

    fn encoded(pixels: &[u8], size: Size, filter: Filter) -> Vec<u8> {
        let mut file = Vec::new();
        let mut encoder = Encoder::new(&mut file, size.width as u32, size.height as u32);
        encoder.set_color(ColorType::Rgb);
        encoder.set_filter(filter);
        encoder.write_header().unwrap().write_image_data(pixels).unwrap();
        file
    }

    #[test]
    fn every_window_has_the_stored_pixels_with_any_filters() {
        let mut rng = Rng::new(1);
        let mut decoder = Decoder::default();
        let filters = [Filter::NoFilter, Filter::Sub, Filter::Up, Filter::Avg, Filter::Paeth, Filter::Adaptive];
        for filter in filters.into_iter().cycle().take(240) {
            let mut below = |bound: usize| rng.below(bound as u64) as usize;
            let size = Size { height: 1 + below(14), width: BAND + below(20) };
            let levels = [4, 256][below(2)];
            let pixels: Vec<u8> = (0..size.height * size.width * CHANNELS).map(|_| below(levels) as u8).collect();
            let [top, left] = [size.height, size.width].map(&mut below);
            let window = Window::at(top, left, [1 + below(size.height - top), 1 + below(size.width - left)].into());
            let rows = pixels.chunks(size.width * CHANNELS).skip(top).take(window.rows.len());
            let expected: Vec<u8> =
                rows.flat_map(|row| &row[left * CHANNELS..window.columns.end * CHANNELS]).copied().collect();
            for cpu in [Cpu::PLAIN, Cpu::detect()] {
                let mut planes = Planes::default();
                decoder.decode(cpu, &encoded(&pixels, size, filter), size, &window, &mut planes).unwrap();
                let mut found = vec![0; expected.len()];
                planes.join(CHANNELS, &mut found, |_, value: u8| value);
                assert_eq!(found, expected, "{filter:?} {window:?}");
            }
        }
    }

    #[test]
    fn a_file_that_is_changed_or_cut_anywhere_is_left_to_the_library() {
        let size = Size { height: 9, width: 7 };
        let file = encoded(&(0..189).collect::<Vec<u8>>(), size, Filter::Paeth);
        let corner = Window::at(0, 0, [1, 1].into());
        let takes = |file: &[u8]| Decoder::default().decode(Cpu::detect(), file, size, &corner, &mut Planes::default());
        assert!(takes(&file).is_some());
        for place in SIGNATURE..file.len() {
            let mut changed = file.clone();
            changed[place] ^= 4;
            assert!(takes(&changed).is_none() && takes(&file[..place]).is_none(), "{place}");
        }
    }
}
