//! A transaction on a local folder: a hidden folder of new files, a lock, and at last a commit record.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::disk::{Disk, Lock};
use super::journal::{LOCK, Record, header_path, staged_base, staged_path, staging_name};
use super::{Changes, Input, Output, Transaction, io_error, optional, random_id};
use crate::{Error, Result, names};

const NO_LOCKS: &str = "this file system has no locks, so make sure that no other writer is at work on this dataset";

/// The folder in which a transaction takes place.
pub(super) struct Site<'a> {
    pub disk: &'a Arc<dyn Disk>,
    pub root: &'a Path,
    /// For messages.
    pub as_given: &'a Path,
}

pub(super) struct Staging {
    disk: Arc<dyn Disk>,
    folder: PathBuf,
    path: PathBuf,
    /// The dataset's path, for messages.
    dataset: PathBuf,
    durable: bool,
    /// Files that are being extended in place, with the lengths to go back to.
    extended: Vec<(PathBuf, u64)>,
    /// A forked child must leave its parent's work alone.
    process: u32,
    /// While there may be a record, the staged files belong to the dataset.
    decided: bool,
    _lock: Lock,
    /// Where there are no locks: a file of ours in the staging folder, which a writer that takes over removes.
    token: Option<PathBuf>,
    /// The dataset whose files the last writer's commit removed, if that had to be finished.
    renamed_from: Option<String>,
}

impl Staging {
    pub fn begin(site: &Site<'_>, base: &str, names: &[String], durable: bool) -> Result<Self> {
        let dataset = site.as_given.join(base);
        let begin = || match Self::take_over(site, base, durable)? {
            Some(staging) => {
                if let Some(old) = staging.renamed_from.as_deref().filter(|old| *old != base) {
                    // The rename held the old name's lock too, and left its folder behind.
                    Self::take_over(site, old, true)?;
                }
                Ok(Self::settle_neighbours(site, base, names)?.then_some(staging))
            }
            None => Ok(None),
        };
        let explain = |cause: io::Error| match cause.kind() {
            io::ErrorKind::NotFound => io::Error::new(cause.kind(), "its folder does not exist; create that first"),
            _ => cause,
        };
        begin().map_err(explain).map_err(io_error(&dataset))?.ok_or(Error::Busy { path: dataset })
    }

    /// Finishes or clears what dead writers of other names left of these files. Returns false if a live one has them.
    ///
    /// `x` with two shards and `x0` with one have a file in common, and a rename has the files of both its names.
    fn settle_neighbours(site: &Site<'_>, base: &str, names: &[String]) -> io::Result<bool> {
        use io::ErrorKind::{InvalidData, PermissionDenied};
        for (entry, _) in site.disk.list(site.root)? {
            let Some(other) = staged_base(&entry).filter(|other| *other != base) else { continue };
            let (path, is_related) = (site.root.join(&entry), names::are_related(base, other));
            let record = match Record::load(site.disk.as_ref(), &path) {
                Err(error) if !is_related && matches!(error.kind(), InvalidData | PermissionDenied) => None,
                record => record?,
            };
            let files = || record.iter().flat_map(Record::data_files);
            let mut claimed = files().any(|file| names.iter().any(|name| name == file));
            for name in names.iter().filter(|_| is_related) {
                claimed |= site.disk.exists(&staged_path(&path, &names::index_name(name)))?;
            }
            let may_be_ours = |file| names::possible_bases(file).any(|possible| possible == base);
            let matters = claimed || (is_related && record.is_some()) || files().any(may_be_ours);
            if matters && Self::take_over(site, other, true)?.is_none() && claimed {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Locks the staging folder of `base` and deals with what is in it, unless a live writer has it.
    fn take_over(site: &Site<'_>, base: &str, durable: bool) -> io::Result<Option<Self>> {
        let (disk, path) = (site.disk.clone(), site.root.join(staging_name(base)));
        let (lock, was_there) = loop {
            let was_there = match disk.create_folder(&path) {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
                created => created.is_err(),
            };
            match disk.try_lock(&path.join(LOCK)) {
                Ok(Lock::Taken) => return Ok(None),
                Ok(lock) => break (lock, was_there),
                // The last writer has just removed the folder.
                Err(error) if error.kind() == io::ErrorKind::NotFound && !disk.exists(&path)? => {}
                Err(error) => {
                    let _ = disk.remove_folder(&path);
                    return Err(error);
                }
            }
        };
        let has_lock = matches!(lock, Lock::Held(_));
        let mut staging = Self {
            disk,
            folder: site.root.to_owned(),
            path,
            dataset: site.as_given.join(base),
            durable,
            extended: Vec::new(),
            process: std::process::id(),
            decided: true,
            _lock: lock,
            token: None,
            renamed_from: None,
        };
        // A second try, so that one failure here does not leave the folder behind.
        staging.finish_last_commit().or_else(|error| staging.finish_last_commit().and(Err(error)))?;
        if was_there {
            // A record whose removal was never synced could come back, and put this writer's files in place.
            staging.disk.sync_folder(&staging.path)?;
        }
        staging.clear()?;
        if !has_lock {
            staging.disk.warnings().add(NO_LOCKS);
            let token = staging.path.join(random_id()?);
            staging.disk.write(&token, true, false)?.finish(0)?;
            staging.token = Some(token);
        }
        Ok(Some(staging))
    }

    /// Whether no other writer has taken the staging folder over.
    fn is_ours(&self) -> io::Result<bool> {
        self.token.as_ref().map_or(Ok(true), |token| self.disk.exists(token))
    }

    fn finish_last_commit(&mut self) -> io::Result<()> {
        if let Some(record) = Record::load(self.disk.as_ref(), &self.path)? {
            // Its writer may have died before it synced the record.
            let length = self.disk.open(&Record::path(&self.path))?.len();
            self.disk.write(&Record::path(&self.path), false, true)?.finish(length)?;
            self.disk.sync_folder(&self.path)?;
            record.apply(self.disk.as_ref(), &self.folder, &self.path, true)?;
            let removed: Vec<_> = record.removals.into_iter().filter(|name| !names::is_index_name(name)).collect();
            let old = (!removed.is_empty()).then(|| names::base_of(&removed));
            self.renamed_from = old.filter(|old| *old != names::IRREGULAR).map(String::from);
        }
        self.decided = false;
        Ok(())
    }

    /// Removes all but the lock.
    fn clear(&self) -> io::Result<()> {
        let entries = self.disk.list(&self.path)?;
        entries
            .iter()
            .filter(|(name, _)| name != LOCK)
            .try_for_each(|(name, _)| self.disk.remove(&self.path.join(name)))
    }

    fn remove_all(&self) -> io::Result<()> {
        self.clear()?;
        optional(self.disk.remove(&self.path.join(LOCK)))?;
        match self.disk.remove_folder(&self.path) {
            // The next writer has moved in.
            Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => Ok(()),
            result => result,
        }
    }

    fn write_file(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let mut output = self.disk.write(path, true, self.durable)?;
        output.write_at(0, bytes)?;
        output.finish(bytes.len() as u64)
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        if self.durable { self.disk.sync_folder(path) } else { Ok(()) }
    }

    fn decide(&mut self, changes: Changes) -> io::Result<Record> {
        // Carrying out a commit takes a staged file that is missing for one that is in place.
        let mut is_whole = self.is_ours()?;
        for (staged, _) in &changes.moves {
            is_whole &= self.disk.exists(&staged_path(&self.path, staged))?;
        }
        if !is_whole {
            return Err(io::Error::other(
                "nothing was committed, because another writer or program has removed the new files; write them again",
            ));
        }
        for (name, header) in &changes.headers {
            self.write_file(&header_path(&self.path, name), header)?;
        }
        self.sync(&self.path)?;
        self.sync(&self.folder)?;
        let headers = changes.headers.into_iter().map(|(name, _)| name).collect();
        let record = Record::new(changes.moves, headers, changes.removals);
        self.decided = true;
        let written =
            self.write_file(&Record::path(&self.path), &record.to_bytes()).and_then(|()| self.sync(&self.path));
        if written.is_err() {
            let withdrawn = optional(self.disk.remove(&Record::path(&self.path))).and_then(|_| self.sync(&self.path));
            self.decided = withdrawn.is_err();
        }
        written.map(|()| record)
    }
}

impl Transaction for Staging {
    fn create(&mut self, staged: &str) -> io::Result<Box<dyn Output>> {
        self.disk.write(&staged_path(&self.path, staged), true, self.durable)
    }

    fn open(&self, staged: &str) -> io::Result<Arc<dyn Input>> {
        self.disk.open(&staged_path(&self.path, staged))
    }

    fn link(&mut self, source: &Path, staged: &str) -> bool {
        // Its header is changed once the commit is decided, and that must not fail.
        self.disk.write(source, false, false).is_ok()
            && self.disk.link(source, &staged_path(&self.path, staged)).is_ok()
    }

    fn extend(&mut self, name: &str) -> io::Result<Box<dyn Output>> {
        let path = self.folder.join(name);
        let (length, output) = (self.disk.open(&path)?.len(), self.disk.write(&path, false, self.durable)?);
        self.extended.push((path, length));
        Ok(output)
    }

    fn delegate(&mut self, names: &[String]) -> io::Result<Vec<String>> {
        // Empty files claim the names against writers of related datasets.
        names.iter().map(|name| self.create(name).map(|_| String::new())).collect()
    }

    fn take_over(&mut self, token: &str) -> io::Result<String> {
        self.open(token).map(|_| token.into())
    }

    fn commit(mut self: Box<Self>, changes: Changes) -> Result<()> {
        let record = self.decide(changes).map_err(io_error(&self.dataset))?;
        self.extended.clear();
        let apply = || record.apply(self.disk.as_ref(), &self.folder, &self.path, self.durable);
        let first_try = apply();
        self.decided = first_try.is_err() && apply().is_err();
        first_try.map_err(|cause| {
            let text = format!("the new rows are committed, but putting their files in place failed: {cause}");
            io_error(&self.dataset)(io::Error::new(cause.kind(), text))
        })
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        if self.decided || self.process != std::process::id() || matches!(self.is_ours(), Ok(false)) {
            return;
        }
        // What cannot be tidied now does no harm, and the next writer clears it.
        for (path, length) in &self.extended {
            let _ = self.disk.write(path, false, false).and_then(|output| output.finish(*length));
        }
        let _ = self.remove_all().or_else(|_| self.remove_all());
    }
}
