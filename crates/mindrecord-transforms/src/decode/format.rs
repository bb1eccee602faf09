//! The formats of image files.

use std::fmt;

use crate::{Cause, Undecodable};

/// A format that [`Transform::Decode`](crate::Transform::Decode) reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum ImageFormat {
    Jpeg,
    Png,
    Bmp,
    Tiff,
    WebP,
    Gif,
}

impl ImageFormat {
    /// The format that a file starts like, if any.
    pub fn of(bytes: &[u8]) -> Option<Self> {
        let found = image::guess_format(bytes).ok()?;
        [Self::Jpeg, Self::Png, Self::Bmp, Self::Tiff, Self::WebP, Self::Gif]
            .into_iter()
            .find(|format| format.codec() == found)
    }

    /// The MIME type, such as `image/jpeg`.
    pub fn mime_type(self) -> &'static str {
        self.codec().to_mime_type()
    }

    pub(super) fn codec(self) -> image::ImageFormat {
        match self {
            Self::Jpeg => image::ImageFormat::Jpeg,
            Self::Png => image::ImageFormat::Png,
            Self::Bmp => image::ImageFormat::Bmp,
            Self::Tiff => image::ImageFormat::Tiff,
            Self::WebP => image::ImageFormat::WebP,
            Self::Gif => image::ImageFormat::Gif,
        }
    }

    pub(super) fn damaged(self, fault: impl fmt::Display) -> Cause {
        let fault = fault.to_string();
        Undecodable(format!(
            "the {self} image is damaged, cut short or of an unsupported kind ({}); replace it",
            fault.trim()
        ))
        .into()
    }
}

impl fmt::Display for ImageFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["JPEG", "PNG", "BMP", "TIFF", "WebP", "GIF"][*self as usize])
    }
}
