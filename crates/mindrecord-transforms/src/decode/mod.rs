//! Image files of every format, told apart by their contents.

mod format;
mod jpeg;
mod palette;

use std::io::Cursor;

pub use format::ImageFormat;
use image::metadata::Orientation;
use image::{DynamicImage, GrayImage, ImageDecoder, ImageReader, RgbImage};
use mindrecord::DType;
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use crate::kernels::cpu::Cpu;
use crate::kernels::planes::{MAX_PIXELS, Planes, Size, Window};
use crate::step::{Action, Plan};
use crate::{Cause, Column, Kind, Tensor, Undecodable};

/// The options of [`Transform::DecodeWith`](crate::Transform::DecodeWith).
#[derive(Clone, Copy, Default)]
pub(crate) struct Decoding {
    pub upright: bool,
    pub unchanged: bool,
    pub allow_truncated: bool,
}

/// What [`check_image`] found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ImageInfo {
    /// The format of the file.
    pub format: ImageFormat,
    /// In pixels.
    pub width: usize,
    /// In pixels.
    pub height: usize,
}

/// Reads an image file to its end. It succeeds just when [`Transform::Decode`](crate::Transform::Decode) would.
pub fn check_image(bytes: &[u8]) -> Result<ImageInfo, Cause> {
    let file = Encoded::open(bytes, Decoding::default())?;
    let info = ImageInfo { format: file.format, width: file.size.width, height: file.size.height };
    // Damage is found whatever the window.
    Decoder::default().decode(Cpu::detect(), file, &Window::at(0, 0, [1, 1].into()), &mut Planes::default())?;
    Ok(info)
}

const CUT_SHORT: &str = "the JPEG image is damaged, cut short before its end; replace it, or \
    pass Decode(allow_truncated=True) to fill the rest in with grey";

/// A file whose header has been read.
pub(crate) struct Encoded<'a> {
    bytes: &'a [u8],
    format: ImageFormat,
    pub size: Size,
    orientation: Orientation,
    allow_truncated: bool,
    reader: Reader<'a>,
}

#[allow(clippy::large_enum_variant, reason = "the large one is the usual one, and a box would cost an allocation")]
enum Reader<'a> {
    Jpeg(jpeg::Jpeg<'a>),
    OtherJpeg { decoder: Box<JpegDecoder<ZCursor<Vec<u8>>>>, adobe: bool },
    Other(Box<dyn ImageDecoder + 'a>),
}

impl<'a> Encoded<'a> {
    pub fn from_tensor(tensor: Tensor<'a>, decoding: Decoding) -> Result<Self, Cause> {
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

    fn open(bytes: &'a [u8], Decoding { upright, allow_truncated, .. }: Decoding) -> Result<Self, Cause> {
        let format = ImageFormat::of(bytes).ok_or_else(|| {
            let (count, start) = (bytes.len(), bytes[..bytes.len().min(12)].escape_ascii());
            Undecodable(format!(
                "these {count} bytes, starting \"{start}\", are not a JPEG, PNG, BMP, GIF, TIFF or WebP image"
            ))
        })?;
        let (size, mut reader) = match format {
            ImageFormat::Jpeg => open_jpeg(bytes),
            _ => open_other(bytes, format),
        }
        .map_err(|fault| format.damaged(fault))?;
        let size = size.check(3).map_err(|fault| Undecodable(fault.to_string()))?;
        let tagged = match &mut reader {
            _ if !upright => None,
            Reader::Other(decoder) => decoder.orientation().ok(),
            _ => jpeg::exif(bytes).and_then(Orientation::from_exif_chunk),
        };
        Ok(Self {
            bytes,
            format,
            size,
            orientation: tagged.unwrap_or(Orientation::NoTransforms),
            allow_truncated,
            reader,
        })
    }

    pub fn turn_upright(&self, plan: &mut Plan<'_>) -> Result<(), Cause> {
        let tag = self.orientation.to_exif();
        if tag > 4 {
            plan.transpose()?;
        }
        let flips = [(matches!(tag, 2 | 3 | 6 | 7), Action::Flip), (matches!(tag, 3 | 4 | 7 | 8), Action::Upend)];
        flips.into_iter().filter(|flip| flip.0).try_for_each(|(_, action)| plan.change(action))
    }
}

fn open_jpeg(bytes: &[u8]) -> Result<(Size, Reader<'_>), Cause> {
    if let Some(jpeg) = jpeg::Jpeg::parse(bytes) {
        return Ok((jpeg.size, Reader::Jpeg(jpeg)));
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
    Ok((Size { height, width }, Reader::OtherJpeg { decoder, adobe }))
}

fn open_other(bytes: &[u8], format: ImageFormat) -> Result<(Size, Reader<'_>), Cause> {
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format.codec());
    let mut limits = image::Limits::default();
    limits.max_alloc = Some(16 * MAX_PIXELS as u64);
    reader.limits(limits);
    let decoder = reader.into_decoder()?;
    let (width, height) = decoder.dimensions();
    Ok((Size { height: height as usize, width: width as usize }, Reader::Other(Box::new(decoder))))
}

#[derive(Default)]
pub(crate) struct Decoder {
    jpeg: jpeg::Decoder,
    pixels: Vec<u8>,
    is_patched: bool,
}

impl Decoder {
    /// Decodes a window into red, green and blue planes.
    pub fn decode(&mut self, cpu: Cpu, file: Encoded<'_>, window: &Window, rgb: &mut Planes) -> Result<(), Cause> {
        let Encoded { format, size, reader, allow_truncated, .. } = file;
        match reader {
            Reader::Jpeg(jpeg) => {
                self.is_patched |=
                    self.jpeg.decode(cpu, &jpeg, allow_truncated, window, rgb).map_err(|fault| match fault {
                        jpeg::Damage::Short => Undecodable(CUT_SHORT.into()).into(),
                        fault => format.damaged(fault),
                    })?;
                return Ok(());
            }
            Reader::OtherJpeg { mut decoder, adobe } => self.other_jpeg(&mut decoder, adobe),
            Reader::Other(decoder) => self.other(decoder, format),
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
        decoding: Decoding,
        output: &mut Column,
    ) -> Result<(), Cause> {
        let file = Encoded::from_tensor(input, decoding)?;
        let (format, orientation) = (file.format, file.orientation);
        let mut image = match (palette::indices(file.bytes, format).map_err(|fault| format.damaged(fault))?, file) {
            (Some(indices), _) => indices.into(),
            (_, Encoded { reader: Reader::Other(decoder), .. }) => {
                DynamicImage::from_decoder(decoder).map_err(|fault| format.damaged(fault))?
            }
            (_, file) => self.whole_jpeg(cpu, file)?,
        };
        image.apply_orientation(orientation);
        let (color, channels) = (image.color(), image.color().channel_count());
        let dtype = [DType::UInt8, DType::UInt16, DType::Float32][usize::from(color.bytes_per_pixel() / channels / 2)];
        let shape = [image.height() as usize, image.width() as usize, channels.into()];
        output.push(dtype, &shape[..if channels == 1 { 2 } else { 3 }]).copy_from_slice(image.as_bytes());
        Ok(())
    }

    fn whole_jpeg(&mut self, cpu: Cpu, file: Encoded<'_>) -> Result<DynamicImage, Cause> {
        let is_grey = match &file.reader {
            Reader::OtherJpeg { decoder, .. } => decoder.input_colorspace() == Some(ColorSpace::Luma),
            reader => matches!(reader, Reader::Jpeg(jpeg) if jpeg.is_grey()),
        };
        let (size, mut planes) = (file.size, Planes::default());
        self.decode(cpu, file, &size.whole(), &mut planes)?;
        let (width, height) = (size.width as u32, size.height as u32);
        let (mut grey, mut rgb) =
            (GrayImage::new(width, height * u32::from(is_grey)), RgbImage::new(width, height * u32::from(!is_grey)));
        planes.join(1, &mut grey, |_, value: u8| value);
        planes.join(3, &mut rgb, |_, value: u8| value);
        Ok(if is_grey { grey.into() } else { rgb.into() })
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
        let deep = decoder.color_type().bytes_per_pixel() > decoder.color_type().channel_count();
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
