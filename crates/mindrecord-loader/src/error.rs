//! The loader's error type.

use mindrecord_transforms::{Cause, OutOfMemory};

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, where, and what to do about it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A dataset could not be read or written.
    #[error(transparent)]
    Dataset(#[from] mindrecord::Error),
    /// A source other than MindRecord could not be read. The cause names the file and row.
    #[error("{0}")]
    Source(Cause),
    /// A stage could not process a row.
    #[error("{stage} failed on {origin}: {cause}")]
    Stage {
        /// The stage, such as `map(Decode)`.
        stage: String,
        /// The file and row.
        origin: String,
        /// What the stage reported.
        cause: Cause,
    },
    /// The pipeline cannot run as it was put together.
    #[error("{0}")]
    Plan(String),
    /// Datasets that are joined give their labels different meanings.
    #[error("{0}")]
    Classes(String),
    /// A resume state does not belong to this pipeline.
    #[error("cannot resume: {0}")]
    State(String),
    /// Rows or batches need more memory than there is.
    #[error("{0}; use smaller batches or rows, or fewer workers")]
    Memory(String),
    /// A bug, of ours or in a Rust [`Function`](crate::Function) or [`Source`](crate::Source).
    #[error("the loader panicked, which is a bug; please report it: {0}")]
    Panic(String),
}

impl Error {
    pub(crate) fn changed_state() -> Self {
        Self::State("the state is damaged or has been edited; load it just as it was saved".into())
    }
}

impl From<std::collections::TryReserveError> for Error {
    fn from(_: std::collections::TryReserveError) -> Self {
        Self::Memory("there is not enough memory for this many rows".into())
    }
}

/// Runs `work`. A [`Column`](crate::Column) that cannot grow in it is an [`Error::Memory`], and a panic an
/// [`Error::Panic`]. The loader does this around all that it runs.
pub fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        Err(payload.downcast::<OutOfMemory>().map(|lack| Error::Memory(lack.0)).unwrap_or_else(|payload| {
            let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
            Error::Panic(text.unwrap_or_default().into())
        }))
    })
}

/// A failure on one of a run of rows. The engine adds the stage, file and row.
#[derive(Debug)]
pub struct RowError {
    /// The position within the run.
    pub position: usize,
    /// What went wrong.
    pub cause: Cause,
}
