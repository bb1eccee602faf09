//! An existing shard set that a transaction has claimed. If another writer changes it, that transaction fails.

use std::path::PathBuf;
use std::sync::Arc;

use super::WriteOptions;
use super::set::NewSet;
use crate::storage::{self, Folder, io_error};
use crate::{Error, ReadOptions, Reader, Result, Shard, names};

pub(crate) struct Locked {
    pub set: NewSet,
    pub reader: Reader,
    /// What its data files are called now.
    pub names: Vec<String>,
}

impl Locked {
    /// Locks the set of `name`. If its files are symbolic links to one set elsewhere, that one is locked instead.
    pub fn open(folder: &Arc<dyn Folder>, name: &str, options: &WriteOptions) -> Result<Self> {
        let found = glance(folder, name, options)?;
        let Some(real) = linked_set(&found, options)? else { return Self::lock(found, name, None, options) };
        drop(found);
        let real_name = real.shards()[0].name.clone();
        Self::lock(real, &real_name, None, options)
    }

    /// Locks the set of `name` under that name, even if it is a link. With `new_base`, the transaction is that of the
    /// dataset that the set is to become, and has the files of both.
    pub fn open_here(
        folder: &Arc<dyn Folder>,
        name: &str,
        new_base: Option<&str>,
        options: &WriteOptions,
    ) -> Result<Self> {
        Self::lock(glance(folder, name, options)?, name, new_base, options)
    }

    /// Only the headers tell which lock to take, and only under it do they stay as they are.
    fn lock(found: Reader, name: &str, new_base: Option<&str>, options: &WriteOptions) -> Result<Self> {
        let folder = &found.shards()[0].folder.clone();
        let names = names_of(&found);
        // Recovery may replace a data file, which Windows can refuse while it is open.
        drop(found);
        let new_names = new_base.map(|base| names::shard_names(base, names.len())).unwrap_or_default();
        let base = new_base.unwrap_or_else(|| names::base_of(&names));
        let set = NewSet::begin(folder.clone(), base, &[names.clone(), new_names].concat(), options)?;
        match read(folder, name, options, true) {
            Ok(reader) if names_of(&reader) == names => Ok(Self { set, reader, names }),
            Ok(_) => Err(Error::Busy { path: folder.path(name) }),
            Err(Error::NotFound { path }) => Err(Error::Unusable {
                path,
                reason: "it has been moved, perhaps by an `mv` that was cut off and is now finished; use its new name"
                    .into(),
            }),
            Err(error) => Err(error),
        }
    }
}

/// The set that [`Locked::open`] would change. Nothing is locked.
pub(crate) fn as_edited(folder: &Arc<dyn Folder>, name: &str, options: &WriteOptions) -> Result<Reader> {
    let found = glance(folder, name, options)?;
    Ok(linked_set(&found, options)?.unwrap_or(found))
}

fn read(folder: &Arc<dyn Folder>, name: &str, options: &WriteOptions, check_hash: bool) -> Result<Reader> {
    let read = ReadOptions { encryption: options.encryption.clone(), check_hash, ..ReadOptions::default() };
    Reader::discover(&read, |discovery| discovery.named(folder, name, true))
}

fn glance(folder: &Arc<dyn Folder>, name: &str, options: &WriteOptions) -> Result<Reader> {
    read(folder, name, options, false)
}

fn names_of(reader: &Reader) -> Vec<String> {
    reader.shards().iter().map(|shard| shard.name.clone()).collect()
}

/// The set that all of `found`'s files are links to, if there is one.
fn linked_set(found: &Reader, options: &WriteOptions) -> Result<Option<Reader>> {
    let mut targets: Vec<PathBuf> = Vec::new();
    for shard in found.shards() {
        // A cache that names files by their contents, as Hugging Face's does, holds no dataset to change.
        let is_cached =
            |target: &PathBuf| shard.header.shard_names.contains(&shard.name) && !target.ends_with(&shard.name);
        match shard.folder.link_target(&shard.name).map_err(io_error(shard.path()))? {
            Some(target) if !is_cached(&target) => targets.push(target),
            _ => return Ok(None),
        }
    }
    if targets.iter().any(|target| target.parent() != targets[0].parent()) {
        return Ok(None);
    }
    let (folder, name) = storage::locate(&targets[0], &options.storage)?;
    let real = glance(&folder, &name, options)?;
    Ok(real.shards().iter().map(Shard::path).eq(targets).then_some(real))
}
