//! Chores on a whole dataset: verify, repair, salvage and rename.

mod rename;
mod repair;
mod salvage;
mod verify;

pub use rename::{rename, rename_with_warnings};
pub use repair::{RepairOptions, repair, repair_with_warnings};
pub use salvage::{LostRow, Salvaged, salvage};
pub use verify::{Problem, ProblemKind, Report, verify};
#[cfg(test)]
pub(crate) use {rename::rename_in, repair::repair_in};
