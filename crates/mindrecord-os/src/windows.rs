//! Files on Windows. `unix.rs` says what each function is for.

use std::borrow::Cow;
use std::fs::{File, Metadata, OpenOptions, Permissions};
use std::io;
use std::os::windows::fs::{FileExt, OpenOptionsExt};
use std::os::windows::io::AsRawHandle;
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};
use std::time::Duration;

use windows_sys::Win32::Foundation::{
    ERROR_ACCESS_DENIED, ERROR_CALL_NOT_IMPLEMENTED, ERROR_DELETE_PENDING, ERROR_INVALID_FUNCTION, ERROR_INVALID_NAME,
    ERROR_INVALID_PARAMETER, ERROR_NOT_SUPPORTED, ERROR_SHARING_VIOLATION, WIN32_ERROR,
};
use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, FILE_FLAG_BACKUP_SEMANTICS, FILE_ID_INFO, FileIdInfo, GetFileInformationByHandle,
    GetFileInformationByHandleEx,
};
use windows_sys::Win32::System::IO::DeviceIoControl;
use windows_sys::Win32::System::Ioctl::FSCTL_SET_SPARSE;

/// Virus scanners and search indexers hold new files for a moment, in a way that forbids renaming and deleting them.
/// The pauses double up to this one.
const LONGEST_PAUSE_FOR_OTHERS: Duration = Duration::from_millis(1024);
/// A name that another process is just deleting gives "access denied". So does a real refusal, so this is short.
const LONGEST_PAUSE_IF_DENIED: Duration = Duration::from_millis(32);

fn code(error: &io::Error) -> Option<WIN32_ERROR> {
    error.raw_os_error().map(i32::cast_unsigned)
}

fn information(file: &File) -> io::Result<BY_HANDLE_FILE_INFORMATION> {
    let mut information = BY_HANDLE_FILE_INFORMATION::default();
    // SAFETY: `file` keeps the handle open, and the call only fills the struct.
    match unsafe { GetFileInformationByHandle(file.as_raw_handle(), &mut information) } {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(information),
    }
}

/// Opens a file or a folder with no right to its contents, which no other process can forbid.
fn open_to_ask(path: &Path) -> io::Result<File> {
    OpenOptions::new().access_mode(0).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path)
}

/// The time of creation would not do, since a file that takes another's name soon after gets that one's time.
pub fn identity(file: &File, _: &Metadata) -> io::Result<u64> {
    identity_of(file)
}

pub fn identity_at(path: &Path) -> io::Result<u64> {
    identity_of(&open_to_ask(path)?)
}

fn identity_of(file: &File) -> io::Result<u64> {
    let short = information(file)?;
    // On ReFS only this number of 128 bits is unique. Where there is none, it stays zero.
    let mut long = FILE_ID_INFO::default();
    let size = size_of_val(&long) as u32;
    // SAFETY: `file` keeps the handle open, and the call writes no more than the size that it is given.
    unsafe { GetFileInformationByHandleEx(file.as_raw_handle(), FileIdInfo, (&raw mut long).cast(), size) };
    Ok(crate::hash((short.dwVolumeSerialNumber, short.nFileIndexHigh, short.nFileIndexLow, long.FileId.Identifier)))
}

pub fn link_count(path: &Path) -> io::Result<u64> {
    Ok(information(&open_to_ask(path)?)?.nNumberOfLinks.into())
}

pub fn on_path<T>(mut operation: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let mut pause = Duration::from_millis(1);
    loop {
        let error = match operation() {
            Err(error) => error,
            done => return done,
        };
        match code(&error) {
            Some(ERROR_SHARING_VIOLATION) if pause <= LONGEST_PAUSE_FOR_OTHERS => {}
            Some(ERROR_ACCESS_DENIED | ERROR_DELETE_PENDING) if pause <= LONGEST_PAUSE_IF_DENIED => {}
            // No file can have such a name, which may be a pattern.
            Some(ERROR_INVALID_NAME) => return Err(io::Error::new(io::ErrorKind::NotFound, error)),
            _ => return Err(error),
        }
        std::thread::sleep(pause);
        pause *= 2;
    }
}

/// NTFS replaces a file that we have open. exFAT, network shares and Wine do not, but let it be renamed.
pub fn is_target_open(error: &io::Error) -> bool {
    matches!(code(error), Some(ERROR_ACCESS_DENIED | ERROR_SHARING_VIOLATION))
}

/// Windows drops a name's last dots and spaces, and before Windows 11 even `aux.mindrecord` is a device.
pub fn is_reserved_name(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or_default().trim_end().to_ascii_uppercase();
    let is_port = matches!(stem.as_bytes(), [b'C', b'O', b'M', b'1'..=b'9'] | [b'L', b'P', b'T', b'1'..=b'9']);
    is_port || ["CON", "PRN", "AUX", "NUL"].contains(&stem.as_str()) || name.ends_with(['.', ' '])
}

/// Beyond 260 characters a path needs the prefix `\\?\`, which the standard library adds only for its own calls.
pub fn long_path(path: &Path) -> Cow<'_, Path> {
    let is_long = path.as_os_str().len() > 240;
    is_long.then(|| path.canonicalize().ok()).flatten().map_or(path.into(), Cow::Owned)
}

/// The shells of Windows leave patterns to the program. As on Unix, one that matches nothing stays as it is.
pub fn expand_argument(path: &Path) -> Vec<PathBuf> {
    let pattern = path.to_str().filter(|text| text.contains(['*', '?']) && !text.contains("://") && !path.exists());
    let options = glob::MatchOptions { case_sensitive: false, require_literal_leading_dot: true, ..Default::default() };
    let found = pattern.and_then(|text| glob::glob_with(&text.replace('[', "[[]"), options).ok());
    let found: Vec<_> = found.into_iter().flatten().flatten().collect();
    if found.is_empty() { vec![path.into()] } else { found }
}

/// Where that fails, as on exFAT, the file just takes more room.
pub fn make_sparse(file: &File) {
    let mut returned = 0;
    let handle = file.as_raw_handle();
    // SAFETY: `file` keeps the handle open. The call gets no buffers, and writes only the count.
    unsafe { DeviceIoControl(handle, FSCTL_SET_SPARSE, null(), 0, null_mut(), 0, &mut returned, null_mut()) };
}

pub fn is_unsupported(error: &io::Error) -> bool {
    let codes = [ERROR_INVALID_FUNCTION, ERROR_INVALID_PARAMETER, ERROR_NOT_SUPPORTED, ERROR_CALL_NOT_IMPLEMENTED];
    code(error).is_some_and(|code| codes.contains(&code))
}

pub fn sync(file: &File) -> io::Result<bool> {
    match file.sync_data() {
        Err(error) if is_unsupported(&error) => Ok(false),
        outcome => outcome.map(|()| true),
    }
}

/// Only a handle for writing can be synced. Some file systems and shares give none for a folder.
pub fn sync_folder(path: &Path) -> io::Result<()> {
    let folder = OpenOptions::new().write(true).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path);
    match folder.and_then(|folder| sync(&folder)) {
        Err(error) if matches!(code(&error), Some(ERROR_ACCESS_DENIED | ERROR_SHARING_VIOLATION)) => Ok(()),
        Err(error) if is_unsupported(&error) => Ok(()),
        outcome => outcome.map(drop),
    }
}

/// Closing a handle reports no failed write.
pub fn close(_: File) -> io::Result<()> {
    Ok(())
}

pub fn at_fork(_: extern "C" fn(), _: extern "C" fn(), _: extern "C" fn()) {}

pub fn read_at(file: &File, mut position: u64, mut buffer: &mut [u8]) -> io::Result<()> {
    while !buffer.is_empty() {
        let count = file.seek_read(buffer, position)?;
        if count == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        position += count as u64;
        buffer = &mut buffer[count..];
    }
    Ok(())
}

pub fn write_at(file: &File, mut position: u64, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        let count = file.seek_write(bytes, position)?;
        if count == 0 {
            return Err(io::ErrorKind::WriteZero.into());
        }
        position += count as u64;
        bytes = &bytes[count..];
    }
    Ok(())
}

/// A file inherits its folder's rights.
pub fn permissions(_: u32) -> Option<Permissions> {
    None
}

pub fn make_private(_: &mut OpenOptions) {}

/// Handles are not scarce here.
pub fn descriptor_limit() -> usize {
    usize::MAX
}
