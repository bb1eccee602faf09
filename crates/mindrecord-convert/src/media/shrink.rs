//! Makes image files smaller.

use std::io::Cursor;

use mindrecord::DType;
use mindrecord_transforms::{
    Cause, Chain, Column, ImageFormat, ImageInfo, Interpolation, Kind, Orientation, ResizeTo, Rng, Scratch, Tensor,
    Transform, UPRIGHT_MARK, encode_jpeg,
};

use super::average;
use super::masks::nearest;
use super::picture::{self, Pixels};

/// The width and height with this shorter side, if that is smaller than they are.
pub(crate) fn shrunk_size(size: [usize; 2], side: usize) -> Option<[usize; 2]> {
    let shorter = size[0].min(size[1]);
    (shorter > side).then(|| size.map(|length| (length * side + shorter / 2) / shorter))
}

pub(crate) fn is_marked_upright(file: &[u8]) -> bool {
    file.ends_with(UPRIGHT_MARK)
}

/// The colours of a PNG file whose pixels are positions in that list.
fn palette(file: &[u8]) -> Option<Vec<u8>> {
    let reader = png::Decoder::new(Cursor::new(file)).read_info().ok()?;
    reader.info().palette.as_deref().filter(|_| reader.info().color_type == png::ColorType::Indexed).map(Vec::from)
}

/// Whether a PNG file has one value for each pixel, as masks have.
pub(crate) fn has_one_channel(file: &[u8]) -> bool {
    png::Decoder::new(Cursor::new(file)).read_info().is_ok_and(|reader| reader.info().color_type.samples() == 1)
}

/// Keeps its memory from image to image.
#[derive(Default)]
pub(crate) struct Shrinker {
    scratch: Scratch,
    pixels: Column,
}

impl Shrinker {
    /// With `unchanged`, the pixels keep their channels, depth and palette positions.
    fn decode(&mut self, file: &[u8], unchanged: bool) -> Result<Tensor<'_>, Cause> {
        let decode = Transform::Decode { upright: None, unchanged, allow_truncated: false, to_8_bits: false };
        let chain = Chain::new(vec![decode])?;
        self.pixels.clear();
        chain.apply(Tensor::new(&[file.len()], file), &mut Rng::new(0), &mut self.scratch, &mut self.pixels)?;
        Ok(self.pixels.get(0))
    }

    /// A photo at this width and height. JPEG and lossy WebP become JPEG, and all else PNG.
    pub fn photo(
        &mut self,
        file: &[u8],
        info: &ImageInfo,
        [width, height]: [usize; 2],
        quality: u8,
    ) -> Result<Vec<u8>, Cause> {
        let is_lossy = info.format == ImageFormat::Jpeg || file.get(8..16) == Some(b"WEBPVP8 ");
        let has_palette = || palette(file).is_some() || matches!(info.format, ImageFormat::Gif | ImageFormat::Bmp);
        let large = self.decode(file, !is_lossy && !has_palette())?;
        let shape = [height, width, large.shape.get(2).copied().unwrap_or(1)];
        let averaged;
        let mut deep = Column::default();
        let image = if large.kind == Kind::Number(DType::UInt8) {
            averaged = average::shrink(large.bytes, shape[2], [large.shape[1], large.shape[0]], [width, height]);
            Tensor::new(&shape, &averaged)
        } else {
            let resize =
                Transform::Resize { size: ResizeTo::Exact([height, width]), interpolation: Interpolation::Area };
            Chain::new(vec![resize])?.apply(large, &mut Rng::new(0), &mut Scratch::default(), &mut deep)?;
            deep.get(0)
        };
        // A tag that was not followed still tells viewers which way up the pixels are.
        let tag = Some(info.orientation).filter(|&tag| tag != Orientation::AS_STORED && !is_marked_upright(file));
        if is_lossy { encode_jpeg(image, quality, tag) } else { encode_png(image.kind, image.shape, image.bytes, None) }
    }

    /// A mask at this width and height, as a PNG file with no value that it did not have.
    pub fn mask(&mut self, file: &[u8], [width, height]: [usize; 2]) -> Result<Vec<u8>, Cause> {
        let mask = self.decode(file, true)?;
        let line = mask.bytes.len() / mask.shape[0];
        let size = line / mask.shape[1];
        let mut bytes = Vec::with_capacity(width * height * size);
        for y in nearest(mask.shape[0], height) {
            nearest(mask.shape[1], width)
                .for_each(|x| bytes.extend_from_slice(&mask.bytes[y * line + x * size..][..size]));
        }
        encode_png(mask.kind, &[height, width, mask.shape.get(2).copied().unwrap_or(1)], &bytes, palette(file))
    }
}

fn encode_png(kind: Kind, shape: &[usize], bytes: &[u8], palette: Option<Vec<u8>>) -> Result<Vec<u8>, Cause> {
    let pixels = match kind {
        Kind::Number(DType::UInt8) => Pixels::Bytes(bytes, palette),
        Kind::Number(DType::UInt16) => Pixels::Words(bytes),
        _ => return Err(format!("its pixels are {kind}, which no PNG file holds").into()),
    };
    Ok(picture::encode_png(shape, pixels, png::Compression::Balanced).ok_or("it cannot be encoded as PNG")?)
}
