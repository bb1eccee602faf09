//! From the paths that a user gives to the shards that they mean.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use super::ahead::OpenedAhead;
use super::{ReadOptions, Shard};
use crate::format::header;
use crate::storage::{self, Folder, io_error, optional, read_range};
use crate::{Error, Result, check_interrupt, crypto, names};

pub(crate) struct Discovery<'a> {
    pub options: &'a ReadOptions,
    pub warnings: Vec<String>,
    ahead: OpenedAhead,
}

impl<'a> Discovery<'a> {
    pub fn new(options: &'a ReadOptions) -> Self {
        Self { options, warnings: Vec::new(), ahead: OpenedAhead::default() }
    }

    /// Opens those of the paths that are URLs, all at once, for [`expand`](Self::expand) to find.
    pub fn open_ahead(&mut self, paths: &[impl AsRef<Path>]) -> Result<()> {
        let urls = paths.iter().map(AsRef::as_ref).filter(|path| storage::is_url(path));
        let files: Vec<_> = urls.filter_map(|url| storage::locate(url, &self.options.storage).ok()).collect();
        self.ahead.open(files.iter().map(|(folder, name)| (folder, name)), self.options)
    }

    /// The shards of a folder, of a pattern, or of the set that a file belongs to.
    /// Without `whole_set`, a file stands for itself alone.
    pub fn expand(&mut self, path: &Path, whole_set: bool) -> Result<Vec<Shard>> {
        let options = &self.options.storage;
        if storage::names_no_file(path) {
            return self.matching(&storage::folder(path, options)?, "*");
        }
        let (folder, name) = storage::locate(path, options)?;
        let found = match self.named(&folder, &name, whole_set) {
            Err(Error::Io { cause, .. }) if cause.kind() == ErrorKind::IsADirectory => {
                return self.matching(&storage::folder(path, options)?, "*");
            }
            Err(Error::NotFound { .. }) if is_pattern(&path.to_string_lossy()) => self.glob(path, &name)?,
            // A bucket has no folders, only keys that start alike.
            Err(Error::NotFound { .. }) if folder.is_remote() => {
                match self.matching(&storage::folder(path, options)?, "*") {
                    Err(Error::NotFound { .. }) => Vec::new(),
                    other => other?,
                }
            }
            other => return other,
        };
        if found.is_empty() { Err(Error::NotFound { path: path.into() }) } else { Ok(found) }
    }

    /// As [`expand`](Self::expand), for a file or for the name under which several shards were written.
    pub fn named(&mut self, folder: &Arc<dyn Folder>, name: &str, whole_set: bool) -> Result<Vec<Shard>> {
        match self.ahead.take(folder, name, self.options) {
            Ok(shard) if whole_set => self.set_of(shard),
            Err(missing @ Error::NotFound { .. }) => {
                let mut sets = self.sets_called(folder, name)?.into_iter();
                match (sets.next(), sets.next()) {
                    (Some(first), None) => self.set_of(first),
                    (Some(a), Some(b)) => Err(Error::Unusable {
                        path: folder.path(name),
                        reason: format!(
                            "both {} and {} start a dataset of this name; name the one you mean",
                            a.name, b.name
                        ),
                    }),
                    // If a first shard is there and does not open, its reason is the one to give.
                    _ => Err(names::first_shard_names(name)
                        .filter_map(|first| Shard::open(folder, &first, self.options).err())
                        .find(|error| !matches!(error, Error::NotFound { .. }))
                        .unwrap_or(missing)),
                }
            }
            other => other.map(|shard| vec![shard]),
        }
    }

    /// The first shard of each set of several whose files are `base` plus a number.
    pub fn sets_called(&self, folder: &Arc<dyn Folder>, base: &str) -> Result<Vec<Shard>> {
        let starts_set = |shard: &Shard| {
            shard.position() == Some(0) && names::shard_names(base, shard.header.shard_names.len())[0] == shard.name
        };
        let mut firsts = Vec::new();
        for name in names::first_shard_names(base).skip(1) {
            firsts.extend(Shard::open_if_sound(folder, &name, self.options)?.filter(starts_set));
        }
        Ok(firsts)
    }

    /// Every shard of the set that `shard` belongs to, in order.
    pub fn set_of(&mut self, shard: Shard) -> Result<Vec<Shard>> {
        let stored = shard.header.shard_names.clone();
        if stored.len() == 1 {
            self.warn_of_loose_siblings(&shard);
            return Ok(vec![shard]);
        }
        let position =
            shard.position().ok_or_else(|| unusable(&shard, "its header does not say which shard of its set it is"))?;
        let mut others = match stored[position] == shard.name {
            true => self.siblings(&shard, position, &stored)?,
            false => self.renamed_siblings(&shard, position)?,
        };
        others.insert(position, shard);
        Ok(others)
    }

    /// The other shards, if they are under these names.
    fn siblings(&mut self, shard: &Shard, position: usize, names: &[String]) -> Result<Vec<Shard>> {
        let mut siblings = Vec::new();
        self.ahead
            .open(names.iter().filter(|name| **name != shard.name).map(|name| (&shard.folder, name)), self.options)?;
        for (number, name) in names.iter().enumerate().filter(|&(number, _)| number != position) {
            check_interrupt()?;
            let mut sibling = match self.ahead.take(&shard.folder, name, self.options) {
                Err(Error::NotFound { path }) => return Err(missing_shard(&path, shard)),
                other => other?,
            };
            if sibling.position() != Some(number) || !same_commit(shard, &sibling) {
                return Err(mixed(&sibling, shard));
            }
            sibling.header.shard_names = shard.header.shard_names.clone();
            siblings.push(sibling);
        }
        Ok(siblings)
    }

    fn renamed_siblings(&mut self, shard: &Shard, position: usize) -> Result<Vec<Shard>> {
        let stored = &shard.header.shard_names;
        let mut found = Vec::new();
        let mut best_failure = None;
        for names in names::patterns(&shard.name, position, stored.len()) {
            match self.siblings(shard, position, &names) {
                Ok(siblings) => found.push(siblings),
                Err(error) => {
                    let present = names.iter().filter(|name| shard.folder.open(name).is_ok()).count();
                    if present > best_failure.as_ref().map_or(1, |(most, _)| *most) {
                        best_failure = Some((present, error));
                    }
                }
            }
        }
        // Perhaps this file alone was renamed. Without a commit id, another file under its old name casts doubt.
        if found.is_empty() && (shard.header.seal.is_some() || shard.folder.open(&stored[position]).is_err()) {
            found.extend(self.siblings(shard, position, stored).ok());
        }
        match (found.pop(), found.is_empty(), best_failure) {
            (Some(siblings), true, _) => Ok(siblings),
            (None, _, Some((_, error))) => Err(error),
            _ => Err(unusable(
                shard,
                &format!(
                    "it was written as {}, one of {} shards, and the others cannot be told for certain; \
                     give them all one name plus their numbers, or list the files",
                    stored[position],
                    stored.len()
                ),
            )),
        }
    }

    /// MindSpore's `parallel_writer` leaves numbered files that do not know of each other.
    fn warn_of_loose_siblings(&mut self, shard: &Shard) {
        let Some((base, digit)) = shard.name.split_at_checked(shard.name.len() - 1) else { return };
        if shard.header.seal.is_some() || shard.wrapped || !digit.starts_with(|c: char| c.is_ascii_digit()) {
            return;
        }
        let neighbour = match (digit, base.strip_suffix(|c: char| c.is_ascii_digit() && c != '0')) {
            ("0", Some(shorter)) if shard.folder.open(&format!("{shorter}00")).is_ok() => format!("{shorter}00"),
            ("0", _) => format!("{base}1"),
            _ => format!("{base}0"),
        };
        let alike = |other: &Shard| other.header.shard_names.len() == 1 && other.schema() == shard.schema();
        if Shard::open(&shard.folder, &neighbour, self.options).is_ok_and(|other| alike(&other)) {
            self.warnings.push(format!(
                "{} is read alone, though {neighbour} lies beside it with the same schema, as MindSpore's \
                 parallel_writer leaves them. To read them all, give a list of the files or a pattern such as {}*",
                shard.path().display(),
                shard.name.trim_end_matches(|c: char| c.is_ascii_digit()),
            ));
        }
    }

    fn glob(&mut self, path: &Path, pattern: &str) -> Result<Vec<Shard>> {
        let parent = path.parent().unwrap_or(path);
        let mut parents = vec![parent.to_owned()];
        if let Some(text) = parent.to_str().filter(|text| is_pattern(text) && !parent.is_dir()) {
            parents = storage::folders_matching(text, &self.options.storage)?;
            parents.sort_by_cached_key(|path| names::natural_key(&path.to_string_lossy()));
        }
        let mut shards = Vec::new();
        for parent in parents {
            match self.matching(&storage::folder(&parent, &self.options.storage)?, pattern) {
                Err(Error::NotFound { .. }) => {}
                found => shards.extend(found?),
            }
        }
        Ok(shards)
    }

    /// The data files that match, set by set. A set must have every shard that would match.
    fn matching(&mut self, folder: &Arc<dyn Folder>, pattern: &str) -> Result<Vec<Shard>> {
        let nothing = || Error::NotFound { path: folder.path(pattern) };
        let pattern = glob::Pattern::new(pattern).map_err(|_| nothing())?;
        let all: HashSet<String> =
            optional(folder.list()).map_err(io_error(folder.path("")))?.into_iter().flatten().collect();
        let wanted = |name: &&String| pattern.matches(name) && !name.starts_with('.') && !names::is_index_name(name);
        let mut candidates: Vec<&String> = all.iter().filter(wanted).collect();
        candidates.sort_by_cached_key(|name| names::natural_key(name));
        let indexed = candidates.iter().filter(|name| all.contains(&names::index_name(name)));
        self.ahead.open(indexed.map(|name| (folder, *name)), self.options)?;

        let mut shards = Vec::<Shard>::new();
        let mut seen = HashSet::new();
        let mut uncommitted = HashSet::new();
        for name in candidates {
            check_interrupt()?;
            if seen.contains(name) || !(all.contains(&names::index_name(name)) || is_data_file(folder.as_ref(), name)?)
            {
                continue;
            }
            let shard = self.ahead.take(folder, name, self.options)?;
            let stored = shard.header.shard_names.clone();
            let seal = shard.header.seal.clone();
            let in_part = stored.contains(name) && !stored.iter().all(|name| pattern.matches(name));
            let set = match stored.iter().find(|name| in_part && pattern.matches(name) && !all.contains(*name)) {
                Some(absent) => Err(missing_shard(&folder.path(absent), &shard)),
                None if in_part || stored.len() == 1 => Ok(vec![shard]),
                None => self.set_of(shard),
            };
            if let (Err(Error::Unusable { .. }), Some(seal)) = (&set, seal)
                && (uncommitted.contains(&seal.commit) || self.is_uncommitted(folder, &stored, &seal.commit)?)
            {
                uncommitted.insert(seal.commit);
                continue;
            }
            let set = set?;
            shards.extend(
                set.into_iter().filter(|shard| pattern.matches(&shard.name) && seen.insert(shard.name.clone())),
            );
        }
        if shards.is_empty() { Err(nothing()) } else { Ok(shards) }
    }

    /// Whether shards in a bucket are those of a write that has not got as far as its shard 0.
    fn is_uncommitted(&self, folder: &Arc<dyn Folder>, names: &[String], commit: &str) -> Result<bool> {
        let base = names::base_of(names);
        if !folder
            .pending_commits(base)
            .map_err(io_error(folder.path(base)))?
            .iter()
            .any(|pending| pending.id == commit)
        {
            return Ok(false);
        }
        let first = Shard::open_if_sound(folder, &names[0], self.options)?;
        Ok(first.and_then(|first| first.header.seal).is_none_or(|seal| seal.commit != commit))
    }
}

fn is_pattern(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

/// Whether a file that has no index beside it is ours to read.
fn is_data_file(folder: &dyn Folder, name: &str) -> Result<bool> {
    let looks_so = || {
        let input = match folder.open(name) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::InvalidFilename) => return Ok(false),
            other => other?,
        };
        let start = read_range(input.as_ref(), 0..input.len().min(4096))?;
        let has_our_key =
            header::json_length(&start).is_some() && start.windows(13).any(|key| key == b"\"header_size\"");
        Ok(has_our_key || crypto::is_encrypted(input.as_ref(), &start)?)
    };
    looks_so().map_err(io_error(folder.path(name)))
}

/// Whether two shards were committed together, as far as their headers tell.
pub(crate) fn same_commit(a: &Shard, b: &Shard) -> bool {
    let a = &a.header;
    let b = &b.header;
    a.seal.as_ref().map(|seal| &seal.commit) == b.seal.as_ref().map(|seal| &seal.commit)
        && (Arc::ptr_eq(&a.shard_names, &b.shard_names) || a.shard_names == b.shard_names)
        && (a.schema == b.schema && a.version == b.version)
        && (a.header_size, a.page_size, a.compression_size) == (b.header_size, b.page_size, b.compression_size)
}

/// Checks that listed files which stand under the names of one set are of one commit.
pub(super) fn check_unmixed(shards: &[Shard]) -> Result<()> {
    let mut firsts = std::collections::HashMap::new();
    for shard in shards.iter().filter(|shard| shard.header.shard_names.len() > 1) {
        if shard.is_listed() {
            let first: &Shard = firsts.entry(shard.folder.path(&shard.header.shard_names[0])).or_insert(shard);
            if (first.header.seal.is_some() || shard.header.seal.is_some()) && !same_commit(first, shard) {
                return Err(mixed(shard, first));
            }
        }
    }
    Ok(())
}

fn unusable(shard: &Shard, reason: &str) -> Error {
    Error::Unusable { path: shard.path(), reason: reason.into() }
}

pub(crate) fn mixed(stranger: &Shard, shard: &Shard) -> Error {
    unusable(stranger, &format!("it was not written together with {}; put the matching file in its place", shard.name))
}

fn missing_shard(path: &Path, shard: &Shard) -> Error {
    let count = shard.header.shard_names.len();
    let reason = format!(
        "this shard is missing, one of {count} that belong with {}; put it back, or list the files that you want",
        shard.name
    );
    Error::Unusable { path: path.into(), reason }
}
