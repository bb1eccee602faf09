//! An open local file, with or without a descriptor.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};
use std::time::{Duration, Instant, SystemTime};

use once_cell::race::OnceBox;

use super::disk::Check;
use super::{Input, Medium, Output, Warnings, copy_through_memory, fingerprint, optional, os, replaced};

/// The descriptors that all handles keep. Beyond a quarter of the process's limit, files are opened for each use,
/// which bounds descriptors for any number of shards and needs no lock that a fork could leave held.
static KEPT: AtomicUsize = AtomicUsize::new(0);

/// Smaller ranges are left to the final sync, because each start of a write-back has a cost of its own.
const WRITE_BACK_FROM: u64 = 256 << 10;

/// A file is mapped once this many reads in a row have found their bytes in memory. Through a map, the waits for a
/// disk could not overlap.
const WARM: u32 = 64;
/// Files without a descriptor count such reads together. A map needs none, so they gain the most from an early one.
static STREAK_WITHOUT_DESCRIPTORS: AtomicU32 = AtomicU32::new(0);

/// A read has waited if it took longer than this, plus a nanosecond for each byte.
const SLOW: Duration = Duration::from_micros(100);

/// A map cannot give a file's last page, so a file without a descriptor has this much of its end in memory.
const TAIL: u64 = 8 << 10;

const NO_SYNC: &str = "this file system cannot sync files, so a power cut may damage what was just written";

/// A file that is kept open, or else opened for each use.
struct Descriptor {
    path: PathBuf,
    kept: Option<File>,
    /// The identity that the file had when it was last opened.
    identity: AtomicU64,
}

impl Descriptor {
    /// Gives the file back if it cannot be kept.
    fn new(path: &Path, file: File, metadata: &Metadata) -> io::Result<(Self, Option<File>)> {
        let identity = os::identity(&file, metadata)?.into();
        let budget = os::descriptor_limit() / 4;
        let is_kept = KEPT.fetch_update(Relaxed, Relaxed, |kept| (kept < budget).then_some(kept + 1)).is_ok();
        let (kept, spare) = if is_kept { (Some(file), None) } else { (None, Some(file)) };
        Ok((Self { path: path.to_owned(), kept, identity }, spare))
    }

    /// Opens the path again, and fails if it is another file now. s3fs and similar file systems renumber a file
    /// whenever the kernel has forgotten it, so where the identity differs, `is_alike` decides.
    fn reopen(
        &self,
        options: &OpenOptions,
        is_alike: impl Fn(&File, &Metadata) -> io::Result<bool>,
    ) -> io::Result<File> {
        let file = optional(options.open(&self.path))?.ok_or_else(replaced)?;
        let metadata = file.metadata()?;
        let identity = os::identity(&file, &metadata)?;
        if identity != self.identity.load(Relaxed) {
            if !is_alike(&file, &metadata)? {
                return Err(replaced());
            }
            self.identity.store(identity, Relaxed);
        }
        Ok(file)
    }

    fn take(&mut self) -> Option<File> {
        self.kept.take().inspect(|_| _ = KEPT.fetch_sub(1, Relaxed))
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        self.take();
    }
}

fn stamp(metadata: &Metadata) -> u64 {
    let time = metadata.modified().ok().and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
    crc_fast::crc64_nvme(bytemuck::cast_slice(&[time.unwrap_or_default().as_nanos() as u64, metadata.len()]))
}

fn ends(file: &File, metadata: &Metadata) -> io::Result<u64> {
    fingerprint(metadata.len(), |at, buffer| os::read_at(file, at, buffer))
}

pub(super) struct InputFile {
    descriptor: Descriptor,
    length: u64,
    stamp: u64,
    /// The [`fingerprint`] of a file that is not kept open.
    ends: Option<u64>,
    /// Its last bytes.
    tail: Vec<u8>,
    /// Whether the file system can say that bytes are in memory. Otherwise the time that a read takes tells.
    tells_if_cached: AtomicBool,
    was_slow: AtomicBool,
    /// The reads since the last that had to wait, up to [`WARM`].
    streak: AtomicU32,
    map: OnceBox<Option<os::Map>>,
}

impl InputFile {
    pub fn new(path: &Path, file: File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        let (descriptor, spare) = Descriptor::new(path, file, &metadata)?;
        let mut tail = Vec::new();
        if let Some(file) = &spare {
            tail.resize(TAIL.min(metadata.len()) as usize, 0);
            os::read_at(file, metadata.len().saturating_sub(TAIL), &mut tail)?;
        }
        Ok(Self {
            descriptor,
            tail,
            length: metadata.len(),
            stamp: stamp(&metadata),
            ends: spare.map(|file| ends(&file, &metadata)).transpose()?,
            tells_if_cached: AtomicBool::new(true),
            was_slow: AtomicBool::new(false),
            streak: AtomicU32::new(0),
            map: OnceBox::new(),
        })
    }

    #[inline]
    fn with<T>(&self, work: impl FnOnce(&File) -> io::Result<T>) -> io::Result<T> {
        if let Some(file) = &self.descriptor.kept {
            return work(file);
        }
        let is_alike = |file: &File, metadata: &Metadata| {
            Ok(stamp(metadata) == self.stamp && Some(ends(file, metadata)?) == self.ends)
        };
        work(&self.descriptor.reopen(OpenOptions::new().read(true), is_alike)?)
    }

    fn streak(&self) -> &AtomicU32 {
        if self.descriptor.kept.is_some() { &self.streak } else { &STREAK_WITHOUT_DESCRIPTORS }
    }

    fn count_read(&self, was_in_memory: bool) {
        let streak = self.streak().load(Relaxed);
        let next = if was_in_memory { WARM.min(streak + 1) } else { 0 };
        // Many cores read these, so they are written only when they change.
        if next != streak {
            self.streak().store(next, Relaxed);
        }
    }
}

impl Input for InputFile {
    fn len(&self) -> u64 {
        self.length
    }

    fn read_at(&self, position: u64, buffer: &mut [u8]) -> io::Result<()> {
        let start = Instant::now();
        self.with(|file| os::read_at(file, position, buffer))?;
        let is_slow = start.elapsed() > SLOW + Duration::from_nanos(buffer.len() as u64);
        if is_slow != self.was_slow.load(Relaxed) {
            self.was_slow.store(is_slow, Relaxed);
        }
        if !self.tells_if_cached.load(Relaxed) {
            self.count_read(!is_slow);
        }
        Ok(())
    }

    fn read_if_ready(&self, position: u64, buffer: &mut [u8]) -> io::Result<bool> {
        let in_tail = position.checked_sub(self.length - self.tail.len() as u64);
        if let Some(bytes) = in_tail.and_then(|start| self.tail.get(start as usize..)?.get(..buffer.len())) {
            buffer.copy_from_slice(bytes);
            return Ok(true);
        } else if !self.tells_if_cached.load(Relaxed) {
            return Ok(false);
        }
        let is_ready = self.with(|file| Ok(os::read_if_cached(file, position, buffer)))?;
        match is_ready {
            Some(is_ready) => self.count_read(is_ready),
            None => self.tells_if_cached.store(false, Relaxed),
        }
        Ok(is_ready == Some(true))
    }

    fn is_slow(&self) -> bool {
        self.was_slow.load(Relaxed)
    }

    #[inline]
    fn map(&self) -> Option<&os::Map> {
        if self.streak().load(Relaxed) < WARM {
            return None;
        }
        let is_wanted = || std::env::var_os("MINDRECORD_MMAP").is_none_or(|setting| setting != "0");
        let new = || self.with(|file| Ok(os::Map::new(file, self.length))).ok().flatten();
        self.map.get_or_init(|| Box::new(is_wanted().then(new).flatten())).as_ref()
    }

    fn medium(&self) -> Medium {
        Medium::Disk
    }

    fn stamp(&self) -> u64 {
        self.stamp
    }

    fn stamp_now(&self) -> io::Result<u64> {
        let metadata = match &self.descriptor.kept {
            Some(file) => file.metadata()?,
            None => optional(fs::metadata(&self.descriptor.path))?.ok_or_else(replaced)?,
        };
        Ok(stamp(&metadata))
    }

    fn copy_to_file(&self, range: Range<u64>, target: &File, position: u64) -> io::Result<u64> {
        self.with(|file| Ok(os::copy_range(file, range, target, position)))
    }

    fn local_path(&self) -> Option<&Path> {
        Some(&self.descriptor.path)
    }
}

pub(super) struct OutputFile {
    descriptor: Descriptor,
    length: u64,
    /// Present if the file is to be synced.
    durable: Option<Arc<Warnings>>,
    check: Check,
    has_reserved: bool,
    is_sparse: bool,
}

impl OutputFile {
    /// With `durable`, finishing syncs the file, or says there that it cannot. `check` follows each opening.
    pub fn new(path: &Path, file: File, durable: Option<Arc<Warnings>>, check: Check) -> io::Result<Self> {
        check()?;
        let metadata = file.metadata()?;
        let (descriptor, spare) = Descriptor::new(path, file, &metadata)?;
        spare.map(os::close).transpose()?;
        Ok(Self { descriptor, length: metadata.len(), durable, check, has_reserved: false, is_sparse: false })
    }

    #[inline]
    fn with<T>(&self, work: impl FnOnce(&File) -> io::Result<T>) -> io::Result<T> {
        if let Some(file) = &self.descriptor.kept {
            return work(file);
        }
        let file = self.reopen()?;
        let outcome = work(&file)?;
        os::close(file).map(|()| outcome)
    }

    /// Call it before going on at `position`, so that what is skipped up to there takes no room on the disk.
    fn skip_to(&mut self, position: u64) {
        if let Some(file) = self.descriptor.kept.as_ref().filter(|_| !self.is_sparse && position > self.length) {
            os::make_sparse(file);
            self.is_sparse = true;
        }
    }

    fn reopen(&self) -> io::Result<File> {
        let file =
            self.descriptor.reopen(OpenOptions::new().write(true), |_, metadata| Ok(metadata.len() == self.length));
        (self.check)()?;
        file.map_err(|error| match error.kind() {
            io::ErrorKind::StaleNetworkFileHandle => io::Error::other(super::FILES_TAKEN),
            _ => error,
        })
    }
}

impl Output for OutputFile {
    fn write_at(&mut self, position: u64, bytes: &[u8]) -> io::Result<()> {
        self.skip_to(position);
        self.with(|file| os::write_at(file, position, bytes))?;
        self.length = self.length.max(position + bytes.len() as u64);
        Ok(())
    }

    fn copy_from(&mut self, input: &dyn Input, range: Range<u64>, position: u64) -> io::Result<()> {
        let copied = self.with(|file| input.copy_to_file(range.clone(), file, position))?;
        if copied > 0 {
            self.length = self.length.max(position + copied);
        }
        copy_through_memory(self, input, range.start + copied..range.end, position + copied)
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
        self.skip_to(length);
        let file = self.descriptor.take().map_or_else(|| self.reopen(), Ok)?;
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
