//! Why a JPEG is refused.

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
