//! The library's one error type.

use std::io;
use std::path::PathBuf;

use crate::format::header::PAGE_SIZES;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, where, and what to do about it.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The operating system or the object store refused an operation.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// The refusal.
        cause: io::Error,
    },
    /// Nothing is at the path that was given.
    #[error("{}: no such dataset; check the path", path.display())]
    NotFound {
        /// The path or pattern.
        path: PathBuf,
    },
    /// A file is in the way of a new dataset.
    #[error("{} exists already; choose another name, or allow overwriting", path.display())]
    Exists {
        /// The file in the way.
        path: PathBuf,
    },
    /// Another writer is at work on the same files.
    #[error("{} is being written by another writer; wait for it to finish, or drop it if it is this program's", path.display())]
    Busy {
        /// The dataset.
        path: PathBuf,
    },
    /// Stored bytes are not what was written.
    #[error(
        "{}{} is damaged: {reason}. Restore it from a copy, or save its intact rows with `mindrecord repair --salvage`",
        path.display(), row.map(|row| format!(", row {row},")).unwrap_or_default()
    )]
    Damaged {
        /// The data file.
        path: PathBuf,
        /// The row's number within that file, unless the header is at fault.
        row: Option<u64>,
        /// What was found.
        reason: String,
    },
    /// A file cannot be used: it is of another kind or set, is missing from its set, or needs another key.
    #[error("{}: {reason}", path.display())]
    Unusable {
        /// The file.
        path: PathBuf,
        /// Why, and what to do.
        reason: String,
    },
    /// A schema is malformed.
    #[error("{0}")]
    Schema(String),
    /// A value does not fit its field. Its batch was not written, and the writer is as it was.
    #[error("{}: row {row}{}, field {field:?}: {reason}", path.display(), in_batch(*row, *position))]
    Value {
        /// The dataset being written.
        path: PathBuf,
        /// The row's number among all that this writer was given.
        row: u64,
        /// The row's position in its batch.
        position: usize,
        /// The field's name.
        field: String,
        /// Why, and what to do.
        reason: String,
    },
    /// A row is larger than a page. Its batch was not written, and the writer is as it was.
    #[error(
        "{}: row {row}, field {field:?}: the row needs a page of {needed} bytes, but pages have {page_size}; {}",
        path.display(),
        advice_for_large_row(*needed)
    )]
    RowTooLarge {
        /// The dataset being written.
        path: PathBuf,
        /// The row's number among all that this writer was given.
        row: u64,
        /// The row's largest field.
        field: String,
        /// The smallest page that holds the row.
        needed: u64,
        /// The present page size.
        page_size: u64,
    },
    /// The values or keys for an edit do not suit the dataset. Nothing was changed.
    #[error("{place}: {reason}")]
    Table {
        /// The table, or a row or a cell of it.
        place: String,
        /// Why, and what to do.
        reason: String,
    },

    /// An argument is wrong, or a call came at the wrong time.
    #[error("{0}")]
    Usage(String),
    /// A bug in this library.
    #[error("{0}; this is a bug in mindrecord, so please report it")]
    Internal(String),
    /// The hook given to [`interruptible`](crate::interruptible) asked to stop.
    #[error("interrupted")]
    Interrupted,
}

fn in_batch(row: u64, position: usize) -> String {
    if row == position as u64 { String::new() } else { format!(" (row {position} of this batch)") }
}

fn advice_for_large_row(needed: u64) -> &'static str {
    if needed <= *PAGE_SIZES.end() {
        "set a larger page size (at most 256 MiB) before the first write"
    } else {
        "no page holds more than 256 MiB, so compress the value or cut it into several rows"
    }
}
