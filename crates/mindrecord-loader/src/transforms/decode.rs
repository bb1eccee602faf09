//! Image files of every format, told apart by their contents.

use std::fmt;
use std::io::Cursor;

use image::{DynamicImage, ImageDecoder, ImageReader};
use mindrecord::DType;
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::cpu::Cpu;
use super::planes::{Planes, Size, Window};
use super::{MAX_PIXELS, jpeg};
use crate::{Cause, Kind, Tensor};

/// A format that [`Transform::Decode`](super::Transform::Decode) reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names say it all")]
pub enum ImageFormat {
    Jpeg,
    Png,
    Bmp,
    Tiff,
    WebP,
}

impl ImageFormat {
    /// The format that a file starts like, if any.
    pub fn of(bytes: &[u8]) -> Option<Self> {
        let found = image::guess_format(bytes).ok()?;
        [Self::Jpeg, Self::Png, Self::Bmp, Self::Tiff, Self::WebP].into_iter().find(|format| format.codec() == found)
    }

    /// The MIME type, such as `image/jpeg`.
    pub fn mime_type(self) -> &'static str {
        self.codec().to_mime_type()
    }

    fn codec(self) -> image::ImageFormat {
        match self {
            Self::Jpeg => image::ImageFormat::Jpeg,
            Self::Png => image::ImageFormat::Png,
            Self::Bmp => image::ImageFormat::Bmp,
            Self::Tiff => image::ImageFormat::Tiff,
            Self::WebP => image::ImageFormat::WebP,
        }
    }

    fn damaged(self, fault: impl fmt::Display) -> Cause {
        let fault = fault.to_string();
        format!("the {self} image is damaged, cut short or of an unsupported kind ({}); replace it", fault.trim())
            .into()
    }
}

impl fmt::Display for ImageFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["JPEG", "PNG", "BMP", "TIFF", "WebP"][*self as usize])
    }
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

/// Reads an image file to its end. It succeeds just when [`Transform::Decode`](super::Transform::Decode) would.
pub fn check_image(bytes: &[u8]) -> Result<ImageInfo, Cause> {
    let file = Encoded::open(bytes)?;
    let info = ImageInfo { format: file.format, width: file.size.width, height: file.size.height };
    // Damage is found whatever the window.
    Decoder::default().decode(Cpu::detect(), file, &Window::at(0, 0, [1, 1].into()), &mut Planes::default())?;
    Ok(info)
}

/// A file whose header has been read.
pub(super) struct Encoded<'a> {
    format: ImageFormat,
    pub size: Size,
    reader: Reader<'a>,
}

#[allow(clippy::large_enum_variant, reason = "the large one is the usual one, and a box would cost an allocation")]
enum Reader<'a> {
    Baseline(jpeg::Baseline<'a>),
    OtherJpeg { decoder: Box<JpegDecoder<ZCursor<Vec<u8>>>>, adobe: bool },
    Other(Box<dyn ImageDecoder + 'a>),
}

impl<'a> Encoded<'a> {
    pub fn from_tensor(tensor: Tensor<'a>) -> Result<Self, Cause> {
        match (tensor.kind, tensor.shape) {
            (Kind::Bytes(_), [] | [1]) | (Kind::Number(DType::UInt8 | DType::Int8), [_]) => Self::open(tensor.bytes),
            (kind, shape) => Err(format!(
                "it needs an image file, as one bytes value or a 1-D uint8 array, but got {kind} of shape {shape:?}"
            )
            .into()),
        }
    }

    fn open(bytes: &'a [u8]) -> Result<Self, Cause> {
        let format = ImageFormat::of(bytes).ok_or_else(|| {
            let start = bytes[..bytes.len().min(12)].escape_ascii();
            format!("these {} bytes, starting \"{start}\", are not a JPEG, PNG, BMP, TIFF or WebP image", bytes.len())
        })?;
        let (size, reader) = match format {
            ImageFormat::Jpeg => open_jpeg(bytes),
            _ => open_other(bytes, format),
        }
        .map_err(|fault| format.damaged(fault))?;
        Ok(Self { format, size: size.check(3)?, reader })
    }
}

fn open_jpeg(bytes: &[u8]) -> Result<(Size, Reader<'_>), Cause> {
    if let Some(baseline) = jpeg::Baseline::parse(bytes) {
        return Ok((baseline.size, Reader::Baseline(baseline)));
    }
    let (file, adobe) = jpeg::tidy(bytes).ok_or("it ends within its header")?;
    // Unless it is strict, this decoder fills in what a truncated file lacks.
    let options = DecoderOptions::default().set_strict_mode(true).set_max_width(1 << 16).set_max_height(1 << 16);
    let mut decoder = Box::new(JpegDecoder::new_with_options(ZCursor::new(file), options));
    decoder.decode_headers()?;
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
pub(super) struct Decoder {
    baseline: jpeg::Decoder,
    pixels: Vec<u8>,
}

impl Decoder {
    /// Decodes a window into red, green and blue planes.
    pub fn decode(&mut self, cpu: Cpu, file: Encoded<'_>, window: &Window, rgb: &mut Planes) -> Result<(), Cause> {
        let Encoded { format, size, reader } = file;
        match reader {
            Reader::Baseline(jpeg) => {
                return self.baseline.decode(cpu, &jpeg, window, rgb).map_err(|fault| format.damaged(fault));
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
