#![doc = include_str!("../README.md")]

mod access;
#[cfg(target_os = "linux")]
mod map;
#[cfg(not(target_os = "linux"))]
#[path = "no_map.rs"]
mod map;
mod memory;
mod process;
mod threads;

use std::fs::{File, Metadata, Permissions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::ops::Range;
use std::path::Path;

pub use access::Access;
pub use imp::{at_fork, close, descriptor_limit, is_unsupported, link_count, make_private, permissions};
pub use imp::{read_at, sync_folder, write_at};
pub use map::{Guard, Map};
pub use memory::prefer_huge_pages;
pub use process::{has_ended, process_name};
pub use threads::{affinities, times_blocked};

#[cfg(target_os = "linux")]
const EXT4: rustix::fs::FsWord = 0xEF53;

/// Tells a file from another that later has its name. Inode numbers are reused, so the time of birth counts too.
pub fn identity(metadata: &Metadata) -> u64 {
    let mut hasher = DefaultHasher::new();
    (imp::inode(metadata), metadata.created().ok()).hash(&mut hasher);
    hasher.finish()
}

/// Makes a file's contents durable, or returns false if its file system cannot.
pub fn sync(file: &File) -> io::Result<bool> {
    match file.sync_data() {
        Err(error) if is_unsupported(&error) => Ok(false),
        outcome => outcome.map(|()| true),
    }
}

#[cfg(unix)]
mod imp {
    use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};

    use super::*;

    pub fn inode(metadata: &Metadata) -> (u64, u64) {
        (metadata.dev(), metadata.ino())
    }

    /// How many names a file has.
    pub fn link_count(metadata: &Metadata) -> u64 {
        metadata.nlink()
    }

    /// Whether a lock or a sync failed because the file system has none.
    pub fn is_unsupported(error: &io::Error) -> bool {
        /// Meant for use inside Linux, but some network file systems let it out.
        const ENOTSUPP: i32 = 524;
        let codes = [libc::ENOLCK, libc::EINVAL, libc::ENOSYS, libc::ENOTSUP, libc::EOPNOTSUPP, ENOTSUPP];
        error.raw_os_error().is_some_and(|code| codes.contains(&code))
    }

    /// Closes a file that was written. NFS and s3fs send the bytes only now, so this is where they fail.
    pub fn close(file: File) -> io::Result<()> {
        // SAFETY: the descriptor is taken out of `file`, so nothing else uses or closes it.
        match unsafe { libc::close(std::os::fd::IntoRawFd::into_raw_fd(file)) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Has these called at each fork: before it, and after it in either process.
    pub fn at_fork(before: extern "C" fn(), parent: extern "C" fn(), child: extern "C" fn()) {
        // SAFETY: the functions are safe ones, and last as long as the process. It can fail only for lack of memory.
        unsafe { libc::pthread_atfork(Some(before), Some(parent), Some(child)) };
    }

    /// Fills `buffer` from `position`. Threads may do so at once on one file.
    pub fn read_at(file: &File, position: u64, buffer: &mut [u8]) -> io::Result<()> {
        file.read_exact_at(buffer, position)
    }

    /// Writes all of `bytes` from `position` on.
    pub fn write_at(file: &File, position: u64, bytes: &[u8]) -> io::Result<()> {
        file.write_all_at(bytes, position)
    }

    /// Makes a folder's list of names durable.
    pub fn sync_folder(path: &Path) -> io::Result<()> {
        match File::open(path)?.sync_all() {
            // Some network and user-space file systems cannot, and keep their folders durable themselves.
            Err(error) if is_unsupported(&error) => Ok(()),
            result => result,
        }
    }

    /// These mode bits, where files have such.
    pub fn permissions(mode: u32) -> Option<Permissions> {
        Some(Permissions::from_mode(mode))
    }

    /// Keeps other users out of a file that these options create.
    pub fn make_private(options: &mut std::fs::OpenOptions) {
        std::os::unix::fs::OpenOptionsExt::mode(options, 0o600);
    }

    /// How many files the process may have open.
    pub fn descriptor_limit() -> usize {
        rustix::process::getrlimit(rustix::process::Resource::Nofile).current.map_or(usize::MAX, |limit| limit as usize)
    }
}

#[cfg(windows)]
#[allow(missing_docs, reason = "they are on the functions for Unix")]
mod imp {
    use std::os::windows::fs::FileExt;

    use super::*;

    pub fn inode(_: &Metadata) -> (u64, u64) {
        (0, 0)
    }

    /// The standard library does not tell.
    pub fn link_count(_: &Metadata) -> u64 {
        1
    }

    pub fn is_unsupported(error: &io::Error) -> bool {
        error.kind() == io::ErrorKind::Unsupported
    }

    /// Closes a file that was written.
    pub fn close(_: File) -> io::Result<()> {
        Ok(())
    }

    pub fn at_fork(_: extern "C" fn(), _: extern "C" fn(), _: extern "C" fn()) {}

    /// Fills `buffer` from `position`. Threads may do so at once on one file.
    pub fn read_at(file: &File, mut position: u64, mut buffer: &mut [u8]) -> io::Result<()> {
        while !buffer.is_empty() {
            match file.seek_read(buffer, position)? {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                count => (position, buffer) = (position + count as u64, &mut buffer[count..]),
            }
        }
        Ok(())
    }

    /// Writes all of `bytes` from `position` on.
    pub fn write_at(file: &File, mut position: u64, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match file.seek_write(bytes, position)? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                count => (position, bytes) = (position + count as u64, &bytes[count..]),
            }
        }
        Ok(())
    }

    /// NTFS journals its folders, and offers no way to sync one.
    pub fn sync_folder(_: &Path) -> io::Result<()> {
        Ok(())
    }

    /// A file inherits its folder's rights.
    pub fn permissions(_: u32) -> Option<Permissions> {
        None
    }

    pub fn make_private(_: &mut std::fs::OpenOptions) {}

    /// Handles are not scarce here.
    pub fn descriptor_limit() -> usize {
        usize::MAX
    }
}

/// Reads from the page cache alone. If the bytes are not all there, starts fetching them and returns false.
/// `None` if the file system cannot read in that way.
#[cfg(target_os = "linux")]
pub fn read_if_cached(file: &File, position: u64, buffer: &mut [u8]) -> Option<bool> {
    use rustix::fs::{Advice, fadvise};
    use rustix::io::{ReadWriteFlags, preadv2};

    let length = buffer.len();
    match preadv2(file, &mut [io::IoSliceMut::new(buffer)], position, ReadWriteFlags::NOWAIT) {
        Ok(count) if count == length => Some(true),
        Ok(_) | Err(rustix::io::Errno::AGAIN) => {
            let _ = fadvise(file, position, std::num::NonZeroU64::new(length as u64), Advice::WillNeed);
            Some(false)
        }
        Err(_) => None,
    }
}

/// Only Linux offers this.
#[cfg(not(target_os = "linux"))]
pub fn read_if_cached(_: &File, _: u64, _: &mut [u8]) -> Option<bool> {
    None
}

/// Starts writing a range to the disk without waiting, so that the final sync has little left to do.
#[cfg(target_os = "linux")]
pub fn start_write_back(file: &File, range: Range<u64>) {
    let descriptor = std::os::fd::AsRawFd::as_raw_fd(file);
    let length = range.end - range.start;
    // SAFETY: the call takes no pointers, and `file` keeps the descriptor open. The final sync reports any failure.
    unsafe { libc::sync_file_range(descriptor, range.start as _, length as _, libc::SYNC_FILE_RANGE_WRITE) };
}

/// Only Linux offers this.
#[cfg(not(target_os = "linux"))]
pub fn start_write_back(_: &File, _: Range<u64>) {}

/// Copies a range of one file into another within the system, which may share their blocks. Returns the bytes done.
/// They are fewer if the system cannot do it or fails, and reading and writing the rest then tells why.
#[cfg(target_os = "linux")]
pub fn copy_range(source: &File, range: Range<u64>, target: &File, mut position: u64) -> u64 {
    let mut next = range.start;
    while let left @ 1.. = (range.end - next) as usize {
        if !matches!(rustix::fs::copy_file_range(source, Some(&mut next), target, Some(&mut position), left), Ok(1..)) {
            break;
        }
    }
    next - range.start
}

/// Only Linux offers this.
#[cfg(not(target_os = "linux"))]
pub fn copy_range(_: &File, _: Range<u64>, _: &File, _: u64) -> u64 {
    0
}

/// Allocates the blocks of a range at once, and returns whether it tried. On ext4 that saves a third of the time of
/// writing them. Other file systems are left alone: on some it is slow, or turns compression off.
#[cfg(target_os = "linux")]
pub fn reserve(file: &File, range: Range<u64>) -> bool {
    use rustix::fs::{FallocateFlags, fallocate, fstatfs};

    let is_ext4 = fstatfs(file).is_ok_and(|system| system.f_type == EXT4);
    if is_ext4 {
        // If there is no room, the writes will say so.
        let _ = fallocate(file, FallocateFlags::KEEP_SIZE, range.start, range.end - range.start);
    }
    is_ext4
}

/// Only Linux offers this.
#[cfg(not(target_os = "linux"))]
pub fn reserve(_: &File, _: Range<u64>) -> bool {
    false
}

/// The number of folders in a folder, on the local file systems that are known to count them in its links.
#[cfg(target_os = "linux")]
pub fn count_folders(folder: &Path) -> Option<u64> {
    const XFS: rustix::fs::FsWord = 0x5846_5342;
    const TMPFS: rustix::fs::FsWord = 0x0102_1994;
    rustix::fs::statfs(folder).ok().filter(|system| [EXT4, XFS, TMPFS].contains(&system.f_type))?;
    // One link is its name and one is its dot. ext4 gives 1 for too many to count.
    link_count(&std::fs::metadata(folder).ok()?).checked_sub(2)
}

/// Only Linux offers this.
#[cfg(not(target_os = "linux"))]
pub fn count_folders(_: &Path) -> Option<u64> {
    None
}

/// A file in memory that has no name, and goes with its last descriptor or mapping.
#[cfg(target_os = "linux")]
pub fn memory_file() -> io::Result<File> {
    Ok(rustix::fs::memfd_create("mindrecord", rustix::fs::MemfdFlags::CLOEXEC)?.into())
}

/// Only Linux offers this.
#[cfg(not(target_os = "linux"))]
pub fn memory_file() -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Makes a link by which this process can open a file again, even one that has no name.
#[cfg(target_os = "linux")]
pub fn link_to_open_file(file: &File, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file)), link)
}

/// Only Linux offers this.
#[cfg(not(target_os = "linux"))]
pub fn link_to_open_file(_: &File, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Asks the processor to bring the memory at `address` into its cache.
#[inline]
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), expect(unused_variables))]
pub fn prefetch(address: *const u8) {
    // SAFETY: a prefetch changes no value and cannot fault, whatever the address.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    // SAFETY: as above.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, preserves_flags, readonly));
    }
}
