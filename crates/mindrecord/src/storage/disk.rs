//! The file operations that commits are made of. Tests replace them, to fail each one in turn.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::handle::{InputFile, OutputFile};
use super::{Access, Input, Output, Warnings, lock, optional, os};

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// A lock is held for as long as this lives.
pub(crate) type Lock = Box<dyn Send>;
/// Fails if a file must not be written any more.
pub(crate) type Check = Box<dyn Fn() -> io::Result<()> + Send>;

pub(crate) trait Disk: Send + Sync {
    fn open(&self, path: &Path) -> io::Result<Arc<dyn Input>>;
    /// Makes an empty file, where there is none.
    fn create(&self, path: &Path, access: &Access, durable: bool) -> io::Result<Box<dyn Output>>;
    /// Opens an existing file for writing. Each time that the path is opened, `check` comes before any write.
    fn edit(&self, path: &Path, durable: bool, check: Check) -> io::Result<Box<dyn Output>>;
    fn access(&self, path: &Path) -> io::Result<Access>;
    fn exists(&self, path: &Path) -> io::Result<bool>;
    /// Where a symbolic link leads in the end, whether or not a file is there. `None` for anything else.
    fn link_target(&self, path: &Path) -> io::Result<Option<PathBuf>>;
    /// Whether a file has another name too, by a link of either kind.
    fn is_shared(&self, path: &Path) -> io::Result<bool>;
    /// Each entry's name, and whether it is a folder.
    fn list(&self, folder: &Path) -> io::Result<Vec<(String, bool)>>;
    /// The number of folders in a folder, if that is known without listing it.
    fn count_folders(&self, _folder: &Path) -> Option<u64> {
        None
    }
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    fn link(&self, from: &Path, to: &Path) -> io::Result<()>;
    fn remove(&self, path: &Path) -> io::Result<()>;
    fn create_folder(&self, path: &Path) -> io::Result<()>;
    fn remove_folder(&self, path: &Path) -> io::Result<()>;
    fn sync_folder(&self, path: &Path) -> io::Result<()>;
    /// Creates a file if need be and locks it, unless another has the lock. A process's end releases it.
    /// Where the file system has no locks, it always succeeds.
    fn try_lock(&self, path: &Path) -> io::Result<Option<Lock>>;
    /// A name for this process, without a dash.
    fn process_name(&self) -> String;
    /// Whether the process of that name has ended for certain.
    fn has_ended(&self, process: &str) -> bool;
    fn warnings(&self) -> &Warnings;
}

#[derive(Default)]
pub(crate) struct RealDisk(Arc<Warnings>);

impl Disk for RealDisk {
    fn open(&self, path: &Path) -> io::Result<Arc<dyn Input>> {
        // Opening a named pipe would wait for ever.
        match os::on_path(|| fs::metadata(path))?.file_type() {
            kind if kind.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
            kind if !kind.is_file() => Err(io::Error::other("this is not a regular file")),
            _ => Ok(Arc::new(InputFile::new(path, os::on_path(|| File::open(path))?)?)),
        }
    }

    fn create(&self, path: &Path, access: &Access, durable: bool) -> io::Result<Box<dyn Output>> {
        let durable = durable.then(|| self.0.clone());
        Ok(Box::new(OutputFile::new(path, os::on_path(|| access.create(path))?, durable, Box::new(|| Ok(())))?))
    }

    fn edit(&self, path: &Path, durable: bool, check: Check) -> io::Result<Box<dyn Output>> {
        let file = os::on_path(|| OpenOptions::new().write(true).open(path))?;
        Ok(Box::new(OutputFile::new(path, file, durable.then(|| self.0.clone()), check)?))
    }

    fn access(&self, path: &Path) -> io::Result<Access> {
        Access::of(path)
    }

    fn exists(&self, path: &Path) -> io::Result<bool> {
        Ok(optional(os::on_path(|| fs::symlink_metadata(path)))?.is_some())
    }

    fn link_target(&self, path: &Path) -> io::Result<Option<PathBuf>> {
        // What is no link, or leads nowhere, is for `open` to judge.
        let step = |link: &Path| {
            let target = link.parent()?.join(fs::read_link(link).ok()?);
            Some(fs::canonicalize(target.parent()?).ok()?.join(target.file_name()?))
        };
        Ok(std::iter::successors(step(path), |link| step(link)).take(MAX_LINKS).last())
    }

    fn is_shared(&self, path: &Path) -> io::Result<bool> {
        Ok(fs::symlink_metadata(path)?.is_symlink() || os::link_count(path)? > 1)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<(String, bool)>> {
        let mut entries = Vec::new();
        for entry in os::on_path(|| fs::read_dir(folder))? {
            let entry = entry?;
            // The format has no way to name a file whose name is not UTF-8.
            if let (Ok(name), Some(kind)) = (entry.file_name().into_string(), optional(entry.file_type())?) {
                entries.push((name, kind.is_dir() || (kind.is_symlink() && entry.path().is_dir())));
            }
        }
        Ok(entries)
    }

    fn count_folders(&self, folder: &Path) -> Option<u64> {
        os::count_folders(folder)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        os::on_path(|| fs::rename(from, to))
    }

    fn link(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::hard_link(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        os::on_path(|| fs::remove_file(path))
    }

    fn create_folder(&self, path: &Path) -> io::Result<()> {
        os::on_path(|| fs::create_dir(path))
    }

    fn remove_folder(&self, path: &Path) -> io::Result<()> {
        os::on_path(|| fs::remove_dir(path))
    }

    fn sync_folder(&self, path: &Path) -> io::Result<()> {
        os::on_path(|| os::sync_folder(path))
    }

    fn try_lock(&self, path: &Path) -> io::Result<Option<Lock>> {
        os::on_path(|| lock::try_lock(path))
    }

    fn process_name(&self) -> String {
        os::process_name()
    }

    fn has_ended(&self, process: &str) -> bool {
        os::has_ended(process)
    }

    fn warnings(&self) -> &Warnings {
        &self.0
    }
}
