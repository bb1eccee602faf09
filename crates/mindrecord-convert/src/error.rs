//! The crate's error type.

use std::fmt::Display;
use std::io;
use std::path::Path;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, where, and what to do about it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A dataset or another file could not be read or written, or the work was interrupted.
    #[error(transparent)]
    Dataset(#[from] mindrecord::Error),
    /// The input is damaged or ambiguous, or holds what MindRecord cannot.
    #[error("{place}: {reason}")]
    Input {
        /// The file, and the line or row where there is one.
        place: String,
        /// What was found, and what to do.
        reason: String,
    },
    /// An option is wrong.
    #[error("{0}")]
    Usage(String),
    /// The program's own code, which supplies the rows, failed.
    #[error("{0}")]
    Caller(mindrecord_transforms::Cause),
}

impl Error {
    pub(crate) fn input(place: impl Display, reason: impl Display) -> Self {
        Self::Input { place: place.to_string(), reason: reason.to_string() }
    }

    pub(crate) fn in_column(place: impl Display, column: &str, reason: impl Display) -> Self {
        Self::input(format!("{place}, column {column:?}"), reason)
    }

    /// The error for a job on `path` that this build was compiled without.
    #[cfg(not(all(feature = "arrow", feature = "tokenizer")))]
    pub(crate) fn needs_feature(feature: &str, path: &Path, job: &str) -> Self {
        Self::Usage(format!("{}: {job} needs the cargo feature `{feature}`; build with that feature", path.display()))
    }

    /// One error that tells of all these, if there are any.
    pub(crate) fn all_of(faults: impl IntoIterator<Item = Self>) -> Result<()> {
        let mut faults = faults.into_iter();
        let Some(mut first) = faults.next() else { return Ok(()) };
        if let Self::Input { reason, .. } | Self::Usage(reason) = &mut first {
            reason.extend(faults.map(|fault| format!(". Also, {fault}")));
        }
        Err(first)
    }

    /// Decompressors and decoders report bad content as I/O errors, which the system's own never lack a code for.
    pub(crate) fn io(path: &Path, cause: io::Error) -> Self {
        use io::ErrorKind::{InvalidData, InvalidInput, UnexpectedEof};
        match (cause.raw_os_error(), cause.kind()) {
            (None, io::ErrorKind::FileTooLarge) => Self::input(path.display(), cause),
            (None, InvalidData | InvalidInput | UnexpectedEof) => {
                Self::input(path.display(), format!("the file is cut short or damaged ({cause}); get a new copy"))
            }
            _ => mindrecord::Error::Io { path: path.into(), cause }.into(),
        }
    }
}

impl From<Error> for mindrecord_loader::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Dataset(error) => Self::Dataset(error),
            Error::Caller(cause) => Self::Source(cause),
            other => Self::Source(other.into()),
        }
    }
}

impl From<mindrecord_loader::Error> for Error {
    fn from(error: mindrecord_loader::Error) -> Self {
        match error {
            mindrecord_loader::Error::Dataset(error) => Self::Dataset(error),
            mindrecord_loader::Error::Source(cause) => cause.downcast().map_or_else(Self::Caller, |own| *own),
            other => Self::Caller(other.into()),
        }
    }
}

/// Adds the path to an I/O error.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::io(path, cause))
    }
}
