//! Image files of every format, told apart by their contents.

mod cells;
mod format;
mod jpeg;
mod orientation;
mod palette;
mod rgb_png;

use std::io::Cursor;

pub use cells::CellReader;
pub use format::ImageFormat;
use image::{DynamicImage, GrayImage, ImageDecoder, ImageReader, RgbImage};
pub use jpeg::{Indexing, JpegIndex};
use mindrecord::DType;
pub use orientation::{Orientation, UPRIGHT_MARK, mark_upright};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use crate::kernels::cpu::Cpu;
use crate::kernels::planes::{MAX_PIXELS, Planes, Size, Window};
use crate::registry::Decode;
use crate::step::Plan;
use crate::{Cause, Column, Kind, Tensor, Undecodable};

/// Opens any whole image, and reads its tag.
const INSPECTING: Decode = Decode { upright: Some(true), unchanged: false, allow_truncated: false, to_8_bits: true };

/// What [`check_image`] found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageInfo {
    /// The format of the file.
    pub format: ImageFormat,
    /// In pixels, as it is stored.
    pub width: usize,
    /// In pixels, as it is stored.
    pub height: usize,
    /// How viewers turn it.
    pub orientation: Orientation,
}

/// Reads an image file to its end. It succeeds just when [`Transform::Decode`](crate::Transform::Decode) can read it.
pub fn check_image(bytes: &[u8]) -> Result<ImageInfo, Cause> {
    let file = Encoded::open(bytes, &INSPECTING)?;
    let info = file.info();
    // Damage is found whatever the window.
    Decoder::default().decode(Cpu::detect(), file, &Window::at(0, 0, [1, 1].into()), &mut Planes::default())?;
    Ok(info)
}

/// Reads only the header of an image file.
pub fn inspect_image(bytes: &[u8]) -> Result<ImageInfo, Cause> {
    Encoded::open(bytes, &INSPECTING).map(|file| file.info())
}

const DEEP_GREY: &str = "the image is grey with more than 8 bits, as scans and depth maps are, and most of its levels \
    would be lost; keep them with Decode(unchanged=True), or take the high byte with Decode(to_8_bits=True)";

/// A file whose header has been read.
pub(crate) struct Encoded<'a> {
    bytes: &'a [u8],
    format: ImageFormat,
    pub size: Size,
    orientation: Orientation,
    allow_truncated: bool,
    codec: Codec<'a>,
}

#[allow(clippy::large_enum_variant, reason = "the large one is the usual one, and a box would cost an allocation")]
enum Codec<'a> {
    Jpeg(jpeg::Jpeg<'a>),
    OtherJpeg { decoder: Box<JpegDecoder<ZCursor<Vec<u8>>>>, adobe: bool },
    Other(Box<dyn ImageDecoder + 'a>),
}

impl<'a> Encoded<'a> {
    pub fn from_tensor(tensor: Tensor<'a>, decoding: &Decode) -> Result<Self, Cause> {
        match (tensor.kind, tensor.shape) {
            (Kind::Bytes(_), [] | [1]) | (Kind::Number(DType::UInt8 | DType::Int8), [_]) => {
                Self::open(tensor.bytes, decoding)
            }
            (kind, shape) => Err(format!(
                "it needs an image file, as one bytes value or a 1-D uint8 array, but got {kind} of shape {shape:?}"
            )
            .into()),
        }
    }

    fn open(bytes: &'a [u8], decoding: &Decode) -> Result<Self, Cause> {
        let unmarked = bytes.strip_suffix(UPRIGHT_MARK);
        let bytes = unmarked.unwrap_or(bytes);
        let format = ImageFormat::of(bytes).ok_or_else(|| {
            let count = bytes.len();
            let start = bytes[..bytes.len().min(12)].escape_ascii();
            Undecodable(format!(
                "these {count} bytes, starting \"{start}\", are not a JPEG, PNG, BMP, GIF, TIFF or WebP image"
            ))
        })?;
        let (size, mut codec) = match format {
            ImageFormat::Jpeg => open_jpeg(bytes),
            _ => open_other(bytes, format),
        }
        .map_err(|fault| format.damaged(fault))?;
        let size = size.check(3).map_err(|fault| Undecodable(fault.to_string()))?;
        if let Codec::Other(decoder) = &codec
            && is_deep(decoder.color_type())
            && !decoder.color_type().has_color()
            && !(decoding.unchanged || decoding.to_8_bits)
        {
            // The file is whole, so this is no reason to skip it as damaged.
            return Err(DEEP_GREY.into());
        }
        let tagged = match &mut codec {
            _ if !decoding.upright.unwrap_or(unmarked.is_some()) => None,
            Codec::Other(decoder) => decoder.orientation().ok(),
            _ => jpeg::exif(bytes).and_then(image::metadata::Orientation::from_exif_chunk),
        };
        let orientation = tagged.map_or(Orientation::AS_STORED, Orientation);
        if decoding.upright.is_none() && orientation != Orientation::AS_STORED {
            crate::Correction::Upright.note();
        }
        Ok(Self { bytes, format, size, orientation, allow_truncated: decoding.allow_truncated, codec })
    }

    fn info(&self) -> ImageInfo {
        ImageInfo {
            format: self.format,
            width: self.size.width,
            height: self.size.height,
            orientation: self.orientation,
        }
    }

    pub fn turn_upright(&self, plan: &mut Plan<'_>) -> Result<(), Cause> {
        self.orientation.add_steps(plan)
    }
}

fn is_deep(color: image::ColorType) -> bool {
    color.bytes_per_pixel() > color.channel_count()
}

fn open_jpeg(bytes: &[u8]) -> Result<(Size, Codec<'_>), Cause> {
    if let Some(jpeg) = jpeg::Jpeg::parse(bytes) {
        return Ok((jpeg.size, Codec::Jpeg(jpeg)));
    }
    let (file, adobe) = jpeg::tidy(bytes).ok_or("it ends within its header")?;
    // Unless it is strict, this decoder fills in what a truncated file lacks.
    let options = DecoderOptions::default().set_strict_mode(true).set_max_width(1 << 16).set_max_height(1 << 16);
    let mut decoder = Box::new(JpegDecoder::new_with_options(ZCursor::new(file), options));
    decoder.decode_headers()?;
    // Even when strict, it takes a file that ends between two scans.
    if decoder.info().is_some_and(|info| jpeg::scanned_components(bytes) < info.components.into()) {
        return Err("it ends before its last colour".into());
    }
    if matches!(decoder.input_colorspace(), Some(ColorSpace::CMYK | ColorSpace::YCCK)) {
        decoder.set_options(options.jpeg_set_out_colorspace(ColorSpace::CMYK));
    }
    let (width, height) = decoder.dimensions().ok_or("it has no size")?;
    Ok((Size { height, width }, Codec::OtherJpeg { decoder, adobe }))
}

fn open_other(bytes: &[u8], format: ImageFormat) -> Result<(Size, Codec<'_>), Cause> {
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format.codec());
    let mut limits = image::Limits::default();
    limits.max_alloc = Some(16 * MAX_PIXELS as u64);
    reader.limits(limits);
    let decoder = reader.into_decoder()?;
    let (width, height) = decoder.dimensions();
    Ok((Size { height: height as usize, width: width as usize }, Codec::Other(Box::new(decoder))))
}

#[derive(Default)]
pub(crate) struct Decoder {
    jpeg: jpeg::Decoder,
    png: rgb_png::Decoder,
    pixels: Vec<u8>,
    is_patched: bool,
}

impl Decoder {
    /// Decodes a window into red, green and blue planes.
    pub fn decode(&mut self, cpu: Cpu, file: Encoded<'_>, window: &Window, rgb: &mut Planes) -> Result<(), Cause> {
        let Encoded { bytes, format, size, codec, allow_truncated, .. } = file;
        if format == ImageFormat::Png && self.png.decode(cpu, bytes, size, window, rgb).is_some() {
            return Ok(());
        }
        match codec {
            Codec::Jpeg(jpeg) => {
                self.is_patched |= self
                    .jpeg
                    .decode(cpu, bytes, &jpeg, allow_truncated, window, rgb)
                    .map_err(jpeg::Damage::into_cause)?;
                return Ok(());
            }
            Codec::OtherJpeg { mut decoder, adobe } => self.other_jpeg(&mut decoder, adobe),
            Codec::Other(decoder) => self.other(decoder, format),
        }
        .map_err(|fault| format.damaged(fault))?;
        if self.pixels.len() != 3 * size.height * size.width {
            return Err(format.damaged("its pixels do not match its header"));
        }
        rgb.split(cpu, DType::UInt8, &self.pixels, [1, size.height, size.width, 3], window);
        Ok(())
    }

    /// Decodes a file with its own channels and depth. One channel has no axis.
    pub fn decode_unchanged(
        &mut self,
        cpu: Cpu,
        input: Tensor<'_>,
        decoding: &Decode,
        output: &mut Column,
    ) -> Result<(), Cause> {
        let file = Encoded::from_tensor(input, decoding)?;
        let format = file.format;
        let orientation = file.orientation;
        let mut image = match (palette::indices(file.bytes, format).map_err(|fault| format.damaged(fault))?, file) {
            (Some(indices), _) => indices.into(),
            (_, Encoded { codec: Codec::Other(decoder), .. }) => {
                DynamicImage::from_decoder(decoder).map_err(|fault| format.damaged(fault))?
            }
            (_, file) => self.whole_jpeg(cpu, file)?,
        };
        image.apply_orientation(orientation.0);
        let color = image.color();
        let channels = image.color().channel_count();
        let dtype = [DType::UInt8, DType::UInt16, DType::Float32][usize::from(color.bytes_per_pixel() / channels / 2)];
        let shape = [image.height() as usize, image.width() as usize, channels.into()];
        output.push(dtype, &shape[..if channels == 1 { 2 } else { 3 }]).copy_from_slice(image.as_bytes());
        Ok(())
    }

    fn whole_jpeg(&mut self, cpu: Cpu, file: Encoded<'_>) -> Result<DynamicImage, Cause> {
        let is_grey = match &file.codec {
            Codec::OtherJpeg { decoder, .. } => decoder.input_colorspace() == Some(ColorSpace::Luma),
            codec => matches!(codec, Codec::Jpeg(jpeg) if jpeg.is_grey()),
        };
        let size = file.size;
        let mut planes = Planes::default();
        self.decode(cpu, file, &size.whole(), &mut planes)?;
        let width = size.width as u32;
        let height = size.height as u32;
        let mut grey = GrayImage::new(width, height * u32::from(is_grey));
        let mut rgb = RgbImage::new(width, height * u32::from(!is_grey));
        planes.join(1, &mut grey, |_, value: u8| value);
        planes.join(3, &mut rgb, |_, value: u8| value);
        Ok(if is_grey { grey.into() } else { rgb.into() })
    }

    pub fn indexing(&mut self) -> &mut Indexing {
        &mut self.jpeg.indexing
    }

    pub fn take_patched(&mut self) -> bool {
        std::mem::take(&mut self.is_patched)
    }

    fn other_jpeg(&mut self, decoder: &mut JpegDecoder<ZCursor<Vec<u8>>>, adobe: bool) -> Result<(), Cause> {
        self.pixels.resize(decoder.output_buffer_size().ok_or("it has no size")?, 0);
        decoder.decode_into(&mut self.pixels)?;
        if decoder.options().jpeg_get_out_colorspace() == ColorSpace::CMYK {
            // Adobe's files store what is left of the light; others store the ink.
            let light = |sample: u8| u16::from(if adobe { sample } else { !sample });
            let count = self.pixels.len() / 4;
            for index in 0..count {
                let black = light(self.pixels[4 * index + 3]);
                for channel in 0..3 {
                    self.pixels[3 * index + channel] = (light(self.pixels[4 * index + channel]) * black / 255) as u8;
                }
            }
            self.pixels.truncate(3 * count);
        }
        Ok(())
    }

    fn other(&mut self, decoder: Box<dyn ImageDecoder + '_>, format: ImageFormat) -> Result<(), Cause> {
        let deep = is_deep(decoder.color_type());
        let image = DynamicImage::from_decoder(decoder)?;
        self.pixels = if deep && (format == ImageFormat::Png || !image.color().has_color()) {
            // libpng drops the low byte. So does libtiff for grey, but it rounds colours.
            image.into_rgb16().iter().map(|sample| (sample >> 8) as u8).collect()
        } else {
            image.into_rgb8().into_raw()
        };
        Ok(())
    }
}
