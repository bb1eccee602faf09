//! Files on Linux and macOS. `windows.rs` has the same functions.

use std::borrow::Cow;
use std::fs::{self, File, Metadata, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// Tells an open file, whose metadata this is, from another that later has its name.
pub fn identity(_: &File, metadata: &Metadata) -> io::Result<u64> {
    Ok(identity_in(metadata))
}

/// The [`identity`] of the file that has this name now.
pub fn identity_at(path: &Path) -> io::Result<u64> {
    fs::metadata(path).map(|metadata| identity_in(&metadata))
}

/// Inode numbers are reused, so the time of birth counts too.
fn identity_in(metadata: &Metadata) -> u64 {
    crate::hash((metadata.dev(), metadata.ino(), metadata.created().ok()))
}

/// How many names a file has.
pub fn link_count(path: &Path) -> io::Result<u64> {
    fs::metadata(path).map(|metadata| metadata.nlink())
}

/// Runs an operation on a path so that it fails only as it would on Unix. On Windows that takes retries.
pub fn on_path<T>(mut operation: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    operation()
}

/// Whether a rename may have failed just because its target is open, which only Windows minds.
pub fn is_target_open(_: &io::Error) -> bool {
    false
}

/// Whether the system would take a file of this name for a device, or would change the name.
pub fn is_reserved_name(_: &str) -> bool {
    false
}

/// An absolute path in a form that C libraries can open, however long it is.
pub fn long_path(path: &Path) -> Cow<'_, Path> {
    path.into()
}

/// The files that an argument such as `*.csv` stands for. Here the shell has seen to that, so it is itself.
pub fn expand_argument(path: &Path) -> Vec<PathBuf> {
    vec![path.into()]
}

/// Has what is skipped in a file take no room on the disk. Here every file is like that.
pub fn make_sparse(_: &File) {}

/// Whether a lock or a sync failed because the file system has none.
pub fn is_unsupported(error: &io::Error) -> bool {
    /// Meant for use inside Linux, but some network file systems let it out.
    const ENOTSUPP: i32 = 524;
    let codes = [libc::ENOLCK, libc::EINVAL, libc::ENOSYS, libc::ENOTSUP, libc::EOPNOTSUPP, libc::ENOTTY, ENOTSUPP];
    error.raw_os_error().is_some_and(|code| codes.contains(&code))
}

/// Makes a file's contents durable, or returns false if its file system cannot.
pub fn sync(file: &File) -> io::Result<bool> {
    sync_with(file, File::sync_data)
}

/// Makes a folder's list of names durable. File systems that cannot do so keep their folders durable themselves.
pub fn sync_folder(path: &Path) -> io::Result<()> {
    sync_with(&File::open(path)?, File::sync_all).map(drop)
}

fn sync_with(file: &File, sync: fn(&File) -> io::Result<()>) -> io::Result<bool> {
    let mut outcome = sync(file);
    // On macOS that was F_FULLFSYNC, which empties the drive's cache too. Network disks have only the plain call.
    if cfg!(target_os = "macos") && outcome.as_ref().is_err_and(is_unsupported) {
        outcome = rustix::fs::fsync(file).map_err(Into::into);
    }
    match outcome {
        Err(error) if is_unsupported(&error) => Ok(false),
        outcome => outcome.map(|()| true),
    }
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

/// Fills `buffer` from `position`. Threads may do so at once on one file. On Windows it moves the file's cursor.
pub fn read_at(file: &File, position: u64, buffer: &mut [u8]) -> io::Result<()> {
    file.read_exact_at(buffer, position)
}

/// Writes all of `bytes` from `position` on. On Windows it moves the file's cursor.
pub fn write_at(file: &File, position: u64, bytes: &[u8]) -> io::Result<()> {
    file.write_all_at(bytes, position)
}

/// These mode bits, where files have such.
pub fn permissions(mode: u32) -> Option<Permissions> {
    Some(Permissions::from_mode(mode))
}

/// Keeps other users out of a file that these options create.
pub fn make_private(options: &mut OpenOptions) {
    options.mode(0o600);
}

/// How many files the process may have open.
pub fn descriptor_limit() -> usize {
    rustix::process::getrlimit(rustix::process::Resource::Nofile).current.map_or(usize::MAX, |limit| limit as usize)
}
