//! An open local file, with or without a descriptor.

use std::fs::{File, Metadata, OpenOptions};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize, Ordering};
use std::time::SystemTime;

use once_cell::race::OnceBox;

use super::{Input, Medium, Output, Warnings, fingerprint, optional, os};

/// The descriptors that all handles keep. Beyond a quarter of the process's limit, files are opened for each use,
/// which bounds descriptors for any number of shards and needs no lock that a fork could leave held.
static KEPT: AtomicUsize = AtomicUsize::new(0);

/// Smaller ranges are left to the final sync, because each start of a write-back has a cost of its own.
const WRITE_BACK_FROM: u64 = 256 << 10;

/// A file is mapped once this many reads in a row have found their bytes in memory. Through a map, the waits for a
/// disk could not overlap.
const WARM: u32 = 64;

const NO_SYNC: &str = "this file system cannot sync files, so a power cut may damage what was just written";

pub(super) struct Handle {
    path: PathBuf,
    /// The last that the file was seen to have.
    identity: AtomicU64,
    /// What else tells a file that is read and not kept open.
    look: Option<Look>,
    length: u64,
    kept: Option<File>,
    writable: bool,
    /// Present if the file is to be synced.
    durable: Option<Arc<Warnings>>,
    has_reserved: bool,
    /// The reads since the last that had to wait, up to [`WARM`].
    streak: AtomicU32,
    map: OnceBox<Option<os::Map>>,
}

/// The time of a file's last change, and its [`fingerprint`].
type Look = (Option<SystemTime>, u64);

fn look(file: &File, metadata: &Metadata) -> io::Result<Look> {
    Ok((metadata.modified().ok(), fingerprint(metadata.len(), |at, buffer| os::read_at(file, at, buffer))?))
}

impl Handle {
    pub fn to_read(path: &Path, file: File) -> io::Result<Self> {
        Self::new(path, file, false, None)
    }

    /// With `durable`, finishing syncs the file, or says there that it cannot.
    pub fn to_write(path: &Path, file: File, durable: Option<Arc<Warnings>>) -> io::Result<Self> {
        Self::new(path, file, true, durable)
    }

    fn new(path: &Path, file: File, writable: bool, durable: Option<Arc<Warnings>>) -> io::Result<Self> {
        let metadata = file.metadata()?;
        let budget = os::descriptor_limit() / 4;
        let keep = KEPT.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |kept| (kept < budget).then_some(kept + 1));
        let (kept, look) = match keep {
            Ok(_) => (Some(file), None),
            Err(_) if writable => os::close(file).map(|()| (None, None))?,
            Err(_) => (None, Some(look(&file, &metadata)?)),
        };
        let (identity, length) = (os::identity(&metadata).into(), metadata.len());
        let (streak, map) = Default::default();
        Ok(Self {
            path: path.to_owned(),
            identity,
            look,
            length,
            kept,
            writable,
            durable,
            has_reserved: false,
            streak,
            map,
        })
    }

    #[inline]
    fn with<T>(&self, work: impl FnOnce(&File) -> io::Result<T>) -> io::Result<T> {
        if let Some(file) = &self.kept {
            return work(file);
        }
        let file = self.reopen()?;
        let outcome = work(&file)?;
        if self.writable { os::close(file).map(|()| outcome) } else { Ok(outcome) }
    }

    fn reopen(&self) -> io::Result<File> {
        match optional(OpenOptions::new().read(!self.writable).write(self.writable).open(&self.path))? {
            Some(file) if self.is_same(&file)? => Ok(file),
            _ => Err(io::Error::new(
                io::ErrorKind::StaleNetworkFileHandle,
                "the file was replaced or removed while in use; open the dataset again",
            )),
        }
    }

    /// s3fs and its kind give a file a new number whenever the kernel has forgotten it, so a new one proves nothing.
    fn is_same(&self, file: &File) -> io::Result<bool> {
        let metadata = file.metadata()?;
        let identity = os::identity(&metadata);
        if identity == self.identity.load(Ordering::Relaxed) {
            return Ok(true);
        }
        // A file that is being written has no lasting look, but its writer has the lock.
        let is_same = metadata.len() == self.length && (self.writable || Some(look(file, &metadata)?) == self.look);
        if is_same {
            self.identity.store(identity, Ordering::Relaxed);
        }
        Ok(is_same)
    }

    fn take_descriptor(&mut self) -> Option<File> {
        self.kept.take().inspect(|_| _ = KEPT.fetch_sub(1, Ordering::Relaxed))
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.take_descriptor();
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
        let is_ready = self.with(|file| Ok(os::read_if_cached(file, position, buffer)))?;
        let streak = self.streak.load(Ordering::Relaxed);
        if !is_ready || streak < WARM {
            self.streak.store(if is_ready { streak + 1 } else { 0 }, Ordering::Relaxed);
        }
        Ok(is_ready)
    }

    #[inline]
    fn map(&self) -> Option<&os::Map> {
        let file = self.kept.as_ref().filter(|_| self.streak.load(Ordering::Relaxed) >= WARM)?;
        let is_wanted = || std::env::var_os("MINDRECORD_MMAP").is_none_or(|setting| setting != "0");
        self.map.get_or_init(|| Box::new(is_wanted().then(|| os::Map::new(file, self.length)).flatten())).as_ref()
    }

    fn medium(&self) -> Medium {
        Medium::Disk
    }

    fn local_path(&self) -> Option<&Path> {
        Some(&self.path)
    }
}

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
        if self.durable.is_some() && range.end - range.start >= WRITE_BACK_FROM {
            self.with(|file| {
                os::start_write_back(file, range);
                Ok(())
            })?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, length: u64) -> io::Result<()> {
        let file = self.take_descriptor().map_or_else(|| self.reopen(), Ok)?;
        // This also frees what is reserved past the end.
        if length != self.length || self.has_reserved {
            file.set_len(length)?;
        }
        if let Some(warnings) = &self.durable
            && !os::sync(&file)?
        {
            warnings.add(NO_SYNC);
        }
        os::close(file)
    }
}
