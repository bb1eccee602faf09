//! Everything that differs between platforms, apart from vector code.

use std::fs::{File, Metadata, Permissions};
use std::io;
use std::ops::Range;
use std::path::Path;
use std::time::SystemTime;

/// Tells a file from another that later has its name. Inode numbers are reused, so the time of birth counts too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Identity(u64, u64, Option<SystemTime>);

#[cfg(feature = "s3")]
pub(super) use imp::make_private;
pub(super) use imp::{descriptor_limit, identity, sync_folder, write_at};
pub use imp::{permissions, read_at};

#[cfg(unix)]
mod imp {
    use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};

    use super::*;

    pub(crate) fn identity(metadata: &Metadata) -> Identity {
        Identity(metadata.dev(), metadata.ino(), metadata.created().ok())
    }

    /// Fills `buffer` from `position`. Threads may do so at once on one file.
    pub fn read_at(file: &File, position: u64, buffer: &mut [u8]) -> io::Result<()> {
        file.read_exact_at(buffer, position)
    }

    pub fn write_at(file: &File, position: u64, bytes: &[u8]) -> io::Result<()> {
        file.write_all_at(bytes, position)
    }

    pub fn sync_folder(path: &Path) -> io::Result<()> {
        match File::open(path)?.sync_all() {
            // Some network and user-space file systems cannot, and keep their folders durable themselves.
            Err(error) if matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported) => Ok(()),
            result => result,
        }
    }

    /// These mode bits, where files have such.
    pub fn permissions(mode: u32) -> Option<Permissions> {
        Some(Permissions::from_mode(mode))
    }

    /// Keeps other users out of a file that these options create.
    #[cfg(feature = "s3")]
    pub fn make_private(options: &mut std::fs::OpenOptions) {
        std::os::unix::fs::OpenOptionsExt::mode(options, 0o600);
    }

    pub fn descriptor_limit() -> usize {
        rustix::process::getrlimit(rustix::process::Resource::Nofile).current.map_or(usize::MAX, |limit| limit as usize)
    }
}

#[cfg(windows)]
mod imp {
    use std::os::windows::fs::FileExt;

    use super::*;

    pub(crate) fn identity(metadata: &Metadata) -> Identity {
        Identity(0, 0, metadata.created().ok())
    }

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

    #[cfg(feature = "s3")]
    pub fn make_private(_: &mut std::fs::OpenOptions) {}

    /// Handles are not scarce here.
    pub fn descriptor_limit() -> usize {
        usize::MAX
    }
}

/// Reads from the page cache alone. If the bytes are not all there, starts fetching them and returns false.
#[cfg(target_os = "linux")]
pub(super) fn read_if_cached(file: &File, position: u64, buffer: &mut [u8]) -> bool {
    use rustix::fs::{Advice, fadvise};
    use rustix::io::{ReadWriteFlags, preadv2};

    let length = buffer.len();
    match preadv2(file, &mut [io::IoSliceMut::new(buffer)], position, ReadWriteFlags::NOWAIT) {
        Ok(count) if count == length => true,
        Ok(_) | Err(rustix::io::Errno::AGAIN) => {
            let _ = fadvise(file, position, std::num::NonZeroU64::new(length as u64), Advice::WillNeed);
            false
        }
        Err(_) => false,
    }
}

#[cfg(not(target_os = "linux"))]
pub(super) fn read_if_cached(_: &File, _: u64, _: &mut [u8]) -> bool {
    false
}

/// Starts writing a range to the disk without waiting, so that the final sync has little left to do.
#[cfg(target_os = "linux")]
pub(super) fn start_write_back(file: &File, range: Range<u64>) {
    let (descriptor, length) = (std::os::fd::AsRawFd::as_raw_fd(file), range.end - range.start);
    // SAFETY: the call takes no pointers, and `file` keeps the descriptor open. The final sync reports any failure.
    unsafe { libc::sync_file_range(descriptor, range.start as _, length as _, libc::SYNC_FILE_RANGE_WRITE) };
}

#[cfg(not(target_os = "linux"))]
pub(super) fn start_write_back(_: &File, _: Range<u64>) {}

/// Allocates the blocks of a range at once, and returns whether it tried. On ext4 that saves a third of the time of
/// writing them. Other file systems are left alone: on some it is slow, or turns compression off.
#[cfg(target_os = "linux")]
pub(super) fn reserve(file: &File, range: Range<u64>) -> bool {
    use rustix::fs::{FallocateFlags, fallocate, fstatfs};

    const EXT4: rustix::fs::FsWord = 0xEF53;
    let is_ext4 = fstatfs(file).is_ok_and(|system| system.f_type == EXT4);
    if is_ext4 {
        // If there is no room, the writes will say so.
        let _ = fallocate(file, FallocateFlags::KEEP_SIZE, range.start, range.end - range.start);
    }
    is_ext4
}

#[cfg(not(target_os = "linux"))]
pub(super) fn reserve(_: &File, _: Range<u64>) -> bool {
    false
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
