//! Makes a dataset whole for MindSpore again.

use std::path::Path;
use std::sync::Arc;

use super::Updated;
use crate::edit::write_all_again;
use crate::storage::{self, Folder};
use crate::write::adopt::Adoption;
use crate::write::locked::Locked;
use crate::{Encryption, Error, Result, WriteOptions, names};

/// What [`repair`] does beyond the usual.
#[derive(Clone, Debug, Default)]
pub struct RepairOptions {
    /// Gives checksums to rows that have none. That rewrites the files, so it needs room for a second copy.
    pub add_checksums: bool,
    /// Stores the [lengths](crate::Reader::lengths) of the rows in files that lack them. It reads the rows once.
    pub add_lengths: bool,
    /// [Sorts](crate::Schema::with_sorted_index) the index, if it is not sorted yet.
    pub sort_index: bool,
    /// The key, for an encrypted dataset.
    pub encryption: Option<Encryption>,
}

/// Rebuilds the indexes of the set that `path` belongs to, and enters its files' present names in their headers.
///
/// In a bucket it only puts an index in place that an overwrite was cut off from.
/// It takes effect whole or not at all. Damaged rows need [`salvage`](crate::salvage).
pub fn repair(path: impl AsRef<Path>, options: &RepairOptions) -> Result<Updated> {
    let (folder, name) = storage::locate(path.as_ref(), &Default::default())?;
    let only_settles = !(options.add_checksums || options.add_lengths || options.sort_index);
    if folder.is_remote() && only_settles && folder.recover(&name)? {
        return Ok(Updated { files: vec![folder.path(&name)], warnings: Vec::new() });
    }
    storage::check_local(path.as_ref(), "repairing in place")?;
    let write = WriteOptions { encryption: options.encryption.clone(), ..WriteOptions::default() };
    repair_in(&folder, &name, options, &write)
}

pub(crate) fn repair_in(
    folder: &Arc<dyn Folder>,
    name: &str,
    repair: &RepairOptions,
    options: &WriteOptions,
) -> Result<Updated> {
    let Locked { mut set, reader, names } = Locked::open(folder, name, options).inspect_err(|error| {
        // A first write or a move that was cut off leaves no dataset under this name, but its files must still go.
        if matches!(error, Error::NotFound { .. }) {
            let _ = folder.recover(name);
        }
    })?;
    names.iter().try_for_each(|name| names::check_writable(name))?;
    set.sorts_index = repair.sort_index;
    let files = names.iter().map(|name| set.folder.path(name)).collect();
    if repair.add_checksums && reader.shards().iter().any(|shard| shard.checksummed_rows() < shard.rows()) {
        return write_all_again(set, &reader).map(|warnings| Updated { files, warnings });
    }
    for (number, name) in names.iter().enumerate() {
        set.adopt(&reader, number, name, if repair.add_lengths { Adoption::Measure } else { Adoption::Reindex })?;
    }
    let changes = set.finish(&names)?;
    set.commit(changes).map(|warnings| Updated { files, warnings })
}
