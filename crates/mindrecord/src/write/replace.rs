//! What stands in the way of a new dataset, and what goes when it is overwritten.

use std::sync::Arc;

use crate::read::discover::Discovery;
use crate::storage::{Folder, io_error, optional};
use crate::{Error, ReadOptions, Result, Shard, index, names};

/// Each name, followed by its index's.
pub(crate) fn with_indexes<'a>(names: impl IntoIterator<Item = &'a String>) -> impl Iterator<Item = String> {
    names.into_iter().flat_map(|name| [name.clone(), index::name_for(name)])
}

/// Fails if a folder has one of these names or, without `overwrite`, a file.
pub(crate) fn check_free(folder: &dyn Folder, names: impl Iterator<Item = String>, overwrite: bool) -> Result<()> {
    for name in names {
        if optional(folder.open(&name)).map_err(io_error(folder.path(&name)))?.is_some() && !overwrite {
            return Err(Error::Exists { path: folder.path(&name) });
        }
    }
    Ok(())
}

/// The files of the present dataset `base` that `new_names` do not replace, because it has another shard count.
///
/// Only headers decide: a dataset that merely has a similar name, such as `base` plus a digit, is left alone.
pub(super) fn left_over(folder: &Arc<dyn Folder>, base: &str, new_names: &[String]) -> Result<Vec<String>> {
    let options = ReadOptions { check_hash: false, salvaging: true, ..ReadOptions::default() };
    let mut old = Vec::new();
    if Shard::open_if_sound(folder, base, &options)?.is_some_and(|shard| shard.header.shard_names.len() == 1) {
        old.push(base.to_owned());
    }
    for first in (Discovery { options: &options, warnings: Vec::new() }).sets_called(folder, base)? {
        let members = names::shard_names(base, first.header.shard_names.len());
        for name in members.into_iter().filter(|name| !new_names.contains(name)) {
            let member = Shard::open_if_sound(folder, &name, &options)?;
            if member.is_none_or(|shard| shard.header.shard_names == first.header.shard_names) {
                old.push(name);
            }
        }
    }
    Ok(with_indexes(old.iter().filter(|name| !new_names.contains(name))).collect())
}
