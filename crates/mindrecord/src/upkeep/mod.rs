//! Chores on a whole dataset: verify, repair, salvage and rename.

mod rename;
mod repair;
mod salvage;
mod verify;

use std::path::PathBuf;

pub use rename::rename;
pub use repair::{RepairOptions, repair};
pub use salvage::{LostRow, Salvaged, salvage};
pub use verify::{Problem, ProblemKind, Report, verify};
#[cfg(test)]
pub(crate) use {rename::rename_in, repair::repair_in};

/// What [`repair`] or [`rename`] has left.
#[derive(Clone, Debug)]
pub struct Updated {
    /// The data files, in order.
    pub files: Vec<PathBuf>,
    /// What the user should be told, such as that the file system cannot sync.
    pub warnings: Vec<String>,
}
