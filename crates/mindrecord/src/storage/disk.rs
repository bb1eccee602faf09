//! The file operations that commits are made of. Tests replace them, to fail each one in turn.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::os::{self, Identity};
use super::{Input, Medium, Output};

/// Held for as long as it lives.
pub(crate) type Lock = Box<dyn Send>;

pub(crate) trait Disk: Send + Sync {
    fn open(&self, path: &Path) -> io::Result<Arc<dyn Input>>;
    /// Opens for writing: a new, empty file if `create`, otherwise an existing one.
    fn write(&self, path: &Path, create: bool, durable: bool) -> io::Result<Box<dyn Output>>;
    fn exists(&self, path: &Path) -> io::Result<bool>;
    /// Each entry's name, and whether it is a folder.
    fn list(&self, folder: &Path) -> io::Result<Vec<(String, bool)>>;
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    fn link(&self, from: &Path, to: &Path) -> io::Result<()>;
    fn remove(&self, path: &Path) -> io::Result<()>;
    fn create_folder(&self, path: &Path) -> io::Result<()>;
    fn remove_folder(&self, path: &Path) -> io::Result<()>;
    fn sync_folder(&self, path: &Path) -> io::Result<()>;
    /// Creates a file if need be and locks it, unless another has the lock. A process's end releases it.
    fn try_lock(&self, path: &Path) -> io::Result<Option<Lock>>;
}

pub(crate) struct RealDisk;

impl Disk for RealDisk {
    fn open(&self, path: &Path) -> io::Result<Arc<dyn Input>> {
        // Opening a named pipe would wait for ever.
        match fs::metadata(path)?.file_type() {
            kind if kind.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
            kind if !kind.is_file() => Err(io::Error::other("this is not a regular file")),
            _ => Ok(Arc::new(Handle::new(path, File::open(path)?, false, false)?)),
        }
    }

    fn write(&self, path: &Path, create: bool, durable: bool) -> io::Result<Box<dyn Output>> {
        let file = OpenOptions::new().write(true).create_new(create).open(path)?;
        Ok(Box::new(Handle::new(path, file, true, durable)?))
    }

    fn exists(&self, path: &Path) -> io::Result<bool> {
        Ok(super::optional(fs::symlink_metadata(path))?.is_some())
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<(String, bool)>> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            // The format has no way to name a file whose name is not UTF-8.
            if let (Ok(name), Some(kind)) = (entry.file_name().into_string(), super::optional(entry.file_type())?) {
                entries.push((name, kind.is_dir() || (kind.is_symlink() && entry.path().is_dir())));
            }
        }
        Ok(entries)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn link(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::hard_link(fs::canonicalize(from)?, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn create_folder(&self, path: &Path) -> io::Result<()> {
        fs::create_dir(path)
    }

    fn remove_folder(&self, path: &Path) -> io::Result<()> {
        fs::remove_dir(path)
    }

    fn sync_folder(&self, path: &Path) -> io::Result<()> {
        os::sync_folder(path)
    }

    fn try_lock(&self, path: &Path) -> io::Result<Option<Lock>> {
        loop {
            let file = OpenOptions::new().write(true).create(true).truncate(false).open(path)?;
            match file.try_lock() {
                Ok(()) => {}
                Err(TryLockError::WouldBlock) => return Ok(None),
                // Some cluster file systems are mounted without locks. Writing must still be possible there.
                Err(TryLockError::Error(error)) if error.kind() == io::ErrorKind::Unsupported => {}
                Err(TryLockError::Error(error)) => return Err(error),
            }
            // The last holder removes the file before it lets go, and a lock on a removed file excludes nobody.
            let current = super::optional(fs::metadata(path))?;
            if current.as_ref().map(os::identity) == Some(os::identity(&file.metadata()?)) {
                return Ok(Some(Box::new(file)));
            }
        }
    }
}

/// The descriptors that all handles keep. Beyond a quarter of the process's limit, files are opened for each use,
/// which bounds descriptors for any number of shards and needs no lock that a fork could leave held.
static KEPT: AtomicUsize = AtomicUsize::new(0);

/// An open file, with or without a descriptor.
struct Handle {
    path: PathBuf,
    identity: Identity,
    length: u64,
    kept: Option<File>,
    writable: bool,
    durable: bool,
    has_reserved: bool,
}

impl Handle {
    fn new(path: &Path, file: File, writable: bool, durable: bool) -> io::Result<Self> {
        let metadata = file.metadata()?;
        let budget = os::descriptor_limit() / 4;
        let keep = KEPT.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |kept| (kept < budget).then_some(kept + 1));
        let (identity, length) = (os::identity(&metadata), metadata.len());
        let kept = keep.is_ok().then_some(file);
        Ok(Self { path: path.to_owned(), identity, length, kept, writable, durable, has_reserved: false })
    }

    #[inline]
    fn with<T>(&self, work: impl FnOnce(&File) -> io::Result<T>) -> io::Result<T> {
        if let Some(file) = &self.kept {
            return work(file);
        }
        match super::optional(OpenOptions::new().read(!self.writable).write(self.writable).open(&self.path))? {
            Some(file) if os::identity(&file.metadata()?) == self.identity => work(&file),
            _ => Err(io::Error::new(
                io::ErrorKind::StaleNetworkFileHandle,
                "the file was replaced or removed while in use; open the dataset again",
            )),
        }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        if self.kept.is_some() {
            KEPT.fetch_sub(1, Ordering::Relaxed);
        }
    }
}

impl Input for Handle {
    fn len(&self) -> u64 {
        self.length
    }

    fn read_at(&self, position: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.with(|file| os::read_at(file, position, buffer))
    }

    fn read_if_ready(&self, position: u64, buffer: &mut [u8]) -> io::Result<bool> {
        self.with(|file| Ok(os::read_if_cached(file, position, buffer)))
    }

    fn medium(&self) -> Medium {
        Medium::Disk
    }

    fn local_path(&self) -> Option<&Path> {
        Some(&self.path)
    }
}

/// Smaller ranges are left to the final sync, because each start of a write-back has a cost of its own.
const WRITE_BACK_FROM: u64 = 256 << 10;

impl Output for Handle {
    fn write_at(&mut self, position: u64, bytes: &[u8]) -> io::Result<()> {
        self.with(|file| os::write_at(file, position, bytes))?;
        self.length = self.length.max(position + bytes.len() as u64);
        Ok(())
    }

    fn reserve(&mut self, range: Range<u64>) {
        self.has_reserved |= self.with(|file| Ok(os::reserve(file, range))).unwrap_or(false);
    }

    fn settle(&mut self, range: Range<u64>) -> io::Result<()> {
        if self.durable && range.end - range.start >= WRITE_BACK_FROM {
            self.with(|file| {
                os::start_write_back(file, range);
                Ok(())
            })?;
        }
        Ok(())
    }

    fn finish(self: Box<Self>, length: u64) -> io::Result<()> {
        self.with(|file| {
            // This also frees what is reserved past the end.
            if length != self.length || self.has_reserved {
                file.set_len(length)?;
            }
            if self.durable { file.sync_data() } else { Ok(()) }
        })
    }
}
