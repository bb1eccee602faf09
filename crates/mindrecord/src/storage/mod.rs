//! Where files live. Readers and writers see only these traits.

mod claims;
mod delegated;
pub(crate) mod disk;
mod handle;
mod journal;
pub(crate) mod local;
mod lock;
#[cfg(feature = "s3")]
mod object;
mod options;
mod overlap;
mod ownership;
mod recovery;
mod staging;
mod warnings;

use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mindrecord_os as os;
pub use options::{StorageOptions, is_url};
pub use os::Access;
pub(crate) use overlap::{Request, read_all};
pub(crate) use warnings::Warnings;

use crate::{Error, Result};

/// An object is opened by reading this much. No header is shorter, so none of it is padding.
pub(crate) const REMOTE_FIRST_READ: u64 = 256;

const FILES_TAKEN: &str =
    "nothing was committed, because another writer or program has removed the new files; write them again";

/// What a read costs, which decides how reads are planned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Medium {
    Memory,
    Disk,
    Network,
}

/// One version of a file, to be read from any thread.
pub(crate) trait Input: Send + Sync {
    /// The length when it was opened.
    fn len(&self) -> u64;

    /// Fills `buffer`, or fails with `UnexpectedEof`.
    fn read_at(&self, position: u64, buffer: &mut [u8]) -> io::Result<()>;

    /// As `read_at` if that needs no waiting. Otherwise asks for the bytes to be fetched and returns false.
    fn read_if_ready(&self, position: u64, buffer: &mut [u8]) -> io::Result<bool> {
        self.read_at(position, buffer).map(|()| true)
    }

    fn medium(&self) -> Medium;

    /// Whether the last [`read_at`](Self::read_at) had to wait.
    fn is_slow(&self) -> bool {
        false
    }

    /// What the file was like when it was opened: a number that changes whenever it is written.
    fn stamp(&self) -> u64 {
        0
    }

    /// The [`stamp`](Self::stamp) that the open file has now.
    fn stamp_now(&self) -> io::Result<u64> {
        Ok(self.stamp())
    }

    /// The file as a map, for as long as [`read_if_ready`](Self::read_if_ready) keeps finding its bytes in memory.
    fn map(&self) -> Option<&os::Map> {
        None
    }

    /// Has the system copy as much of a range as it will into another file, and returns how much that was.
    fn copy_to_file(&self, _range: Range<u64>, _target: &File, _position: u64) -> io::Result<u64> {
        Ok(0)
    }

    /// A path at which another library can open the same bytes.
    fn local_path(&self) -> Option<&Path> {
        None
    }

    /// The object that this is, so that reads of it can be merged.
    #[cfg(feature = "s3")]
    fn object(&self) -> Option<&object::Object> {
        None
    }
}

impl Input for Vec<u8> {
    fn len(&self) -> u64 {
        self.as_slice().len() as u64
    }

    fn read_at(&self, position: u64, buffer: &mut [u8]) -> io::Result<()> {
        let bytes = self.get(position as usize..).and_then(|rest| rest.get(..buffer.len()));
        buffer.copy_from_slice(bytes.ok_or(io::ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    fn medium(&self) -> Medium {
        Medium::Memory
    }
}

/// The bytes of a range. Nothing is allocated for a range that the file does not have.
pub(crate) fn read_range(input: &dyn Input, range: Range<u64>) -> io::Result<Vec<u8>> {
    if range.end > input.len() {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let mut bytes = vec![0; (range.end - range.start) as usize];
    input.read_at(range.start, &mut bytes)?;
    Ok(bytes)
}

/// A checksum of a file's length and of both its ends, which `read_at` gives.
fn fingerprint(length: u64, read_at: impl Fn(u64, &mut [u8]) -> io::Result<()>) -> io::Result<u64> {
    /// Holds a header of some 300 pages, and with it the commit's id.
    const END: u64 = 64 << 10;
    let mut bytes = vec![0; 2 * END.min(length) as usize];
    let (front, back) = bytes.split_at_mut(END.min(length) as usize);
    read_at(0, front)?;
    read_at(length.saturating_sub(END), back)?;
    Ok(crc_fast::crc64_nvme(&bytes) ^ length)
}

/// A range of an [`Input`] as a stream.
pub(crate) struct Sequential<'a> {
    input: &'a dyn Input,
    rest: Range<u64>,
}

impl<'a> Sequential<'a> {
    pub fn new(input: &'a dyn Input, range: Range<u64>) -> Self {
        Self { input, rest: range }
    }
}

impl io::Read for Sequential<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = (self.rest.end - self.rest.start).min(buffer.len() as u64);
        self.input.read_at(self.rest.start, &mut buffer[..length as usize])?;
        self.rest.start += length;
        Ok(length as usize)
    }
}

/// A file being written. What is skipped reads as zeros.
pub(crate) trait Output: Send {
    fn write_at(&mut self, position: u64, bytes: &[u8]) -> io::Result<()>;

    /// Writes a range of another file from `position` on.
    fn copy_from(&mut self, input: &dyn Input, range: Range<u64>, position: u64) -> io::Result<()> {
        copy_through_memory(self, input, range, position)
    }

    /// Says that `range` is likely to be written. It keeps its contents, and the file its length.
    fn reserve(&mut self, _range: Range<u64>) {}

    /// Promises that nothing more will be written in `range`, so that it can be sent on its way.
    fn settle(&mut self, range: Range<u64>) -> io::Result<()>;

    /// Sets the length and completes the file, durably if its transaction is.
    fn finish(self: Box<Self>, length: u64) -> io::Result<()>;

    /// Completes a new file with just these bytes.
    fn write_whole(mut self: Box<Self>, bytes: &[u8]) -> io::Result<()> {
        if !bytes.is_empty() {
            self.write_at(0, bytes)?;
        }
        self.finish(bytes.len() as u64)
    }
}

fn copy_through_memory(
    output: &mut (impl Output + ?Sized),
    input: &dyn Input,
    range: Range<u64>,
    position: u64,
) -> io::Result<()> {
    const STEP: u64 = 1 << 20;
    let mut buffer = vec![0; STEP.min(range.end - range.start) as usize];
    for start in range.clone().step_by(STEP as usize) {
        let bytes = &mut buffer[..STEP.min(range.end - start) as usize];
        input.read_at(start, bytes)?;
        output.write_at(position + start - range.start, bytes)?;
    }
    Ok(())
}

/// A directory, or a prefix in an object store, with every commit that has been decided taken as complete.
pub(crate) trait Folder: Send + Sync {
    /// The path of a file, as the user would write it.
    fn path(&self, name: &str) -> PathBuf;

    /// Fails with `NotFound` if there is no such file, and with `IsADirectory` for a folder.
    fn open(&self, name: &str) -> io::Result<Arc<dyn Input>>;

    /// The names of the files, in any order.
    fn list(&self) -> io::Result<Vec<String>>;

    /// The names that start with `stem`.
    fn list_from(&self, stem: &str) -> io::Result<Vec<String>> {
        Ok(self.list()?.into_iter().filter(|name| name.starts_with(stem)).collect())
    }

    /// Whether this is in an object store, where a file can be replaced but not changed.
    fn is_remote(&self) -> bool {
        false
    }

    /// Where a file leads, if it is a symbolic link.
    fn link_target(&self, _name: &str) -> io::Result<Option<PathBuf>> {
        Ok(None)
    }

    /// Whether a file has another name too. That name has its own lock and index, so the file must stay as it is.
    fn is_shared(&self, _name: &str) -> io::Result<bool> {
        Ok(false)
    }

    /// Whether one of our writers may be adding to a data file in place.
    fn is_being_edited(&self, _name: &str) -> io::Result<bool> {
        Ok(false)
    }

    /// Who may open a file.
    fn access(&self, _name: &str) -> io::Result<Access> {
        Ok(Access::default())
    }

    /// In a bucket, the commits of `base` that have been begun and not cleared away.
    fn pending_commits(&self, _base: &str) -> io::Result<Vec<PendingCommit>> {
        Ok(Vec::new())
    }

    /// In a bucket, the index of a single shard with this commit id, if it still waits to replace the old one.
    fn pending_index(&self, _name: &str, _commit: &str) -> io::Result<Option<Arc<dyn Input>>> {
        Ok(None)
    }

    /// What writing here has shown that the user should know.
    fn warnings(&self) -> Option<&Warnings> {
        None
    }

    /// Takes part in another process's transaction on `base`, with what [`Transaction::delegate`] gave it.
    fn join(&self, base: &str, tokens: &[String], durable: bool) -> io::Result<Box<dyn Transaction>>;

    /// Starts to change a dataset.
    fn begin(&self, intent: &Intent<'_>) -> Result<Box<dyn Transaction>>;

    /// Finishes or clears what writers of the dataset `base` have left. Returns whether there was anything.
    fn recover(&self, base: &str) -> Result<bool>;
}

/// A commit that is under way, or was cut off.
pub(crate) struct PendingCommit {
    pub id: String,
    pub files: Vec<String>,
}

/// What a transaction is for.
#[cfg_attr(not(feature = "s3"), expect(dead_code))]
pub(crate) struct Intent<'a> {
    /// The dataset's name.
    pub base: &'a str,
    /// The data files that it is known to make, change or remove.
    pub names: &'a [String],
    /// The id that the new headers get.
    pub commit: &'a str,
    pub overwrite: bool,
    pub durable: bool,
    /// New files are no more open than this, nor than any file that the transaction claims.
    pub access: &'a Access,
}

/// Changes to one dataset that take effect together or not at all. Dropping it discards them.
pub(crate) trait Transaction: Send {
    /// Stages an empty file.
    fn create(&mut self, staged: &str) -> io::Result<Box<dyn Output>>;

    /// Says whether files that are not finished yet may have to be [opened](Self::open), which costs a bucket a copy.
    fn keep_readable(&mut self, _is_needed: bool) {}

    /// Reads a staged file that is finished.
    fn open(&self, staged: &str) -> io::Result<Arc<dyn Input>>;

    /// Stages an existing file without copying it. Returns false if that cannot be done.
    fn link(&mut self, source: &Path, staged: &str) -> bool;

    /// Stages a file of the dataset that is to keep its contents, without copying it. False if that cannot be done.
    fn keep(&mut self, _name: &str, _staged: &str) -> io::Result<bool> {
        Ok(false)
    }

    /// Opens a file of the dataset, to write where it has nothing yet.
    fn extend(&mut self, name: &str) -> io::Result<Box<dyn Output>>;

    /// Takes the files of these changes from other writers. If one changes them after this, our commit fails.
    fn claim(&mut self, changes: &Changes) -> Result<()>;

    /// Its files must have been claimed, or named when it began.
    fn commit(self: Box<Self>, changes: Changes) -> Result<()>;

    /// Returns a token for each of these files, with which another process can [`join`](Folder::join) and stage it.
    fn delegate(&mut self, _names: &[String]) -> io::Result<Vec<String>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// In a process that has joined: a token for a file that it has finished.
    fn hand_over(&mut self, _staged: &str) -> io::Result<String> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Takes over the file of such a token, and returns the name under which it is staged.
    fn take_over(&mut self, _token: &str) -> io::Result<String> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

/// What a commit does.
#[derive(Default)]
pub(crate) struct Changes {
    /// Staged files, and the names that they take.
    pub moves: Vec<(String, String)>,
    /// Data files, by their new names, and the bytes that replace their first ones.
    pub headers: Vec<(String, Vec<u8>)>,
    /// Files that go.
    pub removals: Vec<String>,
}

/// The folder at `path`.
#[cfg_attr(not(feature = "s3"), expect(unused_variables))]
pub(crate) fn folder(path: &Path, options: &StorageOptions) -> Result<Arc<dyn Folder>> {
    let reason = match options::split_url(path) {
        None => {
            return Ok(Arc::new(
                local::LocalFolder::new(Arc::new(disk::RealDisk::default()), path).map_err(io_error(path))?,
            ));
        }
        #[cfg(feature = "s3")]
        Some(("s3", place)) => return Ok(Arc::new(object::Prefix::new(path, place, options)?)),
        #[cfg(not(feature = "s3"))]
        Some(("s3", _)) => "s3:// needs the cargo feature `s3`".into(),
        Some((scheme, _)) => {
            format!("{scheme}:// cannot be opened; for a store with an S3 interface, use s3:// and set its endpoint")
        }
    };
    Err(Error::Usage(reason))
}

/// The folders that match a pattern, in any order. Hidden ones are left out.
#[cfg_attr(not(feature = "s3"), expect(unused_variables))]
pub(crate) fn folders_matching(pattern: &str, options: &StorageOptions) -> Result<Vec<PathBuf>> {
    #[cfg(feature = "s3")]
    if let Some(place) = pattern.strip_prefix("s3://") {
        return object::glob(Path::new(pattern), place, options);
    }
    let hidden = glob::MatchOptions { require_literal_leading_dot: true, ..Default::default() };
    Ok(glob::glob_with(pattern, hidden).into_iter().flatten().flatten().filter(|path| path.is_dir()).collect())
}

/// Whether a path can only be that of a folder.
pub(crate) fn names_no_file(path: &Path) -> bool {
    match options::split_url(path) {
        Some((_, place)) => place.ends_with('/') || !place.contains('/'),
        None => path.file_name().is_none(),
    }
}

/// Refuses to do `what` in a bucket.
pub(crate) fn check_local(path: &Path, what: &str) -> Result<()> {
    if !is_url(path) {
        return Ok(());
    }
    Err(Error::Usage(format!(
        "{what} cannot be made safe in a bucket: objects cannot be changed, nor several replaced at once, so an \
         interruption would leave a broken dataset. Write the rows under a new name, as `mindrecord convert` does"
    )))
}

/// 32 random hexadecimal digits.
pub(crate) fn random_id() -> io::Result<String> {
    let mut id = [0; 16];
    getrandom::fill(&mut id).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(format!("{:032x}", u128::from_le_bytes(id)))
}

/// The folder that holds `path`, and the name within it.
pub(crate) fn locate(path: &Path, options: &StorageOptions) -> Result<(Arc<dyn Folder>, String)> {
    match (path.parent(), path.file_name().and_then(|name| name.to_str())) {
        (Some(parent), Some(name)) if !names_no_file(path) => Ok((folder(parent, options)?, name.to_owned())),
        _ => Err(Error::Usage(format!("{path:?} must end in a file name, in UTF-8"))),
    }
}

/// For `map_err`.
pub(crate) fn io_error(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Error {
    move |cause| match cause.downcast() {
        Ok(error) => error,
        Err(cause) => Error::Io { path: path.into(), cause },
    }
}

/// The error of a file that is no longer the one that was opened.
pub(crate) fn replaced() -> io::Error {
    let text = "the file was replaced or removed while in use; open the dataset again";
    io::Error::new(io::ErrorKind::StaleNetworkFileHandle, text)
}

/// Turns a missing file into `None`.
pub(crate) fn optional<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
