//! What a conversion tells its caller.

use std::path::PathBuf;

use mindrecord::{Schema, Value};

/// How far a conversion or an export has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// The rows done in this pass.
    pub rows: u64,
    /// The rows in all. It is unknown during the first pass.
    pub total: Option<u64>,
    /// The bytes of the sources that this pass has read.
    pub bytes: u64,
    /// The bytes of all sources. An export knows only its rows.
    pub total_bytes: Option<u64>,
}

impl Progress {
    pub(crate) fn of_rows(rows: u64, total: u64) -> Self {
        Self { rows, total: Some(total), bytes: 0, total_bytes: None }
    }
}

/// What a conversion did.
#[derive(Clone, Debug)]
pub struct Report {
    /// The data files of the new dataset.
    pub files: Vec<PathBuf>,
    /// The schema of the new dataset.
    pub schema: Schema,
    /// The rows written.
    pub rows: u64,
    /// Decisions that the user should know of.
    pub notices: Vec<String>,
    /// Why each row that was left out could not be read.
    pub skipped: Vec<String>,
    /// See [`Committed`](mindrecord::Committed).
    pub receipt: Option<String>,
    /// The split that the dataset holds, if each became one.
    pub split: Option<String>,
    /// The reports on the datasets of the other splits.
    pub others: Vec<Report>,
}

/// A table that was read into memory.
#[derive(Clone, Debug)]
pub struct Loaded {
    /// The schema that a dataset of it would have.
    pub schema: Schema,
    /// In the order of the source.
    pub rows: Vec<LoadedRow>,
    /// Decisions that the user should know of, and the rows that were left out.
    pub notices: Vec<String>,
}

/// One row of a [`Loaded`] table.
#[derive(Clone, Debug)]
pub struct LoadedRow {
    /// Where it is in its source, such as `fixes.csv, line 7`.
    pub place: String,
    /// A value for each field of the schema, unless it is missing. An empty cell of text is not.
    pub values: Vec<Option<Value<'static>>>,
}
