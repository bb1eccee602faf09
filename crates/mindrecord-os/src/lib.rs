#![doc = include_str!("../README.md")]

mod access;
#[cfg(target_os = "linux")]
mod map;
#[cfg(not(target_os = "linux"))]
#[path = "no_map.rs"]
mod map;
mod memory;
mod process;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
#[cfg_attr(windows, allow(missing_docs, reason = "what both systems do is said once, for Unix"))]
mod system;
mod threads;

use std::fs::File;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::io;
use std::ops::Range;
use std::path::Path;

pub use access::Access;
pub use map::{Guard, Map};
pub use memory::prefer_huge_pages;
pub use process::{has_ended, process_name};
pub use system::*;
pub use threads::{affinities, times_blocked};

#[cfg(target_os = "linux")]
const EXT4: rustix::fs::FsWord = 0xEF53;

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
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
    link_count(folder).ok()?.checked_sub(2)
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
