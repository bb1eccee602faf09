//! What stands in the way of a new dataset, and what goes when it is overwritten.

use std::collections::HashSet;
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

/// Fails if the dataset `base` cannot take these data files.
pub(super) fn check_place(folder: &Arc<dyn Folder>, base: &str, names: &[String], overwrite: bool) -> Result<()> {
    if !folder.is_remote() {
        return check_free(folder.as_ref(), with_indexes(names), overwrite);
    }
    let present: HashSet<String> = folder.list_from(base).map_err(io_error(folder.path(base)))?.into_iter().collect();
    if !overwrite {
        let taken = with_indexes(names).find(|name| present.contains(name));
        return taken.map_or(Ok(()), |name| Err(Error::Exists { path: folder.path(&name) }));
    }
    // Without its shard 0, what an interrupted commit left is no dataset, and may be written over.
    let old_is_several = !present.is_empty() && !Discovery::new(&lenient()).sets_called(folder, base)?.is_empty();
    if old_is_several || (names.len() > 1 && (present.contains(base) || present.contains(&names[0]))) {
        return Err(Error::Usage(format!(
            "{}: overwriting with or over several shards cannot be made safe in a bucket, since several objects cannot \
             be replaced at once; choose a new name, or delete the old dataset first",
            folder.path(base).display()
        )));
    }
    Ok(())
}

/// As [`check_place`], just before the commit. Returns the files that must go.
pub(super) fn make_way(folder: &Arc<dyn Folder>, base: &str, names: &[String], overwrite: bool) -> Result<Vec<String>> {
    check_place(folder, base, names, overwrite)?;
    if overwrite && !folder.is_remote() { left_over(folder, base, names) } else { Ok(Vec::new()) }
}

fn lenient() -> ReadOptions {
    ReadOptions { check_hash: false, salvaging: true, ..ReadOptions::default() }
}

/// The files of the present dataset `base` that `new_names` do not replace, because it has another shard count.
///
/// Only headers decide: a dataset that merely has a similar name, such as `base` plus a digit, is left alone.
fn left_over(folder: &Arc<dyn Folder>, base: &str, new_names: &[String]) -> Result<Vec<String>> {
    let options = lenient();
    let mut old = Vec::new();
    if Shard::open_if_sound(folder, base, &options)?.is_some_and(|shard| shard.header.shard_names.len() == 1) {
        old.push(base.to_owned());
    }
    for first in Discovery::new(&options).sets_called(folder, base)? {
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
