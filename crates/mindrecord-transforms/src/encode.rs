//! Writes baseline JPEG files, with the standard's example tables and colour at half resolution, as libjpeg does.

use std::array::from_fn;

use crate::kernels::cpu::Cpu;
use crate::{Cause, Orientation, Tensor};

/// The position in a block, row by row, of each coefficient in the order in which they are coded.
const ZIGZAG: [u8; 64] = {
    let mut order = [0; 64];
    let mut next = 0;
    let mut step = 0;
    // Each diagonal is walked upward or downward in turn.
    while step < 15 * 8 {
        let diagonal = step / 8;
        let row = if diagonal % 2 == 1 { step % 8 } else { 7 - step % 8 };
        if row <= diagonal && diagonal - row < 8 {
            order[next] = 8 * row + diagonal - row;
            next += 1;
        }
        step += 1;
    }
    order
};

/// Tables K.1 and K.2 of ITU T.81, for brightness and for colour, row by row.
#[rustfmt::skip]
const STEPS: [[u8; 64]; 2] = [
    [16, 11, 10, 16, 24, 40, 51, 61, 12, 12, 14, 19, 26, 58, 60, 55, 14, 13, 16, 24, 40, 57, 69, 56,
     14, 17, 22, 29, 51, 87, 80, 62, 18, 22, 37, 56, 68, 109, 103, 77, 24, 35, 55, 64, 81, 104, 113, 92,
     49, 64, 78, 87, 103, 121, 120, 101, 72, 92, 95, 98, 112, 100, 103, 99],
    [17, 18, 24, 47, 99, 99, 99, 99, 18, 21, 26, 66, 99, 99, 99, 99, 24, 26, 56, 99, 99, 99, 99, 99,
     47, 66, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99,
     99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99],
];

/// A Huffman table: the number of codes of each length from 1 to 16, and the first symbols in the order of their codes.
/// All other symbols follow those in their own order.
struct Huffman {
    counts: [u8; 16],
    first: &'static [u8],
}

/// Tables K.3 and K.4, for the difference between the means of two blocks.
const MEAN_CODES: [Huffman; 2] = [
    Huffman { counts: [0, 1, 5, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0], first: &[] },
    Huffman { counts: [0, 3, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0], first: &[] },
];

/// Tables K.5 and K.6, for a run of zeros and the size of the coefficient after it.
#[rustfmt::skip]
const DETAIL_CODES: [Huffman; 2] = [
    Huffman {
        counts: [0, 2, 1, 3, 3, 2, 4, 3, 5, 5, 4, 4, 0, 0, 1, 125],
        first: &[0x01, 0x02, 0x03, 0x00, 0x04, 0x11, 0x05, 0x12, 0x21, 0x31, 0x41, 0x06, 0x13, 0x51, 0x61, 0x07, 0x22, 0x71,
                 0x14, 0x32, 0x81, 0x91, 0xa1, 0x08, 0x23, 0x42, 0xb1, 0xc1, 0x15, 0x52, 0xd1, 0xf0, 0x24, 0x33, 0x62, 0x72,
                 0x82],
    },
    Huffman {
        counts: [0, 2, 1, 2, 4, 4, 3, 4, 7, 5, 4, 4, 0, 1, 2, 119],
        first: &[0x00, 0x01, 0x02, 0x03, 0x11, 0x04, 0x05, 0x21, 0x31, 0x06, 0x12, 0x41, 0x51, 0x07, 0x61, 0x71, 0x13, 0x22,
                 0x32, 0x81, 0x08, 0x14, 0x42, 0x91, 0xa1, 0xb1, 0xc1, 0x09, 0x23, 0x33, 0x52, 0xf0, 0x15, 0x62, 0x72, 0xd1,
                 0x0a, 0x16, 0x24, 0x34, 0xe1, 0x25, 0xf1],
    },
];
const END_OF_BLOCK: usize = 0x00;
const SIXTEEN_ZEROS: usize = 0xf0;

/// For each symbol, its code followed by room for the value's bits, and in the low byte the length of both together.
type Codes = [u64; 256];

impl Huffman {
    fn symbols(&self) -> Vec<u8> {
        let is_used =
            |symbol: &u8| if self.first.is_empty() { *symbol < 12 } else { (1..=10).contains(&(symbol & 15)) };
        let others = (0..=255).filter(|symbol| is_used(symbol) && !self.first.contains(symbol));
        self.first.iter().copied().chain(others).collect()
    }

    fn codes(&self) -> Codes {
        let mut codes = [0; 256];
        let mut symbols = self.symbols().into_iter();
        let mut code = 0;
        for (length, &count) in (1..).zip(&self.counts) {
            for symbol in symbols.by_ref().take(count.into()) {
                let size = u64::from(symbol & 15);
                codes[usize::from(symbol)] = code << size << 8 | (length + size);
                code += 1;
            }
            code <<= 1;
        }
        codes
    }
}

/// Coded bits. No byte is escaped yet.
struct Bits {
    bytes: Vec<u8>,
    /// The whole bytes so far, and the bits after them.
    length: usize,
    pending: u64,
    count: u32,
}

/// A block's codes take no more bytes than this, with room for a last store of eight.
const LONGEST_BLOCK: usize = 256;

/// The part of [`Bits`] that one block writes to.
struct BlockBits<'a> {
    bytes: &'a mut [u8; LONGEST_BLOCK + 8],
    length: usize,
    pending: u64,
    count: u32,
}

impl BlockBits<'_> {
    /// It stores a whole word each time, as a branch for when one is full would be guessed wrongly too often.
    #[inline(always)]
    fn put(&mut self, code: u64, bits: u32) {
        let length = u32::from(code as u8);
        self.pending = self.pending << length | code >> 8 | u64::from(bits);
        self.count += length;
        self.bytes[self.length % LONGEST_BLOCK..][..8]
            .copy_from_slice(&(self.pending << (64 - self.count)).to_be_bytes());
        self.length += self.count as usize / 8;
        self.count %= 8;
    }
}

/// Adding this leaves a number, rounded, in the low bits of a float. Unlike a cast, that vectorises.
const ROUNDER: f32 = (3 << 22) as f32;

#[inline(always)]
fn rounded(number: f32) -> f32 {
    number + ROUNDER - ROUNDER
}

type Row = [f32; 8];

/// The transform of Arai, Agui and Nakajima down all eight columns at once. Its results are yet to be scaled.
#[inline(always)]
fn transform_columns(rows: &[Row; 8]) -> [Row; 8] {
    let mut out = [[0.0; 8]; 8];
    for x in 0..8 {
        let sums: [f32; 4] = from_fn(|y| rows[y][x] + rows[7 - y][x]);
        let differences: [f32; 4] = from_fn(|y| rows[y][x] - rows[7 - y][x]);
        let outer = sums[0] + sums[3];
        let inner = sums[1] + sums[2];
        let slope = sums[0] - sums[3];
        let turned = (sums[1] - sums[2] + slope) * std::f32::consts::FRAC_1_SQRT_2;
        out[0][x] = outer + inner;
        out[4][x] = outer - inner;
        out[2][x] = slope + turned;
        out[6][x] = slope - turned;

        let near = differences[3] + differences[2];
        let far = differences[1] + differences[0];
        let shared = (near - far) * 0.382_683_43;
        let low = 0.541_196_1 * near + shared;
        let high = 1.306_563 * far + shared;
        let middle = (differences[2] + differences[1]) * std::f32::consts::FRAC_1_SQRT_2;
        out[5][x] = differences[0] - middle + low;
        out[3][x] = differences[0] - middle - low;
        out[1][x] = differences[0] + middle + high;
        out[7][x] = differences[0] + middle - high;
    }
    out
}

/// The tables of brightness or of colour.
struct Coder {
    /// What each coefficient is multiplied by, column by column.
    factors: [Row; 8],
    mean_codes: &'static Codes,
    detail_codes: &'static Codes,
}

/// For each byte of a set of coefficients column by column, the same set in the order of coding.
static IN_CODING_ORDER: [[u64; 256]; 8] = {
    let mut sets = [[0; 256]; 8];
    let mut step = 0;
    while step < 64 * 256 {
        let at = ZIGZAG[step / 256] as usize;
        sets[at % 8][step % 256] |= ((step % 256) as u64 >> (at / 8) & 1) << (step / 256);
        step += 1;
    }
    sets
};

impl Coder {
    fn new(table: usize, steps: &[u8; 64]) -> Self {
        static CODES: std::sync::LazyLock<[[Codes; 2]; 2]> = std::sync::LazyLock::new(|| {
            [&MEAN_CODES, &DETAIL_CODES].map(|tables| tables.each_ref().map(Huffman::codes))
        });
        let scales: Row =
            from_fn(|k| if k == 0 { 1.0 } else { (k as f32 * std::f32::consts::PI / 16.0).cos() * 2f32.sqrt() });
        let factors = from_fn(|x| from_fn(|y| 1.0 / (f32::from(steps[8 * y + x]) * scales[x] * scales[y] * 8.0)));
        Self { factors, mean_codes: &CODES[0][table], detail_codes: &CODES[1][table] }
    }

    /// Codes the block that starts some lines of `width` samples. `last_mean` is that of the block before.
    #[inline(always)]
    fn block(&self, lines: &[f32], width: usize, last_mean: &mut i32, bits: &mut Bits) {
        let down = transform_columns(&from_fn(|y| *lines[y * width..].first_chunk().expect("lines are whole blocks")));
        let across = transform_columns(&from_fn(|x| from_fn(|y| down[y][x])));
        let mut values = [0; 64];
        for ((value, coefficient), factor) in
            values.iter_mut().zip(across.as_flattened()).zip(self.factors.as_flattened())
        {
            *value = (coefficient * factor + ROUNDER).to_bits() as i32 - ROUNDER.to_bits() as i32;
        }
        values[0] -= std::mem::replace(last_mean, values[0]);

        // A value is coded as its number of bits, which a float's exponent tells, and those bits, inverted if it is negative.
        let mut sizes = [0u8; 64];
        let mut digits = [0u32; 64];
        for at in 0..64 {
            let size = ((values[at].abs() as f32).to_bits() >> 23).saturating_sub(126) & 15;
            sizes[at] = size as u8;
            digits[at] = (values[at] + (values[at] >> 31)) as u32 & ((1 << size) - 1);
        }
        let mut rest = 0;
        for (column, sets) in sizes.as_chunks::<8>().0.iter().zip(&IN_CODING_ORDER) {
            // The top bit of each byte that is not 0 is set, and the product gathers those bits.
            let filled = (u64::from_le_bytes(*column) + 0x7f7f_7f7f_7f7f_7f7f) >> 7 & 0x0101_0101_0101_0101;
            rest |= sets[(filled.wrapping_mul(0x0102_0408_1020_4080) >> 56) as usize];
        }

        let room = bits.bytes[bits.length..].first_chunk_mut().expect("there is room for a line of blocks");
        let mut out = BlockBits { bytes: room, length: 0, pending: bits.pending, count: bits.count };
        out.put(self.mean_codes[usize::from(sizes[0])], digits[0]);
        rest &= !1;
        let mut next = 1;
        while rest != 0 {
            let position = rest.trailing_zeros() as usize;
            rest &= rest - 1;
            let mut zeros = position - next;
            next = position + 1;
            while zeros > 15 {
                out.put(self.detail_codes[SIXTEEN_ZEROS], 0);
                zeros -= 16;
            }
            let at = usize::from(BY_COLUMNS[position % 64]) % 64;
            out.put(self.detail_codes[(zeros << 4 | usize::from(sizes[at])) % 256], digits[at]);
        }
        if next < 64 {
            out.put(self.detail_codes[END_OF_BLOCK], 0);
        }
        bits.length += out.length;
        bits.pending = out.pending;
        bits.count = out.count;
    }
}

/// [`ZIGZAG`] for a block that is held column by column.
const BY_COLUMNS: [u8; 64] = {
    let mut order = ZIGZAG;
    let mut at = 0;
    while at < 64 {
        order[at] = order[at] % 8 * 8 + order[at] / 8;
        at += 1;
    }
    order
};

/// Sixteen lines of brightness and eight of each colour, around 0, with the last pixel repeated up to whole blocks.
/// Samples are whole numbers, as in libjpeg, so that the files decode to nearly the same pixels as its own.
struct Stripe {
    width: usize,
    brightness: Vec<f32>,
    colours: [Vec<f32>; 2],
    /// Both colours of two lines added up, at full width.
    differences: [Vec<f32>; 2],
}

impl Stripe {
    fn new(width: usize) -> Self {
        Self {
            width,
            brightness: vec![0.0; 16 * width],
            colours: from_fn(|_| vec![0.0; 4 * width]),
            differences: from_fn(|_| vec![0.0; width]),
        }
    }

    #[inline(always)]
    fn set_line(&mut self, y: usize, pixels: &[u8], channels: usize) {
        let count = pixels.len() / channels;
        let brightness = &mut self.brightness[y * self.width..][..self.width];
        let [blues, reds] = &mut self.differences;
        if channels == 1 {
            brightness.iter_mut().zip(pixels).for_each(|(sample, &grey)| *sample = f32::from(grey) - 128.0);
        } else {
            let kept = (y % 2) as f32;
            for (((&rgb, sample), blues), reds) in
                pixels.as_chunks::<3>().0.iter().zip(&mut *brightness).zip(&mut *blues).zip(&mut *reds)
            {
                let [red, green, blue] = rgb.map(f32::from);
                let grey = 0.299 * red + 0.587 * green + 0.114 * blue;
                *sample = rounded(grey) - 128.0;
                *blues = *blues * kept + rounded((blue - grey) * (1.0 / 1.772));
                *reds = *reds * kept + rounded((red - grey) * (1.0 / 1.402));
            }
        }
        for line in [brightness, blues, reds] {
            let last = line[count - 1];
            line[count..].fill(last);
        }
        if channels > 1 && y % 2 == 1 {
            for (colour, sums) in self.colours.iter_mut().zip(&self.differences) {
                let line = &mut colour[y / 2 * self.width / 2..];
                line.iter_mut()
                    .zip(sums.as_chunks::<2>().0)
                    .for_each(|(sample, [left, right])| *sample = rounded((left + right) * 0.25));
            }
        }
    }
}

#[inline(always)]
fn code_pixels(pixels: &[u8], [height, width, channels]: [usize; 3], is_grey: bool, coders: &[Coder; 2]) -> Vec<u8> {
    let side = if is_grey { 8 } else { 16 };
    let mut stripe = Stripe::new(width.next_multiple_of(side));
    let mut bits = Bits { bytes: Vec::new(), length: 0, pending: 0, count: 0 };
    let mut means = [0; 3];
    for top in (0..height).step_by(side) {
        for y in 0..side {
            stripe.set_line(y, &pixels[(top + y).min(height - 1) * width * channels..][..width * channels], channels);
        }
        let Stripe { width, brightness, colours, .. } = &stripe;
        bits.bytes.resize(bits.bytes.len().max(bits.length + (6 * width / side + 2) * LONGEST_BLOCK), 0);
        for left in (0..*width).step_by(side) {
            let starts = [0, 8, 8 * width, 8 * width + 8]
                .map(|start| (0, &brightness[(left + start).min(brightness.len())..], *width));
            let of_colours = [1, 2].map(|component| (component, &colours[component - 1][left / 2..], width / 2));
            for &(component, lines, width) in starts.iter().chain(&of_colours).take(if is_grey { 1 } else { 6 }) {
                coders[component.min(1)].block(lines, width, &mut means[component], &mut bits);
            }
        }
    }
    // The last byte is filled up with ones.
    bits.bytes.truncate(bits.length + usize::from(bits.count > 0));
    bits.bytes[bits.length..].iter_mut().for_each(|last| *last |= 0xff >> bits.count);
    bits.bytes
}

fn segment(file: &mut Vec<u8>, marker: u8, parts: &[&[u8]]) {
    let content = parts.concat();
    file.extend([0xff, marker]);
    file.extend((content.len() as u16 + 2).to_be_bytes());
    file.extend(content);
}

/// A JPEG file of uint8 pixels with one or three channels, at a quality from 1 to 100, and with this EXIF tag.
/// An image that has only shades of grey gets one channel.
pub fn encode_jpeg(image: Tensor<'_>, quality: u8, orientation: Option<Orientation>) -> Result<Vec<u8>, Cause> {
    encode_with(Cpu::detect(), image, quality, orientation)
}

fn encode_with(cpu: Cpu, image: Tensor<'_>, quality: u8, orientation: Option<Orientation>) -> Result<Vec<u8>, Cause> {
    let &[height @ 1..=0xffff, width @ 1..=0xffff, channels @ (1 | 3)] = image.shape else {
        return Err(format!("no JPEG file holds an image of shape {:?}", image.shape).into());
    };
    if image.bytes.len() != height * width * channels {
        return Err(format!("no JPEG file holds {}", image.kind).into());
    }
    let is_grey =
        channels == 1 || image.bytes.as_chunks().0.iter().all(|[red, green, blue]| red == green && green == blue);
    let quality = u32::from(quality.clamp(1, 100));
    let percent = if quality < 50 { 5000 / quality } else { 200 - 2 * quality };
    let steps = STEPS.map(|table| table.map(|step| ((u32::from(step) * percent + 50) / 100).clamp(1, 255) as u8));

    let mut file = vec![0xff, 0xd8];
    segment(&mut file, 0xe0, &[b"JFIF\0", &[1, 1, 0, 0, 1, 0, 1, 0, 0]]);
    if let Some(orientation) = orientation {
        // A TIFF header and one entry.
        segment(
            &mut file,
            0xe1,
            &[b"Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0", &[orientation.to_exif()], &[0; 6]],
        );
    }
    let tables = 0..if is_grey { 1 } else { 2 };
    for table in tables.clone() {
        segment(&mut file, 0xdb, &[&[table as u8], &ZIGZAG.map(|at| steps[table][usize::from(at)])]);
    }
    // Each component with its sampling and its table of steps, and then with its Huffman tables.
    let components: &[u8] = if is_grey { &[1, 1, 0x11, 0] } else { &[3, 1, 0x22, 0, 2, 0x11, 1, 3, 0x11, 1] };
    let scan: &[u8] = if is_grey { &[1, 1, 0] } else { &[3, 1, 0, 2, 0x11, 3, 0x11] };
    segment(&mut file, 0xc0, &[&[8], &(height as u16).to_be_bytes(), &(width as u16).to_be_bytes(), components]);
    for table in tables {
        for (class, huffman) in [(0, &MEAN_CODES[table]), (0x10, &DETAIL_CODES[table])] {
            segment(&mut file, 0xc4, &[&[class | table as u8], &huffman.counts, &huffman.symbols()]);
        }
    }
    segment(&mut file, 0xda, &[scan, &[0, 63, 0]]);

    let coders = from_fn(|table| Coder::new(table, &steps[table]));
    let coded = cpu.run(
        #[inline(always)]
        || code_pixels(image.bytes, [height, width, channels], is_grey, &coders),
    );
    // A zero after each 0xff tells it from a marker.
    let mut start = 0;
    for at in memchr::memchr_iter(0xff, &coded) {
        file.extend_from_slice(&coded[start..=at]);
        file.push(0);
        start = at + 1;
    }
    file.extend_from_slice(&coded[start..]);
    file.extend([0xff, 0xd9]);
    Ok(file)
}

#[cfg(test)]
mod tests {
    use zune_jpeg::JpegDecoder;
    use zune_jpeg::zune_core::bytestream::ZCursor;

    use super::*;

    #[test]
    fn another_decoder_gives_the_pixels_back() {
        // Grey noise at the highest quality has the longest codes, and loses nothing to the halving of colour.
        let noise = |at: usize| (at.wrapping_mul(at).wrapping_mul(2_654_435_761) >> 13) as u8;
        for [height, width] in [[1, 1], [8, 8], [9, 17], [33, 15], [40, 64]] {
            let grey = Vec::from_iter((0..height * width).flat_map(|at| [noise(at); 3]));
            let stripes = Vec::from_iter((0..height * width).flat_map(|at| [if at % 2 == 0 { 255 } else { 0 }; 3]));
            let ramps = Vec::from_iter(
                (0..height * width).flat_map(|at| [2 * (at % width), 200 - at / width, 90].map(|value| value as u8)),
            );
            for (pixels, quality, tolerance) in [(grey, 100, 2), (stripes, 100, 2), (ramps, 95, 4)] {
                let shape = [height, width, 3];
                let file = encode_jpeg(Tensor::new(&shape, &pixels), quality, None).unwrap();
                assert_eq!(file, encode_with(Cpu::PLAIN, Tensor::new(&shape, &pixels), quality, None).unwrap());
                let decoded = JpegDecoder::new(ZCursor::new(&file)).decode().unwrap();
                assert_eq!(decoded.len(), pixels.len());
                assert!(
                    decoded.iter().zip(&pixels).all(|(a, b)| a.abs_diff(*b) <= tolerance),
                    "{shape:?} at {quality}"
                );
                crate::check_image(&file).unwrap();
            }
        }
    }
}
