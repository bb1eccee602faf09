//! Temporary files.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use tempfile::{SpooledTempFile, TempDir};

use crate::ConvertOptions;
use crate::error::{At, Error, Result};

/// A nameless file beside the destination, and its folder. The first `in_memory` bytes stay in memory, and all do if
/// the destination is to be encrypted.
pub(crate) fn scratch_file(
    destination: &Path,
    options: &ConvertOptions,
    in_memory: usize,
) -> (SpooledTempFile, PathBuf) {
    let beside = destination.with_file_name(".");
    let folder = if beside.is_dir() { beside } else { std::env::temp_dir() };
    let limit = if options.write.encryption.is_some() { usize::MAX } else { in_memory };
    (SpooledTempFile::new_in(limit, &folder), folder)
}

/// Temporary files for code that needs paths. Only their owner can read them.
///
/// On Linux the folder holds only links to nameless files, so nothing of their contents outlasts the process. If the
/// destination is to be encrypted, those are in memory.
pub(crate) struct ScratchFolder {
    /// First, so that they are closed before the folder is removed, which Windows may need.
    files: Vec<File>,
    folder: TempDir,
    in_memory: bool,
}

impl ScratchFolder {
    pub fn new(options: &ConvertOptions) -> Result<Self> {
        let in_memory = options.write.encryption.is_some();
        if in_memory && !cfg!(target_os = "linux") {
            let reason = "this source would have to be copied to the disk unencrypted; save or unpack it yourself, and convert that";
            return Err(Error::Usage(reason.into()));
        }
        let mut builder = tempfile::Builder::new();
        mindrecord_os::permissions(0o700).map(|private| builder.permissions(private));
        Ok(Self { folder: builder.tempdir().at(&std::env::temp_dir())?, in_memory, files: Vec::new() })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Makes an empty file of this name.
    pub fn create(&mut self, name: &str) -> io::Result<&File> {
        let path = self.path().join(name);
        let file = if cfg!(target_os = "linux") {
            let file = if self.in_memory { mindrecord_os::memory_file() } else { tempfile::tempfile() }?;
            mindrecord_os::link_to_open_file(&file, &path).map(|()| file)
        } else {
            mindrecord::Access::owner_only().create(&path)
        };
        self.files.push(file?);
        Ok(&self.files[self.files.len() - 1])
    }
}
