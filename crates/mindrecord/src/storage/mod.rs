//! Where files live. Readers and writers see only these traits.

pub(crate) mod disk;
mod journal;
pub(crate) mod local;
mod os;
mod staging;

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::{Error, Result};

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

    /// A path at which another library can open the same bytes.
    fn local_path(&self) -> Option<&Path> {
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

/// One of several reads that are wanted together.
pub(crate) struct Request<'a> {
    pub input: &'a dyn Input,
    pub position: u64,
    pub buffer: &'a mut [u8],
}

/// Serves all the requests, so that their waiting overlaps. An error comes with the number of its request.
pub(crate) fn read_all(requests: &mut [Request<'_>]) -> Result<(), (usize, io::Error)> {
    let mut waiting = Vec::new();
    for (number, Request { input, position, buffer }) in requests.iter_mut().enumerate() {
        if !input.read_if_ready(*position, buffer).map_err(|error| (number, error))? {
            waiting.push(number);
        }
    }
    waiting.into_iter().try_for_each(|number| {
        let Request { input, position, buffer } = &mut requests[number];
        input.read_at(*position, buffer).map_err(|error| (number, error))
    })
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

    /// Promises that nothing more will be written in `range`, so that it can be sent on its way.
    fn settle(&mut self, range: Range<u64>) -> io::Result<()>;

    /// Sets the length and completes the file, durably if its transaction is.
    fn finish(self: Box<Self>, length: u64) -> io::Result<()>;
}

/// A directory, or a prefix in an object store, with every commit that has been decided taken as complete.
pub(crate) trait Folder: Send + Sync {
    /// The path of a file, as the user would write it.
    fn path(&self, name: &str) -> PathBuf;

    /// Fails with `NotFound` if there is no such file, and with `IsADirectory` for a folder.
    fn open(&self, name: &str) -> io::Result<Arc<dyn Input>>;

    /// The names of the files, in any order.
    fn list(&self) -> io::Result<Vec<String>>;

    /// Starts to change the dataset called `base`, whose data files will include `names`.
    fn begin(&self, base: &str, names: &[String], durable: bool) -> Result<Box<dyn Transaction>>;
}

/// Changes to one dataset that take effect together or not at all. Dropping it discards them.
pub(crate) trait Transaction: Send {
    /// Stages an empty file.
    fn create(&mut self, staged: &str) -> io::Result<Box<dyn Output>>;

    /// Reads a staged file that is finished.
    fn open(&self, staged: &str) -> io::Result<Arc<dyn Input>>;

    /// Stages an existing file without copying it. Returns false if that cannot be done.
    fn link(&mut self, source: &Path, staged: &str) -> bool;

    /// Opens a file of the dataset, to write where it has nothing yet.
    fn extend(&mut self, name: &str) -> io::Result<Box<dyn Output>>;

    fn commit(self: Box<Self>, changes: Changes) -> Result<()>;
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
pub(crate) fn folder(path: &Path) -> Result<Arc<dyn Folder>> {
    Ok(Arc::new(local::LocalFolder::new(Arc::new(disk::RealDisk), path).map_err(io_error(path))?))
}

/// The folder that holds `path`, and the name within it.
pub(crate) fn locate(path: &Path) -> Result<(Arc<dyn Folder>, String)> {
    match (path.parent(), path.file_name().and_then(|name| name.to_str())) {
        (Some(parent), Some(name)) => Ok((folder(parent)?, name.to_owned())),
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

/// Turns a missing file into `None`.
pub(crate) fn optional<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
