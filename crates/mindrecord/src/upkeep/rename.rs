//! Renames or moves a dataset, with the names inside it.

use std::path::Path;
use std::sync::Arc;

use super::Updated;
use crate::storage::{self, Changes, Folder};
use crate::write::adopt::Adoption;
use crate::write::locked::Locked;
use crate::write::replace::{check_free, with_indexes};
use crate::write::set::NewSet;
use crate::{Encryption, Result, WriteOptions, names};

/// Gives the set that `from` belongs to the name `to`, plus numbers if it has several shards.
///
/// Rows are not copied, unless they change file systems, are encrypted or have links to them. If it is cut off, the
/// dataset is whole under at least one of the two names. It never overwrites another dataset.
pub fn rename(from: impl AsRef<Path>, to: impl AsRef<Path>, encryption: Option<&Encryption>) -> Result<Updated> {
    let locate = |path| storage::check_local(path, "moving").and_then(|()| storage::locate(path, &Default::default()));
    let (source, name) = locate(from.as_ref())?;
    let (target, base) = locate(to.as_ref())?;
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
) -> Result<Updated> {
    names::check_writable(base)?;
    let new_base = other_folder.is_none().then_some(base);
    let Locked { set, reader, names: old_names } = Locked::open_here(source, name, new_base, options)?;
    let target = other_folder.unwrap_or(source);
    let new_names = names::shard_names(base, old_names.len());
    let stays = |name: &String, among: &[String]| other_folder.is_none() && among.contains(name);
    let (mut set, old_set) = match other_folder {
        None => (set, None),
        Some(folder) => {
            let options = WriteOptions { access: reader.file_access()?, ..options.clone() };
            (NewSet::begin(folder.clone(), base, &new_names, &options)?, Some(set))
        }
    };
    check_free(target.as_ref(), new_names.iter().filter(|name| !stays(name, &old_names)).cloned(), false)?;

    for (number, name) in new_names.iter().enumerate() {
        set.adopt(&reader, number, name, Adoption::Move)?;
    }
    let changes = set.finish(&new_names)?;
    let removals = with_indexes(old_names.iter().filter(|name| !stays(name, &new_names))).collect();
    let warnings = match old_set {
        Some(mut old_set) => {
            let removal = Changes { removals, ..Changes::default() };
            // A writer of the old name that starts after this finds the files linked, and so leaves them as they are.
            old_set.claim(&removal)?;
            [set.commit(changes)?, old_set.commit(removal)?].concat()
        }
        None => set.commit(Changes { removals, ..changes })?,
    };
    Ok(Updated { files: new_names.iter().map(|name| target.path(name)).collect(), warnings })
}
