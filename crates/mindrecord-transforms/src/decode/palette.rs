//! The indices of images that have a palette.

use std::io::Cursor;

use image::codecs::bmp::BmpDecoder;
use image::{GrayImage, ImageDecoder};

use super::format::ImageFormat;
use crate::Cause;

/// The indices of a file whose size has been checked, or `None` if it has no palette.
pub(super) fn indices(bytes: &[u8], format: ImageFormat) -> Result<Option<GrayImage>, Cause> {
    match format {
        ImageFormat::Png => of_png(bytes),
        ImageFormat::Gif => of_gif(bytes).map(Some),
        ImageFormat::Bmp => of_bmp(bytes),
        _ => Ok(None),
    }
}

fn of_png(bytes: &[u8]) -> Result<Option<GrayImage>, Cause> {
    let mut reader = png::Decoder::new(Cursor::new(bytes)).read_info()?;
    if reader.info().color_type != png::ColorType::Indexed {
        return Ok(None);
    }
    let mut packed = vec![0; reader.output_buffer_size().ok_or("it is too large")?];
    let frame = reader.next_frame(&mut packed)?;
    let depth = frame.bit_depth as usize;
    let index = |x: u32, y: u32| {
        let bit = x as usize * depth;
        [packed[y as usize * frame.line_size + bit / 8] << (bit % 8) >> (8 - depth)].into()
    };
    Ok(Some(GrayImage::from_fn(frame.width, frame.height, index)))
}

/// The first frame, on the background.
fn of_gif(bytes: &[u8]) -> Result<GrayImage, Cause> {
    let mut reader = gif::DecodeOptions::new().read_info(bytes)?;
    let background = [reader.bg_color().unwrap_or(0) as u8].into();
    let mut image = GrayImage::from_pixel(reader.width().into(), reader.height().into(), background);
    let frame = reader.read_next_frame()?.ok_or("it has no frame")?;
    let part =
        GrayImage::from_raw(frame.width.into(), frame.height.into(), frame.buffer.to_vec()).ok_or("it is short")?;
    image::imageops::replace(&mut image, &part, frame.left.into(), frame.top.into());
    Ok(image)
}

fn of_bmp(bytes: &[u8]) -> Result<Option<GrayImage>, Cause> {
    let mut decoder = BmpDecoder::new(Cursor::new(bytes))?;
    if decoder.get_palette().is_none() {
        return Ok(None);
    }
    decoder.set_indexed_color(true);
    let (width, height) = decoder.dimensions();
    let mut indices = vec![0; decoder.total_bytes() as usize];
    decoder.read_image(&mut indices)?;
    Ok(Some(GrayImage::from_raw(width, height, indices).ok_or("it is short")?))
}
