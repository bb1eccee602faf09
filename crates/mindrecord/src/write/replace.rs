//! Checks that the names of a new dataset are free, and finds the old files that an overwrite must remove.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::set::NewSet;
use crate::read::discover::Discovery;
use crate::storage::{self, Changes, Folder, io_error, optional};
use crate::{Error, ReadOptions, Result, Shard, WriteOptions, names, pool};

/// Each name, followed by its index's.
pub(crate) fn with_indexes<'a>(names: impl IntoIterator<Item = &'a String>) -> impl Iterator<Item = String> {
    names.into_iter().flat_map(|name| [name.clone(), names::index_name(name)])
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

/// Fails if the dataset `base` cannot take these data files. Returns the other files that must then go.
fn check_place(folder: &Arc<dyn Folder>, base: &str, names: &[String], overwrite: bool) -> Result<Vec<String>> {
    if folder.is_remote() {
        return check_bucket(folder, base, names, overwrite);
    }
    check_free(folder.as_ref(), with_indexes(names), overwrite)?;
    let removals = if overwrite { left_over(folder, base, names)? } else { Vec::new() };
    check_free(folder.as_ref(), removals.iter().cloned(), true).map(|()| removals)
}

fn check_bucket(folder: &Arc<dyn Folder>, base: &str, names: &[String], overwrite: bool) -> Result<Vec<String>> {
    let mut present: BTreeSet<String> =
        folder.list_from(base).map_err(io_error(folder.path(base)))?.into_iter().collect();
    present.retain(|name| names::possible_bases(names::data_name(name)).any(|possible| possible == base));
    if present.is_empty() {
        return Ok(Vec::new());
    }
    let mut remains = remains(folder, base, &present, overwrite)?;
    let is_taken = |name: &String| present.contains(name) && !remains.contains(name);
    if let Some(name) = with_indexes(names).find(is_taken).filter(|_| !overwrite) {
        return Err(Error::Exists { path: folder.path(&name) });
    }
    let old_is_several = overwrite && !Discovery::new(&lenient()).sets_called(folder, base)?.is_empty();
    if old_is_several || (overwrite && names.len() > 1 && (present.contains(base) || present.contains(&names[0]))) {
        return Err(Error::Usage(format!(
            "{}: overwriting with or over several shards cannot be made safe in a bucket, since several objects cannot \
             be replaced at once; choose a new name, or delete the old dataset first",
            folder.path(base).display()
        )));
    }
    with_indexes(names).for_each(|name| _ = remains.remove(&name));
    Ok(remains.into_iter().collect())
}

/// Those of the objects that failed commits of `base` have left, which lack their shard 0.
///
/// A set that has merely lost its shard 0 looks the same, but has no pending commit. It goes only with `overwrite`.
fn remains(
    folder: &Arc<dyn Folder>,
    base: &str,
    present: &BTreeSet<String>,
    overwrite: bool,
) -> Result<BTreeSet<String>> {
    const OPENED_AT_ONCE: usize = 64;
    let pending = folder.pending_commits(base).map_err(io_error(folder.path(base)))?;
    let claimed: BTreeSet<_> = pending.iter().flat_map(|commit| &commit.files).collect();
    let is_candidate =
        |name: &&String| *name != base && !names::is_index_name(name) && (overwrite || claimed.contains(name));
    let candidates: Vec<_> = present.iter().filter(is_candidate).collect();
    let shards = pool::map(&candidates, OPENED_AT_ONCE, |name| Shard::open_if_sound(folder, name, &lenient()), drop)?;
    let shards: Vec<Shard> = shards.into_iter().flatten().collect();

    let commit = |shard: &Shard| shard.header.seal.as_ref().map(|seal| seal.commit.clone());
    let decided: BTreeSet<_> = shards.iter().filter(|shard| shard.position() == Some(0)).filter_map(commit).collect();
    let has_failed = |id: String| !decided.contains(&id) && (overwrite || pending.iter().any(|commit| commit.id == id));
    let is_of_base = |shard: &Shard| names::base_of(&shard.header.shard_names) == base;
    let failed = shards.iter().filter(|shard| commit(shard).is_some_and(has_failed) && is_of_base(shard));
    let lone_indexes = claimed.into_iter().filter(|name| !present.contains(names::data_name(name))).cloned();
    Ok(with_indexes(failed.map(|shard| &shard.name))
        .chain(lone_indexes)
        .filter(|name| present.contains(name))
        .collect())
}

/// The files of the dataset that is called `path` now, and any others that a new one of that name could replace.
pub(crate) fn files_at_stake(path: &Path, options: &WriteOptions) -> Result<Vec<PathBuf>> {
    options.check()?;
    let (folder, base) = storage::locate(path, &options.storage)?;
    let mut files = left_over(&folder, &base, &[])?;
    match options.shard_size {
        _ if !options.overwrite => {}
        Some(_) => files.extend(names::possible_shard_names(&base)),
        None => files.extend(names::shard_names(&base, options.shards)),
    }
    Ok(files.iter().chain([&base]).map(|name| folder.path(name)).collect())
}

/// Claims what a new dataset would replace, so that its files are no more open than those.
pub(super) fn claim_place(set: &mut NewSet, base: &str, names: &[String], overwrite: bool) -> Result<()> {
    let removals = check_place(&set.folder, base, names, overwrite)?;
    if !set.folder.is_remote() {
        set.claim(&Changes { removals, ..Changes::default() })?;
    }
    Ok(())
}

/// Just before the commit, claims its files and checks their place again. Adds the files that must go.
pub(super) fn make_way(
    set: &mut NewSet,
    base: &str,
    names: &[String],
    overwrite: bool,
    changes: &mut Changes,
) -> Result<()> {
    // A writer that is bound to fail should not stop another.
    changes.removals = check_place(&set.folder, base, names, overwrite)?;
    loop {
        set.claim(changes)?;
        let removals = check_place(&set.folder, base, names, overwrite)?;
        // What was found before it was claimed may have changed since.
        if std::mem::replace(&mut changes.removals, removals) == changes.removals {
            return Ok(());
        }
    }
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
