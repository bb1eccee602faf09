//! Arrays of pixels as PNG files.

use png::ColorType;

/// The height, width and colours of an image of this shape.
pub(super) fn layout(shape: &[usize]) -> Option<(u32, u32, ColorType)> {
    let (height, width, color) = match *shape {
        [height, width] | [height, width, 1] => (height, width, ColorType::Grayscale),
        [height, width, 3] => (height, width, ColorType::Rgb),
        [height, width, 4] => (height, width, ColorType::Rgba),
        _ => return None,
    };
    Some((height.try_into().ok()?, width.try_into().ok()?, color))
}

/// A PNG file of these pixels, if the shape is (height, width), or that and 1, 3 or 4 channels, and is not empty.
pub fn to_png(shape: &[usize], pixels: &[u8]) -> Option<Vec<u8>> {
    let (height, width, color) = layout(shape)?;
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width, height);
    encoder.set_color(color);
    encoder.set_compression(png::Compression::Fast);
    let mut writer = encoder.write_header().ok()?;
    writer.write_image_data(pixels).ok()?;
    writer.finish().ok()?;
    Some(file)
}
