//! Takes the place of `mod.rs` in a build without the `arrow` feature.

mod format;

use std::io::Write;
use std::path::Path;

use mindrecord::Reader;

pub(super) use self::format::Parquet;
use crate::table::Table;
use crate::{Error, Progress, Result};

pub(crate) fn open(path: &Path) -> Result<Box<dyn Table>> {
    Err(Error::needs_feature("arrow", path, "reading Parquet"))
}

pub(crate) fn write(_: &Reader, _: impl Write, name: &Path, _: &mut dyn FnMut(Progress)) -> Result<()> {
    Err(Error::needs_feature("arrow", name, "writing Parquet"))
}
