//! Chores on a whole dataset: verify, repair, salvage and rename.

mod rename;
mod repair;
mod salvage;
mod verify;

use std::sync::Arc;

pub use rename::rename;
pub use repair::{RepairOptions, repair};
pub use salvage::{LostRow, Salvaged, salvage};
pub use verify::{Problem, ProblemKind, Report, verify};
#[cfg(test)]
pub(crate) use {rename::rename_in, repair::repair_in};

use crate::storage::Folder;
use crate::write::set::NewSet;
use crate::{Error, ReadOptions, Reader, Result, WriteOptions, names};

/// An existing shard set with its writer's lock held, so that it cannot change.
pub(crate) struct Locked {
    pub set: NewSet,
    pub reader: Reader,
    /// What its data files are called now.
    pub names: Vec<String>,
}

impl Locked {
    pub fn open(folder: &Arc<dyn Folder>, name: &str, options: &WriteOptions) -> Result<Self> {
        let read = ReadOptions { encryption: options.encryption.clone(), ..ReadOptions::default() };
        let open = |read: &ReadOptions| {
            let reader = Reader::discover(read, |discovery| discovery.named(folder, name, true))?;
            let names: Vec<String> = reader.shards().iter().map(|shard| shard.name.clone()).collect();
            Ok::<_, Error>((reader, names))
        };
        // Only the headers tell which lock to take, and only under it do they stay as they are.
        let (_, names) = open(&ReadOptions { check_hash: false, ..read.clone() })?;
        let set = NewSet::begin(folder.clone(), names::base_of(&names), &names, options)?;
        match open(&read)? {
            (reader, now) if now == names => Ok(Self { set, reader, names }),
            _ => Err(Error::Busy { path: folder.path(name) }),
        }
    }
}
