//! Why a JPEG is refused.

use crate::{Cause, ImageFormat, Undecodable};

const CUT_SHORT: &str = "the JPEG image is damaged, cut short before its end; replace it, or \
    pass Decode(allow_truncated=True) to fill the rest in with grey";

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Damage {
    #[error("a Huffman table is invalid")]
    Table,
    #[error("its data holds an invalid code")]
    Code,
    #[error("its data ends before the image does")]
    Short,
    #[error("a scan is invalid, or there are too many")]
    Scan,
}

impl Damage {
    pub fn into_cause(self) -> Cause {
        if self == Self::Short { Undecodable(CUT_SHORT.into()).into() } else { ImageFormat::Jpeg.damaged(self) }
    }
}
