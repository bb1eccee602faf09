//! Arrays of pixels as PNG files.

use std::borrow::Cow;

use mindrecord::{DType, Value};
use png::ColorType;

use crate::table::datum;

/// The height, width and colours of an image of this shape.
pub(crate) fn layout(shape: &[usize]) -> Option<(u32, u32, ColorType)> {
    let (height, width, color) = match *shape {
        [height, width] | [height, width, 1] => (height, width, ColorType::Grayscale),
        [height, width, 3] => (height, width, ColorType::Rgb),
        [height, width, 4] => (height, width, ColorType::Rgba),
        _ => return None,
    };
    Some((height.try_into().ok()?, width.try_into().ok()?, color))
}

pub(crate) enum Pixels<'a> {
    /// One byte for each sample, which is a position in the palette if there is one.
    Bytes(&'a [u8], Option<Vec<u8>>),
    /// Two bytes for each, in the machine's order.
    Words(&'a [u8]),
}

/// A PNG file of these pixels, if the shape is (height, width), or that and 1, 3 or 4 channels, and is not empty.
pub fn to_png(shape: &[usize], pixels: &[u8]) -> Option<Vec<u8>> {
    layout(shape).and_then(|_| encode_png(shape, Pixels::Bytes(pixels, None), png::Compression::Fast))
}

/// The same, also for grey with alpha.
pub(crate) fn encode_png(shape: &[usize], pixels: Pixels<'_>, compression: png::Compression) -> Option<Vec<u8>> {
    let (height, width, color) = match *shape {
        [height, width, 2] => {
            layout(&[height, width]).map(|(height, width, _)| (height, width, ColorType::GrayscaleAlpha))?
        }
        _ => layout(shape)?,
    };
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width, height);
    encoder.set_color(color);
    encoder.set_compression(compression);
    let samples = match pixels {
        Pixels::Bytes(bytes, palette) => {
            if let Some(palette) = palette {
                encoder.set_color(ColorType::Indexed);
                encoder.set_palette(palette);
            }
            Cow::from(bytes)
        }
        Pixels::Words(bytes) => {
            encoder.set_depth(png::BitDepth::Sixteen);
            bytes.as_chunks().0.iter().flat_map(|&word| u16::from_ne_bytes(word).to_be_bytes()).collect()
        }
    };
    let mut writer = encoder.write_header().ok()?;
    writer.write_image_data(&samples).ok()?;
    writer.finish().ok()?;
    Some(file)
}

/// The pixels of a PNG file such as [`to_png`] makes, if it is one with this shape. An axis of -1 may have any length.
pub(crate) fn from_png(file: &[u8], shape: &[i64]) -> Option<Value<'static>> {
    let mut reader = png::Decoder::new(std::io::Cursor::new(file)).read_info().ok()?;
    let info = reader.info();
    let found = [info.height.into(), info.width.into(), info.color_type.samples() as i64];
    let fits = shape.iter().chain([&1]).zip(found).all(|(&axis, length)| axis == -1 || axis == length);
    let is_plain = info.bit_depth == png::BitDepth::Eight && info.color_type != ColorType::Indexed;
    let size = reader.output_buffer_size().filter(|&size| fits && is_plain && size <= crate::table::LONGEST_ROW)?;
    let mut pixels = vec![0; size];
    reader
        .next_frame(&mut pixels)
        .ok()
        .map(|_| datum::view(DType::UInt8, &found.map(|length| length as usize)[..shape.len().min(3)], pixels))
}
