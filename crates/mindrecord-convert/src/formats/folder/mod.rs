//! Folders with a file for each sample, and a folder for each class.

mod census;
mod classes;
mod layout;
pub(crate) mod metadata;
mod source;

use std::path::PathBuf;

use self::classes::FolderTable;
pub use self::source::ImageFolderSource;
use super::{Contents, FolderProbe, Format, Storage, Tables};
use crate::{ConvertOptions, Result};

pub(super) struct ClassFolders;

impl Format for ClassFolders {
    fn name(&self) -> &'static str {
        "images"
    }

    fn storage(&self) -> Storage {
        Storage::Whole
    }

    fn probe_folder(&self, folder: &FolderProbe<'_>) -> Result<Option<Contents>> {
        Ok(census::has_file_for_each_row(folder.path, folder.options)?.then(|| Contents::of([folder.path])))
    }

    fn has_own_splits(&self) -> bool {
        true
    }

    fn open(&self, paths: &[PathBuf], options: &ConvertOptions) -> Result<Tables> {
        Ok(super::boxed([(0, FolderTable::open(paths, options)?)]))
    }
}
