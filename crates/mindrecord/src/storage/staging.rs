//! A transaction on a local folder: a hidden folder of new files, a lock, and at last a commit record.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::disk::{Disk, Lock};
use super::journal::{LOCK, Record, header_path, staged_base, staged_path, staging_name};
use super::local::LocalFolder;
use super::{Changes, Folder, Input, Output, Transaction, io_error, optional};
use crate::{Error, Result, index, names};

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
}

impl Staging {
    pub fn begin(folder: &LocalFolder, base: &str, names: &[String], durable: bool) -> Result<Self> {
        let busy = || Error::Busy { path: folder.path(base) };
        let failed = |cause: io::Error| match cause.kind() {
            io::ErrorKind::NotFound => io::Error::new(cause.kind(), "its folder does not exist; create that first"),
            _ => cause,
        };
        let failed = |cause| io_error(folder.path(base))(failed(cause));
        let staging = Self::take_over(folder, base, durable).map_err(failed)?.ok_or_else(busy)?;

        // `x` with two shards and `x0` with one are different datasets that have a file in common.
        for (entry, _) in folder.disk.list(&folder.root).map_err(failed)? {
            let Some(other) = staged_base(&entry).filter(|other| names::are_related(base, other)) else { continue };
            let path = folder.root.join(&entry);
            let mut shared = folder.disk.exists(&Record::path(&path)).map_err(failed)?;
            let mut claimed = false;
            for name in names {
                claimed |= folder.disk.exists(&staged_path(&path, &index::name_for(name))).map_err(failed)?;
            }
            shared |= claimed;
            // What a dead writer left is finished or cleared by taking it over.
            if shared && Self::take_over(folder, other, true).map_err(failed)?.is_none() && claimed {
                return Err(busy());
            }
        }
        Ok(staging)
    }

    /// Locks the staging folder of `base` and deals with what is in it, unless a live writer has it.
    fn take_over(folder: &LocalFolder, base: &str, durable: bool) -> io::Result<Option<Self>> {
        let (disk, path) = (folder.disk.clone(), folder.root.join(staging_name(base)));
        let lock = loop {
            match disk.create_folder(&path) {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
                _ => {}
            }
            match disk.try_lock(&path.join(LOCK)) {
                Ok(Some(lock)) => break lock,
                Ok(None) => return Ok(None),
                // The last writer has just removed the folder.
                Err(error) if error.kind() == io::ErrorKind::NotFound && !disk.exists(&path)? => {}
                Err(error) => {
                    let _ = disk.remove_folder(&path);
                    return Err(error);
                }
            }
        };
        let mut staging = Self {
            disk,
            folder: folder.root.clone(),
            path,
            dataset: folder.path(base),
            durable,
            extended: Vec::new(),
            process: std::process::id(),
            decided: true,
            _lock: lock,
        };
        // A second try, so that one failure here does not leave the folder behind.
        staging.finish_last_commit().or_else(|error| staging.finish_last_commit().and(Err(error)))?;
        staging.clear()?;
        Ok(Some(staging))
    }

    fn finish_last_commit(&mut self) -> io::Result<()> {
        if let Some(record) = Record::load(self.disk.as_ref(), &self.path)? {
            // Its writer may have died before it synced the record.
            let length = self.disk.open(&Record::path(&self.path))?.len();
            self.disk.write(&Record::path(&self.path), false, true)?.finish(length)?;
            self.disk.sync_folder(&self.path)?;
            record.apply(self.disk.as_ref(), &self.folder, &self.path, true)?;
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

    fn take_back(&mut self, token: &str) -> io::Result<String> {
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
        if self.decided || self.process != std::process::id() {
            return;
        }
        // What cannot be tidied now does no harm, and the next writer clears it.
        for (path, length) in &self.extended {
            let _ = self.disk.write(path, false, false).and_then(|output| output.finish(*length));
        }
        let _ = self.remove_all().or_else(|_| self.remove_all());
    }
}
