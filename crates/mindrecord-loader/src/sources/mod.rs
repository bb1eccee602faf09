//! Where rows come from.

mod mind;
pub(crate) mod runs;
pub(crate) mod sampled;
pub(crate) mod streamed;

use std::path::PathBuf;

pub use mind::MindSource;
pub(crate) use mind::write_number;
use mindrecord::Reader;

use crate::{Column, Result};

/// Rows that can be read by number. The engine orders, shards and resumes them.
pub trait Source: Send + Sync {
    /// The names of the columns, in order.
    fn columns(&self) -> Vec<String>;

    /// The number of rows in each file, in order. Rows are numbered through all the files.
    fn files(&self) -> Vec<u64>;

    /// Adds the rows with these numbers to `columns`, one tensor per row to each. Workers call this at once.
    /// `seeds` has one seed per row, for sources that use randomness.
    fn read(&self, rows: &[u64], seeds: &[u64], columns: &mut [Column]) -> Result<()>;

    /// Where a row is, for messages: `train.bin, row 7`.
    fn describe(&self, row: u64) -> String;

    /// A row's file and its number there, for a source whose damaged rows can be skipped.
    fn locate(&self, _row: u64) -> Option<(PathBuf, u64)> {
        None
    }

    /// A text that differs for other data, and not for the same data elsewhere. A resume state keeps its digest.
    fn identity(&self) -> String;

    /// The [`identity`](Self::identity) that a source of only these of its files would have.
    fn identity_of(&self, _files: &[usize]) -> String {
        self.identity()
    }

    /// The class of each row, if that is known without reading the rows.
    fn labels(&self) -> Option<Vec<i64>> {
        None
    }

    /// Whether it gets the numbers from a [custom sampler](crate::Sampler::Custom) unchecked, even those out of range.
    fn takes_any_row(&self) -> bool {
        false
    }

    /// Itself, if it is a MindRecord dataset.
    fn as_mind_record(&self) -> Option<&MindSource> {
        None
    }

    /// The dataset that its rows and fields come from, if any. Only then can they be [packed](crate::Dataset::pack).
    fn reader(&self) -> Option<&Reader> {
        None
    }

    /// The name of each class of a column of labels, by its number, if it knows them.
    fn class_names(&self, _column: &str) -> Vec<String> {
        Vec::new()
    }

    /// Whether reading runs code that may keep state. If so, it does not run ahead into the next epoch, and with one
    /// worker it stays on one thread and gets its rows in the epoch's order.
    fn keeps_state(&self) -> bool {
        false
    }

    /// Whether reads mostly wait on a network, so that more of them than there are cores should be under way.
    fn is_remote(&self) -> bool {
        false
    }
}

/// Rows that can only be read in order, such as a Python generator's. Resuming replays them.
pub trait Stream: Send + Sync {
    /// The names of the columns, in order.
    fn columns(&self) -> Vec<String>;

    /// The number of rows in an epoch, if it is known without reading them. An epoch of another length is an error.
    fn size(&self) -> Option<u64>;

    /// Starts an epoch.
    fn open(&self) -> Result<Box<dyn StreamReader>>;
}

/// One epoch of a [`Stream`].
pub trait StreamReader: Send {
    /// Adds at least one and at most `limit` rows to `columns`, or none at the end.
    fn read(&mut self, limit: usize, columns: &mut [Column]) -> Result<()>;
}
