//! Takes the place of `mod.rs` in a build without the `arrow` feature.

mod format;

use std::path::Path;

pub(super) use self::format::Arrow;
use crate::table::Table;
use crate::{Error, Result};

fn open(path: &Path) -> Result<Box<dyn Table>> {
    Err(Error::needs_feature("arrow", path, "reading Arrow"))
}
