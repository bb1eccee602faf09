//! The loader's error type.

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any error, as sources and users' functions give them.
pub type Cause = Box<dyn std::error::Error + Send + Sync>;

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
    /// A resume state does not belong to this pipeline.
    #[error("cannot resume: {0}")]
    State(String),
}

/// A failure on one of a run of rows. The engine adds the stage, file and row.
#[derive(Debug)]
pub struct RowError {
    /// The position within the run.
    pub position: usize,
    /// What went wrong.
    pub cause: Cause,
}
