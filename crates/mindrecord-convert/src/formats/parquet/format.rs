//! Recognizes Parquet files. This works without the `arrow` feature too, so that they are refused by name.

use std::path::PathBuf;

use crate::formats::{FileProbe, Format, Sign, Storage, Tables};
use crate::{ConvertOptions, Result};

pub(crate) struct Parquet;

impl Format for Parquet {
    fn name(&self) -> &'static str {
        "parquet"
    }

    fn storage(&self) -> Storage {
        Storage::Binary
    }

    fn probe_file(&self, file: &FileProbe<'_>) -> Option<Sign> {
        file.by_signature(file.head.starts_with(b"PAR1\x15"), &["parquet", "pq"])
    }

    fn open(&self, paths: &[PathBuf], _: &ConvertOptions) -> Result<Tables> {
        paths.iter().enumerate().map(|(position, path)| Ok((position, super::open(path)?))).collect()
    }
}
