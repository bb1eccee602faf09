//! Renames or moves a dataset, with the names inside it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::storage::{self, Changes, Folder};
use crate::write::locked::Locked;
use crate::write::replace::{check_free, with_indexes};
use crate::write::set::{Adoption, NewSet};
use crate::{Encryption, Result, WriteOptions, names};

/// Gives the set that `from` belongs to the name `to`, plus numbers if it has several shards, and returns its files.
///
/// Rows are not copied, unless they change file systems, are encrypted or have links to them. If it is cut off, the dataset is whole
/// under at least one of the two names. It never overwrites another dataset.
pub fn rename(from: impl AsRef<Path>, to: impl AsRef<Path>, encryption: Option<&Encryption>) -> Result<Vec<PathBuf>> {
    rename_with_warnings(from, to, encryption).map(|(files, _)| files)
}

/// As [`rename`], and also returns what the user should be told, such as that the file system has no locks.
pub fn rename_with_warnings(
    from: impl AsRef<Path>,
    to: impl AsRef<Path>,
    encryption: Option<&Encryption>,
) -> Result<(Vec<PathBuf>, Vec<String>)> {
    let locate = |path| storage::check_local(path, "moving").and_then(|()| storage::locate(path, &Default::default()));
    let ((source, name), (target, base)) = (locate(from.as_ref())?, locate(to.as_ref())?);
    let real = |folder: &Arc<dyn Folder>| std::fs::canonicalize(folder.path(".")).ok();
    let same_folder = real(&source).is_some_and(|path| Some(path) == real(&target));
    let options = WriteOptions { encryption: encryption.cloned(), ..WriteOptions::default() };
    rename_in(&source, &name, (!same_folder).then_some(&target), &base, &options)
}

pub(crate) fn rename_in(
    source: &Arc<dyn Folder>,
    name: &str,
    other_folder: Option<&Arc<dyn Folder>>,
    base: &str,
    options: &WriteOptions,
) -> Result<(Vec<PathBuf>, Vec<String>)> {
    names::check_writable(base)?;
    let Locked { set: old_set, reader, names: old_names } = Locked::open_here(source, name, options)?;
    let (target, new_names) = (other_folder.unwrap_or(source), names::shard_names(base, old_names.len()));
    let stays = |name: &String, among: &[String]| other_folder.is_none() && among.contains(name);
    let (mut set, old_set) = match other_folder.is_none() && names::base_of(&old_names) == base {
        true => (old_set, None),
        false => (NewSet::begin(target.clone(), base, &new_names, options)?, Some(old_set)),
    };
    check_free(target.as_ref(), new_names.iter().filter(|name| !stays(name, &old_names)).cloned(), false)?;

    for (number, name) in new_names.iter().enumerate() {
        set.adopt(&reader, number, name, Adoption::Move)?;
    }
    let mut changes = set.finish(&new_names)?;
    let removals = with_indexes(old_names.iter().filter(|name| !stays(name, &new_names))).collect();
    let warnings = match old_set {
        Some(old_set) if other_folder.is_some() => {
            [set.commit(changes)?, old_set.commit(Changes { removals, ..Changes::default() })?].concat()
        }
        _ => {
            changes.removals = removals;
            set.commit(changes)?
        }
    };
    Ok((new_names.iter().map(|name| target.path(name)).collect(), warnings))
}
